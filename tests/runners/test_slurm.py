"""The Slurm runner, on a real Slurm."""

import json
import os
import shutil

import pytest

from ebmend.runners.model import JobStatus
from ebmend.runners.records import JobRecords
from support.slurm import running_slurm, until

DRIVER = """
import json, sys
from pathlib import Path
from ebmend.errors import EbmendError
from ebmend.runners.catalog import runner_named
from ebmend.runners.model import Job
verb, fields = json.load(sys.stdin)
job, runner = Job(**fields | {"folder": Path(fields["folder"])}), runner_named("slurm")
try:
    arguments = {"submit": [job], "status": [job.name, job.folder], "cancel": [{job.name: job.folder}]}
    print(json.dumps(getattr(runner, verb)(*arguments[verb])))
except EbmendError as error:
    print(json.dumps({type(error).__name__: error.message}))
"""


class Driven:
    """A job, handled by a new process of the Slurm user each time."""

    def __init__(self, cluster, script, *args, **fields):
        self.cluster, self.folder = cluster, cluster.folder() / "a job's $folder %j"
        self.name = f"test-{os.urandom(4).hex()}"
        self.fields = {"name": self.name, "folder": str(self.folder), "env": {"PATH": "/usr/bin:/bin"}}
        self.fields |= {"command": ["sh", "-c", script, *args], **fields}

    def call(self, verb, env=None):
        done = self.cluster.run(self.cluster.python, "-c", DRIVER, input=json.dumps([verb, self.fields]), env=env)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def status(self):
        return JobStatus(*self.call("status"))

    def ended(self):
        return until(lambda: (status := self.status()).state == "ended" and status)

    def log(self):
        return (self.folder / "job.log").read_text() if (self.folder / "job.log").exists() else ""

    def forgotten(self):
        """What is known if nobody looked before Slurm forgot it: squeue then finds nothing under its name."""
        (JobRecords(self.folder).folder / "ended.json").unlink()
        self.fields["name"] = "forgotten"
        return self.status()


@pytest.fixture(scope="module", autouse=True)
def overdue(slurm):
    """Slurm ends it while the other tests run."""
    job = Driven(slurm, "echo begun; sleep 600", seconds=1)
    job.call("submit")
    until(job.log)
    slurm.run_out_of_time(job.name)
    return job


def test_exit_code_and_log(slurm):
    job = Driven(slurm, "echo out; echo err >&2; exit 7")
    assert job.status() == JobStatus("absent")
    job_id = job.call("submit")
    assert job.ended() == JobStatus("ended", job_id, "exited", 7, "", "node1")
    assert job.log() == "out\nerr\n"
    assert job.forgotten() == JobStatus("ended", job_id, "exited", 7, "", "node1")
    assert job.call("submit") == job_id and not slurm.jobs("forgotten")


def test_doctor_finds_it(slurm):
    items = {item["name"]: item for item in json.loads(slurm.ebmend("doctor", "--format", "json").stdout)["items"]}
    assert (items["slurm"]["state"], items["user"]["found"]) == ("ok", "not root")


def test_folder_with_a_backslash(slurm):
    job = Driven(slurm, "echo out")
    job.folder = job.folder.with_name("back\\slash %j")
    job.fields["folder"] = str(job.folder)
    job.call("submit")
    assert (job.ended().exit_code, job.log()) == (0, "out\n")


def test_found_by_name_when_the_submitter_died_before_noting_the_id(slurm):
    job = Driven(slurm, "true", options=["--hold"])
    job_id = job.call("submit")
    shutil.rmtree(JobRecords(job.folder).folder)
    assert job.call("submit") == job_id
    assert slurm.jobs(job.name) == [(job_id, job.name, "PENDING")]
    assert job.status() == JobStatus("queued", job_id, reason="JobHeldUser")
    job.call("cancel")
    assert job.ended().ending == job.forgotten().ending == "cancelled"


def test_no_token_reaches_the_job_and_text_stays_text(slurm):
    text = "it's $(touch x) `touch x` \"\n#SBATCH --hold"
    script = 'printf %s "$0" >arg; printf %s "$TEXT" >var; env; cat /proc/$PPID/environ'
    job = Driven(slurm, script, text, env={"PATH": "/usr/bin:/bin", "TEXT": text}, cores=2, options=["--export=NONE"])
    job.call("submit", env={"GITHUB_TOKEN": "hush-hush"})
    assert job.ended().exit_code == 0
    assert "hush-hush" not in job.log() and "SLURM_CPUS_PER_TASK=2" in job.log()
    assert (job.folder / "arg").read_text() == (job.folder / "var").read_text() == text
    assert not (job.folder / "x").exists()


def test_cancel_lets_the_next_job_start(slurm):
    first = Driven(slurm, "echo begun; sleep 600")
    second = Driven(slurm, "true", after=[first.call("submit")])
    second.call("submit")
    until(first.log)
    assert (first.status().state, second.status().state) == ("running", "queued")
    first.call("cancel")
    assert first.ended().ending == first.forgotten().ending == "cancelled"
    assert second.ended().exit_code == 0
    assert second.call("cancel") is None and second.status().ending == "exited"


def test_option_that_lacks_its_value_does_not_lose_the_job(slurm):
    job = Driven(slurm, "true", options=["--comment"])
    assert job.call("submit") == job.ended().id


def test_too_many_cores(slurm):
    job = Driven(slurm, "true", cores=64)
    job_id = job.call("submit")
    status = job.ended()
    assert status.ending == "never-starts" and "PartitionConfig" in status.reason
    assert slurm.jobs(job.name) == [(job_id, job.name, "CANCELLED")]
    assert job.status() == status


@pytest.mark.parametrize(
    ("option", "words"),
    [("--partition=nowhere", "invalid partition"), ("--nonsense", "unrecognized"), ("--array=1-3", "--array")],
)
def test_refusal(slurm, option, words):
    job = Driven(slurm, "true", options=[option])
    assert words in job.call("submit")["JobRefusedError"]
    assert job.status().state == "absent"


def test_node_failure_and_a_controller_that_is_down(slurm_python):
    with running_slurm(slurm_python) as cluster:
        job, other = Driven(cluster, "echo begun; sleep 600"), Driven(cluster, "true", options=["--hold"])
        job.call("submit")
        until(job.log)
        assert not cluster.run("scontrol", "update", "NodeName=node1", "State=DOWN", "Reason=test").returncode
        assert job.ended().ending == "node-failure"
        # A step that outlives its controller would stay behind, trying to report.
        cluster.run("scontrol", "update", "NodeName=node1", "State=RESUME")
        until(lambda: not any(path.is_socket() for path in (cluster.top / "spool").iterdir()))
        other.call("submit")
        cluster.sandbox("stop")
        with open(cluster.top / "slurm.conf", "a") as conf:
            conf.write("MessageTimeout=1\n")
        assert "RunnerUnavailableError" in other.call("status")
        assert "RunnerUnavailableError" in Driven(cluster, "true").call("submit")
        assert not JobRecords(other.folder).has("ended.json")


def test_time_limit(overdue):
    assert overdue.ended().ending == overdue.forgotten().ending == "time-limit"
    assert "begun" in overdue.log()
