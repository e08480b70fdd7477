"""`ebmend history`"""

import shutil

import pytest

from support.recipes import write
from support.runs import junit, saved_report

pytestmark = pytest.mark.slow

WRONG = "AssertionError: 1 != 2"


@pytest.fixture
def history(ebmend, past):
    return lambda *args, **env: ebmend("history", *args, env={"EBMEND_DATA_DIR": past.path.parent, **env})


def test_report_that_is_added_again_from_another_place_changes_nothing(history, past, tmp_path):
    saved_report(tmp_path / "a", {"test_a": WRONG, "test_b": None})
    assert history("add", "a").out.startswith("added  solver-4.0.eb on node17.cluster.example")
    before = past.path.read_bytes()
    shutil.copytree(tmp_path / "a", tmp_path / "copy")
    assert [run["added"] for run in history("add", "a", "copy/report.json", "--format=json").json["runs"]] == [
        False
    ] * 2
    assert past.path.read_bytes() == before
    (run,) = history("list", "--format=json").json["runs"]
    assert (run["totals"]["tests"], run["facts"]["build_path_length"]) == (2, len("/scratch/ann/build"))
    assert WRONG in history("list", "solv").out


def test_bare_results_show_a_flaky_test_and_a_broken_one(history, tmp_path):
    write(tmp_path / "1.xml", junit(test_a=WRONG, test_b=WRONG))
    write(tmp_path / "2.xml", junit(test_a=None, test_b=WRONG))
    added = history("add", "1.xml", "2.xml", "1.xml", "--recipe", "x.eb", "--host", "n1", "--fact", "os=Linux 9")
    assert [line.split()[0] for line in added.out.splitlines()] == ["added", "added", "known", "next:"]
    flaky, _, broken = history("flaky").out.partition("Broken, not flaky")
    assert "n1 (Linux 9): passed in 1 run, failed in 1 run" in flaky and "rerun: python -m pytest" in flaky
    assert "test_b" in broken and "test_b" not in flaky
    assert history("flaky", "--format=json").json["flaky"][0]["headline"] == WRONG


def test_folder_of_reports_from_several_hosts_shows_what_separates_them(history, tmp_path):
    for number in range(6):
        host = {"name": f"node{number}", "gpu_driver": "560" if number % 2 else "550"}
        saved_report(tmp_path / f"all/{number}", {"test_a": WRONG if number % 2 else None}, host=host)
    assert history("add", "all").code == 0
    assert "GPU driver: 560 where it fails, 550 where it passes (fair evidence: 1 in 10" in history("hosts").out
    (recipe,) = history("hosts", "solver*", "--test", "test_a", "--format=json").json["recipes"]
    assert recipe["tests"][0]["separators"][0]["fact"] == "gpu_driver"


def test_report_without_its_logs_still_gives_its_failed_tests(history, ebmend, tmp_path):
    for day, message in ((2, WRONG), (3, None)):
        ebmend("report", "show", saved_report(tmp_path / f"r{day}", {"test_a": message}, day=day))
    shutil.rmtree(tmp_path / "r2/builds")
    history("add", "r2", "r3")
    (suspect,) = history("flaky", "--format=json").json["flaky"]
    assert suspect["test"].endswith("test_a")


def test_build_that_did_nothing_is_not_recorded(history, tmp_path):
    saved_report(tmp_path / "a", {}, status="nothing-built")
    assert history("add", "a", "--format=json").json == {"runs": [], "refused": []}


def test_bad_inputs_are_each_refused_and_the_good_one_is_added(history, tmp_path):
    write(tmp_path / "cut/report.json", '{"format_version": 1, "bui')
    write(tmp_path / "empty.log", "")
    saved_report(tmp_path / "good", {"test_a": None})
    done = history("add", "cut", "absent", "empty.log", "good", "--format=json")
    assert (done.code, len(done.json["refused"]), len(done.json["runs"])) == (2, 3, 1)


def test_secrets_in_results_reach_neither_the_history_nor_the_terminal(history, past, tmp_path):
    write(tmp_path / "1.xml", junit(**{"test_a[made-up-4711]": "OSError: made-up-4711", "test_b[made-up-4711]": None}))
    done = history("add", "1.xml", "--recipe", "demo-1.0.eb", "--format=json", DB_PASS="made-up-4711")
    assert "made-up" not in done.out + history("flaky", "--format=json").out
    (suite,) = past.ask(lambda history, runs: history.results(runs[0])).suites.values()
    assert [name[-5:] for name in suite.states()] == ["[***]"] * 2


def test_text_from_a_report_cannot_steer_the_terminal(history, past):
    past.series("PF", host="a\x1b[2J\nb")
    assert not any("\x1b" in history(verb).out for verb in ("list", "flaky", "hosts"))


@pytest.mark.parametrize("verb", ["list", "flaky", "hosts"])
def test_empty_history_is_no_error_but_an_unknown_recipe_is(history, verb):
    done = history(verb, "--format=json")
    assert done.code == 0 and done.json and "empty" in done.err
    assert history(verb, "absent").code == 2
