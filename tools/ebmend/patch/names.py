"""File names in patch headers."""

import os
import re
from typing import NamedTuple

_QUOTED = re.compile(rb'"((?:[^"\\\n]|\\[0-3][0-7]{2}|\\[abfnrtv"\\])*)"')
_ESCAPE = re.compile(rb"\\([0-7]{3}|.)")
_ESCAPED = dict(zip(b'abfnrtv"\\', b'\a\b\f\n\r\t\v"\\', strict=True))
# `diff -N` dates an absent file at the epoch, in whatever time zone it ran.
_EPOCH = re.compile(
    rb"\s*(?:1970-01-01|1969-12-31|1970/01/01|(?:\w{3} +)?(?:Jan +0?1|Dec 31) [\d:]+ .{0,6}19(?:70|69))"
)
_HEADER_LINE = re.compile(rb"\n[ \tX]*+(?:(?:\*\*\*|---|\+\+\+|Index:) (.*)|diff --git (.*))")
_SLASHES = re.compile("/+")


class HeaderName(NamedTuple):
    """The name on one header line."""

    path: str | None
    """None for /dev/null."""
    absent: bool = False
    """Whether the line says that there is no such file."""


def _take(text: bytes, *, spaces: bool) -> tuple[bytes, bytes]:
    """Split off the name at the start."""
    if text.startswith(b'"'):
        if not (quoted := _QUOTED.match(text)):
            return b"", b""
        name = _ESCAPE.sub(lambda m: bytes([int(m[1], 8) if len(m[1]) == 3 else _ESCAPED[m[1][0]]]), quoted[1])
        return name.partition(b"\0")[0], text[quoted.end() :]
    if b"\t" in text and spaces:
        name = text.partition(b"\t")[0].rstrip()
    else:
        name = text.removesuffix(b"\n").rstrip(b" ") if spaces else b"".join(text.split(None, 1)[:1])
    return name.partition(b"\0")[0], text[len(name) :]


def header_name(text: bytes, *, dated: bool = True) -> HeaderName:
    """The name after `---`, `+++`, `***` or `Index:`. It can hold spaces only if a tab sets the date apart."""
    text = text.lstrip()
    name, rest = _take(text, spaces=b"\t" in text or not dated)
    if name == b"/dev/null":
        return HeaderName(None, absent=True)
    return HeaderName(os.fsdecode(name), absent=bool(_EPOCH.match(rest)))


def git_names(text: bytes) -> tuple[HeaderName, HeaderName] | None:
    """The two names after `diff --git`. Unquoted ones with spaces cannot be told apart."""
    old, rest = _take(text.lstrip(), spaces=False)
    new, tail = _take(rest.lstrip(), spaces=False)
    if old and new and rest[:1].isspace() and not tail.strip():
        return HeaderName(os.fsdecode(old)), HeaderName(os.fsdecode(new))
    return None


def strip(path: str, level: int) -> str | None:
    """The path without its first `level` folders, as `patch -p` has it. None if it has too few."""
    parts = _SLASHES.split(path, min(level, len(path))) if level > 0 else [path]
    return parts[level] if 0 <= level < len(parts) and parts[level] else None


def paths_in(data: bytes) -> set[str]:
    """The path in each line of a patch that looks like a header. It takes no parsing, and may give too many."""
    names: list[HeaderName] = []
    for plain, of_git in _HEADER_LINE.findall(b"\n" + data):
        names += (git_names(of_git + b"\n") or ()) if of_git else [header_name(plain)]
    return {name.path for name in names if name.path}
