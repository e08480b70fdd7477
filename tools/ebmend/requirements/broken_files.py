"""Find the setup files that were valid before a recipe's patches or `sed`, and that stop the build after them."""

import ast
import functools
import re
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

from ebmend.requirements.backends import backend_of
from ebmend.requirements.declared import static_requirements
from ebmend.requirements.lines import is_requirement
from ebmend.requirements.model import Need
from ebmend.requirements.parsing import ReadText, parsed_python, parsed_toml, strings_in, table_in, toml_of

_PROJECT = "pyproject.toml"
_LOOSE_LIMIT = re.compile(r"(?:[=!<>]=|[<>])\s*[^,;\s)]*")
"""Before version 22, `packaging` took anything for the version in a limit, even nothing."""
_STRICT_BACKENDS = ("hatchling", "mesonpy", "scikit_build_core")


class _Listed(NamedTuple):
    """A list of requirements, and the program that reads it."""

    file: str
    lines: list[str]
    reader: str


def broken_files(before: ReadText, after: ReadText) -> Iterator[Need]:
    """A need for each file that cannot be parsed any more, or that has got a requirement that cannot."""
    project = toml_of(after(_PROJECT))
    finders = {_PROJECT: _toml_error} | ({"setup.py": _python_error} if backend_of(project) == "setuptools" else {})
    for file, error_in in finders.items():
        old, new = before(file), after(file)
        if new != old and (error := error_in(new)) and not error_in(old):
            yield Need(f"a valid {file}", "", "syntax", error)
    known = functools.cache(lambda: {line for one in _lists(before, toml_of(before(_PROJECT))) for line in one.lines})
    for file, lines, reader in _lists(after, project):
        for line in lines:
            if not (is_requirement(line) or line in known()):
                need = Need(f"a valid {file}", "", "syntax", f"{line!r:.100} is not a requirement")
                yield _as_judged_by(reader, need, line)


def unreadable_project(read: ReadText) -> Iterator[Need]:
    """A need with a doubt if ebmend cannot parse pyproject.toml, since pip may know a newer TOML and has no limits."""
    if isinstance(error := parsed_toml(read(_PROJECT)), Exception):
        yield Need(f"what its {_PROJECT} requires", "", "syntax", _PROJECT, f"ebmend cannot read that: {error!s:.200}")


def _toml_error(text: str) -> str:
    return f"{error!s:.200}" if isinstance(error := parsed_toml(text), ValueError) else ""


def _python_error(code: str) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):
            _ = parsed_python(code).body or ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return f"{error!s:.200}".replace("<unknown>, ", "")
    return ""


def _lists(read: ReadText, project: dict[str, Any]) -> Iterator[_Listed]:
    table, backend = table_in(project, "project"), backend_of(project)
    yield _Listed(_PROJECT, strings_in(table_in(project, "build-system").get("requires")) or [], "pip")
    for listed in (table.get("dependencies"), *table_in(table, "optional-dependencies").values()):
        yield _Listed(_PROJECT, strings_in(listed) or [], backend)
    texts, file = static_requirements(read, project)
    if texts and file != _PROJECT and backend == "setuptools":
        # Here setuptools skips comments and blank lines, joins lines, and may take `;` to separate two requirements.
        lines = (line.partition(" #")[0].strip() for line in "\n".join(texts).replace("\\\n", "").splitlines())
        lines = (line.partition(";")[0] if file == "setup.cfg" else line for line in lines)
        yield _Listed(file, [line for line in lines if line and not line.startswith(("#", "-"))], backend)


def _as_judged_by(reader: str, need: Need, line: str) -> Need:
    """Add what may let the invalid line pass all the same."""
    requirement, semicolon, marker = line.partition(";")
    is_loose = is_requirement(_LOOSE_LIMIT.sub(">0", requirement) + semicolon + marker)
    if reader == "setuptools":
        return need._replace(tolerated_by="setuptools<67" if is_loose else "setuptools<61")
    if reader == "pip" or reader in _STRICT_BACKENDS:
        return need._replace(tolerated_by=("pip<24.1" if reader == "pip" else "packaging<22") if is_loose else "")
    return need if reader == "maturin" and not is_loose else need._replace(doubt="its backend may let that pass")
