"""Which files in a folder hold results."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

_RESULT_FILE = re.compile(r".*\.(xml|log|out|err|txt|[oe]\d+)(\.\d+)?(\.(gz|bz2|xz))?", re.I)
_NOT_A_RESULT = re.compile(r"CMake.*\.(txt|log)|config\.log|requirements.*\.txt|(README|LICENSE).*")


def result_files(folder: Path) -> Iterator[Path]:
    """In the order in which they were written, so that a retry comes after the attempt that it repeats."""
    for parent, folders, names in os.walk(folder):
        # `-c` holds the results of the scripts that PyTorch's tests run to test their own failure handling.
        folders[:] = sorted(
            n for n in folders if n[0] != "." and not (n == "-c" and parent.endswith("python-unittest"))
        )
        paths = [Path(parent, n) for n in names if _RESULT_FILE.fullmatch(n) and not _NOT_A_RESULT.fullmatch(n)]
        yield from sorted((path for path in paths if path.is_file()), key=_age)


def _age(path: Path) -> tuple[int, list[str]]:
    with contextlib.suppress(OSError):
        return int(path.stat().st_mtime), [part.zfill(20) for part in re.split(r"(\d+)", path.name)]
    return 0, []
