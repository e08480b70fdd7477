"""Ported patches as files in one folder."""

import re
from collections.abc import Sequence
from pathlib import Path

from ebmend import fs
from ebmend.errors import EbmendError
from ebmend.patch.parse import MOST_BYTES
from ebmend.port.model import PortResult, Versions
from ebmend.port.series import ported_name
from ebmend.series.changes import PendingChanges
from ebmend.series.patch_store import numbered


def store(
    originals: Sequence[Path], results: Sequence[PortResult], versions: Versions, folder: Path, changes: PendingChanges
) -> list[Path | None]:
    """Where each patch goes. A kept one is copied as it is, also if it is compressed."""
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
    return paths
