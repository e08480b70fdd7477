"""Find what a recipe's sanity check rests on in the old sources, and no longer in the new ones."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

from ebmend.eb.info import RecipeVocabulary
from ebmend.recipe.editor import CannotEditError, RecipeEditor, ValuePath, value_at
from ebmend.recipe.model import Part, Recipe
from ebmend.requirements.commands import QUOTED
from ebmend.requirements.model import PackageOutline
from ebmend.wording import some_of

_PROGRAM = re.compile(r"\w[\w.+-]*", re.A)
_USUAL_PATH = re.compile(r"bin(/|$)|lib(64)?(/python[^/]*(/site-packages.*)?)?/?$")


def has_sanity_check(recipe: Recipe) -> bool:
    """Whether it names any path or command of its own."""
    return bool(_checked(recipe, "sanity_check_paths") or _checked(recipe, "sanity_check_commands"))


def checked_programs(recipe: Recipe) -> set[str]:
    """Those that the sanity check looks for in `bin`, or runs."""
    paths, commands = (_checked(recipe, f"sanity_check_{kind}") for kind in ("paths", "commands"))
    programs = {path.removeprefix("bin/") for path in paths if path.startswith("bin/")}
    return programs | {word for command in commands for word in re.findall(r"(?:^|[;&|]\s*)([\w.+-]+)", command)}


def with_renamed_programs(
    recipe: Recipe, name: str, old: PackageOutline, new: PackageOutline, vocabulary: RecipeVocabulary
) -> tuple[Recipe, list[str]]:
    """Give the recipe's sanity check the new name of each program that was only renamed, and say so.

    That is one whose function has exactly one new name, and had no other old one that is gone.
    """
    notes, gone = [], {script: target for script, target in old.scripts.items() if script not in new.scripts}
    for script in sorted(gone.keys() & checked_programs(recipe)):
        others = [other for other, target in new.scripts.items() if target == gone[script] and other not in old.scripts]
        if len(others) != 1 or [*gone.values()].count(gone[script]) != 1 or not _PROGRAM.fullmatch(others[0]):
            continue
        editor = RecipeEditor(recipe, vocabulary)
        with contextlib.suppress(CannotEditError):
            edited = editor.reading(editor.set_values(dict(_renamings(recipe, script, others[0]))))
            if script not in checked_programs(edited):
                recipe = edited
                said = f"{name} has renamed its program {script} to {others[0]}"
                notes.append(f"{said}, so the sanity check of {recipe.path.name} now uses that name")
    return recipe, notes


def _renamings(recipe: Recipe, old: str, new: str) -> Iterator[tuple[ValuePath, str]]:
    """Each string of the recipe's own sanity check that spells out the old name, with what it is to be."""
    # What is quoted is no call of the program: it may be Python code, or a pattern.
    in_command = re.compile(rf"{QUOTED}|(^|[;&|]\s*){re.escape(old)}(?![^\s;&|<>])")
    for path in (("sanity_check_paths", "files"), ("sanity_check_commands",)):
        listed = value_at(recipe, path)
        for at, text in enumerate(listed if isinstance(listed, list) else ()):
            if text == f"bin/{old}":
                yield (*path, at), f"bin/{new}"
            elif len(path) == 1 and isinstance(text, str):
                renamed = in_command.sub(lambda found: found[0] if found[1] is None else found[1] + new, text)
                if renamed != text:
                    yield (*path, at), renamed


def sanity_notes(recipe: Recipe, name: str, old: PackageOutline, new: PackageOutline) -> Iterator[str]:
    """For the package `name`, which `recipe` has in the release that `new` describes."""
    paths, programs = _checked(recipe, "sanity_check_paths"), checked_programs(recipe)
    added = {script: target for script, target in new.scripts.items() if script not in old.scripts}
    for script in sorted(programs & old.scripts.keys() - new.scripts.keys()):
        renamed = [other for other, target in added.items() if target == old.scripts[script]]
        instead = f"it is now called {renamed[0]}" if renamed else f"new are {some_of([*added])}" if added else ""
        said = f"the sanity check of {recipe.path.name} needs {script}, which {name} no longer declares"
        yield f"{said}; {instead}" if instead else said
        added = {other: target for other, target in added.items() if other not in renamed}
    if programs & old.scripts.keys() and (unchecked := sorted(added.keys() - programs)):
        yield f"{name} now also installs {some_of(unchecked)}, which the sanity check of {recipe.path.name} leaves out"
    unusual = [path for path in paths if not _USUAL_PATH.match(path)]
    if unusual and old.backend and new.backend and old.backend != new.backend:
        change = f"{name} is now built by {new.backend}, and not by {old.backend}"
        yield f"{change}; see that it still installs {some_of(unusual)}, as the sanity check expects"


def _checked(recipe: Recipe, option: str) -> list[str]:
    return list(dict.fromkeys(text for part in recipe.parts for text in _texts(part, part.options.get(option))))


def _texts(part: Part, value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield part.templates.text(value)
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(part, item)
