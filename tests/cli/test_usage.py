import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("words", "error", "hint"),
    [
        ("chek", "`ebmend` has no command chek", "did you mean check?"),
        ("history frobnicate", "`ebmend history` has no command frobnicate", "see `ebmend history --help`"),
        ("check --stric", "no such option", "--strict"),
        ("build a.eb --robot", "no such option '--robot'", "eb's options go last, as in `-- --robot`"),
        ("build a.eb --repot-dir r", "no such option", "did you mean --report-dir?"),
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


def test_ctrl_c_while_a_generator_is_closed_still_ends_the_command():
    script = """if True:
        import time
        from ebmend.cli import boundary

        def rows():
            try:
                yield
            finally:
                raise KeyboardInterrupt

        def work(**options):
            next(rows())
            time.sleep(60)

        boundary.ebmend.main = work
        raise SystemExit(boundary.run())
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "error: interrupted\n")


def test_help_comes_without_click_and_is_the_same_as_with_it(ebmend):
    quick = ebmend("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert quick.code == 0 and "click" not in quick.err
    assert quick.out == ebmend().err == ebmend("-h", "check").out
    assert max(map(len, quick.out.splitlines())) <= 80
