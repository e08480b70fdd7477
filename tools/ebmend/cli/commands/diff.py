"""`ebmend diff`"""

import itertools

import click

from ebmend.cli import options, terminal
from ebmend.cli.terminal import say
from ebmend.config import Settings
from ebmend.markdown import clipped
from ebmend.workflows import diff


@click.command("diff")
@click.argument("recipe", metavar="NEW", type=click.Path())
@click.argument("other", metavar="[OLD]", required=False, type=click.Path())
@options.with_settings()
@options.output_format()
def command(recipe: str, other: str | None, settings: Settings, output_format: str) -> None:
    """Say how the NEW recipe differs from the OLD one: versions, dependencies, patches and options.

    The new recipe comes first, and changes are shown as old -> new. OLD is by default the nearest recipe of the same
    software. Checksums, comments and layout are left out.

    \b
    Example:
      ebmend diff PyTorch-2.9.1-foss-2025b.eb
    """
    compared = diff.run(diff.DiffRequest(recipe, other), settings)
    if output_format == "json":
        listed = [difference._asdict() for difference in compared.differences]
        terminal.print_json({"recipe": str(compared.recipe), "other": str(compared.other), "differences": listed})
        return
    say(f"old: {compared.other}")
    say("new: ", (str(compared.recipe), "bold"))
    for kind, group in itertools.groupby(compared.differences, key=lambda difference: difference.kind):
        say((kind, "bold"))
        for text in map(str, group):
            say((f"  {clipped(text, 300)}", {"+": "good", "-": "red"}.get(text[0], "")))
    if not compared.differences:
        say("they mean the same")
