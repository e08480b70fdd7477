"""Parse a stranger's setup files. What is invalid, or has an unexpected shape, reads as empty."""

import ast
import functools
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ebmend import toml
from ebmend.errors import EbmendError

ReadText = Callable[[str], str]
"""Gives the text of a file of the package, or nothing if it has none."""


def toml_of(text: str) -> dict[str, Any]:
    """Empty if the text is not valid TOML, or is past the limits of `toml.parse`."""
    try:
        return toml.parse(text, Path())
    except (ValueError, EbmendError):
        return {}


def table_in(document: dict[str, Any], name: str) -> dict[str, Any]:
    """Empty if the document has no such table."""
    return table if isinstance(table := document.get(name), dict) else {}


def strings_in(value: Any) -> list[str] | None:
    """None unless the value is a list of strings."""
    return list(value) if isinstance(value, list | tuple) and all(isinstance(item, str) for item in value) else None


@functools.lru_cache(1)
def parsed_python(code: str) -> ast.Module:
    """Empty if the code is not valid."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Module([], [])
