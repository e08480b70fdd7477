"""From a repository's new comments to the inbox."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from urllib.parse import urlencode

from ebmend.bot.commands import LONGEST_COMMENT
from ebmend.bot.state import BotState, InboxComment
from ebmend.github.client import ApiResponse, GitHub, GitHubError, Json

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
    path = _path(repo, since, direction="desc")
    if etag := state.get("etag"):
        github.remember(path, etag, [])
    first = _page(github, path)
    settled, floor, moved = _settled(first), int(state.get("floor") or 0), since
    for page in _pages_since(github, repo, since) if _has_more(first) else [first.data]:
        with state.transaction():
            for item in (item for item in page if item["updated_at"] >= since):
                if item["updated_at"] <= settled:
                    moved = max(moved, item["updated_at"])
                if item["id"] > floor and (comment := _candidate(item)):
                    state.receive(comment)
    is_whole = not _has_more(first) and moved == since
    with state.transaction():
        state.set(since=moved, etag=first.headers.get("etag", "") if is_whole else "")
        # A comment is listed by its update, which may be a moment after it was written.
        before = (datetime.fromisoformat(moved) - _NO_EDIT).strftime(_TIME)
        state.run("DELETE FROM inbox WHERE handled AND written < ?", before)


def _pages_since(github: GitHub, repo: str, since: str) -> Iterator[list[Json]]:
    """Page numbers shift when a comment is edited or deleted, so each page starts from a time where it can."""
    page = 1
    while (reply := _page(github, _path(repo, since, page))).data:
        yield reply.data
        if not _has_more(reply):
            break
        last = reply.data[-1]["updated_at"]
        since, page = (last, 1) if last > since else (since, page + 1)


def _has_more(reply: ApiResponse) -> bool:
    return 'rel="next"' in reply.headers.get("link", "")


def _begin(github: GitHub, repo: str, state: BotState) -> None:
    """Whatever is there at the first start is history."""
    reply = _page(github, f"/repos/{repo}/issues/comments?sort=created&direction=desc&per_page=1")
    newest = reply.data[0] if reply.data else {"id": 0, "created_at": "2008-01-01T00:00:00Z"}
    with state.transaction():
        state.set(floor=newest["id"], since=newest["created_at"])
    github.progress.notice(f"first start: the comments that are on {repo} already do not count")


def _path(repo: str, since: str, page: int = 1, direction: str = "asc") -> str:
    # GitHub documents `since` as "after", and another comment may yet appear in that very second.
    before = (datetime.fromisoformat(since) - timedelta(seconds=1)).strftime(_TIME)
    query = {"since": before, "sort": "updated", "direction": direction, "per_page": _PAGE, "page": page}
    return f"/repos/{repo}/issues/comments?{urlencode(query)}"


def _page(github: GitHub, path: str) -> ApiResponse:
    reply = github.request("GET", path)
    needed = {"id", "created_at", "updated_at", "html_url"}
    if not isinstance(reply.data, list) or not all(isinstance(i, dict) and needed <= i.keys() for i in reply.data):
        raise GitHubError("GitHub's answer is not a list of comments", "check GITHUB_API_URL")
    return reply


def _settled(reply: ApiResponse) -> str:
    """The time before which no comment will still appear. It goes by GitHub's clock, never by this machine's."""
    try:
        now = parsedate_to_datetime(reply.headers.get("date", ""))
    except ValueError:
        return ""
    return (now.astimezone(UTC) - _OVERLAP).strftime(_TIME)


def _candidate(item: Json) -> InboxComment | None:
    """None for a comment that is on an issue, has lost its author, or is by ebmend."""
    user, body = item.get("user"), (item.get("body") or "").encode(errors="replace").decode()
    pull = re.search(r"/pull/(\d+)#[^/]*$", item["html_url"])
    is_ebmends = body.rstrip().rpartition("\n")[2].startswith("<!-- ebmend:")
    if not user or not pull or is_ebmends:
        return None
    gap = datetime.fromisoformat(item["updated_at"]) - datetime.fromisoformat(item["created_at"])
    is_edited = gap > _NO_EDIT
    written = item["updated_at" if is_edited else "created_at"]
    return InboxComment(
        item["id"], int(pull[1]), user["id"], user["login"], body[: LONGEST_COMMENT + 1], written, is_edited
    )
