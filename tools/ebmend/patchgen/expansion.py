"""The parameters and dtypes that a function's decorators put into its tests' names, where they are written out."""

import ast
import itertools
import math
import re
from collections.abc import Sequence

from ebmend.patchgen.module import Function, argument, last_name, parameters_of, string_of

DTYPE = (
    r"(?:bool|bfloat16|float(?:16|32|64)|float[48]_e\dm\d[a-z]*(?:_x2)?|complex(?:32|64|128)"
    r"|q?u?int(?:[1-8]|16|32|64)(?:x\d)?|bits\d+(?:x\d)?)"
)
NOT_PARAMETERS = ("self", "device", "devices", "dtype", "dtypes")
_ALIASES = {"half": "float16", "float": "float32", "double": "float64", "long": "int64", "int": "int32"}
_ALIASES |= {"chalf": "complex32", "cfloat": "complex64", "cdouble": "complex128", "short": "int16"}
_MOST_NAMES = 100_000


def dtype_of(node: ast.expr) -> str | None:
    """`float32` for `torch.float`."""
    is_torchs = isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id == "torch"
    name = _ALIASES.get(last_name(node), last_name(node))
    return name if is_torchs and re.fullmatch(DTYPE, name) else None


def dtype_names(function: Function, device: str) -> list[str] | None:
    """The dtypes that a test's decorators give it on this device. None if they are computed."""
    calls = {last_name(item).lower(): item for item in function.decorator_list if isinstance(item, ast.Call)}
    call = calls.get(f"dtypesif{device}") or calls.get("dtypes")
    if call is None or "ops" in calls or "modules" in calls:
        return None
    groups = [list(map(dtype_of, item.elts if isinstance(item, ast.Tuple) else [item])) for item in call.args]
    return ["_".join(filter(None, group)) for group in groups] if groups and all(map(all, groups)) else None


def parameter_names(function: Function, *, pytest: bool) -> list[str] | None:
    """`a_1_b_2` as PyTorch writes them, or pytest's `[2-1]`. None if any is computed."""
    calls = [
        item for item in function.decorator_list if isinstance(item, ast.Call) and last_name(item) == "parametrize"
    ]
    taken, choices = set(NOT_PARAMETERS), []
    for call in calls:
        names = [name.strip() for name in (string_of(argument(call, "arg_str", 0)) or "").split(",") if name.strip()]
        if not names or len(call.args) != 2 or call.keywords or not (own := _choices(names, call.args[1], pytest)):
            return None
        taken.update(names)
        choices.append(own)
    others = {last_name(item) for item in function.decorator_list} & {"ops", "modules", "optims", "reparametrize"}
    is_open = function.args.vararg or function.args.kwarg or others or not taken.issuperset(parameters_of(function))
    if not choices or (is_open and not pytest) or math.prod(map(len, choices)) > _MOST_NAMES:
        return None
    if pytest:
        return [f"[{'-'.join(parts)}]" for parts in itertools.product(*reversed(choices))]
    return ["_".join(parts) for parts in itertools.product(*choices)]


def _choices(names: Sequence[str], values: ast.expr, pytest: bool) -> list[str] | None:
    found = []
    for row in values.elts if isinstance(values, ast.List | ast.Tuple) else ():
        cells = row.elts if len(names) > 1 and isinstance(row, ast.List | ast.Tuple) else [row]
        texts = [_part(name, cell, pytest) for name, cell in zip(names, cells, strict=False)]
        if len(cells) != len(names) or None in texts:
            return None
        found.append(("-" if pytest else "_").join(map(str, texts)))
    return found


def _part(name: str, node: ast.expr, pytest: bool) -> str | None:
    text = _text(node, pytest)
    if pytest:
        return text
    return dtype_of(node) if text is None else f"{name}_{text}".replace(".", "_")


def _text(node: ast.expr, pytest: bool) -> str | None:
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub) and isinstance(node.operand, ast.Constant):
        return f"-{text}" if (text := _text(node.operand, pytest)) else None
    if not isinstance(node, ast.Constant) or (isinstance(node.value, int) and node.value.bit_length() > 256):
        return None
    is_named = isinstance(node.value, int | float | str) or (pytest and node.value is None)
    return str(node.value) if is_named else None
