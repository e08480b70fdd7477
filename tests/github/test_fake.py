"""The fake is held to GitHub's OpenAPI description on every request, so these also test its shapes."""

import pytest

from ebmend.github.client import GitHubError
from ebmend.github.pulls import PullRef, read_pull
from support.git import git

REF = PullRef("owner/recipes", 1)


def never():
    pytest.fail("no reply was lost")


def test_pull_request_follows_pushes_and_outlives_its_fork(github):
    repo = github.add_repo(REF.repo)
    pull = repo.add_pull({"a.eb": "one"})
    head = pull.push({"b.eb": "two"}, force=True)
    found = read_pull(github.client(), REF)
    assert (found.state, found.head_sha, found.head_repo) == ("open", head, "reviewer/recipes")
    pull.merge()
    pull.delete_fork()
    found = read_pull(github.client(), REF)
    assert (found.state, found.head_repo, repo.sha("refs/pull/1/head")) == ("merged", None, head)
    assert repo.git("ls-tree", "--name-only", "HEAD").split() == ["README.md", "b.eb"]


def test_branch_pushed_over_http_becomes_one_pull_request(github, tmp_path):
    github.git_over_http = True
    repo, client = github.add_repo(REF.repo), github.client()
    fork = client.create(f"/repos/{REF.repo}/forks", {}, find=never)
    git(tmp_path, "clone", fork["clone_url"], ".")
    git(tmp_path, "commit", "--allow-empty", "--message", "Change")
    git(tmp_path, "-c", f"http.extraHeader=Authorization: Bearer {github.token()}", "push", "origin", "HEAD:new")
    wanted = {"title": "Change", "head": "maintainer:new", "base": "develop"}
    client.create(f"/repos/{REF.repo}/pulls", wanted, find=never)
    with pytest.raises(GitHubError, match="already exists"):
        client.create(f"/repos/{REF.repo}/pulls", wanted, find=never)
    (listed,) = client.pages(f"/repos/{REF.repo}/pulls", head="maintainer:new")
    assert listed["head"]["sha"] == repo.sha("refs/pull/1/head") == git(tmp_path, "rev-parse", "HEAD").strip()
    assert client.get("/repos/maintainer/recipes")["parent"]["full_name"] == REF.repo


def test_issues_are_listed_by_label_and_state(github):
    github.add_repo(REF.repo).add_pull({"a.eb": "one"})
    client, issues = github.client(), f"/repos/{REF.repo}/issues"
    client.create(issues, {"title": "Flaky", "labels": ["flaky"]}, find=never)
    client.patch(f"{issues}/2", {"state": "closed", "state_reason": "completed"})
    assert [item["number"] for item in client.pages(issues)] == [1]
    assert [item["number"] for item in client.pages(issues, state="all", labels="flaky")] == [2]
