"""Submit a job for each recipe of a request, and follow the jobs."""

import contextlib
import os
import re
import shlex
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from ebmend import fs
from ebmend.builds.session import BuildRequest, BuildSession
from ebmend.config import Settings
from ebmend.eb.info import EasyBuildInfo
from ebmend.eb.program import without_tokens
from ebmend.errors import EbmendError
from ebmend.masking import Masker
from ebmend.progress import Progress
from ebmend.recipe.search import robot_paths
from ebmend.report.folder import ReportWriter
from ebmend.report.host import describe_host
from ebmend.report.job_order import clashes
from ebmend.report.job_plan import FILE_NAME, MOST_JOBS, JobPlan, PlannedJob, job_folder, load_plan, lock_of, save_plan
from ebmend.runners.catalog import runner_named
from ebmend.runners.model import Job, JobStatus, RunnerUnavailableError
from ebmend.runners.records import JobRecords

# Slurm sets these for the node and the devices that it gives a job.
_OF_THE_NODE = ("HOSTNAME", "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL")
_LONGEST_PAUSE = 30


class JobResources(NamedTuple):
    cores: int | None = None
    seconds: int | None = None
    options: Sequence[str] = ()
    """For sbatch."""


def spread(
    request: BuildRequest,
    eb_info: EasyBuildInfo,
    settings: Settings,
    progress: Progress,
    *,
    runner: str,
    resources: JobResources,
    folder: Path,
    command: Sequence[str],
    worker: Sequence[str],
    upload_repo: str | None = None,
    public_gist: bool = False,
) -> JobPlan:
    """Each job runs `worker` with the folder and its own name. If one cannot be submitted, all are cancelled."""
    if len(request.recipes) > MOST_JOBS:
        message = f"{len(request.recipes):,} recipes are more than the {MOST_JOBS:,} that one build may submit"
        raise EbmendError(message, "build them in parts")
    session = BuildSession(request, eb_info, settings, progress)
    site, mark = session.eb_info.site, os.urandom(4).hex()
    names = {
        path: f"{re.sub(r'(?a)[^a-zA-Z0-9.+-]|^[.+-]', '_', path.stem)[:100]}-{mark}-{number}"
        for number, path in enumerate(session.order, 1)
    }
    jobs: list[PlannedJob] = []
    earlier: set[Path] = set()
    for path, name in names.items():
        # In a cycle, one needs a later one, which eb will report.
        needs = [names[other] for other in session.needs(path) if other in earlier]
        jobs.append(PlannedJob(name, os.path.abspath(path), needs))
        earlier.add(path)
    waits = {names[path]: [names[other] for other in others] for path, others in clashes(session).items()}
    plan = JobPlan(
        runner=runner,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        command=Masker(os.environ).text(shlex.join(command)),
        directory=os.getcwd(),
        host=describe_host(site, session.modules.name),
        jobs=jobs,
        options=list(request.options),
        stall_after=request.stall_after,
        pull_requests=list(request.pull_requests),
        easyblocks=[str(path) for path in request.easyblocks],
        staged=list(settings.staged),
        offline=settings.offline,
        prefix=settings.prefix,
        sourcepath=settings.sourcepath,
        robot_paths=":".join(robot_paths([Path(job.recipe) for job in jobs], site, settings)) or None,
        upload_repo=upload_repo,
        public_gist=public_gist,
    )
    # Under this lock, nobody collects jobs that are yet to be submitted.
    with fs.file_lock(lock_of(folder)):
        _check_unused(folder)
        ReportWriter(folder, plan.host, command).close()  # sets an earlier report aside
        save_plan(folder, plan)
        try:
            _submit(folder, plan, resources, worker, waits, progress)
        except BaseException:
            try:
                cancel_all(folder, plan)
            except EbmendError:
                if any(JobRecords(own).has("submitted.json") for own in _folders(folder, plan).values()):
                    progress.warning(f"jobs may be left; `ebmend report collect --cancel {folder}` ends them")
            raise
    return plan


def _folders(folder: Path, plan: JobPlan) -> dict[str, Path]:
    return {job.name: job_folder(folder, job.name) for job in plan.jobs}


def _check_unused(folder: Path) -> None:
    if (folder / FILE_NAME).exists() and unfinished(look(folder, load_plan(folder))):
        hint = f"choose another --report-dir, or end them with `ebmend report collect --cancel {folder}`"
        raise EbmendError(f"jobs of an earlier build are still writing to {folder}", hint)


def _submit(
    folder: Path,
    plan: JobPlan,
    resources: JobResources,
    worker: Sequence[str],
    waits: Mapping[str, Sequence[str]],
    progress: Progress,
) -> None:
    runner, ids = runner_named(plan.runner), dict[str, str]()
    env = {name: value for name, value in without_tokens(os.environ).items() if name not in _OF_THE_NODE}
    if resources.cores:  # where Slurm does not confine a job, eb would take all of the node's
        env["EASYBUILD_PARALLEL"] = str(resources.cores)
    for job in plan.jobs:
        after = [ids[name] for name in dict.fromkeys([*job.needs, *waits.get(job.name, ())])]
        command = [*worker, str(folder), job.name]
        ids[job.name] = runner.submit(Job(job.name, command, job_folder(folder, job.name), env, *resources, after))
        progress.notice(f"{Path(job.recipe).name}: job {ids[job.name]}")


def look(folder: Path, plan: JobPlan) -> list[JobStatus]:
    return [*runner_named(plan.runner).statuses(_folders(folder, plan)).values()]


def unfinished(statuses: Sequence[JobStatus]) -> str:
    """Such as `1 running, 2 queued`. Empty if all have ended."""
    states = [status.state for status in statuses]
    return ", ".join(f"{states.count(state)} {state}" for state in ("running", "queued") if state in states)


def cancel_all(folder: Path, plan: JobPlan) -> None:
    runner_named(plan.runner).cancel(_folders(folder, plan))


def wait(folder: Path, plan: JobPlan, progress: Progress) -> list[JobStatus]:
    """Until all have ended, and through any time that the runner cannot answer."""
    started, said = time.monotonic(), ""
    with contextlib.ExitStack() as stack:
        stack.callback(progress.status, None)
        while True:
            try:
                statuses = look(folder, plan)
                if not (now := unfinished(statuses)):
                    return statuses
                progress.status(f"jobs: {now}")
                if now != said:
                    progress.step(f"jobs: {now}")
            except RunnerUnavailableError as error:
                if (now := str(error)) != said:
                    progress.warning(f"{error}; still waiting")
            said = now
            time.sleep(min(1 + (time.monotonic() - started) / 20, _LONGEST_PAUSE))
