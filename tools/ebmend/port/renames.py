"""Files that a patch renames."""

import os
from collections.abc import Mapping

from ebmend.patch.model import Patch
from ebmend.patch.result import ApplyResult
from ebmend.patch.tree import Tree, TreeEntry
from ebmend.patch.write import diff_hunks, diff_trees, git_mode


def renames_in(patch: Patch, outcome: ApplyResult) -> dict[str, str]:
    """The new name for each old one."""
    effect, level = outcome.tree.changes, outcome.level or 0
    pairs = ((section.old.path(level), section.new.path(level)) for section in patch.sections if section.moves)
    return {old: new for old, new in pairs if old and new and effect.get(old, True) is None and effect.get(new)}


def diff_with_renames(tree: Tree, files: Mapping[str, TreeEntry | None], renames: Mapping[str, str]) -> bytes:
    """A rename whose names would need quoting, or that also changes the mode, is a deletion and a new file."""
    rest, sections = dict(files), []
    for old, new in renames.items():
        before, after = tree.entry(old), files[new]
        is_plain = all(char.isprintable() and char not in ' "\\' for char in old + new)
        if is_plain and before and after and git_mode(before) == git_mode(after):
            del rest[old], rest[new]
            hunks = diff_hunks(tree.read(old), after.data or b"")
            heading = f"diff --git a/{old} b/{new}\nrename from {old}\nrename to {new}\n"
            sections.append(os.fsencode(heading + f"--- a/{old}\n+++ b/{new}\n" * bool(hunks)) + hunks)
    return diff_trees(tree, tree.changed(rest)) + b"".join(sections)
