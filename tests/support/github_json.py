"""The fake GitHub's state as the API shows it, with every field that GitHub promises."""

from support.github_state import Pull

LONGEST_GIST_READ = 1 << 20


def _all(value, names):
    return dict.fromkeys(names.split(), value)


def _common(fake, item, path, page, links=""):
    url = f"{fake.url}/{path}"
    times = {name: getattr(item, name, "2020-01-01T00:00:00Z") for name in ("created_at", "updated_at")}
    urls = {f"{name}_url": f"{url}/{name}" for name in links.split()}
    return {"id": item.id, "node_id": f"N_{item.id}", "url": url, "html_url": page, **times, **urls}


def user(fake, who):
    links = "avatar events followers following gists organizations received_events repos starred subscriptions"
    return who and {
        **_common(fake, who, f"users/{who.login}", f"{fake.url}/{who.login}", links),
        "login": who.login,
        "type": "Bot" if who.kind == "installation" else "User",
        "site_admin": False,
        "gravatar_id": None,
    }


def profile(fake, who):
    return {
        **user(fake, who),
        **_all(None, "bio blog company email hireable location name"),
        **_all(0, "followers following public_gists public_repos"),
    }


def repository(repo, viewer=None):
    fake = repo.fake
    links = """archive assignees blobs branches collaborators comments commits compare contents contributors deployments
        downloads events forks git git_commits git_refs git_tags hooks issue_comment issue_events issues keys labels
        languages merges milestones notifications pulls releases ssh stargazers statuses subscribers subscription svn
        tags teams trees"""
    return {
        **_common(fake, repo, f"repos/{repo.name}", f"{fake.url}/{repo.name}", links),
        **_all(None, "description homepage language license mirror_url"),
        **_all(False, "archived disabled has_discussions has_downloads has_pages has_projects has_wiki"),
        **_all(0, "forks forks_count network_count open_issues open_issues_count size"),
        **_all(0, "stargazers_count subscribers_count watchers watchers_count"),
        "name": repo.name.partition("/")[2],
        "full_name": repo.name,
        "owner": user(fake, repo.owner),
        "clone_url": repo.clone_url,
        "default_branch": repo.branch,
        "pushed_at": repo.pushed_at,
        "private": repo.private,
        "fork": bool(repo.parent),
        "has_issues": True,
        **(_all(repository(repo.parent), "parent source") if repo.parent else {}),
        "permissions": {"admin": False, "pull": True, "push": bool(viewer and repo.is_writable_by(viewer))},
    }


def _label(name):
    unused = _all(None, "description archived_at archived_by")
    return {"id": 1, "node_id": "N_1", "url": name, "name": name, "color": "ededed", "default": False, **unused}


def issue(item):
    fake = item.repo.fake
    links = _all(item.url, "url html_url diff_url patch_url")
    return {
        **_common(fake, item, f"repos/{item.repo.name}/issues/{item.number}", item.url, "comments events labels"),
        **{name: getattr(item, name) for name in ("number", "title", "body", "state", "state_reason", "closed_at")},
        "user": user(fake, item.user),
        "labels": list(map(_label, item.labels)),
        "comments": len(item.comments),
        "assignee": None,
        "milestone": None,
        "locked": False,
        "author_association": "COLLABORATOR" if item.user and item.repo.is_writable_by(item.user) else "NONE",
        **({"pull_request": links} if isinstance(item, Pull) else {}),
        "repository_url": f"{fake.url}/repos/{item.repo.name}",
    }


def pull(item):
    fake = item.repo.fake

    def side(repo, owner, ref, sha):
        label = f"{owner.login}:{ref}"
        return {"label": label, "ref": ref, "sha": sha, "user": user(fake, owner), "repo": repo and repository(repo)}

    links = "comments commits diff issue patch review_comment review_comments statuses"
    return {
        **issue(item),
        **_common(fake, item, f"repos/{item.repo.name}/pulls/{item.number}", item.url, links),
        **_all(None, "auto_merge merge_commit_sha mergeable merged_by"),
        **_all(0, "additions changed_files commits deletions review_comments"),
        "merged": bool(item.merged_at),
        "merged_at": item.merged_at,
        "draft": item.draft,
        "mergeable_state": "unknown",
        "maintainer_can_modify": True,
        "_links": _all({"href": item.url}, "comments commits html issue review_comment review_comments self statuses"),
        "base": side(item.repo, item.repo.owner, item.base, item.base_sha),
        "head": side(item.fork, item.head_owner, item.branch, item.head_sha),
    }


def comment(on, item):
    fake, issues = on.repo.fake, f"repos/{on.repo.name}/issues"
    return {
        **_common(fake, item, f"{issues}/comments/{item.id}", f"{on.url}#issuecomment-{item.id}"),
        "body": item.body,
        "user": user(fake, item.user),
        "author_association": "NONE",
        "issue_url": f"{fake.url}/{issues}/{on.number}",
    }


def gist(fake, item, contents=True):
    def file(name, text):
        data = text.encode()
        read = {"content": data[:LONGEST_GIST_READ].decode(errors="ignore"), "truncated": len(data) > LONGEST_GIST_READ}
        return {"filename": name, "size": len(data), **(read if contents else {})}

    return {
        **_common(fake, item, f"gists/{item.id}", item.url, "comments commits forks git_pull git_push"),
        "description": item.description,
        "public": item.public,
        "owner": user(fake, item.owner),
        "comments": 0,
        "user": None,
        "files": {name: file(name, text) for name, text in item.files.items()},
    }
