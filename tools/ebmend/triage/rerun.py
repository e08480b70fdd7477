"""The command that runs one test again."""

import re
import shlex

_VARIANT = re.compile(r"^dist-[\w-]+:(?!:)")
_SPECIAL_TO_CTEST = re.compile(r"[\^$.\[\]()|?+*\\]")


def ctest_command(name: str, folder: str | None = None) -> str:
    """`folder` is the build folder. Without it, the command must be run there."""
    pattern = _SPECIAL_TO_CTEST.sub(r"\\\g<0>", name)
    return shlex.join(
        ["ctest", *(("--test-dir", folder) if folder else ()), "--output-on-failure", "-R", f"^{pattern}$"]
    )


def rerun_command(prefix: str, name: str) -> str | None:
    """None where the test's runner is not known. A test's id is `prefix + name`."""
    prefix = _VARIANT.sub("", prefix, 1)
    if not name or prefix == "::" or (prefix + name).startswith("-"):
        return None
    if prefix.endswith("::"):
        return shlex.join(["python", "-m", "pytest", prefix + name])
    if re.fullmatch(r"(\w+\.)*test\w*\.|__main__\.", prefix) and re.fullmatch(r"\w+\.\w+", name):
        return shlex.join(["python", "-m", "unittest", prefix.removeprefix("__main__.") + name])
    return None
