"""Learn from other recipes' moves what took the place of a dependency, as OpenGL took Mesa's."""

from collections import Counter
from typing import NamedTuple

from ebmend.collection.entry import IndexedRecipe
from ebmend.collection.generations import Generation

_FEWEST_MOVES = 2
_AGREEING = 0.6
"""The share of moves that must have made the same change."""


class Replacement(NamedTuple):
    """What recipes that depended on some software did when they moved to a generation."""

    name: str | None
    """The software that they took in its place. None if they just dropped it."""
    agreeing: int
    moves: int
    example: str


def learn_replacement(software: str, earlier: list[Generation], target: Generation) -> Replacement | None:
    """Compare each user of the software in the earlier generations, newest first, with its successor in the target."""
    moves: dict[str, tuple[set[str], IndexedRecipe]] = {}
    for generation in earlier:
        for user in generation.users(software):
            if user.name not in moves and (successors := target.recipes.get(user.name)):
                successor = min(successors, key=lambda new: (bool(new.suffix) != bool(user.suffix), new.file_name))
                moves[user.name] = _names(user), successor
    dropping = [(before, new) for before, new in moves.values() if software not in _names(new)]
    enough = max(_FEWEST_MOVES, _AGREEING * len(moves))
    if len(dropping) < enough:
        return None
    added = Counter(name for before, new in dropping for name in sorted(_names(new) - before))
    for name, count in added.most_common(1):
        if count >= enough:
            example = next(new for before, new in dropping if name in _names(new) - before)
            return Replacement(name, count, len(moves), example.file_name)
    return Replacement(None, len(dropping), len(moves), dropping[0][1].file_name)


def _names(recipe: IndexedRecipe) -> set[str]:
    return {dependency.name for dependency in recipe.dependencies}
