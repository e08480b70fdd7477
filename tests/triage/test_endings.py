"""Whether a log that shows no error is whole."""

import shutil
import subprocess

import pytest

from support.recipes import write
from support.shared import require

CONFIGURED = "checking for gcc... gcc\nconfig.status: creating Makefile\n"


@pytest.mark.parametrize("options", [[], ["-w"]])
def test_a_real_make_that_worked_passes_with_a_warning(options, tmp_path, read):
    require(shutil.which("gcc") and shutil.which("make"), "needs gcc and make")
    write(tmp_path / "a.c", "int main() { return 0; }\n")
    write(tmp_path / "Makefile", "a: a.o\n")
    result = read(subprocess.run(["make", *options], cwd=tmp_path, capture_output=True, check=True).stdout)
    assert not result.causes and "has no verdict" in result.warnings[0]


@pytest.mark.parametrize(
    "log",
    [
        "[1/2] Building C object a.o\n[2/2] Linking C executable a\n",
        "gcc -c a.c\nar rcs liba.a a.o\n",
        "gcc a.o -o a\n/usr/bin/ld: warning: a.o: missing .note.GNU-stack section\n",
        "rm: cannot remove 'x': No such file or directory\nmake: Nothing to be done for 'all'.\n",
        CONFIGURED,
    ],
)
def test_a_build_that_got_to_its_end_passes(log, read):
    assert read(log).causes == ()


@pytest.mark.parametrize(
    "log",
    [
        "[1/2] Building C object a.o\n",
        "[2/2] Linking C executable a\nFAILED: a\n",
        "gcc a.o -o a",
        "gcc a.o -o a\n./a\n",
        "a.c:1:1: error: no\ngcc b.o -o b\n",
        f"{CONFIGURED}gcc -c a.c -o a.o\n",
        "-- Build files have been written to: /b\n[ 50%] Building C object a.o\n",
        "Running test_a ... [2025-01-02]\nRan 1 test in 0.1s\n\nOK\nRunning test_b ... [2025-01-02]\n",
        "test_a (m.T.test_a) ... ok\nRan 1 test in 0.1s\n",
    ],
)
def test_a_log_that_stops_in_mid_work_is_no_pass(log, read):
    assert read(log).causes
