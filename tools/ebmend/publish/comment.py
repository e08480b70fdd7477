"""A report as a comment on a pull request: the five lines that eb posts, and then what ebmend adds.

The last two lines are hidden. One has the facts of the run, which `read_stamp` gives back. The other is the marker by
which a rerun of the same recipes, on the same host and commit, finds the comment. It edits that comment if the verdict
is the same, and else posts a new one, as `eb --merge-pr` goes by the last comment.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ebmend import fs
from ebmend.github.comments import LONGEST_COMMENT, marked, marker, read_marker
from ebmend.markdown import clipped, code, fenced, folded
from ebmend.report.model import BuildRecord, Host, PullRequestRecord, Report
from ebmend.report.verdict import files_used, gaps_of, unused_files, verdict_of
from ebmend.views import words
from ebmend.views.long_paths import with_short_paths
from ebmend.wording import counted

_SHOWN_TESTS = 5
_MOST_STAMPED = 200
_INSTALLED = ("success", "tests-ignored", "nothing-built")
_SPARE = 500
"""Bytes for what a caller adds to the marker."""


class _Limits(NamedTuple):
    """How many of each a comment shows."""

    builds: int
    causes: int
    tests: int
    excerpt_lines: int


_LIMITS = (
    _Limits(20, 5, 100, 25),
    _Limits(20, 3, 30, 12),
    _Limits(10, 2, 10, 6),
    _Limits(3, 1, 5, 3),
    _Limits(1, 1, 2, 0),
    _Limits(0, 0, 0, 0),
)


class CommentStamp(NamedTuple):
    """The facts of a run, as a hidden line of its comment has them."""

    commit: str
    started: str
    status: str
    """The verdict's outcome."""
    cause: str | None
    built: frozenset[str]
    """Short keys of the recipes that the run is about and that it built, with nothing left out or ignored."""
    unbuilt: frozenset[str]
    ignored: frozenset[str]
    """Of those whose test failures were ignored."""
    target: str | None = None
    """Where a bot ran it."""
    turn: int = 1
    """How many comments this run and its reruns have had, this one included."""


def read_stamp(body: str) -> CommentStamp | None:
    """Read the hidden lines of a comment. None for one that is not one of ebmend's test reports."""
    *_, run, _, report = "", "", *body.rstrip().rsplit("\n", 3)
    if (facts := read_marker(run, "run")) is None or (keys := read_marker(report, "report")) is None:
        return None
    fields = facts | keys
    commit, started, status, cause = (fields.get(name, "") for name in ("commit", "started", "status", "cause"))
    built, unbuilt, ignored = (
        frozenset(re.findall(r"\w+", fields.get(name, ""))) for name in ("built", "unbuilt", "ignored")
    )
    turn = int(keys["turn"]) if re.fullmatch(r"[0-9]{1,9}", keys.get("turn", "")) else 1
    return CommentStamp(commit, started, status, cause or None, built, unbuilt, ignored, keys.get("target"), turn)


def own_builds(report: Report, pull: PullRequestRecord) -> list[BuildRecord]:
    """The builds that used a file of the pull request, or would have."""
    return [build for build in report.builds if files_used(build, pull)]


def _subject(report: Report, pull: PullRequestRecord) -> list[BuildRecord]:
    """What the run is about. A dependency is not, since a rerun finds it installed."""
    builds = list(report.builds)
    own = {id(build) for build in own_builds(report, pull)}
    named = set(re.findall(r"[^\s/'\"]+", report.command))

    def is_requested(build: BuildRecord) -> bool:
        """Where the report does not say, the pull request and the command give a guess."""
        guess = id(build) in own or not named.isdisjoint((build.recipe, build.recipe.removesuffix(".eb")))
        return guess if build.requested is None else build.requested

    return list(filter(is_requested, builds)) or builds


def _keys(builds: Iterable[BuildRecord]) -> str:
    return ",".join(sorted({fs.key_of(build.recipe)[:8] for build in builds})[:_MOST_STAMPED])


def comment_marker(report: Report, pull: PullRequestRecord, **more: str) -> str:
    """The hidden line by which a rerun finds the comment. It has the OS, as a host may run several containers."""
    host = report.host
    recipes = fs.key_of(*sorted({build.recipe for build in _subject(report, pull)}))[:12]
    commit = pull.head_sha[:64]
    return marker("report", host=host.name[:100], os=host.os[:100], commit=commit, recipes=recipes, **more)


def render_comment(report: Report, pull: PullRequestRecord, login: str, gist_url: str, note: str | None = None) -> str:
    """Write the text without its marker, short enough for both to fit. `note` is Markdown."""
    cause = (words.lead(report) or "")[:200]
    subject = _subject(report, pull)
    own, verdict = (*subject, *own_builds(report, pull)), verdict_of(report, pull)
    recipes = {
        "built": _keys(build for build in own if build.status == "success" and not gaps_of(build)),
        "unbuilt": _keys(build for build in subject if build.status not in _INSTALLED),
        "ignored": _keys(build for build in own if build.status == "tests-ignored"),
    }
    stamp = marker("run", started=report.started, status=verdict.outcome, cause=cause, **recipes)
    opening = [_known_lines(report, str(verdict), login, gist_url), *_tested(report, pull), *filter(None, [note])]
    mark = comment_marker(report, pull)
    for limits in _LIMITS:
        text = "\n\n".join([*opening, *_details(report, limits), stamp])
        # Counted in bytes, since it is not documented what GitHub takes for a character.
        if len(marked(text, mark).encode()) <= LONGEST_COMMENT - _SPARE:
            break
    return text


def _known_lines(report: Report, verdict: str, login: str, gist_url: str) -> str:
    count, total = Counter(build.status for build in report.builds), len(report.builds)
    ignoring = "(with --ignore-test-failure) " if count["tests-ignored"] else ""
    built, tried = count["success"] + count["tests-ignored"], total - count["nothing-built"]
    return (
        f"Test report by @{login}\n"
        f"**{verdict}**\n"
        f"Build succeeded {ignoring}for {built} out of {tried} (total: {_as_eb_tells_time(report.seconds)})"
        f" ({total} easyconfigs in total)\n"
        f"{_host_line(report.host)}\n"
        f"See {gist_url} for a full test report."
    )


def _as_eb_tells_time(seconds: float) -> str:
    hours, rest = divmod(int(seconds), 3600)
    parts = [counted(*part).replace(",", "") for part in ((hours, "hour"), (rest // 60, "min"), (rest % 60, "sec"))]
    return " ".join(parts[0 if hours else 1 if rest >= 60 else 2 :])


def _plain(text: str) -> str:
    """For the one line that cannot be code. `CPU @ 2.40GHz` mentions nobody."""
    return re.sub(r"[^\w .,()/+@-]|@(?! )", "?", " ".join(text.split())[:120])


def _host_line(host: Host) -> str:
    system = f"{host.kernel.partition(' ')[0]} {host.os}"
    facts = [system, host.arch, f"{host.cpu[:80]} ({host.microarchitecture})"]
    facts += [f"{count} x {name}" for name, count in Counter(host.gpus).most_common(8)]
    facts += [host.gpu_driver] if host.gpus and host.gpu_driver else []
    return f"{_plain(host.name)} - {', '.join(map(_plain, facts))}, Python {_plain(host.python)}"


def _short(text: str) -> str:
    return clipped(text, 300)


def _code(text: str) -> str:
    return code(_short(text))


def _tested(report: Report, pull: PullRequestRecord) -> Iterator[str]:
    others = [other for other in report.pull_requests if other != pull]
    lines = [f"Tested commit {_plain(pull.head_sha)}"]
    if pull.tree:
        lines[0] += f" ({_code(words.tree(pull))})"
    lines += [f"Together with {_code(words.pull_request(other))}" for other in others[:10]]
    if unused := unused_files(report, pull):
        lines.append(f"No build used {_code(unused)}")
    yield "\n".join(lines)


def _details(report: Report, limits: _Limits) -> Iterator[str]:
    builds = [build for _, build in words.telling_first(report)]
    told = [build for build in builds if build.status not in ("nothing-built", "skipped") and _has_news(build)]
    # A new failure is what the pull request may have caused.
    told.sort(key=lambda build: not (build.comparison and build.comparison.new_failures))
    for build in told[: limits.builds]:
        yield f"**{_code(build.recipe)}**: {words.outcome(build)}"
        if resumed := words.resumption(build):
            yield f"This build was resumed. {resumed}"
        if sharding := words.sharding(build):
            yield sharding
        yield from _causes(build, report.host.build_path, limits)
        yield from _tests(build, limits)
        yield from _retests(build, limits)
    if rest := told[limits.builds :]:
        yield f"The full report has {counted(len(rest), 'more build')}."
    if quiet := [build.recipe for build in builds if not _has_news(build)]:
        yield _listing("Built", quiet, limits)
    for status, label in (("skipped", "Skipped"), ("nothing-built", "Not built, so not tested")):
        if names := [build.recipe for build in builds if build.status == status]:
            yield _listing(label, names, limits)


def _has_news(build: BuildRecord) -> bool:
    return bool(words.build_tone(build) != "good" or words.totals(build) or words.weakened(build) or build.resumed_from)


def _causes(build: BuildRecord, build_path: str, limits: _Limits) -> Iterator[str]:
    causes = build.causes
    for cause in causes[: limits.causes]:
        notes = [words.word(cause.kind), *["new"] * words.is_new(cause, build)]
        notes += [counted(len(cause.tests), "test")] if cause.tests else []
        yield f"Cause: {_code(cause.headline)} ({', '.join(notes)})"
        if limits.excerpt_lines and (lines := with_short_paths(cause.excerpt, build_path).splitlines()):
            if len(lines) > limits.excerpt_lines:  # a compiler's error is at the start, and a traceback's at the end
                half = limits.excerpt_lines // 2
                lines = [*lines[:half], "...", *lines[-half:]]
            yield folded("Excerpt", fenced("\n".join(map(_short, lines))))
    if rest := causes[limits.causes :]:
        yield f"The full report has {counted(len(rest), 'more cause')}."
    if not causes and build.error:
        yield f"eb's error: {_code(build.error)}"


def _tests(build: BuildRecord, limits: _Limits) -> Iterator[str]:
    comparison, known = build.comparison, build.known_flaky
    if totals := words.totals(build):
        yield f"{totals}."
    listed: set[str] = set()
    if comparison and comparison.base.tests:
        news, base = words.news(build, comparison), words.base(comparison, _code)
        yield f"Against the {words.base_name(comparison)}: {news}. That one, on {base}."
        for label, tests, count in words.changes(comparison):
            if label not in ("added", "removed"):
                is_new = label == words.NEWLY_FAILING
                yield _listing(label.capitalize(), tests, limits, count=count, known=known, fold=not is_new)
        listed = {*comparison.new_failures, *comparison.still_failing}
    if failed := [test for test in build.failed_tests if test not in listed]:
        yield _listing("Failed", failed, limits, known=known)
    if build.left_out_tests:
        yield _listing("Not run again", build.left_out_tests, limits, fold=True)
    if build.dead_suites:
        yield _listing("Did not run to the end, so the count is unknown", build.dead_suites, limits)
    if build.flaky_tests:
        yield _listing("Failed, and then passed", build.flaky_tests, limits, fold=True)
    if words.weakened(build):
        yield f"{words.weakened_title(build)}."


def _retests(build: BuildRecord, limits: _Limits) -> Iterator[str]:
    """Only those of the build as it is. A patch that was merely tried is no part of the pull request."""
    if not (retests := [*words.plain_retests(build).values()]):
        return
    lines = [f"- {_code(one.test)}: {words.retest_runs(one)}" for one in retests[: limits.tests]]
    lines += [f"- and {len(retests) - len(lines):,} more"] if len(retests) > len(lines) else []
    yield folded(f"Retested ({len(retests):,})", "\n".join([words.RETEST_CAVEAT, *lines]))


def _listing(
    label: str, names: Sequence[str], limits: _Limits, *, count: int = 0, known: Sequence[str] = (), fold: bool = False
) -> str:
    """A few names in the open, and the others folded."""
    count = max(count, len(names))
    lines = [f"- {_code(name)}{' (known to be flaky)' * (name in known)}" for name in names[: limits.tests]]
    if count > len(lines):
        lines.append(f"- and {count - len(lines):,} more")
    title = f"{label} ({count:,})"
    if fold:
        return folded(title, "\n".join(lines))
    if len(lines) <= _SHOWN_TESTS + 2:
        return "\n".join([f"{title}:", *lines])
    rest = folded(f"{count - _SHOWN_TESTS:,} more", "\n".join(lines[_SHOWN_TESTS:]))
    return "\n".join([f"{title}:", *lines[:_SHOWN_TESTS], "", rest])
