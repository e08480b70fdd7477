"""Source text as tokens, which a reformat does not change."""

import difflib
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from rapidfuzz import fuzz

from ebmend.patch.align import Alignment

# Strings, dotted numbers and operators are whole tokens: a merge inside one makes up text that nobody wrote.
_EXPONENT = r"(?:\d++\.?\d*+|\.\d++)[eE][-+]?\d+"
_STRING = r"""|(?<!\\)"(?>(?:[^"\\\n]++|\\.)*)"|(?<!\\)'(?>(?:[^'\\\n]++|\\.)*)'"""
_COMMON = _EXPONENT + _STRING + r"""|\w+(?:\.\d\w*)*|[-+*/<>=!&|]{1,3}|[^ \t\r\n\f]"""
SHORTEST_DISTINCTIVE = 10
_FEW = 300
_MOST_COUNTED = 1000
_MOST_COMPARED = 10_000
_PYTHON = re.compile(r"#[^\r\n]*|" + _COMMON)
_ONE_QUOTE = bytes.maketrans(b"'", b'"')
_SPACES = bytes(code for code in range(256) if chr(code).isspace() and chr(code) != "\n")
_OTHER = re.compile(_COMMON)


class Token(NamedTuple):
    """A token in its normal form, and its offsets in the text."""

    key: str
    start: int
    end: int


def tokenize(text: str, python: bool) -> list[Token]:
    """In Python, the kind of quotes, trailing commas and continuation marks make no difference."""
    if not python:
        return [Token(found[0], *found.span()) for found in _OTHER.finditer(text)]
    tokens: list[Token] = []
    opened: list[bool] = []  # for each bracket, whether a trailing comma in it is mere style
    for found in _PYTHON.finditer(text):
        key = found[0]
        if key in ("(", "[", "{"):
            follows_value = bool(tokens) and _is_callable(tokens[-1].key)
            opened.append(key == "{" or follows_value == (key == "("))
        elif key in (")", "]", "}"):
            if (opened.pop() if opened else True) and tokens and tokens[-1].key == ",":
                tokens.pop()
        elif key == "," and opened and not text[found.end() : found.end() + 200].lstrip().startswith((")", "]")):
            opened[-1] = True
        elif key == "\\":
            continue
        elif key[0] == "#":
            key = "#" + " ".join(key[1:].split())
        elif key[0] in "'\"" and len(key) > 1:
            key = '"' + re.sub(r"\\(['\"])", r"\1", key[1:-1]) + '"'
        tokens.append(Token(key, *found.span()))
    return tokens


def _is_callable(key: str) -> bool:
    return key in (")", "]") or (key.isidentifier() and key not in ("in", "return", "yield", "else", "and", "or"))


def keys(lines: Sequence[str], python: bool) -> list[str]:
    """The tokens of these lines, each in its normal form."""
    return list(_python_keys("".join(lines))) if python else _OTHER.findall("".join(lines))


@lru_cache(16)
def _python_keys(text: str) -> tuple[str, ...]:
    return tuple(token.key for token in tokenize(text, True))


def code(lines: Sequence[str], python: bool) -> list[str]:
    """The tokens without comments."""
    if python:
        return [key for key in keys(lines, True) if key[0] != "#"]
    return keys([re.sub(r"(?<!\S)(//|# ).*|(?<![\w/])/\*.{0,500}?\*/", "", line) for line in lines], False)


def line_key(line: str) -> str:
    """What stays of a line when it is indented, spaced or quoted in another way."""
    return "".join(line.split()).replace("'", '"')


def line_keys(data: bytes) -> list[str]:
    """The `line_key` of each line of a file, many times as fast as one by one."""
    found = data.translate(_ONE_QUOTE, _SPACES).decode("latin-1").split("\n")
    return found[:-1] if data[-1:] in (b"", b"\n") else found


def likeness(one: str, other: str) -> float:
    """From 0 to 100, of the starts of two texts, as comparing takes time by the square of their length."""
    return fuzz.ratio(line_key(one[:_MOST_COMPARED]), line_key(other[:_MOST_COMPARED]))


def matcher(_junk: None, old: Sequence[str], new: Sequence[str]) -> difflib.SequenceMatcher[Any]:
    """difflib's own matches read best, but may take time by the cube of their number."""
    if max(len(old), len(new)) <= _FEW:
        return difflib.SequenceMatcher(None, old, new, autojunk=False)
    return Alignment(*([key.encode("latin-1") for key in side] for side in (old, new)))


def is_distinctive(line: str) -> bool:
    """Whether finding this line somewhere means anything."""
    return len(re.sub(r"\W", "", line)) >= SHORTEST_DISTINCTIVE


def occurrences(part: Sequence[str], whole: Sequence[str]) -> list[int]:
    """Where `part` starts in `whole`. A search in text keeps this linear where both are repetitive."""
    if not part:
        return []
    letters = {key: chr(number) for number, key in enumerate(dict.fromkeys(part), 1)}
    wanted, text = ("".join([letters.get(key, "\0") for key in side]) for side in (part, whole))
    found, at = list[int](), text.find(wanted)
    while at >= 0 and len(found) < _MOST_COUNTED:
        found.append(at)
        at = text.find(wanted, at + 1)
    return found


def indent_of(line: str) -> str:
    """The spaces and tabs that a line starts with."""
    return line[: len(line) - len(line.lstrip(" \t"))]
