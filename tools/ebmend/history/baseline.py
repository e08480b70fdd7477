"""What is new in a run against the last build of its recipe."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ebmend.history.flaky import find_flaky
from ebmend.history.model import RETEST, Run, RunCause
from ebmend.history.store import History, StoredRun
from ebmend.report.model import BaselineComparison, BaselineRun, ChangeCounts
from ebmend.triage.compare import compare
from ebmend.triage.results import FAILING, TestResults

_MOST_LISTED = 1000  # for the lists that can hold every test there is
_INCIDENTAL = re.compile(r"(?<!\S)[^\s/]*+/\S*/|0x[0-9a-fA-F]+|\b\d[\d.e+-]*")


class HistoryLookup(NamedTuple):
    """What the history says of a run."""

    comparison: BaselineComparison | None
    known_flaky: list[str]
    """Those of the run's failed tests that earlier runs show to be flaky."""
    is_recorded: bool


def compare_with_history(history: History, run: Run, results: TestResults) -> HistoryLookup:
    """Compare a run with its baseline, and find which of its failed tests were flaky before."""
    runs = history.runs(run.recipe)
    own = next((index for index, stored in enumerate(runs) if stored.run.key == run.key), None)
    earlier = [stored for stored in runs[:own] if stored.run.started <= run.started]
    failed = set(results.ids(*FAILING))
    flaky = [suspect.test for suspect in find_flaky(history, earlier).flaky if suspect.test in failed] if failed else []
    ended = [stored for stored in earlier if stored.run.status not in ("interrupted", RETEST)]
    if not ended:
        return HistoryLookup(None, flaky, own is not None)
    stored = _baseline(run, ended)
    base = stored.run
    changes = compare(results, history.results(stored), (run.totals, base.totals))
    has_ended_early = run.status in ("failed", "interrupted") and not run.totals.tests
    if has_ended_early or (run.is_partial and not (results.is_partial and run.totals.tests)):  # or it skipped the step
        changes = changes._replace(not_run=changes.not_run + changes.removed, removed=[])
    known = {_comparable(cause) for cause in base.causes}
    comparison = BaselineComparison(
        new_failures=tuple(changes.new_failures),
        still_failing=tuple(changes.still_failing),
        fixed=tuple(changes.fixed),
        added=tuple(changes.added[:_MOST_LISTED]),
        removed=tuple(changes.removed[:_MOST_LISTED]),
        not_run=tuple(changes.not_run[:_MOST_LISTED]),
        now_skipped=tuple(changes.now_skipped),
        deltas=changes.deltas,
        counts=ChangeCounts._make(len(getattr(changes, name)) for name in ChangeCounts._fields),
        new_causes=tuple(cause.headline for cause in run.causes if _comparable(cause) not in known),
        base=BaselineRun(
            started=base.started,
            host=base.host,
            status=base.status,
            failed_step=base.failed_step,
            cause=base.causes[0].headline if base.causes else None,
            tests=int(base.totals.tests),
            same_content=base.content == run.content if base.content and run.content else None,
            is_partial=base.is_partial or None,
        ),
    )
    return HistoryLookup(comparison, flaky, own is not None)


def _baseline(run: Run, ended: Sequence[StoredRun]) -> StoredRun:
    """The last of the builds that ended. One that ran no tests cannot tell whether a test's failure is new."""
    # Against another host, what is new could as well be what differs between the two.
    near = [stored for stored in ended if stored.run.host == run.host] or ended

    def is_comparable(base: Run) -> bool:
        """Where no tests are counted, a plain success has passed them."""
        return _shows_tests(base) or (base.outcome == "success" and not run.totals.tests)

    comparable = [stored for stored in near if is_comparable(stored.run)] if _shows_tests(run) else []
    return (comparable or near)[-1]


def _shows_tests(run: Run) -> bool:
    return bool(run.totals.tests) or run.failed_step == "test" or run.status == "tests-ignored"


def _comparable(cause: RunCause) -> RunCause:
    """The cause without the paths and numbers that differ from run to run."""
    return RunCause(cause.kind, _INCIDENTAL.sub("", cause.headline[:500]))
