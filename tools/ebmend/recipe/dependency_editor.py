"""Change a recipe's toolchain, suffix and dependencies, where they are written or in the variables that hold them."""

import ast
import contextlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from ebmend.eb.info import RecipeVocabulary
from ebmend.recipe.editor import CannotEditError, RecipeEditor
from ebmend.recipe.model import Dependency, Recipe, Toolchain
from ebmend.recipe.spans import Brackets, SpanEdit

_PROTECTED = ("name", "version", "sources", "patches", "checksums", "exts_list", "components")
"""A variable that also goes into one of these is left alone, and the new value is written in place of its name."""
_KEYS = ("name", "version", "versionsuffix", "toolchain")


class _Field(NamedTuple):
    """One text of a recipe that is to change."""

    wanted: str
    read: Callable[[Recipe], str]
    """Its value, with templates resolved."""
    node: Callable[[RecipeEditor], ast.expr | None]
    by_hand: str


class DependencyEditor:
    """Edits `recipe` step by step. What is computed is not edited, and `by_hand` says what to type instead."""

    def __init__(self, recipe: Recipe, vocabulary: RecipeVocabulary) -> None:
        self.recipe = recipe
        self.vocabulary = vocabulary
        self.by_hand: list[tuple[int, str]] = []
        """The line, and what to type there."""

    def move(self, toolchain: Toolchain, suffix: str, dependencies: Sequence[Dependency | None]) -> None:
        """Give the recipe these. `dependencies` has an item for each of its own, and None for one that is to go."""
        fields = [self._toolchain_field(toolchain, key) for key in (0, 1)]
        suffixes = [
            _Field(suffix, lambda r: r.version_suffix, _parameter("versionsuffix"), f"set versionsuffix to {suffix!r}")
        ]
        for at, (old, new) in enumerate(zip(self.recipe.dependencies, dependencies, strict=True)):
            if new:
                fields += (_dependency_field(at, old, new, key) for key in (0, 1))
                suffixes.append(_dependency_field(at, old, new, 2))
                if old.toolchain and new.toolchain:
                    suffixes.append(_own_toolchain_field(at, new.name, new.toolchain))
        # Suffixes and versions such as %(pyver)s mostly follow by themselves, so they come last.
        editor = RecipeEditor(self.recipe, self.vocabulary)
        changing = [field for field in fields if field.read(self.recipe) != field.wanted]
        following = [field for field in changing if _has_template(editor.origins(field.node(editor)))]
        for group in ([field for field in changing if field not in following], following, suffixes[:1], suffixes[1:]):
            self._set(group)
        if self.recipe.toolchain != toolchain:
            line = self.recipe.document.line_of_parameter("toolchain")
            message = f"{self.recipe.path}:{line}: the toolchain is computed, so it cannot be edited with certainty"
            raise CannotEditError(message, "move a copy that has toolchain = {'name': '...', 'version': '...'}")
        for at in reversed([at for at, new in enumerate(dependencies) if new is None]):
            self._remove(at)

    def set_version(self, at: int, version: str) -> None:
        """Give the dependency at this position of `recipe.dependencies` another version."""
        old = self.recipe.dependencies[at]
        self._set([_dependency_field(at, old, old._replace(version=version), 1)])

    def _toolchain_field(self, toolchain: Toolchain, key: int) -> _Field:
        name = ("name", "version")[key]
        by_hand = f"set the toolchain's {name} to {toolchain[key]!r}"
        return _Field(toolchain[key], lambda r: r.toolchain[key], lambda e: e.node_at(("toolchain", name)), by_hand)

    def _set(self, fields: Iterable[_Field]) -> None:
        """All at once if that works, since each try reads the recipe again. Else one by one."""
        fields = [field for field in fields if field.read(self.recipe) != field.wanted]
        if len(fields) > 1:
            editor = RecipeEditor(self.recipe, self.vocabulary)
            first = [self._edits(editor, field)[:1] for field in fields]
            if all(first) and self._try(editor, [sorted({edits[0] for edits in first})], fields):
                return
        done: list[_Field] = []
        for field in fields:
            editor = RecipeEditor(self.recipe, self.vocabulary)
            attempts = [[edit] for edit in self._edits(editor, field)]
            if field.read(self.recipe) == field.wanted or self._try(editor, attempts, [*done, field]):
                done.append(field)
            else:
                node = field.node(editor)
                self.by_hand.append((node.lineno if node else 1, field.by_hand))

    def _edits(self, editor: RecipeEditor, field: _Field) -> list[SpanEdit]:
        """In the variable that holds the value, and else in place of that variable's name."""
        nodes = editor.origins(field.node(editor))
        last = nodes[-1] if nodes else None
        edits = []
        if isinstance(last, ast.Constant) and isinstance(last.value, str):
            edits.append(editor.rewritten(last, _keeping_templates(last.value, field.read(self.recipe), field.wanted)))
            edits += (editor.rewritten(node, field.wanted) for node in nodes[:1] if isinstance(node, ast.Name))
        elif not field.wanted and isinstance(last, ast.BinOp | ast.JoinedStr):  # a computed suffix that is to go
            edits.append(editor.rewritten(nodes[0], ""))
        return edits

    def _try(self, editor: RecipeEditor, attempts: Sequence[Sequence[SpanEdit]], fields: Sequence[_Field]) -> bool:
        def expected(old: Recipe, new: Recipe) -> bool:
            if any(old.document.parameters.get(name) != new.document.parameters.get(name) for name in _PROTECTED):
                return False
            is_here = old is self.recipe
            return len(old.dependencies) == len(new.dependencies) and all(
                f.read(new) == f.wanted for f in fields if is_here
            )

        with contextlib.suppress(CannotEditError):
            self.recipe = editor.reading(editor.verified(attempts, expected, "", ""))
            return True
        return False

    def _remove(self, at: int) -> None:
        editor, gone = RecipeEditor(self.recipe, self.vocabulary), self.recipe.dependencies[at]
        entry = _entry(editor, at)[1]
        lists = [node for _, node in editor.document.evaluation.displays.values() if not isinstance(node, ast.Dict)]
        attempts = [
            Brackets(editor.spans, node).remove(node.elts.index(entry))
            for node in lists
            if entry and entry in node.elts
        ]
        kept = [other[:5] for other in self.recipe.dependencies if other is not gone]

        def expected(old: Recipe, new: Recipe) -> bool:
            return old is not self.recipe or [other[:5] for other in new.dependencies] == kept

        try:
            self.recipe = editor.reading(editor.verified(attempts, expected, "", ""))
        except CannotEditError:
            self.by_hand.append((gone.line, f"remove {gone.name} from `{gone.parameter}`"))


def _has_template(nodes: Sequence[ast.expr]) -> bool:
    return any(isinstance(node, ast.Constant) and "%(" in str(node.value) for node in nodes)


def _keeping_templates(written: str, old: str, new: str) -> str:
    """`-CUDA-%(cudaver)s-R-4.4` keeps its template where only what follows it changes."""
    if "%(" in written:
        head, tail = written[: written.rindex(")s") + 2], written[written.rindex(")s") + 2 :]
        if new.startswith(start := old.removesuffix(tail)):
            return head + new[len(start) :]
    return new


def _parameter(name: str) -> Callable[[RecipeEditor], ast.expr | None]:
    return lambda editor: editor.node_at((name,))


def _entry(editor: RecipeEditor, at: int) -> tuple[Any, ast.expr | None]:
    """The tuple or dict that lists a dependency, and its node."""
    span = editor.recipe.dependencies[at].span
    for value, node in editor.document.evaluation.displays.values():
        if (node.lineno, node.col_offset, node.end_lineno, node.end_col_offset) == span:
            return value, node
    return None, None


def _field_of(editor: RecipeEditor, at: int, key: int) -> tuple[Any, ast.expr | None]:
    """One of a dependency's four fields as it is written, and its node."""
    item, entry = _entry(editor, at)
    index: Any = _KEYS[key] if isinstance(item, dict) else key
    node = editor.document.node_of(item, index) if entry else None
    return (item[index], node) if node else (None, entry)


def _dependency_field(at: int, old: Dependency, new: Dependency, key: int) -> _Field:
    def node(editor: RecipeEditor) -> ast.expr | None:
        value, found = _field_of(editor, at, key)
        if isinstance(value, dict):  # a version for each architecture
            names = [name for name in value if value[name] == editor.recipe.dependencies[at].version]
            return editor.document.node_of(value, names[0]) if names else found
        return found

    wanted = str(new[key])
    by_hand = f"set the {_KEYS[key]} of {old.name} to {wanted!r}"
    return _Field(wanted, lambda recipe: str(recipe.dependencies[at][key]), node, by_hand)


def _own_toolchain_field(at: int, name: str, toolchain: Toolchain) -> _Field:
    def node(editor: RecipeEditor) -> ast.expr | None:
        value, found = _field_of(editor, at, 3)
        return editor.document.node_of(value, "version" if isinstance(value, dict) else 1) or found

    def read(recipe: Recipe) -> str:
        own = recipe.dependencies[at].toolchain
        return own.version if own else ""

    return _Field(toolchain.version, read, node, f"set the toolchain of {name} to {tuple(toolchain)}")
