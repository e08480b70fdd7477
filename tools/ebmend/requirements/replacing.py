"""Give an extension another release, together with the extensions whose limits stand in the way of that."""

import functools
from collections.abc import Sequence

from ebmend.collection.artifacts import package_key
from ebmend.recipe.model import Part
from ebmend.requirements.fitting import ReleaseChooser
from ebmend.requirements.model import Need, UnmetNeed
from ebmend.requirements.release_edits import DraftedRelease, with_its_crates, with_release
from ebmend.requirements.releases import IndexRelease, ReleaseIndex
from ebmend.requirements.unmet import RequirementChecker

_MOST_TOGETHER = 5


def replaced(checker: RequirementChecker, part: Part, release: IndexRelease) -> DraftedRelease:
    """The recipe with another release of an extension, and with its crates."""
    return with_its_crates(checker, with_release(checker, part, release), part)


def replacements(
    index: ReleaseIndex, checker: RequirementChecker, part: Part, needs: Sequence[Need]
) -> list[IndexRelease]:
    """The files that could take an extension's place, newest first. A wheel stays a wheel if it can."""
    files = index.allowed(checker.name_of(part), needs, checker.python, checker.recipe)
    return [file for file in files if file.is_wheel and part.sources[0].name.endswith(".whl")] or files


def replaced_together(
    index: ReleaseIndex, checker: RequirementChecker, unmet: UnmetNeed
) -> list[tuple[Part, DraftedRelease]]:
    """Each extension as it was, and the recipe once it is replaced. The one that `unmet` asks for is first.

    Empty unless each extension that forbids its new release has a release that allows it.
    """
    key, outdated = unmet.need.key, checker.replaceable(unmet)
    assert outdated
    others = [part for part in checker.packages if part is not unmet.part and checker.can_replace(part)]
    fixed = [part for part in checker.packages if all(part is not other for other in others)]
    limits = [need for part in fixed for need in _limits(checker, part, key)]
    files = replacements(index, checker, outdated, limits)
    # The oldest that will do is the likeliest to suit the others, so it is the second guess.
    for file in dict.fromkeys(files[:1] + [one for one in files if one.version == files[-1].version][:1]):
        forbidding = [one for one in others if not all(n.allows(file.version) for n in _limits(checker, one, key))]
        if len(forbidding) <= _MOST_TOGETHER and (steps := _in_turn(index, checker, outdated, file, forbidding)):
            return steps
    return []


def _limits(checker: RequirementChecker, part: Part, key: str) -> list[Need]:
    return [need for need in checker.needs_of(part) or () if need.key == key and need.kind != "build"]


def _in_turn(
    index: ReleaseIndex, checker: RequirementChecker, first: Part, file: IndexRelease, others: Sequence[Part]
) -> list[tuple[Part, DraftedRelease]]:
    steps, now, settled = list[tuple[Part, DraftedRelease]](), checker, set[str]()
    for old in (first, *others):
        part = now.recipe.parts[next(at for at, one in enumerate(checker.recipe.parts) if one is old)]
        settled.add(key := package_key(now.name_of(part)))
        files = [file] if old is first else replacements(index, now, part, now.limits_on(key))
        chooser = ReleaseChooser(index, lambda other: other not in settled)
        drafted = chooser.choose(now, files, functools.partial(replaced, now, part)).fitting if files else None
        if not drafted:
            return []
        steps.append((old, drafted))
        now = now.for_draft(drafted.recipe)
    return steps
