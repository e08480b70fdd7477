"""Triage, and then name the recipes that provide what is missing, if there is a robot path."""

import contextlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from ebmend import texts
from ebmend.config import Settings
from ebmend.errors import EbmendError
from ebmend.progress import SILENT, Progress
from ebmend.report.files import load_builds
from ebmend.triage.folders import place_in_report
from ebmend.triage.knowledge import Knowledge
from ebmend.triage.model import Triage
from ebmend.triage.remedies import Remedies
from ebmend.triage.run import triage
from ebmend.triage.streams import CHUNK, read_chunks

_RECIPE_IN_LOG = re.compile(
    r"(?:processing EasyBuild easyconfig |Dumped easyconfig instance to \S{1,500}/| step for |Installation of )"
    r"([\w/.+-]{1,500}\.eb)\b"
)


def run(
    paths: Sequence[Path], knowledge: Knowledge, robot_paths: str | None = None, progress: Progress = SILENT
) -> Triage:
    """eb is asked for its robot path only if something is missing, and if there are signs that it has one."""
    found = triage(paths, knowledge, progress=progress)
    if not Remedies(knowledge).need_providers(found.causes):
        return found
    from ebmend.eb.program import may_have_recipes

    with contextlib.suppress(EbmendError):  # there is no eb, or no home for a cache
        settings, recipe = Settings.load(robot_paths=robot_paths), _failed_recipe(paths)
        if recipe or may_have_recipes(settings):
            from ebmend.workflows.providers import with_providers

            return found._replace(causes=with_providers(found.causes, knowledge, recipe, settings, progress))
    return found


def recipe_of_log(log: Path, robot_paths: str | None = None) -> Path | None:
    """The recipe of the build that failed in a log of eb, if that recipe is on this machine."""
    with contextlib.suppress(EbmendError, OSError):
        if not log.is_file():
            return None
        ends = next(read_chunks(log), b"").decode(errors="replace") + texts.tail(log, CHUNK)[0]
        if not (names := _RECIPE_IN_LOG.findall(ends)):
            return None
        name = os.path.basename(names[-1])
        for place in (*(path for path in reversed(names) if os.path.basename(path) == name), name):
            if os.path.isfile(place):
                return Path(place)
        from ebmend.eb.info import load_eb_info
        from ebmend.eb.program import may_have_recipes
        from ebmend.recipe.search import find_recipes, recipes_here

        if may_have_recipes(settings := Settings.load(robot_paths=robot_paths)) or recipes_here():
            return find_recipes([name], load_eb_info(settings).site)[0]
    return None


def _failed_recipe(paths: Sequence[Path]) -> Path | None:
    """The recipe, if the paths are one report in which one build failed, and if that is on this machine."""
    with contextlib.suppress(EbmendError, OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        [path] = paths
        builds = load_builds(place_in_report(path)[0] / "report.json") or ()
        [recipe] = (Path(build.path) for build in builds if build.status == "failed")
        return recipe if recipe.suffix == ".eb" and recipe.is_file() else None
    return None
