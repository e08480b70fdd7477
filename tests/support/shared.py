"""Inputs that a fresh clone does not have. Tests that need them skip, except in CI."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"


def require(holds, reason):
    if not holds:
        if os.environ.get("EBMEND_TEST_REQUIRE_ALL"):
            pytest.fail(reason)
        pytest.skip(reason)


def shared(path):
    require((SHARED / path).exists(), f"needs {path} from the shared reference material")
    return SHARED / path


def public_input(name):
    """A real input, such as `recipes` or `pytorch-2.6.0.gz`."""
    command = [sys.executable, shared("bin/inputs"), name]
    return Path(subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip())
