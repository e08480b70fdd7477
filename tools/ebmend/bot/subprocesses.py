"""What the bot does with a pull request's files. Each task is a process with a time limit, and runs none of them."""

import contextlib
import pickle
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from ebmend.config import Settings
from ebmend.eb.info import load_eb_info
from ebmend.errors import EbmendError, describe
from ebmend.github.pulls import PullRequest
from ebmend.lint.finding import Finding
from ebmend.pr_checkout.packing import PackedPullRequests, pack
from ebmend.pulls.needed_files import needed_files
from ebmend.workflows.pull_requests import PullRequestSelection, fetch_pull_requests

# Other errors may depend on the target, or be in a recipe that eb reads and ebmend does not.
_FATAL = ("malformed-patch", "wrong-checksum", "misplaced-checksum")
_SECONDS = 300

Result = TypeVar("Result")


class LintSummary(NamedTuple):
    """What the bot learns of a pull request before it spends a job on it."""

    errors: tuple[Finding, ...] = ()
    has_recipes: bool = True
    """False if it affects none, as when it changes only easyblocks."""


def is_fatal(finding: Finding, *, has_other_patches: bool) -> bool:
    """Say whether eb is bound to fail. A target that `has_other_patches` looks in folders that lint did not see."""
    if finding.rule == "missing-patch":
        return not has_other_patches
    return finding.rule in _FATAL or bool(finding.subject and finding.subject.kind == "syntax")


class BotSubprocesses:
    """The slow work on a pull request's files. Tests replace it."""

    def lint(self, pull: PullRequest) -> LintSummary:
        """Lint the head of a pull request. Raises `EbmendError` if lint itself cannot run."""
        return _in_subprocess(_lint, PullRequestSelection([f"{pull.number}@{pull.head_sha}"], pull.repo))

    def pack(self, selection: PullRequestSelection, file: Path, recipes: Sequence[str] | None = None) -> None:
        """Fetch a job's pull requests into `file`: all their files, or those that a build of `recipes` can need."""
        _in_subprocess(_pack, selection, file, recipes)


def _lint(selection: PullRequestSelection) -> LintSummary:
    from ebmend.workflows import lint

    with contextlib.ExitStack() as stack:
        pulls = fetch_pull_requests(selection, Settings.load(), stack)
        result = lint.run(lint.LintRequest(pulls=pulls), pulls.settings)
    errors = tuple(finding for finding in result.findings if finding.severity == "error")
    return LintSummary(errors, bool(result.files.recipes))


def _pack(selection: PullRequestSelection, file: Path, recipes: Sequence[str] | None) -> None:
    with contextlib.ExitStack() as stack:
        pulls = fetch_pull_requests(selection, Settings.load(), stack)
        only = None if recipes is None else needed_files(pulls, recipes, load_eb_info(pulls.settings))
        pack(PackedPullRequests(pulls.staged, pulls.settings.staged), file, only)


def _in_subprocess(task: Callable[..., Result], *arguments: object) -> Result:
    """Run a function of this module in a new process, so that a stranger's files cannot hold up the bot."""
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            input=pickle.dumps((task, arguments)),
            capture_output=True,
            timeout=_SECONDS,
            start_new_session=True,
        )
    except subprocess.TimeoutExpired as error:
        raise EbmendError(f"it took more than {_SECONDS} s") from error
    if done.returncode:
        raise EbmendError(done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "it was killed")
    result: Result = pickle.loads(done.stdout)
    return result


def serve() -> None:
    """Be the other end of `_in_subprocess`."""
    task, arguments = pickle.load(sys.stdin.buffer)
    try:
        pickle.dump(task(*arguments), sys.stdout.buffer)
    except (EbmendError, OSError) as error:
        sys.exit(describe(error) if isinstance(error, OSError) else error.message)
