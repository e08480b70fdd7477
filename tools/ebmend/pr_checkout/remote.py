"""Git that talks to GitHub: the settings under which it runs, the token, and what its failures mean."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from ebmend import net, vcs
from ebmend.errors import EbmendError
from ebmend.github.client import GitHub
from ebmend.github.token import HOW_TO_GET_ONE, web_host

FETCH = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules")

_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=",  # before 2.36, git takes `false` for a program to run
    "gc.auto=0",  # it would go on in the background, without the lock
    "maintenance.auto=false",
    "fetch.writeCommitGraph=false",
    "push.followTags=false",
    "protocol.version=2",
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=300",
)
_HELPER = '!f() { echo username=x-access-token; echo "password=$EBMEND_GIT_TOKEN"; }; f'
_PROTOCOLS = "https:http:ssh:git:file"
_NO_ROOM = re.compile(r"No space left|quota exceeded|File too large|File size limit|died of signal 25")
_NOT_ALLOWED = re.compile(r"Username|Authentication|error: 40[13]|Permission (to|denied \()|permission denied")


class RemoteError(EbmendError):
    """A fetch or a push that failed."""


class RemoteRefusedError(RemoteError):
    """A failure of git on a remote that trying again would not help."""


def credentials(github: GitHub, url: str) -> tuple[list[str], dict[str, str]]:
    """Options and variables with which git gives the token to the API's own site, if that asks, and to no other."""
    scheme, host = urlsplit(url.lower())[:2]
    if not github.token or (scheme, host) != (urlsplit(github.url).scheme, web_host(github.url)):
        return [], {}
    # The empty value drops the user's own helpers, which would be told to store the token.
    options = ["-c", "credential.helper=", "-c", f"credential.{scheme}://{host}.helper={_HELPER}"]
    return options, {"EBMEND_GIT_TOKEN": github.token.value}


def is_sha(text: object) -> bool:
    """Say whether this is the full name of a commit."""
    return isinstance(text, str) and bool(re.fullmatch(r"[0-9a-f]{40}", text))


class LocalRepository:
    """A repository of ebmend's own, for commits that come from GitHub or go there."""

    def __init__(self, folder: Path, github: GitHub, *options: str) -> None:
        vcs.check_version()
        self.folder, self.github = folder, github
        self._options = (*options, *(word for setting in _SETTINGS for word in ("-c", setting)))

    def pipe(
        self, *args: str, feed: bytes = b"", env: Mapping[str, str] | None = None, most: int | None = None
    ) -> bytes:
        """Run a git command that stays on this machine, and return what it printed."""
        # With no protocol allowed, git cannot fetch a missing object unasked.
        env = {"GIT_ALLOW_PROTOCOL": "none", **(env or {})}
        return vcs.pipe(self.folder, *self._options, *args, feed=[feed], env=env, most=most)

    def git(self, *args: str) -> str:
        """Run git in the repository, and return its output as text."""
        return os.fsdecode(self.pipe(*args))

    def remote(self, url: str, command: Sequence[str], *refs: str, name: str | None = None) -> str:
        """Run a command that goes to `url`, which git may know by a `name`."""
        options, env = credentials(self.github, url)
        env["GIT_ALLOW_PROTOCOL"] = os.environ.get("GIT_ALLOW_PROTOCOL", _PROTOCOLS)
        is_push, shown = command[0] == "push", net.without_password(url)
        self.github.progress.status(f"{'pushing to' if is_push else 'fetching from'} {shown}")
        try:
            return os.fsdecode(self.pipe(*options, *command, "--", name or url, *refs, env=env))
        except vcs.GitFailedError as error:
            message = f"cannot {'push to' if is_push else 'fetch from'} {shown}"
            raise self._explained(message, error.reason, is_push) from error
        finally:
            self.github.progress.status(None)

    def _explained(self, message: str, reason: str, is_push: bool) -> RemoteError:
        if "error: 429" in reason:
            return RemoteError(f"{message}: rate limited (HTTP 429)", "try again in a few minutes")
        message = f"{message}: {reason}"
        if _NO_ROOM.search(reason):
            return RemoteRefusedError(message, f"free some space for {self.folder}")
        if re.search(
            "`workflows?` scope", reason
        ):  # the branch brings the changes of the target that the fork has yet to get
            return RemoteRefusedError(message, "sync your fork on GitHub, or give the token the scope workflow")
        if _NOT_ALLOWED.search(reason):
            need = (
                "the token's user must be allowed to write there" if is_push else "a private one needs the scope repo"
            )
            return RemoteRefusedError(message, f"{need}; {HOW_TO_GET_ONE}")
        if "declined" in reason:
            return RemoteRefusedError(message, "look at the repository's rules for this branch")
        return RemoteError(message, "check the network and git's proxy settings, and run the same command again")

    def tip_of(self, url: str, branch: str) -> str | None:
        """Where the branch is now. The API tells only where it was when a pull request last changed."""
        ref = f"refs/heads/{branch}"
        pairs = (line.partition("\t") for line in self.remote(url, ["ls-remote", "--heads"], ref).split("\n"))
        return next((sha for sha, _, name in pairs if name == ref and is_sha(sha)), None)
