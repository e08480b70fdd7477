"""Comments and gists that wait to be sent. An attempt is counted first, so a later one knows to look before posting."""

import json
import sqlite3
import time
from dataclasses import asdict
from datetime import UTC, datetime
from typing import NamedTuple

from ebmend.bot.state import BotState
from ebmend.github.client import GitHub, GitHubError, RateLimitError
from ebmend.github.comments import edit_comment, marked, put_comment
from ebmend.github.gists import GistDraft, put_gist
from ebmend.github.pulls import PullRef

GIST_URL = "{gist}".ljust(160, "_")
"""Stands for the link in a comment's text, and keeps room for it."""

_DAY = 86_400
_LONGEST_PAUSE = 900
_GIVE_UP_AFTER = 7 * _DAY


class PendingComment(NamedTuple):
    """A comment that is to be posted, with the gist that it links to."""

    mark: str
    """The comment's marker. A second one with the same marker updates the comment."""
    pull: int
    body: str
    request: str | None = None
    gist: GistDraft | None = None


def enqueue(state: BotState, comment: PendingComment) -> None:
    """Put a comment in the outbox, or replace the text of the one with its marker."""
    state.run(
        "INSERT INTO outbox (mark, pull, body, request, gist, created) VALUES (?, ?, ?, ?, ?, ?)"
        " ON CONFLICT (mark) DO UPDATE SET body = excluded.body, state = 'due'"
        " WHERE body != excluded.body AND state != 'dropped'",
        comment.mark,
        comment.pull,
        comment.body.encode(errors="replace").decode(),
        comment.request,
        comment.gist and json.dumps(asdict(comment.gist)),
        time.time(),
    )


def flush(github: GitHub, repo: str, state: BotState) -> bool:
    """Send what is due, oldest first, and say whether all of it went. A comment that is refused holds up no other."""
    all_went = True
    due = state.run("SELECT mark FROM outbox WHERE state = 'due' AND next_try <= ? ORDER BY rowid", time.time())
    for (mark,) in due:
        (row,) = state.run("SELECT * FROM outbox WHERE mark = ?", mark)
        state.run("UPDATE outbox SET attempts = attempts + 1 WHERE mark = ?", mark)
        try:
            _send(github, PullRef(repo, row["pull"]), state, row)
        except GitHubError as error:
            all_went = False
            if is_refusal(error) and time.time() - row["created"] > _GIVE_UP_AFTER:
                _drop(github, state, row, f"refused for a week: {error}")
                continue
            pause = min(_LONGEST_PAUSE, 15 * (2 ** min(row["attempts"], 10) - 1))
            state.run("UPDATE outbox SET next_try = ?, error = ? WHERE mark = ?", time.time() + pause, str(error), mark)
            github.progress.warning(f"#{row['pull']}: a comment stays in the outbox: {error}")
            if not is_refusal(error):
                break
    return all_went


def is_refusal(error: GitHubError) -> bool:
    """Say whether GitHub refused this very request, rather than being down, busy or unhappy with the token."""
    return error.status in (403, 404, 410, 413, 422) and not isinstance(error, RateLimitError)


def _send(github: GitHub, ref: PullRef, state: BotState, row: sqlite3.Row) -> None:
    mark, body, comment_id, is_new = row["mark"], row["body"], row["comment_id"], not row["attempts"]
    held_back = None
    if row["gist"]:
        link, held_back = _gist_link(github, row, is_new)
        body = body.replace(GIST_URL, link, 1)
        if not held_back:
            state.run("UPDATE outbox SET body = ?, gist = NULL WHERE mark = ?", body, mark)
    if comment_id is None:
        posted = put_comment(github, ref, mark, body, is_new=is_new)
        comment_id = posted.id
        github.progress.notice(f"#{ref.number}: posted {posted.url}")
    else:
        try:
            edit_comment(github, ref.repo, comment_id, marked(body, mark))
        except GitHubError as error:
            if error.status not in (404, 410):
                raise
            _drop(github, state, row, f"comment {comment_id} was deleted")
            return
    if held_back:  # the verdict is out, and a later try puts the link into it
        state.run("UPDATE outbox SET comment_id = ? WHERE mark = ?", comment_id, mark)
        raise held_back
    sent = "state = 'sent', comment_id = ?, attempts = 0, next_try = 0, error = NULL"
    state.run(f"UPDATE outbox SET {sent} WHERE mark = ?", comment_id, mark)


def _gist_link(github: GitHub, row: sqlite3.Row, is_new: bool) -> tuple[str, GitHubError | None]:
    """The link or what stands for it, and the refusal if it is worth another try."""
    not_before = datetime.fromtimestamp(row["created"] - _DAY, UTC)
    try:
        return put_gist(
            github, GistDraft(**json.loads(row["gist"])), known_id=None, not_before=not_before, is_new=is_new
        ).url, None
    except GitHubError as error:
        if not is_refusal(error):
            raise
        github.progress.warning(f"#{row['pull']}: the report goes without its gist: {error}")
        may_pass = error.status == 422 and time.time() - row["created"] < _DAY  # it can also mean "spammed"
        return f"the job's folder (GitHub refused the gist with HTTP {error.status})", error if may_pass else None


def _drop(github: GitHub, state: BotState, row: sqlite3.Row, reason: str) -> None:
    state.run("UPDATE outbox SET state = 'dropped', error = ? WHERE mark = ?", reason, row["mark"])
    github.progress.warning(f"#{row['pull']}: a comment is dropped: {reason}")
