"""What differs in meaning between two recipes, with no noise from checksums or layout."""

import difflib
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ebmend.collection.entry import IndexedRecipe
from ebmend.collection.generations import Generations
from ebmend.collection.robot import Collection
from ebmend.collection.versions import suffix_form, version_key
from ebmend.recipe.checksums import sha256_of
from ebmend.recipe.dependencies import PARAMETERS
from ebmend.recipe.editor import parameters_in
from ebmend.recipe.model import Part, Recipe

_SHOWN_APART = (
    *("name", "version", "versionsuffix", "toolchain", "checksums", "patches", "postinstallpatches"),
    *("exts_list", "components", *PARAMETERS),
)
_PROSE = ("description", "citing", "examples", "usage")
_MOST_WORDS = 2000

DifferenceKind = Literal[
    "recipe", "dependency", "build dependency", "extension", "component", "source", "patch", "option"
]


class Difference(NamedTuple):
    """One thing that was added, removed or changed."""

    kind: DifferenceKind
    name: str
    old: str | None
    """None if it was added."""
    new: str | None
    """None if it was removed."""

    def __str__(self) -> str:
        if self.old is None or self.new is None:
            return f"{'+' if self.old is None else '-'} {self.name} {self.old or self.new or ''}".rstrip()
        return f"~ {self.name} {self.old} -> {self.new}"


class RecipeComparison(NamedTuple):
    """What `recipe` changes against `other`."""

    recipe: Path
    other: Path
    differences: list[Difference]


def nearest_recipe(
    recipe: IndexedRecipe, collection: Collection, is_left_out: Callable[[str], bool] = lambda path: False
) -> IndexedRecipe | None:
    """The recipe of the same software that this one was most likely made from."""
    generations, own = Generations(collection), os.path.realpath(recipe.path)
    others = [
        other
        for other in collection.of_software(recipe.name, hidden_too=True)
        if os.path.realpath(other.path) != own and not is_left_out(other.path)
    ]

    def age(found: IndexedRecipe) -> tuple[object, ...]:
        return version_key(found.version), version_key(generations.gcccore_of(found.toolchain) or "")

    def likeness(other: IndexedRecipe) -> tuple[object, ...]:
        is_one_step = other.version == recipe.version or other.toolchain == recipe.toolchain
        is_earlier = age(other) <= age(recipe)
        alike = suffix_form(other.suffix) == suffix_form(recipe.suffix), is_earlier
        return (
            *alike,
            other.toolchain.name == recipe.toolchain.name,
            is_one_step,
            ranks[other] if is_earlier else -ranks[other],
        )

    ranks = {other: rank for rank, other in enumerate(sorted(others, key=age))}
    return max(others, key=likeness, default=None)


def differences(old: Recipe, new: Recipe) -> list[Difference]:
    """Identity first, then dependencies, parts, sources, patches and options."""
    identity = (
        {"name": r.name, "version": r.version, "toolchain": str(r.toolchain), "suffix": r.version_suffix or "none"}
        for r in (old, new)
    )
    found = list(_compared("recipe", *identity))
    found += _compared("dependency", *(_dependencies(r, for_build=False) for r in (old, new)))
    found += _compared("build dependency", *(_dependencies(r, for_build=True) for r in (old, new)))
    for kind in ("extension", "component"):
        found += _compared(kind, *({p.name or "": p.version for p in r.parts if p.kind == kind} for r in (old, new)))
    before = {(part.kind, part.name): part for part in old.parts}
    pairs = [(before[part.kind, part.name], part) for part in new.parts if (part.kind, part.name) in before]
    for compare in (_sources, _patches, _options):
        found += (difference for pair in pairs for difference in compare(*pair))
    for part in (part for part in new.parts if (part.kind, part.name) not in before):
        found += (Difference("patch", _label(part, entry.name), None, "") for entry in part.patches)
    return found


def _compared(kind: DifferenceKind, old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[Difference]:
    for name in {**new, **old}:
        if old.get(name) != new.get(name):
            yield Difference(kind, name, old.get(name), new.get(name))


def _dependencies(recipe: Recipe, *, for_build: bool) -> dict[str, str]:
    return {
        found.name: found.version + found.suffix + (f" ({found.toolchain})" if found.toolchain else "")
        for found in recipe.dependencies
        if found.is_for_build == for_build
    }


def _label(part: Part, name: str) -> str:
    return f"{part.name}: {name}" if part.name else name


def _sources(old: Part, new: Part) -> Iterator[Difference]:
    """A new version has new checksums. But another checksum for the same file is for a reviewer to ask about."""
    before = {source.name: sha256_of(source.checksum, source.filename) for source in old.sources}
    for source in new.sources:
        was, now = before.get(source.name), sha256_of(source.checksum, source.filename)
        if was and now and was != now and old.version == new.version:
            yield Difference("source", _label(new, f"checksum of {source.name}"), was[:12], now[:12])


def _patches(old: Part, new: Part) -> Iterator[Difference]:
    """Patches whose names differ only in the version before the first `_` count as one that was re-made."""

    def by_purpose(part: Part, other: Part) -> dict[str, str]:
        shared, found = {entry.name for entry in other.patches}, dict[str, str]()
        for entry in part.patches:
            purpose = entry.name if entry.name in shared else re.sub(r"^.*?-v?[0-9][^_]*_", "", entry.name)
            found[entry.name if purpose in found else purpose] = entry.name
        return found

    before, after = by_purpose(old, new), by_purpose(new, old)
    for purpose in {**after, **before}:
        was, now = before.get(purpose), after.get(purpose)
        if was and now and was != now:
            yield Difference("patch", _label(new, "re-made"), was, now)
        elif was != now:
            yield Difference("patch", _label(new, was or now or ""), was and "", now and "")
    if [purpose for purpose in before if purpose in after] != [purpose for purpose in after if purpose in before]:
        yield Difference("patch", _label(new, "order"), "as it was", "another")


def _options(old: Part, new: Part) -> Iterator[Difference]:
    def own(part: Part) -> dict[str, Any]:
        written = part.options if part.kind == "main" else part.written[2] if len(part.written) > 2 else {}
        return parameters_in(written, *_SHOWN_APART)

    before, after = own(old), own(new)
    for name in {**after, **before}:
        yield from _values(_label(new, name), before.get(name), after.get(name), old, new)


def _values(name: str, was: Any, now: Any, old: Part, new: Part) -> Iterator[Difference]:
    """Of a dict, a list or a text, only the keys, items or words that differ."""
    if _is_same(was, now, old, new):
        return
    if isinstance(was or {}, dict) and isinstance(now or {}, dict) and (was or now):
        was, now = was or {}, now or {}
        for key in {**now, **was}:
            yield from _values(f"{name}[{key!r}]", was.get(key), now.get(key), old, new)
    elif isinstance(was or (), list | tuple | set) and isinstance(now or (), list | tuple | set) and (was or now):
        before, after = (
            {_neutral(item, part): item for item in items or ()} for items, part in ((was, old), (now, new))
        )
        yield from (Difference("option", name, repr(item), None) for key, item in before.items() if key not in after)
        yield from (Difference("option", name, None, repr(item)) for key, item in after.items() if key not in before)
    elif name in _PROSE and was and now:
        yield Difference("option", name, "as it was", "reworded")
    elif isinstance(was, str) and isinstance(now, str) and 2 < len(was.split()) + len(now.split()) < _MOST_WORDS:
        words = was.split(), now.split()
        for tag, *ends in difflib.SequenceMatcher(None, *words, autojunk=False).get_opcodes():
            if tag != "equal":
                gone, come = " ".join(words[0][ends[0] : ends[1]]), " ".join(words[1][ends[2] : ends[3]])
                if not _is_same(gone, come, old, new):
                    yield Difference("option", name, gone or None, come or None)
    else:
        yield Difference("option", name, *(None if value is None else repr(value) for value in (was, now)))


def _is_same(was: Any, now: Any, old: Part, new: Part) -> bool:
    return bool(was == now) or _neutral(was, old) == _neutral(now, new)


def _neutral(value: Any, part: Part) -> str:
    """A value without its layout, and whether it has the version or the name written out or as a template."""
    if isinstance(value, dict):
        return repr(sorted((_neutral(key, part), _neutral(item, part)) for key, item in value.items()))
    if isinstance(value, list | tuple):
        return repr([_neutral(item, part) for item in value])
    if not isinstance(value, str):
        return repr(value)
    text = " ".join(value.split()).replace("%(name)s", part.templates.values["name"])
    return re.sub(rf"(?<![0-9.]){re.escape(part.version)}(?!\.?[0-9])", "%(version)s", text)
