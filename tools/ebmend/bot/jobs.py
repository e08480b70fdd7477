"""Take each request one step further: submit its job, follow it, cancel it, or report on it."""

import contextlib
import os
import time
from collections.abc import Iterator
from dataclasses import replace

from ebmend.bot.acknowledgement import acknowledgement
from ebmend.bot.admission import admit, job_environment, pulls_for, submission_for
from ebmend.bot.arguments import RequestRefusedError
from ebmend.bot.configuration import BotConfiguration
from ebmend.bot.outbox import enqueue
from ebmend.bot.results import RequestResult, ResultReporter
from ebmend.bot.state import BotRequest, BotState
from ebmend.bot.subprocesses import BotSubprocesses
from ebmend.errors import EbmendError, describe
from ebmend.github.client import GitHub
from ebmend.github.pulls import PullRef
from ebmend.markdown import code
from ebmend.pr_checkout import packing
from ebmend.publish.upload import masker_for
from ebmend.runners.catalog import runner_named
from ebmend.runners.model import Job, JobRefusedError, JobStatus, RunnerUnavailableError


class JobDriver:
    """Submits, follows and cancels the requests' jobs. It lasts for one round."""

    def __init__(
        self, configuration: BotConfiguration, github: GitHub, state: BotState, subprocesses: BotSubprocesses
    ) -> None:
        self._configuration, self._github, self._state, self._subprocesses = configuration, github, state, subprocesses
        self._log, self._masker = github.progress, masker_for(github)
        # A controller that is down takes seconds to say so, so these get no job for the rest of the round.
        self._silent_targets: set[str] = set()

    def run(self, *, may_start: bool) -> None:
        """Take each unfinished request a step further. Jobs that exist go first, as those that have ended make room."""
        requests = sorted(self._state.unfinished(), key=lambda request: request.state == "waiting")
        statuses = self._statuses([request for request in requests if request.state != "waiting"])
        for request in requests:
            with self._leaving(request.name, request.target):
                if status := JobStatus("absent") if request.state == "waiting" else statuses.get(request.name):
                    self._advance(request, status, may_start)
        for request in self._state.unfinished():
            enqueue(self._state, acknowledgement(request, self._masker))

    @contextlib.contextmanager
    def _leaving(self, what: str, *targets: str) -> Iterator[None]:
        try:
            yield
        except (EbmendError, OSError) as error:
            if isinstance(error, RunnerUnavailableError):
                self._silent_targets.update(targets)
            reason = describe(error) if isinstance(error, OSError) else error.message
            self._log.warning(f"{what}: left for the next round: {reason}")

    def _statuses(self, requests: list[BotRequest]) -> dict[str, JobStatus]:
        """Without those whose runner cannot answer."""
        found: dict[str, JobStatus] = {}
        for runner in {request.runner for request in requests}:
            own = [request for request in requests if request.runner == runner]
            with self._leaving(f"the {runner} jobs", *(request.target for request in own)):
                found |= runner_named(runner).statuses({item.name: self._state.folder_of(item.name) for item in own})
        return found

    def _advance(self, request: BotRequest, status: JobStatus, may_start: bool) -> None:
        if status.state != "absent" or request.state not in ("waiting", "submitting"):
            if request.cancelled_by and status.is_live:
                runner_named(request.runner).cancel({request.name: self._state.folder_of(request.name)})
            self._follow(request, status)
        elif request.cancelled_by:
            self._fail(request, "cancelled", f"it was cancelled by {code(request.cancelled_by)} before it started")
        elif request.target not in self._configuration.targets:
            self._fail(request, "refused", "its target was taken out of the bot's configuration")
        elif request.user_id not in self._configuration.allowed_users.values():
            self._fail(request, "refused", f"{code(request.login)} is no longer an allowed user")
        elif not may_start or request.target in self._silent_targets:
            return
        elif request.state == "submitting" or self._has_room(request):
            self._start(request)

    def _start(self, request: BotRequest) -> None:
        try:
            request = replace(self._as_configured(request), state="submitting")
        except RequestRefusedError as refusal:
            self._fail(request, "refused", "the bot's configuration no longer allows it", refusal.message)
            return
        self._state.save(request)
        runner, job = runner_named(request.runner), self._job(request)
        self._hand_over(request)
        try:
            job_id = runner.submit(job)
        except JobRefusedError as refusal:
            self._fail(request, "refused", "its submission was refused", refusal.message)
            return
        request = replace(request, state="queued", job_id=job_id)
        self._state.save(request)
        self._log.notice(f"{request.name}: submitted as job {job_id}")
        self._follow(request, runner.status(job.name, job.folder))

    def _as_configured(self, request: BotRequest) -> BotRequest:
        """A wrapper or an allow-list that has changed while a request waited counts for it too."""
        if not request.job.asked:
            return request
        target, ref = self._configuration.targets[request.target], PullRef(self._configuration.repo, request.pull)
        submission = submission_for(request.job.asked, target, ref, request.head, self._state.folder_of(request.name))
        return replace(request, runner=target.runner, job=replace(submission, lint=request.job.lint))

    def _hand_over(self, request: BotRequest) -> None:
        file = self._state.folder_of(request.name) / packing.FILE_NAME
        try:
            if request.job.asked and not file.exists():
                target = self._configuration.targets[request.target]
                admitted, ref = admit(request.job.asked, target), PullRef(self._configuration.repo, request.pull)
                # Recipes that only the target has, or that eb makes up, may need any of the repository's.
                needs_all = target.robot_paths or any(option.startswith("--try-") for option in admitted.eb_options)
                self._subprocesses.pack(
                    pulls_for(admitted, ref, request.head), file, None if needs_all else admitted.recipes
                )
        except EbmendError as error:
            self._log.warning(f"{request.name}: the job must fetch its pull request itself: {error}")

    def _has_room(self, request: BotRequest) -> bool:
        active = self._state.run(
            "SELECT target, user_id FROM requests WHERE state IN ('submitting', 'queued', 'running')"
        )
        on_target = sum(target == request.target for target, _ in active)
        of_user = sum(user == request.user_id for _, user in active)
        limits = self._configuration
        return on_target < limits.targets[request.target].max_jobs and of_user < limits.max_jobs_per_user

    def _job(self, request: BotRequest) -> Job:
        """The environment is made now, and not stored."""
        submission, token, folder = request.job, self._github.token, self._state.folder_of(request.name)
        own = {**os.environ, **({"GITHUB_TOKEN": token.value} if token else {})}
        env = job_environment(submission, self._configuration.targets[request.target], own)
        return Job(
            request.name,
            submission.command,
            folder,
            env,
            submission.cores,
            submission.seconds,
            submission.options,
            fixed=list(submission.environment),
        )

    def _follow(self, request: BotRequest, status: JobStatus) -> None:
        known = replace(request, job_id=request.job_id or status.id)
        if status.state == "queued" or status.state == "running":
            note = self._masker.text(status.reason or status.node or "")
            if (now := replace(known, state=status.state, note=note)) != request:
                self._state.save(now)
                self._log.notice(f"{request.name}: {status.state}")
        else:
            self._finish(known, self._reporter().of_job(known, self._state.folder_of(request.name), status))

    def _reporter(self) -> ResultReporter:
        """The stored login lets a job's end be recorded while GitHub is down."""
        login = self._state.get("login") or self._github.user.login
        return ResultReporter(self._configuration.repo, login, self._masker)

    def _fail(self, request: BotRequest, outcome: str, cause: str, detail: str = "") -> None:
        folder = self._state.folder_of(request.name)
        self._finish(request, self._reporter().of_failure(request, folder, outcome, cause, detail))

    def _finish(self, request: BotRequest, result: RequestResult) -> None:
        request = replace(request, state="finished", outcome=result.outcome, note=result.summary, ended=time.time())
        with self._state.transaction():
            self._state.save(request)
            enqueue(self._state, acknowledgement(request, self._masker))
            enqueue(self._state, result.comment)
        with contextlib.suppress(OSError):
            (self._state.folder_of(request.name) / packing.FILE_NAME).unlink()
        self._log.notice(f"{request.name}: finished: {result.summary}")
