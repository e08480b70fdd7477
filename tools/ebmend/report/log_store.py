"""Put a build's logs into its report folder, masked. On a full disk they are cut, so that the verdict still fits."""

import contextlib
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ebmend import fs
from ebmend.masking import Masker

_CUT_SIZES = (16 * fs.MIB, fs.MIB, 64 * 1024, 4096)


class StoredLogs(NamedTuple):
    """What became of a build's files."""

    logs: dict[str, str]
    """Paths inside the report folder, by name."""
    notes: list[str]
    """What was cut or could not be stored."""
    left: list[Path]
    """The files that could not be stored for another reason than room."""


def store_logs(files: Mapping[str, Path], folder: Path, home: Path, masker: Masker) -> StoredLogs:
    """Copy logs and folders of JUnit files to `home`, inside `folder`. The small ones go first."""
    stored = StoredLogs({}, [], [])
    for name, source in sorted(files.items(), key=lambda item: (item[1].is_dir(), (fs.stamp(item[1]) or [0, 0])[1])):
        try:
            store = _store_junit if source.is_dir() else _store_log
            if loss := store(source, folder / home / name, masker):
                stored.notes.append(f"{name}: the disk is full, so {loss}")
            if (folder / home / name).exists():
                stored.logs[name] = str(home / name)
        except OSError as error:
            stored.left.append(source)
            stored.notes.append(f"{name} could not be stored ({error.strerror}); it was at {source}")
    return stored._replace(logs={name: stored.logs[name] for name in files if name in stored.logs})


def _store_log(source: Path, target: Path, masker: Masker) -> str | None:
    with fs.unless_disk_full():
        masker.copy(source, target)
        return None
    size = source.stat().st_size
    for kept in (kept for kept in _CUT_SIZES if kept < size):
        with fs.unless_disk_full(), open(source, "rb") as file:
            file.seek(size - kept)
            end = file.read(kept).partition(b"\n")[2]  # half a line could hold half a secret
            fs.write_atomic(target, b"[ebmend: the disk was full, so the start is left out]\n" + masker.data(end))
            return f"only its last {len(end):,} of {size:,} bytes are kept"
    return "it is not kept"


def _store_junit(source: Path, target: Path, masker: Masker) -> str | None:
    files = sorted(source.rglob("*.xml"))
    with fs.unless_disk_full():
        for file in files:
            masker.copy(file, target / file.relative_to(source))
        return None
    shutil.rmtree(target, ignore_errors=True)
    kept = 0
    for file in sorted(files, key=lambda file: not _has_failure(file)):
        with fs.unless_disk_full():
            masker.copy(file, target / file.relative_to(source))
            kept += 1
    return f"only {kept:,} of {len(files):,} files are kept, those with failures first"


def _has_failure(file: Path) -> bool:
    with open(file, "rb") as stream:
        return any(b"<failure" in line or b"<error" in line for line in stream)


class Reserve:
    """Room that logs cannot take, as a file that is deleted when the report itself needs it."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def hold(self) -> None:
        """Take the room, if there is any."""
        if not self._path.exists():
            with contextlib.suppress(OSError):
                self._path.write_bytes(os.urandom(512 * 1024))  # zeros take no room on a compressing file system

    def release(self) -> None:
        """Give the room back."""
        with contextlib.suppress(OSError):
            self._path.unlink()
