"""`history flaky --issues`"""

import pytest

from ebmend.errors import EbmendError
from ebmend.history.database import history_file
from ebmend.history.flaky import FlakinessReport, find_flaky
from ebmend.masking import Masker
from ebmend.pulls.flaky_issues import IssueTracker
from support.hostile import SECRET
from support.runs import Past, results_of

REPO = "site/recipes"


@pytest.fixture
def past(tmp_path):
    past = Past(history_file(tmp_path / "data"))
    past.series("PFP", facts={"microarchitecture": "zen2"})
    return past


@pytest.fixture
def repo(github):
    return github.add_repo(REPO)


@pytest.fixture
def sync(github, repo, past):
    def run(login="maintainer", verdicts=None, most_new=None):
        tracker = IssueTracker(github.client(login), REPO, str)
        steps = tracker.plan(verdicts or past.ask(find_flaky, streak=3), most_new)
        return [tracker.take(step).action for step in steps]

    return run


@pytest.mark.slow
def test_nothing_is_sent_until_it_is_confirmed(ebmend, github, repo, past, tmp_path):
    command, env = ["history", "flaky", "--issues", "--repo", REPO], {"EBMEND_DATA_DIR": tmp_path / "data"}
    out = ebmend(*command, env=env).out
    assert "would open" in out and "trace of t" in out and "--yes" in out and not github.writes

    run = ebmend(*command, "--yes", "--format", "json", env=env)
    [issue] = repo.issues
    assert [(step["action"], step["url"]) for step in run.json["issues"]] == [("open", issue.url)]
    assert issue.title == "Flaky test: `test_x.py::t` in `demo-1.0.eb`"
    assert "| `node1` | `zen2` | 2 | 1 | 0 |" in issue.body and "trace of t" in issue.body
    assert run.json["flaky"][0]["rerun"] in issue.body


@pytest.mark.parametrize("flags", [["--issues", "--yes"], ["--yes"], ["--issues", "--repo", REPO, "--host", "a"]])
def test_it_needs_a_repository_and_all_hosts(ebmend, github, flags):
    assert ebmend("history", "flaky", *flags).code == 2 and not github.requests


def test_one_issue_is_updated_closed_and_reopened(sync, repo, past):
    assert (sync(), sync()) == (["open"], ["none"])
    [issue] = repo.issues
    past.series("FFF")
    assert sync() == ["update"] and "failed in each" in issue.body
    past.series("PPP")
    assert (sync(), sync()) == (["close"], ["none"])
    assert (issue.state, issue.state_reason) == ("closed", "completed") and "has cleared" in issue.body
    past.series("F", started="2090-01-01T00:00:00+00:00")
    assert (sync(), issue.state, len(repo.issues)) == (["reopen"], "open", 1)


def test_an_issue_that_a_person_closed_stays_closed_without_a_new_failure(sync, repo):
    sync()
    repo.issues[0].close()
    repo.issues[0].closed_at = "2026-03-03T00:00:00Z"
    assert (sync(), len(repo.issues)) == (["none"], 1)


@pytest.mark.parametrize("fault", ["drop-before", "drop-after", "500-after", "429"])
def test_a_lost_reply_files_one_issue(sync, github, repo, fault):
    github.fail("POST", fault)
    assert (sync(), len(repo.issues)) == (["open"], 1)


@pytest.mark.parametrize("edit", [{"title": "Renamed"}, {"body": "Rewritten"}])
def test_an_edited_issue_is_found_on_a_later_page(sync, github, repo, edit):
    sync()
    vars(repo.issues[0]).update(edit)
    github.page_size = 1
    repo.add_issue("Something else", author="maintainer")
    assert "open" not in sync()


def test_a_double_is_closed(sync, repo):
    sync()
    repo.add_issue(repo.issues[0].title, repo.issues[0].body, author="maintainer")
    assert sync() == ["none", "close"]
    assert [issue.state for issue in repo.issues] == ["open", "closed"]


def test_a_colleagues_issue_counts_and_a_strangers_does_not(sync):
    assert (sync("reviewer"), sync("maintainer"), sync("site")) == (["open"], ["open"], ["none"])


def test_an_issue_on_a_test_that_this_history_lacks_is_left_open(sync, repo):
    sync()
    assert (sync(verdicts=FlakinessReport([], [], [])), repo.issues[0].state) == ([], "open")


def test_new_issues_are_limited_and_a_broken_test_gets_none(sync, past):
    past.add(results_of(u="R", v="R", broken="F"))
    assert (sync(most_new=2), sync(most_new=2)) == (["open", "open", "none"], ["none", "none", "open"])


def test_a_long_name_and_a_huge_trace_fit(sync, repo, past):
    [suspect] = past.ask(find_flaky).flaky
    huge = suspect._replace(test="t" * 5000, trace="```\n@reviewer\n" * 50_000)
    assert sync(verdicts=FlakinessReport([huge], [], [])) == ["open"]
    assert repo.issues[0].body.count("````") == 2


def test_a_missing_repository_is_explained(github):
    with pytest.raises(EbmendError, match="there is no repository"):
        IssueTracker(github.client(), "site/nothing", str)


def test_text_is_masked_before_it_is_cut_and_set_as_code(github, repo, past):
    [suspect] = past.ask(find_flaky, streak=3).flaky
    suspect = suspect._replace(headline="x" * 490 + SECRET, notes=["API_TOKEN=abc", "@intruder"])
    [step] = IssueTracker(github.client(), REPO, Masker({"DB_PASS": SECRET}).text).plan(
        FlakinessReport([suspect], [], [])
    )
    assert "made" not in step.body and "- `API_TOKEN=***`\n" in step.body
