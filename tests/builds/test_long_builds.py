"""Builds that are watched while they run, and stopped."""

import contextlib
import json
import os
import pty
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.builds import JUNIT
from support.recipes import write
from support.runs import junit

HANGS = f"""\
echo '{JUNIT}' > results.xml
sleep 600 & echo $! >> "$PIDS"
python -c 'import os, time; os.setsid(); time.sleep(600)' & echo $! >> "$PIDS"
echo $$ >> "$PIDS"
echo "connecting with $DB_PASS"
wait
"""


def wait_until(holds):
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_running(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


@contextlib.contextmanager
def hanging(shop, *more, env=None, **options):
    script, pids = write(shop.root / "hang.sh", HANGS), write(shop.root / "pids", "")
    recipe = shop.recipe("hangs", runtest=f"sh {script}")
    process = shop.start(recipe, *more, env={"PIDS": pids, "DB_PASS": "made-up-4711", **(env or {})}, **options)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


def has_started(process):
    assert process.poll() is None, process.communicate()
    return any("connecting" in path.read_text() for path in process.folder.glob(".work/*/output.log"))


@pytest.fixture(scope="module", params=[signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def stopped(request, new_workshop):
    shop = new_workshop()
    with hanging(shop, shop.recipe("later")) as process:
        wait_until(lambda: has_started(process))
        process.send_signal(request.param)
        return shop, shop.finish(process)


def test_signal_gives_exit_130_and_a_report(stopped):
    _, built = stopped
    assert (built.code, built.report["status"]) == (130, "interrupted")
    assert built.statuses == [("hangs", "interrupted"), ("later", "skipped")]
    assert "hangs-1.0.eb: interrupted in the test step" in built.out


def test_signal_ends_every_process_of_the_build(stopped):
    shop, _ = stopped
    pids = (shop.root / "pids").read_text().split()
    assert len(pids) == 3 and not any(map(is_running, pids))


def test_signal_leaves_no_lock_behind(stopped):
    shop, _ = stopped
    assert not list(shop.prefix.glob("software/.locks/*"))


def test_results_and_logs_so_far_are_kept(stopped):
    _, built = stopped
    assert list(built.junit("hangs")) == ["results.xml"]
    assert "Starting test step" in built.log("hangs", "easybuild.log")
    assert built["hangs"]["excerpt"] == "connecting with ***"


def test_silence_is_noticed_and_noted_and_the_saved_files_can_be_triaged_again(workshop, ebmend):
    with open(workshop.root / "err", "w") as err, hanging(workshop, "--stall-after", "0.5s", stderr=err) as process:
        wait_until(lambda: "in the test step; see" in Path(err.name).read_text())
        process.terminate()
        built = workshop.finish(process)
    assert "warning: hangs-1.0.eb may have stalled: no output for" in Path(err.name).read_text()
    assert len([note for note in built["hangs"]["notes"] if note.endswith("in the test step")]) == 1
    (built.folder / built["hangs"]["logs"]["junit"] / "late.xml").write_text(junit(test_late="KeyError: 3"))
    again = ebmend("report", "show", built.folder).out
    assert again.startswith("INTERRUPTED") and "no output for" in again and "test_late" in again


def test_running_build_has_a_report_on_disk_and_keeps_its_folder_to_itself(workshop):
    with hanging(workshop) as process:
        wait_until(lambda: has_started(process))
        assert json.loads((process.folder / "report.json").read_text())["status"] == "interrupted"
        second = workshop.build(workshop.recipe("second"), report_dir=process.folder)
        assert second.code == 2 and "another build is writing its report" in second.err
        process.terminate()
        assert workshop.finish(process).statuses == [("hangs", "interrupted")]


def test_terminal_shows_the_step_and_the_last_line_of_output_masked(workshop):
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    shown = bytearray()

    def shows_output():
        with contextlib.suppress(BlockingIOError):
            shown.extend(os.read(ours, 1 << 16))
        return b"connecting with" in shown

    env = {"TERM": "xterm", "COLUMNS": "120", "NO_COLOR": None}
    try:
        with hanging(workshop, env=env, stderr=theirs, stdout=subprocess.DEVNULL):
            wait_until(shows_output)
    finally:
        os.close(ours)
        os.close(theirs)
    assert b"hangs/1.0 | test | " in shown and b"connecting with ***" in shown
    assert b"made-up" not in shown


def test_build_does_not_outlive_a_killed_ebmend(workshop):
    with hanging(workshop, start_new_session=True) as process:
        wait_until(lambda: has_started(process))
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
    pids = (workshop.root / "pids").read_text().split()
    wait_until(lambda: not any(map(is_running, pids)) and not list(workshop.prefix.glob("software/.locks/*")))
    assert len(pids) == 3
    assert json.loads((process.folder / "report.json").read_text())["status"] == "interrupted"
