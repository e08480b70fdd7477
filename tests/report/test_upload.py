"""`ebmend report upload`"""

import contextlib
import errno
import itertools
import json
import os
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from ebmend.errors import EbmendError
from ebmend.github.client import GitHub
from ebmend.publish.upload import plan_upload, upload
from ebmend.publish.upload_state import load_state
from support.github import FAULTS, github  # noqa: F401
from support.recipes import write
from support.runs import sample_report
from support.shared import ROOT

pytestmark = pytest.mark.slow

LOG = "builds/2-solver-4.0/easybuild.log"


class Desk:
    """A saved report on a pull request of the fake GitHub."""

    def __init__(self, fake, folder):
        self.github, self.folder, self.repo = fake, folder, fake.add_repo("owner/recipes")
        self.report = sample_report() | {"pull_requests": []}
        self.pull = self.add_pull()
        write(folder / LOG, "make: *** [check] Error 1\n")

    def add_pull(self, **fields):
        pull = self.repo.add_pull({"a.eb": "text"})
        shas = {"head_sha": pull.head_sha, "base_sha": pull.base_sha, "tree": "merge"}
        self.report["pull_requests"].append(
            {"repo": self.repo.name, "number": pull.number, "url": pull.url} | shas | fields
        )
        self.save()
        return pull

    def save(self, **fields):
        self.report |= fields
        write(self.folder / "report.json", json.dumps(self.report))

    def upload(self, login="maintainer", **options):
        client = self.github.client(login)
        return upload(
            plan_upload(self.folder, client, repo="other/repo", **options), client, self.folder.parent / "cache"
        )

    @property
    def counts(self):
        return len(self.github.gists), *(len(pull.comments) for pull in self.repo.pulls)


@pytest.fixture
def desk(github, tmp_path):  # noqa: F811
    return Desk(github, tmp_path / "the report")


def test_report_becomes_one_secret_gist_and_a_comment_that_links_to_it(desk, ebmend):
    done = ebmend("report", "upload", desk.folder, "--format=json")
    (gist,), (comment,) = desk.github.gists, desk.pull.comments
    assert (done.code, done.json["gist"]["url"], done.json["comments"][0]["id"]) == (0, gist.url, comment.id)
    assert list(gist.files) == ["ebmend-report.md", "report.json", "tail-2-solver-4.0-easybuild.log"]
    assert not gist.public and json.loads(gist.files["report.json"])["status"] == "failed"
    assert f"See {gist.url} for a full test report.\n\nTested commit {desk.pull.head_sha}" in comment.body


def test_gist_is_public_when_asked(desk):
    assert desk.upload(public=True).gist.public


def test_two_pull_requests_share_one_gist(desk):
    second = desk.add_pull()
    desk.upload()
    assert desk.counts == (1, 1, 1)
    assert f"Tested commit {second.head_sha}" in second.bodies[0] and "with `owner/recipes#1" in second.bodies[0]


def test_pull_request_that_refuses_does_not_cost_the_next_its_comment(desk):
    desk.add_pull()
    desk.github.fail("POST .*/1/comments", "403")
    with pytest.raises(EbmendError, match="HTTP 403"):
        desk.upload()
    assert desk.counts == (1, 0, 1)
    desk.upload()
    assert desk.counts == (1, 1, 1)


def test_report_without_a_pull_request_gets_only_a_gist(desk):
    desk.save(pull_requests=[])
    desk.upload()
    assert desk.counts == (1, 0)


@pytest.mark.parametrize("state", [None, "", "[]", "{", '{"format_version": 1, "gist": 1}'])
def test_second_upload_writes_nothing_even_without_its_state(desk, state):
    desk.upload()
    (desk.folder / "upload.json").unlink() if state is None else write(desk.folder / "upload.json", state)
    desk.github.requests.clear()
    assert (desk.upload().gist.action, desk.github.writes) == ("unchanged", [])


def test_uploads_at_the_same_time_post_once(desk):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: desk.upload(), range(3)))
    assert (desk.counts, len(desk.github.writes)) == ((1, 1), 2)


def test_report_that_was_triaged_again_updates_its_gist(desk):
    desk.upload()
    desk.report["builds"][1]["causes"][0]["headline"] = "A better cause"
    desk.save()
    shutil.rmtree(desk.folder / "builds")
    desk.upload()
    files = desk.github.gists[0].files
    assert (desk.counts, len(files)) == ((1, 1), 2)
    assert "A better cause" in files["report.json"] and "A better cause" in desk.pull.bodies[0]


def test_deleted_gist_is_made_again(desk):
    desk.upload()
    desk.github.gists.clear()
    assert desk.upload().gist.url in desk.pull.bodies[0]


def test_rerun_on_the_same_host_and_commit_updates_its_comment(desk):
    desk.report["pull_requests"][0]["files"] = ["s/solver/solver-4.0.eb"]
    desk.save()
    desk.upload()
    without_dependency = [desk.report["builds"][0] | {"recipe": "solver-4.0.eb"}]
    desk.save(started="2026-03-03T09:00:00+00:00", builds=without_dependency)
    assert desk.upload().gist.url in desk.pull.bodies[0]
    assert desk.counts == (2, 1)


def test_rerun_that_finds_a_dependency_installed_updates_the_comment(desk):
    desk.report["pull_requests"][0]["files"] = ["libgrid-2.1.eb", "solver-4.0.eb"]
    dependency, asked = desk.report["builds"][0] | {"requested": False}, desk.report["builds"][1] | {"requested": True}
    desk.save(builds=[dependency, asked])
    desk.upload()
    desk.save(started="2026-03-03T09:00:00+00:00", builds=[asked])
    desk.upload()
    assert desk.counts == (2, 1)


def test_run_of_other_recipes_neither_replaces_a_failure_nor_hides_it(desk, ebmend):
    def passes(name, day):
        builds = [sample_report()["builds"][0] | {"recipe": name}]
        desk.save(started=f"2026-03-0{day}T09:00:00+00:00", status="success", builds=builds)
        desk.upload()
        return [host["status"] for host in ebmend("pr", "status", desk.pull.url, "--format=json").json["hosts"]]

    desk.report["pull_requests"][0]["files"] = ["libgrid-2.1.eb", "solver-4.0.eb", "other-1.0.eb"]
    desk.save()
    desk.upload()
    assert (passes("other-1.0.eb", 3), desk.counts) == (["failed"], (2, 2))
    assert (passes("solver-4.0.eb", 4), desk.counts) == (["success"], (3, 3))


def test_other_host_commit_or_user_gets_its_own_comment(desk):
    desk.upload()
    desk.upload("reviewer")
    desk.save(host=desk.report["host"] | {"name": "node18"})
    desk.upload()
    desk.report["pull_requests"][0]["head_sha"] = desk.pull.push({"a.eb": "better"})
    desk.save(started="2026-03-03T09:00:00+00:00")
    desk.upload()
    assert desk.counts == (4, 4)


@pytest.mark.parametrize(("day", "status"), [(1, "success"), (3, "interrupted")])
def test_earlier_or_interrupted_run_does_not_replace_a_result(desk, day, status):
    desk.upload()
    before = desk.pull.bodies
    desk.save(started=f"2026-03-0{day}T09:00:00+00:00", status=status)
    assert [posted.action for posted in desk.upload().comments.values()] == ["kept"]
    assert desk.pull.bodies == before


def test_nothing_is_posted_when_nothing_was_built(desk, ebmend):
    desk.save(status="nothing-built")
    done = ebmend("report", "upload", desk.folder)
    assert (done.code, desk.github.requests) == (0, []) and "nothing was built" in done.err


def test_pull_request_whose_recipes_were_all_installed_gets_no_comment(desk):
    desk.report["builds"][2]["status"] = "nothing-built"
    desk.add_pull(files=["v/viewer/viewer-1.3.eb"])
    desk.upload()
    assert desk.counts == (1, 1, 0)


def test_report_from_another_github_is_not_posted_on_this_one(desk):
    desk.add_pull(url="https://git.example.org/owner/recipes/pull/2")
    with pytest.raises(EbmendError, match="GITHUB_API_URL leads to"):
        desk.upload()
    assert not desk.github.writes


def test_only_stored_logs_are_sent_and_their_secrets_are_masked(desk, monkeypatch):
    monkeypatch.setenv("DB_PASS", "correct-horse")
    monkeypatch.delenv("GITHUB_TOKEN")
    write(desk.folder / LOG, f"{'x' * 392} correct-horse\ngot {desk.github.token()}\n")
    write(desk.folder / "notes.txt", "private words")
    desk.report["builds"][1]["logs"]["command.log"] = "notes.txt"
    desk.save()
    desk.upload()
    sent = json.dumps([request.body for request in desk.github.writes])
    assert "got ***" in sent and not any(part in sent for part in ("correct", "private words", desk.github.token()))


def test_debug_records_are_left_out_since_they_hold_the_environment(desk):
    start = "== 2026-03-02 09:15:00,000 environment.py:197"
    write(desk.folder / LOG, f"{start} DEBUG Restoring environment: {{'A': 1,\n'B': 2}}\n{start} ERROR It failed\n")
    desk.upload()
    assert desk.github.gists[0].files["tail-2-solver-4.0-easybuild.log"] == f"{start} ERROR It failed\n"


def test_dry_run_shows_what_is_then_sent(desk, ebmend):
    shown = ebmend("report", "upload", desk.folder, "--dry-run", "--format=json").json
    text = ebmend("report", "upload", desk.folder, "--dry-run", env={"GITHUB_TOKEN": "wrong"}).out
    assert not desk.github.writes and not (desk.folder / "upload.json").exists()
    url = desk.upload().gist.url
    body = shown["comments"][0]["body"]
    assert [request.body for request in desk.github.writes] == [shown["gist"], {"body": body.replace("GIST_URL", url)}]
    assert body.replace("@maintainer", "@LOGIN") in text
    assert all(file["content"] in text for file in shown["gist"]["files"].values())


def test_failed_upload_prints_the_command_that_resumes_it(desk, ebmend):
    desk.github.fail("POST .*/comments", "429", times=None)
    done = ebmend("report", "upload", desk.folder, "--public-gist")
    assert (done.code, desk.counts) == (2, (1, 0)) and "rate limited" in done.err
    desk.github.heal()
    _, *resume = shlex.split(done.err.rpartition("run: ")[2])
    assert (ebmend(*resume).code, desk.counts, resume[-1]) == (0, (1, 1), "--public-gist")


@pytest.mark.parametrize("fault", FAULTS)
def test_outage_that_starts_at_any_request_is_resumed_without_a_second_post(desk, fault):
    desk.upload()
    for at in range(1, len(desk.github.requests) + 1):
        desk.github.gists.clear()
        desk.pull.comments.clear()
        (desk.folder / "upload.json").unlink()
        desk.github.fail(at, fault, times=None)
        with pytest.raises(EbmendError):
            desk.upload()
        desk.github.heal()
        desk.upload()
        assert desk.counts == (1, 1), at


def test_slow_gist_that_lands_after_the_search_is_not_left_behind(desk, monkeypatch):
    fake, serve = desk.github, desk.github.serve_api

    def late(request, content):
        if str(request) == "POST /gists" and fake.writes:
            serve(request, content)
        return serve(request, content)

    monkeypatch.setattr(fake, "serve_api", late)
    fake.fail("POST /gists", "drop-before")
    assert [desk.upload().gist.id] == [gist.id for gist in fake.gists]


def test_state_of_format_1_is_still_read_and_written(tmp_path):
    sample = json.loads((ROOT / "tests/report/samples/upload-1.json").read_text())
    path = write(tmp_path / "upload.json", json.dumps(sample))
    assert load_state(tmp_path, "another report", sample["api_url"]).gist_id is None
    load_state(tmp_path, sample["report"], sample["api_url"]).save(tmp_path)
    assert json.loads(path.read_text()) == sample


def test_state_of_a_later_format_is_refused(desk):
    write(desk.folder / "upload.json", '{"format_version": 2}')
    with pytest.raises(EbmendError, match="has format 2"):
        desk.upload()


@pytest.mark.parametrize("fault", [KeyboardInterrupt, OSError(errno.ENOSPC, "No space left on device")], ids=repr)
def test_upload_that_is_stopped_at_any_step_is_finished_by_the_next(desk, fault):
    for wanted in itertools.count():
        desk.pull.comments.clear()
        desk.github.gists.clear()
        (desk.folder / "upload.json").unlink(missing_ok=True)
        steps = itertools.count()

        def step(*, is_write, steps=steps, wanted=wanted):
            if (is_write or fault is KeyboardInterrupt) and next(steps) == wanted:
                raise fault

        def exchange(*arguments, exchange=GitHub._exchange, step=step):
            return (exchange(*arguments), step(is_write=False))[0]

        with pytest.MonkeyPatch.context() as patch, contextlib.suppress(KeyboardInterrupt):
            patch.setattr(GitHub, "_exchange", exchange)
            patch.setattr(os, "replace", lambda *names, do=os.replace, step=step: step(is_write=True) or do(*names))
            desk.upload()
        assert fault is KeyboardInterrupt or desk.counts == (1, 1)
        desk.upload()
        assert desk.counts == (1, 1), wanted
        if next(steps) <= wanted:
            break
    assert wanted
