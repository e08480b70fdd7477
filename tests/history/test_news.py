"""A run against the last build of its recipe."""

import pytest

from ebmend.history.baseline import compare_with_history
from ebmend.history.model import RunCause
from ebmend.history.recording import run_of
from ebmend.masking import Masker
from ebmend.report.model import BuildRecord
from ebmend.views import words
from support.runs import results_of, sample_report, typed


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


@pytest.mark.parametrize(
    "between", [{"is_partial": True}, {}, {"status": "failed", "failed_step": "build"}], ids=["skipped", "old", "early"]
)
def test_build_with_tests_is_compared_with_the_last_one_that_ran_tests(past, between):
    causes = [RunCause("test", "t is wrong")]
    base = past.add(results_of(t="F"), causes=causes)
    past.add(results_of(), **between)
    comparison = news(past, results_of(t="F"), causes=causes).comparison
    assert (comparison.base.started, comparison.new_causes, len(comparison.still_failing)) == (base.started, (), 1)


def test_failure_of_a_test_step_that_counts_no_tests_is_not_new_after_a_build_that_skipped_it(past):
    failed = {"status": "failed", "failed_step": "test", "causes": [RunCause("test", "make check failed")]}
    past.add(results_of(), **failed)
    skipped = news(past, results_of(), is_partial=True).comparison
    build = BuildRecord(status="success", skipped_steps=("test",))
    assert words.news(build, skipped) == "nothing is new in what was run"
    assert news(past, results_of(), **failed).comparison.new_causes == ()


@pytest.mark.parametrize(
    ("tests", "fields", "said"),
    [
        ({}, {"is_partial": True}, "was installed without running all of its tests;"),
        ({"t": "P"}, {"is_partial": True}, "ran only some of its tests;"),
        ({"t": "F"}, {"status": "success", "causes": [RunCause("test", "no")]}, "was installed despite a failure;"),
        ({"t": "P"}, {}, "succeeded;"),
    ],
)
def test_only_a_build_that_passed_all_of_its_tests_is_said_to_have_succeeded(past, tests, fields, said):
    past.add(results_of(**tests), **fields)
    assert said in words.base(news(past, results_of(t="F")).comparison)


@pytest.mark.parametrize("step", ["test", "build"])
def test_build_that_skipped_its_tests_has_removed_none(past, tmp_path, step):
    past.add(results_of(a="P", b="F"))
    build = BuildRecord(recipe="demo-1.0.eb", status="success", skipped_steps=(step,))
    run = run_of(typed(sample_report()), 0, build, tmp_path, Masker({}))
    comparison = news(past, results_of(), is_partial=run.is_partial).comparison
    assert (run.outcome, words.news(build, comparison)) == ("incomplete", "2 tests not run")
