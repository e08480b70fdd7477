"""From a comment to a report, on the local runner."""

import os
import re
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from ebmend.bot.state import only_instance
from ebmend.github.comments import IssueComment
from ebmend.pulls.reports import read_report
from ebmend.runners.local import LocalRunner
from support.bot import ASK, RECIPE, SOUND, acknowledgements_on, replies_on, reports_on
from support.builds import EBMEND
from support.recipes import write
from support.slurm import until

pytestmark = pytest.mark.slow


@pytest.fixture
def slurm_commands(site, tmp_path, monkeypatch):
    """Scripts in the place of Slurm's commands, for faults that a real one cannot be made to show quickly."""
    site.configure(runner="slurm")
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")

    def put(**scripts):
        for name, script in scripts.items():
            write(tmp_path / "bin" / name, f"#!/bin/sh\n{script}\n").chmod(0o755)

    return put


def test_acknowledgement_is_updated_in_place_and_the_report_is_new(site, pull):
    pull.add_comment("reviewer", f"{ASK}\r\nCORE_CNT=2")
    with site.holding():
        (request,) = site.round()
        (running,) = acknowledgements_on(pull)
    for fact in (os.uname().nodename, pull.head_sha, "--parallel=2", f"`{request.job_id}`", "Status: running"):
        assert fact in running
    site.settle()
    _, acknowledgement, report = pull.comments
    assert "Status: finished: FAILED" in acknowledgement.body
    read = read_report(IssueComment.of({"id": report.id, "body": report.body, "updated_at": report.updated_at}))
    assert (read.status, read.commit, [read.link]) == ("failed", pull.head_sha, [g.url for g in site.github.gists])


def test_repeated_request_gets_its_own_job_and_report(site, pull):
    pull.add_comment("reviewer", f"{ASK}\n{ASK}")
    site.settle()
    pull.add_comment("reviewer", ASK)
    site.settle()
    assert (len(set(site.starts)), len(reports_on(pull)), len(site.github.gists)) == (3, 3, 3)


def test_job_has_no_token(site, pull):
    write(site.script, f"env > {site.folder}/env")
    pull.add_comment("reviewer", ASK)
    assert site.settle()[0].outcome == "no-report"
    env = (site.folder / "env").read_text()
    assert "GITHUB_API_URL" in env and site.github.token() not in env


def test_user_goes_by_id_and_is_turned_away_once(site, pull):
    site.github.users["reviewer"].id += 10_000
    pull.add_comment("reviewer", f"{ASK} cc @second")
    pull.add_comment("reviewer", ASK)
    assert site.round() == []
    (reply,) = replies_on(pull)
    assert "not allowed" in reply and re.findall(r"@\w+", reply) == ["@reviewer"]


def test_refusals_of_one_comment_are_one_reply_that_pings_nobody_else(site, pull):
    pull.add_comment("reviewer", f'{ASK} CORE_CNT=9999\n{ASK} EB_ARGS="@second"\n{ASK}')
    assert len(site.settle()) == 1
    (reply,) = replies_on(pull)
    assert "9999" in reply and "EB_ARGS" in reply
    assert re.findall(r"@\w+", re.sub("`[^`]*`", "", reply)) == ["@reviewer"]


def test_head_that_may_have_moved_needs_its_commit(site, pull):
    old = pull.head_sha
    pull.add_comment("reviewer", ASK)
    head = pull.push({RECIPE: SOUND + "# changed\n"})
    pull.fork.pushed_at = "2999-01-01T00:00:00Z"
    for commit in (old, head[:7]):
        pull.add_comment("reviewer", f"{ASK} COMMIT={commit}")
    assert site.round() == []
    assert [f"`COMMIT={head}`" in reply for reply in replies_on(pull)] == [True] * 3
    pull.add_comment("reviewer", f"{ASK} COMMIT={head}")
    assert [request.head for request in site.settle()] == [head]


def test_limits_make_requests_wait_and_their_heads_stay_pinned(site, pull):
    site.configure({"max_jobs_per_user": 1}, max_jobs=2)
    site.config.write_text(site.config.read_text().replace(" }", f", third = {site.github.add_user('third').id} }}"))
    pinned = pull.head_sha
    for login in ("reviewer", "reviewer", "second", "third"):
        pull.add_comment(login, ASK)
    with site.holding():
        assert [request.state for request in site.round()] == ["running", "waiting", "running", "waiting"]
        pull.push({RECIPE: SOUND + "# changed\n"})
    site.settle()
    assert [f"Tested commit {pinned}" in report for report in reports_on(pull)] == [True] * 4


def test_status_and_cancel(site, pull):
    site.configure(max_jobs=1)
    pull.add_comment("reviewer", f"{ASK}\n{ASK}")
    with site.holding():
        site.round()
        pull.add_comment("second", "@maintainer status")
        pull.add_comment("second", "@maintainer cancel")
        assert [request.outcome for request in site.settle()] == ["cancelled"] * 2
    status, cancel = replies_on(pull)
    assert "| running" in status and "| waiting" in status and "Cancelling 2 requests" in cancel
    assert ["cancelled by `second`" in report for report in reports_on(pull)] == [True] * 2


def test_help_and_typo_get_one_reply_each_and_other_bots_targets_none(site, pull):
    for text in ("bot: help", "@maintainer please tset @ cluster", "@maintainer please test @ elsewhere", "Thanks!"):
        pull.add_comment("reviewer", text)
    assert site.settle() == []
    helped, hinted = replies_on(pull)
    assert "CORE_CNT" in helped and "did not understand" in hinted


def test_time_limit_is_reported_with_the_log(site, pull):
    site.configure(time_limit="2s")
    pull.add_comment("reviewer", ASK)
    with site.holding():
        site.settle()
    (report,) = reports_on(pull)
    assert "reached its time limit" in report and "building 1@" in report


def test_cancelled_job_whose_comment_was_deleted_is_recorded_and_reported(site, pull):
    """EESSI/software-layer#285"""
    pull.add_comment("reviewer", ASK)
    with site.holding():
        (request,) = site.round()
        pull.comments.clear()
        LocalRunner().cancel({request.name: site.folder / "state/jobs" / request.name})
        assert site.settle()[0].outcome == "cancelled"
    assert len(pull.comments) == 1 and "was cancelled" in reports_on(pull)[0]
    with site.bot() as bot:
        assert "was deleted" in bot.state.run("SELECT error FROM outbox WHERE state = 'dropped'")[0][0]


def test_missing_setting_is_refused_at_the_start(site, ebmend):
    """EESSI/software-layer#268"""
    site.config.write_text(re.sub("prefix = .*", "", site.config.read_text()))
    site.github.requests.clear()
    done = ebmend("bot", "run", "--config", site.config)
    assert (done.code, site.github.requests) == (2, []) and "prefix" in done.err


def test_failed_submission_is_posted_with_its_reason(site, pull, slurm_commands):
    """EESSI/software-layer#360"""
    slurm_commands(squeue="", sbatch="echo 'sbatch: error: invalid partition specified' >&2; exit 1")
    pull.add_comment("reviewer", ASK)
    assert site.round()[0].outcome == "refused"
    assert "invalid partition specified" in reports_on(pull)[0]


def test_controller_that_is_down_is_not_an_ending(site, pull, slurm_commands):
    down = "echo 'Unable to contact slurm controller' >&2; exit 1"
    slurm_commands(squeue=down, sbatch=f"echo job >> {site.folder}/starts; echo 7")
    pull.add_comment("reviewer", ASK)
    (request,) = site.round()
    assert request.state == "submitting"
    slurm_commands(squeue=f"[ ! -e {site.folder}/starts ] || echo '{request.name}|main|7|RUNNING|0|node1|None'")
    assert site.round()[0].state == "running"
    slurm_commands(squeue=down)
    assert (site.round()[0].state, reports_on(pull)) == ("running", [])
    slurm_commands(squeue=f"echo '{request.name}|main|7|NODE_FAIL|0|node1|None'")
    assert (site.round()[0].outcome, site.starts) == ("node-failure", ["job"])
    assert "its node failed" in reports_on(pull)[0]


def test_old_jobs_are_pruned_but_not_before_their_report_is_out(site, pull):
    pull.add_comment("reviewer", ASK)
    with site.holding():
        site.round()
    site.github.fail("POST /gists", "500", times=None)
    site.settle()
    with site.bot() as bot:
        bot.state.run("UPDATE requests SET ended = 0")
    assert len(site.round()) == 1 and Path(site.starts[0]).exists()
    site.github.heal()
    with site.bot() as bot:
        bot.state.run("UPDATE outbox SET next_try = 0")
    assert (site.round(), site.round(), len(reports_on(pull))) == ([], [], 1)
    assert [path.name for path in (site.folder / "state/jobs").rglob("*")] == [".runner"]


def test_lint_answers_at_once(site, pull, ebmend):
    pull.push({RECIPE: SOUND + "patches = ['absent.patch']\n"})
    pull.add_comment("reviewer", ASK)
    done = ebmend("bot", "run", "--config", site.config, "--once", "--format=json")
    assert (done.code, done.json["requests"]) == (0, [])
    assert "absent.patch" in replies_on(pull)[0]
    assert "refused a request of reviewer" in (site.folder / "state/bot.log").read_text()


def test_patch_that_the_target_may_have_does_not_stop_the_job(site, pull, ebmend):
    site.configure(robot_paths=["site-patches"])
    pull.push({RECIPE: SOUND + "patches = ['absent.patch']\n"})
    pull.add_comment("reviewer", ASK)
    assert ebmend("bot", "run", "--config", site.config, "--once").code == 0
    site.settle()
    assert (replies_on(pull), len(site.starts)) == ([], 1)


def test_waiting_request_of_a_user_who_was_removed_is_refused(site, pull):
    site.configure(max_jobs=1)
    for login in ("second", "reviewer"):
        pull.add_comment(login, ASK)
    with site.holding():
        assert [request.state for request in site.round()] == ["running", "waiting"]
        site.config.write_text(re.sub(r"reviewer = \d+, ", "", site.config.read_text()))
    assert [request.outcome for request in site.settle()] == ["failed", "refused"]
    assert len(site.starts) == 1


def test_dry_run_changes_nothing(site, pull, ebmend):
    pull.add_comment("reviewer", ASK)
    done = ebmend("bot", "run", "--config", site.config, "--dry-run")
    assert done.out.startswith("would submit on cluster: ") and f"1@{pull.head_sha}" in done.out
    assert (site.github.writes, site.starts) == ([], [])
    assert len(site.settle()) == 1


def test_idle_run_is_one_conditional_request(site, ebmend):
    site.round()
    site.github.requests.clear()
    assert ebmend("bot", "run", "--config", site.config, "--once").code == 0
    assert [request.status for request in site.github.requests] == [304]


def test_bot_that_keeps_running_outlasts_an_outage_and_stops_on_a_signal(site, pull):
    site.configure({"poll_seconds": 1})
    site.github.fail("GET .*/issues/comments", "500", times=4)
    pull.add_comment("reviewer", ASK)
    with subprocess.Popen([*EBMEND, "bot", "run", "--config", site.config], stderr=subprocess.PIPE, text=True) as bot:
        try:
            until(lambda: reports_on(pull) or bot.poll() is not None)
        finally:
            bot.terminate()
        assert "the poll failed" in bot.communicate()[1]
    assert (bot.returncode, len(reports_on(pull))) == (130, 1)


def test_second_instance_is_refused(site, ebmend):
    with only_instance(site.folder / "state"):
        done = ebmend("bot", "run", "--config", site.config, "--once")
    assert done.code == 2 and f"process {os.getpid()}" in done.err


def test_state_of_format_1_opens_and_a_later_or_damaged_one_is_refused(site, ebmend):
    path = site.folder / "state/bot.sqlite"
    path.unlink()
    with closing(sqlite3.connect(path)) as database:
        database.executescript((Path(__file__).parent / "samples/format-1.sql").read_text())
        seen = ebmend("bot", "status", "--config", site.config, "--format=json").json
        assert [(item["state"], item["outcome"]) for item in seen["requests"]] == [
            ("finished", "failed"),
            ("running", None),
        ]
        assert "1 unfinished, 1 finished, 1 comment to send" in ebmend("bot", "status", "--config", site.config).out
        database.execute("PRAGMA user_version = 99")
    assert "upgrade ebmend" in ebmend("bot", "status", "--config", site.config).err
    path.write_text("not a database" * 100)
    done = ebmend("bot", "run", "--config", site.config, "--once")
    assert done.code == 2 and "move it away" in done.err
