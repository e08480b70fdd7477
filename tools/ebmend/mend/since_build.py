"""The patches that a recipe has got since its build, as from `mend --apply`, and the tests that they mend."""

from collections.abc import Collection, Sequence
from pathlib import Path

from ebmend import fs
from ebmend.mend.proof import Prover
from ebmend.recipe.model import PatchEntry
from ebmend.recipe.search import FileFinder
from ebmend.report.model import BuildRecord
from ebmend.series.attempt import load_patch
from ebmend.triage.model import Triage

AddedPatches = Sequence[tuple[PatchEntry, Path]]


def added_patches(finder: FileFinder, build: BuildRecord) -> AddedPatches | None:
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


def mended_by(added: AddedPatches, tests: Sequence[str], prover: Prover) -> list[str]:
    """Give the prover the patches, and return those of the failed tests that fail no more with them."""
    taken = [prover.add_patch(entry.name, load_patch(file).patch, entry.level, entry.opts) for entry, file in added]
    return prover.no_longer_failing(tests) if any(taken) else []


def without_tests(found: Triage, tests: Collection[str]) -> Triage:
    """With only the causes that are left once these tests are mended."""
    causes = (cause._replace(tests=tuple(test for test in cause.tests if test not in tests)) for cause in found.causes)
    left = (new for old, new in zip(found.causes, causes, strict=True) if new.tests or not old.tests)
    return found._replace(causes=tuple(left))
