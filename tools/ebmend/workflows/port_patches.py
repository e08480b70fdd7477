"""Carry patch files to a new version of the sources, with no recipe."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ebmend import fs
from ebmend.config import Settings
from ebmend.errors import EbmendError
from ebmend.patch.parse import MOST_BYTES
from ebmend.port.model import OriginalPatch, PortResult, Versions
from ebmend.port.series import port_series, ported_name
from ebmend.progress import SILENT, Progress
from ebmend.series.attempt import load_patch
from ebmend.series.changes import PendingChanges
from ebmend.series.patch_store import numbered


class PortPatchesRequest(NamedTuple):
    """Patch files to carry from old to new sources."""

    patches: Sequence[Path]
    old_source: Path
    new_source: Path
    versions: Versions
    level: int | None
    subfolder: str
    output: Path | None
    """The folder for the ported patches. With None, nothing is written."""
    settings: Settings


def run(request: PortPatchesRequest, progress: Progress = SILENT) -> list[tuple[PortResult, Path | None]]:
    """Port the patches in order. Return each one's result, and the file that was written for it."""
    level, folder, versions = request.level, request.subfolder, request.versions
    originals = [OriginalPatch(path.name, load_patch(path).patch.data, level, folder) for path in request.patches]
    results = port_series(originals, request.old_source, request.new_source, versions, request.settings, progress)
    if request.output is None:
        return [(result, None) for result in results]
    return list(zip(results, _write(request.patches, results, versions, request.output), strict=True))


def _write(
    originals: Sequence[Path], results: Sequence[PortResult], versions: Versions, folder: Path
) -> list[Path | None]:
    """A kept patch is copied as it is, also if it is compressed."""
    changes = PendingChanges()
    paths: list[Path | None] = []
    for original, result in zip(originals, results, strict=True):
        if result.data is None:
            paths.append(None)
            continue
        data = fs.read_bounded(original, MOST_BYTES, "patch") if result.verdict == "kept" else result.data
        name = ported_name(result, versions)
        stem = re.sub(r"(\.patch|\.diff)?(\.gz|\.bz2|\.xz)?$", "", name, count=1)
        path = next(folder / free for free in numbered(stem, name[len(stem) :]) if folder / free not in paths)
        if changes.read(path) not in (None, data):
            raise EbmendError(f"{path} exists with other content", "remove it, or give another folder with --output")
        changes.write(path, data)
        paths.append(path)
    changes.commit()
    return paths
