"""Get a recipe's files: where eb would find them, else by download to where eb will look."""

import functools
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ebmend import cache, fs
from ebmend.config import Settings
from ebmend.errors import EbmendError, describe
from ebmend.progress import Progress
from ebmend.recipe import checksums
from ebmend.recipe.model import FileEntry, Part, PatchEntry, Source
from ebmend.recipe.search import FileFinder
from ebmend.sources import digests

if TYPE_CHECKING:
    from ebmend.net import HttpClient


class FetchResult(NamedTuple):
    """Where a file is, or why it could not be had."""

    entry: FileEntry
    path: Path | None
    """A file, or a folder for a git checkout or a `--source`."""
    sha256: str | None = None
    """Of the file, or of a download that was thrown away for not matching."""
    mismatch: bool = False
    verified: bool = False
    failure: str | None = None
    hint: str | None = None


class Fetcher:
    """Finds, downloads and verifies the files of one recipe."""

    def __init__(self, finder: FileFinder, settings: Settings, progress: Progress) -> None:
        self.finder = finder
        self.settings = settings
        self.progress = progress
        self._known: dict[str, FetchResult] = {}

    def obtain(self, part: Part, entry: FileEntry, *, download: bool = True) -> FetchResult:
        """Find a source or patch on this machine. With `download`, fetch one that is not here."""
        key = repr((part.kind, replace(entry, line=0, slot=0)))  # two parts may get one name from different places
        if (known := self._known.get(key)) and not known.path:  # do not ask the network twice
            return FetchResult(entry, None, known.sha256, known.mismatch, failure=known.failure, hint=known.hint)
        try:
            if path := self.finder.find(part, entry):
                return self._verified(entry, path)
            if not download:
                return FetchResult(entry, None, failure=f"{entry.name} is not on this machine")
            if isinstance(entry, Source) and entry.git_config:
                result = self._checkout(entry)
            else:
                result = self._download(part, entry)
        except EbmendError as error:
            result = FetchResult(entry, None, failure=error.message, hint=error.hint)
        finally:
            self.progress.status(None)
        self._known[key] = result
        return result

    def obtain_patch(self, part: Part, entry: PatchEntry) -> FetchResult:
        """eb looks for any patch at the source URLs. Without a checksum, that is too likely to find a mistyped name."""
        return self.obtain(part, entry, download=entry.is_downloaded or bool(entry.urls and entry.checksum))

    def _accepts(self, entry: FileEntry, path: Path, sha256: str) -> bool:
        try:
            return checksums.holds(self.finder.checksum(entry), entry.filename, checksums.sums_of(path, sha256))
        except checksums.BadChecksum:  # the recipe's fault and not the file's; lint reports it
            return True

    def _is_pinned(self, entry: FileEntry) -> bool:
        return bool(checksums.values(self.finder.checksum(entry), entry.filename))

    def _verified(self, entry: FileEntry, path: Path) -> FetchResult:
        if not isinstance(entry, Source):
            return FetchResult(entry, path)
        sha256 = digests.sha256(path, self.settings.cache_dir)
        accepted = self._accepts(entry, path, sha256)
        return FetchResult(entry, path, sha256, mismatch=not accepted, verified=accepted and self._is_pinned(entry))

    def _not_here(self, entry: FileEntry, why: str) -> str:
        roots = self.finder.source_paths if entry.is_url else self.finder.roots(entry.alt_location)
        return f"{entry.filename} is not in {', '.join(roots)}, and {why}"

    def _checkout(self, source: Source) -> FetchResult:
        from ebmend import vcs

        config: Any = source.git_config
        target = cache.CHECKOUTS.entry(self.settings.cache_dir, fs.key_of(sorted(config.items(), key=repr)))
        if not target.is_dir():
            if self.settings.offline:
                raise EbmendError(self._not_here(source, "--offline forbids cloning it"), "give it with --source")
            self.progress.notice(f"cloning {config.get('repo_name')} for {source.name}")
            try:
                vcs.check_out(config, target)
            except OSError as error:
                raise EbmendError(f"cannot clone into {describe(error)}", "set EBMEND_CACHE_DIR") from error
            cache.CHECKOUTS.trim(target)
        return FetchResult(source, target)

    def _download(self, part: Part, entry: FileEntry) -> FetchResult:
        target = self.finder.download_target(part, entry)
        if target is None:
            raise EbmendError(f"the name {entry.name} leads out of the source path", "use a plain file name")
        if "%(" in entry.name:
            raise EbmendError(f"only its easyblock can complete the name {entry.name}", "give the file with --source")
        hint = part.text("download_instructions").strip() or f"put it in {target.parent}"
        if self.settings.offline:
            raise EbmendError(self._not_here(entry, "--offline forbids downloading it"), hint)
        # A second download would replace the file while the first process reads it.
        self.progress.status(f"downloading {entry.filename}")
        lock = cache.LOCKS.entry(self.settings.cache_dir, fs.key_of(os.path.realpath(target)))
        with fs.file_lock(lock):
            cache.LOCKS.trim(lock)
            return self._verified(entry, target) if os.path.isfile(target) else self._fetch(entry, target, hint)

    def _fetch(self, entry: FileEntry, target: Path, hint: str) -> FetchResult:
        from ebmend.net import NetError, without_password
        from ebmend.sources.download import Download

        def meter(done: int, total: int | None) -> None:
            self.progress.status(f"downloading {entry.filename}", done, total)

        failures: list[str] = []
        rejected, is_pinned = None, self._is_pinned(entry)
        with Download(target, functools.partial(self._accepts, entry), resumes=is_pinned) as download:
            for client, url in self._attempts(entry, failures):
                try:
                    sha256, accepted = download.fetch(client, url, meter)
                except NetError as error:
                    failures.append(error.message)
                    continue
                if accepted:
                    self.progress.notice(f"downloaded {entry.filename} to {target.parent}")
                    return FetchResult(entry, target, sha256, verified=is_pinned)
                rejected = sha256
                failures.append(f"{without_password(url)}: its SHA-256 is {sha256}, not the recipe's")
        if download.kept:
            hint = f"run the command again to go on from the {download.kept >> 20:,} MiB that came, or {hint}"
        why = "downloading it failed:\n" + "\n".join(f"  {line}" for line in failures)
        failure = self._not_here(entry, why if failures else "the recipe gives no URL for it")
        return FetchResult(entry, None, rejected, mismatch=bool(rejected), failure=failure, hint=hint)

    def _attempts(self, entry: FileEntry, failures: list[str]) -> Iterator[tuple["HttpClient", str]]:
        """The recipe's URLs, then pip's index, then EasyBuild's mirrors. An index that the site has set goes first."""
        from ebmend.net import HttpClient
        from ebmend.sources.pypi import PackageFile, PackageIndex

        client = HttpClient()
        package = next(filter(None, map(PackageFile.at, entry.urls)), None)
        index = PackageIndex(client) if package else None
        from_index = ((index.client, url) for url in index.urls(package, failures)) if index and package else iter(())
        if index and index.is_mirror:
            yield from from_index
        for url in entry.urls:
            if url.lower().startswith("file:") and not self._is_pinned(entry):
                failures.append(f"{url}: a local file is copied only if the recipe has its checksum")
            else:
                yield client, url
        yield from from_index
        if not entry.is_url:
            location = entry.alt_location or self.finder.recipe.name
            for mirror in filter(None, self.finder.site.mirrors):
                yield client, f"{mirror}/{location[0].lower()}/{location}/{entry.name}"
