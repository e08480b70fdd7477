"""Flag the entries of `excluded_tests` whose test is not in the new sources."""

import contextlib
from collections.abc import Collection
from pathlib import Path

from ebmend.config import Settings
from ebmend.eb.info import RecipeVocabulary
from ebmend.errors import RecipeError
from ebmend.lint.finding import Finding
from ebmend.lint.rules import excluded_tests
from ebmend.lint.scopes import RecipeWithSources
from ebmend.recipe.model import Recipe
from ebmend.recipe.read import reread
from ebmend.recipe.spans import SpanEdit, Spans
from ebmend.series.check import SeriesResult
from ebmend.sources.obtain import FetchResult

MARK = "# TODO(port): "


def gone_tests(recipe: Recipe, source: Path, patched: Collection[str], settings: Settings) -> list[Finding]:
    """`patched` are the files that the ported patches name, and so may create."""
    series = SeriesResult((), (FetchResult(recipe.main.sources[0], source),), ())
    problems = excluded_tests.absent(RecipeWithSources(recipe, series, settings))
    return [
        problem.found_in(recipe.path)
        for problem in problems
        if problem.subject and f"test/{problem.subject.name}.py" not in patched
    ]


def flag(recipe: Recipe, findings: list[Finding], vocabulary: RecipeVocabulary) -> tuple[Recipe, list[Finding]]:
    """Put a comment above each entry. Return the recipe, and the findings with the lines that they then have."""
    moved: list[Finding] = []
    added = 0
    for finding in sorted(findings, key=lambda finding: finding.line):
        spans = Spans(recipe.document.text.text)
        lines = spans.data.splitlines(keepends=True)
        at = finding.line + added - 1
        start, line = sum(map(len, lines[:at])), lines[at].decode()
        words = "".join(c if " " <= c <= "~" else "?" for c in finding.message)
        comment = line[: len(line) - len(line.lstrip(" \t"))] + MARK + words + "\n"
        if comment.strip() not in recipe.document.text.text:
            with contextlib.suppress(RecipeError):
                flagged = reread(recipe, spans.edited([SpanEdit(start, start, comment)]), vocabulary)
                if flagged.document.parameters == recipe.document.parameters:  # the line may be inside a string
                    recipe, added = flagged, added + 1
        moved.append(finding._replace(line=finding.line + added))
    return recipe, moved
