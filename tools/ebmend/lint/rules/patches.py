"""Rules about patch files, and about how a recipe lists them."""

import hashlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ebmend import fs
from ebmend.lint.finding import Problem, Subject
from ebmend.lint.registry import rule
from ebmend.lint.scopes import PATCH, RECIPE, LintedRecipe
from ebmend.recipe.model import PATCH_ENDINGS, Part, PatchEntry
from ebmend.recipe.search import FileFinder
from ebmend.wording import did_you_mean

if TYPE_CHECKING:
    from ebmend.patch.model import Patch


def digest_of_changes(patch: "Patch") -> str | None:
    """The same for patches that differ only in descriptions, dates and footers."""
    if patch.error or patch.unmodelled or not any(section.hunks for section in patch.sections):
        return None
    digest = hashlib.sha256()
    for section in patch.sections:
        name = section.new.path(1) or section.old.path(1) or section.label
        digest.update(repr((name, section.moves, section.new.mode, len(section.hunks))).encode())
        digest.update(b"".join(map(bytes, section.hunks)))
    return digest.hexdigest()[:32]


@rule("malformed-patch", scope=PATCH, error="GNU patch or eb would refuse a patch whatever the sources hold.")
@rule("dead-patch-section", scope=PATCH, warning="GNU patch silently ignores a part of a patch.")
@rule("undescribed-patch", scope=PATCH, warning="A patch does not say what it is for.", upstream=True)
def patch_text(patch: "Patch") -> Iterator[Problem]:
    if not patch.data:
        yield Problem("malformed-patch", 1, "it is empty", "make it again with `diff -u` or `git diff`")
        return
    if patch.error:
        yield Problem("malformed-patch", patch.error.line or 1, patch.error.message, patch.error.hint)
    for section in patch.sections:
        if section.is_binary:
            message = f"{section.label} is a binary change, which GNU patch cannot apply"
            yield Problem("malformed-patch", section.line, message, "copy the file with a (name, path) entry")
    # A patch whose live sections only create files takes its level from a dead one.
    needs_level = patch.only_creates_or_deletes
    for warning in patch.warnings:
        hint = warning.hint
        if warning.kind == "dead-section" and needs_level:
            hint = "eb takes the patch's level from this section, so give the level in the recipe before you remove it"
        yield Problem("dead-patch-section", warning.line or 1, warning.message, hint)
    if patch.sections and not patch.error and not patch.summary:
        hint = "start it with what it does and why, a link upstream, and the author"
        yield Problem("undescribed-patch", 1, "it has no description", hint, upstream=patch.data.startswith(b"--- "))


@rule("missing-patch", scope=RECIPE, error="A patch cannot be found.")
@rule("duplicate-patch", scope=RECIPE, error="A patch is listed twice.", fixes=True)
@rule("shadowed-patch", scope=RECIPE, warning="A patch hides another file of the same name.")
@rule("malformed-patch", scope=RECIPE)
def entries(linted: LintedRecipe) -> Iterator[Problem]:
    finder = linted.finder
    for part in [part for part in finder.recipe.parts if part.patches]:
        seen: dict[object, PatchEntry] = {}
        for entry in part.patches:
            first = seen.setdefault((entry.name, entry.parameter, entry.sourcepath, entry.copy, entry.opts), entry)
            subject = Subject("patch", entry.name)
            if first is entry:
                yield from (problem._replace(subject=subject) for problem in _entry(finder, part, entry))
                continue
            # With as many checksums as files, the repeat has its own to take with it.
            is_clear = first.level == entry.level and (
                entry.checksum == first.checksum or len(part.listed("checksums")) <= entry.slot
            )
            fix = (lambda p=part, e=entry: linted.part_editor(p).remove_patch(e)) if is_clear else None
            yield Problem(
                "duplicate-patch",
                entry.line,
                f"{entry.name} is listed already, on line {first.line}",
                None,
                fix,
                subject=subject,
            )


def _entry(finder: FileFinder, part: Part, entry: PatchEntry) -> Iterator[Problem]:
    found = [Path(place) for place in finder.found(part, entry)]
    if not found:
        if not entry.is_downloaded and "%(" not in entry.name:
            folders = {os.path.dirname(place) for place in finder.places(part, entry)}
            listed = {other.name for other in part.patches}
            names = {name for folder in folders for name in _patches_in(folder)} - listed
            hint = did_you_mean(entry.name, names) or f"it is not in {', '.join(finder.roots(entry.alt_location))}"
            if not entry.name.isascii() and sys.getfilesystemencoding() != "utf-8":
                hint = "its name cannot be spelled in this locale, by eb either; set LC_ALL=C.UTF-8, or rename it"
            yield Problem("missing-patch", entry.line, f"{entry.name} cannot be found", hint)
        return
    if entry.copy is None and entry.level is None and not entry.name.endswith(PATCH_ENDINGS):
        yield Problem("malformed-patch", entry.line, f"eb takes {entry.name} for no patch", "end its name in .patch")
    # A repository's patch is meant to replace the copy that came with EasyBuild.
    rivals = [path for path in found[1:] if not any(map(path.is_relative_to, finder.site.installed_recipes))]
    for other in rivals:
        if not os.path.samefile(other, found[0]) and fs.digest(other) != fs.digest(found[0]):
            message = f"eb takes {found[0]}, which hides a different {other}"
            yield Problem("shadowed-patch", entry.line, message, "remove or rename one of them")
            break


def _patches_in(folder: str) -> list[str]:
    try:
        return [name for name in os.listdir(folder) if ".patch" in name]
    except (OSError, ValueError):
        return []
