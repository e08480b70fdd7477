# ruff: noqa: E501 (the lines of the scripts)
"""A few files in the shape of PyTorch, which the real easyblock builds and tests in seconds.

Its run_test.py prints what the real one does, and writes the same logs and reports.
"""

import sys

from support.projects import Project
from support.recipes import write

SETUP = """\
import shutil, sys
if "install" in sys.argv:
    prefix = next(word[9:] for word in sys.argv if word.startswith("--prefix="))
    shutil.copytree("torch", prefix + "/lib/python%d.%d/site-packages/torch" % sys.version_info[:2], dirs_exist_ok=True)
"""
COMMON_UTILS = """\
# default=_get_test_report_path() if IS_CI else None
import os, sys, traceback, unittest

def run_tests():
    if "--use-pytest" in sys.argv:
        import pytest
        sys.exit(pytest.main([word for word in sys.argv if word != "--use-pytest"]))
    file, cases, failures = sys.argv[0], "", 0
    print("============================= test session starts ==============================")
    for suite in unittest.defaultTestLoader.loadTestsFromModule(sys.modules["__main__"]):
        for case in suite:
            cls, name, result = type(case).__name__, case._testMethodName, unittest.TestResult()
            print(f"{file}::{cls}::{name} ", end="", flush=True)
            case.run(result)
            faults = [text for _, text in result.failures + result.errors]
            body = f"<failure message='no'><![CDATA[{faults[0]}]]></failure>" if faults else "<skipped/>" * len(result.skipped)
            print("FAILED" if faults else "SKIPPED" if result.skipped else "PASSED", "[0.01s] [100%]")
            cases += f'<testcase classname="{cls}" name="{name}" file="{file}">{body}</testcase>'
            failures += bool(faults)
    count, skipped = cases.count("<testcase"), cases.count("<skipped")
    print(f"=========== {failures} failed, {count - failures - skipped} passed in 0.10s ===========")
    os.makedirs(folder := f"test-reports/python-pytest/{file[:-3]}", exist_ok=True)
    seconds = getattr(sys.modules["__main__"], "SECONDS", 1)
    head = f'<testsuite name="pytest" errors="0" failures="{failures}" skipped="{skipped}" tests="{count}" time="{seconds}">'
    open(f"{folder}/{file[:-3]}-{os.urandom(8).hex()}.xml", "w").write(f"<testsuites>{head}{cases}</testsuite></testsuites>")
    sys.exit(bool(failures))
"""
RUN_TEST = """\
import argparse, glob, os, subprocess, sys, tempfile
IS_CI = TEST_SAVE_XML = False
if IS_CI:
    # Add the option to generate XML test report here
    pass
parser = argparse.ArgumentParser()
parser.add_argument("-i", nargs="+", default=sorted(name[:-3] for name in glob.glob("test_*.py")))
parser.add_argument("-x", nargs="+", default=[])
parser.add_argument("--dry-run", action="store_true")
options = parser.parse_known_args()[0]
tests = [name for name in options.i if not name.startswith(tuple(options.x))]
print("Name: tests to run (est. time: 0.0min)\\n  Parallel tests (%d):" % len(tests))
print("".join(f"    {name} 1/1\\n" for name in tests) + "Name: excluded (est. time: 0.0min)", flush=True)
failed = []
os.makedirs("test-reports", exist_ok=True)
for name in [] if options.dry_run else tests:
    print(f"Running {name} 1/1 ... [2026-01-01 00:00:00.000000]", flush=True)
    descriptor, log = tempfile.mkstemp("_toprint.log", f"{name}_1.1_", "test-reports")
    code = subprocess.call([sys.executable, name + ".py"], stdout=descriptor, stderr=descriptor)
    saved = log.replace("toprint", "")
    os.rename(log, saved)
    if code:
        print(f"\\nPRINTING LOG FILE of {name} 1/1 ({saved})\\n{open(saved).read()}\\nFINISHED PRINTING LOG FILE of {name} 1/1")
        print(f"\\n{name} 1/1 failed!", flush=True)
        failed.append(name)
    else:
        print(f"\\n{name} 1/1 was successful, full logs can be found in artifacts with path {saved}", flush=True)
if not options.dry_run:
    print("Running test batch 'tests to run' cost 1.0 seconds")
print("".join(f"{name} 1/1 failed!\\n" for name in failed))
sys.exit(bool(failed))
"""


def suite(name, body="pass", top=""):
    """A test file that adds its name, and under Slurm its job's, to $TRACE."""
    return f"""\
import os, time, unittest
from torch.testing._internal.common_utils import run_tests
{top}

class Test{name.title()}(unittest.TestCase):
    def test_first(self):
        with open(os.environ["TRACE"], "a") as trace:
            trace.write("{name}" + os.environ.get("SLURM_JOB_ID", "") + "\\n")

    def test_second(self):
        {body}

if __name__ == "__main__":
    run_tests()
"""


def small_torch(workshop, suites, python=sys.prefix, **parameters):
    """`suites` has the text of each `test/test_NAME.py`. `python` is the folder of a virtual environment."""
    files = {
        "setup.py": SETUP,
        "torch/__init__.py": "# torch\n",
        "torch/testing/_internal/common_utils.py": COMMON_UTILS,
    }
    files |= {"tools/setup_helpers/cmake.py": "'BLAS',\n", "test/run_test.py": RUN_TEST}
    files |= {f"test/test_{name}.py": text for name, text in suites.items()}
    version = ".".join(map(str, sys.version_info[:3]))
    defaults = {
        "easyblock": "EB_PyTorch",
        "dependencies": [("Python", version), ("OpenBLAS", "0.3")],
        "use_pip": False,
        "sanity_pip_check": False,
        "sanity_check_paths": None,
        "max_failed_tests": 0,
        "runtest": "cd test && %(python)s run_test.py --continue-through-error --pipe-logs %(excluded_tests)s",
    }
    project = Project(workshop, files, "PyTorch", "2.6.0", **(defaults | parameters))
    stubs = write(workshop.root / "stubs/xmlrunner.py", "").parent  # with it, the easyblock counts by test reports
    project.fake_module("Python", version, python, [f"prepend-path PYTHONPATH {stubs}"])
    project.fake_module("OpenBLAS", "0.3", workshop.root)
    return project
