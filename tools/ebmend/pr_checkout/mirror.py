"""A shallow copy of a repository on GitHub, in the cache. It has no work tree, so git runs nothing that it holds."""

import contextlib
import os
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from ebmend import fs, vcs
from ebmend.errors import EbmendError
from ebmend.github.client import GitHub
from ebmend.pr_checkout.remote import FETCH, LocalRepository, RemoteError

MOST_FILES = 500_000
_MOST_LISTING = 64 * fs.MIB
_BATCH_BYTES = 32 * fs.MIB
_MOST_RENAME_PAIRS = 3000**2
_UNUSED_AFTER = 30 * 86400
_MOST_UNUSED = 100
_FOLDER = "040000"

T = TypeVar("T")


class GitEntry(NamedTuple):
    """One file of a commit."""

    mode: str
    sha: str

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")


class GitChange(NamedTuple):
    """A file before and after a change. None stands for a file that is not there."""

    old: GitEntry | None
    new: GitEntry | None


GitListing = dict[str, GitEntry]


def changes_between(old: GitListing, new: GitListing) -> dict[str, GitChange]:
    """Return the files that differ, by name."""
    names = sorted({name for name, _ in old.items() ^ new.items()})
    return {name: GitChange(old.get(name), new.get(name)) for name in names}


def home_of(url: str, cache_dir: Path) -> Path:
    """The folder for all that is kept of one repository. Whoever works in it holds the lock `lock`."""
    return cache_dir / "pulls" / fs.key_of(url)[:12]


class ShallowRepository(LocalRepository):
    """A bare repository that fetches commits by name."""

    name: str
    remote_name: str | None = None
    fetch_options: Sequence[str] = ()

    def __init__(self, home: Path, url: str, github: GitHub) -> None:
        super().__init__(home / self.name, github, "--git-dir=.")
        self.url = url

    def open(self) -> None:
        """Make it ready for use: create it, renew it, or clean up after a git that was killed."""
        # A commit's last use is the time of its ref's file, and git's reftable format has no such files.
        if not (self.folder / "HEAD").is_file() or (self.folder / "reftable").exists() or self._is_mostly_unused():
            self.discard()
            self.folder.mkdir(parents=True)
            as_files = {"GIT_DEFAULT_REF_FORMAT": "files"}
            vcs.pipe(self.folder, "init", "--quiet", "--bare", "--template=", ".", env=as_files)
        for pattern in ("*.lock", "refs/*/*.lock", "objects/pack/tmp_*"):  # left by a git that was killed
            for left in self.folder.glob(pattern):
                left.unlink(missing_ok=True)

    def _is_mostly_unused(self) -> bool:
        """Starting anew costs one download. git could not drop the commits of a partial clone in any case."""
        ages = [time.time() - ref.stat().st_mtime for ref in self.folder.glob(kept("*"))]
        unused = sum(age > _UNUSED_AFTER for age in ages)
        return unused > max(_MOST_UNUSED, len(ages) - unused)

    def discard(self) -> None:
        """Delete it."""
        with contextlib.suppress(OSError):  # first, so that half of a repository is not taken for a whole one
            (self.folder / "HEAD").unlink()
        shutil.rmtree(self.folder, ignore_errors=True)

    def is_sound(self) -> bool:
        """Say whether `git fsck` finds nothing wrong."""
        with contextlib.suppress(vcs.GitError):
            self.git("fsck", "--no-dangling", "--no-progress")
            return True
        return False

    def _fetch(self, specs: Sequence[str], depth: int, url: str | None = None) -> None:
        self.remote(url or self.url, [*FETCH, f"--depth={depth}", *self.fetch_options], *specs, name=self.remote_name)

    def _fetch_commits(self, commits: Sequence[str], depth: int, url: str | None = None) -> None:
        self._fetch([f"+{sha}:{kept(sha)}" for sha in dict.fromkeys(commits)], depth, url)

    def obtain(self, *commits: str, depth: int = 1, fork_url: str | None = None) -> None:
        """Fetch those that are not here. A commit counts only once it has a ref, as only then is it complete."""
        here = self.git("for-each-ref", "--format=%(objectname)", *map(kept, commits)).split()
        for sha in here:
            with contextlib.suppress(OSError):
                os.utime(self.folder / kept(sha))  # marks it as in use
        if absent := [sha for sha in commits if sha not in here]:
            self._fetch_commits(absent, depth, fork_url)


def kept(commit: str) -> str:
    """Return the ref that keeps a commit from being dropped."""
    return f"refs/kept/{commit}"


def working_on(copies: Sequence[ShallowRepository], job: Callable[[], T]) -> T:
    """Open the copies and do the job. If it fails and one of them is damaged, that is made anew for a second try."""

    def attempt() -> T:
        for copy in copies:
            copy.open()
        return job()

    try:
        return attempt()
    except (vcs.GitError, RemoteError):
        if not (damaged := [copy for copy in copies if copy.folder.exists() and not copy.is_sound()]):
            raise
    damaged[0].github.progress.notice("the cached repository is damaged, and is fetched again")
    for copy in damaged:
        copy.discard()
    return attempt()


class Mirror(ShallowRepository):
    """Single commits, with their files."""

    name = "git"

    def obtain_head(self, number: int) -> str:
        """Fetch whatever a pull request's head is now. This ref outlives the fork."""
        self._fetch([f"+refs/pull/{number}/head:refs/pull/{number}"], 1)
        sha = self.git("rev-parse", "--verify", f"refs/pull/{number}^{{commit}}").strip()
        self.git("update-ref", kept(sha), sha)
        return sha

    def listing(self, commit: str) -> GitListing:
        """Ten small trees that list each other make a billion files or folders, so git is not left to go on."""
        hint = "check it out with git, and name the recipes"
        try:
            output = self.pipe("ls-tree", "-r", "-t", "-z", commit, most=_MOST_LISTING)
        except vcs.GitOutputLimitError as error:
            message = f"the list of the files in commit {commit[:12]} is larger than {_MOST_LISTING // fs.MIB} MiB"
            raise EbmendError(message, hint) from error
        if output.count(b"\0") > MOST_FILES:
            raise EbmendError(f"commit {commit[:12]} has more than {MOST_FILES:,} files and folders", hint)
        pairs = (line.partition("\t") for line in os.fsdecode(output).split("\0")[:-1])
        return {name: GitEntry(head[:6], head[-40:]) for head, _, name in pairs if head[:6] != _FOLDER}

    def renames(self, gone: GitListing, added: GitListing) -> dict[str, str]:
        """The new names of those files that git takes to have moved. Among very many, only unchanged ones are found."""
        if not gone or not added:
            return {}
        # A limit of 1 leaves git only the comparison of hashes, and 0 is no limit.
        limit = f"-l{int(len(gone) * len(added) > _MOST_RENAME_PAIRS)}"
        options = "-r", "-z", "-M", limit, "--diff-filter=R", "--name-status"
        words = self.git("diff-tree", *options, self._tree(gone), self._tree(added)).split("\0")
        return dict(zip(words[1::3], words[2::3], strict=True))

    def _tree(self, listing: GitListing) -> str:
        lines = (f"{entry.mode} {entry.sha}\t{name}\0" for name, entry in listing.items())
        (self.folder / "index").unlink(missing_ok=True)
        self.pipe("update-index", "-z", "--index-info", feed=os.fsencode("".join(lines)))
        return self.git("write-tree").strip()

    def sizes(self, files: Mapping[T, GitEntry]) -> dict[T, int]:
        """Return the size of each file in bytes."""
        said = self.pipe("cat-file", "--batch-check=%(objectsize)", "--buffer", feed=_names(files)).splitlines()
        return dict(zip(files, map(self._size, said), strict=True))

    def contents(self, files: Mapping[T, GitEntry], sizes: Mapping[T, int]) -> Iterator[tuple[T, bytes]]:
        """Yield the content of each file in `sizes` as it was committed, with no filter or attribute applied."""
        for batch in _batches(sizes):
            feed, at = _names({key: files[key] for key in batch}), 0
            output = self.pipe("cat-file", "--batch=%(objectsize)", "--buffer", feed=feed)
            for key in batch:
                start = output.index(b"\n", at) + 1
                at = start + self._size(output[at : start - 1]) + 1
                yield key, output[start : at - 1]

    def _size(self, said: bytes) -> int:
        if not said.isdigit():
            raise vcs.GitError(f"{self.folder} lacks some files", "delete it")
        return int(said)


def _names(files: Mapping[T, GitEntry]) -> bytes:
    return "".join(f"{entry.sha}\n" for entry in files.values()).encode()


def _batches(sizes: Mapping[T, int]) -> Iterator[list[T]]:
    batch, total = [], 0
    for key, size in sizes.items():
        batch.append(key)
        total += size
        if total > _BATCH_BYTES:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch
