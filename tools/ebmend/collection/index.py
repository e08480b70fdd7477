"""The cached index: a recipe is read when it is first asked for, and again only when its file has changed."""

import contextlib
import functools
import marshal
import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from ebmend import cache, fs, parallel
from ebmend.collection.abridge import abridge, has_parts
from ebmend.collection.entry import IndexedRecipe, Row, row_of, row_of_abridged
from ebmend.config import cpu_count
from ebmend.eb.info import RecipeVocabulary
from ebmend.errors import EbmendError
from ebmend.progress import SILENT, Progress
from ebmend.recipe.limits import MOST_BYTES
from ebmend.recipe.read import read_recipe

_PACKAGE = os.path.dirname(os.path.dirname(__file__))
_OWN_CODE = ("abridge", "entry", "index")
_CHUNK = 100
_MOST_BYTES_WITH_PARTS = 6000
"""A larger recipe is read without its extensions and components at first."""

_Record = tuple[list[int], bytes]
"""A file's stamp, and its row as marshal writes it. The row is empty if the recipe cannot be read."""


def packed(recipe: IndexedRecipe) -> bytes:
    """A recipe as the index stores it."""
    return marshal.dumps(recipe.row)


class RecipeIndex:
    """Has one file in the cache for each of `roots`. Recipes outside them are read anew in each process."""

    def __init__(
        self, roots: Sequence[str], vocabulary: RecipeVocabulary, cache_dir: Path, progress: Progress = SILENT
    ) -> None:
        self._roots = sorted(roots, key=len, reverse=True)
        self._vocabulary = vocabulary
        self._cache_dir = cache_dir
        self._progress = progress
        self._started = time.time_ns()
        self._files: dict[str, tuple[Path, str, dict[str, _Record]]] = {}
        self._changed: set[str] = set()
        self._recipes: dict[str, IndexedRecipe | None] = {}
        self.files_read = 0
        """How many recipes were not in the cache."""

    def get(self, path: str) -> IndexedRecipe | None:
        """The recipe at an absolute path. None if it cannot be read. Its details are read on first use."""
        for stamp in self._uncached([path]).values():
            self.add(path, stamp, self._read_abridged(path))
            self.files_read += 1
        return self._recipes[path]

    def get_all(self, paths: Sequence[str]) -> list[IndexedRecipe]:
        """The recipes at these absolute paths that can be read. Many new ones are read in parallel."""
        new = self._uncached(paths)
        rows = parallel.map_in_order(self._read, list(new), cpu_count() if len(new) > _CHUNK else 1, _CHUNK)
        for done, (row, (path, stamp)) in enumerate(zip(rows, new.items(), strict=True)):
            self.add(path, stamp, row)
            if len(new) > 2 * _CHUNK and done % _CHUNK == 0:
                self._progress.status("reading recipes", done, len(new))
        if len(new) > 2 * _CHUNK:
            self._progress.status(None)
        self.files_read += len(new)
        return [recipe for path in paths if (recipe := self._recipes[path])]

    def _uncached(self, paths: Sequence[str]) -> dict[str, list[int] | None]:
        """Take in those that the cache has, and return the others with their stamps."""
        new = {}
        for path in paths:
            if path not in self._recipes:
                stamp, record = fs.stamp(path), self._records(self._root_of(path)).get(path)
                if record and record[0] == stamp:
                    self._unpack(path, record[1])
                else:
                    new[path] = stamp
        return new

    def is_current(self, path: str) -> bool:
        """Whether a recipe can be had without reading it."""
        record = None if path in self._recipes else self._records(self._root_of(path)).get(path)
        return path in self._recipes or bool(record and record[0] == fs.stamp(path))

    def add(self, path: str, stamp: list[int] | None, row: bytes) -> None:
        """Take in a recipe that was read elsewhere. `stamp` is the file's from before, and `row` is from `packed`."""
        self._unpack(path, row)
        self._keep(path, stamp, row)

    def _keep(self, path: str, stamp: list[int] | None, row: bytes) -> None:
        root = self._root_of(path)
        if root and stamp and stamp[-1] < self._started - cache.TOO_RECENT_NS:
            self._records(root)[path] = stamp, row
            self._changed.add(root)

    def paths_read(self) -> list[str]:
        """Every recipe that has been asked for."""
        return list(self._recipes)

    def save(self) -> None:
        """Write what was read into the cache, and drop the recipes that are gone."""
        for root in self._changed:
            file, version, records = self._files[root]
            kept = {path: record for path, record in records.items() if path in self._recipes or os.path.exists(path)}
            cache.COLLECTION.save_bytes(file, version.encode() + marshal.dumps(kept))
        self._changed.clear()

    def _read(self, path: str, data: bytes | None = None) -> bytes:
        try:
            return marshal.dumps(row_of(read_recipe(Path(path), self._vocabulary, data), self._vocabulary))
        except (EbmendError, RecursionError):
            return b""

    def _read_abridged(self, path: str, *, with_parts: bool = False) -> bytes:
        """Like `_read`, but about twice as quick, as it leaves out what resolving does not need."""
        file, data = Path(path), None
        with contextlib.suppress(EbmendError, RecursionError):
            data = fs.read_bounded(file, MOST_BYTES, "recipe")
            with_parts = with_parts or len(data) < _MOST_BYTES_WITH_PARTS or not has_parts(data)
            if abridged := abridge(data, with_parts=with_parts):
                recipe = read_recipe(file, self._vocabulary, abridged)
                return marshal.dumps(row_of_abridged(recipe, self._vocabulary, with_parts=with_parts))
        return self._read(path, data)

    def _read_more(self, path: str, whole: bool) -> Row | None:
        stamp, row = fs.stamp(path), self._read(path) if whole else self._read_abridged(path, with_parts=True)
        self._keep(path, stamp, row)
        return marshal.loads(row) if row else None

    def _unpack(self, path: str, row: bytes) -> None:
        read_more = functools.partial(self._read_more, path)
        self._recipes[path] = IndexedRecipe(path, marshal.loads(row), read_more) if row else None

    def _root_of(self, path: str) -> str:
        for root in self._roots:
            if path.startswith(root) and path[len(root) : len(root) + 1] == "/":
                return root
        return ""

    def _records(self, root: str) -> dict[str, _Record]:
        if not root:
            return {}
        if root not in self._files:
            # marshal reads 12,000 records five times as fast as JSON does. Its format may differ between Pythons.
            name = fs.key_of(root, self._vocabulary.constants["ARCH"], sys.version)
            file = cache.COLLECTION.entry(self._cache_dir, f"{name}.index")
            version, body = self._version(), cache.load_bytes(file) or b""
            records = marshal.loads(body[len(version) :]) if body.startswith(version.encode()) else {}
            self._files[root] = file, version, records
        return self._files[root][2]

    def _version(self) -> str:
        """What a row depends on beside its file: the code that makes it, and the names that recipes can use."""
        if self._files:
            return next(iter(self._files.values()))[1]
        code = [
            f"{_PACKAGE}/recipe/{name}" for name in sorted(os.listdir(f"{_PACKAGE}/recipe")) if name.endswith(".py")
        ]
        words = self._vocabulary
        stamps = [fs.stamp(path) for path in (*code, *(f"{_PACKAGE}/collection/{name}.py" for name in _OWN_CODE))]
        return fs.key_of(
            stamps, words.constants, words.version_templates, words.template_aliases, words.parameter_aliases
        )
