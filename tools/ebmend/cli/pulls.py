"""`--from-pr`, for `lint`, `check` and `build`."""

import contextlib
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from ebmend.cli import terminal
from ebmend.config import Settings
from ebmend.errors import EbmendError
from ebmend.github.client import GitHub
from ebmend.github.token import api_url
from ebmend.pr_checkout.staging import parse_wanted, stage
from ebmend.pulls.choosing import PullRequestFiles
from ebmend.views.words import pull_request


class Pulls(PullRequestFiles):
    def shorten_paths(self) -> None:
        """From now on, what is printed gives paths from the top of the repository."""
        terminal.mask_with(self.shortener())


def open_pulls(from_pr: Sequence[str], repo: str, settings: Settings, easyblocks: Sequence[str] = ()) -> Pulls:
    """Stage the pull requests until the command ends, and say which trees they gave."""
    stack = click.get_current_context().with_resource(contextlib.ExitStack())
    with terminal.progress() as progress:
        github = GitHub.connect(progress=progress)
        wanted = parse_wanted(from_pr, repo, github.url)
        wanted += parse_wanted(easyblocks, f"{repo.partition('/')[0]}/easybuild-easyblocks", github.url, "easyblocks")
        staged = stage(github, wanted, Path(os.path.realpath(settings.cache_dir)), stack)
        for item in staged:
            progress.notice(pull_request(item.to_json()))
            for warning in item.warnings:
                progress.warning(f"{item.pull.ref}: {warning}")
        for folder in dict.fromkeys(item.folder for item in staged):
            progress.notice(f"files: {folder}")
    return Pulls(github, staged, settings)


def open_packed(file: Path, settings: Settings) -> Pulls | None:
    """The pull requests that the bot has packed for a job, or None if they have to be fetched after all."""
    import tempfile

    from ebmend.bot.handover import unpack

    scratch = tempfile.TemporaryDirectory(prefix="ebmend-pulls-", ignore_cleanup_errors=True)
    try:
        staged, roots = unpack(file, Path(os.path.realpath(click.get_current_context().with_resource(scratch))))
    except EbmendError as error:
        terminal.say(f"{error}; fetching from GitHub instead", error=True)
        return None
    return Pulls(GitHub(api_url()), staged, replace(settings, staged=tuple(roots)))
