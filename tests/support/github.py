"""A stateful fake of GitHub on loopback, over real bare repositories.

Import the fixture into a conftest.py: `from support.github import github`. It sets GITHUB_API_URL, and GITHUB_TOKEN to
the token of the user `maintainer`. There is also a `reviewer`.

    repo = github.add_repo("owner/name", {"a.eb": "..."})      # or source=PATH_OF_A_GIT_REPOSITORY; branch="develop"
    pull = repo.add_pull({"a.eb": "new", "old.eb": None})      # from the fork of author="reviewer"; None deletes
    pull.push({...}, force=True); pull.merge(); pull.close(); pull.delete_fork()
    pull.number, pull.url, pull.head_sha, pull.bodies, pull.add_comment("reviewer", "text")
    repo.commit({...}, branch=None), repo.sha(ref), repo.fork("maintainer"), repo.path, repo.pulls, repo.issues
    github.gists, github.add_user("login"), github.token("login"), github.client("login")

    github.requests                     # of the API: .method, .path, .query, .headers, .body, .status
    github.fail(3, "drop-after")        # the third request from now; times=2 also the next; times=None all that follow
    github.fail("POST /gists", "500")   # the first request whose "METHOD path" matches; FAULTS lists the kinds
    github.heal(); github.page_size = 2; github.remaining = 0; github.users["maintainer"].scopes = ["gist"]
    github.add_user("github-actions[bot]").kind = "installation"        # the kinds of token are listed in `User`
    github.stamp_delay = 1              # the seconds by which a new comment's updated_at follows its created_at

`clone_url` is a file:// URL. With `github.git_over_http = True` it is served by git's own HTTP backend, which wants a
token for a push or a `repo.private`, and logs to `github.git_requests`. Any path may start with /api/v3.

Bodies are checked against GitHub's OpenAPI description where that is at hand, and a mismatch fails the test.
"""

import base64
import contextlib
import hashlib
import json
import os
import re
import subprocess
import threading
import time
import traceback
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

from ebmend.github.client import GitHub
from ebmend.github.token import GitHubToken
from support import github_api, github_openapi
from support.github_state import Repo, User

FAULTS = ("500", "429", "drop-before", "drop-after", "500-after")
"""`-after` means that the request has its effect first. Any other HTTP status works as well."""


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: object
    body: object = None
    user: User | None = None
    status: int | None = None

    def __str__(self):
        return f"{self.method} {self.path}"


@dataclass
class _Fault:
    at: int | str
    kind: str
    times: int | None


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        fake, url = self.server, urlsplit(self.path)
        content = self._content()
        request = Request(self.command, url.path.removeprefix("/api/v3"), dict(parse_qsl(url.query)), self.headers)
        if ".git/" in url.path:
            self._send(*fake.serve_git(request, url.query, content))
            return
        with fake.lock:
            try:
                reply = fake.serve_api(request, content)
            except Exception:
                fake.problems.append(traceback.format_exc())
                reply = 500, {}, b""
        if reply:
            request.status = reply[0]
            self._send(*reply)

    do_GET = do_POST = do_PATCH = do_DELETE = _serve

    def _content(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def _send(self, status, headers, content):
        with contextlib.suppress(OSError):
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(content)}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *arguments):
        pass


class FakeGitHub(ThreadingHTTPServer):
    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root = root
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.lock = threading.RLock()
        self.users, self.repos, self.gists = {}, {}, []
        self.requests, self.git_requests, self.problems = [], [], []
        self.page_size = 100
        self.remaining = 5000
        self.reset_after = 3600
        self.git_over_http = False
        self.stamp_delay = 0
        self._faults = []
        self._last_id = 1000
        self.add_user("maintainer")
        self.add_user("reviewer")

    def next_id(self):
        self._last_id += 1
        return self._last_id

    def now(self):
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())

    def add_user(self, login):
        if login not in self.users:
            self.users[login] = User(login, self.next_id(), f"fake-{hashlib.sha1(login.encode()).hexdigest()}")
        return self.users[login]

    def token(self, login="maintainer"):
        return self.users[login].token

    def client(self, login="maintainer", **options):
        """A client that does not wait. None is nobody."""
        return GitHub(
            self.url,
            login and GitHubToken(self.token(login), "the test"),
            **{"sleep": lambda _: None, "write_pause": 0, **options},
        )

    def add_repo(self, name="easybuilders/easybuild-easyconfigs", files=None, *, branch="develop", source=None):
        """`source` lends its objects and its branches, and is not changed."""
        repo = Repo(self, name, branch, source=source)
        if files or not source:
            repo.commit(files or {"README.md": "Recipes\n"}, message="Start")
        return repo

    def fail(self, at, kind, times=1):
        self._faults.append(_Fault(len(self.requests) + at if isinstance(at, int) else at, kind, times))

    def heal(self):
        self._faults.clear()

    @property
    def writes(self):
        return [request for request in self.requests if request.method != "GET"]

    def _fault_for(self, request):
        for fault in self._faults:
            is_due = len(self.requests) >= fault.at if isinstance(fault.at, int) else re.search(fault.at, str(request))
            if is_due and fault.times != 0:
                fault.times = fault.times and fault.times - 1
                return fault.kind
        return ""

    def _user_with(self, token):
        return next((user for user in self.users.values() if user.token == token), None)

    def serve_api(self, request, content):
        """The status, the headers and the body, or None to hang up."""
        request.body = json.loads(content) if content else None
        self.requests.append(request)
        fault = self._fault_for(request)
        if not fault or fault.endswith("-after"):
            status, headers, data = self._answer(request)
        if fault.startswith("drop"):
            return None
        if fault:
            status, data = int(fault[:3]), {"message": "Injected fault"}
            headers = {"Retry-After": 0} if status == 429 else {}
        content = b"" if data is None else json.dumps(data).encode()
        if request.method == "GET" and status == 200:
            headers["ETag"] = f'W/"{hashlib.sha1(content).hexdigest()}"'
            if request.headers.get("If-None-Match") == headers["ETag"]:
                self.remaining += 1
                return 304, {"ETag": headers["ETag"]}, b""
        return status, {"Content-Type": "application/json; charset=utf-8", **headers}, content

    def _answer(self, request):
        if authorization := request.headers.get("Authorization"):
            request.user = self._user_with(authorization.rpartition(" ")[2])
            if not request.user:
                return 401, {}, {"message": "Bad credentials"}
        headers = {"X-RateLimit-Reset": int(time.time()) + self.reset_after}
        headers["X-RateLimit-Remaining"] = max(0, self.remaining - 1)
        if self.remaining <= 0:
            return 403, headers, {"message": "API rate limit exceeded"}
        self.remaining -= 1
        if request.user and request.user.kind in ("classic", "app-user"):
            headers["X-OAuth-Scopes"] = ", ".join(request.user.scopes) if request.user.kind == "classic" else ""
        status, data = github_api.answer(self, request)
        if isinstance(data, list):
            size, page = min(self.page_size, int(request.query.get("per_page", 30))), int(request.query.get("page", 1))
            if len(data) > page * size:
                query = urlencode({**request.query, "page": page + 1})
                headers["Link"] = f'<{self.url}{request.path}?{query}>; rel="next"'
            data = data[(page - 1) * size : page * size]
        self.problems += github_openapi.mismatches(request, status, data)
        return status, headers, data

    def serve_git(self, request, query, content):
        self.git_requests.append(request)
        scheme, _, value = request.headers.get("Authorization", "").partition(" ")
        token = base64.b64decode(value).decode().rpartition(":")[2] if scheme.lower() == "basic" else value
        request.user = self._user_with(token)
        name, _, rest = request.path[1:].partition(".git/")
        if not (repo := self.repos.get(name.lower())):
            return 404, {}, b""
        is_push = "git-receive-pack" in request.path + query
        if not request.user and (is_push or repo.private or token):
            return 401, {"WWW-Authenticate": 'Basic realm="GitHub"'}, b""
        if is_push and not repo.is_writable_by(request.user):
            return 403, {}, b""
        variables = {
            "GIT_PROJECT_ROOT": str(repo.path),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "PATH_INFO": f"/{rest}",
            "QUERY_STRING": query,
            "REMOTE_USER": request.user.login if request.user else "",
            "REQUEST_METHOD": request.method,
        }
        done = subprocess.run(["git", "http-backend"], input=content, env=os.environ | variables, capture_output=True)
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return int(headers.pop("Status", "200")[:3]), headers, body


@contextlib.contextmanager
def serving_github(root, monkeypatch):
    """The fake, for a fixture of any scope."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    with FakeGitHub(root) as fake:
        monkeypatch.setenv("GITHUB_API_URL", fake.url)
        monkeypatch.setenv("GITHUB_TOKEN", fake.token())
        thread = threading.Thread(target=fake.serve_forever, args=(0.005,), daemon=True)
        thread.start()
        try:
            yield fake
        finally:
            fake.shutdown()
            thread.join()
    assert not fake.problems, "\n".join(fake.problems)


@pytest.fixture
def github(tmp_path_factory, monkeypatch):
    with serving_github(tmp_path_factory.mktemp("github"), monkeypatch) as fake:
        yield fake
