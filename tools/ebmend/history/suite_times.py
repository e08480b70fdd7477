"""How long each of PyTorch's test files takes, for spreading them evenly over shards."""

import contextlib
import re
from collections import defaultdict
from pathlib import Path

from ebmend.errors import EbmendError
from ebmend.history import store
from ebmend.progress import Progress

_TIME = re.compile(rb'<testsuite [^>]*?\btime="(\d{1,9}(?:\.\d+)?)"')
_START_SECONDS = 5  # the reports leave out the time for starting Python and importing torch


def suite_seconds(junit: Path) -> dict[str, float]:
    """Add up the time of each PyTorch test file from a build's JUnit files.

    PyTorch has a folder of them for each test file, named with dots for slashes.
    """
    seconds: dict[str, float] = defaultdict(float)
    for file in junit.glob("**/test-reports/*/*/*.xml"):
        with contextlib.suppress(OSError), open(file, "rb") as stream:
            if found := _TIME.search(stream.read(4096)):
                seconds[file.parent.name] += float(found[1]) + _START_SECONDS
    return {name: round(total, 2) for name, total in seconds.items()}


def known_suite_seconds(history: Path, recipe: str, progress: Progress) -> dict[str, float]:
    """The latest time of each file in builds of this recipe, or else of other recipes for the same software."""
    try:
        with store.reading(history) as past:
            runs = [stored.run for name in past.recipes(recipe.partition("-")[0] + "-") for stored in past.runs(name)]
    except EbmendError as error:
        progress.warning(f"the shards are not balanced by earlier times: {error}")
        return {}
    runs.sort(key=lambda run: (run.recipe == recipe, run.started))
    return {name: seconds for run in runs for name, seconds in run.suite_seconds.items()}
