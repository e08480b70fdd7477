"""The change that is being reviewed: a pull request, or what a branch has done since it left another."""

import contextlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from ebmend.eb.info import RecipeVocabulary
from ebmend.errors import EbmendError
from ebmend.recipe.model import Recipe
from ebmend.recipe.read import read_recipe

UPSTREAM = "easybuilders/easybuild-easyconfigs"


class ChangeUnderReview:
    """The upstream profile holds only for the files of the change, as the others have passed upstream's tests."""

    def __init__(self, files: Iterable[Path], earlier: Callable[[Path], bytes | None], repo: str = "") -> None:
        """`earlier` gives a file's content before the change. `repo` is the repository on GitHub that it is for."""
        self._files = {os.path.realpath(path) for path in files}
        self._earlier = earlier
        self._known: dict[str, bool] = {}
        self.is_for_upstream = repo.lower() == UPSTREAM

    def has(self, path: str) -> bool:
        """Whether the change adds or edits this file."""
        if path not in self._known:
            self._known[path] = os.path.realpath(path) in self._files
        return self._known[path]

    def before(self, path: str, vocabulary: RecipeVocabulary) -> Recipe | None:
        """A recipe as it was. None if it is new, or could not be read."""
        with contextlib.suppress(EbmendError):
            if data := self._earlier(Path(path)):
                return read_recipe(Path(path), vocabulary, data)
        return None
