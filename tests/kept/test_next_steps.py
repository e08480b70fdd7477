"""The commands that lead from a failed or incomplete build to one that a pull request can rest on."""

import pytest

from support.next_command import next_command, next_commands
from support.projects import PYTEST, Project
from support.small_torch import small_torch, suite

pytestmark = pytest.mark.eb

HEAD = "import os, unittest\n\n\nclass TestIt(unittest.TestCase):\n"
SKIP = ("    def test_it", "    @unittest.skip('bad')\n    def test_it")
FLAKY = "self.assertTrue(os.path.exists(os.environ['TRACE'] + '.ok'))"


def one_test(body):
    return f"{HEAD}    def test_it(self):\n        {body}\n"


def follow(project, run):
    for command in next_commands(run.out):
        run = project.ebmend(*command)
    return run


@pytest.mark.parametrize(
    ("options", "env"), [(["--skip-test-step"], {}), ([], {"EASYBUILD_SKIP_TEST_STEP": "1"}), (["--stop", "build"], {})]
)
def test_build_that_left_steps_out_leads_to_one_that_does_not(workshop, options, env):
    project = Project(workshop, {"test_it.py": one_test("pass")}, runtest=PYTEST)
    workshop.env |= env
    whole = follow(project, project.build(eb=options))
    assert whole.out.startswith("SUCCESS") and "1 test: 1 passed" in whole.out
    assert next_command(whole.out)[:2] == ["pr", "new"]


def test_resume_that_was_stopped_is_resumed(workshop):
    project = Project(workshop, {"test_it.py": one_test(FLAKY)}, runtest=PYTEST)
    stopped = project.build("--resume", project.build().folder, eb=["--stop=build"])
    (project.root / "trace.ok").touch()
    assert f"--resume={stopped.folder.name}" in next_command(stopped.out)
    assert follow(project, stopped).out.startswith("SUCCESS")


def test_path_through_the_audit_runs_all_tests_before_the_pull_request_and_audits_once(workshop):
    bodies = {"test_needed.py": "self.fail()", "test_needless.py": "pass", "test_bad.py": "self.fail()"}
    files = {name: one_test(body) for name, body in (bodies | {"test_sound.py": "pass"}).items()}
    project = Project(workshop, files, runtest=f"{PYTEST} -v")
    project.set_patches(needed={"test_needed.py": SKIP}, needless={"test_needless.py": SKIP})
    mended = follow(project, project.ebmend("mend", project.build().folder))
    assert "INCOMPLETE" in mended.out and "  applied     demo-1.0.eb: add the patch" in mended.out
    assert "not run again, as they had passed (3)" in mended.out and "suite died" not in mended.out
    assert next_command(mended.out)[:2] == ["patch", "audit"]
    lighter = follow(project, project.ebmend(*next_command(mended.out), "--repeat=1"))
    assert lighter.out.startswith("INCOMPLETE") and "needless" not in project.recipe.read_text()
    whole = follow(project, lighter)
    assert whole.out.startswith("SUCCESS") and "4 tests" in whole.out
    assert next_command(whole.out)[:2] == ["pr", "new"]


def test_audit_of_a_failed_build_leads_to_no_pull_request(workshop):
    files = {"test_needed.py": one_test("self.fail()"), "test_bad.py": one_test("self.fail()")}
    project = Project(workshop, files, runtest=PYTEST)
    project.set_patches(needed={"test_needed.py": SKIP})
    words = ("--sourcepath", workshop.sources, "--report", project.build().folder, "--repeat=1")
    assert next_command(project.ebmend("patch", "audit", project.recipe, *words).out)[0] == "retest"


def test_test_that_passed_in_a_retest_is_repeated_and_not_skipped(workshop):
    project = Project(workshop, {"test_it.py": one_test(FLAKY)}, runtest=PYTEST)
    built = project.build()
    (project.root / "trace.ok").touch()
    assert project.retest(built) == {"test_it": "passes"}
    proposed = project.ebmend("mend", built.folder, "--no-proof")
    assert "may be flaky (1)" in proposed.out and "can pass only" not in proposed.out
    assert next_command(proposed.out) == ["retest", built.folder.name, "--repeat", "5"]
    follow(project, proposed)
    assert follow(project, project.ebmend("mend", built.folder, "--no-proof")).code == 0
    assert workshop.installed("demo").exists()


def test_command_that_mend_names_deals_with_a_dead_suite_too(workshop):
    suites = {"dead": suite("dead", top="import nosuchmodule"), "bad": suite("bad", "self.fail('no')")}
    project = small_torch(workshop, suites)
    proposed = project.ebmend("mend", project.build().folder, "--no-proof")
    assert "no rule mends an import error" in proposed.out
    assert next_command(proposed.out)[-4:] == ["--skip", "test_bad.py::TestBad::test_second", "--exclude", "test_dead"]
    assert follow(project, proposed).code == 0 and workshop.installed("PyTorch", "lib", "2.6.0").exists()


def test_dead_suite_whose_failure_was_ignored_leads_to_mend_and_on_to_its_exclusion(workshop):
    project = small_torch(workshop, {"dead": suite("dead", top="import nosuchmodule"), "sound": suite("sound")})
    built = project.build(eb=["--ignore-test-failure"])
    assert next_command(built.out) == ["mend", built.folder.name]
    assert next_command(follow(project, built).out)[-2:] == ["--exclude", "test_dead"]
    project.write_recipe(runtest="cd test && %(python)s run_test.py")
    refused = follow(project, built)
    assert "you must mend by hand first" in refused.out
    project.set_patches(fix={"test/test_dead.py": ("import nosuchmodule", "")})
    assert f"--resume={built.folder.name}" in next_command(refused.out)
    assert follow(project, refused).out.startswith("SUCCESS: ")


def test_file_that_pytest_cannot_import_leads_to_the_build_that_follows_its_repair(workshop):
    project = Project(workshop, {"test_it.py": "import nosuchmodule\n" + one_test("pass")}, runtest=PYTEST)
    advice = follow(project, project.build())
    assert "test_it died without a failed test, which you must mend by hand first" in advice.out
    project.set_patches(fix={"test_it.py": ("import nosuchmodule\n", "")})
    assert follow(project, advice).out.startswith("SUCCESS: ")


def test_patches_are_applied_before_a_dead_suite_is_mended_by_hand(workshop):
    suites = {"dead": suite("dead", top="import nosuchmodule"), "bad": suite("bad", "self.fail('no')")}
    project = small_torch(workshop, suites, runtest="cd test && %(python)s run_test.py --continue-through-error")
    proposed = project.ebmend("mend", project.build().folder, "--no-proof", "--skip", "TestBad.test_second")
    assert next_command(proposed.out)[-1] == "--apply"
    assert next_command(follow(project, proposed).out)[0] == "build"
