"""Try a generated patch in a kept build: its tests must stop failing, and the tests around them must not change."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from ebmend.builds.kept import overlay
from ebmend.builds.kept.runner import AttemptState, KeptTests, TestAttempt, TestChoice
from ebmend.eb.inside.affected import is_test_file
from ebmend.patch.model import Patch
from ebmend.patch.parse import parse_patch
from ebmend.patch.tree import Tree
from ebmend.patchgen.engine import GeneratedPatch
from ebmend.test_ids import TestId
from ebmend.wording import counted, some_of

_NEARBY = 6
_MOST_TARGETS = 20  # whose similar tests are run
_SECOND_LOOKS = 2
_WORDS = {"passed": "passes", "failed": "fails", "skipped": "is skipped", "not-run": "does not run"}


class Proof(NamedTuple):
    """What came of trying a patch."""

    verdict: Literal["proved", "disproved", "untried"]
    evidence: str


class Prover:
    """Tries one patch after another, each on top of those that were accepted."""

    def __init__(self, tests: KeptTests, private: Path) -> None:
        """`private` is the folder of the kept build's record."""
        self._tests, self._private = tests, private
        self._tree = overlay.build_tree(tests.kept)
        self.has_all_patches = True
        """False once the kept build lacks a patch that a rebuild would have."""

    def prove(self, patch: GeneratedPatch, tests: Sequence[str], *, is_skip: bool) -> Proof:
        """Run the patch's tests with it, and similar tests with and without it."""
        if not self._tests.can_choose:
            return Proof("untried", "its test command cannot run single Python tests")
        targets = [TestId(test) for test in tests]
        try:
            tree = self._patched(patch)
            choice = TestChoice(nearby=_NEARBY, also_in=[file for file in patch.files if is_test_file(file)])
            before = {attempt.test: attempt.state for attempt in self._run(self._tree, targets[:_MOST_TARGETS], choice)}
            others = [test for test in before if not any(_is_same(test, target) for target in targets)]
            attempts = self._run(tree, [*targets, *others])
        except overlay.CannotTryError as error:
            return Proof("untried", error.message)
        wanted = "skipped" if is_skip else "passed"
        for attempt in attempts:
            if min(attempt.asked) < len(targets) and attempt.state != wanted:
                return Proof(
                    "disproved", f"with it, {targets[min(attempt.asked)]} {_WORDS[attempt.state]}{_why(attempt)}"
                )
        after = _states(attempts, [*targets, *others])
        if changed := self._confirmed(tree, [test for test in others if _is_harmed(before[test], after[test])]):
            first = changed[0]
            more = f", and {counted(len(changed) - 1, 'other test')} changed too" if len(changed) > 1 else ""
            return Proof(
                "disproved",
                f"with it, {first} {_WORDS[after[first]]}, and without it, it {_WORDS[before[first]]}{more}",
            )
        subject = some_of([test.short for test in targets], 3)
        one, many = ("is now skipped", "are now skipped") if is_skip else ("now passes", "now pass")
        around = f"{counted(len(others), 'similar test')} gave no worse result"
        return Proof(
            "proved", f"{subject} {one if len(targets) == 1 else many}" + (f", and {around}" if others else "")
        )

    def accept(self, patch: GeneratedPatch) -> None:
        """Have later patches tried on top of this one."""
        self.add_patch(patch.name, parse_patch(patch.data), level=1)

    def add_patch(self, name: str, patch: Patch, level: int | None, opts: str = "") -> bool:
        """As `accept`, for any patch. Returns whether the kept build can take it."""
        try:
            self._tree = overlay.patched(self._tests.kept, self._tree, name, patch, level, opts)
        except overlay.CannotTryError:
            self.has_all_patches = False
            return False
        return True

    def no_longer_failing(self, tests: Sequence[str]) -> list[str] | None:
        """Those that pass or are skipped twice in a row, with the accepted patches. None if they cannot be run."""
        if not self._tests.can_choose:
            return None
        left = [TestId(test) for test in tests]
        try:
            for _ in range(2):
                states = _states(self._run(self._tree, left), left) if left else {}
                left = [test for test in left if states[test] in ("passed", "skipped")]
        except overlay.CannotTryError:
            self.has_all_patches = False
            return None
        return [*map(str, left)]

    def still_failing(self, tests: Sequence[TestId]) -> list[TestId]:
        """Those that fail twice more, with the patches that were accepted. Empty if they cannot be run."""
        if not self._tests.can_choose:
            return []
        with contextlib.suppress(overlay.CannotTryError):
            for _ in range(2):
                states = _states(self._run(self._tree, tests), tests) if tests else {}
                tests = [test for test in tests if states[test] == "failed"]
            return list(tests)
        return []

    def cannot_load(self, suite: str) -> bool:
        """Whether a test file dies before its first test, with the patches that were accepted."""
        with contextlib.suppress(overlay.CannotTryError):
            (attempt, *_) = self._run(self._tree, [TestId.of(f"{suite}.py", "", "")], TestChoice(most=1))
            return attempt.state == "failed" and not attempt.test.name
        return False

    def _patched(self, patch: GeneratedPatch) -> Tree:
        return overlay.patched(self._tests.kept, self._tree, patch.name, parse_patch(patch.data), level=1)

    def _run(self, tree: Tree, tests: Sequence[TestId], choice: TestChoice | None = None) -> list[TestAttempt]:
        with overlay.applied(self._tests.kept, tree, self._private):
            return self._tests.run(tests, choice)

    def _confirmed(self, tree: Tree, suspects: list[TestId]) -> list[TestId]:
        """A flaky neighbour must not cost a good patch its place."""
        for _ in range(_SECOND_LOOKS):
            if suspects:
                before, after = (_states(self._run(side, suspects), suspects) for side in (self._tree, tree))
                suspects = [test for test in suspects if _is_harmed(before[test], after[test])]
        return suspects


def _states(attempts: Sequence[TestAttempt], tests: Sequence[TestId]) -> dict[TestId, AttemptState]:
    """An id that stands for several tests has failed if one of them has."""
    states: dict[TestId, AttemptState] = dict.fromkeys(tests, "not-run")
    for attempt in sorted(attempts, key=lambda attempt: attempt.state == "failed"):
        states |= {tests[place]: attempt.state for place in attempt.asked}
    return states


def _is_same(test: TestId, target: TestId) -> bool:
    return test.is_same_test(target) and (not target.file or Path(test.file).name == Path(target.file).name)


def _is_harmed(before: AttemptState, after: AttemptState) -> bool:
    """A test that failed for the same reason may well pass now. One that is skipped now has only been hidden."""
    return before != after and (before, after) != ("failed", "passed")


def _why(attempt: TestAttempt) -> str:
    return f": {attempt.headline[:200]}" if attempt.output else ""
