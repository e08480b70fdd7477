"""The one report of a request, however its job ended."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from ebmend.bot import job_files
from ebmend.bot.outbox import GIST_URL, Letter
from ebmend.bot.state import Request
from ebmend.errors import EbmendError
from ebmend.github.comments import marker
from ebmend.github.gists import Draft
from ebmend.report import words
from ebmend.report.comment import Pull, comment_marker, render_comment
from ebmend.report.gist import gist_files
from ebmend.report.markdown import code, fenced, folded
from ebmend.report.redact import Redactor
from ebmend.report.saved import Report
from ebmend.runners.model import LOG_NAME, Status

_CAUSES = {
    "time-limit": "it reached its time limit",
    "out-of-memory": "it ran out of memory",
    "cancelled": "it was cancelled",
    "node-failure": "its node failed",
    "never-starts": "it can never start",
    "lost": "it vanished and left no exit code",
}
_EXIT_CODES = {"failed": 1, "interrupted": 130}
_SHOWN_LINES = 30
_NONSENSE = (ValueError, TypeError, LookupError, ArithmeticError, AttributeError, RecursionError)
"""What a report that fits the schema can still raise. It must not stop the bot in every round."""


class Result(NamedTuple):
    outcome: str
    """A report's status, a job's ending, `refused` or `no-report`."""
    summary: str
    letter: Letter


class Reporter(NamedTuple):
    repo: str
    login: str
    redactor: Redactor

    def of_job(self, request: Request, folder: Path, status: Status) -> Result:
        ending, files = status.ending or "lost", {}
        try:
            with tempfile.TemporaryDirectory(prefix="ebmend-bot-") as copy:
                report = job_files.copy_report(folder, Path(copy), self.redactor)
                pull = self._own_pull(request, report)
                files = gist_files(report, Path(copy), self.redactor)
            if ending == "exited" and status.exit_code == _EXIT_CODES.get(report["status"], 0):
                return self._of_report(request, report, pull, files)
            fault = "its report does not account for that"
        except EbmendError as error:
            fault = error.message
        except _NONSENSE as error:
            fault = f"its report cannot be shown: {type(error).__name__}"
        if ending == "exited":
            cause = f"it exited with code {status.exit_code}"
            return self.of_failure(request, folder, "no-report", cause, fault, files)
        cause = _CAUSES[ending]
        if ending == "cancelled" and request.cancelled_by:
            cause += f" by {code(request.cancelled_by)}"
        detail = ", ".join(filter(None, (status.reason, status.node and f"on {status.node}")))
        return self.of_failure(request, folder, ending, cause, detail, files)

    def of_failure(
        self,
        request: Request,
        folder: Path,
        outcome: str,
        cause: str,
        detail: str = "",
        files: dict[str, str] | None = None,
    ) -> Result:
        """`cause` is Markdown. `detail` may be anyone's text."""
        log = self.redactor.data(job_files.whole_lines(folder, LOG_NAME)).decode(errors="replace").replace("\0", "?")
        # What a stopped job wrote of its report may claim a verdict, so only its logs are kept.
        files = {name: text for name, text in (files or {}).items() if name.startswith("tail-")}
        files |= {LOG_NAME: log} if log.strip() else {}
        job = f"Job {code(request.job_id)}" if request.job_id else "The job"
        lines = [f"Test report by @{self.login}", "**NO RESULT**"]
        lines += [f"{job} on {code(request.target)} for commit {request.head} gave no result: {cause}."]
        lines += [f"See {GIST_URL} for the logs." if files else "There is no log."]
        parts = ["\n".join(lines), *([fenced(self.redactor.text(detail)[:2000])] if detail else [])]
        if log.strip():
            tail = "\n".join(line[:300] for line in log.splitlines()[-_SHOWN_LINES:])
            parts.append(folded("The end of the job's log", fenced(tail)))
        gist = self._draft(request, "NO RESULT", files) if files else None
        letter = Letter(
            marker("bot-report", request=request.name), request.pull, "\n\n".join(parts), request.name, gist
        )
        return Result(outcome, f"no result, as {cause}", letter)

    def _own_pull(self, request: Request, report: Report) -> Pull:
        """The request says where the report goes. The report only has to agree."""
        for pull in report.get("pull_requests") or ():
            if (pull["repo"].lower(), pull["number"], pull["head_sha"]) == (
                self.repo.lower(),
                request.pull,
                request.head,
            ):
                return dict(pull)
        raise EbmendError("its report is about another repository, pull request or commit")

    def _of_report(self, request: Request, report: Report, pull: Pull, files: dict[str, str]) -> Result:
        mark = comment_marker(report, pull, request=request.name, target=request.target)
        body, verdict = render_comment(report, pull, self.login, GIST_URL), words.verdict(report)
        letter = Letter(mark, request.pull, body, request.name, self._draft(request, verdict, files))
        return Result(report["status"], verdict, letter)

    def _draft(self, request: Request, verdict: str, files: dict[str, str]) -> Draft:
        title = f"EasyBuild test report for {self.repo}#{request.pull} on {request.target}: {verdict}"
        return Draft(request.name, title, files, public=False)
