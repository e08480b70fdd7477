"""Where recipes and their files are looked for, in eb's order."""

import contextlib
import functools
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ebmend import fs
from ebmend.config import Settings
from ebmend.eb.info import SiteConfiguration
from ebmend.errors import EbmendError
from ebmend.recipe import easystack
from ebmend.recipe.limits import MOST_JSON_BYTES, Budget, EvaluationRefusedError
from ebmend.recipe.model import URL_SCHEMES, FileEntry, Part, Recipe
from ebmend.recipe.text import RecipeText
from ebmend.wording import did_you_mean

MOST_FOLDER_DEPTH = 200
_NOT_SEARCHED = ("__archive__", "__pycache__")
_path = functools.lru_cache(256)(Path)  # making a Path costs as much as evaluating a line


def letter_of(name: str) -> str:
    """The one-letter folder under which a repository keeps this software."""
    letter = name[:1].lower()
    return letter if "a" <= letter <= "z" else "0"


def _is_by_letter(file: Path, top: str) -> bool:
    """Homes are often laid out like recipes, as /home/a/alice. But they are not in git, nor named after software."""
    folder = os.path.dirname(os.path.abspath(file))
    start = f"{os.path.basename(folder).lower()}-"
    if os.path.basename(top) in ("easyconfigs", "patches") or file.name.lower().startswith(start):
        return True
    if any(os.path.exists(place / ".git") for place in (Path(top), *Path(top).parents)):
        return True
    try:
        return any(name.lower().startswith(start) and name.endswith((".eb", ".patch")) for name in os.listdir(folder))
    except OSError:
        return False


class RepositoryLayout(NamedTuple):
    """How the repository around a recipe is arranged."""

    recipes: Path
    """The folder that holds the letters, or the recipe's own in a flat repository."""
    patches: Path | None
    """The `patches/` beside `easyconfigs/`, where there is one."""

    @classmethod
    def around(cls, recipe: Path) -> "RepositoryLayout":
        """The layout of the repository that a recipe is in."""
        root = os.path.dirname(os.path.abspath(recipe))
        above, name = os.path.split(root)
        top, letter = os.path.split(above)
        if len(letter) == 1 and letter in (letter_of(name), name[:1].lower()) and _is_by_letter(recipe, top):
            root = top
        above, name = os.path.split(root)
        patches = os.path.join(above, "patches")
        return cls(_path(root), _path(patches) if name == "easyconfigs" and os.path.isdir(patches) else None)

    @classmethod
    def around_patch(cls, patch: Path) -> "RepositoryLayout":
        """The layout of the repository that a patch is in."""
        root = cls.around(patch).recipes
        for folder in (root, root.parent):  # patches/<Name>/ is searched too
            if folder.name == "patches" and (folder.parent / "easyconfigs").is_dir():
                return cls(folder.parent / "easyconfigs", folder)
        return cls.around(patch)

    def home_of_patches(self, recipe: Recipe) -> Path:
        """Where this repository keeps a recipe's patches."""
        folder = Path(os.path.abspath(recipe.path)).parent
        if not self.patches:
            return folder
        inner = "" if folder == self.recipes else f"{letter_of(recipe.name)}/{recipe.name}"
        return self.patches / inner if fs.stays_inside(recipe.name) else folder

    @property
    def roots(self) -> list[str]:
        return [str(root) for root in (self.recipes, self.patches) if root]


def robot_paths(recipes: Iterable[Path], site: SiteConfiguration, settings: Settings) -> list[str]:
    """The robot path for these recipes: pull requests, what `--robot-paths` names, their repositories, the site's."""
    asked = [os.path.abspath(path) for path in (settings.robot_paths or "").split(":") if path]
    own = [root for recipe in recipes for root in RepositoryLayout.around(recipe).roots]
    staged = [*(root for root in own if root in settings.staged), *settings.staged]
    return list(dict.fromkeys([*staged, *asked, *own, *site.robot_paths]))


class SearchPath:
    """The folders in which eb looks for the files of a recipe, given only its path and its software's name."""

    def __init__(self, path: Path, name: str, site: SiteConfiguration, settings: Settings, *, is_data: bool) -> None:
        self._path = path
        self._name = name
        self.site = site
        self.folder = os.path.dirname(os.path.abspath(path))
        self.source_paths = list((is_data and site.data_paths) or site.source_paths)
        self._settings = settings

    @functools.cached_property
    def recipe_roots(self) -> list[str]:
        """The robot path."""
        return [*robot_paths([self._path], self.site, self._settings), *self.site.installed_recipes]

    @functools.cached_property
    def _own_roots(self) -> list[str]:
        return [self.folder, *RepositoryLayout.around(self._path).roots]

    def roots(self, alt_location: str | None) -> list[str]:
        """The folders below which a file is sought, in order."""
        beside = [] if alt_location else [self.folder]
        return list(dict.fromkeys([*beside, *self.recipe_roots, *self.source_paths]))

    def candidates(self, name: str, alt_location: str | None = None, *, extension: bool = False) -> Iterator[str]:
        """Every place where the file may be, the one that wins first."""
        location = alt_location or self._name
        folders = ("", f"{location}/", f"{letter_of(location)}/{location}/") if fs.stays_inside(location) else ("",)
        if fs.stays_inside(name):
            for root in self.roots(alt_location):
                for folder in folders:
                    for inner in ("extensions/", "packages/", "") if extension else ("",):
                        yield f"{root}/{folder}{inner}{name}"

    def places_of(self, name: str, alt_location: str | None, *, extension: bool) -> Iterator[str]:
        """Like `candidates`, but a URL stands for the file that it is downloaded to."""
        if not name.startswith(URL_SCHEMES):
            yield from self.candidates(name, alt_location, extension=extension)
        elif target := self._download_path(name.rpartition("/")[2], alt_location, extension):
            yield str(target)

    def is_download(self, path: Path | str) -> bool:
        """Whether a file that was found lies among the downloaded sources, and not in a repository."""
        roots = [root for root in (*self._own_roots, *self.source_paths) if str(path).startswith(root + "/")]
        return bool(roots) and max(roots, key=len) not in self._own_roots

    def _download_path(self, name: str, alt_location: str | None, extension: bool) -> Path | None:
        location = alt_location or self._name
        if not (fs.stays_inside(location) and fs.stays_inside(name) and self.source_paths):
            return None
        return Path(self.source_paths[0], letter_of(location), location, ("extensions/" if extension else "") + name)


class FileFinder(SearchPath):
    """Finds the sources, patches and checksums of one recipe."""

    def __init__(self, recipe: Recipe, site: SiteConfiguration, settings: Settings) -> None:
        is_data = bool(recipe.main.options.get("data_sources"))
        super().__init__(recipe.path, recipe.name, site, settings, is_data=is_data)
        self.recipe = recipe

    def places(self, part: Part, entry: FileEntry) -> Iterator[str]:
        """Every place where a source or patch may be, the one that wins first."""
        return self.places_of(entry.name, entry.alt_location, extension=part.kind == "extension")

    def find(self, part: Part, entry: FileEntry) -> Path | None:
        """The file that eb would take, or None if it is not on this machine."""
        return next((_path(place) for place in self.places(part, entry) if fs.is_file(place)), None)

    def found(self, part: Part, entry: FileEntry) -> list[str]:
        """Every file that could stand for a source or patch, the one that eb would take first."""
        return [place for place in dict.fromkeys(self.places(part, entry)) if fs.is_file(place)]

    def download_target(self, part: Part, entry: FileEntry) -> Path | None:
        """Where eb would store the file. None if its name leads out of the source path."""
        name = entry.filename if entry.is_url else entry.name
        return self._download_path(name, entry.alt_location, part.kind == "extension")

    @functools.cached_property
    def checksums_json(self) -> Path | None:
        return next((Path(place) for place in self.candidates("checksums.json") if os.path.isfile(place)), None)

    @functools.cached_property
    def json_checksums(self) -> dict[str, Any]:
        if self.checksums_json is None:
            return {}
        text = RecipeText.decode(fs.read_bounded(self.checksums_json, MOST_JSON_BYTES, "list of checksums"))
        if text.refusal:
            raise EbmendError(f"{self.checksums_json}: {text.refusal}", "save it as UTF-8 without a byte order mark")
        try:
            found = json.loads(text.text)
            Budget().weigh(found)
        except ValueError as error:
            raise EbmendError(f"{self.checksums_json} is not valid JSON: {error}", "correct or remove it") from error
        except (RecursionError, EvaluationRefusedError) as error:
            raise EbmendError(f"{self.checksums_json} holds more than checksums", "correct or remove it") from error
        if not isinstance(found, dict):
            raise EbmendError(f"{self.checksums_json} is not a JSON object", 'write {"file name": "checksum", ...}')
        return found

    def checksum(self, entry: FileEntry) -> Any:
        """The checksum that eb holds the file to, from the recipe or from `checksums.json`."""
        if entry.checksum is None or self.site.json_checksums_first:
            return self.json_checksums.get(entry.name, entry.checksum)
        return entry.checksum


class RememberingFinder(FileFinder):
    """For a job that moves and deletes no file. Each is sought only until it is found, which NFS makes slow."""

    @functools.cached_property
    def _found(self) -> dict[tuple[str, str | None, str], Path | None]:
        return {}

    def find(self, part: Part, entry: FileEntry) -> Path | None:
        key = entry.name, entry.alt_location, part.kind
        if not (path := self._found.get(key)):
            path = self._found[key] = super().find(part, entry)
        return path


def files_under(folder: Path, endings: tuple[str, ...]) -> Iterator[Path]:
    """Files with these endings, in order of name. Hidden folders and archived recipes are passed over."""
    return map(Path, paths_under(str(folder), endings))


def paths_under(folder: str, endings: tuple[str, ...]) -> Iterator[str]:
    """Like `files_under`, but as strings, which is several times as fast."""
    pending = [folder]
    while pending:
        parent = pending.pop()
        if parent.count("/") > MOST_FOLDER_DEPTH:
            reason = f"{folder} has folders nested past the limit of {MOST_FOLDER_DEPTH}"
            raise EbmendError(reason, "name the folders that hold the recipes")
        files, folders = [], []
        with contextlib.suppress(OSError), os.scandir(parent) as entries:
            for entry in entries:
                if entry.name[0] == "." or entry.name in _NOT_SEARCHED:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
                elif entry.name.endswith(endings) and not (entry.is_symlink() and os.path.isdir(entry.path)):
                    files.append(entry.path)
        yield from sorted(files)
        pending += sorted(folders, reverse=True)


def find_recipes(arguments: Sequence[str], site: SiteConfiguration, *, to_edit: bool = False) -> list[Path]:
    """The recipes that command-line arguments name: files, folders, easystack files, or file names to search for.

    With `to_edit`, a bare name cannot stand for a recipe of EasyBuild's own installation.
    """
    found: list[Path] = []
    search = _NameSearch(site, to_edit)
    for argument in arguments:
        path = Path(argument)
        if argument.endswith(easystack.ENDINGS) and not path.is_dir():
            paths = stack_recipes(easystack.read_easystack(path), site, to_edit=to_edit)
        elif path.is_dir():
            paths = list(files_under(path, (".eb",)))
            if not paths:
                raise EbmendError(f"{path} holds no recipe", "name a .eb file, or a folder with some")
        else:
            paths = [path if path.exists() else search.find(argument)]
        found += paths
    return distinct(found)


def stack_recipes(stack: easystack.Easystack, site: SiteConfiguration, *, to_edit: bool = False) -> list[Path]:
    """The recipe of each entry: a file here or beside the easystack file, or else a name to search for."""
    search, paths = _NameSearch(site, to_edit), []
    for entry in stack.entries:
        near = (path for path in (Path(entry.name), stack.path.parent / entry.name) if os.path.isfile(path))
        try:
            paths.append(next(near, None) or search.find(entry.name))
        except EbmendError as error:
            raise EbmendError(f"{stack.path}:{entry.line}: {error.message}", error.hint) from error
    return paths


def distinct(paths: Iterable[Path]) -> list[Path]:
    """Each file once, as it was first named."""
    found: dict[str, Path] = {}
    for path in paths:
        found.setdefault(os.path.abspath(path), path)
    return list(found.values())


def recipes_here() -> list[str]:
    """The recipes of the repository that the current folder is in."""
    here = Path.cwd()
    above = [here, *here.parents]
    top = next((at for at, folder in enumerate(above) if (folder / ".git").exists()), 0)
    roots = [folder / name for folder in above[: top + 1] for name in ("easyconfigs", "easybuild/easyconfigs")]
    roots += [
        root
        for root in [RepositoryLayout.around(here / "any.eb").recipes]
        if root != here or here.name == "easyconfigs"
    ]
    return [os.path.relpath(root) for root in roots if root.is_dir()]


class _NameSearch:
    """Finds recipes by file name, and goes through each folder at most once."""

    def __init__(self, site: SiteConfiguration, to_edit: bool) -> None:
        self._site = site
        self._to_edit = to_edit
        self._listings: dict[str, dict[str, str]] = {}

    def _listing(self, root: str) -> dict[str, str]:
        if root not in self._listings:
            self._listings[root] = {os.path.basename(path): path for path in [*paths_under(root, (".eb",))][::-1]}
        return self._listings[root]

    def find(self, name: str) -> Path:
        site, roots = self._site, list[str]()
        if "/" not in name:
            own = [*site.asked_paths, *recipes_here()]
            roots = list(dict.fromkeys([*own, *site.robot_paths, *site.installed_recipes]))
            for root in roots:
                if path := self._listing(root).get(name) or self._listing(root).get(f"{name}.eb"):
                    if self._to_edit and root in site.installed_recipes and root not in own:
                        hint = "copy it to your repository, or give that path if you do mean it"
                        raise EbmendError(f"the only {name} is part of EasyBuild's installation: {path}", hint)
                    return Path(path)
        known = [*(path.name for path in Path(name).parent.glob("*.eb")), *(n for r in roots for n in self._listing(r))]
        where = f" here or in {', '.join(roots)}" if roots else ""
        hint = did_you_mean(Path(name).name, known) or "give the recipe's path, or its folder with --robot-paths"
        raise EbmendError(f"there is no recipe {name}{where}", hint)
