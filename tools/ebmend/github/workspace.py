"""A throw-away checkout of one branch, in which a commit is made and from which it is pushed."""

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from ebmend import net, vcs
from ebmend.errors import EbmendError
from ebmend.github.client import GitHub
from ebmend.github.mirror import credentials
from ebmend.github.token import HOW_TO_GET_ONE

_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "push.followTags=false",
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=300",
)
_OPTIONS = ("--literal-pathspecs", *(word for setting in _SETTINGS for word in ("-c", setting)))
# A checksum is of bytes, so neither the repository nor the user's settings may convert line ends.
_ATTRIBUTES = "* -text -filter -ident -working-tree-encoding\n"
_FORK_WAITS = (1, 2, 4, 8, 15, 30, 60, 60, 120)
_REFUSED = re.compile(r"Username|Authentication|error: 40[13]|[Pp]ermission")


class RemoteError(EbmendError):
    pass


class Workspace:
    def __init__(self, folder: Path, github: GitHub) -> None:
        self.top, self.scratch = folder / "tree", folder / "scratch"
        self._github = github
        self._origin = "", ""
        (self.top / ".git/info").mkdir(parents=True)
        self._git("init", "--quiet", "--template=")
        (self.top / ".git/info/attributes").write_text(_ATTRIBUTES)

    def _git(self, *args: str, env: dict[str, str] | None = None) -> str:
        return vcs.git(self.top, *_OPTIONS, *args, env=env)

    def _remote(self, url: str, command: Sequence[str], *refs: str) -> str:
        options, env = credentials(self._github, url)
        env["GIT_ALLOW_PROTOCOL"] = os.environ.get("GIT_ALLOW_PROTOCOL", "https:http:ssh:git:file")
        try:
            return self._git(*options, *command, "--", url, *refs, env=env)
        except vcs.GitError as error:
            reason = error.message.removeprefix("git failed: ")
            if _REFUSED.search(reason):
                hint = f"check that the token's user may write there; {HOW_TO_GET_ONE}"
            else:
                hint = "check the network and git's proxy settings, and run the same command again"
            verb = "push to" if command[0] == "push" else "fetch from"
            raise RemoteError(f"cannot {verb} {net.without_password(url)}: {reason}", hint) from error

    def _fetch(self, url: str, spec: str, depth: str) -> None:
        self._remote(url, ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", depth], spec)

    @property
    def head(self) -> str:
        return self._git("rev-parse", "HEAD").strip()

    def checked_name(self, branch: str) -> str:
        with contextlib.suppress(vcs.GitError):
            if not branch.startswith(("-", "refs/")) and branch not in ("HEAD", "@"):
                self._git("check-ref-format", f"refs/heads/{branch}")
                return branch
        raise EbmendError(f"{branch!r} cannot be the name of a branch", "use letters, digits, - and _")

    def tip_of(self, url: str, branch: str) -> str | None:
        ref = f"refs/heads/{self.checked_name(branch)}"
        pairs = (line.partition("\t") for line in self._remote(url, ["ls-remote", "--heads"], ref).splitlines())
        return next((sha for sha, _, name in pairs if name == ref), None)

    def start_from(self, url: str, branch: str) -> bool:
        """Check out a branch without its history. False if there is no such branch."""
        if not self.tip_of(url, branch):
            return False
        self._origin = url, f"+refs/heads/{branch}:refs/start"
        self._fetch(*self._origin, "--depth=1")
        self._git("checkout", "--quiet", "--detach", "refs/start")
        return True

    def wait_for(self, url: str) -> None:
        """GitHub fills a new fork in the background, which may take five minutes."""
        for wait in _FORK_WAITS:
            with contextlib.suppress(RemoteError):
                if self._remote(url, ["ls-remote", "--heads"]):
                    return
            self._github.progress.notice("waiting for the fork")
            self._github.sleep(wait)
        raise RemoteError(f"the fork {net.without_password(url)} is not ready", "run the same command again later")

    def stage(self, paths: Sequence[str]) -> None:
        """Whatever a .gitignore says."""
        for start in range(0, len(paths), 200):
            self._git("update-index", "--add", "--remove", "--", *paths[start : start + 200])

    def diff(self) -> str:
        return self._git("diff-index", "--cached", "--patch", "HEAD")

    def is_staged_in(self, url: str, branch: str) -> bool:
        """Whether the last commit of a branch makes just the staged changes, on whatever base."""
        self._fetch(url, f"+refs/heads/{branch}:refs/theirs", "--depth=2")
        theirs = self._git("diff-tree", "-r", "--no-commit-id", "refs/theirs")
        ours = self._git("diff-index", "--cached", "HEAD")
        return [line.split(" ", 3)[3] for line in theirs.splitlines()] == [
            x.split(" ", 3)[3] for x in ours.splitlines()
        ]

    def commit(self, message: str) -> str:
        options = [word for pair in self._identity().items() for word in ("-c", "user.{}={}".format(*pair))]
        self._git(*options, "commit", "--quiet", "--cleanup=whitespace", f"--message={message}")
        return self.head

    def _identity(self) -> dict[str, str]:
        """As git has it where the user stands. Else GitHub's, since git would make one up from the host's name."""
        user = self._github.user
        found = {"name": user["login"], "email": f"{user['id']}+{user['login']}@users.noreply.github.com"}
        for key in found:
            with contextlib.suppress(vcs.GitError):
                found[key] = vcs.git(Path.cwd(), "config", f"user.{key}").strip() or found[key]
        return found

    def push(self, url: str, branch: str, *, is_new: bool) -> None:
        """Never replaces a commit. A push whose reply was lost is known by where the branch is afterwards."""
        ref, expected = f"refs/heads/{branch}", None if is_new else self._git("rev-parse", "HEAD^").strip()
        command = ["push", "--quiet", "--no-recurse-submodules", *[f"--force-with-lease={ref}:"] * is_new]
        for is_last in (False, True):
            try:
                self._remote(url, command, f"HEAD:{ref}")
                return
            except RemoteError as error:
                if _REFUSED.search(error.message):
                    raise
                if (tip := self.tip_of(url, branch)) == self.head:
                    return
                if tip != expected:
                    message = f"somebody else has pushed to {branch} in the meantime"
                    raise RemoteError(message, "look at what they did, and run the command again") from error
                if is_last:
                    raise
                # A fork that lags behind may refuse a commit that comes without its history.
                if is_new and (self.top / ".git/shallow").exists():
                    self._github.progress.notice("the push failed; fetching the history to try again")
                    self._fetch(*self._origin, "--unshallow")


@contextlib.contextmanager
def workspace(github: GitHub) -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory(prefix="ebmend-", ignore_cleanup_errors=True) as folder:
        yield Workspace(Path(os.path.realpath(folder)), github)
