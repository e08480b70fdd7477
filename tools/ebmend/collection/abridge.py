"""A recipe without its long lists, which resolving does not need. In a bundle they are nearly all of the text."""

import re

_LEAST_BYTES = 6000
"""A smaller recipe is read whole, as there is little to save."""
_LONG_LISTS = (b"exts_list", b"components", b"crates", b"checksums")


def abridge(data: bytes) -> bytes | None:
    """The recipe with those lists emptied, and all other lines in their places. None if there is nothing to leave out.

    A list is emptied only if it is written in the usual way, and no other code names it.
    """
    if len(data) < _LEAST_BYTES:
        return None
    abridged = data
    for name in _LONG_LISTS:
        before, opening, rest = abridged.partition(b"\n%s = [\n" % name)
        items, closing, after = rest.partition(b"\n]\n")
        is_plain = closing and not re.search(rb"\n[^\s#]", items)  # else the list may have ended earlier
        if is_plain and not re.search(rb"%s(?<![\w'\"]%s)\b" % (name, name), re.sub(rb"\n *#.*", b"", before + after)):
            abridged = before + opening + b"\n" * items.count(b"\n") + closing + after
    return None if abridged is data else abridged
