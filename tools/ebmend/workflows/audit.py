"""Say which patches a recipe can lose."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ebmend.builds import interrupts
from ebmend.builds.kept.runner import KeptTests
from ebmend.builds.kept.store import KeptStore
from ebmend.config import Settings
from ebmend.eb.info import load_eb_info
from ebmend.errors import EbmendError
from ebmend.masking import Masker
from ebmend.patchgen.dead import DeadPatchFinder
from ebmend.progress import SILENT, Progress
from ebmend.recipe.model import Recipe
from ebmend.recipe.read import read_recipe
from ebmend.recipe.search import FileFinder, find_recipes
from ebmend.report.files import load_report
from ebmend.series.source_tree import SeriesStep, open_recipe
from ebmend.workflows.audit_in_build import PatchTrials

AuditVerdict = Literal["needed", "needless", "dead", "unknown"]


class AuditRequest(NamedTuple):
    """The recipe whose patches are to be audited."""

    recipe: str
    """A path, or a file name to search for."""
    source: Path | None = None
    """Stands in for the first source."""
    report_dir: Path | None = None
    """Of a kept build of the recipe, in which the test patches are tried."""
    repeat: int = 3
    """How often the tests of each patch are run there."""


class AuditedPatch(NamedTuple):
    """The audit's verdict on one patch."""

    name: str
    part: str | None
    verdict: AuditVerdict
    evidence: str
    """A sentence that can be pasted into a pull request."""

    def to_json(self) -> dict[str, Any]:
        return self._asdict()


class AuditResult(NamedTuple):
    """The verdicts on all patches of a recipe."""

    recipe: Path
    patches: list[AuditedPatch]
    """One for each patch of the recipe, in order."""
    kept_report: Path | None = None
    """The report folder of the recipe's latest kept build on this host, if the audit was given none."""


def run(request: AuditRequest, settings: Settings, progress: Progress = SILENT) -> AuditResult:
    """Apply the series in memory, and judge each patch. Without a kept build, no code of the sources is run."""
    eb_info = load_eb_info(settings)
    [path, *_] = find_recipes([request.recipe], eb_info.site)
    recipe = read_recipe(path, eb_info.vocabulary)
    audited: list[AuditedPatch] = []
    if recipe.main.sources and recipe.main.patches:
        with (
            _trials(request, path, settings, progress) as trials,
            open_recipe(FileFinder(recipe, eb_info.site, settings), settings, request.source, progress) as sources,
        ):
            finder = DeadPatchFinder(sources, _excluded_everywhere(recipe))
            for done, step in enumerate(sources.series):
                progress.status(f"auditing {step.result.name}", done, len(sources.series))
                found = _without_a_build(step, finder, f"{recipe.name} {recipe.version}")
                if trials and found.verdict == "unknown" and step.patch and step.result.applied:
                    verdict, evidence = trials.judge(step.result, step.patch)
                    found = found._replace(verdict=verdict, evidence=Masker(os.environ).text(evidence))
                audited.append(found)
        progress.status(None)
    for part, entry in list(recipe.patches())[len(audited) :]:
        audited.append(AuditedPatch(entry.name, part.name, "unknown", "Only patches to the main sources are audited."))
    kept = None if request.report_dir else KeptStore(settings.data_dir).latest_of(path.name)
    return AuditResult(path, audited, Path(kept.report_dir) if kept else None)


@contextlib.contextmanager
def _trials(
    request: AuditRequest, recipe: Path, settings: Settings, progress: Progress
) -> Iterator[PatchTrials | None]:
    if not request.report_dir:
        yield None
        return
    report, store = load_report(request.report_dir).report, KeptStore(settings.data_dir)
    if not (build := next((build for build in report.builds if build.recipe == recipe.name), None)):
        raise EbmendError(f"{request.report_dir} has no build of {recipe.name}", "build it with --keep-build")
    kept = store.of_build(build)
    with interrupts.as_keyboard_interrupt(), store.using(kept, progress):
        yield PatchTrials(KeptTests(kept, progress), store.folder(kept.id), report.host, request.repeat, progress)


def _excluded_everywhere(recipe: Recipe) -> list[str]:
    groups = recipe.main.options.get("excluded_tests")
    names = groups.get("") if isinstance(groups, dict) and "excluded_tests" in recipe.main.text("runtest") else None
    return [name for name in names if isinstance(name, str)] if isinstance(names, list) else []


def _without_a_build(step: SeriesStep, finder: DeadPatchFinder, software: str) -> AuditedPatch:
    name = step.result.name
    if not step.result.applied:
        return AuditedPatch(name, None, "unknown", f"It does not apply ({step.result.verdict}); see `ebmend check`.")
    if step.patch and (why := finder.evidence(step)):
        return AuditedPatch(name, None, "dead", f"It has no effect on {software}: {why}.")
    return AuditedPatch(name, None, "unknown", "It changes what is built or run, so only a build can tell.")
