"""Follow a change into the new sources, where its file, function or lines may have moved."""

import posixpath
import re
from collections import Counter
from dataclasses import replace

from rapidfuzz import fuzz

from ebmend.port.advice import about_conflict
from ebmend.port.changes import ChangeOutcome, LineChange
from ebmend.port.document import FileVersion
from ebmend.port.merge import merge
from ebmend.port.pins import follow_pins
from ebmend.port.release import ReleaseView
from ebmend.port.scopes import Scope
from ebmend.port.tokens import is_distinctive, likeness, line_key, line_keys
from ebmend.port.upstream import unless_moved, went_upstream
from ebmend.port.window import Window

_MOVED, _SURELY_MOVED = 0.5, 0.8  # the share of a file's distinctive lines that its successor has
_RENAMED = 85  # the similarity of two functions' bodies
_EDITED = 70  # the similarity of a line to what it became
_MOST_CANDIDATES = 20
_MOST_CLUES = 3
_MOST_PASSES = 10
_MOST_BYTES = 1_000_000  # of the lines that are compared for one change
_NARROW = 40  # lines around a change, which are always compared
_MOST_SEARCHES = 2000  # for one file


class ChangeFollower:
    """For the changes to one file."""

    def __init__(
        self, file: FileVersion, old: ReleaseView, new: ReleaseView, patched: FileVersion | None = None
    ) -> None:
        self.patched, self._searches, self._compared = patched, 0, 0
        self.file, self.old, self.new = file, old, new
        self.successor, self.is_sure = new.file(file.path), True
        if self.successor is None:
            self._find_successor()

    def _find_successor(self) -> None:
        wanted = set(filter(is_distinctive, self.file.counts))
        name, shares = posixpath.basename(self.file.path), []
        holders = self.new.holders(wanted, self.file).values() if wanted else ()
        for path, count in Counter(path for paths in holders for path in paths).items():
            if not self.old.tree.entry(path):
                share = count / len(wanted)
                same_name = posixpath.basename(path).lstrip("_") == name.lstrip("_")
                if share >= (_MOVED / 2 if same_name else _MOVED):
                    shares.append((share + same_name / 10, path))
        if shares:
            share, path = max(shares)
            self.successor, self.is_sure = self.new.file(path), share >= _SURELY_MOVED and len(shares) == 1

    def outcomes(self, change: LineChange) -> list[tuple[LineChange, ChangeOutcome]]:
        """A change that fails as a whole is tried line by line, where it edits lines one by one."""
        if self.successor and (pins := follow_pins(change, self.successor, self.new.version_of)):
            return [(line, self._checked(line, outcome)) for line, outcome in pins]
        outcome = self._outcome(change)
        if outcome.verdict == "conflict" and (lines := change.by_line()):
            parts = [(line, self._outcome(line)) for line in lines]
            if all(part.verdict not in ("conflict", "obsolete") for _, part in parts):
                return [(line, _because(part, "taken line by line", guess=True)) for line, part in parts]
        return [(change, outcome)]

    def _outcome(self, change: LineChange) -> ChangeOutcome:
        scope, file = change.scope, self.successor
        window = None
        if file and file.data == self.file.data:
            return self._checked(
                change, ChangeOutcome("refreshed", "the file is unchanged", change._replace(file=file))
            )
        if file and file.is_wide and not self.file.is_wide:
            return ChangeOutcome("conflict", f"{file.path} is in UTF-16 now, which a patch cannot be carried to")
        if file and self.patched and file.data == self.patched.data:
            return self._checked(
                change, ChangeOutcome("upstream", "the new file is the patched one", LineChange(file, 0, 0, []))
            )
        if file and scope and file.has_scopes:
            if namesake := self._namesake(scope, file):
                window = _in_scope(change, scope, file, namesake)
        elif file:
            window = Window(change, (0, len(self.file.lines)), file, (0, len(file.lines)))
        if window and not self._can_afford(window):
            return ChangeOutcome("conflict", "too much differs around it to be compared", window.whereabouts)
        if window and (outcome := merge(window, self.patched)):
            if outcome.verdict == "upstream" and self.patched:
                outcome = unless_moved(window, outcome, self.patched)
            return self._checked(change, outcome)
        if file and not window and _replaces_head(change):  # upstream may have renamed or removed the function too
            whole = Window(change, (0, len(self.file.lines)), file, (0, len(file.lines)))
            if self._can_afford(whole) and (outcome := went_upstream(whole)) and not outcome.guess:
                return self._checked(change, outcome)
        if change.is_spacing:
            return ChangeOutcome("obsolete", "it only changes white space, in lines that upstream rewrote", guess=True)
        self._searches += 1
        if self._searches > _MOST_SEARCHES:
            return ChangeOutcome(
                "conflict", f"its lines were not sought, as {_MOST_SEARCHES:,} changes to this file are lost"
            )
        if scope and not window and (outcome := self._in_moved_scope(change, scope)):
            return outcome
        return self._in_moved_lines(change) or self._lost(change, window)

    def _can_afford(self, window: Window) -> bool:
        """Where upstream rewrote a whole file, each change would be compared with all of it."""
        if sum(map(len, (*window.base, *window.change.added, *window.upstream))) > _MOST_BYTES:
            return False
        if window.excess <= _NARROW:
            return True
        self._compared += window.excess
        return self._compared <= _MOST_PASSES * (len(self.file.lines) + len(window.new.lines))

    def _namesake(self, scope: Scope, file: FileVersion) -> Scope | None:
        """The scope of the same name. Among several, such as a property and its setter, the most similar."""
        namesakes = file.named.get(scope.name, [])[:_MOST_CANDIDATES]
        if len(namesakes) < 2:
            return next(iter(namesakes), None)
        text = "".join(self.file.keys[scope.start : scope.end])
        return max(
            namesakes,
            key=lambda namesake: likeness(text, "".join(file.keys[namesake.start : namesake.end])),
            default=None,
        )

    def _checked(self, change: LineChange, outcome: ChangeOutcome) -> ChangeOutcome:
        if not outcome.change:
            return outcome
        file, start = outcome.change.file, outcome.change.start
        if file.path != self.file.path:
            moved = f"the file {'is' if self.is_sure else 'seems to be'} {file.path} now"
            outcome = _because(outcome, moved, guess=not self.is_sure)
        if outcome.carried and not file.python:
            before, after = self.file.heading(change.start), file.heading(start)
            if before and after and before != after:
                return replace(outcome, detail=f"it was in {before} and lands in {after}", guess=True)
        return outcome

    def _in_moved_scope(self, change: LineChange, scope: Scope) -> ChangeOutcome | None:
        """In a function of the same name at a new place, or in a new one with much the same body."""
        body = "".join(self.file.keys[scope.head + 1 : scope.end])
        paths = [self.successor.path] if self.successor else []
        found = []
        for path in dict.fromkeys(paths + self._likeliest(self.new.defining(scope.own_name))):
            file, before = self.new.file(path), self.old.file(path)
            known = before.named if before else {}
            for other in file.scopes if file else ():
                same_name = other.own_name == scope.own_name
                if file and other.name not in known and (same_name or path in paths):
                    text = "".join(file.keys[other.head + 1 : other.end])
                    if (score := likeness(body, text)) >= (50 if same_name else _RENAMED):
                        found.append((score + 10 * same_name, file, other))
        if not found:
            return None
        _, file, other = max(found, key=lambda candidate: candidate[0])
        window = _in_scope(change, scope, file, other)
        outcome = merge(window, self.patched) or ChangeOutcome("conflict", about_conflict(window), window.whereabouts)
        return _because(outcome, f"{scope.name} seems to be {other.name} in {file.path} now", guess=True)

    def _likeliest(self, paths: list[str]) -> list[str]:
        return sorted(paths, key=lambda path: -fuzz.ratio(path, self.file.path))[:_MOST_CANDIDATES]

    def _in_moved_lines(self, change: LineChange) -> ChangeOutcome | None:
        """Wherever the lines that it changes, or those around an insertion, have newly appeared."""
        start, end = max(change.start - 3, 0), min(change.end + 3, len(self.file.lines))
        own = [line for line in change.removed if is_distinctive(line)]
        clues = own or [line for line in self.file.lines[start:end] if is_distinctive(line)]
        clues = [line for line in clues if self.file.counts[line_key(line)] == 1]
        if not clues or (not own and len(clues) < 2):
            return None
        clues.sort(key=lambda line: -len(line.strip()))
        return next(filter(None, (self._near(clue, clues, change, start, end) for clue in clues[:_MOST_CLUES])), None)

    def _near(self, clue: str, clues: list[str], change: LineChange, start: int, end: int) -> ChangeOutcome | None:
        key = line_key(clue)
        paths = [self.successor.path] if self.successor and self.successor.counts[key] else []
        paths = paths or [
            path
            for path in self.new.holders({key}, self.file)[key]
            if not (self.old.tree.entry(path) and key in line_keys(self.old.read(path)))
        ]
        for path in self._likeliest(paths):
            file = self.new.file(path)
            if file is None or file.counts[key] != 1:
                continue
            shift = file.keys.index(key) - self.file.keys.index(key)
            span = max(start + shift - 3, 0), min(end + shift + 3, len(file.lines))
            window = Window(change, (start, end), file, span)
            if len(set(map(line_key, clues)).intersection(file.keys[slice(*span)])) * 2 <= len(clues):
                continue
            if outcome := merge(window, self.patched):
                return _because(
                    outcome, f"its lines seem to have moved to {path}:{file.keys.index(key) + 1}", guess=True
                )
            if file is not self.successor:
                return ChangeOutcome(
                    "conflict", f"its lines seem to have moved to {path}, and changed", window.whereabouts
                )
        return None

    def _lost(self, change: LineChange, window: Window | None) -> ChangeOutcome:
        scope = change.scope
        if window is None:
            if scope and self.successor:
                is_test = scope.own_name.lower().startswith("test")
                sure = is_test and not self.new.defining(scope.own_name) and not self._has_successor(scope)
                return ChangeOutcome("obsolete", f"{scope.name} is gone, and no successor was found", guess=not sure)
            return ChangeOutcome("obsolete", "the file is gone, and no successor was found", guess=True)
        if _is_removed(window) and not self._is_elsewhere(window):
            return ChangeOutcome("obsolete", "the lines that it changes are gone", window.whereabouts, guess=True)
        return ChangeOutcome("conflict", about_conflict(window), window.whereabouts)

    def _is_elsewhere(self, window: Window) -> bool:
        """Whether most of the lines that it changes are still in the file."""
        own = [
            key for key in map(line_key, window.change.removed) if is_distinctive(key) and self.file.counts[key] == 1
        ]
        return sum(bool(window.new.counts[key]) for key in own) * 2 >= max(len(own), 2)

    def _has_successor(self, scope: Scope) -> bool:
        """Whether the file has a new definition that could be this one, renamed and rewritten."""
        known = self.file.named
        new = [other for other in self.successor.scopes if other.name not in known] if self.successor else []
        return any(fuzz.partial_ratio(scope.own_name[4:], other.own_name[4:]) >= _EDITED for other in new)


def _replaces_head(change: LineChange) -> bool:
    return change.scope is not None and change.start <= change.scope.head < change.end


def _in_scope(change: LineChange, scope: Scope, file: FileVersion, namesake: Scope) -> Window:
    return Window(change, (scope.start, scope.end), file, (namesake.start, namesake.end))


def _because(outcome: ChangeOutcome, reason: str, guess: bool) -> ChangeOutcome:
    verdict = "merged" if outcome.carried else outcome.verdict
    return ChangeOutcome(verdict, f"{reason}; {outcome.detail}", outcome.change, guess or outcome.guess)


def _is_removed(window: Window) -> bool:
    """Whether upstream took the lines away, and did not rewrite them."""
    change = window.change
    subject = change.removed or window.old.lines[max(change.start - 1, 0) : change.start + 1]
    wanted = [line_key(line) for line in subject if is_distinctive(line)]
    known = {line_key(line) for line in (*window.before, *window.after)}.difference(wanted)
    now = [key for key in map(line_key, window.upstream) if key and key not in known]
    if not wanted or any(likeness(key, other) >= _EDITED for key in wanted[:200] for other in now[:200]):
        return False
    if not change.removed:
        return not now
    words = set(re.findall(r"[A-Za-z_]\w{3,}", "".join(subject)))
    return len(words & set(re.findall(r"\w+", " ".join(window.upstream)))) * 2 < len(words) or not now
