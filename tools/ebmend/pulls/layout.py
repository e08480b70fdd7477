"""Put recipes and their patches where another repository keeps such files."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ebmend import fs
from ebmend.config import Settings
from ebmend.eb.info import EasyBuildInfo
from ebmend.errors import EbmendError
from ebmend.progress import Progress
from ebmend.pulls import checksums_json
from ebmend.recipe.limits import MOST_BYTES
from ebmend.recipe.model import PATCH_ENDINGS, Part, PatchEntry, Recipe
from ebmend.recipe.read import on_other_architectures, read_recipe
from ebmend.recipe.search import FileFinder, RepositoryLayout, files_under, find_recipes, letter_of
from ebmend.series.membership import with_json_checksums
from ebmend.wording import did_you_mean, some_of

_MOST_FILE = 100 * fs.MIB  # GitHub refuses a push with a larger one
_USUAL_ROOTS = ("easybuild/easyconfigs", "easyconfigs")


class ProposedChange(NamedTuple):
    """One file that a pull request adds, changes or removes."""

    path: str
    """From the top of the repository."""
    action: Literal["added", "changed", "removed"]
    recipe: Recipe | None = None

    def to_json(self) -> dict[str, Any]:
        return {"path": self.path, "action": self.action}


class ProposedFiles(NamedTuple):
    """What the user wants in the repository, and out of it."""

    recipes: list[Recipe]
    patches: list[Path]
    """Those that were named. A recipe brings its own."""
    removed: Sequence[str] = ()


def read_proposed_files(arguments: Sequence[str], removed: Sequence[str], eb_info: EasyBuildInfo) -> ProposedFiles:
    """Read what the user named. A folder stands for its recipes, and any file but a recipe is taken as a patch."""
    if "" in arguments:  # it would stand for the current folder
        raise EbmendError("one of the names is empty", "check the variables in the command")
    patches = [Path(name) for name in arguments if not name.endswith(".eb") and os.path.isfile(name)]
    others = [name for name in arguments if Path(name) not in patches]
    for name in others:
        if name.endswith((*PATCH_ENDINGS, ".diff")):
            raise EbmendError(f"there is no patch {name}", "check the name")
    if not others and (listed := next((path for path in patches if path.name == checksums_json.NAME), None)):
        raise EbmendError(f"{listed} cannot be proposed alone", "name the recipes, and their entries are included")
    patches = [path for path in patches if path.name != checksums_json.NAME]
    return ProposedFiles(
        [read_recipe(path, eb_info.vocabulary) for path in find_recipes(others, eb_info.site, to_edit=True)],
        patches,
        removed,
    )


def place(
    proposed: ProposedFiles, top: Path, eb_info: EasyBuildInfo, settings: Settings, progress: Progress
) -> list[ProposedChange]:
    """Write the files into the checkout at `top`. What is there already, byte for byte, is no change."""
    placer = _Placer(Path(os.path.realpath(top)), proposed, eb_info, settings, progress)
    for name in proposed.removed:
        placer.remove(name)
    for recipe in proposed.recipes:
        placer.add_recipe(recipe)
    for patch in proposed.patches:
        placer.add_named_patch(patch)
    return list(placer.changes.values())


def _moved(recipe: Recipe, path: Path) -> Recipe:
    return recipe._replace(document=recipe.document._replace(path=path))


def _is_own(path: Path, finder: FileFinder) -> bool:
    """If not, it is the site's copy, which may be older than the repository's."""
    return any(map(path.is_relative_to, (finder.folder, *RepositoryLayout.around(finder.recipe.path).roots)))


class _Placer:
    def __init__(
        self, top: Path, proposed: ProposedFiles, eb_info: EasyBuildInfo, settings: Settings, progress: Progress
    ) -> None:
        self.top, self.eb_info, self.settings, self.progress = top, eb_info, settings, progress
        self.changes: dict[Path, ProposedChange] = {}
        self.named = {patch.name: patch for patch in proposed.patches}
        self.origins: dict[Path, tuple[Path, bytes]] = {}
        self.by_name: dict[str, list[Path]] = {}
        for path in files_under(top, ("",)):
            self.by_name.setdefault(path.name, []).append(path)
        self.recipes = [path for name, paths in self.by_name.items() if name.endswith(".eb") for path in paths]
        self.root, self.has_letters = self._arrangement()

    def _arrangement(self) -> tuple[Path, bool]:
        """The folder that holds the recipes, and whether it sorts them by letter and name."""
        usual = next((self.top / name for name in _USUAL_ROOTS if (self.top / name).is_dir()), None)
        folders = {path.parent: path for path in self.recipes if not usual or path.is_relative_to(usual)}
        roots = {folder: RepositoryLayout.around(path).recipes for folder, path in folders.items()}
        ways = Counter((root, root != folder) for folder, root in roots.items() if root.is_relative_to(self.top))
        if usual:
            return usual, ways[usual, True] >= ways[usual, False]
        return ways.most_common(1)[0][0] if ways else (self.top, False)

    def _folder(self, root: Path, software: str) -> Path:
        return root / letter_of(software) / software if self.has_letters else root

    def add_recipe(self, recipe: Recipe) -> None:
        # eb finds a dependency by this name, whatever the user calls the file.
        name = f"{recipe.name}-{recipe.full_version}.eb"
        if "/" in name:
            raise EbmendError(f"{recipe.path}: {name} cannot be a file's name", "take the / out of the name or version")
        existing = [path for n in (recipe.path.name, name) for path in self.by_name.get(n, ()) if self._is(path, name)]
        target = existing[0] if existing else self._folder(self.root, recipe.name) / name
        self._write(recipe.path, target, recipe)
        for variant, part, entry in self._patches(recipe):
            self._bring(variant, part, entry, target)
        self._bring_checksums(recipe, target)

    def _bring_checksums(self, recipe: Recipe, placed: Path) -> None:
        finder, there = self._finder(recipe), self._finder(_moved(recipe, placed))
        entries = checksums_json.entries_for(finder, self._variants(recipe))
        if not entries or not (source := finder.checksums_json):
            return
        target, known = placed.with_name(checksums_json.NAME), {}
        if there.checksums_json and there.checksums_json.is_relative_to(self.top):
            target, known = there.checksums_json, there.json_checksums
        if not _is_own(source, finder):
            entries |= known
        if known | entries != known:
            real = self._inside(source, target)
            self._put(real, with_json_checksums(real.read_bytes() if real.is_file() else None, entries))

    def _finder(self, recipe: Recipe) -> FileFinder:
        return FileFinder(recipe, self.eb_info.site, self.settings)

    def _variants(self, recipe: Recipe) -> list[Recipe]:
        return [recipe, *on_other_architectures(recipe, self.eb_info.vocabulary)]

    def _is(self, path: Path, name: str) -> bool:
        """Whether a recipe of the repository is the one that eb would look for under `name`."""
        if not path.is_relative_to(self.root) or path.name == name:
            return path.is_relative_to(self.root)
        try:
            recipe = read_recipe(path, self.eb_info.vocabulary)
        except EbmendError:
            return True
        return name == f"{recipe.name}-{recipe.full_version}.eb"

    def _patches(self, recipe: Recipe) -> Iterator[tuple[Recipe, Part, PatchEntry]]:
        for variant in self._variants(recipe):
            yield from ((variant, part, entry) for part, entry in variant.patches() if not entry.is_downloaded)

    def _bring(self, recipe: Recipe, part: Part, entry: PatchEntry, placed: Path) -> None:
        finder = self._finder(recipe)
        source = self.named.get(entry.filename) or finder.find(part, entry)
        if source is None or not fs.stays_inside(entry.name):  # lint has the words for it
            return
        target = self._home(recipe, part, entry, placed)
        if entry.filename not in self.named:
            if finder.is_download(source) and entry.urls:
                if not target.exists():
                    self.progress.warning(f"{source} counts as a download and is left out; name it to include it")
                return
            if target.exists() and not _is_own(source, finder):
                return
        self._write(source, target)

    def _home(self, recipe: Recipe, part: Part, entry: PatchEntry, placed: Path) -> Path:
        """Where the repository has the patch, or would have it."""
        moved = _moved(recipe, placed)
        for candidate in map(Path, self._finder(moved).places(part, entry)):
            if candidate.is_relative_to(self.top) and candidate.is_file():
                return candidate
        layout = RepositoryLayout.around(placed)
        if entry.alt_location:
            return self._folder(layout.patches or self.root, entry.alt_location) / entry.name
        return layout.home_of_patches(moved) / entry.name

    def add_named_patch(self, patch: Path) -> None:
        if any(source == patch for source, _ in self.origins.values()):
            return
        for target in set(self._homes(patch.name)) or self._only(patch.name, "name the recipe that uses it too"):
            self._write(patch, target)
        if not any(source == patch for source, _ in self.origins.values()):
            hint = f"name the recipe that uses it too; `ebmend patch add {patch} RECIPE` adds it to one"
            raise EbmendError(f"no recipe, here or in the repository, uses {patch}", hint)

    def _homes(self, name: str) -> Iterator[Path]:
        """Where the repository's own recipes look for a patch that it does not have yet."""
        for path in () if name in self.by_name else self.recipes:
            try:
                if os.fsencode(name) in fs.read_bounded(path, MOST_BYTES, "recipe"):
                    uses = self._patches(read_recipe(path, self.eb_info.vocabulary))
                    yield from (self._home(*use, path) for use in uses if use[2].filename == name)
            except (EbmendError, OSError):
                continue

    def _only(self, name: str, hint: str) -> list[Path]:
        found = self.by_name.get(name, [])
        if len(found) > 1:
            places = some_of([str(path.relative_to(self.top)) for path in found])
            raise EbmendError(f"the repository has several files called {name}: {places}", hint)
        return found

    def remove(self, name: str) -> None:
        exact = [path for path in self.by_name.get(Path(name).name, ()) if path == self.top / name]
        found = exact or self._only(name, "give its path from the top of the repository")
        if not found:
            hint = did_you_mean(Path(name).name, self.by_name) or "give a file's name, or its path in the repository"
            raise EbmendError(f"the repository has no {name} to remove", hint)
        found[0].unlink(missing_ok=True)
        self.changes[found[0]] = ProposedChange(str(found[0].relative_to(self.top)), "removed")

    def _inside(self, source: Path, target: Path) -> Path:
        """Where `target` really is, if it may be written."""
        real = Path(os.path.realpath(target))
        if not real.is_relative_to(self.top) or ".git" in map(str.lower, real.relative_to(self.top).parts):
            raise EbmendError(f"{source} would be put outside the repository", "check its name, and links on the way")
        if (change := self.changes.get(real)) and change.action == "removed":
            raise EbmendError(
                f"{change.path} is both to be removed and needed", "leave out --remove, or the recipe that uses it"
            )
        return real

    def _write(self, source: Path, target: Path, recipe: Recipe | None = None) -> None:
        real, data = self._inside(source, target), fs.read_bounded(source, _MOST_FILE, "file for GitHub")
        first, known = self.origins.setdefault(real, (source, data))
        if known != data:
            message = f"{first} and {source} differ, and both would become {real.relative_to(self.top)}"
            raise EbmendError(message, "rename or drop one")
        self._put(real, data, recipe)

    def _put(self, real: Path, data: bytes, recipe: Recipe | None = None) -> None:
        existed = real.is_file()
        if not existed or real.read_bytes() != data:
            real.parent.mkdir(parents=True, exist_ok=True)
            real.write_bytes(data)
            change = ProposedChange(str(real.relative_to(self.top)), "changed" if existed else "added", recipe)
            self.changes.setdefault(real, change)
