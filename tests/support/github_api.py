"""The endpoints of the fake GitHub."""

import hashlib
import re
import time

from support import github_json as as_json
from support.github_state import Gist, Pull

LONGEST_BODY = 65_536
MOST_GIST_FILES = 300
_ROUTES = []


class RefusedError(Exception):
    pass


def _found(item):
    if not item:
        raise RefusedError(404, {"message": "Not Found"})
    return item


def _valid(holds, message):
    if not holds:
        raise RefusedError(422, {"message": "Validation Failed", "errors": [{"code": "custom", "message": message}]})


def _user(request, *scopes):
    if not request.user:
        raise RefusedError(401, {"message": "Requires authentication"})
    is_allowed = not scopes or set(scopes) & set(request.user.scopes)
    if request.user.kind != "classic":
        _accessible(request.user, is_allowed and (request.user.kind != "installation" or "public_repo" in scopes))
    _found(is_allowed)
    return request.user


def _accessible(user, holds):
    if not holds:
        by = "personal access token" if user.kind == "fine-grained" else "integration"
        raise RefusedError(403, {"message": f"Resource not accessible by {by}"})


def _may_edit(request, repo, item):
    if request.user is not item.user and not repo.is_writable_by(request.user):
        raise RefusedError(403, {"message": "Must have push access"})


def _body(request):
    body = request.body.get("body") or ""
    _valid(len(body) <= LONGEST_BODY, f"body is too long (maximum is {LONGEST_BODY} characters)")
    return body


def _has_state(item, request):
    return request.query.get("state", "open") in ("all", item.state)


def _in_order(items, request, default):
    ordered = sorted(items, key=lambda item: (getattr(item, request.query.get("sort", "created") + "_at"), item.id))
    return ordered[:: -1 if request.query.get("direction", default) == "desc" else 1]


def route(pattern, status=200):
    """A handler gets the fake, or the repository if the pattern has REPO; then the request and the groups."""
    regex = re.compile(pattern.replace("REPO", "/repos/(?P<repo>[^/]+/[^/]+)").replace("/N", r"/(\d+)"))
    return lambda handler: _ROUTES.append((regex, status, handler))


def answer(fake, request):
    try:
        for regex, status, handler in _ROUTES:
            if not (found := regex.fullmatch(str(request))):
                continue
            if "repo" not in regex.groupindex:
                return status, handler(fake, request, *found.groups())
            repo = _found(fake.repos.get(found["repo"].lower()))
            _found(request.user or not repo.private)
            if request.method != "GET":
                user = _user(request, "public_repo", "repo")
                _accessible(user, user.kind != "fine-grained" or repo.is_writable_by(user))
            return status, handler(repo, request, *map(int, found.groups()[1:]))
        return _found(None)
    except RefusedError as refusal:
        return refusal.args


@route("GET /user")
def _(fake, request):
    return as_json.profile(fake, _user(request))


@route("GET REPO")
def _(repo, request):
    return as_json.repository(repo, request.user)


@route(r"GET /repos/([^/]+/[^/]+)/git/commits/(\w+)")
def _(fake, request, name, sha):
    seconds = _found(_found(fake.repos.get(name.lower())).git("log", "-1", "--format=%ct", sha, check=False))
    return {"sha": sha, "committer": {"date": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(int(seconds)))}}


@route("POST REPO/forks", 202)
def _(repo, request):
    return as_json.repository(repo.fork(request.user.login), request.user)


@route("GET REPO/forks")
def _(repo, request):
    return [as_json.repository(fork) for fork in repo.fake.repos.values() if fork.parent is repo]


@route("GET REPO/pulls")
def _(repo, request):
    return [
        as_json.pull(pull)
        for pull in _in_order(repo.pulls, request, "desc")
        if _has_state(pull, request)
        and request.query.get("head") in (None, f"{pull.head_owner.login}:{pull.branch}")
        and request.query.get("base") in (None, pull.base)
    ]


@route("POST REPO/pulls", 201)
def _(repo, request):
    login, _, branch = request.body["head"].rpartition(":")
    family = [other for other in repo.fake.repos.values() if repo in (other, other.parent)]
    owned = [other for other in family if other.owner.login == (login or repo.owner.login)]
    fork = next((other for other in owned if request.body.get("head_repo") in (None, other.name)), None)
    base = request.body["base"]
    _valid(fork and fork.sha(f"refs/heads/{branch}"), "head is invalid")
    _valid(repo.sha(f"refs/heads/{base}"), "base is invalid")
    _valid(request.body.get("title"), "title is missing")
    is_open = any(
        (pull.fork, pull.branch, pull.base, pull.state) == (fork, branch, base, "open") for pull in repo.pulls
    )
    _valid(not is_open, f"A pull request already exists for {fork.owner.login}:{branch}.")
    _valid(fork.sha(branch) != repo.sha(base), f"No commits between {base} and {branch}")
    pull = Pull(repo, request.user, request.body["title"], _body(request), fork, branch, base)
    pull.draft = request.body.get("draft", False)
    return as_json.pull(pull)


@route("GET REPO/pulls/N")
def _(repo, request, number):
    _found(isinstance(repo.numbered.get(number), Pull))
    return as_json.pull(repo.numbered[number])


def _edit(repo, request, number):
    issue = _found(repo.numbered.get(number))
    _may_edit(request, repo, issue)
    _body(request)
    for name in ("title", "body", "labels", "state", "state_reason"):
        setattr(issue, name, request.body.get(name, getattr(issue, name)))
    issue.updated_at = repo.fake.now()
    issue.closed_at = (issue.closed_at or issue.updated_at) if issue.state == "closed" else None
    return issue


@route(r"GET REPO/compare/\w+\.\.\.\w+")
def _(repo, request):
    commits = request.path.rpartition("/")[2].split("...")
    return {"merge_base_commit": {"sha": _found(repo.git("merge-base", *commits, check=False))}}


@route("GET REPO/pulls/N/files")
def _(repo, request, number):
    _found(isinstance(pull := repo.numbered.get(number), Pull))
    names = repo.git("diff", "--name-only", "-z", f"{pull.base_sha}...{pull.head_sha}").split("\0")[:-1]
    urls = dict.fromkeys(("blob_url", "raw_url", "contents_url"), pull.url)
    counts = dict.fromkeys(("additions", "deletions", "changes"), 0)
    return [{"filename": name, "status": "changed", "sha": pull.head_sha, **urls, **counts} for name in names]


@route("PATCH REPO/pulls/N")
def _(repo, request, number):
    return as_json.pull(_edit(repo, request, number))


@route("PATCH REPO/issues/N")
def _(repo, request, number):
    return as_json.issue(_edit(repo, request, number))


@route("GET REPO/issues/N")
def _(repo, request, number):
    return as_json.issue(_found(repo.numbered.get(number)))


@route("GET REPO/issues")
def _(repo, request):
    labels = set(filter(None, request.query.get("labels", "").split(",")))
    return [
        as_json.issue(issue)
        for issue in _in_order(repo.numbered.values(), request, "desc")
        if _has_state(issue, request)
        and labels <= set(issue.labels)
        and request.query.get("creator") in (None, issue.user.login)
    ]


@route("POST REPO/issues", 201)
def _(repo, request):
    title = request.body.get("title", "")
    _valid(0 < len(title) <= 256, "title is missing or too long (maximum is 256 characters)")
    # GitHub drops the labels of a user without push access, and does not say so.
    labels = request.body.get("labels", []) if repo.is_writable_by(request.user) else []
    return as_json.issue(repo.add_issue(title, _body(request), author=request.user.login, labels=labels))


def _comments(issues, request):
    since = request.query.get("since", "")
    return {
        comment.id: (issue, comment) for issue in issues for comment in issue.comments if comment.updated_at >= since
    }


@route("GET REPO/issues/N/comments")
def _(repo, request, number):
    return [as_json.comment(*pair) for pair in _comments([_found(repo.numbered.get(number))], request).values()]


@route("GET REPO/issues/comments")
def _(repo, request):
    pairs = _comments(repo.numbered.values(), request)
    ordered = _in_order([comment for _, comment in pairs.values()], request, "asc")
    return [as_json.comment(*pairs[comment.id]) for comment in ordered]


@route("POST REPO/issues/N/comments", 201)
def _(repo, request, number):
    issue = _found(repo.numbered.get(number))
    _valid(_body(request).strip(), "body cannot be blank")
    return as_json.comment(issue, issue.add_comment(request.user.login, _body(request)))


@route("GET REPO/issues/comments/N")
def _(repo, request, number):
    return as_json.comment(*_found(_comments(repo.numbered.values(), request).get(number)))


@route("PATCH REPO/issues/comments/N")
def _(repo, request, number):
    issue, comment = _found(_comments(repo.numbered.values(), request).get(number))
    _may_edit(request, repo, comment)
    comment.body, comment.updated_at = _body(request), repo.fake.now()
    return as_json.comment(issue, comment)


@route("DELETE REPO/issues/comments/N", 204)
def _(repo, request, number):
    issue, comment = _found(_comments(repo.numbered.values(), request).get(number))
    _may_edit(request, repo, comment)
    issue.comments.remove(comment)


def _gist_files(old, request):
    changes = {name: file and file["content"] for name, file in request.body.get("files", {}).items()}
    for name, content in changes.items():
        _valid(name in old if content is None else content.strip(), "contents cannot be blank")
        _valid("/" not in name and not re.fullmatch(r"gistfile\d+(\..*)?", name), f"{name} is not a valid name")
    files = {name: content for name, content in (old | changes).items() if content is not None}
    _valid(0 < len(files) <= MOST_GIST_FILES, "files are missing, or too many")
    return files


def _gist(fake, name):
    return _found(next((gist for gist in fake.gists if gist.id == name), None))


@route("POST /gists", 201)
def _(fake, request):
    user, name, now = _user(request, "gist"), hashlib.sha1(b"%d" % fake.next_id()).hexdigest()[:32], fake.now()
    description, public = request.body.get("description", ""), request.body.get("public", False)
    url = f"{fake.url}/gist/{user.login}/{name}"
    fake.gists.append(Gist(name, user, description, public, _gist_files({}, request), url, now, now))
    return as_json.gist(fake, fake.gists[-1])


@route("GET /gists")
def _(fake, request):
    mine = [gist for gist in fake.gists if (gist.owner is request.user if request.user else gist.public)]
    since = request.query.get("since", "")
    return [as_json.gist(fake, gist, contents=False) for gist in reversed(mine) if gist.updated_at >= since]


@route(r"GET /gists/(\w+)")
def _(fake, request, name):
    return as_json.gist(fake, _gist(fake, name))


@route(r"PATCH /gists/(\w+)")
def _(fake, request, name):
    gist = _gist(fake, name)
    _found(gist.owner is _user(request, "gist"))
    gist.files, gist.updated_at = _gist_files(gist.files, request), fake.now()
    gist.description = request.body.get("description", gist.description)
    return as_json.gist(fake, gist)


@route(r"DELETE /gists/(\w+)", 204)
def _(fake, request, name):
    gist = _gist(fake, name)
    _found(gist.owner is _user(request, "gist"))
    fake.gists.remove(gist)
