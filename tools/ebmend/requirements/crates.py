"""Take the `crates` of a new release, with their checksums, from its Cargo.lock."""

import re
from collections.abc import Mapping
from pathlib import Path

from ebmend import toml
from ebmend.config import Settings
from ebmend.eb.info import RecipeVocabulary
from ebmend.errors import EbmendError
from ebmend.recipe.checksums import sha256_of
from ebmend.recipe.editor import RecipeEditor
from ebmend.recipe.model import Recipe
from ebmend.recipe.part_editor import PartEditor
from ebmend.recipe.release import Crate, set_crates
from ebmend.requirements.cargo import uses_cargo
from ebmend.series.editing.listed import load_series
from ebmend.series.source_tree import open_source
from ebmend.series.unpacked import VENDOR_DIR
from ebmend.sources.obtain import Fetcher
from ebmend.wording import some_of

RUST_BUILDERS = ("maturin", "setuptools-rust")
_LOCK = "Cargo.lock"
_REGISTRY = re.compile(r"(registry|sparse)\+\S*crates\.io(-index)?/?")
_GIT = re.compile(r"git\+(https://\w[\w./~-]*)(?:\?(?:rev=([0-9a-f]{7,40})|[^#]*))?#([0-9a-f]{40})", re.A)
_PLAIN = re.compile(r"\w[\w.+-]*", re.A)


def has_crates(recipe: Recipe) -> bool:
    """Whether it lists `crates`."""
    return any(source.is_crate for source in recipe.main.sources)


def can_have_crates(recipe: Recipe) -> bool:
    """Whether its easyblock takes `crates`, or has a form that does."""
    is_plain = recipe.main.easyblock.name in ("PythonPackage", "PythonBundle") and not recipe.main.listed("components")
    return is_plain or uses_cargo(recipe.main)


def with_cargo_easyblock(recipe: Recipe, vocabulary: RecipeVocabulary) -> Recipe:
    """The recipe with the form of its easyblock that takes `crates`. Raises `EbmendError` if there is none."""
    easyblock = recipe.main.easyblock
    if not can_have_crates(recipe):
        raise EbmendError(f"{easyblock.name} takes none, and no Cargo easyblock surely does its work here")
    if uses_cargo(recipe.main):
        return recipe
    editor = RecipeEditor(recipe, vocabulary)
    return editor.reading(editor.set_values({("easyblock",): f"Cargo{easyblock.name}"}))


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
        try:
            crates |= _locked_crates(path, fetcher.settings)
        except EbmendError as error:
            raise EbmendError(f"{error.message} ({source.name})" if len(own) > 1 else error.message) from error
    if not crates:
        raise EbmendError(f"the new sources have no {_LOCK} that names any")
    known = {source.filename: sha256_of(source.checksum, source.filename) for source in recipe.main.sources}
    listed = [crate._replace(sha256=crate.sha256 or known.get(crate.filename)) for crate in crates]
    listed.sort(key=lambda crate: (crate.name, crate.version, crate.commit))
    return set_crates(PartEditor(recipe, recipe.main, vocabulary), listed)


def crate_notes(recipe: Recipe) -> list[str]:
    """For the crates from git that have no checksum. Only eb can make the archives that they are of."""
    from_git = (source for source in recipe.main.sources if source.is_crate and source.git_config)
    names = [source.filename for source in from_git if not sha256_of(source.checksum, source.filename)]
    said = f"crates from git have no checksum yet ({some_of(names, 3)}); `eb --inject-checksums --force` adds them"
    return [said] if names else []


def require_unpatched_crates(fetcher: Fetcher) -> None:
    """Raises `EbmendError` if a patch of the fetcher's recipe may bear on its crates."""
    series = [item for part in fetcher.finder.recipe.parts for item in load_series(fetcher, part)]
    names = [file for item in series for file in (item.patch.file_names if item.patch else [item.entry.name])]
    if any(item.entry.sourcepath for item in series) or any("Cargo." in file or VENDOR_DIR in file for file in names):
        raise EbmendError("a patch may change a crate or Cargo's files")


def _locked_crates(release: Path, settings: Settings) -> set[Crate]:
    """Empty for sources without Rust, and for those that need no crate."""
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
    return crates


def _crate(package: dict[str, str]) -> Crate:
    name, version = package["name"], package["version"]
    if not (_PLAIN.fullmatch(name) and _PLAIN.fullmatch(version)):
        raise ValueError(name)
    if git := _GIT.fullmatch(package["source"]):
        # Cargo finds eb's copy only under the commit as Cargo.toml spells it, which may be a short form.
        return Crate(name, version, None, git[1], git[2] if git[2] and git[3].startswith(git[2]) else git[3])
    if not _REGISTRY.fullmatch(package["source"]):
        raise EbmendError(f"{name!r:.80} is neither from Cargo's own registry nor from git over HTTPS")
    if not re.fullmatch("[0-9a-f]{64}", package["checksum"]):
        raise ValueError(name)
    return Crate(name, version, package["checksum"])
