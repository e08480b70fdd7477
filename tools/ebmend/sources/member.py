"""What the readers of archives share: the form of a member, and the limits."""

from collections.abc import Callable

MOST_UNPACKED = 128 << 30
MOST_MEMBERS = 2_000_000

Member = tuple[bytes, str, int, bytes, bytes | None]
"""Path, kind, mode, a link's target, and the content if it was asked for."""

MemberFilter = Callable[[bytes, int], bool]
"""Whether to keep the content of the file with this path and size."""


class DamagedArchiveError(Exception):
    """An archive that cannot be read to its end."""


class UnsupportedArchiveError(Exception):
    """An archive that may be sound, but is past a limit or of a kind that is not read."""


def too_large() -> UnsupportedArchiveError:
    """The error for an archive that unpacks to more than the limit."""
    return UnsupportedArchiveError(f"it unpacks to more than the limit of {MOST_UNPACKED >> 30} GiB")


def too_many() -> UnsupportedArchiveError:
    """The error for an archive with more members than the limit."""
    return UnsupportedArchiveError(f"it has more than the limit of {MOST_MEMBERS:,} members")


def tidy(path: bytes) -> bytes:
    """A member's path as tar would write it. Empty for one that it refuses."""
    parts = [part for part in path.split(b"/") if part not in (b"", b".")]
    return b"" if b".." in parts else b"/".join(parts)
