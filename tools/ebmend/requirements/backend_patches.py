"""Patch out of a pyproject.toml what the recipe's build backend is too old for, where it is mere metadata."""

import posixpath
import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from ebmend.errors import EbmendError
from ebmend.patch.write import diff_file
from ebmend.requirements.model import LICENSE_FORM, UnmetNeed
from ebmend.requirements.own_patches import (
    CLASSIFIER_TOPIC,
    DESCRIPTIONS,
    LICENSE_EDIT,
    LICENSE_FILES_EDIT,
    LICENSE_TOPIC,
    classifier_edit,
)
from ebmend.requirements.parsing import toml_of
from ebmend.requirements.sed import run_seds
from ebmend.requirements.unmet import RequirementChecker
from ebmend.series.patch_store import safe_name
from ebmend.series.source_tree import open_recipe

_FILE = "pyproject.toml"
_MOST_TRIES = 20


class BackendPatch(NamedTuple):
    """A patch for one part, which is not yet in the recipe."""

    stem: str
    """Its name, without `.patch`."""
    data: bytes


def backend_patch(checker: RequirementChecker, unmet: UnmetNeed) -> BackendPatch:
    """Write the patch that gives the license its old form, or removes all of a part's classifiers that are too new.

    Raises `EbmendError` if its result is not certain, also after the recipe's `sed` commands, which eb runs later.
    """
    part, forms = unmet.part, [unmet.need.form]
    if forms != [LICENSE_FORM]:
        classifiers = (need for need in checker.needs_of(part) or () if need.form not in ("", LICENSE_FORM))
        forms = [need.form for need in classifiers if checker.unmet_need(part, need)]
    name, fetcher = checker.name_of(part), checker.fetcher
    source = checker.source if part is next(one for one in checker.recipe.parts if one.sources) else None
    with open_recipe(fetcher.finder, fetcher.settings, source, part=part) as sources:
        # eb applies patches at the top of the sources, and runs pip in the `start_dir`.
        path = posixpath.relpath(f"/{checker.reader.start_folder(part)}/{_FILE}", f"/{sources.folder}")
        old = sources.read(path) if path in sources.files else b""
    topic = LICENSE_TOPIC if LICENSE_FORM in forms else CLASSIFIER_TOPIC
    said = DESCRIPTIONS[topic]

    def patched(text: str) -> str | None:
        return _with_old_license(text) if LICENSE_FORM in forms else _without_classifiers(text, forms)

    def after_seds(text: str) -> str:
        return run_seds(checker.reader.setup_seds(part), lambda path: text if path == _FILE else "").texts.get(
            _FILE, text
        )

    text = old.decode("utf-8-sig", errors="surrogateescape")  # pip refuses a byte order mark, so that goes too
    new, unpatched = patched(text), after_seds(text)
    if new is None or toml_of(after_seds(new)) != toml_of(patched(unpatched) or unpatched):
        raise EbmendError(
            f"the {_FILE} of {name} cannot be patched with certainty",
            f"write a patch by hand: {said[0].lower()}{said[1:-1]}",
        )
    hunks = diff_file(path, old, new.encode(errors="surrogateescape"))
    return BackendPatch(safe_name(f"{name}-{part.version}_{topic}"), f"{said}\n\n".encode() + hunks)


def _rewritten(text: str | None, pattern: str, replacement: str, key: str, value: Any) -> str | None:
    """Replace that match of the pattern which gives `key` of `[project]` the value, or for None removes it."""
    if text is None or "project" not in (document := toml_of(text)):
        return None
    project = {name: item for name, item in (document["project"] | {key: value}).items() if item is not None}

    def attempts() -> Iterator[str]:
        for _, found in zip(range(_MOST_TRIES), re.finditer(pattern, text, re.M), strict=False):
            yield text[: found.start()] + found.expand(replacement) + text[found.end() :]

    return next((new for new in attempts() if toml_of(new) == document | {"project": project}), None)


def _with_old_license(text: str) -> str | None:
    """Without `license-files`, a backend takes the files with the usual names, such as LICENSE."""
    project, new = toml_of(text).get("project", {}), text or None
    if isinstance(expression := project.get("license"), str):
        new = _rewritten(new, *LICENSE_EDIT, "license", {"text": expression})
    if isinstance(project.get("license-files"), list):
        new = _rewritten(new, *LICENSE_FILES_EDIT, "license-files", None)
    return new if new != text else None


def _without_classifiers(text: str, classifiers: Collection[str]) -> str | None:
    new: str | None = text
    for classifier in classifiers:
        listed = toml_of(new or "").get("project", {}).get("classifiers", ())
        rest = [other for other in listed if other != classifier]
        new = _rewritten(new, *classifier_edit(classifier), "classifiers", rest)
    return new
