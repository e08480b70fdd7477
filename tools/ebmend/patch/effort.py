"""How much work applying a patch may take."""

from dataclasses import dataclass

from ebmend.errors import EbmendError

MOST_OPENED = 512 << 20
MOST_SEARCHED = 2 << 30
MOST_EXPLAINED = 50
TRY_WITH_EB = "split the patch, or try it with `eb --stop patch`"


@dataclass(slots=True)
class WorkBudget:
    """The work done for one patch. Its size does not bound that: each hunk may search all of a large file."""

    opened: int = 0
    searched: int = 0
    explained: int = 0

    def open(self, size: int) -> None:
        """Count the bytes of a file that is opened, and raise past the limit."""
        self.opened += size
        if self.opened > MOST_OPENED:
            message = f"the files of its sections add up to more than the limit of {MOST_OPENED >> 20} MiB"
            raise EbmendError(message, TRY_WITH_EB)

    def search(self, size: int) -> None:
        """Count bytes that are searched, and raise past the limit."""
        self.searched += size
        if self.searched > MOST_SEARCHED:
            message = f"placing its hunks takes a search of more than the limit of {MOST_SEARCHED >> 30} GiB"
            raise EbmendError(message, TRY_WITH_EB)

    def may_explain(self) -> bool:
        """Whether one more failed hunk gets a search for the nearest place."""
        self.explained += 1
        return self.explained <= MOST_EXPLAINED
