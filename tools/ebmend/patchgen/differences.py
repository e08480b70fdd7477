"""How far apart a log says that two results were, and the tolerance that would let them pass."""

import math
import re
from decimal import ROUND_FLOOR, Decimal
from typing import NamedTuple

_NUMBER = r"(\d+(?:\.\d*)?(?:[eE][-+]?\d+)?|inf|nan)"
_TORCH = r"(?:Greatest {0}|{1}) difference: " + _NUMBER + r"(?:.{{0,200}}?\(up to " + _NUMBER + r" allowed\))?"
_NUMPY = r"Max {} difference(?: among violations)?: " + _NUMBER
_NUMPY_ALLOWED = re.compile(rf"Not equal to tolerance rtol={_NUMBER}, atol={_NUMBER}")


class NumericGap(NamedTuple):
    """The greatest difference between two results, and the one that was allowed."""

    found: float
    allowed: float

    def within(self, cap: float) -> float | None:
        """A tolerance that covers it. None if that would be above the cap."""
        if self.found <= self.allowed:
            return self.allowed
        return min(rounded_up(self.found), cap) if self.found < cap else None


class Differences(NamedTuple):
    """The absolute and relative difference that a failed assertion reports."""

    atol: NumericGap
    rtol: NumericGap


def rounded_up(value: float) -> float:
    """The next number above that has one significant digit. Logs round, so the same number might not do."""
    exact = Decimal(repr(value))
    unit = Decimal(1).scaleb(exact.adjusted())
    return float(exact.quantize(unit, ROUND_FLOOR) + unit)


def number(value: float) -> str:
    """Format a number as one writes a tolerance: 2e-5."""
    if not 0 < value < 0.1:
        return repr(value).removesuffix(".0")
    return f"{Decimal(repr(value)).normalize():e}"


def read_differences(text: str) -> Differences | None:
    """The greatest in the messages of torch.testing and numpy.testing."""
    allowed = _NUMPY_ALLOWED.search(text)
    gaps = []
    for word, group in (("absolute", 2), ("relative", 1)):
        pairs = re.findall(_TORCH.format(word, word.title()), text)
        pairs += [(found, allowed[group] if allowed else "") for found in re.findall(_NUMPY.format(word), text)]
        if not pairs:
            return None
        found = max(math.inf if value == "nan" else float(value) for value, _ in pairs)
        limits = [float(value or 0) for _, value in pairs]
        gaps.append(NumericGap(found, max(filter(math.isfinite, limits), default=0.0)))
    return Differences(*gaps)
