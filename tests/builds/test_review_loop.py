"""`pr new`, `build --from-pr --upload-test-report` and `pr status`, with real git and real eb."""

import json
import os
import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from ebmend import fs
from ebmend.cli import boundary, terminal
from ebmend.github.client import GitHub
from ebmend.report.codec import to_json
from ebmend.report.files import SavedReport
from ebmend.workflows import build
from support import github_api, github_openapi
from support.builds import EBMEND
from support.github import FAULTS, github, serving_github  # noqa: F401
from support.runs import typed
from support.shared import require

REPO = "owner/recipes"
LAYOUT = {"easybuild/easyconfigs/README.md": "Recipes\n"}
AUTHOR = {
    f"GIT_{who}_{what}": "maintainer@example.org" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
}
PRIVATE = {
    "DB_PASS": "correct-horse",
    "ftp_proxy": "http://maintainer:battery-staple@127.0.0.1:9",
    "MY_TOKEN": "open-sesame",
    "SITE_NOTE": "not-for-strangers",
}
FAILING = "echo $DB_PASS $ftp_proxy $MY_TOKEN; echo 'f.c:3:1: error: ask @reviewer'; exit 1"


@pytest.fixture(scope="module")
def loop(new_workshop, tmp_path_factory):
    """The loop, run once as a user would."""
    workshop = new_workshop()
    checksums = [fs.digest(workshop.sources / "tree.tar.gz")]
    recipe = workshop.recipe("demo", checksums=checksums, postinstallcmds=[FAILING])

    def ebmend(*arguments):
        command = [*EBMEND, *map(str, arguments), "--repo", REPO, "--format=json"]
        done = subprocess.run(command, cwd=workshop.root, env=os.environ | AUTHOR, capture_output=True, text=True)
        assert done.returncode < 2, done.stderr
        return json.loads(done.stdout)

    with pytest.MonkeyPatch.context() as patch, serving_github(tmp_path_factory.mktemp("github"), patch) as fake:
        fake.git_over_http = True
        repo = fake.add_repo(REPO, LAYOUT)
        ebmend("pr", "new", recipe)
        flags = ("--from-pr", 1, "--repo", REPO, "--upload-test-report", "--format=json")
        built = workshop.build(*flags, env=PRIVATE)
        status = ebmend("pr", "status", 1)
    return SimpleNamespace(github=fake, pull=repo.pulls[0], recipe=recipe, built=built, status=status)


def test_status_shows_what_the_build_of_the_new_pull_request_posted(loop):
    (host,), (gist,), (comment,) = loop.status["hosts"], loop.github.gists, loop.pull.bodies
    assert (loop.built.code, json.loads(loop.built.out)) == (1, loop.built.report)
    assert comment.startswith("Test report by @maintainer\n**FAILED**\nBuild succeeded for 0 out of 1 ")
    assert (host["host"], host["status"], host["full_report"]) == (os.uname().nodename, "failed", gist.url)
    assert (host["commit"], host["predates_head"]) == (loop.pull.head_sha, False)
    assert host["cause"] == loop.built["demo"]["causes"][0]["headline"]


def test_environment_is_in_no_gist_comment_or_log_tail(loop):
    files = loop.github.gists[0].files
    sent = "\n".join([*files.values(), *loop.pull.bodies])
    assert "maintainer:***@" in files["tail-1-demo-1.0-command.log"] and "tail-1-demo-1.0-easybuild.log" in files
    for secret in ("correct-horse", "battery-staple", "open-sesame", "not-for-strangers", loop.github.token()):
        assert secret not in sent


def test_filtered_variable_keeps_its_name(loop):
    files = loop.github.gists[0].files
    assert "MY_TOKEN" in files["ebmend-report.md"]
    assert json.loads(files["report.json"])["environment"]["MY_TOKEN"] is None


@pytest.mark.parametrize(("token", "said"), [("wrong", "Bad credentials"), (None, "lacks the scope gist")])
def test_token_is_tried_before_the_build(github, workshop, token, said):  # noqa: F811
    github.users["maintainer"].scopes = ["public_repo"]
    built = workshop.build(
        workshop.recipe("demo"), "--upload-test-report", env={"GITHUB_TOKEN": token or github.token()}
    )
    assert built.code == 2 and said in built.err
    assert not built.folder.exists() and not workshop.prefix.exists()


@pytest.fixture
def again(loop, github, monkeypatch, tmp_path, capsys):  # noqa: F811
    """Run a command in this process. It does not wait, and a build is a copy of the one that was made."""

    def copy_of_build(inputs, eb_info, settings, command, folder, *more):
        shutil.copytree(loop.built.folder, folder, ignore=shutil.ignore_patterns("upload.json"))
        report = loop.built.report | {"pull_requests": to_json(inputs.pull_requests), "status": run.status}
        (folder / "report.json").write_text(json.dumps(report))
        return SavedReport(typed(report), folder)

    def run(*arguments):
        monkeypatch.setattr(terminal, "_masks", [])
        monkeypatch.setattr("sys.argv", ["ebmend", *map(str, arguments)])
        return boundary.dispatch(), *capsys.readouterr()

    run.status = "failed"
    monkeypatch.setattr(build, "build_here", copy_of_build)
    monkeypatch.setattr(GitHub, "connect", lambda **options: github.client(progress=options["progress"]))
    monkeypatch.chdir(tmp_path)
    for name, value in AUTHOR.items():
        monkeypatch.setenv(name, value)
    return run


def test_loop_survives_a_fault_at_each_request_in_turn(loop, github, again, tmp_path):  # noqa: F811
    def whole_loop(at=None, fault=None):
        repo = github.add_repo(f"owner/recipes-{at}-{fault}", LAYOUT)
        github.gists.clear()
        github.requests.clear()
        if at:
            github.fail(at, fault)
        there, folder = ("--repo", repo.name), tmp_path / repo.name
        runs = [
            again("pr", "new", loop.recipe, *there),
            again("build", "--from-pr", 1, "--upload-test-report", "--report-dir", folder, *there),
            again("pr", "status", 1, "--format=json", *there),
        ]
        assert [code for code, _, _ in runs] == [0, 1, 1], (at, fault, runs)
        assert (len(github.gists), [len(pull.comments) for pull in repo.pulls]) == (1, [1]), (at, fault)
        assert [host["full_report"] for host in json.loads(runs[-1][1])["hosts"]] == [github.gists[0].url]

    whole_loop()
    for at, request in enumerate(list(github.requests), 1):
        # Faults differ in what they leave behind only where something is written.
        for fault in [FAULTS[at % len(FAULTS)]] if request.method == "GET" else ("429", "drop-before", "drop-after"):
            whole_loop(at, fault)


def test_outage_after_the_build_keeps_the_report_and_names_the_way_on(github, again, tmp_path):  # noqa: F811
    pull = github.add_repo().add_pull({"easybuild/easyconfigs/d/demo/demo-1.0.eb": "name = 'demo'\n"})
    github.fail("/gists", "500", times=None)
    code, out, err = again("build", "--from-pr", 1, "--upload-test-report", "--report-dir", "report")
    assert code == 2 and "FAILED" in out and err.endswith(f"run: ebmend report upload {tmp_path}/report\n")
    github.heal()
    assert (again("report", "upload", tmp_path / "report")[0], len(pull.comments)) == (0, 1)


@pytest.mark.parametrize(
    ("status", "code", "said"),
    [("interrupted", 130, "ebmend report upload"), ("nothing-built", 0, "nothing is posted")],
)
def test_build_without_a_result_posts_nothing(loop, github, again, status, code, said):  # noqa: F811
    again.status = status
    done = again("build", loop.recipe, "--upload-test-report", "--report-dir", "report")
    assert (done[0], github.writes) == (code, []) and said in done[2]


def test_dry_run_builds_and_prints_what_the_upload_then_sends(github, again):  # noqa: F811
    pull = github.add_repo().add_pull({"easybuild/easyconfigs/d/demo/demo-1.0.eb": "name = 'demo'\n"})
    flags = ("--from-pr", 1, "--runner", "local", "--upload-test-report", "--dry-run", "--report-dir", "report")
    code, out, err = again("build", *flags, "--format=json")
    assert (code, json.loads(out)["status"], github.writes) == (1, "failed", []) and "nothing was sent" in err
    assert again("report", "upload", "report")[0] == 0
    (gist,) = github.gists
    assert all(text in err for text in (*gist.files.values(), pull.bodies[0].replace(gist.url, "GIST_URL")))


@pytest.mark.slow
@pytest.mark.parametrize(("flag", "said"), [("--dry-run", "needs --upload-test-report"), ("--runner=pbs", "'local'")])
def test_flag_that_cannot_be_honoured_builds_nothing(ebmend, flag, said):
    done = ebmend("build", "demo.eb", flag)
    assert done.code == 2 and said in done.err


def test_loop_needs_only_the_described_operations(loop, github, again, monkeypatch):  # noqa: F811
    require(github_openapi.DESCRIPTION.exists(), "needs the OpenAPI description")
    paths, answer = json.loads(github_openapi.DESCRIPTION.read_text())["paths"], github_api.answer
    known = [f"{method.upper()} {re.sub('{[^}]+}', '[^/]+', path)}" for path in paths for method in paths[path]]

    def minimal(fake, request):
        return answer(fake, request) if re.fullmatch("|".join(known), str(request)) else (404, {"message": "Not Found"})

    monkeypatch.setattr(github_api, "answer", minimal)
    monkeypatch.setenv("EBMEND_REPO", REPO)  # upstream's own would hold the recipe to its style
    repo = github.add_repo(REPO, LAYOUT)
    repo.fork("maintainer")
    assert again("pr", "new", loop.recipe)[0] == again("pr", "update", 1, "--title", "A demo")[0] == 0
    for number in range(6):  # so far that GitHub is asked for the merge base
        repo.commit({"README.md": str(number)})
    assert again("build", "--from-pr", 1, "--upload-test-report", "--report-dir", "report")[0] == 1
    assert (again("report", "upload", "report")[0], again("pr", "status", 1, "--comment")[0]) == (0, 1)
    assert (repo.pulls[0].title, len(repo.pulls[0].comments), len(github.gists)) == ("A demo", 2, 1)
