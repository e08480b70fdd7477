"""ebmend as a library: read a recipe, check its patches, and triage results.

The names in `__all__` keep working in later versions, and results may gain fields. All other modules are internal.
Nothing here prints or exits. A job that cannot be done raises `EbmendError`.
"""

import contextlib
import inspect
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from ebmend.config import Settings
from ebmend.eb.info import EasyBuildInfo, load_eb_info
from ebmend.errors import EbmendError, RecipeError, describe
from ebmend.lint import finding
from ebmend.lint.registry import PROFILES
from ebmend.lint.selection import RuleChoice, RuleSelection, rule_names
from ebmend.patch.result import PatchVerdict as Verdict
from ebmend.recipe import read
from ebmend.recipe.checksums import sha256_of
from ebmend.recipe.model import FileEntry, Part
from ebmend.recipe.search import FileFinder, find_recipes
from ebmend.report.files import SavedReport
from ebmend.report.model import BuildRecord, BuildRequest, BuildStatus
from ebmend.series import result
from ebmend.series.check import CheckScope
from ebmend.triage.knowledge import Knowledge, site_files
from ebmend.workflows import check as check_workflow
from ebmend.workflows import lint as lint_workflow
from ebmend.workflows import triage as triage_workflow

__all__ = [
    "Audited",
    "Build",
    "BuildReport",
    "Cause",
    "Change",
    "Check",
    "Diff",
    "EbmendError",
    "File",
    "Finding",
    "Lint",
    "Move",
    "Options",
    "PatchResult",
    "Port",
    "PortedFile",
    "Recipe",
    "RecipeError",
    "Retested",
    "Totals",
    "Triage",
    "Verdict",
    "audit",
    "build",
    "check",
    "diff",
    "lint",
    "port",
    "read_recipe",
    "retest",
    "triage",
]

_Path = str | os.PathLike[str]
_Public = TypeVar("_Public")


@dataclass(frozen=True, slots=True, kw_only=True)
class Options:
    """What the flags of the same names say. The environment and EasyBuild's configuration fill in the rest."""

    offline: bool = False
    arch: str | None = None
    prefix: _Path | None = None
    sourcepath: _Path | None = None
    robot_paths: _Path | None = None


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
    path: Path
    patches: tuple[PatchResult, ...]
    findings: tuple[Finding, ...]
    ok: bool = False
    """Whether every patch was tried and applies, and no finding is an error."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Cause:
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


def read_recipe(recipe: _Path, options: Options | None = None) -> Recipe:
    """What a recipe says. It is a file, or a file name to search for. None of its code is run."""
    with _as_our_errors():
        path, eb_info, settings = _located(recipe, options)
        found = read.read_recipe(path, eb_info.vocabulary)
        finder = FileFinder(found, eb_info.site, settings)

        def file(part: Part, entry: FileEntry) -> File:
            sha256 = sha256_of(finder.checksum(entry), entry.filename)
            return File(name=entry.name, part=part.name, sha256=sha256, path=finder.find(part, entry))

        return Recipe(
            path=path,
            name=found.name,
            version=found.version,
            versionsuffix=found.version_suffix,
            toolchain=(found.toolchain.name, found.toolchain.version),
            cuda=found.cuda,
            dependencies=tuple((needed.name, needed.version) for needed in found.dependencies),
            sources=tuple(file(part, source) for part in found.parts for source in part.sources),
            patches=tuple(file(part, entry) for part, entry in found.patches()),
        )


def diff(recipe: _Path, other: _Path | None = None, options: Options | None = None) -> Diff:
    """What a recipe changes in meaning against another, by default the nearest, as `ebmend diff` says it."""
    from ebmend.workflows import diff as workflow

    request = workflow.DiffRequest(os.fspath(recipe), None if other is None else os.fspath(other))
    with _as_our_errors():
        compared = workflow.run(request, _settings(options))
    return _copied(Diff, compared, differences=tuple(_copied(Change, found) for found in compared.differences))


def lint(
    *paths: _Path,
    options: Options | None = None,
    select: Iterable[str] = (),
    ignore: Iterable[str] = (),
    profile: Literal["default", "upstream"] | None = None,
    fix: bool = False,
) -> Lint:
    """Find faults in recipes, patches or folders, as `ebmend lint` does. `fix` writes the fixes that are safe."""
    if profile not in (None, *PROFILES):
        raise EbmendError(f"there is no profile {profile}", "choose one of " + ", ".join(PROFILES))
    rules = RuleSelection(
        RuleChoice(select=rule_names(select, "select"), ignore=rule_names(ignore, "ignore"), profile=profile)
    )
    request = lint_workflow.LintRequest([os.fspath(path) for path in paths], rules=rules, fix=fix)
    with _as_our_errors():
        linted = lint_workflow.run(request, _settings(options))
    return Lint(findings=_findings(linted.findings), fixed=_findings(linted.fixed), ok=linted.passed)


def check(recipe: _Path, options: Options | None = None, *, source: _Path | None = None) -> Check:
    """Lint a recipe and try each of its patches, as `ebmend check` does.

    `source` is an archive or a folder that stands in for the first source. A recipe that cannot be read is a finding.
    """
    with _as_our_errors():
        path, _, settings = _located(recipe, options)
        scope = CheckScope(_source(source))
        [checked] = check_workflow.run(check_workflow.CheckRequest([str(path)], scope=scope), settings).results
    patches = (_copied(PatchResult, patch, problems=tuple(_problems(patch))) for patch in checked.series.patches)
    ok = checked.verdict() == "passed"
    return Check(path=path, patches=tuple(patches), findings=_findings(checked.findings), ok=ok)


def audit(
    recipe: _Path, options: Options | None = None, *, source: _Path | None = None, report: _Path | None = None
) -> tuple[Audited, ...]:
    """Say which patches a recipe can lose, as `ebmend patch audit` does. `report` is that of a kept build."""
    from ebmend.workflows import audit as workflow

    with _as_our_errors():
        path, _, settings = _located(recipe, options)
        done = workflow.run(
            workflow.AuditRequest(str(path), _source(source), Path(report) if report else None), settings
        )
    return tuple(_copied(Audited, patch) for patch in done.patches)


def port(
    *recipes: _Path,
    to: str | None = None,
    toolchain: str | None = None,
    with_dependencies: bool = False,
    output: _Path | None = None,
    options: Options | None = None,
    part: str | None = None,
    old_source: _Path | None = None,
    new_source: _Path | None = None,
    dry_run: bool = False,
) -> Port:
    """Write recipes for a new version or toolchain, with their patches, as `ebmend port` does."""
    from ebmend.upgrade.model import UpgradeOptions
    from ebmend.workflows import upgrade

    if not recipes:
        raise EbmendError("there is nothing to port", "name at least one recipe")
    with _as_our_errors():
        wanted = None if to is None else UpgradeOptions(to, part, _source(old_source), _source(new_source))
        names = [os.fspath(recipe) for recipe in recipes]
        folder = None if output is None else Path(output)
        request = upgrade.UpgradeRequest(
            names, wanted, _settings(options), None, dry_run, toolchain, with_dependencies, folder
        )
        done = upgrade.run(request)
    moves = (
        _copied(
            Move,
            moved,
            toolchain=tuple(moved.toolchain),
            dependencies=tuple((move.new.name, move.new.version) for move in moved.dependencies if move.new),
            problems=(*moved.gaps, *moved.conflicts, *moved.by_hand),
            review=tuple(moved.review),
        )
        for moved in done.moves
    )
    listed = (shared.patch for shared in done.patches)
    return Port(
        recipes=tuple(done.new_paths),
        moves=tuple(moves),
        patches=tuple(_copied(PortedFile, patch.ported, part=patch.part, output=patch.output) for patch in listed),
        offered_patches=tuple(dict.fromkeys(patch.path for patch in done.follow_up.offered)),
        findings=_findings(done.follow_up.findings),
        notes=tuple(done.notes),
        diff=done.changes.diff(),
        summary=done.summary,
        ok=done.ok,
    )


def triage(*paths: _Path, knowledge: Iterable[_Path] = ()) -> Triage:
    """Why a build or a test run failed, from logs, JUnit files, folders of them or report folders.

    `knowledge` names files with further signatures.
    """
    with _as_our_errors():
        found = triage_workflow.run([*map(Path, paths)], Knowledge(site_files([Path(path) for path in knowledge])))
    return Triage(
        causes=tuple(_copied(Cause, cause, path=Path(cause.path) if cause.path else None) for cause in found.causes),
        failed_tests=tuple(found.failed_tests),
        flaky_tests=tuple(found.flaky_tests),
        dead_suites=tuple(found.dead_suites),
        totals=_copied(Totals, found.totals),
        warnings=found.warnings,
    )


def build(
    *recipes: _Path,
    options: Options | None = None,
    eb_options: Iterable[str] = (),
    report_dir: _Path | None = None,
    keep_build: bool = False,
    resume: _Path | None = None,
    all_tests: bool = False,
) -> BuildReport:
    """Install recipes with the real eb on this machine, as `ebmend build` does. A failed build raises nothing.

    In the main thread, Ctrl-C or SIGTERM stops eb and gives a report that is `interrupted`.
    """
    from ebmend.workflows import build as build_workflow

    if not recipes:
        raise EbmendError("there is nothing to build", "name a recipe")
    settings = _settings(options)
    request = BuildRequest(
        recipes=tuple(os.fspath(recipe) for recipe in recipes),
        eb_options=tuple(eb_options),
        offline=settings.offline,
        prefix=settings.prefix,
        sourcepath=settings.sourcepath,
        robot_paths=settings.robot_paths,
        keep_build=keep_build,
        resume=None if resume is None else os.fspath(resume),
        tests="all" if all_tests else "affected",
    )
    with _as_our_errors():
        saved = build_workflow.run(
            request, build_workflow.BuildOutput(report_dir=Path(report_dir) if report_dir else None)
        )
    assert isinstance(saved, SavedReport)  # it is not detached
    return _build_report(saved)


def retest(
    report_dir: _Path, *tests: str, repeat: int = 1, patches: Iterable[_Path] = (), recipe: str | None = None
) -> tuple[Retested, ...]:
    """Run the failed tests of a kept build again, or the named ones, as `ebmend retest` does."""
    from ebmend.workflows import retest as workflow

    request = workflow.RetestRequest(
        report_dir=Path(report_dir), tests=tests, repeat=repeat, patches=[*map(Path, patches)], recipe=recipe
    )
    with _as_our_errors():
        return tuple(_copied(Retested, test) for test in workflow.run(request).tests)


def _build_report(saved: SavedReport) -> BuildReport:
    def public(record: BuildRecord) -> Build:
        causes = (_copied(Cause, c, path=saved.folder / c.path if c.path else None) for c in record.causes)
        return _copied(Build, record, causes=tuple(causes), totals=record.totals and _copied(Totals, record.totals))

    return BuildReport(status=saved.report.status, folder=saved.folder, builds=tuple(map(public, saved.report.builds)))


def _located(recipe: _Path, options: Options | None) -> tuple[Path, EasyBuildInfo, Settings]:
    if os.path.isdir(recipe):
        raise EbmendError(f"{os.fspath(recipe)} is a folder", "name one recipe")
    settings = _settings(options)
    eb_info = load_eb_info(settings)
    return find_recipes([os.fspath(recipe)], eb_info.site)[0], eb_info, settings


def _source(path: _Path | None) -> Path | None:
    if path is not None and not os.path.exists(path):
        raise EbmendError(f"there is no file or folder {os.fspath(path)}", "name an archive or a folder")
    return None if path is None else Path(path)


def _settings(options: Options | None) -> Settings:
    options = options or Options()
    paths = (options.prefix, options.sourcepath, options.robot_paths)
    prefix, sourcepath, robot_paths = (None if path is None else os.fspath(path) for path in paths)
    return Settings.load(
        offline=options.offline, arch=options.arch, prefix=prefix, sourcepath=sourcepath, robot_paths=robot_paths
    )


def _findings(findings: Iterable[finding.Finding]) -> tuple[Finding, ...]:
    return tuple(_copied(Finding, found, path=Path(found.path)) for found in findings)


def _problems(patch: result.PatchResult) -> Iterator[str]:
    yield from (problem.message for problem in patch.problems)
    yield from (hunk.remark for hunk in patch.hunks if hunk.status != "applied")


def _copied(public: type[_Public], internal: object, **given: object) -> _Public:
    """The public types stand apart from the internal ones, so that those are free to change."""
    shared = inspect.signature(public).parameters.keys() - given.keys()
    return public(**{name: getattr(internal, name) for name in shared}, **given)


@contextlib.contextmanager
def _as_our_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise EbmendError(describe(error), "check the permissions and the free space") from error
