"""What the index keeps of one recipe."""

import marshal
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from ebmend.eb.info import RecipeVocabulary
from ebmend.recipe.checksums import sha256_of
from ebmend.recipe.model import Dependency, Part, Recipe, Toolchain, full_version
from ebmend.recipe.read import on_other_architectures

_SHA256_DIGITS = 16
_LANGUAGE_MARKS = {"PythonPackage": "Python", "PythonBundle": "Python", "RPackage": "R", "Perl": "Perl"}

Row = tuple[Any, ...]
"""A recipe as plain values, which can cross processes and go into the cache."""
_EXTENSIONS, _COMPONENTS, _PATCHES, _SOURCES, _SANITY_PATHS, _OWN_FILES = 7, 8, 9, 10, 14, 16
_OF_PARTS = (_EXTENSIONS, _COMPONENTS, _OWN_FILES)
_DETAILS = (_PATCHES, _SOURCES, _SANITY_PATHS)
"""Where a row has what an abridged recipe does not tell."""

MoreReader = Callable[[bool], Row | None]
"""Reads a recipe again: whole if it is given True, and else with its parts. None if that fails."""


class IndexedPart(NamedTuple):
    """An extension or a component."""

    name: str
    version: str
    easyblock: str = ""
    """Empty unless the recipe names one for it."""
    module: str | None = None
    """The name by which it is imported, if the recipe gives one."""


class IndexedPatch(NamedTuple):
    """A patch that a recipe has on some architecture."""

    name: str
    part: str | None
    of_extension: bool
    alt_location: str | None


class IndexedSource(NamedTuple):
    """A source, as far as is needed to tell whether two recipes mean the same file."""

    name: str
    part: str | None
    version: str
    sha256_start: str
    line: int


class IndexedRecipe:
    """A recipe of the collection. Its lists are unpacked on first use, as most questions need few of them."""

    def __init__(self, path: str, row: Row, read_more: MoreReader | None = None) -> None:
        """`read_more` is for the row of an abridged recipe, which has None for what was left out."""
        self.path = path
        self._read_more = read_more
        self.row = row
        """Its values as `row_of` gives them."""
        self.name: str = row[0]
        self.version: str = row[1]
        """With the recipe's `versionprefix`, as a dependency names it."""
        self.suffix: str = row[2]
        self.toolchain = Toolchain(*row[3])
        self.easyblock: str = row[4]
        self.is_data: bool = row[5]
        """Whether it installs `data_sources`."""
        self.toolchain_line: int = row[11]
        self.is_hidden: bool = row[15]
        """Whether its module is installed with a dot before its version."""
        self.language: str = row[12]
        """Python, R or Perl, if it installs packages of one of them."""
        self.module: str = row[13]
        """The name by which the main software is imported, if the recipe gives one."""

    def __repr__(self) -> str:
        return f"IndexedRecipe({self.path!r})"

    @property
    def file_name(self) -> str:
        return os.path.basename(self.path)

    @property
    def full_version(self) -> str:
        return full_version(self.version, self.toolchain, self.suffix)

    @property
    def module_name(self) -> str:
        """Such as `zlib/1.3.1-GCCcore-14.3.0`."""
        return f"{self.name}/{self.full_version}"

    def checks_path(self, path: str) -> bool:
        """Whether `sanity_check_paths` has this file or folder, be it as one of several alternatives."""
        return f"\n{path}\n" in self._listed(_SANITY_PATHS)

    def changed(self, toolchain: Toolchain, suffix: str, dependencies: Iterable[Dependency]) -> "IndexedRecipe":
        """The recipe as it would be with these, in a file beside this one."""
        other = IndexedRecipe(self.path, (*self.row[:2], suffix, toolchain, *self.row[4:]), self._read_more)
        other.path = os.path.join(os.path.dirname(self.path), f"{self.name}-{other.full_version}.eb")
        other.dependencies = tuple(dependencies)
        return other

    @cached_property
    def dependencies(self) -> tuple[Dependency, ...]:
        """Those for this architecture, build dependencies and `multi_deps` included."""
        return tuple(Dependency(*row[:3], row[3] and Toolchain(*row[3]), *row[4:]) for row in self.row[6])  # type: ignore[call-arg]

    def _listed(self, number: int) -> Any:
        if self.row[number] is None:
            more = self._read_more and self._read_more(number in _DETAILS)
            fields = zip(self.row, more or ((),) * len(self.row), strict=True)
            self.row = tuple(new if known is None else known for known, new in fields)
        return self.row[number]

    @cached_property
    def extensions(self) -> tuple[IndexedPart, ...]:
        return tuple(IndexedPart(*row) for row in self._listed(_EXTENSIONS))

    @cached_property
    def components(self) -> tuple[IndexedPart, ...]:
        return tuple(IndexedPart(*row) for row in self._listed(_COMPONENTS))

    @cached_property
    def patches(self) -> tuple[IndexedPatch, ...]:
        return tuple(IndexedPatch(*row) for row in self._listed(_PATCHES))

    @cached_property
    def sources(self) -> tuple[IndexedSource, ...]:
        """Those of all parts that have a SHA-256, and their part's version in their name."""
        packed = self._listed(_SOURCES)
        return tuple(IndexedSource(*row) for row in marshal.loads(packed)) if packed else ()

    @property
    def own_files(self) -> Sequence[str]:
        """The names of the main software's sources that have its version in them. An extension of its name counts."""
        names: Sequence[str] = self._listed(_OWN_FILES)
        return names


def row_of(recipe: Recipe, vocabulary: RecipeVocabulary) -> Row:
    """The values that `IndexedRecipe` is made from."""
    versioned = [
        (part, source)
        for part in recipe.parts
        for source in part.sources
        if part.version in source.name and not source.is_crate
    ]
    sources = [
        (source.name, part.name, part.version, sha256[:_SHA256_DIGITS], source.line)
        for part, source in versioned
        if source.checksum and (sha256 := sha256_of(source.checksum, source.filename))
    ]
    return (
        recipe.name,
        recipe.version_prefix + recipe.version,
        recipe.version_suffix,
        tuple(recipe.toolchain),
        recipe.main.easyblock.name,
        bool(recipe.main.options.get("data_sources")),
        [(*d[:3], d.toolchain and tuple(d.toolchain), *d[4:]) for d in (*recipe.dependencies, *_multi_deps(recipe))],
        [_part_row(part) for part in recipe.parts if part.kind == "extension"],
        [_part_row(part) for part in recipe.parts if part.kind == "component"],
        [tuple(patch) for patch in patches_of(recipe, vocabulary)],
        marshal.dumps(sources),  # the longest list, and the least asked for
        recipe.document.line_of_parameter("toolchain"),
        _language(recipe),
        _module(recipe.main),
        "\n".join(["", *_sanity_paths(recipe.main), ""]),
        bool(recipe.main.options.get("hidden")),
        [source.name for part, source in versioned if part.name in (None, recipe.name)],
    )


def row_of_abridged(abridged: Recipe, vocabulary: RecipeVocabulary, *, with_parts: bool) -> Row:
    """Like `row_of`, with None for what an abridged recipe cannot tell."""
    row = list(row_of(abridged, vocabulary))
    for number in _DETAILS if with_parts else (*_DETAILS, *_OF_PARTS):
        row[number] = None
    return tuple(row)


def patches_of(recipe: Recipe, vocabulary: RecipeVocabulary) -> list[IndexedPatch]:
    """The patches that a recipe has on any architecture."""
    if "patch" not in recipe.document.text.text and not any(part.patches for part in recipe.parts):
        return []
    others = on_other_architectures(recipe, vocabulary, only_patched=True)
    return list(
        dict.fromkeys(
            IndexedPatch(entry.name, part.name, part.kind == "extension", entry.alt_location)
            for variant in (recipe, *others)
            for part, entry in variant.patches()
        )
    )


def _language(recipe: Recipe) -> str:
    named = [recipe.main.text("exts_defaultclass"), recipe.main.easyblock.name]
    known = (language for name in named for mark, language in _LANGUAGE_MARKS.items() if mark in name)
    used = (
        name for name in (recipe.name, *(used.name for used in recipe.dependencies)) if name in ("Python", "R", "Perl")
    )
    return next(known, None) or next(used, "")


def _module(main: Part) -> str:
    options = main.options.get("options")
    name = options.get("modulename") if isinstance(options, dict) else None
    return main.templates.text(name) if isinstance(name, str) else ""


def _sanity_paths(main: Part) -> Iterator[str]:
    table = main.options.get("sanity_check_paths")
    for listed in table.values() if isinstance(table, dict) else ():
        for item in listed if isinstance(listed, list | tuple) else ():
            for path in item if isinstance(item, tuple) else [item]:
                if isinstance(path, str):
                    yield (main.templates.text(path) if "%" in path else path).rstrip("/")


def _part_row(part: Part) -> Row:
    named = part.easyblock.name if part.options.get("easyblock") else ""
    return part.name, part.version, named, part.text("modulename") or None


def _multi_deps(recipe: Recipe) -> Iterator[Dependency]:
    """eb builds once with each of these versions, as if it were a build dependency."""
    listed = recipe.main.options.get("multi_deps")
    for name, versions in listed.items() if isinstance(listed, dict) else ():
        for iteration, version in enumerate(versions) if isinstance(versions, list) else ():
            if isinstance(name, str) and isinstance(version, str):
                line = recipe.document.line_of_parameter("multi_deps")
                yield Dependency(name, version, "", None, "multi_deps", iteration, line)
