"""`ebmend schema`"""

import json

import click

from ebmend.cli import options, terminal
from ebmend.config import Settings


@click.command("schema")
@click.argument("kind", type=click.Choice(["recipe", "report", "bot"]), default="recipe")
@options.output_format()
def command(kind: str, output_format: str) -> None:
    """Print a JSON Schema: of recipes for the installed EasyBuild, of report.json, or of the bot's configuration.

    \b
    Example:
      ebmend schema recipe > recipe.schema.json
    """
    if kind == "report":
        from ebmend.report.validity import SCHEMA

        terminal.print_json(json.loads(SCHEMA.read_bytes()))
        return
    if kind == "bot":
        from ebmend.bot import configuration

        terminal.print_json(json.loads(configuration.SCHEMA.read_bytes()))
        return
    from ebmend.eb.info import load_eb_info
    from ebmend.recipe.schema import recipe_schema

    terminal.print_json(recipe_schema(load_eb_info(Settings.load()).vocabulary))
