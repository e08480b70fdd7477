"""`ebmend mend`"""

import os
from collections.abc import Sequence
from pathlib import Path

import click

from ebmend.cli import options, terminal
from ebmend.cli.commands.build import WithEbOptions
from ebmend.cli.render import mending
from ebmend.cli.render.after_mend import suggest_after_mend
from ebmend.config import Settings
from ebmend.masking import Masker
from ebmend.mend.edits.model import EDIT_RULES
from ebmend.mend.propose import MendOptions
from ebmend.patchgen.header import PatchMetadata
from ebmend.patchgen.rules import rule_names
from ebmend.workflows import mend


@click.command("mend", cls=WithEbOptions)
@click.argument("report_dir", metavar="REPORT_DIR [-- EB_OPTION...]", type=click.Path(path_type=Path))
@click.option("--apply", is_flag=True, help="Change the recipes. Skips need --skip too.")
@click.option("--rebuild", is_flag=True, help="Then build again, as the report's build did, and compare.")
@click.option("--resume", is_flag=True, help="Rebuild in the kept build, and run only the affected test files.")
@click.option("--rounds", type=options.AtLeast(1), default=1, metavar="N", help="Mend and rebuild up to N times. [1]")
@click.option("--force", is_flag=True, help="Rebuild even if the failures that are left must fail it.")
@click.option("--keep-build", is_flag=True, help="Keep the rebuild even if it passes, as for `patch audit --report`.")
@click.option("--no-proof", is_flag=True, help="Do not try the patches in the kept build.")
@click.option(
    "--exclude", "excludes", multiple=True, metavar="FILE", help="Add this test file to PyTorch's excluded_tests."
)
@click.option("--skip", "skips", multiple=True, metavar="TEST", help="Apply the skip for this failed test.")
@click.option("--allow", "allowed", multiple=True, metavar="NAME", help="Make this edit, though it hides a fault.")
@click.option(
    "--rule",
    "rules",
    multiple=True,
    type=click.Choice([*rule_names(), *EDIT_RULES]),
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
    resume: bool,
    rounds: int,
    force: bool,
    keep_build: bool,
    no_proof: bool,
    excludes: Sequence[str],
    skips: Sequence[str],
    allowed: Sequence[str],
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
    """Propose a patch or an edit of the recipe for each cause in a report, with its evidence.

    A skip hides a failure, so it is proposed, but applied only for the tests that --skip names. If the build is kept,
    each patch is tried there first.

    \b
    Examples:
      ebmend mend report
      ebmend mend report --apply --rebuild --resume
      ebmend mend report --apply --rebuild --rounds 5
    """
    if rebuild and not apply:
        raise click.UsageError("--rebuild needs --apply")
    if (resume or rounds > 1 or force or keep_build) and not rebuild:
        raise click.UsageError("--resume, --rounds, --force and --keep-build need --apply --rebuild")
    terminal.mask_with(Masker(os.environ).text)
    request = mend.MendRequest(
        report_dir=report_dir,
        settings=settings,
        options=MendOptions(PatchMetadata(reason, link), skips, rules, excludes, prove=not no_proof, allowed=allowed),
        apply=apply and not dry_run,
        rebuild=rebuild,
        recipes=recipes,
        source=source,
        eb_options=eb_options,
        new_report_dir=new_dir,
        resume=resume,
        rounds=rounds,
        force=force,
        keep_build=keep_build,
    )
    with terminal.progress() as progress:
        if output_format == "json":
            result = mend.run(request, progress)
            terminal.print_json(mending.to_json(result))
        else:
            result = mend.run(
                request, progress, lambda planned: mending.print_plans(planned, dry_run=dry_run), mending.print_rebuild
            )
            mending.print_summary(result)
            suggest_after_mend(result, request)
    return result.exit_code
