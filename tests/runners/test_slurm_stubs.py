"""What the test cluster cannot show, with stand-ins for Slurm's commands that say what its sources say."""

import os

import pytest

from ebmend.runners.model import Job, JobRefusedError, RunnerUnavailableError
from ebmend.runners.records import JobRecords
from ebmend.runners.slurm import SlurmRunner
from support.recipes import write

# It runs the script at once, with what slurmstepd and a task prolog add to the environment.
SBATCH = 'cat > "$0.script"; . "$0.node"; SLURM_JOB_ID=7 sh "$0.script" > "$0.out"; echo 7'


@pytest.fixture
def stub(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")

    def install(name, script):
        write(tmp_path / "bin" / name, f"#!/bin/sh\n{script}\n").chmod(0o755)

    for name, script in {"squeue": "", "sbatch": SBATCH, "sbatch.node": "export TMPDIR=/tmp"}.items():
        install(name, script)
    return install


def environment_of_job(tmp_path, env, **fields):
    SlurmRunner().submit(Job("job", ["env"], tmp_path / "job", {"PATH": "/usr/bin:/bin", **env}, **fields))
    return dict(line.split("=", 1) for line in (tmp_path / "bin/sbatch.out").read_text().splitlines())


@pytest.mark.parametrize("is_forgotten", [False, True])
def test_job_that_finished_keeps_its_exit_code_though_a_child_ran_out_of_memory(stub, tmp_path, is_forgotten):
    SlurmRunner().submit(Job("job", ["sh", "-c", "exit 1"], tmp_path / "job", {"PATH": "/usr/bin:/bin"}))
    write(tmp_path / "job/job.log", "slurmstepd: error: Detected 1 oom_kill event in StepId=7.batch.\n")
    stub("squeue", "" if is_forgotten else "echo 'job|all|7|OUT_OF_MEMORY|0:125|node1|OutOfMemory'")
    status = SlurmRunner().status("job", tmp_path / "job")
    assert (status.ending, status.exit_code) == ("out-of-memory", 1)
    assert is_forgotten or JobRecords(tmp_path / "job").ended() == status


def test_what_the_node_sets_wins_over_the_submitter_but_not_over_the_configuration(stub, tmp_path):
    stub("sbatch.node", "export TMPDIR=/local/7 CUDA_VISIBLE_DEVICES=3 SITE=node")
    own = {"TMPDIR": str(tmp_path), "CUDA_VISIBLE_DEVICES": "0", "SITE": "target", "CC": "gcc"}
    seen = environment_of_job(tmp_path, own, fixed=["SITE"])
    assert [seen[name] for name in own] == ["/local/7", "3", "target", "gcc"] and seen["PATH"] == "/usr/bin:/bin"


@pytest.mark.parametrize("exists", [True, False])
def test_submitters_tmpdir_replaces_slurms_default_if_the_node_has_it(stub, tmp_path, exists):
    own = str(tmp_path if exists else tmp_path / "on-the-login-node")
    assert environment_of_job(tmp_path, {"TMPDIR": own})["TMPDIR"] == (own if exists else "/tmp")


def test_slurms_token_reaches_its_commands_and_not_the_job(stub, tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_JWT", "made-up")
    stub("squeue", 'test "$SLURM_JWT" = made-up')
    assert "SLURM_JWT" not in environment_of_job(tmp_path, {"SLURM_JWT": "made-up"})
    assert "made-up" not in (tmp_path / "bin/sbatch.script").read_text()


@pytest.mark.parametrize(
    ("complaint", "error"),
    [
        ("Required partition not available (inactive or drain)", RunnerUnavailableError),
        ("System submissions disabled", RunnerUnavailableError),
        ("Rate limit exceeded. Retry momentarily", RunnerUnavailableError),
        ("Invalid partition name specified", JobRefusedError),
    ],
)
def test_refusal_that_may_pass_is_not_final(stub, tmp_path, complaint, error):
    stub("sbatch", f"echo 'sbatch: error: Batch job submission failed: {complaint}' >&2; exit 1")
    with pytest.raises(error):
        SlurmRunner().submit(Job("job", ["true"], tmp_path / "job", {}))
