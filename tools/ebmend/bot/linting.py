"""Find out before a job is spent on it that a pull request cannot build."""

import json
import os
import sys
from typing import NamedTuple

from ebmend import proc
from ebmend.errors import EbmendError
from ebmend.github.pulls import PullRequest

# Other errors may depend on the target, or be in a recipe that eb reads and ebmend does not.
_FATAL = ("missing-patch", "malformed-patch", "wrong-checksum", "misplaced-checksum")
_SECONDS = 600


class Linted(NamedTuple):
    fatal: tuple[str, ...] = ()
    others: tuple[str, ...] = ()
    """Errors on which eb has the last word."""

    def with_patches_elsewhere(self) -> "Linted":
        """For a target that looks for patches in folders that lint did not see."""
        missing = tuple(line for line in self.fatal if line.endswith("[missing-patch]"))
        return Linted(tuple(line for line in self.fatal if line not in missing), (*missing, *self.others))


def lint_pull(pull: PullRequest) -> Linted:
    """In a process of its own, which runs none of the pull request's code. Raises if lint itself cannot run."""
    command = ["lint", f"--from-pr={pull.number}@{pull.head_sha}", f"--repo={pull.repo}", "--format=json", "--jobs=1"]
    done = proc.run([sys.executable, "-P", "-m", "ebmend", *command], timeout=_SECONDS)
    try:
        findings = json.loads(done.stdout)["findings"]
    except (ValueError, LookupError):
        raise EbmendError(" ".join(done.stderr.splitlines()[-2:]) or f"exit code {done.returncode}") from None
    fatal: list[str] = []
    others: list[str] = []
    for item in (item for item in findings if item["severity"] == "error"):
        is_fatal = item["rule"] in _FATAL or (item["rule"] == "unreadable" and "not valid Python" in item["message"])
        line = f"{os.path.basename(item['path'])}:{item['line']}: {item['message']} [{item['rule']}]"
        (fatal if is_fatal else others).append(line)
    return Linted(tuple(fatal), tuple(others))
