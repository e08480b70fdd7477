"""The pieces of GitHub's Markdown that hold anyone's text, and keep it from being markup or a mention."""

import re
from collections.abc import Callable, Iterable, Sequence

from ebmend.texts import printable

_MOST_COMMENT = 60_000
"""In bytes. GitHub takes 65,536 characters, and a marker has yet to be added."""
# GitHub's parser knows no code between more than 80 backticks, and lets 255 close any fence.
_LONG_RUN = re.compile("`{40}(?=`)")


def _enclosed(text: str, least: int) -> tuple[str, str]:
    """The text as it can be shown, and the backticks that hold it."""
    text = _LONG_RUN.sub(r"\g<0> ", printable(text))
    return text, "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: object) -> str:
    """Text as inline code, on one line."""
    flat, ticks = _enclosed(" ".join(str(text).split()) or " ", 1)
    return f"{ticks} {flat} {ticks}" if len(ticks) > 1 else f"`{flat}`"


def fenced(text: str) -> str:
    """Text as a block of code."""
    text, ticks = _enclosed(text, 3)
    return f"{ticks}text\n{text}\n{ticks}"


def clipped(text: str, most: int = 200) -> str:
    """Text cut to at most `most` characters, with dots where it was cut."""
    return text if len(text) <= most else text[: most - 3] + "..."


def fitting(render: Callable[[int], str], items: int) -> str:
    """Render a comment with as many of its items as fit. Leaving whole ones out keeps fences closed."""
    while len((text := render(items)).encode()) > _MOST_COMMENT and items:
        items = items * 3 // 4
    return text


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table whose cells are Markdown already."""
    # A bar ends a cell even inside code, and a backslash before it would undo its escape.
    cells = [[re.sub(r"(?<!\\)\\*+\|", r"\\|", cell) for cell in row] for row in (head, ["---"] * len(head), *rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def folded(summary: str, body: str) -> str:
    """A block that shows only its summary until it is opened."""
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"
