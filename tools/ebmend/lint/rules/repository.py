"""Rules that need all recipes and patches of a repository."""

import contextlib
import functools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ebmend import fs
from ebmend.collection.users import possible_users
from ebmend.errors import EbmendError
from ebmend.lint.finding import Problem, Subject
from ebmend.lint.registry import rule
from ebmend.lint.scopes import REPOSITORY, LintedFiles
from ebmend.recipe.limits import MOST_BYTES
from ebmend.recipe.search import distinct


@rule("unused-patch", scope=REPOSITORY, warning="No recipe of the repository uses a patch.")
def unused_patches(files: LintedFiles) -> Iterator[Problem]:
    """Among the patches that were named, or are in a folder that was."""
    used = {path for record in files.recipes.values() for path in record.uses or ()}
    doubtful = [
        path
        for real, path in files.named_patches.items()
        if real not in used and "unused-patch" not in files.patches[path].ignored and files.counts("unused-patch", path)
    ]
    if not doubtful:
        return
    records = {os.path.abspath(path): record for path, record in files.recipes.items()}
    others = distinct(possible_users(doubtful, records))
    examined = files.examine([path for path in others if str(path) not in records])
    records |= {str(path): record for path, record in examined.items()}
    used.update(path for record in records.values() for path in record.uses or ())
    by_folder: dict[str, list[Path]] = {}
    for path in others:
        by_folder.setdefault(path.parent.name, []).append(path)

    @functools.cache
    def code_that_could_name(folder: str) -> bytes | None:
        """A recipe that cannot be read might use any patch, and another might name it in some other parameter."""
        neighbours = by_folder.get(folder, others)
        if not neighbours or any(records[str(path)].uses is None for path in neighbours):
            return None
        return _without_comments(neighbours)

    for patch in (patch for patch in doubtful if os.path.realpath(patch) not in used):
        code = code_that_could_name(folder if (folder := Path(os.path.abspath(patch)).parent.name) in by_folder else "")
        if code is not None and os.fsencode(patch.name) not in code:
            hint, subject = "add it to a recipe, or delete it", Subject("patch", patch.name)
            yield Problem("unused-patch", 1, "no recipe uses it", hint, subject=subject, path=patch)


def _without_comments(recipes: Iterable[Path]) -> bytes | None:
    """Their text, or None if one cannot be read."""
    with contextlib.suppress(EbmendError):
        return re.sub(rb"#.*", b"", b"\n".join(fs.read_bounded(path, MOST_BYTES, "recipe") for path in recipes))
    return None


@rule("identical-patch", scope=REPOSITORY, warning="Two patches of one piece of software make the same changes.")
def identical_patches(files: LintedFiles) -> Iterator[Problem]:
    """Other software cannot find a patch in this one's folder, so a copy there is no fault."""
    first_with: dict[tuple[str, str], Path] = {}
    for path, record in sorted(files.patches.items()):
        if record.changes and not path.is_symlink():
            first = first_with.setdefault((Path(os.path.abspath(path)).parent.name, record.changes), path)
            if first.name != path.name and "identical-patch" not in record.ignored:
                how = "the same bytes" if record.sha256 == files.patches[first].sha256 else "same hunks, other bytes"
                message = f"it makes the same changes as {first.name} ({how})"
                hint, subject = "let the recipes share one of them", Subject("patch", path.name)
                yield Problem("identical-patch", 1, message, hint, subject=subject, path=path)
