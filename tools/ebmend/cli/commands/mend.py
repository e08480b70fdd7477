"""`ebmend mend`"""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

import click

from ebmend.builds.session import BuildRequest
from ebmend.cli import options, terminal
from ebmend.cli.commands.build import WithEbOptions, exit_code
from ebmend.cli.render import causes
from ebmend.cli.render.reports import print_report
from ebmend.cli.terminal import indented, say
from ebmend.config import Settings
from ebmend.eb.info import EasyBuildInfo, load_eb_info
from ebmend.masking import Masker
from ebmend.mend.plan import MendPlan, MendPlanner, compared
from ebmend.mend.propose import MendOptions, Proposal
from ebmend.mend.repeat import Repeat, repeat_of
from ebmend.patchgen import PatchMetadata
from ebmend.patchgen.rules import rule_names
from ebmend.progress import Progress
from ebmend.recipe.search import find_recipes
from ebmend.report.building import FinishedReport, build_and_report
from ebmend.report.saved import load_report
from ebmend.series.changes import PendingChanges
from ebmend.series.membership import EditSession
from ebmend.wording import counted


@click.command("mend", cls=WithEbOptions)
@click.argument("report_dir", metavar="REPORT_DIR [-- EB_OPTION...]", type=click.Path(path_type=Path))
@click.option("--apply", is_flag=True, help="Add the patches to the recipes. Skips need --skip too.")
@click.option("--rebuild", is_flag=True, help="Then build again, as the report's build did, and compare.")
@click.option("--skip", "skips", multiple=True, metavar="TEST", help="Apply the skip for this failed test.")
@click.option(
    "--rule",
    "rules",
    multiple=True,
    type=click.Choice(rule_names()),
    help="Use only these. skip-test applies every skip.",
)
@click.option("--reason", default="", help="Why, for the patches' descriptions. [from the cause]")
@click.option("--link", default="", metavar="URL", help="Where this is reported upstream.")
@click.option(
    "--recipe",
    "recipes",
    multiple=True,
    type=click.Path(),
    metavar="RECIPE",
    help="The recipe, if not where the report says.",
)
@options.source
@click.option(
    "--report-dir",
    "new_dir",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Where the rebuild's report goes.",
)
@options.dry_run
@options.with_settings(without=("arch",))
@options.output_format()
def command(
    report_dir: Path,
    eb_options: Sequence[str],
    apply: bool,
    rebuild: bool,
    skips: Sequence[str],
    rules: Sequence[str],
    reason: str,
    link: str,
    recipes: Sequence[str],
    source: Path | None,
    new_dir: Path | None,
    dry_run: bool,
    settings: Settings,
    output_format: str,
) -> int:
    """Propose a patch for each cause in a report that a rule can mend, with its evidence.

    A skip hides a failure, so it is proposed, but applied only for the tests that --skip names.

    \b
    Examples:
      ebmend mend report
      ebmend mend report --apply --rebuild
    """
    if rebuild and not apply:
        raise click.UsageError("--rebuild needs --apply")
    masker = Masker(os.environ)
    terminal.mask_with(masker.text)
    folder, report = load_report(report_dir, masker)
    repeat = repeat_of(report, settings, eb_options)
    eb_info = load_eb_info(repeat.settings)
    membership = EditSession(eb_info, repeat.settings, PendingChanges())
    wishes = MendOptions(PatchMetadata(reason, link), skips, rules)
    with terminal.progress() as progress:
        planner = MendPlanner(
            membership, wishes, find_recipes(recipes, eb_info.site, to_edit=apply), source, masker, progress
        )
        plans = planner.plans(folder, report)
        changes, applies = membership.changes, apply and not dry_run
        if applies:
            changes.commit()
        if output_format == "text":
            _print_plans(plans, folder, changes, applied=applies, dry_run=dry_run)
        rebuilt = _rebuild(plans, repeat, eb_info, new_dir, progress) if rebuild and applies and changes else None
    comparisons = compared(plans, rebuilt.folder, rebuilt.report) if rebuilt else {}
    if output_format == "json":
        listed = [plan.to_json(applied=applies) | {"comparison": comparisons.get(plan.name)} for plan in plans]
        written = {"changed": [str(path) for path in changes.paths] * applies, "diff": changes.diff()}
        again = rebuilt and {"folder": str(rebuilt.folder), "report": rebuilt.report}
        terminal.print_json({"recipes": listed, **written, "rebuild": again})
    elif rebuilt:
        say()
        print_report(*rebuilt)
        for name, comparison in comparisons.items():
            say()
            say((f"{name}, against the build that was mended", "bold"))
            causes.print_comparison(comparison)
    if rebuilt:
        return exit_code(rebuilt.report) or int(any(not plan.wanted for plan in plans))
    return int(not all(plan.is_complete for plan in plans))


def _rebuild(
    plans: Sequence[MendPlan], repeat: Repeat, eb_info: EasyBuildInfo, folder: Path | None, progress: Progress
) -> FinishedReport:
    paths = [plan.recipe for plan in plans if plan.recipe and plan.wanted]
    words = ["ebmend", "build", *map(str, paths), *repeat.flags, "--", *repeat.options]
    if repeat.left_out:
        progress.warning(f"not taken over from the report: {shlex.join(repeat.left_out)}; repeat them after --")
    progress.notice(f"\n{shlex.join(words)}")
    request = BuildRequest(paths, repeat.options)
    return build_and_report(request, eb_info, repeat.settings, command=words, folder=folder, progress=progress)


def _print_plans(
    plans: Sequence[MendPlan], folder: Path, changes: PendingChanges, *, applied: bool, dry_run: bool
) -> None:
    if not plans:
        say("the report has no failure to mend")
    for plan in plans:
        proposed = counted(len(plan.proposals), "patch", "patches")
        say((plan.name, "bold"), f": {counted(len(plan.found.causes), 'cause')}, {proposed}")
        for proposal in plan.proposals:
            _print_proposal(proposal, folder)
        for left in plan.leftovers:
            say()
            causes.print_causes([left.cause._replace(tests=left.tests).to_json()], folder=folder)
            say(("  no patch: ", "warn"), left.reason)
        for note in plan.notes:
            say((f"note: {note}", "dim"))
        say()
    if dry_run:
        terminal.print_diff(changes.diff())
    elif applied:
        for path in changes.paths:
            say((f"{changes.verb(path):<8}", "good"), str(path))
    elif changes:
        say("nothing was changed; --apply adds the patches, and --rebuild then builds again")


def _print_proposal(proposal: Proposal, folder: Path) -> None:
    say()
    own = set(proposal.tests)
    shown = [cause._replace(tests=tuple(t for t in cause.tests if t in own), remedy=None) for cause in proposal.causes]
    causes.print_causes([cause.to_json() for cause in shown[:3]], folder=folder)
    patch = proposal.patch
    say()
    say((patch.name, "bold"), (f" [{patch.rule}]", "dim"))
    say(indented(patch.description, 2))
    text = patch.data.decode(errors="replace")
    terminal.print_diff(text[text.index("\n--- ") + 1 :])
    for note in proposal.notes:
        say((f"  note: {note}", "dim"))
    if not proposal.is_wanted:
        flags = shlex.join(word for test in proposal.tests for word in ("--skip", test))
        say(("  a skip hides the failure, so it is applied only with: ", "warn"), flags)
