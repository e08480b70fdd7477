"""Compare a recipe with another, by default the one that it was most likely made from."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ebmend.collection.differences import RecipeComparison, differences, nearest_recipe
from ebmend.collection.robot import Collection
from ebmend.collection.users import as_typed
from ebmend.config import Settings
from ebmend.eb.info import EasyBuildInfo, load_eb_info
from ebmend.errors import EbmendError
from ebmend.lint.change import ChangeUnderReview
from ebmend.recipe.read import read_recipe
from ebmend.recipe.search import find_recipes


class DiffRequest(NamedTuple):
    """The recipes to compare. Each is a path, or a file name to search for."""

    recipe: str
    other: str | None = None


def run(request: DiffRequest, settings: Settings) -> RecipeComparison:
    """What the recipe changes against the other one."""
    eb_info = load_eb_info(settings)
    path, *other = (_one_recipe(name, eb_info) for name in request if name is not None)
    recipe = read_recipe(path, eb_info.vocabulary)
    if not other:
        with Collection.around([path], eb_info, settings) as collection:
            nearest = nearest_recipe(collection.entry_for(recipe), collection)
        if nearest is None:
            hint = "name the recipe to compare with, or add its repository with --robot-paths"
            raise EbmendError(f"the robot path has no other recipe of {recipe.name}", hint)
        other = [as_typed(Path(nearest.path))]
    return RecipeComparison(path, other[0], differences(read_recipe(other[0], eb_info.vocabulary), recipe))


def with_predecessors(
    paths: Sequence[Path], change: ChangeUnderReview, eb_info: EasyBuildInfo, settings: Settings
) -> list[RecipeComparison]:
    """Compare each edited recipe with what it was, and each new one with the nearest outside the change."""
    found, vocabulary = [], eb_info.vocabulary
    with Collection.around(paths, eb_info, settings) as collection:
        for path in (path for path in paths if change.has(str(path))):
            with contextlib.suppress(EbmendError):
                new, old = read_recipe(path, vocabulary), change.before(str(path), vocabulary)
                if old is None and (nearest := nearest_recipe(collection.entry_for(new), collection, change.has)):
                    old = read_recipe(Path(nearest.path), vocabulary)
                if old:
                    found.append(RecipeComparison(path, old.path, differences(old, new)))
    return found


def _one_recipe(name: str, eb_info: EasyBuildInfo) -> Path:
    path, *more = find_recipes([name], eb_info.site)
    if more:
        raise EbmendError(f"{name} stands for several recipes", "name one")
    return path
