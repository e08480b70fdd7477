"""What every runner offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from ebmend.errors import EbmendError

LOG_NAME = "job.log"

JobEnding = Literal["exited", "time-limit", "out-of-memory", "cancelled", "node-failure", "never-starts", "lost"]


class Job(NamedTuple):
    """A command to run, and what it needs."""

    name: str
    """Unique, and chosen before submitting, so that the job can be found again after a crash."""
    command: Sequence[str]
    folder: Path
    """The job's own. It runs there, and its output goes to `LOG_NAME` in it."""
    env: Mapping[str, str]
    """The whole environment, apart from what the runner adds."""
    cores: int | None = None
    seconds: int | None = None
    """The time limit."""
    options: Sequence[str] = ()
    """For sbatch."""
    after: Sequence[str] = ()
    """The ids of jobs that must end first."""
    fixed: Sequence[str] = ()
    """The names in `env` that hold even where the node gives them a value of its own."""


class JobStatus(NamedTuple):
    """Where a job stands, and how it ended if it has."""

    state: Literal["absent", "queued", "running", "ended"]
    """`absent`: there is no trace of it, in the runner or in its folder."""
    id: str | None = None
    ending: JobEnding | None = None
    exit_code: int | None = None
    """Also set for `out-of-memory`, if the command itself ran to its end."""
    reason: str = ""
    node: str | None = None

    @property
    def is_live(self) -> bool:
        return self.state in ("queued", "running")


class JobRefusedError(EbmendError):
    """The job was not accepted, and will not be if it is submitted again."""


class RunnerUnavailableError(EbmendError):
    """The runner cannot answer now. That says nothing about any job, not even one that was being submitted."""


class Runner(ABC):
    """Jobs are given as their folders, by name. Many are asked for at once, to spare a scheduler a call for each."""

    @abstractmethod
    def submit(self, job: Job) -> str:
        """Return the job's id. If a job of this name exists or has run, it is not started again."""

    @abstractmethod
    def statuses(self, jobs: Mapping[str, Path]) -> dict[str, JobStatus]:
        """Return the status of each job."""

    @abstractmethod
    def cancel(self, jobs: Mapping[str, Path]) -> None:
        """Stop the jobs. This does nothing to those that have ended."""

    def status(self, name: str, folder: Path) -> JobStatus:
        """Return the status of one job."""
        return self.statuses({name: folder})[name]
