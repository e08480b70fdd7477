"""Rank the versions that a generation offers for a dependency."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from ebmend.collection.generations import Generation, Release
from ebmend.collection.versions import version_key
from ebmend.recipe.model import Dependency
from ebmend.wording import counted


class VersionChoice(NamedTuple):
    """A release that a dependency could get, and why it would."""

    version: str
    suffix: str
    reason: str = ""
    """Empty where there is nothing to choose from."""


def follow_suffix(suffix: str, versions: Mapping[str, tuple[str, str]]) -> str:
    """A suffix with the new version of each software that it names. `versions` has the old and the new, by name."""

    def moved(match: re.Match[str]) -> str:
        old, new = versions.get(match[1], ("", ""))
        if old == match[2]:
            return f"-{match[1]}-{new}"
        if old.startswith(match[2] + "."):  # it gives only the first numbers
            return f"-{match[1]}-{'.'.join(new.split('.')[: match[2].count('.') + 1])}"
        return match[0]

    return re.sub(r"-([A-Za-z][\w+]*)-([0-9][\w.]*)", moved, suffix)


def ranked(
    dependency: Dependency, releases: list[Release], old: Generation | None, target: Generation
) -> list[VersionChoice]:
    """The releases, best first: what the generation uses most, unless the recipe had chosen otherwise before."""
    if len(releases) == 1:
        return [VersionChoice(*releases[0])]
    uses = target.uses(dependency.name, system=dependency.is_system)
    major = _kept_major(dependency, releases, old)

    def rank(release: Release) -> tuple[object, ...]:
        return _major(release[0]) == major, uses[release], version_key(release[0]), release[1]

    order = sorted(releases, key=rank, reverse=True)
    choices = []
    for release in order:
        others = ", ".join(f"{''.join(other)} by {uses[other]:,}" for other in order if other != release)
        reason = f"used by {counted(uses[release], 'recipe')} of {target.name}, and {others}"
        if _major(release[0]) == major:
            reason = f"the recipe chose {dependency.name} {major} before; {reason}"
        choices.append(VersionChoice(*release, reason))
    return choices


def _major(version: str) -> str:
    return version.partition(".")[0]


def _kept_major(dependency: Dependency, releases: list[Release], old: Generation | None) -> str | None:
    """The recipe's major version, if it could have had a newer one and the new generation still has both."""
    major = _major(dependency.version)
    offered = {_major(version) for version, _ in releases}
    if old is None or major not in offered or len(offered) < 2:
        return None
    before = [version for version, _ in old.uses(dependency.name, system=dependency.is_system)]
    before += (recipe.version for recipe in old.recipes.get(dependency.name, ()))
    return major if any(version_key(_major(version)) > version_key(major) for version in before) else None
