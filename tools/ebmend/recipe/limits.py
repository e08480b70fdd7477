"""Bounds on what evaluating one recipe may cost.

Each operation that can make a value much larger than its operands is priced here before it runs.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from string import Formatter
from typing import Any

MOST_BYTES = 4 << 20
MOST_STEPS = 1_000_000
MOST_SIZE = 32_000_000
"""Characters handled in all. An item of a list or dict counts as `ITEM` of them."""
ITEM = 16
MOST_DEPTH = 50
MOST_BITS = 4096

_PERCENT = re.compile(r"%(?:\([^)]*\))?([-#0 +\d.*]*)")
_DIGITS = re.compile(r"\d+")


class Refused(Exception):
    """Something that the evaluator will not do."""


class Budget:
    def __init__(self) -> None:
        self.left = MOST_SIZE

    def spend(self, size: int) -> None:
        if size > 0:
            self.left -= size
            if self.left < 0:
                raise Refused(f"the recipe's values grow past the limit of {MOST_SIZE:,} characters")

    def weigh(self, value: object, depth: int = 0) -> int:
        """Pay for a value's full size, counting shared parts each time they occur, as printing it would."""
        before = self.left
        if isinstance(value, str | bytes):
            self.spend(len(value))
        elif isinstance(value, int):
            self.spend(value.bit_length() >> 1)
        elif isinstance(value, list | tuple | set | frozenset | dict):
            if depth > MOST_DEPTH:
                raise Refused(f"a value is nested more than {MOST_DEPTH} deep, or holds itself")
            self.spend(len(value) * ITEM)
            for item in value:
                self.weigh(item, depth + 1)
            if isinstance(value, dict):
                for item in value.values():
                    self.weigh(item, depth + 1)
        return before - self.left

    def widths(self, spec: str) -> None:
        """Pay for the padding that a format specification asks for."""
        self.spend(sum(int(number[:12]) for number in _DIGITS.findall(spec)))

    def percent(self, template: str, values: object) -> None:
        specs = _PERCENT.findall(template)
        if any("*" in spec for spec in specs):
            raise Refused("`*` as a width in `%` formatting is not supported")
        self.widths(" ".join(specs))
        if isinstance(values, dict):  # only names can be repeated
            self.spend(len(specs) * self.weigh(values))

    def repeat(self, value: object, times: object) -> None:
        if isinstance(times, int) and isinstance(value, str | bytes | list | tuple):
            self.spend(self.weigh(value) * times)

    def builtin(self, name: str, args: Sequence[Any], options: Mapping[str, Any]) -> None:
        if name == "format" and len(args) == 2:
            self.widths(str(args[1]))
        elif name == "round":
            self.spend(abs(int((args[1] if len(args) == 2 else options.get("ndigits")) or 0)) ** 2)
        elif name == "sum" and args and isinstance(args[0], Collection):
            self.spend(len(args[0]) * self.weigh(args[0]) >> 6)  # adding up lists copies them each time
        elif name in ("list", "tuple", "sorted", "reversed", "enumerate", "zip"):
            self.spend(sum(len(arg) * ITEM for arg in args if isinstance(arg, str)))

    def method(self, owner: object, name: str, args: Sequence[Any], options: Mapping[str, Any]) -> None:
        if not isinstance(owner, str):
            return
        if name in ("format", "format_map"):
            fields = [field for field in Formatter().parse(owner) if field[1] is not None]
            for _, field, spec, _ in fields:
                if "." in (field or "") or "{" in (spec or ""):
                    raise Refused("attributes and nested fields in `format` are not supported")
                self.widths(spec or "")
            self.spend(len(fields) * self.weigh([*args, *options.values()]))
        elif name == "replace" and len(args) > 1 and isinstance(args[0], str) and isinstance(args[1], str):
            self.spend(owner.count(args[0]) * len(args[1]))
        elif name == "join" and args and isinstance(args[0], Collection):
            self.spend(len(owner) * len(args[0]))
        elif name in ("center", "ljust", "rjust", "zfill") and args and isinstance(args[0], int):
            self.spend(args[0])
        elif name == "expandtabs":
            self.spend(owner.count("\t") * int(args[0] if args else options.get("tabsize", 8)))
        elif name == "translate" and args:
            self.spend(len(owner) * self.weigh(args[0]))
        elif name in ("split", "rsplit", "splitlines"):
            self.spend(len(owner))
        elif name in ("strip", "lstrip", "rstrip", "rfind", "rindex", "rpartition") and args:
            self.spend(len(owner) * self.weigh(args[0]) >> 6)  # these compare each place with all of the argument
