"""Run `ebmend retest` in a Slurm job, on the node where the build is kept."""

import json
import os
import shlex
import shutil
import sys
import time

from ebmend.builds import interrupts
from ebmend.builds.kept.store import KeptStore
from ebmend.config import Settings
from ebmend.errors import EbmendError
from ebmend.progress import Progress
from ebmend.report.codec import from_json
from ebmend.report.files import load_report
from ebmend.report.model import BuildRequest
from ebmend.runners.catalog import runner_named
from ebmend.runners.model import LOG_NAME, Job, JobStatus, Runner, RunnerUnavailableError
from ebmend.texts import last_lines
from ebmend.workflows import retest
from ebmend.workflows.changed_patches import warn_of_changed_patches
from ebmend.workflows.cluster.submit import job_environment, require_slurm


def run(request: retest.RetestRequest, resources: BuildRequest, progress: Progress) -> retest.RetestResult:
    """One job for each build, in turn. Of `resources`, the cores, the time limit and sbatch's arguments count."""
    require_slurm(resources)
    kept_store, runner = KeptStore(Settings.load().data_dir), runner_named("slurm")
    saved = load_report(request.report_dir)
    tests: list[retest.RetestedTest] = []
    for build, kept, _ in retest.choose_builds(saved, request, kept_store, on_any_host=True):
        warn_of_changed_patches(saved.report, build, kept, request.patches, progress)
        name = f"retest-{os.urandom(4).hex()}"
        folder = kept_store.folder(kept.id) / name
        words = [sys.executable, "-P", "-m", "ebmend", "retest", f"--recipe={build.recipe}", "--format=json"]
        words += [f"--repeat={request.repeat}", f"--timeout={request.timeout:.0f}s"]
        words += [f"--patch={path.absolute()}" for path in request.patches]
        line = f"exec {shlex.join([*words, '--', str(request.report_dir.absolute()), *request.tests])} >result.json"
        options = [*resources.sbatch_args, f"--nodelist={kept.node}"]
        job = Job(name, ["sh", "-c", line], folder, job_environment(), resources.cores, resources.time_limit, options)
        with interrupts.as_keyboard_interrupt():
            try:
                progress.notice(f"{build.recipe}: job {runner.submit(job)} on {kept.node}")
                tests += _result(job, _wait(runner, job, progress)).tests
            except KeyboardInterrupt:
                runner.cancel({name: folder})
                raise
            finally:
                shutil.rmtree(folder, ignore_errors=True)
    return retest.RetestResult(tuple(tests))


def _wait(runner: Runner, job: Job, progress: Progress) -> JobStatus:
    started = time.monotonic()
    while True:
        try:
            if not (status := runner.status(job.name, job.folder)).is_live:
                return status
            progress.status(f"job {status.id} is {status.state}")
        except RunnerUnavailableError as error:
            progress.status(f"{error}; still waiting")
        time.sleep(min(0.5 + (time.monotonic() - started) / 20, 30))


def _result(job: Job, status: JobStatus) -> retest.RetestResult:
    try:
        return from_json(retest.RetestResult, json.loads((job.folder / "result.json").read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        log = job.folder / LOG_NAME
        reason = "\n".join(filter(None, (status.reason, last_lines(log, 5) if log.exists() else "")))
        hint = "the node must see the report folder, the patches and EBMEND_DATA_DIR"
        raise EbmendError(f"job {status.id} gave no result: {reason or 'it left no output'}", hint) from error
