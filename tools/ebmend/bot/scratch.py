"""Install paths that belong to one pull request, so that what it installs reaches no other build."""

import contextlib
import re
import time
from pathlib import Path

from ebmend import fs
from ebmend.bot.configuration import BotConfiguration, Target
from ebmend.bot.state import BotState
from ebmend.progress import Progress


def scratch_home(target: Target, repo: str) -> Path | None:
    """Return the folder of a target's install paths. Several bots and targets may share one `scratch_dir`."""
    return target.scratch_dir and target.scratch_dir / repo.lower().replace("/", "_") / target.name


def prune_scratch(configuration: BotConfiguration, state: BotState, log: Progress) -> None:
    """Delete each install path whose pull request has had no job there for `scratch_days`."""
    for target in configuration.targets.values():
        home, before = scratch_home(target, configuration.repo), time.time() - target.scratch_days * 86_400
        for folder in sorted(home.glob("pr*")) if home else ():
            if not re.fullmatch(r"pr[0-9]{1,10}", folder.name) or folder.is_symlink():
                continue
            requests = state.requests("pull = ? AND target = ?", int(folder.name[2:]), target.name)
            with contextlib.suppress(OSError):
                ends = [request.ended for request in requests] or [folder.stat().st_mtime]
                if all(end is not None and end <= before for end in ends):
                    fs.delete_tree(folder)
                    if folder.exists():
                        log.warning(f"{folder} could not be deleted whole; delete it by hand")
