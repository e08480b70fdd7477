"""Jobs on Slurm, through sbatch, squeue and scancel."""

import contextlib
import math
import os
import re
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ebmend.runners.model import LOG_NAME, Job, JobEnding, JobRefusedError, JobStatus, Runner, RunnerUnavailableError
from ebmend.runners.records import JobRecords, prepare, try_lock
from ebmend.runners.slurm_script import batch_script, recorded_exit_code, status_from_records

_PATIENCE = 120
# All that Slurm's commands get. Others could change what squeue shows or scancel ends, or carry a token to the job.
_CLIENT_NEEDS = (
    *("PATH", "LD_LIBRARY_PATH", "HOME", "USER", "LOGNAME", "SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS"),
    "SLURM_JWT",  # the batch script drops it
    *("SBATCH_ACCOUNT", "SBATCH_PARTITION", "SBATCH_QOS", "SBATCH_RESERVATION", "SBATCH_CONSTRAINT"),
)
# sbatch also takes any start of a long name, and letters in a cluster after those that need no value.
_UNFOLLOWABLE = (
    "--wrap",
    "--array",
    "--wait",
    "--test-only",
    "--clusters",
    "--quiet",
    "--help",
    "--usage",
    "--version",
)
_UNFOLLOWABLE_SHORT = re.compile(r"-[HOsv]*[aWMQhV]")
_NAMES_AT_ONCE = 500  # Linux allows an argument 128 KiB
_PASSING_FAULT = re.compile(
    r"unable to contact|connect(ion)? (failure|refused)|timed out|zero bytes|temporarily|try again|standby mode"
    r"|communication|authentication|munge|MaxSubmit|partition not available|submissions disabled|rate limit",
    re.IGNORECASE,
)
_ENDINGS: dict[str, tuple[JobEnding, str]] = {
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
_WAITING = ("PENDING", "CONFIGURING", "REQUEUED", "REQUEUE_HOLD", "REQUEUE_FED", "RESV_DEL_HOLD", "SPECIAL_EXIT")
# Not here: PartitionNodeLimit, which Slurm also gives while nodes are down; InvalidAccount and InvalidQOS, which sbatch
# refuses at once, so that later they tell of a change in the accounting and not of the job.
_HOPELESS = re.compile(
    r"PartitionConfig|PartitionTimeLimit|BadConstraints|DependencyNeverSatisfied"
    r"|AccountNotAllowed|QOSNotAllowed|(QOS|Assoc)Max(?!\w*Jobs)\w+Per(Job|Node)(Limit)?|QOSMin\w+"
)
# Only the long form of the format has the exit code. A size of 0 means no padding and no cut.
_FIELDS = "Name:0|,Partition:0|,JobID:0|,State:0|,exit_code:0|,NodeList:0|,Reason:0"
_ROW = re.compile(r"([^|]+)\|([^|]*)\|(\d+)\|(\w+)\|(\d+(?::\d+)?)\|([^|]*)\|(.*)", re.ASCII)


class _Seen(NamedTuple):
    status: JobStatus
    is_hopeless: bool


class SlurmRunner(Runner):
    """Submits each job with sbatch, and finds it again by its name."""

    def submit(self, job: Job) -> str:
        check_options(job.options)
        records, deadline = prepare(job), time.monotonic() + _PATIENCE
        with records.lock_file() as lock:
            # sbatch inherits the lock, so one that outlives a killed submitter is waited for.
            with contextlib.suppress(OSError):  # without locks, the script still lets only one job run
                while not try_lock(lock):
                    if time.monotonic() > deadline:
                        raise RunnerUnavailableError(
                            f"another process is still submitting {job.name}", "try again later"
                        )
                    time.sleep(0.05)
            job_id = records.word("submitted.json", "id") or self.status(job.name, job.folder).id or _sbatch(job, lock)
            records.write("submitted.json", id=job_id)
        return job_id

    def statuses(self, jobs: Mapping[str, Path]) -> dict[str, JobStatus]:
        records = {name: JobRecords(folder) for name, folder in jobs.items()}
        ended = {name: status for name in jobs if (status := records[name].ended())}
        seen = _squeue([name for name in jobs if name not in ended])
        return {name: ended.get(name) or _status(records[name], seen[name]) for name in jobs}

    def cancel(self, jobs: Mapping[str, Path]) -> None:
        live = {name: [job.status for job in seen if job.status.is_live] for name, seen in _squeue([*jobs]).items()}
        # The last first, or the end of one would start the next.
        if ids := [str(status.id) for statuses in reversed(live.values()) for status in statuses]:
            _ask(["scancel", "--quiet", *ids])
        for name in filter(live.get, live):
            with contextlib.suppress(
                RunnerUnavailableError
            ):  # it only tells why the job is gone, once Slurm has forgotten it
                JobRecords(jobs[name]).write("cancel.json")


def _status(records: JobRecords, seen: Sequence[_Seen]) -> JobStatus:
    if not seen:
        return status_from_records(records)
    wanted = records.word("started.json", "id") or records.word("submitted.json", "id")
    status, is_hopeless = next((job for job in seen if job.status.id == wanted), seen[0])
    if is_hopeless:
        _ask(["scancel", "--quiet", str(status.id)])
        reason = f"Slurm can never start it ({status.reason}), so it was cancelled"
        status = status._replace(state="ended", ending="never-starts", reason=reason)
    if status.ending == "out-of-memory":
        status = status._replace(exit_code=recorded_exit_code(records))
    return records.end(status) if status.state == "ended" and records.folder.is_dir() else status


def check_options(options: Sequence[str]) -> None:
    """Refuse those options of sbatch with which a job could not be followed."""
    for before, word in zip(["", *options], options, strict=False):
        name = word.partition("=")[0]
        is_long = name.startswith("--") and any(other.startswith(name) for other in _UNFOLLOWABLE)
        if is_long or _UNFOLLOWABLE_SHORT.match(word) or word == ":":
            hint = "take it out; to choose a cluster, set SLURM_CLUSTERS"
            raise JobRefusedError(f"sbatch cannot be given {word}: ebmend could not follow the job", hint)
        if not word.startswith("-") and not re.fullmatch(r"--[\w-]+|-\w", before):
            hint = "write each option as one word, as in --sbatch-arg=--partition=gpu"
            raise JobRefusedError(f"sbatch would take {word!r} for the job's script", hint)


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
        raise RunnerUnavailableError(f"cannot run {command[0]}: {error.strerror}", hint) from error
    except subprocess.TimeoutExpired as error:
        raise RunnerUnavailableError(f"{command[0]} gave no answer in {_PATIENCE} s", "try again later") from error
    complaint = " ".join(done.stderr.decode(errors="replace").split())[:1000]
    if done.returncode < 0:
        raise RunnerUnavailableError(f"{command[0]} was killed by signal {-done.returncode}", "try again")
    output = done.stdout.decode(errors="replace")
    return output, (complaint or f"{command[0]} exited with {done.returncode}") if done.returncode else None


def _ask(command: Sequence[str]) -> str:
    output, complaint = _run(command)
    if complaint:
        raise _unavailable(complaint)
    return output


def _unavailable(complaint: str) -> RunnerUnavailableError:
    return RunnerUnavailableError(
        f"Slurm cannot be used now: {complaint}", "its jobs are not affected; try again later"
    )


def _as_pattern(path: str) -> str:
    """Slurm expands `%j` and the like in the whole path, even of a relative name. One backslash turns that off."""
    return path.replace("\\", "\\\\") if "\\" in path else path.replace("%", "%%")


def _sbatch(job: Job, lock: int) -> str:
    # The last use of an option counts, so the caller's cannot undo these. One that lacks its value takes the next word.
    command = ["sbatch", "--parsable", *job.options, "--parsable", "--no-requeue", "--export=ALL"]
    command += [f"--job-name={job.name}", f"--chdir={job.folder.absolute()}"]
    log = _as_pattern(str(job.folder.absolute() / LOG_NAME))
    command += [f"--output={log}", f"--error={log}", "--open-mode=append"]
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
        raise JobRefusedError(
            f"Slurm refused the job: {complaint}", "check the cores, the time limit and sbatch's options"
        )
    if not (found := re.search(r"^(\d+)(;\S+)?$", output, re.MULTILINE)):
        raise _unavailable(f"sbatch printed no job id, but {output[:200]!r}")
    return found[1]


def _squeue(names: Sequence[str]) -> dict[str, list[_Seen]]:
    """Oldest first. Asked by name, since for an id `squeue` fails alike if the job or the controller is gone."""
    command = ["squeue", "--noheader", "--all", f"--user={os.getuid()}", "--states=all", "--sort=i"]
    found: dict[str, list[_Seen]] = {name: [] for name in names}
    for start in range(0, len(names), _NAMES_AT_ONCE):
        some = ",".join(names[start : start + _NAMES_AT_ONCE])
        for line in _ask([*command, f"--name={some}", f"--Format={_FIELDS}"]).splitlines():
            if not line.strip() or line.startswith("CLUSTER:"):
                continue
            if not (row := _ROW.fullmatch(line.strip())):
                raise _unavailable(f"squeue printed {line[:200]!r}, which is not a job")
            name, partitions, job_id, state, code, node, reason = row.groups()
            # REVOKED is a federation's copy of a job that another cluster has started.
            if name in found and state != "REVOKED":
                status = _parsed(job_id, state, code, node, reason)
                # Of a job that may run in several partitions, Slurm shows the reason of only one.
                is_hopeless = status.state == "queued" and "," not in partitions and bool(_HOPELESS.fullmatch(reason))
                found[name].append(_Seen(status, is_hopeless))
    return found


def _parsed(job_id: str, state: str, raw: str, node: str, reason: str) -> JobStatus:
    if state not in _ENDINGS:
        waiting = JobStatus("queued", job_id, reason="" if reason == "None" else reason)
        return waiting if state in _WAITING else JobStatus("running", job_id, node=node or None)
    ending, words = _ENDINGS[state]
    status = JobStatus("ended", job_id, ending, reason=words, node=node or None)
    if ending != "exited":
        return status
    code, signal = map(int, raw.split(":")) if ":" in raw else (int(raw) >> 8 & 255, int(raw) & 127)
    if reason == "JobLaunchFailure":
        return status._replace(exit_code=code or 1, reason="Slurm could not launch it; can the node write its folder?")
    if signal:
        return status._replace(exit_code=128 + signal, reason=f"it was killed by signal {signal}")
    return status._replace(exit_code=code or int(state == "FAILED"))
