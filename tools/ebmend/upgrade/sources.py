"""Get the sources of both releases, and decide which checksums the new recipe may have."""

from dataclasses import replace
from pathlib import Path

from ebmend.errors import EbmendError
from ebmend.recipe.model import Part, Source
from ebmend.sources import digests
from ebmend.sources.obtain import Fetcher
from ebmend.upgrade.model import NewSource


def old_release(fetcher: Fetcher, part: Part) -> Path:
    """Get the old sources, verified by the recipe's checksum."""
    found = fetcher.obtain(part, part.sources[0])
    if found.path is None:
        raise EbmendError(found.failure or "", _or_else(found.hint, "give the old sources with --old-source"))
    if found.mismatch:
        message = f"{found.path} does not have the checksum that {fetcher.finder.recipe.path.name} gives"
        raise EbmendError(message, "delete it to download it again, or use it as it is with --old-source")
    return found.path


def new_release(fetcher: Fetcher, old: Part, new: Part) -> Path:
    """Get the new sources, by the old recipe's URLs with the new version."""
    source = new.sources[0]
    if not has_own_name(source, old):
        where = f"{fetcher.finder.recipe.path}:{source.line}"
        message = f"{where}: {source.name} is the same source in version {new.version}, so eb would take the old one"
        raise EbmendError(message, "use %(version)s in its name, or give the new sources with --new-source")
    found = fetcher.obtain(new, replace(source, checksum=None))
    if found.path is None:
        hint = _or_else(found.hint, "check the version, or give the new sources with --new-source")
        raise EbmendError(found.failure or "", hint)
    return found.path


def has_own_name(source: Source, old: Part) -> bool:
    """Whether it is told from the old release's: by its name, and by the commit if it is cloned."""
    return not any(
        source.name == other.name or (source.git_config and source.git_config == other.git_config)
        for other in old.sources
    )


def is_unchanged(source: Source, old: Part) -> bool:
    return any(
        (source.name, source.urls, source.git_config) == (other.name, other.urls, other.git_config)
        for other in old.sources
    )


def checksum_of(fetcher: Fetcher, old: Part, new: Part, source: Source, given: Path | None, trust: bool) -> NewSource:
    """`given` stands in for the source. It is taken for the release only under the release's name, or on trust."""
    is_named = has_own_name(source, old)
    if given and given.is_file() and trust:
        return NewSource(source.name, digests.sha256(given, fetcher.settings.cache_dir), "from --new-source, on trust")
    if not is_named:
        return NewSource(source.name, None, "its name or commit does not follow the version; correct that by hand")
    found = fetcher.obtain(new, replace(source, checksum=None), download=given is None)
    if found.sha256 and found.path:
        return NewSource(source.name, found.sha256, "from the file that eb uses; compare it with upstream's")
    if given and given.is_file() and given.name == source.filename:
        origin = "from --new-source, which has the release's name; compare it with upstream's"
        return NewSource(source.name, digests.sha256(given, fetcher.settings.cache_dir), origin)
    if given:
        why = f"{given.name} only stands in for it" + " (--trust-source says that it is the release)" * given.is_file()
    else:
        why = "eb makes it from a git checkout" if found.path else "it could not be had"
    return NewSource(source.name, None, f"{why}; add one with `eb --inject-checksums --force`")


def _or_else(hint: str | None, remedy: str) -> str:
    return f"{hint}; or {remedy}" if hint and "--source" not in hint.split() else remedy
