"""Edit a recipe, and leave every other byte as it was.

Each edit is tried in the places where it could go, and the result is read back. It stands only if the recipe then says
what was expected, on every architecture. Otherwise it is refused, with the text to type.
"""

import ast
import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from ebmend.eb.info import RecipeVocabulary
from ebmend.errors import EbmendError, RecipeError
from ebmend.recipe.model import Recipe
from ebmend.recipe.read import on_other_architectures, reread
from ebmend.recipe.spans import Brackets, ListItem, SpanEdit, Spans

_MOST_TRIES = 200

ValuePath = tuple[Any, ...]
"""A parameter, and the indexes and keys that lead into it: `("dependencies", 3, 1)` or `("toolchain", "version")`."""
Expectation = Callable[[Recipe, Recipe], bool]
"""Given the recipe before and after an edit, on one architecture, says whether the edit did what it should."""


class CannotEditError(EbmendError):
    """The recipe computes or shares what was to be edited. The hint says what to type."""


def parameters_in(values: Mapping[Any, Any], *left_out: str) -> dict[str, Any]:
    """Drop the recipe's own variables, and the named parameters."""
    return {key: values[key] for key in values if key not in left_out and not str(key).startswith(("local_", "_"))}


def value_at(recipe: Recipe, path: ValuePath) -> Any:
    """The value as it is written, with its templates unresolved. None if there is none."""
    value: Any = recipe.document.parameters
    try:
        for key in path:
            value = value[key]
    except (LookupError, TypeError):
        return None
    return value


def _with(container: Any, path: ValuePath, value: Any) -> Any:
    """A copy of the container that has `value` at `path`."""
    if not path:
        return value
    key, rest = path[0], path[1:]
    if isinstance(container, dict):
        return container | {key: _with(container.get(key), rest, value)}
    return type(container)(_with(item, rest, value) if at == key else item for at, item in enumerate(container))


def _without(container: Any, key: Any) -> Any:
    if isinstance(container, dict):
        return {name: item for name, item in container.items() if name != key}
    return type(container)(item for at, item in enumerate(container) if at != key)


def _spelled(path: ValuePath) -> str:
    return f"`{path[0]}{''.join(f'[{key!r}]' for key in path[1:])}`"


class RecipeEditor:
    """Each operation returns the recipe's new text. `reading` turns that into the recipe for the next operation."""

    def __init__(self, recipe: Recipe, vocabulary: RecipeVocabulary) -> None:
        self.recipe = recipe
        self.vocabulary = vocabulary
        self.document = recipe.document
        self.spans = Spans(recipe.document.text.text)
        self._last_read = recipe

    def reading(self, text: str) -> Recipe:
        """The recipe as it is with this text."""
        if text != self._last_read.document.text.text:
            self._last_read = reread(self.recipe, text, self.vocabulary)
        return self._last_read

    def verified(
        self, attempts: Iterable[Sequence[SpanEdit]], expected: Expectation, reason: str, by_hand: str, line: int = 0
    ) -> str:
        """Return the text after the first attempt that meets the expectation, or refuse for `reason`."""
        before = self._by_architecture(self.recipe)
        for edits in itertools.islice(attempts, self.document.most_rereads(_MOST_TRIES)):
            if self._meets(text := self.spans.edited(edits), expected, before):
                return text
        place = f"{self.recipe.path}:{line}" if line else self.recipe.path
        raise CannotEditError(f"{place}: {reason}", by_hand)

    def _meets(self, text: str, expected: Expectation, before: Mapping[str, Recipe]) -> bool:
        """`before` is the unedited recipe on each other architecture."""
        with contextlib.suppress(RecipeError):
            if expected(self.recipe, here := self.reading(text)):
                after = self._by_architecture(here)
                return all(arch in after and expected(old, after[arch]) for arch, old in before.items())
        return False

    def _by_architecture(self, recipe: Recipe) -> dict[str, Recipe]:
        others = on_other_architectures(recipe, self.vocabulary)
        return {other.document.evaluation.constants.get("ARCH", ""): other for other in others}

    # Operations on any parameter

    def set_values(self, values: Mapping[ValuePath, Any], *, for_all_users: bool = False) -> str:
        """Replace values that are written out, in place or in the variable that holds them.

        A variable is changed only if nothing else changes with it, or with `for_all_users`. Otherwise the new value
        is written in place of its name.
        """
        values = {path: value for path, value in values.items() if value_at(self.recipe, path) != value}
        choices = []
        for path, value in values.items():
            nodes = self.origins(self.node_at(path))
            written: list[ast.expr] = [node for node in nodes[-1:] if isinstance(node, ast.Constant)]
            written += [node for node in nodes[:1] if isinstance(node, ast.Name)]
            choices.append([self.rewritten(node, value) for node in written])
        attempts = (sorted(set(edits)) for edits in itertools.product(*choices))
        wanted = self.document.parameters
        for path, value in values.items():
            wanted = _with(wanted, path, value)

        def has_values(new: Recipe) -> bool:
            return all(value_at(new, path) == value for path, value in values.items())

        def expected(old: Recipe, new: Recipe) -> bool:
            if for_all_users:
                return old is not self.recipe or has_values(new)
            return self._changes_only(values, lambda _: wanted)(old, new)

        by_hand = ", and ".join(f"set {_spelled(path)} to {value!r}" for path, value in values.items())
        return self._verified_at(next(iter(values), ("",)), attempts, expected, by_hand)

    def set_parameter(self, name: str, source: str, after: Sequence[str] = ()) -> str:
        """Set a parameter to the expression `source`. A new one goes below the first of `after` that is set."""
        if nodes := self.expressions(name):
            attempts: Iterable[list[SpanEdit]] = [[self.spans.replace(nodes[-1], source)]]
        else:
            attempts = self.new_statements(f"{name} = {source}", [*after, "toolchain"])

        def wanted(new: Recipe) -> Any:
            return self.document.parameters | {name: value_at(new, (name,))}

        return self._verified_at((name,), attempts, self._changes_only([(name,)], wanted), f"write {name} = {source}")

    def insert(self, path: ValuePath, item: ListItem, index: int | None = None) -> str:
        """Put an item into the list or dict at `path`, at the end unless `index` is given.

        The item of a dict is written `key: value`, and its key must be new.
        """
        old = value_at(self.recipe, path) or ()
        at = len(old) if index is None else index
        attempts = (brackets.insert(place, item) for brackets, place in self._places_at(path, at, to_insert=True))

        def wanted(new: Recipe) -> Any:
            found = value_at(new, path) or ()
            key = list(found)[at] if isinstance(found, dict) and at < len(found) else at
            is_one_more = len(found) == len(old) + 1 and list(_without(found, key)) == list(old)
            return _with(self.document.parameters, path, found) if is_one_more else {}

        by_hand = f"add {' '.join(item.forms[0].split())} to {_spelled(path)}"
        return self._verified_at(path, attempts, self._changes_only([path], wanted), by_hand)

    def add_dependency(self, parameter: str, item: ListItem) -> str:
        """Put an entry at the end of `dependencies` or `builddependencies`, which is added if the recipe has none."""
        listed = value_at(self.recipe, (parameter,))
        if listed and any(isinstance(entry, list) for entry in listed):
            reason = f"{self.recipe.path}: `{parameter}` has a list for each time that the software is built"
            raise CannotEditError(reason, f"add {item.forms[0]} to each of them")
        if listed is not None:
            return self.insert((parameter,), item)
        after = ["builddependencies", "checksums", "patches", "sources", "toolchain"]
        attempts = self.new_statements(f"\n{parameter} = []", after)
        expected = self._changes_only([(parameter,)], lambda _: self.document.parameters | {parameter: []})
        text = self._verified_at((parameter,), attempts, expected, f"add {item.forms[0]} to `{parameter}`")
        return RecipeEditor(self.reading(text), self.vocabulary).insert((parameter,), item)

    def add_or_move_dependency(self, parameter: str, software: str, item: ListItem) -> str:
        """As `add_dependency`. If the software is a build dependency already, that entry moves, as it is written."""
        for at, listed in enumerate(value_at(self.recipe, ("builddependencies",)) or ()):
            if parameter == "dependencies" and isinstance(listed, tuple) and listed[:1] == (software,):
                text = self.add_dependency(parameter, item._replace(forms=[self.source_of(("builddependencies", at))]))
                return RecipeEditor(self.reading(text), self.vocabulary).remove(("builddependencies", at))
        return self.add_dependency(parameter, item)

    def extend_text(self, name: str, text: str, comment: str, after: Sequence[str] = ()) -> str:
        """Add to the end of a parameter that is a string, in a statement of its own with a comment above it."""
        old = value_at(self.recipe, (name,))
        text = text if old is not None else text.lstrip()
        statement = f"# {comment}\n{name} {'=' if old is None else '+='} {text!r}"
        places = (
            self.new_statements(f"\n{statement}", [*after, "toolchain"])
            if old is None
            else self.new_statements(statement, [name])
        )
        value = (old or "") + text if isinstance(old, str | None) else None
        expected = self._changes_only([(name,)], lambda _: self.document.parameters | {name: value})
        return self._verified_at((name,), places, expected, f"add {text.strip()} to `{name}`")

    def comment_on(self, name: str, comment: str) -> str:
        """Put a comment above the statement that sets a parameter."""
        starts = (self.spans.of(statement)[0] for statement in reversed(self._statements(name)))
        attempts = ([SpanEdit(at, at, f"# {comment}\n{self.spans.before(at)}")] for at in starts)
        expected = self._changes_only([], lambda _: self.document.parameters)
        return self._verified_at((name,), attempts, expected, f"say in a comment: {comment}")

    def source_of(self, path: ValuePath) -> str:
        """An item of a list as it is written, in the form that `ListItem` takes."""
        if (node := self.node_at(path)) is None:
            raise CannotEditError(f"{self.recipe.path}: {_spelled(path)} is computed", "move it by hand")
        start, end = self.spans.of(node)
        first, *rest = self.spans.text(start, end).splitlines()
        return "\n".join([first, *(line.removeprefix(self.spans.indent(start)) for line in rest)])

    def remove(self, path: ValuePath) -> str:
        """Remove a parameter, or an item of a list or dict."""
        outer, key = path[:-1], path[-1]
        container = value_at(self.recipe, outer)
        attempts: Iterable[list[SpanEdit]]
        if outer:
            at = list(container).index(key) if isinstance(container, dict) else key
            attempts = (brackets.remove(place) for brackets, place in self._places_at(outer, at, to_insert=False))
        else:
            attempts = [[self.spans.remove_statement(statement) for statement in self._statements(key)]]
        wanted = _with(self.document.parameters, outer, _without(container, key))
        expected = self._changes_only([path], lambda _: wanted)
        return self._verified_at(path, attempts, expected, f"remove {_spelled(path)}")

    def move_up(self, parameter: str, index: int, before: int) -> str:
        """Put an item of a list above an earlier one. If it has lines of its own, its comments go with it."""
        path, items = (parameter,), list(value_at(self.recipe, (parameter,)))
        places = (self._places_at(path, at, to_insert=False) for at in (index, before))
        moves = (one.move_up(at, other.written(top)) for (one, at), (other, top) in itertools.product(*places))
        items.insert(before, items.pop(index))
        is_moved = self._changes_only([path], lambda _: self.document.parameters | {parameter: items})

        def expected(old: Recipe, new: Recipe) -> bool:
            """No architecture may gain or lose an item, as it would if that entered or left an `if`."""
            was, now = (sorted(map(repr, value_at(recipe, path) or ())) for recipe in (old, new))
            return was == now and is_moved(old, new)

        with contextlib.suppress(CannotEditError):
            return self._verified_at(path, filter(None, moves), expected, "")
        item = ListItem([self.source_of((parameter, index))])
        text = RecipeEditor(self.reading(self.remove((parameter, index))), self.vocabulary).insert(path, item, before)
        if not self._meets(text, expected, self._by_architecture(self.recipe)):
            reason = f"{self.recipe.path}: moving an item would change `{parameter}` on another architecture"
            raise CannotEditError(reason, "move it by hand")
        return text

    def _changes_only(self, paths: Iterable[ValuePath], wanted: Callable[[Recipe], Any]) -> Expectation:
        """Here the parameters must be as wanted. On other architectures, those that were not edited must stay."""
        edited = [path[0] for path in paths]

        def expected(old: Recipe, new: Recipe) -> bool:
            if old is self.recipe:
                return parameters_in(new.document.parameters) == parameters_in(wanted(new))
            return parameters_in(new.document.parameters, *edited) == parameters_in(old.document.parameters, *edited)

        return expected

    def _verified_at(
        self, path: ValuePath, attempts: Iterable[Sequence[SpanEdit]], expected: Expectation, by_hand: str
    ) -> str:
        node = self.node_at(path)
        reason = f"{_spelled(path)} is computed or shared, so it cannot be edited with certainty"
        line = node.lineno if node else self.document.line_of_parameter(path[0])
        return self.verified(attempts, expected, reason, by_hand, line)

    # Where things are written

    def _statements(self, name: str) -> Sequence[ast.Assign | ast.AugAssign | ast.AnnAssign]:
        return self.document.evaluation.assignments.get(self.document.spelled.get(name, name), [])

    def expressions(self, parameter: str) -> list[ast.expr]:
        """What a parameter or variable is set to, or extended by, in order."""
        return [statement.value for statement in self._statements(parameter) if statement.value]

    def node_at(self, path: ValuePath) -> ast.expr | None:
        """The expression that gives a value, if one can be told."""
        if len(path) == 1:
            return next(reversed(self.expressions(path[0])), None)
        container = value_at(self.recipe, path[:-1])
        return None if container is None else self.document.node_of(container, path[-1])

    def origins(self, node: ast.expr | None) -> list[ast.expr]:
        """An expression, and then the value of each variable that it merely passes on."""
        nodes: list[ast.expr] = []
        while node is not None and node not in nodes:
            nodes.append(node)
            node = next(reversed(self.expressions(node.id)), None) if isinstance(node, ast.Name) else None
        return nodes

    def rewritten(self, node: ast.expr, value: Any) -> SpanEdit:
        """Write a value in place of an expression. A string keeps the quotes that were there."""
        text = repr(value)
        if self.spans.text(*self.spans.of(node)).startswith('"') and text == f"'{value}'" and '"' not in text:
            text = f'"{value}"'
        return self.spans.replace(node, text)

    def new_statements(self, text: str, after: Sequence[str]) -> Iterator[list[SpanEdit]]:
        """The ways to add a statement at the top level, below one that sets any of these parameters."""
        for name in after:
            for statement in reversed(self._statements(name)):
                top = next(node for node in reversed(self.document.module.body) if node.lineno <= statement.lineno)
                yield [self.spans.add_statement(top, text)]

    def brackets_of(self, expressions: Sequence[ast.expr], value: Any) -> list[Brackets]:
        """The written lists that may make up a value, the last first."""

        def terms(node: ast.expr) -> list[Any]:
            if isinstance(node, ast.BinOp):
                return terms(node.left) + terms(node.right)
            return [node] if isinstance(node, ast.List) else []

        nodes = [term for expression in expressions for term in terms(expression)]
        display = self.document.evaluation.display_of(value)
        if display and display not in nodes and self.spans.data[self.spans.of(display)[0]] in b"[({":
            nodes.insert(0, display)
        return [Brackets(self.spans, node) for node in reversed(nodes)]

    def _places_at(self, path: ValuePath, index: int, *, to_insert: bool) -> list[tuple[Brackets, int]]:
        value = value_at(self.recipe, path)
        expressions = self.expressions(path[0]) if len(path) == 1 else list(filter(None, [self.node_at(path)]))
        return item_places(self.brackets_of(expressions, value), len(value or ()), index, to_insert=to_insert)


def item_places(lists: Sequence[Brackets], total: int, index: int, *, to_insert: bool) -> list[tuple[Brackets, int]]:
    """Where item `index` of `total` may be written: counting from the front of a list, or from its back."""
    earlier, found = sum(map(len, lists)), []
    for brackets in lists:
        earlier -= len(brackets)
        guesses = dict.fromkeys([index - earlier, index - total + len(brackets), index])
        found += [(brackets, at) for at in guesses if 0 <= at < len(brackets) + to_insert]
    return found[:_MOST_TRIES]
