"""The work of `ebmend history flaky --issues`, and its output."""

from typing import Any

from ebmend import fs
from ebmend.cli import terminal
from ebmend.cli.terminal import indented, say
from ebmend.config import Settings
from ebmend.github.client import GitHub
from ebmend.history.flaky import FlakinessReport
from ebmend.publish.upload import masker_for
from ebmend.pulls.flaky_issues import IssueTracker, IssueUpdate

_DONE = {"open": "opened", "update": "updated", "reopen": "reopened", "close": "closed"}


def keep_issues(found: FlakinessReport, repo: str, *, confirmed: bool, limit: int, as_text: bool) -> dict[str, Any]:
    """Each step is printed as it is taken, so that a fault halfway leaves a record."""
    steps: list[IssueUpdate] = []
    # Two runs at once would each find no issue.
    with terminal.progress() as progress, fs.file_lock(Settings.load().data_dir / "issues.lock"):
        github = GitHub.connect(progress=progress)
        tracker = IssueTracker(github, repo, masker_for(github).text)
        for step in tracker.plan(found, limit):
            steps.append(tracker.take(step) if confirmed else step)
            if as_text:
                _print(steps[-1], confirmed, with_body=[s.action for s in steps].count("open") == 1)
    if as_text and all(step.action == "none" for step in steps):
        say((f"nothing to do in {repo}", "bold"))
    elif as_text and not confirmed:
        say((f"nothing was sent; --yes does this in {repo}", "bold"))
    return {"repo": repo, "confirmed": confirmed, "issues": [step.to_json() for step in steps]}


def _print(step: IssueUpdate, confirmed: bool, *, with_body: bool) -> None:
    verb = "left" if step.action == "none" else _DONE[step.action] if confirmed else f"would {step.action}"
    subject = f" {step.suspect.test} of {step.suspect.recipe}: {step.reason}"
    say(
        (f"{verb:<12}", "dim" if step.action == "none" else "bold"),
        subject,
        (f"  {step.url}" if step.url else "", "dim"),
    )
    if with_body and step.action == "open" and not confirmed:
        say((indented("\n".join([step.title, "", *step.body.split("\n")[1:], ""]), 4), "dim"))
