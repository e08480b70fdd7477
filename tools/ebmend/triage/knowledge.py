"""What is known about how tools report errors. It is data: `knowledge.toml`, and any files that a site adds."""

import itertools
import os
import re
import tomllib
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from ebmend import fs
from ebmend.errors import EbmendError
from ebmend.triage.model import KINDS
from ebmend.wording import did_you_mean

# From the most telling to the least. The last three are not errors.
ROLES = ("final", "fatal", "cause", "weak", "wrapper", "reset", "success", "ignore")
_BUILT_IN = Path(__file__).with_name("knowledge.toml")
_FIELDS = {"name": str, "role": str, "kind": str, "needs": str, "pattern": str, "headline": str, "remedy": str}
_FIELDS["until"] = str
_FLAGS = ("continues", "in_tests", "one_group", "decisive")
_MOST_WORDS, _LONGEST_WORD = 20_000, 300


class Signature:
    def __init__(self, fields: dict[str, Any]) -> None:
        self.name: str = fields["name"]
        self.role: str = fields.get("role", "cause")
        self.kind: str = fields.get("kind", "unknown")
        self.needs: str = fields["needs"]
        self.headline: str | None = fields.get("headline")
        self.remedy: str | None = " ".join(fields["remedy"].split()) if "remedy" in fields else None
        self.continues: bool = fields.get("continues", False)
        self.in_tests: bool = fields.get("in_tests", self.role in ("final", "fatal"))
        self.one_group: bool = fields.get("one_group", False)
        self.decisive: bool = fields.get("decisive", False)
        self.until: str | None = fields.get("until")
        self.rank = ROLES.index(self.role)
        self.is_error = self.rank <= ROLES.index("wrapper")
        self._pattern: str = fields.get("pattern", "")

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(self._pattern)

    def headline_of(self, found: re.Match[str]) -> str:
        if self.headline:
            return found.expand(self.headline)
        return found.groupdict().get("headline") or found.string.removeprefix("E  ").removeprefix("##[error]")


class Knowledge:
    def __init__(self, site_files: Iterable[Path] = ()) -> None:
        tables = [*map(_read_site_file, site_files), tomllib.loads(_BUILT_IN.read_text(encoding="utf-8"))]
        by_name: dict[str, Signature] = {}
        for table in tables:
            for fields in table.get("signature", ()):
                by_name.setdefault(fields["name"], Signature(fields))
        self.signatures = list(by_name.values())
        self.prefixes = [re.compile(rf"\n(?:{text})") for table in tables for text in table.get("line_prefixes", ())]
        self.wrapping = _any_of(tables, "wrapper_exceptions")
        self.progress = _any_of(tables, "progress_lines")
        self._index = _Index([signature.needs for signature in self.signatures])

    def match(self, line: str, *, in_test: bool = False) -> tuple[Signature, re.Match[str]] | None:
        """The first signature that fits. A site's come before the built-in ones."""
        for number in self._index.candidates(line):
            signature = self.signatures[number]
            if (
                signature.needs in line
                and (signature.in_tests or not in_test)
                and (found := signature.pattern.search(line))
            ):
                return signature, found
        return None


def _any_of(tables: Iterable[dict[str, Any]], key: str) -> re.Pattern[str]:
    return re.compile("|".join(f"(?:{text})" for table in tables for text in table.get(key, ())))


class _Index:
    """Which of many texts a line may contain. Logs repeat their words, so each word is searched only once."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._whole: dict[str, list[int]] = {}
        self._parts: dict[str, list[int]] = {}
        for number, text in enumerate(texts):
            inner = text.split(" ")[1:-1]  # these have a space on both sides, so they are words of the line
            words = " ".join(inner).split()
            (self._whole if words else self._parts).setdefault(max(words or text.split(), key=len), []).append(number)
        self._plain: set[str] = set()
        self._telling: dict[str, list[int]] = {}

    def candidates(self, line: str) -> list[int]:
        numbers: list[int] = []
        for word in itertools.filterfalse(self._plain.__contains__, line.split()):
            numbers += self._telling.get(word) or self._learn(word)
        numbers.sort()
        return numbers

    def _learn(self, word: str) -> list[int]:
        numbers = [number for key in self._parts if key in word for number in self._parts[key]]
        numbers += self._whole.get(word, ())
        if len(self._plain) + len(self._telling) > _MOST_WORDS:
            self._plain.clear()
            self._telling.clear()
        if len(word) < _LONGEST_WORD:
            if numbers:
                self._telling[word] = numbers
            else:
                self._plain.add(word)
        return numbers


def site_files(more: Sequence[Path] = ()) -> list[Path]:
    """Files named by flag, then by `EBMEND_KNOWLEDGE`, then those in the user's and the system's configuration."""
    named = [Path(path) for path in os.environ.get("EBMEND_KNOWLEDGE", "").split(":") if path]
    home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    folders = [
        Path(root, "ebmend", "knowledge")
        for root in (home, *os.environ.get("XDG_CONFIG_DIRS", "/etc/xdg").split(":"))
        if root
    ]
    places = [*more, *named, *(folder for folder in folders if folder.is_dir())]
    return [file for place in places for file in (sorted(place.glob("*.toml")) if place.is_dir() else [place])]


def _read_site_file(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(fs.read_bounded(path, fs.MIB, "knowledge file").decode("utf-8-sig", "replace"))
        check_table(table)
    except (ValueError, re.error, IndexError, RecursionError) as error:
        raise EbmendError(f"{path}: {error}", "see the manual's page on triage for the format") from error
    return table


def check_table(table: dict[str, Any]) -> None:
    for key, items in table.items():
        if key not in ("signature", "line_prefixes", "wrapper_exceptions", "progress_lines"):
            raise ValueError(f"`{key}` is not known")
        if not isinstance(items, list) or not all(isinstance(i, dict if key == "signature" else str) for i in items):
            raise ValueError(f"`{key}` is not a list of {'[[signature]] tables' if key == 'signature' else 'texts'}")
        for item in items:
            if key == "signature":
                _check_signature(item)
            else:
                re.compile(f"(?:{item})")


def _check_signature(fields: dict[str, Any]) -> None:
    name, types = fields.get("name"), _FIELDS | dict.fromkeys(_FLAGS, bool)
    if not name or not str(fields.get("needs", "")).strip():
        raise ValueError("every signature has a `name`, and in `needs` a text that the line contains")
    for key, value in fields.items():
        if not isinstance(value, types.get(key, ())):
            hint = did_you_mean(key, types.keys() - {key}) or "correct it"
            raise ValueError(f"{name}: `{key}` is unknown or of the wrong type; {hint}")
    for key, known in (("role", ROLES), ("kind", KINDS)):
        if fields.get(key, known[0]) not in known:
            raise ValueError(f"{name}: `{key}` is one of {', '.join(known)}")
    try:
        Signature(fields).pattern.sub(fields.get("headline", ""), "")
    except (re.error, IndexError) as error:
        raise ValueError(f"{name}: {error}") from error
