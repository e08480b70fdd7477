"""Fetch the pull requests that `lint`, `check`, `build` or the bot work on."""

import contextlib
import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ebmend.config import Settings
from ebmend.errors import EbmendError
from ebmend.github.client import GitHub
from ebmend.github.token import api_url
from ebmend.pr_checkout.packing import unpack
from ebmend.pr_checkout.staging import WantedPullRequest, parse_wanted, stage
from ebmend.progress import SILENT, Progress
from ebmend.pulls.choosing import PullRequestFiles
from ebmend.views.words import pull_request


@dataclass(frozen=True, slots=True)
class PullRequestSelection:
    """Pull requests as the user names them: numbers or URLs, each perhaps with `@COMMIT`, in lists with commas."""

    recipes: Sequence[str]
    repo: str
    """The repository that a bare number in `recipes` belongs to."""
    easyblocks: Sequence[str] = ()
    """Here a bare number belongs to easybuild-easyblocks, of the same owner."""
    packed: Path | None = None
    """A file in which the bot has packed them for a job, so that the job needs no token."""

    def wanted(self, api_url: str) -> list[WantedPullRequest]:
        """Read the names."""
        easyblocks_repo = f"{self.repo.partition('/')[0]}/easybuild-easyblocks"
        recipes = parse_wanted(self.recipes, self.repo, api_url)
        return recipes + parse_wanted(self.easyblocks, easyblocks_repo, api_url, "easyblocks")


def fetch_pull_requests(
    selection: PullRequestSelection, settings: Settings, stack: contextlib.ExitStack, progress: Progress = SILENT
) -> PullRequestFiles:
    """Stage the pull requests, and say which trees they gave. Their folders are kept until `stack` is closed."""
    if selection.packed:
        try:
            return _unpacked(selection.packed, settings, stack)
        except EbmendError as error:
            progress.notice(f"{error}; fetching from GitHub instead")
    github = GitHub.connect(progress=progress)
    staged = stage(github, selection.wanted(github.url), Path(os.path.realpath(settings.cache_dir)), stack)
    for item in staged:
        progress.notice(pull_request(item.record()))
        for warning in item.warnings:
            progress.warning(f"{item.pull.ref}: {warning}")
    for folder in dict.fromkeys(item.folder for item in staged):
        progress.notice(f"files: {folder}")
    return PullRequestFiles(github, staged, settings)


def _unpacked(file: Path, settings: Settings, stack: contextlib.ExitStack) -> PullRequestFiles:
    scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="ebmend-pulls-", ignore_cleanup_errors=True))
    staged, roots = unpack(file, Path(os.path.realpath(scratch)))
    return PullRequestFiles(GitHub(api_url()), staged, replace(settings, staged=tuple(roots)))
