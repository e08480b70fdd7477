"""Reasons to doubt a patch although it applies."""

import re
from collections import Counter
from collections.abc import Iterator

from ebmend.port.advice import quoted
from ebmend.port.changes import LineChange
from ebmend.port.document import FileVersion
from ebmend.port.model import Versions
from ebmend.port.release import ReleaseView
from ebmend.port.tokens import code, is_distinctive, line_key

_NEARBY = 30
_CLOSE = 3
_MOST_HOMES = 10


def old_version(change: LineChange, versions: Versions) -> Iterator[str]:
    """Say so if the change writes the old version's number."""
    if "." not in versions.old or versions.old == versions.new:
        return
    parts = map(re.escape, versions.old.split("."))
    pattern = re.compile(r"(?<![\d.])" + r"(?:[._]|, ?)".join(parts) + r"(?!\.?\d)")
    lines = [line for line in change.added if not re.match(r"\s*(# |//|/?\* )", line)]
    if len(pattern.findall("".join(lines))) > len(pattern.findall("".join(change.removed))):
        yield f"it writes the old version number {versions.old}"


def doubled_lines(change: LineChange, made: LineChange) -> Iterator[str]:
    """Upstream has added, close by, much of what the patch adds."""

    def near(place: LineChange) -> Counter[str]:
        return Counter(place.file.keys[max(place.start - _NEARBY, 0) : place.end + _NEARBY])

    added = {line_key(line) for line in change.added if is_distinctive(line)} - set(map(line_key, change.removed))
    gained = near(made) - near(change)
    twice = {key for key in added if gained[key] and made.file.counts[key] > change.file.counts[key]}
    if twice and len(twice) * 2 >= len(added):
        yield "upstream has added some of the same lines close by"
        return

    def strings(lines: list[str]) -> dict[str, None]:
        found = code(lines, change.file.python)
        return dict.fromkeys(key for key in found if key[0] in "\"'" and is_distinctive(key))

    before = change.file.lines[max(change.start - _CLOSE, 0) : change.end + _CLOSE]
    for text in (text for text in strings(change.added) if text not in strings(before)):
        for at in range(max(made.start - _CLOSE, 0), min(made.end + _CLOSE, len(made.file.lines))):
            if not made.start <= at < made.end and text in strings(made.file.lines[at : at + 1]):
                yield f"upstream now has {quoted(text)} at line {at + 1}, so with the patch it is there twice"
                return


def doubled_definitions(old: FileVersion, patched: FileVersion, new: FileVersion, result: FileVersion) -> list[str]:
    """The names that the patch defines, and that upstream now defines too."""
    now, after = _defined(new), _defined(result)
    if not (grown := [name for name in after if after[name] > max(now[name], 1)]):
        return []
    before, meant = _defined(old), _defined(patched)
    return [name for name in grown if after[name] > meant[name] and now[name] > before[name]] + [
        name for name in grown if now[name] and not meant[name]
    ]


def _defined(file: FileVersion) -> Counter[str]:
    if file.python:
        return Counter(scope.name for scope in file.scopes)
    return Counter(name.decode() for name in re.findall(rb"^[ \t]*#[ \t]*define[ \t]+(\w+)", file.data, re.M))


def moved_tests(change: LineChange, old: ReleaseView, new: ReleaseView) -> Iterator[str]:
    """The patch names a test, as in a list of skips or an override, that is no longer where it was."""
    if not change.file.python:
        return
    text = "".join(line for line in change.added if not line.lstrip().startswith("#"))
    words = set(re.findall(r"\w+", text))
    for name in sorted(words - set(re.findall(r"\w+", "".join(change.removed)))):
        if name.startswith("test_") and (before := _homes(name, old)):
            named = {home for home in before if home.rpartition("::")[2].partition(".")[0] in words}
            own = {home for home in before if home.startswith(f"{change.file.path}::")}
            after = _homes(name, new)
            if lost := sorted((named or own or before) - after):
                now = f"is now {min(after - before)}" if after - before else "is gone"
                yield f"it names the test {lost[0]}, which {now}"


def _homes(name: str, view: ReleaseView) -> set[str]:
    files = filter(None, map(view.file, sorted(view.defining(name))[:_MOST_HOMES]))
    return {f"{file.path}::{scope.name}" for file in files for scope in file.scopes if scope.own_name == name}
