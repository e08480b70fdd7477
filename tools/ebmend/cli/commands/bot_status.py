"""`ebmend bot status`"""

from pathlib import Path

import click

from ebmend.bot.configuration import load_configuration
from ebmend.bot.overview import overview
from ebmend.bot.state import open_state
from ebmend.cli import options, terminal
from ebmend.cli.terminal import say
from ebmend.report.codec import to_json
from ebmend.wording import counted

_MOST_FINISHED = 20


@click.command("status")
@click.option("--config", required=True, type=click.Path(path_type=Path), metavar="FILE", help="The bot's TOML file.")
@options.output_format()
def command(config: Path, output_format: str) -> int:
    """Show the bot's requests as of its last round, and what it has yet to post. It asks neither GitHub nor Slurm.

    \b
    Example:
      ebmend bot status --config bot.toml
    """
    configuration = load_configuration(config)
    with open_state(configuration.state_dir, configuration.repo, copy=True) as state:
        seen = overview(state)
    if output_format == "json":
        terminal.print_json(to_json(seen))
        return 0
    finished = [item for item in seen.requests if item.state == "finished"]
    unfinished = [item for item in seen.requests if item.state != "finished"]
    say((configuration.repo, "bold"), f": last poll {seen.last_poll}" if seen.last_poll else ": not polled yet")
    rows = [
        [f"#{it.pull}", it.target, it.head_sha[:12], it.user, it.job_id or "-", it.progress]
        for it in (*finished[-_MOST_FINISHED:], *unfinished)
    ]
    if rows:
        terminal.print_table([[(name, "dim") for name in ("pull", "target", "commit", "by", "job", "state")], *rows])
    for comment in seen.outbox:
        say(f"#{comment.pull:<6} a comment is {comment.state}: {comment.error or 'not sent yet'}")
    due = sum(comment.state == "due" for comment in seen.outbox)
    say((f"{len(unfinished):,} unfinished, {len(finished):,} finished, {counted(due, 'comment')} to send", "bold"))
    return 0
