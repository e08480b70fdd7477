"""What a check covers. It stands apart so that a request can be made before the checker is imported."""

from pathlib import Path
from typing import NamedTuple


class CheckScope(NamedTuple):
    """Which sources and patches a check covers."""

    source: Path | None = None
    """Stands in for the first source, and is not held to its checksum."""
    all_sources: bool = False
    """Also download the sources that no patch needs, to verify them."""
    post_install: bool = True
    keep: tuple[str, ...] = ()
    """Further files to take into the cache while an archive is read."""
    explain: bool = True
    """False if it only matters which patches apply, and not why the others fail."""
