"""Settle one patch."""

import itertools
import os
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from ebmend.errors import EbmendError
from ebmend.patch.apply import ApplyOptions, apply
from ebmend.patch.level import guess_level, intended_level
from ebmend.patch.model import Patch
from ebmend.patch.parse import parse_patch
from ebmend.patch.result import ApplyResult
from ebmend.patch.tree import Tree, TreeEntry
from ebmend.patch.write import diff_hunks, diff_trees, git_mode
from ebmend.patchgen.engine import again
from ebmend.patchgen.header import read_header
from ebmend.port.advice import upstream_links
from ebmend.port.changes import ChangeOutcome, LineChange
from ebmend.port.doubted import DoubtedLines
from ebmend.port.model import ChangeEvidence, OriginalPatch, PortResult, PortVerdict, Versions
from ebmend.port.plan import PortPlan
from ebmend.port.release import ReleaseView, document
from ebmend.series.attempt import attempt
from ebmend.wording import some_of

_WIDTH = 38
_CONTEXT = 2
_MOST_LINES = 24


_FILE_HEADING = re.compile(
    rb"diff |index |Index: |={20}|Only in |(new|deleted|old) (file )?mode |(dis)?similarity index |rename (from|to) "
)
_MOST_SHOWN = 10
_MOSTLY = 3  # changes that went upstream, for each that upstream made in another way

ChangedFiles = Mapping[str, TreeEntry | None]


class PatchPorter:
    """Ports one patch. `run` leaves it applied to the old sources, and what it became to the new ones."""

    def __init__(
        self, original: OriginalPatch, patch: Patch, old: ReleaseView, new: ReleaseView, versions: Versions
    ) -> None:
        self.original, self.patch, self.old, self.new, self.versions = original, patch, old, new, versions
        self.level = original.level
        if self.level is None and patch.sections and patch.only_creates_or_deletes:
            self.level = intended_level(patch.sections[0].label, old.tree, "")

    def run(self, doubted: DoubtedLines) -> PortResult:
        """Carry the patch to the new sources, and return its verdict."""
        before = self._try(self.old, fuzz=2)
        if not before.applied:
            return self._by_rule_or(lambda: self._without_base(before), None)
        plan = PortPlan(before.tree.changes, renames_in(self.patch, before), self.old, self.new, self.versions)
        ported = self._by_rule_or(lambda: self._settle(plan), plan)
        self.old.keep(before.tree.changes)
        return doubted.reviewed(ported, plan.outcomes, self.original.folder)

    def _try(self, view: ReleaseView, fuzz: int, *, explain: bool = True) -> ApplyResult:
        return attempt(
            self.patch, view.tree, ApplyOptions(level=self.level, fuzz=fuzz, explain=explain), self.original.opts
        )

    def _as_it_is(self) -> ApplyResult | None:
        trial = self._try(self.new, fuzz=0, explain=False)
        return trial if trial.verdict in ("clean", "offset") and self._still_parses(trial.tree.changes) else None

    def _still_parses(self, files: ChangedFiles) -> bool:
        pairs = ((self.new.file(path), entry) for path, entry in files.items())
        return not any(document(f.path, e.data or b"").breaks(f) for f, e in pairs if f and e)

    def _settle(self, plan: PortPlan) -> PortResult:
        verdicts = {outcome.verdict for _, outcome in plan.outcomes}
        hunks = tuple(_evidence(change, outcome) for change, outcome in plan.outcomes)
        guesses = _notes([(change, outcome) for change, outcome in plan.outcomes if outcome.guess])
        result = PortResult(self.original.name, "conflict", hunks=hunks)
        direct = self._as_it_is()
        if direct and verdicts <= {"refreshed", "merged"} and _same(direct.tree.changes, plan.files):
            moves = _notes(
                [
                    (change, outcome)
                    for change, outcome in plan.outcomes
                    if outcome.guess and _left_scope(change, outcome)
                ]
            )
            kept = tuple(replace(hunk, verdict="kept") for hunk in hunks)
            return self._kept(replace(result, hunks=kept, review=_unique(moves + plan.doubts)), direct)
        if "conflict" in verdicts:
            failed = [(change, outcome) for change, outcome in plan.outcomes if outcome.verdict == "conflict"]
            notes = _notes(failed)
            if direct and "upstream" not in verdicts:  # else it would repeat what upstream has
                notes = [f"it applies, but maybe not where it belongs: {note}" for note in notes]
                return self._kept(replace(result, review=_unique(notes + plan.doubts)), direct)
            shown = "\n\n".join(side_by_side(change, outcome) for change, outcome in failed[:_MOST_SHOWN])
            taken = sum(outcome.verdict == "upstream" for _, outcome in plan.outcomes)
            if not verdicts & {"refreshed", "merged"} and taken >= _MOSTLY * len(failed):
                notes = [f"{taken} of its {len(hunks)} changes are upstream; is none of the rest needed?", *notes]
                return replace(result, verdict="upstream", review=_unique(notes + guesses), conflict=shown)
            if dropped := sum(outcome.verdict in ("upstream", "obsolete") for _, outcome in plan.outcomes):
                notes.append(_rest_needed(dropped, len(hunks)))
            return replace(result, review=_unique(notes + upstream_links(self.patch.header)), conflict=shown)
        # Lines that are only added fit a second time, so that says nothing against their being upstream.
        is_repeat = verdicts == {"upstream"} and not any(change.removed for change, _ in plan.outcomes)
        if direct and not guesses and not is_repeat:
            guesses.append("as it is, it would apply at another place, or repeat what upstream has")
        if not verdicts & {"refreshed", "merged"}:
            verdict: PortVerdict = "obsolete" if "obsolete" in verdicts else "upstream"
            return replace(result, verdict=verdict, review=_unique(guesses))
        if dropped := sum(not outcome.carried for _, outcome in plan.outcomes):
            guesses.append(_rest_needed(dropped, len(hunks)))
        verdict = "refreshed" if verdicts == {"refreshed"} else "merged"
        return self._written(
            replace(result, verdict=verdict, review=_unique(guesses + plan.doubts)), plan.files, plan.renames
        )

    def _kept(self, result: PortResult, trial: ApplyResult) -> PortResult:
        self.new.keep(trial.tree.changes)
        return replace(result, verdict="kept", data=self.original.data, level=self.level)

    def _written(self, result: PortResult, files: ChangedFiles, renames: Mapping[str, str]) -> PortResult:
        """With a patch that makes these files, under the old description."""
        lines = self.patch.header.splitlines(keepends=True)
        while lines and _FILE_HEADING.match(lines[-1]):
            lines.pop()
        header = b"".join(lines)
        data = header + diff_with_renames(self.new.tree, files, renames)
        patch = parse_patch(data)
        trial = apply(patch, self.new.tree, ApplyOptions(level=1, fuzz=0))
        if not trial.applied or not _same(trial.tree.changes, files):
            note = "the ported patch does not give the merged files; make it by hand"
            return replace(result, verdict="conflict", review=(*result.review, note))
        guess = guess_level(patch, self.new.tree, "")
        self.new.keep(trial.tree.changes)
        return replace(result, data=data, level=None if guess and guess.level == 1 else 1)

    def _by_rule_or(self, as_text: Callable[[], PortResult], plan: PortPlan | None) -> PortResult:
        if not read_header(self.original.data):
            return as_text()
        try:
            made = again(self.original.data, self.new.sources, self.original.name)
        except EbmendError as error:
            result, note = as_text(), f"its rule cannot make it again: {error.message}"
            return replace(result, review=(*result.review, note)) if result.carried else result
        trial = apply(parse_patch(made.data), self.new.tree, ApplyOptions(level=1, fuzz=0))
        detail = f"made again by the rule {made.rule}"
        hunks = tuple(ChangeEvidence(h.file, h.line, "refreshed", detail, h.file, h.line) for h in trial.hunks)
        outcomes = plan.outcomes if plan else []
        moves = _notes(
            [(change, outcome) for change, outcome in outcomes if outcome.carried and _left_scope(change, outcome)]
        )
        result = PortResult(
            self.original.name, "refreshed", made.data, made.level, _unique([*made.notes, *moves]), hunks
        )
        if (direct := self._as_it_is()) and _same(direct.tree.changes, trial.tree.changes):
            return self._kept(replace(result, hunks=tuple(replace(hunk, verdict="kept") for hunk in hunks)), direct)
        self.new.keep(trial.tree.changes)
        return result

    def _without_base(self, before: ApplyResult) -> PortResult:
        """With nothing to compare, only trying the patch is left."""
        cause = before.problems[0].message if before.problems else "a hunk does not fit"
        cause = cause if self.old.exists else f"they have no folder {self.original.folder}"
        note = f"it does not apply to the old sources ({cause}), so nothing could be verified"
        note += f"; {hint}" if before.problems and (hint := before.problems[0].hint) else ""
        result = PortResult(self.original.name, "conflict", review=(note,))
        if direct := self._as_it_is():
            return self._kept(result, direct)
        if self._try(self.new, fuzz=0).verdict == "already-applied":
            return replace(result, verdict="upstream")
        after = self._try(self.new, fuzz=2)
        if after.applied and self._still_parses(after.tree.changes):
            return self._written(
                replace(result, verdict="refreshed"), after.tree.changes, renames_in(self.patch, after)
            )
        failed = [hunk for hunk in after.hunks if hunk.status == "failed"]
        return replace(
            result, hunks=tuple(ChangeEvidence(h.file, h.line, "conflict", "it does not fit") for h in failed)
        )


def _left_scope(change: LineChange, outcome: ChangeOutcome) -> bool:
    if outcome.change is None:
        return True
    file = outcome.change.file
    if file.python:
        before, after = change.scope, outcome.change.scope
        return (before and before.name) != (after and after.name)
    return change.file.heading(change.start) != file.heading(outcome.change.start)


def _same(one: ChangedFiles, other: ChangedFiles) -> bool:
    def content(files: ChangedFiles) -> dict[str, bytes | None]:
        return {path: entry.data if entry else None for path, entry in files.items()}

    return content(one) == content(other)


def _evidence(change: LineChange, outcome: ChangeOutcome) -> ChangeEvidence:
    place = (outcome.change.file.path, outcome.change.start + 1) if outcome.change else (None, None)
    return ChangeEvidence(change.file.path, change.start + 1, outcome.verdict, outcome.detail, *place)


def _notes(outcomes: Sequence[tuple[LineChange, ChangeOutcome]]) -> list[str]:
    """One for all the changes of a file that have the same thing to say."""
    lines: dict[tuple[str, str], list[int]] = {}
    for change, outcome in outcomes:
        lines.setdefault((change.file.path, outcome.detail), []).append(change.start + 1)
    return [
        f"{path}:{first}: {detail}" + f" (also at line {some_of(list(map(str, more)))})" * bool(more)
        for (path, detail), (first, *more) in lines.items()
    ]


def _rest_needed(dropped: int, changes: int) -> str:
    return f"{dropped} of its {changes} changes are upstream or obsolete; is the rest still needed?"


def _unique(notes: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(notes))


def renames_in(patch: Patch, trial: ApplyResult) -> dict[str, str]:
    """The new name for each old one."""
    effect, level = trial.tree.changes, trial.level or 0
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


def side_by_side(change: LineChange, outcome: ChangeOutcome) -> str:
    """Show a conflict in three columns: the old sources, the new ones and the patch."""
    lines, place = change.file.lines, outcome.change
    start = max(change.start - _CONTEXT, 0)
    before, after = lines[start : change.start], lines[change.end : change.end + _CONTEXT]
    now = place.file.lines[place.start : max(place.end, place.start + _CONTEXT)] if place else []
    columns = [
        _column(f"old, from line {start + 1}", [*before, *change.removed, *after]),
        _column(f"new, from line {place.start + 1}" if place else "new: not found", now),
        _column("old with the patch", [*before, *change.added, *after]),
    ]
    rows = (" | ".join(cell.ljust(_WIDTH) for cell in row) for row in itertools.zip_longest(*columns, fillvalue=""))
    return "\n".join([f"{change.file.path}:{change.start + 1}: {outcome.detail}", *map(str.rstrip, rows)])


def _column(title: str, lines: list[str]) -> list[str]:
    shown = [line.encode("latin-1").decode(errors="replace").rstrip().expandtabs(4) for line in lines[:_MOST_LINES]]
    cells = [title, "-" * _WIDTH]
    for line in textwrap.dedent("\n".join(shown)).split("\n"):
        cells += textwrap.wrap(line[: 10 * _WIDTH], _WIDTH, subsequent_indent="  > ") or [""]
    return cells + [f"... {len(lines) - _MOST_LINES} more lines"] * (len(lines) > _MOST_LINES)
