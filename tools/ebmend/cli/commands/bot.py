"""`ebmend bot`"""

import click

from ebmend.cli.groups import LazyGroup

_VERBS = {
    "init": ("bot_init", "Write a configuration to start from."),
    "run": ("bot_run", "Take requests from comments, run their jobs, and post the reports."),
    "status": ("bot_status", "Show the bot's requests, and what it has yet to post."),
}


@click.group("bot", cls=LazyGroup, verbs=_VERBS)
def command() -> None:
    """Build pull requests when a reviewer asks for it in a comment.

    \b
    Example:
      ebmend bot run --config bot.toml
    """
