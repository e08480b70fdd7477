"""Comparing versions and suffixes."""

import functools
import re

VersionKey = tuple[tuple[int, int, str], ...]


@functools.lru_cache(4096)
def version_key(version: str) -> VersionKey:
    """Sorts versions by their numbers, so that 1.10 follows 1.9 and 2025b follows 2025a."""
    pieces = re.findall(r"[0-9]{1,30}|[A-Za-z]+", version)
    return tuple((1, int(piece), "") if piece.isdigit() else (0, 0, piece.lower()) for piece in pieces)


def suffix_form(suffix: str) -> str:
    """A suffix without its versions, so that `-CUDA-12.6.0` and `-CUDA-12.9.1` compare equal."""
    return re.sub(r"(?<=-)[0-9][\w.]*", "#", suffix)
