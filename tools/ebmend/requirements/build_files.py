"""Compare what a generic easyblock will run with the files of the patched sources. None of those is run."""

import contextlib
import itertools
import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from ebmend import cache, fs
from ebmend.errors import EbmendError
from ebmend.patch.tree import Tree
from ebmend.recipe.model import Part
from ebmend.requirements.build_plan import (
    BUILD_DIR,
    MAKEFILES,
    START_DIR,
    BuildPlan,
    EntryPoint,
    as_written,
    build_plans,
)
from ebmend.requirements.commands import SedCommand
from ebmend.series.check import SeriesChecker
from ebmend.series.unpacked import UnpackedSources
from ebmend.sources import digests
from ebmend.sources.build_dir import BuildDir
from ebmend.wording import closest

AUTOTOOLS_FILES = ("configure.ac", "configure.in", "autogen.sh")
_PROJECT_FILES = ("CMakeLists.txt", "meson.build")
_OTHER_PREFIX = {"with": "enable", "without": "disable", "enable": "with", "disable": "without"}
_MOST_CHILDREN = 1000
_MOST_FAULTS = 100
_LONGEST_LIST = 100_000
_LARGEST = 4 * fs.MIB


class BuildFault(NamedTuple):
    """Something that the build will ask of the sources in vain."""

    kind: Literal["start_dir", "configure", "cmake", "meson", "make", "sed", "feature"]
    """What asks for it: eb as it enters the sources, an entry point's tool, a `sed`, or an option of `configure`."""
    name: str
    """The path or the option that the sources lack."""
    parameter: str
    instead: str | None = None
    """The path or the option that they have in its place."""


class _Sources(NamedTuple):
    tree: Tree
    start: str
    is_exact: bool
    """False if a folder stands in for an archive, whose top folder may have another name."""

    def locate(self, folder: str, name: str = "") -> str | None:
        """Where a path of a plan leads in the tree. None if that is outside."""
        path = posixpath.join(folder, name) + "/"
        if path.startswith(START_DIR):
            inner = path.removeprefix(START_DIR).strip("/")
            return self.tree.resolve(inner, self.start, follow=True, confine=not self.is_exact)
        if path.startswith(BUILD_DIR) and self.is_exact:
            return self.tree.resolve(path.removeprefix(BUILD_DIR).strip("/"), follow=True)
        return None

    def lacks(self, folder: str, name: str) -> bool:
        return (path := self.locate(folder, name)) is not None and not self.tree.kind(path)

    def has(self, folder: str, name: str) -> bool:
        return self.tree.kind(self.locate(folder, name) or "") == "file"

    def read(self, folder: str, name: str) -> bytes:
        return self.tree.read(self.locate(folder, name) or "") if self.has(folder, name) else b""


def build_faults(checker: SeriesChecker, part: Part) -> list[BuildFault]:
    """Empty if a source is not on this machine or cannot be read, or if a patch does not apply."""
    plans = list(build_plans(part, checker.recipe)) if (archives := _archives(checker, part)) else []
    if not any(plan.entry or part.text("start_dir") or any(sed.is_fatal for sed in plan.seds) for plan in plans):
        return []
    fetcher, main = checker.fetcher, checker.recipe.main
    files = [*archives, *filter(None, (fetcher.finder.find(part, entry) for entry in part.patches))]
    try:
        stamps = [digests.stamp_of(path) for path in files if not path.is_dir()]
        layout = (part.kind, part.text("start_dir"), main.text("unpack_options"), part.options.get("buildininstalldir"))
        key = fs.key_of((cache.code_version("requirements"), files, stamps, part.files, layout, plans))
        entry = cache.REQUIREMENTS.entry(fetcher.settings.cache_dir, f"{key}.json")
        if (known := cache.load(entry)) is not None:
            return [BuildFault(*fields) for fields in known]
        with _patched(checker, part, ["configure"]) as sources:
            found = _faults(part, plans, sources) if sources else iter(())
            faults = list(dict.fromkeys(itertools.islice(found, _MOST_FAULTS)))
    except EbmendError:
        return []
    if sources and len(stamps) == len(files) and all(is_settled for _, is_settled in stamps):
        cache.REQUIREMENTS.save(entry, faults)
    return faults


def seds_by_effect(checker: SeriesChecker, part: Part) -> dict[SedCommand, bool]:
    """Whether each `sed` changes the patched sources, if that is known. One that `build_faults` has is left out."""
    from ebmend.requirements.sed import run_seds

    plan = next((plan for plan in build_plans(part, checker.recipe) if plan.seds), None)
    if not plan or not _archives(checker, part):
        return {}
    folder, files = plan.folder, [file for sed in plan.seds for file in sed.files]
    with contextlib.suppress(EbmendError), _patched(checker, part, files) as sources:
        if sources:
            contents = {file: sources.read(folder, file) for file in files}
            readable = [sed for sed in plan.seds if all(0 < len(contents[file]) <= _LARGEST for file in sed.files)]
            tried = {sed._replace(text=""): sed for sed in readable}  # so that one with a template can be idle too
            outcome = run_seds(list(tried), lambda file: contents[file].decode(errors="replace"))
            gone = (sed for sed in plan.seds if not sed.is_fatal and all(sources.lacks(folder, f) for f in sed.files))
            effects = {sed: run not in outcome.idle for run, sed in tried.items() if run not in outcome.failed}
            return dict.fromkeys(gone, False) | effects
    return {}


def _archives(checker: SeriesChecker, part: Part) -> list[Path]:
    """All of the part's sources, or none if one is not here."""
    found = [checker.obtain(part, source, download=False) for source in part.sources]
    paths = [one.path for one in found if one.path and not one.mismatch]
    return paths if len(paths) == len(found) else []


@contextlib.contextmanager
def _patched(checker: SeriesChecker, part: Part, wanted: Sequence[str]) -> Iterator[_Sources | None]:
    """`wanted` are the files that will be read."""
    items = [checker.load(part, entry) for entry in part.patches if not entry.is_post_install]
    names = {*wanted, *(name for item in items if item.file for name in item.file.patch.file_names)}
    with contextlib.ExitStack() as stack:
        unpacked = UnpackedSources(names, checker.fetcher.settings, checker.fetcher.progress, stack)
        checker.lay_out([part], unpacked)
        is_exact = not any(path.is_dir() for path in _archives(checker, part))
        results = (item.settled or checker.try_item(item, unpacked) for item in items)
        applies = not unpacked.gaps and all(result.applied for result in results)
        start = unpacked.place(part, checker.recipe.main, "%(start_dir)s")
        if not applies or start is None or "%(" in start:
            yield None
        else:  # the folder of a component may come from another one's sources
            is_known = unpacked.tree.kind(start) or (is_exact and part.kind == "main")
            yield _Sources(unpacked.tree, start, is_exact) if is_known else None


def _faults(part: Part, plans: Sequence[BuildPlan], sources: _Sources) -> Iterator[BuildFault]:
    if not sources.tree.kind(sources.start):
        yield BuildFault("start_dir", part.text("start_dir"), "start_dir")
        return
    for folder, seds, entry, features in plans:
        edited = list[str]()
        for sed in seds:
            for file in sed.files if sed.is_fatal else ():
                # With `-i.orig`, an earlier one has left a copy.
                if sources.lacks(folder, file) and not file.startswith(tuple(edited)):
                    instead = f"%(start_dir)s/{file}" if sources.has(START_DIR, file) else None
                    yield BuildFault("sed", _shown(file), sed.option, instead)
            edited += sed.files
        if entry and all(sources.lacks(entry.folder, name) for name in entry.names):
            name = _shown(posixpath.join(entry.folder, entry.names[0]))
            yield BuildFault(entry.tool, name, "easyblock", next(_alternatives(entry, sources), None))
        elif entry and features:
            yield from _unknown_features(features, sources.read(entry.folder, "configure"))


def _shown(path: str) -> str:
    return posixpath.normpath(as_written(path.removeprefix(START_DIR)))


def _alternatives(entry: EntryPoint, sources: _Sources) -> Iterator[str]:
    """The files that a build could start from, the likeliest first."""
    others = (*AUTOTOOLS_FILES, *_PROJECT_FILES) if entry.tool == "configure" else (*_PROJECT_FILES, *AUTOTOOLS_FILES)
    yield from (name for name in (*entry.names, "configure", *others) if sources.has(START_DIR, name))
    assert isinstance(sources.tree.files, BuildDir)
    folders = sources.tree.files.children(sources.start, _MOST_CHILDREN)
    below = (f"{folder}/{name}" for folder in folders if re.fullmatch(r"[\w.+-]+", folder) for name in entry.names)
    if len(found := [path for path in below if sources.has(START_DIR, path)]) == 1:
        yield found[0]
    yield from (name for name in MAKEFILES if sources.has(START_DIR, name))


def _unknown_features(features: Sequence[str], script: bytes) -> Iterator[BuildFault]:
    """Autoconf lists the options in `ac_user_opts` since 2.62. AC_CONFIG_SUBDIRS turns their check off."""
    listed = script.partition(b"\nac_user_opts='")[2].partition(b"'")[0]
    warns = b"WARNING: unrecognized options" in script and b"enable_option_checking=" not in script
    if not warns or not 0 < len(listed) <= _LONGEST_LIST:
        return
    known = set(re.findall(r"^(?:with|enable)_\w+$", listed.decode("ascii", "replace"), re.M))
    for feature in features:
        prefix, _, name = re.sub(r"[-+.]", "_", feature.lstrip("-")).partition("_")
        family = "with" if prefix.startswith("with") else "enable"
        if f"{family}_{name}" not in known:
            near = closest(name, {option.partition("_")[2] for option in known}, 80)
            prefix = prefix if f"{family}_{near}" in known else _OTHER_PREFIX[prefix]
            yield BuildFault("feature", feature, "configopts", near and f"--{prefix}-{near.replace('_', '-')}")
