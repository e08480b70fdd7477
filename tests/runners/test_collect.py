"""`ebmend report collect` on stored jobs, and the options of `build`. No Slurm is needed."""

import json
from pathlib import Path

import pytest

from ebmend.runners.model import Status
from ebmend.runners.records import Records
from support.builds import Built

SAMPLE = json.loads(Path(__file__).with_name("jobs-format-1.json").read_text())


@pytest.mark.parametrize(
    ("ending", "kind"), [("time-limit", "timeout"), ("out-of-memory", "out-of-memory"), ("node-failure", "crash")]
)
def test_job_that_died_is_a_failed_build_with_its_masked_log(ebmend, tmp_path, ending, kind):
    (tmp_path / "jobs.json").write_text(json.dumps(SAMPLE))
    for job in SAMPLE["jobs"]:
        Records(tmp_path / "jobs" / job["name"]).end(Status("ended", "12", ending, reason="the reason", node="n1"))
    (tmp_path / "jobs" / SAMPLE["jobs"][0]["name"] / "job.log").write_text("last words correct-horse\n")
    done = ebmend("report", "collect", tmp_path, env={"DB_PASSWORD": "correct-horse"})
    result = Built(done.code, done.out, done.err, tmp_path)
    assert (result.code, result.statuses) == (1, [("lib", "failed"), ("app", "skipped")])
    cause = result["lib"]["causes"][0]
    assert (cause["kind"], cause["headline"]) == (kind, "job 12 on n1: the reason")
    assert "last words" in result["lib"]["excerpt"] and "correct-horse" not in result.log("lib", "console.log")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"format_version": 2}, "upgrade ebmend"),
        ({"jobs": [{"name": "../x", "recipe": "x.eb", "needs": []}]}, "not a list of jobs"),
        ({"jobs": SAMPLE["jobs"][::-1]}, "does not come before"),
        ({"started": "yesterday"}, "not a list of jobs"),
        (None, "has no jobs.json"),
    ],
)
def test_bad_list_of_jobs(ebmend, tmp_path, change, words):
    if change:
        (tmp_path / "jobs.json").write_text(json.dumps(SAMPLE | change))
    done = ebmend("report", "collect", tmp_path)
    assert done.code == 2 and words in done.err


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--detach"], "need --runner slurm"),
        (["--runner=slurm", "--time-limit=0"], "above 0"),
        (["--runner=slurm", "--sbatch-arg=--wrap=true"], "could not follow"),
        (["--runner=slurm"], "sbatch is not on PATH"),
    ],
)
def test_bad_options(ebmend, tmp_path, flags, words):
    done = ebmend("build", "x.eb", *flags, env={"PATH": tmp_path})
    assert done.code == 2 and words in done.err
