"""JSON in the cache folder, which is either read back exactly as it was saved or not at all."""

import contextlib
import json
import os
import time
import zlib
from pathlib import Path
from typing import Any

from ebmend import fs

KEPT_DAYS = 30
MOST_BYTES = 200 * fs.MIB
"""In one folder."""


def load(path: Path) -> Any:
    """None if the file is absent or damaged."""
    with contextlib.suppress(OSError, ValueError):
        check, _, body = path.read_bytes().partition(b"\n")
        if int(check) == zlib.crc32(body):
            with contextlib.suppress(OSError):
                os.utime(path)  # marks it as in use
            return json.loads(body)
    return None


def save(path: Path, value: Any) -> None:
    """Also clear the folder of what has been unused for longest. A cache that cannot be written is no fault."""
    body = json.dumps(value).encode()
    with contextlib.suppress(OSError):
        _prune(path.parent, MOST_BYTES - len(body))
    with contextlib.suppress(OSError):
        fs.write_atomic(path, b"%d\n%s" % (zlib.crc32(body), body))


def _prune(folder: Path, room: int) -> None:
    oldest = time.time() - KEPT_DAYS * 86400
    files = [(path, path.lstat()) for path in folder.iterdir()]
    for path, status in sorted(files, key=lambda file: -file[1].st_mtime):
        room -= status.st_size
        if room < 0 or status.st_mtime < oldest:
            with contextlib.suppress(OSError):
                path.unlink()
