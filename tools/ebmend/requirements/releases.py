"""List the releases of a Python package on pip's index."""

import contextlib
import re
from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from ebmend import cache, fs
from ebmend.collection.artifacts import package_key
from ebmend.config import Settings
from ebmend.errors import EbmendError
from ebmend.net import HttpClient
from ebmend.recipe.model import Recipe
from ebmend.requirements.model import Need
from ebmend.sources.pypi import PackageFile, PackageIndex, pip_settings

_FILE = re.compile(r"([A-Za-z0-9][\w.-]*?)-(\d[\w.!]*)(\.tar\.gz|\.zip|-(?:py2\.)?py3-none-any\.whl)", re.A)


class IndexRelease(NamedTuple):
    """A file that a part could be built from: sources, or a wheel for any machine."""

    name: str
    """As the file spells it."""
    version: str
    filename: str
    sha256: str | None
    python: str
    """The versions of Python that it supports."""
    uploaded: str
    """The day, as YYYY-MM-DD. Empty if the index does not say."""
    is_yanked: bool

    @property
    def is_wheel(self) -> bool:
        return self.filename.endswith(".whl")


class ReleaseIndex:
    """pip's index. With `as_of`, it has only what was published up to the end of that day, in UTC."""

    def __init__(self, settings: Settings, as_of: date | None = None) -> None:
        self._settings, self.as_of = settings, as_of
        self._files: dict[str, list[IndexRelease] | EbmendError] = {}

    def files(self, name: str, recipe: Recipe) -> list[IndexRelease]:
        """All files of a package that `recipe` asks for, whatever their date. The index is asked only once."""
        if (key := package_key(name)) not in self._files:
            try:
                self._files[key] = self._listed(key, recipe)
            except EbmendError as error:
                self._files[key] = error
        if isinstance(found := self._files[key], EbmendError):
            raise found
        return found

    def _listed(self, key: str, recipe: Recipe) -> list[IndexRelease]:
        if self._settings.offline:
            raise EbmendError("--offline forbids asking pip's index", "run it without --offline")
        indexes = [pip_settings().get(name) for name in ("index-url", "extra-index-url")]
        entry = cache.RELEASES.entry(
            self._settings.cache_dir, f"{fs.key_of((key, indexes, IndexRelease._fields))}.json"
        )
        # A list that was made after the day has all releases up to it.
        if self.as_of and (known := cache.load(entry)) and known["day"] > self.as_of.isoformat():
            return [IndexRelease(*fields) for fields in known["files"]]
        failures, files = list[str](), []
        links = PackageIndex(HttpClient()).links(PackageFile(key, "", _origin(recipe)), failures)
        if not links:
            raise EbmendError("; ".join(failures) or "pip's index lists no file for it", "add the extension by hand")
        for link in links:
            if (parts := _FILE.fullmatch(link.filename)) and package_key(parts[1]) == key:
                details = link.sha256, link.python, link.uploaded, link.is_yanked
                files.append(IndexRelease(parts[1], parts[2], link.filename, *details))
        if self.as_of and files and not any(file.uploaded for file in files):
            raise EbmendError("pip's index does not say when its files were published", "leave out --as-of")
        if self.as_of:
            cache.RELEASES.save(entry, {"day": datetime.now(UTC).date().isoformat(), "files": files})
        return files

    def allowed(self, name: str, needs: Sequence[Need], python: str, recipe: Recipe) -> list[IndexRelease]:
        """The files of the final releases that are within all the limits and support this Python, newest first.

        Of one release, the sources come before the wheel. An empty `python` stands for any. If some files are also
        within the limits that the packages prefer for their builds, only those are given.
        """
        found = []
        for file in self.files(name, recipe):
            if file.is_yanked or (self.as_of and not "" < file.uploaded <= self.as_of.isoformat()):
                continue
            with contextlib.suppress(InvalidVersion, InvalidSpecifier):
                version = Version(file.version)
                is_supported = not python or SpecifierSet(file.python).contains(python)
                if is_supported and not version.is_prerelease and all(need.allows(file.version) for need in needs):
                    found.append(((version, not file.is_wheel, file.filename.endswith(".tar.gz")), file))
        files = [file for _, file in sorted(found, key=lambda pair: pair[0], reverse=True)]
        preferred = [need._replace(limits=need.preferred) for need in needs if need.preferred]
        return [file for file in files if all(need.allows(file.version) for need in preferred)] or files


def _origin(recipe: Recipe) -> str:
    """The host that the recipe gets its other packages from, for a machine without pip."""
    urls = (url for part in recipe.parts for source in part.sources for url in source.urls)
    return next((package.origin for package in map(PackageFile.at, urls) if package), "")
