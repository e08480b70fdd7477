"""What the author of a Markdown comment says, as against what they quote, show or hide."""

import re

_LONGEST = 65536  # GitHub's own limit
_FENCE = re.compile(r"[ \t]*(?:(?:[-*+]|\d{1,9}[.)])[ \t]+)?(`{3,}(?=[^`]*$)|~{3,})")
_QUOTE = re.compile(r"[ \t]*(?:(?:[-*+]|\d{1,9}[.)])[ \t]+)?>")
_OPENER = re.compile(r"(?P<setting>\b\w{1,20}=\"[^\"\n]*\")|`+|<!--|<(?P<tag>blockquote|pre|code)(?=[\s>])", re.I)
_MAIL_REPLY = re.compile(r"-{3,20} ?Original Message ?-{3,20}", re.I)
GAP = "\ufffc"
"""Stands for what was left out of a line, so that the words around it do not become neighbours."""


def spoken(body: str) -> str:
    """Without quotes, code and HTML comments, and with plain line ends, spaces and quotation marks."""
    if len(body) > _LONGEST:
        body = body[: body.rfind("\n", 0, _LONGEST) + 1]
    body = body.removeprefix("\ufeff").replace("\r\n", "\n").translate(str.maketrans("\r\xa0\u201c\u201d", '\n ""'))
    return _without_spans(_without_blocks(body))


def _without_blocks(body: str) -> str:
    kept, fence, in_paragraph = [], "", False
    for line in body.split("\n"):
        bare, counts = line.strip(), False
        if fence:
            if bare.startswith(fence) and not bare.strip(fence[0]):
                fence = ""
        elif _MAIL_REPLY.match(bare):
            break
        elif opened := _FENCE.match(line):
            fence = opened[1]
        elif not _QUOTE.match(line):
            counts = bool(bare) and (in_paragraph or not line.expandtabs(4).startswith("    "))
        # The end of an HTML comment or element counts even where it is indented.
        kept.append(line if counts else " ".join(re.findall(r"-->|</\w+>", line)))
        in_paragraph = counts
    return "\n".join(kept)


def _without_spans(text: str) -> str:
    pieces, start, position = [], 0, 0
    while found := _OPENER.search(text, position):
        position = found.end()
        if found["setting"]:  # backticks in a value are to be refused, not dropped
            continue
        if found[0].startswith("`"):
            closer = re.compile(rf"(?<!`){found[0]}(?!`)|\n\n").search(text, position)
            if not closer or closer[0] != found[0]:
                continue
            position = closer.end()
        else:
            position = _end_of_html(text, position, found["tag"])
        pieces += [text[start : found.start()], GAP]
        start = position
    return "".join([*pieces, text[start:]])


def _end_of_html(text: str, position: int, tag: str | None) -> int:
    depth = 1
    for found in re.compile(rf"(<{tag}[\s>])|</{tag}>" if tag else "(?!)()|-->", re.I).finditer(text, position):
        depth += 1 if found[1] else -1
        if not depth:
            return found.end()
    return len(text)
