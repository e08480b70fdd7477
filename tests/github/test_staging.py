"""Which tree a pull request gives, and what is fetched for it."""

import contextlib
import os
import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from ebmend.errors import EbmendError
from ebmend.pr_checkout import staging
from ebmend.pr_checkout.remote import LocalRepository, credentials
from support.git import git

pytestmark = pytest.mark.slow

LINES = "".join(f"line {number}\n" for number in range(20))


@pytest.fixture
def repo(github):
    return github.add_repo(files={"a.eb": LINES, "b.eb": "b\n"})


@pytest.fixture
def stage(github, repo, tmp_path):
    def run(*pulls, login="maintainer"):
        texts = [str(getattr(pull, "number", pull)) for pull in pulls]
        with contextlib.ExitStack() as stack:
            wanted = staging.parse_wanted(texts, repo.name, github.url)
            staged = staging.stage(github.client(login), wanted, tmp_path / "cache", stack)
        return staged[0] if len(staged) == 1 else staged

    return run


def files(staged):
    return {path.name: path.read_text() for path in staged.folder.rglob("*") if path.is_file()}


def mirror_of(staged):
    return staged.folder.parents[1] / "git"


def add_commits(repo, count):
    commit = "commit refs/heads/develop\ncommitter maintainer <maintainer@example.org> now\ndata 0\n"
    stream = f"{commit}from {repo.sha()}\n" + commit * (count - 1)
    repo.git("fast-import", "--quiet", "--date-format=now", input=stream.encode())


def pull_with_entries(repo, *entries):
    """Each is a mode, a name, and a content or an object."""
    lines = repo.git("ls-tree", "HEAD").splitlines()
    for mode, name, content in entries:
        kind = {"160000": "commit", "040000": "tree"}.get(mode, "blob")
        sha = repo.git("hash-object", "-w", "--stdin", input=content.encode()) if kind == "blob" else content
        lines.append(f"{mode} {kind} {sha}\t{name}")
    tree = repo.git("mktree", input="\n".join(lines).encode())
    return repo.add_pull(head=repo.git("commit-tree", tree, "-p", "HEAD", "-m", "Change"))


def test_open_pull_request_is_merged_into_the_branch_as_it_is_now(stage, repo):
    pull = repo.add_pull({"a.eb": LINES.replace("line 1\n", "theirs\n"), "b.eb": None})
    tip = repo.commit({"a.eb": LINES.replace("line 18", "ours"), "later.eb": "later\n"})
    staged = stage(pull)
    assert (staged.tree, staged.head_sha, staged.base_sha) == ("merge", pull.head_sha, tip)
    assert staged.files == ["a.eb", "b.eb"]
    merged = LINES.replace("line 1\n", "theirs\n").replace("line 18", "ours")
    assert files(staged) == {"a.eb": merged, "later.eb": "later\n"}


@pytest.mark.parametrize("ours", [{"b.eb": "ours\n"}, {"b.eb": None}, {"new/c.eb": "a folder\n"}])
def test_conflict_falls_back_to_the_head(stage, repo, ours):
    pull = repo.add_pull({"b.eb": "theirs\n", "new": "a file\n"})
    repo.commit(ours)
    staged = stage(pull)
    assert (staged.tree, files(staged)["b.eb"]) == ("head", "theirs\n")
    assert "conflicts with develop" in staged.reason


def test_change_follows_a_file_that_the_branch_has_moved(stage, repo):
    pull = repo.add_pull({"a.eb": LINES.replace("line 1\n", "theirs\n")})
    repo.commit({"a.eb": None, "new/c.eb": LINES + "ours\n"})
    staged = stage(pull)
    assert (staged.tree, staged.files) == ("merge", ["new/c.eb"])
    assert files(staged) == {"b.eb": "b\n", "c.eb": LINES.replace("line 1\n", "theirs\n") + "ours\n"}
    assert staged.warnings == ["its change to a.eb is now in new/c.eb, where that file has moved"]


def test_closed_pull_request_outlives_its_fork(stage, repo):
    pull = repo.add_pull({"c.eb": "c\n"})
    pull.close()
    pull.delete_fork()
    staged = stage(pull)
    assert (staged.pull.state, staged.tree, files(staged)["c.eb"]) == ("closed", "merge", "c\n")


def test_merged_pull_request_is_the_branch_until_its_files_are_gone(stage, repo):
    pull = repo.add_pull({"c.eb": "c\n"})
    pull.merge()
    repo.commit({"c.eb": "mended\n", "d.eb": "d\n"})
    staged = stage(pull)
    assert (staged.tree, staged.files, files(staged)["c.eb"]) == ("base", ["c.eb"], "mended\n")
    pull.base_sha = repo.commit({"c.eb": None})
    staged = stage(pull)
    assert (staged.tree, staged.files, files(staged)["c.eb"]) == ("head", ["c.eb"], "c\n")


def test_files_of_a_fast_forward_come_from_the_api(stage, repo):
    pull = repo.add_pull({"c.eb": "c\n"})
    repo.git("update-ref", "refs/heads/develop", pull.head_sha)
    assert stage(pull).files == ["c.eb"]


def test_deleted_target_branch_leaves_the_head(stage, repo):
    repo.commit({"c.eb": "c\n"}, "old")
    pull = repo.add_pull({"d.eb": "d\n"}, base="old")
    repo.git("update-ref", "-d", "refs/heads/old")
    staged = stage(pull)
    assert (staged.tree, staged.reason, staged.files) == ("head", "the branch old is gone", ["d.eb"])


def test_force_push_is_followed_unless_the_head_is_pinned(stage, repo):
    pull = repo.add_pull({"c.eb": "c\n"})
    old = stage(pull).head_sha
    new = pull.push({"d.eb": "d\n"}, force=True)
    assert (stage(pull).head_sha, stage(pull).files) == (new, ["d.eb"])
    pinned = stage(f"{pull.number}@{old}")
    assert (pinned.head_sha, pinned.files, pinned.warnings) == (old, ["c.eb"], [f"its head is now {new[:12]}"])
    with pytest.raises(EbmendError, match=f"is {new[:12]}, not"):
        stage(f"{pull.number}@{old[:8]}")
    with pytest.raises(EbmendError, match="cannot be fetched"):
        stage(f"{pull.number}@{'1' * 40}")


def test_head_that_vanishes_before_the_fetch_gives_way_to_the_new_one(stage, repo):
    pull = repo.add_pull({"c.eb": "c\n"})
    real = pull.head_sha
    pull.delete_fork()
    pull._head_sha = "1" * 40
    staged = stage(pull)
    assert staged.head_sha == real and "just moved" in staged.warnings[0]


def test_several_share_one_tree_unless_they_conflict(stage, repo):
    one, two, rival = (repo.add_pull(change) for change in ({"c.eb": "c\n"}, {"d.eb": "d\n"}, {"c.eb": "other\n"}))
    first, second = stage(f"{one.number},{two.url}", one)
    assert first.folder == second.folder and {"c.eb", "d.eb"} < files(first).keys()
    with pytest.raises(EbmendError, match=r"#3 conflicts with \S+#1 in c\.eb"):
        stage(one, two, rival)


@pytest.mark.parametrize(("api_tells", "most"), [(True, 10), (False, 100)])
def test_history_is_fetched_only_as_far_as_the_merge_needs(stage, repo, github, api_tells, most):
    if not api_tells:
        github.fail("/compare/", "422", times=None)
    add_commits(repo, 300)
    pull = repo.add_pull({"c.eb": "c\n"})
    add_commits(repo, 20)
    repo.commit({"d.eb": "d\n"})
    staged = stage(pull)
    assert (staged.tree, staged.files) == ("merge", ["c.eb"])
    assert int(git(mirror_of(staged).with_name("commits"), "rev-list", "--count", "--all")) < most


def test_branch_that_was_merged_into_the_pull_request_is_not_its_change(stage, repo, github):
    github.fail("/compare/", "422", times=None)
    pull = repo.add_pull({"c.eb": "c\n"})
    first = pull.head_sha
    tip = repo.commit({"d.eb": "d\n"})
    head = repo.git(
        "commit-tree", repo.git("merge-tree", "--write-tree", first, tip), "-p", first, "-p", tip, "-m", "M"
    )
    pull.fork.git("update-ref", f"refs/heads/{pull.branch}", head)
    add_commits(repo, 6)
    assert stage(pull).files == ["c.eb"]


def test_second_run_fetches_and_writes_nothing(stage, repo, github):
    pull = repo.add_pull({"c.eb": "c\n"})
    first = stage(pull)
    written = (first.folder / "c.eb").stat().st_ctime_ns
    for loose in repo.path.glob("objects/??/*"):
        if loose.parent.name + loose.name not in (pull.head_sha, repo.sha()):
            loose.unlink()
    github.requests.clear()
    assert stage(pull) == first
    assert (first.folder / "c.eb").stat().st_ctime_ns == written and len(github.requests) == 1


def test_runs_at_the_same_time_share_the_cache(stage, repo):
    pulls = [repo.add_pull({f"{name}.eb": name}) for name in "cd"] * 2
    with ThreadPoolExecutor(4) as pool:
        assert [sorted(files(staged))[2:] for staged in pool.map(stage, pulls)] == [["c.eb"], ["d.eb"]] * 2


def test_edited_tree_and_damaged_repository_are_made_again(stage, repo):
    pull = repo.add_pull({"c.eb": "c\n"})
    staged = stage(pull)
    before = files(staged)
    (staged.folder / "c.eb").write_text("edited\n")
    (mirror_of(staged) / "shallow.lock").touch()
    assert files(stage(pull)) == before
    (staged.folder / "a.eb").unlink()
    shutil.rmtree(mirror_of(staged) / "objects")
    shutil.rmtree(mirror_of(staged).with_name("commits") / "objects")
    assert files(stage(pull)) == before


@pytest.mark.parametrize("garbage", [b"", b"\xff\x00[garbage"])
@pytest.mark.parametrize(
    "pattern", ["*/config", "*/shallow", "*/refs/kept/*", "*/objects/??/*", "*/forks/*", "trees/*.json"]
)
def test_garbage_in_the_cache_changes_nothing(stage, repo, pattern, garbage):
    add_commits(repo, 6)
    pull = repo.add_pull({"c.eb": "c\n"})
    first = stage(pull)
    for path in list(first.folder.parents[1].glob(pattern)):
        path.unlink()
        path.write_bytes(garbage)
    assert stage(pull) == first
    pull.push({"d.eb": "d\n"})
    assert stage(pull).files == ["c.eb", "d.eb"]


@pytest.mark.parametrize("innermost", ["files", "folders"])
def test_trees_that_multiply_to_billions_are_refused(ebmend, repo, innermost):
    entry = f"100644 blob {repo.sha('HEAD:b.eb')}" if innermost == "files" else f"040000 tree {repo.git('mktree')}"
    for _ in range(10):
        tree = repo.git("mktree", input="".join(f"{entry}\t{n:020}\n" for n in range(10)).encode())
        entry = f"040000 tree {tree}"
    run = ebmend("lint", "--from-pr", pull_with_entries(repo, ("040000", "many", tree)).number, capped=True)
    assert run.code == 2 and "is larger than 64 MiB" in run.err


def test_names_that_no_file_system_takes_are_left_out(stage, repo):
    staged = stage(repo.add_pull({"n" * 256: "", "d/" * 1500 + "deep.eb": "", "c.eb": "c\n"}))
    assert sorted(files(staged)) == ["a.eb", "b.eb", "c.eb"]
    assert [warning.rpartition(": ")[2] for warning in staged.warnings] == ["its name is too long"] * 2


def test_full_disk_is_named_and_the_next_run_succeeds(ebmend, repo, tmp_path):
    pull = repo.add_pull({"large.txt": random.Random(0).randbytes(3_000_000)})
    env = {"EBMEND_CACHE_DIR": tmp_path / "cache"}
    run = ebmend("lint", "--from-pr", pull.number, env=env, largest_file=2_000_000)
    assert run.code == 2 and "space" in run.err
    assert ebmend("lint", "--from-pr", pull.number, env=env).code == 0


def test_old_trees_are_pruned_unless_they_are_in_use(stage, repo, github, tmp_path, monkeypatch):
    monkeypatch.setattr("ebmend.pr_checkout.trees._ALWAYS_KEPT", 1)
    idle, busy, new = (repo.add_pull({f"{name}.eb": name}) for name in "cde")
    unused = stage(idle).folder
    with contextlib.ExitStack() as stack:
        (used,) = staging.stage(
            github.client(), staging.parse_wanted([busy.url], "", github.url), tmp_path / "cache", stack
        )
        for use in unused.parent.glob("*.use"):
            os.utime(use, (0, 0))
        stage(new)
    assert used.folder.exists() and not unused.exists()


def test_cache_in_gits_reftable_format_is_made_anew(stage, repo):
    pull = repo.add_pull({"c.eb": "c"})
    reftable = stage(pull).folder.parents[1] / "git/reftable"
    reftable.mkdir()
    assert stage(pull).files == ["c.eb"] and not reftable.exists()


def test_push_that_may_need_the_workflow_scope_is_not_blamed_on_the_network(github, tmp_path):
    reason = (
        "Unable to determine if workflow can be created or updated due to timeout; `workflows` scope may be required."
    )
    assert "sync your fork" in LocalRepository(tmp_path, github.client())._explained("cannot push", reason, True).hint


def test_commits_go_once_most_of_them_are_long_unused(stage, repo, monkeypatch):
    monkeypatch.setattr("ebmend.pr_checkout.mirror._MOST_UNUSED", 1)
    old, other, used = (repo.add_pull({f"{name}.eb": name}) for name in "cde")
    cache = stage(old, other, used)[0].folder.parents[1]

    def age(*commits):
        for ref in (ref for commit in commits for ref in cache.glob(f"*/refs/kept/{commit}")):
            os.utime(ref, (0, 0))

    def holders():
        listing = "cat-file", "--batch-all-objects", "--batch-check"
        return [name for name in ("git", "commits") if old.head_sha in git(cache / name, *listing)]

    age(old.head_sha, used.head_sha)
    stage(used)
    assert holders() == ["git", "commits"]
    age(other.head_sha)
    stage(used)
    assert "git" in holders()  # half of its commits are in use
    age(repo.sha())
    assert files(stage(used))["e.eb"] == "e" and holders() == []
    assert files(stage(old))["c.eb"] == "c"


def test_links_that_lead_out_submodules_and_unsafe_names_are_left_out(stage, repo, tmp_path):
    (tmp_path / "secret").write_text("secret")
    links = {"in.eb": "a.eb", "out.eb": str(tmp_path / "secret"), "chain.eb": "out.eb", "up": "..", "loop": "loop"}
    inner = repo.sha("HEAD^{tree}")
    others = [("160000", "module", repo.sha()), ("040000", "..", inner), ("040000", ".GIT", inner)]
    staged = stage(pull_with_entries(repo, *(("120000", *link) for link in links.items()), *others))
    assert sorted(os.listdir(staged.folder)) == [".git", "a.eb", "b.eb", "in.eb"]
    assert not (staged.folder.parent / "a.eb").exists()
    assert len(staged.warnings) == 9


def test_attributes_start_no_filter_and_no_merge_driver(stage, repo, tmp_path, monkeypatch):
    pull = repo.add_pull({".gitattributes": "* filter=x merge=x eol=crlf\n", "a.eb": "first\n" + LINES})
    repo.commit({"a.eb": LINES + "last\n"})
    touch = f"touch {tmp_path}/ran"
    (tmp_path / "config").write_text(
        f'[filter "x"]\nsmudge = {touch}\nclean = {touch}\n[merge "x"]\ndriver = {touch}\n'
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    assert (stage(pull).folder / "a.eb").read_bytes() == f"first\n{LINES}last\n".encode()
    assert not (tmp_path / "ran").exists()


def test_new_ignore_comment_is_pointed_out(stage, repo):
    repo.commit({"b.eb": "b  # ebmend: ignore\n"})
    staged = stage(repo.add_pull({"b.eb": "b  # ebmend: ignore\nmore\n", "c.eb": "# ebmend: ignore-file\n"}))
    assert staged.warnings == ["it adds an `ebmend: ignore` comment to c.eb, which may hide findings"]


def test_private_repository_gets_the_token_and_no_file_or_command_line_does(stage, repo, github, tmp_path, monkeypatch):
    pull = repo.add_pull({"c.eb": "c\n"})
    github.git_over_http = repo.private = True
    (tmp_path / "config").write_text(f"[credential]\nhelper = store --file {tmp_path}/stored\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    monkeypatch.setenv("GIT_TRACE", str(tmp_path / "commands"))
    assert stage(pull).files == ["c.eb"]
    assert "fetch" in (tmp_path / "commands").read_text()
    assert [
        path for path in tmp_path.rglob("*") if path.is_file() and github.token().encode() in path.read_bytes()
    ] == []


def test_token_is_for_the_apis_own_site_only(github):
    assert credentials(github.client(), f"{github.url}/a/b.git")[1]
    assert credentials(github.client(), "https://example.org/a/b.git") == ([], {})


def test_repository_that_cannot_be_reached_is_explained(stage, repo, github):
    pull = repo.add_pull({"c.eb": "c\n"})
    pull.delete_fork()
    (repo.path / "HEAD").unlink()
    with pytest.raises(EbmendError, match="cannot fetch from file://"):
        stage(pull)
