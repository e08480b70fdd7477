"""Find out what a recipe's `sed` commands make of its sources, by giving GNU sed a copy of each file."""

import functools
import os
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ebmend import proc
from ebmend.errors import EbmendError
from ebmend.requirements.commands import SedCommand

# The scripts are a stranger's. With --sandbox sed runs no command and opens no other file, and the limits stop a loop.
_CONFINED = 'ulimit -c 0 && ulimit -t 1 && ulimit -v 200000 && ulimit -f 4096 && exec sed --sandbox -i "$@" copy'
_MOST_RUNS = 50
_COMPLAINT = re.compile(r"sed: (?:-e expression #\d+, char \d+: |(?=can't find label|character class syntax))(.*)")
_NOT_THE_SCRIPTS_FAULT = re.compile(r"sandbox|exhausted|too big|overflow|newer version|range end|collation", re.I)
"""These come of the confinement, or depend on the version of sed or on the locale."""


class _SedRun(NamedTuple):
    exit_code: int
    said: str
    text: str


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
    original, sed_runner = functools.cache(read), SedRunner()
    texts, idle, failed = dict[str, str](), [], []
    for sed in seds:
        is_idle = "%(" not in sed.text  # only eb knows what such a template stands for
        for path in sed.files:
            old = texts[path] if path in texts else original(path)
            new = sed_runner.edited(old, sed.arguments) if old else None
            is_idle = is_idle and (new == old or not old)
            if new is None:
                failed.append(sed)
            elif new != old:
                texts[path] = new
        if is_idle and not sed_runner.has_stopped:
            idle.append(sed)
    removed = (set(original(path).splitlines()) - set(text.splitlines()) for path, text in texts.items())
    return SedOutcome(texts, "\n".join(line for lines in removed for line in lines), idle, failed)


class SedRunner:
    """Runs sed on copies. It stops after 50 runs, or after a failure, since the next script may be as slow to fail."""

    def __init__(self) -> None:
        self.has_stopped, self._runs = False, 0

    def edited(self, text: str, arguments: Sequence[str]) -> str | None:
        """What sed makes of the text. None if it fails, or is not run."""
        run = self._run(text, arguments, None)
        if run and run.exit_code:
            self.has_stopped = True
        return run.text if run and not run.exit_code else None

    def complaint_about(self, arguments: Sequence[str]) -> str | None:
        """What sed says against these flags and scripts, if it would refuse them for any file and in any build."""
        scripts = " ".join(arguments)
        run = self._run("\n", arguments, {"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C"})
        found = _COMPLAINT.fullmatch(run.said.strip()) if run and run.exit_code > 0 and scripts.isascii() else None
        if not found or _NOT_THE_SCRIPTS_FAULT.search(found[1]):
            return None
        # What a script does at the last line, `$`, comes first only because this file has one line.
        return None if "no previous" in found[1] and "$" in scripts else found[1]

    def _run(self, text: str, arguments: Sequence[str], env: Mapping[str, str] | None) -> _SedRun | None:
        self._runs += 1
        if self.has_stopped or self._runs > _MOST_RUNS:
            self.has_stopped = True
            return None
        try:
            with tempfile.TemporaryDirectory(prefix="ebmend-") as folder:
                (copy := Path(folder, "copy")).write_bytes(text.encode())
                done = proc.run(["sh", "-c", _CONFINED, "sed", *arguments], cwd=Path(folder), env=env, timeout=60)
                self.has_stopped = done.returncode < 0 or "exhausted" in done.stderr  # it ran into a limit
                return _SedRun(done.returncode, done.stderr, copy.read_bytes().decode(errors="replace"))
        except (EbmendError, OSError, ValueError):
            self.has_stopped = True
            return None
