"""`pr new` and `pr update`, with real git against the fake GitHub."""

import pytest

from ebmend.config import Settings
from ebmend.errors import EbmendError
from ebmend.github.pulls import PullRef
from ebmend.lint.selection import RuleSelection
from ebmend.pr_checkout.remote import RemoteError
from ebmend.pr_checkout.workspace import Workspace
from ebmend.progress import SILENT
from ebmend.pulls.layout import read_proposed_files
from ebmend.pulls.proposing import PullRequestOptions, PullRequestProposer
from support.git import commit_all, git
from support.github_state import Repo
from support.next_command import next_command
from support.recipes import HEAD, PATCH, sha256, write, write_recipe

pytestmark = pytest.mark.slow

HOME = "easybuild/easyconfigs/d/demo"
OTHER = {"easybuild/easyconfigs/o/other/other-1.0.eb": HEAD.format(name="other", version="1.0", easyblock="Tarball")}
BRANCH = "add-demo-1.0"


def demo(folder, patch=PATCH, version="1.0"):
    write(folder / "fix.patch", patch)
    body = f"patches = ['fix.patch']\nchecksums = ['{sha256(patch)}']\nmoduleclass = 'tools'\n"
    body += "download_instructions = 'None'\nsanity_check_paths = {'files': ['f.txt'], 'dirs': []}\n"
    return write_recipe(folder, body, version=version)


@pytest.fixture
def repo(github):
    return github.add_repo(files=OTHER)


@pytest.fixture
def propose(github, repo, eb_info):
    """In this process, which is quicker. With `pull` it is an update."""

    def run(*files, pull=None, remove=(), dry_run=False, login="maintainer", **wishes):
        proposer = PullRequestProposer(github.client(login), eb_info, Settings.load(), RuleSelection(), SILENT, dry_run)
        offer = read_proposed_files([str(file) for file in files], remove, eb_info)
        if pull:
            return proposer.update(PullRef(repo.name, pull.number), offer, PullRequestOptions(**wishes))
        return proposer.new(repo.name, offer, PullRequestOptions(**wishes))

    return run


def changed(pull):
    return pull.repo.git("diff", "--name-only", f"{pull.base}...{pull.head_sha}").split()


def test_new_forks_pushes_and_opens_without_touching_the_checkout(ebmend, github, repo, tmp_path):
    github.git_over_http = True
    recipe = demo(tmp_path)
    commit_all(tmp_path)
    git(tmp_path, "config", "user.name", "maintainer at work")
    write(tmp_path / "notes.txt", "not committed")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    run = ebmend("pr", "new", recipe.name, "--description", "It builds.", env={"GIT_DIR": tmp_path / ".git"})

    [pull] = repo.pulls
    assert (run.code, run.out.splitlines()[-1]) == (0, f"opened {pull.url}")
    assert next_command(run.err)[2:] == [f"{repo.name}#1", "--upload-test-report", "--", "--robot", "--rebuild"]
    assert (pull.title, pull.base, pull.branch) == ("{tools}[system/system] demo v1.0", "develop", BRANCH)
    assert pull.fork.name == "maintainer/easybuild-easyconfigs" and pull.body.startswith("It builds.")
    assert changed(pull) == [f"{HOME}/demo-1.0.eb", f"{HOME}/fix.patch"]
    said = repo.git("log", "-1", "--format=%an: %s", pull.head_sha)
    assert said == "maintainer at work: adding easyconfigs: demo-1.0.eb and patches: fix.patch"
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    assert github.token() not in run.out + run.err


def test_dry_run_prints_the_diff_and_needs_no_token(ebmend, github, repo, tmp_path):
    run = ebmend("pr", "new", demo(tmp_path), "--dry-run", env={"GITHUB_TOKEN": ""})
    assert run.code == 0 and f"+++ b/{HOME}/fix.patch" in run.out and "demo v1.0" in run.out
    assert not github.writes


def test_a_lint_error_stops_it_before_anything_is_sent(ebmend, github, repo, tmp_path):
    recipe = demo(tmp_path)
    write(tmp_path / "fix.patch", "Edited.\n" + PATCH)
    run = ebmend("pr", "new", recipe, "--format", "json")
    assert (run.code, run.json["action"], github.writes) == (1, "lint-failed", [])
    assert [(f["rule"], f["path"]) for f in run.json["findings"]] == [("wrong-checksum", f"{HOME}/demo-1.0.eb")]


def test_upstreams_repository_is_linted_with_its_profile(repo, propose, tmp_path):
    path = demo(tmp_path)
    path.write_text(path.read_text() + "parallel = 1\n")
    outcome = propose(path)
    assert (outcome.action, [finding.rule for finding in outcome.findings]) == ("lint-failed", ["deprecated-form"])


def test_fixes_that_it_names_are_those_of_the_repositorys_profile(ebmend, repo, tmp_path):
    path = demo(tmp_path)
    path.write_text(path.read_text() + "parallel = 1\n")
    fix = next_command(ebmend("pr", "new", path.name).out)
    assert fix == ["lint", path.name, "--fix", "--profile", "upstream"]


def test_a_changed_patch_is_held_to_its_other_users(propose, repo, tmp_path):
    old = demo(tmp_path / "old", version="0.9")
    repo.commit({f"{HOME}/{old.name}": old.read_text(), f"{HOME}/fix.patch": PATCH})
    outcome = propose(demo(tmp_path, "Edited.\n" + PATCH))
    assert (outcome.action, outcome.findings[0].path) == ("lint-failed", f"{HOME}/demo-0.9.eb")


def test_old_faults_of_a_patchs_other_users_do_not_stop_it(propose, repo, tmp_path):
    old = demo(tmp_path / "old", version="0.9")
    repo.commit({f"{HOME}/{old.name}": old.read_text() + "sources = ['a.tar.gz ']\nchecksums.insert(0, None)\n"})
    assert propose(demo(tmp_path)).action == "opened"


def test_files_that_the_repository_has_are_nothing_to_propose(propose, github, repo, tmp_path):
    recipe = demo(tmp_path)
    repo.commit({f"{HOME}/{recipe.name}": recipe.read_text(), f"{HOME}/fix.patch": PATCH})
    with pytest.raises(EbmendError, match="nothing to propose"):
        propose(recipe)
    assert not github.writes


def test_line_ends_and_ignored_names_survive(propose, repo, tmp_path):
    repo.commit({".gitattributes": "* text=auto\n", ".gitignore": "*.patch\n"})
    patch = PATCH.replace("one\n", "one\r\n")
    propose(demo(tmp_path, patch))
    assert repo.git("cat-file", "-s", f"{repo.pulls[0].head_sha}:{HOME}/fix.patch") == str(len(patch))


def test_a_fork_that_lags_behind_takes_the_branch(propose, github, repo, tmp_path):
    fork = repo.fork("maintainer")
    fork.git("repack", "-a", "-d", "--quiet")
    (fork.path / "objects/info/alternates").unlink()
    for number in range(3):
        repo.commit({"README.md": str(number)})
    assert propose(demo(tmp_path)).action == "opened"
    assert [str(request) for request in github.writes] == [f"POST /repos/{repo.name}/pulls"]


def test_the_cache_spares_a_second_download(propose, repo, tmp_path):
    propose(demo(tmp_path), dry_run=True)
    blob = repo.sha(f"HEAD:{next(iter(OTHER))}")
    repo.commit({"README.md": "The base moves on."})
    (repo.path / "objects" / blob[:2] / blob[2:]).unlink()
    assert propose(demo(tmp_path), dry_run=True).action == "dry-run"


def test_a_cache_that_cannot_be_written_is_done_without(propose, tmp_path, monkeypatch):
    monkeypatch.setenv("EBMEND_CACHE_DIR", str(write(tmp_path / "file", "") / "cache"))
    assert propose(demo(tmp_path)).action == "opened"


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_text_that_is_not_ascii_arrives_whole(ebmend, repo, tmp_path, locale):
    env = {"LC_ALL": locale, "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    recipe = demo(tmp_path / "-a 'b' [é] \udcff")
    run = ebmend("pr", "new", recipe, "--title", "für Zoë", "-m", "naïve", env=env)
    assert run.code == 0, run.err
    [pull] = repo.pulls
    assert (pull.title, repo.git("log", "-1", "--format=%s", pull.head_sha)) == ("für Zoë", "naïve")


def test_a_push_that_the_server_declines_is_given_in_its_words(propose, repo, tmp_path):
    write(repo.fork("maintainer").path / "hooks/pre-receive", "#!/bin/sh\nexit 1\n").chmod(0o755)
    with pytest.raises(EbmendError, match="pre-receive hook declined") as raised:
        propose(demo(tmp_path))
    assert "rules" in raised.value.hint


def test_a_fork_of_the_same_owner_is_named_in_full(propose, github, repo, tmp_path):
    fork = Repo(github, "easybuilders/staging", repo.branch, source=repo.path, parent=repo)
    propose(demo(tmp_path), fork=fork.name, login="easybuilders")
    assert repo.pulls[0].fork is fork


def test_the_owner_pushes_to_the_repository_itself(propose, repo, tmp_path):
    assert propose(demo(tmp_path), login="easybuilders", draft=True).fork == repo.name
    assert repo.pulls[0].draft


def test_a_repository_that_is_no_fork_is_not_pushed_to(propose, github, tmp_path):
    github.add_repo("maintainer/dotfiles")
    with pytest.raises(EbmendError, match="is not a fork"):
        propose(demo(tmp_path), fork="maintainer/dotfiles")


def test_a_branch_with_other_content_is_kept(propose, repo, tmp_path):
    fork = repo.fork("maintainer")
    tip = fork.commit({"work.txt": "mine"}, BRANCH)
    with pytest.raises(EbmendError, match="already has a branch"):
        propose(demo(tmp_path))
    assert (fork.sha(BRANCH), repo.pulls) == (tip, [])
    assert propose(demo(tmp_path), branch="another").action == "opened"


def test_a_second_run_finds_the_pull_request_of_the_first(propose, repo, tmp_path):
    first = propose(demo(tmp_path))
    repo.commit({"README.md": "The base moves on."})
    second = propose(demo(tmp_path))
    assert (second.action, second.number, second.commit) == ("already-open", first.number, first.commit)
    with pytest.raises(EbmendError, match="already open") as raised:
        propose(demo(tmp_path, "Edited.\n" + PATCH))
    assert "pr update 1" in raised.value.hint and len(repo.pulls) == 1


@pytest.mark.parametrize("request_", ["POST .*/forks", "POST .*/pulls"])
@pytest.mark.parametrize("fault", ["drop-before", "drop-after", "500-after"])
def test_a_lost_reply_opens_one_pull_request(propose, github, repo, tmp_path, request_, fault):
    github.fail(request_, fault)
    assert propose(demo(tmp_path)).number == 1
    assert len(repo.pulls) == 1


def test_after_an_outage_the_same_command_goes_on_from_the_pushed_branch(propose, github, repo, tmp_path):
    github.fail("POST .*/pulls", "500", times=None)
    with pytest.raises(EbmendError) as raised:
        propose(demo(tmp_path))
    assert "is pushed" in raised.value.hint
    pushed = repo.fork("maintainer").sha(BRANCH)
    github.heal()
    assert propose(demo(tmp_path)).commit == pushed == repo.pulls[0].head_sha


def around_each_push(monkeypatch, before=lambda: None, after=lambda: None):
    remote = Workspace.remote

    def wrapped(self, url, command, *refs):
        if command[0] != "push":
            return remote(self, url, command, *refs)
        before()
        remote(self, url, command, *refs)
        return after()

    monkeypatch.setattr(Workspace, "remote", wrapped)


def test_a_push_whose_reply_is_lost_counts(propose, repo, tmp_path, monkeypatch):
    def hang_up():
        raise RemoteError("the remote end hung up")

    around_each_push(monkeypatch, after=hang_up)
    assert propose(demo(tmp_path)).commit == repo.pulls[0].head_sha


def test_update_adds_one_commit_and_then_has_nothing_to_do(ebmend, propose, repo, tmp_path):
    first = propose(demo(tmp_path))
    [pull] = repo.pulls
    recipe = demo(tmp_path, version="1.1")
    run = ebmend("pr", "update", pull.url, recipe, "--remove", "demo-1.0.eb", "--title", "demo 1.1", "--format", "json")
    assert (run.code, run.json["action"], run.json["commit"]) == (0, "updated", pull.head_sha)
    assert run.json["message"] == "adding easyconfigs: demo-1.1.eb; removing easyconfigs: demo-1.0.eb"
    assert (repo.sha(f"{pull.head_sha}^"), pull.title) == (first.commit, "demo 1.1")
    assert changed(pull) == [f"{HOME}/demo-1.1.eb", f"{HOME}/fix.patch"]
    assert propose(recipe, pull=pull).action == "unchanged"
    assert propose(demo(tmp_path, version="1.2"), pull=pull, dry_run=True).action == "dry-run"
    assert pull.head_sha == run.json["commit"]


def test_update_never_replaces_what_another_has_pushed(propose, repo, tmp_path, monkeypatch):
    pull = repo.add_pull({"README.md": "New"}, author="maintainer")
    theirs = []
    around_each_push(monkeypatch, before=lambda: theirs.append(pull.push({"README.md": "Newer"})))
    with pytest.raises(EbmendError, match="somebody else has pushed"):
        propose(demo(tmp_path), pull=pull)
    assert [pull.head_sha] == theirs


@pytest.mark.parametrize(
    ("event", "message"),
    [("close", "is closed"), ("merge", "is merged"), ("delete_fork", "is gone"), ("follow", "403")],
)
def test_update_says_why_it_cannot_push(propose, github, repo, tmp_path, event, message):
    github.git_over_http = True
    pull = repo.add_pull({"README.md": "New"}, author="reviewer")
    getattr(pull, event)()
    with pytest.raises(EbmendError, match=message):
        propose(demo(tmp_path), pull=pull)


@pytest.mark.parametrize(
    ("wishes", "message"),
    [({"base": "nope"}, "has no branch nope"), ({"branch": "a b"}, "cannot be"), ({"branch": "--all"}, "cannot be")],
)
def test_a_wrong_branch_is_explained(propose, github, tmp_path, wishes, message):
    with pytest.raises(EbmendError, match=message):
        propose(demo(tmp_path), **wishes)
    assert not github.writes


def test_without_a_token_it_says_how_to_get_one(ebmend, repo, tmp_path):
    run = ebmend("pr", "new", demo(tmp_path), env={"GITHUB_TOKEN": ""})
    assert run.code == 2 and "GITHUB_TOKEN" in run.err


def test_server_that_makes_no_forks_is_named_with_the_way_round(github, propose, tmp_path):
    github.fail("POST .*/forks", "404")
    with pytest.raises(EbmendError, match="could not be forked") as caught:
        propose(demo(tmp_path))
    assert "--fork" in caught.value.hint


def test_refused_title_does_not_hide_that_the_commit_is_pushed(github, repo, propose, tmp_path):
    propose(demo(tmp_path))
    github.fail("PATCH", "403")
    with pytest.raises(EbmendError, match="the commit is pushed, but the title was not changed"):
        propose(demo(tmp_path, version="2.0"), pull=repo.pulls[0], title="Two versions")
