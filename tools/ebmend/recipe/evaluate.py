"""Evaluate the pure part of Python that recipes are written in, over `ast`.

Values are plain data. There is no attribute access, no function is ever a value, and the only calls are the built-ins
and methods listed here, so a recipe cannot reach the interpreter, a file or the network.
"""

import ast
import copy
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ebmend.errors import RecipeError
from ebmend.recipe import limits
from ebmend.recipe.limits import Refused

_BUILTINS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (
        *(abs, all, any, ascii, bin, bool, chr, dict, divmod, enumerate, float, format, frozenset, hex, int, len),
        *(list, max, min, oct, ord, range, repr, reversed, round, set, sorted, str, sum, tuple, zip),
    )
}
_TYPES = {kind.__name__: kind for kind in (bool, dict, float, int, list, set, str, tuple)}
_METHODS = {
    kind: {name for name in dir(kind) if not name.startswith("_")} - {"encode"}
    for kind in (str, list, tuple, dict, set, frozenset)
}
_MUTATING = {"add", "append", "clear", "discard", "extend", "insert", "pop", "popitem", "remove", "reverse"}
_MUTATING |= {"setdefault", "sort", "update", "difference_update", "intersection_update", "symmetric_difference_update"}
_CHEAP = {"add", "append", "extend", "get", "setdefault", "update"}  # their cost does not depend on the owner's size
_BINARY: dict[type, Callable[[Any, Any], Any]] = {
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
_UNARY: dict[type, Callable[[Any], Any]] = {
    ast.Not: operator.not_,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
}
_COMPARE: dict[type, Callable[[Any, Any], Any]] = {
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
_SPELLED = {
    ast.Import: "`import`",
    ast.ImportFrom: "`import`",
    ast.FunctionDef: "`def`",
    ast.ClassDef: "`class`",
    ast.Attribute: "attribute access",
    ast.NamedExpr: "`:=`",
}
MISSING_COMMA = "a comma is missing after this item"
_HINT = "ebmend reads recipes without running them; write this with plain values, or use `ebmend build`, which runs eb"

Display = ast.List | ast.Tuple | ast.Set | ast.Dict


class Evaluation(NamedTuple):
    values: dict[str, Any]
    """Every name that the recipe sets."""
    assignments: dict[str, list[ast.Assign | ast.AugAssign | ast.AnnAssign]]
    """The statements that set each name, in the order in which they ran."""
    displays: dict[int, tuple[object, Display]]
    """Each list, tuple, set and dict that was written out, with its node, by `id`."""
    changed: set[int]
    """The `id` of each one that was changed afterwards."""
    lines: dict[int, int]
    """The line of each string literal, by `id`. The module's tree keeps them alive."""
    constants: set[str]
    """The names of EasyBuild's constants that were read."""

    def display_of(self, value: object) -> Display | None:
        entry = self.displays.get(id(value))
        return entry[1] if entry else None


class _Break(Exception):
    pass


class _Continue(Exception):
    pass


def evaluate(module: ast.Module, constants: Mapping[str, Any], path: Path) -> Evaluation:
    machine = _Machine(constants)
    try:
        machine.run(module.body)
        if machine.result.changed:  # a change in place can swell every value that holds the changed one
            machine.budget.weigh(machine.names)
    except Refused as error:
        raise RecipeError(path, machine.line, str(error), _HINT) from error
    except (_Break, _Continue) as error:
        raise RecipeError(path, machine.line, "`break` or `continue` outside a loop") from error
    except RecursionError as error:
        raise RecipeError(path, machine.line, "an expression is nested too deeply", "split it up") from error
    except KeyError as error:
        raise RecipeError(
            path, machine.line, f"there is no key {str(error)[:100]}", _key_hint(error, constants)
        ) from error
    except (ArithmeticError, LookupError, NameError, TypeError, ValueError, RuntimeError, AssertionError) as error:
        raise RecipeError(path, machine.line, str(error)[:300], "eb would stop here too; correct the line") from error
    return machine.result


def _key_hint(error: KeyError, constants: Mapping[str, Any]) -> str:
    if error.args == (constants.get("ARCH"),):
        return "the recipe does not support this architecture; choose another with --arch"
    return "eb would stop here too; correct the line"


class _Machine:
    def __init__(self, constants: Mapping[str, Any]) -> None:
        self.constants = constants
        self.names: dict[str, Any] = {}
        self.result = Evaluation(self.names, {}, {}, set(), {}, set())
        self.scopes: list[dict[str, Any]] = []
        self.budget = limits.Budget()
        self.steps = 0
        self.line = 1

    def step(self, node: ast.stmt | ast.expr) -> None:
        self.line = node.lineno
        self.steps += 1
        if self.steps > limits.MOST_STEPS:
            raise Refused(f"evaluating the recipe takes more than the limit of {limits.MOST_STEPS:,} steps")

    def refuse(self, node: ast.stmt | ast.expr) -> Refused:
        self.line = node.lineno
        return Refused(f"{_SPELLED.get(type(node), f'`{type(node).__name__.lower()}`')} is not supported in a recipe")

    # Statements

    def run(self, body: list[ast.stmt]) -> None:
        for node in body:
            self.step(node)
            match node:
                case ast.Assign():
                    value = self.value(node.value)
                    for target in node.targets:
                        self.assign(target, value, self.names, node)
                case ast.AnnAssign(value=ast.expr() as expression):
                    self.assign(node.target, self.value(expression), self.names, node)
                case ast.AugAssign():
                    self.augment(node)
                case ast.Expr():
                    self.value(node.value)
                case ast.If():
                    self.run(node.body if self.value(node.test) else node.orelse)
                case ast.For():
                    self.loop(node)
                case ast.Delete():
                    for target in node.targets:
                        self.delete(target)
                case ast.Assert():
                    if not self.value(node.test):
                        raise AssertionError(f"assertion failed: {self.value(node.msg) if node.msg else ''}")
                case ast.Break():
                    raise _Break
                case ast.Continue():
                    raise _Continue
                case ast.Pass() | ast.AnnAssign():
                    pass
                case _:
                    raise self.refuse(node)

    def loop(self, node: ast.For) -> None:
        for item in self.items(self.value(node.iter)):
            self.assign(node.target, item, self.names)
            try:
                self.run(node.body)
            except _Break:
                return
            except _Continue:
                continue
        self.run(node.orelse)

    def assign(
        self,
        target: ast.expr,
        value: Any,
        names: dict[str, Any],
        statement: ast.Assign | ast.AugAssign | ast.AnnAssign | None = None,
    ) -> None:
        if isinstance(target, ast.Name):
            names[target.id] = value
            if statement:
                self.result.assignments.setdefault(target.id, []).append(statement)
        elif isinstance(target, ast.Subscript):
            self.changing(self.owner(target.value))[self.value(target.slice)] = value
        elif isinstance(target, ast.Tuple | ast.List):
            values = list(self.items(value))
            for index, part in enumerate(target.elts):
                if isinstance(part, ast.Starred):
                    end = max(index, len(values) - (len(target.elts) - index - 1))
                    values[index:end] = [values[index:end]]
            if len(values) != len(target.elts):
                raise ValueError(f"{len(values)} values for {len(target.elts)} names")
            for part, item in zip(target.elts, values, strict=True):
                self.step(part)
                self.assign(part.value if isinstance(part, ast.Starred) else part, item, names, statement)
        else:
            raise self.refuse(target)

    def augment(self, node: ast.AugAssign) -> None:
        value, other = self.owner(node.target), self.value(node.value)
        if isinstance(value, list) and isinstance(node.op, ast.Add):
            self.changing(value).extend(self.items(other))
        elif isinstance(value, dict | set) and isinstance(node.op, ast.BitOr):
            self.changing(value).update(other)
        else:
            self.budget.weigh(value)
            value = self.operate(node, value, other)
        self.assign(node.target, value, self.names, node)

    def delete(self, target: ast.expr) -> None:
        if isinstance(target, ast.Name):
            del self.names[target.id]
        elif isinstance(target, ast.Subscript):
            del self.changing(self.value(target.value))[self.value(target.slice)]
        else:
            raise self.refuse(target)

    def changing(self, value: Any) -> Any:
        self.result.changed.add(id(value))
        return value

    # Expressions

    def value(self, node: ast.expr) -> Any:
        if type(node) is ast.Constant:
            value = node.value
            if type(value) is str:
                self.budget.spend(len(value) + limits.ITEM)
                self.result.lines.setdefault(id(value), node.lineno)
            elif isinstance(value, bytes | complex) or value is ...:
                self.line = node.lineno
                raise Refused(f"{type(value).__name__} values are not supported in a recipe")
            else:
                self.budget.spend(limits.ITEM + self.budget.weigh(value))
            return value
        self.step(node)
        handler = _HANDLERS.get(type(node))
        if handler is None:
            raise self.refuse(node)
        return handler(self, node)

    def owner(self, node: ast.expr) -> Any:
        """A value of which only a small part will be used, so its size is not paid for."""
        if isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Slice):
            owner, key = self.owner(node.value), self.value(node.slice)
            self.step(node)
            return owner[key]
        if not isinstance(node, ast.Name):
            return self.value(node)
        for names in (*reversed(self.scopes), self.names):
            if node.id in names:
                return names[node.id]
        if node.id not in self.constants:
            self.line = node.lineno
            if node.id in _BUILTINS:
                raise Refused(f"`{node.id}` is supported in a recipe only where it is called")
            raise NameError(f"the name `{node.id}` is not defined")
        self.result.constants.add(node.id)
        constant = self.constants[node.id]
        return constant if isinstance(constant, str) else copy.copy(constant)

    def items(self, value: Any) -> Iterable[Any]:
        # A set's order differs from run to run; ebmend's answers must not.
        items: Iterable[Any] = sorted(value, key=repr) if isinstance(value, set | frozenset) else value
        if isinstance(value, str):
            self.budget.spend(len(value) * limits.ITEM)
        return items

    def reference(self, node: ast.Name | ast.Subscript) -> Any:
        if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Slice):
            value = self.owner(node.value)[self.value(node.slice)]
        else:
            value = self.owner(node)
        self.budget.weigh(value)
        return value

    def slice(self, node: ast.Slice) -> slice:
        return slice(*(part and self.value(part) for part in (node.lower, node.upper, node.step)))

    def spread(self, nodes: list[ast.expr]) -> list[Any]:
        values: list[Any] = []
        for node in nodes:
            if type(node) is ast.Starred:
                values += self.items(self.value(node.value))
            else:
                values.append(self.value(node))
        return values

    def sequence(self, node: ast.List | ast.Tuple | ast.Set) -> Any:
        items = self.spread(node.elts)
        value = items if type(node) is ast.List else tuple(items) if type(node) is ast.Tuple else set(items)
        self.result.displays[id(value)] = (value, node)
        return value

    def mapping(self, node: ast.Dict) -> dict[Any, Any]:
        value: dict[Any, Any] = {}
        for key, item in zip(node.keys, node.values, strict=True):
            if key is None:
                value.update({**self.value(item)})
            else:
                value[self.value(key)] = self.value(item)
        self.result.displays[id(value)] = (value, node)
        return value

    def rounds(self, clauses: list[ast.comprehension]) -> Iterator[None]:
        if not clauses:
            yield
            return
        for item in self.items(self.value(clauses[0].iter)):
            self.step(clauses[0].target)
            self.assign(clauses[0].target, item, self.scopes[-1])
            if all(self.value(condition) for condition in clauses[0].ifs):
                yield from self.rounds(clauses[1:])

    def comprehension(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp) -> Any:
        self.scopes.append({})
        try:
            if isinstance(node, ast.DictComp):
                return {self.value(node.key): self.value(node.value) for _ in self.rounds(node.generators)}
            items = [self.value(node.elt) for _ in self.rounds(node.generators)]
            return set(items) if isinstance(node, ast.SetComp) else items
        finally:
            self.scopes.pop()

    def binary(self, node: ast.BinOp) -> Any:
        return self.operate(node, self.value(node.left), self.value(node.right))

    def operate(self, node: ast.BinOp | ast.AugAssign, left: Any, right: Any) -> Any:
        self.line, kind = node.lineno, type(node.op)
        if kind not in _BINARY:
            raise Refused("`@` is not supported in a recipe")
        if isinstance(left, int) and isinstance(right, int):
            bits = left.bit_length()
            grown = {ast.Pow: bits * right, ast.LShift: bits + right, ast.Mult: bits + right.bit_length()}
            if grown.get(kind, 0) > limits.MOST_BITS:
                raise Refused(f"a number grows past the limit of {limits.MOST_BITS} bits")
        elif kind is ast.Mod and isinstance(left, str):
            self.budget.percent(left, right)
        elif kind is ast.Mult:
            self.budget.repeat(left, right)
            self.budget.repeat(right, left)
        return _BINARY[kind](left, right)

    def unary(self, node: ast.UnaryOp) -> Any:
        return _UNARY[type(node.op)](self.value(node.operand))

    def boolean(self, node: ast.BoolOp) -> Any:
        for part in node.values:
            value = self.value(part)
            if bool(value) == isinstance(node.op, ast.Or):
                break
        return value

    def compare(self, node: ast.Compare) -> bool:
        left = self.value(node.left)
        for relation, other in zip(node.ops, node.comparators, strict=True):
            right = self.value(other)
            if not _COMPARE[type(relation)](left, right):
                return False
            left = right
        return True

    def choice(self, node: ast.IfExp) -> Any:
        return self.value(node.body if self.value(node.test) else node.orelse)

    def joined(self, node: ast.JoinedStr) -> str:
        return "".join(self.value(part) for part in node.values)

    def formatted(self, node: ast.FormattedValue) -> str:
        value = self.value(node.value)
        spec = self.value(node.format_spec) if node.format_spec else ""
        self.budget.widths(spec)
        if node.conversion != -1:
            value = _BUILTINS[{"s": "str", "r": "repr", "a": "ascii"}[chr(node.conversion)]](value)
        text = format(value, spec)
        self.budget.spend(len(text))
        return text

    def call(self, node: ast.Call) -> Any:
        callee = node.func
        if isinstance(callee, ast.Name) and callee.id == "isinstance" and len(node.args) == 2:
            return self.is_instance(*node.args)
        if isinstance(callee, ast.Attribute):
            owner = self.owner(callee.value) if callee.attr in _CHEAP else self.value(callee.value)
            if callee.attr not in _METHODS.get(type(owner), ()):
                raise Refused(f"the method `{callee.attr}` of {type(owner).__name__} is not supported in a recipe")
            function = getattr(self.changing(owner) if callee.attr in _MUTATING else owner, callee.attr)
        elif isinstance(callee, ast.Name) and callee.id in _BUILTINS and callee.id not in self.names:
            owner, function = None, _BUILTINS[callee.id]
        elif isinstance(callee, ast.Tuple | ast.List | ast.Dict | ast.Constant):
            self.line = callee.end_lineno or callee.lineno
            raise TypeError(MISSING_COMMA)
        else:
            raise Refused(f"calling `{ast.unparse(callee)[:60]}` is not supported in a recipe")
        args = self.spread(node.args)
        options: dict[str, Any] = {}
        for keyword in node.keywords:
            options |= {keyword.arg: self.value(keyword.value)} if keyword.arg else self.value(keyword.value)
        self.line = node.lineno
        if isinstance(callee, ast.Attribute):
            self.budget.method(owner, callee.attr, args, options)
        else:
            self.budget.builtin(function.__name__, args, options)
        value = function(*args, **options)
        if not isinstance(value, str | int | float | list | tuple | dict | set | frozenset | None):
            # Ranges, views and iterators become lists, so that values stay plain data.
            if isinstance(value, range):
                self.budget.spend(len(value[: limits.MOST_SIZE]) * limits.ITEM)
            value = list(value)
        self.budget.weigh(value)
        return value

    def is_instance(self, subject: ast.expr, kinds: ast.expr) -> bool:
        names = [getattr(kind, "id", "") for kind in (kinds.elts if isinstance(kinds, ast.Tuple) else [kinds])]
        if not all(name in _TYPES for name in names):
            raise Refused("`isinstance` is supported in a recipe only for the built-in types")
        return isinstance(self.owner(subject), tuple(_TYPES[name] for name in names))


_HANDLERS: dict[type, Callable[[_Machine, Any], Any]] = {
    **dict.fromkeys((ast.Name, ast.Subscript), _Machine.reference),
    **dict.fromkeys((ast.List, ast.Tuple, ast.Set), _Machine.sequence),
    **dict.fromkeys((ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp), _Machine.comprehension),
    ast.Dict: _Machine.mapping,
    ast.Slice: _Machine.slice,
    ast.BinOp: _Machine.binary,
    ast.UnaryOp: _Machine.unary,
    ast.BoolOp: _Machine.boolean,
    ast.Compare: _Machine.compare,
    ast.IfExp: _Machine.choice,
    ast.JoinedStr: _Machine.joined,
    ast.FormattedValue: _Machine.formatted,
    ast.Call: _Machine.call,
}
