"""Renaming and reordering the patches of a recipe, however its lists are written."""

from dataclasses import replace

import pytest

from ebmend.recipe.editor import CannotEditError
from ebmend.recipe.part_editor import PartEditor
from ebmend.recipe.read import read_recipe
from support.recipes import HEAD, write

A, B, NEW = "a" * 64, "b" * 64, "c" * 64
START = HEAD.format(name="demo", version="1.0", easyblock="Tarball") + "sources = ['s.tar']\n"


@pytest.fixture
def editor(tmp_path, eb_info):
    def of(body, newline="\n"):
        recipe = read_recipe(write(tmp_path / "demo-1.0.eb", (START + body).replace("\n", newline)), eb_info.vocabulary)
        return PartEditor(recipe, recipe.main, eb_info.vocabulary)

    return of


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "layout",
    [
        "patches = [{0}, {1}]\nchecksums = [None, '{2}', '{3}']\n",
        "patches = [{0}]\npatches += [{1}]\nchecksums = [None, '{2}'] + ['{3}']\n",
        "patches = [\n    # on {0}\n    {0},  # {2}\n    # on {1}\n    {1}  # {3}\n]\n",
        "patches = [{0}, {1}]\nif ARCH == 'riscv64':\n    patches += ['r.patch']\n",
    ],
)
def test_two_patches_change_places_with_their_checksums_and_comments(editor, layout, newline):
    edit = editor(layout.format("'a.patch'", "('b.patch', 1)", A, B), newline)
    expected = START + layout.format("('b.patch', 1)", "'a.patch'", B, A)
    assert edit.reorder(edit.part.patches[::-1]) == expected.replace("\n", newline)


@pytest.mark.parametrize(
    "body",
    ["patches = [x + '.patch' for x in 'ab']\n", f"patches = ['a.patch', 'b.patch']\nchecksums = [None, '{A}']\n"],
)
def test_an_order_that_cannot_be_written_with_certainty_is_refused(editor, body):
    edit = editor(body)
    with pytest.raises(CannotEditError) as caught:
        edit.reorder(edit.part.patches[::-1])
    assert "b.patch, a.patch" in caught.value.hint


def test_a_new_name_reaches_the_comment_which_moves_up_if_the_line_gets_too_long(editor):
    edit, name = (
        editor(f"patches = ['a.patch']\nchecksums = [\n    None,\n    '{A}',  # a.patch\n]\n"),
        "n" * 50 + ".patch",
    )
    [entry] = edit.part.patches
    expected = f"patches = ['{name}']\nchecksums = [\n    None,\n    # {name}\n    '{NEW}',\n]\n"
    assert edit.replace_patch(entry, replace(entry, name=name), NEW) == START + expected


def test_a_level_is_added_to_the_name_as_it_is_written_and_an_md5_gives_way(editor):
    edit = editor(f"patches = [('%(name)s.patch', 'sub')]\nchecksums = [None, '{A[:32]}']\n")
    [entry] = edit.part.patches
    expected = (
        f"patches = [{{'name': '%(name)s.patch', 'level': 1, 'sourcepath': 'sub'}}]\nchecksums = [None, '{NEW}']\n"
    )
    assert edit.replace_patch(entry, replace(entry, level=1), NEW) == START + expected
