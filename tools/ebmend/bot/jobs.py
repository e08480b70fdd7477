"""Take each request one step further: submit its job, follow it, cancel it, or report on it."""

import os
import time
from dataclasses import replace

from ebmend.bot.acknowledgement import acknowledgement
from ebmend.bot.admission import Admitted, job_environment
from ebmend.bot.configuration import Configuration
from ebmend.bot.outbox import enqueue
from ebmend.bot.results import Reporter, Result
from ebmend.bot.state import Request, State
from ebmend.errors import EbmendError, describe
from ebmend.github.client import GitHub
from ebmend.report.markdown import code
from ebmend.report.upload import redactor_for
from ebmend.runners.catalog import runner_named
from ebmend.runners.model import Job, Refused, Status, Unavailable

_MOST_SILENCES = 3
"""A controller that is down takes seconds to say so, so a runner is left alone for the round after this many."""


class Jobs:
    """Lasts for one round."""

    def __init__(self, configuration: Configuration, github: GitHub, state: State) -> None:
        self._configuration, self._github, self._state = configuration, github, state
        self._log, self._redactor = github.progress, redactor_for(github)
        self._silences: list[str] = []

    def run(self) -> None:
        """Jobs that exist go first, as those that have ended make room."""
        for request in sorted(self._state.unfinished(), key=lambda request: request.state == "waiting"):
            try:
                if self._silences.count(request.runner) < _MOST_SILENCES:
                    self._advance(request)
            except (EbmendError, OSError) as error:
                self._silences += [request.runner] * isinstance(error, Unavailable)
                reason = describe(error) if isinstance(error, OSError) else error.message
                self._log.warning(f"{request.name}: left for the next round: {reason}")
        for request in self._state.unfinished():
            enqueue(self._state, acknowledgement(request, self._redactor))

    def _advance(self, request: Request) -> None:
        runner, folder = runner_named(request.runner), self._state.folder_of(request.name)
        status = Status("absent") if request.state == "waiting" else runner.status(request.name, folder)
        if status.state == "absent" and request.state in ("waiting", "submitting"):
            self._start(request)
            return
        if request.cancelled_by and status.state in ("queued", "running"):
            runner.cancel(request.name, folder)
        self._follow(request, status)

    def _start(self, request: Request) -> None:
        if request.cancelled_by:
            self._fail(request, "cancelled", f"it was cancelled by {code(request.cancelled_by)} before it started")
        elif request.target not in self._configuration.targets:
            self._fail(request, "refused", "its target was taken out of the bot's configuration")
        elif request.user_id not in self._configuration.allowed_users.values():
            self._fail(request, "refused", f"{code(request.login)} is no longer an allowed user")
        elif request.state == "submitting" or self._has_room(request):
            request = replace(request, state="submitting")
            self._state.save(request)
            runner, job = runner_named(request.runner), self._job(request)
            job.folder.mkdir(parents=True, exist_ok=True)
            try:
                job_id = runner.submit(job)
            except Refused as refusal:
                self._fail(request, "refused", "its submission was refused", refusal.message)
                return
            request = replace(request, state="queued", job_id=job_id)
            self._state.save(request)
            self._log.notice(f"{request.name}: submitted as job {job_id}")
            self._follow(request, runner.status(job.name, job.folder))

    def _has_room(self, request: Request) -> bool:
        active = self._state.run(
            "SELECT target, user_id FROM requests WHERE state IN ('submitting', 'queued', 'running')"
        )
        on_target = sum(target == request.target for target, _ in active)
        of_user = sum(user == request.user_id for _, user in active)
        limits = self._configuration
        return on_target < limits.targets[request.target].max_jobs and of_user < limits.max_jobs_per_user

    def _job(self, request: Request) -> Job:
        """The environment is made now, and not stored."""
        job, token = request.job, self._github.token
        admitted = Admitted(job["cores"], job["seconds"], (), (), tuple(job["options"]), (), job["environment"])
        own = {**os.environ, **({"GITHUB_TOKEN": token.value} if token else {})}
        env = job_environment(admitted, self._configuration.targets[request.target], own)
        folder = self._state.folder_of(request.name)
        return Job(request.name, job["command"], folder, env, job["cores"], job["seconds"], admitted.sbatch_options)

    def _follow(self, request: Request, status: Status) -> None:
        known = replace(request, job_id=request.job_id or status.id)
        if status.state == "queued" or status.state == "running":
            if (now := replace(known, state=status.state, note=status.reason or status.node or "")) != request:
                self._state.save(now)
                self._log.notice(f"{request.name}: {status.state}")
        else:
            self._finish(known, self._reporter().of_job(known, self._state.folder_of(request.name), status))

    def _reporter(self) -> Reporter:
        return Reporter(self._configuration.repo, self._github.user["login"], self._redactor)

    def _fail(self, request: Request, outcome: str, cause: str, detail: str = "") -> None:
        folder = self._state.folder_of(request.name)
        self._finish(request, self._reporter().of_failure(request, folder, outcome, cause, detail))

    def _finish(self, request: Request, result: Result) -> None:
        request = replace(request, state="finished", outcome=result.outcome, note=result.summary, ended=time.time())
        with self._state.together():
            self._state.save(request)
            enqueue(self._state, acknowledgement(request, self._redactor))
            enqueue(self._state, result.letter)
        self._log.notice(f"{request.name}: finished: {result.summary}")
