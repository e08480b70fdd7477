"""A recipe file, evaluated: its parameters, and where in the text each value was written."""

import ast
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ebmend import fs
from ebmend.eb.info import RecipeVocabulary
from ebmend.recipe.evaluate import Evaluation, evaluate
from ebmend.recipe.limits import MOST_BYTES, REREADING
from ebmend.recipe.text import RecipeText


class RecipeDocument(NamedTuple):
    """The text of a recipe, its syntax tree, and the values that it sets."""

    path: Path
    text: RecipeText
    module: ast.Module
    evaluation: Evaluation
    parameters: dict[str, Any]
    """By their main names (`dependencies` for `deps`), with templates unresolved."""
    spelled: dict[str, str]
    """How the recipe spells each parameter."""

    @property
    def notes(self) -> list[str]:
        """What a command that does not lint should still say of the file."""
        return [f"{self.path}: {self.text.refusal}; save it as plain UTF-8"] if self.text.refusal else []

    def most_rereads(self, wanted: int) -> int:
        """How many edits may be tried. Each is read back, so a costly recipe gets fewer."""
        return max(3, min(wanted, REREADING // (len(self.text.text) + 4 * self.evaluation.effort + 1)))

    def line_of_parameter(self, name: str) -> int:
        """The line that first sets a parameter, or 1."""
        statements = self.evaluation.assignments.get(self.spelled.get(name, name))
        return statements[0].lineno if statements else 1

    def node_of(self, container: Any, key: Any) -> ast.expr | None:
        """The expression that gave `container[key]`, if the container was written out and not changed since."""
        _, display = self.evaluation.displays.get(id(container), (None, None))
        if display is None or id(container) in self.evaluation.changed:
            return None
        if isinstance(display, ast.Dict):
            if len(display.keys) == len(container) and None not in display.keys and key in container:
                return display.values[list(container).index(key)]
        elif not isinstance(display, ast.Set) and len(display.elts) == len(container) > key:
            return display.elts[int(key)]
        return None

    def line_of(self, container: Any, key: Any, default: int) -> int:
        """The line of `container[key]`, as well as it can be told."""
        node = self.node_of(container, key) or self.evaluation.display_of(container[key])
        return node.lineno if node else self.evaluation.lines.get(id(container[key]), default)

    def lines_of(self, items: Sequence[Any], default: int) -> list[int]:
        """The line of each item, as `line_of` gives it."""
        display = self.evaluation.display_of(items)
        is_as_written = isinstance(display, ast.List | ast.Tuple) and id(items) not in self.evaluation.changed
        if is_as_written and len(nodes := getattr(display, "elts", ())) == len(items):
            return [node.lineno for node in nodes]
        return [self.line_of(items, index, default) for index in range(len(items))]


def read_document(path: Path, vocabulary: RecipeVocabulary, data: bytes | None = None) -> RecipeDocument:
    """Evaluate the recipe at `path`, or `data` as if it were saved there."""
    text = RecipeText.decode(fs.read_bounded(path, MOST_BYTES, "recipe") if data is None else data)
    return evaluate_document(path, text, text.parse(path), vocabulary)


def evaluate_document(path: Path, text: RecipeText, module: ast.Module, vocabulary: RecipeVocabulary) -> RecipeDocument:
    """Evaluate a recipe that is parsed already."""
    evaluation = evaluate(module, vocabulary.constants, path)
    spelled = {vocabulary.parameter_aliases.get(name, name): name for name in evaluation.values}
    parameters = {name: evaluation.values[spelling] for name, spelling in spelled.items()}
    return RecipeDocument(path, text, module, evaluation, parameters, spelled)
