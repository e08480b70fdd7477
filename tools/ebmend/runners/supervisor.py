"""The process that runs one local job. It inherits the job's lock, and holds it until the ending is on disk."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

from ebmend import proc
from ebmend.errors import describe
from ebmend.runners import processes
from ebmend.runners.model import Job, JobStatus
from ebmend.runners.records import JobRecords

_PAUSE = 0.1


def supervise(job: Job) -> None:
    """Wait for the job's turn, run it within its time limit, and record how it ended."""
    records, stopped = JobRecords(job.folder), threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: stopped.set())
    own = JobStatus("ended", processes.identity(os.getpid()), node=socket.gethostname())
    records.write("submitted.json", id=own.id, node=own.node, waits=bool(job.after))

    def is_cancelled() -> bool:
        return stopped.is_set() or records.has("cancel.json")

    while not is_cancelled() and any(map(processes.is_alive, job.after)):
        time.sleep(_PAUSE)
    if is_cancelled():
        records.end(own._replace(ending="cancelled", reason="it was cancelled before it started"))
        return
    try:
        process = subprocess.Popen(
            job.command, cwd=job.folder, env=job.env, stdin=subprocess.DEVNULL, start_new_session=True
        )
    except OSError as error:
        reason = f"cannot run {describe(error)}"
        sys.stderr.write(f"{reason}\n")
        records.end(own._replace(ending="exited", exit_code=127, reason=reason))
        return
    deadline = time.monotonic() + (job.seconds or float("inf"))
    try:
        records.write("started.json", process=processes.identity(process.pid))
        while process.poll() is None and not is_cancelled() and time.monotonic() < deadline:
            time.sleep(_PAUSE)
        if (code := process.returncode) is not None:
            reason = f"it was killed by signal {-code}" if code < 0 else ""
            status = own._replace(ending="exited", exit_code=128 - code if code < 0 else code, reason=reason)
        elif is_cancelled():
            status = own._replace(ending="cancelled", reason="it was cancelled")
        else:
            status = own._replace(ending="time-limit", reason=f"it reached its time limit of {job.seconds} s")
    finally:
        proc.stop_session(process, hurry=lambda: False, grace=20)
    records.end(status)


def main() -> None:
    """Read a job from standard input, and supervise it in a detached process."""
    try:
        fields = json.load(sys.stdin)
    except ValueError:  # the submitter was killed, so the job is still to be submitted
        return
    if os.fork() == 0:  # leaves the submitter no child to wait for
        supervise(Job(**fields | {"folder": Path(fields["folder"])}))


if __name__ == "__main__":
    main()
