"""`ebmend series export`"""

from pathlib import Path

import click

from ebmend.cli import options
from ebmend.cli.render import edits, series_output
from ebmend.config import Settings
from ebmend.series.editing.export import export
from ebmend.series.editing.opened import JOURNAL, open_checkout
from ebmend.series.editing.store import StorePolicy


@click.command("export")
@series_output.folder
@series_output.in_place
@click.option("--delete", is_flag=True, help="Delete the patch files that no recipe uses any more.")
@options.dry_run
@options.with_settings()
@options.output_format()
def command(folder: Path, in_place: bool, delete: bool, dry_run: bool, settings: Settings, output_format: str) -> None:
    """Write a checkout's changed, new, reordered and dropped commits back to the patches and the recipe.

    \b
    Example:
      ebmend series export work --dry-run
    """
    checkout = open_checkout(folder, settings)
    result, state = export(checkout, StorePolicy(in_place, delete)), checkout.state
    if not dry_run:
        # This goes first: the state also knows the series as it was, so it is right whether or not the rest is written.
        state.advance(result.records)
        state.save(checkout.repository.folder)
        result.changes.journal = checkout.repository.folder / JOURNAL
    patches = [series_output.outcome_as_json(state.part, outcome) for outcome in result.outcomes]
    if output_format == "text":
        series_output.print_outcomes(result.outcomes, error=dry_run)
    edits.finish(result.changes, result.notes, dry_run, output_format, recipe=state.recipe, patches=patches)
