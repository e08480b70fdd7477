"""Real runs of pytest and unittest, with and without a test that ends the process with exit code 0."""

import os
import shutil
import subprocess
import sys

import pytest

from ebmend.eb.inside import shell_line
from ebmend.eb.inside.early_exit import runner_that_quit
from support.recipes import write
from support.shared import require

pytestmark = pytest.mark.slow

CASES = """\
import ctypes, os, unittest
class T(unittest.TestCase):
    pass
def case(number):
    def test(self):
        if os.environ["QUIT_AT"] == str(number):
            os.write(1, os.environ.get("LAST_WORDS", "").encode())
            ctypes.CDLL(None).exit(0)
    return test
for number in range(100):
    setattr(T, "test_%02d" % number, case(number))
if __name__ == "__main__":
    unittest.main()
"""
NESTED = """\
import subprocess, sys
def test_passes():
    subprocess.run([sys.executable, "-m", "pytest", "test_a.py"])
def test_dies():
    subprocess.run(["env", "QUIT_AT=5", sys.executable, "-m", "pytest", "test_a.py"])
"""
FILES = {
    "test_a.py": CASES,
    "nested.py": NESTED,
    "stops.py": "import pytest\ndef test_a(): pytest.exit('no GPU', returncode=0)\ndef test_b(): pass\n",
    "crashes.py": "import ctypes\ndef test_a(): pass\ndef test_b(): ctypes.string_at(0)\n",
    "at_import.py": "import os\nos._exit(0)\n",
    "hasty.py": "import os, sys\ndef pytest_sessionfinish(): sys.stdout.flush(); os._exit(0)\n",
    "test_dots.py": "if __name__ == '__main__':\n    print('....', end='')\n",
    "Makefile": "test:\n\tpython -m pytest\nquiet:\n\tpython -m pytest -q\nunit:\n\tpython -m unittest -v\n",
    "CTestTestfile.cmake": "add_test(all python -m pytest)\n",
}


@pytest.fixture
def quitter(tmp_path):
    for name, text in FILES.items():
        write(tmp_path / name, text)

    def run(line, quit_at=None):
        line = line.replace("PYTEST ", "python -m pytest ")
        env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "MAKE"))}
        env |= {"QUIT_AT": str(quit_at), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "COLUMNS": "80", "LC_ALL": "C"}
        env["PATH"] = os.path.dirname(sys.executable) + os.pathsep + env["PATH"]
        for program in {"make", "ctest"} & set(line.split()):
            require(shutil.which(program), f"needs {program}")
        done = subprocess.run(
            ["bash", "-c", line], cwd=tmp_path, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        assert done.returncode == 0, done.stdout
        return runner_that_quit(line, str(tmp_path), done.stdout, shell_line)

    return run


@pytest.mark.parametrize(
    ("line", "quit_at", "runner"),
    [
        ("cd . && PYTEST --color=yes", 5, "pytest"),
        ("PYTEST --no-summary && echo done", 0, "pytest"),
        ("PYTEST -v", 5, "pytest"),
        ("PYTEST -q", 0, "pytest"),
        ("PYTEST -q && echo done", 80, "pytest"),
        ("PYTEST -qq", 5, "pytest"),
        ("PYTEST -qq -s", 5, "pytest"),
        ("LAST_WORDS=$'STOP\\n' PYTEST -s", 5, "pytest"),
        ("PYTEST -q 2>&1 | tee log", 5, "pytest"),
        ("PYTEST | tail -n 2", 5, "pytest"),
        ("PYTEST && QUIT_AT= PYTEST -v", 5, "pytest"),
        ("QUIT_AT= PYTEST -q && PYTEST -q", 5, "pytest"),
        ("python -c 'import pytest; pytest.main([\"-q\"])'", 80, "pytest"),
        ("make -w test", 5, "pytest"),
        ("make quiet", 80, "pytest"),
        ("make -w unit", 5, "unittest"),
        ("python -m unittest", 0, "unittest"),
        ("LAST_WORDS=$'STOP\\n' python -m unittest -b && echo done", 5, "unittest"),
        ("python -m unittest 2>&1 | tail", 5, "unittest"),
        ("python test_a.py", 5, "unittest"),
    ],
)
def test_exit_is_found_and_the_same_command_raises_no_alarm_when_it_passes(quitter, line, quit_at, runner):
    assert (quitter(line, quit_at), quitter(line)) == (runner, None)


@pytest.mark.parametrize("arguments", ["stops.py", "-q at_import.py", "-q crashes.py | tee log"])
def test_pytest_that_is_told_to_exit_or_ends_while_collecting_or_crashes_behind_a_pipe_has_quit(quitter, arguments):
    assert quitter(f"PYTEST {arguments}") == "pytest"


@pytest.mark.parametrize(
    "line",
    [
        "PYTEST -p no:terminal",
        "PYTEST --collect-only",
        "PYTEST --collect-only -k 05",
        "PYTEST --collect-only -qq",
        "PYTEST --version && PYTEST -q",
        "PYTEST -qq -o console_output_style=count",
        "PYTEST -qq -o console_output_style=classic",
        "PYTEST -qq -p xdist -n 1",
        "PYTEST -p hasty",
        "PYTEST -s nested.py",
        "PYTEST -q -rP nested.py",
        "PYTEST -qq -rP nested.py",
        "PYTEST | head -n 6",
        "PYTEST | grep -v 100",
        "PYTEST -q > log",
        "PYTEST -q && python test_dots.py",
        "test -d absent && PYTEST -q; true",
        "if false; then python -m unittest; fi",
        "true || python -m unittest",
        "python -m unittest 2> log",
        "python -m unittest 2> log && python test_dots.py",
        "said=$(cd $(pwd) && python -m unittest 2>&1)",
        "python -m unittest 2>&1 | tail -n 1",
        "python -m unittest -q",
        "python -m unittest --help",
        "python test_dots.py",
        "ctest -V",
    ],
)
def test_missing_summary_alone_is_no_alarm(quitter, line):
    assert quitter(line) is None
