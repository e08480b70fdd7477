"""An existing checkout, together with the recipe that it came from."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ebmend import fs
from ebmend.config import Settings
from ebmend.eb.info import EasyBuildInfo, load_eb_info
from ebmend.errors import EbmendError
from ebmend.patch.tree import Tree
from ebmend.progress import SILENT
from ebmend.recipe.model import Part
from ebmend.recipe.read import read_recipe
from ebmend.recipe.search import FileFinder
from ebmend.series.editing.listed import LoadedPatch, choose_part, load_series
from ebmend.series.editing.repository import BASE_BRANCH, CheckoutRepository, Commit, CommitFiles
from ebmend.series.editing.state import START_AGAIN, CheckoutState, find_checkout, load_state
from ebmend.sources.obtain import Fetcher

REMEMBERED = ("prefix", "sourcepath", "robot_paths", "arch")
JOURNAL = ".git/ebmend-export.json"
"""It is there only while an export renames its files."""


class Checkout(NamedTuple):
    """A checkout's repository and state, and the recipe that they stand for."""

    repository: CheckoutRepository
    state: CheckoutState
    series: list[LoadedPatch]
    """One for each of the state's records."""
    part: Part
    finder: FileFinder
    eb_info: EasyBuildInfo
    settings: Settings

    def tree(self, files: CommitFiles) -> Tree:
        """The files of a commit as a tree, with the empty folders that git does not keep."""
        return Tree(files, {}, frozenset(self.state.folders))

    def history(self) -> list[Commit]:
        """The commits on top of the sources, which must form a line."""
        commits, parent = self.repository.history(self.state.base), self.state.base
        if merge := next((commit for commit in commits if len(commit.parents) > 1), None):
            message = f"{merge.title} is a merge, and a series of patches is a straight line"
            raise EbmendError(message, f"straighten the history with `git rebase {BASE_BRANCH}`")
        if commits[0].parents != (parent,) if commits else self.repository.head != parent:
            message = f"the history in {self.repository.folder} no longer starts from the unpatched sources"
            raise EbmendError(message, f"put your changes in commits on top of {parent[:12]}")
        return commits


def open_checkout(folder: Path, settings: Settings) -> Checkout:
    """Flags that were given for the checkout hold, unless `settings` has others."""
    folder = find_checkout(folder)
    state, repository = load_state(folder), CheckoutRepository(folder)
    repository.require_settled()
    fs.finish_interrupted(folder / JOURNAL)
    prefix, sourcepath, robot_paths, arch = (getattr(settings, name) or state.settings.get(name) for name in REMEMBERED)
    settings = replace(settings, prefix=prefix, sourcepath=sourcepath, robot_paths=robot_paths, arch=arch)
    if not Path(state.recipe).is_file():
        raise EbmendError(f"{state.recipe}, from which {folder} was checked out, is gone", "put it back")
    eb_info = load_eb_info(settings)
    recipe = read_recipe(Path(state.recipe), eb_info.vocabulary)
    part, finder = choose_part(recipe, state.part), FileFinder(recipe, eb_info.site, settings)
    if [source.name for source in part.sources] != state.sources:
        raise EbmendError(f"the sources of {recipe.path} have changed since {folder} was checked out", START_AGAIN)
    series = load_series(Fetcher(finder, settings, SILENT), part)
    now = [(item.entry.name, item.sha256) for item in series]
    for records in (state.records, *state.earlier):
        if [(record.name, record.sha256) for record in records] == now:
            state.advance(records)
            return Checkout(repository, state, series, part, finder, eb_info, settings)
    names = sorted({name for name, _ in {(record.name, record.sha256) for record in state.records} ^ {*now}})
    message = f"the patches of {recipe.path} have changed since {folder} was checked out"
    raise EbmendError(f"{message}: {', '.join(names) or 'their order'}", f"undo that, or {START_AGAIN}")
