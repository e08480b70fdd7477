"""Results by file, kept for as long as every file and folder that went into them is unchanged."""

import contextlib
import json
import os
import time
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ebmend import fs

# A file that changed this recently could change again without its stamp showing it.
_TOO_RECENT_NS = 2_000_000_000
_PACKAGE = Path(__file__).parents[1]

Stamps = dict[str, list[int] | None]


class Cache:
    def __init__(self, cache_dir: Path, *context: object) -> None:
        """`context` is all else that results depend on. The code that makes them is added to it."""
        code = [
            fs.stamp(path) for name in ("lint", "recipe", "patch") for path in sorted(_PACKAGE.glob(f"{name}/*.py"))
        ]
        self._path = cache_dir / "lint" / f"{fs.key_of(context)}.json"
        self._version = fs.key_of(code)
        self._started = time.time_ns()
        self._stamps: Stamps = {}
        self._changed = False
        self._records: dict[str, Any] = {}
        with contextlib.suppress(OSError, ValueError, TypeError):
            version, check, body = self._path.read_bytes().split(b"\n", 2)
            if (version.decode(), int(check)) == (self._version, zlib.crc32(body)):
                self._records = json.loads(body)

    def _stamp(self, path: str) -> list[int] | None:
        if path not in self._stamps:
            self._stamps[path] = fs.stamp(path)
        return self._stamps[path]

    def _fingerprint(self, paths: Iterable[str]) -> str:
        return fs.key_of([self._stamp(path) for path in paths])

    def get(self, path: Path) -> Any:
        key = os.path.abspath(path)
        watched, fingerprint, value = self._records.get(key, ((), None, None))
        return value if fingerprint and fingerprint == self._fingerprint([key, *watched]) else None

    def put(self, path: Path, value: Any, watched: Iterable[str] = ()) -> None:
        key = os.path.abspath(path)
        paths = sorted({self._outermost_absent(other) for other in watched})
        if self._stamp(key) and all(
            not stamp or stamp[-1] < self._started - _TOO_RECENT_NS for stamp in map(self._stamp, [key, *paths])
        ):
            self._records[key] = paths, self._fingerprint([key, *paths]), value
            self._changed = True

    def _outermost_absent(self, path: str) -> str:
        """Nothing can appear below an absent folder while that stays absent, so one path does for many."""
        parent = os.path.dirname(path)
        return path if self._stamp(parent) or parent == path else self._outermost_absent(parent)

    def save(self) -> None:
        if self._changed:
            body = json.dumps(self._records).encode()
            with contextlib.suppress(OSError):
                fs.write_atomic(self._path, f"{self._version}\n{zlib.crc32(body)}\n".encode() + body)
