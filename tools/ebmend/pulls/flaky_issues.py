"""One issue for each flaky test: what GitHub has, against what the history says."""

import re
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import Any, Literal, NamedTuple

from ebmend import fs
from ebmend.github.client import GitHub
from ebmend.github.issues import Issue, edit_issue, file_issue, list_issues, require_issues
from ebmend.history.flaky import FlakinessReport, UnreliableTest
from ebmend.markdown import clipped, code, fenced, fitting, table
from ebmend.wording import counted

IssueAction = Literal["open", "update", "reopen", "close", "none"]

Mask = Callable[[str], str]

_MARKER = re.compile(r"^<!-- ebmend:flaky id=(\w+) -->", re.M)
_MOST_TRACE = 6000
_LEADS = {
    "flaky": "both passes and fails with the same recipe and patches, on the same host.",
    "broken": "was flaky, and has failed in each of its latest runs.",
    "cleared": "was flaky, and has cleared: it passed in each of its latest runs.",
}


class IssueUpdate(NamedTuple):
    """What is to be done about one issue."""

    action: IssueAction
    reason: str
    suspect: UnreliableTest
    title: str
    body: str
    number: int | None = None
    url: str | None = None

    def to_json(self) -> dict[str, Any]:
        fields = self._asdict()
        del fields["suspect"]
        return {"recipe": self.suspect.recipe, "test": self.suspect.test, **fields}


class IssueTracker:
    """The issues of one repository that are about flaky tests."""

    def __init__(self, github: GitHub, repo: str, mask: Mask) -> None:
        require_issues(github, repo)
        self._github, self._repo, self._mask = github, repo, mask

    def plan(self, verdicts: FlakinessReport, most_new: int | None = None) -> list[IssueUpdate]:
        """Say what to do about each test. One that this history does not know is left alone."""
        mine = _Index(self._mine())
        # A colleague's issue counts, or each would file their own. A stranger's must not stand in for ours.
        others = list_issues(self._github, self._repo, state="open") if verdicts.flaky else []
        theirs = _Index(issue for issue in others if issue.is_by_colleague and not self._github.is_me(issue.author))
        opened = 0
        updates: list[IssueUpdate] = []
        for verdict, tests in verdicts._asdict().items():
            for suspect in tests:
                update = IssueUpdate(
                    "open", "it is flaky", suspect, _title(suspect, self._mask), self._body(suspect, verdict)
                )
                if found := mine.matching(update):
                    updates.append(_about(found[0], _next_update(update, verdict, found[0])))
                    extra = update._replace(action="close", reason=f"it doubles #{found[0].number}", body="")
                    updates += (_about(issue, extra) for issue in found[1:] if not issue.closed)
                elif verdict != "flaky":
                    continue
                elif found := theirs.matching(update):
                    reason = f"{found[0].author.login} has filed it"
                    updates.append(_about(found[0], update._replace(action="none", reason=reason)))
                elif most_new and opened >= most_new:
                    updates.append(update._replace(action="none", reason="it is beyond --limit"))
                else:
                    updates.append(update)
                    opened += 1
        return updates

    def take(self, update: IssueUpdate) -> IssueUpdate:
        """Make the update on GitHub, and return it with the issue's number."""
        if update.action == "open":

            def filed() -> Issue | None:
                return next(iter(_Index(self._mine()).matching(update)), None)

            return _about(file_issue(self._github, self._repo, update.title, update.body, find=filed), update)
        fields = {"body": update.body} if update.body else {}
        if update.action == "close":
            fields |= {"state": "closed", "state_reason": "completed" if update.body else "not_planned"}
        elif update.action == "reopen":
            fields |= {"state": "open"}
        if update.action != "none" and update.number:
            edit_issue(self._github, self._repo, update.number, **fields)
        return update

    def _mine(self) -> list[Issue]:
        creator = {} if self._github.is_installation else {"creator": self._github.user.login}
        issues = list_issues(self._github, self._repo, state="all", **creator)
        return [issue for issue in issues if self._github.is_me(issue.author)]

    def _body(self, suspect: UnreliableTest, verdict: str) -> str:
        text = fitting(lambda most: "\n\n".join(_blocks(suspect, verdict, most, self._mask)), len(suspect.platforms))
        # The marker comes first, where no trace can get before it.
        return f"<!-- ebmend:flaky id={_id(suspect)} -->\n{text}"


def _id(suspect: UnreliableTest) -> str:
    return fs.key_of(suspect.recipe, suspect.test)[:20]


class _Index:
    """Issues by their marker. One whose marker was edited away is known by its title."""

    def __init__(self, issues: Iterable[Issue]) -> None:
        self._issues: dict[tuple[str, str], list[Issue]] = {}
        for issue in issues:
            marker = _MARKER.search(issue.body)
            self._issues.setdefault(("id", marker[1]) if marker else ("title", issue.title), []).append(issue)

    def matching(self, update: IssueUpdate) -> list[Issue]:
        """The open ones first, then the oldest."""
        keys = ("id", _id(update.suspect)), ("title", update.title)
        found = (issue for key in keys for issue in self._issues.get(key, ()))
        return sorted(found, key=lambda issue: (bool(issue.closed), issue.number))


def _about(issue: Issue, update: IssueUpdate) -> IssueUpdate:
    return update._replace(number=issue.number, url=issue.url)


def _next_update(update: IssueUpdate, verdict: str, issue: Issue) -> IssueUpdate:
    if issue.closed:
        closed = datetime.fromisoformat(issue.closed)
        if verdict == "flaky" and datetime.fromisoformat(update.suspect.last_failed) > closed:
            return update._replace(action="reopen", reason="it has failed since its issue was closed")
        return update._replace(action="none", reason="its issue is closed")
    if verdict == "cleared":
        return update._replace(action="close", reason="it has cleared")
    if issue.body.replace("\r\n", "\n").strip() == update.body:
        return update._replace(action="none", reason="its issue is up to date")
    return update._replace(action="update", reason="it now always fails" if verdict == "broken" else "there is news")


def _title(suspect: UnreliableTest, mask: Mask) -> str:
    test = test if len(test := mask(suspect.test)) <= 140 else "..." + test[-137:]
    return clipped(f"Flaky test: {code(test)} in {code(mask(suspect.recipe))}", 256)


def _blocks(suspect: UnreliableTest, verdict: str, most: int, mask: Mask) -> Iterator[str]:
    def quote(text: str, length: int = 200) -> str:
        """Masked while it is whole, as half of a secret would not be known."""
        return code(clipped(mask(text), length))

    yield f"{quote(suspect.test, 2000)} of {quote(suspect.recipe)} {_LEADS[verdict]}"
    rows = [
        [quote(on.host), quote(on.platform) if on.platform else "", *(f"{n:,}" for n in on.runs)]
        for on in suspect.platforms[:most]
    ]
    if len(suspect.platforms) > 1:
        rows.append([f"All {counted(len(suspect.platforms), 'host')}", "", *(f"{n:,}" for n in suspect.runs)])
    yield table(("Host", "Platform", "Passed", "Failed", "Passed only on a rerun"), rows)
    if suspect.notes:
        yield "\n".join(f"- {quote(note, 400)}" for note in suspect.notes[:10])
    yield f"Last failure, on {suspect.last_failed[:10]}: {quote(suspect.headline or 'no message', 500)}"
    if suspect.trace:
        yield fenced(mask(suspect.trace)[-_MOST_TRACE:])
    if suspect.rerun:
        yield f"To run it again:\n\n{fenced(clipped(mask(suspect.rerun), 2000))}"
    yield "`ebmend history flaky --issues` rewrites this text, so put remarks in comments."
