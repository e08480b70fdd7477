"""Take the `crates` of a new release, with their checksums, from its Cargo.lock."""

import re
from pathlib import Path

from ebmend import toml
from ebmend.config import Settings
from ebmend.errors import EbmendError
from ebmend.recipe.model import Recipe
from ebmend.recipe.release import Crate
from ebmend.series.source_tree import open_source

_LOCK = "Cargo.lock"
_REGISTRY = re.compile(r"(registry|sparse)\+\S*crates\.io(-index)?/?")
_PLAIN = re.compile(r"\w[\w.+-]*", re.A)


def locked_crates(recipe: Recipe, release: Path, settings: Settings) -> list[Crate]:
    """The crates that the release's topmost Cargo.lock names. Raises `EbmendError` if they may not be all."""
    own = [source for part in recipe.parts for source in part.sources if not source.is_crate]
    if len(own) != 1:
        raise EbmendError("they may be for several sources" if own else "the software is a crate itself")
    with open_source(release, settings, keep=["*.lock"]) as sources:
        locks = [path for path in sources.files if path.rpartition("/")[2] == _LOCK]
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
    return sorted(crates)


def _crate(package: dict[str, str]) -> Crate:
    if not _REGISTRY.fullmatch(package["source"]):
        raise EbmendError(f"{package['name']!r:.80} is not from Cargo's own registry")
    crate = Crate(package["name"], package["version"], package["checksum"])
    if not all(map(_PLAIN.fullmatch, crate)) or len(crate.sha256) != 64:
        raise ValueError(crate)
    return crate
