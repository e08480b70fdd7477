"""Kill the bot before each thing that it does: a write to its state, a call to GitHub, or a submission."""

import contextlib
import errno
import itertools
import os
import signal
import sqlite3
import traceback

import pytest

from ebmend.bot.state import BotState
from ebmend.errors import EbmendError
from ebmend.github.client import GitHub
from ebmend.runners.local import LocalRunner
from support.bot import ASK, REPO, Site, acknowledgements_on, reports_on
from support.slurm import until


def killed_at(site, wanted):
    """Run a round in a child that gets SIGKILL before that step. Returns the step's name, or None if there is none."""
    reader, writer = os.pipe()
    if child := os.fork():
        os.close(writer)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert code in (0, -signal.SIGKILL)
        with open(reader) as pipe:
            return pipe.read() or None
    steps = itertools.count()

    def step(name):
        if not name.startswith(("SELECT", "BEGIN")) and next(steps) == wanted:
            os.write(writer, name[:60].encode())
            os.kill(os.getpid(), signal.SIGKILL)

    try:
        exchange, submit = GitHub._exchange, LocalRunner.submit
        GitHub._exchange = lambda self, method, *rest: step(method) or exchange(self, method, *rest)
        LocalRunner.submit = lambda self, job: step("submit") or submit(self, job)
        with site.bot() as bot:
            bot.state._db.set_trace_callback(step)
            bot.round()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def failed_at(site, wanted):
    """Run a round in which that write, and each one after it, finds the disk full."""
    steps, failed = itertools.count(), []

    def step(name):
        if not name.startswith(("SELECT", "BEGIN")) and next(steps) >= wanted:
            failed.append(name[:60])
            raise OSError(errno.ENOSPC, "No space left on device")

    def run(self, sql, *values, run=BotState.run):
        try:
            step(sql)
        except OSError as error:
            raise sqlite3.OperationalError("database or disk is full") from error
        return run(self, sql, *values)

    with pytest.MonkeyPatch.context() as patch, contextlib.suppress(EbmendError):
        patch.setattr(BotState, "run", run)
        patch.setattr(os, "replace", lambda *names, replace=os.replace: step("rename") or replace(*names))
        site.round()
    return failed[0] if failed else None


def life_with_a_fault(site, pull, phase, wanted, fault_at=killed_at):
    pull.comments.clear()
    site.github.gists.clear()
    site.round()
    pull.add_comment("reviewer", ASK)
    with site.holding():
        step = fault_at(site, wanted) if phase == "start" else None
        (request,) = site.round()
    until(lambda: LocalRunner().status(request.name, site.folder / "state/jobs" / request.name).state == "ended")
    if phase == "end":
        step = fault_at(site, wanted)
    assert [request.outcome for request in site.settle()] == ["failed"], step
    found = site.starts, acknowledgements_on(pull), reports_on(pull), site.github.gists
    assert [len(items) for items in found] == [1, 1, 1, 1], step
    assert "Status: finished" in found[1][0] and site.github.gists[0].url in found[2][0], step
    return step


@pytest.mark.slow
def test_one_job_and_one_report_wherever_the_bot_is_killed(github, tmp_path):
    pull, steps = github.add_repo(REPO).add_pull({"a.eb": ""}), []
    for phase in ("start", "end"):
        for wanted in itertools.count():
            if not (step := life_with_a_fault(Site(github, tmp_path / f"{phase}-{wanted}"), pull, phase, wanted)):
                break
            steps.append(step)
    assert [steps.count(name) for name in ("submit", "POST", "PATCH")] == [1, 3, 1]
    assert steps.count("COMMIT") >= 4


@pytest.mark.slow
def test_one_job_and_one_report_wherever_the_disk_fills_up(github, tmp_path):
    pull = github.add_repo(REPO).add_pull({"a.eb": ""})
    for phase in ("start", "end"):
        for wanted in itertools.count():
            if not life_with_a_fault(Site(github, tmp_path / f"{phase}-{wanted}"), pull, phase, wanted, failed_at):
                break
        assert wanted > 5
