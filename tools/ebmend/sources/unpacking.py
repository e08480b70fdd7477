"""Where a source's `extract_cmd` would put its files. The command is read, never run."""

import posixpath
import re
import shlex
from dataclasses import dataclass, replace

BUILD_DIR = "/@builddir@"
"""Stands for eb's build folder in paths. eb compares the ends of paths as text, so it ends as no real name does."""
_ARCHIVE = "\0"
_TAR_LETTERS = re.compile(r"-?[xzjJvfapomk]+")
_TAR_NEUTRAL = re.compile(r"--(no-same-\w+|gzip|bzip2|xz|extract|file|verbose|overwrite|warning=.*)")


@dataclass(frozen=True, slots=True)
class Unpacking:
    target: str = ""
    """In the build folder."""
    strip: int = 0
    copies: bool = False
    """The file is copied as it is, to or into `target`."""
    only: str | None = None
    """The one folder of the archive that was moved to or into `target`."""
    before: tuple[tuple[str, str], ...] = ()
    """Each `mkdir` and `rm` that comes first, with its path."""


def inside_build_dir(path: str) -> str | None:
    """A path that is relative to the build folder or starts with it, as a path in the tree."""
    path = posixpath.normpath(posixpath.join(BUILD_DIR, path))
    return path[len(BUILD_DIR) + 1 :] if (path + "/").startswith(BUILD_DIR + "/") else None


def read_command(command: str) -> Unpacking | None:
    """What a chain of mkdir, tar, unzip, cp and mv comes to. None if it does more than that."""
    if re.search(r"[|;<>`*?\n\0]|\$(?!_\b)|%\(", command):
        return None
    try:
        steps = [shlex.split(step.replace("%s", _ARCHIVE)) for step in command.split("&&")]
    except ValueError:
        return None
    result, last_word = None, ""
    before: list[tuple[str, str]] = []
    for words in steps:
        words = [last_word if word == "$_" else word for word in words]
        last_word = words[-1] if words else ""
        match words:
            case ["mkdir" | "rm" | "rmdir" as verb, *arguments] if result is None:
                paths = (inside_build_dir(word) for word in arguments if not word.startswith("-"))
                before += [(verb.replace("rmdir", "rm"), path) for path in paths if path]
                continue
            case ["tar", *arguments] if result is None:
                result = _tar(arguments)
            case ["unzip", *arguments] if result is None:
                result = _unzip(arguments)
            case ["cp", *flags, "\0", target] if result is None and all(flag[:1] == "-" for flag in flags):
                result = Unpacking(target, copies=True)
            case ["mv", source, target] if result == Unpacking():
                result = Unpacking(target, only=inside_build_dir(source) or source)
            case _:
                return None
        if result is None:
            return None
    inside = None if result is None else inside_build_dir(result.target)
    return None if result is None or inside is None else replace(result, target=inside, before=tuple(before))


def _tar(arguments: list[str]) -> Unpacking | None:
    target, strip = "", "0"
    rest = iter(part for word in arguments for part in (word.split("=", 1) if word.startswith("--") else [word]))
    for word in rest:
        if word in ("-C", "--directory"):
            target = next(rest, "")
        elif word in ("--strip-components", "--strip"):
            strip = next(rest, "")
        elif word == "--warning":
            next(rest, "")
        elif not (word == _ARCHIVE or _TAR_LETTERS.fullmatch(word) or _TAR_NEUTRAL.fullmatch(word)):
            return None
    return Unpacking(target, int(strip)) if _ARCHIVE in arguments and re.fullmatch("[0-9]", strip) else None


def _unzip(arguments: list[str]) -> Unpacking | None:
    match [word for word in arguments if not re.fullmatch("-[qo]+", word)]:
        case ["\0"]:
            return Unpacking()
        case ["\0", "-d", target] | ["-d", target, "\0"]:
            return Unpacking(target)
    return None
