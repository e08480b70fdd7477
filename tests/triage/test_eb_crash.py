"""When eb crashes, its log just stops, and the exception is only on the console and in the report."""

import pytest

from ebmend.report.model import BuildRecord
from ebmend.triage.run import triage_build
from support.recipes import write

RECORD = "== 2026-01-01 10:00:00,000 easyblock.py:1 INFO "
STARTED = f"{RECORD}Starting test step\n"
FAILED_TEST = f"{RECORD}Shell command FAILED\ntest_a.py::test_a FAILED\n=== 1 failed in 0.1s ===\n"
ENDINGS = [f"{RECORD}Summary:\n   * [FAILED]  demo/1.0\n", f"{RECORD}Found crash_hook hook\n"]
CONSOLE = """\
== processing EasyBuild easyconfig demo.eb
EasyBuild crashed! Please report it

Traceback (most recent call last):
  File "hooks.py", line 1, in f
    g()
KeyError: 1
"""


def headlines(folder, log):
    write(folder / "easybuild.log", log)
    write(folder / "console.log", CONSOLE)
    logs = {name: name for name in ("easybuild.log", "console.log")}
    build = BuildRecord(status="failed", failed_step="test", error="KeyError: 1", logs=logs)
    return [cause.headline for cause in triage_build(folder, build).causes]


@pytest.mark.parametrize("ending", ENDINGS)
def test_crash_is_named_once(tmp_path, ending):
    assert headlines(tmp_path, STARTED + ending) == ["KeyError: 1"]


def test_crash_after_a_failed_test_is_named_beside_it(tmp_path):
    found = headlines(tmp_path, STARTED + FAILED_TEST + ENDINGS[0])
    assert found[1:] == ["EasyBuild crashed in the test step: KeyError: 1"]


def test_log_alone_tells_a_crash_from_a_kill(read):
    assert [cause.headline for cause in read(STARTED + ENDINGS[0]).causes] == ["EasyBuild crashed in the test step"]
    assert "was killed" in read(STARTED).causes[0].remedy
