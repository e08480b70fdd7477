"""What porting takes and gives."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

PortVerdict = Literal["kept", "refreshed", "merged", "upstream", "obsolete", "conflict"]
CARRIED: tuple[PortVerdict, ...] = ("kept", "refreshed", "merged")


class Versions(NamedTuple):
    """Either is empty if it is not known."""

    old: str = ""
    new: str = ""


@dataclass(frozen=True, slots=True)
class OriginalPatch:
    """A patch of the old series."""

    name: str
    data: bytes
    """Not compressed."""
    level: int | None = None
    """None to guess it as eb does."""
    folder: str = ""
    """The subfolder of the sources in which it is applied."""
    opts: str = ""
    """Further options for GNU patch, as a recipe gives them."""


@dataclass(frozen=True, slots=True)
class ChangeEvidence:
    """What became of one change: a run of removed and added lines in a hunk."""

    file: str
    line: int
    """In the old sources."""
    verdict: PortVerdict
    detail: str
    new_file: str | None = None
    new_line: int | None = None


@dataclass(frozen=True, slots=True)
class PortResult:
    """The verdict on one patch, with its evidence and what it became."""

    name: str
    """The old patch's name."""
    verdict: PortVerdict
    data: bytes | None = None
    """The patch for the new sources, if the verdict is in `CARRIED`. It is applied in the same subfolder."""
    level: int | None = None
    """To be written in the recipe. None if eb guesses it."""
    review: tuple[str, ...] = ()
    """Why a person should look. Empty if the verdict is certain."""
    hunks: tuple[ChangeEvidence, ...] = ()
    conflict: str = ""
    """The old sources, the new ones and the patch, side by side."""

    @property
    def carried(self) -> bool:
        return self.verdict in CARRIED

    def to_json(self, output: Path | None = None) -> dict[str, Any]:
        return {
            "name": self.name,
            "verdict": self.verdict,
            "output": None if output is None else str(output),
            "review": list(self.review),
            "level": self.level,
            "hunks": [asdict(hunk) for hunk in self.hunks],
            "conflict": self.conflict or None,
        }


def tally(patches: Iterable[PortResult]) -> str:
    """Count the verdicts, as in `3 kept, 1 conflict`."""
    counts = Counter(ported.verdict for ported in patches)
    return (
        ", ".join(f"{counts[verdict]} {verdict}" for verdict in get_args(PortVerdict) if counts[verdict])
        or "no patches"
    )
