"""What `bot status` shows of the bot's state."""

from typing import NamedTuple

from ebmend.bot.acknowledgement import progress_of
from ebmend.bot.state import BotState


class RequestSummary(NamedTuple):
    """A bot request, and how far it has got."""

    name: str
    pull: int
    target: str
    runner: str
    state: str
    job_id: str | None
    outcome: str | None
    user: str
    head_sha: str
    progress: str
    folder: str


class UnsentComment(NamedTuple):
    """A comment in the outbox that is still due, or was given up."""

    pull: int
    request: str | None
    state: str
    attempts: int
    error: str | None


class BotOverview(NamedTuple):
    """The bot's requests and unsent comments, as of its last round."""

    repo: str | None
    last_poll: str | None
    requests: list[RequestSummary]
    outbox: list[UnsentComment]


def overview(state: BotState) -> BotOverview:
    """Read the requests and the unsent comments."""
    requests = [
        RequestSummary(
            *(item.name, item.pull, item.target, item.runner, item.state, item.job_id, item.outcome),
            user=item.login,
            head_sha=item.head,
            progress=progress_of(item).replace("`", ""),
            folder=str(state.folder_of(item.name)),
        )
        for item in state.requests()
    ]
    unsent = state.run("SELECT pull, request, state, attempts, error FROM outbox WHERE state != 'sent' ORDER BY rowid")
    return BotOverview(state.get("repo"), state.get("polled"), requests, [UnsentComment(*row) for row in unsent])
