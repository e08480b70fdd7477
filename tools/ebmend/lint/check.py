"""All that can be known of a recipe without building it: its findings, and a verdict on each patch."""

from pathlib import Path
from typing import TYPE_CHECKING

from ebmend.config import Settings
from ebmend.eb.info import EasyBuildInfo
from ebmend.errors import EbmendError
from ebmend.lint.result import CheckResult
from ebmend.lint.selection import RuleSelection
from ebmend.progress import SILENT, Progress
from ebmend.recipe.read import read_recipe
from ebmend.recipe.search import FileFinder, RememberingFinder
from ebmend.series.read_ahead import ReadAhead, files_named_by
from ebmend.series.scope import CheckScope

if TYPE_CHECKING:
    from ebmend.requirements.model import Refusals


def check_recipe(
    path: Path,
    eb_info: EasyBuildInfo,
    settings: Settings,
    scope: CheckScope,
    progress: Progress = SILENT,
    selection: RuleSelection | None = None,
    refusals: "Refusals | None" = None,
) -> CheckResult:
    """Lint a recipe and its patches, and try its series on the sources.

    `refusals` are those of a `check --fix` that has just run. No hint offers these fixes again.
    """
    try:
        finder = RememberingFinder(read_recipe(path, eb_info.vocabulary), eb_info.site, settings)
    except (EbmendError, OSError, RecursionError):  # the rules say what is wrong
        finder = None
    with _reading_first_source(finder, settings, scope, progress) as archive:
        from ebmend.lint.checker import RecipeChecker  # only now, as the archive is read while the rules are imported

        checker = RecipeChecker(eb_info, settings, scope, progress, selection or RuleSelection(), refusals)
        return checker.run(path, finder, archive)


def _reading_first_source(
    finder: FileFinder | None, settings: Settings, scope: CheckScope, progress: Progress
) -> ReadAhead:
    """Linting takes about as long as reading a large archive, so the two run side by side."""

    def names() -> set[str]:
        from ebmend.requirements.files import files_to_keep

        assert finder
        patched = files_named_by(finder.find(*listed) for listed in finder.recipe.patches())
        return {*patched, *files_to_keep(finder.recipe.main.easyblock.name)}

    archive = None
    if finder and (main := finder.recipe.main).sources and main.patches:
        archive = scope.source or finder.find(main, main.sources[0])
    return ReadAhead(archive, names, settings, progress)
