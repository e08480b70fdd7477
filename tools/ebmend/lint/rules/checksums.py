"""Checksums that are wrong, missing, or in another file's position."""

import contextlib
import functools
import hashlib
import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from ebmend.errors import EbmendError
from ebmend.lint.finding import Problem, Subject
from ebmend.lint.registry import rule
from ebmend.lint.rules.patches import digest_of_changes
from ebmend.lint.scopes import RECIPE, SOURCES, LintedRecipe, RecipeWithSources
from ebmend.recipe import checksums
from ebmend.recipe.model import PATCH_ENDINGS, FileEntry, Part, PatchEntry, Source
from ebmend.recipe.read import reread
from ebmend.recipe.search import FileFinder
from ebmend.recipe.spans import ListItem

Sums = Callable[[str], Any]
"""A file's checksum, by algorithm."""


@rule("wrong-checksum", scope=RECIPE, error="A checksum is not that of its file.", fixes=True)
@rule("missing-checksum", scope=RECIPE, warning="A source or patch has no checksum.", fixes=True, upstream=True)
@rule(
    "misplaced-checksum",
    scope=RECIPE,
    error="The checksums are not in the order of the files.",
    fixes=True,
    upstream=True,
)
def listed_checksums(linted: LintedRecipe) -> Iterator[Problem]:
    sums: dict[Path, Sums] = {}  # parts may share a patch
    for part in linted.recipe.parts:
        if (part.sources or part.patches) and not _is_plainly_sound(part, linted.finder):
            yield from _PartChecksums(linted, part, sums).problems()


@rule("wrong-checksum", scope=SOURCES)
def source_checksums(checked: RecipeWithSources) -> Iterator[Problem]:
    for source in checked.series.sources:
        if source.mismatch:
            message = (
                f"the checksum of {source.entry.name} is not that of {source.path or 'the download'}, {source.sha256}"
            )
            hint = "the file is damaged or upstream has changed it; find out which before you change the checksum"
            yield Problem(
                "wrong-checksum", source.entry.line, message, hint, subject=Subject("source", source.entry.name)
            )


def _is_plainly_sound(part: Part, finder: FileFinder) -> bool:
    """Whether it has no patch, and one SHA-256 for each source, as most have. No more can be said without the files."""
    listed = part.options.get("checksums")
    if part.patches or type(listed) is not list or len(listed) != len(part.sources) or finder.site.json_checksums_first:
        return False
    for source in part.sources:
        value = source.checksum.get(source.filename) if type(source.checksum) is dict else source.checksum
        if type(value) is not str or len(value) != 64:
            return False
    return True


class _PartChecksums:
    def __init__(self, linted: LintedRecipe, part: Part, known: dict[Path, Sums]) -> None:
        """`known` has the sums of the recipe's patches so far, and is added to."""
        self.finder = finder = linted.finder
        self.part = part
        self.vocabulary = linted.vocabulary
        self.editor = functools.partial(linted.part_editor, part)
        self.files = {entry.slot: entry for entry in part.files}
        self.last = max(self.files, default=0)
        self.written = part.options.get("checksums")
        self.listed = part.listed("checksums")
        self.paths = {entry.slot: path for entry in part.patches if (path := finder.find(part, entry))}
        self.sums = {slot: known.setdefault(path, checksums.sums_of(path)) for slot, path in self.paths.items()}

    def line(self, slot: int, default: int) -> int:
        return self.finder.recipe.document.line_of(self.written, slot, default) if slot < len(self.listed) else default

    def is_own(self, slot: int) -> bool:
        """Whether the file is a patch that is kept in a repository, so that its content is the maintainer's word."""
        return slot in self.paths and not self.files[slot].is_url and not self.finder.is_download(self.paths[slot])

    def problems(self) -> Iterator[Problem]:
        if any("%(" in entry.name for entry in self.files.values()):  # only the easyblock knows the name
            return
        if misplaced := self.misplaced():
            yield misplaced
            return
        lacking = []
        for entry in self.files.values():
            if (checksum := self.finder.checksum(entry)) is not None:
                yield from (p._replace(subject=_subject(entry)) for p in self.wrong(entry, checksum))
            # A None that is written out is meant, and an archive made from git is not always the same.
            elif entry.slot >= len(self.listed) and not (isinstance(entry, Source) and entry.git_config):
                lacking.append(entry)
        if lacking:
            yield self.missing(lacking)

    def missing(self, lacking: list[FileEntry]) -> Problem:
        entry = next((e for e in lacking if e.slot == len(self.listed) and self.is_own(e.slot)), lacking[0])
        fix = None
        if isinstance(entry, PatchEntry) and entry.slot == len(self.listed) > 0 and self.is_own(entry.slot):
            fix = self.setting(entry)
        others = f" (and {len(lacking) - 1} more of the recipe's files)" if len(lacking) > 1 else ""
        hint = None if fix else "eb --inject-checksums adds them"
        return Problem(
            "missing-checksum", entry.line, f"{entry.name} has no checksum{others}", hint, fix, subject=_subject(entry)
        )

    def setting(self, entry: PatchEntry) -> Callable[[], str]:
        return lambda: self.editor().set_checksum(entry, self.sums[entry.slot]("sha256"))

    def wrong(self, entry: FileEntry, checksum: Any) -> Iterator[Problem]:
        try:
            # With no file at hand, this still finds a checksum that no file could match.
            if checksums.holds(checksum, entry.filename, self.sums.get(entry.slot, lambda _: None)):
                return
        except checksums.BadChecksum as error:
            yield Problem("wrong-checksum", self.line(entry.slot, entry.line), f"{entry.name}: {error}")
            return
        if entry.slot not in self.paths or not isinstance(entry, PatchEntry):
            return
        path, stated = self.paths[entry.slot], checksums.values(checksum, entry.filename)
        message = f"the checksum of {entry.name} is not that of the file, {self.sums[entry.slot]('sha256')}"
        line = self.line(entry.slot, entry.line)
        if not self.is_own(entry.slot):
            yield Problem(
                "wrong-checksum", line, message, "it was downloaded; find out why it changed before you trust it"
            )
            return
        if _differs_only_in_form(path, checksums.sha256_of(checksum, entry.filename)):
            message += " (same hunks, other bytes)"
        # A bare checksum in a list of the wrong length may be another file's.
        is_its_own = isinstance(checksum, dict) or len(self.listed) == self.last + 1
        can_fix = is_its_own and entry.checksum is not None and [algorithm for algorithm, _ in stated] == ["sha256"]
        hint = "if the patch was edited on purpose, " + ("`ebmend lint --fix` updates it" if can_fix else "update it")
        fix = self.setting(entry) if can_fix else None
        yield Problem("wrong-checksum", line, message, hint, fix, edited_patch=os.path.realpath(path))

    def names_at(self, position: int) -> Collection[object]:
        """The files that a checksum in the form of a dict is for."""
        return {self.part.templates.text(key) if isinstance(key, str) else key for key in self.listed[position]}

    def is_for(self, position: int, slot: int) -> bool:
        """Whether the checksum at a position is provably that of the file in a slot."""
        checksum, name = self.listed[position], self.files[slot].filename
        if isinstance(checksum, dict):
            return name in checksum or name in self.names_at(position)
        return slot in self.sums and ("sha256", self.sums[slot]("sha256")) in checksums.values(checksum, name)

    @functools.cached_property
    def slots_by_sha256(self) -> dict[str, int]:
        return {sums("sha256"): slot for slot, sums in reversed(self.sums.items())}

    def owner(self, position: int) -> int | None:
        """The first slot whose file the checksum at a position is provably for."""
        checksum = self.listed[position]
        if isinstance(checksum, dict):
            names = self.names_at(position)
            return next((slot for slot, entry in self.files.items() if entry.filename in names), None)
        if not self.sums:
            return None
        stated = (str(value) for algorithm, value in checksums.values(checksum, "") if algorithm == "sha256")
        return min((self.slots_by_sha256[value] for value in stated if value in self.slots_by_sha256), default=None)

    def misplaced(self) -> Problem | None:
        for position, checksum in enumerate(self.listed):
            if position in self.files and self.is_for(position, position):
                continue
            is_bare, owner = not isinstance(checksum, dict), self.owner(position)
            if is_bare and owner is None and position <= self.last:
                continue
            line = self.line(position, self.part.line)
            if position > self.last:
                if self.part.kind == "main" and (not self.part.sources or self.part.easyblock.parameters is None):
                    return None  # a bundle's, or an unknown easyblock's, which may add files
                named = f", here one for {', '.join(map(str, checksum))}" if not is_bare else ""
                message = f"there are {len(self.listed)} checksums for {len(self.files)} files{named}"
                fix = self.realigning(position, None) if self.is_stale(position) else None
                return Problem("misplaced-checksum", line, message, "remove the one that is left over", fix, "warning")
            if position in self.files:
                other = self.files[owner].name if owner is not None else ", ".join(map(str, checksum))
                message = (
                    f"checksum {position + 1} is for {other}, but file {position + 1} is {self.files[position].name}"
                )
                hint = "checksums go by position: the sources, then the patches"
                return Problem("misplaced-checksum", line, message, hint, self.mending(position, owner))
        return None

    def is_stale(self, position: int) -> bool:
        """Whether it is the checksum of a patch that is no longer listed."""
        checksum = self.listed[position]
        names_patches = isinstance(checksum, dict) and all(str(name).endswith(PATCH_ENDINGS) for name in checksum)
        return names_patches and self.owner(position) is None

    def mending(self, position: int, owner: int | None) -> Callable[[], str] | None:
        """One step towards the right order. Later steps follow when the recipe is linted again."""
        if self.is_stale(position):
            return self.realigning(position, None)
        later = next((at for at in range(position + 1, len(self.listed)) if self.is_for(at, position)), None)
        if later is not None:
            return self.realigning(later, position)
        if owner is not None and owner > position and self.is_own(position) and len(self.listed) <= self.last:
            return self.realigning(None, position)
        if owner is not None and owner > position and len(self.listed) == self.last + 1:
            return self.realigning(position, owner)
        return None

    def realigning(self, source: int | None, target: int | None) -> Callable[[], str]:
        """Take a checksum out, put one in, or both."""

        def fix() -> str:
            editor, expected, edits = self.editor(), list(self.listed), []
            lists = editor.lists("checksums")
            if len(lists) == 1 and len(brackets := lists[0]) == len(self.listed):
                name = "" if target is None else self.files[target].filename
                if source is None:
                    item, value = editor.checksum_item(name, self.sums[target or 0]("sha256"))
                else:
                    value = expected.pop(source)
                    item = ListItem([brackets.source(source)], None if isinstance(value, dict) else name)
                    edits += brackets.remove(source, name)
                if target is not None:
                    expected.insert(target, value)
                    edits += brackets.insert(target + (source is not None and source < target), item)
                text = editor.spans.edited(edits)
                if (
                    reread(editor.recipe, text, self.vocabulary).parts[editor.number].options.get("checksums")
                    == expected
                ):
                    return text
            from ebmend.recipe.editor import CannotEditError

            raise CannotEditError(f"{editor.recipe.path}: the checksums are computed", "put them in order by hand")

        return fix


def _subject(entry: FileEntry) -> Subject:
    return Subject("source" if isinstance(entry, Source) else "patch", entry.name)


def _differs_only_in_form(path: Path, sha256: str | None) -> bool:
    """Whether git has the patch that the checksum is for, with the same hunks as the file."""
    from ebmend import vcs
    from ebmend.patch.parse import parse_patch

    if any((folder / ".git").exists() for folder in path.parents):
        with contextlib.suppress(EbmendError, OSError):
            old = vcs.committed(path)
            if hashlib.sha256(old).hexdigest() == sha256:
                changes = [digest_of_changes(parse_patch(data)) for data in (old, path.read_bytes())]
                return changes[0] is not None and changes[0] == changes[1]
    return False
