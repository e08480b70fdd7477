"""`upload.json`: where a report has been sent.

GitHub is asked before anything is created, so an upload is safe without this file. It spares a search, and keeps the
links.
"""

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ebmend import fs
from ebmend.errors import EbmendError, require_known_format
from ebmend.github.pulls import PullRef

FORMAT_VERSION = 1
NAME = "upload.json"
_PULL = re.compile(r"(.+)#([0-9]{1,10})")


class GistLink(NamedTuple):
    """The gist that a report was put in."""

    id: str
    url: str


@dataclass
class UploadState:
    """The gist and the comments that a report has on one GitHub."""

    report: str
    """The key of the report."""
    api_url: str
    gist: GistLink | None = None
    comments: dict[PullRef, str] = field(default_factory=dict)
    """The URL of the comment on each pull request."""

    @property
    def gist_id(self) -> str | None:
        return self.gist.id if self.gist else None

    def save(self, folder: Path) -> None:
        """Write `upload.json` into the report folder."""
        document = {
            "format_version": FORMAT_VERSION,
            "report": self.report,
            "api_url": self.api_url,
            "gist": self.gist._asdict() if self.gist else {},
            "comments": {str(ref): url for ref, url in self.comments.items()},
        }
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
    if not (is_ours and isinstance(gist, dict) and isinstance(comments, dict)):
        return fresh
    link = GistLink(str(gist["id"]), str(gist.get("url", ""))) if "id" in gist else None
    named = ((_PULL.fullmatch(name), url) for name, url in comments.items() if isinstance(url, str))
    return UploadState(report, api_url, link, {PullRef(found[1], int(found[2])): url for found, url in named if found})
