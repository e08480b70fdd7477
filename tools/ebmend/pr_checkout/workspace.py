"""A throw-away checkout of one branch, in which a commit is made and from which it is pushed."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from ebmend import fs, net, vcs
from ebmend.errors import EbmendError
from ebmend.github.client import GitHub
from ebmend.github.token import web_host
from ebmend.pr_checkout.mirror import Mirror, home_of, kept, working_on
from ebmend.pr_checkout.remote import FETCH, LocalRepository, RemoteError, RemoteRefusedError

# A checksum is of bytes, so neither the repository nor the user's settings may convert line ends.
_ATTRIBUTES = "* -text -filter -ident -working-tree-encoding\n"
_FORK_WAITS = (1, 2, 4, 8, 15, 30, 60, 60, 120)


class Workspace(LocalRepository):
    """A checkout in a temporary folder."""

    def __init__(self, folder: Path, github: GitHub, cache_dir: Path) -> None:
        super().__init__(folder / "tree", github, "--literal-pathspecs")
        self.scratch, self._cache_dir = folder / "scratch", cache_dir
        self._origin = "", ""
        (self.folder / ".git/info").mkdir(parents=True)
        self.git("init", "--quiet", "--template=")
        (self.folder / ".git/info/attributes").write_text(_ATTRIBUTES)

    def _fetch(self, url: str, spec: str, depth: str) -> None:
        self.remote(url, [*FETCH, depth], spec)

    @property
    def head(self) -> str:
        return self.git("rev-parse", "HEAD").strip()

    def checked_name(self, branch: str) -> str:
        """Return the name, or raise an error if no branch can have it."""
        with contextlib.suppress(vcs.GitError):
            if not branch.startswith(("-", "refs/")) and branch not in ("HEAD", "@"):
                self.git("check-ref-format", f"refs/heads/{branch}")
                return branch
        raise EbmendError(f"{branch!r} cannot be the name of a branch", "use letters, digits, - and _")

    def start_from(self, url: str, branch: str, *, parent_url: str | None = None) -> bool:
        """Check out a branch without its history. False if there is none. A fork shares its parent's cache."""
        if not (tip := self.tip_of(url, self.checked_name(branch))):
            return False
        self._origin = url, f"+refs/heads/{branch}:refs/start"
        try:
            self._fetch_through_cache(tip, url, parent_url or url)
        except (OSError, vcs.GitError, RemoteError):  # the cache only saves time, and may be full or read-only
            self._fetch(*self._origin, "--depth=1")
        self.github.progress.status(f"checking out {branch}")
        self.git("checkout", "--quiet", "--detach", "refs/start")
        self.github.progress.status(None)
        return True

    def _fetch_through_cache(self, commit: str, url: str, parent_url: str) -> None:
        """GitHub sends only what the mirror lacks. Its objects are copied, as it may be deleted at any time."""
        home = home_of(parent_url, Path(os.path.realpath(self._cache_dir)))
        mirror = Mirror(home, parent_url, self.github)

        def copy() -> None:
            mirror.obtain(commit, fork_url=url)
            mirror.listing(commit)  # refuses more files than could be checked out
            spec = f"+{kept(commit)}:refs/start"
            self.pipe(*FETCH, "--depth=1", "--", str(mirror.folder), spec, env={"GIT_ALLOW_PROTOCOL": "file"})

        with fs.file_lock(home / "lock"):
            working_on([mirror], copy)

    def wait_for(self, url: str) -> None:
        """GitHub fills a new fork in the background, which may take five minutes."""
        for wait in _FORK_WAITS:
            with contextlib.suppress(RemoteError):
                if self.remote(url, ["ls-remote", "--heads"]):
                    return
            self.github.progress.notice("waiting for the fork")
            self.github.sleep(wait)
        raise RemoteError(f"the fork {net.without_password(url)} is not ready", "run the same command again later")

    def stage(self, paths: Sequence[str]) -> None:
        """Stage these paths, whatever a .gitignore says."""
        names = b"".join(os.fsencode(path) + b"\0" for path in paths)
        self.pipe("update-index", "--add", "--remove", "-z", "--stdin", feed=names)

    def diff(self) -> str:
        """Return the staged changes as a patch."""
        return self.git("diff-index", "--cached", "--patch", "HEAD")

    def is_staged_in(self, url: str, branch: str) -> bool:
        """Whether the last commit of a branch makes just the staged changes, on whatever base."""
        self._fetch(url, f"+refs/heads/{branch}:refs/theirs", "--depth=2")
        theirs = self.git("diff-tree", "-r", "--no-commit-id", "refs/theirs")
        ours = self.git("diff-index", "--cached", "HEAD")
        return _outcomes(theirs) == _outcomes(ours)

    def commit(self, message: str) -> str:
        """Commit the staged changes, and return the commit's name."""
        options = [word for pair in self._identity().items() for word in ("-c", "user.{}={}".format(*pair))]
        text = message.encode(errors="surrogateescape")
        self.pipe(*options, "commit", "--quiet", "--cleanup=whitespace", "--file=-", feed=text)
        return self.head

    def _identity(self) -> dict[str, str]:
        """As git has it where the user stands. Else GitHub's, since git would make one up from the host's name."""
        user, host = self.github.user, web_host(self.github.url).partition(":")[0]
        found = {"name": user.login, "email": f"{user.id}+{user.login}@users.noreply.{host}"}
        for key in found:
            with contextlib.suppress(vcs.GitError):
                found[key] = vcs.git(Path.cwd(), "config", f"user.{key}").strip() or found[key]
        return found

    def push(self, url: str, branch: str, *, is_new: bool) -> None:
        """Push the commit, but never replace another.

        If the reply is lost, the branch's new position shows whether it worked.
        """
        ref, expected = f"refs/heads/{branch}", None if is_new else self.git("rev-parse", "HEAD^").strip()
        command = ["push", "--quiet", "--no-recurse-submodules", *[f"--force-with-lease={ref}:"] * is_new]
        for is_last in (False, True):
            try:
                self.remote(url, command, f"HEAD:{ref}")
                return
            except RemoteRefusedError:
                raise
            except RemoteError as error:
                if (tip := self.tip_of(url, branch)) == self.head:
                    return
                if tip != expected:
                    message = f"somebody else has pushed to {branch} in the meantime"
                    raise RemoteError(message, "look at what they did, and run the command again") from error
                if is_last:
                    raise
                # A fork that lags behind may refuse a commit that comes without its history.
                if is_new and (self.folder / ".git/shallow").exists():
                    reason = "the push failed, perhaps as the fork lags behind"
                    self.github.progress.notice(f"{reason}; fetching all history (sync your fork to avoid that)")
                    self._fetch(*self._origin, "--unshallow")


def _outcomes(raw_diff: str) -> list[str]:
    """Each file's new content and name, without what it was before."""
    return [line.split(" ", 3)[3] for line in raw_diff.split("\n")[:-1]]


@contextlib.contextmanager
def workspace(github: GitHub, cache_dir: Path) -> Iterator[Workspace]:
    """Make a workspace that is deleted at the end of the block."""
    with tempfile.TemporaryDirectory(prefix="ebmend-", ignore_cleanup_errors=True) as folder:
        yield Workspace(Path(os.path.realpath(folder)), github, cache_dir)
