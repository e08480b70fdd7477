"""The patches that a recipe has got since its build, as from `mend --apply`, and the tests that they mend."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from ebmend import fs
from ebmend.mend.proof import Prover
from ebmend.mend.propose import MendOptions
from ebmend.patchgen.header import read_header
from ebmend.recipe.model import PatchEntry
from ebmend.recipe.search import FileFinder
from ebmend.report.model import BuildRecord
from ebmend.series.attempt import load_patch
from ebmend.test_ids import TestId
from ebmend.triage.model import Triage


class SinceBuild(NamedTuple):
    """What today's patches mean for the tests that failed in a build."""

    is_known: bool = True
    """Whether the patches are the same, or all that were added could be tried in the kept build."""
    has_lost_patches: bool = False
    """Whether a patch of the build was changed, moved or dropped."""
    mended: Sequence[str] = ()
    """The tests that pass or are skipped in the kept build, with the added patches."""
    patched: Sequence[str] = ()
    """The tests for which an added patch was generated, where that could not be tried."""

    @property
    def tests(self) -> set[str]:
        """Those that need no further patch for now."""
        return {*self.mended, *self.patched}


def look_back(
    finder: FileFinder, build: BuildRecord, found: Triage, options: MendOptions, prover: Prover | None
) -> SinceBuild:
    """Compare the recipe's patches with the build's. The prover gets the added ones, and so proves on top of them."""
    if (added := _added_patches(finder, build)) is None:
        return SinceBuild(is_known=False, has_lost_patches=True)
    if not added:
        return SinceBuild()
    failed = [*dict.fromkeys(test for cause in found.causes for test in cause.tests)]
    patches, mended = [(entry, load_patch(file).patch) for entry, file in added], None
    if prover:
        taken = [prover.add_patch(entry.name, patch, entry.level, entry.opts) for entry, patch in patches]
        mended = prover.no_longer_failing(failed) if any(taken) else None
        if mended is not None and all(taken):
            return SinceBuild(mended=mended)
    mended = mended or []
    targets: dict[str, list[TestId]] = {}
    for header in filter(None, (read_header(patch.data) for _, patch in patches)):
        for target in map(TestId, header.tests):
            targets.setdefault(target.name, []).append(target)
    named = options._replace(rules=())  # a test that the user names for a skip gets it all the same
    open_tests = (TestId(test) for test in failed if test not in mended and not named.wants_skip(test))
    patched = [str(test) for test in open_tests if any(map(test.is_same_test, targets.get(test.name, ())))]
    return SinceBuild(is_known=False, mended=mended, patched=patched)


def _added_patches(finder: FileFinder, build: BuildRecord) -> list[tuple[PatchEntry, Path]] | None:
    """The patches of the main sources that the build did not have. None if the series has changed in any other way."""
    built, added, rest = [patch.sha256 for patch in build.patches], [], []
    for part, entry in finder.recipe.patches():
        file = finder.find(part, entry)
        digest = fs.digest(file) if file else None
        is_plain = part.kind == "main" and entry.copy is None and not entry.sourcepath and not entry.is_post_install
        if file and is_plain and digest not in built:
            added.append((entry, file))
        else:
            rest.append(digest)
    return added if rest == built else None


def without_tests(found: Triage, tests: Collection[str]) -> Triage:
    """With only the causes that are left once these tests are mended."""
    causes = (cause._replace(tests=tuple(test for test in cause.tests if test not in tests)) for cause in found.causes)
    left = (new for old, new in zip(found.causes, causes, strict=True) if new.tests or not old.tests)
    return found._replace(causes=tuple(left))
