"""Make a git repository of a recipe's sources, with one commit for each patch."""

import contextlib
import os
import posixpath
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from time import time

from ebmend.config import Settings
from ebmend.eb.info import EasyBuildInfo
from ebmend.errors import EbmendError
from ebmend.progress import Progress
from ebmend.recipe.model import Part, Recipe
from ebmend.recipe.search import FileFinder
from ebmend.series.editing.listed import LoadedPatch, choose_part, file_names, lay_out, load_series
from ebmend.series.editing.opened import Checkout
from ebmend.series.editing.replay import ReplayResult, replay
from ebmend.series.editing.repository import BASE_BRANCH, Author, CheckoutRepository, NewCommit
from ebmend.series.editing.state import UNFINISHED, CheckoutState, CommitRecord
from ebmend.series.editing.whole import WholeArchive, files_below
from ebmend.series.unpacked import UnpackedSources
from ebmend.sources.build_dir import Listable
from ebmend.sources.obtain import Fetcher
from ebmend.wording import some_of


def check_out(
    recipe: Recipe,
    folder: Path,
    part_name: str | None,
    source: Path | None,
    eb_info: EasyBuildInfo,
    settings: Settings,
    progress: Progress,
) -> ReplayResult:
    """Make the checkout. `source` stands in for the part's first source. On an error, nothing is left behind."""
    part, finder = choose_part(recipe, part_name), FileFinder(recipe, eb_info.site, settings)
    fetcher, repository = Fetcher(finder, settings, progress), CheckoutRepository(folder)
    series = load_series(fetcher, part)
    with _new_folder(folder):
        repository.create()
        with contextlib.ExitStack() as stack:

            def open_whole(path: Path) -> Listable:
                progress.status(f"reading {path.name}")
                return WholeArchive(path, stack.enter_context(tempfile.TemporaryFile(dir=repository.private)), progress)

            unpacked = UnpackedSources(file_names(series), settings, progress, stack, open_whole)
            lay_out(unpacked, fetcher, part, source)
            progress.status("committing the sources")
            state, notes = _commit_sources(repository, unpacked, recipe, part, series)
        state.settings = _remembered(settings)
        progress.status("writing the files")
        repository.run("update-ref", f"refs/heads/{BASE_BRANCH}", state.base)
        repository.run("update-ref", "HEAD", state.base)
        result = replay(Checkout(repository, state, series, part, finder, eb_info, settings))
    return result._replace(notes=[*notes, *result.notes])


@contextlib.contextmanager
def _new_folder(folder: Path) -> Iterator[None]:
    if os.path.exists(folder / ".git" / UNFINISHED):
        hint = "if no `ebmend series checkout` is still running, delete the folder and try again"
        raise EbmendError(f"{folder} holds a checkout that was not finished", hint)
    if os.path.lexists(folder) and not (folder.is_dir() and not os.listdir(folder)):
        raise EbmendError(f"{folder} is already there and is not an empty folder", "name a new folder")
    made = [path for path in (folder, *folder.parents) if not os.path.lexists(path)]
    if made and not made[-1].parent.is_dir():
        raise EbmendError(f"cannot make {folder}: {made[-1].parent} is not a folder", "name a place inside a folder")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ".git").mkdir()  # of two checkouts at once, only one gets past this, and only that one cleans up
    except FileExistsError:
        raise EbmendError(f"another checkout into {folder} is under way", "name a new folder") from None
    except OSError as error:
        raise EbmendError(f"cannot make {folder}: {error.strerror}", "name a folder that you may write to") from error
    try:
        (folder / ".git" / UNFINISHED).touch()
        yield
        (folder / ".git" / UNFINISHED).unlink()
    except BaseException:
        with contextlib.suppress(OSError):
            for path in folder.iterdir():
                if path.is_dir() and not path.is_symlink():
                    shutil.rmtree(path)
                else:
                    path.unlink()
            for path in made:
                path.rmdir()
        raise


def _commit_sources(
    repository: CheckoutRepository, unpacked: UnpackedSources, recipe: Recipe, part: Part, series: list[LoadedPatch]
) -> tuple[CheckoutState, list[str]]:
    home = unpacked.place(part, recipe.main, "")
    if home is None or unpacked.tree.kind(home) != "folder":
        message = f"the folder in which {part.name or recipe.name} is patched is not in the sources"
        raise EbmendError(message, "check the recipe's `start_dir`")
    places = [unpacked.place_of(part, recipe.main, item.entry) for item in series]
    # The checkout starts as far up as a patch reaches, which is seldom above the folder that eb patches in.
    reached = [place for item, place in zip(series, places, strict=True) if item.patch and place is not None]
    root = posixpath.commonpath([f"/{place}" for place in (home, *reached)])[1:]

    def inside(place: str | None) -> str | None:
        if place is None or not f"{place}/".startswith(f"{root}/".lstrip("/")):
            return None
        return place[len(root) :].lstrip("/")

    left_out: list[str] = []
    title = f"Unpack {part.name or recipe.name} {part.version}\n"
    author = Author("ebmend", "", int(time()) - len(series) - 1)
    [base] = repository.write(None, [NewCommit(author, title, files_below(unpacked.tree, root, left_out))])
    records = [CommitRecord(item.entry.name, item.sha256, inside(at)) for item, at in zip(series, places, strict=True)]
    folders = sorted({inside(at) or "" for at in places if at and unpacked.tree.kind(at) == "folder"} - {""})
    sources = [source.name for source in part.sources]
    state = CheckoutState(
        os.path.abspath(recipe.path), part.name, sources, base, inside(home) or "", folders, {}, records
    )

    notes = [f"the checkout lacks {gap.name}: {gap.notice.message}" for gap in unpacked.gaps]
    if left_out:
        notes.append(f"left out, as git cannot hold them: {some_of(sorted(left_out))}")
    if later := [entry.name for entry in part.patches if entry.parameter != "patches"]:
        notes.append(f"left as they are, as `patches` does not list them: {some_of(later)}")
    if others := [other.name for other in recipe.parts if other.name and other.patches and part.kind == "main"]:
        notes.append(f"these have patches of their own, for which there is --part: {some_of(others)}")
    return state, notes


def _remembered(settings: Settings) -> dict[str, str | None]:
    """The flags that decide which patches are found, in a form that holds in any working folder."""
    remembered = {"arch": settings.arch}
    for name in ("prefix", "sourcepath", "robot_paths"):
        value = getattr(settings, name)
        remembered[name] = value and ":".join(path and os.path.abspath(path) for path in value.split(":"))
    return remembered
