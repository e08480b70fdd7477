"""Read one line of Python requirements, such as `numpy>=1.20; python_version < "3.13"`.

`packaging` is the judge. Importing it takes some 50 ms, so the plainest lines are read without it.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ebmend.requirements.model import Need, NeedKind, compared

_LIMIT = r"(?:[<>=!]=|[<>]) ?\d+(?:\.\d+)*"
_PLAIN = re.compile(
    rf"(?P<name>[A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?) ?(?P<limits>{_LIMIT})?"
    r"""(?: ?; ?python_version ?(?P<signs>[<>]=?) ?(?P<quote>["'])(?P<python>\d\.\d\d?)(?P=quote))?""",
    re.ASCII,
)


class RequiredPackage(NamedTuple):
    """What a line asks for."""

    name: str
    limits: str
    """Such as `>=1.2,<2`, or empty."""


def read_requirement(line: str, environment: Mapping[str, str]) -> RequiredPackage | None:
    """None if the line is no requirement, or holds only in another environment or with an extra."""
    plain, own = _PLAIN.fullmatch(line), environment["python_version"]
    if not (plain and re.fullmatch(r"\d\.\d\d?", own, re.ASCII)):
        return _read_with_packaging(line, environment)
    if plain["python"] and compared(own, plain["python"]) not in plain["signs"]:
        return None
    return RequiredPackage(plain["name"], (plain["limits"] or "").replace(" ", ""))


def needs_in(
    texts: Sequence[str], kind: NeedKind, origin: str, doubt: str | None, environment: Mapping[str, str]
) -> Iterator[Need]:
    """A need for each of the lines that is a requirement in this environment."""
    for text in texts:
        if found := read_requirement(" ".join(text[:1000].partition(" #")[0].split()), environment):
            yield Need(found.name, found.limits, kind, origin, doubt)


def is_requirement(line: str) -> bool:
    """Whether today's `packaging` accepts the line."""
    if _PLAIN.fullmatch(line := line.strip()):
        return True
    from packaging.requirements import Requirement

    try:
        return bool(Requirement(line))
    except (ValueError, RecursionError):
        return False


def _read_with_packaging(line: str, environment: Mapping[str, str]) -> RequiredPackage | None:
    from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
    from packaging.requirements import InvalidRequirement, Requirement

    try:
        found = Requirement(line)
        if found.marker and not found.marker.evaluate({**environment, "extra": ""}):
            return None
    except (InvalidRequirement, UndefinedComparison, UndefinedEnvironmentName, ValueError, RecursionError):
        return None
    return RequiredPackage(found.name, str(found.specifier))
