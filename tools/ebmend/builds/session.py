"""Build several recipes: each after those it depends on, and on past any that fails."""

import contextlib
import glob
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ebmend import fs
from ebmend.builds.command import UNQUOTED, Launcher, check_options, is_shell_safe, path_options
from ebmend.builds.interrupts import Interrupts
from ebmend.builds.kept.hooks import Keeping
from ebmend.builds.result import BuildResult, new_record, skipped_for, with_check
from ebmend.builds.run import EbRun
from ebmend.builds.shards import Sharding
from ebmend.collection.graph import DependencyGraph, spelled
from ebmend.collection.robot import Collection
from ebmend.config import Settings
from ebmend.eb.info import EasyBuildInfo, site_with
from ebmend.eb.modules import find_modules_tool
from ebmend.errors import EbmendError
from ebmend.lint.check import check_recipe
from ebmend.lint.result import CheckResult
from ebmend.progress import SILENT, Progress
from ebmend.recipe.model import Recipe
from ebmend.recipe.read import read_recipe
from ebmend.recipe.search import FileFinder
from ebmend.report.model import BuildRequest, BuildStatus, PullRequestRecord
from ebmend.series.scope import CheckScope
from ebmend.sources.obtain import Fetcher
from ebmend.sources.pypi import PackageFile

_MOST_CHAINS = 10


@dataclass(frozen=True, slots=True)
class BuildInputs:
    """A build request whose recipes have been found, and whose pull requests have been staged."""

    recipes: Sequence[Path]
    options: Sequence[str] = ()
    """For eb."""
    stall_after: float = 1800
    pull_requests: Sequence[PullRequestRecord] = ()
    """What the report says of the pull requests that the recipes and easyblocks came from."""
    easyblocks: Sequence[Path] = ()
    """To use in place of the installed ones."""
    stored_request: BuildRequest | None = None
    """As the report is to have it: masked and sealed."""
    keeping: Keeping | None = None
    sharding: Sharding | None = None
    own_options: Mapping[Path, Sequence[str]] = field(default_factory=dict)
    """For eb, from the entries of easystack files. They come last."""


class BuildSession:
    """Checks and builds the recipes of one request."""

    def __init__(self, inputs: BuildInputs, eb_info: EasyBuildInfo, settings: Settings, progress: Progress) -> None:
        """Find out all that could keep eb from starting, before anything is written."""
        check_options([*inputs.options, *(option for own in inputs.own_options.values() for option in own)])
        site = site_with(eb_info.program, [*path_options(settings), *inputs.options])
        if not is_shell_safe(site.install_path):
            progress.warning(f"{UNQUOTED}, so a build may fail, or install files outside {site.install_path}")
        self.inputs = inputs
        self.eb_info = eb_info._replace(site=site)
        self.settings = settings
        self.progress = progress
        self.modules = find_modules_tool(site, settings, progress)
        with Collection.around(inputs.recipes, self.eb_info, settings, progress) as collection:
            self._needs = collection.needs_among(inputs.recipes)
            self._graph = DependencyGraph(collection)
        self.order = self._ordered()
        self._checked: dict[Path, CheckResult] = {}
        self._placeholders: dict[tuple[Path, BuildStatus], BuildResult] = {}

    def needs(self, path: Path) -> list[Path]:
        """The other recipes of the request that this one depends on."""
        return self._needs[path]

    def _ordered(self) -> list[Path]:
        """As they were named, but each after what it needs. In a cycle, eb will say what is wrong."""
        seen: set[Path] = set()
        order = []
        pending = [(path, False) for path in reversed(self.inputs.recipes)]
        while pending:
            path, is_ready = pending.pop()
            if is_ready:
                order.append(path)
            elif path not in seen:
                seen.add(path)
                pending += [(path, True), *((needed, False) for needed in reversed(self.needs(path)))]
        return order

    def check(self) -> Iterator[CheckResult]:
        """Try each recipe's patches, and fetch the sources that eb might not get by itself."""
        included = [
            *(glob.escape(str(path)) for path in self.inputs.easyblocks),
            *self.eb_info.site.included_easyblocks,
        ]
        eb_info = self.eb_info._replace(site=self.eb_info.site._replace(included_easyblocks=included))
        for path in self.order:
            try:
                checked = check_recipe(path, eb_info, self.settings, CheckScope(post_install=False), self.progress)
                if checked.readable and not self.settings.offline:
                    self._fetch_python_sources(read_recipe(path, self.eb_info.vocabulary))
            except Exception as error:  # nothing that goes wrong here may keep eb from building
                self.progress.warning(f"{path.name} could not be checked: {error}")
                continue
            self._checked[path] = checked
            yield checked

    def _fetch_python_sources(self, recipe: Recipe) -> None:
        """eb knows nothing of the index that pip is configured for."""
        fetcher = Fetcher(FileFinder(recipe, self.eb_info.site, self.settings), self.settings, self.progress)
        for part in recipe.parts:
            for source in part.sources:
                if any(map(PackageFile.at, source.urls)) and not fetcher.obtain(part, source).path:
                    return  # the rest would fail as slowly; eb will report it

    def run(self, work: Path, interrupts: Interrupts) -> Iterator[list[BuildResult]]:
        """After each recipe, yield all builds as they would stand if nothing more happened."""
        done: list[BuildResult] = []
        broken: set[Path] = set()
        with tempfile.TemporaryDirectory(prefix="ebmend-") as scratch:
            for number, path in enumerate(self.order):
                yield [*done, *self._unfinished(number, done)]
                if interrupts.count:
                    return
                sha256 = _digest(path)
                if failed := [needed for needed in self.needs(path) if needed in broken]:
                    builds = [skipped_for(path, failed)]
                else:
                    others = {other for other in broken if not _is_same(other, path)}
                    launcher = self._launcher(path, Path(scratch))
                    builds = self._run_eb(launcher, path, work / str(number), interrupts, others)
                for build in builds:
                    if build.record.status in ("failed", "skipped"):
                        broken |= {path, build.path}
                    is_named = build.path == path
                    record = with_check(build.record, self._checked.get(path)) if is_named else build.record
                    record = replace(record, sha256=sha256 if is_named else _digest(build.path))
                    if is_named and record.status == "failed" and not record.steps:
                        record = replace(record, notes=(*record.notes, *self._unresolvable(path, record.error or "")))
                    done.append(replace(build, record=record))
            yield done  # the last build's files are in the scratch folder

    def require_resumable(self, keeping: Keeping, interrupts: Interrupts) -> None:
        """Raise if eb would refuse to go on in one of the kept builds. It is started, but builds nothing."""
        for path, resumption in keeping.resumptions.items():
            self.progress.status(f"asking eb whether the build of {path.name} can be resumed")
            with tempfile.TemporaryDirectory(prefix="ebmend-") as scratch, keeping.building(path, self.progress):
                keeping.store.require_writable(resumption.kept)
                settings = keeping.hook_settings(path, self._name(path), is_dry_run=True)
                launcher = self._launcher(path, Path(scratch))._replace(kept=settings)
                EbRun(launcher, path, Path(scratch, "dry-run"), SILENT, stall_after=0).run(interrupts)
            if interrupts.count:
                raise KeyboardInterrupt
        self.progress.status(None)

    def _launcher(self, path: Path, scratch: Path) -> Launcher:
        inputs, site = self.inputs, self.eb_info.site
        options = [*inputs.options, *inputs.own_options.get(path, ())]
        if inputs.keeping and path in inputs.keeping.resumptions:  # one with tolerated failures is installed
            options.append("--rebuild")
        return Launcher(
            self.eb_info, self.settings, site, options, self.modules, self.order, scratch, inputs.easyblocks
        )

    def _name(self, path: Path) -> str | None:
        with contextlib.suppress(EbmendError):
            return read_recipe(path, self.eb_info.vocabulary).name
        return None

    def _unresolvable(self, path: Path, error: str) -> Iterator[str]:
        """eb names a missing dependency, but not what needs it. A module may stand in for one that it does not name."""
        if recipe := self._graph.collection.at(path):
            if cycle := self._graph.cycle(recipe):
                yield f"the dependencies form a cycle: {spelled(cycle)}"
            missing = [found for found in self._graph.missing(recipe) if f"{found.dependency.name}/" in error]
            for chain, dependency in missing[:_MOST_CHAINS]:
                yield f"no recipe provides {dependency}, which is needed by {spelled(chain)}"

    def _run_eb(
        self, launcher: Launcher, path: Path, folder: Path, interrupts: Interrupts, broken: set[Path]
    ) -> list[BuildResult]:
        keeping, sharding = self.inputs.keeping, self.inputs.sharding
        if not keeping:
            return EbRun(launcher, path, folder, self.progress, self.inputs.stall_after).run(interrupts, broken)
        settings = keeping.hook_settings(path, self._name(path))
        settings["shards"] = sharding and sharding.hook_settings(folder / "shards")
        with keeping.building(path, self.progress):
            run = EbRun(launcher._replace(kept=settings), path, folder, self.progress, self.inputs.stall_after)
            builds = run.run(interrupts, broken)
            return [
                replace(build, record=keeping.settle(path, build.record, launcher.links(), self.progress))
                for build in builds
            ]

    def _unfinished(self, number: int, done: Sequence[BuildResult]) -> list[BuildResult]:
        stopped = any(build.record.status == "interrupted" for build in done)
        unfinished = []
        for later, path in enumerate(self.order[number:]):
            status: BuildStatus = "skipped" if later or stopped else "interrupted"
            if (path, status) not in self._placeholders:
                record = new_record(path, status, "ebmend was stopped before this was built")
                self._placeholders[path, status] = BuildResult(path, with_check(record, self._checked.get(path)))
            unfinished.append(self._placeholders[path, status])
        return unfinished


def _is_same(one: Path, other: Path) -> bool:
    return os.path.realpath(one) == os.path.realpath(other)


def _digest(path: Path) -> str | None:
    """A recipe may be gone by the time its turn comes, which is for eb to report."""
    try:
        return fs.digest(path)
    except OSError:
        return None
