"""Git. This is the only module that uses GitPython, which it imports on first use."""

import contextlib
import os
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ebmend import fs
from ebmend.errors import EbmendError

# Settings from a recipe that cannot make git run a program or read a file.
_HARMLESS_SETTING = re.compile(r"(submodule\.[^=]+\.(active=\w+|update=none)|lfs\.fetch(in|ex)clude=.*)", re.I)
# These point git at another repository, as they do inside a hook.
_REDIRECTS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR", "GIT_NAMESPACE")


class GitError(EbmendError):
    pass


def git(folder: Path, *args: str, env: Mapping[str, str] | None = None) -> str:
    """Run git in a folder, and return what it printed. `env` adds variables."""
    os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")  # a missing git is reported below, not on import
    import git as gitpython

    # GitPython can add to the environment but not take from it.
    unset = [word for name in _REDIRECTS if name in os.environ for word in ("-u", name)]
    command = [*(["env", *unset] if unset else []), "git", *args]
    runner: Any = gitpython.Git(folder)
    try:
        variables = {"GIT_TERMINAL_PROMPT": "0", **(env or {})}
        return str(runner.execute(command, env=variables, strip_newline_in_stdout=False))
    except gitpython.GitCommandNotFound as error:
        raise GitError("git is not installed", "install git") from error
    except gitpython.GitCommandError as error:
        said = str(error.stderr).strip().removeprefix("stderr: ").strip("'").splitlines()
        reason = next((line for line in said if line.startswith(("fatal: ", "error: "))), said[-1] if said else "")
        raise GitError(f"git failed: {reason.removeprefix('fatal: ')}") from error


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
    return os.fsencode(git(path.parent, "cat-file", "blob", f"HEAD:./{path.name}"))


def changed_files(folder: Path, ref: str) -> list[Path]:
    """What differs from where this branch left `ref`: committed or not, new, changed or deleted."""
    try:
        top = Path(git(folder, "rev-parse", "--show-toplevel").removesuffix("\n"))
    except GitError as error:
        raise GitError(f"{folder}: {error.message}", "run it in a git repository") from error
    try:
        base = git(top, "merge-base", "--end-of-options", ref, "HEAD").strip()
    except GitError as error:
        hint = "name a branch or commit; in a shallow clone, fetch enough history first"
        raise GitError(f"cannot find where this branch left {ref}", hint) from error
    names = git(top, "diff", "--name-only", "--no-renames", "--no-ext-diff", "-z", base, "--")
    names += git(top, "ls-files", "--others", "--exclude-standard", "-z")
    return [top / name for name in sorted(set(names.split("\0")) - {""})]


def pipe(folder: Path, *args: str, feed: Iterable[bytes] = ()) -> bytes:
    """Run git with bytes in and out. `feed` is handed over piece by piece, so it may be larger than the memory."""
    os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")
    import git as gitpython

    if not shutil.which("git"):
        raise GitError("git is not installed", "install git")
    unset = [word for name in _REDIRECTS if name in os.environ for word in ("-u", name)]
    runner: Any = gitpython.Git(folder)
    command = [*(["env", *unset] if unset else []), "git", *args]
    handle = runner.execute(command, as_process=True, istream=subprocess.PIPE)
    process = handle.proc
    with tempfile.SpooledTemporaryFile(64 * fs.MIB) as output, tempfile.SpooledTemporaryFile(fs.MIB) as errors:
        # Both are read meanwhile, or git could wait for room to write while this waits for it to read.
        pairs = (process.stdout, output), (process.stderr, errors)
        readers = [threading.Thread(target=shutil.copyfileobj, args=pair, daemon=True) for pair in pairs]
        for reader in readers:
            reader.start()
        try:
            with contextlib.suppress(BrokenPipeError), process.stdin:  # git says why it stopped reading
                process.stdin.writelines(feed)
            process.wait()
        finally:
            process.terminate()
            process.wait()
            for reader in readers:
                reader.join()
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            said = errors.read().decode(errors="replace").splitlines() or [f"exit code {process.returncode}"]
            reason = next((line for line in said if line.startswith(("fatal: ", "error: "))), said[-1])
            raise GitError(f"git failed in {folder}: {reason.removeprefix('fatal: ')}")
        return output.read()
