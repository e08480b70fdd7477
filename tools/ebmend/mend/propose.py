"""Match a build's causes to rules, and make for each the narrowest patch that will do."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ebmend.errors import EbmendError
from ebmend.mend.proof import Proof, Prover
from ebmend.patchgen.engine import GeneratedPatch, generate, require_match
from ebmend.patchgen.header import PatchMetadata
from ebmend.patchgen.logs import FailedTest
from ebmend.progress import Progress
from ebmend.report.model import Cause
from ebmend.series.source_tree import SourceTree
from ebmend.test_ids import TestId
from ebmend.triage.model import Triage
from ebmend.wording import did_you_mean

_RULES = {
    "highlight": "highlight-to-regex",
    "tolerance": "tolerance",
    "unexpected-success": "unmark-xfail",
    "strict-xpass": "unmark-xfail",
}
"""By the name of the signature that recognises the cause."""
_REASONS = {
    "highlight-to-regex": "The assertion finds its token in the file's path when the build path is long.",
    "tolerance": "The results differ by a little more than the test allows.",
    "unmark-xfail": "The test passes, although it is marked as expected to fail.",
}
_FAILURES = {
    "compile": "a compile error",
    "link": "a link error",
    "configure": "a configure error",
    "patch": "a patch that does not apply",
    "checksum": "a wrong checksum",
    "download": "a failed download",
    "missing-dependency": "a missing dependency",
    "test": "this failure of the tests",
    "import": "an import error",
    "crash": "this crash",
    "timeout": "this timeout",
    "out-of-memory": "a lack of memory",
    "disk-full": "a full disk",
    "sanity-check": "a failed sanity check",
}
"""By the kind of the cause."""
SKIP = "skip-test"
_SKIPPABLE = ("test", "crash", "timeout", "gpu")
_MOST_SKIPPED = 20  # more tests with one cause point to a fault that should be found
_MOST_TRIED = 300


class Proposal(NamedTuple):
    """A generated patch, with the causes and tests that it is for."""

    patch: GeneratedPatch
    causes: tuple[Cause, ...]
    tests: tuple[str, ...]
    """The failed tests that it is for."""
    is_wanted: bool
    """Whether `--apply` adds it. A skip is only if it was asked for."""
    notes: tuple[str, ...] = ()
    proof: Proof | None = None
    """None if there is no kept build to try it in."""

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.patch.name,
            "rule": self.patch.rule,
            "description": self.patch.description,
            "tests": list(self.tests),
            "files": list(self.patch.files),
            "causes": [cause.to_json() for cause in self.causes],
            "notes": list(self.notes),
            "proof": self.proof and self.proof._asdict(),
            "patch": self.patch.data.decode(errors="replace"),
        }


class UnmendedCause(NamedTuple):
    """A cause, or some of its tests, that no rule mends."""

    cause: Cause
    tests: tuple[str, ...]
    reason: str

    def to_json(self) -> dict[str, Any]:
        return {"cause": self.cause.to_json(), "tests": list(self.tests), "reason": self.reason}


class MendOptions(NamedTuple):
    """Which patches the user wants, and what their headers say."""

    metadata: PatchMetadata
    skips: Sequence[str] = ()
    """The tests that the user has asked to skip."""
    rules: Sequence[str] = ()
    """The rules to use, or none for all."""
    excludes: Sequence[str] = ()
    """The test files of PyTorch that the user has asked to exclude."""
    prove: bool = True
    will_rebuild: bool = False
    """Whether to find out if the failures that are left must fail a rebuild."""
    allowed: Sequence[str] = ()
    """The edits that hide a fault, and that the user has asked for by name."""
    tried: frozenset[tuple[str, str]] = frozenset()
    """The recipe and the action of each edit that an earlier round has made."""

    def wants_skip(self, test: str) -> bool:
        """Whether the user has asked to skip this test."""
        return SKIP in self.rules or any(_is_named(test, name) for name in self.skips)

    def require_failed(self, failed: Sequence[str]) -> None:
        """Raise EbmendError if a test to be skipped is not among these."""
        for name in self.skips:
            if not any(_is_named(test, name) for test in failed):
                hint = did_you_mean(name, failed) or "`ebmend patch generate skip-test` skips any test"
                raise EbmendError(f"{name} did not fail in this report", hint)


def _is_named(test: str, name: str) -> bool:
    return TestId(name).is_same_test(TestId(test))


def could_be_mended(found: Triage) -> bool:
    """Whether it is worth getting the sources."""
    return any(cause.tests for cause in found.causes)


def without_rule(cause: Cause) -> UnmendedCause:
    """A cause of a kind that no rule mends."""
    return UnmendedCause(cause, cause.tests, f"no rule mends {_FAILURES.get(cause.kind, 'this failure')}")


class PatchProposer:
    """Makes the patches for one build's causes."""

    def __init__(
        self, found: Triage, sources: SourceTree, options: MendOptions, progress: Progress, prover: Prover | None = None
    ) -> None:
        """With a `prover`, a patch that it disproves is not proposed."""
        self._prover = prover
        self._progress = progress
        self._found = found
        self._sources = sources
        self._mend_options = options
        self._evidence = {test: trouble.evidence for test, trouble in found.results.troubles()}
        self._refusals: dict[str, str] = {}
        self._tried: Counter[str] = Counter()
        self._covered: set[str] = set()
        self.proposals: list[Proposal] = []
        self.leftovers: list[UnmendedCause] = []

    def run(self) -> None:
        """Patches are made on top of each other, and those that are only proposed on top of all that are wanted."""
        causes, rules = self._found.causes, self._mend_options.rules or [*_REASONS, SKIP]
        for rule in (rule for rule in _REASONS if rule in rules):
            matching = [cause for cause in causes if _RULES.get(cause.signature or "") == rule]
            self._propose(rule, matching, [test for cause in matching for test in cause.tests], is_wanted=True)
        for is_wanted in (True, False) if SKIP in rules else ():
            for cause in causes:
                tests = [test for test in self._open(cause) if self._mend_options.wants_skip(test) == is_wanted]
                if is_wanted or (cause.kind in _SKIPPABLE and len(tests) <= _MOST_SKIPPED):
                    self._propose(SKIP, [cause], tests, is_wanted=is_wanted)
        self.leftovers = list(self._leftovers())

    def _open(self, cause: Cause) -> list[str]:
        return [test for test in cause.tests if test not in self._covered]

    def _failure(self, test: str) -> FailedTest:
        evidence = self._evidence.get(test)
        return FailedTest(TestId(test), evidence.excerpt if evidence else "")

    def _propose(self, rule: str, causes: Sequence[Cause], tests: Sequence[str], *, is_wanted: bool) -> None:
        if not tests:
            return
        metadata = self._mend_options.metadata
        reason = metadata.reason or _REASONS.get(rule) or f"It fails with: {causes[0].headline[:150]}"
        # One test that the rule cannot mend must not cost the others their patch.
        fitting = [test for test in tests if self._fits(rule, test, reason)]
        if not fitting:
            return
        try:
            metadata = PatchMetadata(reason, metadata.link, metadata.author)
            patch = generate(rule, {}, self._sources, metadata, failures=[*map(self._failure, fitting)])
        except EbmendError as error:
            self._refusals |= dict.fromkeys(fitting, error.message)
            return
        self._progress.status(f"trying {patch.name} in the kept build")
        proof = self._prover.prove(patch, fitting, is_skip=rule == SKIP) if self._prover else None
        if proof and proof.verdict == "disproved":
            if len(fitting) == 1:
                self._refusals[fitting[0]] = f"the patch of {rule} was tried in the kept build, and {proof.evidence}"
            else:  # find the tests for which it fails, so that the others get theirs
                for half in (fitting[: len(fitting) // 2], fitting[len(fitting) // 2 :]):
                    self._propose(rule, causes, half, is_wanted=is_wanted)
            return
        passed_over = dict.fromkeys(self._refusals[test] for test in fitting if test in self._refusals)
        own = tuple(cause for cause in causes if set(cause.tests) & set(fitting))
        self.proposals.append(Proposal(patch, own, tuple(fitting), is_wanted, (*passed_over, *patch.notes), proof))
        self._covered.update(fitting)
        if is_wanted:
            self._sources = patch.sources
            if self._prover:
                self._prover.accept(patch)

    def _fits(self, rule: str, test: str, reason: str) -> bool:
        self._tried[rule] += 1
        if self._tried[rule] > _MOST_TRIED:
            self._refusals.setdefault(test, f"{rule} is tried on no more than {_MOST_TRIED} tests; mend in rounds")
            return False
        self._progress.status(f"trying {rule} on {test}")
        try:
            require_match(rule, self._failure(test), self._sources, reason)
        except EbmendError as error:
            self._refusals.setdefault(test, f"{rule}: {error.message}")
            return False
        return True

    def _leftovers(self) -> Iterator[UnmendedCause]:
        for cause in self._found.causes:
            tests = tuple(self._open(cause))
            if refusal := next((self._refusals[test] for test in tests if test in self._refusals), None):
                yield UnmendedCause(cause, tests, refusal)
            elif tests and cause.kind in _SKIPPABLE:
                many = f"{len(tests)} tests share this cause, which is too many to skip"
                yield UnmendedCause(
                    cause, tests, many if len(tests) > _MOST_SKIPPED else "no rule that was chosen mends it"
                )
            elif tests or not cause.tests:
                yield without_rule(cause)
