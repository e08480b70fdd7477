"""The comment that follows a request from its acceptance to its end."""

import os
import shlex

from ebmend.bot.outbox import PendingComment
from ebmend.bot.state import BotRequest
from ebmend.github.comments import marker
from ebmend.markdown import code, fenced, folded
from ebmend.masking import Masker


def progress_of(request: BotRequest) -> str:
    """Say in Markdown how far a request has got."""
    if request.state == "finished":
        return f"finished: {request.note}"
    state = {"waiting": "waiting for a free slot", "submitting": "being submitted"}.get(request.state, request.state)
    return (
        state + f" ({code(request.note[:200])})" * bool(request.note) + ", being cancelled" * bool(request.cancelled_by)
    )


def acknowledgement(request: BotRequest, masker: Masker) -> PendingComment:
    """Write the comment that shows a request's command and progress."""
    lines = [
        f"@{request.login}: your request for {code(request.target)} was accepted on {code(os.uname().nodename)}.",
        "",
        f"- Status: {progress_of(request)}",
        f"- Commit: {request.head}",
        f"- Job: {code(request.job_id) if request.job_id else 'none'} ({request.runner})",
        "",
        fenced(masker.text(shlex.join(request.job.command))[:10_000]),
    ]
    if request.job.lint:
        lines += ["", folded("From lint; eb has the last word", fenced(request.job.lint))]
    return PendingComment(marker("bot-job", request=request.name), request.pull, "\n".join(lines), request.name)
