"""Which recipes a move to another generation takes, from files, folders and easystack files."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ebmend.collection.entry import IndexedRecipe
from ebmend.collection.versions import suffix_form, version_key
from ebmend.eb.info import SiteConfiguration
from ebmend.errors import EbmendError
from ebmend.recipe import easystack
from ebmend.recipe.read import read_recipe
from ebmend.recipe.search import RepositoryLayout, find_recipes, stack_recipes
from ebmend.upgrade.planning import MovePlanner
from ebmend.wording import counted, some_of


class NamedRecipes(NamedTuple):
    """The arguments of `port`, by how they name recipes."""

    single: list[Path]
    listed: list[Path]
    """Those in folders and easystack files, of which only some need to move."""
    stacks: list[tuple[easystack.Easystack, list[Path]]]
    """Each easystack file, with the recipe of each entry."""


class StackSelection(NamedTuple):
    """What becomes of the recipes of folders and easystack files."""

    moving: list[Path]
    standing_in: dict[str, IndexedRecipe]
    """For a recipe that stays, by absolute path: the one that takes its place, or whose move does."""
    notes: list[str]


def find_named(arguments: Sequence[str], site: SiteConfiguration, *, to_edit: bool) -> NamedRecipes:
    """With `to_edit`, a bare name cannot stand for a recipe of EasyBuild's own installation."""
    stacks = [easystack.read_easystack(Path(name)) for name in arguments if name.endswith(easystack.ENDINGS)]
    entries = [(stack, stack_recipes(stack, site)) for stack in stacks]
    folders = [name for name in arguments if os.path.isdir(name)]
    files = [name for name in arguments if name not in folders and not name.endswith(easystack.ENDINGS)]
    listed = [*find_recipes(folders, site), *(path for _, paths in entries for path in paths)]
    return NamedRecipes(find_recipes(files, site, to_edit=to_edit), listed, entries)


def select(paths: Sequence[Path], planner: MovePlanner) -> StackSelection:
    """Of each piece of software only the latest generation moves, and none if its repository has it in the new one."""
    collection, target = planner.collection, planner.target
    collection.index.get_all([os.path.abspath(path) for path in paths])
    groups: dict[tuple[str, str, str], list[tuple[Path, IndexedRecipe]]] = {}
    system = []
    for path in paths:
        recipe = collection.at(path) or collection.entry_for(read_recipe(path, collection.eb_info.vocabulary))
        if recipe.toolchain.name == "system":
            system.append(recipe.file_name)
        else:
            groups.setdefault((recipe.name, suffix_form(recipe.suffix), recipe.toolchain.name), []).append(
                (path, recipe)
            )

    def age(recipe: IndexedRecipe) -> tuple[object, ...]:
        return version_key(planner.generations.gcccore_of(recipe.toolchain) or ""), version_key(
            recipe.toolchain.version
        )

    moving, standing_in, there, older, refused = [], {}, [], [], list[str]()
    for group in groups.values():
        latest = max((recipe for _, recipe in group), key=lambda recipe: (age(recipe), version_key(recipe.version)))
        try:
            successor = next(_successors(latest, planner), None)
        except EbmendError:
            refused += (recipe.file_name for _, recipe in group)
            continue
        for path, recipe in group:
            if successor:
                there.append(recipe.file_name)
            elif recipe.toolchain != latest.toolchain:
                older.append(recipe.file_name)
            else:
                moving.append(path)
                continue
            standing_in[recipe.path] = successor or latest
    reasons = {
        "the system toolchain belongs to no generation": system,
        f"the repository has the software for {target.name} already": there,
        "a recipe of a later generation moves instead": older,
        f"{target.name} has no such toolchain": refused,
    }
    notes = [
        f"{counted(len(names), 'recipe')} not moved, as {reason}: {some_of(names, 3)}"
        for reason, names in reasons.items()
        if names
    ]
    return StackSelection(moving, standing_in, notes)


def _successors(recipe: IndexedRecipe, planner: MovePlanner) -> Iterator[IndexedRecipe]:
    """The same software at this level or a lower one of the new generation, in the recipe's own repository."""
    levels = planner.collection.hierarchy(planner.toolchain_for(recipe))
    repository = RepositoryLayout.around(Path(recipe.path)).recipes
    alike = [
        other
        for other in planner.target.recipes.get(recipe.name, ())
        if other.toolchain in levels and suffix_form(other.suffix) == suffix_form(recipe.suffix)
        if RepositoryLayout.around(Path(other.path)).recipes == repository
    ]
    uses = planner.target.uses(recipe.name)
    yield from sorted(
        alike, key=lambda other: (uses[other.version, other.suffix], version_key(other.version)), reverse=True
    )
