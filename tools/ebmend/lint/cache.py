"""Results by file, kept for as long as every file and folder that went into them is unchanged."""

import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ebmend import cache, fs

_CODE = ("", "collection", "lint", "lint/rules", "patch", "recipe", "series", "sources")

Stamps = dict[str, list[int] | None]


class LintCache:
    """The records of one repository, by kind and path."""

    def __init__(self, cache_dir: Path, *context: object) -> None:
        """`context` is all else that results depend on. The code that makes them is added to it."""
        self._path = cache.LINT.entry(cache_dir, f"{fs.key_of(context)}.json")
        self._version = cache.code_version(*_CODE)
        self._started = time.time_ns()
        self._stamps: Stamps = {}
        self._absent: dict[str, str] = {}
        self._changed = False
        version, records = cache.load(self._path) or (None, {})
        self._records: dict[str, dict[str, Any]] = records if version == self._version else {}
        """By kind, then by path."""

    def _stamp(self, path: str) -> list[int] | None:
        if path not in self._stamps:
            self._stamps[path] = fs.stamp(path)
        return self._stamps[path]

    def get(self, kind: str, path: Path) -> Any:
        """The record of a file, or None if it is absent or out of date."""
        key = os.path.abspath(path)
        watched, fingerprint, value = self._records.get(kind, {}).get(key, ((), None, None))
        return value if fingerprint and fingerprint == fs.key_of([*map(self._stamp, [key, *watched])]) else None

    def put(self, kind: str, path: Path, value: Any, watched: Iterable[str]) -> None:
        """Keep a record for as long as its file and the `watched` paths stay as they are."""
        key = os.path.abspath(path)
        paths = sorted(set(map(self._outermost_absent, watched)))
        stamps = [self._stamp(key), *map(self._stamp, paths)]
        if stamps[0] and max([stamp[-1] for stamp in stamps if stamp]) < self._started - cache.TOO_RECENT_NS:
            self._records.setdefault(kind, {})[key] = paths, fs.key_of(stamps), value
            self._changed = True

    def _outermost_absent(self, path: str) -> str:
        """Nothing can appear below an absent folder while that stays absent, so one path does for many."""
        if path not in self._absent:
            found = path
            while not self._stamp(parent := os.path.dirname(found)) and parent != found:
                found = parent
            self._absent[path] = found
        return self._absent[path]

    def save(self) -> None:
        """Write the cache, without the results for files that are gone."""
        if self._changed:
            kept = {
                kind: {key: record for key, record in records.items() if self._stamp(key)}
                for kind, records in self._records.items()
            }
            cache.LINT.save(self._path, (self._version, kept))
