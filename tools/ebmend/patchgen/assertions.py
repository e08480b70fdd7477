"""Calls that compare within a tolerance: find the one that failed, and set its `atol` and `rtol`."""

import ast
from collections.abc import Iterator, Mapping, Sequence

from ebmend.patchgen import logs
from ebmend.patchgen.brackets import add_arguments
from ebmend.patchgen.differences import number
from ebmend.patchgen.module import Function, PythonFile, SourceEdit, argument, last_name, parameters_of
from ebmend.series.source_tree import SourceTree

NAMES = ("atol", "rtol")
NEED_BOTH = ("assertEqual", "assert_close", "common")
"""These have defaults by dtype, and refuse one tolerance without the other."""
_POSITIONAL = ("assert_allclose", "allclose", "isclose")
_KNOWN = (*NEED_BOTH, *_POSITIONAL, "gradcheck", "gradgradcheck")


def tolerance_of(call: ast.Call, name: str) -> ast.expr | None:
    """The call's `atol` or `rtol` argument, if it has one."""
    return argument(call, name, {"rtol": 2, "atol": 3}[name] if last_name(call) in _POSITIONAL else None)


def _has_tolerances(function: Function) -> bool:
    return set(NAMES) <= set(parameters_of(function))


def takes_tolerance(module: PythonFile, call: ast.Call) -> bool:
    """Whether a call accepts `atol` and `rtol`."""
    name = last_name(call)
    if any(keyword.arg in NAMES for keyword in call.keywords):
        return True
    own = [node for node in module.definitions if isinstance(node, Function) and node.name == name]
    if own or not (call.args or call.keywords):
        return bool(own) and all(_has_tolerances(node) or (name in _KNOWN and node.args.kwarg) for node in own)
    if name in ("assertEqual", "common"):  # unittest's own has no tolerance
        return is_pytorchs(module, call.lineno)
    return name in _KNOWN and not module.text(call.func).startswith(("math.", "cmath."))


def is_pytorchs(module: PythonFile, line: int) -> bool:
    """Whether the test case at this line may be PyTorch's."""
    classes = [node for node in module.around(line) if isinstance(node, ast.ClassDef)]
    bases = [module.text(base) for node in classes[:1] for base in node.bases]
    is_imported = any(
        isinstance(node, ast.ImportFrom) and node.module == "unittest" and "TestCase" in [a.name for a in node.names]
        for node in module.tree.body
    )
    return b"torch" in module.data and bases != ["unittest.TestCase"] and not (is_imported and bases == ["TestCase"])


def assertions(module: PythonFile, within: ast.AST | None = None) -> list[ast.Call]:
    """List the calls that accept a tolerance."""
    return [call for call in module.calls(within) if takes_tolerance(module, call)]


def calls_at(module: PythonFile, line: int) -> list[ast.Call]:
    """The calls in the statement at a line, the outermost first."""
    scope = module.around(line)[-1:] or (module.tree,)
    simple = (node for node in ast.walk(scope[0]) if isinstance(node, ast.stmt) and not hasattr(node, "body"))
    found = [node for node in simple if node.lineno <= line <= (node.end_lineno or 0)]
    return [call for node in found for call in module.calls(node)]


def assertion_at(module: PythonFile, line: int) -> ast.Call | None:
    """The assertion at a line that takes a tolerance, if there is one."""
    return next((call for call in calls_at(module, line) if takes_tolerance(module, call)), None)


def failing_assertion(frames: Sequence[logs.Frame], sources: SourceTree) -> tuple[PythonFile, ast.Call] | None:
    """The innermost assertion, or else the call of the helper that hands it its tolerances."""
    found: tuple[PythonFile, ast.Call] | None = None
    helper = None
    for path, line in filter(None, (logs.find_frame(frame, sources) for frame in dict.fromkeys(reversed(frames)))):
        module = sources.parsed(path, PythonFile)
        call = assertion_at(module, line)
        if helper and not call:
            call = next((call for call in calls_at(module, line) if last_name(call) == helper), None)
        if not call:
            continue
        found = module, call
        around = [node for node in module.around(line) if isinstance(node, Function)]
        helper = next((node.name for node in around[::-1] if _hands_on(node, call)), None)
        if not helper:
            break
    return found


def _hands_on(function: Function, call: ast.Call) -> bool:
    if function.name.startswith("test"):
        return False
    spread = [last_name(keyword.value) for keyword in call.keywords if keyword.arg is None]
    is_spread = bool(function.args.kwarg and function.args.kwarg.arg in spread)
    values = [tolerance_of(call, name) for name in NAMES]
    return is_spread or (_has_tolerances(function) and all(v and not isinstance(v, ast.Constant) for v in values))


def signature(call: ast.Call) -> str:
    """What tells an assertion from its neighbours, whatever its layout and its tolerances."""
    arguments = call.args[:2] if last_name(call) in _POSITIONAL else call.args
    return ast.unparse(ast.Call(call.func, arguments, []))


def value_of(node: ast.expr | None) -> float | None:
    """The value of a literal number. None for any other expression."""
    value = node.value if isinstance(node, ast.Constant) else None
    return float(value) if isinstance(value, int | float) else None


def set_tolerances(
    module: PythonFile, call: ast.Call, values: Mapping[str, float], condition: str
) -> Iterator[SourceEdit]:
    """Yield the edits that give an assertion these tolerances: always, or only where `condition` holds."""
    new = {}
    for name, value in values.items():
        old, text = tolerance_of(call, name), number(value)
        if old is None:
            new[name] = text
        elif value_of(old) != value:
            was = module.text(old)
            was = was if isinstance(old, ast.Constant | ast.Name | ast.Attribute | ast.Subscript) else f"({was})"
            if not isinstance(old, ast.Constant):  # it may be higher for another sample, or None
                text = f"max({text}, {was} or 0)"
            yield module.replace(old, f"{text} if {condition} else {was}" if condition else text)
    if not new:
        return
    entries = ", ".join(f'"{name}": {text}' for name, text in new.items())
    chosen = f"**({{{entries}}} if {condition} else {{}})"
    spread = next((keyword for keyword in reversed(call.keywords) if keyword.arg is None), None)
    if spread:  # it may hold a tolerance too, and no keyword may come twice
        inner = module.text(spread.value)
        inner = inner if isinstance(spread.value, ast.Name | ast.Attribute | ast.Dict) else f"({inner})"
        yield module.replace(spread, f"**{{**{inner}, {chosen if condition else entries}}}")
    else:
        yield from add_arguments(module, call, [chosen] if condition else [f"{k}={v}" for k, v in new.items()])
