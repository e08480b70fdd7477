"""Sentences that every view of a report shares."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from ebmend.report.model import (
    BaselineComparison,
    BuildRecord,
    BuildStep,
    Cause,
    Host,
    PullRequestRecord,
    Report,
    RetestRecord,
    Totals,
)
from ebmend.report.verdict import failed_count, gaps_of, verdict_of
from ebmend.wording import counted, duration

_TELLING_FIRST = ("failed", "interrupted", "tests-ignored", "success", "skipped", "nothing-built")
SHARD_COLUMNS = ("Shard", "Job", "Test files", "Time", "Results")
RETEST_CAVEAT = "These ran later, in the kept build. They do not change the verdict."
NEWLY_FAILING = "newly failing"
_CHANGES = {
    "new_failures": NEWLY_FAILING,
    "still_failing": "still failing",
    "fixed": "fixed",
    "now_skipped": "skipped that failed before",
    "not_run": "not run",
    "added": "added",
    "removed": "removed",
}


def word(text: str) -> str:
    """Make the name of a step or a kind harmless. In a stranger's report it could be anything."""
    return re.sub(r"[^A-Za-z0-9-]", "-", text[:30])


def date(moment: str) -> str:
    """A stored time as people write it."""
    return moment.replace("T", " ").replace("+00:00", " UTC")


def telling_first(report: Report) -> list[tuple[int, BuildRecord]]:
    """The builds with their places in the report: failures first, and among those the ones with a cause."""
    return sorted(enumerate(report.builds), key=lambda pair: (_TELLING_FIRST.index(pair[1].status), not pair[1].causes))


def verdict(report: Report) -> str:
    """The report's verdict, such as `FAILED`."""
    return str(verdict_of(report))


def after_verdict(report: Report) -> str:
    """What joins the verdict to the rest of its line. Some verdicts have a colon of their own."""
    return "; " if ":" in verdict(report) else ": "


def lead(report: Report) -> str | None:
    """The headline of the most telling cause."""
    return next((build.causes[0].headline for _, build in telling_first(report) if build.causes), None)


def tone(report: Report) -> str:
    """`good`, `warn` or `bad`: the colour of the verdict."""
    return "good" if verdict_of(report).is_clean else "bad" if report.status in _TELLING_FIRST[:2] else "warn"


def build_tone(build: BuildRecord) -> str:
    """As `tone`, for one build."""
    return "bad" if build.status in _TELLING_FIRST[:2] else "good" if _is_clean(build) else "warn"


def _is_clean(build: BuildRecord) -> bool:
    return build.status == "success" and not failed_count(build) and not build.causes and not gaps_of(build)


def place(cause: Cause) -> str:
    """Where a cause was found, as `path:line`."""
    return ":".join(str(part) for part in (cause.path, cause.path and cause.line) if part)


def is_explained(build: BuildRecord) -> bool:
    """Whether the causes say more than eb's error. If not, the end of the output is worth showing."""
    return any(cause.excerpt or cause.tests for cause in build.causes)


def is_new(cause: Cause, build: BuildRecord) -> bool:
    """Whether the baseline did not have this cause."""
    comparison = build.comparison
    return bool(comparison and cause.headline in comparison.new_causes)


def totals(build: BuildRecord) -> str | None:
    """The counts of tests, with their changes. None if there were no tests."""
    count, comparison = build.totals, build.comparison
    if not count or not count.tests:
        return None
    deltas = comparison.deltas if comparison and comparison.base.tests else Totals()

    def part(name: str, noun: str | None = None) -> str:
        text = counted(getattr(count, name), noun) if noun else f"{getattr(count, name):,} {name}"
        return f"{text} ({delta:+,})" if (delta := getattr(deltas, name)) else text

    states = (("passed", None), ("failed", None), ("errors", "error"), ("flaky", None), ("skipped", None))
    parts = [part(name, noun) for name, noun in states if getattr(count, name) or getattr(deltas, name)]
    return f"{part('tests', 'test')}: {', '.join(parts)}"


def base_name(comparison: BaselineComparison) -> str:
    """What to call the baseline. Later builds that ran no tests may have been passed over."""
    return "last build that ran tests" if comparison.base.tests else "last build"


def base(comparison: BaselineComparison, quoted: Callable[[str], str] = str) -> str:
    """What the last build was: `node1 at ..., failed in the test step; the recipe has changed since`."""
    last = comparison.base
    step = f" in the {word(last.failed_step)} step" if last.failed_step else ""
    outcome = "incomplete" if last.status == "success" and last.is_partial else last.status
    result = {
        "success": "was installed despite a failure" if last.cause else "succeeded",
        "incomplete": "ran only some of its tests" if last.tests else "was installed without running all of its tests",
        "tests-ignored": "had its test failures ignored",
    }.get(outcome, "failed")
    content = {
        True: "; the recipe and its patches are the same",
        False: "; the recipe or a patch has changed since",
        None: "",
    }[last.same_content]
    untested = " and ran no tests" if not last.tests and comparison.counts.added and outcome != "incomplete" else ""
    return f"{quoted(last.host)} at {quoted(date(last.started))}, {result}{step}{untested}{content}"


def changes(comparison: BaselineComparison) -> list[tuple[str, tuple[str, ...], int]]:
    """A label, tests and their full number, for each way in which tests differ from the last build.

    If that ran no tests, there is nothing to compare with: a test that fails now may always have failed.
    """
    return [
        (label, tests, getattr(comparison.counts, name) or len(tests))
        for name, label in _CHANGES.items()
        if (tests := getattr(comparison, name)) and comparison.base.tests
    ]


def news(build: BuildRecord, comparison: BaselineComparison) -> str:
    """What has changed against the baseline, in one phrase."""
    parts = [
        f"{counted(count, 'test')} {label}" if label == _CHANGES["not_run"] else f"{count:,} {label}"
        for label, _, count in changes(comparison)
    ]
    if new := len(comparison.new_causes):
        parts.insert(0, counted(new, "new cause"))
    if parts:
        return ", ".join(parts)
    if gaps_of(build):
        return "nothing is new in what was run"
    return "it builds now" if comparison.base.status == "failed" and build.status == "success" else "nothing is new"


def weakened(build: BuildRecord) -> list[tuple[str, str, str]]:
    """Each test that a patch skips or loosens, with the effect and the patch."""
    return [(item.test, item.effect, patch.name) for patch in build.patches for item in patch.weakened_tests]


def weakened_title(build: BuildRecord) -> str:
    """Such as `Patches skip 3 tests and loosen 1 test`."""
    count = Counter(effect for _, effect, _ in weakened(build))
    verbs = (("skip", count["skipped"]), ("loosen", count["loosened"]))
    return "Patches " + " and ".join(f"{verb} {counted(number, 'test')}" for verb, number in verbs if number)


def notable_steps(build: BuildRecord) -> list[BuildStep]:
    """The steps that are worth a row in a chart. eb has some twenty, and most take no time."""
    steps = build.steps
    least = min([1, *sorted((step.seconds for step in steps), reverse=True)[:5]])
    return [
        step
        for step in steps
        if step.seconds >= max(least, 0.01) or (step is steps[-1] and step.name == build.failed_step)
    ]


def seconds_between_steps(build: BuildRecord) -> float:
    """The part of a build's time that belongs to no step, as when a kept build is brought up to date."""
    return max(build.seconds - sum(step.seconds for step in build.steps), 0)


def environment(report: Report) -> str:
    """The build's variables, one a line."""
    values = report.environment
    lines = [f"{name}={value}" for name, value in values.items() if value is not None]
    hidden = " ".join(name for name, value in values.items() if value is None)
    return "\n".join([*lines, "", "Also set, with values that are not shown:", hidden])


def tally(report: Report) -> str:
    """Such as `2 built, 1 failed in 12 min 34 s`."""
    count = Counter[str](build.status for build in report.builds)
    labels = {
        "success": "built",
        "tests-ignored": "built with failing tests",
        "failed": "failed",
        "interrupted": "interrupted",
        "skipped": "skipped",
        "nothing-built": "not built",
    }
    parts = [f"{count[status]} {label}" for status, label in labels.items() if count[status]]
    first = next((status for status in labels if count[status]), "success")
    if first not in ("success", "tests-ignored"):  # with no "built" before it, the number could be taken for tests
        parts[0] = f"{counted(count[first], 'recipe' if first == 'nothing-built' else 'build')} {labels[first]}"
    return f"{', '.join(parts)} in {duration(report.seconds)}"


def outcome(build: BuildRecord) -> str:
    """What came of a build, such as `failed in the test step`."""
    where = f" in the {word(build.failed_step)} step" if build.failed_step else ""
    failed = failed_count(build)
    other_steps = tuple(step for step in build.skipped_steps if step != "build")
    reservations = gaps_of(replace(build, skipped_steps=other_steps))
    reservations += [f"{counted(failed, 'test')} failed"] if failed else []
    built, joint = ("not built again (--skip)", "and") if "build" in build.skipped_steps else ("built", "but")
    return {
        "success": f"{built}, {joint} {', and '.join(reservations)}" if reservations else built,
        "tests-ignored": "built, but its tests failed and that was ignored",
        "nothing-built": "nothing was built",
        "failed": f"failed{where}",
        "interrupted": f"interrupted{where}",
        "skipped": "skipped",
    }[build.status]


def resumption(build: BuildRecord) -> str | None:
    """What a resumed build did not do again. It holds no text from the report."""
    if not build.resumed_from:
        return None
    files = counted(len(build.left_out_tests), "test file") if build.left_out_tests else "the test files"
    tests = {"all": "All of its tests were run.", "some": f"Not run again: {files} that had passed."}
    return f"It went on in the folder of an earlier build. {tests.get(build.tests_run or '', 'No test was run.')}"


def shard_rows(build: BuildRecord) -> list[tuple[str, str, str, str, str]]:
    """For each shard: its number, job and node, how many files it had, its time, and why it was lost."""
    return [
        (
            str(shard.number),
            " on ".join(filter(None, (shard.job, shard.node))) or "unknown",
            f"{len(shard.files):,}",
            duration(shard.seconds),
            f"lost: {shard.lost}" if shard.lost else "complete",
        )
        for shard in build.shards
    ]


def sharding(build: BuildRecord) -> str | None:
    """Such as `Its tests ran in 4 shards, of which 1 was lost.` It holds no text from the report."""
    if not build.shards:
        return None
    lost = sum(bool(shard.lost) for shard in build.shards)
    losses = f", of which {lost:,} {'was' if lost == 1 else 'were'} lost" if lost else ""
    return f"Its tests ran in {counted(len(build.shards), 'shard')}{losses}."


def retest_runs(record: RetestRecord) -> str:
    """Such as `passed 2 of 5 runs`."""
    parts = [f"passed {record.passed:,} of {counted(record.runs, 'run')}"] if record.runs else []
    parts += [f"skipped {counted(record.skipped, 'time')}"] if record.skipped else []
    return ", ".join(parts) or "not run"


def retest_patches(record: RetestRecord) -> str:
    """The patches that a retest tried, as a list in words. Two versions of one file differ in their checksum."""
    return ", ".join(f"{patch.name} ({patch.sha256[:7]})" for patch in record.patches)


def plain_retests(build: BuildRecord) -> dict[str, RetestRecord]:
    """The retests that had no further patch, by test."""
    return {record.test: record for record in build.retests or () if not record.patches}


def pull_request(pull: PullRequestRecord) -> str:
    """A pull request, and which of its commits were built."""
    state = "" if pull.state == "open" else f" ({pull.state})"
    return f"{pull.repo}#{pull.number}{state}: {tree(pull)}"


def tree(pull: PullRequestRecord) -> str:
    """Which commits were taken, and how."""
    head, base = f"head {pull.head_sha[:12]}", f"{pull.base_ref or 'its target'} at {pull.base_sha[:12]}"
    ways = {"merge": f"{head} merged into {base}", "head": f"{head} alone", "base": f"{base}, with {head}"}
    return ways[pull.tree or "merge"] + (f", since {pull.reason}" if pull.reason else "")


def host_rows(host: Host) -> dict[str, str]:
    """The host facts as the rows of a table."""
    gpus = ", ".join(f"{count} x {name}" for name, count in Counter(host.gpus).items())
    return {
        "Host": host.name,
        "OS": f"{host.os} ({host.kernel})",
        "CPU": f"{host.cpus} x {host.cpu} ({host.arch}, {host.microarchitecture})",
        "Memory": f"{host.memory_mb / 1024:.0f} GiB",
        "GPUs": f"{gpus}, driver {host.gpu_driver or 'unknown'}" if gpus else "none",
        "Python": host.python,
        "EasyBuild": f"{host.easybuild} with {host.modules_tool}",
        "Build path": host.build_path,
    }
