"""What came of a build."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from ebmend.lint.check import CheckResult

BuildStatus = Literal["success", "tests-ignored", "nothing-built", "failed", "interrupted", "skipped"]

_TELLING_FIRST: tuple[BuildStatus, ...] = ("interrupted", "failed", "tests-ignored", "success")


@dataclass(frozen=True, slots=True)
class BuildStep:
    name: str
    seconds: float


@dataclass(frozen=True, slots=True)
class BuildResult:
    """One recipe that was asked for, or that eb built as a dependency."""

    path: Path
    status: BuildStatus
    sha256: str | None = None
    module: str | None = None
    failed_step: str | None = None
    error: str | None = None
    """In eb's words."""
    seconds: float = 0
    steps: tuple[BuildStep, ...] = ()
    notes: tuple[str, ...] = ()
    files: dict[str, Path] = field(default_factory=dict)
    """Its logs and its `junit` folder, by name. They may still hold secrets."""
    checked: "CheckResult | None" = None


def overall(builds: Iterable[BuildResult]) -> BuildStatus:
    statuses = {build.status for build in builds}
    return next((status for status in _TELLING_FIRST if status in statuses), "nothing-built")


def duration(seconds: float) -> str:
    """A time span as people say it: `0.4 s`, `52 s`, `3 min 07 s`, `26 h 05 min`."""
    if seconds < 9.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest:02} s" if minutes else f"{rest} s"
    return f"{minutes // 60} h {minutes % 60:02} min"
