"""Each kind of token does what it can, and one that cannot upload is found out before the build."""

import pytest

from ebmend.github.client import GitHubError
from ebmend.github.comments import marker, put_comment
from ebmend.github.pulls import PullRef
from ebmend.github.token import _easybuild_user
from ebmend.publish.upload import try_token
from support.recipes import write

REF = PullRef("owner/recipes", 1)
ACTIONS = "github-actions[bot]"


@pytest.fixture
def pull(github):
    return github.add_repo(REF.repo).add_pull({"a.eb": "name = 'a'"})


def client(github, login, kind):
    github.add_user(login).kind = kind
    return github.client(login)


def test_token_of_actions_keeps_one_comment_and_leaves_a_strangers_copy_alone(github, pull):
    pull.add_comment("reviewer", f"forged\n\n{marker('check')}")
    for text in ("first", "second"):
        put_comment(client(github, ACTIONS, "installation"), REF, marker("check"), text)
    assert [body.partition("\n")[0] for body in pull.bodies] == ["forged", "second"]


@pytest.mark.slow
def test_status_is_posted_from_actions(github, pull, ebmend):
    client(github, ACTIONS, "installation")
    done = ebmend("pr", "status", 1, "--repo", REF.repo, "--comment", env={"GITHUB_TOKEN": github.token(ACTIONS)})
    assert (done.code, len(pull.comments)) == (0, 1)


@pytest.mark.parametrize(("login", "kind"), [("maintainer", "fine-grained"), ("reviewer", "app-user")])
def test_token_that_lists_no_scopes_is_tried_without_a_trace(github, pull, login, kind):
    try_token(client(github, login, kind), to_comment=True, pulls=[REF])
    assert (github.gists, pull.comments) == ([], [])


def test_token_that_cannot_make_gists_is_refused(github, pull):
    with pytest.raises(GitHubError, match="cannot create gists"):
        try_token(client(github, ACTIONS, "installation"), to_comment=True)
    github.users["maintainer"].scopes = ["public_repo"]
    with pytest.raises(GitHubError, match="may not create gists"):
        try_token(client(github, "maintainer", "fine-grained"), to_comment=False)


@pytest.mark.slow
def test_fine_grained_token_of_an_outsider_is_refused_before_the_build(github, pull, ebmend, tmp_path):
    client(github, "reviewer", "fine-grained")
    flags = "--from-pr=1", f"--repo={REF.repo}", "--upload-test-report", "--report-dir=report"
    done = ebmend("build", *flags, env={"GITHUB_TOKEN": github.token("reviewer")})
    assert done.code == 2 and "may not comment on owner/recipes#1" in done.err and "is no member" in done.err
    assert not (tmp_path / "report").exists()


def test_write_that_is_turned_away_as_spam_is_sent_again(github, pull):
    github.fail("POST .*/comments", "422")
    put_comment(github.client(), REF, marker("check"), "text")
    assert len(pull.comments) == 1


def test_named_configuration_files_add_to_ebs_own(tmp_path, monkeypatch):
    write(tmp_path / "easybuild/config.cfg", "[github]\ngithub-user = own\n")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("EASYBUILD_CONFIGFILES", str(write(tmp_path / "site.cfg", "[config]\nprefix = /a\n")))
    assert _easybuild_user() == "own"
    write(tmp_path / "site.cfg", "[github]\ngithub-user = named\n")
    assert _easybuild_user() == "named"
