"""One round of the bot. All that lasts between rounds is in the state, so a round may be a process of its own."""

import shlex
import time
from typing import NamedTuple

from ebmend.bot.configuration import Configuration
from ebmend.bot.intake import Intake, Lint
from ebmend.bot.jobs import Jobs
from ebmend.bot.outbox import flush
from ebmend.bot.polling import poll
from ebmend.bot.pruning import prune
from ebmend.bot.state import State
from ebmend.github.client import GitHub, GitHubError


class Bot(NamedTuple):
    configuration: Configuration
    github: GitHub
    """Its `progress` is the bot's log."""
    state: State
    lint: Lint

    def round(self) -> GitHubError | None:
        """Returns why the poll failed, if it did. Jobs are looked after all the same."""
        repo, failure = self.configuration.repo, None
        try:
            poll(self.github, repo, self.state)
        except GitHubError as error:
            failure = error
            self.github.progress.warning(f"the poll failed: {error}; {error.hint}")
        else:
            self.state.note(polled=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()))
            Intake(self.configuration, self.github, self.state, self.lint).run()
        Jobs(self.configuration, self.github, self.state).run()
        flush(self.github, repo, self.state)
        prune(self.state, self.configuration.keep_days, self.github.progress)
        return failure

    def rehearse(self) -> list[str]:
        """What a round would submit and post. The state should be a copy."""
        poll(self.github, self.configuration.repo, self.state)
        Intake(self.configuration, self.github, self.state, self.lint).run()
        waiting = self.state.requests("state = 'waiting' AND cancelled_by IS NULL")
        due = self.state.run("SELECT pull, body FROM outbox WHERE state = 'due' ORDER BY rowid")
        return [
            *(f"would submit on {item.target}: {shlex.join(item.job['command'])}" for item in waiting),
            *(f"would post on #{pull}: {body}" for pull, body in due),
        ]
