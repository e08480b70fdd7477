"""All that can be known of a recipe without building it: its findings, and a verdict on each patch."""

import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Literal, NamedTuple

from ebmend.collection.robot import Collection
from ebmend.config import Settings
from ebmend.eb.info import EasyBuildInfo
from ebmend.errors import EbmendError
from ebmend.lint.cache import LintCache
from ebmend.lint.examine import examine_in_collection, examine_patch, examine_recipe, findings_in, is_committed
from ebmend.lint.finding import Finding
from ebmend.lint.scopes import REQUIREMENTS, SOURCES, LintedPatchRecord, RecipeRequirements, RecipeWithSources
from ebmend.lint.selection import RuleSelection
from ebmend.progress import SILENT, Progress
from ebmend.recipe.search import FileFinder
from ebmend.requirements.reading import FILES
from ebmend.requirements.unmet import RequirementChecker
from ebmend.series.check import CheckScope, SeriesResult, check_series
from ebmend.series.read_ahead import files_named_by, reading_ahead
from ebmend.sources.obtain import Fetcher

CheckVerdict = Literal["passed", "failed", "incomplete"]
EXIT_CODES: dict[CheckVerdict, int] = {"passed": 0, "failed": 1, "incomplete": EbmendError.exit_code}


class CheckResult(NamedTuple):
    """What checking one recipe gave."""

    path: Path
    series: SeriesResult
    findings: tuple[Finding, ...]
    readable: bool = True
    lacks_sources: bool = False
    """Whether all sources were to be verified, and one could not be had."""

    def verdict(self, *, strict: bool = False) -> CheckVerdict:
        """Whether the check passes. With `strict`, fuzz and warnings fail it."""
        patches = self.series.patches
        if (
            not self.readable
            or any(finding.fails(strict=strict) for finding in self.findings)
            or any(not patch.applied and patch.verdict != "unchecked" for patch in patches)
            or (strict and any(patch.verdict == "fuzz" or patch.warnings for patch in patches))
        ):
            return "failed"
        return "incomplete" if self.lacks_sources or any(p.verdict == "unchecked" for p in patches) else "passed"

    @property
    def findings_beyond_verdicts(self) -> list[Finding]:
        """Leaves out the faults in a patch's text that the verdict on that patch shows."""
        shown = {
            (str(patch.path), notice.line or 1)
            for patch in self.series.patches
            for notice in (*patch.problems, *patch.warnings)
        }
        repeating = ("malformed-patch", "dead-patch-section", "unreadable")
        return [f for f in self.findings if f.rule not in repeating or (f.path, f.line) not in shown]


def check_recipe(
    path: Path,
    eb_info: EasyBuildInfo,
    settings: Settings,
    scope: CheckScope,
    progress: Progress = SILENT,
    selection: RuleSelection | None = None,
) -> CheckResult:
    """Lint a recipe and its patches, and try its series on the sources."""
    selection = selection or RuleSelection()
    rules = selection.to_run(path)
    problems, finder, ignores = examine_recipe(path, eb_info, settings, rules)
    if finder is None:  # whatever is selected, this must not pass
        return CheckResult(path, SeriesResult((), (), ()), tuple(p.found_in(path) for p in problems), readable=False)
    recipe = finder.recipe
    absent = {entry.name for part, entry in recipe.patches() if not finder.find(part, entry)}
    wants_requirements = REQUIREMENTS.is_needed_for(rules)
    scope = scope._replace(keep=FILES if wants_requirements else ())
    with Collection(finder.recipe_roots, eb_info, settings, progress) as collection:
        with _reading_first_source(finder, settings, scope, progress) as is_reading:
            among_others = ignores.kept(examine_in_collection(recipe, collection, selection))
            in_patches = _findings_in_patches(finder, settings, selection)
            checker = RequirementChecker(Fetcher(finder, settings, progress), collection, scope.source)
            if is_reading and wants_requirements:
                checker.prepare()
        series = check_series(finder, settings, scope, progress)
        if any(patch.path and patch.name in absent for patch in series.patches):
            problems = examine_recipe(path, eb_info, settings, rules).problems  # now with the downloaded patches
        problems += among_others
        problems += ignores.kept(SOURCES.problems(RecipeWithSources(recipe, series, settings), rules))
        if wants_requirements:
            unmet, notes = checker.compare()
            problems += ignores.kept(REQUIREMENTS.problems(RecipeRequirements(unmet, checker), rules))
            series = series._replace(notes=(*series.notes, *notes))
    findings = sorted((problem.found_in(path) for problem in problems), key=lambda finding: finding.line) + in_patches
    lacks_sources = scope.all_sources and any(source.path is None for source in series.sources)
    return CheckResult(
        path,
        series,
        tuple(selection.kept(findings, lambda file: file != str(path) and is_committed(file))),
        lacks_sources=lacks_sources,
    )


def _reading_first_source(
    finder: FileFinder, settings: Settings, scope: CheckScope, progress: Progress
) -> AbstractContextManager[bool]:
    """Linting takes about as long as reading a large archive, so the two run side by side."""
    main = finder.recipe.main

    def names() -> set[str]:
        return {*files_named_by(finder.find(*listed) for listed in finder.recipe.patches()), *scope.keep}

    archive = (scope.source or finder.find(main, main.sources[0])) if main.sources and main.patches else None
    return reading_ahead(archive, names, settings, progress)


def _findings_in_patches(finder: FileFinder, settings: Settings, selection: RuleSelection) -> list[Finding]:
    """Lint the recipe's own patch files, or take their findings from the cache."""
    path, findings = finder.recipe.path, list[Finding]()
    files = (finder.find(part, entry) for part, entry in finder.recipe.patches() if entry.copy is None)
    known = LintCache(settings.cache_dir, os.path.abspath(path), selection.key(path))
    for file in dict.fromkeys(file for file in files if file and not finder.is_download(file)):
        if not (record := known.get("patch", file)):
            known.put("patch", file, record := examine_patch(file, selection.to_run(path)), ())
        findings += findings_in(file, LintedPatchRecord(*record))
    known.save()
    return findings
