"""A shallow copy of a repository on GitHub, in the cache. It has no work tree, so git runs nothing that it holds."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from ebmend import net, vcs
from ebmend.errors import EbmendError
from ebmend.github.client import GitHub
from ebmend.github.token import HOW_TO_GET_ONE, web_host

_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "gc.auto=0",  # it would go on in the background, without the lock
    "maintenance.auto=false",
    "fetch.writeCommitGraph=false",
    "protocol.version=2",
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=300",
)
_OPTIONS = ("--git-dir=.", *(word for setting in _SETTINGS for word in ("-c", setting)))
_HELPER = '!f() { echo username=x-access-token; echo "password=$EBMEND_GIT_TOKEN"; }; f'


class FetchError(EbmendError):
    pass


class Entry(NamedTuple):
    mode: str
    sha: str


class Change(NamedTuple):
    """None stands for a file that is not there."""

    old: Entry | None
    new: Entry | None


Listing = dict[str, Entry]


def is_sha(text: object) -> bool:
    return isinstance(text, str) and bool(re.fullmatch(r"[0-9a-f]{40}", text))


def credentials(github: GitHub, url: str) -> tuple[list[str], dict[str, str]]:
    """Options and variables with which git gives the token to the API's own site, if that asks, and to no other."""
    scheme, host = urlsplit(url.lower())[:2]
    if not github.token or (scheme, host) != (urlsplit(github.url).scheme, web_host(github.url)):
        return [], {}
    # The empty value drops the user's own helpers, which would be told to store the token.
    options = ["-c", "credential.helper=", "-c", f"credential.{scheme}://{host}.helper={_HELPER}"]
    return options, {"EBMEND_GIT_TOKEN": github.token.value}


class Shallow:
    """A bare repository that fetches commits by name. Whoever uses it must hold a lock."""

    fetch_options: Sequence[str] = ()

    def __init__(self, folder: Path, url: str, github: GitHub) -> None:
        self.folder = folder
        self.url = self.remote = url
        self._options, self._env = credentials(github, url)
        self._progress = github.progress

    def open(self) -> None:
        if not (self.folder / "HEAD").is_file():
            self.discard()
            self.folder.mkdir(parents=True)
            vcs.git(self.folder, "init", "--quiet", "--bare", "--template=", ".")
        for left in (*self.folder.glob("*.lock"), *self.folder.glob("refs/*/*.lock")):  # by a git that was killed
            left.unlink(missing_ok=True)

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def is_sound(self) -> bool:
        with contextlib.suppress(vcs.GitError):
            self.git("fsck", "--no-dangling", "--no-progress")
            return True
        return False

    def git(self, *args: str) -> str:
        # With no protocol allowed, git cannot fetch a missing object unasked.
        return vcs.git(self.folder, *_OPTIONS, *args, env={"GIT_ALLOW_PROTOCOL": "none"})

    def pipe(self, *args: str, feed: bytes = b"") -> bytes:
        return vcs.pipe(self.folder, *_OPTIONS, *args, feed=[feed])

    def _remote(self, command: Sequence[str], refs: Sequence[str]) -> str:
        env = {"GIT_ALLOW_PROTOCOL": os.environ.get("GIT_ALLOW_PROTOCOL", "https:http:ssh:git:file"), **self._env}
        self._progress.status(f"fetching from {net.without_password(self.url)}")
        try:
            return vcs.git(self.folder, *_OPTIONS, *self._options, *command, "--", self.remote, *refs, env=env)
        except vcs.GitError as error:
            reason = error.message.removeprefix("git failed: ")
            if "error: 429" in reason:
                reason, hint = "rate limited (HTTP 429)", "try again in a few minutes"
            elif re.search(r"Username|Authentication|error: 40[13]", reason):
                hint = f"a private repository needs a token with the scope repo; {HOW_TO_GET_ONE}"
            else:
                hint = "check the network and git's proxy settings, or try again later"
            raise FetchError(f"cannot fetch from {net.without_password(self.url)}: {reason}", hint) from error
        finally:
            self._progress.status(None)

    def tip_of(self, branch: str) -> str | None:
        """Where the branch is now. The API tells only where it was when the pull request last changed."""
        ref = f"refs/heads/{branch}"
        pairs = (line.partition("\t") for line in self._remote(["ls-remote", "--heads"], [ref]).splitlines())
        return next((sha for sha, _, name in pairs if name == ref and is_sha(sha)), None)

    def _fetch(self, specs: Sequence[str], depth: int) -> None:
        options = "--quiet", "--no-tags", "--no-recurse-submodules", f"--depth={depth}", *self.fetch_options
        self._remote(["fetch", *options], specs)

    def _fetch_commits(self, commits: Sequence[str], depth: int) -> None:
        self._fetch([f"+{sha}:refs/kept/{sha}" for sha in dict.fromkeys(commits)], depth)

    def obtain(self, *commits: str, depth: int = 1) -> None:
        """Fetch those that are not here. A commit counts only once it has a ref, as only then is it complete."""
        kept = self.git("for-each-ref", "--format=%(objectname)", *(f"refs/kept/{sha}" for sha in commits)).split()
        if absent := [sha for sha in commits if sha not in kept]:
            self._fetch_commits(absent, depth)


class Mirror(Shallow):
    """Single commits, with their files."""

    def obtain_head(self, number: int) -> str:
        """Fetch whatever a pull request's head is now. This ref outlives the fork."""
        self._fetch([f"+refs/pull/{number}/head:refs/pull/{number}"], 1)
        sha = self.git("rev-parse", "--verify", f"refs/pull/{number}^{{commit}}").strip()
        self.git("update-ref", f"refs/kept/{sha}", sha)
        return sha

    def listing(self, commit: str) -> Listing:
        lines = os.fsdecode(self.pipe("ls-tree", "-r", "-z", commit)).split("\0")[:-1]
        pairs = (line.partition("\t") for line in lines)
        return {name: Entry(facts[:6], facts[-40:]) for facts, _, name in pairs}

    def changes(self, old: str, new: str) -> dict[str, Change]:
        """From git's own records, so that the headers inside a changed patch are never taken for files."""
        words = os.fsdecode(self.pipe("diff-tree", "-r", "-z", "--no-renames", old, new)).split("\0")
        found = {}
        for facts, name in zip(words[:-1:2], words[1::2], strict=True):
            fields = facts[1:].split()
            found[name] = Change(*(Entry(fields[n], fields[n + 2]) if int(fields[n]) else None for n in (0, 1)))
        return found

    def sizes(self, blobs: Sequence[str]) -> list[int]:
        said = self.pipe("cat-file", "--batch-check=%(objectsize)", "--buffer", feed=_lines(blobs)).splitlines()
        if not all(map(bytes.isdigit, said)):
            raise vcs.GitError(f"{self.folder} lacks some files", "delete it")
        return [*map(int, said)]

    def contents(self, blobs: Sequence[str]) -> Iterator[bytes]:
        """As they were committed: no filter or attribute has a say."""
        output, at = self.pipe("cat-file", "--batch=%(objectsize)", "--buffer", feed=_lines(blobs)), 0
        for _ in blobs:
            start = output.index(b"\n", at) + 1
            if not (size := output[at : start - 1]).isdigit():
                raise vcs.GitError(f"{self.folder} lacks some files", "delete it")
            at = start + int(size) + 1
            yield output[start : at - 1]


def _lines(words: Sequence[str]) -> bytes:
    return "".join(f"{word}\n" for word in words).encode()
