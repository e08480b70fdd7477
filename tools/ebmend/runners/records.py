"""What a runner keeps about a job. It lies beside the job's folder, so a job that is confined to that cannot change it.

One that is not confined can, so what is read is checked.
"""

import contextlib
import fcntl
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from ebmend import fs
from ebmend.errors import EbmendError, describe
from ebmend.runners.model import LOG_NAME, Job, JobEnding, JobRefusedError, JobStatus, RunnerUnavailableError

FORMAT_VERSION = 1
FOLDER_NAME = ".runner"


def prepare(job: Job) -> "JobRecords":
    """Check the job, and make its folder."""
    if not re.fullmatch(r"\w[\w.+@:-]{0,199}", job.name, re.ASCII):
        raise JobRefusedError(f"{job.name!r} cannot name a job", "use up to 200 letters, digits and _ . + @ : -")
    if not job.command:
        raise JobRefusedError(f"the job {job.name} has no command", "give it one")
    texts = (*job.command, *job.options, *job.env, *job.env.values())
    if any("\0" in text for text in texts) or any(not name or "=" in name for name in job.env):
        raise JobRefusedError(
            f"the job {job.name} has a NUL byte or a bad variable name", "correct its command or environment"
        )
    if any(limit is not None and limit <= 0 for limit in (job.cores, job.seconds)):
        raise JobRefusedError(f"the job {job.name} asks for no cores or no time", "give a number above 0")
    with disk_faults():
        job.folder.mkdir(parents=True, exist_ok=True)
    return JobRecords(job.folder)


@contextlib.contextmanager
def disk_faults() -> Iterator[None]:
    """Turn a fault of the disk into `RunnerUnavailableError`."""
    try:
        yield
    except OSError as error:
        hint = "check the permissions and the free space"
        raise RunnerUnavailableError(f"cannot use the job's folder: {describe(error)}", hint) from error


def read_tail(path: Path, size: int) -> bytes:
    """The end of a regular file. A link, a pipe or nothing at all reads as empty."""
    with contextlib.suppress(OSError), open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - size, 0))
        return file.read(size)
    return b""


class JobRecords:
    """The small JSON files that say whether a job was submitted, has started and has ended."""

    def __init__(self, folder: Path) -> None:
        folder = folder.absolute()
        self.folder = folder.parent / FOLDER_NAME / folder.name
        self.log = folder / LOG_NAME
        # Earlier versions kept them inside. A job cannot bring that back, as the outer ones are there before it is.
        if not os.path.lexists(self.folder) and os.path.isdir(folder / FOLDER_NAME):
            self.folder = folder / FOLDER_NAME

    def has(self, name: str) -> bool:
        """Say whether this record exists."""
        return os.path.lexists(self.folder / name)

    def read(self, name: str) -> dict[str, Any]:
        """Return a record's fields. One that is absent or damaged has none."""
        try:
            found = json.loads(read_tail(self.folder / name, 1 << 16))
        except (ValueError, RecursionError):
            return {}
        if not isinstance(found, dict):
            return {}
        if isinstance(version := found.get("format_version"), int) and version > FORMAT_VERSION:
            raise RunnerUnavailableError(f"{self.folder / name} was written by a newer ebmend", "upgrade ebmend")
        return found

    def write(self, name: str, **values: object) -> None:
        """Write a record, whole or not at all."""
        with disk_faults():
            fs.write_atomic(self.folder / name, json.dumps({"format_version": FORMAT_VERSION, **values}).encode())

    def word(self, name: str, key: str) -> str | None:
        """Return one field of a record, if it is a plain word such as a job's id."""
        value = self.read(name).get(key)
        return value if isinstance(value, str) and re.fullmatch(r"[\w.,\[\]-]{1,200}", value, re.ASCII) else None

    def ended(self) -> JobStatus | None:
        """Return how the job ended, if that is recorded."""
        found = self.read("ended.json")
        if found.get("ending") not in get_args(JobEnding):
            return None
        code, reason = found.get("exit_code"), str(found.get("reason", ""))[:500]
        job_id, node = self.word("ended.json", "id"), self.word("ended.json", "node")
        return JobStatus("ended", job_id, found["ending"], code if type(code) is int else None, reason, node)

    def end(self, status: JobStatus) -> JobStatus:
        """Record how the job ended, if the folder can be written, and return the status."""
        with contextlib.suppress(EbmendError):
            self.write("ended.json", **status._asdict())
        return status

    @contextlib.contextmanager
    def lock_file(self) -> Iterator[int]:
        """A lock on it lasts until every process that inherited it has ended."""
        with disk_faults():
            self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            lock = os.open(self.folder / "lock", os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600)
        try:
            yield lock
        finally:
            os.close(lock)


def try_lock(lock: int, mode: int = fcntl.LOCK_EX) -> bool:
    """Take the lock if it is free, and say whether it was."""
    try:
        fcntl.flock(lock, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
