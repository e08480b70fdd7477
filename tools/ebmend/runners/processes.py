"""Names for processes that, unlike a pid, are never given to another."""

import contextlib
import os
import signal
from pathlib import Path

from ebmend import fs

_PROC = Path("/proc")


def identity(pid: int) -> str | None:
    """The pid and a digest of when it started, or None if it has ended. Without /proc, only the pid."""
    try:
        if not (_PROC / "self/stat").exists():
            os.kill(pid, 0)
            return str(pid)
        fields = (_PROC / f"{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except (OSError, OverflowError):
        return None
    boot = b""
    with contextlib.suppress(OSError):
        boot = (_PROC / "sys/kernel/random/boot_id").read_bytes()
    return None if not fields or fields[0] == b"Z" else f"{pid}-{fs.key_of(boot, fields[19])[:8]}"


def is_alive(name: str) -> bool:
    """Say whether the process that `identity` named is still running."""
    pid = name.partition("-")[0]
    return pid.isdecimal() and int(pid) > 1 and identity(int(pid)) == name


def kill_group(name: str) -> None:
    """Kill a process group, but only if its leader is provably the process that `identity` named."""
    if "-" in name and is_alive(name):
        with contextlib.suppress(OSError):
            os.killpg(int(name.partition("-")[0]), signal.SIGKILL)
