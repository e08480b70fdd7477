"""From the names of pull requests to folders with their files.

with contextlib.ExitStack() as stack:               # the folders are kept for as long as it is open
    staged = stage(github, parse_wanted(["123"], repo, github.url), settings.cache_dir, stack)
"""

import contextlib
import functools
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

from ebmend import fs
from ebmend.errors import EbmendError, describe
from ebmend.github.client import GitHub, GitHubError
from ebmend.github.pulls import PullRef, PullRequest, changed_files, merge_base, parse_pull, read_pull
from ebmend.pr_checkout.ancestry import Ancestry
from ebmend.pr_checkout.merge import folders_of, merge
from ebmend.pr_checkout.mirror import GitChange, GitListing, Mirror, changes_between, home_of, working_on
from ebmend.pr_checkout.remote import RemoteError, is_sha
from ebmend.pr_checkout.trees import obtain_tree
from ebmend.report.model import PullRequestRecord

_LINT_SETTINGS = ".ebmend.toml"
_IGNORE = re.compile(rb"^.*ebmend: *ignore.*$", re.M)
_MOST_SEARCHED = 256 * fs.MIB
_PINNED = re.compile(r"(.+)@([0-9a-f]{7,40})")

PullRequestKind = Literal["recipes", "easyblocks"]
TreeChoice = Literal["merge", "head", "base"]


class WantedPullRequest(NamedTuple):
    """A pull request to stage."""

    ref: PullRef
    head: str | None = None
    """The commit to take, wherever the head is now."""
    kind: PullRequestKind = "recipes"


@dataclass(frozen=True, slots=True)
class StagedPullRequest:
    """A pull request whose files are in `folder`."""

    pull: PullRequest
    kind: PullRequestKind
    head_sha: str
    base_sha: str
    files: Sequence[str]
    """What it adds, changes or deletes, from the top of the repository."""
    tree: TreeChoice = "merge"
    reason: str | None = None
    """Why the tree is not the merge."""
    warnings: Sequence[str] = ()
    folder: Path = Path()
    earlier: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The recipes that it edits, as they were before, decoded as Latin-1."""

    @property
    def paths(self) -> list[Path]:
        return [self.folder / name for name in self.files if fs.stays_inside(name)]

    def record(self) -> PullRequestRecord:
        """What a report says of it."""
        return PullRequestRecord(
            number=self.pull.number,
            repo=self.pull.repo,
            url=self.pull.url,
            state=self.pull.state,
            base_ref=self.pull.base_ref,
            head_sha=self.head_sha,
            base_sha=self.base_sha,
            tree=self.tree,
            reason=self.reason,
            kind=self.kind,
            folder=str(self.folder),
            files=tuple(self.files),
            deleted=tuple(name for name in self.files if not os.path.lexists(self.folder / name)),
            warnings=tuple(self.warnings),
        )


def parse_wanted(
    texts: Iterable[str], repo: str, api_url: str, kind: PullRequestKind = "recipes"
) -> list[WantedPullRequest]:
    """Read the names of pull requests. Each text is a list with commas, and `@COMMIT` after an item pins its head."""
    found: dict[PullRef, WantedPullRequest] = {}
    for item in (item.strip() for text in texts for item in text.strip(",").split(",")):
        pinned = _PINNED.fullmatch(item)
        ref = parse_pull(pinned[1] if pinned else item, repo, api_url)
        wanted = WantedPullRequest(ref, pinned[2] if pinned else None, kind)
        if found.setdefault(PullRef(ref.repo.lower(), ref.number), wanted).head != wanted.head:
            raise EbmendError(f"{ref} is named twice, with different commits", "name it once")
    return list(found.values())


def stage(
    github: GitHub, wanted: Sequence[WantedPullRequest], cache_dir: Path, stack: contextlib.ExitStack
) -> list[StagedPullRequest]:
    """Fetch the pull requests. Those with one target are merged into one tree, so each can use the others' files."""
    groups: dict[tuple[str, str], list[tuple[WantedPullRequest, PullRequest]]] = {}
    for item in wanted:
        github.progress.status(f"fetching {item.ref}")
        pull = read_pull(github, item.ref)
        texts = pull.clone_url, pull.base_ref, pull.repo, pull.url
        if not (is_sha(pull.head_sha) and is_sha(pull.base_sha) and all(map(_is_text, texts))):
            raise GitHubError(f"GitHub's answer on {item.ref} names no commits to fetch", "check GITHUB_API_URL")
        groups.setdefault((pull.clone_url, pull.base_ref), []).append((item, pull))
    staged: dict[WantedPullRequest, StagedPullRequest] = {}
    for (url, _), group in groups.items():
        home = home_of(url, cache_dir)
        mirror, ancestry = Mirror(home, url, github), Ancestry(home, url, github)
        job = functools.partial(_Stager(github, mirror, ancestry, home / "trees", stack).stage, group)
        try:
            with fs.file_lock(home / "lock"):
                staged.update(zip((item for item, _ in group), working_on([mirror, ancestry], job), strict=True))
        except OSError as error:
            hint = "check the permissions and the free space, or set EBMEND_CACHE_DIR"
            raise EbmendError(f"cannot store the pull request: {describe(error)}", hint) from error
    return [staged[item] for item in wanted]


def _is_text(value: object) -> bool:
    return isinstance(value, str) and value.isprintable() and bool(value)


def _some(names: Sequence[str]) -> str:
    first = os.path.basename(names[0])
    return first if len(names) == 1 else f"{first} and {len(names) - 1} more"


def _following(staged: StagedPullRequest, moved: dict[str, str]) -> StagedPullRequest:
    told = [f"its change to {old} is now in {new}, where that file has moved" for old, new in moved.items()]
    files = sorted(moved.get(name, name) for name in staged.files)
    return replace(staged, files=files, warnings=[*staged.warnings, *told])


class _Stager(NamedTuple):
    github: GitHub
    mirror: Mirror
    ancestry: Ancestry
    trees: Path
    stack: contextlib.ExitStack

    def stage(self, group: Sequence[tuple[WantedPullRequest, PullRequest]]) -> list[StagedPullRequest]:
        mirror, first = self.mirror, group[0][1]
        tip = mirror.tip_of(mirror.url, first.base_ref)
        mirror.obtain(tip or first.base_sha)
        together = target = mirror.listing(tip or first.base_sha)
        results: list[StagedPullRequest] = []
        for wanted, pull in group:
            head, warnings = self._head(wanted, pull)
            files = mirror.listing(head)
            start, changes = self._changes(pull, head, files, tip)
            warnings += self._hidden_findings(changes) if wanted.kind == "recipes" else []
            result = StagedPullRequest(
                pull,
                wanted.kind,
                head,
                tip or first.base_sha,
                sorted(changes),
                warnings=warnings,
                earlier=self._earlier(changes),
            )
            if not tip:
                result = replace(result, tree="head", reason=f"the branch {pull.base_ref} is gone")
            elif pull.state == "merged" and head != pull.head_sha:
                result = replace(result, tree="head", reason="another commit was merged")
            elif pull.state == "merged":
                if gone := [name for name, change in changes.items() if change.new and name not in target]:
                    result = replace(result, tree="head", reason=f"{pull.base_ref} no longer has {_some(gone)}")
                else:
                    result = replace(result, tree="base", reason="it is merged already")
            elif not (merged := merge(mirror, start, together, files)).conflicts:
                together, result = merged.listing, _following(result, merged.moved)
            elif conflicts := (merged if together is target else merge(mirror, start, target, files)).conflicts:
                result = replace(result, tree="head", reason=f"it conflicts with {pull.base_ref} in {_some(conflicts)}")
            else:
                others = [other for other in results if other.tree == "merge"]
                rival = next((other for other in others if set(other.files) & set(merged.conflicts)), others[-1])
                message = f"{pull.ref} conflicts with {rival.pull.ref} in {_some(merged.conflicts)}"
                raise EbmendError(message, "take them one at a time")
            results.append(result)
        return [*self._written(results, together, target)]

    def _written(
        self, results: Sequence[StagedPullRequest], together: GitListing, target: GitListing
    ) -> Iterator[StagedPullRequest]:
        """Every tree gets the target branch's lint settings, so that a pull request cannot excuse itself."""
        settings = {name: entry for name, entry in target.items() if _is_lint_settings(name)}
        trees = {}
        for result in results:
            alone = result.head_sha if result.tree == "head" else None
            if alone not in trees:
                listing = self.mirror.listing(alone) if alone else together
                listing = {name: entry for name, entry in listing.items() if not _is_lint_settings(name)}
                folders = folders_of(listing)  # one may be absent from an old head, or be a file there
                listing |= {name: entry for name, entry in settings.items() if os.path.dirname(name) in folders}
                trees[alone] = obtain_tree(self.mirror, listing, self.trees, self.stack)
            folder, left_out = trees[alone]
            lost = [f"{name} is left out: {left_out[name]}" for name in result.files if name in left_out]
            yield replace(result, folder=folder, warnings=[*result.warnings, *lost])

    def _head(self, wanted: WantedPullRequest, pull: PullRequest) -> tuple[str, list[str]]:
        """Fetch the head by its commit, so that a push in the meantime changes nothing."""
        head = pull.head_sha if pull.head_sha.startswith(wanted.head or "") else str(wanted.head)
        if not is_sha(head):
            hint = "give all 40 digits to take the earlier commit, or leave it out to take the new one"
            raise EbmendError(f"the head of {pull.ref} is {pull.head_sha[:12]}, not {head}", hint)
        try:
            self.mirror.obtain(head)
        except RemoteError as error:
            now = self.mirror.obtain_head(pull.number)
            if now != head and wanted.head:
                hint = "a force-push may have dropped it; leave the commit out to take the new head"
                raise RemoteError(f"commit {head[:12]} of {pull.ref} cannot be fetched", hint) from error
            return now, [f"its head has just moved from {head[:12]} to {now[:12]}"] * (now != head)
        return head, [f"its head is now {pull.head_sha[:12]}"] * (head != pull.head_sha)

    def _changes(
        self, pull: PullRequest, head: str, files: GitListing, tip: str | None
    ) -> tuple[GitListing, dict[str, GitChange]]:
        """The files that the pull request started from, and what it did to them."""
        # Once it is closed, the branch as it was then is much nearer than its tip, and does not hold the head.
        base = tip if tip and pull.state == "open" else pull.base_sha
        ask = functools.partial(self._merge_base, pull.repo)
        fork = self.ancestry.fork_point(base, head, ask)
        if fork == head and (before := self.ancestry.before_merge(base, head)):
            fork = self.ancestry.fork_point(before, head, ask)
        if fork and fork != head:
            self.mirror.obtain(fork)
            return (start := self.mirror.listing(fork)), changes_between(start, files)
        if not fork:
            hint = f"its author must start the branch from {pull.base_ref}"
            raise EbmendError(f"{pull.ref} has no history in common with {pull.base_ref}", hint)
        # After a fast-forward only GitHub knows where the pull request began.
        names = changed_files(self.github, pull.ref)
        return files, {name: GitChange(entry, entry) for name, entry in files.items() if name in names}

    def _merge_base(self, repo: str, base: str, head: str) -> str | None:
        sha = merge_base(self.github, repo, base, head)
        return sha if sha and is_sha(sha) else None

    def _earlier(self, changes: dict[str, GitChange]) -> dict[str, str]:
        edited = {
            name: old for name, (old, new) in changes.items() if old and new and old.is_file and name.endswith(".eb")
        }
        sizes = self.mirror.sizes(edited) if edited else {}
        if not sizes or sum(sizes.values()) > 16 * fs.MIB:
            return {}
        return {name: content.decode("latin-1") for name, content in self.mirror.contents(edited, sizes)}

    def _hidden_findings(self, changes: dict[str, GitChange]) -> list[str]:
        warnings = [
            f"its change to {name} is not used: the target branch's lint settings count"
            for name in changes
            if _is_lint_settings(name)
        ]
        blobs = {entry.sha: entry for pair in changes.values() for entry in pair if entry and entry.is_file}
        sizes = {sha: size for sha, size in self.mirror.sizes(blobs).items() if size < 16 * fs.MIB}
        if sum(sizes.values()) > _MOST_SEARCHED:
            return [*warnings, "it changes too much to be searched for `ebmend: ignore` comments"]
        contents = self.mirror.contents(blobs, sizes)
        comments = {sha: set(_IGNORE.findall(content)) for sha, content in contents if b"ebmend:" in content}
        for name, (old, new) in changes.items():
            if new and comments.get(new.sha, set()) - comments.get(old.sha if old else "", set()):
                warnings.append(f"it adds an `ebmend: ignore` comment to {name}, which may hide findings")
        return warnings


def _is_lint_settings(name: str) -> bool:
    return _LINT_SETTINGS in name.lower().split("/")
