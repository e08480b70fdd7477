"""Make a patch that turns one tree into another, keeping what can be kept of the patch that it replaces.

Whatever is made is applied as eb would apply it, and counts only if that gives exactly the tree that was asked for.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from ebmend.errors import EbmendError
from ebmend.patch.apply import ApplyOptions
from ebmend.patch.parse import MOST_BYTES, parse_patch
from ebmend.patch.result import ApplyResult
from ebmend.patch.tree import Tree
from ebmend.series.attempt import attempt
from ebmend.series.editing.diffs import DiffStyle, hunks_between, relocated, with_old_hunks
from ebmend.series.editing.files import Difference, difference, file_at, is_binary
from ebmend.series.editing.listed import LoadedPatch
from ebmend.series.editing.sections import PatchPiece, split_sections
from ebmend.wording import some_of

_BLOB_IDS = re.compile(rb"^index [0-9a-f]+\.\.[0-9a-f]+( 100\d+)?\r?\n", re.M)


class RewrittenPatch(NamedTuple):
    """The new text of a patch, and its level."""

    data: bytes
    level: int | None
    """What its entry must say. None where eb's guess will do."""


class RewriteGoal(NamedTuple):
    """What a patch is to do."""

    before: Tree
    after: Tree
    folder: str
    """Where it is applied."""
    title: str
    """How to speak of it in an error."""

    def is_met_by(self, outcome: ApplyResult) -> bool:
        """Whether a patch applied, and gave exactly the files that are wanted."""
        return outcome.applied and not difference(outcome.tree, self.after)

    def changes(self) -> Difference:
        """The files that the patch must change. Raises an error for one outside its folder."""
        changes = difference(self.before, self.after)
        if outside := [path for path in changes if self.folder and not path.startswith(self.folder + "/")]:
            message = f"{self.title} changes {some_of(outside)}, but its patch is applied in {self.folder}"
            raise EbmendError(message, "move that change to a commit of its own")
        # GNU patch removes files last, so the old name would still be in the way.
        for path, entry in changes.items():
            if entry and (old := self.before.entry(path)) and old.kind == "folder":
                raise EbmendError(f"{self.title} puts a file in the place of the folder {path}", "give it another name")
            parents = map(str, PurePosixPath(path).parents if entry else ())
            if file := next((parent for parent in parents if parent in changes), None):
                hint = "that takes two commits: one to remove the file, and one to add the folder"
                raise EbmendError(f"{self.title} puts a folder in the place of the file {file}", hint)
        return changes

    def refuse_binary(self, changes: Difference, tree: Tree) -> None:
        """Raise an error if one of the changes is to a binary file's content."""
        pairs = {path: (file_at(tree, path), new) for path, new in changes.items()}
        binary = [
            path
            for path, (old, new) in pairs.items()
            if (is_binary(old) or is_binary(new)) and not (old and new and old.data == new.data)
        ]
        if binary:
            hint = "take it out of the commit, and have the recipe copy it with a (name, path) entry"
            raise EbmendError(
                f"{self.title} changes the binary file {some_of(binary)}, which a patch cannot hold", hint
            )

    def first_met(
        self, candidates: Iterable[bytes], levels: Iterable[int | None], opts: str, *, exact: bool
    ) -> RewrittenPatch:
        """With `exact`, the patch must apply with no offset or fuzz."""
        levels = list(dict.fromkeys(levels))
        for data in candidates:
            if len(data) > MOST_BYTES:
                raise EbmendError(f"the patch for {self.title} is larger than {MOST_BYTES >> 20} MiB", "split it")
            patch = parse_patch(data)
            for level in levels:
                outcome = attempt(patch, self.before, ApplyOptions(self.folder, level), opts)
                is_luck = any(warning.kind == "no-file" for warning in outcome.warnings) and level != levels[-1]
                if self.is_met_by(outcome) and (outcome.verdict == "clean" or not exact) and not is_luck:
                    return RewrittenPatch(data, level)
        raise EbmendError(
            f"found no patch with which GNU patch gives exactly the files of {self.title}, so nothing was written",
            f"the entry's options, {opts}, may be in the way" if opts else "split it into simpler changes",
        )


def create(goal: RewriteGoal, header: bytes) -> RewrittenPatch:
    """Write a new patch that meets the goal."""
    changes = goal.changes()
    goal.refuse_binary(changes, goal.before)
    return goal.first_met([header + DiffStyle(goal.folder).sections(goal.before, changes)], [None, 1], "", exact=True)


def with_header(goal: RewriteGoal, item: LoadedPatch, outcome: ApplyResult, header: bytes) -> RewrittenPatch:
    """Give a patch another header. `outcome` is that of the patch as it is, which meets the goal."""
    assert item.patch
    data = header + item.patch.data[len(item.patch.header) :]
    return goal.first_met([data], [item.entry.level, outcome.level], item.entry.opts, exact=False)


def rewrite(goal: RewriteGoal, item: LoadedPatch, outcome: ApplyResult, header: bytes) -> RewrittenPatch:
    """Change a patch as little as meets the goal. `outcome` is that of the patch as it is."""
    assert item.patch
    patch, changes, level = item.patch, goal.changes(), item.level_meant(outcome, goal.before, goal.folder)
    goal.refuse_binary(difference(outcome.tree, goal.after, changes), outcome.tree)
    style = DiffStyle.of(patch, goal.folder, level)
    if patch.error and header == patch.data:  # what could not be read is no description
        header = b""

    def candidates() -> Iterator[bytes]:
        prose = header
        if parts := split_sections(patch):
            yield header + _SectionRewriter(goal, style, level, item.entry.opts).body(parts[0]) + parts[1]
            prose += b"".join(piece.prose for piece in parts[0] if piece.prose.strip())
        yield prose + style.sections(goal.before, changes)
        if item.entry.opts:  # they may hold -R
            yield prose + style.sections(goal.after, difference(goal.after, goal.before))

    return goal.first_met(candidates(), [item.entry.level, level], item.entry.opts, exact=True)


class _SectionRewriter(NamedTuple):
    """Works section by section, so that the text between them stays, and so do those that are still right."""

    goal: RewriteGoal
    style: DiffStyle
    level: int
    opts: str

    def apply(self, text: bytes, tree: Tree) -> ApplyResult:
        return attempt(parse_patch(text), tree, ApplyOptions(self.goal.folder, self.level), self.opts)

    def body(self, pieces: list[PatchPiece]) -> bytes:
        goal, tree = self.goal, self.goal.before
        last: dict[str, PatchPiece] = {}
        for piece in pieces:
            last |= dict.fromkeys(piece.paths(tree, goal.folder, self.level), piece)
            tree = self.apply(piece.text, tree).tree
        wrong, wanted = difference(tree, goal.after), difference(goal.before, goal.after)

        texts, tree = [], goal.before
        for piece in pieces:
            paths = piece.paths(tree, goal.folder, self.level)
            paths = paths if piece.section.moves else paths[:1]
            if not any(path in wrong and (last.get(path) is piece or path not in wanted) for path in paths):
                text, after = self.made_exact(piece, tree)
            else:
                changes = difference(tree, goal.after, [path for path in paths if last.get(path) is piece])
                text, after = self.made_anew(piece, tree, changes), tree.changed(changes)
            texts += [piece.prose, text if text[-1:] in (b"", b"\n") else text + b"\n"]
            tree = after
        return b"".join(texts) + self.style.sections(tree, difference(tree, goal.after))

    def made_exact(self, piece: PatchPiece, tree: Tree) -> tuple[bytes, Tree]:
        outcome = self.apply(piece.text, tree)
        if outcome.verdict == "clean" or not outcome.applied:
            return piece.text if outcome.applied else b"", outcome.tree
        hunks, paths = piece.section.hunks, piece.paths(tree, self.goal.folder, self.level)
        if paths and (entry := file_at(tree, paths[0])) and len(hunks) == len(outcome.hunks):
            places = [hunk.old_start + result.offset for hunk, result in zip(hunks, outcome.hunks, strict=True)]
            text = piece.heading + relocated(piece.hunks, hunks, places, entry.data or b"")
            again = self.apply(text, tree)
            if again.verdict == "clean" and not difference(again.tree, outcome.tree):
                return text, outcome.tree
        return self.made_anew(piece, tree, difference(tree, outcome.tree)), outcome.tree

    def made_anew(self, piece: PatchPiece, tree: Tree, changes: Difference) -> bytes:
        if len(changes) == 1 and piece.hunks:
            [(path, new)] = changes.items()
            old = file_at(tree, path)
            data = old.data or b"" if old else b""
            fresh = hunks_between(data, new.data or b"" if new else b"")
            for hunks in (with_old_hunks(fresh, piece.hunks, data), fresh) if fresh else ():
                text = _BLOB_IDS.sub(b"", piece.heading) + hunks
                outcome = self.apply(text, tree)
                if outcome.verdict == "clean" and difference(tree, outcome.tree) == changes:
                    return text
        return self.style.sections(tree, changes)
