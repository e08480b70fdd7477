"""Merge a pull request into a list of files. It needs no work tree, no merge driver and no recent git."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ebmend import fs, vcs
from ebmend.pr_checkout.mirror import GitEntry, GitListing, Mirror, changes_between

_LARGEST = 16 * fs.MIB


class MergeResult(NamedTuple):
    """The merged files, and the names of those that conflict."""

    listing: GitListing
    conflicts: list[str]
    moved: dict[str, str]
    """Where the files that the pull request changes are now, for those that the target has renamed."""


def merge(mirror: Mirror, base: GitListing, ours: GitListing, theirs: GitListing) -> MergeResult:
    """Bring into `ours` what `theirs` has changed since `base`. A file's rename is followed, a folder's is not."""
    moved, they_moved = _renames(mirror, base, ours, theirs), _renames(mirror, base, theirs, ours)
    # To delete a file that the other side has moved, or to move it elsewhere, is a conflict.
    conflicts = {
        old
        for old in (*moved, *they_moved)
        if old not in ours and old not in theirs and moved.get(old) != they_moved.get(old)
    }
    moves = {old: new for old, new in (moved | they_moved).items() if old not in conflicts}
    base, listing, theirs = (_renamed(side, moves, conflicts) for side in (base, ours, theirs))
    for name, (old, new) in changes_between(base, theirs).items():
        own = listing.get(name)
        if own == new:
            continue
        if own != old and not (old and own and new and (new := _both_changed(mirror, own, old, new))):
            conflicts.add(name)
        elif new:
            listing[name] = new
        else:
            del listing[name]
    conflicts |= folders_of(listing) & listing.keys()
    return MergeResult(listing, sorted(conflicts), {old: new for old, new in moved.items() if old not in they_moved})


def folders_of(names: Iterable[str]) -> set[str]:
    """The folders that hold one of these files, at any depth. The top is the empty name."""
    found = set()
    for name in names:
        while (name := name.rpartition("/")[0]) not in found:
            found.add(name)
    return found


def _renames(mirror: Mirror, base: GitListing, side: GitListing, other: GitListing) -> dict[str, str]:
    """What one side has moved of the files that the other has touched."""
    gone = {name: entry for name, entry in base.items() if name not in side and other.get(name) != entry}
    if not any(entry.is_file for entry in gone.values()):
        return {}
    added = {name: entry for name, entry in side.items() if name not in base and entry.is_file}
    # A file that has moved unchanged is not the new version of a similar one.
    taken = {entry.sha for name, entry in base.items() if name not in side} - {entry.sha for entry in gone.values()}
    return mirror.renames(gone, {name: entry for name, entry in added.items() if entry.sha not in taken})


def _renamed(side: GitListing, moves: dict[str, str], conflicts: set[str]) -> GitListing:
    """A copy in which the moves have been made. A name that is taken is added to `conflicts`."""
    side = dict(side)
    for old, new in moves.items():
        if old in side and new in side:
            conflicts.add(old)
        elif old in side:
            side[new] = side.pop(old)
    return side


def _both_changed(mirror: Mirror, ours: GitEntry, old: GitEntry, theirs: GitEntry) -> GitEntry | None:
    sides = {"ours": ours, "old": old, "theirs": theirs}
    if not all(side.is_file for side in sides.values()) or max((sizes := mirror.sizes(sides)).values()) > _LARGEST:
        return None
    with tempfile.TemporaryDirectory(prefix="ebmend-") as scratch:
        for name, content in mirror.contents(sides, sizes):
            Path(scratch, name).write_bytes(content)
        try:
            content = mirror.pipe(
                "merge-file", "--stdout", "--quiet", *(str(Path(scratch, n).absolute()) for n in sides)
            )
        except vcs.GitFailedError:  # lines that conflict, or a binary file
            return None
    sha = mirror.pipe("hash-object", "-w", "--no-filters", "--stdin", feed=content).decode().strip()
    return GitEntry(theirs.mode if ours.mode == old.mode else ours.mode, sha)
