"""Bounds on what reading one recipe may cost.

Each operation that can make a value much larger than its operands is priced here before it runs.
"""

import ast
import re
from collections import deque
from collections.abc import Collection, ItemsView, Iterable, KeysView, Mapping, Sequence, Set, ValuesView
from string import Formatter
from typing import Any

MOST_BYTES = 2 << 20
MOST_JSON_BYTES = 8 << 20
"""Of a `checksums.json`."""
MOST_TOKENS = 400_000
"""Python's parser takes up to a kilobyte for each."""
LONGEST_F_STRING = 100_000
"""Python's parser searches one from its start for each of its fields."""
MOST_STEPS = 1_000_000
MOST_SIZE = 32_000_000
"""Characters handled in all. An item of a list or dict counts as `ITEM` of them."""
ITEM = 16
LETTER = 64
"""What a letter counts as once it is a string of its own."""
MOST_DEPTH = 50
MOST_BITS = 4096
MOST_ENTRIES = 30_000
"""Sources, patches, dependencies, extensions and components, in all."""
LONGEST_TEXT = 100_000
"""With its templates filled in."""
REREADING = 40_000_000
"""The bytes and the effort that may go into reading a recipe again and again, to try edits."""

_PERCENT = re.compile(r"%%|%(\([^()]*[()]?)?([-#0 +\d.*]*)")
_DIGITS = re.compile(r"\d+")
_PAIRED = {"dict", "update"}
_HASHING = {"set", "frozenset", "fromkeys", "union", "isdisjoint", "issubset", "issuperset", *_PAIRED}
_HASHING |= {name + end for name in ("difference", "intersection", "symmetric_difference") for end in ("", "_update")}
_ONE_KEY = {"add", "discard", "get", "pop", "remove", "setdefault"}
_SPLITTING = {"list", "tuple", "sorted", "reversed", "enumerate", "zip", "extend"}


class EvaluationRefusedError(Exception):
    """Something that the evaluator will not do."""


class Stream:
    """Stands for a generator or an iterator, which gives each item once. Its items are at hand, and can be priced."""

    def __init__(self, items: Iterable[Any]) -> None:
        self.rest = deque(items)

    def __iter__(self) -> "Stream":
        return self

    def __next__(self) -> Any:
        if not self.rest:
            raise StopIteration
        return self.rest.popleft()

    def __repr__(self) -> str:
        return "<iterator>"


def _contents(value: object) -> Collection[Any]:
    """The items that going through a value would give, without using them up."""
    return value.rest if isinstance(value, Stream) else value if isinstance(value, Collection) else ()


class Budget:
    """Counts the work and memory that a recipe costs, and refuses it past the limits."""

    def __init__(self) -> None:
        self.left = MOST_SIZE
        self._odd_keys = 0
        self._entries = 0

    def spend(self, size: int) -> None:
        """Pay for so many bytes."""
        if size > 0:
            self.left -= size
            if self.left < 0:
                raise EvaluationRefusedError(f"the recipe's values grow past the limit of {MOST_SIZE:,} characters")

    def entries(self, count: int) -> None:
        """Count sources, patches, extensions or dependencies."""
        self._entries += count
        if self._entries > MOST_ENTRIES:
            raise EvaluationRefusedError(
                f"the recipe lists more than the limit of {MOST_ENTRIES:,} files, dependencies and parts"
            )

    def weigh(self, value: object, depth: int = 0) -> int:
        """Pay for a value's full size, counting shared parts each time they occur, as printing it would."""
        if type(value) is str:
            self.spend(len(value))
            return len(value)
        before = self.left
        if isinstance(value, int):
            self.spend(value.bit_length() >> 1)
        elif isinstance(value, float):
            self.spend(ITEM)
        elif isinstance(value, range):
            self.spend(len(value[:MOST_SIZE]) * (ITEM + self.weigh(max(abs(value.start), abs(value.stop)))))
        elif isinstance(value, list | tuple | set | frozenset | dict | Stream | KeysView | ValuesView | ItemsView):
            if depth > MOST_DEPTH:
                raise EvaluationRefusedError(f"a value is nested more than {MOST_DEPTH} deep, or holds itself")
            items = value.rest if isinstance(value, Stream) else value
            self.spend(len(items) * ITEM)
            for item in items:
                self.weigh(item, depth + 1)
            if isinstance(value, dict):
                for item in value.values():
                    self.weigh(item, depth + 1)
        return before - self.left

    def keys(self, keys: Iterable[Any]) -> Iterable[Any]:
        """Pay for hashing. Keys other than text can be chosen to collide, so each may be compared with all before."""
        for key in keys:
            if type(key) is not str:
                self._odd_keys += 1
                self.spend(self._odd_keys * (ITEM + self.weigh(key)) >> 6)
        return keys

    def access(self, owner: object, key: object) -> None:
        """Pay for `owner[key]`."""
        if isinstance(owner, dict):
            self.keys([key])
        elif isinstance(key, slice) and isinstance(owner, list):
            self.spend(len(owner) >> 3)  # the items after it move

    def comparison(self, left: object, right: object) -> None:
        """Pay for a comparison, or for `in`."""
        if isinstance(right, Set | dict):
            self.keys(left if isinstance(left, Set | dict) else [left])

    def operation(self, kind: type, left: Any, right: Any) -> None:
        """Pay for an operator, before it makes a huge value."""
        if isinstance(left, int) and isinstance(right, int):
            bits, more = left.bit_length(), right.bit_length()
            grown: dict[type, int] = {ast.Pow: bits * right, ast.LShift: bits + right, ast.Mult: bits + more}
            if grown.get(kind, 0) > MOST_BITS:
                raise EvaluationRefusedError(f"a number grows past the limit of {MOST_BITS:,} bits")
        elif kind is ast.Mod and isinstance(left, str):
            self._percent(left, right)
        elif kind is ast.Mult:
            self._repeat(left, right)
            self._repeat(right, left)
        elif kind is not ast.Add and (isinstance(left, Set | dict) or isinstance(right, Set)):
            self._hashing([left, right], paired=isinstance(left, dict))

    def call(self, owner: object, name: str, args: Sequence[Any], options: Mapping[str, Any]) -> None:
        """`owner` is the value whose method is called, or None for a built-in."""
        if isinstance(owner, str):
            self._of_text(owner, name, args, options)
        elif name in _HASHING:
            self._hashing(
                [owner if name not in _PAIRED else (), *args], paired=name in _PAIRED and type(owner) is not set
            )
            if name == "fromkeys" and len(args) == 2:
                self.spend(len(_contents(args[0])) * self.weigh(args[1]))
        elif name in _ONE_KEY and isinstance(owner, dict | set):
            self.keys(args[:1])
        elif name in _SPLITTING:
            self.spend(sum(len(arg) * LETTER for arg in (*args, *options.values()) if isinstance(arg, str)))
        elif name == "format" and len(args) == 2:
            self.widths(str(args[1]))
        elif name == "round":
            self.spend(abs(int((args[1] if len(args) == 2 else options.get("ndigits")) or 0)) ** 2)
        elif name == "sum" and args:
            self.spend(len(_contents(args[0])) * self.weigh([*args, *options.values()]) >> 6)  # lists are copied

    def _hashing(self, groups: Iterable[object], *, paired: bool) -> None:
        for group in groups:
            items = _contents(group)
            if paired and not isinstance(group, dict):
                self.keys(next(iter(_contents(pair)), "") for pair in items)
            else:
                self.spend(len(items) * (LETTER if isinstance(group, str) else 0))
                self.keys(items)

    def widths(self, spec: str) -> None:
        """Pay for the padding that a format specification asks for."""
        self.spend(sum(int(number.lstrip("0")[:12] or 0) for number in _DIGITS.findall(spec)))

    def _percent(self, template: str, values: object) -> None:
        self.spend(template.count("%") * ITEM)
        fields = _PERCENT.findall(template)
        if any("*" in spec or key[1:].endswith("(") for key, spec in fields):
            raise EvaluationRefusedError(
                "`*` as a width, and parentheses in a key, are not supported in `%` formatting"
            )
        self.widths(" ".join(spec for _, spec in fields))
        if isinstance(values, dict):  # only names can be repeated
            self.spend(len(fields) * self.weigh(values))

    def _repeat(self, value: object, times: object) -> None:
        if isinstance(times, int) and isinstance(value, str | list | tuple):
            self.spend(self.weigh(value) * times)

    def _of_text(self, owner: str, name: str, args: Sequence[Any], options: Mapping[str, Any]) -> None:
        if name in ("format", "format_map"):
            self.spend(owner.count("{") * ITEM)
            fields = [field for field in Formatter().parse(owner) if field[1] is not None]
            for _, field, spec, _ in fields:
                if "." in (field or "") or "{" in (spec or ""):
                    raise EvaluationRefusedError("attributes and nested fields in `format` are not supported")
                self.widths(spec or "")
            self.spend(len(fields) * self.weigh([*args, *options.values()]))
        elif name == "replace" and len(args) > 1 and isinstance(args[0], str) and isinstance(args[1], str):
            self.spend(owner.count(args[0]) * len(args[1]))
        elif name == "join" and args:
            self.spend((len(owner) + LETTER * isinstance(args[0], str)) * len(_contents(args[0])))
        elif name in ("center", "ljust", "rjust", "zfill") and args and isinstance(args[0], int):
            self.spend(args[0])
        elif name == "expandtabs":
            self.spend(owner.count("\t") * int(args[0] if args else options.get("tabsize", 8)))
        elif name == "maketrans":
            self._hashing(args, paired=False)
        elif name == "translate" and args:
            self.spend(len(owner) * self.weigh(args[0]))
        elif name in ("split", "rsplit", "splitlines"):
            self.spend(len(owner) * 2 + (len(owner) * self.weigh([*args, *options.values()]) >> 12))
        elif name in ("strip", "lstrip", "rstrip", "rfind", "rindex", "rpartition") and args:
            self.spend(len(owner) * self.weigh(args[0]) >> 6)  # these compare each place with all of the argument
