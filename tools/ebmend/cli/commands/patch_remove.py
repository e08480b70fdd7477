"""`ebmend patch remove`"""

import os
from collections.abc import Sequence

import click

from ebmend.cli import options
from ebmend.cli.render import edits
from ebmend.config import Settings
from ebmend.eb.info import load_eb_info
from ebmend.recipe.search import find_recipes
from ebmend.series.changes import PendingChanges
from ebmend.series.membership import EditSession


@click.command("remove")
@click.argument("name", type=click.Path())
@click.argument("recipes", nargs=-1, required=True, metavar="RECIPE...", type=click.Path())
@edits.part
@click.option("--delete", is_flag=True, help="Also delete the file, if no other recipe uses it.")
@options.dry_run
@options.with_settings()
@options.output_format()
def command(
    name: str,
    recipes: Sequence[str],
    part: str | None,
    delete: bool,
    dry_run: bool,
    settings: Settings,
    output_format: str,
) -> None:
    """Take a patch out of recipes, with its checksum.

    \b
    Example:
      ebmend patch remove PyTorch-2.6.0_fix-test.patch PyTorch-2.6.0-foss-2024a*.eb --delete
    """
    eb_info = load_eb_info(settings)
    session = EditSession(eb_info, settings, PendingChanges())
    notes = session.remove(
        find_recipes(recipes, eb_info.site, to_edit=True), os.path.basename(name), part, delete=delete
    )
    edits.finish(session.changes, notes, dry_run, output_format)
