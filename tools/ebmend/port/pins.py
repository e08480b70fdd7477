"""Carry the intent of a change to a requirement's version limits, where upstream has changed those limits too."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from ebmend.port.changes import ChangeOutcome, LineChange
from ebmend.port.document import FileVersion

VersionOf = Callable[[str], str | None]
"""Gives the version of a Python package that the new recipe has, if that is known."""

_FILES = re.compile(r"(?i)(^|/)(setup\.(py|cfg)|pyproject\.toml|PKG-INFO|METADATA)$|(requir|depend)[^/]*(/[^/]*)?$")
_CLAUSE = r"(?:===?|~=|!=|<=?|>=?|\^|~) *\d[\w.*+!]*"
_LIMITS = rf"{_CLAUSE}(?: *, *{_CLAUSE})*"
_NAME = r"(?<![\w.-])([A-Za-z][\w.-]*)"
_PINNED = re.compile(rf"""{_NAME}(\[[\w, -]*\])?( *\({_LIMITS}\)| *{_LIMITS}| *= *["'](?:{_LIMITS}|\*)["'])""")
_EXTRAS = re.compile(r"(?<=\w)\[[\w, -]*\]")
_LONGEST_LINE = 2000


class _Pin(NamedTuple):
    """A requirement in a line."""

    name: str
    start: int
    end: int
    """The span of what follows the name."""
    clauses: tuple[str, ...]
    extras: str = ""
    """Such as `[binary]`."""

    def __str__(self) -> str:
        return self.name + self.extras + ",".join(self.clauses)


def _pins(line: str) -> list[_Pin]:
    code = "" if line.lstrip().startswith("#") else line[:_LONGEST_LINE].partition(" #")[0]
    return [
        _Pin(canonicalize_name(m[1]), *m.span(3), tuple(re.findall(_CLAUSE, m[3].replace(" ", ""))), m[2] or "")
        for m in _PINNED.finditer(code)
    ]


def _pin_of(name: str, line: str) -> _Pin | None:
    """The requirement of this name, also if it has no limits."""
    if pin := next((pin for pin in _pins(line) if pin.name == name), None):
        return pin
    spelt = "[-_.]".join(map(re.escape, name.split("-")))
    bare = rf"""(?i)(?:^\s*|["']|^Requires-Dist: ){spelt}(\[[\w, -]*\])?(?=\s*(?:[;"']|#|$))"""
    found = None if line.lstrip().startswith("#") else re.search(bare, line[:_LONGEST_LINE])
    return found and _Pin(name, found.end(), found.end(), (), found[1] or "")


def _without_limits(line: str) -> str:
    for pin in reversed(_pins(line)):
        line = line[: pin.start] + line[pin.end :]
    return _EXTRAS.sub("", "".join(line.split()))


def _with_limits(line: str, pin: _Pin, clauses: Sequence[str]) -> str:
    written = line[pin.start : pin.end]
    text = (", " if ", " in written else ",").join(clauses)
    if around := re.fullmatch(r"""( *= *["']).*(["'])""", written):  # a key and its value
        text = around[1] + (text or "*") + around[2]
    elif text and (around := re.fullmatch(r"( *\(?).*?(\)?)", written)):
        text = around[1] + text + around[2]
    return line[: pin.start] + text + line[pin.end :]


def _sides(clauses: Sequence[str]) -> dict[str, list[str]]:
    """The clauses as lower limits, upper limits and exceptions. One such as `==1.2` is both of the first two."""
    sides: dict[str, list[str]] = {"lower": [], "upper": [], "except": []}
    for clause in clauses:
        version = clause.lstrip("=~!<>^")
        sign = clause.removesuffix(version)
        if sign[0] in "<>!":
            sides[{">": "lower", "<": "upper", "!": "except"}[sign[0]]].append(clause)
            continue
        numbers = [int(part) for part in re.findall(r"\d+", re.match(r"[\d.]*", version)[0])]  # type: ignore[index]
        first_not_zero = next((at for at, number in enumerate(numbers) if number), len(numbers) - 1)
        fixed = {"^": first_not_zero + 1, "~": 2, "~=": max(len(numbers) - 1, 1)}.get(sign, len(numbers))
        kept = numbers[:fixed]
        is_exact = sign[0] == "=" and not version.endswith("*")
        sides["lower"].append(">=" + version.removesuffix(".*"))
        sides["upper"].append(f"<={version}" if is_exact else "<" + ".".join(map(str, [*kept[:-1], kept[-1] + 1])))
    return sides


def _allows(clauses: Sequence[str], version: str) -> bool:
    return SpecifierSet(",".join(c for side in _sides(clauses).values() for c in side)).contains(version, True)


def _is_as_loose(side: str, one: Sequence[str], other: Sequence[str]) -> bool:
    """Whether the limits `one` let through all that `other` do, on one side."""
    if side == "except" or not one or not other:
        return set(one) <= set(other)
    if side == "lower":
        first, second = (max((Version(c.lstrip(">=")), "=" not in c) for c in limits) for limits in (one, other))
        return first <= second
    first, second = (min((Version(c.lstrip("<=")), "=" in c) for c in limits) for limits in (one, other))
    return first >= second


def _loosened(old: _Pin, patched: _Pin, new: _Pin) -> list[str] | None:
    """Upstream's limits, widened on the sides that the patch widens. None if they are that wide already."""
    before, wanted, now = (_sides(pin.clauses) for pin in (old, patched, new))
    widened = [side for side in now if not _is_as_loose(side, before[side], wanted[side])]
    widened = [side for side in widened if not _is_as_loose(side, now[side], wanted[side])]
    if not patched.clauses:
        return [] if new.clauses else None
    return [clause for side in now for clause in (wanted if side in widened else now)[side]] if widened else None


def _pairs(change: LineChange) -> list[tuple[int, str | None]] | None:
    """Each changed line with its new text, or with None if it is dropped. None if more than limits change."""
    added = [line for line in change.added if line.strip() and not line.lstrip().startswith("#")]
    pairs: list[tuple[int, str | None]] = []
    for at, line in enumerate(change.removed, change.start):
        pins = _pins(line)
        if added and pins and _without_limits(line) == _without_limits(added[0]):
            pairs.append((at, added.pop(0)))
        elif len(pins) == 1 and re.fullmatch(r"""["']?[\w.\[\]-]+(;.*)?["']?,?(#.*)?""", _without_limits(line)):
            pairs.append((at, None))
        elif line.strip() and not line.lstrip().startswith("#"):
            return None
    return pairs if pairs and not added else None


def _find(name: str, old: FileVersion, at: int, new: FileVersion) -> tuple[int, _Pin] | None:
    """The line of the new file that has the requirement, if it is named as often as it was."""

    def places(file: FileVersion) -> list[tuple[int, _Pin]]:
        lines = ((index, line) for index, line in enumerate(file.lines) if name.split("-")[0] in line.lower())
        return [(index, pin) for index, line in lines if (pin := _pin_of(name, line))]

    before, now = places(old), places(new)
    if len(before) != len(now):
        before, now = ([place for place in found if place[1].clauses] for found in (before, now))
    return (
        next((there for here, there in zip(before, now, strict=False) if here[0] == at), None)
        if len(before) == len(now)
        else None
    )


def follow_pins(
    change: LineChange, new: FileVersion, version_of: VersionOf
) -> list[tuple[LineChange, ChangeOutcome]] | None:
    """The outcome for each line of a change that only loosens or drops requirements.

    None for any other change, and for one whose limits upstream has left alone.
    """
    pairs = _pairs(change) if _FILES.search(change.file.path) else None
    outcomes, is_changed_upstream = [], False
    for at, patched in pairs or ():
        line = change.file.lines[at]
        edits = [(pin, patched and _pin_of(pin.name, patched)) for pin in _pins(line)]
        edits = [(pin, wanted) for pin, wanted in edits if not wanted or str(wanted) != str(pin)]
        found = [_find(pin.name, change.file, at, new) for pin, _ in edits]
        places = [place for place in found if place]
        if len(places) != len(edits) or len({index for index, _ in places}) > 1:
            return None
        is_changed_upstream |= any(old.clauses != now.clauses for (old, _), (_, now) in zip(edits, places, strict=True))
        try:
            if places:
                outcome = _outcome(new, places[0][0], [(old, wanted or None) for old, wanted in edits], version_of)
                outcomes.append((LineChange(change.file, at, at + 1, [patched] if patched else []), outcome))
        except (InvalidSpecifier, InvalidVersion, _NotLooserError):
            return None
    return outcomes if is_changed_upstream else None


class _NotLooserError(Exception):
    """The patch only tightens a requirement, for a reason that nothing here can judge."""


def _outcome(
    new: FileVersion, at: int, edits: Sequence[tuple[_Pin, _Pin | None]], version_of: VersionOf
) -> ChangeOutcome:
    """Make the edits of one line in upstream's form of it."""
    line, said, is_sure = new.lines[at], [], True
    for old, wanted in edits:
        now, version = _pin_of(old.name, line), version_of(old.name)
        assert now
        if wanted and wanted.extras not in ("", old.extras):
            raise _NotLooserError
        if wanted and wanted.extras != old.extras and now.extras:
            line = line[: now.start - len(now.extras)] + line[now.start :]
            said.append(f"it asks for {old.name} without {now.extras}")
            now = _pin_of(old.name, line) or now
        elif wanted and all(
            map(_is_as_loose, _sides(()), _sides(old.clauses).values(), _sides(wanted.clauses).values())
        ):
            raise _NotLooserError
        if version and _allows(now.clauses, version):
            said.append(f"upstream now asks for {now}, which allows the recipe's {version}")
        elif not wanted:
            said, line = [f"upstream now asks for {now}, and the patch drops that as it dropped {old}"], ""
        elif (clauses := _limits_to_write(old, wanted, now, version)) is not None:
            line = _with_limits(line, now, clauses)
            said.append(f"it made {old} into {wanted}, so upstream's {now} becomes {now._replace(clauses=clauses)}")
        else:
            said.append(f"upstream now asks for {now}, which is as loose as the patch's {wanted}")
            is_sure = is_sure and _sides(now.clauses)["lower"] == _sides(wanted.clauses)["lower"]
    place = LineChange(new, at, at + 1, [line] if line else [])
    if line != new.lines[at]:
        return ChangeOutcome("merged", "; ".join(said), place, guess=True)
    return ChangeOutcome("upstream", "; ".join(said), place, guess=not is_sure)


def _limits_to_write(old: _Pin, wanted: _Pin, now: _Pin, version: str | None) -> tuple[str, ...] | None:
    """Carry the patch's widening. If that still shuts out the recipe's version, drop just the limits that do."""
    loosened = list(wanted.clauses) if now.clauses == old.clauses else _loosened(old, wanted, now)
    if version and (loosened is None or not _allows(loosened, version)):
        return tuple(clause for side in _sides(now.clauses).values() for clause in side if _allows([clause], version))
    return None if loosened is None else tuple(loosened)
