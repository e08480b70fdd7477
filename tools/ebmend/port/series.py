"""Port patches in order, each on top of those before it."""

import re
from collections.abc import Sequence
from pathlib import Path

from ebmend.config import Settings
from ebmend.port.model import Original, Ported, Versions
from ebmend.progress import SILENT, Progress


def port_series(
    patches: Sequence[Original],
    old_source: Path,
    new_source: Path,
    versions: Versions,
    settings: Settings,
    progress: Progress = SILENT,
) -> list[Ported]:
    """One result for each patch. The sources are archives or folders."""
    raise NotImplementedError


def ported_name(ported: Ported, versions: Versions) -> str:
    """`Name-version_what.patch` with the new version, unless the patch is unchanged."""
    if ported.verdict == "kept":
        return ported.name
    name = re.sub(r"(?<=\.patch)\.(gz|bz2|xz)$", "", ported.name)
    if not versions.new:
        return name
    folder, slash, name = name.rpartition("/")
    stem, suffix = re.fullmatch(r"(.*?)(\.patch|\.diff|)", name, re.S).groups()  # type: ignore[union-attr]
    version = versions.new.replace("/", "-")
    old = rf"{re.escape(versions.old)}(?![^_-])|" if versions.old else ""
    if found := re.search(rf"(?<=[-_])v?({old}\d+(\.\w+?)+(?![^_-])|\d+(?=_|$))", stem):
        stem = stem[: found.start(1)] + version + stem[found.end(1) :]
    else:
        software, _, what = stem.partition("_")
        stem = f"{software}-{version}" + f"_{what}" * bool(what)
    return folder + slash + stem + suffix
