"""The batch script of a job, and the records that it leaves. It needs only `sh` on the node."""

import re
import shlex
from collections.abc import Mapping

from ebmend.runners.model import Job, JobEnding, JobStatus
from ebmend.runners.records import JobRecords, read_tail

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# What slurmstepd writes to the log. Once Slurm has forgotten a job, nothing else tells why it was stopped.
_LAST_WORDS: tuple[tuple[str, JobEnding, str], ...] = (
    (r"JOB {id} ON \S+ CANCELLED AT \S+ DUE TO TIME LIMIT", "time-limit", "it reached its time limit"),
    (r"JOB {id} ON \S+ CANCELLED AT \S+ DUE TO NODE FAILURE", "node-failure", "its node failed"),
    (r"JOB {id} ON \S+ CANCELLED AT \S+ DUE TO PREEMPTION", "cancelled", "it was preempted by another job"),
    (r"JOB {id} ON \S+ CANCELLED AT ", "cancelled", "it was cancelled"),
    (r"oom.kill events?(\(s\))? in (StepId=|step ){id}\.", "out-of-memory", "it ran out of memory"),
)


def batch_script(job: Job, inherited: Mapping[str, str]) -> str:
    """Write the script. `inherited` is the environment of sbatch itself, which it hands on.

    Any other value that the script starts with comes from the node, as from a task prolog, and is kept.
    """
    # A submitter that is itself in a job has SLURM_* variables, which would hide those of the new one.
    dropped = [
        f'[ "${name}" != {shlex.quote(value)} ] || unset {name}\n'
        for name, value in inherited.items()
        if not name.startswith("SLURM_")
    ]
    own = {name: f"{name}={value}" for name, value in job.env.items() if not name.startswith("SLURM_")}
    # Anybody on the node can read a program's arguments, so env gets only what a shell cannot export.
    exports = [
        f"{_unless_from_node(name, job)}command export {shlex.quote(own.pop(name))}\n"
        for name in list(own)
        if _NAME.fullmatch(name)
    ]
    command = ["/usr/bin/env", "--", *own.values(), *job.command] if own else job.command
    return f"""#!/bin/sh
[ -z "${{SLURM_JWT+set}}" ] || {{ unset SLURM_JWT; exec /bin/sh "$0"; }}
records={shlex.quote(str(JobRecords(job.folder).folder))}
cd {shlex.quote(str(job.folder.absolute()))} || exit 125
(set -C; printf '{{"id": "%s", "node": "%s"}}' "$SLURM_JOB_ID" "$SLURMD_NODENAME" >"$records/started.json") || exit 125
trap : TERM
(
{"".join([*dropped, *exports])}exec {shlex.join(command)}
)
code=$?
printf '{{"exit_code": %s}}' "$code" >"$records/exit.json"
exit "$code"
"""


def _unless_from_node(name: str, job: Job) -> str:
    if name in job.fixed:
        return ""
    if name == "TMPDIR":  # /tmp is only Slurm's default, and the submitter's folder may not exist on the node
        return f'[ "${{TMPDIR:-/tmp}}" != /tmp ] || [ ! -w {shlex.quote(job.env[name])} ] || '
    return f'[ -n "${{{name}+set}}" ] || '


def recorded_exit_code(records: JobRecords) -> int | None:
    """Return the exit code of the job's command, if the script got far enough to record it."""
    code = records.read("exit.json").get("exit_code")
    return code if type(code) is int else None


def status_from_records(records: JobRecords) -> JobStatus:
    """The status of a job that Slurm does not know, from the files that the job left."""
    job_id = records.word("started.json", "id") or records.word("submitted.json", "id")
    if not job_id:
        return JobStatus("absent")
    status = JobStatus("ended", job_id, node=records.word("started.json", "node"))
    code = recorded_exit_code(records)
    log = read_tail(records.log, 1 << 18).decode(errors="replace")
    for pattern, ending, reason in _LAST_WORDS:
        if re.search(pattern.format(id=re.escape(job_id)), log):
            return status._replace(ending=ending, reason=reason, exit_code=code if ending == "out-of-memory" else None)
    if code is not None:
        return status._replace(ending="exited", exit_code=code)
    if records.has("cancel.json"):
        return status._replace(ending="cancelled", reason="it was cancelled")
    how = "it left no exit code" if records.has("started.json") else "it never started"
    return status._replace(ending="lost", reason=f"Slurm no longer knows the job, and {how}")
