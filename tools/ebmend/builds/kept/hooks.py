"""What eb's hooks are told about keeping and resuming a build, and what becomes of their notes afterwards."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from ebmend.builds.kept import pytorch, store
from ebmend.builds.kept.glance import RECORD_NAME
from ebmend.builds.kept.model import KeptBuild
from ebmend.errors import EbmendError, describe
from ebmend.progress import Progress
from ebmend.report.files import SavedReport
from ebmend.report.model import BuildRecord
from ebmend.test_ids import TestId


class Resumption(NamedTuple):
    """A kept build to go on with."""

    kept: KeptBuild
    report_dir: str
    open_files: Sequence[str] | None
    """The test files that are not known to have passed. None to run all."""

    @property
    def has_open_failures(self) -> bool:
        """Whether tests have failed or were cut short, in the kept build or in one that it resumed."""
        if self.open_files is not None:
            return bool(self.open_files)
        command = self.kept.test_command
        return bool(command.exit_code != 0 or command.failed_files if command else self.kept.has_open_failures)


def _open_files(kept: KeptBuild, build: BuildRecord) -> Sequence[str] | None:
    of_build, of_retests = _open_in_build(kept, build), _failed_in_retests(kept, build)
    return None if of_build is None or of_retests is None else sorted({*of_build, *of_retests})


def _failed_in_retests(kept: KeptBuild, build: BuildRecord) -> set[str] | None:
    """The files with a test that has failed in any retest. None if the file of such a test is not known."""
    tests = [kept.test_id(retest.test) for retest in build.retests or () if retest.passed < retest.runs]
    if kept.runner != "pytorch":
        return None if any(not test.file for test in tests) else {test.file for test in tests}
    suites = pytorch.by_suite(kept, tests, ())
    if len({place for group in suites.values() for place in group}) < len(tests):
        return None
    return {file for file in kept.test_files if file in suites}  # a retest can also run one that the recipe leaves out


def _open_in_build(kept: KeptBuild, build: BuildRecord) -> Sequence[str] | None:
    command = kept.test_command
    if not command or not command.ran_to_the_end:
        return kept.open_files
    if not build.totals or build.totals.failed + build.totals.errors > len(build.failed_tests):
        return None
    files = {TestId(test).file for test in build.failed_tests}
    if command.failed_files:  # an id may name the file that defines a test, which run_test.py does not know
        files.update(f"{suite}.py" for suite in build.dead_suites)
        files = files.intersection(kept.test_files).union(command.failed_files)
    elif "" in files or build.dead_suites or (command.runner == "pytorch" and files):
        return None
    has_failed = command.exit_code or build.failed_step == "test" or build.status == "tests-ignored"
    return sorted(files) if files or not has_failed else None


@dataclass(frozen=True, kw_only=True)
class Keeping:
    """How the builds of one request are kept."""

    store: store.KeptStore
    report_dir: Path
    keep_all: bool = False
    """Keep the recipes that were named, also if they succeed."""
    resumptions: Mapping[Path, Resumption] = field(default_factory=dict)
    """By recipe."""

    def hook_settings(self, recipe: Path, name: str | None, *, is_dry_run: bool = False) -> dict[str, Any]:
        """The settings for eb/inside/keeper.py. `name` is the software's name, if the recipe could be read.

        In a dry run, eb stops as soon as it knows whether the build can be resumed.
        """
        settings = {
            "root": str(self.store.root),
            "recipe": os.path.realpath(recipe),
            "name": name,
            "keep": self.keep_all,
        }
        if not (resumption := self.resumptions.get(recipe)):
            return settings
        kept = resumption.kept
        resume = {
            "record": str(self.store.folder(kept.id) / RECORD_NAME),
            "marker": kept.marker,
            "aside": kept.aside,
            "runner": kept.runner,
            "open_files": resumption.open_files,
            "has_open_failures": resumption.has_open_failures,
            "is_dry_run": is_dry_run,
        }
        return settings | {"resume": resume}

    @contextlib.contextmanager
    def building(self, recipe: Path, progress: Progress) -> Iterator[None]:
        """Hold the kept build that the recipe resumes, if any. It is dropped once the new build has its folder."""
        if not (resumption := self.resumptions.get(recipe)):
            yield
            return
        with self.store.using(kept := resumption.kept, progress):
            try:
                yield
            finally:
                store.move_back(kept)
                if not store.is_present(kept):
                    self.store.forget(kept.id, kept)

    def prune(self, builds: Iterable[BuildRecord], progress: Progress) -> None:
        """Remove the oldest kept builds that are past the limit, but none of these."""
        with contextlib.suppress(OSError):
            self.store.prune({build.kept_build for build in builds if build.kept_build}, progress)

    def settle(self, recipe: Path, record: BuildRecord, links: Mapping[str, str], progress: Progress) -> BuildRecord:
        """Keep a build that has just ended, or drop the hooks' notes on it. No fault here may cost its report."""
        resumption = self.resumptions.get(recipe)
        if resumption and record.resumed_from is not None:
            record = replace(record, resumed_from=resumption.report_dir)
            links = {**resumption.kept.links, **links}
            successor = store.Successor(record.kept_build or "", os.path.abspath(self.report_dir))
            self.store.note_successor(resumption.kept.id, successor)
        elif resumption and record.recipe == recipe.name and record.status in ("failed", "interrupted"):
            record = replace(
                record, notes=(*record.notes, f"the build of {resumption.report_dir} can still be resumed")
            )
        if not record.kept_build:
            return record
        is_stopped = record.status == "nothing-built" and (self.keep_all or bool(record.resumed_from))  # as by --stop
        wanted = is_stopped or record.status in ("failed", "interrupted", "tests-ignored")
        try:
            if self.store.adopt(record.kept_build, record.recipe, self.report_dir, links, wanted=wanted):
                return record
        except (EbmendError, OSError, ValueError, LookupError, TypeError) as error:
            progress.warning(
                f"{record.recipe} could not be kept: {describe(error) if isinstance(error, OSError) else error}"
            )
        return replace(record, kept_build=None)


def find_resumptions(
    kept_store: store.KeptStore, saved: SavedReport, recipes: Sequence[Path], *, all_tests: bool, on_any_host: bool
) -> tuple[dict[Path, Resumption], list[str]]:
    """The kept build of each recipe in a report, and why the other recipes have none. Raises if none has one."""
    found, refusals = {}, list[store.NotKeptError]()
    builds = [build for build in saved.report.builds if build.was_attempted or build.kept_build]
    for recipe in recipes:
        same = [build for build in builds if build.recipe == recipe.name]
        # Another version or toolchain of the same software is refused later, with the reason.
        alike = [build for build in builds if build.recipe.partition("-")[0] == recipe.name.partition("-")[0]]
        try:
            if not (build := next(iter(same or (alike if len(recipes) == 1 else [])), None)):
                raise store.NotKeptError(f"{saved.folder} has no build of {recipe.name}", "build it without --resume")
            kept = kept_store.of_build(build, on_any_host=on_any_host)
            found[recipe] = Resumption(
                kept, os.path.abspath(saved.folder), None if all_tests else _open_files(kept, build)
            )
        except store.BuildGoneError as error:
            refusals.append(store.NotKeptError(error.message, "leave out --resume, to build it from the start"))
        except store.NotKeptError as error:
            refusals.append(error)
    if not found:
        raise refusals[0]
    return found, [f"{error.message}, so it is built from the start" for error in refusals]
