"""One report from those of a build's jobs. A job that died is a failed build."""

import os
import shlex
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from ebmend import fs
from ebmend.builds.result import new_record, output_excerpt, skipped_for
from ebmend.errors import EbmendError
from ebmend.masking import Masker
from ebmend.progress import Progress, optional
from ebmend.report.codec import masked
from ebmend.report.files import load_report, report_json
from ebmend.report.model import BuildRecord, Cause, JobRecord, Report, ReportHeader
from ebmend.runners.model import LOG_NAME, JobStatus
from ebmend.triage.build_records import triage_again
from ebmend.views.html import pack_tests, render_html
from ebmend.views.markdown_report import render_markdown
from ebmend.workflows.cluster import submit
from ebmend.workflows.cluster.job import report_of, was_built
from ebmend.workflows.cluster.plan import JobPlan, PlannedJob, job_folder, lock_of

_CAUSES = {
    "time-limit": ("timeout", "raise --time-limit"),
    "out-of-memory": ("out-of-memory", "ask for more memory, as with --sbatch-arg=--mem=64G, or for fewer --cores"),
    "node-failure": ("crash", "build it again"),
    "never-starts": ("unknown", "ask for cores, time and options that the partition allows"),
}


def follow(folder: Path, plan: JobPlan, progress: Progress) -> Report:
    """Wait for jobs that were just submitted, and gather their report. Ctrl-C cancels them."""
    try:
        progress.notice(
            f"Ctrl-C cancels the jobs. If this process is lost, they go on; then run: {collect_command(folder)}"
        )
        return collect(folder, plan, progress, wait=True)
    except KeyboardInterrupt:
        progress.notice("cancelling the jobs")
        return collect(folder, plan, progress, wait=True, cancel=True)


def collect_command(folder: Path) -> str:
    """The command that gathers the jobs of this report folder later."""
    return shlex.join(["ebmend", "report", "collect", str(folder)])


def collect(folder: Path, plan: JobPlan, progress: Progress, *, wait: bool, cancel: bool = False) -> Report:
    """The build's report, which is written once, however many ask for it."""
    with fs.file_lock(lock_of(folder)):
        if report := _gathered_before(folder, plan):
            return report
    if cancel:
        submit.cancel_all(folder, plan)
    statuses = submit.wait(folder, plan, progress) if wait or cancel else submit.job_statuses(folder, plan)
    if left := submit.unfinished(statuses):
        raise EbmendError(f"not all jobs have ended: {left}", "try again later, or add --wait or --cancel")
    with fs.file_lock(lock_of(folder)):
        return _gathered_before(folder, plan) or _gather(folder, plan, statuses, progress, interrupted=cancel)


def _gathered_before(folder: Path, plan: JobPlan) -> Report | None:
    if not (folder / "report.json").exists():
        return None
    report = load_report(folder).report
    if report.started != plan.started:
        hint = "move its report.json away, to collect the jobs in its place"
        raise EbmendError(f"{folder} has the report of another build by now", hint)
    return report if (folder / "report.html").exists() else None  # the page comes last


def _gather(
    folder: Path, plan: JobPlan, statuses: Sequence[JobStatus], progress: Progress, *, interrupted: bool
) -> Report:
    """Write the report of jobs that have all ended. `interrupted` says that the user has cancelled them."""
    masker, records, tables = Masker(os.environ), list[BuildRecord](), {}
    endings: dict[int, Cause] = {}
    reports = {job.name: report_of(folder, job.name, masker) for job in plan.jobs}
    recipes = {job.name: Path(job.recipe) for job in plan.jobs}
    for number, (job, status) in enumerate(zip(plan.jobs, statuses, strict=True)):
        progress.status("gathering the jobs' reports", number, len(statuses))
        missing = [recipes[name] for name in job.needs if not was_built(reports[name])]
        builds, dead = _builds(job, status, reports[job.name], missing, interrupted)
        for place, saved in enumerate(builds):
            build = replace(saved, logs={})
            with optional(f"the logs of {saved.recipe} could not be gathered", progress):
                build = _place_logs(folder, job, saved, len(records) + 1, masker, with_job_log=place == dead)
            build = masked(build, masker)
            if place == dead and build.status == "failed" and status.ending != "exited":
                kind, remedy = _CAUSES.get(status.ending or "", ("unknown", None))
                endings[len(records)] = Cause(kind, build.error or "", build.logs.get(LOG_NAME), None, remedy=remedy)
            records.append(build)
    first = next(filter(None, reports.values()), None)
    header = ReportHeader(
        command=plan.command,
        directory=masker.text(plan.directory),
        request=plan.request,
        started=plan.started,
        host=first.host if first else masked(plan.host, masker),
        pull_requests=tuple(masked(pull, masker) for pull in plan.pull_requests),
        environment=first.environment if first else masker.environment(),
    )

    def save() -> Report:
        builds = [_with_ending(build, endings.get(place)) for place, build in enumerate(records)]
        report = header.assemble(builds, _seconds(plan, reports.values()))
        fs.write_atomic(folder / "report.json", report_json(report).encode())
        return report

    save()  # the results are on disk before triage, which could hang or be killed for its memory
    for place, build in enumerate(records):
        with optional(f"the logs of {build.recipe} could not be triaged", progress):
            if build.was_attempted:
                records[place], results = triage_again(folder, build, masker)
                tables[place] = pack_tests(results)
    progress.status(None)
    report = save()
    with optional("report.md could not be written", progress):
        fs.write_atomic(folder / "report.md", render_markdown(report).encode())
    with optional("report.html could not be written", progress):
        fs.write_atomic(folder / "report.html", render_html(report, tables).encode())
    return report


def _with_ending(build: BuildRecord, ending: Cause | None) -> BuildRecord:
    """How Slurm ended a job explains more than what its logs show."""
    if not ending:
        return build
    return replace(
        build, causes=(ending, *(cause for cause in build.causes if cause.kind not in (ending.kind, "unknown")))
    )


def _seconds(plan: JobPlan, reports: Iterable[Report | None]) -> float:
    """To the end of the last job, however much later the report is collected."""
    ends = [datetime.fromisoformat(own.started).timestamp() + own.seconds for own in reports if own]
    end = max(ends, default=datetime.now(UTC).timestamp())
    return end - datetime.fromisoformat(plan.started).timestamp()


def _builds(
    job: PlannedJob, status: JobStatus, own: Report | None, missing: list[Path], interrupted: bool
) -> tuple[list[BuildRecord], int | None]:
    """The builds of a job, and the place of the one during which it died."""
    if not own and missing:
        return [replace(skipped_for(Path(job.recipe), missing).record, requested=True)], None
    builds = list(own.builds) if own else [replace(new_record(Path(job.recipe), "interrupted"), requested=True)]
    label = f"job {status.id}" + (f" on {status.node}" if status.node else "")
    dead = next((place for place, build in enumerate(builds) if build.status == "interrupted"), None)
    if dead is not None and not (interrupted and (status.ending == "cancelled" or status.state == "absent")):
        reason = status.reason or f"it ended with exit code {status.exit_code} before the build did"
        error = "its job was never submitted" if status.state == "absent" else f"{label}: {reason}"
        builds[dead] = replace(builds[dead], status="failed", error=error, notes=(), stalls=())
    job_record = JobRecord(id=status.id, node=status.node, ending=status.ending)
    for place, build in enumerate(builds):
        notes = (*build.notes, f"run as {label}") if status.node and place != dead else build.notes
        if dead is None and status.ending == "out-of-memory":
            notes = (*notes, "Slurm killed one of the job's processes for lack of memory")
        builds[place] = replace(build, job=job_record, notes=notes)
    return builds, dead


def _place_logs(
    folder: Path, job: PlannedJob, build: BuildRecord, number: int, masker: Masker, *, with_job_log: bool
) -> BuildRecord:
    """Give the logs their place in the common report. The job's own stays whole, so this can be repeated."""
    source, home = job_folder(folder, job.name), Path("builds", f"{number}-{job.name.rsplit('-', 2)[0]}")
    logs = {}
    for log in build.logs.values():
        path, target = source / "report" / log, Path("builds", f"{number}-{Path(log).parent.name.partition('-')[2]}")
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            if file.is_file() and not file.is_symlink():
                _link(file, folder / target / path.name / file.relative_to(path))
                logs[path.name], home = str(target / path.name), target
    if with_job_log:
        # A job that was killed outright has left eb's logs where they were, not yet masked.
        left = [] if logs else sorted(source.glob("report/.work/**/*.log"))
        for file in (*left, source / LOG_NAME):
            if file.is_file() and not file.is_symlink():
                name = "console.log" if file.name == LOG_NAME and not logs else file.name
                masker.copy(file, folder / home / name)
                logs[name] = str(home / name)
        build = replace(build, excerpt=build.excerpt or output_excerpt(folder, logs))
    return replace(build, logs=logs)


def _link(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)
