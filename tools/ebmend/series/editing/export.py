"""Work out the patches and the recipe that a checkout's commits stand for."""

import functools
import posixpath
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ebmend.errors import EbmendError
from ebmend.patch.tree import Tree
from ebmend.series.changes import PendingChanges
from ebmend.series.editing import messages
from ebmend.series.editing.conflict import has_markers
from ebmend.series.editing.files import Difference, difference, file_at
from ebmend.series.editing.listed import LoadedPatch
from ebmend.series.editing.messages import read_message
from ebmend.series.editing.opened import Checkout
from ebmend.series.editing.replay import ignored_note, record_commit
from ebmend.series.editing.repository import Commit, CommitFiles, as_argument
from ebmend.series.editing.rewrite import RewriteGoal, create, rewrite, with_header
from ebmend.series.editing.state import CommitRecord
from ebmend.series.editing.store import PlannedPatch, SeriesWriter, StorePolicy
from ebmend.series.membership import EditSession
from ebmend.wording import some_of


class PatchOutcome(NamedTuple):
    """What has become of one patch."""

    name: str
    action: str
    """`kept`, `changed`, `reworded`, `renamed`, `refreshed`, `added` or `dropped`."""
    previous: str | None = None
    """Its name before, if that was another."""
    moved: bool = False


class ExportResult(NamedTuple):
    """The files that exporting a checkout would write, and what becomes of each patch."""

    changes: PendingChanges
    outcomes: list[PatchOutcome]
    notes: list[str]
    records: list[CommitRecord]
    """The checkout's, once the changes are written."""


def patch_outcomes(series: list[LoadedPatch], plan: list[PlannedPatch]) -> list[PatchOutcome]:
    """Say what has become of each patch."""
    from difflib import SequenceMatcher

    order = [series.index(planned.item) for planned in plan if planned.item]
    blocks = SequenceMatcher(None, sorted(order), order, autojunk=False).get_matching_blocks()
    steady = {index for block in blocks for index in order[block.b : block.b + block.size]}
    outcomes = []
    for planned in plan:
        old = planned.item.entry.name if planned.item else planned.name
        moved = bool(planned.item and series.index(planned.item) not in steady)
        outcomes.append(PatchOutcome(planned.name, planned.action, old if old != planned.name else None, moved))
    return outcomes + [
        PatchOutcome(item.entry.name, "dropped") for index, item in enumerate(series) if index not in order
    ]


def export(checkout: Checkout, policy: StorePolicy) -> ExportResult:
    """Turn the commits into changes to the patches and the recipe. Nothing is written."""
    repository, state = checkout.repository, checkout.state
    commits, notes = _finished_commits(checkout)
    changes = [repository.changes(commit) for commit in commits]
    trees = [checkout.tree(CommitFiles(repository, state.base))]
    for change in changes:
        trees.append(trees[-1].changed(change))

    @functools.cache
    def does_same(commit: int, record: int) -> bool:
        outcome = checkout.series[record].apply(trees[commit], state.records[record].place)
        return bool(changes[commit]) and outcome.applied and not difference(outcome.tree, trees[commit + 1])

    matched = match(commits, state.records, does_same)
    plan, records = [], []
    for index, commit in enumerate(commits):
        goal = RewriteGoal(trees[index], trees[index + 1], "", commit.title)
        if index in matched:
            record = replace(state.records[matched[index]])
            planned = _plan_old(checkout.series[matched[index]], record, commit, goal, notes)
        else:
            record = CommitRecord("", "", state.home)
            planned = _plan_new(record, commit, goal)
        if planned is None:
            notes.append(f"{commit.title} changes nothing, so it gets no patch")
            continue
        if planned.action in ("changed", "added"):
            _refuse_markers(commit, trees[index], changes[index])
        record_commit(record, commit)
        plan.append(planned)
        records.append(record)

    session = EditSession(checkout.eb_info, checkout.settings, PendingChanges())
    notes += SeriesWriter(session, checkout.finder, checkout.part, policy).run(checkout.series, plan)
    for record, planned in zip(records, plan, strict=True):
        if planned.copies_into_folder and planned.item and planned.name != record.name:
            record.place = posixpath.join(record.place or "", planned.item.entry.filename)
        record.name, record.sha256 = planned.name, planned.sha256
    return ExportResult(session.changes, patch_outcomes(checkout.series, plan), notes, records)


def _finished_commits(checkout: Checkout) -> tuple[list[Commit], list[str]]:
    folder = checkout.repository.folder
    if stopped := checkout.state.stopped:
        where = as_argument(folder)
        hint = f"resolve it and run `ebmend series continue {where}`, or drop it with `ebmend series skip {where}`"
        raise EbmendError(f"{folder} has stopped at a conflict in {stopped.name}", hint)
    status = checkout.repository.status()
    if loose := [*status.unmerged, *status.changed, *status.untracked]:
        hint = "commit them (`git commit --amend` adds to the last patch), or put them aside with `git stash -u`"
        raise EbmendError(f"{folder} has changes that are not committed: {some_of(loose)}", hint)
    commits = checkout.history()
    known = {record.description for record in checkout.state.records}
    for commit in commits:
        is_mark = commit.message.startswith(("fixup! ", "squash! ", "amend! "))
        if is_mark and messages.read_message(commit.message)[0] not in known:
            hint = "fold it in with `git rebase -i --autosquash`"
            raise EbmendError(f"{commit.title} is meant to be part of another commit", hint)
    return commits, ignored_note(status.ignored)


def _refuse_markers(commit: Commit, before: Tree, changes: Difference) -> None:
    for path, entry in changes.items():
        if (
            entry
            and has_markers(entry.data or b"")
            and not ((old := file_at(before, path)) and has_markers(old.data or b""))
        ):
            raise EbmendError(f"{commit.title} leaves conflict markers in {path}", "resolve them, and amend the commit")


def _plan_new(record: CommitRecord, commit: Commit, goal: RewriteGoal) -> PlannedPatch | None:
    home, changes = record.place or "", goal.changes()
    if not changes:
        return None
    sourcepath = ""
    if home and not all(path.startswith(home + "/") for path in changes):
        record.place, sourcepath = "", "/".join([".."] * len(home.split("/")))
    description, labels = messages.read_message(commit.message)
    made = create(goal._replace(folder=record.place or ""), messages.new_header(description, commit.author))
    name = next((label for label in labels[:1] if label), "")
    return PlannedPatch(None, *made, "added", name, topic=description.partition("\n")[0], sourcepath=sourcepath)


def _plan_old(
    item: LoadedPatch, record: CommitRecord, commit: Commit, goal: RewriteGoal, notes: list[str]
) -> PlannedPatch | None:
    outcome = item.apply(goal.before, record.place)
    is_same = goal.is_met_by(outcome)
    if not is_same and not goal.changes():
        return None
    description, labels = messages.read_message(commit.message)
    planned = PlannedPatch(item, level=item.entry.level)
    if labels and not {record.label, record.name} & {*labels}:
        planned.name, planned.action = labels[0], "renamed"
    if item.patch is None:
        return _plan_copy(planned, item, record, goal, is_same=is_same)

    goal, header = goal._replace(folder=record.place or ""), item.patch.header
    if description and description != record.description:
        header = messages.reworded(header, description)
    if not is_same:
        (planned.data, planned.level), planned.action = rewrite(goal, item, outcome, header), "changed"
    elif header != item.patch.header:
        (planned.data, planned.level), planned.action = with_header(goal, item, outcome, header), "reworded"
    if planned.data == item.patch.data and planned.level != item.entry.level:
        notes.append(f"{item.entry.name} only needed a level")
    return planned


def _plan_copy(
    planned: PlannedPatch, item: LoadedPatch, record: CommitRecord, goal: RewriteGoal, *, is_same: bool
) -> PlannedPatch:
    target = item.copy_target(goal.before, record.place)
    planned.copies_into_folder = record.place is not None and goal.before.kind(record.place) == "folder"
    if not is_same:
        changes, copied = goal.changes(), item.apply(goal.before, record.place).tree
        new, old = changes.get(target or ""), file_at(copied, target or "")
        if len(changes) > 1 or not (new and old) or new[:2] != old[:2]:
            message = (
                f"{goal.title} stands for the copy of {item.entry.name}, so it can only change that file's content"
            )
            raise EbmendError(message, "move the other changes to a commit of their own")
        planned.data, planned.action = new.data, "changed"
    return planned


def match(
    commits: Sequence[Commit], records: Sequence[CommitRecord], does_same: Callable[[int, int], bool]
) -> dict[int, int]:
    """The index of each commit's record, where it has one. `does_same` compares the changes of the two.

    The surest signs go first. The trailer is lost by `git commit --amend -m`, the author's date by `--reset-author`,
    and both when a commit is taken apart and made again.
    """
    said = [read_message(commit.message) for commit in commits]

    def is_named(commit: int, record: int) -> bool:
        return bool({records[record].label, records[record].name} & {*said[commit][1][:1]})

    def has_stamp(commit: int, record: int) -> bool:
        return records[record].stamp == commits[commit].stamp

    def has_description(commit: int, record: int) -> bool:
        return records[record].description == said[commit][0]

    def has_own_stamp(commit: int, record: int) -> bool:
        # A script makes several commits in one second.
        return has_stamp(commit, record) and sum(other.stamp == records[record].stamp for other in records) == 1

    signs: list[Callable[[int, int], bool]] = [
        lambda commit, record: records[record].commit == commits[commit].id,
        lambda commit, record: is_named(commit, record) and has_stamp(commit, record),
        is_named,
        lambda commit, record: has_stamp(commit, record) and has_description(commit, record),
        lambda commit, record: has_stamp(commit, record) and does_same(commit, record),
        has_own_stamp,
        lambda commit, record: bool(said[commit][0]) and has_description(commit, record),
        does_same,
    ]
    found: dict[int, int] = {}
    free = list(range(len(records)))
    for sign in signs:
        for commit in range(len(commits)):
            if commit not in found and (record := next((r for r in free if sign(commit, r)), None)) is not None:
                found[commit] = record
                free.remove(record)
    return found
