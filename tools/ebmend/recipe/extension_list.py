"""Edits of `exts_list` as a whole: moving an extension, and copying one from another recipe."""

import textwrap

from ebmend.eb.info import RecipeVocabulary
from ebmend.recipe.editor import RecipeEditor
from ebmend.recipe.model import Part, Recipe
from ebmend.recipe.spans import ListItem

_PORTABLE_OPTIONS = {"checksums", "modulename", "source_tmpl", "sources", "source_urls"}


def index_of(extension: Part, recipe: Recipe) -> int:
    """The place of an extension in `exts_list`."""
    return next(at for at, item in enumerate(recipe.main.listed("exts_list")) if item is extension.written)


def move_extension(recipe: Recipe, extension: Part, before: Part, vocabulary: RecipeVocabulary) -> str:
    """The recipe's text with one extension above an earlier one."""
    return RecipeEditor(recipe, vocabulary).move_up("exts_list", index_of(extension, recipe), index_of(before, recipe))


def is_portable(extension: Part) -> bool:
    """Whether its entry can stand in another recipe as it is."""
    return _own_options(extension).keys() <= _PORTABLE_OPTIONS


def copy_extension(
    recipe: Recipe, extension: Part, before: Part | None, vocabulary: RecipeVocabulary, comment: str | None = None
) -> str:
    """The recipe's text with another recipe's extension above one of its own, or else as the first."""
    lines = textwrap.indent("".join(f"{key!r}: {value!r},\n" for key, value in _own_options(extension).items()), "    ")
    text = f"({extension.name!r}, {extension.version!r}" + (f", {{\n{lines}}})" if lines else ")")
    index = index_of(before, recipe) if before else 0
    return RecipeEditor(recipe, vocabulary).insert(("exts_list",), ListItem([text], comment), index)


def _own_options(extension: Part) -> dict[str, object]:
    written = extension.written
    return dict(written[2]) if isinstance(written, tuple | list) and len(written) > 2 else {}
