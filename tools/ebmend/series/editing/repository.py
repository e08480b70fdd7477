"""The git repository of a checkout. GitPython reads its objects, and `git fast-import` writes them."""

import os
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ebmend import vcs
from ebmend.errors import EbmendError
from ebmend.patch.tree import FOLDER, TreeEntry
from ebmend.patch.write import git_mode, quoted
from ebmend.series.editing.files import Difference, git_can_hold

BRANCH, BASE_BRANCH = "series", "unpatched"
_SCRATCH = "refs/ebmend/scratch"
_SETTINGS = f"""\
[core]
\tautocrlf = false
\tsafecrlf = false
\tfsmonitor = false
\tsparseCheckout = false
\thooksPath = .git/hooks
[apply]
\twhitespace = nowarn
[rebase]
\tforkPoint = false
[branch "{BRANCH}"]
\tremote = .
\tmerge = refs/heads/{BASE_BRANCH}
"""
# This file outranks the sources' own .gitattributes and the user's.
_ATTRIBUTES = "* -text !eol !filter !ident !working-tree-encoding !merge !diff !conflict-marker-size\n"
_UNDER_WAY = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick",
}


class Author(NamedTuple):
    """Who made a commit, and when."""

    name: str
    email: str
    time: int


class Commit(NamedTuple):
    """A commit of a checkout."""

    id: str
    parents: tuple[str, ...]
    author: Author
    message: str

    @property
    def stamp(self) -> str:
        """Its author and date, which amending and rebasing keep."""
        return f"{self.author.time} {self.author.email}"

    @property
    def title(self) -> str:
        return f"{self.id[:7]} ({self.message.strip().partition(chr(10))[0][:60]})"


class NewCommit(NamedTuple):
    """A commit to make. A file with None in place of an entry is deleted."""

    author: Author
    message: str
    files: Iterable[tuple[str, TreeEntry | None]]


class WorkTreeStatus(NamedTuple):
    """The paths that `git status` lists, by kind."""

    changed: list[str]
    unmerged: list[str]
    untracked: list[str]
    ignored: list[str]


def as_argument(folder: Path) -> str:
    """A folder as an argument in a command that the user is told to run."""
    return shlex.quote(f"./{folder}" if str(folder).startswith("-") else str(folder))


class CheckoutRepository:
    """What `series checkout` and `series export` do in git, in ways that no setting of the user changes."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.private = folder / ".git"

    @cached_property
    def repo(self) -> "vcs.Repo":
        return vcs.open_repo(self.folder)

    def run(self, *args: str, feed: Iterable[bytes] = ()) -> bytes:
        """Run git in the checkout, and return its output."""
        # Naming both keeps git from taking another repository, above this one or among the sources.
        return vcs.pipe(self.folder, "--git-dir=.git", "--work-tree=.", "--literal-pathspecs", *args, feed=feed)

    def text(self, *args: str) -> str:
        """Like `run`, for output that is one line of text."""
        return os.fsdecode(self.run(*args)).strip()

    def create(self) -> None:
        """Make an empty repository, set up to leave every byte of a file as it is."""
        vcs.pipe(self.folder, "init", "--quiet", "--template=")
        self.run("symbolic-ref", "HEAD", f"refs/heads/{BRANCH}")
        with open(self.private / "config", "a") as file:
            file.write(_SETTINGS)
        (self.private / "info").mkdir(exist_ok=True)
        (self.private / "info/attributes").write_text(_ATTRIBUTES)

    @property
    def head(self) -> str:
        return self.text("rev-parse", "--verify", "HEAD")

    def write(self, parent: str | None, commits: Sequence[NewCommit]) -> list[str]:
        """Make a chain of commits that no branch has yet, and return their ids."""
        if not commits:
            return []
        command = ["-c", "pack.compression=1", "fast-import", "--quiet", "--force", "--done", "--depth=0"]
        ids = self.run(*command, feed=_stream(parent, commits)).decode().split()
        self.run("update-ref", "-d", _SCRATCH)
        return ids

    def move_to(self, commit: str) -> None:
        """Reset the branch and the work tree to a commit."""
        self.run("reset", "--quiet", "--hard", commit, "--")

    def history(self, base: str) -> list[Commit]:
        """The commits after `base`, the oldest first."""
        with vcs.reading(self.folder):
            return [_commit(found) for found in self.repo.iter_commits(f"{base}..HEAD", reverse=True, topo_order=True)]

    def changes(self, commit: Commit) -> Difference:
        """The files that a commit changes, with their new content. In place of a commit's id, a tree's will do."""
        changed = CommitFiles(self, commit.id).differences_from(CommitFiles(self, commit.parents[0]))
        for path, entry in changed.items():
            if entry and entry.kind == "other":
                hint = "add its files in place of the repository"
                raise EbmendError(f"{commit.title} adds the submodule {path}, which a patch cannot do", hint)
        return changed

    def status(self) -> WorkTreeStatus:
        """What differs between the work tree and the last commit."""
        options = "--porcelain", "-z", "--no-renames", "--untracked-files=normal", "--ignored=matching"
        status = WorkTreeStatus([], [], [], [])
        for line in filter(None, os.fsdecode(self.run("status", *options)).split("\0")):
            code, is_unmerged = line[:2], "U" in line[:2] or line[:2] in ("AA", "DD")
            tracked = status.unmerged if is_unmerged else status.changed
            {"??": status.untracked, "!!": status.ignored}.get(code, tracked).append(line[3:])
        return status

    def require_settled(self) -> None:
        """Halfway through a rebase, the commits that are still to come would look dropped."""
        for name, verb in _UNDER_WAY.items():
            if (self.private / name).exists():
                hint = f"finish it with `git {verb} --continue`, or give it up with `git {verb} --abort`"
                raise EbmendError(f"a {verb} is under way in {self.folder}", hint)
        if self.text("rev-parse", "--symbolic-full-name", "HEAD") == "HEAD":
            hint = f"go back with `git switch {BRANCH}`, or keep this state with `git switch -c NAME`"
            raise EbmendError(f"{self.folder} is on no branch", hint)


def _stream(parent: str | None, commits: Sequence[NewCommit]) -> Iterator[bytes]:
    for mark, (author, message, files) in enumerate(commits, 1):
        name, email = (re.sub(r"[<>\n\0]", "", part).strip() for part in author[:2])
        who, text = f"{name} <{email}> {author.time} +0000", message.encode(errors="replace")
        yield f"commit {_SCRATCH}\nmark :{mark}\nauthor {who}\ncommitter {who}\n".encode(errors="replace")
        yield b"data %d\n%s\n" % (len(text), text)
        if parent and mark == 1:
            yield f"from {parent}\n".encode()
        for path, entry in files:
            if entry is None:
                yield b"D %s\n" % quoted(path)
                continue
            assert git_can_hold(path, entry)
            yield b"M %s inline %s\ndata %d\n" % (git_mode(entry), quoted(path), len(entry.data or b""))
            yield entry.data or b""
        yield b"\nget-mark :%d\n" % mark
    yield b"done\n"


def _commit(found: "vcs.Commit") -> Commit:
    author = Author(found.author.name or "", found.author.email or "", found.authored_date)
    return Commit(found.hexsha, tuple(parent.hexsha for parent in found.parents), author, str(found.message))


_BY_MODE = {
    0o040000: FOLDER,
    0o100755: TreeEntry("file", 0o755),
    0o120000: TreeEntry("link"),
    0o160000: TreeEntry("other"),
}


class CommitFiles:
    """The files of a commit, read from git when they are asked for."""

    def __init__(self, repository: CheckoutRepository, commit: str) -> None:
        self._where = repository.folder
        with vcs.reading(self._where):
            top = repository.repo.tree(commit)
            top.path = ""  # one that was named by its own id has none
            self._folders = {"": self._by_name(top)}

    @staticmethod
    def _by_name(tree: "vcs.Tree") -> dict[str, Any]:
        # GitPython reads names as UTF-8, and paths here are in the locale's encoding.
        return {os.fsdecode(posixpath.basename(item.path).encode(errors="surrogateescape")): item for item in tree}

    def _folder(self, path: str) -> dict[str, Any]:
        if path not in self._folders:
            found = self._object(path)
            with vcs.reading(self._where):
                self._folders[path] = self._by_name(found) if found is not None and found.type == "tree" else {}
        return self._folders[path]

    def _object(self, path: str) -> Any:
        folder, _, name = path.rpartition("/")
        return self._folder(folder).get(name)

    def entry(self, path: str) -> TreeEntry | None:
        if (found := self._object(path)) is None:
            return None
        entry = _BY_MODE.get(found.mode, TreeEntry("file", 0o644))
        return entry._replace(data=self.read(path)) if entry.kind == "link" else entry

    def read(self, path: str) -> bytes:
        with vcs.reading(self._where):
            return bytes(self._object(path).data_stream.read())

    def named(self, name: str) -> Sequence[str]:
        return [path for path in self._differing(None) if posixpath.basename(path) == name][:10]

    def _differing(self, other: "CommitFiles | None") -> Iterator[str]:
        """The paths at which the other commit has something else. Folders with the same id are not entered."""
        folders = [""]
        while folders:
            folder = folders.pop()
            own, theirs = self._folder(folder), other._folder(folder) if other else {}
            for name in sorted({*own, *theirs}):
                pair = [item for item in (own.get(name), theirs.get(name)) if item is not None]
                if len({(item.binsha, item.mode) for item in pair}) == len(pair):
                    kinds, path = {item.type for item in pair}, posixpath.join(folder, name)
                    folders += [path] if "tree" in kinds else []
                    yield from [path] if kinds != {"tree"} else []

    def differences_from(self, parent: "CommitFiles") -> Difference:
        """What this commit has in place of its parent's files."""
        changed: dict[str, TreeEntry | None] = {}
        for path in sorted(self._differing(parent)):
            entry = self.entry(path)
            if entry and entry.kind == "file":
                entry = entry._replace(data=self.read(path))
            changed[path] = None if entry == FOLDER else entry
        return changed
