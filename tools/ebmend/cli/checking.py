"""The work of `ebmend check`, and its output."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ebmend import parallel
from ebmend.cli import terminal
from ebmend.cli.render import verdicts
from ebmend.cli.render.findings import PRINTERS
from ebmend.cli.terminal import say
from ebmend.config import Settings
from ebmend.eb.info import load_eb_info
from ebmend.errors import EbmendError
from ebmend.lint.check import CheckResult, check_recipe
from ebmend.lint.finding import Finding
from ebmend.lint.selection import RuleSelection
from ebmend.progress import Progress
from ebmend.recipe.search import find_recipes
from ebmend.series.check import CheckScope
from ebmend.wording import counted

if TYPE_CHECKING:
    from ebmend.cli.pulls import Pulls


def check_and_print(
    recipes: Sequence[str],
    changed: str | None,
    scope: CheckScope,
    selection: RuleSelection,
    settings: Settings,
    *,
    jobs: int,
    strict: bool,
    verbose: bool,
    output_format: str,
    pulls: "Pulls | None" = None,
    comment: bool = False,
    dry_run: bool = False,
) -> int:
    eb_info = load_eb_info(settings)
    if pulls:
        settings, paths = pulls.settings, pulls.recipes(recipes, eb_info)
        pulls.shorten_paths()
    elif changed:
        from ebmend.lint.targets import changed_since

        paths = changed_since(changed, recipes, eb_info, settings).recipes
    else:
        paths = find_recipes(recipes, eb_info.site)
    results = []
    with terminal.progress() as progress:

        def work(path: Path) -> CheckResult:
            return check_recipe(path, eb_info, settings, scope, progress, selection)

        for checked in _with_count(parallel.map_in_order(work, paths, jobs), len(paths), progress):
            results.append(checked)
            if output_format == "text":
                _print(checked, verbose, gap=len(results) < len(paths))
    codes = [_exit_code(checked, strict, scope) for checked in results]
    code, posted = 1 if 1 in codes else max(codes, default=0), {}
    if pulls and comment:
        from ebmend.cli.check_comment import post_verdicts

        posted = {"comments": post_verdicts(pulls, results, code, scope.source, dry_run=dry_run)}
    findings = list(dict.fromkeys(finding for checked in results for finding in checked.findings))
    if output_format == "json":
        listed = [finding.to_json() for finding in findings]
        document = {"recipes": [_to_json(checked) for checked in results], "findings": listed, **posted}
        terminal.print_json(document | (pulls.to_json() if pulls else {}))
    elif output_format in PRINTERS:
        PRINTERS[output_format]([*findings, *(finding for checked in results for finding in _as_findings(checked))])
    elif len(results) != 1:
        tally = f"{codes.count(0)} in order, {codes.count(1)} with problems, {codes.count(2)} not fully checked"
        say()
        say((f"{counted(len(results), 'recipe')}: {tally}", "bold"))
    return code


def _with_count(results: Iterator[CheckResult], total: int, progress: Progress) -> Iterator[CheckResult]:
    for done, checked in enumerate(results, 1):
        progress.status(None)
        yield checked
        if done < total:
            progress.status("checking", done, total)


def _exit_code(checked: CheckResult, strict: bool, scope: CheckScope) -> int:
    patches = checked.series.patches
    if (
        not checked.readable
        or any(strict or finding.severity == "error" for finding in checked.findings)
        or any(not patch.applied and patch.verdict != "unchecked" for patch in patches)
        or (strict and any(patch.verdict == "fuzz" or patch.warnings for patch in patches))
    ):
        return 1
    absent = scope.all_sources and any(source.path is None for source in checked.series.sources)
    return EbmendError.exit_code if absent or any(patch.verdict == "unchecked" for patch in patches) else 0


def _as_findings(checked: CheckResult) -> Iterator[Finding]:
    """The verdicts that need attention, for formats that know only findings."""
    for patch in checked.series.patches:
        if patch.verdict in ("failed", "already-applied", "unchecked", "fuzz"):
            hunks = patch.telling_hunks
            reasons = [problem.message for problem in patch.problems]
            reasons += [f"{h.file}: hunk {h.number} {'needs fuzz' if patch.applied else 'does not fit'}" for h in hunks]
            line = next(
                (item for item in (*(h.patch_line for h in hunks), *(p.line for p in patch.problems)) if item), 1
            )
            message = f"{patch.name} in {checked.path.name}: {'; '.join(reasons[:3])}"
            hint = next((problem.hint for problem in patch.problems), None)
            where, rule = str(patch.path or checked.path), f"patch-{patch.verdict}"
            yield Finding(where, line, rule, "warning" if patch.applied else "error", message, hint)


def _to_json(checked: CheckResult) -> dict[str, Any]:
    sources = [
        {"name": s.entry.name, "path": s.path and str(s.path), "sha256": s.sha256, "verified": s.verified}
        for s in checked.series.sources
    ]
    patches = [patch.to_json() for patch in checked.series.patches]
    return {"path": str(checked.path), "patches": patches, "sources": sources, "notes": list(checked.series.notes)}


def _print(checked: CheckResult, verbose: bool, *, gap: bool) -> None:
    series = checked.series
    say((checked.path.name, "bold"), ": ", verdicts.summary(series.patches) if checked.readable else "cannot be read")
    notes = list(series.notes)
    explained = {problem.message for patch in series.patches for problem in patch.problems}
    absent = [source for source in series.sources if source.path is None and source.failure not in explained]
    notes += [source.failure for source in absent if source.failure and source.hint]
    if skipped := sum(not source.hint for source in absent):
        notes.append(f"{counted(skipped, 'source')} not on this machine and so not verified; see --all-sources")
    details = verbose or any(patch.needs_attention for patch in series.patches)
    if details and series.patches:
        say()
        verdicts.print_results(series.patches, everything=verbose)
    findings = checked.findings_beyond_verdicts
    if findings or (notes and details):
        say()
    verdicts.print_findings(findings)
    for note in notes:
        say((f"note: {note}", "dim"))
    if gap and (details or findings):
        say()
