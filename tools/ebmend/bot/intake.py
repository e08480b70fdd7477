"""From a comment in the inbox to requests and a reply."""

import functools
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ebmend import fs
from ebmend.bot import commands
from ebmend.bot.acknowledgement import progress_of
from ebmend.bot.admission import admit, submission_for
from ebmend.bot.arguments import RequestRefusedError
from ebmend.bot.configuration import BotConfiguration
from ebmend.bot.outbox import PendingComment, enqueue, is_refusal
from ebmend.bot.state import BotRequest, BotState, InboxComment
from ebmend.bot.subprocesses import BotSubprocesses, LintSummary, is_fatal
from ebmend.errors import EbmendError
from ebmend.github.client import GitHub, GitHubError
from ebmend.github.comments import marker
from ebmend.github.pulls import NoSuchPullRequestError, PullRef, PullRequest, read_pull
from ebmend.lint.finding import Finding
from ebmend.markdown import code, fenced, table
from ebmend.publish.upload import masker_for
from ebmend.wording import counted

_SAFE_DIGITS = 12
"""The author of a pull request can make a commit that shares fewer with another."""
_LONGEST_REPLY = 60_000
_MOST_ROWS = 30
_MOST_SECONDS = 120
"""After this long the other comments wait for the next round, so that the jobs are looked after."""
_MOST_TURNED_AWAY = 20
"""In an hour. GitHub allows 500 writes in that time, and strangers should not use them up."""


class Intake:
    """Answers the comments in the inbox. It lasts for one round, so what it knows of a pull request is fresh."""

    def __init__(
        self, configuration: BotConfiguration, github: GitHub, state: BotState, subprocesses: BotSubprocesses
    ) -> None:
        self._configuration, self._github, self._state, self._subprocesses = configuration, github, state, subprocesses
        self._log, self._masker = github.progress, masker_for(github)
        self._bot = fs.key_of(configuration.repo.lower(), sorted(configuration.targets))[:8]
        self._pull = functools.cache(lambda number: read_pull(github, PullRef(configuration.repo, number)))
        self._linted = functools.cache(self._try_lint)

    def run(self) -> None:
        """Handle each comment. One that cannot be handled now stays, and so do the later ones on its pull request."""
        stuck, deadline = set(), time.monotonic() + _MOST_SECONDS
        for comment in self._state.unhandled():
            if comment.pull in stuck:
                continue
            try:
                self._handle(comment)
            except GitHubError as error:
                self._log.warning(f"#{comment.pull}: comment {comment.id} could not be handled: {error}")
                if error.status in (403, 429) and not is_refusal(error):
                    break
                stuck.add(comment.pull)
                if isinstance(error, NoSuchPullRequestError):
                    self._state.handled(comment)
            if time.monotonic() > deadline:
                break

    @functools.cached_property
    def _account(self) -> str:
        self._state.set(login=(login := self._github.user.login))
        return self._configuration.account or str(login)

    def _handle(self, comment: InboxComment) -> None:
        asked = commands.commands_for(commands.parse_comment(comment.body, self._account), self._configuration)
        is_allowed = comment.user_id in self._configuration.allowed_users.values()
        if comment.edited:
            self._pass_over(comment, is_request=is_allowed and bool(asked))
            return
        # What is slow comes first. All changes are then one transaction, so no crash leaves a comment half handled.
        vetted = [self._vetted(comment, command, number) for number, command in enumerate(asked, 1) if is_allowed]
        with self._state.transaction():
            if is_allowed:
                parts = dict.fromkeys(filter(None, (self._answer(comment, item) for item in vetted)))
                for number, text in enumerate(_in_comments(list(parts)), 1):
                    self._reply(comment, text, to=str(comment.id), **{"part": str(number)} if number > 1 else {})
            elif not all(isinstance(command, commands.MistypedCommand) for command in asked):
                self._turn_away(comment)
            self._state.handled(comment)

    def _pass_over(self, comment: InboxComment, *, is_request: bool) -> None:
        """Anyone with write access can edit anyone's comment, so an edited one is no request. Its author is told."""
        with self._state.transaction():
            if is_request and not self._state.requests("name LIKE ?", f"ebmend-{comment.pull}-{comment.id}-%"):
                self._log.notice(f"#{comment.pull}: comment {comment.id} of {comment.login} was edited, and is ignored")
                text = "your comment was edited, so it does not count as a request. Ask again in a new comment."
                self._reply(comment, text, edited=str(comment.id))
            self._state.handled(comment)

    def _turn_away(self, comment: InboxComment) -> None:
        """Once for each user and pull request, so that a stranger cannot make the bot flood it."""
        self._log.notice(f"#{comment.pull}: {comment.login} ({comment.user_id}) is not an allowed user")
        recent = self._state.run("SELECT 1 FROM outbox WHERE mark LIKE '% user=%' AND created > ?", time.time() - 3600)
        if len(recent) < _MOST_TURNED_AWAY:
            text = f"you are not allowed to use the bot for {self._targets()}. Ask its operator to add your user id."
            self._reply(comment, text, pull=str(comment.pull), user=str(comment.user_id))

    def _reply(self, comment: InboxComment, text: str, **keys: str) -> None:
        """`text` is masked already. Masking Markdown could take away the backtick that ends a stranger's words."""
        mark = marker("bot-reply", bot=self._bot, **keys)
        enqueue(self._state, PendingComment(mark, comment.pull, f"@{comment.login}: {text}"))

    def _vetted(
        self, comment: InboxComment, command: commands.BotCommand, number: int
    ) -> commands.BotCommand | BotRequest:
        """A build becomes a request, or gets its `problem`."""
        if not isinstance(command, commands.BuildCommand):
            return command
        try:
            return self._request(comment, command, number)
        except RequestRefusedError as refusal:
            return replace(command, problem=refusal.message)

    def _answer(self, comment: InboxComment, item: commands.BotCommand | BotRequest) -> str | None:
        match item:
            case BotRequest():
                return self._accept(comment, item)
            case commands.BuildCommand():
                return self._refuse(comment, item.target, str(item.problem))
            case commands.StatusCommand():
                return self._status(comment, item.target)
            case commands.CancelCommand():
                return self._cancel(comment, item.target)
            case commands.HelpCommand():
                return commands.help_text(self._account, self._configuration)
            case commands.MistypedCommand():
                return item.hint

    def _request(self, comment: InboxComment, build: commands.BuildCommand, number: int) -> BotRequest:
        target = self._configuration.targets[build.target]
        admitted = admit(build, target)
        pull = self._pull(comment.pull)
        _check_head(pull, comment, build.commit)
        name = f"ebmend-{pull.number}-{comment.id}-{number}-{self._bot}"
        ref = PullRef(self._configuration.repo, pull.number)
        submission = submission_for(build, target, ref, pull.head_sha, self._state.folder_of(name))
        errors, has_recipes = self._linted(pull)
        if not has_recipes and not admitted.recipes and not admitted.other_pulls:
            raise RequestRefusedError(
                'This pull request changes no recipe. Name those to build with it, as in `EB_ARGS="zlib-1.3.1.eb"`.'
            )
        has_other_patches = bool(target.robot_paths or target.sourcepath)
        fatal = [finding for finding in errors if is_fatal(finding, has_other_patches=has_other_patches)]
        if fatal and not admitted.recipes:
            findings = fenced(self._some(fatal))
            raise RequestRefusedError(f"Lint shows that commit {pull.head_sha} cannot build:\n\n{findings}")
        submission = replace(submission, lint=self._some(sorted(errors, key=lambda finding: finding not in fatal)))
        who = comment.user_id, comment.login
        return BotRequest(name, pull.number, *who, target.name, pull.head_sha, target.runner, submission, time.time())

    def _accept(self, comment: InboxComment, request: BotRequest) -> str | None:
        most = self._configuration.max_waiting_per_user
        condition = "state = 'waiting' AND cancelled_by IS NULL AND user_id = ?"
        if len(self._state.run(f"SELECT 1 FROM requests WHERE {condition}", request.user_id)) >= most:
            reason = f"You have {counted(most, 'request')} waiting, which is the limit. Ask again later."
            return self._refuse(comment, request.target, reason)
        self._state.save(request)
        self._log.notice(f"{request.name}: accepted from {request.login} for {request.target}, at {request.head[:12]}")
        return None

    def _refuse(self, comment: InboxComment, target: str, reason: str) -> str:
        self._log.notice(f"#{comment.pull}: refused a request of {comment.login}: {reason}")
        return f"Nothing was started on {code(target)}. {reason}"

    def _try_lint(self, pull: PullRequest) -> LintSummary:
        try:
            return self._subprocesses.lint(pull)
        except EbmendError as error:
            self._log.warning(f"#{pull.number}: lint could not run, so the job goes ahead without it: {error}")
            return LintSummary((Finding("", 0, "", "error", "lint could not run; the bot's log says why"),))

    def _some(self, findings: Sequence[Finding]) -> str:
        lines = [f"{Path(f.path).name}:{f.line}: {f.message} [{f.rule}]" if f.path else f.message for f in findings]
        shown = [self._masker.text(line)[:300] for line in lines[:10]]
        return "\n".join(shown + [f"and {len(lines) - 10} more"] * (len(lines) > 10))

    def _requests_on(self, comment: InboxComment, target: str | None) -> list[BotRequest]:
        return [item for item in self._state.requests("pull = ?", comment.pull) if target in (None, item.target)]

    def _status(self, comment: InboxComment, target: str | None) -> str:
        if not (found := self._requests_on(comment, target)):
            return f"There is no request for {self._targets(target)} on this pull request."
        rows = [
            [code(item.target), item.head[:12], code(item.login), code(item.job_id or "none"), progress_of(item)]
            for item in found[-_MOST_ROWS:]
        ]
        which = f"last {len(rows)} of {len(found)} requests" if len(rows) < len(found) else "requests"
        head = ["Target", "Commit", "Asked by", "Job", "Status"]
        return f"The {which} on {code(os.uname().nodename)}:\n\n{table(head, rows)}"

    def _cancel(self, comment: InboxComment, target: str | None) -> str:
        found = [item for item in self._requests_on(comment, target) if item.state != "finished"]
        for item in found:
            self._state.save(replace(item, cancelled_by=item.cancelled_by or comment.login))
            self._log.notice(f"{item.name}: {comment.login} asked to cancel it")
        if not found:
            return f"There is nothing to cancel for {self._targets(target)} on this pull request."
        return f"Cancelling {counted(len(found), 'request')} for {self._targets(target)}."

    def _targets(self, named: str | None = None) -> str:
        return ", ".join(map(code, [named] if named else self._configuration.targets))


def _check_head(pull: PullRequest, comment: InboxComment, commit: str | None) -> None:
    """GitHub tells only when the fork was last pushed to, on any branch."""
    again = f"Review it, then ask again with `COMMIT={pull.head_sha}`."
    if commit and not pull.head_sha.startswith(commit):
        raise RequestRefusedError(f"The head is {pull.head_sha}, not {code(commit)}. {again}")
    is_settled = pull.head_repo is None or (pull.head_pushed_at and pull.head_pushed_at <= comment.written)
    if not is_settled and len(commit or "") < _SAFE_DIGITS:
        raise RequestRefusedError(
            f"The head may have moved after your comment was written. It is now {pull.head_sha}. {again}"
        )


def _in_comments(parts: Sequence[str]) -> Iterator[str]:
    """As few as GitHub allows. Only the help of a vast configuration is too long for one, and is cut."""
    text = ""
    for part in parts:
        if text and len(text) + len(part) > _LONGEST_REPLY:
            yield text
            text = ""
        text += "\n\n" * bool(text) + part[:_LONGEST_REPLY]
    if text:
        yield text
