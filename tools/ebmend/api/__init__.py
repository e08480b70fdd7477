"""ebmend as a library: read, check, port and build recipes, and triage and mend their failures.

The names in `__all__` keep working in later versions, and results may gain fields. All other modules are internal.
Nothing here prints or exits. A job that cannot be done raises `EbmendError`.
"""

from ebmend.api.builds import build, mend, retest, triage
from ebmend.api.recipes import audit, check, diff, lint, port, provides, read_recipe
from ebmend.api.results import (
    Audited,
    Build,
    BuildReport,
    Cause,
    Change,
    Check,
    Diff,
    Edit,
    File,
    Finding,
    Lint,
    Mend,
    Move,
    Options,
    PatchResult,
    Port,
    PortedFile,
    Provided,
    Recipe,
    Retested,
    Totals,
    Triage,
    Updated,
)
from ebmend.errors import EbmendError, RecipeError
from ebmend.patch.result import PatchVerdict as Verdict

__all__ = [
    "Audited",
    "Build",
    "BuildReport",
    "Cause",
    "Change",
    "Check",
    "Diff",
    "EbmendError",
    "Edit",
    "File",
    "Finding",
    "Lint",
    "Mend",
    "Move",
    "Options",
    "PatchResult",
    "Port",
    "PortedFile",
    "Provided",
    "Recipe",
    "RecipeError",
    "Retested",
    "Totals",
    "Triage",
    "Updated",
    "Verdict",
    "audit",
    "build",
    "check",
    "diff",
    "lint",
    "mend",
    "port",
    "provides",
    "read_recipe",
    "retest",
    "triage",
]
