"""Jobs on this machine. Each has a detached supervisor, which is alive for as long as the job's lock is held."""

import fcntl
import json
import os
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path

from ebmend.runners import processes
from ebmend.runners.model import Job, JobStatus, Runner, RunnerUnavailableError
from ebmend.runners.records import JobRecords, disk_faults, prepare, try_lock

_PATIENCE = 60
_PYTHON_NEEDS = ("LD_LIBRARY_PATH", "PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "HOME", "LANG", "LC_ALL", "LC_CTYPE")


class LocalRunner(Runner):
    """`Job.cores` and `Job.options` have no effect here."""

    def submit(self, job: Job) -> str:
        records, deadline, has_tried = prepare(job), time.monotonic() + _PATIENCE, False
        while not (job_id := records.word("submitted.json", "id")):
            with records.lock_file() as lock, disk_faults():
                is_free = try_lock(lock) and not records.word("submitted.json", "id")
                if (is_free and has_tried) or time.monotonic() > deadline:
                    raise RunnerUnavailableError(f"the job {job.name} could not be started", f"see {records.log}")
                if is_free:
                    _start(job, records, lock)
                    has_tried = True
            time.sleep(0.01)
        return job_id

    def statuses(self, jobs: Mapping[str, Path]) -> dict[str, JobStatus]:
        return {name: _status(JobRecords(folder)) for name, folder in jobs.items()}

    def cancel(self, jobs: Mapping[str, Path]) -> None:
        for records in map(JobRecords, reversed([*jobs.values()])):  # or the end of one would start the next
            if _status(records).is_live:
                records.write("cancel.json")


def _status(records: JobRecords) -> JobStatus:
    if not records.has("lock"):
        return records.ended() or JobStatus("absent")
    with records.lock_file() as lock, disk_faults():
        # While this lock is held no supervisor can start or end, so the records stand still.
        is_supervised = not try_lock(lock, fcntl.LOCK_SH)
        job_id, node = records.word("submitted.json", "id"), records.word("submitted.json", "node")
        if is_supervised:
            waits = not job_id or (records.read("submitted.json").get("waits") and not records.has("started.json"))
            return JobStatus("queued" if waits else "running", job_id, node=node)
        if ended := records.ended():
            return ended
        if not job_id:
            return JobStatus("absent")
        processes.kill_group(records.word("started.json", "process") or "")
        reason = "its supervisor was killed, or the machine restarted"
        return records.end(JobStatus("ended", job_id, "lost", reason=reason, node=node))


def _start(job: Job, records: JobRecords, lock: int) -> None:
    lists = {"command": list(job.command), "after": list(job.after), "options": []}
    fields = job._asdict() | lists | {"folder": str(job.folder.absolute()), "env": dict(job.env)}
    with open(records.log, "ab") as log:
        subprocess.run(
            [sys.executable, "-P", "-m", "ebmend.runners.supervisor"],
            input=json.dumps(fields).encode(),
            stdout=log,
            stderr=log,
            # A job can read its parent's environment, so the supervisor gets no token either.
            env={name: os.environ[name] for name in _PYTHON_NEEDS if name in os.environ},
            pass_fds=[lock],
            start_new_session=True,
        )
