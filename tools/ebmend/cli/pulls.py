"""`--from-pr`, for `lint` and `check`."""

import contextlib
from collections.abc import Sequence

import click

from ebmend.cli import terminal
from ebmend.config import Settings
from ebmend.pulls.choosing import PullRequestFiles
from ebmend.workflows.pull_requests import PullRequestSelection, fetch_pull_requests


def open_pulls(from_pr: Sequence[str], repo: str, settings: Settings) -> PullRequestFiles:
    """Stage the pull requests until the command ends. From now on, printed paths start at the repository's top."""
    stack = click.get_current_context().with_resource(contextlib.ExitStack())
    with terminal.progress() as progress:
        pulls = fetch_pull_requests(PullRequestSelection(from_pr, repo), settings, stack, progress)
    terminal.mask_with(pulls.shortener())
    return pulls
