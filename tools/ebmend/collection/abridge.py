"""A recipe without the statements that say nothing of its dependencies or packages. They are most of its text."""

import functools
import re

_DETAILS = (
    rb"description|homepage|docurls|citing|source_urls|checksums|patches|crates|sanity_check_\w+|[a-z]+opts"
    rb"|moduleclass|mod(?:extra|lua|tcl|load)\w+|postinstallcmds|runtest|osdependencies"
)
_PARTS = rb"exts_list|components"
_STRING = (
    rb"\"{3}(?:[^\"\\]++|\\.|\"(?!\"\"))*\"{3}|'{3}(?:[^'\\]++|\\.|'(?!''))*'{3}"
    rb"|\"(?:[^\"\\\n]++|\\.)*\"|'(?:[^'\\\n]++|\\.)*'"
)
# With no `;`, `=` or method but `join`, a value cannot set or change anything. It ends where a line starts with a name.
_VALUE = rb"(?>(?:[^'\"#\n;=.]++|%s|#[^\n]*+|\n(?![A-Za-z_])|\.join\b)*)" % _STRING
_MOST_LONG_STRINGS = 50
"""The search for a value's end may follow each string that spans lines to the end of the text."""
_CHECKSUMS_OF_PART = rb" +'checksums': \[[^][]*+\],"


@functools.cache
def _left_out(names: bytes) -> re.Pattern[bytes]:
    return re.compile(rb"\n(?:(?:(?:%s) \+?= %s(?:\n|\Z))+|%s)" % (names, _VALUE, _CHECKSUMS_OF_PART), re.S)


def has_parts(data: bytes) -> bool:
    """Whether a recipe may have extensions or components."""
    return b"exts_list" in data or b"components" in data


def abridge(data: bytes, *, with_parts: bool) -> bytes | None:
    """The recipe without its details, and with all other lines in their places. None if they cannot be told apart.

    Without `with_parts`, its extensions and components are left out too. If the rest uses a name that was left out, it
    cannot be evaluated.
    """
    if b"\r" in data or sum(map(data.count, (b'"""', b"'''", b"\\\n"))) > _MOST_LONG_STRINGS:
        return None
    names = _DETAILS if with_parts else _DETAILS + b"|" + _PARTS
    abridged = _left_out(names).sub(lambda found: b"\n" * found[0].count(b"\n"), data)
    # What looked like a statement may have been a line of a long string.
    return None if b'"""' in abridged or b"'''" in abridged else abridged
