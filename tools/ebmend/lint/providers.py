"""Whether some recipe on the robot path provides each dependency."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from ebmend.eb.info import RecipeVocabulary
from ebmend.errors import EbmendError
from ebmend.lint.finding import MOST_PROBLEMS, Problem
from ebmend.recipe.model import Dependency, Recipe, Toolchain, full_version
from ebmend.recipe.read import read_recipe
from ebmend.recipe.search import files_under
from ebmend.wording import did_you_mean

_SYSTEM = Toolchain("system", "system")
# The parts of a toolchain that have their own names, and its version. Its recipe does not always list them.
_SUBSETS = (
    "gompi",
    "gfbf",
    "golf",
    "gmpich",
    "iimpi",
    "iimkl",
    "iompi",
    "lompi",
    "lfbf",
    "nvompi",
    "gompic",
    "gcccuda",
)


class Providers:
    """Goes by file names, as eb's robot does."""

    def __init__(self, roots: Sequence[str], vocabulary: RecipeVocabulary) -> None:
        self._language = vocabulary
        self._files = {path.name: path for root in reversed(roots) for path in files_under(Path(root), (".eb",))}
        self._families: dict[Toolchain, list[Toolchain]] = {_SYSTEM: [_SYSTEM]}

    def _find(self, name: str, version: str, suffix: str, toolchains: Sequence[Toolchain]) -> Path | None:
        names = (f"{name}-{full_version(version, toolchain, suffix)}.eb" for toolchain in toolchains)
        return next((self._files[name] for name in names if name in self._files), None)

    def _family(self, toolchain: Toolchain) -> list[Toolchain]:
        """The toolchain and those that it is made of. Empty if it has no recipe."""
        if toolchain.name == "system":
            return [_SYSTEM]
        if toolchain not in self._families:
            self._families[toolchain] = []
            if path := self._find(toolchain.name, toolchain.version, "", [_SYSTEM]):
                family = [toolchain, *(Toolchain(name, toolchain.version) for name in _SUBSETS), _SYSTEM]
                with contextlib.suppress(EbmendError):
                    for part in read_recipe(path, self._language).dependencies:
                        if part.parameter != "builddependencies":
                            family += self._family(Toolchain(part.name, part.version + part.suffix))
                            family += self._family(part.toolchain) if part.toolchain else []
                self._families[toolchain] = list(dict.fromkeys(family))
        return self._families[toolchain]

    def problems(self, recipe: Recipe) -> Iterator[Problem]:
        if not self._family(recipe.toolchain):
            line = recipe.document.line_of_parameter("toolchain")
            message = f"no recipe provides the toolchain {recipe.toolchain}"
            yield Problem("missing-dependency", line, message, "add its repository with --robot-paths")
            return
        yield from itertools.islice(self._of_dependencies(recipe), MOST_PROBLEMS)

    def _of_dependencies(self, recipe: Recipe) -> Iterator[Problem]:
        for dependency in recipe.dependencies:
            toolchains = [dependency.toolchain] if dependency.toolchain else self._family(recipe.toolchain)
            if "%(" not in dependency.version + dependency.suffix and not self._find(
                dependency.name, dependency.version, dependency.suffix, toolchains
            ):
                yield self._missing(dependency, toolchains)

    def _missing(self, dependency: Dependency, toolchains: Sequence[Toolchain]) -> Problem:
        wanted = f"{dependency.name} {dependency.version}{dependency.suffix}"
        alike = [name for name in self._files if name.lower().startswith(dependency.name.lower() + "-")]
        usable = [name for name in alike if any(f"-{found.name}-{found.version}" in name for found in toolchains)]
        hint = did_you_mean(
            f"{dependency.name}-{full_version(dependency.version, toolchains[0], dependency.suffix)}.eb",
            usable or alike,
        )
        return Problem("missing-dependency", dependency.line, f"no recipe provides {wanted} for {toolchains[0]}", hint)
