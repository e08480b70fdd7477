"""`ebmend pr status`"""

from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from ebmend.cli import options, terminal
from ebmend.cli.next_command import TEST_AND_UPLOAD, suggest, suggest_again
from ebmend.cli.terminal import say

if TYPE_CHECKING:
    from ebmend.github.pulls import PullRequest
    from ebmend.pulls.status import PullRequestStatus

_STYLES = {"success": "good", "failed": "bad"}


@click.command("status")
@click.argument("pull", metavar="N")
@options.repo
@click.option("--comment", is_flag=True, help="Keep the table on the pull request, as one comment.")
@click.option("--dry-run", is_flag=True, help="Print the comment, and send nothing.")
@click.option("--no-logs", is_flag=True, help="Do not read the gists of eb's failed reports for their causes.")
@options.output_format()
def command(pull: str, repo: str, comment: bool, dry_run: bool, no_logs: bool, output_format: str) -> int:
    """Show the latest test report of each host on pull request N, a number or a URL.

    The exit code is 1 if a host failed on what may be the head.

    \b
    Examples:
      ebmend pr status 23923
      ebmend pr status 23923 --comment
    """
    from ebmend.pulls.status import status_comment
    from ebmend.workflows.pr_status import run

    with terminal.progress() as progress:
        found, status, posted = run(
            pull, repo, read_logs=not no_logs, comment=comment and not dry_run, progress=progress
        )
    if output_format == "text":
        say(status_comment(status)) if dry_run else _print(found, status)
    if output_format == "text" and dry_run:
        suggest_again(*([] if comment else ["--comment"]), error=True)
    elif output_format == "text" and status.open_requests:
        suggest_again(error=True)
    elif output_format == "text" and found.state == "open" and all(row.predates_head for row in status.rows):
        suggest("build", "--from-pr", found.ref, *TEST_AND_UPLOAD, error=True)
    if output_format == "json":
        about = {name: getattr(found, name) for name in ("repo", "number", "url", "title", "state", "head_sha")}
        said = asdict(posted) if posted else {"body": status_comment(status)} if dry_run else None
        terminal.print_json({"pull_request": about, **status.to_json(), "comment": said})
    elif posted:
        say(f"comment {posted.action}: {posted.url}", error=True)
    return int(status.has_failure)


def _print(pull: "PullRequest", status: "PullRequestStatus") -> None:
    say((str(pull.ref), "bold"), f" {pull.title}", (f" ({pull.state}, head {pull.head_sha[:12]})", "dim"))
    say((status.summary, "bold"))
    if status.rows:
        _print_hosts(status)
    if status.no_results or status.open_requests:
        say()
    for request in status.open_requests:
        when = f"{request.time:%Y-%m-%d %H:%M} UTC"
        say(("NOT ENDED", "warn"), f" on {request.target[:60]} from {request.author}, {when}: {request.state[:60]}")
    for job in status.no_results:
        say(
            ("NO RESULT", "warn"),
            f" on {job.target[:60]} from {job.author}, {job.time:%Y-%m-%d %H:%M} UTC: {job.cause}",
        )


def _print_hosts(status: "PullRequestStatus") -> None:
    rows: list[list[terminal.StyledText]] = [[(name, "dim") for name in ("host", "by", "result", "tested", "platform")]]
    for row in status.rows:
        report = row.report
        style = "dim" if row.predates_head else _STYLES.get(report.status, "warn")
        rows.append([report.host.name[:60], report.author, (row.result, style), row.tested, report.host.platform[:150]])
    say()
    terminal.print_table(rows)
    hosts_by_cause: dict[str, list[str]] = {}
    for row in status.rows:
        if row.report.cause:
            hosts_by_cause.setdefault(row.report.cause, []).append(row.report.host.name[:60])
    if hosts_by_cause:
        say()
    for cause, hosts in hosts_by_cause.items():
        say(f"{', '.join(hosts)}: ", (" ".join(cause.split()), "red"))
    if status.conclusion:
        say()
        say((status.conclusion, "bold"))
    for separator in status.separators:
        say(f"  {separator.sentence}", (f" ({separator.evidence} evidence)", "dim"))
