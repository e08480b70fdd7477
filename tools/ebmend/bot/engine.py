"""The rounds of the bot. All that lasts between them is in the state, so a round may be a process of its own."""

import contextlib
import math
import shlex
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, NoReturn

from ebmend.bot.configuration import BotConfiguration
from ebmend.bot.intake import Intake
from ebmend.bot.jobs import JobDriver
from ebmend.bot.log import BotLog
from ebmend.bot.outbox import flush, is_refusal
from ebmend.bot.polling import poll
from ebmend.bot.pruning import prune
from ebmend.bot.scratch import prune_scratch
from ebmend.bot.state import BotState, only_instance, open_state
from ebmend.bot.subprocesses import BotSubprocesses
from ebmend.github.client import GitHub, GitHubError, RateLimitError
from ebmend.github.token import HOW_TO_GET_ONE
from ebmend.publish.upload import masker_for, try_token

_LONGEST_WAIT = 60
"""A longer wait for a rate limit is better spent on the jobs."""
_LONGEST_QUIET = 3660
"""GitHub's limits are by the hour, so more than this is a clock's mistake."""


class Bot(NamedTuple):
    """A bot with its configuration and its open state."""

    configuration: BotConfiguration
    github: GitHub
    """Its `progress` is the bot's log."""
    state: BotState
    subprocesses: BotSubprocesses

    def round(self) -> GitHubError | None:
        """Poll, look after the jobs and send what is due. If the poll fails, start no job, and return why."""
        repo, failure = self.configuration.repo, None
        try:
            self._take_in()
        except GitHubError as error:
            failure = error
            self.github.progress.warning(f"the poll failed: {error}; {error.hint}")
        JobDriver(*self).run(may_start=not failure and not _quiet(self.state))
        if not _quiet(self.state):
            flush(self.github, repo, self.state)
        prune(self.state, self.configuration.keep_days, self.github.progress)
        prune_scratch(self.configuration, self.state, self.github.progress)
        return failure

    def once(self) -> None:
        """Do one round. Only the very first tries the token, so that an idle one is a single conditional request."""
        if self.state.get("since") is None:
            try_token(self.github, to_comment=True)
        if failure := self.round():
            raise failure

    def serve(self) -> NoReturn:
        """Do rounds for ever. It outlasts an outage, also one at its start, but not a wrong token or repository."""
        self.github.progress.notice(f"watching {self.configuration.repo}")
        is_token_tried = False
        while True:
            is_token_tried = is_token_tried or self._try_token()
            failure = self.round()
            if failure and is_refusal(failure) and self.state.get("since") is None:
                raise failure
            time.sleep(self.configuration.poll_seconds)

    def rehearse(self) -> list[str]:
        """Return what a round would submit and post. The state should be a copy."""
        try_token(self.github, to_comment=True)
        self._take_in()
        waiting = self.state.requests("state = 'waiting' AND cancelled_by IS NULL")
        due = self.state.run("SELECT pull, body FROM outbox WHERE state = 'due' ORDER BY rowid")
        return [
            *(f"would submit on {item.target}: {shlex.join(item.job.command)}" for item in waiting),
            *(f"would post on #{pull}: {body}" for pull, body in due),
        ]

    def _take_in(self) -> None:
        if seconds := _quiet(self.state):
            raise _rate_limited(seconds)
        poll(self.github, self.configuration.repo, self.state)
        self.state.set(polled=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()))
        Intake(*self).run()

    def _try_token(self) -> bool:
        """False if GitHub could not be asked."""
        if _quiet(self.state):
            return False
        try:
            self.state.set(login=self.github.user.login)
        except GitHubError as error:
            if error.status == 401 or is_refusal(error):
                raise
            return False
        try_token(self.github, to_comment=True)
        return True


@contextlib.contextmanager
def open_bot(configuration: BotConfiguration, github: GitHub, *, copy: bool = False) -> Iterator[Bot]:
    """Lock and open the bot's state. With `copy`, work on a copy of it in memory, and write no log."""
    if not github.token:
        raise GitHubError("the bot needs a GitHub token, and none was found", HOW_TO_GET_ONE)
    folder, mask = configuration.state_dir, masker_for(github).text
    with (
        contextlib.nullcontext() if copy else only_instance(folder),
        open_state(folder, configuration.repo, copy=copy) as state,
        contextlib.closing(BotLog(None if copy else folder / "bot.log", github.progress, mask)) as log,
    ):

        def wait(seconds: float) -> None:
            """GitHub may ban a client that goes on asking, so a long wait is noted for the rounds to come."""
            if seconds > _LONGEST_WAIT:
                state.set(quiet_until=time.time() + min(seconds, _LONGEST_QUIET))
                raise _rate_limited(seconds)
            github.sleep(seconds)

        yield Bot(
            configuration, replace(github, progress=log, sleep=wait, longest_wait=math.inf), state, BotSubprocesses()
        )


def _quiet(state: BotState) -> float:
    """For how many more seconds GitHub is to be left alone."""
    left = float(state.get("quiet_until") or 0) - time.time()
    return left if 0 < left <= _LONGEST_QUIET else 0


def _rate_limited(seconds: float) -> GitHubError:
    return RateLimitError("rate limited by GitHub", f"the bot asks again in {math.ceil(seconds / 60)} min", 429)
