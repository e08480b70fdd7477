"""Which Python and R packages recipes install."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from ebmend import fs
from ebmend.collection.artifacts import ProviderTable, package_key
from ebmend.collection.entry import IndexedRecipe
from ebmend.collection.packages import PACKAGE_EASYBLOCKS, Provision, depends_on, own_package_keys, provisions
from ebmend.collection.provider_search import ProviderSearch
from ebmend.collection.robot import Collection
from ebmend.collection.versions import version_key
from ebmend.errors import EbmendError
from ebmend.recipe.limits import MOST_BYTES
from ebmend.requirements.model import Need

_INDEX_ENDINGS = ("-core",)
"""What a package's name on pip's index may have after that of its recipe, as with hydra-core."""


class ProvidedPackages:
    """The packages of some recipes, such as all that a recipe loads."""

    def __init__(self, recipes: Iterable[IndexedRecipe]) -> None:
        self.recipes = list(recipes)
        self._by_key: dict[str, list[Provision]] = defaultdict(list)
        for recipe in self.recipes:
            for key, provision in provisions(recipe):
                self._by_key[key].append(provision)

    @property
    def keys(self) -> set[str]:
        """The `package_key` of each package."""
        return set(self._by_key)

    def of(self, name: str) -> list[Provision]:
        """Each place in the recipes that installs this package."""
        return self._by_key.get(package_key(name), [])

    def version_of(self, name: str) -> str | None:
        """A package's version, if it is known and the recipes agree on it."""
        versions = {provision.version for provision in self.of(name) if provision.is_exact}
        return versions.pop() if len(versions) == 1 else None

    def may_have(self, need: Need) -> IndexedRecipe | None:
        """A recipe that does not list the package, but shows signs of installing it."""
        spelt = "[-_.]".join(map(re.escape, need.key.split("-")))
        sign = re.compile(rf"""(?i)(import |from |site-packages/|modulename['"]: *['"]){spelt}(?![\w-])""".encode())
        for recipe in self.recipes:
            name = package_key(recipe.name)
            if any(package_key(part.module or "") == need.key for part in recipe.extensions):
                return recipe
            if not depends_on(recipe, "Python"):
                continue
            is_variant = name.startswith(f"{need.key}-") and recipe.easyblock != "PythonBundle"
            is_longer = recipe.easyblock not in PACKAGE_EASYBLOCKS and need.key.startswith(f"{name}-")
            if is_variant or is_longer or need.key in (name + ending for ending in _INDEX_ENDINGS):
                return recipe
            if not recipe.extensions and sign.search(_text_of(recipe)):
                return recipe
        return None


def _text_of(recipe: IndexedRecipe) -> bytes:
    try:
        return re.sub(rb"#.*", b"", fs.read_bounded(Path(recipe.path), MOST_BYTES, "recipe"))
    except (EbmendError, OSError):
        return b""


def loaded_by(recipe: IndexedRecipe, collection: Collection, *, for_build: bool) -> list[IndexedRecipe]:
    """The recipes whose modules are loaded while this one is built, or when it is used."""
    return collection.closure(collection.providers(recipe, for_build=for_build), for_build=False)


class ProviderFinder:
    """Finds the recipe to depend on for a package: the best of `ProviderSearch` that is within the need's limits."""

    def __init__(self, recipe: IndexedRecipe, collection: Collection) -> None:
        self._recipe, self._collection = recipe, collection
        self._search = ProviderSearch(collection, ProviderTable(), recipe.toolchain)
        self._loaded = {other.name: other for other in loaded_by(recipe, collection, for_build=True)}

    @cached_property
    def _exchangeable(self) -> set[str]:
        """The dependencies that nothing else loads, and that can so have any version."""
        direct = self._collection.providers(self._recipe)
        inner = {other.name for one in direct for other in loaded_by(one, self._collection, for_build=False)}
        return {one.name for one in direct} - inner

    def _can_replace_loaded(self, other: IndexedRecipe, need: Need) -> bool:
        """A build tool may get another version for a build. What is needed to run may for its own package's sake."""
        listed = [one for one in self._recipe.dependencies if one.name == other.name]
        if other.name not in self._exchangeable:
            return False
        if need.kind in ("backend", "rust"):
            return all(one.is_for_build for one in listed)
        is_tied = f"-{other.name}-" in self._recipe.suffix or any(one.follows_version for one in listed)
        is_alike = [(one.suffix, one.is_for_build) for one in listed] == [(other.suffix, False)]
        return need.kind == "run" and is_alike and not is_tied and need.key in own_package_keys(other)

    def find(self, need: Need) -> IndexedRecipe | None:
        """None if no recipe has a version that fits, without a conflict with what this recipe loads."""
        if need.kind == "rust":
            fitting = (other for other in self._rust_releases if need.allows(other.version))
            return next((other for other in fitting if self._agrees_with_loaded(other, need)), None)
        language = "R" if need.kind == "r" else "Python"
        preferred = need._replace(limits=need.preferred)
        offered = self._search.package_providers(need.name, language, is_backend=need.kind == "backend")
        for version, other, _ in sorted(offered, key=lambda provision: not preferred.allows(provision.version)):
            fits = other.suffix in ("", self._recipe.suffix) or other.suffix.startswith(f"-{language}-")
            if fits and need.allows(version) and self._agrees_with_loaded(other, need):
                return other
        return None

    def find_tool(self, need: Need, tools: Sequence[Need]) -> IndexedRecipe | None:
        """For one of the `tools` that a part's build needs. It may come with the recipe for another of them."""
        if found := self._within_all_limits(need, tools):
            return found
        others = (self._within_all_limits(tool, tools) for tool in tools if tool.key != need.key)
        for other in filter(None, others):
            brought = ProvidedPackages(self._collection.closure([other], for_build=False)).of(need.name)
            if any(need.allows(provision.version) for provision in brought):
                return other
        return None

    def _within_all_limits(self, need: Need, tools: Sequence[Need]) -> IndexedRecipe | None:
        """If no recipe meets them all, those are left out that a patch can do without."""
        others = [tool for tool in tools if tool.key == need.key]
        for needs in (others, [tool for tool in others if not tool.form]):
            limits = dict.fromkeys(one.limits for one in (need, *needs) if one.limits)
            if found := self.find(need._replace(limits=",".join(limits))):
                return found
        return None

    @cached_property
    def _rust_releases(self) -> list[IndexedRecipe]:
        """Those of the toolchain, best first: one that a loaded recipe's suffix names, the most used, the newest."""
        own = self._search.own_toolchains
        users = self._collection.built_with(own)
        uses = Counter(used.version for recipe in users for used in recipe.dependencies if used.name == "Rust")
        releases = [one for one in self._collection.of_software("Rust") if one.toolchain in own and not one.suffix]
        named = {version for one in self._loaded.values() for version in re.findall(r"-Rust-([\d.]+)", one.suffix)}
        releases.sort(key=lambda one: (one.version in named, uses[one.version], version_key(one.version)), reverse=True)
        return releases

    def _agrees_with_loaded(self, other: IndexedRecipe, need: Need) -> bool:
        brought = self._collection.closure([other], for_build=False)
        if self._can_replace_loaded(other, need):
            brought = [one for one in brought if one is not other]
        return all(one.name != self._recipe.name and self._loaded.get(one.name, one) == one for one in brought)
