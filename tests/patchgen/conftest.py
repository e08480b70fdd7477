"""A small project whose tests are patched by GNU patch and then run."""

import importlib.util
import json
import os
import subprocess
import sys
import textwrap

import pytest

from ebmend.patchgen.engine import generate
from ebmend.patchgen.header import PatchMetadata
from ebmend.series.source_tree import open_source
from support.recipes import write
from support.shared import require

# unittest's log goes to standard error, and each test's outcome to standard output.
RUNNER = """
import importlib, json, sys, unittest
sys.path.insert(0, sys.argv[1])
name, sys.argv = sys.argv[2], sys.argv[:1]
if name.endswith("_torch"):
    from torch.testing._internal import common_utils
    common_utils.parse_cmd_line_args()
suite = unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module(name))
short = lambda test: f"{type(test).__name__}.{test._testMethodName}"
outcomes = {short(test): "passed" for group in suite for test in group}
result = unittest.TextTestRunner().run(suite)
for state, pairs in [("failed", result.failures + result.errors), ("xfailed", result.expectedFailures)]:
    outcomes |= {short(test): state for test, _ in pairs}
outcomes |= {short(test): f"skipped: {reason}" for test, reason in result.skipped}
outcomes |= {short(test): "xpassed" for test in result.unexpectedSuccesses}
print(json.dumps(outcomes))
"""


class Project:
    def __init__(self, root, settings):
        self.root, self.settings, self.log = root, settings, ""
        root.mkdir(parents=True)

    def write(self, text, path="test/test_it.py"):
        write(self.root / path, textwrap.dedent(text).lstrip("\n") if isinstance(text, str) else text)

    def read(self, path="test/test_it.py"):
        return (self.root / path).read_text()

    def generate(self, rule, reason="it is broken", **options):
        with open_source(self.root, self.settings) as sources:
            return generate(rule, options, sources, PatchMetadata(reason=reason))

    def apply(self, *patches):
        for patch in patches:
            command = ["patch", "-p1", "--fuzz=0", "--no-backup-if-mismatch"]
            done = subprocess.run(command, input=patch.data, cwd=self.root, capture_output=True, check=True)
            assert b"Hunk" not in done.stdout

    def mend(self, rule, **options):
        patch = self.generate(rule, **options)
        self.apply(patch)
        return patch

    def _python(self, *args):
        env = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "CI": ""}
        return subprocess.run([sys.executable, "-B", *args], cwd=self.root, env=env, capture_output=True, text=True)

    def run(self, module="test_it"):
        done = self._python("-c", RUNNER, self.root / "test", module)
        assert done.returncode == 0, done.stderr
        self.log = done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    def pytest(self, *args):
        self.log = self._python("-m", "pytest", "-v", "-p", "no:cacheprovider", *args).stdout
        words = [line.partition("::")[2].split() for line in self.log.splitlines() if line.startswith("test/")]
        return {line[0]: line[1] for line in words if len(line) > 1}


@pytest.fixture
def project(tmp_path, settings):
    return Project(tmp_path / "demo-1.0", settings)


@pytest.fixture
def torch():
    require(importlib.util.find_spec("torch"), "needs `pip install torch==2.13.0 expecttest numpy`")
