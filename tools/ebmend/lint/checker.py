"""The steps of `check_recipe`, in the order that keeps two CPUs busy."""

import os
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ebmend import parallel
from ebmend.collection.robot import Collection
from ebmend.config import Settings
from ebmend.eb.info import EasyBuildInfo
from ebmend.lint.cache import LintCache
from ebmend.lint.examine import examine_in_collection, examine_patch, examine_recipe, findings_in, is_committed
from ebmend.lint.finding import Finding
from ebmend.lint.result import CheckResult
from ebmend.lint.scopes import BUILD, REQUIREMENTS, SOURCES, LintedPatchRecord, RecipeRequirements, RecipeWithSources
from ebmend.lint.selection import RuleSelection
from ebmend.progress import SILENT, Progress
from ebmend.recipe.search import FileFinder
from ebmend.requirements.files import files_to_keep
from ebmend.requirements.model import Refusals
from ebmend.requirements.unmet import RequirementChecker
from ebmend.series.check import SeriesChecker, SeriesResult, check_series
from ebmend.series.read_ahead import ReadAhead
from ebmend.series.scope import CheckScope
from ebmend.sources.obtain import Fetcher


class RecipeChecker(NamedTuple):
    """Runs every scope of rules on a recipe, and tries its series."""

    eb_info: EasyBuildInfo
    settings: Settings
    scope: CheckScope
    progress: Progress
    selection: RuleSelection
    refusals: Refusals | None

    def run(self, path: Path, read: FileFinder | None, archive: ReadAhead) -> CheckResult:
        """`read` has the recipe, if it could be read. What needs no sources is done before `archive` is waited for."""
        eb_info, settings, scope, progress, selection, refusals = self
        rules = selection.to_run(path)
        problems, finder, ignores = examine_recipe(path, eb_info, settings, rules, read=read)
        if finder is None:  # whatever is selected, this must not pass
            findings = [problem.found_in(path) for problem in problems]
            return CheckResult(path, SeriesResult((), (), ()), tuple(findings), readable=False)
        recipe = finder.recipe
        absent = {entry.name for part, entry in recipe.patches() if not finder.find(part, entry)}
        wants_requirements = REQUIREMENTS.is_needed_for(rules)
        with Collection(finder.recipe_roots, eb_info, settings, progress) as collection:
            among_others = ignores.kept(examine_in_collection(recipe, collection, selection))
            in_patches = self._findings_in_patches(finder)
            checker = RequirementChecker(Fetcher(finder, settings, progress), collection, scope.source, refusals)
            with ExitStack() as stack:
                wait = partial(self._wait_for, archive, checker if wants_requirements else None, stack)
                keep = files_to_keep(recipe.main.easyblock.name)
                series = check_series(finder, settings, scope._replace(keep=keep), progress, wait)
            archive.wait()
            if any(patch.path and patch.name in absent for patch in series.patches):
                problems = examine_recipe(path, eb_info, settings, rules).problems  # now with the downloaded patches
            problems += among_others
            problems += ignores.kept(SOURCES.problems(RecipeWithSources(recipe, series, settings), rules))
            problems += ignores.kept(BUILD.problems(SeriesChecker(checker.fetcher, CheckScope(scope.source)), rules))
            if wants_requirements:
                unmet, notes = checker.compare()
                problems += ignores.kept(REQUIREMENTS.problems(RecipeRequirements(unmet, checker), rules))
                series = series._replace(notes=(*series.notes, *notes))
        findings = sorted((problem.found_in(path) for problem in problems), key=lambda finding: finding.line)
        kept = selection.kept(findings + in_patches, lambda file: file != str(path) and is_committed(file))
        lacks_sources = scope.all_sources and any(source.path is None for source in series.sources)
        has_fix = selection.counts("unmet-requirement", path) and any(problem.has_check_fix for problem in problems)
        return CheckResult(path, series, tuple(kept), lacks_sources=lacks_sources, has_fix=has_fix)

    def _wait_for(self, archive: ReadAhead, checker: RequirementChecker | None, stack: ExitStack) -> None:
        """Return when the archive is read. If it was new, another process reads its requirements, within `stack`."""
        if not (archive.is_reading and checker):
            archive.wait()
            return
        checker.prepare()
        archive.wait()
        quiet = Fetcher(checker.fetcher.finder, replace(self.settings, offline=True), SILENT)
        reader = RequirementChecker(quiet, checker.collection, self.scope.source)
        stack.enter_context(parallel.meanwhile(reader.read_needs))

    def _findings_in_patches(self, finder: FileFinder) -> list[Finding]:
        """Lint the recipe's own patch files, or take their findings from the cache."""
        path, findings = finder.recipe.path, list[Finding]()
        files = (finder.find(part, entry) for part, entry in finder.recipe.patches() if entry.copy is None)
        known = LintCache(self.settings.cache_dir, os.path.abspath(path), self.selection.key(path))
        for file in dict.fromkeys(file for file in files if file and not finder.is_download(file)):
            if not (record := known.get("patch", file)):
                known.put("patch", file, record := examine_patch(file, self.selection.to_run(path)), ())
            findings += findings_in(file, LintedPatchRecord(*record))
        known.save()
        return findings
