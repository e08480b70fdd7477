"""What came of a build, and how that becomes a record in the report."""

import contextlib
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from ebmend import texts
from ebmend.errors import EbmendError
from ebmend.lint.result import CheckResult
from ebmend.patchgen.effects import effects
from ebmend.report.codec import from_json
from ebmend.report.model import BuildRecord, BuildStatus, FindingRecord, PatchRecord, WeakenedTest
from ebmend.series.attempt import load_patch
from ebmend.series.result import PatchResult

_EXCERPT_LINES = 40


@dataclass(frozen=True, slots=True)
class BuildResult:
    """A build that has not been stored yet. Its record and its files may still hold secrets."""

    path: Path
    record: BuildRecord
    files: dict[str, Path] = field(default_factory=dict)
    """Its logs and its `junit` folder, by name."""


def new_record(recipe: Path, status: BuildStatus, *notes: str) -> BuildRecord:
    """The least that a report says of a recipe."""
    return BuildRecord(recipe=recipe.name, path=os.path.abspath(recipe), status=status, notes=notes, tests_run="none")


def skipped_for(recipe: Path, needed: Iterable[Path]) -> BuildResult:
    """The result of a recipe whose dependencies were not built."""
    names = ", ".join(path.name for path in needed)
    return BuildResult(recipe, new_record(recipe, "skipped", f"it needs {names}, which was not built"))


def with_check(record: BuildRecord, checked: CheckResult | None) -> BuildRecord:
    """The record with the patches and the findings of the check that came before the build."""
    if checked is None:
        return record
    findings = tuple(from_json(FindingRecord, finding.to_json()) for finding in checked.findings)
    return replace(record, patches=tuple(map(_patch_record, checked.series.patches)), findings=findings)


def _patch_record(patch: PatchResult) -> PatchRecord:
    record = from_json(PatchRecord, patch.to_json())
    with contextlib.suppress(EbmendError):
        if patch.path and patch.verdict != "copied" and (parsed := load_patch(patch.path).patch).sections:
            weakened = tuple(WeakenedTest(test, effect) for test, effect in effects(parsed))
            return replace(record, description=parsed.summary, weakened_tests=weakened)
    return record


def output_excerpt(folder: Path, logs: Mapping[str, str]) -> str | None:
    """The end of the most telling of a build's logs in the report folder."""
    names = ("command.log", "console.log", "easybuild.log", "job.log")
    return next((texts.last_lines(folder / logs[name], _EXCERPT_LINES) for name in names if name in logs), None)
