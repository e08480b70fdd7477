"""One gist that is kept up to date, and found again by a key in its description."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from ebmend.github.client import Account, GitHub, Json

LARGEST_FILE = 1_000_000
"""In bytes. The API cuts a larger file when it is read."""


@dataclass(frozen=True, slots=True)
class GistDraft:
    """A gist to be sent. Its `key` goes into the description, by which it is found again."""

    key: str
    title: str
    files: Mapping[str, str]
    public: bool

    @property
    def description(self) -> str:
        return f"{self.title} [ebmend:{self.key}]"

    def describes(self, gist: Json) -> bool:
        """Say whether a gist on GitHub is this one."""
        return bool((gist.get("description") or "").endswith(f"[ebmend:{self.key}]"))

    def to_json(self) -> Json:
        files = {name: {"content": text} for name, text in self.files.items()}
        return {"description": self.description, "public": self.public, "files": files}


@dataclass(frozen=True, slots=True)
class Gist:
    """A gist on GitHub, and what had to be done to have it there."""

    id: str
    url: str
    public: bool
    action: Literal["created", "updated", "unchanged"]


def put_gist(
    github: GitHub, draft: GistDraft, *, known_id: str | None, not_before: datetime, is_new: bool = False
) -> Gist:
    """Update the token user's gist with this key, or create it. `known_id` or `is_new` spares the search."""

    def mine() -> list[Json]:
        since = not_before.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")
        return [gist for gist in github.pages("/gists", since=since) if draft.describes(gist)]

    def read(name: str | None) -> Json | None:
        gist = github.find(f"/gists/{name}") if name and re.fullmatch(r"\w+", name, re.ASCII) else None
        return gist if gist and draft.describes(gist) and github.is_me(Account.of(gist.get("owner"))) else None

    if not is_new and (gist := read(known_id) or read(next((gist["id"] for gist in mine()), None))):
        old = {name: (file or {}).get("content") for name, file in (gist.get("files") or {}).items()}
        if old == draft.files:
            return _result(gist, "unchanged")
        files = dict.fromkeys(old) | draft.to_json()["files"]
        github.patch(f"/gists/{gist['id']}", {"description": draft.description, "files": files})
        return _result(gist, "updated")

    lost_replies = 0

    def after_lost_reply() -> Json | None:
        nonlocal lost_replies
        lost_replies += 1
        return next(iter(mine()), None)

    gist = github.create("/gists", draft.to_json(), find=after_lost_reply)
    if lost_replies:  # the lost request may have been slow, and have landed after the search
        for other in mine():
            if other["id"] != gist["id"]:
                github.delete(f"/gists/{other['id']}")
    return _result(gist, "created")


def gist_text(github: GitHub, gist_id: str) -> str:
    """The text of all files of a gist. Empty if there is no such gist."""
    files = (github.find(f"/gists/{gist_id}") or {}).get("files") or {}
    return "\n".join(file.get("content") or "" for file in files.values() if file)


def _result(gist: Json, action: Literal["created", "updated", "unchanged"]) -> Gist:
    return Gist(gist["id"], gist["html_url"], bool(gist.get("public")), action)
