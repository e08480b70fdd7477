"""The verdict on one patch of a series."""

from pathlib import Path
from typing import Any, NamedTuple

from ebmend.patch.result import APPLIED, ApplyResult, HunkResult, PatchVerdict
from ebmend.patch.warning import PatchWarning


class PatchResult(NamedTuple):
    """The verdict on one patch of a series, with the place or the failure of each hunk."""

    name: str
    part: str | None
    verdict: PatchVerdict
    path: Path | None = None
    sha256: str | None = None
    level: int | None = None
    hunks: tuple[HunkResult, ...] = ()
    problems: tuple[PatchWarning, ...] = ()
    warnings: tuple[PatchWarning, ...] = ()

    @classmethod
    def of(cls, name: str, part: str | None, path: Path, sha256: str, outcome: ApplyResult) -> "PatchResult":
        """The result for a patch that the engine has tried."""
        details = outcome.level, outcome.hunks, outcome.problems, outcome.warnings
        return cls(name, part, outcome.verdict, path, sha256, *details)

    @property
    def applied(self) -> bool:
        return self.verdict in APPLIED

    @property
    def needs_attention(self) -> bool:
        return bool(self.warnings) or self.verdict not in ("clean", "offset", "copied")

    @property
    def telling_hunks(self) -> list[HunkResult]:
        """Those that needed fuzz if the patch applies, and else those that did not go in."""
        return [hunk for hunk in self.hunks if (hunk.fuzz if self.applied else hunk.status != "applied")]

    @property
    def fuzz(self) -> int:
        return max((hunk.fuzz for hunk in self.hunks), default=0)

    def to_json(self) -> dict[str, Any]:
        def notices(items: tuple[PatchWarning, ...]) -> list[dict[str, Any]]:
            return [{"message": item.message, "hint": item.hint, "line": item.line} for item in items]

        return {
            "name": self.name,
            "part": self.part,
            "verdict": self.verdict,
            "level": self.level,
            "fuzz": self.fuzz,
            "path": self.path and str(self.path),
            "sha256": self.sha256,
            "hunks": [{**hunk._asdict(), "nearest": hunk.nearest and hunk.nearest._asdict()} for hunk in self.hunks],
            "problems": notices(self.problems),
            "warnings": notices(self.warnings),
        }
