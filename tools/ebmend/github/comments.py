"""One comment that is kept up to date: `put_comment(github, ref, marker("status"), text)`."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple
from urllib.parse import quote, unquote, urlencode

from ebmend.github.client import Account, GitHub, GitHubError, Json
from ebmend.github.pulls import PullRef

LONGEST_COMMENT = 65_536
_SUCCESS_REPORT = re.compile(r"Test report by @\S+\n\*\*SUCCESS")


class IssueComment(NamedTuple):
    """A comment on a pull request or an issue. The times are in ISO 8601."""

    id: int
    url: str
    author: Account
    body: str
    created: str
    updated: str

    @classmethod
    def of(cls, data: Json) -> "IssueComment":
        """Read it from the API's answer."""
        url, body, created, updated = (data.get(key) or "" for key in ("html_url", "body", "created_at", "updated_at"))
        return cls(data["id"], url, Account.of(data.get("user")), body, created, updated)


class CommentPage(NamedTuple):
    """A part of a list of comments."""

    comments: list[IssueComment]
    has_more: bool
    etag: str
    date: str
    """When it was made, by GitHub's clock, as HTTP writes a time."""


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
    return [*map(IssueComment.of, github.pages(f"/repos/{ref.repo}/issues/{ref.number}/comments"))]


def own_comments(github: GitHub, ref: PullRef, is_wanted: Callable[[str], bool]) -> list[IssueComment]:
    """The token user's comments whose text `is_wanted` accepts, oldest first."""
    return [one for one in list_comments(github, ref) if is_wanted(one.body) and github.is_me(one.author)]


def repository_comments(github: GitHub, repo: str, *, etag: str | None = None, **query: str | int) -> CommentPage:
    """One page of the comments on all issues and pull requests. It is empty if its `etag` still holds."""
    path = f"/repos/{repo}/issues/comments?{urlencode(query)}"
    if etag:
        github.remember(path, etag, [])
    reply, needed = github.request("GET", path), {"id", "created_at", "updated_at", "html_url"}
    if not isinstance(reply.data, list) or not all(isinstance(i, dict) and needed <= i.keys() for i in reply.data):
        raise GitHubError("GitHub's answer is not a list of comments", "check GITHUB_API_URL")
    link, new_etag, date = (reply.headers.get(name, "") for name in ("link", "etag", "date"))
    return CommentPage([*map(IssueComment.of, reply.data)], 'rel="next"' in link, new_etag, date)


def edit_comment(github: GitHub, repo: str, comment_id: int, body: str) -> None:
    """Replace the text of a comment."""
    github.patch(f"/repos/{repo}/issues/comments/{comment_id}", {"body": body})


def put_comment(github: GitHub, ref: PullRef, mark: str, text: str, *, is_new: bool = False) -> PostedComment:
    """Update the token's own comment with this marker, or create it. Calling it again never gives a second one.

    `is_new` spares the first search, for a caller who knows that this marker was never sent.
    """
    body = marked(text, mark)
    if len(body) > LONGEST_COMMENT:
        raise GitHubError(f"a comment of {len(body)} characters is too long for GitHub", "report on less at once")
    lost_replies = 0

    def only_one() -> IssueComment | None:
        found = own_comments(github, ref, lambda text: has_marker(text, mark))
        for extra in found[1:]:
            github.delete(f"/repos/{ref.repo}/issues/comments/{extra.id}")
        return found[0] if found else None

    def after_lost_reply() -> IssueComment | None:
        nonlocal lost_replies
        lost_replies += 1
        return only_one()

    if not is_new and (comment := only_one()):
        if comment.body == body:
            return PostedComment(comment.id, comment.url, "unchanged")
        try:
            edit_comment(github, ref.repo, comment.id, body)
            return PostedComment(comment.id, comment.url, "updated")
        except GitHubError as error:
            if error.status != 404:  # deleted in the meantime
                raise
    made = github.create(f"/repos/{ref.repo}/issues/{ref.number}/comments", {"body": body}, find=after_lost_reply)
    comment = made if isinstance(made, IssueComment) else IssueComment.of(made)
    if lost_replies:  # the lost request may have been slow, and have landed after the search
        comment = only_one() or comment
    return PostedComment(comment.id, comment.url, "created")
