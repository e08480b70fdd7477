"""The REST client, the names of pull requests, and where the token comes from."""

import sys

import pytest

from ebmend.errors import EbmendError
from ebmend.github.client import GitHub, GitHubError
from ebmend.github.comments import list_comments, marker, put_comment
from ebmend.github.pulls import PullRef, parse_pull, read_pull
from ebmend.github.token import DEFAULT_API_URL, GitHubToken, api_url, find_token
from support.github import FAULTS
from support.recipes import write
from support.server import Reply, redirect, serving

REF = PullRef("owner/recipes", 1)
MARK = marker("test", host="node1")


@pytest.fixture
def issue(github):
    return github.add_repo(REF.repo).add_issue("Talk")


@pytest.fixture
def server(monkeypatch):
    with serving(monkeypatch) as server:
        yield server


@pytest.mark.slow
def test_every_page_is_read_with_the_api_version(github, issue):
    github.page_size = 2
    for number in range(5):
        issue.add_comment("reviewer", str(number))
    assert [comment.body for comment in list_comments(github.client(), REF)] == list("01234")
    assert [request.headers["X-GitHub-Api-Version"] for request in github.requests] == ["2022-11-28"] * 3


def test_unchanged_answer_costs_no_quota(github, issue):
    client = github.client()
    first, left = client.get(f"/repos/{REF.repo}"), github.remaining
    assert (client.get(f"/repos/{REF.repo}"), github.remaining, github.requests[-1].status) == (first, left, 304)


def test_comment_after_a_full_page_is_not_hidden_by_its_etag(github, issue):
    client = github.client()
    for _ in range(100):
        issue.add_comment(None, "Text")
    list_comments(client, REF)
    issue.add_comment("reviewer", "One more")
    assert len(list_comments(client, REF)) == 101


@pytest.mark.parametrize(
    ("reply", "wait"),
    [
        (Reply(status=429, headers=(("Retry-After", "7"),)), 7),
        (Reply(status=429), 60),
        (Reply(b'{"message": "You have exceeded a secondary rate limit"}', 403), 60),
        (Reply(status=403, headers=(("X-RateLimit-Remaining", "0"), ("X-RateLimit-Reset", "1"))), 1),
    ],
)
def test_rate_limit_is_waited_for(server, reply, wait):
    server.answer("/x", reply, b"{}")
    waits = []
    assert (GitHub(server.url, sleep=waits.append).get("/x"), waits) == ({}, [wait])


def test_lasting_429_is_called_a_rate_limit_and_not_a_missing_thing(github, issue):
    github.fail(1, "429", times=None)
    with pytest.raises(GitHubError, match="rate limited"):
        read_pull(github.client(), REF)


def test_spent_quota_says_when_to_come_back(github):
    github.remaining = 0
    with pytest.raises(GitHubError, match="rate limited") as caught:
        github.client().get("/user")
    assert (caught.value.hint, len(github.requests)) == ("try again in 60 min", 1)


def test_token_follows_a_redirect_only_on_its_own_host(github, server):
    server.answer("/moved", redirect("/away"))
    server.answer("/away", redirect(f"{github.url}/repos/{github.add_repo().name}"))
    GitHub(server.url, GitHubToken("sesame", "the test")).get("/moved")
    assert [headers["Authorization"] for _, headers in server.requests] == ["Bearer sesame"] * 2
    assert "Authorization" not in github.requests[0].headers


def test_token_is_in_no_error(server):
    server.answer("/user", Reply(b'{"message": "sesame is no good"}', 401))
    client = GitHub(server.url, GitHubToken("sesame", "GITHUB_TOKEN"))
    with pytest.raises(GitHubError, match="no good") as caught:
        client.get("/user")
    assert "sesame" not in repr((caught.value, client)) and "GITHUB_TOKEN" in caught.value.hint


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (
            Reply(b'{"message": "Validation Failed", "errors": [{"field": "head", "code": "invalid"}]}', 422),
            "head: invalid",
        ),
        (Reply(b'{"message": "Unable to create comment because issue is locked."}', 403), "until it is unlocked"),
        (Reply(status=403, headers=(("X-GitHub-SSO", "required"),)), "single sign-on"),
        (Reply(status=429, headers=(("Retry-After", "9" * 400),)), "try again in"),
    ],
)
def test_refusal_names_its_cause_or_its_remedy(server, reply, words):
    server.answer("/x", reply)
    with pytest.raises(GitHubError) as caught:
        GitHub(server.url, GitHubToken("sesame", "the test")).get("/x")
    assert words in f"{caught.value} {caught.value.hint}"


def test_each_write_but_the_first_waits_for_its_pause(github, issue):
    waits = []
    client = github.client(sleep=waits.append, write_pause=3600)
    for _ in range(4):
        client.delete(f"/repos/{REF.repo}/issues/comments/1")
    assert len(waits) == 3 and all(0 < wait <= 3600 for wait in waits)


def test_list_that_does_not_end_is_given_up(github, issue, monkeypatch):
    monkeypatch.setattr("ebmend.github.client._MOST_PAGES", 3)
    github.page_size = 1
    for _ in range(4):
        issue.add_comment("reviewer", "Text")
    with pytest.raises(GitHubError, match="more than 3 pages"):
        list_comments(github.client(), REF)


def test_web_page_in_the_place_of_the_api_is_named(server):
    server.answer("/user", b"<html>")
    with pytest.raises(GitHubError, match="not from GitHub's API"):
        GitHub(server.url).get("/user")


@pytest.mark.parametrize("fault", FAULTS)
def test_comment_is_posted_once_whatever_happens_to_the_post(github, issue, fault):
    github.fail("POST", fault, times=2)
    assert put_comment(github.client(), REF, MARK, "Text").action == "created"
    assert issue.bodies == [f"Text\n\n{MARK}"]


def test_slow_post_that_lands_after_the_search_leaves_one_comment(github, issue, monkeypatch):
    serve = github.serve_api

    def late(request, content):
        if request.method == "POST" and github.writes:
            issue.add_comment("maintainer", github.writes[0].body["body"])
        return serve(request, content)

    monkeypatch.setattr(github, "serve_api", late)
    github.fail("POST", "drop-before")
    assert put_comment(github.client(), REF, MARK, "Text").id == issue.comments[0].id
    assert len(issue.comments) == 1


def test_only_an_own_comment_that_ends_in_the_marker_is_updated(github, issue):
    others = [("reviewer", f"Mine\n{MARK}"), (None, MARK), ("maintainer", f"> {MARK}"), ("maintainer", f"{MARK}\nHm")]
    for other in others:
        issue.add_comment(*other)
    actions = [put_comment(github.client(), REF, MARK, text).action for text in ("One", "Two", "Two")]
    assert actions == ["created", "updated", "unchanged"]
    assert issue.bodies == [*(body for _, body in others), f"Two\n\n{MARK}"]


@pytest.mark.parametrize("text", ["7", "#7", "a/b#7", "https://github.com/a/b/pull/7/files#diff-1"])
def test_pull_request_is_a_number_or_a_url(text):
    assert parse_pull(text, "a/b", DEFAULT_API_URL) == PullRef("a/b", 7)


@pytest.mark.parametrize(
    "text", ["", "0", "-1", "a/..#7", "https://github.com/a/b/issues/7", "https://x.test/a/b/pull/7"]
)
def test_other_text_is_no_pull_request(text):
    with pytest.raises(EbmendError):
        parse_pull(text, "a/b", DEFAULT_API_URL)


@pytest.mark.parametrize("setting", ["https://git.example.org", "https://git.example.org/api/v3/"])
def test_enterprise_is_named_by_its_host_or_its_api(monkeypatch, setting):
    monkeypatch.setenv("GITHUB_API_URL", setting)
    assert api_url() == "https://git.example.org/api/v3"
    assert parse_pull("https://git.example.org/c/d/pull/7", "a/b", api_url()) == PullRef("c/d", 7)


def test_keyring_user_may_be_set_for_the_site_and_the_users_own_file_wins(tmp_path, monkeypatch):
    write(tmp_path / "keyring.py", "def get_password(service, user): return user")
    for name in ("PATH", "PYTHONPATH", "XDG_CONFIG_HOME", "XDG_CONFIG_DIRS"):
        monkeypatch.setenv(name, str(tmp_path))
    write(tmp_path / "easybuild.d/site.cfg", "[github]\ngithub-user = site\n")
    assert find_token(DEFAULT_API_URL).value == "site"
    write(tmp_path / "easybuild/config.cfg", "[config]\ngithub-user = maintainer\n")
    assert find_token(DEFAULT_API_URL).value == "maintainer"


def test_token_comes_from_the_variable_then_gh_then_the_keyring(tmp_path, monkeypatch):
    write(tmp_path / "keyring.py", "def get_password(service, user): return f'{service}-of-{user}'")
    write(tmp_path / "easybuild/config.cfg", "[github]\ngithub-user = maintainer\n")
    for name in ("PATH", "PYTHONPATH", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    assert find_token(DEFAULT_API_URL).value == "github_token-of-maintainer"
    assert find_token("https://git.example.org/api/v3") is None
    write(tmp_path / "gh", f"#!{sys.executable}\nimport sys; print('for-' + sys.argv[-1])").chmod(0o755)
    assert find_token(DEFAULT_API_URL).value == "for-github.com"
    assert find_token("https://git.example.org/api/v3").value == "for-git.example.org"
    monkeypatch.setenv("GITHUB_TOKEN", "sesame\n")
    assert find_token(DEFAULT_API_URL).value == "sesame"
    monkeypatch.setenv("GITHUB_TOKEN", "ses\name")
    with pytest.raises(EbmendError, match=r"^GITHUB_TOKEN holds characters that no token has$"):
        find_token(DEFAULT_API_URL)
