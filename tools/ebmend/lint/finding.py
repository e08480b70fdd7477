"""One thing that is wrong in a file."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ebmend.lint.registry import RULES, Severity

MOST_PROBLEMS = 1000
"""In one file. Its examination ends there."""


class Finding(NamedTuple):
    path: str
    line: int
    rule: str
    severity: Severity
    message: str
    hint: str | None = None
    fixable: bool = False

    def to_json(self) -> dict[str, Any]:
        return self._asdict()


class Problem(NamedTuple):
    """What a rule yields: a finding that is not yet tied to a file."""

    rule: str
    line: int
    message: str
    hint: str | None = None
    fix: Callable[[], str | bytes] | None = None
    """Gives the recipe without the problem: as text, to be saved the way it was, or as the bytes to save."""
    severity: Severity | None = None
    """In place of the rule's own."""
    edited_patch: str | None = None
    """The patch whose checksum the fix updates, which its other users need too."""

    def found_in(self, path: object) -> Finding:
        severity = self.severity or RULES[self.rule].severity
        return Finding(str(path), self.line, self.rule, severity, self.message, self.hint, self.fix is not None)


def shown(value: object, most: int = 60) -> str:
    """A value as it would be written, cut to fit in a message."""
    text = repr(value)
    return text if len(text) <= most else f"{text[: most - 20]}...{text[-17:]}"
