"""One thing that is wrong in a file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ebmend.lint.registry import Severity, all_rules

MOST_PROBLEMS = 1000
"""In one file. Its examination ends there."""


class Subject(NamedTuple):
    """What a finding is about, so that no program has to read its message."""

    kind: Literal["syntax", "parameter", "toolchain", "dependency", "source", "patch", "extension", "test"]
    """`syntax` stands for a recipe that is not valid Python."""
    name: str = ""


class Finding(NamedTuple):
    """One fault that a lint rule found."""

    path: str
    line: int
    rule: str
    severity: Severity
    message: str
    hint: str | None = None
    fixable: bool = False
    subject: Subject | None = None
    upstream: bool = False
    """Whether upstream's CI fails on it."""

    def fails(self, *, strict: bool = False) -> bool:
        """Whether it makes a lint or a check fail."""
        return strict or self.severity == "error"

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"subject": self.subject and self.subject._asdict()}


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
    subject: Subject | None = None
    upstream: bool = True
    """False if upstream's CI passes this one, though it fails on others of the rule."""
    path: Path | None = None
    """The file that it is in, for a rule that looks at many."""
    edited_patch: str | None = None
    """The patch whose checksum the fix updates, which its other users need too."""
    has_check_fix: bool = False
    """Whether `check --fix` may mend it."""

    def found_in(self, path: object) -> Finding:
        """The finding, in the file that was examined."""
        declared = all_rules()[self.rule]
        severity, upstream = self.severity or declared.severity, declared.upstream and self.upstream
        return Finding(
            str(path),
            self.line,
            self.rule,
            severity,
            self.message,
            self.hint,
            self.fix is not None,
            self.subject,
            upstream,
        )


def shown(value: object, most: int = 60) -> str:
    """A value as it would be written, cut to fit in a message."""
    text = repr(value)
    return text if len(text) <= most else f"{text[: most - 20]}...{text[-17:]}"
