"""A generation: one version of GCCcore, the toolchains on it, and the versions that its recipes have and use."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from ebmend.collection.entry import IndexedRecipe
from ebmend.collection.robot import Collection
from ebmend.collection.versions import version_key
from ebmend.errors import EbmendError
from ebmend.recipe.model import Dependency, Toolchain
from ebmend.wording import did_you_mean, some_of

_YEAR = re.compile(r"20\d\d([ab]|\.\d)")

Release = tuple[str, str]
"""A version and a suffix."""


class Generation:
    """Reads its recipes on first use, which for a recent public generation means some 1,500."""

    def __init__(self, collection: Collection, gcccore: str, toolchains: list[Toolchain]) -> None:
        self.collection = collection
        self.gcccore = gcccore
        self.toolchains = toolchains

    @property
    def name(self) -> str:
        """Such as `2025b`. One that has no such toolchain goes by its GCCcore."""
        years = Counter(version for _, version in self.toolchains if _YEAR.fullmatch(version))
        return years.most_common(1)[0][0] if years else f"GCCcore/{self.gcccore}"

    @cached_property
    def recipes(self) -> dict[str, list[IndexedRecipe]]:
        """By the name of their software."""
        found: dict[str, list[IndexedRecipe]] = {}
        for recipe in self.collection.built_with(self.toolchains):
            found.setdefault(recipe.name, []).append(recipe)
        return found

    @cached_property
    def _users(self) -> dict[str, list[tuple[IndexedRecipe, Dependency]]]:
        found: dict[str, list[tuple[IndexedRecipe, Dependency]]] = {}
        for recipes in self.recipes.values():
            for recipe in recipes:
                for dependency in recipe.dependencies:
                    found.setdefault(dependency.name, []).append((recipe, dependency))
        return found

    def entries(self, software: str) -> Sequence[tuple[IndexedRecipe, Dependency]]:
        """Each direct dependency on some software, with the recipe that lists it."""
        return self._users.get(software, ())

    def users(self, software: str, release: Release | None = None) -> list[IndexedRecipe]:
        """The recipes that depend directly on some software, or on one release of it."""
        return list({user: None for user, used in self.entries(software) if release in (None, used[1:3])})

    def uses(self, software: str, *, system: bool | None = None) -> Counter[Release]:
        """How many recipes depend on each release. `system` keeps only those built with that toolchain, or without."""
        entries = [(user, used) for user, used in self.entries(software) if system in (None, used.is_system)]
        return Counter(
            release for _, release in dict.fromkeys((user, (used.version, used.suffix)) for user, used in entries)
        )

    def counterpart(self, name: str) -> Toolchain | None:
        """The toolchain of this name. Of several, the one that belongs to the generation's foss or intel."""
        alike = [toolchain for toolchain in self.toolchains if toolchain.name == name]
        if len(alike) < 2:
            return next(iter(alike), None)
        year = self.name
        parts = Counter(
            part for top in self.toolchains if top.version == year for part in self.collection.hierarchy(top)
        )
        return max(
            alike, key=lambda toolchain: (toolchain.version == year, parts[toolchain], version_key(toolchain.version))
        )


class Generations:
    """The generations of a collection."""

    def __init__(self, collection: Collection) -> None:
        self.collection = collection

    def gcccore_of(self, toolchain: Toolchain) -> str | None:
        """The version of GCCcore under a toolchain. None if it has none, or if its recipe is not on the robot path."""
        return next((version for name, version in self.collection.hierarchy(toolchain) if name == "GCCcore"), None)

    @cached_property
    def _by_gcccore(self) -> dict[str, Generation]:
        names = self.collection.eb_info.vocabulary.toolchains
        pattern = re.compile(f"({'|'.join(map(re.escape, sorted(names, key=len, reverse=True)))})-([0-9].*)\\.eb")
        found: dict[str, list[Toolchain]] = {}
        for match in filter(None, map(pattern.fullmatch, self.collection.paths())):
            toolchain = Toolchain(match[1], match[2])
            recipe = self.collection.find(*toolchain)
            if recipe and recipe.toolchain.name == "system" and (gcccore := self.gcccore_of(toolchain)):
                found.setdefault(gcccore, []).append(toolchain)
        return {key: Generation(self.collection, key, found[key]) for key in sorted(found, key=version_key)}

    def all(self) -> list[Generation]:
        """Oldest first."""
        return list(self._by_gcccore.values())

    def of(self, toolchain: Toolchain) -> Generation | None:
        """The generation that a toolchain belongs to."""
        return self._by_gcccore.get(self.gcccore_of(toolchain) or "")

    def named(self, name: str) -> Generation:
        """The generation of `2025b`, of a version of GCCcore, or of a toolchain such as `foss/2025b`."""
        generations = self.all()
        if not generations:
            hint = "add the public recipes with --robot-paths, or `pip install easybuild-easyconfigs`"
            raise EbmendError("the robot path has no recipe of a toolchain", hint)
        if "/" in name:
            known = {str(toolchain): found for found in generations for toolchain in found.toolchains}
            if name not in known:
                hint = did_you_mean(name, known) or "add its repository with --robot-paths"
                raise EbmendError(f"no recipe on the robot path provides the toolchain {name}", hint)
            return known[name]
        for found in reversed(generations):
            if name in (found.name, found.gcccore):
                return found
        names = [found.name for found in reversed(generations)]
        hint = f"the robot path has {some_of(names, 8)}; or give a toolchain as NAME/VERSION"
        raise EbmendError(f"there is no generation {name}", hint)
