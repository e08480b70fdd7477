"""What the bot does with a pull request's files. Each task is a process with a time limit, and runs none of them."""

import contextlib
import json
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from subprocess import CompletedProcess
from typing import NamedTuple, TypeVar

from ebmend import proc
from ebmend.config import Settings
from ebmend.errors import EbmendError, describe
from ebmend.github.pulls import PullRequest
from ebmend.pr_checkout.packing import PackedPullRequests, pack
from ebmend.workflows.pull_requests import PullRequestSelection, fetch_pull_requests

# Other errors may depend on the target, or be in a recipe that eb reads and ebmend does not.
_FATAL = ("missing-patch", "malformed-patch", "wrong-checksum", "misplaced-checksum")
_SECONDS = 300

Result = TypeVar("Result")


class LintSummary(NamedTuple):
    """The errors that lint found in a pull request, as lines for a comment."""

    fatal: tuple[str, ...] = ()
    others: tuple[str, ...] = ()
    """Errors on which eb has the last word."""

    def with_patches_elsewhere(self) -> "LintSummary":
        """For a target that looks for patches in folders that lint did not see."""
        missing = tuple(line for line in self.fatal if line.endswith("[missing-patch]"))
        return LintSummary(tuple(line for line in self.fatal if line not in missing), (*missing, *self.others))


class BotSubprocesses:
    """The slow work on a pull request's files. Tests replace it."""

    def lint(self, pull: PullRequest) -> LintSummary:
        """Finds out, before a job is spent on it, that it cannot build. Raises if lint itself cannot run."""
        naming = f"--from-pr={pull.number}@{pull.head_sha}", f"--repo={pull.repo}"
        done = _python("ebmend", "lint", *naming, "--format=json", "--jobs=1")
        try:
            findings = json.loads(done.stdout)["findings"]
        except (ValueError, LookupError):
            raise EbmendError(" ".join(done.stderr.splitlines()[-2:]) or f"exit code {done.returncode}") from None
        fatal: list[str] = []
        others: list[str] = []
        for item in (item for item in findings if item["severity"] == "error"):
            rule, message = item["rule"], item["message"]
            is_fatal = rule in _FATAL or (rule == "unreadable" and "not valid Python" in message)
            line = f"{os.path.basename(item['path'])}:{item['line']}: {message} [{rule}]"
            (fatal if is_fatal else others).append(line)
        return LintSummary(tuple(fatal), tuple(others))

    def pack(self, selection: PullRequestSelection, file: Path) -> None:
        """Fetch a job's pull requests, and pack them into `file`."""
        _in_subprocess(_pack, selection, file)


def _pack(selection: PullRequestSelection, file: Path) -> None:
    with contextlib.ExitStack() as stack:
        files = fetch_pull_requests(selection, Settings.load(), stack)
        pack(PackedPullRequests(files.staged, files.settings.staged), file)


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


def _python(module: str, *arguments: str) -> CompletedProcess[str]:
    return proc.run([sys.executable, "-P", "-m", module, *arguments], timeout=_SECONDS)
