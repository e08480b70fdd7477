"""`--from-pr`, for `lint`, `check` and `build`."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

import click

from ebmend.cli import terminal
from ebmend.config import Settings
from ebmend.pulls.choosing import PullRequestFiles
from ebmend.workflows.pull_requests import PullRequestSelection, fetch_pull_requests


class Pulls(PullRequestFiles):
    def shorten_paths(self) -> None:
        """From now on, what is printed gives paths from the top of the repository."""
        terminal.mask_with(self.shortener())


def open_pulls(from_pr: Sequence[str], repo: str, settings: Settings, easyblocks: Sequence[str] = ()) -> Pulls:
    """Stage the pull requests until the command ends."""
    return _open(PullRequestSelection(from_pr, repo, easyblocks), settings)


def open_packed(file: Path, settings: Settings) -> Pulls | None:
    """The pull requests that the bot has packed for a job."""
    return _open(PullRequestSelection((), "", packed=file), settings) if file.exists() else None


def _open(selection: PullRequestSelection, settings: Settings) -> Pulls:
    stack = click.get_current_context().with_resource(contextlib.ExitStack())
    with terminal.progress() as progress:
        files = fetch_pull_requests(selection, settings, stack, progress)
    return Pulls(files.github, files.staged, files.settings)
