"""Jobs on Slurm, through sbatch, squeue and scancel."""

import contextlib
import math
import os
import re
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from ebmend.runners.model import LOG_NAME, Ending, Job, Refused, Status, Unavailable
from ebmend.runners.records import Records, check_job, try_lock
from ebmend.runners.slurm_script import batch_script, status_from_folder

_PATIENCE = 120
# All that Slurm's commands get. Others could change what squeue shows or scancel ends, or carry a token to the job.
_CLIENT_NEEDS = (
    *("PATH", "LD_LIBRARY_PATH", "HOME", "USER", "LOGNAME", "SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS"),
    *("SBATCH_ACCOUNT", "SBATCH_PARTITION", "SBATCH_QOS", "SBATCH_RESERVATION", "SBATCH_CONSTRAINT"),
)
_UNFOLLOWABLE = re.compile(r"--(wrap|array|wait|test-only|clusters?|quiet|help|usage|version)(=.*)?|-[aWMQhV].*|--|:")
_PASSING_FAULT = re.compile(
    r"unable to contact|connect(ion)? (failure|refused)|timed out|zero bytes|temporarily|try again|standby mode"
    r"|communication|authentication|munge|MaxSubmit",
    re.IGNORECASE,
)
_ENDINGS: dict[str, tuple[Ending, str]] = {
    "COMPLETED": ("exited", ""),
    "FAILED": ("exited", ""),
    "TIMEOUT": ("time-limit", "it reached its time limit"),
    "DEADLINE": ("time-limit", "it could not end before its deadline"),
    "OUT_OF_MEMORY": ("out-of-memory", "it ran out of memory"),
    "CANCELLED": ("cancelled", "it was cancelled"),
    "PREEMPTED": ("cancelled", "it was preempted by another job"),
    "NODE_FAIL": ("node-failure", "its node failed"),
    "BOOT_FAIL": ("node-failure", "its node did not boot"),
}
_WAITING = ("PENDING", "CONFIGURING", "REQUEUED", "REQUEUE_HOLD", "REQUEUE_FED", "RESV_DEL_HOLD")
# PartitionNodeLimit is not here: Slurm also gives it while nodes are down.
_HOPELESS = re.compile(
    r"PartitionConfig|PartitionTimeLimit|BadConstraints|DependencyNeverSatisfied|InvalidAccount|InvalidQOS"
    r"|AccountNotAllowed|QOSNotAllowed|(QOS|Assoc)Max(?!\w*Jobs)\w+Per(Job|Node)(Limit)?|QOSMin\w+"
)
# Only the long form of the format has the exit code. A size of 0 means no padding and no cut.
_FIELDS = "JobID:0|,State:0|,exit_code:0|,NodeList:0|,Reason:0"


class SlurmRunner:
    def submit(self, job: Job) -> str:
        check_job(job)
        check_options(job.options)
        records, deadline = Records(job.folder), time.monotonic() + _PATIENCE
        with records.lock_file() as lock:
            # sbatch inherits the lock, so one that outlives a killed submitter is waited for.
            with contextlib.suppress(OSError):  # without locks, the script still lets only one job run
                while not try_lock(lock):
                    if time.monotonic() > deadline:
                        raise Unavailable(f"another process is still submitting {job.name}", "try again later")
                    time.sleep(0.05)
            job_id = records.word("submitted.json", "id") or self.status(job.name, job.folder).id or _sbatch(job, lock)
            records.write("submitted.json", id=job_id)
        return job_id

    def status(self, name: str, folder: Path) -> Status:
        records = Records(folder)
        if ended := records.ended():
            return ended
        jobs = _squeue(name)
        if not jobs:
            return status_from_folder(records)
        wanted = records.word("started.json", "id") or records.word("submitted.json", "id")
        status = next((job for job in jobs if job.id == wanted), jobs[0])
        if status.state == "queued" and _HOPELESS.fullmatch(status.reason):
            _ask(["scancel", str(status.id)])
            reason = f"Slurm can never start it ({status.reason}), so it was cancelled"
            status = status._replace(state="ended", ending="never-starts", reason=reason)
        return records.end(status) if status.state == "ended" and records.folder.is_dir() else status

    def cancel(self, name: str, folder: Path) -> None:
        if live := [str(job.id) for job in _squeue(name) if job.state != "ended"]:
            _ask(["scancel", "--quiet", *live])
            Records(folder).write("cancel.json")


def check_options(options: Sequence[str]) -> None:
    for option in options:
        if _UNFOLLOWABLE.fullmatch(option):
            hint = "take it out; to choose a cluster, set SLURM_CLUSTERS"
            raise Refused(f"sbatch cannot be given {option}: ebmend could not follow the job", hint)


def _environment() -> dict[str, str]:
    return {name: os.environ[name] for name in _CLIENT_NEEDS if name in os.environ}


def _run(command: Sequence[str], script: str = "", keep: Sequence[int] = ()) -> tuple[str, str | None]:
    """What it printed, and its complaint if it failed."""
    try:
        done = subprocess.run(
            command,
            input=os.fsencode(script),
            env=_environment(),
            capture_output=True,
            timeout=_PATIENCE,
            pass_fds=keep,
            start_new_session=True,
        )
    except OSError as error:
        hint = "run this where Slurm's commands are on PATH, or use the local runner"
        raise Unavailable(f"cannot run {command[0]}: {error.strerror}", hint) from error
    except subprocess.TimeoutExpired as error:
        raise Unavailable(f"{command[0]} gave no answer in {_PATIENCE} s", "try again later") from error
    complaint = " ".join(done.stderr.decode(errors="replace").split())[:1000]
    if done.returncode < 0:
        raise Unavailable(f"{command[0]} was killed by signal {-done.returncode}", "try again")
    output = done.stdout.decode(errors="replace")
    return output, (complaint or f"{command[0]} exited with {done.returncode}") if done.returncode else None


def _ask(command: Sequence[str]) -> str:
    output, complaint = _run(command)
    if complaint:
        raise _unavailable(complaint)
    return output


def _unavailable(complaint: str) -> Unavailable:
    return Unavailable(f"Slurm cannot be used now: {complaint}", "its jobs are not affected; try again later")


def _sbatch(job: Job, lock: int) -> str:
    # The last use of an option counts, so the caller's cannot undo these.
    command = ["sbatch", *job.options, "--parsable", "--no-requeue", "--export=ALL", f"--job-name={job.name}"]
    command += [f"--chdir={job.folder.absolute()}", f"--output={LOG_NAME}", f"--error={LOG_NAME}", "--open-mode=append"]
    if job.cores:
        command += ["--ntasks=1", f"--cpus-per-task={job.cores}"]
    if job.seconds:
        command.append(f"--time={math.ceil(job.seconds / 60)}")
    if job.after:
        command.append(f"--dependency=afterany:{':'.join(job.after)}")
    output, complaint = _run(command, batch_script(job, _environment()), [lock])
    if complaint and _PASSING_FAULT.search(complaint):
        raise _unavailable(complaint)
    if complaint:
        raise Refused(f"Slurm refused the job: {complaint}", "check the cores, the time limit and sbatch's options")
    if not (found := re.search(r"^(\d+)(;\S+)?$", output, re.MULTILINE)):
        raise _unavailable(f"sbatch printed no job id, but {output[:200]!r}")
    return found[1]


def _squeue(name: str) -> list[Status]:
    """Oldest first. Asked by name, since for an id `squeue` fails alike if the job or the controller is gone."""
    command = ["squeue", "--noheader", "--all", f"--user={os.getuid()}", "--states=all", f"--name={name}"]
    lines = [line for line in _ask([*command, f"--Format={_FIELDS}"]).splitlines() if line.strip()]
    jobs = [_parsed(line) for line in lines if not line.startswith("CLUSTER:")]
    return sorted(jobs, key=lambda job: int(job.id or 0))


def _parsed(line: str) -> Status:
    fields = [field.strip() for field in line.split("|", 4)]
    if len(fields) != 5 or not fields[0].isdecimal() or not re.fullmatch(r"\d+(:\d+)?", fields[2]):
        raise _unavailable(f"squeue printed {line[:200]!r}, which is not a job")
    job_id, state, raw, node, reason = fields
    if state not in _ENDINGS:
        waiting = Status("queued", job_id, reason="" if reason == "None" else reason)
        return waiting if state in _WAITING else Status("running", job_id, node=node or None)
    ending, words = _ENDINGS[state]
    status = Status("ended", job_id, ending, reason=words, node=node or None)
    if ending != "exited":
        return status
    code, signal = map(int, raw.split(":")) if ":" in raw else (int(raw) >> 8 & 255, int(raw) & 127)
    if reason == "JobLaunchFailure":
        return status._replace(exit_code=code or 1, reason="Slurm could not launch it; can the node write its folder?")
    if signal:
        return status._replace(exit_code=128 + signal, reason=f"it was killed by signal {signal}")
    return status._replace(exit_code=code or int(state == "FAILED"))
