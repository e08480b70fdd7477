"""Hangs, dead suites and resuming under the real PyTorch easyblock."""

import signal

import pytest

from support.builds import other_eb
from support.small_torch import small_torch, suite

pytestmark = pytest.mark.eb

HANG = "test_hangs.py::TestHangs::test_second"


def test_stall_notice_and_report_name_the_test_that_hangs_under_pipe_logs(workshop):
    project = small_torch(workshop, {"fine": suite("fine"), "hangs": suite("hangs", "time.sleep(600)")})
    process = workshop.start(project.recipe, "--stall-after=1s")
    assert any(f"in the test step, while running {HANG}" in line for line in process.stderr)
    process.send_signal(signal.SIGINT)
    built = workshop.finish(process)
    build = built["PyTorch"]
    assert (build["causes"][0]["kind"], build["failed_tests"]) == ("timeout", [HANG])
    assert HANG in build["causes"][0]["headline"] and build["stalls"][-1]["tests"] == [HANG]
    assert project.retest(built, "--timeout=8s") == {"test_second": "fails"}
    passing = project.ebmend("retest", built.folder, "TestFine.test_first").out
    assert "was interrupted" in passing and "--resume=" in passing.partition("next: ebmend build")[2]


def test_resumed_build_runs_failed_files_and_their_importers_and_counts_no_old_report(workshop):
    suites = {
        "bad": suite("bad", "self.fail('no')"),
        "sound": suite("sound"),
        "user": suite("user", top="import test_bad"),
    }
    project = small_torch(workshop, suites)
    built = project.build()
    assert (built["PyTorch"]["failed_tests"], project.traced()) == (["test_bad.py::TestBad::test_second"], [*suites])
    assert project.retest(built, "TestSound.test_second", "test_bad.py") == {
        "test_second": "fails",
        "test_first": "passes",
    }
    project.traced()
    project.set_patches(fix={"test/test_bad.py": ("self.fail('no')", "pass")})
    again = project.build("--resume", built.folder)
    assert (again.code, project.traced()) == (0, ["bad", "user"]), again.out
    assert (again["PyTorch"]["left_out_tests"], again["PyTorch"]["totals"]["tests"]) == (["test_sound.py"], 4)


def test_copy_that_an_older_easyblock_would_delete_is_there_for_a_retest(workshop):
    project = small_torch(workshop, {"bad": suite("bad", "self.fail('no')")})
    workshop.env |= other_eb(workshop, "5.0.0")
    assert project.retest(project.build(), "test_bad.py") == {"test_first": "passes", "test_second": "fails"}


def test_file_that_exits_with_0_halfway_is_a_dead_suite_and_one_that_is_skipped_whole_is_not(workshop):
    suites = {"quits": suite("quits", "os._exit(0)"), "skipped": suite("skipped", top="raise SystemExit(0)")}
    project = small_torch(workshop, suites | {"sound": suite("sound")})
    built = project.build()
    build = built["PyTorch"]
    assert (build["dead_suites"], build["failed_tests"]) == (["test_quits"], ["test_quits.py::TestQuits::test_second"])
    shown = project.ebmend("report", "show", built.folder).out
    assert "INCOMPLETE: 1 test file did not run to the end" in shown and "pr new" not in shown, shown
    assert "test_quits" in shown
    project.traced()
    project.set_patches(fix={"test/test_quits.py": ("os._exit(0)", "pass")})
    again = project.build("--resume", built.folder)
    assert (again["PyTorch"]["dead_suites"], project.traced()) == ([], ["quits"])


def test_resume_runs_a_file_again_that_exited_with_0_halfway(workshop):
    suites = {"bad": suite("bad", "self.fail('no')"), "quits": suite("quits", "os._exit(0)"), "sound": suite("sound")}
    project = small_torch(workshop, suites)
    built = project.build()
    project.set_patches(fix={"test/test_bad.py": ("self.fail('no')", "pass")})
    again = project.build("--resume", built.folder)["PyTorch"]
    assert (again["left_out_tests"], again["dead_suites"]) == (["test_sound.py"], ["test_quits"])


def test_resume_runs_a_file_that_passed_in_the_build_and_failed_in_a_retest(workshop):
    late = suite("late", "self.assertFalse(os.path.exists(os.environ['TRACE'] + '.bad'))")
    project = small_torch(workshop, {"bad": suite("bad", "self.fail('no')"), "late": late, "sound": suite("sound")})
    built = project.build()
    (project.root / "trace.bad").touch()
    assert project.retest(built, "TestLate.test_second", "TestSound.test_first") == {
        "test_second": "fails",
        "test_first": "passes",
    }
    project.set_patches(fix={"test/test_bad.py": ("self.fail('no')", "pass")})
    again = project.build("--resume", built.folder)
    assert (again.code, again["PyTorch"]["failed_tests"]) == (1, ["test_late.py::TestLate::test_second"])
    assert again["PyTorch"]["left_out_tests"] == ["test_sound.py"]


def test_retest_of_a_file_that_dies_at_import_does_not_make_a_resume_run_all_files(workshop):
    project = small_torch(workshop, {"dead": suite("dead", top="import nosuch"), "sound": suite("sound")})
    built = project.build()
    assert project.retest(built) == {"py": "fails"}
    project.set_patches(fix={"test/test_dead.py": ("import nosuch", "")})
    assert project.build("--resume", built.folder)["PyTorch"]["left_out_tests"] == ["test_sound.py"]
