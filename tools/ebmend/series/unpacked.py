"""Lay out the sources that some parts of a recipe are patched in."""

import contextlib
import os
import posixpath
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from ebmend.config import Settings
from ebmend.errors import EbmendError
from ebmend.patch.tree import Tree
from ebmend.patch.warning import PatchWarning
from ebmend.progress import Progress
from ebmend.recipe.model import Part, PatchEntry, Source
from ebmend.sources.build_dir import BuildDir, Listable, is_overlooked, join_overlapping
from ebmend.sources.index import ArchiveFiles
from ebmend.sources.obtain import FetchResult
from ebmend.sources.unpacking import BUILD_DIR, ExtractStep, PlaceStep, UnpackStep, inside_build_dir, read_command

VENDOR_DIR = "easybuild_vendor"
"""Where the Cargo easyblock unpacks crates, in the build folder."""
BUILD_IN_INSTALL_DIR = frozenset(
    "Dataset EB_ADF EB_FSL EB_GAMESS_minus_US EB_OpenFOAM EB_TINKER EB_Trinity EB_VEP EB_WIEN2k EB_WPS EB_WRF".split()  # noqa: SIM905
)
"""The easyblocks that always set `buildininstalldir` in their code."""


class MissingSource(NamedTuple):
    """A source that is not in the tree."""

    name: str
    notice: PatchWarning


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


class UnpackedSources:
    """One build folder. The main software and its components share one; each extension has its own."""

    def __init__(
        self,
        names: Collection[str],
        settings: Settings,
        progress: Progress,
        stack: contextlib.ExitStack,
        opener: Callable[[Path], Listable] | None = None,
    ) -> None:
        """`names` are the paths in the patches. `opener` reads archives, for those who need more than these."""
        self._names = names
        self._settings = settings
        self._progress = progress
        self._stack = stack
        self._open = opener or self.open_archive
        self._files = BuildDir()
        self._base: str | None = None
        self.tree = Tree(self._files)
        self.gaps: list[MissingSource] = []
        self.notes: list[str] = []
        self.faults: dict[str, str] = {}
        """By an archive's file name, why eb would fail to unpack it."""
        self._added: set[tuple[str, str | None]] = set()

    def lacks(self, part: Part, source: Source) -> bool:
        """Whether a source is still to be added. Of the hundreds of crates, only those that patches name are."""
        if (source.name, source.extract_cmd) in self._added:
            return False
        if not source.is_crate or source is part.sources[0]:
            return True
        folder = source.filename.removesuffix(".tar.gz")
        paths = [*self._names, *(entry.copy or entry.sourcepath for entry in part.patches)]
        return any(folder in path for path in paths)

    def gap_for(self, source: Source) -> PatchWarning | None:
        """Why a source is not in the tree. None if it is there."""
        return next((gap.notice for gap in self.gaps if gap.name == source.name), None)

    def add(self, part: Part, source: Source, obtained: FetchResult, main: Part | None = None) -> None:
        """`main` is the main software, from which other parts inherit."""
        self._added.add((source.name, source.extract_cmd))
        try:
            self._unpack(part, source, obtained, _unpack_options(part, main or part))
            if self._base is None:  # eb settles this as soon as the first source is unpacked
                self._base = self._files.base_dir()
        except EbmendError as error:
            self.gaps.append(MissingSource(source.name, PatchWarning(error.message, error.hint)))

    def _unpack(self, part: Part, source: Source, obtained: FetchResult, options: str) -> None:
        path = obtained.path
        if path is None:
            raise EbmendError(obtained.failure or f"{source.name} could not be had", obtained.hint)
        steps = self._steps(part, source, options)
        if path.is_dir():
            self._add_folder(source, path, steps)
            return
        if steps is None:
            reason = f"{source.name} is unpacked by a command of the recipe's own, which ebmend does not run"
            raise EbmendError(reason, None if source.slot else "unpack it yourself, and give the folder with --source")
        for step in steps:
            if isinstance(step, UnpackStep):
                self._files.unpack(self._open(self._unzipped(path) if step.nested else path), step)
            elif isinstance(step, PlaceStep):
                self._files.place(path, source.filename, step)
            else:
                self._files.rearrange(step)
        is_by_ending = not (source.extract_cmd or part.easyblock.extract_step) and any(
            isinstance(step, UnpackStep) for step in steps
        )
        if is_by_ending and part.kind != "extension" and obtained.sha256:
            from ebmend.sources.archive import why_eb_cannot_unpack

            self.notes += filter(None, [why_eb_cannot_unpack(path)])

    def _unzipped(self, path: Path) -> Path:
        from ebmend.sources.archive import unzipped

        return unzipped(path, self._settings.cache_dir)

    def _add_folder(self, source: Source, path: Path, steps: list[ExtractStep] | None) -> None:
        """A git checkout, or what the user has unpacked, stands for an archive that has it as its top folder."""
        config = source.git_config or {}
        if steps is None and config:
            raise EbmendError(f"{source.name} is unpacked by a command of the recipe's own, which ebmend does not run")
        own = "" if is_overlooked(path.resolve().name) else path.resolve().name
        name = str(config.get("clone_into") or config.get("repo_name") or own)
        files = BuildDir.holding(path, posixpath.basename(name) or "source")
        for step in (
            steps if steps and any(isinstance(step, UnpackStep | PlaceStep) for step in steps) else [UnpackStep()]
        ):
            if isinstance(step, UnpackStep | PlaceStep):
                self._files.unpack(files, step if isinstance(step, UnpackStep) else UnpackStep(step.target))
                continue
            with contextlib.suppress(*[] if config else [EbmendError]):  # the user's folder may have any name
                self._files.rearrange(step)

    def open_archive(self, path: Path) -> Listable:
        """Open an archive through the cache, and note any fault that would stop eb."""
        files = ArchiveFiles(path, self._names, self._settings.cache_dir, self._progress)
        self._stack.callback(files.close)
        files.children("", 1)  # an archive that cannot be read shows itself here, not under some patch
        if fault := files.fault:
            self.faults[path.name] = fault
        return files

    def _steps(self, part: Part, source: Source, options: str) -> list[ExtractStep] | None:
        is_binary = part.easyblock.extract_step == "Binary" and not part.options.get("extract_sources")
        name = source.name.lower()
        if (is_binary and part.kind == "main") or (name.endswith(".sh") and not source.extract_cmd):
            return [PlaceStep()]
        command = source.extract_cmd or ("unzip %s" if name.endswith(".zip") else "tar xf %s")
        enter = f"mkdir {VENDOR_DIR} && cd {VENDOR_DIR} && " * source.is_crate
        return read_command(enter + self._placed(part, f"{command} {options}"))

    def _placed(self, part: Part, text: str) -> str:
        """Fill in the templates that eb knows only once it builds."""
        text = os.fsdecode(text.encode(errors="surrogatepass"))  # as the tree's paths are, in any locale
        places = {"builddir": BUILD_DIR, "build_dir": BUILD_DIR}
        if "start_dir)s" in text and "start_dir)s" not in part.text("start_dir"):
            places["start_dir"] = self._start_dir(part)
        if part.options.get("buildininstalldir") or BUILD_IN_INSTALL_DIR & {*part.easyblock.bases}:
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

    def place_of(self, part: Part, main: Part, entry: PatchEntry) -> str | None:
        """Where in the tree a patch is applied or a file is copied to. None if that is outside."""
        return self.place(part, main, entry.sourcepath if entry.copy is None else entry.copy)

    def place(self, part: Part, main: Part, path: str) -> str | None:
        """Where in the tree a patch entry's `sourcepath` or `copy` leads. None if that is outside."""
        if part.kind == "component":
            begin = self._start_dir(part)
        elif part.kind == "extension" and not part.sources:
            begin = self._start_dir(main)
        else:
            begin = self._top()
        inside = inside_build_dir(join_overlapping(begin, self._placed(part, path)))
        return None if inside is None else self.tree.resolve(inside, follow=True)
