"""Lay out the sources that some parts of a recipe are patched in."""

import contextlib
import posixpath
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from ebmend.config import Settings
from ebmend.errors import EbmendError
from ebmend.patch.model import Notice
from ebmend.patch.tree import Tree
from ebmend.progress import Progress
from ebmend.recipe.model import Part, Source
from ebmend.sources.build_dir import BuildDir, Listable, is_overlooked, weld
from ebmend.sources.index import ArchiveFiles
from ebmend.sources.obtain import Obtained
from ebmend.sources.unpacking import BUILD_DIR, Unpacking, inside_build_dir, read_command


class Gap(NamedTuple):
    """A source that is not in the tree."""

    name: str
    notice: Notice


def extension_class(part: Part, main: Part) -> str:
    """The name of the easyblock that installs an extension. Empty if only the main easyblock's code tells."""
    if part.easyblock.bases or part.options.get("easyblock"):
        return part.easyblock.name
    return "PythonPackage" if "PythonBundle" in main.easyblock.bases else main.text("exts_defaultclass")


def _unpack_options(part: Part, main: Part) -> str:
    """The main software's hold for its components too. Of the extensions, only Python packages use any."""
    if part.kind != "extension":
        return main.text("unpack_options")
    if "PythonPackage" not in (part.easyblock.bases or [extension_class(part, main)]):
        return ""
    return (part if "unpack_options" in part.options else main).text("unpack_options")


class Stage:
    """One build folder. The main software and its components share one; each extension has its own."""

    def __init__(self, names: Collection[str], settings: Settings, progress: Progress, stack: contextlib.ExitStack):
        self._names = names
        self._settings = settings
        self._progress = progress
        self._stack = stack
        self._files = BuildDir()
        self._base: str | None = None
        self.tree = Tree(self._files)
        self.gaps: list[Gap] = []
        self._added: set[tuple[str, str | None]] = set()

    def has(self, source: Source) -> bool:
        return (source.name, source.extract_cmd) in self._added

    def add(self, part: Part, source: Source, obtained: Obtained, main: Part | None = None) -> None:
        """`main` is the main software, from which other parts inherit."""
        self._added.add((source.name, source.extract_cmd))
        try:
            self._unpack(part, source, obtained, _unpack_options(part, main or part))
            if self._base is None:  # eb settles this as soon as the first source is unpacked
                self._base = self._files.base_dir()
        except EbmendError as error:
            self.gaps.append(Gap(source.name, Notice(error.message, error.hint)))

    def _unpack(self, part: Part, source: Source, obtained: Obtained, options: str) -> None:
        path = obtained.path
        if path is None:
            raise EbmendError(obtained.failure or f"{source.name} could not be had", obtained.hint)
        how = self._how(part, source, options)
        if how is None and path.is_dir() and not source.git_config:
            how = Unpacking()  # the user has unpacked it
        if how is None:
            reason = f"{source.name} is unpacked by a command of the recipe's own, which ebmend does not run"
            raise EbmendError(
                reason, "unpack it yourself, and give the folder with --source" if not source.slot else None
            )
        files: Listable
        if path.is_dir():
            config = source.git_config or {}
            own = "" if is_overlooked(path.resolve().name) else path.resolve().name
            name = str(config.get("clone_into") or config.get("repo_name") or own)
            files = BuildDir.holding(path, posixpath.basename(name) or "source")
        elif how.copies:
            self._files.copy(path, source.filename, how)
            return
        else:
            files = self.open_archive(path)
        self._files.unpack(files, how)

    def open_archive(self, path: Path) -> Listable:
        files = ArchiveFiles(path, self._names, self._settings.cache_dir, self._progress)
        self._stack.callback(files.close)
        files.children("", 1)  # an archive that cannot be read shows itself here, not under some patch
        return files

    def _how(self, part: Part, source: Source, options: str) -> Unpacking | None:
        is_binary = part.easyblock.extract_step == "Binary" and not part.options.get("extract_sources")
        if (is_binary and part.kind == "main") or (source.name.endswith(".sh") and not source.extract_cmd):
            return Unpacking(copies=True)
        command = source.extract_cmd or ("unzip %s" if source.name.endswith(".zip") else "tar xf %s")
        return read_command(self._placed(part, f"{command} {options}"))

    def _placed(self, part: Part, text: str) -> str:
        """Fill in the templates that eb knows only once it builds."""
        places = {"builddir": BUILD_DIR, "build_dir": BUILD_DIR}
        if "start_dir)s" in text and "start_dir)s" not in part.text("start_dir"):
            places["start_dir"] = self._start_dir(part)
        if part.options.get("buildininstalldir"):
            places |= {"installdir": BUILD_DIR, "install_dir": BUILD_DIR}
        for name, place in places.items():
            text = text.replace(f"%({name})s", place)
        return text

    def _start_dir(self, part: Part) -> str:
        top = BUILD_DIR if part.kind == "component" else self._top()
        start = self._placed(part, part.text("start_dir"))
        inside = inside_build_dir(posixpath.join(top, start))
        if top.endswith(start) and (inside is None or self.tree.kind(inside) is None):
            return top
        return posixpath.normpath(posixpath.join(top, start))

    def _top(self) -> str:
        return posixpath.join(BUILD_DIR, self._base or "").rstrip("/")

    def place(self, part: Part, main: Part, path: str) -> str | None:
        """Where in the tree a patch entry's `sourcepath` or `copy` leads. None if that is outside."""
        if part.kind == "component":
            begin = self._start_dir(part)
        elif part.kind == "extension" and not part.sources:
            begin = self._start_dir(main)
        else:
            begin = self._top()
        inside = inside_build_dir(weld(begin, self._placed(part, path)))
        return None if inside is None else self.tree.resolve(inside, follow=True)
