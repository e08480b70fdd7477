"""Choose the newest release that fits: one that all its users allow, and whose own requirements a recipe can meet."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from packaging.version import Version

from ebmend.errors import EbmendError
from ebmend.requirements.crates import RUST_BUILDERS, can_have_crates, has_crates
from ebmend.requirements.model import Need, UnmetNeed
from ebmend.requirements.release_edits import DraftedRelease, with_extension
from ebmend.requirements.releases import IndexRelease, ReleaseIndex
from ebmend.requirements.unmet import RequirementChecker

MOST_TRIED = 10
"""Each release that is tried has to be downloaded."""
_TRIED_IN_TURN = 3


class ReleaseChoice(NamedTuple):
    """What came of trying the releases of one package."""

    newest: DraftedRelease
    fitting: DraftedRelease | None
    """None if no release that was tried fits."""
    obstacle: str | None
    """Why the newest does not fit, as in `1.2 needs numpy>=2, and the recipe has numpy 1.26`."""
    patchable: DraftedRelease | None = None
    """The newest that would fit with a patch of its license or classifiers, if that is newer than `fitting`."""


class _Obstacle(NamedTuple):
    text: str
    is_patchable: bool = False


@dataclass(frozen=True, slots=True)
class ReleaseChooser:
    """`may_change` says whether an extension, given by its `package_key`, can still get another release.

    `adds_crates` says that the caller will give a recipe its first crates, so that a release in Rust can fit.
    Without `looks_ahead`, any release will do for a package that the chosen one adds to the recipe.
    """

    index: ReleaseIndex
    may_change: Callable[[str], bool] = lambda key: True
    adds_crates: bool = False
    looks_ahead: bool = True

    def choose(
        self,
        checker: RequirementChecker,
        files: Sequence[IndexRelease],
        draft: Callable[[IndexRelease], DraftedRelease],
    ) -> ReleaseChoice:
        """Try `files`, of which there must be one, newest first. `draft` writes one into the recipe of `checker`."""
        first = None
        for release in _worth_trying(files):
            drafted = draft(release)
            obstacle = _worst(self._obstacles(checker.for_draft(drafted.recipe), drafted))
            first = first or ReleaseChoice(drafted, None, obstacle and f"{release.version} {obstacle.text}")
            if not obstacle:
                return first._replace(fitting=drafted)
            if obstacle.is_patchable and not first.patchable:
                first = first._replace(patchable=drafted)
        assert first
        return first

    def _obstacles(self, checker: RequirementChecker, drafted: DraftedRelease) -> Iterator[_Obstacle]:
        needs = checker.needs_of(drafted.part)
        if needs is None:
            yield _Obstacle("has sources that cannot be read")
        for need in needs or ():
            unmet = checker.unmet_need(drafted.part, need)
            if need.key in RUST_BUILDERS and not (self.adds_crates or has_crates(drafted.recipe)):
                yield _Obstacle(f"is built with {need.name}, and needs its crates")
            elif need.kind == "crates":
                if unmet and not (need.origin == "Cargo.lock" and can_have_crates(drafted.recipe)):
                    yield _Obstacle("is built from Rust, and its crates cannot be listed")
            elif need.kind == "rust" and need.doubt:
                continue
            elif unmet and unmet.fault == "broken":
                if need.kind == "syntax" and not need.doubt:
                    cause = "a patch" if need.is_broken_by_patch else "the recipe's `sed`"
                    yield _Obstacle(f"has a setup file that {cause} would break")
                elif need.kind == "encoding":
                    yield _Obstacle("has a pyproject.toml that pip cannot decode")
            elif unmet and not unmet.doubt and not self._can_be_met(checker, unmet):
                has = {"version": f"the recipe has {unmet.found}", "order": "that is installed after it"}
                lack = "no recipe for this toolchain has that"
                if need.kind == "run" and unmet.can_be_extension:
                    lack = "no recipe or release of that fits"
                # A backend's limit is a need of its own.
                limited = (
                    one for one in needs or () if one.key == need.key and one.limits and not (one.form or one.doubt)
                )
                wanted = need if need.limits else next(limited, need)
                yield _Obstacle(f"needs {wanted}, and {has.get(unmet.fault, lack)}", checker.needs_patch(unmet))

    def _can_be_met(self, checker: RequirementChecker, unmet: UnmetNeed) -> bool:
        """Whether `check --fix` could meet it with no second version of a package."""
        need = unmet.need
        if checker.replaceable(unmet):
            limits = [need, *checker.limits_on(need.key)]
            return self.may_change(need.key) and bool(self._allowed(checker, limits))
        if unmet.fault == "order" or (unmet.fault == "version" and need.kind not in ("backend", "rust")):
            return False
        if checker.provider_for(unmet):
            return True
        # Nearly every release needs its version plugin, and one that seems not to is likely to be very old.
        return (
            (need.kind == "run" or need.is_for_version)
            and unmet.can_be_extension
            and self._can_be_added(checker, unmet)
        )

    def _can_be_added(self, checker: RequirementChecker, unmet: UnmetNeed) -> bool:
        """Whether the package has a release that fits."""
        files = self._allowed(checker, [unmet.need])
        if not files or not self.looks_ahead:
            return bool(files)
        ahead = replace(self, adds_crates=True, looks_ahead=False)  # it is `check --fix` that will add the package
        try:
            choice = ahead.choose(checker, files, functools.partial(with_extension, checker, unmet.part))
            return bool(choice.fitting or choice.patchable)
        except EbmendError:
            return True  # the fault is reported when the package is really added

    def _allowed(self, checker: RequirementChecker, needs: Sequence[Need]) -> list[IndexRelease]:
        try:
            return self.index.allowed(needs[0].name, needs, checker.python, checker.recipe)
        except EbmendError:
            return []


def _worst(obstacles: Iterator[_Obstacle]) -> _Obstacle | None:
    """The first that no patch removes, or else the first."""
    first = None
    for obstacle in obstacles:
        if not obstacle.is_patchable:
            return obstacle
        first = first or obstacle
    return first


def _worth_trying(files: Sequence[IndexRelease]) -> list[IndexRelease]:
    """The first few releases, and then the last of each earlier minor series. Each has only its first file."""
    chosen: dict[Version, IndexRelease] = {}
    for file in files:
        version = Version(file.version)
        if len(chosen) < _TRIED_IN_TURN or all(version.release[:2] != other.release[:2] for other in chosen):
            chosen.setdefault(version, file)
        if len(chosen) == MOST_TRIED:
            break
    return list(chosen.values())
