"""Where a recipe's patch files go, and under which names."""

import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from ebmend.errors import EbmendError
from ebmend.recipe.model import Part
from ebmend.recipe.search import FileFinder, RepositoryLayout, letter_of
from ebmend.series.changes import PendingChanges


def safe_name(text: str) -> str:
    """Replace what should not be in a file's name by dashes."""
    return re.sub(r"[^\w.+-]+", "-", text, flags=re.A)


def topic_of(name: str) -> str:
    """The `what` of `Name-version_what.patch`, which stays when a patch is made again for another version."""
    return re.sub(r"[-_]", "", re.sub(r"^.*?-v?\d[^_]*_(?=.)", "", name.rpartition("/")[2])).lower()


def numbered(stem: str, suffix: str = ".patch") -> Iterator[str]:
    """A name, and those to try if it is taken."""
    return (f"{stem}-{number}{suffix}" if number > 1 else stem + suffix for number in itertools.count(1))


class PatchStore:
    """The patch files of one part of a recipe. `alt_location` is that of the entry, if it has one."""

    def __init__(
        self, finder: FileFinder, changes: PendingChanges, part: Part | None = None, alt_location: str | None = None
    ) -> None:
        self._finder = finder
        self._changes = changes
        self._is_extension = bool(part and part.kind == "extension")
        self._location = alt_location

    def _searched(self, name: str) -> list[Path]:
        return [Path(at) for at in self._finder.candidates(name, self._location, extension=self._is_extension)]

    def path_for(self, name: str) -> Path:
        """Where the recipe's repository keeps a patch of this name."""
        recipe = self._finder.recipe
        layout = RepositoryLayout.around(recipe.path)
        path = layout.home_of_patches(recipe) / name
        if self._location and path not in self._searched(name):
            path = Path(layout.roots[-1], letter_of(self._location), self._location, name)
        if path not in self._searched(name):
            raise EbmendError(f"eb would not find a patch in {path.parent}", f"check `alt_location` in {recipe.path}")
        return path

    def _found(self, name: str) -> list[Path]:
        """The files of this name that eb would find once the changes are written, the one that wins first."""
        home = self.path_for(name)
        places = self._searched(name)
        return [at for at in places if (self._is_there(at) if at == home else os.path.lexists(at))]

    def _is_there(self, path: Path) -> bool:
        """A folder or a broken link has no content, and still takes the name."""
        return (os.path.lexists(path) and not path.is_file()) or self._changes.read(path) is not None

    def _holds(self, path: Path, data: bytes) -> bool:
        return not path.is_dir() and self._changes.read(path) == data

    def is_free(self, name: str, data: bytes) -> bool:
        """Whether a patch under this name would hide no other file, and be hidden by none. An equal one is shared."""
        return all(self._holds(path, data) for path in self._found(name))

    def put(self, name: str, data: bytes, mode: int | None = None) -> Path:
        """Store a patch under a name that is free."""
        self._changes.write(path := self.path_for(name), data, mode)
        return path

    def adopt(self, name: str, data: bytes) -> None:
        """Make sure that eb finds this patch by its name, copying it into the repository if need be."""
        found = next((path for path in self._found(name) if path.is_file() or not os.path.lexists(path)), None)
        if found and not self._holds(found, data):
            raise EbmendError(f"{found} is another patch of the same name", "give the new one its own name")
        # A copy among the downloaded sources would not travel with the recipe.
        if not found or self._finder.is_download(found):
            self.put(name, data)
