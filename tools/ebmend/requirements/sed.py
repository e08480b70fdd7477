"""Find out what a recipe's `sed` commands make of its sources, by giving GNU sed a copy of each file."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from ebmend import proc
from ebmend.errors import EbmendError
from ebmend.requirements.commands import SedCommand

# The scripts are a stranger's. With --sandbox sed runs no command and opens no other file, and the limits stop a loop.
_CONFINED = 'ulimit -c 0 && ulimit -t 1 && ulimit -v 200000 && ulimit -f 4096 && exec sed --sandbox -i "$@" copy'
_MOST_RUNS = 50


class SedOutcome(NamedTuple):
    """What came of running some `sed` commands in order."""

    texts: dict[str, str]
    """The files that have changed."""
    removed_lines: str
    """The lines that were changed or deleted, as they were."""
    idle: list[SedCommand]
    """The commands that change nothing, also because their files are absent."""
    failed: list[SedCommand]
    """Those that could not be tried, as when one names a file that is absent."""


def run_seds(seds: Sequence[SedCommand], read: Callable[[str], str]) -> SedOutcome:
    """`read` gives the text of a file, or nothing if it cannot."""
    texts, idle, failed, runs = dict[str, str](), [], [], 0
    for sed in seds:
        is_idle = "%(" not in sed.text  # only eb knows what such a template stands for
        for path in sed.files:
            old, runs = texts.get(path, read(path)), runs + 1
            new = _edited(old, sed.arguments) if old and runs <= _MOST_RUNS else None
            is_idle = is_idle and (new == old or not old)
            if new is None:
                failed.append(sed)
                runs += _MOST_RUNS * bool(old)  # the next script may be as slow to fail
            elif new != old:
                texts[path] = new
        if is_idle and runs <= _MOST_RUNS:
            idle.append(sed)
    removed = (set(read(path).splitlines()) - set(text.splitlines()) for path, text in texts.items())
    return SedOutcome(texts, "\n".join(line for lines in removed for line in lines), idle, failed)


def _edited(text: str, arguments: Sequence[str]) -> str | None:
    try:
        with tempfile.TemporaryDirectory(prefix="ebmend-") as folder:
            (copy := Path(folder, "copy")).write_bytes(text.encode())
            done = proc.run(["sh", "-c", _CONFINED, "sed", *arguments], cwd=Path(folder), timeout=60)
            return None if done.returncode else copy.read_bytes().decode(errors="replace")
    except (EbmendError, OSError, ValueError):
        return None
