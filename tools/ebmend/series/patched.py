"""A recipe's main sources with its series applied, in memory."""

import contextlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from ebmend.config import Settings
from ebmend.errors import EbmendError
from ebmend.patch.tree import Tree
from ebmend.progress import SILENT, Progress
from ebmend.recipe.search import FileFinder
from ebmend.series.check import CheckScope, SeriesChecker
from ebmend.series.result import PatchResult
from ebmend.series.stage import Stage
from ebmend.sources.build_dir import BuildDir, Listable
from ebmend.sources.obtain import Fetcher


class PatchedSources(NamedTuple):
    tree: Tree
    files: Listable
    """The build folder before any patch."""
    folder: str
    """Where in it eb applies patches."""
    results: tuple[PatchResult, ...]
    """A patch that does not apply is left out of the tree."""


@contextlib.contextmanager
def patched_sources(
    finder: FileFinder,
    settings: Settings,
    source: Path | None = None,
    progress: Progress = SILENT,
    keep: Collection[str] = (),
) -> Iterator[PatchedSources]:
    """`source` stands in for the first source. `keep` names more files to take from an archive while it is read."""
    recipe, checker = finder.recipe, SeriesChecker(Fetcher(finder, settings, progress), CheckScope(source))
    main = recipe.main
    if not main.sources:
        hint = "write the patch with --source and --output, then add it with `ebmend patch add --part`"
        raise EbmendError(f"{recipe.path} has no sources of its own to patch", hint)
    items = [checker.load(main, entry) for entry in main.patches if not entry.is_post_install]
    names = {name for item in items if item.file for name in item.file.patch.file_names}
    with contextlib.ExitStack() as stack:
        stage = Stage({*names, *keep}, settings, progress, stack)
        checker.lay_out([main], stage)
        if gap := stage.gap_for(main.sources[0]):
            raise EbmendError(gap.message, gap.hint or "give the archive or its folder with --source")
        results = tuple(item.settled or checker.try_item(item, stage) for item in items)
        assert isinstance(stage.tree.files, BuildDir)
        yield PatchedSources(stage.tree, stage.tree.files, stage.place(main, main, "") or "", results)
