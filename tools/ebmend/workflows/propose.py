"""Propose recipes and patches: as a new pull request, or as one more commit on an open one."""

from collections.abc import Sequence
from dataclasses import dataclass

from ebmend.config import Settings
from ebmend.eb.info import load_eb_info
from ebmend.github.client import GitHub
from ebmend.github.pulls import parse_pull
from ebmend.lint.selection import RuleSelection
from ebmend.progress import SILENT, Progress
from ebmend.pulls.layout import read_proposed_files
from ebmend.pulls.proposing import PullRequestOptions, PullRequestProposer, PullRequestResult


@dataclass(frozen=True, slots=True)
class ProposeRequest:
    """The files to propose, and where."""

    files: Sequence[str]
    removed: Sequence[str]
    repo: str
    options: PullRequestOptions
    selection: RuleSelection
    pull: str | None = None
    """The number or URL of the pull request to add to. None opens a new one."""
    dry_run: bool = False


def run(request: ProposeRequest, settings: Settings, progress: Progress = SILENT) -> PullRequestResult:
    """Put the files where the repository keeps such files, lint them there, and push them if they pass."""
    eb_info, github = load_eb_info(settings), GitHub.connect(progress=progress)
    if not request.dry_run:
        _ = github.user  # a bad token should not show only after the download
    ref = None if request.pull is None else parse_pull(request.pull, request.repo, github.url)
    files = read_proposed_files(request.files, request.removed, eb_info)
    proposer = PullRequestProposer(github, eb_info, settings, request.selection, progress, request.dry_run)
    return proposer.update(ref, files, request.options) if ref else proposer.new(request.repo, files, request.options)
