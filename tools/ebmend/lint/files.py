"""Findings about the files that a recipe names: patches that are missing, and checksums that are wrong."""

from collections.abc import Iterable, Iterator

from ebmend import fs
from ebmend.lint.finding import Finding
from ebmend.recipe import checksums
from ebmend.recipe.search import Finder
from ebmend.sources.obtain import Obtained


def patch_findings(finder: Finder) -> Iterator[Finding]:
    where = str(finder.recipe.path)
    for part, entry in finder.recipe.patches():
        path = finder.find(part, entry)
        if path is None:
            if not entry.is_downloaded:
                hint = f"it was looked for in {', '.join(finder.roots(entry.alt_location))}"
                yield Finding(where, entry.line, "missing-patch", "error", f"{entry.name} cannot be found", hint)
            continue
        try:
            if not checksums.holds(finder.checksum(entry), entry.filename, checksums.sums_of(path)):
                message = f"the checksum of {entry.name} is not that of the file, {fs.digest(path)}"
                hint = "if the patch was edited on purpose, update the checksum"
                yield Finding(where, entry.line, "wrong-checksum", "error", message, hint)
        except checksums.BadChecksum as error:
            yield Finding(where, entry.line, "wrong-checksum", "error", f"{entry.name}: {error}")


def source_findings(finder: Finder, sources: Iterable[Obtained]) -> Iterator[Finding]:
    for source in sources:
        if source.mismatch:
            message = (
                f"the checksum of {source.entry.name} is not that of {source.path or 'the download'}, {source.sha256}"
            )
            hint = "the file is damaged or upstream has changed it; find out which before you change the checksum"
            yield Finding(str(finder.recipe.path), source.entry.line, "wrong-checksum", "error", message, hint)
