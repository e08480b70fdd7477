"""From the user's files to a new pull request, or to one more commit on an open one."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ebmend import vcs
from ebmend.config import Settings, cpu_count
from ebmend.eb.info import EasyBuildInfo
from ebmend.errors import EbmendError
from ebmend.github import forks
from ebmend.github.client import GitHub
from ebmend.github.issues import edit_issue
from ebmend.github.pulls import PullRef, PullRequest, read_pull
from ebmend.lint.change import ChangeUnderReview
from ebmend.lint.finding import Finding
from ebmend.lint.run import Linter
from ebmend.lint.selection import RuleSelection
from ebmend.lint.targets import LintFiles, changed_targets
from ebmend.pr_checkout.workspace import Workspace, workspace
from ebmend.progress import Progress
from ebmend.pulls import titles
from ebmend.pulls.layout import ProposedChange, ProposedFiles, place

_BY_A_CHANGED_PATCH = ("wrong-checksum", "missing-patch")
_SIGNATURE = "(created using `ebmend pr new`)"


class PullRequestOptions(NamedTuple):
    """What the user said in place of the defaults."""

    title: str | None = None
    message: str | None = None
    description: str | None = None
    base: str | None = None
    branch: str | None = None
    fork: str | None = None
    draft: bool = False


class PullRequestResult(NamedTuple):
    """What was proposed, and what became of it."""

    action: Literal["opened", "already-open", "updated", "unchanged", "dry-run", "lint-failed"]
    repo: str
    base: str
    fork: str | None
    """None if it has yet to be made."""
    branch: str
    title: str
    message: str
    files: Sequence[ProposedChange]
    findings: Sequence[Finding]
    diff: str
    commit: str | None = None
    number: int | None = None
    url: str | None = None

    def to_json(self) -> dict[str, Any]:
        files, findings = [item.to_json() for item in self.files], [item.to_json() for item in self.findings]
        return self._asdict() | {"files": files, "findings": findings}


@dataclasses.dataclass(frozen=True)
class PullRequestProposer:
    """Places, lints, commits and pushes files, in a checkout of its own."""

    github: GitHub
    eb_info: EasyBuildInfo
    settings: Settings
    selection: RuleSelection
    progress: Progress
    dry_run: bool

    def new(self, repo: str, files: ProposedFiles, options: PullRequestOptions) -> PullRequestResult:
        """Open a pull request. After any fault it can be run again: it takes up the earlier run's branch."""
        github = self.github
        target = forks.read_repository(github, repo)
        fork = forks.find_fork(github, target, options.fork) if github.token or not self.dry_run else None
        base = options.base or target.default_branch
        with workspace(github, self.settings.cache_dir) as work:
            self.progress.notice(f"fetching {base} of {target.name}")
            if not work.start_from(target.clone_url, base):
                raise EbmendError(f"{target.name} has no branch {base}", "name the branch to merge into with --base")
            changes, findings = self._prepare(work, files, target.name)
            if not changes:
                hint = "change a file first, or check --repo and --base"
                raise EbmendError(f"nothing to propose: {base} of {target.name} has these files as they are", hint)
            branch = work.checked_name(options.branch or titles.branch_name(changes))
            title, message = (
                options.title or titles.title_of(changes),
                options.message or titles.commit_message(changes),
            )
            texts = (branch, title, message, changes, findings, work.diff())
            outcome = PullRequestResult(self._stop(findings), target.name, base, fork.name if fork else None, *texts)
            if outcome.action == "lint-failed":
                return outcome
            if fork is None:
                if self.dry_run:
                    return outcome
                self.progress.notice(f"forking {target.name}")
                fork = forks.make_fork(github, target)
                work.wait_for(fork.clone_url)
            pull = forks.find_open_pull(github, target, fork, branch)
            commit = work.tip_of(fork.clone_url, branch)
            if commit and not work.is_staged_in(fork.clone_url, branch):
                raise _taken(fork, branch, pull)
            if self.dry_run:
                return outcome._replace(number=pull.number, url=pull.url) if pull else outcome
            if not commit:
                commit = work.commit(message)
                work.push(fork.clone_url, branch, is_new=True)
        outcome = outcome._replace(action="already-open" if pull else "opened", fork=fork.name, commit=commit)
        if not pull:
            body = "\n\n".join(filter(None, (options.description, _SIGNATURE)))
            try:
                fields = {"base": base, "title": title, "body": body, "draft": options.draft}
                pull = forks.open_pull(github, target, fork, branch, fields)
            except EbmendError as error:
                hint = f"{error.hint}. The branch {branch} is pushed, and the same command goes on from there"
                raise EbmendError(error.message, hint) from error
        return outcome._replace(title=pull.title, number=pull.number, url=pull.url)

    def update(self, ref: PullRef, files: ProposedFiles, options: PullRequestOptions) -> PullRequestResult:
        """Add a commit to an open pull request. The push is never forced."""
        pull = read_pull(self.github, ref)
        if pull.state != "open":
            raise EbmendError(f"{ref} is {pull.state}", "`ebmend pr new` opens another")
        with workspace(self.github, self.settings.cache_dir) as work:
            self.progress.notice(f"fetching {pull.head_ref} of {pull.head_repo or 'a deleted fork'}")
            url = pull.head_clone_url
            if not url or not work.start_from(url, pull.head_ref, parent_url=pull.clone_url):
                raise EbmendError(f"the branch of {ref} is gone", "`ebmend pr new` opens another pull request")
            changes, findings = self._prepare(work, files, pull.repo)
            title, message = options.title or pull.title, options.message or titles.commit_message(changes)
            texts = (pull.head_ref, title, message, changes, findings, work.diff())
            outcome = PullRequestResult(self._stop(findings), pull.repo, pull.base_ref, pull.head_repo, *texts)
            outcome = outcome._replace(number=pull.number, url=pull.url)
            if outcome.action == "lint-failed" or self.dry_run:
                return outcome
            commit = work.commit(message) if changes else work.head
            if changes:
                work.push(url, pull.head_ref, is_new=False)
        if title != pull.title:
            try:
                edit_issue(self.github, pull.repo, pull.number, title=title)
            except EbmendError as error:
                message = f"{'the commit is pushed, but ' * bool(changes)}the title was not changed: {error.message}"
                raise EbmendError(message, error.hint) from error
        return outcome._replace(action="updated" if changes or title != pull.title else "unchanged", commit=commit)

    def _prepare(self, work: Workspace, files: ProposedFiles, repo: str) -> tuple[list[ProposedChange], list[Finding]]:
        changes = place(files, work.folder, self.eb_info, self.settings, self.progress)
        work.stage([change.path for change in changes])
        # As a reviewer would see it: without the user's --robot-paths, and with the other users of each patch.
        settings = dataclasses.replace(self.settings, robot_paths=None, cache_dir=work.scratch)
        paths = [work.folder / change.path for change in changes]
        recipes, patches = changed_targets(paths, self.eb_info, settings)
        selection = self.selection.reviewing(ChangeUnderReview(paths, vcs.committed, repo))
        linter = Linter(self.eb_info, settings, selection, cpu_count(), self.progress)
        findings = linter.lint(LintFiles([path for path in recipes if path.absolute() in paths], patches))
        # Their other faults are not this pull request's.
        others = [path for path in recipes if path.absolute() not in paths]
        findings += (found for found in linter.lint(LintFiles(others, [])) if found.rule in _BY_A_CHANGED_PATCH)
        return changes, [_from_the_top(finding, work.folder) for finding in findings]

    def _stop(self, findings: Sequence[Finding]) -> Literal["lint-failed", "dry-run"]:
        return "lint-failed" if any(finding.severity == "error" for finding in findings) else "dry-run"


def _from_the_top(finding: Finding, top: Path) -> Finding:
    path = Path(os.path.abspath(finding.path))
    return finding._replace(
        path=str(path.relative_to(top)) if path.is_relative_to(top) else finding.path,
        message=finding.message.replace(f"{top}/", ""),
        hint=finding.hint and finding.hint.replace(f"{top}/", ""),
    )


def _taken(fork: forks.GitHubRepository, branch: str, pull: PullRequest | None) -> EbmendError:
    if pull:
        hint = f"`ebmend pr update {pull.number} --repo {pull.repo} ...` adds to it; --branch opens another"
        return EbmendError(f"{pull.ref} is already open from the branch {branch}, with other content", hint)
    return EbmendError(f"{fork.name} already has a branch {branch}, with other content", "name another with --branch")
