"""Floods, outages, full disks and changed settings."""

import json
import re
import subprocess

import pytest

from ebmend.bot.commands import LONGEST_COMMENT
from ebmend.bot.subprocesses import LintSummary
from ebmend.errors import EbmendError
from ebmend.lint.finding import Finding
from support.bot import ASK, RECIPE, SOUND, Site, replies_on, reports_on
from support.builds import EBMEND
from support.slurm import until

pytestmark = pytest.mark.slow


def once(ebmend, site, **options):
    return ebmend("bot", "run", "--config", site.config, "--once", **options)


def test_longest_comments_of_awkward_shapes_are_read_and_a_longer_one_is_refused(site, pull, ebmend):
    table = "|a" * 250 + "\n" + "|-" * 250 + "\n" + "a\n" * 250 + "\n"
    shapes = [unit * 40_000 for unit in ("` ``", "x<!--", "> ", "<a b='", 'EB_ARGS="', table[:1600])]
    for shape in [*shapes, f"[a]: {'x' * 30_000}\n\n" + "[a]" * 20_000]:
        pull.add_comment("reviewer", f"@maintainer status\n\n{shape}"[:LONGEST_COMMENT])
    pull.add_comment("reviewer", f"{ASK}\n{'x' * 10 * LONGEST_COMMENT}")
    assert once(ebmend, site, capped=True).code == 0
    *read, refused = replies_on(pull)
    assert ["There is no request" in reply for reply in read] == [True] * 7
    assert "65,536 characters is not read" in refused and site.starts == []


def test_waiting_requests_are_capped_for_each_user(site, pull):
    site.configure({"max_waiting_per_user": 2})
    pull.add_comment("reviewer", f"{ASK}\n" * 4)
    pull.add_comment("second", ASK)
    assert [request.login for request in site.settle()] == ["reviewer", "reviewer", "second"]
    assert "2 requests waiting, which is the limit" in replies_on(pull)[0]


def test_refusals_that_fill_more_than_a_comment_are_all_sent(site, pull):
    site.configure(allowed_eb_args=[f"--option-number-{number}" for number in range(80)])
    pull.add_comment("reviewer", "".join(f"{ASK} EB_ARGS=--wrong-{number}\n" for number in range(50)))
    site.round()
    assert len(replies_on(pull)) == 2
    assert re.findall(r"wrong-(\d+)", "".join(replies_on(pull))) == [*map(str, range(50))]


def test_strangers_cannot_use_up_the_writes(site, pull):
    for number in range(25):
        pull.add_comment(f"stranger{number}", ASK)
    site.round()
    assert len(replies_on(pull)) == 20


def test_masking_does_not_open_a_code_span(site, pull):
    pull.add_comment("reviewer", f'{ASK} EB_ARGS="TOKEN=hush"\n@maintainer plese test')
    site.round()
    (reply,) = replies_on(pull)
    assert "hush" not in reply and re.findall(r"@\w+", re.sub("`[^`]*`", "", reply)) == ["@reviewer"]


def test_lint_runs_outside_any_transaction(site, pull):
    pull.add_comment("reviewer", ASK)
    with site.bot() as bot:
        bot.subprocesses.lint = lambda pull: LintSummary(
            (Finding("", 0, "", "error", f"in a transaction: {bot.state._db.in_transaction}"),)
        )
        bot.round()
    assert site.settle()[0].job.lint == "in a transaction: False"


def test_waiting_request_follows_the_configuration_of_the_time_it_starts(site, pull):
    site.configure(max_jobs=1)
    pull.add_comment("reviewer", f"{ASK}\n{ASK}\n{ASK} EB_ARGS=--force")
    with site.holding():
        site.round()
        site.configure(wrapper=["env", "CONFINED=1"], allowed_eb_args=[])
    found = [(request.outcome, request.job.command[0]) for request in site.settle()]
    assert found == [("failed", "sh"), ("failed", "env"), ("refused", "sh")]


def test_during_an_outage_jobs_end_but_none_starts(site, pull):
    site.configure(max_jobs=1)
    pull.add_comment("reviewer", f"{ASK}\n{ASK}")
    with site.holding():
        site.round()
    site.github.fail("", "500", times=None)
    until(lambda: [request.state for request in site.round()] == ["finished", "waiting"])
    site.github.heal()
    assert len(site.settle()) == len(site.starts) == 2


def test_rate_limit_is_sat_out_across_rounds(site, pull):
    pull.add_comment("reviewer", ASK)
    site.github.remaining = 0
    site.github.requests.clear()
    assert (site.round(), site.round(), len(site.github.requests)) == ([], [], 1)
    site.github.remaining = 5000
    with site.bot() as bot:
        bot.state.set(quiet_until=1)
    assert len(site.settle()) == 1


def test_bot_that_starts_during_an_outage_waits_for_github(site, pull):
    site.configure({"poll_seconds": 0.1})
    site.github.fail("", "429", times=8)
    pull.add_comment("reviewer", "@maintainer help")
    with subprocess.Popen([*EBMEND, "bot", "run", "--config", site.config], stderr=subprocess.DEVNULL) as bot:
        try:
            until(lambda: replies_on(pull) or bot.poll() is not None)
        finally:
            bot.terminate()
    assert len(replies_on(pull)) == 1


@pytest.mark.parametrize(("token", "words"), [("stale-one", "has expired"), (None, "HTTP 404")])
def test_wrong_token_or_repository_ends_the_bot(github, tmp_path, ebmend, token, words):
    done = ebmend(
        "bot", "run", "--config", Site(github, tmp_path).config, env={"GITHUB_TOKEN": token or github.token()}
    )
    assert done.code == 2 and words in done.err


def test_full_disk_loses_no_request(site, pull, ebmend):
    pull.add_comment("reviewer", ASK)
    done = once(ebmend, site, largest_file=1)
    assert done.code == 2 and "free space" in done.err and "Traceback" not in done.err
    site.settle()
    assert len(site.starts) == len(reports_on(pull)) == 1


def test_damaged_request_is_named(site, pull):
    pull.add_comment("reviewer", ASK)
    site.settle()
    with pytest.raises(EbmendError, match=r"bot\.sqlite: a request in it is damaged"), site.bot() as bot:
        bot.state.run("UPDATE requests SET job = '[]'")
        bot.state.requests()


def test_job_fetches_for_itself_what_the_bot_could_not(site, pull):
    def fail(selection, file, recipes):
        raise EbmendError("no space")

    site.subprocesses.pack = fail
    pull.add_comment("reviewer", ASK)
    assert site.settle()[0].outcome == "failed"
    assert "must fetch its pull request itself: no space" in (site.folder / "state/bot.log").read_text()


def test_job_whose_file_is_damaged_asks_github(site, pull, ebmend, tmp_path):
    pull.push({RECIPE: None, "README.md": SOUND})
    (tmp_path / "pulls.tar.gz").write_text(json.dumps([]))
    options = "--from-pr", pull.number, "--repo", pull.repo.name, "--fetched", "pulls.tar.gz", "--report-dir", "report"
    done = ebmend("build", *options)
    assert "cannot unpack pulls.tar.gz" in done.err and "there is nothing to build in" in done.err
