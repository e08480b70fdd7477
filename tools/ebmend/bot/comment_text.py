"""What the author of a Markdown comment says, as against what they quote, show or hide."""

import functools
import html
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

GAP = "\ufffc"
"""Stands for what was left out of a line, so that the words around it do not become neighbours."""

_UNSPOKEN = ("blockquote", "pre", "code")
_MAIL_REPLY = re.compile(r"^[ \t]*-{3,20} ?Original Message ?-{3,20}", re.I | re.M)
# As a browser reads it: what is not closed runs to the end.
_MARKUP = re.compile(
    r"<!--(?:-?>|.*?(?:--!?>|\Z))"
    r"""|<(?P<end>/?)(?P<tag>[a-z][^ \t\n\f/>]*+)(?>(?:=[ \t\n\f]*+(?:"[^"]*+"?|'[^']*+'?)|[^>])*)>?"""
    r"|<[!?/][^>]*+>?",
    re.I | re.S | re.A,
)
_PLAIN = str.maketrans("\xa0\u201c\u201d", ' ""')


def own_words(body: str) -> str:
    """The text that GitHub shows outside quotes and code, with plain line ends, spaces and quotation marks."""
    body = body.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    page = _markdown().render(_MAIL_REPLY.split(body, maxsplit=1)[0])
    pieces, start, depth = [], 0, dict.fromkeys(_UNSPOKEN, 0)
    for found in _MARKUP.finditer(page):
        if not any(depth.values()):
            pieces.append(page[start : found.start()])
        start, tag = found.end(), (found["tag"] or "").lower()
        if tag in depth:
            depth[tag] = max(0, depth[tag] + (-1 if found["end"] else 1))
        if tag in ("", *_UNSPOKEN) and not any(depth.values()):
            pieces.append(GAP)
    pieces += [] if any(depth.values()) else [page[start:]]
    return "".join(map(html.unescape, pieces)).translate(_PLAIN)


@functools.cache
def _markdown() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Emphasis would take the stars out of a value such as `a*2&b*2`. Tables are left off, since a short one can
    # stand for millions of empty cells; and links lose their addresses, since one definition can serve thousands.
    markdown = MarkdownIt("commonmark").disable("emphasis")
    markdown.add_render_rule("link_open", lambda *_: "")
    markdown.add_render_rule("image", lambda *_: GAP)
    return markdown
