"""What is known about how tools report errors. It is data: `knowledge.toml`, and any files that a site adds."""

import re
import tomllib
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from ebmend import fs, toml
from ebmend.config import site_data_files
from ebmend.errors import EbmendError
from ebmend.report.model import Cause
from ebmend.triage.diagnoses import Diagnoses, Diagnosis, check_diagnosis, check_types
from ebmend.triage.model import KINDS
from ebmend.triage.sieve import LineSieve, WordIndex
from ebmend.triage.streams import decoded

# From the most telling to the least. The last three are not errors.
ROLES = ("final", "fatal", "cause", "weak", "wrapper", "reset", "success", "ignore")
FINAL, FATAL, CAUSE, WEAK, WRAPPER = range(5)
_BUILT_IN = Path(__file__).with_name("knowledge.toml")
_REMARK = re.compile(r"\s|$|.*: (warning|note|NOTE|[Ii]n \w+)\b")  # what a step that works may print
_LISTS = ("line_prefixes", "wrapper_exceptions", "progress_lines", "closing_lines", "opening_lines")
_TEXTS = ("name", "role", "kind", "pattern", "headline", "remedy", "until")
_FLAGS = ("continues", "in_tests", "one_group", "decisive")


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


class Signature:
    """A pattern for one kind of line, and what such a line means."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self.name: str = fields["name"]
        self.role: str = fields.get("role", "cause")
        self.kind: str = fields.get("kind", "unknown")
        self.needs: list[str] = _listed(fields["needs"])
        self.headline: str | None = fields.get("headline")
        self.remedy: str | None = " ".join(fields["remedy"].split()) if "remedy" in fields else None
        self.continues: bool = fields.get("continues", False)
        self.in_tests: bool = fields.get("in_tests", self.role in ("final", "fatal"))
        self.one_group: bool = fields.get("one_group", False)
        self.decisive: bool = fields.get("decisive", False)
        self.until: str | None = fields.get("until")
        self.rank = ROLES.index(self.role)
        self.is_error = self.rank <= WRAPPER
        self._pattern: str = fields.get("pattern", "")

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(self._pattern)

    def headline_of(self, found: re.Match[str]) -> str:
        """Return the headline for a line that matched."""
        if self.headline:
            return found.expand(self.headline)
        return found.groupdict().get("headline") or found.string.removeprefix("E  ").removeprefix("##[error]")


class Knowledge:
    """All signatures, indexed so that few are tried on a line."""

    def __init__(self, site_files: Iterable[Path] = ()) -> None:
        tables = [*map(_read_site_file, site_files), tomllib.loads(_BUILT_IN.read_text(encoding="utf-8"))]
        by_name: dict[str, Signature] = {}
        for table in tables:
            for fields in table.get("signature", ()):
                by_name.setdefault(fields["name"], Signature(fields))
        self.signatures = by_name
        self.prefix = re.compile(rf"\n(?>(?:{_any_of(tables, 'line_prefixes')})+)")
        self.wrapping = re.compile(_any_of(tables, "wrapper_exceptions"))
        self.progress = re.compile(_any_of(tables, "progress_lines"))
        self._tables = tables
        self._in_order = list(by_name.values())
        self._needing: dict[str, list[int]] = {}
        for number, signature in enumerate(self._in_order):
            for text in signature.needs:
                self._needing.setdefault(text, []).append(number)
        self._texts_in = lru_cache(256)(WordIndex(self._needing).texts_in)  # a warning tends to come again and again
        self._sieves: dict[tuple[tuple[str, ...], ...], LineSieve] = {}

    def match(self, line: str, *, in_test: bool = False) -> tuple[Signature, re.Match[str]] | None:
        """The first signature that fits. A site's come before the built-in ones."""
        for number in sorted({number for text in self._texts_in(line) for number in self._needing[text]}):
            signature = self._in_order[number]
            if in_test and not signature.in_tests:
                continue
            found = signature.pattern.search(line)
            if not found and line[0] == " " and signature.rank <= CAUSE:  # pip and Cargo indent what their tools print
                found = signature.pattern.search(line.lstrip(" "))
            if found:
                return signature, found
        return None

    @cached_property
    def _diagnoses(self) -> Diagnoses:
        built_in = tomllib.loads(_BUILT_IN.with_name("diagnoses.toml").read_text(encoding="utf-8"))
        return Diagnoses([*self._tables, built_in])

    def diagnose(self, cause: Cause) -> Diagnosis | None:
        """What a cause means. A site's signature that has a remedy has the last word."""
        own = (fields for table in self._tables[:-1] for fields in table.get("signature", ()))
        if any(fields["name"] == cause.signature and "remedy" in fields for fields in own):
            return None
        return self._diagnoses.of(cause)

    def sieve(self, texts: tuple[str, ...], starts: tuple[str, ...]) -> LineSieve:
        """A filter for the lines that a signature may match, and those with these texts or starts."""
        if (texts, starts) not in self._sieves:
            acting = (s for s in self._in_order if s.role != "ignore" or s.decisive or s.until)
            self._sieves[texts, starts] = LineSieve([*texts, *(text for s in acting for text in s.needs)], starts)
        return self._sieves[texts, starts]

    def has_ended(self, lines: Sequence[str]) -> bool | None:
        """Whether a build whose last lines these are got to its end. None if they do not tell."""
        closing, opening = (re.compile(_any_of(self._tables, key)) for key in ("closing_lines", "opening_lines"))
        is_last = True
        for line in reversed(lines):
            if closing.match(line):
                return is_last or None
            if opening.match(line):
                return False
            is_last &= bool(_REMARK.match(line))
        return None


def _any_of(tables: Iterable[dict[str, Any]], key: str) -> str:
    return "|".join(f"(?:{text})" for table in tables for text in table.get(key, ()))


def site_files(more: Sequence[Path] = ()) -> list[Path]:
    """Files named by flag, then by `EBMEND_KNOWLEDGE`, then those in the user's and the system's configuration."""
    return site_data_files("knowledge", more)


def _read_site_file(path: Path) -> dict[str, Any]:
    try:
        table = toml.parse("".join(decoded(iter([fs.read_bounded(path, fs.MIB, "knowledge file")]))), path)
        check_table(table)
    except (ValueError, re.error, IndexError, RecursionError, OverflowError) as error:
        raise EbmendError(f"{path}: {error}", "see the manual's page on signatures for the format") from error
    return table


def check_table(table: dict[str, Any]) -> None:
    """Raise `ValueError` if a knowledge file has a key or a value that it may not have."""
    checks = {"signature": _check_signature, "diagnosis": check_diagnosis}
    for key, items in table.items():
        if key not in (*checks, *_LISTS):
            raise ValueError(f"`{key}` is not known")
        if not isinstance(items, list) or not all(isinstance(i, dict if key in checks else str) for i in items):
            raise ValueError(f"`{key}` is not a list of {f'[[{key}]] tables' if key in checks else 'texts'}")
        for item in items:
            if key in checks:
                checks[key](item)
            elif re.compile(f"(?:{item})").match(""):
                raise ValueError(f"`{key}` has a pattern that matches every line: {item}")


def _check_signature(fields: dict[str, Any]) -> None:
    name, needs = fields.get("name"), _listed(fields.get("needs", []))
    types = dict.fromkeys(_TEXTS, str) | dict.fromkeys(_FLAGS, bool) | {"needs": (str, list)}
    if not (name and needs and all(isinstance(text, str) and text.strip() and "\n" not in text[1:] for text in needs)):
        raise ValueError(
            "every signature has a `name`, and in `needs` a text that the line contains, or a list of them"
        )
    check_types(fields, types)
    for key, known in (("role", ROLES), ("kind", KINDS)):
        if fields.get(key, known[0]) not in known:
            raise ValueError(f"{name}: `{key}` is one of {', '.join(known)}")
    try:
        Signature(fields).pattern.sub(fields.get("headline", ""), "")
    except (re.error, IndexError) as error:
        raise ValueError(f"{name}: {error}") from error
