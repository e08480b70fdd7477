"""What a patch's changes come to in the new sources, with every merged file verified."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ebmend.patch.tree import TreeEntry
from ebmend.port import suspects
from ebmend.port.changes import ChangeOutcome, LineChange, applied, changes_between
from ebmend.port.document import C_LIKE, FileVersion
from ebmend.port.follow import ChangeFollower
from ebmend.port.model import Versions
from ebmend.port.release import ReleaseView, document

ChangeOutcomes = Sequence[tuple[LineChange, ChangeOutcome]]

_VERSION = re.compile(r"[\w.+-]+", re.A)
_MARKS = [
    (re.compile(opening), re.compile(closing))
    for opening, closing in ((r"[([{]", r"[)\]}]"), (r"/\*", r"\*/"), (r"# *if", r"# *endif"))
]


class PortPlan:
    """Follows each change of one patch into the new sources, and assembles the files that result."""

    def __init__(
        self,
        effect: Mapping[str, TreeEntry | None],
        renames: Mapping[str, str],
        old: ReleaseView,
        new: ReleaseView,
        versions: Versions,
    ) -> None:
        """`effect` is what the patch makes of the old sources."""
        renames = {path: name for path, name in renames.items() if old.file(path) and not old.tree.entry(name)}
        names = set(renames.values())
        effect = {path: effect[renames.get(path, path)] for path in effect if path not in names}
        self._old, self._new, self._effect, self._versions = old, new, effect, versions
        self.outcomes: list[tuple[LineChange, ChangeOutcome]] = []
        self.files: dict[str, TreeEntry | None] = {}
        self.doubts: list[str] = []
        """They hold wherever the changes are put."""
        self.renames: dict[str, str] = {}
        for path, entry in effect.items():
            file = old.file(path)
            if file and entry and entry.kind == "file":
                self._edit(file, entry)
            else:
                self._whole_file(path, file, entry)
        self._assemble()
        for path, name in renames.items():
            self._rename(path, name)
        for change, outcome in self.outcomes:
            if outcome.verdict not in ("upstream", "obsolete"):
                found = [*suspects.old_version(change, versions), *suspects.moved_tests(change, old, new)]
                if outcome.carried and outcome.change:
                    found += suspects.doubled_lines(change, outcome.change)
                self.doubts += (f"{change.file.path}:{change.start + 1}: {doubt}" for doubt in found)

    def _edit(self, file: FileVersion, entry: TreeEntry) -> None:
        patched = document(file.path, entry.data or b"")
        follower = ChangeFollower(file, self._old, self._new, patched)
        outcomes = [pair for change in changes_between(file, patched) for pair in follower.outcomes(change)]
        self.outcomes += (
            (change, _with_new_version(outcome, self._versions)) for change, outcome in settle_imports(outcomes)
        )
        before, target = self._old.tree.entry(file.path), follower.successor
        if before and _is_executable(before) != _is_executable(entry):
            now = target and self._new.tree.entry(target.path)
            if not target or not now:
                outcome = ChangeOutcome("obsolete", "the file whose mode it changes is gone", guess=True)
            elif _is_executable(now) == _is_executable(entry):
                outcome = ChangeOutcome("upstream", "the file has this mode")
            else:
                outcome = ChangeOutcome("refreshed", "it changes the file's mode", guess=not follower.is_sure)
                self.files[target.path] = TreeEntry("file", entry.mode, target.data)
            self.outcomes.append((LineChange(file, 0, 0, []), outcome))

    def _rename(self, path: str, name: str) -> None:
        """After the file's edits, which were followed under its old name."""
        file = self._old.file(path)
        assert file
        follower = ChangeFollower(file, self._old, self._new)
        target, is_taken = follower.successor, bool(self._new.tree.entry(name)) or name in self.files
        if is_taken and (target is None or target.path == name):
            outcome = ChangeOutcome("upstream", f"the file is {name} now", guess=target is None)
        elif target is None:
            outcome = ChangeOutcome("obsolete", "the file that it renames is gone", guess=True)
        elif is_taken or self._new.tree.resolve(name) != name:
            outcome = ChangeOutcome("conflict", f"it renames the file to {name}, which upstream has too")
        else:
            moved = target.path != path
            detail = f"it renames {target.path} to {name}"
            outcome = ChangeOutcome("merged" if moved else "refreshed", detail, guess=moved)
            entry = self.files.get(target.path) or self._new.tree.entry(target.path)
            assert entry
            self.files[name] = entry if target.path in self.files else entry._replace(data=target.data)
            self.files[target.path], self.renames[target.path] = None, name
        self.outcomes.append((LineChange(file, 0, 0, []), outcome))

    def _whole_file(self, path: str, file: FileVersion | None, entry: TreeEntry | None) -> None:
        """A file that is created or deleted, or a link."""
        before, now = (_content(view, path) for view in (self._old, self._new))
        wanted = (entry.data or b"") if entry else None
        folder = path.rpartition("/")[0]
        if now == wanted:
            moved = file and ChangeFollower(file, self._old, self._new).successor
            if moved and entry is None:
                outcome = ChangeOutcome("conflict", f"the file that it deletes seems to be {moved.path} now")
            else:
                outcome = ChangeOutcome(
                    "upstream", "the new sources have this file" if entry else "the file is deleted"
                )
        elif now == before and self._new.tree.resolve(path) == path:
            lost = self._old.tree.kind(folder) == "folder" and self._new.tree.kind(folder) != "folder"
            detail = "the file's folder is gone" if lost else f"it {'writes' if entry else 'deletes'} the file"
            outcome, self.files[path] = ChangeOutcome("refreshed", detail, guess=lost), entry
        else:
            other = self._new.file(path)
            detail = "upstream has another file of this name" if entry else "upstream changed the file that it deletes"
            outcome = ChangeOutcome("conflict", detail, LineChange(other, 0, len(other.lines), []) if other else None)
        file = file or FileVersion(path, b"")
        self.outcomes.append((LineChange(file, 0, len(file.lines), FileVersion(path, wanted or b"").lines), outcome))

    def _assemble(self) -> None:
        by_file: dict[str, list[tuple[int, LineChange]]] = defaultdict(list)
        for index, (_, outcome) in enumerate(self.outcomes):
            if outcome.carried and outcome.change:
                by_file[outcome.change.file.path].append((index, outcome.change))
        for path, made in by_file.items():
            file, indexes = made[0][1].file, [index for index, _ in made]
            data = applied(file, [change for _, change in made])
            problem = "two of its changes fall on the same lines" if data is None else self._verify(file, data, indexes)
            if problem:
                for index in indexes:
                    change, outcome = self.outcomes[index]
                    self.outcomes[index] = change, replace(outcome, verdict="conflict", detail=problem)
            elif entry := self.files.get(path) or self._new.tree.entry(path):
                self.files[path] = entry._replace(data=data)

    def _verify(self, file: FileVersion, data: bytes, indexes: list[int]) -> str | None:
        result = document(file.path, data)
        if result.breaks(file):
            return f"{file.path} would no longer parse"
        sources = {change.file.path: change.file for change, _ in (self.outcomes[index] for index in indexes)}
        for path, old in sources.items():
            patched = document(path, getattr(self._effect[path], "data", None) or b"")
            for name in suspects.doubled_definitions(old, patched, file, result):
                if file.python or any(self.outcomes[index][1].verdict == "merged" for index in indexes):
                    return f"{name} would be defined twice"
                self.doubts.append(f"{file.path}: it defines {name}, which upstream now defines too")
        pairs = [
            (change, outcome.change)
            for change, outcome in (self.outcomes[index] for index in indexes)
            if outcome.change
        ]
        if sum(_balance(change) - _balance(made) for change, made in pairs) != 0 and not file.parses:
            return f"the brackets of {file.path} would no longer match"
        lost = [
            change
            for change, outcome in self.outcomes
            if outcome.verdict == "obsolete" or (outcome.verdict == "upstream" and outcome.guess)
            if change.file.path in sources
        ]
        if sum(_balance(change) for change in lost if not change.removed) != 0 and not file.parses:
            return f"it opens or closes a block in {file.path}, and has no place for the other end"
        return None


def _with_new_version(outcome: ChangeOutcome, versions: Versions) -> ChangeOutcome:
    """A patch that sets the software's own version must set the new one."""
    if (
        not (outcome.carried and outcome.change and all(map(_VERSION.fullmatch, versions)))
        or versions.old == versions.new
    ):
        return outcome
    setting = re.compile(rf"""(?i)(\b_*version_*["']?\s*[=:]\s*["']?){re.escape(versions.old)}(?![\w.])""")
    added = [setting.sub(rf"\g<1>{versions.new}", line) for line in outcome.change.added]
    if added == outcome.change.added or setting.search("".join(outcome.change.removed)):
        return outcome
    return ChangeOutcome(
        "merged", f"it now sets the version to {versions.new}", outcome.change._replace(added=added), guess=True
    )


def _balance(change: LineChange) -> int:
    """How many more brackets, comments and `#if` it leaves open."""
    added, removed = "".join(change.added), "".join(change.removed)
    marks = _MARKS if change.file.path.endswith(C_LIKE) else _MARKS[:1]
    return sum(
        sign * (len(mark.findall(added)) - len(mark.findall(removed)))
        for pair in marks
        for mark, sign in zip(pair, (1, -1), strict=True)
    )


def _is_executable(entry: TreeEntry) -> bool:
    return bool((entry.mode or 0) & 0o100)


def _content(view: ReleaseView, path: str) -> bytes | None:
    entry = view.tree.entry(path)
    return None if entry is None else view.tree.read(path) if entry.kind in ("file", "link") else b"\0"


def settle_imports(outcomes: ChangeOutcomes) -> list[tuple[LineChange, ChangeOutcome]]:
    """The outcomes of the changes to one file. Where exactly a needed import goes is nothing to review."""
    others = [(change, outcome) for change, outcome in outcomes if not change.imported]
    needed = _words([change for change, outcome in others if outcome.verdict not in ("upstream", "obsolete")])
    spare = _words([change for change, _ in others]) - needed
    result = []
    for change, outcome in outcomes:
        names = change.imported
        if names and outcome.carried and outcome.change:
            file = outcome.change.file
            if names & needed and file.path == change.file.path:
                outcome = replace(outcome, guess=False)
            elif names <= spare and not names & file.words:
                outcome = ChangeOutcome("obsolete", "nothing uses this import any more", outcome.change)
        result.append((change, outcome))
    return result


def _words(changes: Sequence[LineChange]) -> set[str]:
    return {word for change in changes for line in change.added for word in re.findall(r"\w+", line)}
