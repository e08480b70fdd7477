"""All that can be known of a recipe without building it: its findings, and a verdict on each patch."""

import itertools
from pathlib import Path
from typing import NamedTuple

from ebmend.config import Settings
from ebmend.eb.info import EasyBuildInfo
from ebmend.lint.finding import MOST_PROBLEMS, Finding
from ebmend.lint.recipe import RecipeLinter
from ebmend.lint.rules import checksums, excluded_tests
from ebmend.lint.rules.patches import examine_patch
from ebmend.lint.selection import RuleSelection
from ebmend.progress import SILENT, Progress
from ebmend.series.check import CheckScope, SeriesResult, check_series


class CheckResult(NamedTuple):
    path: Path
    series: SeriesResult
    findings: tuple[Finding, ...]
    readable: bool = True

    @property
    def findings_beyond_verdicts(self) -> list[Finding]:
        """Leaves out what the verdicts on the patches already say."""
        said = {notice.message for patch in self.series.patches for notice in (*patch.problems, *patch.warnings)}
        return [finding for finding in self.findings if finding.message not in said]


def check_recipe(
    path: Path,
    eb_info: EasyBuildInfo,
    settings: Settings,
    scope: CheckScope,
    progress: Progress = SILENT,
    selection: RuleSelection | None = None,
) -> CheckResult:
    selection, linter = selection or RuleSelection(), RecipeLinter(eb_info, settings)
    problems, finder, ignores = linter.examine(path)
    if finder is None:  # whatever is selected, this must not pass
        return CheckResult(path, SeriesResult((), (), ()), tuple(p.found_in(path) for p in problems), readable=False)
    absent = {entry.name for part, entry in finder.recipe.patches() if not finder.find(part, entry)}
    series = check_series(finder, settings, scope, progress)
    if any(patch.path and patch.name in absent for patch in series.patches):
        problems = linter.examine(path).problems  # now with the patches that were downloaded
    later = list(checksums.of_sources(series.sources))
    later += itertools.islice(excluded_tests.absent(finder.recipe, series, settings), MOST_PROBLEMS)
    if selection.counts("missing-dependency", path):
        from ebmend.lint.providers import Providers

        later += Providers(finder.recipe_roots, eb_info.vocabulary).problems(finder.recipe)
    problems += (problem for problem in later if not ignores.cover(problem.rule, problem.line))
    findings = sorted((problem.found_in(path) for problem in problems), key=lambda finding: finding.line)
    files = (finder.find(part, entry) for part, entry in finder.recipe.patches() if entry.copy is None)
    for file in dict.fromkeys(file for file in files if file and not finder.is_download(file)):
        findings += (problem.found_in(file) for problem in examine_patch(file).problems)
    return CheckResult(path, series, tuple(selection.kept(findings)))
