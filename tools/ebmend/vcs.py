"""Git. This is the only module that uses GitPython, which it imports on first use."""

import contextlib
import functools
import os
import re
import selectors
import shutil
import signal
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ebmend import fs
from ebmend.errors import EbmendError

if TYPE_CHECKING:
    from git import Commit as Commit
    from git import Repo as Repo
    from git import Tree as Tree

LEAST_VERSION = (2, 20)
"""The first that can fetch commits without their trees."""

# Settings from a recipe that cannot make git run a program or read a file.
_HARMLESS_SETTING = re.compile(r"(submodule\.[^=]+\.(active=\w+|update=none)|lfs\.fetch(in|ex)clude=.*)", re.I)
# These point git at parts of another repository, as they do inside a hook, or change what a path means.
_REDIRECTS = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_NAMESPACE", "GIT_CONFIG"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH"),
    *("GIT_SHALLOW_FILE", "GIT_GRAFT_FILE", "GIT_GLOB_PATHSPECS", "GIT_ICASE_PATHSPECS"),
)
# A new repository must be able to take GitHub's commits, whatever format the user likes for their own.
_VARIABLES = {"GIT_TERMINAL_PROMPT": "0", "GIT_DEFAULT_HASH": "sha1"}
# The most telling first: after a refused push, git's own error says only that it failed.
_REASONS = (r"^ ! \[remote rejected\] .*? \((.+)\)$", r"^(?:fatal: |(?=error: ))(.+)", r"(\S.*)\s*\Z")
_CHUNK = 1 << 16
_AS_BYTES: dict[str, Any] = {"stdout_as_string": False}


class GitError(EbmendError):
    """Git could not do its job."""


class GitFailedError(GitError):
    """Git ran, and gave up. `reason` is in its own words."""

    def __init__(self, message: str, hint: str | None = None, reason: str = "") -> None:
        super().__init__(message, hint)
        self.reason = reason


class GitOutputLimitError(EbmendError):
    """Git printed more than the caller allows, and was stopped."""


def _certificates() -> dict[str, str]:
    """git is to trust the authorities that ebmend's own requests trust."""
    bundle = next(filter(None, map(os.environ.get, ("GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"))), None)
    return {"GIT_SSL_CAINFO": os.path.abspath(bundle)} if bundle else {}


@functools.cache
def _repo_class() -> "type[Repo]":
    os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")
    import git as gitpython

    class OwnGit(gitpython.Git):
        def execute(self, command: Any, **options: Any) -> Any:  # type: ignore[override]
            # GitPython can add to the environment but not take from it.
            unset = [word for name in _REDIRECTS if name in os.environ for word in ("-u", name)]
            options["env"] = _VARIABLES | _certificates() | dict(options.get("env") or {})
            return super().execute(["env", *unset, *command] if unset else command, **options)

    class OwnRepo(gitpython.Repo):
        GitCommandWrapperType = OwnGit

    return OwnRepo


def _require_git(folder: Path) -> None:
    if not shutil.which("git"):
        raise GitError("git is not installed", "install git")
    if not os.path.isdir(folder) or not os.access(folder, os.X_OK):  # GitPython would run it in the current folder
        raise GitError(f"cannot run git in {folder}", "check that the folder is there, and that you may enter it")


def open_repo(folder: Path, *, search_parents: bool = False) -> "Repo":
    """Open the repository in a folder, whatever other one the variables of a git hook name."""
    _require_git(folder)
    hidden = {name: os.environ.pop(name) for name in _REDIRECTS if name in os.environ}  # `Repo` reads them itself
    try:
        with reading(folder, "run it in a git repository"):
            return _repo_class()(os.path.realpath(folder), search_parent_directories=search_parents, expand_vars=False)
    finally:
        os.environ.update(hidden)


@contextlib.contextmanager
def reading(folder: Path, hint: str = "see `git fsck`") -> Iterator[None]:
    """Turn what GitPython raises while it reads a repository into a `GitError`."""
    _repo_class()
    from git import exc

    try:
        yield
    except exc.InvalidGitRepositoryError as error:
        raise GitError(f"{folder} is not in a git repository", hint) from error
    except (exc.GitError, exc.ODBError, ValueError, LookupError, BrokenPipeError) as error:
        said = str(getattr(error, "stderr", "") or error).strip().removeprefix("stderr: ")
        raise GitError(f"cannot read the repository in {folder}: {said}", hint) from error


def git(folder: Path, *args: str, env: Mapping[str, str] | None = None) -> str:
    """Run git in a folder, and return what it printed. `env` adds variables."""
    try:
        return os.fsdecode(pipe(folder, *args, env=env))
    except GitFailedError as error:  # its callers know better what the folder stands for
        raise GitFailedError(f"git failed: {error.reason}", error.hint, error.reason) from error


def pipe(
    folder: Path, *args: str, feed: Iterable[bytes] = (), env: Mapping[str, str] | None = None, most: int | None = None
) -> bytes:
    """Run git with bytes in and at `most` so many out. `feed` is read piece by piece, so it may exceed the memory."""
    _require_git(folder)
    runner: Any = _repo_class().GitCommandWrapperType(folder)
    handle = runner.execute(["git", *args], as_process=True, istream=subprocess.PIPE, env=env)
    with handle.proc as process:
        try:
            output, errors = _exchange(process, feed, most)
        except BaseException:
            process.terminate()
            raise
    if (code := process.returncode) == 0:
        return output
    said = errors.decode(errors="replace")
    reasons = (found[1].strip() for pattern in _REASONS if (found := re.search(pattern, said, re.M)))
    reason = next(reasons, None) or (code < 0 and signal.strsignal(-code)) or f"exit code {code}"
    raise GitFailedError(f"git failed in {folder}: {reason}", None, reason)


def _exchange(process: Any, feed: Iterable[bytes], most: int | None) -> tuple[bytes, bytes]:
    """Read while writing, or git could wait for room to write while this waits for it to read."""
    output, errors, unsent = bytearray(), bytearray(), memoryview(b"")
    pieces = filter(None, feed)
    os.set_blocking(process.stdin.fileno(), False)
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdin, selectors.EVENT_WRITE)
        selector.register(process.stdout, selectors.EVENT_READ, output)
        selector.register(process.stderr, selectors.EVENT_READ, errors)
        while selector.get_map():
            for key, _ in selector.select():
                if key.data is not None:
                    key.data.extend(chunk := os.read(key.fd, _CHUNK))
                    if not chunk:
                        selector.unregister(key.fileobj)
                    continue
                try:
                    while unsent := unsent or memoryview(next(pieces, b"")):
                        unsent = unsent[os.write(key.fd, unsent) :]
                except BlockingIOError:
                    continue
                except BrokenPipeError:  # git says why it stopped reading
                    pass
                selector.unregister(process.stdin)
                process.stdin.close()
            del errors[:-_CHUNK]
            if most is not None and len(output) > most:
                raise GitOutputLimitError(f"git printed more than {most:,} bytes")
    return bytes(output), bytes(errors)


@functools.cache
def version() -> tuple[int, ...]:
    """The version of git, such as (2, 31, 1)."""
    return tuple(map(int, re.findall(r"\d+", git(Path("/"), "--version"))[:3]))


def check_version() -> None:
    """Refuse a git that is too old for pull requests."""
    if version() < LEAST_VERSION:
        found, least = (".".join(map(str, numbers)) for numbers in (version(), LEAST_VERSION))
        raise GitError(
            f"git {found} is too old for pull requests", f"put git {least} or later on PATH, as from a module"
        )


def check_out(git_config: Mapping[str, Any], target: Path) -> None:
    """Make `target` the files that a recipe's `git_config` stands for, without the history."""
    url, name, tag, commit = (git_config.get(key) for key in ("url", "repo_name", "tag", "commit"))
    revision = commit or f"refs/tags/{tag}"
    if not (url and name and bool(tag) != bool(commit)) or not all(isinstance(x, str) for x in (url, name, revision)):
        raise GitError("`git_config` needs `url`, `repo_name`, and one of `tag` and `commit`")
    if not re.fullmatch(r"\w[\w./+@-]*", revision):
        raise GitError(f"{revision!r} is not a tag or a commit")
    for key in ("extra_config_params", "recurse_submodules"):
        if not isinstance(git_config.get(key) or (), list | tuple):
            raise GitError(f"`{key}` in `git_config` is not a list", "put it in square brackets")
    settings = [str(item) for item in git_config.get("extra_config_params") or ()]
    options = [word for item in settings if _HARMLESS_SETTING.fullmatch(item) for word in ("-c", item)]
    submodules = [f":{path}" for path in git_config.get("recurse_submodules") or ()]

    partial = fs.partial_name(target)
    partial.mkdir(parents=True)
    try:
        git(partial, "init", "--quiet")
        git(partial, "remote", "add", "--", "origin", f"{str(url).rstrip('/')}/{name}.git")
        try:
            git(partial, "fetch", "--quiet", "--depth=1", "origin", revision)
            revision = "FETCH_HEAD"
        except GitError:  # a server gives a single commit only by its full name
            git(partial, "fetch", "--quiet", "--tags", "origin")
        git(partial, *options, "checkout", "--quiet", "--detach", revision)
        if git_config.get("recursive") or submodules:
            deep = ["--recursive"] if git_config.get("recursive") else []
            git(partial, *options, "submodule", "update", "--quiet", "--init", *deep, "--", *submodules)
        shutil.rmtree(partial / ".git")
        try:
            partial.rename(target)
        except OSError:
            if not target.is_dir():  # else another process was faster
                raise
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def committed(path: Path) -> bytes:
    """A file's content in the last commit."""
    return pipe(path.parent, "cat-file", "blob", f"HEAD:./{path.name}")


def content_before(path: Path, ref: str) -> bytes:
    """A file's content where this branch left `ref`."""
    base = git(path.parent, "merge-base", "--", ref, "HEAD").strip()
    return pipe(path.parent, "cat-file", "blob", f"{base}:./{path.name}")


def changed_files(folder: Path, ref: str) -> list[Path]:
    """What differs from where this branch left `ref`: committed or not, new, changed or deleted."""
    with open_repo(folder, search_parents=True) as repo, reading(folder):
        repo.git.rev_parse("--git-dir")  # git says so if it does not trust the repository's owner
        base = repo.git.merge_base("--", ref, "HEAD", with_exceptions=False)
        if not base:
            hint = "name a branch or commit; in a shallow clone, fetch enough history first"
            raise GitError(f"cannot find where this branch left {ref}", hint)
        # `Commit.diff` and `untracked_files` fail on names that are not UTF-8.
        names = repo.git.diff(base, "--", name_only=True, no_renames=True, no_ext_diff=True, z=True, **_AS_BYTES)
        names += repo.git.ls_files(others=True, exclude_standard=True, z=True, **_AS_BYTES)
        return [Path(repo.working_dir, name) for name in sorted(set(os.fsdecode(names).split("\0")) - {""})]
