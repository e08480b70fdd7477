"""Apply a whole patch to a tree, or leave the tree as it is."""

from typing import NamedTuple

from ebmend.patch import level as levels
from ebmend.patch.effort import WorkBudget
from ebmend.patch.model import Patch
from ebmend.patch.place import DEFAULT_FUZZ
from ebmend.patch.result import ApplyResult, verdict_of
from ebmend.patch.section import SectionApplier, SectionResult
from ebmend.patch.tree import Tree
from ebmend.patch.warning import PatchWarning


class ApplyOptions(NamedTuple):
    """The circumstances in which a patch is applied."""

    folder: str = ""
    """Where in the tree `patch` would run."""
    level: int | None = None
    """None to guess it as eb does."""
    fuzz: int = DEFAULT_FUZZ
    level_hint: str = "it applies at level {level}"
    """How to tell the user of a level that works."""
    explain: bool = True
    """False for a caller that only asks whether it applies. That spares the search for why it does not."""


def apply(patch: Patch, tree: Tree, options: ApplyOptions | None = None) -> ApplyResult:
    """Apply a patch to a tree as GNU patch would. Raises `EbmendError` for a patch that is past a limit."""
    options, effort = options or ApplyOptions(), WorkBudget()
    if not patch.data:  # GNU patch is content with it
        if options.level is not None:
            return ApplyResult("clean", tree, options.level, warnings=patch.warnings)
        empty = PatchWarning("the patch is empty, and eb fails on that", "restore it, or drop it from the series")
        return ApplyResult("failed", tree, problems=(empty,))
    guess = levels.guess_level(patch, tree, options.folder) if options.level is None else None
    level = guess.level if guess else options.level
    if patch.error:
        return ApplyResult("failed", tree, level, problems=(patch.error,), warnings=patch.warnings)
    doubt = guess and levels.wrong_guess(patch, guess, tree, options.folder)
    if level is None:
        outcome = ApplyResult("failed", tree, problems=(levels.no_level(patch, tree, options.folder),))
    else:
        outcome = _apply_at(patch, tree, options, level, effort, explain=options.explain and not doubt)
    warnings = patch.warnings
    if doubt and not outcome.applied:  # what happened to the wrong file is of no interest
        outcome = outcome._replace(verdict="failed", problems=(doubt,), hunks=())
    elif doubt and doubt.kind == "no-file":
        warnings += (doubt,)
    if patch.blanked_line and outcome.hunks and (outcome.hunks[-1].fuzz or outcome.hunks[-1].status == "failed"):
        message = "the last line has no newline, so GNU patch reads it as blank"
        warnings += (PatchWarning(message, "add the newline", patch.blanked_line, "dropped"),)
    level_may_help = any(problem.kind in ("no-file", "no-level", "level") for problem in outcome.problems)
    if outcome.verdict == "failed" and level_may_help and patch.sections and options.explain:
        outcome = _with_better_level(outcome, patch, tree, options, effort)
    return outcome._replace(warnings=warnings)


def _with_better_level(
    outcome: ApplyResult, patch: Patch, tree: Tree, options: ApplyOptions, effort: WorkBudget
) -> ApplyResult:
    label = patch.sections[0].label
    likely = levels.intended_level(label, tree, options.folder)
    for level in dict.fromkeys([likely, *range(min(label.count("/"), 10) + 1)]):
        if level != outcome.level and _apply_at(patch, tree, options, level, effort, explain=False).applied:
            first = outcome.problems[0]._replace(hint=options.level_hint.replace("{level}", str(level)))
            return outcome._replace(problems=(first, *outcome.problems[1:]))
    return outcome


def _apply_at(
    patch: Patch, original: Tree, options: ApplyOptions, level: int, effort: WorkBudget, *, explain: bool
) -> ApplyResult:
    # One tree is changed in place, since a copy for each section would cost time by the square of their number.
    changes, folders = dict(original.changes), set(original.new_folders)
    tree = Tree(original.files, changes, folders)
    results: list[SectionResult] = []
    failures = 0
    for section in patch.sections:
        result = SectionApplier(section, tree, options.folder, level, options.fuzz, effort, explain).run()
        changes |= result.changes
        folders |= Tree(tree.files).changed(result.changes).new_folders
        result.changes = {}  # which would keep every version of a file in memory
        results.append(result)
        failures += result.failed
        if failures and not explain:
            break

    hunks = tuple(hunk for result in results for hunk in result.hunks)
    if not failures:
        return ApplyResult(verdict_of(hunks), tree, level, hunks)
    if all(result.already_applied for result in results if result.hunks or result.problem) and any(
        result.hunks or (result.problem and result.problem.kind != "no-file") for result in results
    ):
        notice = PatchWarning(
            "its changes are already in the sources, or it was made in reverse", "drop it from the series"
        )
        return ApplyResult("already-applied", original, level, hunks, (notice,))
    return ApplyResult("failed", original, level, hunks, tuple(result.problem for result in results if result.problem))
