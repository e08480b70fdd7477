"""Port patches in order, each on top of those before it."""

import contextlib
import functools
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from ebmend.config import Settings
from ebmend.errors import EbmendError
from ebmend.patch.model import Patch
from ebmend.patch.parse import parse_patch
from ebmend.port.document import C_LIKE
from ebmend.port.doubted import DoubtedLines
from ebmend.port.model import OriginalPatch, PortResult, Versions
from ebmend.port.pins import VersionOf
from ebmend.port.release import Release, related_suffixes
from ebmend.port.tokens import line_keys
from ebmend.port.verdict import PatchPorter
from ebmend.progress import SILENT, Progress
from ebmend.series.read_ahead import ReadAhead, is_worth_a_process
from ebmend.series.source_tree import PYTHON_FILES, open_source

_MOST_LEVELS = 10


def port_series(
    patches: Sequence[OriginalPatch],
    old_source: Path,
    new_source: Path,
    versions: Versions,
    settings: Settings,
    progress: Progress = SILENT,
    version_of: VersionOf = lambda name: None,
    keep: Collection[str] = (),
) -> list[PortResult]:
    """Port each patch, and return one result for each. The sources are archives or folders.

    `keep` names further files to take into the cache while the archives are read.
    """
    parsed = [parse_patch(original.data) for original in patches]
    for original, patch in zip(patches, parsed, strict=True):
        if patch.error and not patch.unmodelled:
            line = f":{patch.error.line}" if patch.error.line else ""
            raise EbmendError(f"{original.name}{line}: {patch.error.message}", patch.error.hint)
    names = {name for patch in parsed for name in patch.file_names}
    keep = {*names, *keep} | {
        "*" + ending[ending.index(".") :] for name in names for ending in related_suffixes(name) if "." in ending
    }
    results, doubted = [], DoubtedLines()
    with contextlib.ExitStack() as stack:
        with ReadAhead(old_source, lambda: {*keep, *PYTHON_FILES}, settings, progress):
            new_sources = stack.enter_context(open_source(new_source, settings, progress, keep))
        old_sources = stack.enter_context(open_source(old_source, settings, progress, keep))
        versions = Versions(versions.old or old_sources.version, versions.new or new_sources.version)
        old, new = Release(old_sources), Release(new_sources, version_of)
        languages = {related_suffixes(name) for name in names}
        in_folders = [(patch, original.folder) for original, patch in zip(patches, parsed, strict=True)]
        for endings in languages:
            lines = functools.partial(
                _lines_that_may_move, in_folders, endings, Release(old_sources), Release(new_sources)
            )
            new.line_index(endings).expect(lines)
        if is_worth_a_process(new_source):
            _prepare_searches(old, new, languages, stack)
        try:
            for done, (original, patch) in enumerate(zip(patches, parsed, strict=True)):
                progress.status(f"porting {original.name}", done, len(patches))
                job = PatchPorter(original, patch, old.view(original.folder), new.view(original.folder), versions)
                results.append(job.run(doubted))
        finally:
            progress.status(None)
    return results


def _lines_that_may_move(
    patches: Sequence[tuple[Patch, str]], endings: tuple[str, ...], old: Release, new: Release
) -> Iterator[str]:
    """The lines of the patches, and those that their files have lost. Each patch comes with its folder."""
    seen = set()
    for patch, folder in patches:
        if not (names := [name for name in patch.file_names if name.endswith(endings)]):
            continue
        for section in patch.sections:
            yield from line_keys(b"".join(line for hunk in section.hunks for _, line in hunk.lines))
        with contextlib.suppress(EbmendError):  # porting the patch will report it
            before, after = old.view(folder), new.view(folder)
            for name in names:
                stripped = (name.split("/", level)[-1] for level in range(min(name.count("/"), _MOST_LEVELS) + 1))
                path = next((path for path in stripped if before.tree.kind(path) == "file"), None)
                if path and (folder, path) not in seen:
                    seen.add((folder, path))
                    kept = line_keys(after.read(path)) if after.tree.kind(path) == "file" else ()
                    yield from set(line_keys(before.read(path))).difference(kept)


def _prepare_searches(old: Release, new: Release, languages: set[tuple[str, ...]], stack: contextlib.ExitStack) -> None:
    """A change that has moved is sought in all files of its language. Spare CPUs get the main languages ready."""
    _ = new.sources.files  # listed once for all processes
    if (".py",) in languages:
        old.prepare_defining(stack)
        new.prepare_defining(stack)
    for endings in languages & {(".py",), C_LIKE}:
        new.line_index(endings).prepare(stack)


def ported_name(ported: PortResult, versions: Versions) -> str:
    """`Name-version_what.patch` with the new version, unless the patch is unchanged."""
    if ported.verdict == "kept":
        return ported.name
    name = re.sub(r"(?<=\.patch)\.(gz|bz2|xz)$", "", ported.name)
    if not versions.new:
        return name
    folder, slash, name = name.rpartition("/")
    stem = re.sub(r"\.(patch|diff)$", "", name)
    suffix = name[len(stem) :]
    version = versions.new.replace("/", "-")
    old = rf"{re.escape(versions.old)}(?![^_-])|" if versions.old else ""
    if found := re.search(rf"(?<=[-_])v?({old}\d+(\.\w+?)+(?![^_-])|\d+(?=_|$))", stem):
        stem = stem[: found.start(1)] + version + stem[found.end(1) :]
    else:
        software, _, what = stem.partition("_")
        stem = f"{software}-{version}" + f"_{what}" * bool(what)
    return folder + slash + stem + suffix
