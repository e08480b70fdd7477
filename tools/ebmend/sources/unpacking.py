"""What a source's `extract_cmd` would do to the build folder, as steps. The command is read, never run."""

import posixpath
import re
import shlex
from typing import NamedTuple

BUILD_DIR = "/@builddir@"
"""Stands for eb's build folder in paths. eb compares the ends of paths as text, so it ends as no real name does."""
LONGEST_COMMAND = 10_000
_SOURCE = "\0"
_TAR_LETTERS = re.compile(r"-?[xzjJvfapomk]+")
_TAR_NEUTRAL = re.compile(r"--(no-same-\w+|gzip|bzip2|xz|extract|file|verbose|overwrite)")
_DECOMPRESS = re.compile(r"(?:[gbx]?zcat|(?:gunzip|bunzip2|unxz|gzip|bzip2|xz)(?: -d)? (?:-d?c|-cd|--stdout)) %s")
_STRIP_RETURNS = re.compile(
    r"""find \. -type f (?:-print0 \| xargs -0 (?P<piped>.*)|-exec (?P<direct>.*) \{\} (?:\+|\\;))""", re.S
)
_SED_RETURNS = re.compile(r"""sed -i (?:-e )?(["'])s/(?:\\r|\r)\$//g?\1""")


# Paths in steps are relative to the build folder, and may have wildcards.
class UnpackStep(NamedTuple):
    """Unpack the source into `target`, less `strip` leading folders."""

    target: str = ""
    strip: int = 0
    top: str = ""
    """A folder to put around the files, unless they are in one of that name."""
    nested: bool = False
    """The source is a zip that holds the tar to unpack."""


class PlaceStep(NamedTuple):
    """The source as it is, or a link to it, goes to or into `target`."""

    target: str = ""
    links: bool = False


class MakeFolderStep(NamedTuple):
    """Make an empty folder."""

    folder: str


class RemoveStep(NamedTuple):
    """Delete what a path or a pattern names."""

    path: str


class CopyStep(NamedTuple):
    """Copy or move what these paths or patterns name."""

    paths: tuple[str, ...]
    target: str
    moves: bool


class UnixLineEndsStep(NamedTuple):
    """Every file in the folder gets Unix line endings."""

    folder: str


ExtractStep = UnpackStep | PlaceStep | MakeFolderStep | RemoveStep | CopyStep | UnixLineEndsStep


class _NotFollowed(Exception):
    pass


def inside_build_dir(path: str) -> str | None:
    """A path that is relative to the build folder or starts with it, as a path in the tree."""
    path = posixpath.normpath(posixpath.join(BUILD_DIR, path))
    return path[len(BUILD_DIR) + 1 :] if (path + "/").startswith(BUILD_DIR + "/") else None


def read_command(command: str) -> list[ExtractStep] | None:
    """The steps of a chain of common commands. None if it does anything else, or reaches outside the build folder."""
    if len(command) > LONGEST_COMMAND or "%(" in command or _SOURCE in command:
        return None
    shell = _Shell()
    try:
        return [step for text in re.split(r"&&|(?<!\\);", command) for step in shell.read(text.strip())]
    except _NotFollowed:
        return None


class _Shell:
    def __init__(self) -> None:
        self.folder = ""
        self.last_word = ""

    def path(self, word: str) -> str:
        if _SOURCE in word or (inside := inside_build_dir(posixpath.join(self.folder, word))) is None:
            raise _NotFollowed
        return inside

    def words(self, text: str) -> list[str]:
        has_quoted_wildcard = re.search(r"[*?]", text) and re.search(r"""["'\\]""", text)
        if has_quoted_wildcard or re.search(r"[|&<>`(){}\[\n]|\$(?!_\b)|(?<!\S)[~#]", text):
            raise _NotFollowed
        try:
            return [self.last_word if word == "$_" else word for word in shlex.split(text.replace("%s", _SOURCE))]
        except ValueError:
            raise _NotFollowed from None

    def read(self, text: str) -> list[ExtractStep]:
        if (found := _STRIP_RETURNS.fullmatch(text)) and _SED_RETURNS.fullmatch(
            found["piped"] or found["direct"] or ""
        ):
            return [UnixLineEndsStep(self.folder)]
        if "|" in text:
            return [self.pipe(*text.split("|", 1))]
        words = self.words(text)
        self.last_word = words[-1] if words else ""
        flags, names = "".join(w for w in words[1:] if w[:1] == "-"), [w for w in words[1:] if w[:1] != "-"]
        match words[:1], names:
            case ["tar"], _ if _SOURCE in words or f"--file={_SOURCE}" in words:
                return [self.tar(words[1:])]
            case ["unzip"], _:
                return [self.unzip(words[1:])]
            case ["echo" | "true"], _:
                return []
            case ["cd"], [folder] if not flags:
                self.folder = self.path(folder)
                return []
            case ["mkdir"], _ if set(flags) <= set("-pv"):
                return [MakeFolderStep(self.path(name)) for name in names]
            case ["rm" | "rmdir"], _ if set(flags) <= set("-rRfv") and all(map(self.path, names)):
                return [RemoveStep(self.path(name)) for name in names]
            case ["cp" | "ln"], ["\0", target] if set(flags) <= set("-adfprRsvL"):
                return [PlaceStep(self.path(target), links="s" in flags)]
            case ["cp" | "mv" as verb], [_, *_, target] if set(flags) <= set("-adfprRv"):
                return [CopyStep(tuple(map(self.copied, names[:-1])), self.path(target), verb == "mv")]
        raise _NotFollowed

    def copied(self, word: str) -> str:
        """`cp -r folder/. target` copies what is in the folder."""
        if posixpath.basename(word.rstrip("/")) in (".", "..") or not (path := self.path(word)):
            raise _NotFollowed
        return path

    def pipe(self, source: str, sink: str) -> UnpackStep:
        source, words = " ".join(source.split()), self.words(sink)
        if words[:1] != ["tar"] or _SOURCE in words or not (source == "unzip -p %s" or _DECOMPRESS.fullmatch(source)):
            raise _NotFollowed
        return self.tar([word for word in words[1:] if word != "-"])._replace(nested=source.startswith("unzip"))

    def tar(self, arguments: list[str]) -> UnpackStep:
        target, strip, top = ".", "0", ""
        rest = iter(arguments)
        for word in rest:
            option, has_value, value = word.partition("=") if word.startswith("--") else (word, "", "")
            if option in ("-C", "--directory"):
                target = posixpath.join(target, value if has_value else next(rest, ""))
            elif option in ("--strip-components", "--strip"):
                strip = value if has_value else next(rest, "")
            elif option == "--one-top-level" and re.fullmatch(r"\w[\w.+-]*", value):
                top = value
            elif not (
                word == _SOURCE
                or _TAR_LETTERS.fullmatch(word)
                or _TAR_NEUTRAL.fullmatch(word)
                or (has_value and (option == "--warning" or word == f"--file={_SOURCE}"))
            ):
                raise _NotFollowed
        if not re.fullmatch("[0-9]", strip) or (top and strip != "0"):
            raise _NotFollowed
        return UnpackStep(self.path(target), int(strip), top)

    def unzip(self, arguments: list[str]) -> UnpackStep:
        match [word for word in arguments if not re.fullmatch("-[qo]+", word)]:
            case ["\0"]:
                return UnpackStep(self.folder)
            case ["\0", "-d", target] | ["-d", target, "\0"]:
                return UnpackStep(self.path(target))
        raise _NotFollowed
