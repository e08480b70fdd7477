"""GitHub's REST API.

    github = GitHub.connect(progress=progress)          # GITHUB_API_URL, and a token if there is one
    github.user                                         # an Account; fails without a good token
    github.get("/repos/o/r")                            # `find` gives None instead of failing on a 404
    github.pages("/repos/o/r/issues", state="all")      # every item of every page
    github.patch("/repos/o/r/issues/1", {"state": "closed"})
    github.create("/repos/o/r/issues", body, find=look_for_it)

`pulls`, `comments` and `issues` build on it. Everything but a POST is retried. A POST is sent again only if GitHub
turned it away, or if `find` shows that it had no effect.
"""

import functools
import json
import math
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import urlencode, urljoin, urlsplit

from ebmend import net
from ebmend.errors import EbmendError
from ebmend.github.token import HOW_TO_GET_ONE, OUTSIDER_HINT, GitHubToken, api_url, find_token
from ebmend.progress import SILENT, Progress

_Found = TypeVar("_Found")
Json = dict[str, Any]

_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_MOST_REDIRECTS = 5
_MOST_REMEMBERED = 200
_MOST_PAGES = 1000
_NOT_FOR_APPS = "not accessible by integration"
_TRY_LATER = "check GITHUB_API_URL and the proxy settings, or try again later"


class GitHubError(EbmendError):
    """A request that failed. `status` is 0 if there was no answer. The message never holds the token."""

    def __init__(self, message: str, hint: str | None = None, status: int = 0) -> None:
        super().__init__(message, hint)
        self.status = status


class UncertainError(GitHubError):
    """A POST whose reply was lost, and which may have had its effect."""


class RateLimitError(GitHubError):
    """GitHub wants a longer wait than the caller allows."""


@dataclass(frozen=True, slots=True)
class Account:
    """A user or an app on GitHub. Its id is for good, while a login can change hands."""

    id: int | None = None
    """None for the author of something whose account has been deleted."""
    login: str = "ghost"
    is_app: bool = False

    @classmethod
    def of(cls, data: Json | None) -> "Account":
        """Read it from the API's answer."""
        return cls(data.get("id"), str(data.get("login") or "ghost"), data.get("type") == "Bot") if data else cls()


@dataclass(frozen=True, slots=True)
class ApiResponse:
    """The parsed body and the headers of an answer."""

    data: Any
    headers: Mapping[str, str]
    """With names in lower case."""


@dataclass
class GitHub:
    """A client for one API and one token. It retries, waits for rate limits and remembers ETags."""

    url: str
    token: GitHubToken | None = None
    progress: Progress = SILENT
    attempts: int = 4
    backoff: float = 0.5
    longest_wait: float = 900
    """The longest wait for a rate limit, in seconds. One that needs more is an error."""
    write_pause: float = 1
    """The seconds between two writes. GitHub asks for one."""
    sleep: Callable[[float], None] = time.sleep
    http: net.HttpClient = field(default_factory=net.HttpClient)
    _remembered: dict[str, ApiResponse] = field(default_factory=dict, repr=False)
    _last_write: float = field(default=-math.inf, repr=False)

    @classmethod
    def connect(cls, *, progress: Progress = SILENT) -> "GitHub":
        """The API that the environment names. Nothing is sent yet."""
        url = api_url()
        pause = os.environ.get("EBMEND_GITHUB_PAUSE") or "1"
        if not re.fullmatch(r"[0-9]{1,3}(\.[0-9]+)?", pause):
            raise EbmendError(f"EBMEND_GITHUB_PAUSE is {pause[:20]!r}", "set it to a number of seconds, or unset it")
        return cls(url, find_token(url), progress, write_pause=float(pause))

    @functools.cached_property
    def _identity(self) -> ApiResponse | None:
        if not self.token:
            raise GitHubError("no GitHub token was found", HOW_TO_GET_ONE)
        try:
            reply = self.request("GET", "/user")
        except GitHubError as error:
            if error.status == 403 and _NOT_FOR_APPS in error.message:
                return None
            raise
        if not isinstance(reply.data, dict) or not {"login", "id"} <= reply.data.keys():
            raise self._not_github("/user")
        return reply

    @property
    def is_installation(self) -> bool:
        """Whether the token is that of GitHub Actions or of an app's installation. Asking tries the token."""
        return self._identity is None

    @property
    def user(self) -> Account:
        """The token's user. Asking for it tries the token."""
        if not self._identity:
            raise GitHubError(
                "this needs a user's token, and not that of GitHub Actions or an app", HOW_TO_GET_ONE, 403
            )
        return Account.of(self._identity.data)

    @property
    def scopes(self) -> set[str] | None:
        """The token's scopes. Only classic tokens tell them: for other kinds the header is absent or blank."""
        listed = self._identity.headers.get("x-oauth-scopes", "") if self._identity else ""
        return set(listed.replace(",", " ").split()) or None

    def is_me(self, author: Account) -> bool:
        """Say whether this author is the token's user.

        An installation cannot ask who it is. It takes an app's writing for its own, which no stranger can pose as.
        """
        return author.is_app if self.is_installation else author.id == self.user.id

    def is_forbidden(self, path: str, invalid_body: Json) -> bool:
        """Say whether GitHub refuses the token a POST, by sending one that can have no effect."""
        try:
            self.request("POST", path, invalid_body)
        except RateLimitError:
            raise
        except GitHubError as error:
            return error.status in (403, 404)
        return False

    def get(self, path: str, **query: str | int) -> Json:
        """Read one object."""
        return self._object("GET", f"{path}?{urlencode(query)}" if query else path)

    def find(self, path: str, **query: str | int) -> Json | None:
        """Read one object, or return None if it does not exist."""
        try:
            return self.get(path, **query)
        except GitHubError as error:
            if error.status != 404:
                raise
            return None

    def pages(self, path: str, **query: str | int) -> Iterator[Json]:
        """Yield the items of every page of a list."""
        url, seen = f"{self.url}{path}?{urlencode({'per_page': 100, **query})}", set[str]()
        while url and url not in seen:
            if len(seen) == _MOST_PAGES:
                raise GitHubError(f"{self.url}{path}: the list has more than {_MOST_PAGES:,} pages", "ask for less")
            seen.add(url)
            reply = self.request("GET", url)
            if not isinstance(reply.data, list) or not all(isinstance(item, dict) for item in reply.data):
                raise self._not_github(path)
            yield from reply.data
            following = re.search(r'<([^>]+)>;\s*rel="next"', reply.headers.get("link", ""))
            url = urljoin(url, following[1]) if following else ""

    def remember(self, path: str, etag: str, data: Any) -> None:
        """Make the next GET conditional on an ETag from an earlier process. If it still holds, the answer is `data`."""
        self._remembered[self.url + path] = ApiResponse(data, {"etag": etag})

    def patch(self, path: str, body: Json) -> Json:
        """Change an object, and return it."""
        return self._object("PATCH", path, body)

    def delete(self, path: str) -> None:
        """Delete it, unless it is gone."""
        try:
            self.request("DELETE", path)
        except GitHubError as error:
            if error.status != 404:
                raise

    def create(self, path: str, body: Json, *, find: Callable[[], _Found | None]) -> Json | _Found:
        """POST once. After a lost reply `find` looks for the result, and only if there is none is it sent again."""
        for attempt in range(1, self.attempts + 1):
            try:
                return self._object("POST", path, body)
            except UncertainError:
                self.sleep(self.backoff * 2 ** (attempt - 1))
                if found := find():
                    return found
                if attempt == self.attempts:
                    raise
        raise ValueError("a client needs at least one attempt")

    def request(self, method: str, path: str, body: Json | None = None) -> ApiResponse:
        """One call, with its retries and waits. `path` may be a whole URL."""
        url = path if "://" in path.partition("?")[0] else self.url + path
        what = f"{method} {net.without_password(url).partition('?')[0]}"
        for attempt in range(1, self.attempts + 1):
            wait = self.backoff * 2 ** (attempt - 1)
            if method != "GET":
                self._pace()
            try:
                status, reply = self._exchange(method, url, body)
            except net.NoAnswerError as error:
                failure, may_have_acted = GitHubError(f"{what}: {error}", _TRY_LATER), error.sent
            else:
                if 200 <= status < 300:
                    return reply
                failure, may_have_acted = self._refusal(what, status, reply), status >= 500 or status == 408
                if (limited := _rate_limit_wait(status, reply, attempt)) is not None:
                    failure = self._rate_limited(what, status, wait := limited)
                    if wait > self.longest_wait:
                        raise failure
                    if wait >= 1 and attempt < self.attempts:
                        self.progress.notice(f"rate limited by GitHub: waiting {wait:.0f} s")
                elif not may_have_acted and not _may_be_spam_guard(status, reply):
                    raise failure
            if method == "POST" and may_have_acted:
                raise UncertainError(failure.message, failure.hint, failure.status)
            if attempt == self.attempts:
                raise failure
            self.sleep(wait)
        raise ValueError("a client needs at least one attempt")

    def _pace(self) -> None:
        if (wait := self._last_write + self.write_pause - time.monotonic()) > 0:
            self.sleep(wait)
        self._last_write = time.monotonic()

    def _object(self, method: str, path: str, body: Json | None = None) -> Json:
        data = self.request(method, path, body).data
        if not isinstance(data, dict):
            raise self._not_github(path)
        return data

    def _is_home(self, url: str) -> bool:
        return urlsplit(url.lower())[:2] == urlsplit(self.url.lower())[:2]

    def _exchange(self, method: str, url: str, body: Json | None) -> tuple[int, ApiResponse]:
        known = self._remembered.get(url) if method == "GET" else None
        payload = None if body is None else _encoded(body)
        target = url
        for _ in range(_MOST_REDIRECTS):
            headers = dict(_HEADERS)
            if self.token and self._is_home(target):
                headers["Authorization"] = f"Bearer {self.token.value}"
            if known:
                headers["If-None-Match"] = known.headers["etag"]
            if payload is not None:
                headers["Content-Type"] = "application/json"
            status, answered, content = self.http.exchange(method, target, headers, payload)
            if status not in (301, 302, 307, 308) or "location" not in answered:
                break
            target = urljoin(target, answered["location"])
            if method != "GET" and not self._is_home(target):  # a report is no more for another host than the token
                break
        if status == 304 and known:
            return 200, ApiResponse(known.data, {**known.headers, **answered})
        try:
            reply = ApiResponse(json.loads(content), answered)
        except (ValueError, RecursionError):
            reply = ApiResponse(None, answered)
        # A full last page keeps its ETag when another page is added after it.
        is_full_page = isinstance(reply.data, list) and len(reply.data) >= 100
        if method == "GET" and status == 200 and "etag" in answered and not is_full_page:
            if len(self._remembered) >= _MOST_REMEMBERED:
                del self._remembered[next(iter(self._remembered))]
            self._remembered[url] = reply
        return status, reply

    def _refusal(self, what: str, status: int, reply: ApiResponse) -> GitHubError:
        said = _said(reply)
        if self.token:
            said = said.replace(self.token.value, "***")
        if status >= 500:
            hint = "GitHub is in trouble; try again later"
        elif not self.token and status in (401, 403, 404):
            hint = f"check the name; if it is right, {HOW_TO_GET_ONE}"
        elif self.token and status == 401:
            hint = f"the token from {self.token.source} is wrong or has expired; {HOW_TO_GET_ONE}"
        elif "x-github-sso" in reply.headers:
            hint = "authorise the token for the organisation's single sign-on, in GitHub's settings"
        elif status == 403 and "locked" in said:
            hint = "only those with write access may comment there until it is unlocked"
        elif status == 403 and _NOT_FOR_APPS in said:
            hint = "give the workflow or app the permission to write there; a pull request from a fork gets none"
        elif status == 403 and "by personal access token" in said:
            hint = OUTSIDER_HINT
        elif status in (403, 404):
            hint = "check the name, and that the token has the scopes public_repo and gist"
        else:
            hint = "GitHub refused what was sent; correct what it names, and try again"
        return GitHubError(f"{what}: HTTP {status}" + (f": {said[:300]}" if said else ""), hint, status)

    def _rate_limited(self, what: str, status: int, wait: float) -> GitHubError:
        hint = f"try again in {max(1, round(wait / 60))} min" + ("" if self.token else f", or {HOW_TO_GET_ONE}")
        return RateLimitError(f"{what}: rate limited by GitHub (HTTP {status})", hint, status)

    def _not_github(self, path: str) -> GitHubError:
        hint = "check GITHUB_API_URL; for GitHub Enterprise it is https://HOST/api/v3"
        return GitHubError(f"{self.url}{path}: the answer is not from GitHub's API", hint)


def _encoded(body: Json) -> bytes:
    """Under a C locale, text from the command line holds its UTF-8 as surrogates."""
    text = json.dumps(body, ensure_ascii=False)
    try:
        return text.encode(errors="surrogateescape").decode(errors="replace").encode()
    except UnicodeEncodeError:
        return text.encode(errors="replace")


def _said(reply: ApiResponse) -> str:
    """GitHub's own words for a refusal, on one line."""
    data = reply.data if isinstance(reply.data, dict) else {}
    details = data["errors"] if isinstance(data.get("errors"), list) else []
    return " ".join("; ".join(str(part) for part in (data.get("message"), *map(_detail, details)) if part).split())


def _detail(item: object) -> object:
    """Most have no message, but a field and a code such as `invalid`."""
    if not isinstance(item, dict):
        return item
    return item.get("message") or ": ".join(str(item[key]) for key in ("field", "code") if item.get(key))


def _may_be_spam_guard(status: int, reply: ApiResponse) -> bool:
    """A 422 means that something is invalid, or that the endpoint "has been spammed". The first names a field."""
    names_field = isinstance(reply.data, dict) and reply.data.get("errors")
    return status == 422 and (not names_field or bool(re.search("too quickly|spam|abuse", _said(reply))))


def _rate_limit_wait(status: int, reply: ApiResponse, attempt: int) -> float | None:
    """How long GitHub wants us to wait, or None if this is not about a rate limit."""
    if status not in (403, 429):
        return None
    if (after := reply.headers.get("retry-after", "")).isdecimal():
        return float(after[:12])
    reset = reply.headers.get("x-ratelimit-reset", "")
    if reply.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(0, float(reset[:12]) - time.time()) + 1
    return 60.0 * 2.0 ** (attempt - 1) if status == 429 or "rate limit" in _said(reply).lower() else None
