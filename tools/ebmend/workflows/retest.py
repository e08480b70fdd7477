"""Run tests of a kept build again, as they are or with patches, and with no eb run."""

import contextlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from ebmend import fs
from ebmend.builds import interrupts
from ebmend.builds.kept import overlay
from ebmend.builds.kept.model import KeptBuild
from ebmend.builds.kept.runner import DEFAULT_TIMEOUT, WHOLE_COMMAND, KeptTests, NotRunReason, TestAttempt
from ebmend.builds.kept.store import KeptStore, NotKeptError
from ebmend.config import Settings
from ebmend.errors import EbmendError
from ebmend.history import store
from ebmend.history.database import history_file
from ebmend.history.model import RETEST, HostFacts, Run, content_of, moment
from ebmend.masking import Masker
from ebmend.progress import SILENT, Progress, optional
from ebmend.report.files import SavedReport, load_report
from ebmend.report.model import BuildRecord, RetestRecord, TestVerdict, TriedPatch, verdict_of_runs
from ebmend.series.attempt import PatchFile, load_patch
from ebmend.test_ids import TestId
from ebmend.triage.build_records import suite_and_name
from ebmend.triage.results import Evidence, TestResults, suite_key
from ebmend.wording import some_of
from ebmend.workflows.changed_patches import warn_of_changed_patches
from ebmend.workflows.retests_in_report import add_retests

MOST_REPEATS = 1000


@dataclass(frozen=True, kw_only=True)
class RetestRequest:
    """The fields mean what the arguments of `ebmend retest` do."""

    report_dir: Path
    tests: Sequence[str] = ()
    repeat: int = 1
    patches: Sequence[Path] = ()
    recipe: str | None = None
    timeout: float = DEFAULT_TIMEOUT


class RetestedTest(NamedTuple):
    """One test, over all of its runs. A run in which it was skipped does not count among `runs`."""

    id: str
    verdict: TestVerdict
    runs: int
    passed: int
    skipped: int
    recipe: str
    output: str
    """Of its last failure, or why it was not run."""
    reason: NotRunReason | None = None
    """For `not-run`: whether there is no such test, or it failed as it is marked to."""


class RetestResult(NamedTuple):
    """What `ebmend retest` prints."""

    tests: tuple[RetestedTest, ...]

    @property
    def exit_code(self) -> int:
        return int(any(test.verdict != "passes" for test in self.tests))


class ChosenBuild(NamedTuple):
    """A build of the report, with the tests that are to run in it."""

    build: BuildRecord
    kept: KeptBuild
    tests: list[TestId]


def run(request: RetestRequest, progress: Progress = SILENT) -> RetestResult:
    """Run the tests, and record them in the history and the report. The build is left as it was in any case."""
    if not 1 <= request.repeat <= MOST_REPEATS:
        raise EbmendError(f"tests cannot be run {request.repeat} times", f"give a number from 1 to {MOST_REPEATS:,}")
    masker, data_dir = Masker(os.environ), Settings.load().data_dir
    saved, kept_store = load_report(request.report_dir, masker), KeptStore(data_dir)
    patches, results = [*map(load_patch, request.patches)], list[RetestedTest]()
    for build, kept, tests in choose_builds(saved, request, kept_store):
        rounds = []
        warn_of_changed_patches(saved.report, build, kept, request.patches, progress)
        with contextlib.ExitStack() as stack:
            runner = _open(kept_store, kept, patches, request.timeout, progress, stack)
            for _ in range(request.repeat if tests else 0):
                rounds.append(attempts := _under_asked_ids(runner.run(tests), tests, masker))
                with optional("the results are not in the history", progress):
                    _record(history_file(data_dir), saved, build, patches, attempts)
        results += (retested := _verdicts(build.recipe, rounds))
        with optional("the results are not in the report", progress):
            add_retests(request.report_dir, build, _records(retested, patches, masker), masker, progress)
    return RetestResult(tuple(results))


def open_shell(request: RetestRequest, progress: Progress = SILENT) -> int:
    """Give the user a shell in the test environment, with the patches applied until it ends."""
    saved, kept_store = load_report(request.report_dir), KeptStore(Settings.load().data_dir)
    chosen = choose_builds(saved, request, kept_store, needs_tests=False)
    if len(chosen) > 1:
        names = some_of([one.build.recipe for one in chosen])
        raise EbmendError(f"the report has several kept builds: {names}", "choose one with --recipe")
    warn_of_changed_patches(saved.report, chosen[0].build, chosen[0].kept, request.patches, progress)
    with contextlib.ExitStack() as stack:
        runner = _open(kept_store, chosen[0].kept, [*map(load_patch, request.patches)], 0, progress, stack)
        progress.notice(f"the test command was: {runner.command_line}")
        return runner.open_shell()


def choose_builds(
    saved: SavedReport,
    request: RetestRequest,
    kept_store: KeptStore,
    *,
    on_any_host: bool = False,
    needs_tests: bool = True,
) -> list[ChosenBuild]:
    """The builds of the report that the request is about. Raises NotKeptError if one of them cannot be used."""
    builds = [build for build in saved.report.builds if build.was_attempted]
    if request.recipe and not (builds := [b for b in builds if b.recipe == Path(request.recipe).name]):
        names = some_of([build.recipe for build in saved.report.builds])
        raise EbmendError(f"{saved.folder} has no build of {request.recipe}", f"it has {names}")
    if not builds:
        raise NotKeptError(f"nothing was built in {saved.folder}", "`ebmend build -- --rebuild` builds again")
    failing = [build for build in builds if build.failed_tests or _failed_in_tests(build)]
    if request.tests:
        failing = [build for build in failing if any(_failed_as(build, name) for name in request.tests)] or failing
    builds = failing or [build for build in builds if build.kept_build] or builds[-1:]
    if (request.patches or len(request.tests) > 1) and len(builds) > 1:
        names = some_of([build.recipe for build in builds])
        raise EbmendError(f"that fits several builds: {names}", "choose one with --recipe")
    chosen = []
    for build in builds:
        kept = kept_store.of_build(build, on_any_host=on_any_host)
        tests = [test for name in request.tests for test in _failed_as(build, name) or [kept.test_id(name)]]
        chosen.append(ChosenBuild(build, kept, tests or (_failed_tests(build, kept) if needs_tests else [])))
    return chosen


def _failed_in_tests(build: BuildRecord) -> bool:
    return (
        build.failed_step == "test" or build.status == "tests-ignored" or bool(build.quit_suites and build.kept_build)
    )


def _failed_as(build: BuildRecord, name: str) -> list[TestId]:
    """The report's ids of the failed tests that a user's name stands for. They say in which file each ran."""
    typed = TestId(name)
    same = (TestId(test) for test in (*build.failed_tests, *build.flaky_tests))
    return [test for test in same if test == name or (not typed.file and typed.is_same_test(test))]


def _failed_tests(build: BuildRecord, kept: KeptBuild) -> list[TestId]:
    """With the whole of each suite that died before it could name a test."""
    tests = [TestId(test) for test in build.failed_tests]
    if kept.runner in ("pytorch", "pytest", "unittest"):
        named = {suite_key(test.file) for test in tests}
        tests += [TestId.of(f"{suite}.py", "", "") for suite in build.dead_files if suite not in named]
    if tests or (build.status == "success" and not build.causes):
        return tests
    if kept.runner == "pytorch":  # its whole command takes hours
        resume = ", or go on with `ebmend build --resume`" if build.status == "interrupted" else ""
        hint = f"name the tests or test files to run{resume}"
        raise EbmendError(f"the report names no failed test of {build.recipe}", hint)
    return [WHOLE_COMMAND]


def _open(
    kept_store: KeptStore,
    kept: KeptBuild,
    patches: Sequence[PatchFile],
    timeout: float,
    progress: Progress,
    stack: contextlib.ExitStack,
) -> KeptTests:
    stack.enter_context(interrupts.as_keyboard_interrupt())
    stack.enter_context(kept_store.using(kept, progress))
    runner, tree = KeptTests(kept, progress, timeout), overlay.build_tree(kept)
    for file in patches:
        tree = overlay.patched(kept, tree, file.path.name, file.patch)
    stack.enter_context(overlay.applied(kept, tree, kept_store.folder(kept.id)))
    return runner


def _under_asked_ids(attempts: Sequence[TestAttempt], tests: Sequence[TestId], masker: Masker) -> list[TestAttempt]:
    """An id that stands for one test stays as the report or the user spelled it."""
    count = [sum(place in attempt.asked for attempt in attempts) for place in range(len(tests))]
    named = []
    for attempt in sorted(attempts, key=lambda attempt: attempt.asked):
        own = [tests[place] for place in attempt.asked if count[place] == 1 and tests[place].name and tests[place].file]
        named.append(
            attempt._replace(
                test=TestId(masker.text(next(iter(own), attempt.test))), output=masker.text(attempt.output)
            )
        )
    return named


def _verdicts(recipe: str, rounds: Sequence[Sequence[TestAttempt]]) -> list[RetestedTest]:
    by_test: dict[str, list[TestAttempt]] = {}
    for attempt in (attempt for attempts in rounds for attempt in attempts):
        by_test.setdefault(str(attempt.test), []).append(attempt)
    results = []
    for test, attempts in by_test.items():
        states = [attempt.state for attempt in attempts]
        passed, failed = states.count("passed"), states.count("failed")
        verdict = verdict_of_runs(passed + failed, passed)
        output = next((attempt.output for attempt in reversed(attempts) if attempt.output), "")
        runs, reason = passed + failed, attempts[-1].reason if verdict == "not-run" else None
        results.append(RetestedTest(test, verdict, runs, passed, states.count("skipped"), recipe, output, reason))
    return results


def _records(tests: Sequence[RetestedTest], patches: Sequence[PatchFile], masker: Masker) -> list[RetestRecord]:
    """A name that matched no test is left out."""
    tried = tuple(TriedPatch(masker.text(patch.path.name), patch.sha256) for patch in patches)
    return [
        RetestRecord(test=test.id, patches=tried, runs=test.runs, passed=test.passed, skipped=test.skipped)
        for test in tests
        if test.runs or test.skipped
    ]


def _record(
    history: Path, saved: SavedReport, build: BuildRecord, patches: Sequence[PatchFile], attempts: Sequence[TestAttempt]
) -> None:
    """With a patch it is a run of other content, so that a test which the patch mends is not taken for flaky."""
    results = TestResults()
    for attempt in attempts:
        test, state = attempt.test, attempt.state
        if test == WHOLE_COMMAND or state == "not-run":
            continue
        prefix, name = suite_and_name(test)
        if state == "failed":
            excerpt = "\n".join(attempt.output.splitlines()[-40:])
            results.fail(prefix, name, "failed", Evidence("test", attempt.headline[:300], excerpt=excerpt))
        else:
            results.suite(prefix).add(state, [name])
    if not results.suites:
        return
    digests = [*(patch.sha256 for patch in build.patches), *(patch.sha256 for patch in patches)]
    run = Run(
        key=fs.key_of(RETEST, os.urandom(16)),
        recipe=build.recipe,
        content=content_of(build.sha256, digests),
        host=os.uname().nodename,
        started=moment(datetime.now(UTC)),
        status=RETEST,
        facts=HostFacts.of(saved.report.host),
        totals=results.totals(),
        causes=(),
        source=Masker(os.environ).text(os.path.abspath(saved.folder)),
        is_partial=True,
    )
    store.record(history, run, results)
