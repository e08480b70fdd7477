"""`ebmend series checkout`"""

from pathlib import Path

import click

from ebmend.cli import edits, options, series_output, terminal
from ebmend.config import Settings
from ebmend.eb.facts import load_facts
from ebmend.recipe.read import read_recipe
from ebmend.recipe.search import find_recipes
from ebmend.series.editing.checkout import check_out


@click.command("checkout")
@click.argument("recipe", type=click.Path(dir_okay=False))
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@edits.part
@options.source
@options.with_settings()
@options.output_format()
def command(
    recipe: str, folder: Path, part: str | None, source: Path | None, settings: Settings, output_format: str
) -> int:
    """Make DIR a git repository of a recipe's sources, with one commit for each patch.

    It stops at a patch that does not apply, with exit code 1. `series continue` or `series skip` goes on from there.

    \b
    Example:
      ebmend series checkout PyTorch-2.6.0-foss-2024a.eb work
      git -C work rebase -i
      ebmend series export work
    """
    facts = load_facts(settings)
    [path] = find_recipes([recipe], facts.site, to_edit=True)
    with terminal.progress() as progress:
        result = check_out(read_recipe(path, facts.language), folder, part, source, facts, settings, progress)
    return series_output.report_replay(folder, result, output_format)
