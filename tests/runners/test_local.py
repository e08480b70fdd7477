"""The local runner, with real processes."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from ebmend.errors import EbmendError
from ebmend.runners import processes
from ebmend.runners.catalog import runner_named
from ebmend.runners.model import Job, JobRefusedError, JobStatus
from ebmend.runners.records import JobRecords
from support.slurm import until

RUNNER = runner_named("local")
SLEEPER = "sleep 600 & echo $! >pid.part; mv pid.part pid; wait"
DYING_SUBMITTER = """
import os, sys
from pathlib import Path
from ebmend.runners.local import LocalRunner
from ebmend.runners.model import Job
left = int(sys.argv[2])
def count(frame, event, arg):
    global left
    if frame.f_code.co_filename.endswith("runners/local.py") or frame.f_code.co_name in ("run", "communicate"):
        left -= event == "line"
        if not left:
            os._exit(9)
        return count
sys.settrace(count)
LocalRunner().submit(Job("job", ["/bin/sh", "-c", "echo ran"], Path(sys.argv[1]), {}))
"""


def job_of(folder, script, **fields):
    return Job("job", ["sh", "-c", script], folder, {"PATH": "/usr/bin:/bin"}, **fields)


def ended(job):
    return until(lambda: (status := RUNNER.status(job.name, job.folder)).state == "ended" and status)


def sleeper_of(job):
    until((job.folder / "pid").exists)
    return processes.identity(int((job.folder / "pid").read_text()))


def test_runs_once_however_often_it_is_submitted(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "hush-hush")
    job = job_of(tmp_path / "new", "echo ran $GITHUB_TOKEN; grep -c hush /proc/$PPID/environ >&2; exit 7")
    assert RUNNER.status(job.name, job.folder) == JobStatus("absent")
    with ThreadPoolExecutor() as pool:
        (job_id,) = set(pool.map(RUNNER.submit, [job] * 4))
    assert ended(job)[:4] == ("ended", job_id, "exited", 7)
    RUNNER.cancel({job.name: job.folder})
    assert RUNNER.submit(job) == job_id and ended(job).ending == "exited"
    assert (job.folder / "job.log").read_text() == "ran\n0\n"


@pytest.mark.slow
@pytest.mark.parametrize("lines", range(4, 56, 4))
def test_runs_once_wherever_the_submitter_dies(tmp_path, lines):
    assert subprocess.run([sys.executable, "-c", DYING_SUBMITTER, tmp_path, str(lines)]).returncode in (0, 9)
    job = job_of(tmp_path, "echo ran")
    RUNNER.submit(job)
    assert ended(job).exit_code == 0
    assert (tmp_path / "job.log").read_text() == "ran\n"


@pytest.mark.slow
def test_cancel_ends_children_and_lets_the_next_start(tmp_path):
    first = job_of(tmp_path / "1", SLEEPER)
    second = job_of(tmp_path / "2", "true", after=[RUNNER.submit(first)])
    RUNNER.submit(second)
    sleeper = sleeper_of(first)
    assert [RUNNER.status("job", job.folder).state for job in (first, second)] == ["running", "queued"]
    RUNNER.cancel({"job": first.folder})
    assert ended(first).ending == "cancelled" and not processes.is_alive(sleeper)
    assert ended(second).exit_code == 0


@pytest.mark.slow
def test_time_limit(tmp_path):
    RUNNER.submit(job := job_of(tmp_path, "sleep 600", seconds=1))
    assert ended(job).ending == "time-limit"


@pytest.mark.slow
def test_killed_supervisor_is_a_lost_job_that_leaves_nothing_running(tmp_path):
    job_id = RUNNER.submit(job := job_of(tmp_path, SLEEPER))
    sleeper = sleeper_of(job)
    until(lambda: JobRecords(tmp_path).has("started.json"))
    os.kill(int(job_id.partition("-")[0]), signal.SIGKILL)
    assert ended(job).ending == "lost"
    assert until(lambda: not processes.is_alive(sleeper))


def test_reused_pid_is_not_taken_for_the_job(tmp_path):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as stranger:
        records = JobRecords(tmp_path)
        records.write("lock")
        records.write("submitted.json", id=f"{stranger.pid}-00000000")
        records.write("started.json", process=f"{stranger.pid}-00000000")
        RUNNER.cancel({"job": tmp_path})
        assert RUNNER.status("job", tmp_path).ending == "lost"
    assert stranger.returncode == 0


def test_job_cannot_forge_its_ending_from_its_own_folder(tmp_path):
    forge = """mkdir .runner; echo '{"ending": "exited", "exit_code": 0}' >.runner/ended.json; """
    RUNNER.submit(job := job_of(tmp_path / "job", forge + SLEEPER))
    sleeper_of(job)
    RUNNER.cancel({job.name: job.folder})
    assert ended(job).ending == "cancelled"
    assert not (job.folder / ".runner/cancel.json").exists()


def test_ending_of_format_1(tmp_path):
    (tmp_path / ".runner").mkdir()
    sample = '{"format_version": 1, "id": "7", "ending": "exited", "exit_code": 3, "reason": "", "node": "n1"}'
    (tmp_path / ".runner/ended.json").write_text(sample)
    for name in ("local", "slurm"):
        assert runner_named(name).status("job", tmp_path) == JobStatus("ended", "7", "exited", 3, "", "n1")


def test_bad_input(tmp_path):
    RUNNER.submit(job := Job("job", ["/no/such/program"], tmp_path, {}))
    assert ended(job).exit_code == 127 and "/no/such/program" in ended(job).reason
    with pytest.raises(JobRefusedError, match="cannot name a job"):
        RUNNER.submit(job._replace(name="a,b"))
    with pytest.raises(EbmendError, match="no runner"):
        runner_named("pbs")
