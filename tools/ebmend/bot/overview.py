"""The state as a JSON document, for the operator."""

from typing import Any

from ebmend.bot.acknowledgement import progress_of
from ebmend.bot.state import BotState


def overview(state: BotState) -> dict[str, Any]:
    """Return the requests and the unsent comments, as `bot status` prints them."""
    requests = [
        {
            **{
                name: getattr(item, name) for name in ("name", "pull", "target", "runner", "state", "job_id", "outcome")
            },
            "user": item.login,
            "head_sha": item.head,
            "progress": progress_of(item).replace("`", ""),
            "folder": str(state.folder_of(item.name)),
        }
        for item in state.requests()
    ]
    unsent = state.run("SELECT pull, request, state, attempts, error FROM outbox WHERE state != 'sent' ORDER BY rowid")
    return {
        "repo": state.get("repo"),
        "last_poll": state.get("polled"),
        "requests": requests,
        "outbox": [dict(row) for row in unsent],
    }
