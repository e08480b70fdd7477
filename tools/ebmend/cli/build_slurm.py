"""`ebmend build --runner slurm`"""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from ebmend.builds.session import BuildRequest
from ebmend.cli import terminal
from ebmend.config import Settings
from ebmend.eb.info import EasyBuildInfo
from ebmend.eb.program import which
from ebmend.errors import EbmendError
from ebmend.report import spreading
from ebmend.report.building import FinishedReport
from ebmend.report.folder import default_folder
from ebmend.report.gathering import collect
from ebmend.runners.slurm import check_options


def checked_resources(cores: int | None, seconds: int | None, options: Sequence[str]) -> spreading.JobResources:
    check_options(options)
    for program in ("sbatch", "squeue", "scancel"):
        if not which(program):
            raise EbmendError(f"{program} is not on PATH", "run this on a Slurm cluster, or leave out --runner slurm")
    return spreading.JobResources(cores, seconds, options)


def build_on_slurm(
    request: BuildRequest,
    eb_info: EasyBuildInfo,
    settings: Settings,
    resources: spreading.JobResources,
    *,
    folder: Path | None,
    detach: bool,
    upload_repo: str | None,
    public_gist: bool,
    output_format: str,
) -> FinishedReport | None:
    """There is no report yet if `detach` is set."""
    folder = (folder or default_folder(settings.data_dir, request.recipes[0])).absolute()
    later = shlex.join(["ebmend", "report", "collect", str(folder)])
    with terminal.progress() as progress:
        plan = spreading.spread(
            request,
            eb_info,
            settings,
            progress,
            runner="slurm",
            resources=resources,
            folder=folder,
            command=["ebmend", *sys.argv[1:]],
            worker=[sys.executable, "-P", "-m", "ebmend.cli.build_job"],
            upload_repo=upload_repo,
            public_gist=public_gist,
        )
        if not detach:
            try:
                progress.notice(f"Ctrl-C cancels the jobs. If this process is lost, they go on; then run: {later}")
                return FinishedReport(collect(folder, plan, progress, wait=True), folder)
            except KeyboardInterrupt:
                progress.notice("cancelling the jobs")
                return FinishedReport(collect(folder, plan, progress, wait=True, cancel=True), folder)
    if output_format == "json":
        jobs = [{"recipe": Path(job.recipe).name, "name": job.name} for job in plan.jobs]
        terminal.print_json({"report_dir": str(folder), "jobs": jobs})
    terminal.say(f"when the jobs have ended, run: {later}", error=output_format == "json")
    return None
