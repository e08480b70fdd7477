"""Plan the move of recipes to another generation: their toolchains, their dependencies, and what is lacking there."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ebmend.collection.entry import IndexedRecipe
from ebmend.collection.generations import Generation, Generations, Release
from ebmend.collection.graph import DependencyGraph, spelled
from ebmend.collection.versions import suffix_form, version_key
from ebmend.errors import EbmendError
from ebmend.recipe.model import Dependency, Toolchain
from ebmend.upgrade.choosing import VersionChoice, follow_suffix, ranked
from ebmend.upgrade.replacements import Replacement, learn_replacement
from ebmend.wording import some_of

MOST_DEPTH = 100
"""Of recipes that each need the next, and all have to move."""
_FEW_USERS = 5
"""Software that more recipes of a generation use has not been replaced there."""
_GENERATIONS_TO_LEARN_FROM = 2


class DependencyMove(NamedTuple):
    """What becomes of one dependency."""

    old: Dependency
    new: Dependency | None
    """None if it goes, as its replacement is listed already."""
    reason: str = ""
    """Why this version, where there was a choice."""
    review: str | None = None
    """Why a person should look."""
    gap: str | None = None
    """Why no recipe provides it, if none does and none can be moved."""
    alternatives: Sequence[VersionChoice] = ()


@dataclass(eq=False, slots=True)
class PlannedMove:
    """A recipe, and what it will be in the new generation."""

    old: IndexedRecipe
    new: IndexedRecipe
    dependencies: list[DependencyMove]
    """One for each of the old recipe's, in order."""
    is_named: bool
    """False for a dependency that the generation lacks."""
    needs: list["PlannedMove"] = field(default_factory=list)
    """The other moves that it depends on directly."""


class MovePlanner:
    """Each planned recipe joins the collection, so that later ones resolve to it."""

    def __init__(self, generations: Generations, wanted: str) -> None:
        """`wanted` is a generation, or a toolchain as `NAME/VERSION`."""
        self.collection = generations.collection
        self.graph = DependencyGraph(self.collection)
        self.generations = generations
        self.target = self.generations.named(wanted)
        self._exact = Toolchain(*wanted.split("/", 1)) if "/" in wanted else None
        self.moves: dict[IndexedRecipe, PlannedMove] = {}
        """By old recipe, in build order."""
        self._by_new: dict[IndexedRecipe, PlannedMove] = {}
        self._planned: dict[str, list[IndexedRecipe]] = {}
        self._named: dict[str, list[IndexedRecipe]] = {}
        self._stack: list[IndexedRecipe] = []
        self._replacements: dict[tuple[str, Generation | None], Replacement | None] = {}

    def toolchain_for(self, recipe: IndexedRecipe) -> Toolchain:
        """The toolchain that a named recipe gets: the one asked for, else its own level in the new generation."""
        if found := self._exact or self.target.counterpart(recipe.toolchain.name):
            return found
        known = some_of(sorted({toolchain.name for toolchain in self.target.toolchains}), 12)
        message = f"{recipe.path}: {self.target.name} has no recipe for the toolchain {recipe.toolchain.name}"
        raise EbmendError(message, f"give another as --toolchain NAME/VERSION; it has {known}")

    def plan(self, recipes: Sequence[IndexedRecipe]) -> None:
        """Plan these recipes and all that they lack."""
        for recipe in recipes:
            self._named.setdefault(recipe.name, []).append(recipe)
        for recipe in recipes:
            self._plan(recipe, self.toolchain_for(recipe))

    def _plan(self, recipe: IndexedRecipe, toolchain: Toolchain) -> PlannedMove:
        if recipe in self.moves:
            return self.moves[recipe]
        if recipe in self._stack:
            cycle = spelled([*self._stack[self._stack.index(recipe) :], recipe])
            raise EbmendError(f"the dependencies form a cycle: {cycle}", "take one of these dependencies out")
        if len(self._stack) > MOST_DEPTH:
            message = f"{self._stack[0].path}: its dependencies are nested past the limit of {MOST_DEPTH}"
            raise EbmendError(message, "move the deepest of them first")
        self._stack.append(recipe)
        moves = self._without_conflicts(recipe, toolchain, self._move_dependencies(recipe, toolchain))
        self._stack.pop()
        new = _moved(recipe, toolchain, moves)
        is_named = recipe in self._named.get(recipe.name, ())
        if not is_named and (existing := self.collection.find(new.name, new.full_version)):
            return PlannedMove(recipe, existing, moves, is_named)
        self.collection.prefer([new])
        if cycle_found := self.graph.cycle(new):
            message = f"in {self.target.name} the dependencies would form a cycle: {spelled(cycle_found)}"
            raise EbmendError(message, "take one of these dependencies out")
        needs = [
            self._by_new[found] for found in dict.fromkeys(self.collection.providers(new)) if found in self._by_new
        ]
        self.moves[recipe] = self._by_new[new] = PlannedMove(recipe, new, moves, is_named, needs)
        self._planned.setdefault(new.name, []).append(new)
        return self.moves[recipe]

    def _move_dependencies(self, recipe: IndexedRecipe, toolchain: Toolchain) -> list[DependencyMove]:
        """Choose for each dependency. Those without a suffix go first, as a suffix may hold their version."""
        moves: dict[int, DependencyMove] = {}
        for at, dependency in sorted(enumerate(recipe.dependencies), key=lambda pair: len(pair[1].suffix)):
            suffix = follow_suffix(dependency.suffix, _versions(moves.values()))
            own = dependency.toolchain
            if own and not dependency.is_system:
                own = self.target.counterpart(own.name) or own
            moves[at] = self._move(recipe, toolchain, dependency, dependency._replace(suffix=suffix, toolchain=own))
        listed = {(move.old.name, move.old.is_for_build) for move in moves.values()}
        for at, move in sorted(moves.items(), key=lambda pair: (pair[1].old.is_for_build, pair[0])):
            if move.new and move.new.name != move.old.name:
                if {(move.new.name, False), (move.new.name, move.old.is_for_build)} & listed:
                    moves[at] = move._replace(new=None, reason="", alternatives=())
                listed.add((move.new.name, move.old.is_for_build))
        return [moves[at] for at in sorted(moves)]

    def _move(self, recipe: IndexedRecipe, toolchain: Toolchain, old: Dependency, wanted: Dependency) -> DependencyMove:
        """`wanted` has the new suffix and toolchain, and still the old version."""
        if not old.is_resolved or self.collection.is_filtered(old):
            return DependencyMove(old, wanted)
        for named in self._named.get(old.name, ()):
            is_alike = named is not recipe and suffix_form(named.suffix) == suffix_form(old.suffix)
            may_need = is_alike and (named.version == old.version or named not in self._stack)
            if may_need and self.toolchain_for(named) in self._levels(wanted, toolchain):
                self._plan(named, self.toolchain_for(named))
        generation = self.generations.of(recipe.toolchain)
        releases = self._releases(recipe, wanted, exact_suffix=_names_a_dependency(old.suffix, recipe))
        at_hand = self._resolvable(wanted, releases, toolchain)
        if old.follows_version:
            others = some_of([version for version, _ in at_hand if version != old.version])
            if (old.version, wanted.suffix) in at_hand or not others:
                return self._lacking(recipe, toolchain, old, wanted, keep_version=True)
            gap = f"it follows the recipe's version, and {self.target.name} has {others}; give that with --to"
            return DependencyMove(old, wanted, gap=gap)
        replacement = None if old.is_system else self._replacement(old.name, generation)
        if replacement and replacement.name and replacement.name != recipe.name:
            other = old._replace(name=replacement.name, suffix="", toolchain=None)
            if found := self._resolvable(other, self._releases(recipe, other), toolchain):
                best = ranked(other, found, None, self.target)[0]
                review = f"{other.name} replaces {old.name}, as in {_evidence(replacement)}"
                return DependencyMove(old, _at(other, best[:2]), best.reason, review)
        plain = wanted._replace(suffix="")
        is_variant = suffix_form(old.suffix) == old.suffix != "" and not (releases or old.is_system)
        if is_variant and (found := self._resolvable(plain, self._releases(recipe, plain), toolchain)):
            best = ranked(plain, found, generation, self.target)[0]
            review = f"{self.target.name} has {old.name} only without the suffix {old.suffix}"
            return DependencyMove(old, _at(plain, best[:2]), best.reason, review)
        if not (at_hand or old.is_system) and (same := self._built_as_suffix_says(recipe, wanted, toolchain)):
            best = ranked(plain, same, generation, self.target)[0]
            return DependencyMove(old, _at(plain, best[:2]), f"without a suffix it has {wanted.suffix[1:]} already")
        if not at_hand:
            move = self._lacking(recipe, toolchain, old, wanted)
            if replacement and not replacement.name:
                move = move._replace(review=f"{old.name} may not be needed: it is gone in {_evidence(replacement)}")
            return move
        choices = ranked(old, at_hand, generation, self.target)
        if len(choices) > 1 and f"-{old.name}-{old.version}" in recipe.suffix:
            choices = self._by_fit(recipe, toolchain, old, choices)
        is_unused = not any(self.target.uses(old.name)[choice[:2]] for choice in choices)
        for at, choice in enumerate(choices) if is_unused else ():
            along = self._by_new.get(self.collection.resolve(_at(wanted, choice[:2]), toolchain) or recipe)
            if at and along and along.is_named and choice.version == old.version:
                choices.insert(0, choices.pop(at)._replace(reason=f"it moves too; {choice.reason}"))
        return DependencyMove(old, _at(wanted, choices[0][:2]), choices[0].reason, alternatives=choices[1:])

    def _built_as_suffix_says(self, user: IndexedRecipe, wanted: Dependency, toolchain: Toolchain) -> list[Release]:
        """For a suffix such as `-Rust-1.85.1`, the releases without one that depend on that very Rust."""
        plain, found = wanted._replace(suffix=""), []
        for release in self._releases(user, plain) if wanted.suffix and "CUDA" not in wanted.suffix else ():
            provider = self.collection.resolve(_at(plain, release), toolchain)
            if provider and any(wanted.suffix == f"-{one.name}-{one.version}" for one in provider.dependencies):
                found.append(release)
        return found

    def _by_fit(
        self, recipe: IndexedRecipe, toolchain: Toolchain, old: Dependency, choices: list[VersionChoice]
    ) -> list[VersionChoice]:
        """Of several CUDAs or Javas, put first the one for which the generation has most of the other dependencies."""

        def fits(other: Dependency, version: str) -> bool:
            other = other._replace(suffix=follow_suffix(other.suffix, {old.name: (old.version, version)}))
            for release in self._releases(recipe, other, exact_suffix=f"-{old.name}-" in other.suffix):
                if found := self.collection.resolve(_at(other, release), toolchain):
                    loaded = [r.version for r in self.graph.loaded(found) if r.name == old.name]
                    if all(f"{theirs}.".startswith(f"{version}.") for theirs in loaded):
                        return True
            return False

        others = [other for other in recipe.dependencies if other.name != old.name]
        best = max(choices, key=lambda choice: sum(fits(other, choice.version) for other in others))
        if best is choices[0]:
            return choices
        reason = f"more of its dependencies exist for it than for {choices[0].version}; {best.reason}"
        return [best._replace(reason=reason), *(choice for choice in choices if choice is not best)]

    def at_hand(self, recipe: IndexedRecipe, toolchain: Toolchain) -> Iterator[Dependency | None]:
        """For each dependency the best release that has a recipe, or None. It plans nothing."""
        for old in recipe.dependencies:
            releases = self._resolvable(old, self._releases(recipe, old), toolchain)
            yield _at(old, ranked(old, releases, None, self.target)[0][:2]) if releases else None

    def _resolvable(self, dependency: Dependency, releases: list[Release], toolchain: Toolchain) -> list[Release]:
        return [release for release in releases if self.collection.resolve(_at(dependency, release), toolchain)]

    def _levels(self, dependency: Dependency, toolchain: Toolchain) -> Sequence[Toolchain]:
        return [dependency.toolchain] if dependency.toolchain else self.collection.hierarchy(toolchain)

    def _releases(self, user: IndexedRecipe, wanted: Dependency, *, exact_suffix: bool = False) -> list[Release]:
        """What the generation has or uses of some software, at any level."""
        releases = list(self.target.uses(wanted.name, system=wanted.is_system))
        if not wanted.is_system:
            recipes = (*self.target.recipes.get(wanted.name, ()), *self._planned.get(wanted.name, ()))
            releases += ((recipe.version, recipe.suffix) for recipe in recipes)
        elif not releases:
            releases.append((wanted.version, wanted.suffix))
        form = (lambda suffix: suffix) if exact_suffix else suffix_form
        itself = (user.version, user.suffix) if wanted.name == user.name and not wanted.is_system else None
        return [r for r in dict.fromkeys(releases) if form(r[1]) == form(wanted.suffix) and r != itself]

    def _replacement(self, software: str, generation: Generation | None) -> Replacement | None:
        if (software, generation) not in self._replacements:
            found = None
            if len(self.target.users(software)) <= _FEW_USERS and software not in self._named:
                every = self.generations.all()
                earlier = [g for g in every[: every.index(self.target)] if "/" not in g.name]
                learnt_from = [*earlier[::-1][:_GENERATIONS_TO_LEARN_FROM], *filter(None, [generation])]
                found = learn_replacement(software, [g for g in learnt_from if g is not self.target], self.target)
            self._replacements[software, generation] = found
        return self._replacements[software, generation]

    def _lacking(
        self,
        recipe: IndexedRecipe,
        toolchain: Toolchain,
        old: Dependency,
        wanted: Dependency,
        keep_version: bool = False,
    ) -> DependencyMove:
        """Plan the move of the recipe that a dependency would come from, or say why there is none."""
        if self.collection.resolve(wanted, toolchain):
            return DependencyMove(old, wanted)
        if old.is_system:
            others = [r for r in self.collection.of_software(old.name) if r.toolchain.name == "system"]
            if fitting := [r for r in others if r.suffix == wanted.suffix and not keep_version]:
                reason = f"the newest that has the suffix {wanted.suffix}" if wanted.suffix else "the newest"
                return DependencyMove(old, wanted._replace(version=fitting[-1].version), reason)
            return DependencyMove(old, wanted, gap="no recipe provides it for the system toolchain")
        for higher, needed in () if keep_version else self._at_higher_levels(wanted, toolchain):
            gap = f"it exists only at a higher level, as {higher.file_name}; the recipe would need --toolchain {needed}"
            return DependencyMove(old, _at(wanted, (higher.version, higher.suffix)), gap=gap)
        source = self._source(recipe, toolchain, old, keep_version=keep_version)
        if source is None:
            return DependencyMove(old, wanted, gap="no recipe of another generation could be moved for it")
        for tied in (found for found in source.dependencies if found.follows_version):
            offered = [choice.version for choice in ranked(tied, self._releases(source, tied), None, self.target)]
            if offered and tied.version not in offered:
                gap = f"its version follows that of {tied.name}; port {source.file_name} --to {offered[0]}"
                return DependencyMove(old, wanted._replace(version=offered[0]), gap=f"{gap} with this --toolchain")
        levels = {level.name: level for level in self._levels(wanted, toolchain)}
        new = self._plan(source, levels.get(source.toolchain.name, wanted.toolchain or toolchain)).new
        moved = _at(wanted, (new.version, new.suffix))
        if not self.collection.resolve(moved, toolchain):
            return DependencyMove(old, moved, gap=f"it moves to {new.toolchain}, which this recipe cannot use")
        return DependencyMove(old, moved, "" if new.version == old.version else f"as in {source.file_name}")

    def _at_higher_levels(self, wanted: Dependency, toolchain: Toolchain) -> Iterator[tuple[IndexedRecipe, Toolchain]]:
        """Each recipe of the software that a larger toolchain could use, with the smallest such toolchain."""
        hierarchies = sorted(map(self.collection.hierarchy, self.target.toolchains), key=len)
        recipes = [
            r for r in self.target.recipes.get(wanted.name, ()) if suffix_form(r.suffix) == suffix_form(wanted.suffix)
        ]
        uses = self.target.uses(wanted.name)
        for recipe in sorted(recipes, key=lambda r: (uses[r.version, r.suffix], version_key(r.version)), reverse=True):
            for levels in hierarchies:
                if (
                    toolchain in levels[1:]
                    and recipe.toolchain in levels
                    and recipe.toolchain not in self._levels(wanted, toolchain)
                ):
                    yield recipe, levels[0]

    def _source(
        self, user: IndexedRecipe, toolchain: Toolchain, old: Dependency, *, keep_version: bool
    ) -> IndexedRecipe | None:
        """The recipe to move for a dependency: the version that the generation asks for, else the latest before it."""
        had = self.collection.resolve(old, user.toolchain)
        levels = {level.name for level in self.collection.hierarchy(toolchain)}
        asked, target = self.target.uses(old.name), version_key(self.target.gcccore)

        def rank(recipe: IndexedRecipe) -> tuple[object, ...]:
            gcccore = version_key(self.generations.gcccore_of(recipe.toolchain) or "")
            wanted_there = sum(count for (version, _), count in asked.items() if version == recipe.version)
            return wanted_there, (gcccore <= target and gcccore) or (), recipe is had, version_key(recipe.version)

        candidates = [
            recipe
            for recipe in self.collection.of_software(old.name)
            if (recipe is had or recipe.toolchain.name in levels) and recipe is not user and recipe not in self._by_new
            if suffix_form(recipe.suffix) == suffix_form(old.suffix)
            and (recipe.version == old.version or not keep_version)
        ]
        return max(candidates, key=rank, default=None)

    def _without_conflicts(
        self, recipe: IndexedRecipe, toolchain: Toolchain, moves: list[DependencyMove]
    ) -> list[DependencyMove]:
        """Take another release of a dependency wherever that leaves fewer conflicts."""
        if not any(move.alternatives for move in moves):
            return moves
        conflicts = self.graph.conflicts(_moved(recipe, toolchain, moves))
        for at, move in enumerate(moves):
            for choice in move.alternatives if conflicts else ():
                assert move.new
                reason = f"{move.new.version} would conflict: {conflicts[0]}" if conflicts else ""
                trial = [*moves[:at], move._replace(new=_at(move.new, choice[:2]), reason=reason), *moves[at + 1 :]]
                trial = _with_suffixes_followed(moves, trial)
                candidate = _moved(recipe, toolchain, trial)
                remaining = self.graph.conflicts(candidate)
                gaps = [
                    sum(not p for _, p in self.collection.requirements(c))
                    for c in (candidate, _moved(recipe, toolchain, moves))
                ]
                if len(remaining) < len(conflicts) and gaps[0] <= gaps[1]:
                    moves, conflicts = trial, remaining
        return moves


def _at(dependency: Dependency, release: Release) -> Dependency:
    return dependency._replace(version=release[0], suffix=release[1])


def _versions(moves: Iterable[DependencyMove]) -> dict[str, tuple[str, str]]:
    return {move.old.name: (move.old.version, move.new.version) for move in moves if move.new}


def _with_suffixes_followed(before: list[DependencyMove], after: list[DependencyMove]) -> list[DependencyMove]:
    changed = {
        a.old.name: (b.new.version, a.new.version) for b, a in zip(before, after, strict=True) if a.new and b.new
    }
    return [m._replace(new=m.new and m.new._replace(suffix=follow_suffix(m.new.suffix, changed))) for m in after]


def _names_a_dependency(suffix: str, recipe: IndexedRecipe) -> bool:
    return bool(suffix) and any(f"-{other.name}-{other.version}" in suffix for other in recipe.dependencies)


def _evidence(replacement: Replacement) -> str:
    return f"{replacement.agreeing} of {replacement.moves} recipes that had it and moved, such as {replacement.example}"


def _moved(recipe: IndexedRecipe, toolchain: Toolchain, moves: list[DependencyMove]) -> IndexedRecipe:
    suffix = follow_suffix(recipe.suffix, _versions(moves))
    # A suffix such as -CUDA-12.6.0 may come through a dependency that has the same one.
    shared = {move.new.suffix for move in moves if move.new and move.old.suffix == recipe.suffix}
    if suffix == recipe.suffix and len(shared) == 1 and suffix_form(min(shared)) == suffix_form(suffix):
        suffix = min(shared)
    return recipe.changed(toolchain, suffix, [move.new for move in moves if move.new])
