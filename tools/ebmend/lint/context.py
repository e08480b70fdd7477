"""The recipe that rules look at, with what they share."""

import ast
import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from ebmend.eb.info import RecipeVocabulary
from ebmend.recipe.document import RecipeDocument
from ebmend.recipe.spans import Brackets, SpanEdit, Spans

_IGNORE = re.compile(r"ebmend: *ignore(-file)?(?:\[([^\[\]\n]*)\])?(?![\w\[-])")


class LintedRecipe:
    def __init__(self, document: RecipeDocument, vocabulary: RecipeVocabulary) -> None:
        self.document = document
        self.vocabulary = vocabulary

    @cached_property
    def spans(self) -> Spans:
        return Spans(self.document.text.text)

    @cached_property
    def literals(self) -> dict[str, list[ast.Constant]]:
        """Where each string is written."""
        found: dict[str, list[ast.Constant]] = {}
        for node in ast.walk(self.document.module):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                found.setdefault(node.value, []).append(node)
        return found

    def fix(self, edits: Iterable[SpanEdit]) -> Callable[[], str]:
        return lambda: self.spans.edited(edits)

    def rewording(self, node: ast.expr | None, old: str, new: str) -> Callable[[], str] | None:
        """A fix for a string that is written out plainly, which keeps its quotes."""
        if not isinstance(node, ast.Constant) or node.lineno != node.end_lineno or not new:
            return None
        written = self.spans.text(*self.spans.of(node))
        if written.strip("'\"") != old:
            return None
        return self.fix([self.spans.replace(node, written.replace(old, new))])

    def removal(self, container: Any, index: int) -> Callable[[], str] | None:
        """A fix that takes an item out of a list that is written out."""
        display = self.document.evaluation.display_of(container)
        if not isinstance(display, ast.List) or self.document.node_of(container, index) is None:
            return None
        return lambda: self.spans.edited(Brackets(self.spans, display).remove(index))


class Ignores:
    """The `ebmend: ignore[rule, ...]` and `ebmend: ignore-file[rule, ...]` comments of a file."""

    def __init__(self, text: str) -> None:
        self._rules: dict[int, set[str]] = {}
        for number, line in enumerate(re.split(r"\r\n|\r|\n", text) if "ebmend:" in text else (), 1):
            for whole_file, names in _IGNORE.findall(line):
                self._rules.setdefault(0 if whole_file else number, set()).update(
                    names.replace(",", " ").split() or "*"
                )

    def cover(self, rule: str, line: int) -> bool:
        return any({rule, "*"} & self._rules.get(key, set()) for key in (0, line)) if self._rules else False
