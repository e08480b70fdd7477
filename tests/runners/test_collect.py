"""`ebmend report collect` on stored jobs, and the options of `build`. No Slurm is needed."""

import json
import random
from pathlib import Path

import pytest

from ebmend.progress import SILENT
from ebmend.runners.model import JobStatus
from ebmend.runners.records import JobRecords
from ebmend.workflows.cluster import gather
from ebmend.workflows.cluster.order import JobModules, waits_for
from ebmend.workflows.cluster.plan import load_plan
from support.builds import Built
from support.recipes import write

SAMPLE = json.loads(Path(__file__).with_name("jobs-format-1.json").read_text())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ending", "kind"), [("time-limit", "timeout"), ("out-of-memory", "out-of-memory"), ("node-failure", "crash")]
)
def test_job_that_died_is_a_failed_build_with_its_masked_log(ebmend, tmp_path, ending, kind):
    (tmp_path / "jobs.json").write_text(json.dumps(SAMPLE))
    for job in SAMPLE["jobs"]:
        JobRecords(tmp_path / "jobs" / job["name"]).end(
            JobStatus("ended", "12", ending, reason="the reason", node="n1")
        )
    write(tmp_path / "jobs" / SAMPLE["jobs"][0]["name"] / "job.log", "last words correct-horse\n")
    done = ebmend("report", "collect", tmp_path, env={"DB_PASSWORD": "correct-horse"})
    result = Built(done.code, done.out, done.err, tmp_path)
    assert (result.code, result.statuses) == (1, [("lib", "failed"), ("app", "skipped")])
    assert result["lib"]["requested"] and result["app"]["requested"]
    cause = result["lib"]["causes"][0]
    assert (cause["kind"], cause["headline"]) == (kind, "job 12 on n1: the reason")
    assert "last words" in result["lib"]["excerpt"] and "correct-horse" not in result.log("lib", "console.log")


@pytest.mark.slow
def test_collect_that_has_no_room_for_the_page_gives_the_verdict_and_the_next_adds_the_page(ebmend, tmp_path):
    (tmp_path / "jobs.json").write_text(json.dumps(SAMPLE))
    for job in SAMPLE["jobs"]:
        JobRecords(tmp_path / "jobs" / job["name"]).end(JobStatus("ended", "12", "time-limit", reason="the reason"))
    full = ebmend("report", "collect", tmp_path, largest_file=8000)
    assert full.code == 1 and "report.html" in full.err and (tmp_path / "report.json").exists()
    assert ebmend("report", "collect", tmp_path).code == 1 and (tmp_path / "report.html").exists()


@pytest.mark.slow
def test_slurm_is_asked_once_for_all_jobs_and_one_that_may_fit_another_partition_stays(ebmend, tmp_path):
    jobs = [{"name": f"job-{number}", "recipe": f"{number}.eb", "needs": []} for number in range(40)]
    (tmp_path / "jobs.json").write_text(json.dumps(SAMPLE | {"jobs": jobs}))
    row = "job-$n|short,long|1$n|PENDING|0||PartitionTimeLimit"
    script = f'#!/bin/sh\necho >>calls\nfor n in $(seq 0 39); do echo "{row}"; done\n'
    write(tmp_path / "bin/squeue", script).chmod(0o755)
    done = ebmend("report", "collect", tmp_path, env={"PATH": f"{tmp_path}/bin:/usr/bin:/bin"})
    assert "40 queued" in done.err and (tmp_path / "calls").read_text() == "\n"


def test_jobs_that_may_run_together_install_nothing_that_the_other_uses():
    rng = random.Random(5)
    for _ in range(300):
        jobs, after = {}, {}
        for number in range(6):
            used = rng.sample("abcdefgh", 3)
            jobs[Path(str(number))] = JobModules(frozenset(used), frozenset(used[: rng.randrange(3)]))
        for path, waits in waits_for(jobs).items():
            clashing = {other for other in after if jobs[other].installed & jobs[path].used}
            clashing |= {other for other in after if jobs[other].used & jobs[path].installed}
            after[path] = set(waits).union(*(after[other] for other in waits))
            assert set(waits) <= clashing <= after[path]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"format_version": 2}, "upgrade ebmend"),
        ({"jobs": [{"name": "../x", "recipe": "x.eb", "needs": []}]}, "not a list of jobs"),
        ({"jobs": SAMPLE["jobs"][::-1]}, "does not come before"),
        ({"jobs": SAMPLE["jobs"][:1] * 2}, "is there twice"),
        ({"jobs": SAMPLE["jobs"] * 2501}, "more than 5,000"),
        ({"started": "yesterday"}, "not a list of jobs"),
        (None, "has no jobs.json"),
    ],
)
def test_bad_list_of_jobs(ebmend, tmp_path, change, words):
    if change:
        (tmp_path / "jobs.json").write_text(json.dumps(SAMPLE | change))
    done = ebmend("report", "collect", tmp_path, capped=True)
    assert done.code == 2 and words in done.err


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--detach"], "need --runner slurm"),
        (["--runner=slurm", "--time-limit=0"], "above 0"),
        (["--runner=slurm", "--sbatch-arg=--wrap=true"], "could not follow"),
        (["--runner=slurm", "--sbatch-arg=--arr=1-3"], "could not follow"),
        (["--runner=slurm", "--sbatch-arg=-HW"], "could not follow"),
        (["--runner=slurm", "--sbatch-arg=job.sh"], "for the job's script"),
        (["--runner=slurm", "--sbatch-arg=-p", "--sbatch-arg=gpu", "--sbatch-arg=--wait-all-nodes=1"], "not on PATH"),
        (["--runner=slurm"], "sbatch is not on PATH"),
    ],
)
def test_bad_options(ebmend, tmp_path, flags, words):
    done = ebmend("build", "x.eb", *flags, env={"PATH": tmp_path})
    assert done.code == 2 and words in done.err


def test_gathered_report_is_on_disk_before_its_logs_are_triaged(tmp_path, monkeypatch):
    def killed(*_):
        raise KeyboardInterrupt

    (tmp_path / "jobs.json").write_text(json.dumps(SAMPLE))
    for job in SAMPLE["jobs"]:
        JobRecords(tmp_path / "jobs" / job["name"]).end(JobStatus("ended", "12", "time-limit", reason="the reason"))
    monkeypatch.setattr(gather, "triage_again", killed)
    with pytest.raises(KeyboardInterrupt):
        gather.collect(tmp_path, load_plan(tmp_path), SILENT, wait=False)
    assert json.loads((tmp_path / "report.json").read_text())["builds"][0]["causes"][0]["kind"] == "timeout"
