"""The issues of a repository: listing, filing and editing them."""

from collections.abc import Callable
from typing import NamedTuple

from ebmend.github.client import Account, GitHub, GitHubError, Json

_TRUSTED = ("OWNER", "MEMBER", "COLLABORATOR")


class Issue(NamedTuple):
    """An issue as the API gave it."""

    number: int
    url: str
    title: str
    body: str
    author: Account
    is_by_colleague: bool
    """Whether its author owns the repository, collaborates on it, or is a member of its organisation."""
    closed: str | None
    """When, in ISO 8601. None while it is open."""

    @classmethod
    def of(cls, data: Json) -> "Issue":
        """Read it from the API's answer."""
        author, is_trusted = Account.of(data.get("user")), data.get("author_association") in _TRUSTED
        closed = None if data["state"] == "open" else data.get("closed_at") or data["updated_at"]
        return cls(data["number"], data["html_url"], data["title"], data.get("body") or "", author, is_trusted, closed)


def require_issues(github: GitHub, repo: str) -> None:
    """Raise unless the repository exists, and takes issues."""
    found = github.find(f"/repos/{repo}")
    if found is None:
        raise GitHubError(f"there is no repository {repo}", "check --repo, and that the token may read it", 404)
    if found.get("has_issues") is False:
        raise GitHubError(f"{repo} has its issues turned off", "turn them on in its settings, or use another --repo")


def list_issues(github: GitHub, repo: str, **query: str) -> list[Issue]:
    """The issues that fit the API's `query`, without the pull requests."""
    # Not the search API, whose index lags behind. An issue filed meanwhile can put one on two pages.
    listed = {item["number"]: item for item in github.pages(f"/repos/{repo}/issues", **query)}
    return [Issue.of(item) for item in listed.values() if "pull_request" not in item]


def file_issue(github: GitHub, repo: str, title: str, body: str, *, find: Callable[[], Issue | None]) -> Issue:
    """Open an issue. After a lost reply, `find` looks for it."""
    made = github.create(f"/repos/{repo}/issues", {"title": title, "body": body}, find=find)
    return made if isinstance(made, Issue) else Issue.of(made)


def edit_issue(github: GitHub, repo: str, number: int, **fields: str) -> None:
    """Change these fields of an issue or a pull request, such as its `title` or `state`."""
    github.patch(f"/repos/{repo}/issues/{number}", fields)
