"""The options that the API takes, and the results that it gives."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ebmend.patch.result import PatchVerdict as Verdict
from ebmend.report.model import BuildStatus

AnyPath = str | os.PathLike[str]


@dataclass(frozen=True, slots=True, kw_only=True)
class Options:
    """What the flags of the same names say. The environment and EasyBuild's configuration fill in the rest."""

    offline: bool = False
    arch: str | None = None
    prefix: AnyPath | None = None
    sourcepath: AnyPath | None = None
    robot_paths: AnyPath | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class File:
    """A source or a patch, with the templates in its name resolved."""

    name: str
    part: str | None
    """The extension or component that it belongs to; None for the main software."""
    sha256: str | None
    """As the recipe or its `checksums.json` states it."""
    path: Path | None
    """None if it is not on this machine."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Recipe:
    """What a recipe says, with its templates resolved."""

    path: Path
    name: str
    version: str
    versionsuffix: str
    toolchain: tuple[str, str]
    """Its name and version."""
    cuda: str | None
    dependencies: tuple[tuple[str, str], ...]
    """The name and version of each, build dependencies included."""
    sources: tuple[File, ...]
    patches: tuple[File, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class PatchResult:
    """The verdict on one patch of a recipe."""

    name: str
    part: str | None
    verdict: Verdict
    applied: bool
    level: int | None
    fuzz: int
    problems: tuple[str, ...]
    """Why it does not apply, or was not tried."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    """One fault that a lint rule found."""

    rule: str
    severity: Literal["error", "warning"]
    path: Path
    line: int
    message: str
    hint: str | None
    subject: tuple[str, str] | None = None
    """What it is about, as a kind and a name: `("dependency", "zlib")`."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Lint:
    """The findings that are left, and those that were fixed."""

    findings: tuple[Finding, ...]
    fixed: tuple[Finding, ...]
    ok: bool
    """Whether no finding is an error."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    """One difference between two recipes. The side that lacks it is None."""

    kind: str
    name: str
    old: str | None
    new: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Diff:
    """What `recipe` changes against `other`."""

    recipe: Path
    other: Path
    differences: tuple[Change, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Check:
    """The verdicts on a recipe's patches, and lint's findings."""

    path: Path
    patches: tuple[PatchResult, ...]
    findings: tuple[Finding, ...]
    ok: bool = False
    """Whether every patch was tried and applies, and no finding is an error."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Cause:
    """One reason why a build or a test run failed."""

    kind: str
    headline: str
    path: Path | None
    line: int | None
    tests: tuple[str, ...]
    excerpt: str
    remedy: str | None
    rerun: str | None
    """The command that runs the first of its tests again."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Totals:
    """The tests of a run, counted."""

    tests: int
    """Distinct tests: the sum of the next five."""
    passed: int
    failed: int
    errors: int
    skipped: int
    flaky: int
    runs: int
    """Attempts."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Triage:
    """Why a run failed, and the results of its tests."""

    causes: tuple[Cause, ...]
    """The most telling one first."""
    failed_tests: tuple[str, ...]
    flaky_tests: tuple[str, ...]
    dead_suites: tuple[str, ...]
    """Those that did not run to their end."""
    totals: Totals
    warnings: tuple[str, ...]

    @property
    def ok(self) -> bool:
        return not self.causes


@dataclass(frozen=True, slots=True, kw_only=True)
class PortedFile:
    """What became of one patch."""

    name: str
    part: str | None
    verdict: Literal["kept", "refreshed", "merged", "upstream", "obsolete", "conflict"]
    output: Path | None
    """The patch that the new recipes list. None if it was dropped, or is in conflict."""
    review: tuple[str, ...]
    """Why a person should look. Empty if the verdict is certain."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Move:
    """One recipe in a new generation."""

    old: Path
    new: Path
    toolchain: tuple[str, str]
    dependencies: tuple[tuple[str, str], ...]
    is_written: bool
    """False for a dependency that the generation lacks, unless `with_dependencies` was given."""
    problems: tuple[str, ...]
    """What keeps it from being built as it is."""
    review: tuple[str, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Updated:
    """A Python extension or dependency that was updated or dropped."""

    recipe: Path
    name: str
    old_version: str
    new_version: str | None
    """None if it was dropped."""
    reason: str | None
    """Why it was dropped."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Port:
    """The result of moving recipes."""

    recipes: tuple[Path, ...]
    """The new ones."""
    moves: tuple[Move, ...]
    """With a new toolchain: these recipes and those that they lack, in build order."""
    patches: tuple[PortedFile, ...]
    offered_patches: tuple[Path, ...]
    """Patches of sibling recipes that apply to the new ones."""
    findings: tuple[Finding, ...]
    """The requirements that the new recipes do not meet."""
    notes: tuple[str, ...]
    diff: str
    summary: Path | None
    """The Markdown summary for a pull request. None after a dry run, and without `to`."""
    ok: bool
    """Whether `ebmend port` would exit with 0."""
    packages: tuple[Updated, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Build:
    """What came of one recipe."""

    recipe: str
    status: BuildStatus
    failed_step: str | None
    causes: tuple[Cause, ...]
    failed_tests: tuple[str, ...]
    totals: Totals | None
    seconds: float
    resumed_from: str | None
    tests_run: Literal["all", "some", "none"] | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Retested:
    """One test of a kept build, over all of its runs."""

    id: str
    verdict: Literal["passes", "fails", "flaky", "not-run"]
    runs: int
    passed: int
    skipped: int
    output: str
    """Of its last failure, or why it was not run."""


@dataclass(frozen=True, slots=True, kw_only=True)
class BuildReport:
    """The results of one call of `build`. Its folder has `report.json`, the views and the logs."""

    status: BuildStatus
    folder: Path
    builds: tuple[Build, ...]

    @property
    def ok(self) -> bool:
        """Whether the command would exit with 0."""
        return self.status not in ("failed", "interrupted")


@dataclass(frozen=True, slots=True, kw_only=True)
class Audited:
    """Whether a recipe still needs one patch."""

    name: str
    part: str | None
    verdict: Literal["needed", "needless", "dead", "unknown"]
    evidence: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Provided:
    """Software that provides what was asked for."""

    software: str
    path: Path | None
    """The recipe to depend on, if a toolchain was given."""
    entry: str
    parameter: str
    """The list that it belongs in."""
    evidence: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Edit:
    """A patch or an edit that `mend` proposes for a recipe."""

    recipe: str
    rule: str
    action: str
    reason: str
    is_applied: bool
    """False if it was only proposed, or was taken back."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Mend:
    """What came of all rounds."""

    edits: tuple[Edit, ...]
    rebuild: BuildReport | None
    """The last one."""
    ok: bool
    """Whether the command would exit with 0."""
