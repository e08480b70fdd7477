import pytest


@pytest.mark.parametrize(
    ("words", "error", "hint"),
    [
        ("chek", "`ebmend` has no command chek", "did you mean check?"),
        ("history frobnicate", "`ebmend history` has no command frobnicate", "see `ebmend history --help`"),
        ("check --stric", "no such option", "--strict"),
        ("check", "name recipes or folders", "see `ebmend check --help`"),
        ("lint . --jobs 0", "0 is not a whole number of 1 or more", "see `ebmend lint --help`"),
        ("lint . --jobs many", "many is not a whole number of 1 or more", "see `ebmend lint --help`"),
    ],
)
def test_wrong_usage_reads_like_any_other_error(ebmend, words, error, hint):
    done = ebmend(*words.split())
    first, second = done.err.splitlines()
    assert (done.code, done.out) == (2, "")
    assert first.startswith("error: ") and error in first
    assert second.startswith("hint: ") and hint in second


def test_a_group_alone_lists_its_commands(ebmend):
    done = ebmend("series")
    assert done.code == 2 and "checkout" in done.err
