"""Whether a rebuild can succeed, given the failures that the patches leave."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from ebmend.errors import EbmendError
from ebmend.mend.proof import Prover
from ebmend.recipe.editor import RecipeEditor, value_at
from ebmend.recipe.model import Recipe
from ebmend.recipe.spans import ListItem
from ebmend.report.model import BuildRecord
from ebmend.series.membership import EditSession
from ebmend.test_ids import TestId
from ebmend.triage.model import Triage
from ebmend.triage.results import suite_key
from ebmend.wording import counted, some_of

_DEFAULT_MAX_FAILED = 10  # of the PyTorch easyblock
_MOST_CONFIRMED = 30  # past the limit; more are not needed to know that the build must fail


class Outlook(NamedTuple):
    """The failures that a rebuild would still have."""

    failed: int
    """Tests that failed in the report."""
    left: int
    """Those for which no patch is added."""
    max_failed_tests: int | None
    """What PyTorch's easyblock tolerates. None for other software."""
    dead_suites: list[str]
    """PyTorch's test files that died without a failed test, and are not excluded."""
    must_fail: str | None = None
    """Why a rebuild cannot succeed."""
    flaky: Sequence[str] = ()
    """Those of the tests that are left that have also passed with nothing changed."""
    tolerates_dead_suites: bool = True
    """Whether the recipe allows as many as there are."""
    can_exclude: bool = False
    """Whether `--exclude` can add a test file to the recipe."""

    def to_json(self) -> dict[str, Any]:
        return self._asdict()


def is_pytorch(recipe: Recipe) -> bool:
    """Whether PyTorch's easyblock builds it."""
    easyblock = value_at(recipe, ("easyblock",))
    return bool(easyblock == "EB_PyTorch" or (not easyblock and recipe.name == "PyTorch"))


def dead_suites(found: Triage) -> list[str]:
    """The test files that died before they could name a failed test, as one does at import."""
    named = {suite_key(TestId(test).file) for test in found.failed_tests}
    return [suite for suite in found.dead_suites if suite not in named]


def excluded(recipe: Recipe) -> list[str]:
    """The entries of `excluded_tests` that hold on every architecture."""
    names = value_at(recipe, ("excluded_tests", ""))
    return [name for name in names if isinstance(name, str)] if isinstance(names, list) else []


def _uses_excluded_tests(recipe: Recipe) -> bool:
    return "%(excluded_tests)s" in str(value_at(recipe, ("runtest",)))


def _tolerates(recipe: Recipe, dead: Collection[str]) -> bool:
    allowed = value_at(recipe, ("allow_missing_failures",))
    return allowed is True or len(dead) <= (allowed if isinstance(allowed, int) else 0)


def _also_passed(build: BuildRecord) -> set[str]:
    """The tests that passed in a retest with no further patch, or that the history knows as flaky."""
    passed = {record.test for record in build.retests or () if record.passed and not record.patches}
    return {*passed, *build.known_flaky}


def exclude(session: EditSession, recipe: Recipe, suite: str, reason: str) -> None:
    """Add a test file to the recipe's `excluded_tests`, with the reason as a comment."""
    if not is_pytorch(recipe):
        raise EbmendError(
            f"{recipe.path.name} has no excluded_tests, as it is not built as PyTorch", "leave out --exclude"
        )
    if not _uses_excluded_tests(recipe):
        raise EbmendError(
            f"the runtest of {recipe.path.name} does not use excluded_tests", "add %(excluded_tests)s to it"
        )
    if suite in excluded(recipe):
        return
    editor = RecipeEditor(recipe, session.eb_info.vocabulary)
    comment = "".join(letter if " " <= letter <= "~" else "?" for letter in reason)[:100]
    if value_at(recipe, ("excluded_tests", "")) is not None:
        text = editor.insert(("excluded_tests", ""), ListItem([repr(suite)], comment))
    elif value_at(recipe, ("excluded_tests",)):
        text = editor.insert(("excluded_tests",), ListItem([f"'': [{suite!r}]"], comment))
    else:
        source = f"{{\n    '': [\n        # {comment}\n        {suite!r},\n    ],\n}}"
        text = editor.set_parameter("excluded_tests", source, after=["dependencies"])
    session.save(recipe, text)


def outlook_for(
    recipe: Recipe, build: BuildRecord, found: Triage, left: Sequence[str], prover: Prover | None, *, will_rebuild: bool
) -> Outlook:
    """Say whether a rebuild can pass.

    `left` are the failed tests without a patch, which count against it only if they fail again.
    """
    limit, dead = None, []
    if is_pytorch(recipe):
        stated = value_at(recipe, ("max_failed_tests",))
        limit = stated if isinstance(stated, int) else _DEFAULT_MAX_FAILED
        gone = tuple(excluded(recipe))  # run_test.py takes each for the start of a name
        dead = [suite for suite in dead_suites(found) if not suite.startswith((*gone, *(build.quit_suites or ())))]
        left = [test for test in left if not TestId(test).file.startswith(gone)]
    passed = _also_passed(build)
    outlook = Outlook(
        len(found.failed_tests),
        len(left),
        limit,
        dead,
        flaky=[test for test in left if test in passed],
        tolerates_dead_suites=_tolerates(recipe, dead),
        can_exclude=is_pytorch(recipe) and _uses_excluded_tests(recipe),
    )
    if not will_rebuild:
        return outlook
    if prover and not outlook.tolerates_dead_suites:  # another patch may have mended it, and a crash may not come back
        dead = [suite for suite in dead if prover.cannot_load(suite)]
    if not _tolerates(recipe, dead):
        reason = f"{some_of(dead)} died without a failed test, and the easyblock does not tolerate that"
        return outlook._replace(must_fail=reason)
    if prover and len(left) > (limit or 0):
        failing = prover.still_failing([TestId(test) for test in left[: (limit or 0) + _MOST_CONFIRMED]])
        if len(failing) > (limit or 0):
            allowed = "" if limit is None else f", and max_failed_tests is {limit}"
            names = some_of([test.short for test in failing], 3)
            reason = f"{counted(len(failing), 'test')} still failed in the kept build ({names}){allowed}"
            return outlook._replace(must_fail=reason, flaky=[t for t in outlook.flaky if TestId(t) not in failing])
    return outlook
