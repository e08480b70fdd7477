"""The report and its parts, as frozen values. report.schema.json describes the same fields as JSON."""

import functools
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from ebmend import __version__
from ebmend.report.codec import OMIT_NONE, JsonRecord, to_json

FORMAT_VERSION = 1

BuildStatus = Literal["success", "tests-ignored", "nothing-built", "failed", "interrupted", "skipped"]
TestVerdict = Literal["passes", "fails", "flaky", "not-run"]
_WORST_FIRST: tuple[BuildStatus, ...] = ("interrupted", "failed", "tests-ignored", "success")


class Cause(NamedTuple):
    """One reason why a run failed."""

    kind: str
    """One of `triage.model.KINDS`."""
    headline: str
    """The most informative line, at most 300 characters long."""
    path: str | None
    line: int | None
    """Where that was found, counted from 1."""
    tests: tuple[str, ...] = ()
    """The ids of the tests that it failed."""
    excerpt: str = ""
    """The lines around the headline."""
    remedy: str | None = None
    rerun: str | None = None
    """The command that runs the first of its tests again."""
    signature: str | None = None
    """The name of the signature that recognised it."""
    occurrences: int = 1
    """How often it was seen, with whatever paths, addresses and numbers."""
    step: str | None = None
    """EasyBuild's step in which it happened, if the log shows that."""
    part: str | None = None
    """The extension or component that was being installed."""

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"tests": list(self.tests)}


class Totals(NamedTuple):
    """The tests of a run, counted."""

    tests: int = 0
    """Distinct tests: the sum of the next five."""
    passed: int = 0
    failed: int = 0
    errors: int = 0
    skipped: int = 0
    flaky: int = 0
    runs: int = 0
    """Attempts."""
    files: int = 0
    """Logs and JUnit files that were read."""
    suites: int = 0
    seconds: float = 0
    """As the test runners state them."""


@dataclass(frozen=True)
class BuildStep(JsonRecord):
    """One of EasyBuild's steps, and how long it took."""

    name: str
    seconds: float


class Stall(NamedTuple):
    """The longest time for which a step printed nothing."""

    step: str | None
    seconds: float
    tests: tuple[str, ...] = ()
    """Those that were running."""


class WeakenedTest(NamedTuple):
    """A test that a patch skips or loosens."""

    test: str
    effect: str


@dataclass(frozen=True, kw_only=True)
class NearestRecord(JsonRecord):
    """The place in a file that is most like what a failed hunk expects."""

    line: int | None = None
    similarity: int | None = None
    differences: tuple[str, ...] = ()
    remark: str | None = None


@dataclass(frozen=True, kw_only=True)
class HunkRecord(JsonRecord):
    """Where one hunk went, as in `patch.result.HunkResult`. The format requires none of these fields."""

    file: str | None = None
    number: int | None = None
    status: str | None = None
    line: int | None = None
    offset: int = 0
    fuzz: int = 0
    patch_line: int | None = None
    nearest: NearestRecord | None = None


@dataclass(frozen=True, kw_only=True)
class ProblemRecord(JsonRecord):
    """Why a patch does not apply, other than a hunk that does not fit."""

    message: str = ""
    hint: str | None = None
    line: int | None = None


@dataclass(frozen=True, kw_only=True)
class PatchRecord(JsonRecord):
    """A patch of a recipe, with the verdict of the check that came before the build."""

    name: str
    part: str | None
    verdict: str
    level: int | None
    fuzz: int
    sha256: str | None
    description: str | None = None
    weakened_tests: tuple[WeakenedTest, ...] = ()
    hunks: tuple[HunkRecord, ...] = ()
    problems: tuple[ProblemRecord, ...] = ()


@dataclass(frozen=True, kw_only=True)
class FindingRecord(JsonRecord):
    """What lint found in a recipe before the build."""

    path: str
    line: int
    rule: str
    severity: str
    message: str


@dataclass(frozen=True, kw_only=True)
class JobRecord(JsonRecord):
    """The Slurm job that ran a build."""

    id: str | None = None
    node: str | None = None
    ending: str | None = None


@dataclass(frozen=True, kw_only=True)
class ShardRecord(JsonRecord):
    """A part of a build's test files, which one Slurm job ran."""

    number: int
    files: tuple[str, ...]
    job: str | None = None
    node: str | None = None
    seconds: float = 0
    lost: str | None = None
    """Why its results are not known."""


class TriedPatch(NamedTuple):
    """A patch that a retest had on top of the build's own."""

    name: str
    sha256: str


@dataclass(frozen=True, kw_only=True)
class RetestRecord(JsonRecord):
    """All retests of one test with the same patches, added up."""

    test: str
    patches: tuple[TriedPatch, ...] = ()
    runs: int
    """A run in which it was skipped does not count."""
    passed: int
    skipped: int = 0

    @property
    def verdict(self) -> TestVerdict:
        return verdict_of_runs(self.runs, self.passed)


def verdict_of_runs(runs: int, passed: int) -> TestVerdict:
    """What it says about a test that it passed in so many of its runs."""
    return "not-run" if not runs else "fails" if not passed else "passes" if passed == runs else "flaky"


@dataclass(frozen=True, kw_only=True)
class BaselineRun(JsonRecord):
    """The earlier run that a build is compared with."""

    started: str
    host: str
    status: str
    failed_step: str | None
    cause: str | None
    tests: int
    same_content: bool | None
    """Whether the recipe and its patches are unchanged. None if that is not known."""
    is_partial: bool | None = field(default=None, metadata=OMIT_NONE)
    """True if it left tests out on purpose."""


class ChangeCounts(NamedTuple):
    """The full length of each list of tests in a comparison."""

    new_failures: int = 0
    still_failing: int = 0
    fixed: int = 0
    added: int = 0
    removed: int = 0
    not_run: int = 0
    now_skipped: int = 0


@dataclass(frozen=True, kw_only=True)
class BaselineComparison(JsonRecord):
    """How a build differs from its baseline. `added`, `removed` and `not_run` may be cut short."""

    new_failures: tuple[str, ...]
    still_failing: tuple[str, ...]
    fixed: tuple[str, ...]
    added: tuple[str, ...]
    removed: tuple[str, ...]
    not_run: tuple[str, ...]
    now_skipped: tuple[str, ...]
    deltas: Totals
    """The change in each total since the baseline."""
    counts: ChangeCounts
    new_causes: tuple[str, ...]
    """The headlines of the causes that the baseline did not have."""
    base: BaselineRun


@dataclass(frozen=True, kw_only=True)
class BuildRecord(JsonRecord):
    """The result for one recipe that was asked for, or that eb built along the way."""

    recipe: str = ""
    """The file name."""
    path: str = ""
    requested: bool | None = field(default=None, metadata=OMIT_NONE)
    """False for a dependency, and None where an old report does not say."""
    sha256: str | None = None
    module: str | None = None
    status: BuildStatus
    failed_step: str | None = None
    error: str | None = None
    """In eb's words."""
    causes: tuple[Cause, ...] = ()
    """The most important one first."""
    failed_tests: tuple[str, ...] = ()
    flaky_tests: tuple[str, ...] = ()
    dead_suites: tuple[str, ...] = ()
    quit_suites: tuple[str, ...] | None = field(default=None, metadata=OMIT_NONE)
    """The dead suites that are whole runs of pytest or unittest, in a command that exited with 0 all the same."""
    warnings: tuple[str, ...] = ()
    """Doubts about the logs and the results."""
    known_flaky: tuple[str, ...] = ()
    """The failed tests that the history shows to be flaky."""
    totals: Totals | None = None
    """None until the build has been triaged."""
    comparison: BaselineComparison | None = None
    seconds: float = 0
    steps: tuple[BuildStep, ...] = ()
    skipped_steps: tuple[str, ...] = ()
    """What eb was told to leave out: steps by their names, and `checksums`."""
    resumed_from: str | None = None
    """The report folder of the kept build that this one went on from."""
    tests_run: Literal["all", "some", "none"] | None = field(default=None, metadata=OMIT_NONE)
    """None where an old report does not say."""
    left_out_tests: tuple[str, ...] = ()
    """The suites that a resumed build did not run again."""
    shards: tuple[ShardRecord, ...] = ()
    retests: tuple[RetestRecord, ...] | None = field(default=None, metadata=OMIT_NONE)
    """What `ebmend retest` has found since. It has no bearing on the status or the verdict."""
    kept_build: str | None = None
    """The id of its kept build. That means nothing to anybody but the user who built it."""
    easyblocks: tuple[str, ...] | None = field(default=None, metadata=OMIT_NONE)
    """The files of the easyblocks that it ran, other than those of eb itself. None where an old report does not say."""
    stalls: tuple[Stall, ...] = ()
    excerpt: str | None = None
    """The end of the output of a build that did not succeed."""
    notes: tuple[str, ...] = ()
    patches: tuple[PatchRecord, ...] = ()
    findings: tuple[FindingRecord, ...] = ()
    logs: Mapping[str, str] = field(default_factory=dict)
    """Paths inside the report folder, by name."""
    job: JobRecord | None = field(default=None, metadata=OMIT_NONE)

    @property
    def dead_files(self) -> list[str]:
        """The dead suites that are test files."""
        return [suite for suite in self.dead_suites if suite not in (self.quit_suites or ())]

    @functools.cached_property
    def json_text(self) -> str:
        """The record as `report.json` has it. A report is written after each build, and most records are unchanged."""
        return json.dumps(to_json(self), indent=1)

    @property
    def is_partial(self) -> bool:
        """Whether it was resumed, and did not run all of its tests."""
        return bool(self.resumed_from) and self.tests_run != "all"

    @property
    def was_attempted(self) -> bool:
        """Whether eb started on it. False for the placeholder that is saved before each build."""
        if self.status == "interrupted":
            return bool(self.steps or self.logs)
        return self.status not in ("skipped", "nothing-built")


@dataclass(frozen=True, kw_only=True)
class Host(JsonRecord):
    """The host facts of the machine that a build ran on."""

    name: str
    os: str
    kernel: str
    arch: str
    cpu: str
    cpus: int
    microarchitecture: str
    memory_mb: int
    gpus: tuple[str, ...]
    gpu_driver: str | None
    python: str
    easybuild: str
    modules_tool: str
    build_path: str


@dataclass(frozen=True, kw_only=True)
class PullRequestCommits(JsonRecord):
    """Which commits of a pull request and of its target branch were built."""

    number: int
    head_sha: str
    base_sha: str


@dataclass(frozen=True, kw_only=True)
class PullRequestRecord(PullRequestCommits):
    """A pull request that gave a build its recipes or easyblocks."""

    repo: str = ""
    url: str = ""
    state: str = "open"
    base_ref: str | None = field(default=None, metadata=OMIT_NONE)
    tree: str | None = None
    """`merge`, or `head` or `base` for that commit alone. None where an old report does not say."""
    reason: str | None = None
    """Why the tree is not the merge."""
    kind: str = "recipes"
    folder: str = ""
    """Where the tree was, in the cache."""
    files: tuple[str, ...] = ()
    """What it adds, changes or deletes."""
    deleted: tuple[str, ...] = ()
    """Those of `files` that the tree does not have."""
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class BuildRequest(JsonRecord):
    """The recipes and options that a user asked to build. The fields mean what the flags of `ebmend build` do."""

    recipes: tuple[str, ...] = ()
    eb_options: tuple[str, ...] = ()
    from_pr: tuple[str, ...] = ()
    easyblocks_from_pr: tuple[str, ...] = ()
    repo: str = "easybuilders/easybuild-easyconfigs"
    offline: bool = False
    prefix: str | None = None
    sourcepath: str | None = None
    robot_paths: str | None = None
    stall_after: float = 1800
    runner: str = "local"
    cores: int | None = None
    time_limit: int | None = None
    sbatch_args: tuple[str, ...] = ()
    test_shards: int | None = None
    keep_build: bool = False
    resume: str | None = None
    tests: str = "affected"
    seal: str | None = None
    """In a report: the proof that its reader made this request. See `builds.seal`."""


@dataclass(frozen=True, kw_only=True)
class Report(JsonRecord):
    """The results of one build request."""

    format_version: int = FORMAT_VERSION
    status: BuildStatus
    ebmend: str = __version__
    command: str
    directory: str | None = field(default=None, metadata=OMIT_NONE)
    """Where the command was run."""
    request: BuildRequest | None = field(default=None, metadata=OMIT_NONE)
    """None in the reports of the first release."""
    started: str
    seconds: float
    host: Host
    pull_request: PullRequestCommits | None = None
    """Repeats the first of `pull_requests`."""
    pull_requests: tuple[PullRequestRecord, ...] = ()
    builds: tuple[BuildRecord, ...]
    environment: Mapping[str, str | None]
    """Every variable that was set. The value is None unless the name is on the allow-list."""
    cut: str | None = field(default=None, metadata=OMIT_NONE)
    """Set in a gist's copy whose lists were shortened to fit."""

    @property
    def exit_code(self) -> int:
        """The exit code of the command that built it."""
        return {"failed": 1, "interrupted": 130}.get(self.status, 0)

    def to_json(self) -> dict[str, Any]:
        document: dict[str, Any] = to_json(self)
        return document


@dataclass(frozen=True, kw_only=True)
class ReportHeader:
    """What is known of a report before anything is built. Its texts are masked."""

    command: str
    directory: str
    request: BuildRequest | None
    started: str
    host: Host
    pull_requests: tuple[PullRequestRecord, ...]
    environment: Mapping[str, str | None]

    def assemble(self, builds: Sequence[BuildRecord], seconds: float) -> Report:
        """The report of these builds. Every new report is made here."""
        commits = (
            PullRequestCommits(number=pull.number, head_sha=pull.head_sha, base_sha=pull.base_sha)
            for pull in self.pull_requests
        )
        return Report(
            **vars(self),
            status=worst_status(build.status for build in builds),
            seconds=round(max(seconds, 0), 2),
            pull_request=next(commits, None),
            builds=tuple(builds),
        )


def worst_status(statuses: Iterable[BuildStatus]) -> BuildStatus:
    """The status of a report whose builds have these."""
    present = set(statuses)
    return next((status for status in _WORST_FIRST if status in present), "nothing-built")
