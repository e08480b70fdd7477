"""A patch's header as a commit message, and back."""

import re
from email.errors import HeaderParseError
from email.header import decode_header, make_header

from ebmend import texts
from ebmend.series.editing.repository import Author

TRAILER = "Ebmend-Patch"
_LONGEST_FIELD = 1000  # reading an address or an encoded word takes time by the square of its length
_TRAILER = re.compile(rf"^{TRAILER}:(.*)", re.M | re.I)
_CREDIT = re.compile(r"^[ \t#]*(?:authors?:[ \t]*(?=\S)|from:[ \t]*(?=.*@))(.*)", re.M | re.I)
_MAIL = re.compile(r"From [0-9a-f]{40} |From: .*@")
_SUBJECT = re.compile(r"^Subject: (?:\[[^]]*\] *)?(.*(?:\n[ \t].*)*)", re.M)
_STATISTICS = re.compile(r"^---$.*", re.M | re.S)
# GNU patch or eb would take such a line for the start of a diff, even if it is indented.
_LIKE_A_DIFF = re.compile(r"^(?=[ \tX]*(?:--- |\+\+\+\s|\*\*\* |@@ -|diff --git |Index:|Prereq:))", re.M)


def _decoded(header: bytes) -> str:
    return texts.decode(header)[0].replace("\r\n", "\n").replace("\0", "")


def _unfolded(field: str) -> str:
    field = " ".join(field.split())
    try:
        return str(make_header(decode_header(field)))
    except (HeaderParseError, LookupError, ValueError):
        return field


def _is_commented(text: str) -> bool:
    return bool(text.strip()) and all(line.startswith("#") for line in text.split("\n") if line.strip())


def tidied(text: str) -> str:
    """As git leaves a message that has been through the editor."""
    return re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in text.split("\n"))).strip("\n")


def description_of(header: bytes) -> str:
    """A patch's header as plain prose, without mail fields or comment signs."""
    text = _decoded(header)
    fields, _, body = text.partition("\n\n")
    if _MAIL.match(text) and (subject := _SUBJECT.search(fields)):
        text = _unfolded(subject[1][:_LONGEST_FIELD]) + "\n\n" + _STATISTICS.sub("", body)
    elif _is_commented(text):
        text = re.sub(r"^#+ ?", "", text, flags=re.M)
    return tidied(re.sub(r"^#", " #", _TRAILER.sub("", text), flags=re.M))  # git's editor would drop the line


def message_of(header: bytes, name: str) -> str:
    """The commit message for a patch: its description, and a trailer with its name."""
    return f"{description_of(header) or name}\n\n{TRAILER}: {name}\n"


def read_message(message: str) -> tuple[str, list[str]]:
    """The description, and the patches that the trailers name: several after a squash."""
    return tidied(_TRAILER.sub("", message)), [
        name for text in _TRAILER.findall(message) if (name := text.strip(" \t"))
    ]


def author_of(header: bytes, time: int) -> Author:
    """The author that a patch's header credits."""
    credit = _unfolded(found[1][:_LONGEST_FIELD]) if (found := _CREDIT.search(_decoded(header))) else ""
    email = re.search(r"[\w.+-]+@[\w.-]+", credit)
    name = re.sub(r"[<(]?\s*\S+@\S+|[<>]", "", credit).strip(" \t,.;:\"'\\")
    return Author(name if re.search(r"\w", name) else "unknown", email[0] if email else "", time)


def new_header(description: str, author: Author) -> bytes:
    """Write the header of a new patch, with a credit."""
    if not _CREDIT.search(description):
        description += f"\n\nAuthor: {author.name}" + (f" <{author.email}>" if author.email else "")
    return (_LIKE_A_DIFF.sub("> ", description).lstrip("\n") + "\n\n").encode()


def reworded(header: bytes, description: str) -> bytes:
    """The header with another description. Its credits, mail fields, comment signs and line endings stay."""
    old = _decoded(header)
    text = _LIKE_A_DIFF.sub("> ", re.sub(r"^ #", "#", description, flags=re.M))
    fields, _, body = old.partition("\n\n")
    if _MAIL.match(old) and (subject := _SUBJECT.search(fields)):
        title, _, rest = text.partition("\n\n")
        fields = fields[: subject.start(1)] + " ".join(title.split()) + fields[subject.end(1) :].rstrip("\n")
        statistics = found[0] if (found := _STATISTICS.search(body)) else "\n" * bool(rest)
        text = f"{fields}\n\n" + f"{rest}\n" * bool(rest) + statistics
    else:
        if not _CREDIT.search(text):
            text = tidied(text + "\n\n" + "\n".join(f"Author: {credit}" for credit in _CREDIT.findall(old)))
        if _is_commented(old):
            text = "\n".join(f"# {line}".rstrip() for line in text.split("\n"))
        text += "\n" if old.strip() and not old.endswith("\n\n") else "\n\n"
    return text.replace("\n", "\r\n" if b"\r\n" in header else "\n").encode()
