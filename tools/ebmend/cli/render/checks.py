"""The results of `ebmend check`, as text, JSON or findings."""

import contextlib
import itertools
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ebmend.cli import terminal
from ebmend.cli.next_command import MOST_NAMED, suggest, suggest_again, suggest_exactly, typed_flags
from ebmend.cli.render import verdicts
from ebmend.cli.render.findings import PRINTERS
from ebmend.cli.terminal import say
from ebmend.config import Settings, kept_root
from ebmend.errors import EbmendError, reason_for
from ebmend.lint.finding import Finding, Subject
from ebmend.lint.result import CheckResult
from ebmend.patch.result import distinct_labels
from ebmend.wording import counted
from ebmend.workflows.check import CheckedRecipes, CheckRequest


def print_outcome(request: CheckRequest, checked: CheckedRecipes, settings: Settings, output_format: str) -> None:
    """What follows the last recipe: the tally, or the whole document."""
    if checked.comment and request.dry_run:
        say(f"the comment that would be sent:\n\n{checked.comment}\n", error=True)
    if (fixes := checked.fixes) and output_format != "json":
        is_aside = output_format != "text"
        if request.dry_run and not is_aside:
            terminal.print_diff(fixes.changes.diff())
        for sentence in fixes.added:
            say(("would fix: " if request.dry_run else "fixed: ", "good"), sentence, error=is_aside)
        for error in fixes.refused:
            say(("not fixed: ", "warn"), reason_for(error), error=is_aside)
    if output_format == "json":
        document: dict[str, Any] = {
            "recipes": [*map(_to_json, checked.results)],
            "findings": [f.to_json() for f in checked.findings],
        }
        if fixes:
            refused = [{"message": error.message, "hint": error.hint} for error in fixes.refused]
            document |= {"fixed": fixes.added, "refused": refused, "diff": fixes.changes.diff()}
        if checked.comment:
            document["comments"] = [{"body": checked.comment}] if request.dry_run else [*map(asdict, checked.posted)]
        terminal.print_json(document | (request.pulls.to_json() if request.pulls else {}))
    elif output_format in PRINTERS:
        PRINTERS[output_format]([*checked.findings, *(f for result in checked.results for f in _as_findings(result))])
    else:
        if len(checked.results) != 1:
            _print_tally(request, checked)
        _suggest_next(request, checked, settings)


def _print_tally(request: CheckRequest, checked: CheckedRecipes) -> None:
    count = Counter(result.verdict(strict=request.strict) for result in checked.results)
    tally = f"{count['passed']} in order, {count['failed']} with problems, {count['incomplete']} not fully checked"
    say()
    say((f"{counted(len(checked.results), 'recipe')}: {tally}", "bold"))


def _suggest_next(request: CheckRequest, checked: CheckedRecipes, settings: Settings) -> None:
    """The command that removes the first problem, or a build if there is none."""
    # A stand-in for the sources was tried, and a build would not use it.
    can_build = checked.verdict == "passed" and not request.scope.source and 0 < len(checked.results) <= MOST_NAMED
    named = [result.path for result in checked.results] if request.changed else [*map(Path, request.recipes)]
    if request.dry_run and checked.comment:
        suggest_again()
    elif request.pulls:  # its files are copies in the cache, which are not for editing
        if can_build:
            suggest("build", *named, *typed_flags(["--from-pr"]))
    elif request.dry_run and checked.fixes and checked.fixes.added:
        suggest_again()
    elif not request.fix and any(result.has_fix for result in checked.results):
        suggest_again("--fix")
    elif can_build and (resume := _resume_command(checked.results, settings)):
        suggest_exactly(resume)
    elif can_build:
        suggest("build", *named)
    elif failed := next((one for one in checked.results if one.verdict(strict=request.strict) == "failed"), None):
        _suggest_remedy(failed)


def _resume_command(results: Sequence[CheckResult], settings: Settings) -> list[str] | None:
    """The code for kept builds is slow to import, so that waits until the recipe may have one."""
    if len(results) != 1 or not os.path.isdir(root := kept_root(settings.data_dir)):
        return None
    from ebmend.builds.kept.glance import may_be_kept

    with contextlib.suppress(EbmendError, OSError):
        if may_be_kept(results[0].path.name, root):
            from ebmend.cli.render.after_report import resume_with_new_patches

            return resume_with_new_patches(results[0].path, [one.sha256 for one in results[0].series.patches], settings)
    return None


def _suggest_remedy(checked: CheckResult) -> None:
    recipe = checked.path.relative_to(Path.cwd()) if checked.path.is_relative_to(Path.cwd()) else checked.path
    if any(finding.fixable for finding in checked.findings):
        suggest("lint", recipe, "--fix")
        return
    telling = [patch for patch in checked.series.patches if patch.verdict in ("failed", "already-applied", "fuzz")]
    if not (patch := min(telling, key=lambda patch: patch.applied, default=None)):
        return
    part = ["--part", patch.part] if patch.part else []
    if patch.verdict == "already-applied":
        suggest("patch", "remove", Path(patch.name), recipe, *part)
    elif patch.verdict == "fuzz":
        suggest("patch", "refresh", recipe, "--fuzz-only", *part)
    else:
        names = itertools.chain(["work"], (f"work-{number}" for number in itertools.count(2)))
        suggest("series", "checkout", recipe, next(name for name in names if not os.path.lexists(name)), *part)


def _as_findings(checked: CheckResult) -> Iterator[Finding]:
    """The verdicts that need attention, for formats that know only findings."""
    for patch in checked.series.patches:
        if patch.verdict in ("failed", "already-applied", "unchecked", "fuzz"):
            hunks = patch.telling_hunks
            reasons = [problem.message for problem in patch.problems]
            labels = distinct_labels(patch.hunks)
            reasons += [hunk.remark_as(labels[hunk]) for hunk in hunks]
            line = next(
                (item for item in (*(h.patch_line for h in hunks), *(p.line for p in patch.problems)) if item), 1
            )
            message = f"{patch.name} in {checked.path.name}: {'; '.join(reasons[:3])}"
            hint = next((problem.hint for problem in patch.problems), None)
            where, rule = str(patch.path or checked.path), f"patch-{patch.verdict}"
            yield Finding(
                where,
                line,
                rule,
                "warning" if patch.applied else "error",
                message,
                hint,
                subject=Subject("patch", patch.name),
            )


def _to_json(checked: CheckResult) -> dict[str, Any]:
    sources = [
        {"name": s.entry.name, "path": s.path and str(s.path), "sha256": s.sha256, "verified": s.verified}
        for s in checked.series.sources
    ]
    patches = [patch.to_json() for patch in checked.series.patches]
    return {"path": str(checked.path), "patches": patches, "sources": sources, "notes": list(checked.series.notes)}


def print_result(checked: CheckResult, verbose: bool, *, gap: bool) -> None:
    """One recipe as text. With `gap`, a long result is set off from the next."""
    series = checked.series
    say((checked.path.name, "bold"), ": ", verdicts.summary(series.patches) if checked.readable else "cannot be read")
    notes = list(series.notes)
    explained = {problem.message for patch in series.patches for problem in patch.problems}
    absent = [source for source in series.sources if source.path is None and source.failure not in explained]
    notes += [source.failure for source in absent if source.failure and source.hint]
    if skipped := sum(not source.hint for source in absent):
        unseen = "so not checked for checksums, requirements or build files"
        notes.append(f"{counted(skipped, 'source')} not on this machine, {unseen}; see --all-sources")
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
