"""One issue for each flaky test: what GitHub has, against what the history says."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple

from ebmend import fs
from ebmend.github.client import GitHub, GitHubError, Json
from ebmend.history.flaky import Count, Suspect, Verdicts
from ebmend.pulls.fitting import clipped, fitting
from ebmend.report.markdown import code, fenced, table
from ebmend.wording import counted

Action = Literal["open", "update", "reopen", "close", "none"]

_MARKER = re.compile(r"^<!-- ebmend:flaky id=(\w+) -->", re.M)
_TRUSTED = ("OWNER", "MEMBER", "COLLABORATOR")
_MOST_TRACE = 6000
_LEADS = {
    "flaky": "both passes and fails with the same recipe and patches, on the same host.",
    "broken": "was flaky, and has failed in each of its latest runs.",
    "cleared": "was flaky, and has cleared: it passed in each of its latest runs.",
}


class Step(NamedTuple):
    """What is to be done about one issue."""

    action: Action
    reason: str
    suspect: Suspect
    title: str
    body: str
    number: int | None = None
    url: str | None = None

    def to_json(self) -> dict[str, Any]:
        fields = self._asdict()
        del fields["suspect"]
        return {"recipe": self.suspect.recipe, "test": self.suspect.test, **fields}


class Tracker:
    def __init__(self, github: GitHub, repo: str, mask: Callable[[str], str]) -> None:
        self._github, self._mask = github, mask
        self._path = f"/repos/{repo}/issues"
        found = github.find(f"/repos/{repo}")
        if found is None:
            raise GitHubError(f"there is no repository {repo}", "check --repo, and that the token may read it", 404)
        if found.get("has_issues") is False:
            raise GitHubError(
                f"{repo} has its issues turned off", "turn them on in its settings, or use another --repo"
            )

    def plan(self, verdicts: Verdicts, most_new: int | None = None) -> list[Step]:
        """A test that this history does not know is left alone, as it may be known elsewhere."""
        mine = self._mine()
        # A colleague's issue counts, or each would file their own. A stranger's must not stand in for ours.
        theirs = [
            issue
            for issue in (self._issues(state="open") if verdicts.flaky else ())
            if issue.get("author_association") in _TRUSTED and not self._github.is_mine(issue)
        ]
        steps: list[Step] = []
        for verdict, suspects in verdicts._asdict().items():
            for suspect in suspects:
                step = Step("open", "it is flaky", suspect, self._mask(_title(suspect)), self._body(suspect, verdict))
                if found := _matching(mine, step):
                    steps.append(_about(found[0], _next_step(step, verdict, found[0])))
                    extra = step._replace(action="close", reason=f"it doubles #{found[0]['number']}", body="")
                    steps += (_about(issue, extra) for issue in found[1:] if issue["state"] == "open")
                elif verdict != "flaky":
                    continue
                elif found := _matching(theirs, step):
                    reason = f"{(found[0].get('user') or {}).get('login')} has filed it"
                    steps.append(_about(found[0], step._replace(action="none", reason=reason)))
                elif most_new and sum(earlier.action == "open" for earlier in steps) >= most_new:
                    steps.append(step._replace(action="none", reason="it is beyond --limit"))
                else:
                    steps.append(step)
        return steps

    def take(self, step: Step) -> Step:
        if step.action == "open":

            def filed() -> Json | None:
                return next(iter(_matching(self._mine(), step)), None)

            return _about(self._github.create(self._path, {"title": step.title, "body": step.body}, find=filed), step)
        fields = {"body": step.body} if step.body else {}
        if step.action == "close":
            fields |= {"state": "closed", "state_reason": "completed" if step.body else "not_planned"}
        elif step.action == "reopen":
            fields |= {"state": "open"}
        if step.action != "none":
            self._github.patch(f"{self._path}/{step.number}", fields)
        return step

    def _issues(self, **query: str) -> list[Json]:
        # Not the search API, whose index lags behind. An issue filed meanwhile can put one on two pages.
        listed = {issue["number"]: issue for issue in self._github.pages(self._path, **query)}
        return [issue for issue in listed.values() if "pull_request" not in issue]

    def _mine(self) -> list[Json]:
        return list(filter(self._github.is_mine, self._issues(state="all", creator=self._github.user["login"])))

    def _body(self, suspect: Suspect, verdict: str) -> str:
        text = fitting(lambda most: "\n\n".join(_blocks(suspect, verdict, most)), len(suspect.platforms))
        # The marker comes first, where no trace can get before it.
        return f"<!-- ebmend:flaky id={_id(suspect)} -->\n{self._mask(text)}"


def _id(suspect: Suspect) -> str:
    return fs.key_of(suspect.recipe, suspect.test)[:20]


def _matching(issues: Sequence[Json], step: Step) -> list[Json]:
    """The open ones first, then the oldest. One whose marker was edited away is known by its title."""

    def matches(issue: Json) -> bool:
        marker = _MARKER.search(issue.get("body") or "")
        return bool(marker[1] == _id(step.suspect) if marker else issue["title"] == step.title)

    return sorted(filter(matches, issues), key=lambda issue: (issue["state"] != "open", issue["number"]))


def _about(issue: Json, step: Step) -> Step:
    return step._replace(number=issue["number"], url=issue["html_url"])


def _next_step(step: Step, verdict: str, issue: Json) -> Step:
    if issue["state"] != "open":
        closed = datetime.fromisoformat(issue.get("closed_at") or issue["updated_at"])
        if verdict == "flaky" and datetime.fromisoformat(step.suspect.last_failed) > closed:
            return step._replace(action="reopen", reason="it has failed since its issue was closed")
        return step._replace(action="none", reason="its issue is closed")
    if verdict == "cleared":
        return step._replace(action="close", reason="it has cleared")
    if (issue.get("body") or "").replace("\r\n", "\n").strip() == step.body:
        return step._replace(action="none", reason="its issue is up to date")
    return step._replace(action="update", reason="it now always fails" if verdict == "broken" else "there is news")


def _title(suspect: Suspect) -> str:
    test = suspect.test if len(suspect.test) <= 140 else "..." + suspect.test[-137:]
    return clipped(f"Flaky test: {code(test)} in {code(suspect.recipe)}", 256)


def _blocks(suspect: Suspect, verdict: str, most: int) -> Iterator[str]:
    yield f"{code(clipped(suspect.test, 2000))} of {code(suspect.recipe)} {_LEADS[verdict]}"
    rows = [
        [code(on["host"]), code(on["platform"]) if on["platform"] else "", *(f"{on[n]:,}" for n in Count._fields)]
        for on in suspect.platforms[:most]
    ]
    if len(suspect.platforms) > 1:
        rows.append([f"All {counted(len(suspect.platforms), 'host')}", "", *(f"{n:,}" for n in suspect.runs)])
    yield table(("Host", "Platform", "Passed", "Failed", "Passed only on a rerun"), rows)
    if suspect.notes:
        yield "\n".join(f"- {code(clipped(note, 400))}" for note in suspect.notes[:10])
    yield f"Last failure, on {suspect.last_failed[:10]}: {code(clipped(suspect.headline or 'no message', 500))}"
    if suspect.trace:
        yield fenced(suspect.trace[-_MOST_TRACE:])
    if suspect.rerun:
        yield f"To run it again:\n\n{fenced(clipped(suspect.rerun, 2000))}"
    yield "`ebmend history flaky --issues` rewrites this text, so put remarks in comments."
