"""Which Python and R packages a recipe installs, by the names that they have on their index."""

import functools
import re
from typing import NamedTuple

from ebmend.collection.artifacts import package_key
from ebmend.collection.entry import IndexedRecipe

PACKAGE_EASYBLOCKS = ("PythonPackage", "PythonBundle", "CargoPythonPackage", "CargoPythonBundle", "RPackage")
"""Those that install nothing but packages."""


class Provision(NamedTuple):
    """A package that a recipe installs."""

    version: str
    recipe: IndexedRecipe
    is_exact: bool
    """Whether the version is surely the package's own, and not that of a library which it comes with."""


def depends_on(recipe: IndexedRecipe, software: str) -> bool:
    """Whether the recipe lists this software, for the build or to run."""
    return any(dependency.name == software for dependency in recipe.dependencies)


def is_shared_bundle(recipe: IndexedRecipe, language: str) -> bool:
    """Whether its extensions are there for other recipes to use, as those of Python and SciPy-bundle are."""
    return recipe.name == language or "bundle" in recipe.name.lower()


def own_package_keys(recipe: IndexedRecipe) -> set[str]:
    """What the main software may be called as a package. Recipes add or leave out `py` and `python`."""
    name = package_key(recipe.name)
    names = {name}
    if depends_on(recipe, "Python"):
        names |= {re.sub(r"^python-|-python$|^py-?", "", name), f"py{name}", f"python-{name}"}
        named = {package_key(found[1]) for file in recipe.own_files if (found := re.match(r"(.+?)-v?\d", file))}
        # A library's bindings may be called so. But meson-python is not what the Python package Meson installs.
        names |= named if named and recipe.easyblock in PACKAGE_EASYBLOCKS else {*named, f"{name}-python"}
    return names


@functools.lru_cache(256)  # what a recipe loads to build and to run is nearly the same
def provisions(recipe: IndexedRecipe) -> tuple[tuple[str, Provision], ...]:
    """The extensions, components and main software of a recipe, each with its `package_key`."""
    parts = {package_key(part.name): part.version for part in (*recipe.components, *recipe.extensions)}
    is_exact = recipe.easyblock in PACKAGE_EASYBLOCKS or recipe.name in ("R", "PyTorch")
    return (
        *((key, Provision(version, recipe, True)) for key, version in parts.items()),
        *((key, Provision(recipe.version, recipe, is_exact)) for key in own_package_keys(recipe) - parts.keys()),
    )
