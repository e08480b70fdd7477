"""What `ebmend pr new` and `ebmend pr update` share."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ebmend.cli import terminal
from ebmend.cli.next_command import TEST_AND_UPLOAD, suggest, suggest_again, typed_flags
from ebmend.cli.terminal import say
from ebmend.config import Settings
from ebmend.wording import counted

if TYPE_CHECKING:
    from ebmend.pulls.proposing import PullRequestResult
    from ebmend.workflows.propose import ProposeRequest


def _not_blank(ctx: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    if value is not None and not value.strip():
        raise click.BadParameter("it is empty")
    if value and parameter.name == "title" and (len(value) > 256 or "\n" in value):
        raise click.BadParameter("GitHub takes one line of 256 characters at most")
    return value and value.strip()


files = click.argument("files", nargs=-1, metavar="RECIPE|PATCH|DIR...", type=click.Path())
remove = click.option("--remove", multiple=True, metavar="NAME", help="Delete this file of the repository.")
title = click.option("--title", callback=_not_blank, help="The title of the pull request.")
message = click.option("-m", "--message", callback=_not_blank, help="The commit message. [names the files]")
dry_run = click.option("--dry-run", is_flag=True, help="Lint and print the diff, and change nothing on GitHub.")


def propose(request: "ProposeRequest", settings: Settings, output_format: str) -> int:
    """Run the request, print what came of it, and return the exit code."""
    from ebmend.workflows.propose import run

    with terminal.progress() as progress:
        outcome = run(request, settings, progress)
    if output_format == "json":
        terminal.print_json(outcome.to_json())
    else:
        _print(outcome, request.files)
    return int(outcome.action == "lint-failed")


def _print(outcome: "PullRequestResult", files: Sequence[str]) -> None:
    from ebmend.cli.render.verdicts import print_findings
    from ebmend.lint.change import UPSTREAM

    if outcome.action == "dry-run":
        terminal.print_diff(outcome.diff)
    for change in outcome.files:
        say((f"{change.action:<8}", "dim"), change.path)
    print_findings(outcome.findings)
    if outcome.action == "lint-failed":
        errors = counted(sum(finding.severity == "error" for finding in outcome.findings), "error")
        say((f"{errors} in {outcome.repo} with these files, so nothing was pushed", "bad"))
        rules = sorted({finding.rule for finding in outcome.findings if finding.severity == "error"})
        say((f"hint: mend them in your own files, or let them pass with --ignore {','.join(rules)}", "dim"))
        if files and any(finding.fixable for finding in outcome.findings):
            is_implied = outcome.repo.lower() == UPSTREAM and not any(typed_flags(["--profile"]))
            suggest("lint", *map(Path, files), "--fix", *(["--profile", "upstream"] if is_implied else []))
        return
    say(("title   ", "dim"), outcome.title)
    if outcome.files:
        say(("commit  ", "dim"), outcome.message)
    say(
        ("branch  ", "dim"),
        f"{outcome.branch} of {outcome.fork or 'a new fork'}, into {outcome.base} of {outcome.repo}",
    )
    last = {
        "dry-run": "dry run: nothing was sent" + (f" to {outcome.url}" if outcome.url else ""),
        "unchanged": f"{outcome.url} has these files already",
        "already-open": f"{outcome.url} is already open with these files",
    }
    say((last.get(outcome.action, f"{outcome.action} {outcome.url}"), "bold"))
    # On standard error, so that the URL stays the last line.
    if outcome.action == "dry-run":
        suggest_again(error=True)
    elif outcome.action in ("opened", "updated"):
        suggest("build", "--from-pr", f"{outcome.repo}#{outcome.number}", *TEST_AND_UPLOAD, error=True)
