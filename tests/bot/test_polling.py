import pytest

from ebmend.bot.polling import poll
from ebmend.bot.state import open_state
from ebmend.errors import EbmendError
from support.bot import REPO


@pytest.fixture
def polled(github, pull, tmp_path):
    """The new comments. Each call is a restart."""

    def run():
        with open_state(tmp_path, REPO) as state:
            poll(github.client(), REPO, state)
            found = list(state.unhandled())
            for comment in found:
                state.handled(comment)
        return [comment.body for comment in found]

    return run


def test_first_start_replays_nothing_and_a_restart_misses_nothing(pull, polled):
    pull.add_comment("reviewer", "old")
    assert polled() == []
    pull.add_comment("reviewer", "new, in the same second")
    assert (polled(), polled()) == (["new, in the same second"], [])


def test_idle_poll_is_one_conditional_request(github, pull, polled):
    polled()
    pull.add_comment("reviewer", "settled", at="2020-01-01T00:00:00Z")
    pull.add_comment("reviewer", "fresh")
    assert (polled(), polled()) == (["settled", "fresh"], [])
    github.requests.clear()
    assert (polled(), [request.status for request in github.requests]) == ([], [304])


def test_pages_within_a_second_and_across_seconds(github, pull, polled):
    polled()
    github.page_size = 2
    for number, second in enumerate([1, 2, 2, 2, 2, 2, 3, 4]):
        pull.add_comment("reviewer", str(number), at=f"2020-01-01T00:00:0{second}Z")
    assert (polled(), polled()) == (list("01234567"), [])


def test_failure_on_a_later_page_loses_nothing(github, pull, polled):
    polled()
    github.page_size = 2
    for number in range(5):
        pull.add_comment("reviewer", str(number), at=f"2020-01-01T00:00:0{number}Z")
    github.fail(2, "500", times=None)
    with pytest.raises(EbmendError, match="HTTP 500"):
        polled()
    github.heal()
    assert polled() == list("01234")


def test_what_cannot_be_a_request_is_left_out(pull, polled):
    polled()
    pull.add_comment(None, "by a deleted account")
    pull.add_comment("maintainer", "bot: help\n\n<!-- ebmend:bot-reply to=1 -->")
    pull.repo.add_issue("An issue").add_comment("reviewer", "on an issue")
    pull.add_comment("reviewer", "kept")
    assert polled() == ["kept"]


@pytest.mark.parametrize("page_size", [2, 100])
def test_nothing_depends_on_since_including_its_own_second(github, pull, polled, page_size):
    """GitHub documents it as "after". The fake includes it, so the requests themselves are looked at."""
    pull.add_comment("reviewer", "old", at="2020-01-01T00:00:05Z")
    polled()
    github.page_size = page_size
    github.requests.clear()
    for body, second in zip("abcd", (5, 6, 7, 7), strict=True):
        pull.add_comment("reviewer", body, at=f"2020-01-01T00:00:0{second}Z")
    assert polled() == list("abcd") and github.requests[0].query["since"] == "2020-01-01T00:00:04Z"
    assert polled() == [] and github.requests[-1].query["since"] == "2020-01-01T00:00:06Z"


def test_comment_after_a_full_page_is_seen(github, pull, polled):
    polled()
    github.page_size = 2
    for body in "ab":
        pull.add_comment("reviewer", body)
    assert polled() == ["a", "b"]
    pull.add_comment("reviewer", "c")
    assert polled() == ["c"]
