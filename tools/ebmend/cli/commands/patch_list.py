"""`ebmend patch list`"""

from collections.abc import Sequence
from pathlib import Path

import click

from ebmend.cli import options, terminal
from ebmend.cli.terminal import say
from ebmend.config import Settings
from ebmend.eb.info import load_eb_info
from ebmend.series.listing import list_patches


@click.command("list")
@click.argument("paths", nargs=-1, metavar="[PATCH|RECIPE|DIR]...", type=click.Path())
@click.option("--touching", metavar="FILE", help="Only patches that change a file whose path ends like this.")
@click.option("--with-dependencies", is_flag=True, help="Also the patches of all that the recipes need.")
@options.with_settings()
@options.output_format()
def command(
    paths: Sequence[str], touching: str | None, with_dependencies: bool, settings: Settings, output_format: str
) -> None:
    """Say which recipes use each patch, and which files it touches.

    It takes patches, the patches of recipes, or all in a folder, by default the current one.

    \b
    Example:
      ebmend patch list easybuild/easyconfigs/p/PyTorch --touching test/test_ops.py
    """
    eb_info = load_eb_info(settings)
    with terminal.progress() as progress:
        listed = list_patches(paths or ["."], eb_info, settings, progress, with_dependencies=with_dependencies)
    listed = [patch for patch in listed if not touching or patch.touches(touching)]
    if output_format == "json":
        terminal.print_json({"patches": [patch.to_json() for patch in listed]})
        return
    for patch in listed:
        say((patch.name, "bold"), (f"  +{patch.added} -{patch.removed}", "dim"))
        recipes = [Path(use.recipe).name + (f" ({use.part})" if use.part else "") for use in patch.recipes]
        rows = {
            "": [patch.description or "(no description)"],
            "used by": recipes or ["no recipe"],
            "touches": patch.files,
        }
        for label, items in rows.items():
            for number, item in enumerate(items):
                say((f"  {'' if number else label:<{8 * bool(label)}}", "dim"), item)
    if not listed:
        say("no patches")
