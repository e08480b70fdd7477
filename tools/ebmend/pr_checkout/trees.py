"""The files of pull requests, in the cache. A tree is named after its content, so processes can share it."""

import contextlib
import fcntl
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ebmend import cache, fs
from ebmend.errors import EbmendError
from ebmend.pr_checkout.mirror import GitListing, Mirror

_MOST_BYTES = 4096 * fs.MIB
_LARGEST_FILE = 100 * fs.MIB  # GitHub takes no larger one
_LONGEST_PATH, _LONGEST_NAME, _DEEPEST = 1024, 255, 64
_ALWAYS_KEPT = 8
_KEPT_SECONDS = 86400
_LINK, _SUBMODULE = "120000", "160000"


class CachedTree(NamedTuple):
    """A folder with the files of a commit or a merge."""

    folder: Path
    left_out: dict[str, str]
    """Why, by name."""


def obtain_tree(mirror: Mirror, listing: GitListing, trees: Path, stack: contextlib.ExitStack) -> CachedTree:
    """Write the files into the cache, safe from pruning until `stack` is closed. The caller holds the mirror's lock."""
    folder = trees / fs.key_of(sorted((name, *entry) for name, entry in listing.items()))[:20]
    record = folder.with_suffix(".json")
    left_out = None
    with contextlib.suppress(OSError, RecursionError):
        if (known := cache.load(record)) and known["fingerprint"] == _fingerprint(folder):
            left_out = dict(known["left_out"])
    if left_out is None:
        mirror.github.progress.status(f"writing {len(listing):,} files")
        left_out = _replace(mirror, listing, folder)
        mirror.github.progress.status(None)
        cache.store(record, {"fingerprint": _fingerprint(folder), "left_out": left_out})
    os.close(os.open(folder.with_suffix(".use"), os.O_CREAT | os.O_RDWR, 0o666))
    hold(folder, stack)
    _prune(trees)
    return CachedTree(folder, left_out)


def hold(folder: Path, stack: contextlib.ExitStack) -> None:
    """Keep a tree from being pruned until `stack` is closed."""
    with contextlib.suppress(OSError):
        use = stack.enter_context(open(f"{folder}.use", "rb"))  # noqa: SIM115
        fcntl.flock(use, fcntl.LOCK_SH)
        os.utime(use.fileno())


def _fingerprint(folder: Path) -> str:
    """It changes if a user edits the tree, or a cleaner of old files thins it out."""

    def walk(path: str) -> Iterator[object]:
        for item in sorted(os.scandir(path), key=lambda item: item.name):
            if item.is_dir(follow_symlinks=False):
                yield item.name, *walk(item.path)
            else:
                status = item.stat(follow_symlinks=False)
                yield item.name, status.st_size, status.st_mtime_ns

    return fs.key_of(*walk(str(folder)))


def _replace(mirror: Mirror, listing: GitListing, folder: Path) -> dict[str, str]:
    for left in folder.parent.glob(".*.part"):  # by a process that was killed
        shutil.rmtree(left, ignore_errors=True)
    partial, old = fs.partial_name(folder), fs.partial_name(folder)
    try:
        # `.git` marks the top: settings are not looked for above it, and annotations give paths from it.
        (partial / ".git").mkdir(parents=True)
        left_out = _write(mirror, listing, os.path.realpath(partial))
        if folder.exists():
            folder.rename(old)
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
        shutil.rmtree(old, ignore_errors=True)
    return left_out


def _write(mirror: Mirror, listing: GitListing, top: str) -> dict[str, str]:
    left_out = {name: "it is a submodule" for name, entry in listing.items() if entry.mode == _SUBMODULE}
    left_out |= {name: "its name is not safe" for name in listing if not _is_plain(name)}
    left_out |= {name: "its name is too long" for name in listing if not _is_short(name)}
    sizes = mirror.sizes({name: entry for name, entry in listing.items() if name not in left_out})
    left_out |= {name: "it is too large" for name, size in sizes.items() if size > _LARGEST_FILE}
    sizes = {name: size for name, size in sizes.items() if name not in left_out}
    if sum(sizes.values()) > _MOST_BYTES:
        message = f"the pull request's files are larger than {_MOST_BYTES // fs.MIB} MiB"
        raise EbmendError(message, "check it out with git, and name the recipes")
    # Every folder is there before any link is, so nothing can be written through a link.
    for inner in {os.path.dirname(name) for name in sizes}:
        os.makedirs(f"{top}/{inner}", exist_ok=True)
    links = []
    for name, content in mirror.contents(listing, sizes):
        path, mode = f"{top}/{name}", listing[name].mode
        if mode == _LINK:
            try:
                os.symlink(content, path)
                links.append(name)
            except (OSError, ValueError):
                left_out[name] = "it is a link that cannot be made"
            continue
        try:
            file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o777 if mode == "100755" else 0o666)
        except FileExistsError:  # a file system that ignores case
            left_out[name] = "another file has its name"
            continue
        with open(file, "wb") as stream:
            stream.write(content)
    while leaving := [name for name in links if name not in left_out and _leads_out(top, name)]:
        for name in leaving:
            os.unlink(f"{top}/{name}")
            left_out[name] = "it is a link that does not lead to a file of the repository"
    return left_out


def _is_plain(name: str) -> bool:
    return not {"", ".", "..", ".git"} & set(name.lower().split("/"))


def _is_short(name: str) -> bool:
    parts = (path := os.fsencode(name)).split(b"/")
    return len(path) <= _LONGEST_PATH and len(parts) <= _DEEPEST and max(map(len, parts)) <= _LONGEST_NAME


def _leads_out(top: str, name: str) -> bool:
    path = f"{top}/{name}"
    return not os.path.exists(path) or not Path(os.path.realpath(path)).is_relative_to(top)


def _prune(trees: Path) -> None:
    """A build may take days, so a tree goes only if its lock shows that nothing uses it."""
    uses = sorted(((use.stat().st_mtime, use) for use in trees.glob("*.use")), reverse=True)
    for used, use in uses[_ALWAYS_KEPT:]:
        if time.time() - used > _KEPT_SECONDS:
            with contextlib.suppress(OSError), open(use, "rb+") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                use.with_suffix(".json").unlink(missing_ok=True)
                shutil.rmtree(use.with_suffix(""), ignore_errors=True)
                use.unlink()
