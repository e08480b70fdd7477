"""What counts as flaky, as broken and as cleared."""

import pytest

from ebmend.history.flaky import find_flaky
from ebmend.triage.results import Evidence
from support.runs import SUITE, results_of


def verdict(past, **options):
    found = past.ask(find_flaky, **options)
    return next((name for name, suspects in found._asdict().items() if suspects), None)


@pytest.mark.parametrize(
    ("letters", "expected"),
    [
        ("PF", "flaky"),
        ("EP", "flaky"),
        ("R", "flaky"),
        ("FFFF", "broken"),
        ("FSF", "broken"),
        ("F-F", "broken"),
        ("PPP", None),
        ("FFS", None),
        ("PFFFS", None),
        ("FPP", "flaky"),
        ("FPPP", "cleared"),
        ("FPPS", "flaky"),
        ("FPPPF", "flaky"),
        ("FPPR", "flaky"),
        ("PPFFF", "broken"),
    ],
)
def test_verdict_follows_the_results_on_one_host(past, letters, expected):
    past.series(letters)
    assert verdict(past, streak=3) == expected


def test_test_that_a_patch_mended_is_neither_flaky_nor_broken(past):
    past.series("FF")
    past.series("P", content="patched")
    assert verdict(past) is None


def test_passes_after_a_patch_clear_a_flaky_test(past):
    past.series("PF")
    past.series("PPP", content="patched")
    assert verdict(past, streak=3) == "cleared"


def test_failing_on_one_host_and_passing_on_another_is_not_flaky(past):
    past.series("FF")
    past.series("PP", host="node2")
    assert verdict(past) == "broken"


def test_passes_on_another_host_clear_nothing(past):
    past.series("PF")
    past.series("PPP", host="node2")
    assert verdict(past, streak=3) == "flaky"


def test_flaky_test_has_counts_platforms_the_latest_trace_and_a_rerun_command(past):
    past.series("PFP", facts={"microarchitecture": "zen3", "os": "Linux 9", "gpu": "G1", "gpu_driver": "550"})
    past.series("R", host="node2")
    (suspect,) = past.ask(find_flaky).flaky
    assert suspect.runs == (2, 1, 1)
    assert [(on.host, on.platform) for on in suspect.platforms] == [
        ("node1", "zen3, Linux 9, G1, driver 550"),
        ("node2", ""),
    ]
    assert (suspect.last_failed[11:16], suspect.trace) == ("00:03", "trace of t")
    assert suspect.rerun == "python -m pytest test_x.py::t"


def test_test_that_passes_only_on_reruns_is_suspected_of_needing_a_warm_cache(past):
    past.series("RR")
    assert "warm cache" in past.ask(find_flaky).flaky[0].notes[0]


def test_change_of_the_host_between_pass_and_failure_is_pointed_out(past):
    past.series("P", facts={"gpu_driver": "550"})
    past.series("F", facts={"gpu_driver": "560"})
    assert "GPU driver: 560 where it fails" in past.ask(find_flaky).flaky[0].notes[0]


@pytest.mark.parametrize(("dead", "expected"), [((), "flaky"), (("test_x",), "broken"), (("",), "broken")])
def test_pass_that_only_a_summary_counts_is_a_pass_unless_the_suite_died(past, dead, expected):
    past.series("F")
    quiet = results_of()
    quiet.unnamed["passed"], quiet.dead = 2, dict.fromkeys(dead)
    past.add(quiet)
    assert verdict(past) == expected


@pytest.mark.parametrize("number", [12, 90], ids=["searched", "indexed"])
def test_names_that_contain_each_other_are_kept_apart(past, number):
    names = ["t" * length for length in range(1, number + 1)]
    past.add(results_of(**dict.fromkeys(names, "F")))
    past.add(results_of(**{name: "PS-"[len(name) % 3] for name in names}))
    assert [s.test.partition("::")[2] for s in past.ask(find_flaky).flaky] == names[2::3]


def test_summary_that_also_counts_nameless_failures_proves_no_pass(past):
    past.series("F")
    quiet = results_of()
    quiet.unnamed.update(passed=2, failed=1)
    past.add(quiet)
    assert verdict(past) == "broken"


@pytest.mark.parametrize(("kind", "expected"), [("unknown", None), ("timeout", "flaky")])
def test_an_interrupted_test_has_failed_only_if_it_had_stalled(past, kind, expected):
    results = results_of(other="P")
    results.fail(SUITE, "t", "error", Evidence(kind, "the build was interrupted"))
    past.add(results, status="interrupted")
    past.series("P")
    assert verdict(past) == expected
