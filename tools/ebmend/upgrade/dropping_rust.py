"""Take out of a new recipe what only served the packages in Rust that it has lost."""

import re
from collections.abc import Sequence

from ebmend.errors import EbmendError
from ebmend.recipe.editor import RecipeEditor, parameters_in
from ebmend.recipe.model import Part, Recipe
from ebmend.recipe.read import reread
from ebmend.requirements.bundling import without_blank_runs
from ebmend.requirements.crates import RUST_BUILDERS, has_crates, require_unpatched_crates, with_locked_crates
from ebmend.requirements.unmet import RequirementChecker
from ebmend.upgrade.dropping import Dropped

_ON_RUST = re.compile(r"(?<![a-z])(rust|cargo|maturin)|EBROOTRUST|^(offline|lto|enable_tests)\b", re.I)
"""A use of Rust, or a parameter that only a Cargo easyblock takes."""
_NO_USES = ("easyblock", "description", "homepage", "builddependencies", "crates", "checksums")


def without_lost_rust(
    before: RequirementChecker, after: RequirementChecker, notes: list[str]
) -> tuple[Recipe, Sequence[Dropped]]:
    """`after` is `before` with fewer extensions. What changes beside the dependencies goes into `notes`."""
    recipe, vocabulary = after.recipe, after.collection.eb_info.vocabulary
    left = {part.name for part in recipe.parts}
    if not any(_may_use_rust(before, part) for part in before.packages if part.name not in left):
        return recipe, []
    try:
        if has_crates(recipe):
            require_unpatched_crates(after.fetcher)
        if not any(_may_use_rust(after, part) for part in after.packages):
            return _without_rust(RecipeEditor(recipe, vocabulary), notes)
        if has_crates(recipe):
            recipe = reread(recipe, with_locked_crates(recipe, after.fetcher, vocabulary, {}), vocabulary)
    except EbmendError as error:
        notes.append(f"{recipe.path.name} may keep Rust or crates that only a dropped package needed: {error.message}")
    return recipe, []


def _may_use_rust(checker: RequirementChecker, part: Part) -> bool:
    outline = checker.reader.outline(part)
    if not outline or any(need.key in RUST_BUILDERS for need in checker.needs_of(part) or ()):
        return True
    return any(path.rpartition("/")[2] == "Cargo.toml" for path in outline.files)


def _without_rust(editor: RecipeEditor, notes: list[str]) -> tuple[Recipe, list[Dropped]]:
    recipe, main = editor.recipe, editor.recipe.main
    for name, value in parameters_in(recipe.document.parameters, *_NO_USES).items():
        if _ON_RUST.search(f"{name} {value}"):
            raise EbmendError(f"`{name}` may need them")
    is_cargo, dropped = main.easyblock.name == "CargoPythonBundle", list[Dropped]()
    if (has_crates(recipe) and not is_cargo) or (is_cargo and len(main.files) != len(main.listed("crates"))):
        raise EbmendError("it has more than extensions and crates")

    def edited(text: str) -> RecipeEditor:
        return RecipeEditor(editor.reading(text), editor.vocabulary)

    for at, entry in enumerate(main.listed("builddependencies")):
        if isinstance(entry, tuple) and entry[:1] == ("Rust",) and not dropped:
            editor = edited(editor.remove(("builddependencies", at)))
            dropped.append(Dropped("Rust", str(entry[1]), "no package is built from Rust any more"))
    if is_cargo:
        for name in (name for name in ("crates", "checksums") if name in recipe.document.parameters):
            editor = edited(editor.remove((name,)))
        editor = edited(editor.set_values({("easyblock",): "PythonBundle"}))
        notes.append(f"{recipe.path.name} becomes a PythonBundle with no `crates`, as no package is in Rust now")
        return without_blank_runs(editor, editor.document.text.text), dropped
    return editor.recipe, dropped
