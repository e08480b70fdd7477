"""Lint recipes, and try their patches on the sources."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ebmend import parallel
from ebmend.config import Settings
from ebmend.eb.info import EasyBuildInfo, load_eb_info
from ebmend.lint.check import check_recipe
from ebmend.lint.finding import Finding
from ebmend.lint.result import EXIT_CODES, CheckResult, CheckVerdict
from ebmend.lint.selection import RuleSelection
from ebmend.progress import SILENT, Progress
from ebmend.recipe.search import find_recipes
from ebmend.series.scope import CheckScope

if TYPE_CHECKING:
    from datetime import date

    from ebmend.github.comments import PostedComment
    from ebmend.pulls.choosing import PullRequestFiles
    from ebmend.requirements.fixing import RequirementFixes


class CheckRequest(NamedTuple):
    """What to check, and how."""

    recipes: Sequence[str] = ()
    """Files, folders or names. With `changed` or `pulls` they narrow the choice."""
    changed: str | None = None
    """Take what differs from where the current branch left this git ref."""
    pulls: "PullRequestFiles | None" = None
    scope: CheckScope = CheckScope()
    rules: RuleSelection | None = None
    strict: bool = False
    comment: bool = False
    """Keep the verdicts on each of `pulls`, as one comment."""
    dry_run: bool = False
    """Write that comment, and send nothing."""
    jobs: int = 1
    fix: bool = False
    """First add the packages that the sources require and the recipes lack. With `dry_run`, only say how."""
    as_of: "date | None" = None
    """For `fix`: take no release that was published after this day."""


class CheckedRecipes(NamedTuple):
    """The result for each recipe, and the worst of their verdicts."""

    results: Sequence[CheckResult]
    verdict: CheckVerdict
    comment: str | None = None
    posted: Sequence["PostedComment"] = ()
    fixes: "RequirementFixes | None" = None

    @property
    def findings(self) -> list[Finding]:
        """Each once, though recipes may share a patch."""
        return list(dict.fromkeys(finding for result in self.results for finding in result.findings))


def run(
    request: CheckRequest,
    settings: Settings,
    progress: Progress = SILENT,
    on_result: Callable[[CheckResult, int], None] = lambda result, left: None,
) -> CheckedRecipes:
    """Check the recipes of a request. `on_result` gets each result as it comes, and how many are left."""
    eb_info, pulls, rules = load_eb_info(settings), request.pulls, request.rules or RuleSelection()
    if pulls:
        settings, paths = pulls.settings, pulls.recipes(request.recipes, eb_info)
        rules = rules.reviewing(pulls.change())
    elif request.changed:
        from ebmend.lint.targets import changed_since

        (paths, _), change = changed_since(request.changed, request.recipes, eb_info, settings)
        rules = rules.reviewing(change)
    else:
        paths = find_recipes(request.recipes, eb_info.site, to_edit=request.fix and not request.dry_run)
    fixes = None
    if request.fix:
        fixable = [path for path in paths if rules.counts("unmet-requirement", path)]
        fixes = _fix(request, fixable, eb_info, settings, progress)

    def check(path: Path) -> CheckResult:
        return check_recipe(path, eb_info, settings, request.scope, progress, rules, fixes.by_need if fixes else None)

    results = []
    for result in parallel.map_in_order(check, paths, request.jobs):
        results.append(result)
        progress.status(None)
        on_result(result, len(paths) - len(results))
        if len(results) < len(paths):
            progress.status("checking", len(results), len(paths))
    verdicts = {result.verdict(strict=request.strict) for result in results}
    verdict: CheckVerdict = "failed" if "failed" in verdicts else "incomplete" if "incomplete" in verdicts else "passed"
    if not (pulls and request.comment):
        return CheckedRecipes(results, verdict, fixes=fixes)

    from ebmend.github.comments import marker, put_comment
    from ebmend.pulls.verdicts import comment_on
    from ebmend.workflows.diff import with_predecessors

    comparisons = with_predecessors(paths, pulls.change(), eb_info, settings)
    text = comment_on(pulls, results, EXIT_CODES[verdict], request.scope.source, comparisons)
    posted = []
    for item in () if request.dry_run else pulls.of_recipes:
        posted.append(put_comment(pulls.github, item.pull.ref, marker("check"), text))
        progress.notice(f"comment {posted[-1].action}: {posted[-1].url}")
    return CheckedRecipes(results, verdict, text, posted)


def _fix(
    request: CheckRequest, paths: Sequence[Path], eb_info: EasyBuildInfo, settings: Settings, progress: Progress
) -> "RequirementFixes":
    from ebmend.lint.scopes import Ignores
    from ebmend.requirements.fixing import RequirementFixer
    from ebmend.series.changes import PendingChanges
    from ebmend.series.membership import EditSession

    def is_ignored(text: str, line: int) -> bool:
        return Ignores(text).cover("unmet-requirement", line)

    session = EditSession(eb_info, settings, PendingChanges())
    fixer = RequirementFixer(session, request.scope, is_ignored, progress, request.as_of)
    for path in paths:
        fixer.fix(path)
    if not request.dry_run:
        fixer.fixes.changes.commit()
    return fixer.fixes
