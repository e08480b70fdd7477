"""The fork that a pull request comes from, and the requests that open one."""

from typing import NamedTuple

from ebmend.github.client import GitHub, GitHubError, Json
from ebmend.github.pulls import PullRequest


class GitHubRepository(NamedTuple):
    """A repository as the API gave it."""

    name: str
    """With its owner."""
    clone_url: str
    default_branch: str
    ancestors: tuple[str, ...]
    """What it is a fork of, in lower case."""

    @property
    def owner(self) -> str:
        return self.name.partition("/")[0]

    @classmethod
    def of(cls, data: Json) -> "GitHubRepository":
        """Read it from the API's answer."""
        try:
            ancestors = tuple(data[key]["full_name"].lower() for key in ("parent", "source") if data.get(key))
            return cls(data["full_name"], data["clone_url"], data["default_branch"], ancestors)
        except (KeyError, TypeError, AttributeError) as error:
            raise GitHubError("GitHub's answer is not a repository", "check GITHUB_API_URL") from error


def read_repository(github: GitHub, name: str) -> GitHubRepository:
    """Ask GitHub for a repository, by `owner/name`."""
    if (data := github.find(f"/repos/{name}")) is None:
        raise GitHubError(f"there is no repository {name}", "check its name, and that the token may read it", 404)
    return GitHubRepository.of(data)


def _is_related(fork: GitHubRepository, target: GitHubRepository) -> bool:
    return bool({fork.name.lower(), *fork.ancestors} & {target.name.lower(), *target.ancestors})


def find_fork(github: GitHub, target: GitHubRepository, named: str | None = None) -> GitHubRepository | None:
    """Find the repository to push to. The owner of `target` cannot fork it, and so uses `target` itself."""
    if named:
        if not _is_related(fork := read_repository(github, named), target):
            raise GitHubError(f"{named} is not a fork of {target.name}", "correct --fork, or leave it out")
        return fork
    data = github.find(f"/repos/{github.user.login}/{target.name.partition('/')[2]}")
    return fork if data and _is_related(fork := GitHubRepository.of(data), target) else None


def make_fork(github: GitHub, target: GitHubRepository) -> GitHubRepository:
    """Fork the repository. If there is a fork already, under any name, GitHub answers with that."""
    try:
        return GitHubRepository.of(github.create(f"/repos/{target.name}/forks", {}, find=lambda: None))
    except GitHubError as error:
        if error.status != 404:
            raise
        hint = "check that the token has the scope public_repo, or make a fork yourself and name it with --fork"
        raise GitHubError(f"{target.name} could not be forked: {error.message}", hint, error.status) from error


def _open_from(github: GitHub, target: GitHubRepository, fork: GitHubRepository, branch: str) -> Json | None:
    listed = github.pages(f"/repos/{target.name}/pulls", state="open", head=f"{fork.owner}:{branch}")
    # GitHub ignores a filter that it does not understand.
    return next(
        (p for p in listed if ((pull := PullRequest.of(p)).head_repo, pull.head_ref) == (fork.name, branch)), None
    )


def find_open_pull(github: GitHub, target: GitHubRepository, fork: GitHubRepository, branch: str) -> PullRequest | None:
    """Return the pull request that is open from this branch, if there is one."""
    found = _open_from(github, target, fork, branch)
    return PullRequest.of(found) if found else None


def open_pull(
    github: GitHub, target: GitHubRepository, fork: GitHubRepository, branch: str, fields: Json
) -> PullRequest:
    """Open a pull request, but never a second one from the same branch."""

    def find() -> Json | None:
        return _open_from(github, target, fork, branch)

    try:
        body = {"head": f"{fork.owner}:{branch}", **fields}
        if fork.owner == target.owner and fork.name != target.name:  # the owner's name alone would mean the target
            body["head_repo"] = fork.name
        return PullRequest.of(github.create(f"/repos/{target.name}/pulls", body, find=find))
    except GitHubError as error:
        if error.status == 422 and (found := find()):  # a request whose reply was lost has landed late
            return PullRequest.of(found)
        raise
