"""Download a file to its place, where it appears only once it is whole and accepted."""

import contextlib
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

from ebmend import fs
from ebmend.errors import EbmendError
from ebmend.net import DownloadCallback, HttpClient

LARGEST_DOWNLOAD = 64 << 30
WORTH_KEEPING = 8 * fs.MIB
_ABANDONED_AFTER = 3600


class Download:
    """With `resumes`, a large part of the file is kept beside its place for the next run.

    That is safe only where `accepts`, which gets the file and its SHA-256, holds it to a checksum. A run takes the part
    over by renaming it, so no two ever write to one file, even where locks do not work.
    """

    def __init__(self, target: Path, accepts: Callable[[Path, str], bool], *, resumes: bool) -> None:
        self._target = target
        self._accepts = accepts
        self._resumes = resumes
        self._partial = fs.partial_name(target)
        self._rest = target.with_name(f".{target.name[:50]}.{fs.key_of(target.name)[:8]}.resume")
        self.kept = 0
        """How many bytes were left for the next run."""

    def __enter__(self) -> Self:
        with contextlib.suppress(OSError):
            self._sweep()
        with contextlib.suppress(OSError):
            if self._resumes and self._rest.is_file() and not self._rest.is_symlink():
                os.utime(self._rest)  # or it would look abandoned
                self._rest.rename(self._partial)
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        with contextlib.suppress(OSError):
            # After an error, the disk may well be full.
            if self._resumes and not isinstance(error, Exception) and (size := self._size()) >= WORTH_KEEPING:
                self._partial.replace(self._rest)
                self.kept = size
        with contextlib.suppress(OSError):
            self._partial.unlink()

    def _size(self) -> int:
        return self._partial.stat().st_size if self._partial.exists() else 0

    def _sweep(self) -> None:
        """Delete what killed runs left of this file."""
        prefix = self._partial.name.rsplit(".", 2)[0] + "."
        for path in self._target.parent.iterdir():
            is_ours = path.name.startswith(prefix) and path.suffix == ".part"
            if is_ours and time.time() - path.lstat().st_mtime > _ABANDONED_AFTER:
                path.unlink()

    def fetch(self, client: HttpClient, url: str, progress: DownloadCallback) -> tuple[str, bool]:
        """Return the SHA-256 of what the URL has, and whether that was accepted. Raises `NetError`."""
        try:
            self._target.parent.mkdir(parents=True, exist_ok=True)
            while True:
                is_joined = self._resumes and self._size() > 0
                self._partial.touch()
                with open(self._partial, "r+b") as file:
                    client.download(url, file, limit=LARGEST_DOWNLOAD, progress=progress, verified=self._resumes)
                    file.flush()
                    os.fsync(file.fileno())
                sha256 = fs.digest(self._partial)
                if self._accepts(self._partial, sha256):
                    self._partial.replace(self._target)
                    return sha256, True
                self._partial.unlink()
                if not is_joined:  # else the fault may lie in the earlier part
                    return sha256, False
        except OSError as error:
            hint = "free some space, or choose another folder with --sourcepath"
            raise EbmendError(f"cannot store {self._target}: {error.strerror}", hint) from error
