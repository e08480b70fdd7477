"""The result of `ebmend mend`, as text and as JSON."""

import shlex
from pathlib import Path
from typing import Any

from ebmend.cli import terminal
from ebmend.cli.render import causes
from ebmend.cli.render.reports import print_report
from ebmend.cli.terminal import indented, say
from ebmend.mend.edits.model import RecipeEdit
from ebmend.mend.propose import Proposal
from ebmend.views import words
from ebmend.wording import counted
from ebmend.workflows.mend import MendResult

_APPLIED = (f"  {'applied':<12}", "good")


def to_json(result: MendResult) -> dict[str, Any]:
    """What `--format json` prints."""
    comparisons = {name: comparison.to_json() for name, comparison in result.comparisons.items()}
    rebuilt = result.rebuild
    return {
        "recipes": [
            plan.to_json(applied=result.applied) | {"comparison": comparisons.get(plan.name)} for plan in result.plans
        ],
        "changed": [str(path) for path in result.changes.paths] if result.applied else [],
        "diff": result.changes.diff(),
        "rebuild": rebuilt and {"folder": str(rebuilt.folder), "report": rebuilt.report.to_json()},
        "judged": [
            {"recipe": one.recipe, "outcome": one.outcome, "why": one.why} | one.edit.to_json() for one in result.judged
        ],
        "earlier_rounds": [*map(to_json, result.earlier_rounds)],
    }


def print_rebuild(result: MendResult) -> None:
    """Print the report of the rebuild, if there was one, and its tests against those that were mended."""
    if result.rebuild:
        say()
        print_report(*result.rebuild)
        if result.rebuild.report.status == "interrupted":  # it would list most tests as not run
            return
    without_tests = {plan.name for plan in result.plans if plan.edits}
    for name, comparison in result.comparisons.items():
        if name in without_tests:
            continue
        say()
        say((f"{name}, against the build that was mended", "bold"))
        builds = result.rebuild.report.builds if result.rebuild else ()
        left_out = [suite for build in builds if build.recipe == name for suite in build.left_out_tests]
        causes.print_comparison(comparison, left_out)


def print_summary(result: MendResult) -> None:
    """After all rounds: what was changed and why, and what was taken back."""
    rounds = [*result.earlier_rounds, result]
    rebuilds = [one.rebuild for one in rounds if one.rebuild]
    if not rebuilds:
        return
    has_passed = rebuilds[-1].report.exit_code == 0
    last = rebuilds[-1].report
    is_plain_pass = words.verdict(last) == "SUCCESS"
    failure = "the build was interrupted" if last.status == "interrupted" else "the build still fails"
    verdict = "the build passes" if is_plain_pass else words.verdict(last) if has_passed else failure
    say()
    say((f"after {counted(len(rebuilds), 'round')}, ", "bold"), (verdict, words.tone(last)))
    for name, edit, outcome, why in result.judged:
        say(_APPLIED if outcome == "kept" else (f"  {outcome:<12}", "warn"), f"{name}: {edit.action}")
        say((indented(edit.reason if outcome == "kept" and "by hand" not in why else why, 14), "dim"))
    for plan in (plan for one in rounds for plan in one.plans):
        for patch in (proposal.patch for proposal in plan.wanted):
            say(_APPLIED, f"{plan.name}: add the patch {patch.name}")
            say((indented(patch.description, 14), "dim"))


def print_plans(result: MendResult, *, dry_run: bool) -> None:
    """Print each cause with its patch, and which files were changed."""
    plans, folder, changes = result.plans, result.folder, result.changes
    if not plans:
        say("the report has no failure to mend")
    for plan in plans:
        proposed = counted(len(plan.edits), "edit") if plan.edits else counted(len(plan.proposals), "patch", "patches")
        say((plan.name, "bold"), f": {counted(len(plan.found.causes), 'cause')}, {proposed}")
        causes.print_tests("passing or skipped with the patches added since the build", plan.since_build.mended)
        causes.print_tests("patched since the build, and not tried", plan.since_build.patched, "warn")
        for proposal in plan.proposals:
            _print_proposal(proposal, folder)
        for edit in plan.edits:
            _print_edit(edit, folder)
        for left in plan.leftovers:
            say()
            causes.print_causes([left.cause._replace(tests=left.tests)], folder=folder)
            say(("  no patch: ", "warn"), left.reason)
        for suite in plan.excluded:
            say()
            say((suite, "bold"), " goes into excluded_tests, so none of its tests will run")
        if plan.outlook and plan.outlook.max_failed_tests is not None and plan.outlook.failed:
            failed, rest, limit = plan.outlook[:3]
            say()
            left_over = f"; with the changes that --apply makes, {rest:,} would still fail" if rest < failed else ""
            say(f"{counted(failed, 'test')} failed{left_over}; max_failed_tests is {limit}")
        if plan.outlook:
            causes.print_tests(
                "passed in another run with nothing changed, so may be flaky", plan.outlook.flaky, "warn"
            )
        for note in plan.notes:
            say((f"note: {note}", "dim"))
        say()
    if dry_run:
        terminal.print_diff(changes.diff())
    elif result.applied:
        for path in changes.paths:
            say((f"{changes.verb(path):<8}", "good"), str(path))
    elif changes:
        say("nothing was changed, as --apply was not given")
    for name, reason in result.refusals.items():
        say((f"{name} is not rebuilt, as that must fail: ", "bad"), reason)
        say(
            ("hint: ", "dim"),
            "add --skip TEST or --exclude FILE, or mend the rest by hand; --force builds all the same",
        )


def _print_edit(edit: RecipeEdit, folder: Path) -> None:
    say()
    causes.print_causes([cause._replace(remedy=None) for cause in edit.causes[:3]], folder=folder)
    say()
    say((edit.action, "bold"), (f" [{edit.rule}]", "dim"))
    say(indented(edit.reason, 2))
    terminal.print_diff(edit.diff)
    if not edit.is_wanted:
        say(("  this hides a fault, so it is applied only with: ", "warn"), f"--allow {edit.hides}")


def _print_proposal(proposal: Proposal, folder: Path) -> None:
    say()
    own = set(proposal.tests)
    shown = [cause._replace(tests=tuple(t for t in cause.tests if t in own), remedy=None) for cause in proposal.causes]
    causes.print_causes(shown[:3], folder=folder)
    patch = proposal.patch
    say()
    say((patch.name, "bold"), (f" [{patch.rule}]", "dim"))
    say(indented(patch.description, 2))
    text = patch.data.decode(errors="replace")
    terminal.print_diff(text[text.index("\n--- ") + 1 :])
    if proof := proposal.proof:
        label = ("  proved in the kept build: ", "good") if proof.verdict == "proved" else ("  not tried: ", "warn")
        say(label, proof.evidence)
    for note in proposal.notes:
        say((f"  note: {note}", "dim"))
    if not proposal.is_wanted:
        flags = shlex.join(word for test in proposal.tests for word in ("--skip", test))
        say(("  a skip hides the failure, so it is applied only with: ", "warn"), flags)
