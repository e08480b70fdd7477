"""Evaluate the pure part of Python that recipes are written in, over `ast`.

Values are data. There is no attribute access, no function is ever a value, and the only calls are the built-ins and
methods of `subset`, so a recipe cannot reach the interpreter, a file or the network.
"""

import ast
import copy
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ebmend.errors import RecipeError
from ebmend.recipe import limits, subset
from ebmend.recipe.limits import ITEM, LONGEST_F_STRING, EvaluationRefusedError, Stream

_UNBOUND = object()
_STOPS_EB = "eb would stop here too; correct the line"
_HINT = "ebmend reads recipes without running them; write this with plain values, or use `ebmend build`, which runs eb"
_TOO_DEEP = f"a value is nested too deeply, past the limit of {limits.MOST_DEPTH}"
_FAULTS = (ArithmeticError, AssertionError, AttributeError, LookupError, NameError, RuntimeError, TypeError, ValueError)

Display = ast.List | ast.Tuple | ast.Set | ast.Dict


class Evaluation(NamedTuple):
    """The values that a recipe sets, and where each was written."""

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
    constants: dict[str, Any]
    """Those of EasyBuild's constants that were read. They are copies, since a recipe can change one."""
    effort: int = 0
    """The steps that it took, and the items that it handled."""

    def display_of(self, value: object) -> Display | None:
        """The brackets in which a list, tuple, set or dict was written."""
        entry = self.displays.get(id(value))
        return entry[1] if entry else None


class MissingCommaError(RecipeError):
    """Two items without a comma between them, which Python takes for a call."""


class _Break(Exception):
    pass


class _Continue(Exception):
    pass


def evaluate(module: ast.Module, constants: Mapping[str, Any], path: Path) -> Evaluation:
    """Evaluate a recipe with EasyBuild's constants. Raises `RecipeError` with the line that is in the way."""
    machine = _Machine(constants, path)
    try:
        machine.run(module.body)
        if machine.result.changed:  # a change in place can swell every value that holds the changed one
            machine.budget.weigh(machine.names)
    except EvaluationRefusedError as error:
        raise RecipeError(path, machine.line, str(error), _HINT) from error
    except (_Break, _Continue) as error:
        raise RecipeError(path, machine.line, "`break` or `continue` outside a loop") from error
    except RecursionError as error:
        raise RecipeError(path, machine.line, "an expression is nested too deeply", "split it up") from error
    except KeyError as error:
        hint = _STOPS_EB
        if error.args == (constants.get("ARCH"),):
            hint = "the recipe does not support this architecture; choose another with --arch"
        raise RecipeError(path, machine.line, f"there is no key {str(error)[:100]}", hint) from error
    except _FAULTS as error:
        raise RecipeError(path, machine.line, str(error)[:300], _STOPS_EB) from error
    return machine.result._replace(effort=machine.steps + (limits.MOST_SIZE - machine.budget.left) // ITEM)


class _Machine:
    def __init__(self, constants: Mapping[str, Any], path: Path) -> None:
        self.constants = constants
        self.path = path
        self.names: dict[str, Any] = {}
        self.result = Evaluation(self.names, {}, {}, set(), {}, {})
        self.scopes: list[dict[str, Any]] = []
        self.budget = limits.Budget()
        self.steps = 0
        self.brackets = 0
        self.line = 1

    def step(self, node: ast.stmt | ast.expr) -> None:
        self.line = node.lineno
        self.steps += 1
        if self.steps > limits.MOST_STEPS:
            raise EvaluationRefusedError(
                f"evaluating the recipe takes more than the limit of {limits.MOST_STEPS:,} steps"
            )

    def refuse(self, node: ast.stmt | ast.expr) -> EvaluationRefusedError:
        self.line = node.lineno
        return EvaluationRefusedError(
            f"{subset.SPELLED.get(type(node), f'`{type(node).__name__.lower()}`')} is not supported in a recipe"
        )

    # Statements

    def run(self, body: list[ast.stmt]) -> None:
        for node in body:
            self.step(node)
            if type(node) is ast.Assign:  # nearly every statement is, and `match` takes longer to tell
                value = self.value(node.value)
                for target in node.targets:
                    self.assign(target, value, self.names, node)
                continue
            match node:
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
            self.store(self.owner(target.value), self.value(target.slice), value)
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

    def store(self, owner: Any, key: Any, value: Any) -> None:
        if isinstance(key, slice):
            value = list(self.items(value))
        self.budget.access(owner, key)
        self.changing(owner)[key] = value

    def augment(self, node: ast.AugAssign) -> None:
        if isinstance(node.target, ast.Subscript):
            owner, key = self.owner(node.target.value), self.value(node.target.slice)
            self.budget.access(owner, key)
            self.store(owner, key, self.augmented(node, owner[key]))
        else:
            self.assign(node.target, self.augmented(node, self.owner(node.target)), self.names, node)

    def augmented(self, node: ast.AugAssign, value: Any) -> Any:
        other = self.value(node.value)
        if isinstance(value, list | dict | set):
            self.changing(value)
        if isinstance(value, list) and isinstance(node.op, ast.Add):
            value += self.items(other)
            return value
        self.budget.weigh(value)
        return self.operate(node, value, other, subset.IN_PLACE)

    def delete(self, target: ast.expr) -> None:
        if isinstance(target, ast.Name):
            if target.id not in self.names:
                raise NameError(f"the name `{target.id}` is not set by the recipe")
            del self.names[target.id]
        elif isinstance(target, ast.Subscript):
            owner, key = self.value(target.value), self.value(target.slice)
            self.budget.access(owner, key)
            del self.changing(owner)[key]
        elif isinstance(target, ast.Tuple | ast.List):
            for part in target.elts:
                self.delete(part)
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
                self.budget.spend(len(value) + ITEM)
                self.result.lines.setdefault(id(value), node.lineno)
            elif isinstance(value, bytes | complex) or value is ...:
                self.line = node.lineno
                raise EvaluationRefusedError(f"{type(value).__name__} values are not supported in a recipe")
            else:
                self.budget.spend(ITEM + self.budget.weigh(value))
            return value
        handler = _HANDLERS.get(type(node))
        if handler is None:
            raise self.refuse(node)
        self.step(node)
        return handler(self, node)

    def owner(self, node: ast.expr) -> Any:
        """A value of which only a small part will be used, so its size is not paid for."""
        if isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Slice):
            owner, key = self.owner(node.value), self.value(node.slice)
            self.step(node)
            self.budget.access(owner, key)
            return owner[key]
        if not isinstance(node, ast.Name):
            return self.value(node)
        for names in (*reversed(self.scopes), self.names, self.result.constants):
            if node.id in names:
                if names[node.id] is _UNBOUND:
                    raise NameError(f"the name `{node.id}` is used before its `for`")
                return names[node.id]
        if node.id not in self.constants:
            self.line = node.lineno
            if node.id in subset.BUILTINS:
                raise EvaluationRefusedError(f"`{node.id}` is supported in a recipe only where it is called")
            raise NameError(f"the name `{node.id}` is not defined")
        return self.result.constants.setdefault(node.id, copy.copy(self.constants[node.id]))

    def is_builtin(self, name: str) -> bool:
        return not any(name in names for names in (self.names, *self.scopes))

    def items(self, value: Any) -> Iterable[Any]:
        # A set's order differs from run to run; ebmend's answers must not.
        items: Iterable[Any] = sorted(value, key=repr) if isinstance(value, set | frozenset) else value
        if isinstance(value, str):
            self.budget.spend(len(value) * limits.LETTER)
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
        size, lines = 0, self.result.lines
        for node in nodes:
            # Most of a recipe is strings, tuples and dicts in lists, which are taken here with the fewest calls.
            if type(node) is ast.Constant and type(text := node.value) is str:
                values.append(text)
                size += len(text) + ITEM
                lines.setdefault(id(text), node.lineno)
            elif type(node) is ast.Tuple:
                self.step(node)
                values.append(self.sequence(node))
            elif type(node) is ast.Dict:
                self.step(node)
                values.append(self.mapping(node))
            elif type(node) is ast.Starred:
                values += self.items(self.value(node.value))
            else:
                values.append(self.value(node))
        self.budget.spend(size)
        return values

    def sequence(self, node: ast.List | ast.Tuple | ast.Set) -> Any:
        if (depth := self.brackets) >= limits.MOST_DEPTH:
            raise EvaluationRefusedError(_TOO_DEEP)
        self.brackets = depth + 1
        value: Any = self.spread(node.elts)
        self.brackets = depth
        if type(node) is ast.Tuple:
            value = tuple(value)
        elif type(node) is ast.Set:
            value = set(self.budget.keys(value))
        self.result.displays[id(value)] = (value, node)
        return value

    def mapping(self, node: ast.Dict) -> dict[Any, Any]:
        if (depth := self.brackets) >= limits.MOST_DEPTH:
            raise EvaluationRefusedError(_TOO_DEEP)
        self.brackets = depth + 1
        value: dict[Any, Any] = {}
        size, lines = 0, self.result.lines
        for written, item in zip(node.keys, node.values):  # noqa: B905 (a keyword slows the call)
            if type(written) is ast.Constant and type(key := written.value) is str:
                size += len(key) + ITEM
                lines.setdefault(id(key), written.lineno)
            elif written is None:
                more = {**self.value(item)}
                self.budget.keys(more)
                value |= more
                continue
            else:
                self.budget.keys([key := self.value(written)])
            if type(item) is ast.Constant and type(text := item.value) is str:
                size += len(text) + ITEM
                lines.setdefault(id(text), item.lineno)
                value[key] = text
            else:
                value[key] = self.value(item)
        self.budget.spend(size)
        self.brackets = depth
        self.result.displays[id(value)] = (value, node)
        return value

    def rounds(self, clauses: list[ast.comprehension], items: Any) -> Iterator[None]:
        """Bind the names for each round of a comprehension. `items` are those of its first `for`."""
        for item in self.items(items):
            self.step(clauses[0].target)
            self.assign(clauses[0].target, item, self.scopes[-1])
            if not all(self.value(condition) for condition in clauses[0].ifs):
                continue
            if len(clauses) == 1:
                yield
            else:
                yield from self.rounds(clauses[1:], self.value(clauses[1].iter))

    def comprehension(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp) -> Any:
        rounds = self.rounds(node.generators, self.value(node.generators[0].iter))
        # From here on its names hide the outer ones, also before they are bound.
        targets = [part for clause in node.generators for part in ast.walk(clause.target)]
        self.steps += len(targets)
        self.scopes.append({t.id: _UNBOUND for t in targets if isinstance(t, ast.Name) and type(t.ctx) is ast.Store})
        try:
            if isinstance(node, ast.DictComp):
                pairs = [(self.value(node.key), self.value(node.value)) for _ in rounds]
                self.budget.keys(key for key, _ in pairs)
                return dict(pairs)
            items = [self.value(node.elt) for _ in rounds]
            if isinstance(node, ast.SetComp):
                return set(self.budget.keys(items))
            return Stream(items) if isinstance(node, ast.GeneratorExp) else items
        finally:
            self.scopes.pop()

    def binary(self, node: ast.BinOp) -> Any:
        return self.operate(node, self.value(node.left), self.value(node.right), subset.BINARY)

    def operate(
        self, node: ast.BinOp | ast.AugAssign, left: Any, right: Any, operators: Mapping[type, Callable[..., Any]]
    ) -> Any:
        self.line, kind = node.lineno, type(node.op)
        if kind not in operators:
            raise EvaluationRefusedError("`@` is not supported in a recipe")
        self.budget.operation(kind, left, right)
        return operators[kind](left, right)

    def unary(self, node: ast.UnaryOp) -> Any:
        return subset.UNARY[type(node.op)](self.value(node.operand))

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
            self.budget.comparison(left, right)
            if not subset.COMPARE[type(relation)](left, right):
                return False
            left = right
        return True

    def choice(self, node: ast.IfExp) -> Any:
        return self.value(node.body if self.value(node.test) else node.orelse)

    def joined(self, node: ast.JoinedStr) -> str:
        text = "".join(self.value(part) for part in node.values)
        if len(text) > LONGEST_F_STRING:
            raise EvaluationRefusedError(f"an f-string is longer than the limit of {LONGEST_F_STRING:,} characters")
        return text

    def formatted(self, node: ast.FormattedValue) -> str:
        value = self.value(node.value)
        spec = self.value(node.format_spec) if node.format_spec else ""
        self.budget.widths(spec)
        if node.conversion != -1:
            value = subset.CONVERSIONS[node.conversion](value)
        text = format(value, spec)
        self.budget.spend(len(text))
        return text

    def call(self, node: ast.Call) -> Any:
        callee = node.func
        if getattr(callee, "id", "") == "isinstance" and len(node.args) == 2 and self.is_builtin("isinstance"):
            return self.is_instance(*node.args)
        owner, function = self.function(callee)
        args = self.spread(node.args)
        options: dict[str, Any] = {}
        for keyword in node.keywords:
            more = {keyword.arg: self.value(keyword.value)} if keyword.arg else {**self.value(keyword.value)}
            if twice := more.keys() & options.keys():
                raise TypeError(f"the argument `{min(twice)}` is given twice")
            self.budget.keys(more)
            options |= more
        self.line, name = node.lineno, function.__name__
        if args and name in subset.IN_ORDER and isinstance(args[0], set | frozenset):
            args[0] = self.items(args[0])
        self.budget.call(owner, name, args, options)
        value = function(*args, **options)
        if isinstance(value, Iterator):
            value = Stream(value)
        self.budget.weigh(value)
        return value

    def function(self, callee: ast.expr) -> tuple[Any, Callable[..., Any]]:
        """What is called, after the value whose method it is, or None."""
        if isinstance(callee, ast.Attribute):
            owner = self.owner(callee.value) if callee.attr in subset.CHEAP else self.value(callee.value)
            if callee.attr not in subset.METHODS.get(type(owner), ()):
                raise EvaluationRefusedError(
                    f"the method `{callee.attr}` of {type(owner).__name__} is not supported in a recipe"
                )
            return owner, getattr(self.changing(owner) if callee.attr in subset.MUTATING else owner, callee.attr)
        if isinstance(callee, ast.Name) and callee.id in subset.BUILTINS and self.is_builtin(callee.id):
            return None, subset.BUILTINS[callee.id]
        if isinstance(callee, ast.Tuple | ast.List | ast.Dict | ast.Constant):
            raise MissingCommaError(self.path, callee.end_lineno or 1, "a comma is missing after this item", _STOPS_EB)
        raise EvaluationRefusedError(f"calling `{ast.unparse(callee)[:60]}` is not supported in a recipe")

    def is_instance(self, subject: ast.expr, kinds: ast.expr) -> bool:
        names = [getattr(kind, "id", "") for kind in (kinds.elts if isinstance(kinds, ast.Tuple) else [kinds])]
        if not all(name in subset.TYPES and self.is_builtin(name) for name in names):
            raise EvaluationRefusedError("`isinstance` is supported in a recipe only for the built-in types")
        return isinstance(self.owner(subject), tuple(subset.TYPES[name] for name in names))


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
