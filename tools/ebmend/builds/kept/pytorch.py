"""Which of PyTorch's test files runs a test, and how that file is started."""

import re
from collections.abc import Sequence
from pathlib import Path

from ebmend.builds.kept.model import KeptBuild
from ebmend.eb.inside.affected import importers
from ebmend.eb.inside.shell_line import Invocation
from ebmend.test_ids import TestId

_NO_REPORTS = "EASYBUILD_WRITE_PYTORCH_TEST_REPORTS= "
_DEVICE = re.compile(r"(CPU|CUDA|XPU|META|MPS|HPU|PRIVATEUSE1)$")


def test_folder(kept: KeptBuild) -> Path:
    """Where run_test.py is. Test ids are relative to it."""
    return Path(kept.start_dir or kept.source_dir, "test")


def relative_to_tests(kept: KeptBuild, file: str) -> str:
    """A test file's path as it is in a test id."""
    path, folder = Path(file).resolve(), test_folder(kept).resolve()
    return str(path.relative_to(folder)) if path.is_relative_to(folder) else file


def by_suite(kept: KeptBuild, tests: Sequence[TestId], also_in: Sequence[str]) -> dict[str | None, dict[int, TestId]]:
    """The tests by the file that runs them, each with its place in `tests`. Those that no file has are left out."""
    suites = _Suites(kept)
    groups: dict[str | None, dict[int, TestId]] = {}
    for place, test in enumerate(tests):
        own = suites.of_file(test.file) if test.file else suites.of_test(test)
        for suite in dict.fromkeys([*own, *(suite for file in also_in for suite in suites.of_file(file))]):
            groups.setdefault(suite, {})[place] = test.in_file(suite)
    return groups


def invocation_for(kept: KeptBuild, run_test: Invocation, suite: str) -> Invocation:
    """Start the file as run_test.py does, but without its retries and without writing test reports."""
    script = (test_folder(kept) / "run_test.py").read_text(errors="replace")
    handlers = re.search(r"^CUSTOM_HANDLERS = \{(.*?)^\}", script, re.M | re.S)
    # These need what only run_test.py sets up, such as a backend for distributed tests or a compiled extension.
    if handlers and re.search(rf'"{re.escape(suite[:-3])}": (?!run_test_with_subprocess)', handlers[1]):
        changed = run_test.replaced([str(test_folder(kept) / "run_test.py"), "-i", suite[:-3]])
    else:
        changed = run_test.replaced([str(test_folder(kept) / suite), "--use-pytest", "-p", "no:xdist"])
    shift = len(_NO_REPORTS)
    line = changed.rewritten(_NO_REPORTS)
    return Invocation(line, changed.runner, changed.start + shift, changed.target + shift, changed.end + shift)


class _Suites:
    def __init__(self, kept: KeptBuild) -> None:
        self._folder, self._known = test_folder(kept), kept.test_files
        self._texts: dict[str, bytes] = {}

    def _all_texts(self) -> dict[str, bytes]:
        if not self._texts:
            files = sorted(path for path in self._folder.rglob("test_*.py") if path.is_file())
            self._texts = {str(path.relative_to(self._folder)): path.read_bytes() for path in files}
        return self._texts

    def of_file(self, file: str) -> list[str]:
        """A file such as jit/test_builtins.py refuses to run by itself: test_jit.py imports its tests."""
        name = file.removeprefix("test/")
        if name in self._known:
            return [name]
        if name not in self._all_texts():
            return []
        text = self._texts[name]
        if b"run_tests()" in text and b"not meant to be run directly" not in text:
            return [name]
        users = [user for user in importers(name, self._texts) if b"run_tests()" in self._texts[user]]
        return sorted(users, key=lambda user: (user not in self._known, len(user)))[:1]

    def of_test(self, test: TestId) -> list[str]:
        """For an id that names no file."""
        start = f"class {_DEVICE.sub('', test.cls)}(" if test.cls else f"def {test.name}("
        files = [name for name, text in self._all_texts().items() if start.encode() in text]
        suites = list(dict.fromkeys(suite for file in files for suite in self.of_file(file)))
        return [suite for suite in suites if suite in self._known] or suites[:3]
