"""Keep text within what GitHub takes."""

from collections.abc import Callable

MOST_BODY = 60_000
"""In bytes. GitHub takes 65,536 characters, and a marker has yet to be added."""


def clipped(text: str, most: int = 200) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def fitting(render: Callable[[int], str], items: int) -> str:
    """`render` is given the number of items to show. Leaving whole items out keeps fences and tables closed."""
    while len((text := render(items)).encode(errors="replace")) > MOST_BODY and items:
        items = items * 3 // 4
    return text
