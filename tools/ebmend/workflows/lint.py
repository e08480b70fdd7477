"""Find faults in recipes and patches, and mend those that are safe to mend."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ebmend.config import Settings
from ebmend.eb.info import load_eb_info
from ebmend.lint.finding import Finding
from ebmend.lint.run import Linter
from ebmend.lint.selection import RuleSelection
from ebmend.lint.targets import LintFiles, changed_since, find_targets
from ebmend.progress import SILENT, Progress

if TYPE_CHECKING:
    from ebmend.pulls.choosing import PullRequestFiles


@dataclass(frozen=True, slots=True)
class LintRequest:
    """What to lint, and how."""

    paths: Sequence[str] = ()
    """Recipes, patches or folders. With `changed` or `pulls` they narrow the choice."""
    changed: str | None = None
    """Take what differs from where the current branch left this git ref."""
    pulls: "PullRequestFiles | None" = None
    rules: RuleSelection = field(default_factory=RuleSelection)
    fix: bool = False
    dry_run: bool = False
    """Work the fixes out, and write nothing."""
    strict: bool = False
    jobs: int = 1


@dataclass(frozen=True, slots=True)
class LintResult:
    """What was examined and found."""

    files: LintFiles
    findings: Sequence[Finding]
    """After the fixes, if they were written."""
    passed: bool
    fixed: Sequence[Finding] = ()
    diff: str | None = None
    """None unless fixes were asked for."""


def run(request: LintRequest, settings: Settings, progress: Progress = SILENT) -> LintResult:
    """Lint the files of a request. The fixes are written all together or not at all."""
    eb_info, rules = load_eb_info(settings), request.rules
    if request.pulls:
        settings, files = request.pulls.settings, request.pulls.targets(request.paths, eb_info)
        rules = rules.reviewing(request.pulls.change())
    elif request.changed:
        files, change = changed_since(request.changed, request.paths, eb_info, settings)
        rules = rules.reviewing(change)
    else:
        files = find_targets(request.paths, eb_info, settings, to_edit=request.fix and not request.dry_run)
    linter = Linter(eb_info, settings, rules, request.jobs, progress)
    findings, fixed, diff = linter.lint(files), list[Finding](), None
    if request.fix or request.dry_run:
        from ebmend.lint.fix import Fixer

        fixer = Fixer(linter)
        fixer.fix(findings)
        for refusal in fixer.refused:
            progress.warning(f"{refusal.message}; {refusal.hint}")
        fixed, diff = fixer.fixed, fixer.changes.diff()
        if fixed and not request.dry_run:
            fixer.changes.commit()
            findings = linter.lint(files)
    passed = not any(finding.fails(strict=request.strict) for finding in findings)
    return LintResult(files, findings, passed, fixed, diff)
