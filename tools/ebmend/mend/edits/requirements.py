"""Give a recipe what its sources require, as `check --fix` does."""

import functools
from collections.abc import Iterator
from pathlib import Path

from ebmend.mend.edits.model import Failure, NoEditError, RecipeEdit
from ebmend.progress import Progress
from ebmend.requirements.fixing import RequirementFixer
from ebmend.series.membership import EditSession
from ebmend.series.scope import CheckScope


def requirement_edits(path: Path, failure: Failure, progress: Progress) -> Iterator[RecipeEdit]:
    """The one edit for a failure that may come from an unmet requirement."""
    make = functools.partial(meet_requirements, path, "need anything that the recipe lacks", progress)
    reason = "the sources need what the recipe lacks, or has in another version"
    yield RecipeEdit("meet-requirements", "meet the requirements", reason, (failure.cause,), failure.symptoms, make)


def meet_requirements(path: Path, expected: str, progress: Progress, session: EditSession) -> None:
    """`expected` ends the sentence "the sources are not known to", for the case that nothing is to be done.

    A name from a log never reaches pip's index. Only the sources can ask for a package.
    """
    fixer = RequirementFixer(session, CheckScope(), lambda text, line: False, progress)
    fixer.fix(path)
    if not fixer.fixes.added:
        refusal = next((error.message for error in fixer.fixes.refused), None)
        raise NoEditError(refusal or f"the sources are not known to {expected}")
