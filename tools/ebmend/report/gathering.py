"""One report from those of a build's jobs. A job that died is a failed build."""

import os
import shutil
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path

from ebmend import __version__, fs
from ebmend.builds.result import BuildResult, overall
from ebmend.builds.run import skipped_for
from ebmend.errors import EbmendError
from ebmend.masking import Masker
from ebmend.progress import Progress
from ebmend.report import spreading
from ebmend.report.analysis import Entry, untriaged, was_attempted
from ebmend.report.excerpt import excerpt_of
from ebmend.report.job_plan import JobPlan, PlannedJob, job_folder, lock_of
from ebmend.report.job_work import report_of, was_built
from ebmend.report.saved import FORMAT_VERSION, Report, load_report, report_json, triage_again
from ebmend.runners.model import LOG_NAME, JobStatus
from ebmend.triage.model import Cause
from ebmend.views.html import pack_tests, render_html
from ebmend.views.markdown_report import render_markdown

_CAUSES = {
    "time-limit": ("timeout", "raise --time-limit"),
    "out-of-memory": ("out-of-memory", "ask for more memory, as with --sbatch-arg=--mem=64G, or for fewer --cores"),
    "node-failure": ("crash", "build it again"),
    "never-starts": ("unknown", "ask for cores, time and options that the partition allows"),
}


def collect(folder: Path, plan: JobPlan, progress: Progress, *, wait: bool, cancel: bool = False) -> Report:
    """The build's report, which is written once, however many ask for it."""
    with fs.file_lock(lock_of(folder)):
        if report := _gathered_before(folder, plan):
            return report
    if cancel:
        spreading.cancel_all(folder, plan)
    statuses = spreading.wait(folder, plan, progress) if wait or cancel else spreading.look(folder, plan)
    if left := spreading.unfinished(statuses):
        raise EbmendError(f"not all jobs have ended: {left}", "try again later, or add --wait or --cancel")
    with fs.file_lock(lock_of(folder)):
        return _gathered_before(folder, plan) or _gather(folder, plan, statuses, progress, interrupted=cancel)


def _gathered_before(folder: Path, plan: JobPlan) -> Report | None:
    if not (folder / "report.json").exists():
        return None
    report = load_report(folder, Masker(os.environ))[1]
    if report["started"] != plan.started:
        hint = "move its report.json away, to collect the jobs in its place"
        raise EbmendError(f"{folder} has the report of another build by now", hint)
    return report if (folder / "report.html").exists() else None  # the page comes last


def _gather(
    folder: Path, plan: JobPlan, statuses: Sequence[JobStatus], progress: Progress, *, interrupted: bool
) -> Report:
    """Write the report of jobs that have all ended. `interrupted` says that the user has cancelled them."""
    masker, entries, tables = Masker(os.environ), list[Entry](), {}
    reports = {job.name: report_of(folder, job.name, masker) for job in plan.jobs}
    recipes = {job.name: Path(job.recipe) for job in plan.jobs}
    for number, (job, status) in enumerate(zip(plan.jobs, statuses, strict=True)):
        progress.status("gathering the jobs' reports", number, len(statuses))
        missing = [recipes[name] for name in job.needs if not was_built(reports[name])]
        builds, dead = _builds(job, status, reports[job.name], missing, interrupted)
        for entry in builds:
            _place_logs(folder, job, entry, len(entries) + 1, masker, with_job_log=entry is dead)
            entry.update(masker.document(entry))
            if was_attempted(entry):
                tables[len(entries)] = pack_tests(triage_again(folder, entry, masker))
            if entry is dead and entry["status"] == "failed" and status.ending != "exited":
                kind, remedy = _CAUSES.get(status.ending or "", ("unknown", None))
                cause = Cause(kind, entry["error"], entry["logs"].get(LOG_NAME), None, remedy=remedy)
                others = [other for other in entry["causes"] if other["kind"] not in (kind, "unknown")]
                entry["causes"] = [cause.to_json(), *others]
            entries.append(entry)
    progress.status(None)
    first = next(filter(None, reports.values()), {"host": plan.host, "environment": masker.environment()})
    pulls = masker.document(plan.pull_requests)
    verdict = overall(BuildResult(Path(entry["path"]), entry["status"]) for entry in entries)
    report = {
        "format_version": FORMAT_VERSION,
        "status": verdict,
        "ebmend": __version__,
        "command": plan.command,
        "directory": masker.text(plan.directory),
        "started": plan.started,
        "seconds": _seconds(plan, reports.values()),
        "host": masker.document(first["host"]),
        "pull_request": next(({key: pull[key] for key in ("number", "head_sha", "base_sha")} for pull in pulls), None),
        "pull_requests": pulls,
        "builds": entries,
        "environment": first["environment"],
    }
    fs.write_atomic(folder / "report.md", render_markdown(report).encode())
    fs.write_atomic(folder / "report.json", report_json(report).encode())
    fs.write_atomic(folder / "report.html", render_html(report, tables).encode())
    return report


def _seconds(plan: JobPlan, reports: Iterable[Report | None]) -> float:
    """To the end of the last job, however much later the report is collected."""
    ends = [datetime.fromisoformat(own["started"]).timestamp() + own["seconds"] for own in reports if own]
    end = max(ends, default=datetime.now(UTC).timestamp())
    return round(max(float(end) - datetime.fromisoformat(plan.started).timestamp(), 0), 2)


def _builds(
    job: PlannedJob, status: JobStatus, own: Report | None, missing: list[Path], interrupted: bool
) -> tuple[list[Entry], Entry | None]:
    """The entries of a job, and the one among them during which it died."""
    if not own and missing:
        return [_blank(job, "skipped", skipped_for(Path(job.recipe), missing).notes)], None
    builds = own["builds"] if own else [_blank(job, "interrupted")]
    label = f"job {status.id}" + (f" on {status.node}" if status.node else "")
    dead = next((entry for entry in builds if entry["status"] == "interrupted"), None)
    if dead and not (interrupted and (status.ending == "cancelled" or status.state == "absent")):
        reason = status.reason or f"it ended with exit code {status.exit_code} before the build did"
        error = "its job was never submitted" if status.state == "absent" else f"{label}: {reason}"
        dead.update(status="failed", error=error, notes=[])
    for entry in builds:
        entry["job"] = {"id": status.id, "node": status.node, "ending": status.ending}
        if status.node and entry is not dead:
            entry["notes"].append(f"run as {label}")
    return builds, dead


def _blank(job: PlannedJob, status: str, notes: Sequence[str] = ()) -> Entry:
    return {
        "recipe": Path(job.recipe).name,
        "path": job.recipe,
        "requested": True,
        "status": status,
        **dict.fromkeys(("sha256", "module", "failed_step", "error", "excerpt")),
        **untriaged(),
        **{name: [] for name in ("steps", "patches", "findings")},
        "seconds": 0,
        "notes": list(notes),
        "logs": {},
    }


def _place_logs(
    folder: Path, job: PlannedJob, entry: Entry, number: int, masker: Masker, *, with_job_log: bool
) -> None:
    """Give the logs their place in the common report. The job's own stays whole, so this can be repeated."""
    source, home = job_folder(folder, job.name), Path("builds", f"{number}-{job.name.rsplit('-', 2)[0]}")
    logs = {}
    for log in entry["logs"].values():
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
        shown = next((logs[name] for name in ("command.log", "console.log", LOG_NAME) if name in logs), None)
        if shown and not entry["excerpt"]:
            entry["excerpt"] = excerpt_of(folder / shown)
    entry["logs"] = logs


def _link(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)
