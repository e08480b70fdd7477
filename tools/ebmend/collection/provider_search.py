"""Which software provides an artifact: from the table, from what recipes say they install, and from installations."""

import contextlib
import os
import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from ebmend.collection.artifacts import ANY_KIND, KINDS, LANGUAGES, Artifact, ProviderTable, package_key
from ebmend.collection.entry import IndexedRecipe
from ebmend.collection.packages import Provision, depends_on, is_shared_bundle, own_package_keys, provisions
from ebmend.collection.provider import Provider, table_providers
from ebmend.collection.robot import Collection
from ebmend.collection.versions import version_key
from ebmend.recipe.model import SYSTEM, Toolchain

# How surely a recipe is the one to depend on. Only the providers of the best grade are given.
_OWN, _BUNDLE, _RELATED, _INCIDENTAL = range(4)
_LEAST_USERS = 5
_MOSTLY = 0.8


def _paths(artifact: Artifact) -> list[str]:
    """Where in an installation it would be."""
    name, libraries = artifact.name, ("lib", "lib64")
    if artifact.kind == "program":
        return [f"bin/{name}", f"sbin/{name}"]
    if artifact.kind == "header":
        return [f"include/{name}", *([f"include/{name.partition('/')[0]}"] if "/" in name else [])]
    if artifact.kind == "library":
        return [f"{folder}/lib{name}.{ending}" for folder in libraries for ending in ("so", "a")]
    if artifact.kind == "pkg-config":
        return [f"{folder}/pkgconfig/{name}.pc" for folder in (*libraries, "share")]
    if artifact.kind == "cmake":
        return [
            f"{folder}/cmake/{one}" for folder in (*libraries, "share") for one in dict.fromkeys((name, name.lower()))
        ]
    return []


def _related(artifact: Artifact) -> list[Artifact]:
    """What the software of a pkg-config or CMake package is likely to install too."""
    bare = re.sub(r"^lib|-[\d.]+$", "", artifact.name.lower())
    is_package = artifact.kind in ("pkg-config", "cmake")
    return [Artifact("library", bare), Artifact("header", f"{bare}.h")] if is_package else []


class ProviderSearch:
    """Answers for one toolchain, or for any. The first question that the table cannot answer reads every recipe."""

    def __init__(self, collection: Collection, table: ProviderTable, toolchain: Toolchain | None = None) -> None:
        self._collection, self._table, self.toolchain = collection, table, toolchain
        self._hierarchy = collection.hierarchy(toolchain) if toolchain else None

    def providers(self, artifact: Artifact) -> list[Provider]:
        """All that are equally fit, by name. With a toolchain, only those that it can use."""
        listed = [self._with_best(provider) for provider in table_providers(artifact, self._table)]
        if usable := [provider for provider in listed if provider.path or not self.toolchain]:
            return usable
        kinds = KINDS if artifact.kind == ANY_KIND else [artifact.kind]
        found = [one for kind in kinds for one in self._graded(artifact._replace(kind=kind))]
        if not any(grade == _OWN for grade, _, _ in found):
            found += (one for kind in kinds for one in self._installed(artifact._replace(kind=kind)))
        if self.toolchain:
            found = [one for one in found if self._resolves(one[1])]
        if not found:
            return []
        # What the toolchain has itself comes before what the system toolchain has.
        own = {grade for grade, recipe, _ in found if recipe.toolchain != SYSTEM} if self.toolchain else set()
        best = min(grade for grade, _, _ in found)
        by_software: dict[str, dict[IndexedRecipe, str]] = {}
        for grade, recipe, evidence in found:
            if grade == best and (recipe.toolchain != SYSTEM or best not in own):
                by_software.setdefault(recipe.name, {}).setdefault(recipe, evidence)
        providers = []
        for software, recipes in sorted(by_software.items()):
            chosen = max(recipes, key=self._rank)
            provider = Provider(software, recipes[chosen], self._is_for_build(software), best == _INCIDENTAL)
            # Of software that both have, such as Perl, a toolchain must use its own.
            is_system = chosen.toolchain == SYSTEM and self.toolchain != SYSTEM
            providers.append(self._with_best(provider) if is_system else self._with_recipe(provider, chosen))
        return providers

    def providers_for(self, recipe: IndexedRecipe, artifact: Artifact) -> list[Provider]:
        """Those that a recipe with this toolchain could depend on, with a mark on each that it loads already."""
        loaded: dict[str, str] = {}
        for dependency, provider in sorted(
            self._collection.requirements(recipe), key=lambda one: not one[0].is_for_build
        ):
            brought = self._collection.closure([provider], for_build=False) if provider else []
            loaded |= dict.fromkeys([dependency.name, *(other.name for other in brought)], dependency.parameter)
        found = (provider for provider in self.providers(artifact) if provider.software != recipe.name)
        return [provider._replace(listed_in=loaded.get(provider.software)) for provider in found]

    def package_providers(self, name: str, language: str, *, is_backend: bool = False) -> list[Provision]:
        """The toolchain's recipes to depend on for a package of the language's index, best first.

        The package's own recipe goes before a bundle. An application that happens to bring it along is left out,
        unless the package is a build backend that is named after it, as pdm-backend is after PDM.
        """
        key, ranked = package_key(name), []
        for provision in self._provisions.get(key, ()):
            recipe = provision.recipe
            grade = _OWN if key in own_package_keys(recipe) else self._grade_of_extension(recipe, language)
            is_its_backend = is_backend and key.startswith(f"{package_key(recipe.name)}-")
            if (grade != _INCIDENTAL or is_its_backend) and depends_on(recipe, language) and self._resolves(recipe):
                ranked.append(((grade == _OWN, self._uses[recipe.name,], self._rank(recipe)), provision))
        return [provision for _, provision in sorted(ranked, key=lambda pair: pair[0], reverse=True)]

    def _resolves(self, recipe: IndexedRecipe) -> bool:
        """Whether eb would find it as a dependency, which it does only by some file names in some folders."""
        return bool(self._collection.find(recipe.name, recipe.full_version))

    @cached_property
    def _provisions(self) -> dict[str, list[Provision]]:
        found: dict[str, list[Provision]] = {}
        for recipe in self._collection.built_with(self.own_toolchains):
            for key, provision in provisions(recipe):
                found.setdefault(key, []).append(provision)
        return found

    def _grade_of_extension(self, recipe: IndexedRecipe, language: str) -> int:
        is_shared = is_shared_bundle(recipe, language)
        return _BUNDLE if is_shared else _RELATED if self._uses[recipe.name,] >= _LEAST_USERS else _INCIDENTAL

    def _can_use(self, recipe: IndexedRecipe) -> bool:
        return self._hierarchy is None or recipe.toolchain == SYSTEM or recipe.toolchain in self._hierarchy

    @cached_property
    def _recipes(self) -> list[IndexedRecipe]:
        return [*filter(self._can_use, self._collection.recipes())]

    @cached_property
    def _uses(self) -> Counter[tuple[object, ...]]:
        """How often the usable recipes list some software: at all, for the build, and in each release."""
        uses: Counter[tuple[object, ...]] = Counter()
        for recipe in self._recipes if self._hierarchy is None else self._collection.built_with(self.own_toolchains):
            for used in recipe.dependencies:
                uses.update([(used.name,), (used.name, used.is_for_build), (used.name, used.version, used.suffix)])
        return uses

    @property
    def own_toolchains(self) -> list[Toolchain]:
        """The toolchain hierarchy. It has the system toolchain only for a recipe that is built with that."""
        return [toolchain for toolchain in self._hierarchy or () if toolchain != SYSTEM or self.toolchain == SYSTEM]

    def _rank(self, recipe: IndexedRecipe) -> tuple[object, ...]:
        """The release that the toolchain's recipes use most, and of equals the plain and the newest."""
        uses = self._uses[recipe.name, recipe.version, recipe.suffix] if self.toolchain else 0
        return recipe.toolchain != SYSTEM, uses, not recipe.suffix, version_key(recipe.version), recipe.path

    def _is_for_build(self, software: str) -> bool:
        return software in self._table.build_only or self._uses[software, True] > _MOSTLY * self._uses[software,]

    def _with_best(self, provider: Provider) -> Provider:
        usable = filter(self._can_use, self._collection.of_software(provider.software)) if self.toolchain else ()
        return self._with_recipe(provider, max(usable, key=self._rank, default=None))

    def _with_recipe(self, provider: Provider, recipe: IndexedRecipe | None) -> Provider:
        if not (recipe and self.toolchain):
            return provider
        is_system = recipe.toolchain == SYSTEM and self.toolchain != SYSTEM
        return provider._replace(path=recipe.path, version=recipe.version, suffix=recipe.suffix, is_system=is_system)

    def _graded(self, artifact: Artifact) -> Iterator[tuple[int, IndexedRecipe, str]]:
        if artifact.kind in LANGUAGES:
            yield from self._packages(artifact)
            return
        wanted = [(_OWN, path) for path in _paths(artifact)]
        wanted += ((_RELATED, path) for other in _related(artifact) for path in _paths(other))
        name = (re.split(r"[/.]", artifact.name)[0] if artifact.kind == "header" else artifact.name).lower()
        names = {name, f"lib{name}", name.removeprefix("lib")}
        for recipe in self._recipes:
            for grade, path in wanted:
                if recipe.checks_path(path):
                    yield grade, recipe, f"{path} in sanity_check_paths"
            if recipe.name.lower() in names:
                yield _RELATED, recipe, "its name"
            elif any(part.name.lower() in names for part in recipe.components):
                yield _RELATED, recipe, "one of its components"

    def _packages(self, artifact: Artifact) -> Iterator[tuple[int, IndexedRecipe, str]]:
        language = LANGUAGES[artifact.kind]
        name = artifact.name.partition(".")[0] if artifact.kind == "python" else artifact.name
        key = package_key if artifact.kind == "python" else str
        wanted = key(name)
        for recipe in self._recipes:
            if recipe.language != language:
                continue
            if wanted in (key(recipe.name), key(recipe.module)):
                yield _OWN, recipe, "its name" if wanted == key(recipe.name) else "its modulename"
            elif any(wanted in (key(part.name), key(part.module or "")) for part in recipe.extensions):
                yield self._grade_of_extension(recipe, language), recipe, "one of its extensions"

    def _installed(self, artifact: Artifact) -> Iterator[tuple[int, IndexedRecipe, str]]:
        """An installation counts if its recipe is on the robot path."""
        top, paths = os.path.join(self._collection.eb_info.site.install_path, "software"), _paths(artifact)
        for software in _names_in(top) if paths else ():
            for version in _names_in(f"{top}/{software}"):
                path = next((path for path in paths if os.path.exists(f"{top}/{software}/{version}/{path}")), None)
                if path and (recipe := self._collection.find(software, version)) and self._can_use(recipe):
                    yield _OWN, recipe, f"{path} in its installation"


def _names_in(folder: str) -> list[str]:
    with contextlib.suppress(OSError):
        return sorted(os.listdir(folder))
    return []
