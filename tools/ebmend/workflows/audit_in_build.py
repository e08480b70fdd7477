"""Take a patch out of a kept build, and see whether the tests that it touches need it."""

import ast
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from ebmend.builds.kept import overlay
from ebmend.builds.kept.runner import KeptTests, TestAttempt, TestChoice
from ebmend.eb.inside.affected import is_test_file
from ebmend.errors import EbmendError
from ebmend.patch.model import Patch
from ebmend.patch.tree import Tree
from ebmend.patchgen.effects import effects
from ebmend.patchgen.header import read_header
from ebmend.progress import Progress
from ebmend.report.model import Host
from ebmend.series.result import PatchResult
from ebmend.test_ids import TestId, try_id
from ebmend.wording import counted, some_of

MOST_TESTS = 300

_TEST_SUPPORT = re.compile(r"(^|/)(tests?|testing)/.*\.py$|(^|/)conftest\.py$")
_TABLE_ENTRY = re.compile(r"(Test\w+)::(test_\w+)\[([\w.]+)\]")


class Trial(NamedTuple):
    """The verdict on a patch, and a sentence of evidence."""

    verdict: Literal["needed", "needless", "unknown"]
    evidence: str


class TouchedTests(NamedTuple):
    """The tests that a patch changes, by the names under which they are written."""

    tests: list[TestId]
    is_complete: bool
    """False if it also changes helpers, which other tests may use."""


class PatchTrials:
    """Judges the patches of one kept build."""

    def __init__(self, tests: KeptTests, private: Path, host: Host, repeat: int, progress: Progress) -> None:
        """`private` is the folder of the kept build's record."""
        self._tests, self._kept, self._private, self._repeat = tests, tests.kept, private, repeat
        self._progress = progress
        gpus = ", ".join(dict.fromkeys(host.gpus)) or "no GPU"
        self._place = f"{host.name} ({host.microarchitecture}, {gpus}, {host.os})"

    def judge(self, result: PatchResult, patch: Patch) -> Trial:
        """Run the tests that the patch touches without it. If some fail, see whether they do with it too."""
        if (result.name, result.sha256) not in self._kept.patches:
            return Trial("unknown", "The kept build was made without it, or with another version of it.")
        whole = overlay.build_tree(self._kept)
        try:
            without = overlay.patched(self._kept, whole, "in reverse, it", patch, result.level, "-R")
        except overlay.CannotTryError as error:
            return Trial("unknown", f"It cannot be taken out: {error.message.rstrip('.')}.")
        source = Path(self._kept.source_dir).relative_to(self._kept.build_dir)
        files = {name: os.path.relpath(name, source) for name in without.changes}
        if not all(is_test_file(file) or _TEST_SUPPORT.search(file) for file in files.values()):
            return Trial("unknown", "It changes the software and not only its tests, so the tests cannot clear it.")
        touched = _touched(patch, files, whole, without)
        if not touched.tests or not self._tests.can_choose:
            return Trial("unknown", "The tests that it touches cannot be run by themselves.")
        try:
            return self._verdict(touched, self._rounds(result.name, without, touched.tests))
        except overlay.CannotTryError as error:
            return Trial("unknown", f"It cannot be taken out, as {error.message}.")

    def _rounds(self, name: str, tree: Tree, tests: Sequence[TestId]) -> dict[TestId, list[TestAttempt]]:
        runs: dict[TestId, list[TestAttempt]] = {}
        with overlay.applied(self._kept, tree, self._private):
            for number in range(1, self._repeat + 1):
                self._progress.step(f"running the tests of {name} without it, {number} of {self._repeat}")
                for attempt in self._tests.run(tests, TestChoice(variants=True, most=MOST_TESTS + 1)):
                    runs.setdefault(attempt.test, []).append(attempt)
        return runs

    def _verdict(self, touched: TouchedTests, runs: dict[TestId, list[TestAttempt]]) -> Trial:
        times, software = counted(self._repeat, "run"), self._kept.module
        failing = {
            test: bad for test, all_runs in runs.items() if (bad := [a for a in all_runs if a.state == "failed"])
        }
        if failing:
            again = self._tests.run(list(failing))
            mended = [test for place, test in enumerate(failing) if _is_mended(again, place)]
            if not mended:
                return Trial("unknown", f"{_names(failing)} failed on {self._place} with it as well as without it.")
            first = failing[mended[0]]
            more = f" So did {counted(len(mended) - 1, 'more test')}." if len(mended) > 1 else ""
            evidence = f"Without it, `{mended[0]}` failed in {len(first)} of {times} of {software} on {self._place}"
            return Trial("needed", f"{evidence}: `{first[-1].headline[:200].replace('`', chr(39))}`.{more}")
        for state, why in (("not-run", "could not be run"), ("skipped", "is skipped here even without the patch")):
            if idle := [test for test, attempts in runs.items() if any(a.state == state for a in attempts)]:
                return Trial("unknown", f"{_names(idle[:1])} {why}, so {self._place} cannot tell.")
        passed = f"Without it, {_names(runs)} passed in {self._repeat} of {times} of {software} on {self._place}."
        if not touched.is_complete or len(runs) > MOST_TESTS:
            return Trial("unknown", f"{passed} But it may affect other tests, which were not run.")
        return Trial("needless", f"{passed} That holds for this host only: another may need it.")


def _is_mended(attempts: Sequence[TestAttempt], place: int) -> bool:
    return all(attempt.state != "failed" for attempt in attempts if place in attempt.asked)


def _names(tests: Sequence[TestId] | dict[TestId, list[TestAttempt]]) -> str:
    return some_of([f"`{test}`" for test in tests], 3)


def _touched(patch: Patch, files: dict[str, str], whole: Tree, without: Tree) -> TouchedTests:
    """A generated patch names its tests. Of any other, the files are compared with and without it."""
    if (header := read_header(patch.data)) and header.tests and all(map(try_id, header.tests)):
        return TouchedTests([TestId(test) for test in header.tests], True)
    entries = (found for test, _ in effects(patch) if (found := _TABLE_ENTRY.fullmatch(test)))
    tests = [TestId.of("", entry[1], f"{entry[2]}_{entry[3].replace('.', '_')}") for entry in entries]
    is_complete = True
    for name, file in files.items():
        try:
            old, new = (dict(_definitions(ast.parse(tree.read(name)).body)) for tree in (without, whole))
        except (SyntaxError, ValueError, RecursionError, EbmendError):  # or it is a file that the patch adds
            is_complete = False
            continue
        changed = [key for key in {**old, **new} if old.get(key) != new.get(key)]
        is_complete &= is_test_file(file) and ("", "") not in changed and all(key in old for key in changed)
        tests += [TestId.of(file, *key) for key in changed if key in old and is_test_file(file)]
    return TouchedTests(tests, is_complete)


def _definitions(body: list[ast.stmt], cls: str = "") -> Iterator[tuple[tuple[str, str], str]]:
    """The code of each test, by class and name. The rest of a class or module has no name, and lacks its imports."""
    rest = []
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.startswith("test"):
            yield (cls, node.name), ast.dump(node)
        elif (
            isinstance(node, ast.ClassDef)
            and not cls
            and (inner := dict(_definitions(node.body, node.name))).keys() - {(node.name, "")}
        ):
            inner[node.name, ""] += "".join(map(ast.dump, [*node.decorator_list, *node.bases]))
            yield from inner.items()
        elif not isinstance(node, ast.Import | ast.ImportFrom):
            rest.append(ast.dump(node))
    yield (cls, ""), "".join(rest)
