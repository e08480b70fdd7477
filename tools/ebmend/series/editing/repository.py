"""The git repository of a checkout. Commits are written and read by plumbing, which no user setting changes."""

import os
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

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
_AUTHOR = re.compile(r"^author (.*?) ?<(.*)> (-?\d+)", re.M)


class Author(NamedTuple):
    name: str
    email: str
    time: int


class Commit(NamedTuple):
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
    author: Author
    message: str
    files: Iterable[tuple[str, TreeEntry | None]]


class WorkTreeStatus(NamedTuple):
    changed: list[str]
    unmerged: list[str]
    untracked: list[str]
    ignored: list[str]


def typed(folder: Path) -> str:
    """A folder as an argument in a command that the user is told to run."""
    return shlex.quote(f"./{folder}" if str(folder).startswith("-") else str(folder))


class CheckoutRepository:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.private = folder / ".git"

    def run(self, *args: str, feed: Iterable[bytes] = ()) -> bytes:
        # Naming both keeps git from taking another repository, above this one or among the sources.
        return vcs.pipe(self.folder, "--git-dir=.git", "--work-tree=.", "--literal-pathspecs", *args, feed=feed)

    def text(self, *args: str) -> str:
        return os.fsdecode(self.run(*args)).strip()

    def create(self) -> None:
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
        self.run("reset", "--quiet", "--hard", commit, "--")

    def history(self, base: str) -> list[Commit]:
        """The commits after `base`, the oldest first."""
        ids = self.text("rev-list", "--reverse", "--topo-order", "HEAD", f"^{base}", "--").split()
        commits = []
        for name, data in zip(ids, self.objects(ids), strict=True):
            head, _, message = data.partition(b"\n\n")
            encoding = re.search(rb"^encoding (ISO-?8859-1|latin-?1)$", head, re.M | re.I)
            fields, text = (part.decode("latin-1" if encoding else "utf-8", "replace") for part in (head, message))
            found = _AUTHOR.search(fields)
            author = Author(found[1], found[2], int(found[3])) if found else Author("", "", 0)
            commits.append(Commit(name, tuple(re.findall(r"^parent (\w+)", fields, re.M)), author, text))
        return commits

    def objects(self, ids: Sequence[str]) -> list[bytes]:
        output = self.run("cat-file", "--batch", feed=(f"{name}\n".encode() for name in ids)) if ids else b""
        contents, at = [], 0
        for name in ids:
            start = output.index(b"\n", at) + 1
            size = output[at:start].split()[-1]
            if not size.isdigit():
                raise EbmendError(f"the repository in {self.folder} has lost the object {name}", "see `git fsck`")
            contents.append(output[start : start + int(size)])
            at = start + int(size) + 1
        return contents

    def changes(self, commit: Commit) -> Difference:
        options = "-r", "-z", "--no-renames", "--ignore-submodules=none"
        fields = self.run("diff-tree", *options, commit.parents[0], commit.id).split(b"\0")
        rows = [(os.fsdecode(path), row.split()) for row, path in zip(fields[::2], fields[1::2], strict=False)]
        for path, row in rows:
            if row[1] == b"160000":
                hint = "add its files in place of the repository"
                raise EbmendError(f"{commit.title} adds the submodule {path}, which a patch cannot do", hint)
        contents = iter(self.objects([row[3].decode() for _, row in rows if row[4] != b"D"]))
        return {path: None if row[4] == b"D" else _entry(row[1])._replace(data=next(contents)) for path, row in rows}

    def status(self) -> WorkTreeStatus:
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


def _entry(mode: bytes) -> TreeEntry:
    if mode == b"120000":
        return TreeEntry("link")
    return TreeEntry("other") if mode == b"160000" else TreeEntry("file", 0o755 if mode == b"100755" else 0o644)


class CommitFiles:
    """A commit as `Files`."""

    def __init__(self, repository: CheckoutRepository, commit: str) -> None:
        self._repository = repository
        self._contents: dict[str, bytes] = {}
        listing = repository.run("ls-tree", "-r", "-t", "-z", commit).split(b"\0")[:-1]
        self._rows = {os.fsdecode(path): row for row, _, path in (line.partition(b"\t") for line in listing)}

    def entry(self, path: str) -> TreeEntry | None:
        if path not in self._rows:
            return None
        mode = self._rows[path][:6]
        if mode == b"040000":
            return FOLDER
        return _entry(mode)._replace(data=self.read(path) if mode == b"120000" else None)

    def preload(self, paths: Iterable[str]) -> None:
        """Read many files with one run of git."""
        wanted = [path for path in {*paths} - self._contents.keys() if b" blob " in self._rows.get(path, b"")]
        ids = [self._rows[path].split()[2].decode() for path in wanted]
        self._contents.update(zip(wanted, self._repository.objects(ids), strict=True))

    def read(self, path: str) -> bytes:
        self.preload([path])
        return self._contents[path]

    def named(self, name: str) -> Sequence[str]:
        return [path for path in self._rows if path.endswith(name) and posixpath.basename(path) == name][:10]
