"""Find the `sed` commands of a part that change nothing in its new sources, and drop those on setup files."""

import ast
import contextlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ebmend.eb.info import RecipeVocabulary
from ebmend.recipe.editor import CannotEditError, RecipeEditor, ValuePath
from ebmend.recipe.extension_list import index_of
from ebmend.recipe.model import Recipe
from ebmend.recipe.part_editor import PartEditor
from ebmend.recipe.spans import SpanEdit
from ebmend.requirements.commands import (
    BEFORE_INSTALL,
    SedCommand,
    commands_on_setup_files,
    compiled_parts,
    may_make_files,
    plain_seds,
)
from ebmend.requirements.reading import NeedReader, language_of
from ebmend.series.check import SeriesChecker
from ebmend.sources.obtain import Fetcher
from ebmend.wording import some_of

_SETUP_FILE = re.compile(r"setup\.(py|cfg)|pyproject\.toml|requirements[\w./-]*\.(txt|in)")


def without_idle_seds(
    fetcher: Fetcher, number: int, vocabulary: RecipeVocabulary, source: Path | None = None
) -> tuple[Recipe, list[str]]:
    """The fetcher's recipe without the idle `sed` commands on the setup files of part `number`, and notes on them.

    If the fault that such a `sed` fixed is still there, `check` finds it. An idle `sed` on another file is kept.
    """
    recipe, notes = fetcher.finder.recipe, []
    name, idle = recipe.parts[number].name or recipe.name, _idle_seds(fetcher, number, source)
    for option in BEFORE_INSTALL:
        seds = [sed for sed in idle if sed.option == option]
        dropped = [sed for sed in seds if all(map(_SETUP_FILE.fullmatch, sed.files))]
        if edited := dropped and _without(PartEditor(recipe, recipe.parts[number], vocabulary), option, dropped):
            recipe = edited
        for sed in seds:
            outcome = "so it is dropped" if edited and sed in dropped else "so adapt it or drop it"
            notes.append(f"`{sed.text:.200}` in `{option}` of {name} matches nothing in the new sources, {outcome}")
    if commands := some_of([f"`{option}`" for option in commands_on_setup_files(recipe.parts[number].options)]):
        notes.append(f"{commands} of {name} edits setup files; see that this is still needed")
    return recipe, notes


def newly_idle_seds(old: SeriesChecker, new: SeriesChecker) -> Iterator[str]:
    """A note for each `sed` of a compiled part that changed the old sources, and changes nothing in the new ones.

    Without the old sources, only a `sed` that precedes all other commands, and has no template left, gets one.
    """
    from ebmend.requirements.build_files import seds_by_effect
    from ebmend.requirements.build_plan import as_written

    before = {part.name: part for part in compiled_parts(old.recipe)}
    for part in compiled_parts(new.recipe):
        if (was := before.get(part.name)) is None or was.version == part.version:
            continue
        idle = [sed for sed, has_effect in seds_by_effect(new, part).items() if not has_effect]
        effects = seds_by_effect(old, was) if idle else {}
        had_effect = {(sed.option, sed.span[0]): has_effect for sed, has_effect in effects.items()}
        for sed in idle:
            if had_effect.get((sed.option, sed.span[0]), sed.is_fatal and "%(" not in sed.text):
                said = f"`{as_written(sed.text):.200}` in `{sed.option}` of {part.name or new.recipe.name}"
                yield f"{said} matches nothing in the new sources, so adapt it or drop it"


def _idle_seds(fetcher: Fetcher, number: int, source: Path | None) -> list[SedCommand]:
    """None are known where another command, or another source, may make the files that they edit."""
    recipe = fetcher.finder.recipe
    part = recipe.parts[number]
    by_option = plain_seds(part, recipe)
    seds = [sed for listed in by_option.values() for sed in listed]
    if not seds or may_make_files(part, recipe) or language_of(part, recipe) != "Python":
        return []
    if source and part is not next(other for other in recipe.parts if other.sources):
        return []  # a stand-in is taken for the recipe's first source
    reader = NeedReader(fetcher, source, "3", "")

    def idle_among(tried: Sequence[SedCommand]) -> list[SedCommand]:
        return outcome.idle if (outcome := reader.try_seds(part, tried)) else []

    # eb may not run an earlier option, so a `sed` must change nothing both after the others and without them.
    idle = idle_among(seds)
    for listed in by_option.values():
        if listed != seds and any(sed in idle for sed in listed):
            needed = set(listed) - set(idle_among(listed))
            idle = [sed for sed in idle if sed not in needed]
    return idle


def _without(editor: PartEditor, option: str, seds: Sequence[SedCommand]) -> Recipe | None:
    """The recipe without these commands. None unless the option is one plain string that only this part uses."""
    part, nodes = editor.part, editor.own_expressions(option)
    if len(nodes) != 1 or not isinstance(nodes[0], ast.Constant) or part.kind == "component":
        return None
    if part.kind == "main" and any(option not in other.options for other in editor.recipe.parts):
        return None  # the extensions and components inherit it
    path: ValuePath = (option,)
    if part.kind == "extension":
        path = ("exts_list", index_of(part, editor.recipe), 2, option)
    rest = part.options[option]
    for sed in reversed(seds):
        rest = rest[: sed.span[0]] + rest[sed.span[1] :]
    with contextlib.suppress(CannotEditError):
        if rest.strip():
            return editor.reading(editor.set_values({path: rest}))
        # Without an option of its own, an extension would get the recipe's.
        defaults = editor.recipe.main.options.get("exts_default_options") or ()
        if part.kind == "main" or not (option in editor.recipe.main.options or option in defaults):
            plain = RecipeEditor(editor.reading(_without_comment(editor, nodes[0])), editor.vocabulary)
            return plain.reading(plain.remove(path))
    return None


def _without_comment(editor: RecipeEditor, node: ast.expr) -> str:
    """Take out the lines of comment right above an option, as they explain it."""
    spans = editor.spans
    top = end = spans.line_start(spans.of(node)[0])
    is_alone = re.fullmatch(r"""\s*["']?\w+["']? *[:=] *""", spans.before(spans.of(node)[0]))
    while is_alone and top and spans.before(spans.previous_line_end(top)).lstrip().startswith("#"):
        top = spans.line_start(spans.previous_line_end(top))

    def is_same(old: Recipe, new: Recipe) -> bool:
        return old.document.parameters == new.document.parameters

    return editor.verified([[SpanEdit(top, end, "")], []], is_same, "it cannot be edited", "remove it")
