"""Try one patch file: with the engine, or with GNU patch where the engine does not model it."""

import functools
import hashlib
import posixpath
import re
import shlex
from pathlib import Path
from typing import NamedTuple

from ebmend import fs
from ebmend.errors import EbmendError
from ebmend.patch.apply import ApplyOptions, apply
from ebmend.patch.level import guess_level
from ebmend.patch.model import Patch
from ebmend.patch.parse import MOST_BYTES, parse_patch
from ebmend.patch.result import ApplyResult
from ebmend.patch.tree import Tree, TreeEntry
from ebmend.patch.warning import PatchWarning

_FUZZ = re.compile(r"(?:-F|--fuzz=)(\d{1,4})")
_LEVEL = re.compile(r"(?:-p|--strip=)(\d{1,4})")
_NO_EFFECT = re.compile(r"-[bsu]|--(backup|silent|quiet|verbose|unified|(no-)?backup-if-mismatch)")
# Options that only change how hunks match. Others can name files to write, or programs to run.
_SAFE = re.compile(
    r"-[lNRfEtcnuZTsb]+|--(ignore-whitespace|forward|reverse|force|batch|remove-empty-files|context|normal|posix"
    r"|set-utc|set-time|merge(=\w+)?|dry-run|read-only=\w+|reject-format=\w+)"
)


class PatchFile(NamedTuple):
    """A parsed patch, with its file's path and checksum."""

    path: Path
    sha256: str
    patch: Patch


# `check` both applies and lints each patch.
_parse_once = functools.lru_cache(100)(parse_patch)


def load_patch(path: Path) -> PatchFile:
    """Read and parse a patch file, which may be compressed."""
    data = unpacked = fs.read_bounded(path, MOST_BYTES, "patch")
    if path.name.endswith((".patch.gz", ".patch.bz2", ".patch.xz")):  # eb unpacks no others
        from ebmend.sources.archive import read_unpacked

        unpacked = read_unpacked(path, MOST_BYTES, "patch")
    patch = (_parse_once if len(unpacked) < fs.MIB else parse_patch)(unpacked)
    if patch.error and patch.error.kind == "limit":
        raise EbmendError(f"{path}: {patch.error.message}", patch.error.hint)
    return PatchFile(path, hashlib.sha256(data).hexdigest(), patch)


def copy_target(file: Path, name: str, tree: Tree, place: str | None) -> str | None:
    """Where a recipe's copy of a file goes. None if that is outside the tree, or the file is too large to patch."""
    if place is None or file.stat().st_size > MOST_BYTES:
        return None
    return tree.resolve(posixpath.join(place, name) if tree.kind(place) == "folder" else place, follow=True)


def copy(file: Path, name: str, tree: Tree, place: str | None) -> ApplyResult:
    """Put a file that the recipe copies into the tree."""
    if (target := copy_target(file, name, tree, place)) is None:
        return ApplyResult("copied", tree)
    data = fs.read_bounded(file, MOST_BYTES, "file to copy")
    return ApplyResult("copied", tree.changed({target: TreeEntry("file", file.stat().st_mode & 0o777, data)}))


def attempt(patch: Patch, tree: Tree, options: ApplyOptions, opts: str = "") -> ApplyResult:
    """Apply a patch to a tree. `opts` are further options for GNU patch, as a recipe gives them."""
    try:
        return _attempt(patch, tree, options, opts)
    except EbmendError as error:
        return ApplyResult("unchecked", tree, problems=(PatchWarning(error.message, error.hint),))


def _attempt(patch: Patch, tree: Tree, options: ApplyOptions, opts: str) -> ApplyResult:
    try:
        words = shlex.split(re.sub(r"(?<!\S)(?:(-[Fp])|(--fuzz|--strip)) +", lambda m: m[1] or m[2] + "=", opts))
    except ValueError:
        words = [opts]
    foreign, binary = [], False
    for word in words:
        if found := _FUZZ.fullmatch(word):
            options = options._replace(fuzz=int(found[1]))
        elif found := _LEVEL.fullmatch(word):
            # eb still fails if it cannot guess a level, although this one overrides it.
            if options.level is not None or guess_level(patch, tree, options.folder):
                options = options._replace(level=int(found[1]))
        elif word == "--binary":
            patch, binary = parse_patch(patch.data, binary=True), True
        elif not _NO_EFFECT.fullmatch(word):
            if not _SAFE.fullmatch(word):
                hint = "try this patch with `eb --stop patch` if you trust the recipe"
                raise EbmendError(
                    f"ebmend does not hand {word!r} to GNU patch: it could reach outside the sources", hint
                )
            foreign.append(word.replace("b", "s") if word[1] != "-" else word)

    guess = (
        guess_level(patch, tree, options.folder) if options.level is None and (foreign or patch.unmodelled) else None
    )
    level = guess.level if guess else options.level
    if level is None or not (foreign or patch.unmodelled):
        return apply(patch, tree, options)
    if patch.may_hold_ed_script:
        raise EbmendError("it may hold an ed script, which ebmend does not run", "make it again with `diff -u`")
    from ebmend.series.gnu import run_gnu_patch

    return run_gnu_patch(patch, tree, options.folder, level, [f"-F{options.fuzz}", *["--binary"] * binary, *foreign])
