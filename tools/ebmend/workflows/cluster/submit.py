"""Submit a job for each recipe of a request, and follow the jobs."""

import contextlib
import os
import re
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ebmend import fs
from ebmend.builds.kept.hooks import Resumption
from ebmend.builds.session import BuildInputs, BuildSession
from ebmend.builds.shards import Sharding
from ebmend.config import Settings
from ebmend.eb.info import EasyBuildInfo
from ebmend.eb.program import which, without_tokens
from ebmend.errors import EbmendError
from ebmend.progress import Progress
from ebmend.recipe.search import robot_paths
from ebmend.report.model import BuildRequest, ReportHeader
from ebmend.runners.catalog import runner_named
from ebmend.runners.model import Job, JobStatus, RunnerUnavailableError
from ebmend.runners.records import JobRecords
from ebmend.runners.slurm import check_options
from ebmend.workflows.cluster.order import clashes
from ebmend.workflows.cluster.plan import (
    FILE_NAME,
    MOST_JOBS,
    JobPlan,
    PlannedJob,
    PlannedResumption,
    job_folder,
    load_plan,
    lock_of,
    save_plan,
)
from ebmend.workflows.local_build import report_header
from ebmend.workflows.report_writer import ReportWriter

# Slurm sets these for the node and the devices that it gives a job.
_OF_THE_NODE = ("HOSTNAME", "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL")
_LONGEST_PAUSE = 30
_JOB_COMMAND = (sys.executable, "-P", "-m", "ebmend.cli.build_job")


class Submission(NamedTuple):
    """Jobs that are ready to be submitted."""

    plan: JobPlan
    header: ReportHeader
    waits: Mapping[str, Sequence[str]]
    """For each job, those that must have ended before it starts, whatever their result."""


def require_slurm(request: BuildRequest) -> None:
    """Raise EbmendError if the request cannot be submitted from here."""
    check_options(request.sbatch_args)
    for program in ("sbatch", "squeue", "scancel"):
        if not which(program):
            raise EbmendError(f"{program} is not on PATH", "run this on a Slurm cluster, or leave out --runner slurm")


def plan_jobs(
    request: BuildRequest,
    inputs: BuildInputs,
    eb_info: EasyBuildInfo,
    settings: Settings,
    command: Sequence[str],
    progress: Progress,
) -> Submission:
    """Make a job of each recipe, and find which must wait for which."""
    if len(inputs.recipes) > MOST_JOBS:
        message = f"{len(inputs.recipes):,} recipes are more than the {MOST_JOBS:,} that one build may submit"
        raise EbmendError(message, "build them in parts")
    session = BuildSession(inputs, eb_info, settings, progress)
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
        resumption = inputs.keeping.resumptions.get(path) if inputs.keeping else None
        jobs.append(PlannedJob(name, os.path.abspath(path), tuple(needs), _planned(resumption) if resumption else None))
        earlier.add(path)
    waits = {names[path]: [names[other] for other in others] for path, others in clashes(session).items()}
    header = report_header(session, command)
    plan = JobPlan(
        runner="slurm",
        started=header.started,
        command=header.command,
        directory=os.getcwd(),
        host=header.host,
        request=header.request,
        keep_build=request.keep_build,
        sharding=_sharding(request),
        jobs=tuple(jobs),
        options=tuple(inputs.options),
        stall_after=inputs.stall_after,
        pull_requests=tuple(inputs.pull_requests),
        easyblocks=tuple(map(str, inputs.easyblocks)),
        staged=settings.staged,
        offline=settings.offline,
        prefix=settings.prefix,
        sourcepath=settings.sourcepath,
        robot_paths=":".join(robot_paths([Path(job.recipe) for job in jobs], site, settings)) or None,
    )
    return Submission(plan, header, waits)


def _planned(resumption: Resumption) -> PlannedResumption:
    kept, report_dir, files = resumption
    return PlannedResumption(kept.id, kept.recipe, kept.node, report_dir, None if files is None else tuple(files))


def _sharding(request: BuildRequest) -> Sharding | None:
    if not request.test_shards or request.test_shards == 1:
        return None
    return Sharding(
        count=request.test_shards, cores=request.cores, time_limit=request.time_limit, sbatch_args=request.sbatch_args
    )


def submit(submission: Submission, request: BuildRequest, folder: Path, progress: Progress) -> None:
    """Save the plan in the report folder, and submit its jobs. If one cannot be submitted, all are cancelled."""
    plan = submission.plan
    # Under this lock, nobody collects jobs that are yet to be submitted.
    with fs.file_lock(lock_of(folder)):
        _check_unused(folder)
        ReportWriter(folder, submission.header).close()  # sets an earlier report aside
        save_plan(folder, plan)
        try:
            _submit(folder, plan, request, submission.waits, progress)
        except BaseException:
            try:
                cancel_all(folder, plan)
            except EbmendError:
                if any(JobRecords(own).has("submitted.json") for own in _folders(folder, plan).values()):
                    progress.warning(f"jobs may be left; `ebmend report collect --cancel {folder}` ends them")
            raise


def job_environment() -> dict[str, str]:
    """The environment for a job: this process's, without its tokens and the variables that describe this node."""
    return {name: value for name, value in without_tokens(os.environ).items() if name not in _OF_THE_NODE}


def _folders(folder: Path, plan: JobPlan) -> dict[str, Path]:
    return {job.name: job_folder(folder, job.name) for job in plan.jobs}


def _check_unused(folder: Path) -> None:
    if (folder / FILE_NAME).exists() and unfinished(job_statuses(folder, load_plan(folder))):
        hint = f"choose another --report-dir, or end them with `ebmend report collect --cancel {folder}`"
        raise EbmendError(f"jobs of an earlier build are still writing to {folder}", hint)


def _submit(
    folder: Path,
    plan: JobPlan,
    request: BuildRequest,
    waits: Mapping[str, Sequence[str]],
    progress: Progress,
) -> None:
    runner, ids = runner_named(plan.runner), dict[str, str]()
    env = job_environment()
    if request.cores:  # where Slurm does not confine a job, eb would take all of the node's
        env["EASYBUILD_PARALLEL"] = str(request.cores)
    for job in plan.jobs:
        after = [ids[name] for name in dict.fromkeys([*job.needs, *waits.get(job.name, ())])]
        command = [*_JOB_COMMAND, str(folder), job.name]
        node = [f"--nodelist={job.resumes.node}"] if job.resumes else []
        resources = request.cores, request.time_limit, [*request.sbatch_args, *node]
        ids[job.name] = runner.submit(Job(job.name, command, job_folder(folder, job.name), env, *resources, after))
        progress.notice(f"{Path(job.recipe).name}: job {ids[job.name]}")


def job_statuses(folder: Path, plan: JobPlan) -> list[JobStatus]:
    """The status of each job, in the order of the plan."""
    return [*runner_named(plan.runner).statuses(_folders(folder, plan)).values()]


def unfinished(statuses: Sequence[JobStatus]) -> str:
    """Count the jobs that have not ended, as in `1 running, 2 queued`. Empty if all have."""
    states = [status.state for status in statuses]
    return ", ".join(f"{states.count(state)} {state}" for state in ("running", "queued") if state in states)


def cancel_all(folder: Path, plan: JobPlan) -> None:
    """Cancel the jobs that have not ended."""
    runner_named(plan.runner).cancel(_folders(folder, plan))


def wait(folder: Path, plan: JobPlan, progress: Progress) -> list[JobStatus]:
    """Wait until all jobs have ended, also through any time that the runner cannot answer."""
    started, said = time.monotonic(), ""
    with contextlib.ExitStack() as stack:
        stack.callback(progress.status, None)
        while True:
            try:
                statuses = job_statuses(folder, plan)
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
