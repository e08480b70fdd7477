"""`ebmend bot run`"""

import contextlib
import time
from pathlib import Path

import click

from ebmend.bot.configuration import Configuration, load_configuration
from ebmend.bot.engine import Bot
from ebmend.bot.linting import lint_pull
from ebmend.bot.lock import only_instance
from ebmend.bot.log import Log
from ebmend.bot.overview import overview
from ebmend.bot.state import open_state
from ebmend.cli import options, terminal
from ebmend.github.client import GitHub, GitHubError
from ebmend.github.token import HOW_TO_GET_ONE
from ebmend.report.upload import redactor_for, try_token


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
    if not github.token:
        raise GitHubError("the bot needs a GitHub token, and none was found", HOW_TO_GET_ONE)
    github.longest_wait = 60  # a longer wait is better spent on the jobs
    mask, folder = redactor_for(github).text, configuration.state_dir
    terminal.mask_with(mask)
    if dry_run:
        return _rehearse(configuration, github, output_format)
    with (
        only_instance(folder),
        open_state(folder, configuration.repo) as state,
        contextlib.closing(Log(folder / "bot.log", github.progress, mask)) as github.progress,
    ):
        if not once or state.fact("since") is None:
            try_token(github, to_comment=True)
        bot = Bot(configuration, github, state, lint_pull)
        failure = bot.round()
        while not once:
            time.sleep(configuration.poll_seconds)
            bot.round()
        if failure:
            raise failure
        if output_format == "json":
            terminal.print_json(overview(state))
    return 0


def _rehearse(configuration: Configuration, github: GitHub, output_format: str) -> int:
    try_token(github, to_comment=True)
    with open_state(configuration.state_dir, configuration.repo, copy=True) as state:
        actions = Bot(configuration, github, state, lint_pull).rehearse()
    if output_format == "json":
        terminal.print_json({"actions": actions})
    else:
        terminal.say("\n".join(actions) or "nothing to submit or post")
    return 0
