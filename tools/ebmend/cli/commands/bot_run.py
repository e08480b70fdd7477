"""`ebmend bot run`"""

from pathlib import Path

import click

from ebmend.bot.configuration import load_configuration
from ebmend.bot.engine import open_bot
from ebmend.bot.overview import overview
from ebmend.cli import options, terminal
from ebmend.cli.next_command import suggest_again
from ebmend.github.client import GitHub
from ebmend.publish.upload import masker_for
from ebmend.report.codec import to_json


@click.command("run")
@click.option("--config", required=True, type=click.Path(path_type=Path), metavar="FILE", help="The bot's TOML file.")
@click.option("--once", is_flag=True, help="Do one round and exit. Jobs go on.")
@click.option("--dry-run", is_flag=True, help="Print what one round would submit and post, and change nothing.")
@options.output_format()
def command(config: Path, once: bool, dry_run: bool, output_format: str) -> int:
    """Take requests from comments, run their jobs, and post the reports.

    It can be stopped or killed at any time: jobs go on, and the next start takes them up. The first start ignores the
    comments that are already there.

    \b
    Examples:
      ebmend bot run --config bot.toml
      ebmend bot run --config bot.toml --once
    """
    configuration = load_configuration(config)
    github = GitHub.connect(progress=terminal.TerminalProgress())
    terminal.mask_with(masker_for(github).text)
    with open_bot(configuration, github, copy=dry_run) as bot:
        if dry_run:
            actions = bot.rehearse()
            if output_format == "json":
                terminal.print_json({"actions": actions})
            else:
                terminal.say("\n".join(actions) or "nothing to submit or post")
                suggest_again(error=True)
        elif once:
            bot.once()
            if output_format == "json":
                terminal.print_json(to_json(overview(bot.state)))
        else:
            bot.serve()
    return 0
