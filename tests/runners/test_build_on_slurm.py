"""`ebmend build --runner slurm`, with a real Slurm and the real eb."""

import json
import signal
import subprocess

import pytest

from support.builds import Built, Workshop
from support.github import github  # noqa: F401
from support.pulls import DEMO, recipe
from support.recipes import sha256
from support.slurm import until

WAITING = "echo under way; touch {}; sleep 600"


@pytest.fixture
def shop(slurm):
    return Workshop(slurm.folder() / "shop", {})


def arguments(shop, *flags):
    paths = ("--prefix", shop.prefix, "--sourcepath", shop.sources, "--report-dir", "report")
    return ["build", "--runner=slurm", *paths, *flags, "--", "--disable-rpath"]


def run(slurm, shop, *args, env=None):
    return slurm.ebmend(*args, cwd=shop.root, env=env)


def built(shop, done):
    return Built(done.returncode, done.stdout, done.stderr, shop.root / "report")


def test_jobs_follow_dependencies_and_make_one_report(slurm, shop):
    recipes = [
        shop.recipe("app", dependencies=[("lib", "1.0")]),
        shop.recipe("lib", postinstallcmds=["env >%(installdir)s/env"]),
        shop.recipe("bad", postinstallcmds=["echo 'f.c:3:1: error: no such thing'; exit 1"]),
        shop.recipe("above", dependencies=[("bad", "1.0")]),
    ]
    done = run(slurm, shop, *arguments(shop, *recipes, "--cores=2", "--format=json"), env={"GITHUB_TOKEN": "hush-hush"})
    result = built(shop, done)
    assert result.statuses == [("lib", "success"), ("app", "success"), ("bad", "failed"), ("above", "skipped")]
    assert (result.code, json.loads(result.out)) == (1, result.report)
    assert len({build["job"]["id"] for build in result.report["builds"][:3]}) == 3
    assert result["bad"]["causes"][0]["kind"] == "compile" and "no such thing" in result.log("bad", "easybuild.log")
    seen = shop.installed("lib", "env").read_text()
    assert "SLURM_CPUS_PER_TASK=2" in seen and "hush-hush" not in seen


def test_detached_pull_request_is_uploaded_once(slurm, shop, github):  # noqa: F811
    github.git_over_http = True
    pull = github.add_repo().add_pull({DEMO: recipe(source=sha256(shop.sources / "tree.tar.gz"))})
    env = {"GITHUB_API_URL": github.url, "GITHUB_TOKEN": github.token()}
    flags = ("--from-pr", pull.number, "--upload-test-report", "--detach", "--sbatch-arg=--hold", "--format=json")
    done = run(slurm, shop, *arguments(shop, *flags), env=env)
    assert done.returncode == 0, done.stderr
    (job,) = json.loads(done.stdout)["jobs"]
    early = run(slurm, shop, "report", "collect", "report", env=env)
    assert early.returncode == 2 and "1 queued" in early.stderr and not pull.bodies
    assert "still writing" in run(slurm, shop, *arguments(shop, *flags), env=env).stderr
    slurm.run("scontrol", "release", slurm.jobs(job["name"])[0][0])
    for _ in range(2):
        result = built(shop, run(slurm, shop, "report", "collect", "report", "--wait", env=env))
        assert (result.code, result.statuses) == (0, [("demo", "success")]), result.err
    assert result.report["pull_request"]["head_sha"] == pull.head_sha
    assert len(github.gists) == len(pull.bodies) == 1 and "SUCCESS" in pull.bodies[0]


def test_job_that_is_cancelled_by_hand_is_a_failed_build(slurm, shop):
    slow = shop.recipe("slow", postinstallcmds=[WAITING.format(shop.root / "begun")])
    done = run(slurm, shop, *arguments(shop, slow, "--detach", "--format=json"))
    until((shop.root / "begun").exists)
    slurm.run("scancel", "--name", json.loads(done.stdout)["jobs"][0]["name"])
    result = built(shop, run(slurm, shop, "report", "collect", "report", "--wait"))
    assert (result.code, result.statuses) == (1, [("slow", "failed")])
    assert "it was cancelled" in result["slow"]["causes"][0]["headline"]
    assert "under way" in result.log("slow", "command.log") and "CANCELLED" in result.log("slow", "job.log")


def test_with_robot_only_jobs_that_share_a_missing_dependency_wait_and_collect_cancels_them(slurm, shop):
    shop.recipe("shared")
    recipes = [shop.recipe(name, dependencies=[("shared", "1.0")]) for name in ("one", "two")] + [shop.recipe("apart")]
    flags = ("--detach", "--sbatch-arg=--hold", "--format=json")
    done = run(slurm, shop, *arguments(shop, *recipes, *flags), "--robot")
    assert done.returncode == 0, done.stderr
    names = [job["name"] for job in json.loads(done.stdout)["jobs"]]
    waits = [slurm.run("squeue", "-h", "-n", name, "-o", "%E").stdout.strip() for name in names]
    assert waits == ["(null)", f"afterany:{slurm.jobs(names[0])[0][0]}(unfulfilled)", "(null)"]
    for _ in range(2):
        result = built(shop, run(slurm, shop, "report", "collect", "report", "--cancel"))
        assert (result.code, result.statuses) == (130, [(name, "interrupted") for name in ("one", "two", "apart")])
    assert [slurm.jobs(name)[0][2] for name in names] == ["CANCELLED"] * 3


def test_ctrl_c_cancels_the_jobs(slurm, shop):
    args = arguments(shop, shop.recipe("held"), "--sbatch-arg=--hold")
    # Tests that run in the background would hand on an ignored SIGINT.
    command = slurm.command("env", "--default-signal=INT", slurm.python, "-P", "-m", "ebmend", *args)
    with subprocess.Popen(command, cwd=slurm.give(shop.root), stderr=subprocess.PIPE, text=True) as process:
        assert any("jobs: 1 queued" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        result = Built(process.wait(), "", process.stderr.read(), shop.root / "report")
    assert (result.code, result.statuses) == (130, [("held", "interrupted")])
    assert [state for _, name, state in slurm.jobs() if name.startswith("held")] == ["CANCELLED"]


def test_jobs_that_slurm_will_not_run(slurm, shop):
    refused = run(slurm, shop, *arguments(shop, shop.recipe("big"), "--sbatch-arg=--partition=nowhere"))
    assert refused.returncode == 2 and "invalid partition" in refused.stderr
    result = built(shop, run(slurm, shop, *arguments(shop, "big-1.0.eb", "--cores=64")))
    assert (result.code, result.statuses) == (1, [("big", "failed")])
    assert "PartitionConfig" in result.markdown
