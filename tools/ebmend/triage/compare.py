"""What is new in one run against another."""

from typing import Any, NamedTuple

from ebmend.report.model import Totals
from ebmend.triage.results import FAILING, TestResults, TestState, has_died


class Comparison(NamedTuple):
    """The ids of the tests whose results differ between a run and its base, or that fail in both."""

    new_failures: list[str]
    still_failing: list[str]
    fixed: list[str]
    """They failed, and now pass. One that is now skipped is not fixed."""
    added: list[str]
    removed: list[str]
    not_run: list[str]
    """They are absent because their suite, or the whole run, did not get to its end or was left out."""
    now_skipped: list[str]
    """They failed, and are now skipped."""
    deltas: Totals
    """Each of the totals, less the base's."""

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"deltas": self.deltas._asdict()}


def compare(run: TestResults, base: TestResults, totals: tuple[Totals, Totals] | None = None) -> Comparison:
    """Compare the tests of a run with its base. `totals` are those of the two, if they are known already."""
    new, old = totals or (run.totals(), base.totals())
    result = Comparison(
        [], [], [], [], [], [], [], Totals._make(round(a - b, 2) for a, b in zip(new, old, strict=True))
    )
    for prefix in sorted(run.suites.keys() | base.suites.keys()):
        now, then = (_states(results, prefix) for results in (run, base))
        failing, failed = ({name for name, state in states.items() if state in FAILING} for states in (now, then))
        is_dead = has_died(prefix, run.dead) or (run.is_partial and not now)
        gone = then.keys() - now.keys()
        recovered = failed - failing - gone
        if run.unnamed["passed"] and not is_dead:  # its passes have no names, so absent means passed
            recovered, gone = failed - failing, set()
        skipped = {name for name in recovered if now.get(name) == "skipped"}
        for names, target in (
            (failing - failed, result.new_failures),
            (failing & failed, result.still_failing),
            (recovered - skipped, result.fixed),
            (skipped, result.now_skipped),
            (
                set() if base.unnamed["passed"] or (base.is_partial and not then) else now.keys() - then.keys(),
                result.added,
            ),
            (gone, result.not_run if is_dead else result.removed),
        ):
            target += (prefix + name for name in sorted(names))
    return result


def _states(results: TestResults, prefix: str) -> dict[str, TestState]:
    return results.suites[prefix].states() if prefix in results.suites else {}
