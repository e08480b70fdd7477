"""Put as much of a failing patch into the work tree as fits, with markers or rejects for the rest."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ebmend.patch.align import Alignment
from ebmend.patch.apply import ApplyOptions
from ebmend.patch.effort import WorkBudget
from ebmend.patch.hunks import split_lines
from ebmend.patch.model import Hunk
from ebmend.patch.nearest import nearest
from ebmend.patch.parse import parse_patch
from ebmend.patch.place import DEFAULT_FUZZ, HunkPlacer
from ebmend.patch.tree import Tree, TreeEntry
from ebmend.series.attempt import attempt
from ebmend.series.editing.files import file_at, is_binary
from ebmend.series.editing.listed import LoadedPatch
from ebmend.series.editing.sections import PatchPiece, split_sections

OURS, THEIRS = b"<<<<<<< the sources", b">>>>>>> the patch"
_EXPECTED = b"||||||| what the patch expects"
_GIT_MARKERS = re.compile(rb"^<{7} HEAD\r?$|^>{7} [0-9a-f]{7,64} \(", re.M)
_REACH = 8
_MOST_MARKED = 100  # hunks in one file, as each costs a search of it


class ConflictRegion(NamedTuple):
    """Lines of a file, in place of which a hunk expects and wants others."""

    start: int
    end: int
    expected: list[bytes]
    wanted: list[bytes]


class Conflict(NamedTuple):
    """A patch that fits only in part, in the form in which git shows a failed merge."""

    tree: Tree
    """With the hunks that fit, and with markers."""
    stages: dict[str, tuple[bytes, bytes, bytes]]
    """For each file with markers, git's three versions: the base, ours and theirs."""
    rejects: bytes


def has_markers(data: bytes) -> bool:
    """Whether it has this module's markers, or git's own."""
    return any(b"\n" + marker in b"\n" + data for marker in (OURS, _EXPECTED, THEIRS)) or bool(
        _GIT_MARKERS.search(data)
    )


def apply_with_markers(item: LoadedPatch, tree: Tree, folder: str, level: int) -> Conflict:
    """Apply the hunks that fit, and mark or reject the others."""
    assert item.patch
    if not (parts := split_sections(item.patch)) or not parts[0]:
        return Conflict(tree, {}, item.patch.data)
    failed: dict[str, list[tuple[PatchPiece, Hunk]]] = {}
    rejects, effort = [], WorkBudget()
    for piece in parts[0]:
        outcome = attempt(parse_patch(piece.text), tree, ApplyOptions(folder, level), item.entry.opts)
        tree = outcome.tree
        if outcome.applied or (outcome.verdict == "already-applied" and piece.paths(tree, folder, level)):
            continue
        path = next(iter(piece.paths(tree, folder, level)), "")
        entry = file_at(tree, path)
        is_edit = not (piece.section.moves or piece.section.new.state(level) or piece.section.old.state(level))
        if not (entry and entry.kind == "file" and is_edit and piece.hunks) or is_binary(entry):
            rejects.append(piece.text)
            continue
        editor = HunkPlacer(entry.data or b"", effort)
        for hunk in piece.section.hunks:
            if not _put(editor, hunk):
                failed.setdefault(path, []).append((piece, hunk))
        sets_mode = piece.section.new.mode not in (None, piece.section.old.mode)
        mode = (piece.section.new.mode or 0) & 0o777 if sets_mode else entry.mode
        tree = tree.changed({path: TreeEntry("file", mode, editor.result())})

    # Markers go in last, so that later sections for the same file still find their lines.
    stages = {}
    for path, hunks in failed.items():
        entry = file_at(tree, path)
        lines = split_lines(entry.data or b"") if entry else []
        regions: list[ConflictRegion] = []
        for number, (piece, hunk) in enumerate(hunks):
            region = _locate(hunk, lines) if number < _MOST_MARKED else None
            if region and all(region.end < other.start or other.end < region.start for other in regions):
                regions.append(region)
            else:
                rejects.append(piece.heading + bytes(hunk))
        if entry and regions:
            regions.sort()
            base = _with(lines, regions, [region.expected for region in regions])
            theirs = _with(lines, regions, [region.wanted for region in regions])
            stages[path] = base, b"".join(lines), theirs
            marked = _with(lines, regions, [_marked(region, lines) for region in regions])
            tree = tree.changed({path: entry._replace(data=marked)})
    return Conflict(tree, stages, b"".join(rejects))


def _put(editor: HunkPlacer, hunk: Hunk) -> bool:
    """Apply the hunk. True also if it is already in."""
    for fuzz in editor.fuzz_steps(hunk, DEFAULT_FUZZ):
        if placement := editor.locate(hunk, fuzz):
            return editor.apply(hunk, placement)
        if not fuzz and hunk.new and editor.locate(hunk.undone, 0):
            return True
    return False


def _locate(hunk: Hunk, lines: list[bytes]) -> ConflictRegion | None:
    if not (near := nearest(hunk, lines)):
        return None
    expected, wanted, start = hunk.old, hunk.new, near.line - 1
    window = lines[start : start + len(expected) + _REACH]
    blocks = Alignment(expected, window).get_matching_blocks()[:-1]
    end = start + (blocks[-1].b + len(expected) - blocks[-1].a if blocks else len(expected))
    end = min(end, len(lines))
    # Lines on which all three agree stay outside the markers.
    while start < end and expected[:1] == wanted[:1] == [lines[start]]:
        start, expected, wanted = start + 1, expected[1:], wanted[1:]
    while start < end and expected[-1:] == wanted[-1:] == [lines[end - 1]]:
        end, expected, wanted = end - 1, expected[:-1], wanted[:-1]
    return ConflictRegion(start, end, expected, wanted)


def _with(lines: list[bytes], regions: Sequence[ConflictRegion], replacements: Sequence[list[bytes]]) -> bytes:
    result = list(lines)
    for region, replacement in zip(regions[::-1], replacements[::-1], strict=True):
        result[region.start : region.end] = replacement
    return b"".join([*map(_ended, result[:-1]), *result[-1:]])


def _ended(line: bytes) -> bytes:
    return line if line.endswith(b"\n") else line + b"\n"


def _marked(region: ConflictRegion, lines: list[bytes]) -> list[bytes]:
    found = lines[region.start : region.end]
    return list(map(_ended, [OURS, *found, _EXPECTED, *region.expected, b"=======", *region.wanted, THEIRS]))
