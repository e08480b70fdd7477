"""All that can be known of a recipe without building it: its findings, and a verdict on each patch."""

from pathlib import Path
from typing import NamedTuple

from ebmend.config import Settings
from ebmend.eb.facts import Facts
from ebmend.errors import RecipeError
from ebmend.lint import files
from ebmend.lint.finding import Finding
from ebmend.progress import SILENT, Progress
from ebmend.recipe.read import read_recipe
from ebmend.recipe.search import Finder
from ebmend.series.check import Scope, SeriesResult, check_series


class Checked(NamedTuple):
    path: Path
    series: SeriesResult
    findings: tuple[Finding, ...]
    readable: bool = True


def check_recipe(path: Path, facts: Facts, settings: Settings, scope: Scope, progress: Progress = SILENT) -> Checked:
    try:
        finder = Finder(read_recipe(path, facts.language), facts.site, settings)
    except RecipeError as error:
        finding = Finding(str(path), error.line, "unreadable", "error", error.reason, error.hint)
        return Checked(path, SeriesResult((), (), ()), (finding,), readable=False)
    series = check_series(finder, settings, scope, progress)
    findings = [*files.patch_findings(finder), *files.source_findings(finder, series.sources)]
    return Checked(path, series, tuple(sorted(findings, key=lambda finding: finding.line)))
