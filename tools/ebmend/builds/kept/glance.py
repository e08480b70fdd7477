"""Look for a kept build without the code that loads one, which is slow to import."""

import contextlib
import os
from pathlib import Path

RECORD_NAME = "kept.json"
_RECORD_HEAD = 2048
"""The record of a kept build names its recipe within so many bytes."""


def may_be_kept(recipe: str, root: Path) -> bool:
    """False if no record in `root` names this recipe's file. Only `KeptStore` can tell that one does."""
    for folder in root.iterdir():
        with contextlib.suppress(OSError), open(folder / RECORD_NAME, "rb") as record:
            if os.fsencode(recipe) in record.read(_RECORD_HEAD):
                return True
    return False
