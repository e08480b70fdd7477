"""The part of Python that a recipe may use: its built-ins, methods and operators."""

import ast
import operator
from collections.abc import Callable
from typing import Any

BUILTINS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (
        *(abs, all, any, ascii, bin, bool, chr, dict, divmod, enumerate, float, format, frozenset, hex, int, len),
        *(list, max, min, oct, ord, range, repr, reversed, round, set, sorted, str, sum, tuple, zip),
    )
}
TYPES = {kind.__name__: kind for kind in (bool, dict, float, int, list, set, str, tuple)}
METHODS = {
    kind: {name for name in dir(kind) if not name.startswith("_")} - {"encode"}
    for kind in (str, list, tuple, dict, set, frozenset)
}
MUTATING = {"add", "append", "clear", "discard", "extend", "insert", "pop", "popitem", "remove", "reverse"}
MUTATING |= {"setdefault", "sort", "update", "difference_update", "intersection_update", "symmetric_difference_update"}
CHEAP = {"add", "append", "extend", "get", "setdefault", "update"}  # their cost does not depend on the owner's size
IN_ORDER = {"dict", "enumerate", "extend", "fromkeys", "join", "list", "max", "min", "sorted", "sum", "tuple"}
"""The calls that go through all of their first argument, and whose result depends on its order."""
CONVERSIONS: dict[int, Callable[[Any], str]] = {ord("s"): str, ord("r"): repr, ord("a"): ascii}
BINARY: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.BitOr: operator.or_,
    ast.BitAnd: operator.and_,
    ast.BitXor: operator.xor,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
}
IN_PLACE: dict[type, Callable[[Any, Any], Any]] = {
    kind: getattr(operator, "i" + function.__name__.rstrip("_")) for kind, function in BINARY.items()
}
UNARY: dict[type, Callable[[Any], Any]] = {
    ast.Not: operator.not_,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
}
COMPARE: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
}
SPELLED = {
    ast.Import: "`import`",
    ast.ImportFrom: "`import`",
    ast.FunctionDef: "`def`",
    ast.ClassDef: "`class`",
    ast.Attribute: "attribute access",
    ast.NamedExpr: "`:=`",
}
