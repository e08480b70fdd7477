"""The test reports on a pull request, as a table of hosts."""

import functools
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple

from ebmend.history.host_factors import HostFactor, separators
from ebmend.history.model import moment
from ebmend.markdown import clipped, code, fitting, table
from ebmend.pulls.reports import NoResult, OpenRequest, PostedReport
from ebmend.report.verdict import ReportVerdict
from ebmend.wording import counted

_LABELS = {
    "failed": "failed",
    "tests-ignored": "ignored test failures",
    "interrupted": "interrupted",
    "incomplete": "left something out",
    "success": "succeeded",
    "not-tested": "used none of its files",
    "nothing-built": "built nothing",
    "skipped": "skipped",
}
_NO_VERDICT = ("nothing-built", "interrupted", "not-tested")


class HeadCommit(NamedTuple):
    """A pull request's head, and what is known of when it was pushed."""

    sha: str
    committed: datetime | None
    """It was not pushed before this, unless the date is forged."""
    last_push: datetime | None
    """To any branch of its repository, so it was not pushed after this."""

    def is_newer_than(self, report: PostedReport) -> bool | None:
        """eb names no commit, and GitHub tells no time of a branch's push, so there may be no answer."""
        if report.commit:
            return not self.sha.startswith(report.commit)
        if self.last_push and self.last_push <= report.started:
            return False
        return True if self.committed and report.started < self.committed else None


class StatusRow(NamedTuple):
    """One host, with the report that counts for it."""

    report: PostedReport
    predates_head: bool | None
    reports: int
    """How many this host has posted."""

    @property
    def result(self) -> str:
        report = self.report
        is_partial = report.built is not None and (report.attempted or 0) > 1
        word = str(ReportVerdict(report.status, report.reservation))
        return word + f" ({report.built} of {report.attempted} built)" * is_partial

    @property
    def tested(self) -> str:
        commit = f" ({self.report.commit[:7]})" if self.report.commit else ""
        return {True: f"an older commit{commit}", False: "the head", None: "perhaps the head"}[self.predates_head]

    def to_json(self) -> dict[str, Any]:
        report = self.report
        names = ("author", "tool", "status", "reservation", "built", "attempted", "commit", "cause", "url")
        return {
            "host": report.host.name,
            **{name: getattr(report, name) for name in names},
            "predates_head": self.predates_head,
            "time": moment(report.time),
            "platform": report.host.platform,
            "facts": report.host.facts.to_json(),
            "full_report": report.link,
            "reports": self.reports,
        }


@dataclass(frozen=True)
class PullRequestStatus:
    """Where a pull request stands, by its test reports."""

    head: HeadCommit
    rows: list[StatusRow]
    """Those that may be of the head first, and failures first among them."""
    no_results: Sequence[NoResult] = ()
    """The latest of each bot and target, on the head, unless a later job there gave a result."""
    open_requests: Sequence[OpenRequest] = ()
    """The bots' builds of the head that have not ended."""

    @property
    def current(self) -> list[PostedReport]:
        return [row.report for row in self.rows if not row.predates_head]

    @property
    def has_failure(self) -> bool:
        return any(report.status == "failed" for report in self.current)

    @property
    def head_status(self) -> Literal["failed", "tests-ignored", "success", "inconclusive", "untested"]:
        """What the reports show of the head. Only a thorough build that is known to be of it can make a success."""
        if self.has_failure:
            return "failed"
        if any(report.status == "tests-ignored" for report in self.current):
            return "tests-ignored"
        if any(self.head.is_newer_than(report) is False for report in self._sides()[1]):
            return "success"
        return "inconclusive" if self.current else "untested"

    def _sides(self) -> tuple[list[PostedReport], list[PostedReport]]:
        """Another commit would explain a difference as well as any fact, so older reports have no say."""
        passing = [report for report in self.current if report.status == "success" and report.is_thorough]
        return [report for report in self.current if report.status == "failed"], passing

    @functools.cached_property
    def separators(self) -> list[HostFactor]:
        return separators(*([report.host.facts for report in side] for side in self._sides()))

    @property
    def summary(self) -> str:
        jobs = f"; {counted(len(self.no_results), 'job')} gave no result" if self.no_results else ""
        if self.open_requests:
            jobs += f"; {counted(len(self.open_requests), 'bot request has', 'bot requests have')} not ended"
        if not self.rows:
            return f"no test reports{jobs}"
        count = Counter(report.status for report in self.current)
        parts = [f"{count[status]} {label}" for status, label in _LABELS.items() if count[status]]
        if older := len(self.rows) - len(self.current):
            parts.append(f"{older} tested an older commit")
        return f"{counted(len(self.rows), 'host')}: {', '.join(parts)}{jobs}"

    @property
    def conclusion(self) -> str | None:
        failing, passing = self._sides()
        if not failing or not passing:
            return None
        sides = f"{len(failing)} failing from {counted(len(passing), 'passing host')}"
        return f"What separates {sides}:" if self.separators else f"No reported fact separates {sides}."

    def to_json(self) -> dict[str, Any]:
        found = [separator.to_json() for separator in self.separators]
        hosts, jobs = [row.to_json() for row in self.rows], [job.to_json() for job in self.no_results]
        return {
            "summary": self.summary,
            "head_status": self.head_status,
            "hosts": hosts,
            "separators": found,
            "no_results": jobs,
            "open_requests": [request.to_json() for request in self.open_requests],
        }


def status_of(
    reports: Iterable[PostedReport],
    head: HeadCommit,
    no_results: Iterable[NoResult] = (),
    open_requests: Iterable[OpenRequest] = (),
) -> PullRequestStatus:
    """Choose the report that counts for each host."""
    # Two sites may each have a `node1`, one host may build in several containers, and nobody can replace
    # the result of somebody else.
    by_host: dict[tuple[object, ...], list[PostedReport]] = {}
    for report in reports:
        by_host.setdefault((report.author, report.host.name, report.host.facts.os), []).append(report)

    def rank(report: PostedReport) -> tuple[object, ...]:
        """No result on the head is hidden by a late report on an old commit, or by a run that did less."""
        has_verdict = report.status not in _NO_VERDICT
        return not head.is_newer_than(report), has_verdict, report.is_thorough, report.time, report.comment_id

    latest = [(_standing(sorted(posted, key=rank, reverse=True), head), len(posted)) for posted in by_host.values()]
    rows = [StatusRow(report, head.is_newer_than(report), count) for report, count in latest]
    rows.sort(key=lambda row: (bool(row.predates_head), list(_LABELS).index(row.report.status), row.report.host.name))
    jobs = {(job.author, job.target): job for job in no_results if job.commit == head.sha}
    for report in itertools.chain.from_iterable(by_host.values()):
        if report.stamp and report.stamp.target and report.commit == head.sha and report.status not in _NO_VERDICT:
            key = report.author, report.stamp.target
            if key in jobs and jobs[key].comment_id < report.comment_id:  # an edit changes a time, but not the order
                del jobs[key]
    return PullRequestStatus(head, rows, list(jobs.values()), [one for one in open_requests if one.commit == head.sha])


def _standing(reports: Sequence[PostedReport], head: HeadCommit) -> PostedReport:
    """The first of a host's reports, unless one on the same commit has a failure that no later one has made good."""
    latest = reports[0]

    def is_of_same_commit(report: PostedReport) -> bool:
        if report.commit and latest.commit:
            return report.commit == latest.commit
        return bool(head.is_newer_than(report)) == bool(head.is_newer_than(latest))

    same = [*filter(is_of_same_commit, reports)]
    strict = [report for report in same if report.status != "tests-ignored"]
    return _not_made_good(strict, "failed") or _not_made_good(same, "tests-ignored") or latest


def _not_made_good(reports: Sequence[PostedReport], status: str) -> PostedReport | None:
    """The first report with this status whose recipes were not all built by the reports before it in the list."""
    built = set[str]()
    for report in reports:
        if report.status == status and report is reports[0]:
            return report
        if not (stamp := report.stamp):  # eb does not say which recipes it built
            break
        if report.status == status and (stamp.unbuilt if status == "failed" else stamp.ignored) - built:
            return report
        built |= stamp.built
    return None


def status_comment(status: PullRequestStatus) -> str:
    """Write the table of hosts as a comment."""
    return fitting(
        lambda most: "\n\n".join(_blocks(status, most)), min(1000, max(len(status.rows), len(status.no_results)))
    )


def _blocks(status: PullRequestStatus, most: int) -> Iterator[str]:
    rows = status.rows[:most]
    yield f"**Test reports** at {code(status.head.sha[:12])}: {status.summary}"
    if rows:
        yield table(("Host", "By", "Result", "Tested", "Platform", "Cause"), map(_cells, rows))
    if rest := len(status.rows) - len(rows):
        yield f"`ebmend pr status` lists {counted(rest, 'more host')}."
    if jobs := status.no_results[:most]:
        yield "\n".join(map(_item, jobs))
    if status.conclusion:
        yield status.conclusion
    if found := status.separators:
        yield "\n".join(f"- {code(clipped(item.sentence, 500))} ({item.evidence} evidence)" for item in found)


def _item(job: NoResult) -> str:
    target, author, cause = (code(clipped(text)) for text in (job.target, job.author, job.cause))
    return f"- [No result]({job.url}) on {target} from {author}: {cause}"


def _cells(row: StatusRow) -> list[str]:
    report = row.report
    # The only link is the one that GitHub gave. A login in code is no mention.
    result = f"[{row.result}]({report.url})" if report.url else row.result
    name, platform = (code(clipped(text)) for text in (report.host.name, report.host.platform))
    return [
        name,
        code(report.author),
        result,
        row.tested,
        platform,
        code(clipped(report.cause)) if report.cause else "",
    ]
