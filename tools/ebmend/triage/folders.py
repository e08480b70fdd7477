"""Which files in a folder hold results."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

_RESULT_FILE = re.compile(r".*\.(xml|log|out|err|txt|[oe]\d+)(\.\d+)?(\.(gz|bz2|xz))?", re.I)
_NOT_A_RESULT = re.compile(r"CMake.*\.(txt|log)|config\.log|requirements.*\.txt|(README|LICENSE).*")


def is_report(folder: Path) -> bool:
    """Say whether this is a report folder."""
    return os.path.isfile(folder / "report.json") and os.path.isdir(folder / "builds")


def place_in_report(path: Path) -> tuple[Path, str]:
    """The report folder that a path may stand for, and the part of it that is meant: all, `builds` or one build."""
    if path.name == "report.json":
        return path.parent, ""
    if os.path.isdir(path):
        whole = Path(os.path.abspath(path))
        for builds in (whole, whole.parent):
            if builds.name == "builds" and is_report(builds.parent):
                inner = whole.relative_to(builds.parent)
                return Path(os.path.normpath(path.joinpath(*[".."] * len(inner.parts)))), str(inner)
    return path, ""


def result_files(folder: Path, reports: list[Path] | None = None) -> Iterator[Path]:
    """Yield a folder's logs and JUnit files, oldest first, so that a retry comes after the attempt that it repeats.

    Report folders below it are added to `reports`, if that is given, in place of their files. A folder that cannot be
    listed is given as if it were a file, so that its reader says why.
    """
    unlisted: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=unlisted.append):
        if reports is not None and "report.json" in names and Path(parent) != folder and is_report(Path(parent)):
            reports.append(Path(parent))
            folders.clear()
            continue
        # `-c` holds the results of the scripts that PyTorch's tests run to test their own failure handling.
        folders[:] = sorted(
            n for n in folders if n[0] != "." and not (n == "-c" and parent.endswith("python-unittest"))
        )
        paths = [Path(parent, n) for n in names if _RESULT_FILE.fullmatch(n) and not _NOT_A_RESULT.fullmatch(n)]
        yield from sorted((path for path in paths if os.path.isfile(path)), key=_age)
    yield from (Path(error.filename) for error in unlisted)


def _age(path: Path) -> tuple[int, list[str]]:
    with contextlib.suppress(OSError):
        return int(path.stat().st_mtime), [part.zfill(20) for part in re.split(r"(\d+)", path.name)]
    return 0, []
