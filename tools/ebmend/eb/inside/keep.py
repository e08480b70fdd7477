"""Copy test results out of a build folder. Used inside eb, and by ebmend itself when eb was stopped."""

import contextlib
import os
import shutil


def _is_junit(path: str) -> bool:
    if os.sep + "test-reports" + os.sep in path:  # PyTorch's, also those that were cut off
        return True
    with open(path, "rb") as file:
        return b"<testsuite" in file.read(4096)


def keep_junit(build_dir: str, target: str, since: float) -> None:
    """Copy the JUnit files that were written after `since`. Older ones came with the sources."""
    for parent, folders, names in os.walk(build_dir):
        folders[:] = [name for name in folders if name != ".git"]
        for name in names:
            path = os.path.join(parent, name)
            with contextlib.suppress(OSError):
                if name.endswith(".xml") and not os.path.islink(path) and os.path.isfile(path):
                    copy = os.path.join(target, os.path.relpath(path, build_dir))
                    written = os.path.getmtime(path)
                    is_new = not os.path.exists(copy) or os.path.getmtime(copy) != written
                    if written >= since and is_new and _is_junit(path):
                        os.makedirs(os.path.dirname(copy), exist_ok=True)
                        shutil.copy2(path, copy)
