"""The recipes on the robot path, found and resolved as eb's robot does it."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from ebmend import fs
from ebmend.collection.entry import IndexedRecipe, row_of
from ebmend.collection.index import RecipeIndex
from ebmend.collection.versions import version_key
from ebmend.config import Settings
from ebmend.eb.info import EasyBuildInfo
from ebmend.errors import EbmendError
from ebmend.progress import SILENT, Progress
from ebmend.recipe.limits import MOST_BYTES
from ebmend.recipe.model import SYSTEM, Dependency, Recipe, Toolchain, full_version
from ebmend.recipe.search import letter_of, paths_under, robot_paths

_MOST_GLANCES = 100
"""With more sources than this, searching a file for each costs more than reading it."""


class Requirement(NamedTuple):
    """One thing that a recipe needs, and the recipe that eb would take for it."""

    dependency: Dependency
    """Its `parameter` is `toolchain` for the recipe's toolchain."""
    provider: IndexedRecipe | None


class Collection:
    """All recipes on a robot path. It reads only those that a question needs; use it in `with`, to keep them cached."""

    def __init__(
        self, roots: Iterable[str], eb_info: EasyBuildInfo, settings: Settings, progress: Progress = SILENT
    ) -> None:
        self.roots = [root for root in dict.fromkeys(map(os.path.abspath, roots)) if os.path.isdir(root)]
        self.eb_info = eb_info
        self.index = RecipeIndex(self.roots, eb_info.vocabulary, settings.cache_dir, progress)
        self._added: dict[tuple[str, str], IndexedRecipe] = {}
        self._found: dict[tuple[str, str], IndexedRecipe | None] = {}
        self._hierarchies: dict[Toolchain, tuple[Toolchain, ...]] = {}
        self._resolved: dict[object, IndexedRecipe | None] = {}
        self._requirements: dict[IndexedRecipe, tuple[Requirement, ...]] = {}
        self._paths: dict[str, str] | None = None
        self._located: dict[tuple[str, str], str | None] = {}
        self._folders: dict[str, list[tuple[str, bool]]] = {}
        self._files: dict[str, list[str]] = {}
        self.listings: dict[str, dict[str, None]] = {}
        """The folders that were looked into, with their recipes."""
        self.revision = 0
        """Goes up whenever an earlier answer may no longer hold."""

    @classmethod
    def around(
        cls, recipes: Iterable[Path], eb_info: EasyBuildInfo, settings: Settings, progress: Progress = SILENT
    ) -> Self:
        """The collection that eb would see if it were asked to build these recipes."""
        one_a_folder = {os.path.dirname(path): path for path in recipes}.values()
        roots = [*robot_paths(one_a_folder, eb_info.site, settings), *eb_info.site.installed_recipes]
        return cls(roots, eb_info, settings, progress)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.index.save()

    # Finding recipes

    def at(self, path: Path | str) -> IndexedRecipe | None:
        """The recipe in a file, which need not be on the robot path. None if it cannot be read."""
        return self.index.get(os.path.abspath(path))

    def entry_for(self, recipe: Recipe) -> IndexedRecipe:
        """A recipe that is read already, in the index's form. It need not be saved anywhere."""
        return IndexedRecipe(os.path.abspath(recipe.path), row_of(recipe, self.eb_info.vocabulary))

    def prefer(self, recipes: Iterable[IndexedRecipe]) -> None:
        """Take these before any on the robot path, whatever their files are called, as eb takes those it is given."""
        added = {(recipe.name, recipe.full_version): recipe for recipe in reversed(list(recipes))}
        if any(key in self._found or key in self._added for key in added):
            self._requirements, self._resolved = {}, {}
            self.revision += 1
        if any(name in self.eb_info.vocabulary.toolchains for name, _ in added):
            self._hierarchies = {}
        self._added |= added

    def find(self, name: str, version: str) -> IndexedRecipe | None:
        """The recipe for a name and a full version. Like eb, it goes by file names, and tries four in each folder."""
        key = name, version
        if key in self._added:
            return self._added[key]
        if key not in self._found:
            path = self._locate(name, version)
            self._found[key] = (self.index.get(path) or _unread(path, name, version)) if path else None
        return self._found[key]

    def _locate(self, name: str, version: str) -> str | None:
        if (name, version) not in self._located:
            self._located[name, version] = self._search(name, version)
        return self._located[name, version]

    def _search(self, name: str, version: str) -> str | None:
        file = f"{name}-{version}.eb"
        for folder, is_own in self._folders_of(name):
            for wanted in (f"{version}.eb", file) if is_own else (file,):
                if wanted in self.listings[folder] and os.path.isfile(path := f"{folder}/{wanted}"):
                    return path
        return None

    def _folders_of(self, name: str) -> list[tuple[str, bool]]:
        """Those with any recipe in which eb looks for some software, each with whether it is `ROOT/NAME`."""
        if name not in self._folders:
            self._folders[name] = [
                (folder, number == 0)
                for root in (self.roots if fs.stays_inside(name) else ())
                for number, folder in enumerate((f"{root}/{name}", f"{root}/{letter_of(name)}/{name}", root))
                if self._names_in(folder)
            ]
        return self._folders[name]

    @property
    def is_listed_whole(self) -> bool:
        """Whether an answer so far depends on every folder, and not just on those in `listings`."""
        return self._paths is not None

    def paths(self) -> dict[str, str]:
        """The path of every recipe, by file name. Of two with one name, the first on the robot path counts."""
        if self._paths is None:
            self._paths = {}
            for root in self.roots:
                for path in paths_under(root, (".eb",)):
                    self._paths.setdefault(path.rpartition("/")[2], path)
        return self._paths

    def recipes(self) -> list[IndexedRecipe]:
        """All of them. The first call on a large collection takes seconds, so prefer `of_software` or `built_with`."""
        return self.index.get_all(list(self.paths().values()))

    def of_software(self, name: str, *, hidden_too: bool = False) -> list[IndexedRecipe]:
        """The recipes of some software, oldest version first. Of two for one module the first counts, or both."""
        recipes = [
            recipe
            for recipe in (*self._added.values(), *self.index.get_all(self._files_of(name)))
            if recipe.name == name
        ]
        if not hidden_too:
            recipes = list({recipe.full_version: recipe for recipe in reversed(recipes)}.values())
        return sorted(recipes, key=lambda recipe: (version_key(recipe.version), recipe.full_version))

    def _files_of(self, name: str) -> list[str]:
        if name not in self._files:
            self._files[name] = [
                f"{folder}/{file}"
                for folder, _ in self._folders_of(name)
                for file in self.listings[folder]
                if folder not in self.roots or file.startswith(f"{name}-")
            ]
        return self._files[name]

    def _names_in(self, folder: str) -> dict[str, None]:
        """The recipes in a folder. Listing it once costs less than asking for each name that a recipe could have."""
        if folder not in self.listings:
            try:
                self.listings[folder] = dict.fromkeys(
                    sorted(name for name in os.listdir(folder) if name.endswith(".eb"))
                )
            except (OSError, ValueError):
                self.listings[folder] = {}
        return self.listings[folder]

    def sharing_sources(self, recipe: IndexedRecipe) -> list[IndexedRecipe]:
        """The other recipes of the software that may have one of its source checksums. A glance spares reading most."""
        digests = [source.sha256_start.encode(errors="replace") for source in recipe.sources[:_MOST_GLANCES]]

        def may_share(path: str) -> bool:
            with contextlib.suppress(EbmendError):
                if self.index.is_current(path) or len(recipe.sources) > _MOST_GLANCES:
                    return True
                data = fs.read_bounded(Path(path), MOST_BYTES, "recipe")
                return any(digest in data for digest in digests)
            return False

        paths = [path for path in self._files_of(recipe.name) if digests and path != recipe.path]
        if len(recipe.sources) == 1 and recipe.sources[0].part is None:  # those of its own version cannot disagree
            paths = [path for path in paths if f"/{recipe.name}-{recipe.version}-" not in path]
        return self.index.get_all([path for path in paths if may_share(path)])

    def built_with(self, toolchains: Iterable[Toolchain]) -> list[IndexedRecipe]:
        """The recipes that use one of these toolchains. For the system toolchain, all recipes have to be read."""
        wanted = set(toolchains)
        if SYSTEM in wanted:
            return [recipe for recipe in self.recipes() if recipe.toolchain in wanted]
        mark = re.compile("|".join(re.escape(f"-{name}-{version}") for name, version in wanted))
        paths = [path for name, path in self.paths().items() if mark.search(name)] if wanted else []
        return [recipe for recipe in self.index.get_all(paths) if recipe.toolchain in wanted]

    # Toolchains

    def has_toolchain(self, toolchain: Toolchain) -> bool:
        """Whether the robot path has the toolchain's recipe, without which its hierarchy is not known."""
        return toolchain.name == "system" or self.find(*toolchain) is not None

    def hierarchy(self, toolchain: Toolchain) -> tuple[Toolchain, ...]:
        """The toolchain and those that it is made of, largest first: foss, gompi, gfbf, GCC, GCCcore."""
        if toolchain.name == "system":
            return (SYSTEM,)
        if toolchain not in self._hierarchies:
            found = [toolchain]
            for current in found:
                found += [part for part in self._subtoolchains(current) if all(part.name != t.name for t in found)]
            if self.eb_info.site.system_is_subtoolchain:
                found.append(SYSTEM)
            self._hierarchies[toolchain] = tuple(found)
        return self._hierarchies[toolchain]

    def _subtoolchains(self, toolchain: Toolchain) -> Iterator[Toolchain]:
        """EasyBuild's classes give their names. Their versions stand in the toolchain's recipe or its dependencies."""
        vocabulary, recipe = self.eb_info.vocabulary, self.find(*toolchain)
        if recipe is None:
            return
        dependencies = list(recipe.dependencies)
        for direct in recipe.dependencies:
            provider = self.find(direct.name, full_version(direct.version, direct.toolchain or SYSTEM, direct.suffix))
            dependencies += provider.dependencies if provider else ()
        named = [Toolchain(dependency.name, dependency.version + dependency.suffix) for dependency in dependencies]
        named += (dependency.toolchain for dependency in dependencies if dependency.toolchain)
        for names in vocabulary.toolchain(toolchain.name).subtoolchains:
            alike = [Toolchain(name, toolchain.version) for name in names if vocabulary.toolchain(name).is_composite]
            candidates = [found for name in names for found in named if found.name == name and name != "system"]
            candidates += (found for found in alike if self.find(*found))
            yield from candidates[:1]

    # Resolving

    def resolve(self, dependency: Dependency, toolchain: Toolchain) -> IndexedRecipe | None:
        """The recipe that eb would take for a dependency of a recipe with this toolchain."""
        key = dependency[:4], toolchain
        if key not in self._resolved:
            candidates = (self.find(dependency.name, version) for version in self._full_versions(dependency, toolchain))
            self._resolved[key] = next(filter(None, candidates), None)
        return self._resolved[key]

    def _full_versions(self, dependency: Dependency, toolchain: Toolchain) -> Iterator[str]:
        candidates = (dependency.toolchain,) if dependency.toolchain else self.hierarchy(toolchain)
        for candidate in reversed(candidates) if self.eb_info.site.minimal_toolchains else candidates:
            yield full_version(dependency.version, candidate, dependency.suffix)

    def read_needs(self, recipes: Sequence[IndexedRecipe]) -> None:
        """Read what these recipes need a level at a time, so that all CPUs share it. Resolving reads one by one."""
        seen: set[str | None] = {None, *(recipe.path for recipe in recipes)}
        while recipes:
            wanted = {(found[:4], recipe.toolchain): found for recipe in recipes for found in recipe.dependencies}
            paths = {
                next(filter(None, (self._locate(found.name, v) for v in self._full_versions(found, toolchain))), None)
                for (_, toolchain), found in wanted.items()
            }
            recipes = self.index.get_all(sorted(filter(None, paths - seen)))
            seen |= paths

    def is_filtered(self, dependency: Dependency) -> bool:
        """Whether the site's `filter-deps` has eb ignore this dependency."""
        filters = self.eb_info.site.filtered_dependencies
        return bool(filters) and _is_filtered(dependency, filters)

    def requirements(self, recipe: IndexedRecipe) -> tuple[Requirement, ...]:
        """The toolchain and each dependency of a recipe, resolved. Those that the site filters out are left out."""
        if recipe not in self._requirements:
            wanted = list(recipe.dependencies)
            if self.eb_info.site.filtered_dependencies:
                wanted = [dependency for dependency in wanted if not self.is_filtered(dependency)]
            if recipe.toolchain.name != "system":
                wanted.insert(0, Dependency(*recipe.toolchain, "", SYSTEM, "toolchain", line=recipe.toolchain_line))
            found = (Requirement(dependency, self.resolve(dependency, recipe.toolchain)) for dependency in wanted)
            self._requirements[recipe] = tuple(found)
        return self._requirements[recipe]

    def providers(self, recipe: IndexedRecipe, *, for_build: bool = True) -> list[IndexedRecipe]:
        """The recipes of its toolchain and its direct dependencies, as far as they exist."""
        return [p for dependency, p in self.requirements(recipe) if p and (for_build or not dependency.is_for_build)]

    def needs_among(self, paths: Sequence[Path]) -> dict[Path, list[Path]]:
        """For each of the recipes that eb is given together, those of the others that it depends on directly."""
        named = {recipe: path for path in reversed(paths) if (recipe := self.at(path))}
        self.prefer(reversed(named))
        needs = {path: self.providers(recipe) for recipe, path in named.items()}
        return {
            path: [named[other] for other in dict.fromkeys(needs.get(path, ())) if named.get(other, path) != path]
            for path in paths
        }

    def closure(self, recipes: Sequence[IndexedRecipe], *, for_build: bool = True) -> list[IndexedRecipe]:
        """These recipes and all that they need, each after what it needs. Without `for_build`: what they load."""
        seen: set[IndexedRecipe] = set()
        order = []
        pending = [(recipe, False) for recipe in reversed(recipes)]
        while pending:
            recipe, is_ready = pending.pop()
            if is_ready:
                order.append(recipe)
            elif recipe not in seen:
                seen.add(recipe)
                pending.append((recipe, True))
                pending += ((needed, False) for needed in reversed(self.providers(recipe, for_build=for_build)))
        return order


def _unread(path: str, name: str, version: str) -> IndexedRecipe:
    """A recipe that ebmend cannot read still provides what its file name says, since eb may be able to."""
    return IndexedRecipe(path, (name, version, "", SYSTEM, "", False, (), (), (), (), (), 1, "", "", "", False, ()))


def _is_filtered(dependency: Dependency, filters: Sequence[str]) -> bool:
    """Each filter is a name, `name=version`, or `name=[low:high]`, where a bracket that faces away excludes its end."""
    for name, _, versions in (item.partition("=") for item in filters):
        if name != dependency.name:
            continue
        if not (limits := re.fullmatch(r"([][])(.*):(.*)([][])", versions)):
            return versions in ("", dependency.version)
        version, low, high = version_key(dependency.version), version_key(limits[2]), version_key(limits[3])
        is_above = not limits[2] or version > low or (version == low and limits[1] == "[")
        return is_above and (not limits[3] or version < high or (version == high and limits[4] == "]"))
    return False
