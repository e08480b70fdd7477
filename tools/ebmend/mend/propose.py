"""Match a build's causes to rules, and make for each the narrowest patch that will do."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ebmend.errors import EbmendError
from ebmend.rules import Generated, Metadata, Sources, generate
from ebmend.triage.model import Cause, Triage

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
SKIP = "skip-test"
_SKIPPABLE = ("test", "crash", "timeout", "gpu")
_MOST_SKIPPED = 20  # more tests with one cause point to a fault that should be found
_MOST_TRIED = 300


class Proposal(NamedTuple):
    patch: Generated
    causes: tuple[Cause, ...]
    tests: tuple[str, ...]
    """The failed tests that it is for."""
    is_wanted: bool
    """Whether `--apply` adds it. A skip is only if it was asked for."""
    notes: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.patch.name,
            "rule": self.patch.rule,
            "description": self.patch.description,
            "tests": list(self.tests),
            "files": list(self.patch.files),
            "causes": [cause.to_json() for cause in self.causes],
            "notes": list(self.notes),
            "patch": self.patch.data.decode(errors="replace"),
        }


class Leftover(NamedTuple):
    """A cause, or some of its tests, that no rule mends."""

    cause: Cause
    tests: tuple[str, ...]
    reason: str


class Wishes(NamedTuple):
    metadata: Metadata
    wants_skip: Callable[[str], bool]
    """Whether the user has asked to skip the test with this id."""
    rules: Sequence[str] = ()
    """The rules to use, or none for all."""


def could_be_mended(found: Triage) -> bool:
    """Whether it is worth getting the sources."""
    return any(cause.tests for cause in found.causes)


def without_rule(cause: Cause) -> Leftover:
    return Leftover(cause, cause.tests, f"no rule mends a failure of the kind {cause.kind}")


class Proposer:
    def __init__(self, found: Triage, sources: Sources, wishes: Wishes) -> None:
        self._found = found
        self._sources = sources
        self._wishes = wishes
        self._evidence = {test: trouble.evidence for test, trouble in found.results.troubles()}
        self._refusals: dict[str, str] = {}
        self.proposals: list[Proposal] = []
        self.leftovers: list[Leftover] = []

    def run(self) -> None:
        """Patches are made on top of each other, and those that are only proposed on top of all that are wanted."""
        causes, rules = self._found.causes, self._wishes.rules or [*_REASONS, SKIP]
        for rule in (rule for rule in _REASONS if rule in rules):
            matching = [cause for cause in causes if _RULES.get(cause.signature or "") == rule]
            self._propose(rule, matching, [test for cause in matching for test in cause.tests], is_wanted=True)
        for is_wanted in (True, False) if SKIP in rules else ():
            for cause in causes:
                tests = [test for test in self._open(cause) if self._wishes.wants_skip(test) == is_wanted]
                if is_wanted or (cause.kind in _SKIPPABLE and len(tests) <= _MOST_SKIPPED):
                    self._propose(SKIP, [cause], tests, is_wanted=is_wanted)
        self.leftovers = list(self._leftovers())

    def _open(self, cause: Cause) -> list[str]:
        covered = {test for proposal in self.proposals for test in proposal.tests}
        return [test for test in cause.tests if test not in covered]

    def _generate(self, rule: str, causes: Sequence[Cause], tests: Sequence[str]) -> Generated:
        options: dict[str, Any] = {"test": list(tests)}
        if rule in ("highlight-to-regex", "tolerance"):
            texts = ((test, evidence.excerpt) for test in tests if (evidence := self._evidence.get(test)))
            options["log"] = "".join(f"____ {test} ____\n{text}\n" for test, text in texts)
        metadata = self._wishes.metadata
        reason = metadata.reason or _REASONS.get(rule) or f"It fails with: {causes[0].headline[:150]}"
        return generate(rule, options, self._sources, Metadata(reason, metadata.link, metadata.author))

    def _propose(self, rule: str, causes: Sequence[Cause], tests: Sequence[str], *, is_wanted: bool) -> None:
        # One test that the rule cannot mend must not cost the others their patch.
        fitting = [test for test in tests[:_MOST_TRIED] if self._fits(rule, causes, test)]
        if not fitting:
            return
        try:
            patch = self._generate(rule, causes, fitting)
        except EbmendError as error:
            self._refusals |= dict.fromkeys(fitting, error.message)
            return
        passed_over = dict.fromkeys(self._refusals[test] for test in fitting if test in self._refusals)
        own = tuple(cause for cause in causes if set(cause.tests) & set(fitting))
        self.proposals.append(Proposal(patch, own, tuple(fitting), is_wanted, (*passed_over, *patch.notes)))
        if is_wanted:
            self._sources = patch.sources

    def _fits(self, rule: str, causes: Sequence[Cause], test: str) -> bool:
        try:
            self._generate(rule, causes, [test])
        except EbmendError as error:
            self._refusals.setdefault(test, f"{rule}: {error.message}")
            return False
        return True

    def _leftovers(self) -> Iterator[Leftover]:
        for cause in self._found.causes:
            tests = tuple(self._open(cause))
            if refusal := next((self._refusals[test] for test in tests if test in self._refusals), None):
                yield Leftover(cause, tests, refusal)
            elif tests and cause.kind in _SKIPPABLE:
                many = f"{len(tests)} tests share this cause, which is too many to skip"
                yield Leftover(cause, tests, many if len(tests) > _MOST_SKIPPED else "no rule that was chosen mends it")
            elif tests or not cause.tests:
                yield without_rule(cause)
