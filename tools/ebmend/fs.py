"""Reading and writing files: bounded reads, and writes that are never seen half done."""

import contextlib
import errno
import fcntl
import hashlib
import json
import os
import re
import stat
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from ebmend.errors import EbmendError

MIB = 1 << 20
_PARTIAL = re.compile(r"\..*\.[0-9a-f]{12}\.part", re.DOTALL)
_ABANDONED_AFTER = 24 * 3600
_DIGEST_CHUNK = 1 << 16
_QUIET_TRIES = 100
_MOST_LOCKS = 256  # each is an open file


def read_bounded(path: Path, limit: int, what: str) -> bytes:
    """The bytes of a regular file of at most `limit` bytes."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise EbmendError(f"{path} is not a regular file", f"name a {what}")
        if status.st_size > limit:
            raise EbmendError(
                f"{path} is larger than {limit // MIB} MiB, the limit for a {what}", f"check that it is a {what}"
            )
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError as error:
        raise EbmendError(f"cannot read {path}: {error.strerror}", "check the name and the permissions") from error


def is_file(path: str) -> bool:
    """Like `os.path.isfile`, but quicker where most of the paths that are tried do not exist."""
    try:
        return os.access(path, os.F_OK) and os.path.isfile(path)
    except ValueError:
        return False


def digest(path: Path, algorithm: str = "sha256") -> str:
    """Return a file's checksum in hexadecimal."""
    found = hashlib.new(algorithm)
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(_DIGEST_CHUNK):  # `hashlib.file_digest` takes longer to set up than to hash a patch
            found.update(chunk)
    return found.hexdigest()


def key_of(*parts: object) -> str:
    """A short file name that stands for these values."""
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:32]


def stamp(path: str | Path | int) -> list[int] | None:
    """Numbers that change when the file does, or None if it is absent. Unlike mtime, ctime cannot be set back."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def partial_name(path: Path) -> Path:
    """An unused hidden name beside `path`, from which a rename is atomic."""
    return path.with_name(f".{path.name[:50]}.{os.urandom(6).hex()}.part")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a file that takes the place of `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = partial_name(path)
    try:
        with _blaming(path, partial):
            with open(partial, "xb") as file:
                yield file
            os.replace(partial, path)
    finally:
        _unlink_all([partial])


@contextlib.contextmanager
def _blaming(path: Path, partial: Path) -> Iterator[None]:
    """A fault is to name the file that the user knows."""
    try:
        yield
    except OSError as error:
        if error.filename in (None, str(partial), partial):
            error.filename = str(path)
        raise


@contextlib.contextmanager
def unless_disk_full() -> Iterator[None]:
    """Leave the block if a write finds no room, or passes a quota or the limit on a file's size."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise


def write_atomic(path: Path, data: bytes) -> None:
    """Replace a file's content, whole or not at all."""
    with replacing(path) as file:
        file.write(data)


def delete_tree(path: Path | str) -> None:
    """Delete as much of a folder as possible, also the read-only folders that eb, Go and Bazel leave."""
    import shutil

    shutil.rmtree(path, ignore_errors=True)
    for parent, folders, _ in os.walk(path):
        for folder in (parent, *(os.path.join(parent, name) for name in folders)):
            if not os.path.islink(folder):
                with contextlib.suppress(OSError):
                    os.chmod(folder, 0o700)
    shutil.rmtree(path, ignore_errors=True)


@contextlib.contextmanager
def file_lock(lock_file: Path) -> Iterator[None]:
    """Keep other processes out of the block, to spare them the same work. Where no lock can be had, it just runs.

    The kernel drops this kind of lock with its process, so none goes stale. A long wait is announced.
    """
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            lock_file.parent.mkdir(parents=True, exist_ok=True)
            _wait_for_lock(stack.enter_context(open(lock_file, "ab")), lock_file)
        yield


def _wait_for_lock(file: BinaryIO, path: Path) -> None:
    for _ in range(_QUIET_TRIES):
        with contextlib.suppress(BlockingIOError):
            return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        time.sleep(0.05)
    import logging

    logging.getLogger("ebmend").warning("waiting for another ebmend, which holds %s", path)
    return fcntl.flock(file, fcntl.LOCK_EX)


class Transaction:
    """Changes to several files that all happen, or none does.

    New content is first written beside its target, where a full disk does no harm. The renames that follow are
    undone if one of them fails. A kill between them cannot be undone, so new files come first and removals last: no
    recipe is left naming a patch that is not there. With a `journal` file, `finish_interrupted` can do the rest.
    """

    def __init__(self, journal: Path | None = None) -> None:
        self._journal = journal
        self._steps: dict[Path, Path | None] = {}
        self._new_folders: list[Path] = []
        self._expected: dict[Path, bytes | None] = {}

    def expect(self, path: Path, data: bytes | None) -> None:
        """Make no change unless the file is still as it was read. None stands for an absent one."""
        self._expected[path] = data

    def write(self, path: Path, data: bytes, mode: int | None = None) -> None:
        """Give a file this content. It keeps its mode, unless one is given."""
        partial = self._stage(path)
        with _blaming(path, partial), open(partial, "xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if mode is None and path.exists():
            mode = stat.S_IMODE(path.stat().st_mode)
        if mode is not None:
            partial.chmod(mode)

    def link(self, path: Path, target: str) -> None:
        """Make a symbolic link."""
        os.symlink(target, self._stage(path))

    def remove(self, path: Path) -> None:
        """Delete a file."""
        _unlink_all([self._steps.get(path)])
        self._steps[path] = None

    def _stage(self, path: Path) -> Path:
        for folder in reversed([parent for parent in path.parents if not os.path.lexists(parent)]):
            folder.mkdir()
            self._new_folders.append(folder)
        self.remove(path)
        self._steps[path] = partial = partial_name(path)
        return partial

    def commit(self) -> None:
        """Carry out the changes."""
        folders = {path.parent for path in self._steps}
        with _locked(folders):
            for path, data in self._expected.items():
                if (path.read_bytes() if path.exists() else None) != data:
                    raise EbmendError(f"{path} changed while ebmend was editing it", "nothing was written; try again")
            self._rename_all()
        self._steps, self._new_folders = {}, []
        for folder in folders:
            _sweep(folder)

    def _rename_all(self) -> None:
        steps = sorted(self._steps.items(), key=lambda step: (step[1] is None, os.path.lexists(step[0])))
        done: list[tuple[Path, Path | None]] = []
        try:
            if self._journal:
                listed = [[str(path), partial and str(partial), _content_stamp(path)] for path, partial in steps]
                write_atomic(self._journal, json.dumps({"format_version": 1, "steps": listed}).encode())
            for path, partial in steps:
                done.append((path, _keep_aside(path)))
                if partial:
                    with _blaming(path, partial):
                        os.replace(partial, path)
                else:
                    path.unlink(missing_ok=True)
        except BaseException:
            for path, old in reversed(done):
                if old:
                    os.replace(old, path)
                else:
                    path.unlink(missing_ok=True)
            raise
        finally:
            _unlink_all([self._journal, *(old for _, old in done)])

    def discard(self) -> None:
        """Drop the changes that were not carried out."""
        _unlink_all(self._steps.values())
        for folder in reversed(self._new_folders):
            with contextlib.suppress(OSError):
                folder.rmdir()


def _content_stamp(path: Path) -> list[int]:
    """Without the ctime, which a second name for the file changes."""
    return (stamp(path) or [])[:3]


def finish_interrupted(journal: Path) -> None:
    """Do what a killed transaction left undone. A file that somebody has changed since is left alone."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        for name, partial, before in json.loads(journal.read_bytes())["steps"]:
            if _content_stamp(path := Path(name)) != before:
                continue
            if partial is None:
                path.unlink(missing_ok=True)
            elif os.path.lexists(partial):
                os.replace(partial, path)
        journal.unlink()


@contextlib.contextmanager
def _locked(folders: Iterable[Path]) -> Iterator[None]:
    """Folders are locked themselves, so that a repository gets no lock file. Not every file system can do that."""
    with contextlib.ExitStack() as stack:
        for folder in sorted({os.path.realpath(folder) for folder in folders})[:_MOST_LOCKS]:
            with contextlib.suppress(OSError):
                descriptor = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def _sweep(folder: Path) -> None:
    """Delete the hidden files that a killed process left long ago."""
    with contextlib.suppress(OSError):
        for name in filter(_PARTIAL.fullmatch, os.listdir(folder)):
            if time.time() - os.lstat(folder / name).st_ctime > _ABANDONED_AFTER:
                _unlink_all([folder / name])


def _keep_aside(path: Path) -> Path | None:
    """Give the file a second name, so that it can be put back."""
    if not os.path.lexists(path):
        return None
    if stat.S_ISDIR(os.lstat(path).st_mode):
        raise IsADirectoryError(errno.EISDIR, f"{path.name} is a folder", str(path))
    old = partial_name(path)
    try:
        os.link(path, old, follow_symlinks=False)
    except OSError:  # a file system without hard links
        import shutil

        try:
            shutil.copy2(path, old, follow_symlinks=False)
        except BaseException:
            _unlink_all([old])
            raise
    return old


def _unlink_all(paths: Iterable[Path | None]) -> None:
    for path in filter(None, paths):
        with contextlib.suppress(OSError):
            path.unlink()


@contextlib.contextmanager
def transaction(journal: Path | None = None) -> Iterator[Transaction]:
    """Collect changes in the block and carry them out at its end."""
    changes = Transaction(journal)
    try:
        yield changes
        changes.commit()
    except OSError as error:
        where = f" {error.filename}" if error.filename else ""
        raise EbmendError(
            f"cannot write{where}: {error.strerror}", "nothing was changed; check the permissions and the free space"
        ) from error
    finally:
        changes.discard()


def stays_inside(name: str) -> bool:
    """Whether a name from a stranger, joined to a folder, is still in that folder."""
    return bool(name) and "\0" not in name and not name.startswith("/") and ".." not in name.split("/")
