"""Apply one section: choose its file, place its hunks, and say what changes."""

import os
import posixpath
import stat
from dataclasses import dataclass, field

from ebmend.patch.effort import WorkBudget
from ebmend.patch.model import Hunk, Section
from ebmend.patch.nearest import nearest
from ebmend.patch.place import HunkPlacer, Placement
from ebmend.patch.result import HunkResult
from ebmend.patch.text import MOST_SPLIT
from ebmend.patch.tree import LONGEST_NAME, Tree, TreeEntry
from ebmend.patch.warning import PatchWarning

_MOST_EXPLAINED = 10  # failed hunks of one file that get a search for the nearest place
_VENDORED = {"third_party", "third-party", "thirdparty", "3rdparty", "external", "extern", "submodules", "deps"}


@dataclass(slots=True)
class SectionResult:
    """The changes that one section of a patch makes, or why it does not apply."""

    changes: dict[str, TreeEntry | None] = field(default_factory=dict)
    hunks: list[HunkResult] = field(default_factory=list)
    problem: PatchWarning | None = None
    already_applied: bool = False

    @property
    def failed(self) -> bool:
        return self.problem is not None or any(hunk.status != "applied" for hunk in self.hunks)


class _Refusal(Exception):
    def __init__(self, message: str, hint: str | None = None, *, kind: str = "problem", done: bool = False) -> None:
        super().__init__(message)
        self.message, self.hint, self.kind, self.done = message, hint, kind, done


class SectionApplier:
    """Applies one section of a patch to a tree."""

    def __init__(
        self, section: Section, tree: Tree, folder: str, level: int, most_fuzz: int, effort: WorkBudget, explain: bool
    ) -> None:
        self.section, self.tree, self.folder, self.level = section, tree, folder, level
        self.most_fuzz, self.effort, self.explain = most_fuzz, effort, explain
        names = [name for side in (section.old, section.new) if (name := side.path(level))]
        self._names = names or list(filter(None, [section.index.path(level)]))
        self._paths: dict[str, str | None] = {}

    def run(self) -> SectionResult:
        """Apply the section. A section that cannot be applied gives a result with a problem."""
        try:
            return self._run()
        except _Refusal as refusal:
            problem = PatchWarning(refusal.message, refusal.hint, self.section.line, refusal.kind)
            return SectionResult(problem=problem, already_applied=refusal.done)

    def _may_explain(self) -> bool:
        return self.explain and self.effort.may_explain()

    def path(self, name: str) -> str | None:
        """Where a name leads, if GNU patch would go there."""
        if name not in self._paths:
            self._paths[name] = None if ".." in name.split("/") else self.tree.resolve(name, self.folder, confine=True)
        return self._paths[name]

    def entry(self, name: str) -> TreeEntry | None:
        """What the tree has under a name that the patch uses, or None."""
        path = self.path(name)
        return None if path is None else self.tree.entry(path)

    def _choose(self) -> str:
        """The name to read: the shortest of those that exist, or for a new file the one with the fewest new folders."""
        names = self._names
        if not names:
            raise _Refusal(f"at level {self.level} nothing is left of the name {self.section.label}", kind="no-file")
        usable = [name for name in names if self.path(name) is not None]
        if not usable:
            raise _Refusal(f"{names[-1]} does not stay inside the sources, so GNU patch refuses it", "use another name")
        if existing := [name for name in usable if self.entry(name)]:
            return _shortest(existing)
        if self.section.new.state(self.level) and not self._only_toggles_empty_file(exists=False):
            raise _Refusal(f"{names[-1]}, which the patch deletes, is not in the sources", kind="no-file", done=True)
        if not self.section.old.state(self.level):
            name = names[0 if self.section.moves else -1]
            hint = missing_file_hint(name, self.tree, self.folder) if self._may_explain() else None
            raise _Refusal(f"{name} is not in the sources", hint, kind="no-file")
        if len({*usable}) == 1:
            return usable[0]
        new_folders = {name: self._count_new_folders(name) for name in usable}
        fewest = [name for name in usable if new_folders[name] == min(new_folders.values())]
        return _shortest(fewest)

    def _count_new_folders(self, name: str) -> int:
        count = 0
        while (name := posixpath.dirname(name)) and self.tree.kind(name, self.folder) != "folder":
            count += 1
        return count

    def _only_toggles_empty_file(self, *, exists: bool) -> bool:
        states = self.section.old.state(self.level), self.section.new.state(self.level)
        return states == (("empty", "absent") if exists else ("absent", "empty"))

    def _run(self) -> SectionResult:
        section = self.section
        if section.is_binary:
            hint: str | None = "take it out of the patch, and copy the file with a (name, path) entry"
            raise _Refusal(f"{section.label} is a binary change, which GNU patch cannot apply", hint, kind="binary")
        # Each folder of a name is looked up, or kept, under its whole path.
        self.effort.open(sum(len(name) * name.count("/") for name in self._names))
        name = self._choose()
        source, entry = self.path(name) or "", self.entry(name)
        mode = section.old.mode or section.new.mode or stat.S_IFREG
        kind = "link" if stat.S_ISLNK(mode) else "file"
        if not (stat.S_ISLNK(mode) or stat.S_IFMT(mode) in (0, stat.S_IFREG)):
            raise _Refusal(f"{name} is a git submodule, which GNU patch cannot change", "take it out of the patch")
        if entry and entry.kind != kind:
            hint = "patch the file that the link leads to" if entry.kind == "link" else None
            raise _Refusal(f"{name} is a {entry.kind} and not a {kind}, so GNU patch refuses it", hint)
        target = self._target(source)
        if any(len(part) > LONGEST_NAME for part in os.fsencode(target).split(b"/")):
            raise _Refusal(f"{target[:60]}... has a name of more than {LONGEST_NAME} bytes", "use a shorter name")
        data = self.tree.read(source) if entry else b""
        self.effort.open(len(data))
        before, after = section.old.state(self.level), section.new.state(self.level)
        if data and before == "absent":
            same = data == b"".join(line for hunk in section.hunks for line in hunk.new)
            raise _Refusal(f"{name}, which the patch creates, is already there", done=same)
        if entry and not data and after and not self._only_toggles_empty_file(exists=True):
            raise _Refusal(f"{name}, which the patch empties, is already empty", done=True)

        result, data = self._edit(name, data)
        if result.failed:
            return result
        if after == "absent" and data:
            raise _Refusal(f"{name}, which the patch deletes, has more in it than the patch expects")
        if section.moves == "rename" and source != target:
            result.changes[source] = None
        if not data and (after == "absent" or kind == "link"):
            result.changes[target] = None
        elif kind == "link":
            if b"\0" in data:
                raise _Refusal(f"the target of the link {name} holds a NUL byte")
            result.changes[target] = TreeEntry("link", None, data)
        else:
            sets_mode = section.new.mode and section.new.mode != section.old.mode
            permissions = (section.new.mode or 0) & 0o777 if sets_mode else entry.mode if entry else None
            result.changes[target] = TreeEntry("file", permissions, data)
        return result

    def _target(self, source: str) -> str:
        if not self.section.moves:
            return source
        paths = [self.path(name) for name in self._names]
        if len(paths) < 2 or paths[0] is None or paths[1] is None:
            raise _Refusal(f"a {self.section.moves} needs two names that are inside the sources")
        if (entry := self.tree.entry(paths[1])) and entry.kind == "folder":
            raise _Refusal(f"{paths[1]} is a folder, so no file can take its name")
        return paths[1]

    def _edit(self, name: str, data: bytes) -> tuple[SectionResult, bytes]:
        hunks = self.section.hunks
        editor, result = HunkPlacer(data, self.effort), SectionResult()
        first, looks_reversed = self._place_first(editor, hunks[0]) if hunks else (None, False)
        if looks_reversed:
            return self._reversed(name, data), data
        failures = 0
        for number, hunk in enumerate(hunks, 1):
            placement = first if number == 1 else self._place(editor, hunk)
            if placement and editor.apply(hunk, placement):
                where = placement.line, placement.offset, placement.fuzz
                result.hunks.append(HunkResult(name, number, "applied", *where, patch_line=hunk.line))
            else:
                failures += 1
                result.hunks.append(self._failure(name, number, hunk, editor, failures <= _MOST_EXPLAINED))
                if failures > _MOST_EXPLAINED * 10:  # each one costs a search of the whole file
                    break
        return result, editor.result()

    def _place(self, editor: HunkPlacer, hunk: Hunk) -> Placement | None:
        return next(filter(None, (editor.locate(hunk, fuzz) for fuzz in editor.fuzz_steps(hunk, self.most_fuzz))), None)

    def _place_first(self, editor: HunkPlacer, first: Hunk) -> tuple[Placement | None, bool]:
        """Also whether the hunk fits backwards with less fuzz than it needs forwards. GNU patch then skips the file."""
        for fuzz in editor.fuzz_steps(first, self.most_fuzz):
            if placement := editor.locate(first, fuzz):
                return placement, False
            if editor.locate(first.undone, fuzz):
                return None, True
        return None, False

    def _reversed(self, name: str, data: bytes) -> SectionResult:
        editor, result = HunkPlacer(data, self.effort), SectionResult()
        for number, hunk in enumerate(self.section.hunks[: _MOST_EXPLAINED * 10], 1):
            if number > 1 and not editor.locate(hunk.undone, 0) and (placement := editor.locate(hunk, 0)):
                result.hunks.append(HunkResult(name, number, "applied", placement.line, placement.offset, 0, hunk.line))
            else:
                result.hunks.append(self._failure(name, number, hunk, editor, number <= _MOST_EXPLAINED))
        result.already_applied = all(hunk.status == "already-applied" for hunk in result.hunks)
        if not result.already_applied:
            message = f"GNU patch skips {name}, as its first hunk looks reversed or already applied"
            result.problem = PatchWarning(message, None, self.section.line, "reversed")
        return result

    def _failure(self, name: str, number: int, hunk: Hunk, editor: HunkPlacer, explain: bool) -> HunkResult:
        if hunk.new and (placement := editor.locate(hunk.undone, 0)):
            return HunkResult(name, number, "already-applied", placement.line, patch_line=hunk.line)
        explain = explain and editor.text.length <= MOST_SPLIT and self._may_explain()
        place = nearest(hunk, editor.text.lines) if explain else None
        return HunkResult(name, number, "failed", hunk.old_start, patch_line=hunk.line, nearest=place)


def _shortest(names: list[str]) -> str:
    """The name with the fewest folders, then the shortest base name, then the shortest in all."""
    sizes = [(name.count("/"), len(posixpath.basename(name)), len(name)) for name in names]
    if sizes[-1] < sizes[0] and any(new > old for old, new in zip(sizes[0], sizes[-1], strict=True)):
        # GNU patch takes the second name only if it is the shorter by every measure.
        raise _Refusal(f"GNU patch cannot choose between {' and '.join(names)}", "use one name in both header lines")
    return names[sizes.index(min(sizes))]


def missing_file_hint(name: str, tree: Tree, folder: str) -> str | None:
    """Guess why a file is not in the sources."""
    parent = posixpath.dirname(name)
    if _VENDORED & set(parent.lower().split("/")) and tree.kind(parent, folder) is None:
        return "the archive may lack its git submodules"
    others = [path for path in tree.files.named(posixpath.basename(name)) if tree.entry(path)]
    if 0 < len(others) <= 3:
        return "it may have moved to " + " or ".join(posixpath.relpath(f"/{path}", f"/{folder}") for path in others)
    if _VENDORED & set(parent.lower().split("/")):
        return "the archive may lack its git submodules"
    return None
