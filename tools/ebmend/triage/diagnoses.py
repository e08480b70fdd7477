"""What a cause means: what is missing, or which known fault it is. The entries are data, in `diagnoses.toml`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from ebmend.collection.artifacts import ANY_KIND, KINDS, Artifact
from ebmend.report.model import Cause
from ebmend.triage.standard_headers import MissingInclude, missing_include
from ebmend.wording import did_you_mean

LANGUAGES = ("c", "c++", "fortran", "cmake")
_MOST_MISSING = 8
_FIELDS = dict.fromkeys(("name", "headline", "nearby", "remedy", "missing", "artifact", "flag", "language"), str)
_FIELD_TYPES: dict[str, type] = _FIELDS | {"steps": list, "hides_fault": bool, "unmet_requirement": bool}
_FLAG = re.compile(r"-[\w=+.,-]+")


class CompilerFlag(NamedTuple):
    """A flag that lets old code through a newer compiler, or a newer CMake."""

    text: str
    language: str
    """One of `LANGUAGES`."""
    hides_fault: bool
    """Whether it turns off an error that shows a real fault in the code."""


class Diagnosis(NamedTuple):
    """What is known about one cause. Only the artifacts' names and the include's file come from the log."""

    name: str
    remedy: str = ""
    """For missing artifacts, only what there is to say beside who provides them."""
    detail: str = ""
    """A neighbouring line that tells more than the headline."""
    missing: tuple[Artifact, ...] = ()
    flag: CompilerFlag | None = None
    include: MissingInclude | None = None
    is_unmet_requirement: bool = False
    """Whether comparing the sources' requirements with the recipe may show the fault."""


class _DiagnosisRule:
    def __init__(self, fields: dict[str, Any]) -> None:
        self._fields = fields

    @cached_property
    def _headline(self) -> re.Pattern[str]:
        return re.compile(self._fields["headline"])

    def diagnose(self, cause: Cause) -> Diagnosis | None:
        fields = self._fields
        if ("steps" in fields and cause.step not in fields["steps"]) or not (
            found := self._headline.search(cause.headline)
        ):
            return None
        nearby = [*re.finditer(fields["nearby"], cause.excerpt, re.MULTILINE)] if "nearby" in fields else []
        if "nearby" in fields and not nearby:
            return None
        missing = tuple(_artifacts([found, *nearby], fields["missing"]))[:_MOST_MISSING] if "missing" in fields else ()
        if "artifact" in fields:
            missing = (Artifact(fields.get("missing", ANY_KIND), fields["artifact"]),)
        if "missing" in fields and not missing:
            return None
        flag = None
        if "flag" in fields:
            flag = CompilerFlag(fields["flag"], fields["language"], fields.get("hides_fault", False))
        detail = next((match["detail"] for match in nearby if match.groupdict().get("detail")), "")
        remedy, is_unmet = " ".join(fields.get("remedy", "").split()), fields.get("unmet_requirement", False)
        return Diagnosis(fields["name"], remedy, detail, missing, flag, is_unmet_requirement=is_unmet)


def _artifacts(matches: Sequence[re.Match[str]], kind: str) -> Iterable[Artifact]:
    """Each group whose name starts with `name` holds one name, or several with commas or quotes between them."""
    groups = (text for match in matches for key, text in match.groupdict().items() if text and key.startswith("name"))
    names = (name for text in groups for name in re.split(r"[\s,'\"`‘’]+", text) if name)  # noqa: RUF001
    return dict.fromkeys(artifact for name in names if (artifact := Artifact.named(name, kind)))


class Diagnoses:
    """The first entry that fits a cause counts."""

    def __init__(self, tables: Iterable[dict[str, Any]]) -> None:
        by_name: dict[str, _DiagnosisRule] = {}
        for table in tables:
            for fields in table.get("diagnosis", ()):
                by_name.setdefault(fields["name"], _DiagnosisRule(fields))
        self._entries = list(by_name.values())

    def of(self, cause: Cause) -> Diagnosis | None:
        """The first diagnosis that fits a cause, if any does."""
        if include := missing_include(cause):
            remedy = f"Patch the file to `#include <{include.header}>`, which declares `{include.identifier}`."
            return Diagnosis("missing-include", remedy, include=include)
        return next(filter(None, (entry.diagnose(cause) for entry in self._entries)), None)


def check_types(fields: dict[str, Any], types: Mapping[str, Any]) -> None:
    """Raise `ValueError` if a named entry of a site's file has an unknown key, or a value of the wrong type."""
    for key, value in fields.items():
        if not isinstance(value, types.get(key, ())):
            hint = did_you_mean(key, types.keys() - {key}) or "correct it"
            raise ValueError(f"{fields['name']}: `{key}` is unknown or of the wrong type; {hint}")


def check_diagnosis(fields: dict[str, Any]) -> None:
    """Raise `ValueError` if an entry of a site's file has a key or a value that it may not have."""
    name = fields.get("name")
    if not (name and fields.get("headline")):
        raise ValueError("every diagnosis has a `name`, and a pattern in `headline`")
    check_types(fields, _FIELD_TYPES)
    if fields.get("missing", ANY_KIND) not in (*KINDS, ANY_KIND):
        raise ValueError(f"{name}: `missing` is one of {', '.join([*KINDS, ANY_KIND])}")
    if "flag" in fields and not (_FLAG.fullmatch(fields["flag"]) and fields.get("language") in LANGUAGES):
        raise ValueError(f"{name}: `flag` is one compiler flag, and needs a `language` of {', '.join(LANGUAGES)}")
    try:
        for key in ("headline", "nearby"):
            re.compile(fields.get(key, ""))
    except re.error as error:
        raise ValueError(f"{name}: {error}") from error
