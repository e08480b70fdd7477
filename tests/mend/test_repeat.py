import os
from dataclasses import replace

from ebmend.mend.repeat import repeat_of


def report(command, host=None):
    return {
        "command": command,
        "directory": "/home/u",
        "host": {"name": host or os.uname().nodename, "build_path": "/b"},
    }


def test_paths_are_taken_from_where_the_build_was_run(settings):
    repeat = repeat_of(report("ebmend build a.eb --prefix work -- --buildpath 'a b' --parallel=2 -r"), settings, [])
    assert repeat.settings.prefix == "/home/u/work"
    assert repeat.options == ["--buildpath=/b", "--buildpath=/home/u/a b", "--parallel=2", "-r", "--rebuild"]


def test_options_that_could_run_code_are_left_out(settings):
    words = "--hooks=h.py --include-easyblocks=b.py '--optarch=$(id)' '--buildpath=/a;b'"
    repeat = repeat_of(report(f"ebmend build a.eb -- {words}"), settings, [])
    assert repeat.options == ["--buildpath=/b", "--rebuild"]
    assert repeat.left_out == ["--hooks=h.py", "--include-easyblocks=b.py", "--optarch=$(id)", "--buildpath=/a;b"]


def test_nothing_is_taken_from_another_host(settings):
    repeat = repeat_of(report("ebmend build a.eb --prefix /p -- --parallel=2", "elsewhere"), settings, ["--debug"])
    assert repeat == (settings, ["--debug", "--rebuild"], ["--parallel=2"])


def test_the_users_own_settings_win(settings):
    repeat = repeat_of(
        report("ebmend build a.eb --prefix /p -- --parallel=2"), replace(settings, prefix="/q"), ["--parallel=8"]
    )
    assert (repeat.settings.prefix, repeat.options) == ("/q", ["--parallel=2", "--parallel=8", "--rebuild"])
