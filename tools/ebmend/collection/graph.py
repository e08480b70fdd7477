"""Conflicts, cycles and gaps among all that a recipe needs."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ebmend.collection.entry import IndexedRecipe
from ebmend.collection.robot import Collection
from ebmend.recipe.model import Dependency

Chain = tuple[IndexedRecipe, ...]
"""Recipes of which each needs the next."""


class VersionConflict(NamedTuple):
    """Two modules of one software that a recipe would load together. Each chain starts at the recipe."""

    first: Chain
    second: Chain

    @property
    def software(self) -> str:
        return self.first[-1].name

    def __str__(self) -> str:
        return f"{_reached(self.first)} conflicts with {_reached(self.second)}"


class MissingDependency(NamedTuple):
    """A dependency that no recipe provides. The last recipe of the chain lists it."""

    chain: Chain
    dependency: Dependency


def _reached(chain: Chain) -> str:
    return chain[-1].module_name + (f" (through {' -> '.join(r.name for r in chain[1:-1])})" if len(chain) > 2 else "")


def spelled(chain: Iterable[IndexedRecipe]) -> str:
    """A chain as `app/1.0 -> lib/2.0`."""
    return " -> ".join(recipe.module_name for recipe in chain)


class _Summary(NamedTuple):
    """What is known of a recipe once all that it needs has been visited."""

    loaded: frozenset[IndexedRecipe]
    """The modules that loading it loads, with its own. A wrapper such as Java/21 stands for what it wraps."""
    names: frozenset[str]
    reaches_cycle: bool
    reaches_gap: bool


_IN_PROGRESS = _Summary(frozenset(), frozenset(), reaches_cycle=True, reaches_gap=False)


class DependencyGraph:
    """Visits each recipe once, so that asking about a whole collection costs little more than resolving it."""

    def __init__(self, collection: Collection) -> None:
        self.collection = collection
        self._summaries: dict[IndexedRecipe, _Summary] = {}
        self._revision = collection.revision

    def _summary(self, top: IndexedRecipe) -> _Summary:
        if self._revision != self.collection.revision:
            self._summaries, self._revision = {}, self.collection.revision
        known, pending = self._summaries, [(top, False)]
        while pending:
            recipe, is_ready = pending.pop()
            if is_ready:
                known[recipe] = self._summarize(recipe)
            elif recipe not in known:
                known[recipe] = _IN_PROGRESS
                pending.append((recipe, True))
                pending += [(p, False) for _, p in self.collection.requirements(recipe) if p and p not in known]
        return known[top]

    def _summarize(self, recipe: IndexedRecipe) -> _Summary:
        own = () if recipe.easyblock == "ModuleRC" else (recipe,)
        loaded, names, cycle, gap = {*own}, {found.name for found in own}, False, False
        for dependency, provider in self.collection.requirements(recipe):
            if provider is None:
                gap = gap or dependency.is_resolved
                continue
            below = self._summaries[provider]
            cycle, gap = cycle or below.reaches_cycle, gap or below.reaches_gap
            if not dependency.is_for_build:
                loaded |= below.loaded
                names |= below.names
        return _Summary(frozenset(loaded), frozenset(names), cycle, gap)

    def loaded(self, recipe: IndexedRecipe) -> frozenset[IndexedRecipe]:
        """The recipe, and all whose modules its own module loads."""
        return self._summary(recipe).loaded

    def conflicts(self, recipe: IndexedRecipe) -> list[VersionConflict]:
        """What `eb --check-conflicts` would say of this recipe: one conflict for each software."""
        own = self._summary(recipe)
        builds: dict[int, list[_Summary]] = {}
        for dependency, provider in self.collection.requirements(recipe):
            if provider and dependency.is_for_build:
                builds.setdefault(dependency.iteration, []).append(self._summaries[provider])
        found: dict[str, VersionConflict] = {}
        for tools in builds.values() or [[]]:
            loaded = own.loaded.union(*(tool.loaded for tool in tools))
            if len(loaded) == len(own.names.union(*(tool.names for tool in tools))):
                continue
            # A recipe may be built with another version of itself, as a compiler is.
            if sum(other.name == recipe.name for other in own.loaded) < 2:
                loaded -= {recipe}
            first_with: dict[str, IndexedRecipe] = {}
            for other in sorted(loaded, key=lambda other: other.module_name):
                first = first_with.setdefault(other.name, other)
                if first.module_name != other.module_name and other.name not in found:
                    chains = sorted((self._chain_to(recipe, end) for end in (first, other)), key=len)
                    found[other.name] = VersionConflict(*chains)
        return list(found.values())

    def _chain_to(self, recipe: IndexedRecipe, end: IndexedRecipe) -> Chain:
        chains = self._walk(recipe, lambda other: end in self._summaries[other].loaded, loaded_only=True)
        return next((chain for chain in chains if chain[-1] is end), (recipe, end))

    def cycle(self, recipe: IndexedRecipe) -> Chain | None:
        """A chain from the recipe whose last member occurs in it before, if it needs any such."""
        if not self._summary(recipe).reaches_cycle:
            return None
        chain = {recipe: None}
        while True:
            recipe = next(p for p in self.collection.providers(recipe) if self._summaries[p].reaches_cycle)
            if recipe in chain:
                return (*chain, recipe)
            chain[recipe] = None

    def missing(self, recipe: IndexedRecipe) -> list[MissingDependency]:
        """Each dependency that has no recipe, however deep, with the shortest chain to it."""
        if not (self._summary(recipe).reaches_gap or self._summary(recipe).reaches_cycle):
            return []
        found: dict[str, MissingDependency] = {}
        for chain in self._walk(recipe, lambda other: True):
            for dependency, provider in self.collection.requirements(chain[-1]):
                if provider is None and dependency.is_resolved:
                    found.setdefault(str(dependency), MissingDependency(chain, dependency))
        return list(found.values())

    def _walk(
        self, start: IndexedRecipe, wanted: Callable[[IndexedRecipe], bool], *, loaded_only: bool = False
    ) -> Iterator[Chain]:
        """The shortest chain to each recipe. With `loaded_only`, build dependencies count only for the first."""
        seen, pending = {start}, deque[Chain]([(start,)])
        while pending:
            chain = pending.popleft()
            yield chain
            for provider in self.collection.providers(chain[-1], for_build=len(chain) == 1 or not loaded_only):
                if provider not in seen and wanted(provider):
                    seen.add(provider)
                    pending.append((*chain, provider))
