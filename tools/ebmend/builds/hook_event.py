"""One line of `events.jsonl`, which the hooks in eb/inside write, as a typed value."""

import json
import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ebmend.report.codec import from_json
from ebmend.report.model import ShardRecord


class HookEvent(NamedTuple):
    """Something that happened in eb. `_FIELDS` says which of the fields each kind has."""

    kind: str
    time: float
    text: str = ""
    """A message, a name or an id."""
    names: tuple[str, ...] = ()
    """Of options, steps or files."""
    path: str = ""
    log: str = ""
    since: float = 0
    """Test results that are older than this came with the sources."""
    in_modules_tool: bool = False
    is_pytorch: bool = False
    shards: tuple[ShardRecord, ...] = ()


def _time(value: Any) -> float:
    if not 0 <= (seconds := float(value)) < 1e12:
        raise ValueError("not a time")
    return seconds


def _path(value: object) -> str:
    """Raises `ValueError` for a name that no file can have."""
    path = str(value or "")
    try:
        name = os.fsencode(path)
    except UnicodeEncodeError:  # eb's Python may use UTF-8 where this one does not
        name = path.encode(errors="surrogateescape")
    if b"\0" in name:
        raise ValueError("not a path")
    return os.fsdecode(name)


_FIELDS: Mapping[str, Mapping[str, str]] = {
    "plan": {"names": "recipes"},
    "refused": {"names": "options"},
    "blocked": {"names": "recipes"},
    "not-resumable": {"text": "reason"},
    "error": {"text": "message", "in_modules_tool": "in_modules_tool"},
    "recipe": {"path": "path", "text": "module", "log": "log", "names": "partial"},
    "installed": {"path": "module_file"},
    "step": {"text": "name", "path": "build_dir", "since": "since"},
    "detail": {"text": "text"},
    "tests-ignored": {"text": "message"},
    "runner-quit": {"text": "runner"},
    "failed": {"text": "message"},
    "done": {"text": "stop", "names": "skipped"},
    "easyblocks": {"names": "files"},
    "fault": {"text": "message"},
    "kept": {"text": "id"},
    "not-kept": {"text": "reason"},
    "note": {"text": "text"},
    "resumed": {"text": "id"},
    "testing": {"path": "start_dir", "is_pytorch": "is_pytorch"},
    "tests-run": {"text": "which", "names": "left_out"},
    "shards": {"shards": "shards"},
}
"""For each kind of event that has fields, the key from which each is read."""

_READERS: Mapping[str, Callable[[Any], Any]] = {
    "text": lambda value: str(value or ""),
    "names": lambda values: tuple(map(_path, values)),
    "path": _path,
    "log": _path,
    "since": _time,
    "in_modules_tool": bool,
    "is_pytorch": bool,
    "shards": lambda values: tuple(from_json(ShardRecord, value) for value in values),
}


def read_event(line: bytes) -> HookEvent | None:
    """None for a damaged line. A recipe runs in the process that writes these, and a full disk can cut one off."""
    try:
        data = json.loads(line)
        fields = {name: _READERS[name](data[key]) for name, key in _FIELDS.get(data["event"], {}).items()}
        return HookEvent(str(data["event"]), _time(data["time"]), **fields)
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        return None
