"""`ebmend patch refresh`"""

from collections.abc import Sequence
from pathlib import Path

import click

from ebmend.cli import options, terminal
from ebmend.cli.render import edits, series_output, verdicts
from ebmend.config import Settings
from ebmend.eb.info import load_eb_info
from ebmend.recipe.search import find_recipes
from ebmend.series.changes import PendingChanges
from ebmend.series.editing.refresh import RefreshRequest, RefreshResult, refresh
from ebmend.series.editing.store import StorePolicy
from ebmend.series.membership import EditSession


@click.command("refresh")
@click.argument("recipe", type=click.Path(dir_okay=False))
@click.argument("names", nargs=-1, metavar="[NAME]...")
@edits.part
@options.source
@click.option("--fuzz-only", is_flag=True, help="Skip the patches that apply with just an offset.")
@series_output.in_place
@options.dry_run
@options.with_settings()
@options.output_format()
def command(
    recipe: str,
    names: Sequence[str],
    part: str | None,
    source: Path | None,
    fuzz_only: bool,
    in_place: bool,
    dry_run: bool,
    settings: Settings,
    output_format: str,
) -> int:
    """Make a recipe's patches, or the named ones, apply with no offset and no fuzz.

    If a patch does not apply at all, nothing is written and the exit code is 1.

    \b
    Example:
      ebmend patch refresh PyTorch-2.6.0-foss-2024a.eb --fuzz-only
    """
    eb_info, changes = load_eb_info(settings), PendingChanges()
    [path] = find_recipes([recipe], eb_info.site, to_edit=not dry_run)
    with terminal.progress() as progress:
        request = RefreshRequest(names, part, source, fuzz_only, StorePolicy(in_place))
        result = refresh(EditSession(eb_info, settings, changes), path, request, progress)
    if result.failures:
        note = "nothing was written; mend it in an `ebmend series checkout`, or name only patches that come before it"
        changes, result = PendingChanges(), RefreshResult([], result.failures, [note])
    if output_format == "text" and result.failures:
        verdicts.print_results(result.failures, everything=False)
    elif output_format == "text":
        series_output.print_outcomes([outcome for _, outcome in result.outcomes], error=dry_run)
    patches = [series_output.outcome_as_json(*pair) for pair in result.outcomes]
    failed = [failure.to_json() for failure in result.failures]
    edits.finish(changes, result.notes, dry_run, output_format, recipe=str(path), patches=patches, failed=failed)
    return 1 if result.failures else 0
