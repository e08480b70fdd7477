"""Take the `crates` of a new release, with their checksums, from its Cargo.lock."""

import re
from collections.abc import Mapping
from pathlib import Path

from ebmend import toml
from ebmend.config import Settings
from ebmend.eb.info import RecipeVocabulary
from ebmend.errors import EbmendError
from ebmend.recipe.model import Recipe
from ebmend.recipe.part_editor import PartEditor
from ebmend.recipe.release import Crate, set_crates
from ebmend.series.editing.listed import load_series
from ebmend.series.source_tree import open_source
from ebmend.series.unpacked import VENDOR_DIR
from ebmend.sources.obtain import Fetcher

_LOCK = "Cargo.lock"
_REGISTRY = re.compile(r"(registry|sparse)\+\S*crates\.io(-index)?/?")
_PLAIN = re.compile(r"\w[\w.+-]*", re.A)


def has_crates(recipe: Recipe) -> bool:
    """Whether it lists `crates`."""
    return any(source.is_crate for source in recipe.main.sources)


def with_locked_crates(
    recipe: Recipe, fetcher: Fetcher, vocabulary: RecipeVocabulary, at_hand: Mapping[int, Path]
) -> str:
    """The recipe's text, with the crates that its parts' topmost Cargo.lock files name.

    `at_hand` has sources by the number of their part, and `fetcher` gets the others and the patches.
    Raises `EbmendError` if those crates may not be all.
    """
    own = {number: [one for one in part.sources if not one.is_crate] for number, part in enumerate(recipe.parts)}
    own = {number: sources for number, sources in own.items() if sources}
    if not own or any(len(sources) > 1 for sources in own.values()):
        raise EbmendError("they may be for several sources" if own else "the software is a crate itself")
    crates = set[Crate]()
    for number, [source] in own.items():
        if source.filename.endswith(".whl"):
            continue
        found = None if number in at_hand else fetcher.obtain(recipe.parts[number], source)
        if not (path := found.path if found else at_hand[number]):
            raise EbmendError(f"{source.name} could not be had")
        crates |= _locked_crates(path, fetcher.settings)
    if not crates:
        raise EbmendError(f"the new sources have no {_LOCK}")
    return set_crates(PartEditor(recipe, recipe.main, vocabulary), sorted(crates))


def require_unpatched_crates(fetcher: Fetcher) -> None:
    """Raises `EbmendError` if a patch of the fetcher's recipe may bear on its crates."""
    series = [item for part in fetcher.finder.recipe.parts for item in load_series(fetcher, part)]
    names = [file for item in series for file in (item.patch.file_names if item.patch else [item.entry.name])]
    if any(item.entry.sourcepath for item in series) or any("Cargo." in file or VENDOR_DIR in file for file in names):
        raise EbmendError("a patch may change a crate or Cargo's files")


def _locked_crates(release: Path, settings: Settings) -> set[Crate]:
    """Empty for sources without Rust."""
    with open_source(release, settings, keep=["*.lock"]) as sources:
        locks = [path for path in sources.files if path.rpartition("/")[2] == _LOCK]
        if not locks and not any(path.rpartition("/")[2] == "Cargo.toml" for path in sources.files):
            return set()
        topmost = [path for path in locks if path.count("/") == min(other.count("/") for other in locks)]
        if len(topmost) != 1:
            raise EbmendError(f"the new sources have {'more than one' if topmost else 'no'} {_LOCK}")
        data = sources.read(topmost[0])
    try:
        packages = toml.parse(data.decode(), Path(topmost[0]))["package"]
        crates = {_crate(package) for package in packages if "source" in package}
    except (ValueError, LookupError, TypeError) as error:
        raise EbmendError(f"{topmost[0]} cannot be read") from error
    if not crates:
        raise EbmendError(f"{topmost[0]} names none")
    return crates


def _crate(package: dict[str, str]) -> Crate:
    if not _REGISTRY.fullmatch(package["source"]):
        raise EbmendError(f"{package['name']!r:.80} is not from Cargo's own registry")
    crate = Crate(package["name"], package["version"], package["checksum"])
    if not all(map(_PLAIN.fullmatch, crate)) or len(crate.sha256) != 64:
        raise ValueError(crate)
    return crate
