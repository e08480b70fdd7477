"""EasyBuild's guess at a patch's `-p` level, and what to say when it goes wrong."""

from typing import NamedTuple

from ebmend.errors import EbmendError
from ebmend.patch.model import Patch, level_names_in
from ebmend.patch.section import missing_file_hint
from ebmend.patch.tree import LONGEST_PATH, Tree
from ebmend.patch.warning import PatchWarning

_MOST_LEVELS = 100
_MOST_STEPS = 1_000_000


class LevelGuess(NamedTuple):
    """The level that eb would guess for a patch."""

    level: int
    name: str
    """The `+++` name that decided it."""


def guess_level(patch: Patch, tree: Tree, folder: str) -> LevelGuess | None:
    """The first `+++` name that is a file once some folders are stripped decides, at the lowest such level."""
    steps = 0
    for name in dict.fromkeys(patch.level_names):
        parts = name.split("/") if len(name) <= LONGEST_PATH else []
        for level in range(min(len(parts), _MOST_LEVELS)):
            if (steps := steps + len(parts) - level) > _MOST_STEPS:
                message = f"guessing its level takes more than the limit of {_MOST_STEPS:,} steps through folders"
                raise EbmendError(message, "give the level")
            if parts[-1] and tree.kind("/".join(filter(None, parts[level:])), folder) == "file":
                return LevelGuess(level, name)
    return None


def intended_level(name: str, tree: Tree, folder: str) -> int:
    """The level that the author most likely meant for a file that is not there."""
    parts = name.split("/")[:_MOST_LEVELS]
    if len(parts) > 1 and parts[0] in ("a", "b"):
        return 1
    inside = (level for level, part in enumerate(parts[:-1]) if part.strip(".") and tree.kind(part, folder) == "folder")
    return next(inside, min(1, len(parts) - 1))


def wrong_guess(patch: Patch, guess: LevelGuess, tree: Tree, folder: str) -> PatchWarning | None:
    """Say so if the guess rests on the description, or on another file that happens to have the same name."""
    if guess.name in level_names_in(patch.header):
        message = f"eb takes level {guess.level} from `+++ {guess.name}` in the description"
        return PatchWarning(message, "reword that line, or give the level in the recipe", kind="level")
    parts = guess.name.split("/")
    level = intended_level(guess.name, tree, folder)
    if level >= guess.level or tree.kind(parts[level], folder) != "folder":
        return None
    meant, taken = "/".join(parts[level:]), "/".join(parts[guess.level :])
    message = f"{meant} is not in the sources, so eb would try ./{taken} instead"
    return PatchWarning(message, missing_file_hint(meant, tree, folder), kind="no-file")


def no_level(patch: Patch, tree: Tree, folder: str) -> PatchWarning:
    """Why no level can be guessed."""
    if patch.sections and patch.only_creates_or_deletes:
        return PatchWarning("eb cannot guess the level of a patch that only creates or deletes files", kind="no-level")
    if not patch.level_names:
        return PatchWarning("eb guesses the level from `+++` lines, and this patch has none", kind="no-level")
    names = [section.label for section in patch.sections if not section.old.state(0)] or patch.level_names
    name = "/".join(names[0].split("/")[intended_level(names[0], tree, folder) :])
    if tree.kind(name, folder) == "file":
        why = (
            f"cuts the name {name} at its space or quote"
            if name.isascii() or " " in name
            else f"misreads the name {name}"
        )
        return PatchWarning(f"eb {why}, so it finds no level", kind="no-level")
    others = f", nor {'is the other file' if len(names) == 2 else f'are the {len(names) - 1} other files'}" * (
        len(names) > 1
    )
    message = f"{name} is not in the sources{others}, so eb finds no level"
    return PatchWarning(message, missing_file_hint(name, tree, folder), kind="no-level")
