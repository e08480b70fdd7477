"""Build the recipes of a request, on this machine or on Slurm, and write the report."""

import contextlib
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ebmend.builds import interrupts
from ebmend.builds.kept.hooks import Resumption, find_resumptions
from ebmend.builds.kept.store import KeptStore
from ebmend.builds.seal import sealed
from ebmend.builds.session import BuildInputs, BuildSession
from ebmend.config import Settings
from ebmend.eb.info import EasyBuildInfo, load_eb_info
from ebmend.eb.modules import find_modules_tool
from ebmend.errors import EbmendError
from ebmend.lint.result import CheckResult
from ebmend.masking import Masker
from ebmend.progress import SILENT, Progress
from ebmend.recipe import easystack
from ebmend.recipe.search import find_recipes
from ebmend.report.files import SavedReport, default_folder, load_report
from ebmend.report.model import BuildRequest
from ebmend.workflows.local_build import build_here, with_keeping
from ebmend.workflows.report_writer import require_usable_folder


@dataclass(frozen=True, kw_only=True)
class BuildOutput:
    """Where the results of a request go. Unlike the request, this is not repeated by a rebuild."""

    report_dir: Path | None = None
    command: Sequence[str] = ()
    """What the report says was run. By default, the command line that stands for the request."""
    detach: bool = False
    """On Slurm: return once the jobs are submitted."""
    upload_repo: str | None = None
    """On Slurm: `report collect` is to upload the report, with this as its `--repo`."""
    public_gist: bool = False


class SubmittedJobs(NamedTuple):
    """A detached build."""

    folder: Path
    recipes: dict[str, str]
    """The file name of each job's recipe, by the name of the job."""


def run(
    request: BuildRequest,
    output: BuildOutput,
    progress: Progress = SILENT,
    on_checked: Callable[[CheckResult], None] = lambda checked: None,
    packed: Path | None = None,
) -> SavedReport | SubmittedJobs:
    """Check, build, triage and record the recipes. `packed` is a file in which the bot has put the pull requests.

    A build that fails or is interrupted gives a report. EbmendError means that eb or its jobs could not start.
    """
    if request.runner == "slurm":
        from ebmend.workflows.cluster import gather, submit

        submit.require_slurm(request)
    settings = settings_of(request)
    eb_info = load_eb_info(settings)
    with contextlib.ExitStack() as stack:
        inputs, settings = _resolve(request, eb_info, settings, packed, stack, progress)
        folder = output.report_dir or default_folder(settings.data_dir, inputs.recipes[0])
        resumptions = _resumptions(request, inputs.recipes, settings, progress)
        inputs = with_keeping(inputs, folder, settings, resumptions, keep_all=request.keep_build)
        command = output.command or command_line(request)
        if request.runner != "slurm":
            return build_here(inputs, eb_info, settings, command, folder, progress, on_checked)
        folder = folder.absolute()
        submission = submit.plan_jobs(request, inputs, eb_info, settings, command, progress)
        plan = replace(submission.plan, upload_repo=output.upload_repo, public_gist=output.public_gist)
        submit.submit(submission._replace(plan=plan), request, folder, progress)
        if output.detach:
            return SubmittedJobs(folder, {job.name: Path(job.recipe).name for job in plan.jobs})
        return SavedReport(gather.follow(folder, plan, progress), folder)


def require_startable(request: BuildRequest, output: BuildOutput, progress: Progress = SILENT) -> None:
    """Raise what would keep `run` from starting, whatever the recipes are. No report is begun."""
    settings = settings_of(request)
    if request.runner == "slurm":
        from ebmend.workflows.cluster import submit

        submit.require_slurm(request)
    else:
        find_modules_tool(load_eb_info(settings).site, settings, progress)
    require_usable_folder(output.report_dir or default_folder(settings.data_dir, Path("any")))


def require_resumable(request: BuildRequest, progress: Progress = SILENT) -> None:
    """Raise what `run` would raise if it could not resume the request's kept builds. Nothing is built.

    For a build on Slurm, eb is not asked: its settings on this host may differ from those in a job.
    """
    settings = settings_of(request)
    eb_info = load_eb_info(settings)
    with contextlib.ExitStack() as stack:
        inputs, settings = _resolve(request, eb_info, settings, None, stack, progress)
        resumptions = _resumptions(request, inputs.recipes, settings, SILENT)
        inputs = with_keeping(inputs, Path(), settings, resumptions, keep_all=False)
        if inputs.keeping and request.runner != "slurm":
            session = BuildSession(inputs, eb_info, settings, progress)
            session.require_resumable(inputs.keeping, stack.enter_context(interrupts.caught()))


def settings_of(request: BuildRequest) -> Settings:
    """The request's settings, with the environment filling in the rest."""
    return Settings.load(
        offline=request.offline, prefix=request.prefix, sourcepath=request.sourcepath, robot_paths=request.robot_paths
    )


def command_line(request: BuildRequest) -> list[str]:
    """The `ebmend build` command that makes this request."""
    defaults, words = BuildRequest(), ["ebmend", "build", *request.recipes]
    values = {
        "from-pr": request.from_pr,
        "include-easyblocks-from-pr": request.easyblocks_from_pr,
        "sbatch-arg": request.sbatch_args,
        "time-limit": [f"{request.time_limit}s"] if request.time_limit else [],
        "stall-after": [f"{request.stall_after:.0f}s"] if request.stall_after != defaults.stall_after else [],
    }
    for name in ("repo", "prefix", "sourcepath", "robot_paths", "runner", "cores", "test_shards", "resume", "tests"):
        if getattr(request, name) != getattr(defaults, name):
            values[name.replace("_", "-")] = [getattr(request, name)]
    words += [f"--{flag}={value}" for flag, listed in values.items() for value in listed]
    words += [flag for flag, is_set in (("--offline", request.offline), ("--keep-build", request.keep_build)) if is_set]
    return [*words, "--", *request.eb_options] if request.eb_options else words


def _resumptions(
    request: BuildRequest, recipes: Sequence[Path], settings: Settings, progress: Progress
) -> dict[Path, Resumption]:
    if not request.resume:
        return {}
    saved, store = load_report(Path(request.resume)), KeptStore(settings.data_dir)
    found, notices = find_resumptions(
        store, saved, recipes, all_tests=request.tests == "all", on_any_host=request.runner == "slurm"
    )
    for notice in notices:
        progress.notice(notice)
    return found


def _resolve(
    request: BuildRequest,
    eb_info: EasyBuildInfo,
    settings: Settings,
    packed: Path | None,
    stack: contextlib.ExitStack,
    progress: Progress,
) -> tuple[BuildInputs, Settings]:
    """Find the recipes, and stage the pull requests until `stack` is closed."""
    if request.from_pr or request.easyblocks_from_pr:
        from ebmend.workflows.pull_requests import PullRequestSelection, fetch_pull_requests

        selection = PullRequestSelection(request.from_pr, request.repo, request.easyblocks_from_pr, packed)
        pulls = fetch_pull_requests(selection, settings, stack, progress)
        records = tuple(item.record() for item in pulls.staged)
        inputs = BuildInputs(
            pulls.to_build(request.recipes, eb_info), pull_requests=records, easyblocks=pulls.easyblocks()
        )
        settings = pulls.settings
        # A rebuild must not run easyblocks that were pushed since.
        pinned = (f"{pull.repo}#{pull.number}@{pull.head_sha}" for pull in records if pull.kind == "easyblocks")
        request = replace(request, easyblocks_from_pr=tuple(pinned))
    else:
        inputs = BuildInputs(find_recipes(request.recipes, eb_info.site))
    inputs = _with_stack_options(replace(inputs, options=request.eb_options), request)
    stored = sealed(request, os.getcwd(), Masker(os.environ), settings.data_dir)
    return replace(inputs, stall_after=request.stall_after, stored_request=stored), settings


def _with_stack_options(inputs: BuildInputs, request: BuildRequest) -> BuildInputs:
    """Give each recipe the options of its entry in an easystack file."""
    own: dict[str, Sequence[str]] = {}
    for name in (name for name in request.recipes if name.endswith(easystack.ENDINGS) and os.path.isfile(name)):
        stack = easystack.read_easystack(Path(name))
        for entry in stack.entries:
            if remote := [option for option in entry.options if re.match(r"--[\w-]*from-(pr|commit)\b", option)]:
                hint = "take it out, and give the pull request to ebmend with --from-pr or --include-easyblocks-from-pr"
                raise EbmendError(f"{name}:{entry.line}: {remote[0]} would have eb fetch from GitHub", hint)
            own[os.path.basename(entry.name)] = entry.options
    options = {path: own.get(path.name, ()) for path in inputs.recipes}
    if len(distinct := set(options.values())) == 1:
        return replace(inputs, options=[*inputs.options, *distinct.pop()])
    if request.runner == "slurm":
        hint = "split the easystack file by options, or leave out --runner slurm"
        raise EbmendError("the jobs of one build share eb's options, and these recipes have different ones", hint)
    return replace(inputs, own_options=options)
