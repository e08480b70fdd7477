"""Where in the sources a compiler's error is."""

import posixpath
import re
from typing import NamedTuple

from ebmend.report.model import Cause
from ebmend.series.source_tree import SourceTree

_PLACE = re.compile(r"([^\s:][^:]*):(\d{1,9}):(?:\d+:)? ")


class SourcePlace(NamedTuple):
    """A line of a file."""

    path: str
    line: int


def named_place(cause: Cause) -> SourcePlace | None:
    """The file and line in a compiler's error.

    The path is absolute, or relative to a folder that the log may not show.
    """
    found = _PLACE.match(cause.headline)
    return SourcePlace(found[1], int(found[2])) if found else None


def place_in(sources: SourceTree, cause: Cause) -> SourcePlace | None:
    """Find the error's file in the sources.

    None if it is not there, as with a dependency's header, or if several files fit.
    """
    if not (named := named_place(cause)):
        return None
    parts = [part for part in posixpath.normpath(named.path).split("/") if part != ".."]
    whole = "/".join(parts)
    found = [path for path in sources.files if path.endswith(parts[-1])] if parts else []
    full = {path: posixpath.join("/", sources.folder, path) for path in found}
    if named.path.startswith("/"):
        fitting = [path for path in found if whole.endswith(full[path])]
    else:
        fitting = [path for path in found if full[path].endswith(f"/{whole}")]
    if len(fitting) > 1:  # the compiler quotes the line
        fitting = [path for path in fitting if _is_quoted(sources.read(path), named.line, cause.excerpt)]
    return SourcePlace(fitting[0], named.line) if len(fitting) == 1 else None


def _is_quoted(data: bytes, line: int, excerpt: str) -> bool:
    text = b"".join(data.split(b"\n")[line - 1 : line]).decode(errors="replace").strip()
    return bool(text) and text[:200] in excerpt
