"""Read the test reports on a pull request, and say where it stands."""

import os
import re
import tempfile
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from ebmend.errors import EbmendError
from ebmend.github.client import GitHub
from ebmend.github.comments import PostedComment, list_comments, marker, put_comment
from ebmend.github.gists import gist_text
from ebmend.github.pulls import PullRequest, head_committed_at, parse_pull, read_pull
from ebmend.masking import Masker
from ebmend.progress import SILENT, Progress
from ebmend.pulls.reports import PostedReport, read_no_result, read_open_request, read_report
from ebmend.pulls.status import HeadCommit, PullRequestStatus, status_comment, status_of

_MOST_LOGS = 15
_GIST = re.compile(r"https?://\S+/([0-9a-f]{7,64})/?")
_LOG_LINK = re.compile(r"partial log available at (https?://[^\s)]+)")


class StatusResult(NamedTuple):
    """A pull request, its test reports by host, and the comment that shows them if one was posted."""

    pull: PullRequest
    status: PullRequestStatus
    posted: PostedComment | None


def run(
    name: str, repo: str, *, read_logs: bool = True, comment: bool = False, progress: Progress = SILENT
) -> StatusResult:
    """Read the reports on the pull request with this number or URL. With `comment`, keep their table on it."""
    github = GitHub.connect(progress=progress)
    pull = read_pull(github, parse_pull(name, repo, github.url))
    status = gather_status(github, pull, read_logs=read_logs)
    posted = put_comment(github, pull.ref, marker("status"), status_comment(status)) if comment else None
    return StatusResult(pull, status, posted)


def gather_status(github: GitHub, pull: PullRequest, *, read_logs: bool = True) -> PullRequestStatus:
    """Read the pull request's comments. With `read_logs`, triage the gists of eb's failed reports too."""
    github.progress.status(f"reading the comments on {pull.ref}")
    comments = list_comments(github, pull.ref)
    reports = list(filter(None, map(read_report, comments)))
    head = HeadCommit(pull.head_sha, None, _time(pull.head_pushed_at))
    if any(head.is_newer_than(report) is None for report in reports):
        head = head._replace(committed=_time(head_committed_at(github, pull)))
    no_results, open_requests = map(read_no_result, comments), map(read_open_request, comments)
    status = status_of(reports, head, filter(None, no_results), filter(None, open_requests))
    rows = list(status.rows)
    unexplained = [n for n, row in enumerate(rows) if row.report.status == "failed" and not row.report.cause]
    for number in unexplained[: _MOST_LOGS if read_logs else 0]:
        report = rows[number].report
        github.progress.status(f"reading the log of {report.host.name}")
        try:
            rows[number] = rows[number]._replace(report=report._replace(cause=_cause_in_gists(github, report)))
        except EbmendError as error:  # the table is of use without the causes
            github.progress.warning(f"the logs of failed builds were not all read: {error.message}")
            break
    github.progress.status(None)
    return replace(status, rows=rows)


def _time(text: object) -> datetime | None:
    try:
        return datetime.fromisoformat(str(text)).astimezone()
    except (ValueError, OverflowError):
        return None


def _gist_text(github: GitHub, link: str | None) -> str:
    """Only the id is taken from the link, so a comment cannot send a request anywhere but to the API."""
    found = _GIST.fullmatch(link or "")
    return gist_text(github, found[1]) if found else ""


def _cause_in_gists(github: GitHub, report: PostedReport) -> str | None:
    """eb's full report links to a second gist, with the end of the log."""
    from ebmend.triage.run import triage

    link = _LOG_LINK.search(_gist_text(github, report.link))
    if not link or not (text := _gist_text(github, link[1])):
        return None
    with tempfile.TemporaryDirectory(prefix="ebmend-") as folder:
        log = Path(folder, "partial.log")
        log.write_text(text, encoding="utf-8", errors="replace")
        headline = next((cause.headline for cause in triage([log]).causes if cause.kind != "unknown"), None)
    return headline and Masker(os.environ).text(headline)
