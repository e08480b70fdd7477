"""Whitespace around names and URLs. In commands and options it is harmless, and often needed."""

import ast
from collections.abc import Iterator
from typing import Any

from ebmend.lint.finding import Problem, shown
from ebmend.lint.subject import Subject

_NAMES = {
    *("name", "version", "versionsuffix", "versionprefix", "homepage", "docurls", "easyblock", "moduleclass"),
    *("toolchain", "source_urls", "sources", "source_tmpl", "patches", "postinstallpatches", "checksums", "start_dir"),
    *("dependencies", "builddependencies", "hiddendependencies", "excluded_tests", "sanity_check_paths"),
    *("github_account", "modulename"),
}
_COMMANDS = ("extract_cmd", "opts")


def stray_whitespace(subject: Subject) -> Iterator[Problem]:
    document = subject.document
    places = [(name, document.parameters) for name in _NAMES & document.parameters.keys()]
    options = [document.parameters.get(name) for name in ("exts_default_options", "default_component_specs")]
    for name in ("exts_list", "components"):
        items = document.parameters.get(name)
        for item in items if isinstance(items, list | tuple) else ():
            if isinstance(item, list | tuple):
                places += [(name, {name: item[:2]})]
                options += item[2:3]
    places += [(name, group) for group in options if isinstance(group, dict) for name in _NAMES & group.keys()]
    seen = set()
    for name, group in sorted(places, key=lambda place: place[0]):
        for text in _untrimmed(group[name]):
            if text not in seen:
                seen.add(text)
                yield _problem(subject, name, text)


def _untrimmed(value: Any) -> Iterator[str]:
    if type(value) is str:
        if value != value.strip() and value.strip():
            yield value
    elif type(value) is dict:
        for key, item in value.items():
            if key not in _COMMANDS:
                yield from _untrimmed(key)
                yield from _untrimmed(item)
    elif isinstance(value, list | tuple | set):
        for item in value:
            yield from _untrimmed(item)


def _problem(subject: Subject, parameter: str, text: str) -> Problem:
    document = subject.document
    nodes = [node for node in ast.walk(document.module) if isinstance(node, ast.Constant) and node.value == text]
    # A variable that holds it may also go into a command, where the space is needed.
    shared = [s.value for name, found in document.evaluation.assignments.items() if name not in _NAMES for s in found]
    is_alone = len(nodes) == 1 and nodes[0] not in shared
    end = "starts" if text[0].isspace() else "ends"
    line = nodes[0].lineno if nodes else document.line_of_parameter(parameter)
    fix = subject.rewording(nodes[0], text, text.strip()) if is_alone else None
    return Problem("stray-whitespace", line, f"{shown(text)} in `{parameter}` {end} with whitespace", None, fix)
