import pytest

from ebmend.config import seconds_in


@pytest.mark.parametrize(("text", "seconds"), [("90s", 90), ("30", 1800), ("1h30m", 5400), ("1.5 d", 129600), ("0", 0)])
def test_durations(text, seconds):
    assert seconds_in(text) == seconds


@pytest.mark.parametrize("text", ["", "h", "1h30", "-1m", "1:30", "2 weeks"])
def test_what_is_not_a_duration_is_not_guessed(text):
    assert seconds_in(text) is None
