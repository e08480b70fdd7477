"""`upload.json`: where a report has been sent.

GitHub is asked before anything is created, so an upload is safe without this file. It spares a search, and keeps the
links.
"""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ebmend import fs
from ebmend.errors import EbmendError, require_known_format

FORMAT_VERSION = 1
NAME = "upload.json"


@dataclass
class UploadState:
    """The gist and the comments that a report has on one GitHub."""

    report: str
    """The key of the report."""
    api_url: str
    gist: dict[str, Any] = field(default_factory=dict)
    comments: dict[str, str] = field(default_factory=dict)
    """The URL of each, by OWNER/NAME#NUMBER."""

    @property
    def gist_id(self) -> str | None:
        return str(self.gist["id"]) if "id" in self.gist else None

    def save(self, folder: Path) -> None:
        """Write `upload.json` into the report folder."""
        document = {"format_version": FORMAT_VERSION, **vars(self)}
        fs.write_atomic(folder / NAME, json.dumps(document, indent=1).encode() + b"\n")


def load_state(folder: Path, report: str, api_url: str) -> UploadState:
    """Read `upload.json`. One that is damaged, or is about another report or another GitHub, counts as none."""
    path, fresh = folder / NAME, UploadState(report, api_url)
    try:
        saved = json.loads(fs.read_bounded(path, fs.MIB, "record of an upload")) if os.path.exists(path) else {}
    except (EbmendError, ValueError, RecursionError):
        return fresh
    if not isinstance(saved, dict) or not isinstance(version := saved.get("format_version"), int):
        return fresh
    require_known_format(path, version, FORMAT_VERSION)
    gist, comments = saved.get("gist"), saved.get("comments")
    is_ours = (saved.get("report"), saved.get("api_url")) == (report, api_url)
    if is_ours and isinstance(gist, dict) and isinstance(comments, dict):
        return UploadState(report, api_url, gist, comments)
    return fresh
