"""What a recipe says of its software, its sources and its patches."""

from pathlib import Path
from typing import Any, NamedTuple

from ebmend.config import Settings
from ebmend.eb.info import EasyBuildInfo
from ebmend.recipe.checksums import sha256_of
from ebmend.recipe.model import Part, PatchEntry, Toolchain
from ebmend.recipe.read import read_recipe
from ebmend.recipe.search import FileFinder
from ebmend.series.attempt import load_patch


class SourceSummary(NamedTuple):
    """A source, as `show` lists it."""

    name: str
    part: str | None
    sha256: str | None


class PatchSummary(NamedTuple):
    """A patch, as `show` lists it."""

    name: str
    part: str | None
    path: str | None
    """None if it was not found."""
    sha256: str | None
    """As the recipe states it."""
    description: str | None
    level: int | None
    sourcepath: str | None
    copy: str | None
    post_install: bool


class RecipeSummary(NamedTuple):
    """What `show` says of a recipe."""

    path: str
    name: str
    version: str
    versionsuffix: str
    toolchain: Toolchain
    cuda: str | None
    sources: list[SourceSummary]
    patches: list[PatchSummary]
    notes: list[str]

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {
            "toolchain": self.toolchain._asdict(),
            "sources": [source._asdict() for source in self.sources],
            "patches": [patch._asdict() for patch in self.patches],
        }


def summarize(path: Path, eb_info: EasyBuildInfo, settings: Settings) -> RecipeSummary:
    """Read what `ebmend show` prints of a recipe."""
    recipe = read_recipe(path, eb_info.vocabulary)
    finder = FileFinder(recipe, eb_info.site, settings)
    return RecipeSummary(
        path=str(path),
        name=recipe.name,
        version=recipe.version,
        versionsuffix=recipe.version_suffix,
        toolchain=recipe.toolchain,
        cuda=recipe.cuda,
        sources=[
            SourceSummary(source.name, part.name, sha256_of(finder.checksum(source), source.filename))
            for part in recipe.parts
            for source in part.sources
        ],
        patches=[_of_patch(finder, part, entry) for part, entry in recipe.patches()],
        notes=recipe.document.notes,
    )


def _of_patch(finder: FileFinder, part: Part, entry: PatchEntry) -> PatchSummary:
    path = finder.find(part, entry)
    file = load_patch(path) if path and entry.copy is None else None
    return PatchSummary(
        name=entry.name,
        part=part.name,
        path=str(path) if path else None,
        sha256=sha256_of(finder.checksum(entry), entry.filename),
        description=file.patch.summary if file and file.patch.sections else None,
        level=entry.level,
        sourcepath=entry.sourcepath or None,
        copy=entry.copy,
        post_install=entry.is_post_install,
    )
