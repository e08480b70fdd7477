"""Read test reports out of comments. Anyone can write those, so nothing here is more than text."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from ebmend.github.comments import IssueComment, read_marker
from ebmend.history.model import moment
from ebmend.publish.comment import CommentStamp, read_stamp
from ebmend.pulls.host_line import ReportedHost, read_host
from ebmend.report.verdict import WORDS

_MOST_LINE = 1000
_START = re.compile(r"Test report by @?\S+")
_VERDICT = re.compile(r"\*\*([A-Z][^*]*)\*\*")
_RESERVATION = re.compile(r"(?:, but|:) ([a-z0-9][a-z0-9 ,]{0,200})$")
_COUNTS = re.compile(r"Build succeeded (\(with --ignore-test-failure\) )?for (\d{1,6}) out of (\d{1,6})")
_TIME = re.compile(r"\(total: ([^)]*)\)")
_TIME_PART = re.compile(r"(\d{1,6}) ?([hms])")
_SECONDS = {"h": 3600, "m": 60, "s": 1}
_LINK = re.compile(r"See (https?://\S+) for a full test report")
_COMMIT = re.compile(r"[0-9a-f]{7,64}")
_NO_RESULT = re.compile(r" on `([^`]+)` for commit ([0-9a-f]{40,64}) gave no result: (.*?)\.?$")
_ACCEPTED = re.compile(
    r"@\S+ your request for `([^`\n]{1,200})` was accepted .*\n\n"
    r"- Status: ([a-z ]*[a-z]).*\n- Commit: ([0-9a-f]{40,64})\n"
)
_UNPARSED = "Failed during parsing of the easyconfigs"


class PostedReport(NamedTuple):
    """One test report."""

    comment_id: int
    url: str
    author: str
    """Who posted the comment, whoever its text names."""
    tool: str
    time: datetime
    seconds: int
    status: str
    """A verdict's outcome."""
    reservation: str
    """What the outcome alone does not tell, such as that some tests failed or were skipped."""
    is_thorough: bool
    """False if it could have hidden a failure, as by skipping or ignoring the tests."""
    built: int | None
    attempted: int | None
    host: ReportedHost
    link: str | None
    commit: str | None
    cause: str | None
    stamp: CommentStamp | None

    @property
    def started(self) -> datetime:
        return self.time - timedelta(seconds=self.seconds)


class NoResult(NamedTuple):
    """The bot's comment that a job ended without a report."""

    comment_id: int
    url: str
    author: str
    time: datetime
    target: str
    commit: str
    cause: str

    def to_json(self) -> dict[str, Any]:
        names = ("url", "author", "time", "target", "commit", "cause")
        return {name: getattr(self, name) for name in names} | {"time": moment(self.time)}


class OpenRequest(NamedTuple):
    """The bot's comment that it has accepted a request, as long as that has not ended."""

    url: str
    author: str
    time: datetime
    """When the comment was last updated."""
    target: str
    state: str
    commit: str

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"time": moment(self.time)}


def read_open_request(comment: IssueComment) -> OpenRequest | None:
    """Read the comment in which the bot follows a request. None if that has ended, and for any other comment."""
    is_marked = read_marker(comment.body.rstrip().rpartition("\n")[2], "bot-job") is not None
    if not is_marked or not (found := _ACCEPTED.match(comment.body)) or found[2] == "finished":
        return None
    time = datetime.fromisoformat(comment.updated)
    return OpenRequest(comment.url, comment.author.login, time, found[1], found[2], found[3])


def _report_lines(comment: IssueComment) -> list[str]:
    """The lines of a comment that is a test report. Empty for any other, even one that quotes a report."""
    lines = [line.strip()[:_MOST_LINE] for line in comment.body.split("\n")]
    start = next((n for n, line in enumerate(lines) if line and not line.startswith("<!--")), 0)
    return lines[start:] if _START.match(lines[start]) else []


def read_no_result(comment: IssueComment) -> NoResult | None:
    """Read the bot's comment that a job gave no result. None for any other comment."""
    _, verdict, sentence, *_ = *_report_lines(comment), "", "", ""
    if verdict != "**NO RESULT**" or not (found := _NO_RESULT.search(sentence)):
        return None
    time, cause = datetime.fromisoformat(comment.created), found[3].replace("`", "")
    return NoResult(comment.id, comment.url, comment.author.login, time, found[1], found[2], cause)


def read_report(comment: IssueComment) -> PostedReport | None:
    """Read a test report of eb or ebmend. None for any other comment."""
    lines = _report_lines(comment)
    # Logs may follow the host's line, and what they say is not the verdict.
    end, host = next(((n, host) for n, line in enumerate(lines) if (host := read_host(line))), (0, None))
    counts = _first(_COUNTS, lines[:end])
    verdict = _first(_VERDICT, lines[:end])
    status = _status(verdict, counts, lines[:end])
    if not host or not status:
        return None
    took = _TIME.search(counts.string) if counts else None
    link = _first(_LINK, lines[end : end + 3])
    own = read_stamp(comment.body)
    unparsed = any(line.startswith(_UNPARSED) for line in lines[:end])
    # eb says this whenever the flag is set, so it means neither that tests failed nor that they passed.
    is_ignoring = status == "success" and bool(counts and counts[1])
    reservation = _RESERVATION.search(verdict[1]) if verdict else None
    return PostedReport(
        comment_id=comment.id,
        url=comment.url,
        author=comment.author.login,
        tool="eb" if own is None else "ebmend",
        # ebmend updates its comment after a rerun. An edit to one of eb's is a person's remark.
        time=datetime.fromisoformat(comment.created if own is None else comment.updated),
        seconds=sum(int(n) * _SECONDS[unit] for n, unit in _TIME_PART.findall(took[1])[:3]) if took else 0,
        status=status,
        reservation="with --ignore-test-failure" if is_ignoring else reservation[1] if reservation else "",
        is_thorough=not is_ignoring and status != "incomplete",
        built=int(counts[2]) if counts else None,
        attempted=int(counts[3]) if counts else None,
        host=host,
        link=link[1] if link else None,
        commit=own.commit if own and _COMMIT.fullmatch(own.commit) else None,
        cause=(own.cause and own.cause[:_MOST_LINE]) if own else "eb could not parse the recipes" if unparsed else None,
        stamp=own,
    )


def _first(pattern: re.Pattern[str], lines: Sequence[str]) -> re.Match[str] | None:
    return next(filter(None, map(pattern.match, lines)), None)


def _status(verdict: re.Match[str] | None, counts: re.Match[str] | None, lines: Sequence[str]) -> str | None:
    status = next((name for name, word in WORDS.items() if verdict and verdict[1].startswith(word)), None)
    if status is None and counts:  # a report on an easyblock has no verdict
        status = "success" if int(counts[2]) == int(counts[3]) else "failed"
    if status is None and any(line.startswith(_UNPARSED) for line in lines):
        return "failed"
    return "nothing-built" if status == "success" and counts and not int(counts[3]) else status
