import pytest

from ebmend.bot.outbox import GIST_URL, PendingComment, enqueue, flush
from ebmend.bot.state import open_state
from ebmend.github.comments import marker
from ebmend.github.gists import GistDraft
from support.bot import REPO
from support.github import FAULTS

REPORT = PendingComment(marker("report"), 1, f"See {GIST_URL}", gist=GistDraft("key", "Title", {"log": "text"}, False))


@pytest.fixture
def state(tmp_path):
    with open_state(tmp_path, REPO) as opened:
        yield opened


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("at", [1, 2])
def test_letter_outlasts_an_outage_and_is_posted_once(github, pull, state, at, fault):
    enqueue(state, REPORT)
    github.fail(at, fault, times=None)
    assert not flush(github.client(), REPO, state)
    github.heal()
    assert flush(github.client(), REPO, state)
    (gist,) = github.gists
    assert pull.bodies == [f"See {gist.url}\n\n{REPORT.mark}"]


def test_refused_letter_holds_up_no_other_and_is_tried_less_often(github, pull, state):
    enqueue(state, PendingComment(marker("lost"), 99, "to a pull request that is gone"))
    enqueue(state, REPORT)
    for _ in range(5):
        flush(github.client(), REPO, state)
    assert len(pull.comments) == 1
    assert sum("/99/" in request.path for request in github.requests) == 2


def test_refused_gist_does_not_cost_the_report(github, pull, state):
    github.fail("POST /gists", "403")
    enqueue(state, REPORT)
    assert flush(github.client(), REPO, state) and "refused the gist" in pull.bodies[0]


def test_gist_that_is_refused_as_spam_is_tried_again_and_linked_later(github, pull, state):
    github.fail("POST /gists", "422", times=None)
    enqueue(state, REPORT)
    assert not flush(github.client(), REPO, state) and "refused the gist" in pull.bodies[0]
    github.heal()
    assert flush(github.client(), REPO, state)
    assert pull.bodies == [f"See {github.gists[0].url}\n\n{REPORT.mark}"]
