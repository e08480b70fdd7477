"""What the bot runs before it submits a job: `python -m ebmend.cli.bot_pack --from-pr N@COMMIT ... FILE`."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from ebmend.bot.handover import PackedPullRequests, pack
from ebmend.cli import options
from ebmend.cli.pulls import open_pulls
from ebmend.config import Settings
from ebmend.errors import EbmendError, describe


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@options.from_pr
@click.option("--include-easyblocks-from-pr", "easyblocks", multiple=True)
@options.repo
def command(file: Path, from_pr: Sequence[str], easyblocks: Sequence[str], repo: str) -> None:
    try:
        pulls = open_pulls(from_pr, repo, Settings.load(), easyblocks)
        pack(PackedPullRequests(pulls.staged, pulls.settings.staged), file)
    except EbmendError as error:
        sys.exit(error.message)
    except OSError as error:
        sys.exit(describe(error))


if __name__ == "__main__":
    command()
