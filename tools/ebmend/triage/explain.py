"""The cause within one failure's text: a traceback, a chain of them, or whatever a test printed."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from ebmend.triage.grouping import group_of, shortened
from ebmend.triage.knowledge import WRAPPER, Knowledge, Signature
from ebmend.triage.results import Evidence

TRACEBACK = "Traceback (most recent call last):"
CHAINED = ("During handling of the above exception", "The above exception was the direct cause")
WIDEST_LINE = 2000
MOST_LINES = 600

_EXCEPTION = re.compile(r"(?:\w+\.)*(?:\w*(?:Error|Exception|Exit|Interrupt|Expired|Warning)|Failed)(?::|$)|assert\b")
_MARKED = re.compile(r"E(?: {2,}|$)")
_CAPTURED = re.compile(r"-+ Captured .* -+$")
_FRAME = re.compile(r'\s*File "([^"]+)", line (\d+),? in (\S+)|(\S+\.py):(\d+): (?:in )?(\S*)$')
_LIBRARY = re.compile(r"site-packages|[/\\]unittest[/\\]|<frozen")
_BARE_LOOKUP = re.compile(r"(KeyError|IndexError|StopIteration)\b")
_SAYS_LITTLE = re.compile(r"(AssertionError:? ?)?(assert .{0,30}|.{0,30} (!=|is not) .{0,30})?$")
_ALARMING = re.compile(r"(?i)\b(fail(ed|ure|s)?|error|assert\w*|expected|mismatch|exceed\w*|abort\w*|wrong)\b")
_NEXT_MESSAGE = re.compile(
    r"Call Stack|-- |CMake (Error|Warning|Deprecation|Generate)|== |stack backtrace"
    r"|Abort|Fatal Python|\[ +[A-Z]+ +\]|\S*make(\[\d+\])?: |note: run with|error: "
)
_ONLY_A_PLACE = re.compile(r"(\S+:\d+|unknown file)$")
_REPRODUCE = "To execute this test, run the following"
_EXCERPT_LINES = 40


class _Raised(NamedTuple):
    at: int
    text: str
    is_direct_result: bool
    """Whether it was raised `from` the one before."""


def clipped(lines: Sequence[str], start: int = 0, end: int | None = None) -> str:
    """Join some of the lines into an excerpt, each cut to a readable width."""
    return "\n".join(line[:400].rstrip() for line in lines[max(start, 0) : end]).strip("\n")


def continuation(lines: Sequence[str]) -> list[str]:
    """Pick the lines that still belong to a message from those after its first line."""
    filled = (line.strip() for line in lines if line.strip())
    return list(itertools.takewhile(lambda line: not _NEXT_MESSAGE.match(line), filled))[:3]


def _exceptions(lines: Sequence[str]) -> list[_Raised]:
    found: list[_Raised] = []
    indent: int | None = None  # of the traceback that is open
    is_direct, is_new = False, True
    for index, line in enumerate(lines):
        text = line.strip()
        marked = _MARKED.match(line)
        if marked:
            text = line[marked.end() :].strip()
        if _CAPTURED.match(line):
            break
        if text.startswith(CHAINED):
            is_direct, is_new = text.startswith(CHAINED[1]), True
        elif text.endswith(TRACEBACK):
            indent = len(line) - len(line.lstrip("E |" if marked else " |"))
        elif not text:
            continue
        elif indent is not None:
            if len(line) - len(line.lstrip("E |" if marked else " |")) <= indent:
                found.append(_Raised(index, text.lstrip("| "), is_direct))
                indent, is_direct, is_new = None, False, False
        elif is_new and ((marked or line == text) and _EXCEPTION.match(text)):
            found.append(_Raised(index, text, is_direct))
            is_direct, is_new = False, False
    return found


def _message(lines: Sequence[str], raised: _Raised) -> list[str]:
    rest = [_MARKED.sub("", line).strip() for line in lines[raised.at + 1 : raised.at + 8]]
    ends = (n for n, line in enumerate(rest) if line.startswith((*CHAINED, TRACEBACK, "File ", _REPRODUCE, "---")))
    return [raised.text, *filter(None, rest[: next(ends, len(rest))])]


def _headline(lines: Sequence[str], raised: _Raised) -> str:
    message = _message(lines, raised)
    return " ".join(message[:2]) if raised.text.endswith(":") else raised.text


def _choose(lines: Sequence[str], chain: list[_Raised], knowledge: Knowledge) -> tuple[_Raised, str]:
    """An exception raised while handling another is the one that got out. One raised `from` another passes it on."""
    telling = [raised for raised in chain if not knowledge.wrapping.search(raised.text)] or chain
    for raised in telling[:-1]:
        known = knowledge.match(raised.text, in_test=True)
        if known and known[0].role == "fatal":
            return raised, _headline(lines, raised)
    at = len(telling) - 1
    while at and telling[at].is_direct_result and not _BARE_LOOKUP.match(telling[at - 1].text):
        at -= 1
    headline = _headline(lines, telling[at])
    if at < len(telling) - 1:
        headline += f" (raised as {_headline(lines, telling[-1])})"
    elif at and not _BARE_LOOKUP.match(telling[0].text) and not knowledge.match(headline, in_test=True):
        first = _headline(lines, telling[0])  # the handler may only have made things worse
        headline += "" if first in headline else f" (while handling {first})"
    return telling[at], headline


def _own_frame(lines: Sequence[str]) -> str:
    frames = [[part for part in found.groups() if part is not None] for line in lines if (found := _FRAME.match(line))]
    own = next((frame for frame in reversed(frames) if not _LIBRARY.search(frame[0])), None)
    return f"{own[0].rpartition('/')[2]}:{own[1]}" if own else ""


def _best_line(lines: Sequence[str], knowledge: Knowledge) -> tuple[int, str, Signature | None]:
    """For output that has no Python exception in it."""
    known = [(m[0].rank, n, m) for n, line in enumerate(lines) if (m := knowledge.match(line))]
    if known and (best := min(known, key=lambda item: item[:2]))[0] < WRAPPER:
        signature, found = best[2]
        following = continuation(lines[best[1] + 1 : best[1] + 8]) if signature.continues else []
        return best[1], " ".join([signature.headline_of(found), *following]), signature
    filled = [index for index, line in enumerate(lines) if line.strip(" -=_")]
    marked = (index for index in filled if _MARKED.match(lines[index]))
    alarming = (index for index in filled if _ALARMING.search(lines[index]))
    index = next(marked, next(alarming, filled[-1] if filled else 0))
    if not filled:
        return 0, "", None
    end = index + (4 if lines[index].endswith(":") else 1)
    return index, " ".join(_MARKED.sub("", line) for line in lines[index:end]), None


def explain(
    lines: Sequence[str],
    knowledge: Knowledge,
    path: str,
    first_line: int,
    kind: str = "test",
    *,
    first_is_message: bool = False,
) -> Evidence | None:
    """`kind` holds unless the text shows a better one. None if there is no text."""
    if len(lines) > MOST_LINES:
        lines = [*lines[: MOST_LINES // 2], *lines[-MOST_LINES // 2 :]]
    lines = [line[:WIDEST_LINE] for line in lines]
    if chain := _exceptions(lines):
        raised, headline = _choose(lines, chain, knowledge)
        index, key = raised.at, group_of(shortened(_headline(lines, raised)))
        matches = (knowledge.match(line, in_test=True) for line in _message(lines, raised))
        signature = next((found[0] for found in matches if found), None)
        if _SAYS_LITTLE.match(raised.text):  # `assert False` in two places is two causes
            key += _own_frame(lines)
    else:
        index, headline, signature = _best_line(lines, knowledge)
        if first_is_message and lines[0].strip() and not (signature and signature.role == "fatal"):
            known = knowledge.match(lines[0], in_test=True)
            index, headline, signature = 0, lines[0], known[0] if known else None
            if _ONLY_A_PLACE.match(headline):  # GoogleTest
                headline = " ".join([headline, *continuation(lines[1:8])])
        key = group_of(shortened(headline))
    if not headline.strip():
        return None
    rerun = next(
        (lines[n + 1].removeprefix("E").strip() for n, line in enumerate(lines[:-1]) if _REPRODUCE in line), None
    )
    return Evidence(
        kind=signature.kind if signature and signature.kind != "unknown" else kind,
        headline=shortened(headline),
        path=path,
        line=first_line + index,
        excerpt=clipped(lines, index - _EXCERPT_LINES + 10, index + 10),
        remedy=signature.remedy if signature else None,
        signature=signature.name if signature else None,
        # It is shown as a command to paste, so it must be no more than what PyTorch prints.
        rerun=rerun if rerun and re.fullmatch(r"(PYTORCH_\w+=\w+ )*python [\w/-]+\.py( -k)? [\w.]+", rerun) else None,
        group=signature.name if signature and signature.one_group else key,
    )
