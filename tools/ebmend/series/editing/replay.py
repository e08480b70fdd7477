"""Turn the patches that are still to come into commits, stop at a conflict, and go on after it."""

import os
from time import time
from typing import NamedTuple

from ebmend.errors import EbmendError
from ebmend.patch.result import ApplyResult
from ebmend.patch.tree import Tree, TreeEntry
from ebmend.patch.write import git_mode
from ebmend.series.editing import messages
from ebmend.series.editing.conflict import apply_with_markers, has_markers
from ebmend.series.editing.files import Difference, difference, file_at, git_can_hold
from ebmend.series.editing.listed import LoadedPatch
from ebmend.series.editing.opened import Checkout
from ebmend.series.editing.repository import Author, Commit, CommitFiles, NewCommit, as_argument
from ebmend.series.editing.state import CheckoutState, CommitRecord
from ebmend.series.result import PatchResult
from ebmend.wording import some_of


class ReplayResult(NamedTuple):
    """How far the patches of a series were committed to a checkout."""

    state: CheckoutState
    results: list[PatchResult]
    """The patches that were tried in this run. If the state has stopped, the last one is why."""
    notes: list[str]


def record_commit(record: CommitRecord, commit: Commit) -> None:
    """Note that this commit stands for the record's patch."""
    record.status, record.commit = "applied", commit.id
    record.stamp = commit.stamp
    record.description, labels = messages.read_message(commit.message)
    record.label = record.label if record.label in labels else labels[0] if labels else ""


def _new_commit(checkout: Checkout, index: int, changes: Difference) -> NewCommit:
    item = checkout.series[index]
    for path, entry in changes.items():
        if entry and not git_can_hold(path, entry):
            raise EbmendError(f"{item.entry.name} writes {path}, which git cannot hold", "edit this series by hand")
    header = item.patch.header if item.patch else b""
    # Each commit gets a second of its own, and one in the past, so that its date tells it from all others.
    taken = {record.stamp.partition(" ")[0] for record in checkout.state.records}
    second = int(time()) - len(checkout.series) + index
    while str(second) in taken:
        second -= 1
    checkout.state.records[index].stamp = str(second)
    files = sorted(changes.items(), key=lambda pair: pair[1] is not None)  # a folder may take a file's place
    return NewCommit(messages.author_of(header, second), messages.message_of(header, item.entry.name), files)


def _commit(checkout: Checkout, parent: str, commits: dict[int, NewCommit]) -> str:
    ids = checkout.repository.write(parent, list(commits.values()))
    for (index, new), name in zip(commits.items(), ids, strict=True):
        record_commit(checkout.state.records[index], Commit(name, (), new.author, new.message))
    return ids[-1] if ids else parent


def replay(checkout: Checkout) -> ReplayResult:
    """Commit the pending patches until one fails. Changes in the work tree are overwritten."""
    repository, state = checkout.repository, checkout.state
    head = repository.head
    tree = checkout.tree(CommitFiles(repository, head))
    commits: dict[int, NewCommit] = {}
    results, notes, failure = [], [], None
    for index, (record, item) in enumerate(zip(state.records, checkout.series, strict=True)):
        if record.status != "pending":
            continue
        outcome = item.apply(tree, record.place)
        results.append(PatchResult.of(item.entry.name, state.part, item.path, item.sha256, outcome))
        if not outcome.applied:
            failure = record, item, outcome
            break
        if item.patch is None and item.copy_target(tree, record.place) is None:
            notes.append(f"the commit for {record.name} is empty: it is copied outside the checkout, or is too large")
        commits[index] = _new_commit(checkout, index, difference(tree, outcome.tree))
        tree = outcome.tree
    head = _commit(checkout, head, commits)
    repository.move_to(head)
    state.conflicts, state.rejects = [], None
    if failure:
        failure[0].status, failure[0].commit = "conflict", head
        _stop(checkout, head, tree, *failure)
    state.save(repository.folder)
    return ReplayResult(state, results, notes)


def _stop(
    checkout: Checkout, head: str, tree: Tree, record: CommitRecord, item: LoadedPatch, outcome: ApplyResult
) -> None:
    """Leave the work tree and the index as a merge that failed does."""
    assert item.patch
    if outcome.verdict == "already-applied":
        return
    repository, state, folder = checkout.repository, checkout.state, record.place or ""
    conflict = apply_with_markers(item, tree, folder, item.level_meant(outcome, tree, folder))
    changes = {
        path: entry for path, entry in difference(tree, conflict.tree).items() if not entry or git_can_hold(path, entry)
    }
    if conflict.rejects:
        state.rejects = item.entry.filename[:200] + ".rej"
        while conflict.tree.entry(state.rejects) or not git_can_hold(state.rejects, TreeEntry("file")):
            state.rejects = "_" + state.rejects.replace("\\", "_")
        changes[state.rejects] = TreeEntry("file", 0o644, conflict.rejects)
    # Git writes the files, since it follows no link in doing so.
    files = sorted(changes.items(), key=lambda pair: pair[1] is not None)
    [scratch] = repository.write(head, [NewCommit(Author("ebmend", "", 0), "", files)])
    repository.run("read-tree", "--reset", "-u", scratch)
    state.conflicts = sorted(conflict.stages)
    rows = [b"0 %s\t%s\0" % (b"0" * len(head), os.fsencode(path)) for path in [*state.conflicts, state.rejects] if path]
    for path, versions in conflict.stages.items():
        mode = git_mode(file_at(conflict.tree, path) or TreeEntry("file"))
        for number, data in enumerate(versions, 1):
            blob = repository.run("hash-object", "-w", "--no-filters", "--stdin", feed=[data]).strip()
            rows.append(b"%s %s %d\t%s\0" % (mode, blob, number, os.fsencode(path)))
    repository.run("update-index", "-z", "--index-info", feed=rows)


def _stopped_at(checkout: Checkout) -> int:
    state = checkout.state
    if not state.stopped:
        folder = checkout.repository.folder
        raise EbmendError(
            f"{folder} has not stopped at a conflict", f"`ebmend series export {as_argument(folder)}` writes it back"
        )
    return next(index for index, record in enumerate(state.records) if record is state.stopped)


def _catch_up(checkout: Checkout, history: list[Commit]) -> None:
    """Take note of commits that a run made just before it was interrupted."""
    known = {record.stamp for record in checkout.state.records}
    for commit in history:
        if commit.stamp not in known:
            labels = messages.read_message(commit.message)[1]
            waiting = (record for record in checkout.state.records if record.status in ("conflict", "pending"))
            if record := next((record for record in waiting if record.name in labels), None):
                record_commit(record, commit)


def unresolved(checkout: Checkout) -> list[str]:
    """The files that still have markers, and the rejects if they are still there."""
    _stopped_at(checkout)
    folder, state = checkout.repository.folder, checkout.state
    marked = [
        path for path in state.conflicts if (folder / path).is_file() and has_markers((folder / path).read_bytes())
    ]
    return marked + [path for path in [state.rejects] if path and os.path.lexists(folder / path)]


def resume(checkout: Checkout) -> ReplayResult:
    """Commit the work tree as the patch that failed, unless the user has, and apply the rest."""
    repository, index = checkout.repository, _stopped_at(checkout)
    record, history, status = checkout.state.records[index], checkout.history(), repository.status()
    if status.untracked:
        hint = "`git add` what belongs in the patch, and delete the rest"
        raise EbmendError(f"git does not track {some_of(status.untracked)} in {repository.folder}", hint)
    _catch_up(checkout, history)
    ids = [checkout.state.base, *(commit.id for commit in history)]
    since = history[ids.index(record.commit) :] if record.commit in ids and record.status == "conflict" else []
    repository.run("add", "--update")
    staged = repository.text("write-tree")
    if staged != repository.text("rev-parse", "HEAD^{tree}"):
        if record.status != "conflict":
            raise EbmendError(f"{repository.folder} has changes that are not committed", "commit them, or undo them")
        changes = repository.changes(Commit(staged, (ids[-1],), Author("", "", 0), record.name))
        repository.run(
            "reset", "--quiet", "--soft", _commit(checkout, ids[-1], {index: _new_commit(checkout, index, changes)})
        )
    elif since:
        record_commit(record, since[0])
    elif record.status == "conflict":
        hint = f"make its changes by hand, or drop it with `ebmend series skip {as_argument(repository.folder)}`"
        raise EbmendError(f"nothing is left of {record.name}: the files are as they were before it", hint)
    checkout.state.conflicts, checkout.state.rejects = [], None
    checkout.state.save(repository.folder)
    return _with_ignored(replay(checkout), status.ignored)


def skip(checkout: Checkout) -> ReplayResult:
    """Throw away the patch that failed, with all that is not committed, and apply the rest."""
    repository, state = checkout.repository, checkout.state
    record = state.records[_stopped_at(checkout)]
    _catch_up(checkout, checkout.history())
    if record.status != "conflict":
        raise EbmendError(
            f"{record.name} is not in conflict", f"go on with `ebmend series continue {as_argument(repository.folder)}`"
        )
    repository.move_to("HEAD")
    if state.rejects:
        (repository.folder / os.path.basename(state.rejects)).unlink(missing_ok=True)
    record.status, record.commit, state.conflicts, state.rejects = "skipped", "", [], None
    state.save(repository.folder)
    result = replay(checkout)
    return result._replace(notes=[f"{record.name} is skipped, so an export takes it out of the recipe", *result.notes])


def ignored_note(ignored: list[str]) -> list[str]:
    """A note on the files that git ignores, if there are any."""
    return [f"in no patch, as git ignores them (`git add -f` takes them): {some_of(ignored)}"] if ignored else []


def _with_ignored(result: ReplayResult, ignored: list[str]) -> ReplayResult:
    return result._replace(notes=[*ignored_note(ignored), *result.notes])
