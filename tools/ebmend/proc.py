"""Other programs: always started from an argument list, never through a shell."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ebmend.errors import EbmendError


def run(
    command: Sequence[str],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float = 300,
    hint: str | None = None,
) -> subprocess.CompletedProcess[str]:
    """Run a program with no terminal to ask questions on, and return what it printed."""
    try:
        return subprocess.run(
            command,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
            start_new_session=True,
        )
    except OSError as error:
        raise EbmendError(f"cannot run {command[0]}: {error.strerror}", hint) from error
    except subprocess.TimeoutExpired as error:
        raise EbmendError(f"{command[0]} gave no answer in {timeout:.0f} s", hint) from error


def run_in_foreground(command: Sequence[str], cwd: str, env: Mapping[str, str]) -> int:
    """Run a program on the user's terminal, where Ctrl-C is meant for it. Return its exit code."""
    process = subprocess.Popen(command, cwd=cwd, env=env)
    while True:
        with contextlib.suppress(KeyboardInterrupt):
            return process.wait()


def _family(leader: int) -> set[int]:
    """The live processes of a session, and their descendants that have left it. Empty where there is no /proc."""
    parents, found = {}, set()
    for entry in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, ValueError):
            state, parent, _, session = entry.read_bytes().rpartition(b")")[2].split()[:4]
            if state != b"Z":
                pid = int(entry.parent.name)
                parents[pid] = int(parent)
                if int(session) == leader:
                    found.add(pid)
    while children := {pid for pid, parent in parents.items() if parent in found} - found:
        found |= children
    return found


def _is_alive(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0] != b"Z"
    except (OSError, IndexError):
        return False


def stop_session(process: subprocess.Popen[bytes], hurry: Callable[[], bool], grace: float = 10) -> None:
    """End a process that leads its own session, and all that it started: politely at first, then for certain."""
    family: set[int] = set()
    for number in (signal.SIGTERM, signal.SIGKILL):
        family = {pid for pid in family if _is_alive(pid)} | _family(process.pid)
        with contextlib.suppress(OSError):
            os.killpg(process.pid, number)
        for pid in family:
            with contextlib.suppress(OSError):
                if os.getpgid(pid) != process.pid:
                    os.kill(pid, number)
        deadline = time.monotonic() + grace
        while time.monotonic() < deadline and (process.poll() is None or any(map(_is_alive, family))):
            if number == signal.SIGTERM and hurry():
                break
            time.sleep(0.05)
