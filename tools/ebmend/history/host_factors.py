"""Which facts tell the hosts that fail from those that pass, and how easily chance would do the same."""

import math
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ebmend.history.model import FACTS, NUMBERS, HostFacts

_THIN, _STRONG = 0.1, 0.01


class HostFactor(NamedTuple):
    """A host fact whose values differ between the hosts that fail and those that pass."""

    fact: str
    failing: list[str | int]
    passing: list[str | int]
    chance: float
    """How often the fact would split the hosts as cleanly if as many of them failed at random."""

    @property
    def evidence(self) -> str:
        """`thin`, `fair` or `strong`, by how easily chance would explain it."""
        return "thin" if self.chance > _THIN else "fair" if self.chance > _STRONG else "strong"

    @property
    def sentence(self) -> str:
        """The fact, with its values on both sides."""

        def spelled(values: list[str | int]) -> str:
            if self.fact in NUMBERS and len(values) > 1:
                return f"{values[0]} to {values[-1]}"
            return " or ".join(map(str, values))

        return f"{FACTS[self.fact]}: {spelled(self.failing)} where it fails, {spelled(self.passing)} where it passes"

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"chance": round(self.chance, 4), "evidence": self.evidence, "sentence": self.sentence}


def separators(failing: Sequence[HostFacts], passing: Sequence[HostFacts]) -> list[HostFactor]:
    """The facts that tell the failing hosts from the passing ones, the least likely to be chance first."""
    return sorted(_candidates(failing, passing), key=lambda found: found.chance)


def _candidates(failing: Sequence[HostFacts], passing: Sequence[HostFacts]) -> Iterator[HostFactor]:
    for fact in FACTS:
        bad, good = (
            [value for facts in side if (value := getattr(facts, fact)) is not None] for side in (failing, passing)
        )
        if not bad or not good or set(bad) & set(good):
            continue
        has_no_gpu = {"none"} in (set(bad), set(good))
        if fact == "gpu_driver" and has_no_gpu:  # the GPU says it already
            continue
        splits = math.comb(len(bad) + len(good), len(bad))
        if fact in NUMBERS:
            low, high = sorted([sorted(map(int, bad)), sorted(map(int, good))])
            if low[-1] > high[0]:
                continue
            clean = 2  # the lowest values fail, or the highest
        elif fact == "gpu" and has_no_gpu:
            clean = 1 + (len(bad) == len(good))
        else:
            clean = _unions(Counter(bad + good), len(bad))
            # Values that differ on nearly every host would separate any failure from any pass.
            if len(set(bad)) > 1 and len(set(good)) > 1 and clean / splits > _THIN:
                continue
        yield HostFactor(fact, sorted(set(bad)), sorted(set(good)), clean / splits)


def _unions(classes: Counter[str | int], size: int) -> int:
    """The number of ways to pick `size` hosts without parting any two that share a value."""
    # That is the coefficient of x**size in the product of (1 + x**members) over the classes. The product's logarithmic
    # derivative gives each coefficient from those before, in one step for all classes that are equally large.
    alike = Counter(classes.values())
    # The last coefficients of the product without one class of that many members.
    without = {members: deque([0] * (members - 1) + [1], members) for members in alike}
    ways = 1
    for total in range(1, min(size, classes.total() - size) + 1):
        ways = sum(count * members * without[members][0] for members, count in alike.items()) // total
        for last in without.values():
            last.append(ways - last[0])
    return ways
