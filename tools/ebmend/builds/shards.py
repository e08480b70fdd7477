"""Spread PyTorch's test files over Slurm jobs. eb runs this module in place of the test command.

The build's own job runs the first shard, and then any whose job is still waiting, so that a full cluster cannot block
it. The output of each shard is printed whole, for the easyblock to read.
"""

import contextlib
import heapq
import json
import os
import re
import shlex
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ebmend import fs
from ebmend.eb.inside.shell_line import find_invocation
from ebmend.errors import EbmendError
from ebmend.report.codec import from_json, to_json
from ebmend.report.model import ShardRecord
from ebmend.runners.catalog import runner_named
from ebmend.runners.model import LOG_NAME, Job, JobStatus, RunnerUnavailableError
from ebmend.runners.records import JobRecords

MOST_SHARDS = 100

# ebmend's Python and Slurm's commands need the values from before eb loaded any module.
_OWN_VARIABLES = ("PATH", "PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH", "LD_PRELOAD")
_OF_THE_NODE = re.compile(r"HOSTNAME|(CUDA|ROCR|HIP)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|TMPDIR|TEMP|TMP")
_LISTING = re.compile(r"^(?:Name: tests to run|Selected tests:).*\n((?: .*\n)*)", re.M)
_LISTED_FILE = re.compile(r"^ +([\w/.-]+)(?: \d+/\d+)?$", re.M)
_SLURMS_OWN = re.compile(rb"slurmstepd[\w.-]*: error: |error: \*\*\* (JOB|STEP) ")
_BATCH_END = "Running test batch"


@dataclass(frozen=True, kw_only=True)
class Sharding:
    """How many jobs run the tests, and what each of them gets."""

    count: int
    cores: int | None = None
    time_limit: int | None = None
    sbatch_args: tuple[str, ...] = ()
    seconds: Mapping[str, float] = field(default_factory=dict)
    """How long each test file took in earlier builds, by its name with dots for slashes."""

    def hook_settings(self, folder: Path) -> dict[str, Any]:
        """The settings for eb/inside/sharder.py. `folder` must be private, and visible to all nodes."""
        fs.write_atomic(folder / "sharding.json", json.dumps(to_json(self)).encode())
        unset = [word for name in _OWN_VARIABLES for word in ("-u", name)]
        own = [f"{name}={os.environ[name]}" for name in _OWN_VARIABLES if name in os.environ]
        command = ["env", *unset, *own, sys.executable, "-P", "-m", "ebmend.builds.shards", str(folder)]
        return {"command": command, "task": str(folder / "task.json"), "results": str(folder / "results.json")}


def balance(weights: Mapping[str, float], count: int) -> list[list[str]]:
    """Deal out the files, the longest first and each to the shard that has least so far. None is left empty."""
    shards: list[tuple[float, int, int, list[str]]] = [(0, 0, number, []) for number in range(count)]
    for file in sorted(weights, key=lambda file: (-weights[file], file)):
        load, size, number, files = heapq.heappop(shards)
        heapq.heappush(shards, (load + weights[file], size + 1, number, [*files, file]))
    return [sorted(files) for *_, files in sorted(shards, key=lambda shard: shard[2]) if files]


def estimate(files: Sequence[str], seconds: Mapping[str, float], folder: Path) -> dict[str, float]:
    """A file that the history does not know counts as a middling one. If it knows none, their sizes must do."""
    known = {file: seconds[key] for file in files if (key := file.replace("/", ".")) in seconds}
    if known:
        return dict.fromkeys(files, statistics.median(known.values())) | known
    return {file: (fs.stamp(folder / f"{file}.py") or [0, 0])[1] for file in files}


class _Shards:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._sharding = from_json(Sharding, json.loads((folder / "sharding.json").read_bytes()))
        task = json.loads((folder / "task.json").read_bytes())
        (folder / "task.json").unlink()  # it has the whole environment
        self._line, self._work_dir, self._environment = task["line"], task["folder"], task["environment"]
        self._tests = Path(task["start_dir"], "test")
        self._runner = runner_named("slurm")
        self._jobs: dict[str, Path] = {}
        self._codes: list[int] = []

    def _line_with(self, *arguments: str) -> str:
        invocation = find_invocation(self._line, is_pytorch=True)
        assert invocation  # the hooks have found it
        return invocation.alone().rewritten(arguments=arguments)

    def _test_files(self) -> list[str]:
        command = ["bash", "-c", self._line_with("--dry-run")]
        done = subprocess.run(
            command, cwd=self._work_dir, env=self._environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        listing = _LISTING.search(done.stdout.decode(errors="replace"))
        return list(dict.fromkeys(_LISTED_FILE.findall(listing[1]))) if listing and not done.returncode else []

    def run(self) -> int:
        if not (files := self._test_files()):
            _say("ebmend: run_test.py did not list its test files, so one job runs them all")
        shards = balance(estimate(files, self._sharding.seconds, self._tests), self._sharding.count) or [[]]
        mark, waiting, records = os.urandom(4).hex(), dict[str, ShardRecord](), list[ShardRecord]()
        own = [ShardRecord(number=1, files=tuple(shards[0]))]
        try:
            for number, some in enumerate(shards[1:], 2):
                name, shard = f"test-shard-{mark}-{number}", ShardRecord(number=number, files=tuple(some))
                try:
                    waiting[name] = replace(shard, job=self._submit(name, shard))
                except EbmendError as error:
                    _say(f"ebmend: shard {number} runs in this job, as it got none of its own: {error}")
                    self._cancel([name])
                    own.append(shard)
            records += map(self._run_here, own)
            while waiting:
                records += self._collect(waiting)
        finally:
            self._cancel(list(waiting))
        records.sort(key=lambda shard: shard.number)
        fs.write_atomic(self._folder / "results.json", json.dumps(to_json(records)).encode())
        return int(any(self._codes) or any(shard.lost for shard in records))

    def _cancel(self, names: Sequence[str]) -> None:
        with contextlib.suppress(EbmendError):
            self._runner.cancel({name: self._jobs[name] for name in names})

    def _submit(self, name: str, shard: ShardRecord) -> str:
        self._jobs[name] = self._folder / name
        environment = {name: value for name, value in self._environment.items() if not _OF_THE_NODE.fullmatch(name)}
        unseen = "ebmend: this node cannot see the build folder; give eb a --buildpath that all nodes share"
        script = f"cd {shlex.quote(self._work_dir)} || {{ echo {shlex.quote(unseen)}; exit 125; }}\n"
        command = ["bash", "-c", script + self._line_with("-i", *shard.files)]
        resources = self._sharding.cores, self._sharding.time_limit, self._sharding.sbatch_args
        return self._runner.submit(Job(name, command, self._jobs[name], environment, *resources))

    def _run_here(self, shard: ShardRecord) -> ShardRecord:
        line, started = self._line_with("-i", *shard.files) if shard.files else self._line, time.monotonic()
        log = self._folder / f"shard-{shard.number}.log"
        streams: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with (
            subprocess.Popen(["bash", "-c", line], cwd=self._work_dir, env=self._environment, **streams) as process,
            open(log, "wb") as copy,
        ):
            assert process.stdout
            while chunk := os.read(process.stdout.fileno(), 1 << 16):
                copy.write(chunk)
                sys.stdout.buffer.write(chunk)
                sys.stdout.flush()
        status = JobStatus(
            "ended",
            os.environ.get("SLURM_JOB_ID"),
            "exited",
            process.returncode,
            node=os.environ.get("SLURMD_NODENAME") or os.uname().nodename,
        )
        return self._ended(replace(shard, job=status.id), status, log, time.monotonic() - started)

    def _collect(self, waiting: dict[str, ShardRecord]) -> list[ShardRecord]:
        """Take the shards that have ended out of `waiting`, or else one that has not started."""
        try:
            statuses = self._runner.statuses({name: self._jobs[name] for name in waiting})
            ended = [name for name, status in statuses.items() if not status.is_live]
            unstarted = [n for n, s in statuses.items() if s.state == "queued" or s.ending == "never-starts"]
            if unstarted:
                self._runner.cancel({unstarted[-1]: self._jobs[unstarted[-1]]})
                if not self._has_output(unstarted[-1]):
                    return [self._run_here(waiting.pop(unstarted[-1]))]
        except RunnerUnavailableError:
            ended = []
        if not ended:
            time.sleep(2)
        records = []
        for name in ended:
            log = self._jobs[name] / LOG_NAME
            with contextlib.suppress(FileNotFoundError), open(log, "rb") as file:
                # Triage would take Slurm's last words for the end of the whole build.
                sys.stdout.buffer.writelines(line for line in file if not _SLURMS_OWN.search(line))
            _say("")
            records.append(self._ended(waiting.pop(name), statuses[name], log, _seconds_of(self._jobs[name])))
        return records

    def _has_output(self, name: str) -> bool:
        """Whether a job that was cancelled as it started has run a test, whose result would then count twice."""
        log = self._jobs[name] / LOG_NAME
        return log.exists() and b"\nRunning " in log.read_bytes()

    def _ended(self, shard: ShardRecord, status: JobStatus, log: Path, seconds: float) -> ShardRecord:
        output = log.read_text(errors="replace") if log.exists() else ""
        log.unlink(missing_ok=True)  # eb's log has it
        self._codes.append(status.exit_code or 0)
        return replace(
            shard, node=status.node, seconds=round(max(seconds, 0), 2), lost=self._loss(shard, status, output)
        )

    def _loss(self, shard: ShardRecord, status: JobStatus, output: str) -> str | None:
        """Why a shard's result is not known. run_test.py exits with 1 for failed tests, but also if it crashes."""
        if status.ending != "exited":
            return status.reason or "its job has vanished"
        started = set(re.findall(r"^Running (\S+)", output, re.M))
        goes_on = "--continue-through-error" in self._line or "--keep-going" in self._line
        has_end = _BATCH_END in output or _BATCH_END not in (self._tests / "run_test.py").read_text(errors="replace")
        if status.exit_code not in (0, 1) or (
            status.exit_code and (" failed!" not in output or (goes_on and not has_end))
        ):
            return status.reason or f"it ended early, with exit code {status.exit_code}"
        if (goes_on or not status.exit_code) and (missing := [file for file in shard.files if file not in started]):
            return f"it did not run {missing[0]}"
        return None


def _say(line: str) -> None:
    """Add a line to the output that eb reads."""
    sys.stdout.buffer.write(f"{line}\n".encode(errors="replace"))
    sys.stdout.flush()


def _seconds_of(job_folder: Path) -> float:
    records = JobRecords(job_folder).folder
    with contextlib.suppress(OSError):
        return (job_folder / LOG_NAME).stat().st_mtime - (records / "started.json").stat().st_mtime
    return 0


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the jobs are cancelled
    sys.exit(_Shards(Path(sys.argv[1])).run())
