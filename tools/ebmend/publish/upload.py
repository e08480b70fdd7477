"""Send a saved report to GitHub: one gist, then a comment on each of its pull requests.

Every step first asks GitHub what is there, so an upload can be repeated from any point and adds nothing twice.
"""

import contextlib
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from ebmend import fs
from ebmend.errors import EbmendError, describe
from ebmend.github.client import GitHub, GitHubError
from ebmend.github.comments import PostedComment, can_comment, has_marker, marked, own_comments, put_comment
from ebmend.github.gists import Gist, GistDraft, put_gist
from ebmend.github.pulls import PullRef, parse_pull, read_pull
from ebmend.github.token import HOW_TO_GET_ONE, OUTSIDER_HINT
from ebmend.masking import Masker
from ebmend.publish.comment import CommentStamp, comment_marker, own_builds, read_stamp, render_comment
from ebmend.publish.gist import gist_files
from ebmend.publish.upload_state import GistLink, UploadState, load_state
from ebmend.report.files import is_being_written, load_report
from ebmend.report.model import PullRequestRecord, Report
from ebmend.report.verdict import verdict_of
from ebmend.views import words

_CLOCK_SKEW = timedelta(days=1)


class CommentDestination(NamedTuple):
    """A pull request that gets a comment."""

    ref: PullRef
    pull: PullRequestRecord


@dataclass(frozen=True, slots=True)
class UploadPlan:
    """What would be sent. `gist` is None if that is nothing."""

    folder: Path
    report: Report
    gist: GistDraft | None
    targets: list[CommentDestination]
    notes: list[str]

    def comment(self, target: CommentDestination, login: str, gist_url: str) -> str:
        """The whole text of the comment for one pull request."""
        return marked(
            render_comment(self.report, target.pull, login, gist_url), comment_marker(self.report, target.pull)
        )


class UploadResult(NamedTuple):
    """The gist and the comments, as GitHub has them now."""

    gist: Gist | None
    comments: dict[PullRef, PostedComment]


def try_token(github: GitHub, *, to_comment: bool, pulls: Sequence[PullRef] = ()) -> None:
    """Fail now for a token that an upload would fail for. One that does not list its scopes is tried on `pulls`."""
    if github.is_installation:
        message = "the token is that of GitHub Actions or of an app's installation, and those cannot create gists"
        raise GitHubError(message, HOW_TO_GET_ONE)
    the_token = f"the token from {github.token.source if github.token else 'nowhere'}"
    if (scopes := github.scopes) is not None:
        missing = [] if "gist" in scopes else ["gist"]
        missing += ["public_repo"] if to_comment and not scopes & {"public_repo", "repo"} else []
        if missing:
            raise GitHubError(f"{the_token} lacks the scope {' and '.join(missing)}", HOW_TO_GET_ONE)
        return
    if github.is_forbidden("/gists", {"files": {}}):
        raise GitHubError(f"{the_token} may not create gists", f"let it write gists, or {HOW_TO_GET_ONE}")
    for ref in pulls:
        if not can_comment(github, ref):
            raise GitHubError(f"{the_token} may not comment on {ref}", f"check the number; {OUTSIDER_HINT}")


def masker_for(github: GitHub) -> Masker:
    """A masker that also knows the client's token, which may be in no variable."""
    return Masker({**os.environ, "EBMEND_TOKEN": github.token.value} if github.token else os.environ)


def plan_upload(path: Path, github: GitHub, *, repo: str, public: bool = False) -> UploadPlan:
    """Prepare an upload, and send nothing. `repo` is for a report that names no repository."""
    masker = masker_for(github)
    report, folder = load_report(path, masker)
    if is_being_written(folder):
        raise EbmendError(f"a build is still writing to {folder}", "upload the report when it has ended")
    if report.status == "nothing-built":
        return UploadPlan(
            folder, report, None, [], ["nothing was built, so nothing is posted; `-- --rebuild` builds again"]
        )

    pulls = report.pull_requests
    if not pulls and report.pull_request:  # an old report does not name the repository
        pulls = (PullRequestRecord(repo=repo, **vars(report.pull_request)),)
    targets, notes = [], []
    for ref, pull in {parse_pull(f"{pull.repo}#{pull.number}", repo, github.url): pull for pull in pulls}.items():
        if _was_left_out(report, pull):
            notes.append(f"none of the recipes of {ref} was built, so it gets no comment")
        else:
            targets.append(CommentDestination(ref, pull))
    subject = ", ".join(str(target.ref) for target in targets) or next((b.recipe for b in report.builds), "")
    title = f"EasyBuild test report for {subject[:120]} on {report.host.name[:64]}: {words.verdict(report)}"
    draft = GistDraft(_key(report), " ".join(title.split()), gist_files(report, folder, masker), public)
    return UploadPlan(folder, report, draft, targets, notes)


def _was_left_out(report: Report, pull: PullRequestRecord) -> bool:
    """Whether the success is only that of another pull request's recipes."""
    own = own_builds(report, pull)
    return bool(own) and all(build.status == "nothing-built" for build in own)


def _key(report: Report) -> str:
    """Nothing that triage or masking can change is in it."""
    builds = [[build.status, build.seconds, build.sha256] for build in report.builds]
    host = [report.host.name, report.host.os]
    return fs.key_of(json.dumps([host, report.started, report.seconds, builds]))[:20]


def upload(plan: UploadPlan, github: GitHub, cache_dir: Path) -> UploadResult:
    """Send the gist and the comments of a plan."""
    if not plan.gist:
        return UploadResult(None, {})
    with fs.file_lock(cache_dir / "uploads" / f"{plan.gist.key}.lock"):
        state = load_state(plan.folder, plan.gist.key, github.url)
        if github.is_installation or github.scopes is not None:  # any other is tried by the upload itself
            try_token(github, to_comment=bool(plan.targets))
        for target in plan.targets:
            _check_pull(github, target)
        not_before = max(_time(plan.report.started), datetime(2000, 1, 1, tzinfo=UTC)) - _CLOCK_SKEW
        gist = put_gist(github, plan.gist, known_id=state.gist_id, not_before=not_before)
        if gist.public != plan.gist.public:
            github.progress.warning(f"the gist is already {'public' if gist.public else 'secret'}, and stays so")
        with _saving(state, plan.folder, github):
            state.gist = GistLink(gist.id, gist.url)
            return UploadResult(gist, _comment_on_each(plan, github, gist, state))


def _check_pull(github: GitHub, target: CommentDestination) -> None:
    """The same name and number on another GitHub is somebody else's pull request."""
    found = read_pull(github, target.ref)
    built, here = (url.lower().split("/")[2:3] for url in (target.pull.url or found.url, found.url))
    if built != here:
        message = f"the report is about {target.pull.url}, but GITHUB_API_URL leads to {found.url}"
        raise EbmendError(message, "set GITHUB_API_URL as it was for the build")
    if found.head_sha != target.pull.head_sha:
        github.progress.warning(
            f"{target.ref} has changed since the build; the comment names the commit that was built"
        )


@contextlib.contextmanager
def _saving(state: UploadState, folder: Path, github: GitHub) -> Iterator[None]:
    try:
        yield
    finally:
        try:
            state.save(folder)
        except OSError as error:
            github.progress.warning(f"the links could not be saved with the report: {describe(error)}")


def _comment_on_each(plan: UploadPlan, github: GitHub, gist: Gist, state: UploadState) -> dict[PullRef, PostedComment]:
    """A pull request that is locked does not cost the others their comment."""
    posted, refusals = {}, []
    for ref, pull in plan.targets:
        try:
            posted[ref] = _post_report(github, ref, plan.report, pull, gist.url)
            state.comments[ref] = posted[ref].url
        except GitHubError as error:
            refusals.append(error)
    if refusals:
        raise GitHubError("\n".join(error.message for error in refusals), refusals[0].hint, refusals[0].status)
    return posted


def _post_report(github: GitHub, ref: PullRef, report: Report, pull: PullRequestRecord, gist_url: str) -> PostedComment:
    """Edit the comment of an earlier run if the verdict is the same, and else post a new one after all others."""

    def marker_for(turn: int) -> str:
        return comment_marker(report, pull, **({"turn": str(turn)} if turn > 1 else {}))

    def is_earlier_run(body: str) -> bool:
        return (stamp := read_stamp(body)) is not None and has_marker(body, marker_for(stamp.turn))

    own = own_comments(github, ref, is_earlier_run)
    earlier = [(comment, stamp) for comment in own if (stamp := read_stamp(comment.body))]
    turn = 1
    if earlier:
        comment, stamp = max(earlier, key=lambda pair: pair[1].turn)
        if _says_more(stamp, report):
            return PostedComment(comment.id, comment.url, "kept")
        turn = stamp.turn + (stamp.status != verdict_of(report, pull).outcome)
    return put_comment(github, ref, marker_for(turn), render_comment(report, pull, github.user.login, gist_url))


def _says_more(stamp: CommentStamp, report: Report) -> bool:
    """Neither a late upload of an earlier run nor a run that was cut short replaces a result."""
    if (stamp.status == "interrupted") != (report.status == "interrupted"):
        return stamp.status != "interrupted"
    try:
        return _time(stamp.started) > _time(report.started)
    except ValueError:
        return False


def _time(text: str) -> datetime:
    time = datetime.fromisoformat(text)
    return time if time.tzinfo else time.replace(tzinfo=UTC)
