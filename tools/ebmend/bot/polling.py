"""From a repository's new comments to the inbox."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

from ebmend.bot.commands import LONGEST_COMMENT
from ebmend.bot.state import BotState, InboxComment
from ebmend.github.client import GitHub
from ebmend.github.comments import CommentPage, IssueComment, repository_comments

_PAGE = 100
_TIME = "%Y-%m-%dT%H:%M:%SZ"
_OVERLAP = timedelta(seconds=60)
"""A comment may show up in the list after a later one has."""
_NO_EDIT = timedelta(seconds=2)
"""GitHub may stamp a fresh comment as updated a moment after it was created."""


def poll(github: GitHub, repo: str, state: BotState) -> None:
    """Put new comments in the inbox. The position moves only once they are stored, so a crash only repeats a read."""
    if (since := state.get("since")) is None:
        _begin(github, repo, state)
        return
    # Newest first, so that any new comment changes this page's ETag.
    first = _page(github, repo, since, direction="desc", etag=state.get("etag"))
    settled, floor, moved = _settled(first), int(state.get("floor") or 0), since
    for page in _pages_since(github, repo, since) if first.has_more else [first]:
        with state.transaction():
            for comment in (comment for comment in page.comments if comment.updated >= since):
                if comment.updated <= settled:
                    moved = max(moved, comment.updated)
                if comment.id > floor and (candidate := _candidate(comment)):
                    state.receive(candidate)
    is_whole = not first.has_more and moved == since
    with state.transaction():
        state.set(since=moved, etag=first.etag if is_whole else "")
        # A comment is listed by its update, which may be a moment after it was written.
        before = (datetime.fromisoformat(moved) - _NO_EDIT).strftime(_TIME)
        state.run("DELETE FROM inbox WHERE handled AND written < ?", before)


def _pages_since(github: GitHub, repo: str, since: str) -> Iterator[CommentPage]:
    """Page numbers shift when a comment is edited or deleted, so each page starts from a time where it can."""
    number = 1
    while (page := _page(github, repo, since, number)).comments:
        yield page
        if not page.has_more:
            break
        last = page.comments[-1].updated
        since, number = (last, 1) if last > since else (since, number + 1)


def _begin(github: GitHub, repo: str, state: BotState) -> None:
    """Whatever is there at the first start is history."""
    newest = repository_comments(github, repo, sort="created", direction="desc", per_page=1).comments
    floor, since = (newest[0].id, newest[0].created) if newest else (0, "2008-01-01T00:00:00Z")
    with state.transaction():
        state.set(floor=floor, since=since)
    github.progress.notice(f"first start: the comments that are on {repo} already do not count")


def _page(
    github: GitHub, repo: str, since: str, number: int = 1, direction: str = "asc", etag: str | None = None
) -> CommentPage:
    # GitHub documents `since` as "after", and another comment may yet appear in that very second.
    before = (datetime.fromisoformat(since) - timedelta(seconds=1)).strftime(_TIME)
    return repository_comments(
        github, repo, etag=etag, since=before, sort="updated", direction=direction, per_page=_PAGE, page=number
    )


def _settled(page: CommentPage) -> str:
    """The time before which no comment will still appear. It goes by GitHub's clock, never by this machine's."""
    try:
        now = parsedate_to_datetime(page.date)
    except ValueError:
        return ""
    return (now.astimezone(UTC) - _OVERLAP).strftime(_TIME)


def _candidate(comment: IssueComment) -> InboxComment | None:
    """None for a comment that is on an issue, has lost its author, or is by ebmend."""
    author, body = comment.author, comment.body.encode(errors="replace").decode()
    pull = re.search(r"/pull/(\d+)#[^/]*$", comment.url)
    is_ebmends = body.rstrip().rpartition("\n")[2].startswith("<!-- ebmend:")
    if author.id is None or not pull or is_ebmends:
        return None
    is_edited = datetime.fromisoformat(comment.updated) - datetime.fromisoformat(comment.created) > _NO_EDIT
    written = comment.updated if is_edited else comment.created
    return InboxComment(
        comment.id, int(pull[1]), author.id, author.login, body[: LONGEST_COMMENT + 1], written, is_edited
    )
