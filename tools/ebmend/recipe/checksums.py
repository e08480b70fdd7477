"""EasyBuild's forms of checksum.

One is a string (SHA-256 or MD5, by its length), `(algorithm, value)`, `{file name: checksum}`, a tuple of
alternatives, a list of which all must hold, or None.
"""

import os
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ebmend import fs

ALGORITHMS = ("adler32", "crc32", "md5", "sha1", "sha256", "sha512", "size")


class BadChecksum(Exception):
    """A checksum that eb would reject whatever the file holds."""


def _single(checksum: Any) -> tuple[str, Any] | None:
    if isinstance(checksum, str):
        if len(checksum) not in (32, 64):
            raise BadChecksum(f"its checksum has {len(checksum)} characters, where a SHA-256 has 64")
        return "sha256" if len(checksum) == 64 else "md5", checksum
    if isinstance(checksum, tuple) and len(checksum) == 2 and checksum[0] in ALGORITHMS:
        return checksum[0], checksum[1]
    return None


def holds(checksum: Any, filename: str, compute: Callable[[str], Any]) -> bool:
    """Whether eb would accept a file, given a way to compute its sums by algorithm."""
    if checksum is None:
        return True
    if single := _single(checksum):
        return bool(compute(single[0]) == single[1])
    if isinstance(checksum, dict):
        if filename not in checksum:
            raise BadChecksum(f"the checksum in its position is for {', '.join(map(str, checksum)) or 'no file'}")
        return holds(checksum[filename], filename, compute)
    if isinstance(checksum, list | tuple):
        return (all if isinstance(checksum, list) else any)(holds(item, filename, compute) for item in checksum)
    raise BadChecksum(f"{checksum!r:.100} is not a checksum")


def values(checksum: Any, filename: str) -> list[tuple[str, Any]]:
    """Each `(algorithm, value)` that is given for the file. Ill-formed ones are left out."""
    try:
        if single := _single(checksum):
            return [single]
    except BadChecksum:
        return []
    if isinstance(checksum, dict):
        return values(checksum.get(filename), filename)
    if isinstance(checksum, list | tuple):
        return [value for item in checksum for value in values(item, filename)]
    return []


def sha256_of(checksum: Any, filename: str) -> str | None:
    """The first SHA-256 that is given for the file."""
    plain = checksum.get(filename) if type(checksum) is dict else checksum
    if type(plain) is str and len(plain) == 64:  # as nearly all are
        return plain
    return next((str(value) for algorithm, value in values(checksum, filename) if algorithm == "sha256"), None)


def sums_of(path: Path, sha256: str | None = None) -> Callable[[str], Any]:
    """A `compute` for `holds`, which reads the file only for sums that are not known."""

    known = {"sha256": sha256} if sha256 else {}

    def compute(algorithm: str) -> Any:
        if algorithm not in known:
            known[algorithm] = _sum_of(path, algorithm)
        return known[algorithm]

    return compute


def _sum_of(path: Path, algorithm: str) -> Any:
    if algorithm == "size":
        return os.path.getsize(path)
    if algorithm in ("adler32", "crc32"):
        update = zlib.adler32 if algorithm == "adler32" else zlib.crc32
        total = update(b"")
        with open(path, "rb") as file:
            while chunk := file.read(fs.MIB):
                total = update(chunk, total)
        return f"0x{total}"  # decimal digits after 0x, as eb writes them
    return fs.digest(path, algorithm)
