"""`ebmend report upload`"""

import shlex
import signal
from dataclasses import asdict
from pathlib import Path

import click

from ebmend.cli import options, terminal
from ebmend.cli.next_command import suggest, suggest_again
from ebmend.config import Settings
from ebmend.errors import EbmendError
from ebmend.github.client import GitHub, GitHubError
from ebmend.publish.upload import UploadPlan, UploadResult, masker_for, plan_upload, try_token, upload
from ebmend.publish.upload_state import load_state
from ebmend.workflows.pull_requests import PullRequestSelection

_ACTIONS = {"kept": "left as it is, since it tells of a later or a finished run"}


@click.command("upload")
@click.argument("report_dir", type=click.Path(path_type=Path))
@options.public_gist
@click.option("--dry-run", is_flag=True, help="Print the gist and the comments, and send neither.")
@options.repo
@options.output_format()
def command(report_dir: Path, public_gist: bool, dry_run: bool, repo: str, output_format: str) -> int:
    """Put a saved report in a gist, and comment on the pull requests that it tested.

    It is safe to repeat: what is already on GitHub is updated, and never posted twice. The exit code tells of the
    upload, not of the build. --repo counts only for a report that names no repository.

    \b
    Example:
      ebmend report upload report --dry-run
    """
    github = _connect()
    plan = _plan(report_dir, github, repo, public_gist)
    if dry_run:
        _print_plan(plan, github, output_format)
        if plan.gist and output_format == "text":
            suggest_again(error=True)
        return 0
    done = _upload(plan, github, _resuming_command(report_dir, repo, public_gist, plan))
    if output_format == "json":
        comments = [{"repo": ref.repo, "number": ref.number, **asdict(posted)} for ref, posted in done.comments.items()]
        terminal.print_json({"gist": done.gist and asdict(done.gist), "comments": comments, "notes": plan.notes})
    else:
        _print_links(done, error=False)
        if done.comments:  # on standard error, so that a link stays the last line
            suggest("pr", "status", next(iter(done.comments)), error=True)
    return 0


def before_build(pulls: PullRequestSelection, *, dry_run: bool) -> GitHub:
    """Connect to GitHub, and find out now if the token could not upload."""
    github = _connect()
    if not dry_run:
        refs = [wanted.ref for wanted in pulls.wanted(github.url)]
        try_token(github, to_comment=bool(refs), pulls=refs)
    return github


def after_build(
    folder: Path, github: GitHub | None, *, repo: str, public: bool, interrupted: bool, dry_run: bool, quiet: bool
) -> None:
    """Upload the report of a build that has just ended. `quiet` leaves standard output to the report."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # the upload is short, and a logout must not cost it
    github, resume = github or _connect(), _resuming_command(folder, repo, public)
    if interrupted:
        terminal.say(f"an interrupted build is not uploaded; to do that, run: {resume}", error=True)
    elif dry_run:
        plan = _plan(folder, github, repo, public)
        _print_plan(plan, github, "text", error=quiet)
        if plan.gist:
            terminal.say(f"\ndry run: nothing was sent; to send this, run: {resume}", error=True)
    else:
        _print_links(_upload(_plan(folder, github, repo, public), github, resume), error=quiet)


def _connect() -> GitHub:
    terminal.make_output_optional()
    github = GitHub.connect(progress=terminal.TerminalProgress())
    terminal.mask_with(masker_for(github).text)
    return github


def _plan(path: Path, github: GitHub, repo: str, public: bool) -> UploadPlan:
    plan = plan_upload(path, github, repo=repo, public=public)
    for note in plan.notes:
        github.progress.notice(note)
    return plan


def _resuming_command(path: Path, repo: str, public: bool, plan: UploadPlan | None = None) -> str:
    needs_repo = plan and plan.targets and not plan.report.pull_requests
    flags = [*["--public-gist"] * public, *(["--repo", repo] if needs_repo else [])]
    return shlex.join(["ebmend", "report", "upload", str(path.absolute()), *flags])


def _upload(plan: UploadPlan, github: GitHub, resume: str) -> UploadResult:
    advice = f"the report is safe; to resume the upload, run: {resume}"
    try:
        return upload(plan, github, Settings.load().cache_dir)
    except EbmendError as error:
        raise EbmendError(f"the upload failed: {error}", "\n      ".join(filter(None, (error.hint, advice)))) from error
    except BaseException:
        github.progress.notice(advice)
        raise


def _print_links(done: UploadResult, *, error: bool) -> None:
    if done.gist:
        terminal.say(f"gist {done.gist.action}: {done.gist.url}", error=error)
    for ref, posted in done.comments.items():
        terminal.say(f"comment on {ref} {_ACTIONS.get(posted.action, posted.action)}: {posted.url}", error=error)


def _print_plan(plan: UploadPlan, github: GitHub, output_format: str, *, error: bool = False) -> None:
    comments = {}
    if plan.gist and plan.targets:
        try:
            login = github.user.login
        except GitHubError as refusal:
            github.progress.warning(f"{refusal}, so LOGIN stands for your login")
            login = "LOGIN"
        link = load_state(plan.folder, plan.gist.key, github.url).gist
        url = link.url if link and link.url else "GIST_URL"
        comments = {target.ref: plan.comment(target, login, url) for target in plan.targets}
    if output_format == "json":
        bodies = [{"repo": ref.repo, "number": ref.number, "body": body} for ref, body in comments.items()]
        terminal.print_json({"gist": plan.gist and plan.gist.to_json(), "comments": bodies, "notes": plan.notes})
    elif plan.gist:
        terminal.say(
            (f"==> {'public' if plan.gist.public else 'secret'} gist: {plan.gist.description}", "bold"), error=error
        )
        parts = {f"gist file {name}": text for name, text in plan.gist.files.items()}
        for title, text in (parts | {f"comment on {ref}": body for ref, body in comments.items()}).items():
            terminal.say((f"\n==> {title}\n", "bold"), text.removesuffix("\n"), error=error)
