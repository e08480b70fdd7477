"""`ebmend mend` and `ebmend patch audit` with a kept build."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from ebmend.builds.kept.runner import KeptTests
from ebmend.builds.kept.store import KeptStore
from ebmend.mend.proof import Prover
from support.next_command import next_command, next_commands
from support.projects import PYTEST, UNPRIVILEGED, Project, snapshot
from support.small_torch import small_torch, suite

pytestmark = pytest.mark.eb

HEAD = "import os, unittest\n\n\nclass TestIt(unittest.TestCase):\n"


def proposals(document):
    (recipe,) = document["recipes"]
    return [(one["rule"], one["proof"]["verdict"], one["applied"]) for one in recipe["proposals"]]


def test_patch_that_does_not_mend_its_test_or_harms_a_neighbour_is_not_applied(workshop):
    tests = """\
    def test_a_first(self):
        TestIt.is_ready = True
        self.fail("no")

    def test_b_needs_the_first(self):
        self.assertIsNone(getattr(self.test_a_first, "__unittest_skip__", None))

    @unittest.expectedFailure
    def test_c_passes_only_when_marked(self):
        self.assertTrue(hasattr(self.test_c_passes_only_when_marked, "__unittest_expecting_failure__"))

    @unittest.expectedFailure
    def test_d_fixed(self):
        pass
"""
    project = Project(workshop, {"test_it.py": HEAD + tests}, runtest="python3 -m unittest -v")
    built = project.build()
    run = project.ebmend("mend", built.folder, "--apply", "--skip=TestIt.test_a_first", "--rebuild", "--format=json")
    (recipe,) = run.json["recipes"]
    assert proposals(run.json) == [("unmark-xfail", "proved", True), ("skip-test", "proved", False)]
    assert [one["tests"][0].rpartition(".")[2][:6] for one in recipe["proposals"]] == ["test_d", "test_c"]
    assert "test_c_passes_only_when_marked fails" in recipe["proposals"][1]["notes"][0]
    assert "test_b_needs_the_first fails, and without it, it passes" in recipe["unmatched"][0]["reason"]
    assert len(list(project.root.glob("*.patch"))) == 1
    assert (run.code, run.json["rebuild"]) == (1, None)
    assert recipe["outlook"]["must_fail"].startswith("2 tests still failed in the kept build")


def test_rounds_go_on_until_it_builds_and_a_flaky_failure_dooms_nothing(workshop):
    tests = """\
    @unittest.expectedFailure
    def test_a(self):
        pass

    def test_b_fails_once(self):
        if not os.path.exists(os.environ["TRACE"]):
            open(os.environ["TRACE"], "w")
            self.fail("once")
"""
    files = {"test_one.py": HEAD + tests, "test_two.py": HEAD + tests.partition("\n\n")[0] + "\n"}
    project = Project(workshop, files, runtest=f"{PYTEST} -v --maxfail=2")
    built = project.build()
    run = project.ebmend("mend", built.folder, "--apply", "--rebuild", "--resume", "--rounds=3", "--format=json")
    (first,) = run.json["earlier_rounds"]
    assert (run.code, first["rebuild"]["report"]["status"]) == (0, "failed"), run.err
    assert proposals(run.json) == [("unmark-xfail", "proved", True)]
    assert run.json["rebuild"]["report"]["builds"][0]["resumed_from"] == first["rebuild"]["folder"]
    assert workshop.installed("demo").exists()


def test_dead_suite_is_named_refuses_the_rebuild_and_is_excluded_on_request(workshop):
    suites = {"dead": suite("dead", top="len(5)"), "bad": suite("bad", "self.fail('no')"), "sound": suite("sound")}
    project = small_torch(workshop, suites, max_failed_tests=1)
    built = project.build()
    cause = next(
        cause for cause in built["PyTorch"]["causes"] if not cause["tests"] and "TypeError" in cause["headline"]
    )
    assert cause["kind"] == "import" and cause["headline"].startswith("test_dead died at import: TypeError")
    assert project.retest(built) == {"test_second": "fails", "py": "fails"}

    refused = project.ebmend("mend", built.folder, "--apply", "--skip=TestBad.test_second", "--rebuild", "--resume")
    assert refused.code == 1 and "is not rebuilt, as that must fail: test_dead died" in refused.out
    assert "--exclude test_dead adds" in refused.out
    assert (
        "1 test failed; with the changes that --apply makes, 0 would still fail; max_failed_tests is 1" in refused.out
    )
    assert project.ebmend("mend", built.folder, "--exclude=test_sound").code == 2

    project.traced()
    run = project.ebmend(
        "mend", built.folder, "--apply", "--exclude=test_dead.py", "--rebuild", "--resume", "--no-proof"
    )
    assert (run.code, project.traced()) == (0, ["bad"]), run.out + run.err
    assert (
        "# Died at import: TypeError: object of type 'int' has no len()\n        'test_dead',"
        in project.recipe.read_text()
    )


def test_proof_finds_the_twin_in_the_file_that_a_test_is_copied_from(workshop):
    copier = """\
import unittest, test_plain
from torch.testing._internal.common_utils import run_tests
class TestCopied(unittest.TestCase):
    test_second_copied = test_plain.TestPlain.test_second
if __name__ == "__main__":
    run_tests()
"""
    project = small_torch(
        workshop, {"plain": suite("plain", "self.assertNotIn('copied', self.id())"), "copier": copier}
    )
    (test,) = project.build()["PyTorch"]["failed_tests"]
    store = KeptStore(project.root / "data")
    (kept,) = store.all()
    prover = Prover(KeptTests(kept), store.folder(kept.id))

    def prove(old, new):
        data = project.patch_file("skip.patch", {"test/test_plain.py": (old, new)}).read_bytes()
        return prover.prove(SimpleNamespace(name="skip", data=data, files=["test/test_plain.py"]), [test], is_skip=True)

    too_wide = prove("    def test_second", "    @unittest.skip('no')\n    def test_second")
    assert too_wide == (
        "disproved",
        "with it, test_plain.py::TestPlain::test_second is skipped, and without it, it passes",
    )
    assert (
        prove("self.assertNotIn(", "'copied' in self.id() and self.skipTest('no'); self.assertNotIn(").verdict
        == "proved"
    )


def test_audit_tries_each_test_patch_and_clears_only_what_this_host_can(workshop):
    def file(body, top=""):
        return f"{top}{HEAD}    def test_it(self):\n        {body}\n"

    skip = ("    def test_it", "    @unittest.skip('bad')\n    def test_it")
    coin = "open(os.environ['TRACE'], 'a').write('x'); self.assertNotEqual(os.path.getsize(os.environ['TRACE']), 2)"
    files = {
        "lib.py": "x = 1\n",
        "lib.c": "int x = 1;\n",
        "test_twice.py": file("pass"),
        "test_fails.py": file("self.fail('always')"),
        "test_flaky.py": file(coin),
        "test_passes.py": file("pass"),
        "test_gpu.py": file("self.skipTest('no GPU')"),
        "test_helper.py": file("self.assertTrue(LIMIT)", "LIMIT = 1\n"),
    }
    project = Project(workshop, files, runtest=f"sed -i s/len/str/ test_twice.py && {PYTEST}")
    patches = {name: {f"test_{name}.py": skip} for name in ("fails", "flaky", "passes", "gpu")}
    patches |= {"c": {"lib.c": ("1", "2")}, "first": {"test_twice.py": ("pass", "len('1')")}}
    patches |= {"helper": {"test_helper.py": ("LIMIT = 1", "LIMIT = 2")}, "lib": {"lib.py": ("1", "2")}}
    project.set_patches(**patches)
    built = project.build("--keep-build")
    project.set_patches(**patches, later={"test_passes.py": ("        pass\n", "        pass\n# more\n")})
    words = ("patch", "audit", project.recipe, "--sourcepath", workshop.sources, "--report", built.folder)
    audited = {one["name"][:-6]: one for one in project.ebmend(*words, "--format=json").json["patches"]}
    verdicts = {name: one["verdict"] for name, one in audited.items() if one["verdict"] != "unknown"}
    assert verdicts == {"fails": "needed", "flaky": "needed", "passes": "needless"}
    said = {
        "flaky": "failed in 1 of 3 runs",
        "passes": "this host only",
        "gpu": "skipped here",
        "helper": "other tests",
    }
    said |= {"lib": "changes the software", "fails": "AssertionError: always"}
    said |= {"c": "changes lib.c, which has to be compiled", "first": "does not apply to the kept build"}
    assert all(text in audited[name]["evidence"] for name, text in said.items()), audited
    assert project.retest(built, "test_fails.py") == {"test_it": "not-run"}, "its patch is in again"


def test_next_commands_lead_to_an_installation_and_skip_no_test_that_is_mended_already(workshop):
    tests = """\
    @unittest.expectedFailure
    def test_fixed(self):
        pass

    def test_broken(self):
        self.fail("always")
"""
    project = Project(workshop, {"test_it.py": HEAD + tests}, runtest="python3 -m unittest -v")
    built = project.build()
    retested = project.ebmend(*next_command(built.out))
    proposed = project.ebmend(*next_command(retested.out))
    assert next_command(proposed.out)[2:] == [
        "--apply",
        "--rebuild",
        "--resume",
        "--skip",
        "test_it.TestIt.test_broken",
    ]

    refused = project.ebmend("mend", built.folder, "--apply", "--rebuild", "--resume", "--keep-build")
    assert refused.code == 1 and "is not rebuilt" in refused.out
    mended = project.ebmend(*next_command(refused.out))
    assert mended.code == 0 and workshop.installed("demo").exists(), mended.out + mended.err
    assert "added since the build (1)\n  test_it.TestIt.test_fixed" in mended.out
    assert "skip-test_fixed" not in mended.out and mended.out.count("next: ") == 1
    assert next_command(mended.out)[:4] == ["patch", "audit", project.recipe.name, "--report"]
    assert next_command(mended.out)[-2:] == ["--sourcepath", str(workshop.sources)]
    assert next_command(project.ebmend(*next_command(mended.out), "--repeat=1").out)[:2] == ["pr", "new"]


def test_rebuild_can_be_asked_for_after_the_patches_were_applied(workshop):
    tests = "    @unittest.expectedFailure\n    def test_fixed(self):\n        pass\n"
    project = Project(workshop, {"test_it.py": HEAD + tests}, runtest="python3 -m unittest -v")
    built = project.build()
    applied = project.ebmend("mend", built.folder, "--apply", "--no-proof")
    assert next_command(applied.out)[:2] == ["build", project.recipe.name] and "--resume=" in applied.out
    run = project.ebmend("mend", built.folder, "--apply", "--rebuild", "--resume", "--format=json")
    assert (run.code, run.json["changed"], run.json["rebuild"]["report"]["status"]) == (0, [], "success")
    assert run.json["recipes"][0]["mended_earlier"] == ["test_it.TestIt.test_fixed"]


def test_needless_patch_is_removed_and_the_kept_build_resumed(workshop):
    project = Project(workshop, {"test_it.py": HEAD + "    def test_it(self):\n        pass\n"}, runtest=PYTEST)
    project.set_patches(skip={"test_it.py": ("    def test_it", "    @unittest.skip('bad')\n    def test_it")})
    audited = project.ebmend(*next_command(project.build("--keep-build").out), "--repeat=1")
    assert audited.out.count("next: ") == 1 and "skip.patch without it, 1 of 1" in audited.err
    remove, resume = next_commands(audited.out)
    assert remove[:4] == ["patch", "remove", "skip.patch", "demo-1.0.eb"]
    assert resume[0] == "build" and "--resume=report-1" in resume
    check = ("check", project.recipe.name, "--sourcepath", workshop.sources)
    assert "--resume" not in project.ebmend(*check).out, "nothing has changed yet"
    project.set_patches()
    assert next_command(project.ebmend(*check).out) == resume
    (elsewhere := project.root / "elsewhere").mkdir()
    namesake = shutil.copy(project.recipe, elsewhere)
    assert next_command(project.ebmend("check", namesake, *check[2:]).out) == ["build", namesake, *map(str, check[2:])]


def test_build_that_cannot_be_resumed_or_written_to_is_found_out_before_any_change(workshop):
    tests = "    @unittest.expectedFailure\n    def test_fixed(self):\n        pass\n"
    project = Project(workshop, {"tests/test_it.py": HEAD + tests}, runtest="python3 -m unittest discover -vs tests")
    built = project.build()
    project.write_recipe(buildopts="A=1")
    recipe, kept_files = project.recipe.read_text(), snapshot(project.build_dir)
    refused = project.ebmend("mend", built.folder, "--apply", "--rebuild", "--resume")
    assert refused.code == 2 and "cannot be resumed, as this has changed since: the parameter buildopts" in refused.err

    store = KeptStore(project.root / "data")
    (kept,) = store.all()
    for path, said in (
        (store.folder(kept.id) / "lock", "the patches were not tried, since the kept build's folder"),
        (store.folder(kept.id), "is read-only"),
        (Path(kept.source_dir, "tests"), "the kept build cannot be changed"),
        (Path(kept.source_dir), "is read-only"),
    ):
        path.chmod(0o500)
        run = project.ebmend("mend", built.folder, program=UNPRIVILEGED)
        assert run.code == 0 and "unmark-xfail" in run.out and said in run.out, run.out + run.err
        if path == Path(kept.source_dir):
            refused = project.ebmend("mend", built.folder, "--apply", "--rebuild", "--resume", program=UNPRIVILEGED)
            assert refused.code == 2 and said in refused.err
        path.chmod(0o700)
    assert (project.recipe.read_text(), snapshot(project.build_dir)) == (recipe, kept_files)
    assert not list(project.root.glob("*.patch"))


def test_rebuild_with_a_read_only_data_folder_is_refused_before_any_change_or_else_works(workshop):
    tests = "    @unittest.expectedFailure\n    def test_fixed(self):\n        pass\n"
    project = Project(workshop, {"test_it.py": HEAD + tests}, runtest="python3 -m unittest -v")
    built, data, recipe = project.build(), project.root / "data", project.recipe.read_text()
    modes = {path: path.stat().st_mode for path in (data, *data.rglob("*"))}
    mend, elsewhere = ("mend", built.folder, "--apply", "--rebuild"), f"--report-dir={project.root / 'again'}"
    try:
        for path, mode in modes.items():
            path.chmod(mode & ~0o222)
        for flags, said in (([], "--report-dir"), ([elsewhere, "--resume"], "read-only")):
            refused = project.ebmend(*mend, *flags, program=UNPRIVILEGED)
            assert refused.code == 2 and said in refused.err, refused.err
            assert (project.recipe.read_text(), list(project.root.glob("*.patch"))) == (recipe, [])
        done = project.ebmend(*mend, elsewhere, program=UNPRIVILEGED)
        assert done.code == 0 and workshop.installed("demo").exists(), done.out + done.err
    finally:
        for path, mode in modes.items():
            path.chmod(mode)
