"""`ebmend series checkout`"""

from pathlib import Path

import click

from ebmend.cli import options, terminal
from ebmend.cli.render import edits, series_output
from ebmend.config import Settings
from ebmend.eb.info import load_eb_info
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
    eb_info = load_eb_info(settings)
    [path] = find_recipes([recipe], eb_info.site, to_edit=True)
    with terminal.progress() as progress:
        result = check_out(read_recipe(path, eb_info.vocabulary), folder, part, source, eb_info, settings, progress)
    return series_output.report_replay(folder, result, output_format)
