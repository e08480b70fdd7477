"""Forget old requests, and delete their jobs' folders."""

import os
import shutil
import time

from ebmend.bot.state import BotState
from ebmend.progress import Progress
from ebmend.runners.records import JobRecords


def prune(state: BotState, days: float, log: Progress) -> None:
    """Delete the requests that ended more than `days` ago, unless something about them is still to be sent."""
    before = time.time() - days * 86_400
    unsent = "SELECT request FROM outbox WHERE state = 'due' AND request IS NOT NULL"
    for request in state.requests(f"state = 'finished' AND ended < ? AND name NOT IN ({unsent})", before):
        folder = state.folder_of(request.name)
        records = JobRecords(folder).folder
        if folder.is_symlink():
            folder.unlink()
        shutil.rmtree(folder, ignore_errors=True)
        shutil.rmtree(records, ignore_errors=True)
        if os.path.lexists(folder):
            log.warning(f"{folder} could not be deleted whole; delete it by hand")
        with state.transaction():
            state.run("DELETE FROM outbox WHERE request = ?", request.name)
            state.run("DELETE FROM requests WHERE name = ?", request.name)
        log.notice(f"{request.name}: pruned")
    state.run("DELETE FROM outbox WHERE request IS NULL AND state != 'due' AND created < ?", before)
