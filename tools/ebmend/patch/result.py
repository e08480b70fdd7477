"""What trying a patch tells."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from ebmend.patch.tree import Tree
from ebmend.patch.warning import PatchWarning

PatchVerdict = Literal["clean", "offset", "fuzz", "already-applied", "failed", "missing", "copied", "unchecked"]
APPLIED: tuple[PatchVerdict, ...] = ("clean", "offset", "fuzz", "copied")


class NearestMatch(NamedTuple):
    """The place in a file that is most like what a failed hunk expects."""

    line: int
    similarity: int
    """From 0 to 100."""
    differences: tuple[str, ...]
    """Lines that start with `-` where only the patch has them, `+` where only the file has, else a space."""
    remark: str | None = None


class HunkResult(NamedTuple):
    """Where one hunk went, or why it did not apply."""

    file: str
    number: int
    """Counted from 1 in each section, as GNU patch does."""
    status: Literal["applied", "failed", "already-applied"]
    line: int
    """Where it went in the file before the patch, or where it was expected."""
    offset: int = 0
    fuzz: int = 0
    patch_line: int | None = None
    nearest: NearestMatch | None = None

    @property
    def remark(self) -> str:
        """In a few words, why it did not go in, or else how much fuzz it needed."""
        return self.remark_as(self.label)

    @property
    def label(self) -> str:
        return f"{self.file}: hunk {self.number}"

    def remark_as(self, label: str) -> str:
        """The remark, with one of `distinct_labels`."""
        words = {"applied": f"needs fuzz {self.fuzz}", "failed": "does not fit", "already-applied": "is already in"}
        return f"{label} {words[self.status]}"


def distinct_labels(hunks: Sequence[HunkResult]) -> dict[HunkResult, str]:
    """For all hunks of a patch. Numbers repeat if a file has two sections, so these get their line in the patch."""
    counts = Counter(hunk.label for hunk in hunks)
    return {
        hunk: hunk.label + f" (line {hunk.patch_line} of the patch)" * bool(hunk.patch_line and counts[hunk.label] > 1)
        for hunk in hunks
    }


class ApplyResult(NamedTuple):
    """The verdict on a patch, and the tree that results."""

    verdict: PatchVerdict
    tree: Tree
    """With the patch if it applies, and untouched if not."""
    level: int | None = None
    hunks: tuple[HunkResult, ...] = ()
    problems: tuple[PatchWarning, ...] = ()
    warnings: tuple[PatchWarning, ...] = ()

    @property
    def applied(self) -> bool:
        return self.verdict in APPLIED

    @property
    def lacks_files(self) -> bool:
        """Whether more sources could change the verdict."""
        return any(problem.kind in ("no-file", "no-level") for problem in self.problems)


def verdict_of(hunks: tuple[HunkResult, ...]) -> PatchVerdict:
    """The verdict on a patch whose hunks all applied."""
    return "fuzz" if any(hunk.fuzz for hunk in hunks) else "offset" if any(hunk.offset for hunk in hunks) else "clean"
