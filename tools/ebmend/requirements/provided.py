"""Which Python and R packages recipes install."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ebmend import fs
from ebmend.collection.artifacts import package_key
from ebmend.collection.entry import IndexedRecipe
from ebmend.collection.robot import Collection
from ebmend.errors import EbmendError
from ebmend.recipe.limits import MOST_BYTES
from ebmend.requirements.model import Need

_PURE = ("PythonPackage", "PythonBundle", "CargoPythonPackage", "CargoPythonBundle", "RPackage")
_LEAST_USERS = 5


class Provision(NamedTuple):
    """A package that a recipe installs."""

    version: str
    recipe: IndexedRecipe
    is_exact: bool
    """Whether the version is surely the package's own, and not that of a library which it comes with."""


def _uses(recipe: IndexedRecipe, language: str) -> bool:
    return any(dependency.name == language for dependency in recipe.dependencies)


def _own_names(recipe: IndexedRecipe) -> set[str]:
    """What the main software may be called as a package. Recipes add or leave out `py` and `python`."""
    name = package_key(recipe.name)
    names = {name}
    if _uses(recipe, "Python"):
        names |= {re.sub(r"^python-|-python$|^py-?", "", name), f"py{name}", f"python-{name}"}
        named = {package_key(m[1]) for file in recipe.source_checksums if (m := re.match(r"(.+?)-v?\d", file))}
        # A library's bindings may be called so. But meson-python is not what the Python package Meson installs.
        names |= named if named and recipe.easyblock in _PURE else {*named, f"{name}-python"}
    return names


def _provisions(recipe: IndexedRecipe) -> Iterator[tuple[str, Provision]]:
    parts = {package_key(part.name): part.version for part in (*recipe.components, *recipe.extensions)}
    for key, version in parts.items():
        yield key, Provision(version, recipe, True)
    is_exact = recipe.easyblock in _PURE or recipe.name in ("R", "PyTorch")
    yield from ((key, Provision(recipe.version, recipe, is_exact)) for key in _own_names(recipe) - parts.keys())


class ProvidedPackages:
    """The packages of some recipes, such as all that a recipe loads."""

    def __init__(self, recipes: Iterable[IndexedRecipe]) -> None:
        self.recipes = list(recipes)
        self._by_key: dict[str, list[Provision]] = defaultdict(list)
        for recipe in self.recipes:
            for key, provision in _provisions(recipe):
                self._by_key[key].append(provision)

    @property
    def keys(self) -> set[str]:
        """The `package_key` of each package."""
        return set(self._by_key)

    def of(self, name: str) -> list[Provision]:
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
            if not _uses(recipe, "Python"):
                continue
            is_variant = name.startswith(f"{need.key}-") and recipe.easyblock != "PythonBundle"
            if is_variant or (recipe.easyblock not in _PURE and need.key.startswith(f"{name}-")):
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
    """Finds the recipe to depend on for a package, among those that a recipe's toolchain can use."""

    def __init__(self, recipe: IndexedRecipe, collection: Collection) -> None:
        self._recipe, self._collection = recipe, collection
        toolchains = [found for found in collection.hierarchy(recipe.toolchain) if found.name != "system"]
        self._provided = ProvidedPackages(collection.built_with(toolchains))
        used = [needed for other in self._provided.recipes for needed in other.dependencies]
        self._users = Counter(needed.name for needed in used)
        self._users_of_version = Counter((needed.name, needed.version) for needed in used)
        self._loaded = {other.name: other for other in loaded_by(recipe, collection, for_build=True)}

    def find(self, need: Need) -> IndexedRecipe | None:
        """The package's own recipe, else a bundle. An application that happens to bring it along will not do."""
        ranked = []
        for version, other, _ in self._provided.of(need.name):
            language = "R" if need.kind == "r" else "Python"
            is_own = need.key in _own_names(other)
            is_shared = "bundle" in other.name.lower() or self._users[other.name] >= _LEAST_USERS
            fits = other.suffix in ("", self._recipe.suffix) or other.suffix.startswith(f"-{language}-")
            if (is_own or is_shared) and fits and _uses(other, language) and need.allows(version):
                users = -self._users[other.name], -self._users_of_version[other.name, other.version]
                ranked.append(((not is_own, users, len(other.suffix), other.path), other))
        for _, other in sorted(ranked, key=lambda pair: pair[0]):
            brought = self._collection.closure([other], for_build=False)
            if all(one.name != self._recipe.name and self._loaded.get(one.name, one) == one for one in brought):
                return other
        return None
