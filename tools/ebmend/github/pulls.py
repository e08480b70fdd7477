"""Pull requests: `read_pull(github, parse_pull("123", repo, github.url))`."""

import contextlib
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from ebmend.errors import EbmendError
from ebmend.github.client import GitHub, GitHubError, Json
from ebmend.github.token import web_host

_REPO = r"[A-Za-z0-9][\w-]*/(?!\.\.?(?![\w.-]))[\w.-]+"
_NUMBER = r"([1-9]\d{0,9})"


class NoSuchPullRequestError(GitHubError):
    """The repository has no pull request of that number, as far as the token can see."""


@dataclass(frozen=True, slots=True)
class PullRef:
    """The name of a pull request."""

    repo: str
    number: int

    def __str__(self) -> str:
        return f"{self.repo}#{self.number}"


@dataclass(frozen=True, slots=True)
class PullRequest:
    """A pull request as the API gave it. `head_repo` and `head_clone_url` are None if the fork is gone."""

    repo: str
    number: int
    url: str
    title: str
    author: str | None
    state: str
    """`open`, `closed` or `merged`."""
    clone_url: str
    base_ref: str
    base_sha: str
    head_ref: str
    head_sha: str
    head_repo: str | None
    head_clone_url: str | None
    head_pushed_at: str | None

    @property
    def ref(self) -> PullRef:
        return PullRef(self.repo, self.number)

    @classmethod
    def of(cls, data: Json) -> "PullRequest":
        """Read it from the API's answer."""
        try:
            base, head, fork = data["base"], data["head"], data["head"].get("repo") or {}
            return cls(
                repo=base["repo"]["full_name"],
                number=int(data["number"]),
                url=data["html_url"],
                title=data["title"],
                author=(data.get("user") or {}).get("login"),
                state="merged" if data.get("merged") or data.get("merged_at") else data["state"],
                clone_url=base["repo"]["clone_url"],
                base_ref=base["ref"],
                base_sha=base["sha"],
                head_ref=head["ref"],
                head_sha=head["sha"],
                head_repo=fork.get("full_name"),
                head_clone_url=fork.get("clone_url"),
                head_pushed_at=fork.get("pushed_at"),
            )
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise GitHubError("GitHub's answer is not a pull request", "check GITHUB_API_URL") from error


def parse_pull(text: str, repo: str, api_url: str) -> PullRef:
    """Read `123`, `#123`, `owner/name#123`, or the URL of a pull request on the API's own site."""
    text = text.strip()
    if found := re.fullmatch(rf"(?:({_REPO})?#)?{_NUMBER}", text, re.ASCII):
        return PullRef(found[1] or repo, int(found[2]))
    if found := re.fullmatch(rf"https?://([\w.:-]+)/({_REPO})/pull/{_NUMBER}(?:[/?#].*)?", text, re.ASCII):
        host = found[1].lower().removeprefix("www.")
        if host not in (web_host(api_url), urlsplit(api_url).netloc):
            wanted = "https://api.github.com" if host == "github.com" else f"https://{host}/api/v3"
            raise EbmendError(f"{text} is not on {web_host(api_url)}", f"set GITHUB_API_URL={wanted}")
        return PullRef(found[2], int(found[3]))
    shown = text if re.fullmatch(r"#?\d+@\w*", text) else text.rpartition("@")[2]  # a URL may hold a password
    raise EbmendError(f"not a pull request: {shown or '(empty)'}", "give its number, OWNER/NAME#NUMBER or its URL")


def read_pull(github: GitHub, ref: PullRef) -> PullRequest:
    """Ask GitHub for a pull request."""
    if (data := github.find(f"/repos/{ref.repo}/pulls/{ref.number}")) is None:
        hint = "check the number and --repo; a private repository needs a token with the scope repo"
        raise NoSuchPullRequestError(f"{ref.repo} has no pull request {ref.number}", hint, 404)
    return PullRequest.of(data)


def changed_files(github: GitHub, ref: PullRef) -> set[str]:
    """The paths that a pull request adds, changes or deletes."""
    names = (item.get("filename") for item in github.pages(f"/repos/{ref.repo}/pulls/{ref.number}/files"))
    return {name for name in names if isinstance(name, str)}


def merge_base(github: GitHub, repo: str, base: str, head: str) -> str | None:
    """The commit at which two others parted. None if GitHub does not say, as for some large comparisons."""
    with contextlib.suppress(GitHubError, LookupError, TypeError):
        # Only the first page has the changed files, which are not needed.
        sha = github.get(f"/repos/{repo}/compare/{base}...{head}", per_page=1, page=2)["merge_base_commit"]["sha"]
        return sha if isinstance(sha, str) else None
    return None


def head_committed_at(github: GitHub, pull: PullRequest) -> str | None:
    """The date that the head's committer gave it, in ISO 8601."""
    commit = github.find(f"/repos/{pull.repo}/git/commits/{pull.head_sha}") or {}
    return (commit.get("committer") or {}).get("date")
