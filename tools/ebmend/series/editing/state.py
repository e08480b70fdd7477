"""What a checkout remembers, in `.git/ebmend-series.json`."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ebmend import fs
from ebmend.errors import EbmendError

FORMAT_VERSION = 1
_NAME = "ebmend-series.json"
UNFINISHED = "ebmend-unfinished"
"""A file in `.git` while the checkout is being made, which a kill leaves behind."""
_MOST_EARLIER = 20
START_AGAIN = "check the series out again, and bring your commits over with `git format-patch` and `git am`"


@dataclass(slots=True)
class CommitRecord:
    """One entry of the recipe, and the commit that stands for it."""

    name: str
    sha256: str
    place: str | None
    """Where in the checkout it is applied, or copied to. None for a copy that goes outside."""
    status: str = "pending"
    """Or `applied`, `conflict` or `skipped`."""
    commit: str = ""
    label: str = ""
    """The name in the commit's trailer, which stays when an export renames the patch."""
    stamp: str = ""
    """The commit's author and date, which amending and rebasing keep."""
    description: str = ""
    """The commit's message, to tell whether it has been reworded."""


@dataclass(slots=True)
class CheckoutState:
    """Which recipe a checkout came from, and which commit stands for each patch."""

    recipe: str
    part: str | None
    sources: list[str]
    base: str
    """The commit of the unpatched sources."""
    home: str
    """Where in the checkout eb applies a patch that has no `sourcepath`."""
    folders: list[str]
    """Folders that entries name. Git would forget an empty one."""
    settings: dict[str, str | None]
    records: list[CommitRecord]
    earlier: list[list[CommitRecord]] = field(default_factory=list)
    """The records before each export, the latest first, for when the user has undone it."""
    conflicts: list[str] = field(default_factory=list)
    """The files in which the patch that stopped the checkout left markers."""
    rejects: str | None = None

    @property
    def stopped(self) -> CommitRecord | None:
        return next((record for record in self.records if record.status in ("conflict", "pending")), None)

    def advance(self, records: list[CommitRecord]) -> None:
        """Take new records, and keep the present ones among the earlier."""
        if records != self.records:
            self.records, self.earlier = records, [self.records, *self.earlier][:_MOST_EARLIER]

    def save(self, folder: Path) -> None:
        """Write the state into the checkout's `.git`."""
        document = {"format_version": FORMAT_VERSION, **asdict(self)}
        fs.write_atomic(folder / ".git" / _NAME, json.dumps(document, indent=1).encode() + b"\n")


def find_checkout(folder: Path) -> Path:
    """The top of the checkout that this folder is in."""
    start = Path(os.path.abspath(folder))
    for top in (start, *start.parents) if start.is_dir() else ():
        if (top / ".git" / _NAME).is_file():
            return folder if top == start else top
        if (top / ".git" / UNFINISHED).exists():
            hint = "if no `ebmend series checkout` is still running, delete the folder and check out again"
            raise EbmendError(f"the checkout in {top} was not finished", hint)
    raise EbmendError(f"{folder} is not a checkout of a series", "make one with `ebmend series checkout RECIPE DIR`")


def load_state(folder: Path) -> CheckoutState:
    """Read a checkout's state. Raises an error if it is damaged, or in another format."""
    path = folder / ".git" / _NAME
    try:
        fields = json.loads(fs.read_bounded(path, 256 * fs.MIB, "checkout's state"))
        if (version := fields.pop("format_version")) != FORMAT_VERSION:
            message = f"{path} has format {version}, and this ebmend reads format {FORMAT_VERSION}"
            raise EbmendError(message, "use the ebmend that made the checkout, or a newer one")
        fields["records"] = _records(fields["records"])
        fields["earlier"] = [_records(records) for records in fields["earlier"]]
        state = CheckoutState(**fields)
        _require(str, state.recipe, state.base, state.home, state.part or "", state.rejects or "")
        _require(str, *state.sources, *state.folders, *state.conflicts, *filter(None, state.settings.values()))
        int(state.base, 16)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise EbmendError(f"{path} is damaged", START_AGAIN) from error
    return state


def _records(listed: Any) -> list[CommitRecord]:
    _require(str, *(value for fields in listed for value in fields.values() if value is not None))
    return [CommitRecord(**fields) for fields in listed]


def _require(kind: type, *values: object) -> None:
    if not all(isinstance(value, kind) for value in values):
        raise TypeError(values)
