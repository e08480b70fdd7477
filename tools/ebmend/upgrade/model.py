"""What porting recipes takes and gives."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ebmend.lint.finding import Finding
from ebmend.port.model import PortResult


class UpgradeOptions(NamedTuple):
    """What the recipes are to be moved to."""

    version: str
    part: str | None = None
    old_source: Path | None = None
    new_source: Path | None = None
    trust_source: bool = False
    """Whether `new_source` is the release itself, whatever its name."""
    recipe_version: str | None = None
    """The version of the bundle around `part`."""


class PortedPatch(NamedTuple):
    """A patch's verdict, the part that it belongs to, and the file that the new recipe uses."""

    ported: PortResult
    part: str | None
    output: Path | None


class NewSource(NamedTuple):
    """A source of the new release, and its checksum."""

    name: str
    sha256: str | None
    origin: str
    """Where the checksum comes from, or why there is none."""


@dataclass(slots=True)
class UpgradedRecipe:
    """One new recipe, and what became of the old one's patches and sources."""

    old: Path
    new: Path
    software: str
    old_version: str
    new_version: str
    patches: list[PortedPatch] = field(default_factory=list)
    sources: list[NewSource] = field(default_factory=list)
    gone_tests: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        return {
            "old": str(self.old),
            "new": str(self.new),
            "sources": [source._asdict() for source in self.sources],
            "excluded_tests": [finding.to_json() for finding in self.gone_tests],
        }


class NewRecipe(NamedTuple):
    """A recipe in the session's changes, and the one that it was made from."""

    old: Path
    new: Path
    old_source: Path | None = None
    new_source: Path | None = None
    """These stand in for the first source of each."""


class PackageChange(NamedTuple):
    """An extension or a dependency that was updated or dropped."""

    recipe: Path
    name: str
    old_version: str
    new_version: str | None
    """None if it was dropped."""
    reason: str | None = None

    def __str__(self) -> str:
        return f"{self.name} {self.old_version}" + (
            f" -> {self.new_version}" if self.new_version else f": {self.reason}"
        )

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"recipe": str(self.recipe)}


class SharedPatch(NamedTuple):
    """A patch, and the new recipes in which it had this outcome."""

    patch: PortedPatch
    recipes: list[Path]

    def to_json(self) -> dict[str, Any]:
        recipes = [str(path) for path in self.recipes]
        return self.patch.ported.to_json(self.patch.output) | {"part": self.patch.part, "recipes": recipes}


def shared_patches(recipes: list[UpgradedRecipe]) -> list[SharedPatch]:
    """The series merged into one list. A patch appears once for each outcome that it had."""
    merged: list[SharedPatch] = []

    def outcome(patch: PortedPatch) -> object:
        return patch.ported.name, patch.part, patch.ported.verdict, patch.output, patch.ported.review

    for recipe in recipes:
        after = 0
        for patch in recipe.patches:
            alike = (
                at
                for at, seen in enumerate(merged)
                if outcome(seen.patch) == outcome(patch) and recipe.new not in seen.recipes
            )
            at = next(alike, None)
            if at is None:
                at = after
                merged.insert(at, SharedPatch(patch, []))
            merged[at].recipes.append(recipe.new)
            after = max(after, at + 1)
    return merged
