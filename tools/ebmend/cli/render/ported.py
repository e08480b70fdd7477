"""The verdicts of `port` and `patch port`, as text."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ebmend.cli.terminal import indented, say
from ebmend.port.model import PortResult, tally

if TYPE_CHECKING:
    from ebmend.upgrade.follow_up import FollowUp
    from ebmend.upgrade.model import PackageChange

_MARGIN = 10


def print_ported(ported: PortResult, output: Path | None, remark: str = "", *, evidence: bool = False) -> None:
    """Without `evidence`, only the changes in conflict are listed."""
    style = "bad" if ported.verdict == "conflict" else "warn" if ported.review else "good"
    renamed = f" -> {output.name}" if output and output.name != ported.name else ""
    say((ported.verdict.ljust(_MARGIN), style), ported.name, renamed, (f"  {remark}" * bool(remark), "dim"))
    for hunk in ported.hunks:
        is_shown = ported.verdict != "kept" if evidence else hunk.verdict == "conflict"
        if is_shown and not any(note.startswith(f"{hunk.file}:") and hunk.detail in note for note in ported.review):
            say((indented(f"{hunk.file}:{hunk.line}: {hunk.verdict}: {hunk.detail}", _MARGIN), "dim"))
    for note in ported.review:
        say((indented(f"review: {note}", _MARGIN), "warn"))
    if evidence and ported.conflict:
        say(ported.conflict)


def print_tally(patches: Sequence[PortResult]) -> None:
    """Print how many patches got each verdict, and how many need a review."""
    to_review = sum(bool(ported.review) for ported in patches)
    say((tally(patches) + f"; {to_review} to review" * bool(to_review), "bold"))


def print_packages(changes: Sequence["PackageChange"]) -> None:
    """The recipe is named only if there are several."""
    has_several = len({change.recipe for change in changes}) > 1
    for change in changes:
        word, style = ("updated", "good") if change.new_version else ("dropped", "warn")
        say((word.ljust(_MARGIN), style), str(change), (f"  in {change.recipe.name}" * has_several, "dim"))


def print_follow_up(found: "FollowUp") -> None:
    """The requirements that the new recipes do not meet, and the patches that they could take from their siblings."""
    for finding in found.findings:
        say(("warning: ", "warn"), f"{finding.path}:{finding.line}: {finding.message}; {finding.hint}")
    for patch in found.offered:
        fuzz = ", with fuzz" if patch.has_fuzz else ""
        say(("offered".ljust(_MARGIN), "warn"), patch.entry.name, (f"  from {patch.sibling}{fuzz}", "dim"))
        for line in filter(None, (patch.description, shlex.join(patch.command))):
            say((indented(line, _MARGIN), "dim"))
