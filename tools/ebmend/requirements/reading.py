"""Get the requirements of each part of a recipe from its patched sources, or from the cache."""

import codecs
import contextlib
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from ebmend import cache, fs
from ebmend.collection.artifacts import package_key
from ebmend.errors import EbmendError
from ebmend.patch.tree import Tree
from ebmend.recipe.model import Part, Recipe
from ebmend.requirements.commands import SedCommand, easyblock_of, may_remove, plain_seds, setup_commands_that_run
from ebmend.requirements.files import FILES
from ebmend.requirements.model import Need, PackageOutline
from ebmend.series.check import SeriesChecker
from ebmend.series.scope import CheckScope
from ebmend.series.unpacked import UnpackedSources
from ebmend.sources import digests
from ebmend.sources.build_dir import BuildDir
from ebmend.sources.obtain import Fetcher

if TYPE_CHECKING:
    from ebmend.requirements.sed import SedOutcome

_SETUP_FILE = re.compile(r"setup\.|pyproject|requir|depend|DESCRIPTION|run_test|common_utils", re.I)
_LIST_NAME = re.compile(r"requir|depend", re.I)
_GENERATED = ("PKG-INFO", "METADATA", "requires.txt")
_PROJECT = "pyproject.toml"
_LARGEST = fs.MIB
_MOST_CHILDREN = 1000


def language_of(part: Part, recipe: Recipe) -> Literal["Python", "R"] | None:
    """The language of a part that is installed as a package."""
    classes = [*part.easyblock.bases, part.easyblock.name, easyblock_of(part, recipe)]
    return "Python" if "PythonPackage" in classes else "R" if "RPackage" in classes else None


class _PatchedSources(NamedTuple):
    tree: Tree
    unpatched: Tree
    folder: str
    has_new_setup: bool
    """Whether a patch changes a setup file."""
    doubt: str | None
    edits: "SedOutcome | None" = None
    """What the recipe's plain `sed` commands do after the patches."""

    def read(self, path: str) -> str:
        if self.edits and path in self.edits.texts:
            return self.edits.texts[path].removeprefix("\ufeff").replace("\r\n", "\n")
        return _text(self.tree, path, self.folder)

    def files_lacking_for(self, seds: Sequence[SedCommand]) -> Iterator[Need]:
        """A need for each absent file on which one of these commands would stop the build."""
        for sed in seds:
            absent = (path for path in sed.files if sed.is_fatal and not self.tree.kind(path, self.folder))
            yield from (Need(path, "", "file", sed.option) for path in absent)

    def encoding_needs(self) -> Iterator[Need]:
        """A need if pip cannot decode pyproject.toml, and no `sed` is there to mend that."""
        data = _content(self.tree, _PROJECT, self.folder)
        if data.isascii():
            return
        is_edited = self.edits and _PROJECT in self.edits.texts
        doubt = "the recipe's `sed` may mend that" if is_edited else None
        if data.startswith(codecs.BOM_UTF8):
            yield Need(f"a {_PROJECT} with no byte order mark", "", "encoding", _PROJECT, doubt)
        elif data.decode(errors="ignore").encode() != data:
            yield Need(f"a {_PROJECT} in UTF-8", "", "encoding", _PROJECT, doubt)

    def syntax_needs(self, seds: Sequence[SedCommand]) -> list[Need]:
        """A need for each setup file that the patches or these commands, which have been tried, leave invalid."""
        from ebmend.requirements.broken_files import broken_files, unreadable_project

        needs, patched = list[Need](), self._replace(edits=None)
        # Only eb knows what a template that is left stands for.
        if not any("%(" in sed.text for sed in seds):
            if self.edits and self.edits.texts:
                needs += broken_files(patched.read, self.read)
            if self.has_new_setup:
                lasting = broken_files(patched._replace(tree=self.unpatched).read, self.read)
                needs += [need._replace(is_broken_by_patch=True) for need in lasting if need not in needs]
        return needs or list(unreadable_project(self.read))

    def is_too_large(self, path: str) -> bool:
        return len(_content(self.tree, path, self.folder)) > _LARGEST

    def after(self, seds: Sequence[SedCommand]) -> "_PatchedSources":
        if not seds:
            return self
        from ebmend.requirements.sed import run_seds

        return self._replace(edits=run_seds(seds, lambda path: _exact_text(self.tree, path, self.folder)))

    def doubt_of(self, need: Need) -> str | None:
        """A list that was generated for the release is outdated where a `sed` changes what it was made from."""
        if self.doubt or need.doubt or not self.edits or need.kind in ("test", "file"):
            return self.doubt or need.doubt
        untried = [sed for sed in self.edits.failed if may_remove(sed.text, need)]
        if need.origin == _PROJECT:  # no other file can take back what that lists
            untried = [sed for sed in untried if need.origin in sed.files]
        if untried:
            return f"`{untried[0].option}` may change its requirements"
        lines = self.edits.removed_lines
        is_meant = need.key in map(package_key, re.findall(r"\w+(?:[.-]\w+)*", lines)) or _LIST_NAME.search(lines)
        if need.origin in _GENERATED and is_meant:
            return f"a `sed` changes the setup files, and {need.origin} was made without it"
        return None

    def files(self) -> Iterator[str]:
        from ebmend.series.source_tree import files_under

        assert isinstance(self.tree.files, BuildDir)
        yield from (path.removeprefix(f"{self.folder}/") for path in files_under(self.tree.files, self.folder))


class NeedReader:
    """Reads the sources that are on this machine. `source` stands in for the recipe's first one."""

    def __init__(self, fetcher: Fetcher, source: Path | None, python: str, arch: str) -> None:
        self._fetcher, self._recipe = fetcher, fetcher.finder.recipe
        self._source, self._checker = source, SeriesChecker(fetcher, CheckScope(source))
        self._environment = {
            "python_version": ".".join(python.split(".")[:2]),
            "python_full_version": python,
            "implementation_version": python,
            "platform_machine": arch,
            "platform_system": "Linux",
            "sys_platform": "linux",
        }

    def download(self, part: Part) -> None:
        """Get the part's first source, if it can be had."""
        if not (self._source and part.sources[0] is self._checker.first_source):
            self._fetcher.obtain(part, part.sources[0])

    def needs(self, part: Part) -> list[Need] | None:
        """None if the part's source is not here, or cannot be read."""
        found = self._checker.obtain(part, part.sources[0], download=False)
        if found.path is None or found.mismatch:
            return None
        patches = [self._fetcher.finder.find(part, entry) for entry in part.patches]
        try:
            stamps = [digests.stamp_of(path) for path in (found.path, *filter(None, patches)) if not path.is_dir()]
            language, entries = language_of(part, self._recipe), [repr(entry) for entry in part.patches]
            layout = (
                part.sources[0].extract_cmd,
                part.text("start_dir"),
                self._runs_pytorchs_tests(part),
                self.setup_seds(part),
            )
            code = cache.code_version("requirements")
            key = fs.key_of((code, str(found.path), stamps, language, entries, layout, self._environment))
            entry = cache.REQUIREMENTS.entry(self._fetcher.settings.cache_dir, f"{key}.json")
            if (known := cache.load(entry)) is not None:
                return [Need(*fields) for fields in known]
            needs = self._read(part)
        except EbmendError:
            return None
        if needs is not None and not found.path.is_dir() and all(is_settled for _, is_settled in stamps):
            cache.REQUIREMENTS.save(entry, needs)
        return needs

    def _runs_pytorchs_tests(self, part: Part) -> bool:
        return part.kind == "main" and "run_test.py" in part.text("runtest")

    def setup_seds(self, part: Part) -> list[SedCommand]:
        """The plain `sed` commands that eb runs for the part, from the options that edit its setup files."""
        on_setup = setup_commands_that_run(part, self._recipe)
        return [sed for name, seds in plain_seds(part, self._recipe).items() if name in on_setup for sed in seds]

    def try_seds(self, part: Part, seds: Sequence[SedCommand]) -> "SedOutcome | None":
        """What they do to the patched sources. None if those are not here, or a patch does not apply.

        A `sed` on a file that is too large to try does not count as idle.
        """
        found = self._checker.obtain(part, part.sources[0], download=False)
        with contextlib.suppress(EbmendError), contextlib.ExitStack() as stack:
            patched = self._patched(part, stack, seds) if found.path and not found.mismatch else None
            if patched and not patched.doubt and (outcome := patched.after(seds).edits):
                idle = [sed for sed in outcome.idle if not any(map(patched.is_too_large, sed.files))]
                return outcome._replace(idle=idle)
        return None

    def start_folder(self, part: Part) -> str:
        """The folder in which the package is built, from the top of the build's folder."""
        with contextlib.ExitStack() as stack:
            patched = self._patched(part, stack)
            return patched.folder if patched else ""

    def outline(self, part: Part) -> PackageOutline | None:
        """For a Python package. None if its source is not here, or cannot be read."""
        from ebmend.requirements import declared

        found = self._checker.obtain(part, part.sources[0], download=False)
        with contextlib.suppress(EbmendError), contextlib.ExitStack() as stack:
            if found.path and not found.mismatch and (patched := self._patched(part, stack)):
                generated = list(_generated_files(patched.tree, patched.folder))
                return declared.python_outline(patched.read, generated, patched.files())
        return None

    def _read(self, part: Part) -> list[Need] | None:
        from ebmend.requirements import declared

        with contextlib.ExitStack() as stack:
            if not (patched := self._patched(part, stack, seds := self.setup_seds(part))):
                return None
            before, patched = patched, patched.after(seds)
            if language_of(part, self._recipe) == "R":
                needs = list(declared.r_needs(patched.read))
            else:
                generated, files = list(_generated_files(patched.tree, patched.folder)), patched.files()
                needs = list(
                    declared.python_needs(
                        patched.read, generated, files, self._environment, is_patched=patched.has_new_setup
                    )
                )
                needs += declared.pytorch_test_needs(patched.read) if self._runs_pytorchs_tests(part) else ()
                needs += [*before.files_lacking_for(seds), *patched.encoding_needs(), *patched.syntax_needs(seds)]
        return [need._replace(doubt=patched.doubt_of(need)) for need in needs]

    def _patched(
        self, part: Part, stack: contextlib.ExitStack, seds: Sequence[SedCommand] = ()
    ) -> _PatchedSources | None:
        """The sources under the patches that bear on the setup files, or on the files of `seds`."""
        edited = {file for sed in seds for file in sed.files}
        checker, main = self._checker, self._recipe.main
        items = [checker.load(part, entry) for entry in part.patches if not entry.is_post_install]
        names = {name for item in items if item.file for name in item.file.patch.file_names}
        changed = {posixpath.basename(name) for name in names} | {
            item.entry.filename for item in items if not item.file
        }
        unpacked = UnpackedSources({*names, *FILES, *edited}, self._fetcher.settings, self._fetcher.progress, stack)
        unpacked.add(part, part.sources[0], checker.obtain(part, part.sources[0], download=False), main)
        folder = unpacked.place(part, main, "" if part.kind == "component" else part.text("start_dir"))
        if unpacked.gaps or folder is None:
            return None
        edited |= {name for name in changed if name.startswith("Cargo.") or name == "config.toml"}
        wanted = _bearing_on_setup([item.file.patch.file_names if item.file else None for item in items], edited)
        doubt, unpatched = None, unpacked.tree
        for item in (item for number, item in enumerate(items) if number in wanted):
            result = item.settled or checker.try_item(item, unpacked)
            if not result.applied and (
                not item.file or edited or any(map(_SETUP_FILE.search, item.file.patch.file_names))
            ):
                doubt = f"{result.name} does not apply, and may change that"
        has_new_setup = any(map(_SETUP_FILE.search, changed - {"run_test.py", "common_utils.py"}))
        return _PatchedSources(unpacked.tree, unpatched, folder, has_new_setup, doubt)


def _bearing_on_setup(series: Sequence[Collection[str] | None], edited: Collection[str]) -> set[int]:
    """The numbers of the patches that may change what is read, and of the earlier ones that these build on.

    Each patch is given by its files, or as None if they are not known.
    """
    wanted, touched = set(), {posixpath.basename(name) for name in (*FILES, *edited)}
    for number, files in reversed(list(enumerate(series))):
        names = set(map(posixpath.basename, files or ()))
        if not names or names & touched or any(map(_SETUP_FILE.search, files or ())):
            wanted.add(number)
            touched |= names
    return wanted


def _content(tree: Tree, name: str, folder: str) -> bytes:
    path = tree.resolve(name, folder, follow=True)
    return tree.read(path) if path and tree.kind(path) == "file" else b""


def _exact_text(tree: Tree, name: str, folder: str) -> str:
    data = _content(tree, name, folder)
    return data.decode(errors="replace") if len(data) <= _LARGEST else ""


def _text(tree: Tree, name: str, folder: str) -> str:
    return _exact_text(tree, name, folder).removeprefix("\ufeff").replace("\r\n", "\n")


def _generated_files(tree: Tree, folder: str) -> Iterator[str]:
    """The metadata of a wheel, of a source release, and of the egg that older source releases hold."""
    assert isinstance(tree.files, BuildDir)
    top = tree.files.children(folder, _MOST_CHILDREN)
    yield from (f"{name}/METADATA" for name in top if name.endswith(".dist-info"))
    yield "PKG-INFO"
    inner = [f"src/{name}" for name in tree.files.children(posixpath.join(folder, "src"), _MOST_CHILDREN)]
    yield from (f"{name}/requires.txt" for name in (*top, *inner) if name.endswith(".egg-info"))
