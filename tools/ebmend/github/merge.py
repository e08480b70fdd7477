"""Merge a pull request into a list of files. It needs no work tree, no merge driver and no recent git."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ebmend import fs, vcs
from ebmend.github.mirror import Change, Entry, Listing, Mirror

_LARGEST = 16 * fs.MIB


class Merged(NamedTuple):
    listing: Listing
    conflicts: list[str]


def merge(mirror: Mirror, into: Listing, changes: Mapping[str, Change]) -> Merged:
    """Renames are not followed: a change to a file that the other side has moved is a conflict."""
    listing, conflicts = dict(into), []
    for name, (old, new) in changes.items():
        ours = into.get(name)
        if ours == new:
            continue
        if ours != old and not (old and ours and new and (new := _both_changed(mirror, ours, old, new))):
            conflicts.append(name)
        elif new:
            listing[name] = new
        else:
            del listing[name]
    folders = {name.rpartition("/")[0] for name in listing}
    folders |= {folder[:at] for folder in folders for at, letter in enumerate(folder) if letter == "/"}
    return Merged(listing, sorted({*conflicts, *(folders & listing.keys())}))


def _both_changed(mirror: Mirror, ours: Entry, old: Entry, theirs: Entry) -> Entry | None:
    sides = ours, old, theirs
    blobs = [side.sha for side in sides]
    if not all(side.mode.startswith("100") for side in sides) or max(mirror.sizes(blobs)) > _LARGEST:
        return None
    with tempfile.TemporaryDirectory(prefix="ebmend-") as scratch:
        files = [Path(scratch, str(number)).absolute() for number in range(3)]
        for file, content in zip(files, mirror.contents(blobs), strict=True):
            file.write_bytes(content)
        try:
            content = mirror.pipe("merge-file", "--stdout", "--quiet", *map(str, files))
        except vcs.GitError:  # lines that conflict, or a binary file
            return None
    sha = mirror.pipe("hash-object", "-w", "--no-filters", "--stdin", feed=content).decode().strip()
    return Entry(theirs.mode if ours.mode == old.mode else ours.mode, sha)
