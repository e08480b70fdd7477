"""What one job of a spread build does on its node."""

import contextlib
import os
from dataclasses import replace
from pathlib import Path

from ebmend.builds.kept.hooks import Resumption
from ebmend.builds.kept.store import KeptStore
from ebmend.builds.session import BuildInputs
from ebmend.config import Settings
from ebmend.eb.info import load_eb_info
from ebmend.errors import EbmendError
from ebmend.history.database import history_file
from ebmend.history.suite_times import known_suite_seconds
from ebmend.masking import Masker
from ebmend.pr_checkout import trees
from ebmend.progress import Progress
from ebmend.report.files import load_report
from ebmend.report.model import Report
from ebmend.workflows.cluster.plan import job_folder, load_plan
from ebmend.workflows.local_build import build_here, with_keeping


def report_of(folder: Path, name: str, masker: Masker) -> Report | None:
    """A job's own report. None if it left none that can be read."""
    try:
        return load_report(job_folder(folder, name) / "report", masker).report
    except EbmendError:
        return None


def was_built(report: Report | None) -> bool:
    """Whether a job's report says that its recipe is installed."""
    return report is not None and report.status not in ("failed", "interrupted")


def run(folder: Path, name: str, progress: Progress) -> Report | None:
    """Build the job's recipe into a report of its own. None if a recipe that it needs was not built."""
    plan = load_plan(folder)
    job = next((job for job in plan.jobs if job.name == name), None)
    if not job:
        raise EbmendError(f"{folder} has no job {name}", "give each build its own --report-dir")
    for other in plan.jobs:
        if other.name in job.needs and not was_built(report_of(folder, other.name, Masker(os.environ))):
            progress.notice(f"skipped, since {Path(other.recipe).name} was not built")
            return None
    for path in (plan.directory, job.recipe):
        if not os.path.exists(path):
            raise EbmendError(f"{path} is not there on {os.uname().nodename}", "keep it on a shared file system")
    os.chdir(plan.directory)
    settings = Settings.load(
        offline=plan.offline, prefix=plan.prefix, sourcepath=plan.sourcepath, robot_paths=plan.robot_paths
    )
    settings = replace(settings, staged=tuple(plan.staged))
    easyblocks = [Path(path) for path in plan.easyblocks]
    inputs = BuildInputs([Path(job.recipe)], plan.options, plan.stall_after, plan.pull_requests, easyblocks)
    if plan.sharding:
        seconds = known_suite_seconds(history_file(settings.data_dir), Path(job.recipe).name, progress)
        inputs = replace(inputs, sharding=replace(plan.sharding, seconds=seconds))
    resumptions = {}
    if old := job.resumes:
        kept = KeptStore(settings.data_dir).find(old.kept_build, old.recipe)
        resumptions[Path(job.recipe)] = Resumption(kept, old.report_dir, old.open_files)
    inputs = with_keeping(inputs, folder, settings, resumptions, keep_all=plan.keep_build)
    with contextlib.ExitStack() as stack:
        for pull in plan.pull_requests:
            trees.hold(Path(pull.folder), stack)
        own, eb_info = job_folder(folder, name) / "report", load_eb_info(settings)
        command = ["ebmend", "build", job.recipe, "--", *plan.options]
        return build_here(inputs, eb_info, settings, command, own, progress).report
