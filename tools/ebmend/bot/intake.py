"""From a comment in the inbox to requests and at most one reply."""

import functools
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from ebmend import fs
from ebmend.bot import requests
from ebmend.bot.acknowledgement import progress_of
from ebmend.bot.admission import admit, job_command
from ebmend.bot.arguments import Refusal
from ebmend.bot.configuration import Configuration
from ebmend.bot.job_files import REPORT_DIR
from ebmend.bot.linting import Linted
from ebmend.bot.outbox import Letter, enqueue
from ebmend.bot.state import Comment, Request, State
from ebmend.errors import EbmendError
from ebmend.github.client import GitHub, GitHubError
from ebmend.github.comments import marker
from ebmend.github.pulls import PullRef, PullRequest, read_pull
from ebmend.report.markdown import code, fenced, table
from ebmend.report.upload import redactor_for

Lint = Callable[[PullRequest], Linted]

_SAFE_DIGITS = 12
"""The author of a pull request can make a commit that shares fewer with another."""
_LONGEST_REPLY = 15_000
_MOST_ROWS = 30


class Intake:
    """Lasts for one round, so what it learns of a pull request is newer than every comment that it handles."""

    def __init__(self, configuration: Configuration, github: GitHub, state: State, lint: Lint) -> None:
        self._configuration, self._github, self._state, self._lint = configuration, github, state, lint
        self._log = github.progress
        self._bot = fs.key_of(configuration.repo.lower(), sorted(configuration.targets))[:8]
        self._pull = functools.cache(lambda number: read_pull(github, PullRef(configuration.repo, number)))
        self._linted = functools.cache(self._try_lint)

    def run(self) -> None:
        """A comment that cannot be handled now stays, and so do the later ones on its pull request."""
        stuck = set()
        for comment in self._state.unhandled():
            if comment.pull in stuck:
                continue
            try:
                self._handle(comment)
            except GitHubError as error:
                self._log.warning(f"#{comment.pull}: comment {comment.id} could not be handled: {error}")
                stuck.add(comment.pull)
                if error.status == 404 and error.message.endswith(f"pull request {comment.pull}"):
                    self._state.handled(comment)

    def _handle(self, comment: Comment) -> None:
        account = self._configuration.account or self._github.user["login"]
        commands = requests.commands_for(requests.parse_comment(comment.body, account), self._configuration)
        # Nothing but this transaction is written, so a crash leaves the comment wholly handled or wholly not.
        with self._state.together():
            if comment.user_id not in self._configuration.allowed_users.values():
                if not all(isinstance(command, requests.Typo) for command in commands):
                    self._turn_away(comment)
            elif parts := list(dict.fromkeys(self._answers(comment, commands, account))):
                self._reply(comment, parts, to=str(comment.id))
            self._state.handled(comment)

    def _turn_away(self, comment: Comment) -> None:
        """Once for each user and pull request, so that a stranger cannot make the bot flood it."""
        self._log.notice(f"#{comment.pull}: {comment.login} ({comment.user_id}) is not an allowed user")
        text = f"you are not allowed to use the bot for {self._targets()}. Ask its operator to add your user id."
        self._reply(comment, [text], pull=str(comment.pull), user=str(comment.user_id))

    def _reply(self, comment: Comment, parts: list[str], **keys: str) -> None:
        while len(parts) > 1 and sum(map(len, parts)) > _LONGEST_REPLY:
            parts.pop()
        text = redactor_for(self._github).text(f"@{comment.login}: " + "\n\n".join(parts))
        enqueue(self._state, Letter(marker("bot-reply", bot=self._bot, **keys), comment.pull, text))

    def _answers(self, comment: Comment, commands: list[requests.Command], account: str) -> Iterator[str]:
        for number, command in enumerate(commands, 1):
            match command:
                case requests.Build():
                    try:
                        self._accept(comment, command, number)
                    except Refusal as refusal:
                        self._log.notice(f"#{comment.pull}: refused a request of {comment.login}: {refusal}")
                        yield f"Nothing was started on {code(command.target)}. {refusal}"
                case requests.Status():
                    yield self._status(comment, command.target)
                case requests.Cancel():
                    yield self._cancel(comment, command.target)
                case requests.Help():
                    yield requests.help_text(account, self._configuration)
                case requests.Typo():
                    yield command.hint

    def _accept(self, comment: Comment, build: requests.Build, number: int) -> None:
        target = self._configuration.targets[build.target]
        admitted = admit(build, target)
        pull = self._pull(comment.pull)
        _check_head(pull, comment, build.commit)
        linted = self._linted(pull)
        if target.robot_paths or target.sourcepath:
            linted = linted.with_patches_elsewhere()
        if linted.fatal and not admitted.recipes:
            raise Refusal(f"Lint shows that commit {pull.head_sha} cannot build:\n\n{fenced(_some(linted.fatal))}")
        name = f"ebmend-{pull.number}-{comment.id}-{number}-{self._bot}"
        report_dir = self._state.folder_of(name) / REPORT_DIR
        job = {
            "command": job_command(admitted, target, self._configuration.repo, pull.number, pull.head_sha, report_dir),
            "cores": admitted.cores,
            "seconds": admitted.seconds,
            "options": admitted.sbatch_options,
            "environment": dict(admitted.environment),
            "lint": _some((*linted.fatal, *linted.others)),
        }
        who = comment.user_id, comment.login
        self._state.save(Request(name, pull.number, *who, target.name, pull.head_sha, target.runner, job, time.time()))
        self._log.notice(f"{name}: accepted from {comment.login} for {target.name}, at {pull.head_sha[:12]}")

    def _try_lint(self, pull: PullRequest) -> Linted:
        try:
            return self._lint(pull)
        except EbmendError as error:
            self._log.warning(f"#{pull.number}: lint could not run, so the job goes ahead without it: {error}")
            return Linted(others=("lint could not run; the bot's log says why",))

    def _requests_on(self, comment: Comment, target: str | None) -> list[Request]:
        return [item for item in self._state.requests("pull = ?", comment.pull) if target in (None, item.target)]

    def _status(self, comment: Comment, target: str | None) -> str:
        if not (found := self._requests_on(comment, target)[-_MOST_ROWS:]):
            return f"There is no request for {self._targets(target)} on this pull request."
        rows = [
            [code(item.target), item.head[:12], code(item.login), code(item.job_id or "none"), progress_of(item)]
            for item in found
        ]
        head = ["Target", "Commit", "Asked by", "Job", "Status"]
        return f"The requests on {code(os.uname().nodename)}:\n\n{table(head, rows)}"

    def _cancel(self, comment: Comment, target: str | None) -> str:
        found = [item for item in self._requests_on(comment, target) if item.state != "finished"]
        for item in found:
            self._state.save(replace(item, cancelled_by=item.cancelled_by or comment.login))
            self._log.notice(f"{item.name}: {comment.login} asked to cancel it")
        if not found:
            return f"There is nothing to cancel for {self._targets(target)} on this pull request."
        return f"Cancelling {len(found)} request{'s' * (len(found) > 1)} for {self._targets(target)}."

    def _targets(self, named: str | None = None) -> str:
        return ", ".join(map(code, [named] if named else self._configuration.targets))


def _check_head(pull: PullRequest, comment: Comment, commit: str | None) -> None:
    """GitHub tells only when the fork was last pushed to, on any branch."""
    again = f"Review it, then ask again with `COMMIT={pull.head_sha}`."
    if commit and not pull.head_sha.startswith(commit):
        raise Refusal(f"The head is {pull.head_sha}, not {code(commit)}. {again}")
    is_settled = pull.head_repo is None or (pull.head_pushed_at and pull.head_pushed_at <= comment.written)
    if not is_settled and len(commit or "") < _SAFE_DIGITS:
        raise Refusal(f"The head may have moved after your comment was written. It is now {pull.head_sha}. {again}")


def _some(lines: tuple[str, ...]) -> str:
    return "\n".join([*(line[:300] for line in lines[:10]), *[f"and {len(lines) - 10} more"] * (len(lines) > 10)])
