"""The command that runs one test again."""

import os
import re
import shlex
import sys
from pathlib import Path

from ebmend.config import Settings, kept_root
from ebmend.report.model import BuildRecord

_VARIANT = re.compile(r"^dist-[\w-]+:(?!:)")
_SPECIAL_TO_CTEST = re.compile(r"[\^$.\[\]()|?+*\\]")


def ctest_command(name: str, folder: str | None = None) -> str:
    """The command that reruns a CTest test. Without `folder`, it must be run in the build folder."""
    pattern = _SPECIAL_TO_CTEST.sub(r"\\\g<0>", name)
    return shlex.join(
        ["ctest", *(("--test-dir", folder) if folder else ()), "--output-on-failure", "-R", f"^{pattern}$"]
    )


def rerun_command(prefix: str, name: str) -> str | None:
    """The command that reruns the test `prefix + name`. None if its runner is not known."""
    prefix = _VARIANT.sub("", prefix, 1)
    if not name or prefix == "::" or (prefix + name).startswith("-"):
        return None
    if prefix.endswith("::"):
        return shlex.join(["python", "-m", "pytest", prefix + name])
    if re.fullmatch(r"(\w+\.)*test\w*\.|__main__\.", prefix) and re.fullmatch(r"\w+\.\w+", name):
        return shlex.join(["python", "-m", "unittest", prefix.removeprefix("__main__.") + name])
    return None


def suite_command(suite: str) -> str:
    """The command that runs one of PyTorch's test files, in its `test` folder."""
    return f"python run_test.py -i {suite}"


def through_suite(hint: str | None, prefix: str) -> str | None:
    """PyTorch's own hint names the file that defines a test, which may refuse to run. The one that ran it does not."""
    suite = _VARIANT.sub("", prefix, 1).removeprefix("test/")
    if not hint or not re.fullmatch(r"[\w/-]+\.py::", suite):
        return hint
    return re.sub(r"(?<=python test/)[\w/-]+\.py(?= )", suite[:-2], hint, count=1)


def retest_command(folder: Path, build: BuildRecord) -> list[str] | None:
    """The start of a command that runs a test of this build from any folder. None unless the build is kept."""
    if not build.kept_build or not re.fullmatch(r"[0-9a-f]{12}", build.kept_build):
        return None
    data_dir = Settings.load().data_dir
    if not (kept_root(data_dir) / build.kept_build).is_dir():
        return None
    # The shell in which it is pasted may lack this virtual environment, and these variables.
    program = Path(sys.executable).with_name("ebmend")
    words = [str(program)] if os.access(program, os.X_OK) else [sys.executable, "-P", "-m", "ebmend"]
    if os.environ.get("EBMEND_DATA_DIR") or os.environ.get("XDG_DATA_HOME"):
        words = ["env", f"EBMEND_DATA_DIR={data_dir}", *words]
    return [*words, "retest", os.path.abspath(folder)]
