"""report.md. Text from recipes and logs is always inside code, where it can be no markup or mention."""

from collections.abc import Iterable, Iterator, Sequence

from ebmend.markdown import clipped, code, fenced, folded, table
from ebmend.report.model import BuildRecord, Report
from ebmend.views import words
from ebmend.wording import counted, duration

CUT_NOTE = "Cut to fit a gist. The report's folder has all of it."

_MOST_CAUSES = 10
_MOST_TESTS = 20
_MOST_FILES = 1000


def render_markdown(report: Report, most: int | None = None) -> str:
    """The text of report.md. With `most` bytes to keep within, each block that there is no room for is left out."""
    blocks = [*_blocks(report)]
    if most is not None and sum(len(block.encode()) + 2 for block in blocks) > most:
        blocks = [*_within(blocks, most - len(CUT_NOTE) - 1), CUT_NOTE]
    return "\n\n".join(blocks) + "\n"


def _within(blocks: Iterable[str], room: int) -> Iterator[str]:
    for block in blocks:
        if (size := len(block.encode()) + 2) <= room:
            room -= size
            yield block
        elif block.startswith("#"):  # what follows would seem to belong to the heading before
            return


def _blocks(report: Report) -> Iterator[str]:
    lead = words.lead(report)
    rest = code(clipped(lead, 2000)) if lead else words.tally(report)
    yield f"# {words.verdict(report)}{words.after_verdict(report)}{rest}"
    if lead:
        yield f"{words.tally(report)}."
    for pull in report.pull_requests:
        yield f"From {code(words.pull_request(pull))}"
    rows = [
        (code(build.recipe), words.outcome(build), duration(build.seconds) if build.seconds else "")
        for build in report.builds
    ]
    yield table(("Recipe", "Result", "Time"), rows)
    for _, build in words.telling_first(report):
        if details := list(_build_blocks(build)):
            yield f"## {code(build.recipe)}"
            yield from details
    yield "## Host"
    facts = words.host_rows(report.host) | {"Started": report.started, "Command": report.command}
    yield table(("Fact", "Value"), [(name, code(value)) for name, value in facts.items()])
    yield folded("Environment", fenced(words.environment(report)))


def _tests(tests: Sequence[str], build: BuildRecord, total: int | None = None) -> str:
    known = build.known_flaky
    lines = [f"- {code(test)}{' (known to be flaky)' if test in known else ''}" for test in tests[:_MOST_TESTS]]
    rest = (total or len(tests)) - len(lines)
    return "\n".join([*lines, f"- and {rest:,} more"] if rest > 0 else lines)


def _cause_blocks(build: BuildRecord) -> Iterator[str]:
    causes = build.causes
    for number, cause in enumerate(causes[:_MOST_CAUSES]):
        new = ", new" if words.is_new(cause, build) else ""
        yield f"### {code(clipped(cause.headline, 2000))} ({words.word(cause.kind)}{new})"
        if cause.path:
            yield f"In {code(words.place(cause))}."
        if excerpt := cause.excerpt:
            yield folded("Excerpt", fenced(excerpt)) if number else fenced(excerpt)
        if cause.tests:
            yield _tests(cause.tests, build)
        if cause.remedy:
            yield f"Remedy: {code(cause.remedy)}"
        if cause.rerun:
            yield f"Rerun: {code(cause.rerun)}"
    if len(causes) > _MOST_CAUSES:
        yield f"report.json has {counted(len(causes) - _MOST_CAUSES, 'more cause')}."


def _test_blocks(build: BuildRecord) -> Iterator[str]:
    if comparison := build.comparison:
        yield "### Against the last build"
        yield f"The {words.base_name(comparison)}, on {words.base(comparison, code)}."
        for label, tests, count in words.changes(comparison):
            title, listing = f"{count:,} {label}", _tests(tests, build, count)
            yield f"**{title}**\n\n{listing}" if label == words.NEWLY_FAILING else folded(title, listing)
    if totals := words.totals(build):
        yield "### Tests"
        yield f"{totals}."
    explained = {test for cause in build.causes[:_MOST_CAUSES] for test in cause.tests}
    for title, tests in (
        ("Also failed:" if explained else "Failed:", tuple(t for t in build.failed_tests if t not in explained)),
        ("Failed, and then passed:", build.flaky_tests),
        ("Did not run to the end, so the count is unknown:", build.dead_suites),
    ):
        if tests:
            yield f"{title}\n\n{_tests(tests, build)}"


def _retest_blocks(build: BuildRecord) -> Iterator[str]:
    if not (retests := build.retests):
        return
    yield "### Retests"
    yield words.RETEST_CAVEAT
    rows = [
        (code(one.test), one.verdict, words.retest_runs(one), code(words.retest_patches(one)) if one.patches else "")
        for one in retests
    ]
    listing = table(("Test", "Verdict", "Runs", "With patches"), rows)
    yield folded(counted(len(rows), "retest"), listing) if len(rows) > _MOST_TESTS else listing


def _shard_blocks(build: BuildRecord) -> Iterator[str]:
    if not (shards := words.shard_rows(build)):
        return
    yield "### Shards"
    yield table(words.SHARD_COLUMNS, [(number, code(job), *sizes, code(end)) for number, job, *sizes, end in shards])
    for shard in build.shards:
        if shard.lost:
            yield folded(f"The test files of shard {shard.number}", _files(shard.files))


def _files(files: Sequence[str]) -> str:
    return "\n".join(f"- {code(file)}" for file in files[:_MOST_FILES])


def _output_blocks(build: BuildRecord) -> Iterator[str]:
    if build.error:
        yield "eb's error:"
        yield fenced(build.error[:2000])
    if build.excerpt and build.status != "nothing-built":
        yield "The end of its output:"
        yield fenced(build.excerpt)


def _build_blocks(build: BuildRecord) -> Iterator[str]:
    if notes := [*build.notes, *build.warnings]:
        yield "\n".join(f"- {code(note)}" for note in notes)
    if resumed := words.resumption(build):
        yield f"Resumed from {code(build.resumed_from)}. {resumed}"
    if build.left_out_tests:
        yield folded("Not run again", _files(build.left_out_tests))
    if build.comparison:
        yield f"Against the last build: {words.news(build, build.comparison)}."
    yield from _cause_blocks(build)
    yield from _test_blocks(build)
    yield from _retest_blocks(build)
    yield from _shard_blocks(build)
    if output := "\n\n".join(_output_blocks(build)):
        yield folded("eb's error and the end of the output", output) if words.is_explained(build) else output
    if build.findings:
        yield "\n".join(
            f"- {finding.severity}, line {finding.line}: {code(finding.message)}" for finding in build.findings
        )
    if patches := build.patches:
        rows = [
            (
                code(patch.name) + (f" ({code(patch.part)})" if patch.part else ""),
                patch.verdict,
                code(patch.description) if patch.description else "",
                code(patch.sha256 or "-"),
            )
            for patch in patches
        ]
        listing = table(("Patch", "Verdict", "Description", "SHA-256"), rows)
        yield folded(f"{len(patches)} patches", listing) if len(patches) > 10 else listing
    if weakened := [(code(test), effect, code(patch)) for test, effect, patch in words.weakened(build)]:
        yield folded(words.weakened_title(build), table(("Test", "Effect", "Patch"), weakened))
    if slow := [step for step in build.steps if step.seconds >= 1]:
        yield "Time by step: " + ", ".join(f"{words.word(s.name)} {duration(s.seconds)}" for s in slow) + "."
