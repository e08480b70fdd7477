"""TOML that people write, parsed at a bounded cost."""

import re
from pathlib import Path
from typing import Any

from ebmend.errors import EbmendError

MOST_DOTS = 200


def parse(text: str, path: Path) -> dict[str, Any]:
    """Parse a TOML file's text. Raises `ValueError` if it is not TOML."""
    import tomllib

    # tomllib takes memory by the square of a dotted key's length, and a key is on one line.
    if any(line.count(".") > MOST_DOTS for line in text.split("\n")):
        raise EbmendError(f"{path} has a line with more than the limit of {MOST_DOTS} dots", "split the line up")
    if re.search(r"\b0[xob]\w{1000}", text):  # tomllib would read it, but Python refuses to print such a number
        raise ValueError("it has a number that is too long")
    try:
        return tomllib.loads(text)
    except RecursionError as error:
        raise ValueError("it is nested too deeply") from error
