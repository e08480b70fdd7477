"""Ending a process with all that it started."""

import signal
import subprocess
import sys

import pytest

from ebmend import proc
from ebmend.errors import EbmendError

STUBBORN = "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); print(flush=True); time.sleep(600)"


@pytest.mark.parametrize(("hurry", "grace"), [(False, 0.3), (True, 600)])
def test_process_that_ignores_the_request_is_killed_after_the_grace_or_on_a_second_signal(hurry, grace):
    with subprocess.Popen([sys.executable, "-c", STUBBORN], stdout=subprocess.PIPE, start_new_session=True) as process:
        process.stdout.readline()
        proc.stop_session(process, lambda: hurry, grace)
        assert process.poll() == -signal.SIGKILL


def test_program_that_is_absent_or_hangs_is_an_error():
    with pytest.raises(EbmendError, match="cannot run"):
        proc.run(["/nonexistent/program"])
    with pytest.raises(EbmendError, match="gave no answer"):
        proc.run([sys.executable, "-c", STUBBORN], timeout=0.1)
