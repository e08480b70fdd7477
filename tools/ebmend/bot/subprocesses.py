"""What the bot does with a pull request's files. Each errand is a process with a time limit, and runs none of them."""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from subprocess import CompletedProcess
from typing import NamedTuple

from ebmend import proc
from ebmend.errors import EbmendError
from ebmend.github.pulls import PullRequest

# Other errors may depend on the target, or be in a recipe that eb reads and ebmend does not.
_FATAL = ("missing-patch", "malformed-patch", "wrong-checksum", "misplaced-checksum")
_SECONDS = 300


class LintSummary(NamedTuple):
    fatal: tuple[str, ...] = ()
    others: tuple[str, ...] = ()
    """Errors on which eb has the last word."""

    def with_patches_elsewhere(self) -> "LintSummary":
        """For a target that looks for patches in folders that lint did not see."""
        missing = tuple(line for line in self.fatal if line.endswith("[missing-patch]"))
        return LintSummary(tuple(line for line in self.fatal if line not in missing), (*missing, *self.others))


class BotSubprocesses:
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

    def pack(self, naming: Sequence[str], file: Path) -> None:
        """Fetch for a job the pull requests that these options name."""
        if (done := _python("ebmend.cli.bot_pack", *naming, "--", str(file))).returncode:
            raise EbmendError(" ".join(done.stderr.splitlines()[-1:]) or f"exit code {done.returncode}")


def _python(module: str, *arguments: str) -> CompletedProcess[str]:
    return proc.run([sys.executable, "-P", "-m", module, *arguments], timeout=_SECONDS)
