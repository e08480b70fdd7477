"""Choose a release of a Python package on pip's index."""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from ebmend.collection.artifacts import package_key
from ebmend.errors import EbmendError
from ebmend.net import HttpClient
from ebmend.requirements.model import Need
from ebmend.series.source_tree import open_source
from ebmend.sources.obtain import Fetcher
from ebmend.sources.pypi import PackageFile, PackageIndex

_FILE = re.compile(r"([A-Za-z0-9][\w.-]*?)-(\d[\w.!]*)(\.tar\.gz|\.zip|-(?:py2\.)?py3-none-any\.whl)", re.A)
_NO_PACKAGES = ("test", "tests", "testing", "doc", "docs", "examples", "benchmarks", "tools", "scripts")


class IndexRelease(NamedTuple):
    """A file that an extension could be built from."""

    name: str
    """As the file spells it."""
    version: str
    filename: str
    sha256: str | None


def newest_fitting(needs: Sequence[Need], python: str, fetcher: Fetcher, *, wheel: bool = False) -> IndexRelease:
    """The newest final release within all the limits that supports this Python.

    Its sources go before its wheel, unless `wheel` is set.
    """
    wanted, failures = needs[0], list[str]()
    if fetcher.settings.offline:
        raise EbmendError(f"cannot add {wanted.name}: --offline forbids asking pip's index", "run it without --offline")
    found = []
    for link in PackageIndex(HttpClient()).links(PackageFile(wanted.key, "", _origin(fetcher)), failures):
        parts = _FILE.fullmatch(link.filename)
        if not parts or package_key(parts[1]) != wanted.key or link.is_yanked:
            continue
        with contextlib.suppress(InvalidVersion, InvalidSpecifier):
            version = Version(parts[2])
            fits = all(need.allows(parts[2]) for need in needs) and SpecifierSet(link.python).contains(python)
            if fits and not version.is_prerelease:
                rank = version, parts[3].endswith(".whl") == wheel, parts[3] == ".tar.gz"
                found.append((rank, IndexRelease(parts[1], parts[2], link.filename, link.sha256)))
    if not found:
        limits = " and ".join(dict.fromkeys(map(str, needs)))
        why = "; ".join(failures) or f"it has no release for Python {python} that fits"
        raise EbmendError(f"cannot add {limits} from pip's index: {why}", "add the extension by hand")
    return max(found, key=lambda pair: pair[0])[1]


def _origin(fetcher: Fetcher) -> str:
    """The host that the recipe gets its other packages from, for a machine without pip."""
    urls = (url for part in fetcher.finder.recipe.parts for source in part.sources for url in source.urls)
    return next((package.origin for package in map(PackageFile.at, urls) if package), "")


def import_name(archive: Path, name: str, fetcher: Fetcher) -> str | None:
    """The name by which a package is imported, where its files show just one. eb's sanity check imports it."""
    with open_source(archive, fetcher.settings) as sources:
        paths = [path.removeprefix("src/").removeprefix("lib/") for path in sources.python_files]
    tops = {path.partition("/")[0] for path in paths if path.count("/") == 1 and path.endswith("/__init__.py")}
    tops = tops - {*_NO_PACKAGES} or {path[:-3] for path in paths if "/" not in path} - {"setup", "conftest"}
    usual = package_key(name).replace("-", "_")
    return usual if usual in tops else next(iter(tops)) if len(tops) == 1 and min(tops).isidentifier() else None
