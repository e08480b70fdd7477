"""Test shards, `retest` and `--resume`, with a real Slurm and the real PyTorch easyblock."""

import json

import pytest

from support.builds import Built, Workshop
from support.projects import Project
from support.small_torch import small_torch, suite

pytestmark = pytest.mark.slurm

# The first shard's tests wait for the others to start, so that the build's own job does not take those over.
WAIT = "while len({line[1:] for line in open(os.environ['TRACE'])}) < 2: time.sleep(0.2)"


@pytest.fixture
def shop(slurm):
    return Workshop(slurm.folder() / "shop", {})


def build(slurm, project, *flags, report="report"):
    shop = project.workshop
    paths = ("--prefix", shop.prefix, "--sourcepath", shop.sources, "--report-dir", report)
    words = (
        "build",
        project.recipe,
        "--runner=slurm",
        "--cores=1",
        *paths,
        *flags,
        "--",
        "--disable-rpath",
        "--rebuild",
    )
    done = slurm.ebmend(*words, cwd=shop.root, env={name: shop.env[name] for name in ("TRACE", "EBMEND_DATA_DIR")})
    assert done.returncode in (0, 1), done.stderr
    return Built(done.returncode, done.stdout, done.stderr, shop.root / report)


def test_shards_are_balanced_by_the_history_and_the_easyblock_judges_them_all(slurm, shop):
    suites = {
        "a": suite("a", WAIT, "SECONDS = 900"),
        "b": suite("b", WAIT),
        "c": suite("c", f"{WAIT}\n        self.fail()"),
    }
    project = small_torch(shop, suites | {"d": suite("d", WAIT)}, slurm.python.parents[1])
    first = build(slurm, project, "--test-shards=2")
    record = first["PyTorch"]
    assert (first.code, record["failed_tests"], record["totals"]["tests"]) == (1, ["test_c.py::TestC::test_second"], 8)
    assert "1 test failure, 0 test errors (out of 8)" in record["error"]
    assert project.traced() == sorted(file[5:] + shard["job"] for shard in record["shards"] for file in shard["files"])
    assert len({shard["job"] for shard in record["shards"]}) == 2

    project.write_recipe(max_failed_tests=1)
    second = build(slurm, project, "--test-shards=2")
    assert second.code == 0
    assert [shard["files"] for shard in second["PyTorch"]["shards"]] == [["test_a"], ["test_b", "test_c", "test_d"]]
    assert "| 2 | `" in second.markdown and 'class="shards"' in (second.folder / "report.html").read_text()


def test_lost_shard_is_no_pass_whatever_the_recipe_tolerates(slurm, shop):
    cancel = "os.system('scancel $SLURM_JOB_ID'); time.sleep(600)"
    suites = {"a": suite("a", WAIT, "#" * 1000), "b": suite("b", cancel)}
    project = small_torch(shop, suites, slurm.python.parents[1], max_failed_tests=99, allow_missing_failures=True)
    built = build(slurm, project, "--test-shards=2")
    record = built["PyTorch"]
    assert (built.code, [shard["lost"] for shard in record["shards"]]) == (1, [None, "it was cancelled"])
    assert "no result of shard 2" in record["error"] and "lost: it was cancelled" in built.markdown
    assert "shard 2" in record["causes"][0]["headline"]


def test_file_that_exits_with_0_halfway_in_another_job_is_a_dead_suite_and_is_resumed(slurm, shop):
    suites = {"a": suite("a", WAIT, "#" * 1000), "b": suite("b", "os._exit(0)")}
    project = small_torch(shop, suites, slurm.python.parents[1])
    built = build(slurm, project, "--test-shards=2")
    record = built["PyTorch"]
    assert [(shard["files"], shard["lost"]) for shard in record["shards"]] == [(["test_a"], None), (["test_b"], None)]
    assert record["shards"][1]["job"] != record["job"]["id"]
    assert (record["dead_suites"], record["failed_tests"]) == (["test_b"], ["test_b.py::TestB::test_second"])
    assert built.markdown.startswith("# INCOMPLETE: 1 test file did not run to the end")
    project.traced()
    project.set_patches(fix={"test/test_b.py": ("os._exit(0)", "pass")})
    again = build(slurm, project, "--test-shards=2", "--resume=report", report="again")["PyTorch"]
    assert (again["dead_suites"], again["left_out_tests"]) == ([], ["test_a.py"])
    assert [name[0] for name in project.traced()] == ["b"]


@pytest.mark.parametrize("death", ["import nosuchmodule", "os.kill(os.getpid(), 9)"])
def test_file_that_dies_at_import_in_another_job_fails_the_build_and_loses_no_shard(slurm, shop, death):
    top = f"open(os.environ['TRACE'], 'a').write('b' + os.environ['SLURM_JOB_ID'] + '\\n'); {death}"
    project = small_torch(shop, {"a": suite("a", WAIT, "#" * 1000), "b": suite("b", top=top)}, slurm.python.parents[1])
    built = build(slurm, project, "--test-shards=2")
    record = built["PyTorch"]
    assert (built.code, record["dead_suites"], record["totals"]["passed"]) == (1, ["test_b"], 2)
    assert [shard["lost"] for shard in record["shards"]] == [None, None]
    assert record["causes"][0]["headline"].startswith("test_b ")


def test_shard_that_cannot_start_is_run_by_the_builds_own_job(slurm, shop):
    project = small_torch(shop, {name: suite(name) for name in "abc"}, slurm.python.parents[1])
    built = build(slurm, project, "--test-shards=3", "--sbatch-arg=--exclusive")
    record = built["PyTorch"]
    assert (built.code, project.traced()) == (0, [name + record["job"]["id"] for name in "abc"])
    assert all(state not in ("PENDING", "RUNNING") for _, name, state in slurm.jobs() if name.startswith("test-shard"))


def test_retest_and_resume_run_on_the_node_of_the_build(slurm, shop):
    tests = "import os, unittest\nclass T(unittest.TestCase):\n    def test_it(self):\n"
    tests += "        open(os.environ['TRACE'], 'a').write(os.environ['SLURM_JOB_ID'] + '\\n')\n        self.fail()\n"
    project = Project(shop, {"test_it.py": tests}, runtest="python3 -m unittest")
    built = build(slurm, project)
    (first_job,) = project.traced()
    project.set_patches(fix={"test_it.py": ("self.fail()", "pass")})
    words = ("retest", "report", "--runner=slurm", "--patch=fix.patch", "--format=json")
    done = slurm.ebmend(*words, cwd=shop.root, env={"EBMEND_DATA_DIR": shop.env["EBMEND_DATA_DIR"]})
    assert [test["verdict"] for test in json.loads(done.stdout)["tests"]] == ["passes"], done.stderr
    assert project.traced() not in ([], [first_job])
    again = build(slurm, project, "--resume=report")
    assert (again.code, again["demo"]["resumed_from"]) == (0, str(built.folder))
