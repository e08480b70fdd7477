"""`ebmend retest` and `ebmend kept`, on real builds."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from support.projects import PYTEST, Project, snapshot
from support.slurm import until

pytestmark = pytest.mark.eb

FILES = {
    "sums.py": "def add(a, b):\n    return a - b\n",
    "native.c": "int a;\n",
    "tests/test_other.py": "import os\nopen(os.environ['TRACE'], 'a').write('other\\n')\ndef test_other(): pass\n",
    "tests/test_sums.py": """\
        import os, time
        import pytest
        from sums import add

        def test_add():
            assert add(1, 2) == 3

        def test_environment():
            assert (os.environ["FROM_RECIPE"], os.environ["DB_PASSWORD"]) == ("a b", "correct-horse")

        @pytest.mark.parametrize("n", [1, 2])
        def test_even(n):
            assert n % 2 == 0

        def test_every_other_time():
            count = os.environ["TRACE"] + ".count"
            open(count, "a").write("x")
            assert os.path.getsize(count) % 2 == 0

        @pytest.mark.skip
        def test_skipped(): pass

        class TestOnRequest:
            def test_crash(self): os.abort()
            def test_after_crash(self): pass
            def test_hang(self):
                open(os.environ["TRACE"] + ".pid", "w").write(str(os.getpid()))
                time.sleep(600)
        """,
}
FIX = {"sums.py": ("a - b", "a + b"), "new/module.py": "x = 1\n"}


@pytest.fixture(scope="module")
def project(new_workshop):
    runtest = f"cd tests && FROM_RECIPE='a b' PYTHONPATH=.. {PYTEST} -v -k 'not OnRequest' && echo done"
    project = Project(new_workshop(), FILES, runtest=runtest)
    project.workshop.env["DB_PASSWORD"] = "correct-horse"
    project.built = project.build()
    project.traced()
    return project


def test_failed_tests_run_again_and_no_other_file_is_imported(project):
    verdicts = project.retest(project.built, "--repeat=2")
    assert verdicts == {"test_add": "fails", "test_even[1]": "fails", "test_every_other_time": "flaky"}
    assert project.traced() == []
    flaky = project.ebmend("history", "flaky", "--format=json").json["flaky"]
    assert [test["test"] for test in flaky] == ["test_sums.py::test_every_other_time"]


def test_retests_add_up_in_the_report_and_change_nothing_else_there(project):
    folder = shutil.copytree(project.built.folder, project.root / "copy")
    (folder / "report.json").write_text(json.dumps(project.built.report))
    patch = project.patch_file("fix.patch", FIX)
    for words in (["test_add", "test_nil"], ["test_add"], ["test_add", "--patch", patch]):
        run = project.ebmend("retest", folder, *words)
    assert "next: ebmend patch add " in run.out and " && ebmend build " in run.out and " --resume=copy " in run.out
    report = json.loads((folder / "report.json").read_text())
    retests = report["builds"][0].pop("retests")
    assert [(one["test"], len(one["patches"]), one["runs"], one["passed"]) for one in retests] == [
        ("test_sums.py::test_add", 0, 2, 0),
        ("test_sums.py::test_add", 1, 1, 1),
    ]
    assert report == project.built.report
    for view in ("report.md", "report.html"):
        assert "passed 0 of 2 runs" in (folder / view).read_text()
    assert "data-rows" in (folder / "report.html").read_text()


def test_named_tests_have_the_builds_environment_and_a_skip_is_no_pass(project):
    verdicts = project.retest(project.built, "test_environment", "test_sums.py::test_even", "test_skipped", "test_nil")
    assert verdicts == {
        "test_environment": "passes",
        "test_even[1]": "fails",
        "test_even[2]": "passes",
        "test_skipped": "not-run",
        "test_nil": "not-run",
    }


def test_crash_and_hang_fail_their_own_test_only(project):
    verdicts = project.retest(project.built, "test_sums.py::TestOnRequest", "--timeout=5s")
    assert verdicts == {"test_crash": "fails", "test_after_crash": "passes", "test_hang": "fails"}


def test_rerun_command_works_from_any_folder(project):
    cause = next(c for c in project.built["demo"]["causes"] if c["tests"] == ["test_sums.py::test_add"])
    env = {"PATH": "/usr/bin:/bin"}
    done = subprocess.run(cause["rerun"], shell=True, cwd="/", env=env, capture_output=True, text=True)
    assert done.returncode == 1 and "assert -1 == 3" in done.stdout
    triaged = project.ebmend("triage", project.built.folder, "--format=json").json
    assert cause["rerun"] in [cause["rerun"] for cause in triaged["causes"]]


def test_patch_is_tried_and_the_build_is_left_as_it_was(project):
    def sources():
        return {path: was for path, was in snapshot(project.build_dir).items() if ".pytest_cache" not in path.parts}

    before, patch = sources(), project.patch_file("fix.patch", FIX)
    assert project.retest(project.built, "test_add", "--patch", patch) == {"test_add": "passes"}
    assert sources() == before and not list(project.build_dir.rglob("new"))
    assert project.retest(project.built, "test_add") == {"test_add": "fails"}
    flaky = project.ebmend("history", "flaky", "--format=json").json["flaky"]
    assert "test_sums.py::test_add" not in [test["test"] for test in flaky]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_patch_is_taken_out_and_the_test_stopped_after_a_signal(project, number):
    (source,), pid = project.build_dir.rglob("sums.py"), project.root / "trace.pid"
    pid.unlink(missing_ok=True)
    process = project.start(
        "retest", project.built.folder, "test_hang", "--patch", project.patch_file("fix.patch", FIX)
    )
    until(lambda: pid.exists() and pid.read_text())
    assert "a + b" in source.read_text()
    process.send_signal(number)
    process.communicate()
    until(lambda: not list((project.root / "data/kept").rglob("journal.json")))
    assert "a - b" in source.read_text() and process.returncode == (-9 if number == signal.SIGKILL else 130)
    stat = f"/proc/{pid.read_text()}/stat"
    assert not os.path.exists(stat) or ") Z " in open(stat).read()  # noqa: SIM115


def test_what_a_power_cut_left_is_put_back_by_the_next_use(project):
    script = f"""
import os
from pathlib import Path
from ebmend.builds.kept import overlay, store
from ebmend.series.attempt import load_patch
import contextlib
overlay.on_death = lambda action: contextlib.nullcontext()
builds = store.KeptStore(Path({str(project.root / "data")!r}))
(kept,) = builds.all()
patch = load_patch(Path({str(project.patch_file("fix.patch", FIX))!r})).patch
with overlay.applied(kept, overlay.patched(kept, overlay.build_tree(kept), "fix", patch), builds.folder(kept.id)):
    os._exit(0)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert "a + b" in next(project.build_dir.rglob("sums.py")).read_text()
    assert project.retest(project.built, "test_add") == {"test_add": "fails"}


@pytest.mark.parametrize(
    ("edits", "said"),
    [({"native.c": ("a", "b")}, "has to be compiled"), ({"sums.py": ("a - b", "a + b")}, "does not apply")],
)
def test_patch_that_cannot_be_tried_is_refused(project, edits, said):
    patch = project.patch_file("bad.patch", edits)
    run = project.ebmend("retest", project.built.folder, "--patch", patch, "--patch", patch)
    assert run.code == 2 and said in run.err


def test_shell_opens_where_the_runner_was_started(project):
    run = project.ebmend("retest", project.built.folder, "--shell", input='echo "$PWD|$FROM_RECIPE"; exit 7')
    assert run.code == 7 and run.out.endswith("/tree/tests|a b\n")


def test_record_is_private_has_no_secret_and_is_not_in_the_report(project):
    (record,) = (project.root / "data/kept").glob("*/*.json")
    assert record.stat().st_mode & 0o077 == record.parent.stat().st_mode & 0o077 == 0
    assert "correct-horse" not in record.read_text() and "TRACE" in record.read_text()
    assert project.built["demo"]["kept_build"] == record.parent.name
    assert project.built.report["environment"]["TRACE"] is None


def test_strangers_report_is_refused_and_its_ids_run_nothing(project, tmp_path):
    run = project.ebmend("retest", project.built.folder, env={"EBMEND_DATA_DIR": str(tmp_path / "other")})
    assert run.code == 2 and "not among your kept builds" in run.err
    copy = shutil.copytree(project.built.folder, tmp_path / "copy") / "report.json"
    report, mark = json.loads(copy.read_text()), tmp_path / "ran"
    report["builds"][0]["failed_tests"] = [f"a.py::b; touch {mark}", f"$(touch {mark})", "-p evil"]
    copy.write_text(json.dumps(report))
    run = project.ebmend("retest", copy, "--format=json")
    assert {test["verdict"] for test in run.json["tests"]} == {"not-run"} and not mark.exists()


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"host": "node7"}, "is kept on node7"),
        ({"build_dir": "/nonexistent"}, "is gone"),
        ({"format_version": 2}, "has format 2"),
        ({"test_command": 5}, "is damaged"),
    ],
)
def test_build_that_cannot_be_used_here_is_refused(project, tmp_path, change, said):
    (record,) = shutil.copytree(project.root / "data/kept", tmp_path / "data/kept").glob("*/kept.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | change))
    for words in (("retest", project.built.folder), ("build", project.recipe, "--resume", project.built.folder)):
        run = project.ebmend(*words, env={"EBMEND_DATA_DIR": str(tmp_path / "data")})
        assert run.code == 2 and said in run.err


UNITTEST = """\
    import unittest
    class TestIt(unittest.TestCase):
        def test_good(self): pass
        def test_bad(self):
            for n in (1, 2):
                with self.subTest(n): self.assertEqual(n, 2)
    if __name__ == "__main__":
        unittest.main()
    """


@pytest.mark.parametrize("runtest", ["python3 -m unittest discover", "python3 test_it.py -v"])
def test_unittest(workshop, runtest):
    project = Project(workshop, {"test_it.py": UNITTEST}, runtest=runtest)
    built = project.build()
    assert project.retest(built) == {"test_bad": "fails"}
    assert project.retest(built, "TestIt.test_good") == {"test_good": "passes"}


def test_ctest_through_make_test(workshop):
    tests = "add_test(NAME a+b COMMAND sh ${CMAKE_SOURCE_DIR}/check.sh)\nadd_test(NAME aab COMMAND true)\n"
    lists = f"cmake_minimum_required(VERSION 3.10)\nproject(p NONE)\nenable_testing()\n{tests}"
    files = {"CMakeLists.txt": lists, "check.sh": "echo no good\nexit 1\n"}
    project = Project(workshop, files, easyblock="CMakeMake", runtest="test")
    built = project.build()
    assert project.retest(built) == {"a+b": "fails"}
    patch = project.patch_file("fix.patch", {"check.sh": ("exit 1", "exit 0")})
    assert project.retest(built, "a+b", "aab", "--patch", patch) == {"a+b": "passes", "aab": "passes"}


def test_other_command_is_run_whole_also_where_the_build_path_needs_quotes(workshop):
    project = Project(workshop, {"check": "#!/bin/sh\necho sad\nexit 3\n"}, runtest="./check")
    built = project.build(eb=[f"--buildpath={workshop.root}/a b"])
    assert project.retest(built) == {"(the test command)": "fails"}
    project.set_patches(fix={"check": ("exit 3", "exit 0")})
    assert project.retest(built, "--patch", "fix.patch") == {"(the test command)": "passes"}
    assert project.build("--resume", built.folder, eb=[f"--buildpath={workshop.root}/a b"]).code == 0


def test_which_builds_are_kept_and_how_they_go(workshop):
    project = Project(workshop, {"test_it.py": UNITTEST})
    recipes = {
        "good": workshop.recipe("good"),
        "tolerant": workshop.recipe("tolerant", runtest=f"{PYTEST} || true"),
        "bad": workshop.recipe("bad", runtest="false"),
    }

    def kept():
        return {
            b["recipe"].partition("-")[0]: b for b in project.ebmend("kept", "list", "--format=json").json["builds"]
        }

    first = workshop.build(*recipes.values())
    assert list(kept()) == ["tolerant", "bad"] and all(build["size"] > 0 for build in kept().values())
    assert first["good"]["kept_build"] is None and not (project.build_dir / "good").exists()
    assert project.retest(first, "--recipe", recipes["tolerant"].name) == {"test_bad": "fails"}

    second = project.build("--keep-build", env={"EBMEND_MAX_KEPT_BUILDS": 2})
    assert list(kept()) == ["bad", "demo"] and "removed the kept build of tolerant" in second.err
    assert not list(project.build_dir.glob("tolerant/*/*")) and workshop.installed("tolerant").exists()

    assert project.ebmend("kept", "remove", "nothing", second.folder).code == 2
    assert project.ebmend("kept", "remove", "--all", "--dry-run").code == 0 and len(kept()) == 2
    assert project.ebmend("kept", "remove", second.folder, kept()["bad"]["id"]).code == 0
    assert not kept() and not list(project.build_dir.glob("*/*/*")) and not os.listdir(workshop.env["TMPDIR"])


SMALL = {"test_a.py": "import pytest\ndef test_a(): assert 0\n@pytest.mark.xfail\ndef test_x(): assert 0\n", "b": "1\n"}


def test_retest_warns_when_the_recipe_has_other_patches_than_the_build(workshop):
    project = Project(workshop, SMALL, runtest=f"{PYTEST} -v")
    project.set_patches(old={"b": ("1", "2")})
    folder = project.build().folder

    def warns(*words):
        return (
            "have changed since this build; this run uses the old ones" in project.ebmend("retest", folder, *words).err
        )

    assert not warns()
    project.set_patches(old={"b": ("1", "2")}, fix={"test_a.py": ("a(): assert 0", "a(): pass")})
    assert warns() and not warns("--patch=fix.patch")
    project.set_patches(old={"b": ("1", "3")})
    assert warns()


def test_retest_says_why_a_test_was_not_run(workshop):
    project = Project(workshop, SMALL, runtest=f"{PYTEST} -v")
    out = project.ebmend("retest", project.build().folder, "test_x", "nosuch").out
    assert "test_x (expected failure)" in out and "nosuch (no such test)" in out


def test_report_whose_build_was_resumed_or_deleted_names_the_way_on(workshop):
    project = Project(workshop, SMALL, runtest=f"{PYTEST} -v")
    first = newest = project.build().folder
    for _ in range(2):
        newest = project.build("--resume", newest).folder
    resume = ("build", project.recipe, "--resume")
    for words in (("retest",), resume):
        assert f"use the newer report, {newest}" in project.ebmend(*words, first).err
    shutil.rmtree(project.build_dir)
    assert f"ebmend build --keep-build {project.recipe.name}" in project.ebmend("retest", newest).err
    assert "leave out --resume" in project.ebmend(*resume, newest).err
