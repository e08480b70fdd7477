"""`ebmend patch remove`"""

import os
from collections.abc import Sequence

import click

from ebmend.cli import edits, options
from ebmend.config import Settings
from ebmend.eb.facts import load_facts
from ebmend.recipe.search import find_recipes
from ebmend.series.changes import Changes
from ebmend.series.membership import Membership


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
    facts = load_facts(settings)
    membership = Membership(facts, settings, Changes())
    notes = membership.remove(
        find_recipes(recipes, facts.site, to_edit=True), os.path.basename(name), part, delete=delete
    )
    edits.finish(membership.changes, notes, dry_run, output_format)
