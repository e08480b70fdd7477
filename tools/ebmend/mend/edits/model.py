"""An edit of a recipe, and how to tell whether it has removed its cause."""

import posixpath
from collections.abc import Callable
from typing import Any, NamedTuple

from ebmend.report.model import Cause
from ebmend.series.membership import EditSession
from ebmend.triage.diagnoses import Diagnosis
from ebmend.triage.grouping import group_of

EDIT_RULES = (
    "add-dependency",
    "add-extension",
    "meet-requirements",
    "borrow-patch",
    "add-include",
    "add-flag",
    "lower-parallelism",
)


class Failure(NamedTuple):
    """A cause that failed no test, and what it means."""

    cause: Cause
    diagnosis: Diagnosis | None

    @property
    def symptoms(self) -> frozenset[str]:
        """What another build's failure has in common with this one if the fault is still there."""
        cause, diagnosis = self
        if cause.kind == "out-of-memory":
            return frozenset([cause.kind])
        if diagnosis and diagnosis.missing:
            return frozenset(map(str, diagnosis.missing))
        if diagnosis and diagnosis.flag:
            return frozenset([f"{cause.part} {diagnosis.name}"])
        file = posixpath.basename(cause.headline.partition(":")[0])
        return frozenset([f"{file} {group_of(cause.headline)}"])


class RecipeEdit(NamedTuple):
    """One change that may remove a failure."""

    rule: str
    """One of `EDIT_RULES`."""
    action: str
    """Such as `add ('Bison', '3.8.2') to builddependencies`. No two different edits have the same."""
    reason: str
    causes: tuple[Cause, ...]
    symptoms: frozenset[str]
    """It has not helped if a rebuild shows one of these."""
    make: Callable[[EditSession], object]
    """Makes it in a session. It may be made again, after an earlier edit has been taken back."""
    hides: str | None = None
    """The name by which it must be allowed, if it hides a fault."""
    is_wanted: bool = True
    diff: str = ""

    @property
    def is_patch(self) -> bool:
        """Whether it only adds a patch, so that a kept build can go on with it."""
        return self.rule in ("borrow-patch", "add-include")

    def to_json(self) -> dict[str, Any]:
        fields = {"rule": self.rule, "action": self.action, "reason": self.reason, "hides": self.hides}
        return fields | {"causes": [cause.to_json() for cause in self.causes], "diff": self.diff}


class NoEditError(Exception):
    """A rule fits a failure but cannot mend it. The message says why, to the user."""
