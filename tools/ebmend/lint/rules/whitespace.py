"""Whitespace around names and URLs. In commands and options it is harmless, and often needed."""

import operator
from collections.abc import Iterable, Iterator
from typing import Any

from ebmend.lint.finding import Problem, Subject, shown
from ebmend.lint.registry import rule
from ebmend.lint.scopes import DOCUMENT, LintedRecipe

_NAMES = {
    *("name", "version", "versionsuffix", "versionprefix", "homepage", "docurls", "easyblock", "moduleclass"),
    *("toolchain", "source_urls", "sources", "source_tmpl", "patches", "postinstallpatches", "checksums", "start_dir"),
    *("dependencies", "builddependencies", "hiddendependencies", "excluded_tests", "sanity_check_paths"),
    *("github_account", "modulename"),
}
_COMMANDS = ("extract_cmd", "opts")


@rule("stray-whitespace", scope=DOCUMENT, error="A name or URL starts or ends with whitespace.", fixes=True)
def stray_whitespace(linted: LintedRecipe) -> Iterator[Problem]:
    document = linted.document
    places = [(name, document.parameters[name]) for name in _NAMES & document.parameters.keys()]
    options = [document.parameters.get(name) for name in ("exts_default_options", "default_component_specs")]
    for name in ("exts_list", "components"):
        items = document.parameters.get(name)
        for item in items if isinstance(items, list | tuple) else ():
            if isinstance(item, list | tuple):
                places.append((name, item[:2]))
                options += item[2:3]
    places += [pair for group in options if isinstance(group, dict) for pair in group.items() if pair[0] in _NAMES]
    found: dict[str, str] = {}
    for name, value in sorted(places, key=operator.itemgetter(0)):
        _collect((value,), name, found)
    if not found:
        return
    # A variable that holds a text may also go into a command, where the space is needed.
    assignments = document.evaluation.assignments
    shared = {statement.value for name in assignments.keys() - _NAMES for statement in assignments[name]}
    for text, name in found.items():
        nodes = linted.literals.get(text, [])
        line = nodes[0].lineno if nodes else document.line_of_parameter(name)
        fix = linted.rewording(nodes[0], text, text.strip()) if len(nodes) == 1 and nodes[0] not in shared else None
        end = "starts" if text[0].isspace() else "ends"
        yield Problem(
            "stray-whitespace",
            line,
            f"{shown(text)} in `{name}` {end} with whitespace",
            None,
            fix,
            subject=Subject("parameter", name),
        )


def _collect(values: Iterable[Any], parameter: str, found: dict[str, str]) -> None:
    for value in values:
        kind = type(value)
        if kind is str:
            if value != value.strip() and value.strip():
                found.setdefault(value, parameter)
        elif kind is tuple or kind is list or kind is set:
            _collect(value, parameter, found)
        elif kind is dict:
            for key, item in value.items():
                is_tidy = type(key) is type(item) is str and key == key.strip() and item == item.strip()
                if not is_tidy and key not in _COMMANDS:
                    _collect((key, item), parameter, found)
