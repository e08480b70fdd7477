"""A run against the last build of its recipe."""

from ebmend.history.baseline import compare_with_history
from ebmend.history.model import RunCause
from support.runs import results_of


def news(past, results, **fields):
    run = past.add(results, **fields)
    return past.ask(lambda history, runs: compare_with_history(history, run, results))


def test_first_build_has_nothing_to_compare_with(past):
    past.series("P", recipe="other-1.0.eb")
    assert news(past, results_of(t="F")).comparison is None


def test_tests_are_sorted_into_new_still_failing_and_fixed(past):
    past.add(results_of(a="P", b="F", c="F"))
    comparison = news(past, results_of(a="F", b="F", c="P"), content="patched").comparison
    assert [list(getattr(comparison, name)) for name in ("new_failures", "still_failing", "fixed")] == [
        [f"test_x.py::{name}"] for name in "abc"
    ]
    assert comparison.base.same_content is False


def test_base_is_an_earlier_build_that_ended_and_of_the_same_host_if_there_is_one(past):
    base = past.add(results_of(t="P"))
    past.series("F", host="node2")
    past.series("F", status="interrupted")
    past.series("F", started="2027-01-01T00:00:00+00:00")
    assert news(past, results_of(t="F")).comparison.base.started == base.started


def test_cause_is_not_new_for_having_other_paths_and_numbers(past):
    past.add(results_of(), causes=[RunCause("compile", "/tmp/eb-a1/x.c:12: error: no y")])
    causes = [RunCause("compile", f"/tmp/eb-zz/x.c:14: error: no {name}") for name in "yz"]
    assert news(past, results_of(), causes=causes).comparison.new_causes == (causes[1].headline,)


def test_build_that_fails_before_its_tests_has_removed_none_and_lists_only_some(past):
    past.add(results_of(**{f"t{number}": "P" for number in range(1500)}))
    comparison = news(past, results_of(), status="failed").comparison
    assert (comparison.removed, len(comparison.not_run), comparison.counts.not_run) == ((), 1000, 1500)


def test_failure_of_a_test_that_was_flaky_before_is_marked(past):
    past.series("FP")
    assert news(past, results_of(other="F", t="F")).known_flaky == ["test_x.py::t"]
