"""Adding a patch and removing it again, in recipes of random layout. Python itself judges the result."""

import io
import random
import re
import tokenize
from pathlib import Path

import pytest

from ebmend.recipe.part_editor import NewPatch, PartEditor
from ebmend.recipe.read import read_recipe, reread
from support.layouts import random_recipe

NEW = "f" * 64


def lists_of(text):
    names = {"SYSTEM": {}}
    exec(text, names)
    options = [*names["exts_list"][0], {}][2] if "exts_list" in names else names
    return options.get("patches", []), options.get("checksums", [])


def comments(text):
    tokens = tokenize.generate_tokens(io.StringIO(text, newline=None).readline)
    return [token.string for token in tokens if token.type == tokenize.COMMENT]


def there_and_back(chance, vocabulary):
    """The recipe, with the patch, and without it again."""
    text, number = random_recipe(chance)
    recipe = read_recipe(Path("demo-1.0.eb"), vocabulary, text.encode())
    names = [entry.name for entry in recipe.parts[number].patches]
    at, name = chance.randint(0, len(names)), "new" + "w" * chance.choice([0, 50]) + ".patch"
    added = PartEditor(recipe, recipe.parts[number], vocabulary).add_patch(NewPatch(name, NEW), [*names, None][at])

    patches, sums = lists_of(text)
    new_patches, new_sums = lists_of(added)
    assert new_patches == [*patches[:at], name, *patches[at:]]
    assert new_sums in [sums and [*sums[: at + 1], new, *sums[at + 1 :]] for new in (NEW, {name: NEW})]
    assert [comment for comment in comments(added) if comment != f"# {name}"] == comments(text)

    recipe = reread(recipe, added, vocabulary)
    part = recipe.parts[number]
    return text, added, PartEditor(recipe, part, vocabulary).remove_patch(part.patches[at])


@pytest.mark.slow
def test_removing_an_added_patch_restores_the_bytes(eb_info):
    for seed in range(400):
        text, added, back = there_and_back(random.Random(seed), eb_info.vocabulary)
        # How an empty list or dict was laid out cannot be told once it has been filled.
        was_empty = re.search(r"\[\s+\]|\[\s*#[^\n]*(\s|#.*)*\]|\{(\s|#.*)*\}", text)
        assert back == text or (was_empty and comments(back) == comments(text)), added
