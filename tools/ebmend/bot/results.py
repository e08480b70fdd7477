"""The one report of a request, however its job ended."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from ebmend.bot import job_files
from ebmend.bot.outbox import GIST_URL, PendingComment
from ebmend.bot.state import BotRequest
from ebmend.errors import EbmendError
from ebmend.github.comments import marker
from ebmend.github.gists import GistDraft
from ebmend.markdown import code, fenced, folded
from ebmend.masking import Masker
from ebmend.publish.comment import comment_marker, render_comment
from ebmend.publish.gist import gist_files
from ebmend.report.model import PullRequestRecord, Report
from ebmend.report.verdict import verdict_of
from ebmend.runners.model import LOG_NAME, JobStatus

_CAUSES = {
    "time-limit": "it reached its time limit",
    "out-of-memory": "it ran out of memory",
    "cancelled": "it was cancelled",
    "node-failure": "its node failed",
    "never-starts": "it can never start",
    "lost": "it vanished and left no exit code",
}
_OUT_OF_MEMORY = "The job ran to its end, but Slurm killed one of its processes for lack of memory."
_SHOWN_LINES = 30
_NONSENSE = (ValueError, TypeError, LookupError, ArithmeticError, AttributeError, RecursionError)
"""What a report that fits the schema can still raise. It must not stop the bot in every round."""


class RequestResult(NamedTuple):
    """How a request ended, and the comment that says so."""

    outcome: str
    """A verdict's outcome, a job's ending, `refused` or `no-report`."""
    summary: str
    comment: PendingComment


class ResultReporter(NamedTuple):
    """Writes the comment on a request that has ended."""

    repo: str
    login: str
    masker: Masker

    def of_job(self, request: BotRequest, folder: Path, status: JobStatus) -> RequestResult:
        """Report on a job that has ended. Its own report counts only if its exit code confirms it."""
        ending, files = status.ending or "lost", {}
        try:
            with tempfile.TemporaryDirectory(prefix="ebmend-bot-") as copy:
                report = job_files.copy_report(folder, Path(copy), self.masker)
                pull = self._own_pull(request, report)
                files = gist_files(report, Path(copy), self.masker)
            # Slurm calls a job out of memory if any process of it was killed, even one that the build got over.
            if ending in ("exited", "out-of-memory") and status.exit_code == report.exit_code:
                return self._of_report(request, report, pull, files, _OUT_OF_MEMORY if ending != "exited" else None)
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
        request: BotRequest,
        folder: Path,
        outcome: str,
        cause: str,
        detail: str = "",
        files: dict[str, str] | None = None,
    ) -> RequestResult:
        """Report that there is no result. `cause` is Markdown, and `detail` may be anyone's text."""
        log = self.masker.data(job_files.whole_lines(folder, LOG_NAME)).decode(errors="replace").replace("\0", "?")
        # What a stopped job wrote of its report may claim a verdict, so only its logs are kept.
        files = {name: text for name, text in (files or {}).items() if name.startswith("tail-")}
        files |= {LOG_NAME: log} if log.strip() else {}
        job = f"Job {code(request.job_id)}" if request.job_id else "The job"
        lines = [f"Test report by @{self.login}", "**NO RESULT**"]
        lines += [f"{job} on {code(request.target)} for commit {request.head} gave no result: {cause}."]
        lines += [f"See {GIST_URL} for the logs." if files else "There is no log."]
        parts = ["\n".join(lines), *([fenced(self.masker.text(detail)[:2000])] if detail else [])]
        if log.strip():
            tail = "\n".join(line[:300] for line in log.splitlines()[-_SHOWN_LINES:])
            parts.append(folded("The end of the job's log", fenced(tail)))
        gist = self._draft(request, "NO RESULT", files) if files else None
        comment = PendingComment(
            marker("bot-report", request=request.name), request.pull, "\n\n".join(parts), request.name, gist
        )
        return RequestResult(outcome, f"no result, as {cause}", comment)

    def _own_pull(self, request: BotRequest, report: Report) -> PullRequestRecord:
        """The request says where the report goes. The report only has to agree."""
        for pull in report.pull_requests:
            if (pull.repo.lower(), pull.number, pull.head_sha) == (
                self.repo.lower(),
                request.pull,
                request.head,
            ):
                return pull
        raise EbmendError("its report is about another repository, pull request or commit")

    def _of_report(
        self, request: BotRequest, report: Report, pull: PullRequestRecord, files: dict[str, str], note: str | None
    ) -> RequestResult:
        mark = comment_marker(report, pull, request=request.name, target=request.target)
        body, verdict = render_comment(report, pull, self.login, GIST_URL, note), verdict_of(report, pull)
        comment = PendingComment(mark, request.pull, body, request.name, self._draft(request, str(verdict), files))
        return RequestResult(verdict.outcome, str(verdict), comment)

    def _draft(self, request: BotRequest, verdict: str, files: dict[str, str]) -> GistDraft:
        title = f"EasyBuild test report for {self.repo}#{request.pull} on {request.target}: {verdict}"
        return GistDraft(request.name, title, files, public=False)
