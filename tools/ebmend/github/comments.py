"""One comment that is kept up to date: `put_comment(github, ref, marker("status"), text)`."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple
from urllib.parse import quote, unquote

from ebmend.github.client import GitHub, GitHubError, Json
from ebmend.github.pulls import PullRef

LONGEST_COMMENT = 65_536
_SUCCESS_REPORT = re.compile(r"Test report by @\S+\n\*\*SUCCESS")


class IssueComment(NamedTuple):
    """A comment on a pull request or an issue. The times are in ISO 8601."""

    id: int
    url: str
    author: str
    body: str
    created: str
    updated: str

    @classmethod
    def of(cls, data: Json) -> "IssueComment":
        """Read it from the API's answer."""
        author = str((data.get("user") or {}).get("login") or "ghost")
        url, body, created, updated = (data.get(key) or "" for key in ("html_url", "body", "created_at", "updated_at"))
        return cls(data["id"], url, author, body, created, updated)


@dataclass(frozen=True, slots=True)
class PostedComment:
    """A comment on GitHub, and what had to be done to have it there."""

    id: int
    url: str
    action: Literal["created", "updated", "unchanged", "kept"]


def marker(kind: str, **keys: str) -> str:
    """Make a line that GitHub does not show: `<!-- ebmend:KIND key=value -->`, with the values URL-quoted."""
    pairs = "".join(f" {name}={quote(value, safe='/,', errors='replace')}" for name, value in keys.items())
    return f"<!-- ebmend:{kind}{pairs} -->".replace("SUCCESS", "SUCC%45SS")


def read_marker(line: str, kind: str) -> dict[str, str] | None:
    """Return the keys of a marker, or None if the line is no marker of this kind."""
    words = line.split()
    if words[:2] != ["<!--", f"ebmend:{kind}"] or words[-1] != "-->":
        return None
    return {name: unquote(value) for name, _, value in (word.partition("=") for word in words[2:-1])}


def marked(text: str, mark: str) -> str:
    """Return the comment as it is sent. The marker is its last line, where quoted text cannot stand in for it.

    `eb --merge-pr` takes a report for a success if the word is anywhere in it, as in a log that names `MPI_SUCCESS`.
    So in any other comment the word is broken, by a character that does not show.
    """
    if not _SUCCESS_REPORT.match(text):
        text = text.replace("SUCCESS", "SUCC\u2060ESS")
    return f"{text.rstrip()}\n\n{mark}"


def has_marker(body: str, mark: str) -> bool:
    """Say whether the text of a comment ends with this marker."""
    return body.rstrip().rpartition("\n")[2] == mark


def can_comment(github: GitHub, ref: PullRef) -> bool:
    """Try the token with a blank comment. GitHub refuses that as invalid, unless it refuses the token first."""
    return not github.is_forbidden(f"/repos/{ref.repo}/issues/{ref.number}/comments", {"body": ""})


def list_comments(github: GitHub, ref: PullRef) -> list[IssueComment]:
    """Everyone's comments on a pull request or an issue, oldest first."""
    return [IssueComment.of(item) for item in _listed(github, ref)]


def own_comments(github: GitHub, ref: PullRef, is_wanted: Callable[[str], bool]) -> list[IssueComment]:
    """The token user's comments whose text `is_wanted` accepts, oldest first."""
    return [IssueComment.of(item) for item in _own(github, ref, is_wanted)]


def _listed(github: GitHub, ref: PullRef) -> Iterator[Json]:
    return github.pages(f"/repos/{ref.repo}/issues/{ref.number}/comments")


def _own(github: GitHub, ref: PullRef, is_wanted: Callable[[str], bool]) -> list[Json]:
    return [item for item in _listed(github, ref) if is_wanted(item.get("body") or "") and github.is_mine(item)]


def put_comment(github: GitHub, ref: PullRef, mark: str, text: str, *, is_new: bool = False) -> PostedComment:
    """Update the token's own comment with this marker, or create it. Calling it again never gives a second one.

    `is_new` spares the first search, for a caller who knows that this marker was never sent.
    """
    body = marked(text, mark)
    if len(body) > LONGEST_COMMENT:
        raise GitHubError(f"a comment of {len(body)} characters is too long for GitHub", "report on less at once")
    lost_replies = 0

    def only_one() -> Json | None:
        found = _own(github, ref, lambda text: has_marker(text, mark))
        for extra in found[1:]:
            github.delete(f"/repos/{ref.repo}/issues/comments/{extra['id']}")
        return found[0] if found else None

    def after_lost_reply() -> Json | None:
        nonlocal lost_replies
        lost_replies += 1
        return only_one()

    if not is_new and (comment := only_one()):
        if comment["body"] == body:
            return PostedComment(comment["id"], comment["html_url"], "unchanged")
        try:
            github.patch(f"/repos/{ref.repo}/issues/comments/{comment['id']}", {"body": body})
            return PostedComment(comment["id"], comment["html_url"], "updated")
        except GitHubError as error:
            if error.status != 404:  # deleted in the meantime
                raise
    comment = github.create(f"/repos/{ref.repo}/issues/{ref.number}/comments", {"body": body}, find=after_lost_reply)
    if lost_replies:  # the lost request may have been slow, and have landed after the search
        comment = only_one() or comment
    return PostedComment(comment["id"], comment["html_url"], "created")
