"""The operations that work on any parameter."""

import pytest

from ebmend.recipe.editor import CannotEditError, RecipeEditor
from ebmend.recipe.read import read_recipe
from ebmend.recipe.spans import ListItem
from support.recipes import HEAD, write

START = HEAD.format(name="demo", version="1.0", easyblock="Tarball")
SHARED = "local_v = \"1\"  # why\ndeps = [('A', local_v), ('B', local_v)]\n"
A, B = ("dependencies", 0, 1), ("dependencies", 1, 1)


@pytest.fixture
def editor(tmp_path, eb_info):
    def of(body, newline="\n"):
        path = write(tmp_path / "demo-1.0.eb", (START + body).replace("\n", newline))
        return RecipeEditor(read_recipe(path, eb_info.vocabulary), eb_info.vocabulary)

    return of


def test_a_variable_is_changed_if_all_its_users_are(editor):
    assert editor(SHARED).set_values({A: "2", B: "2"}) == START + SHARED.replace('"1"', '"2"')
    assert editor(SHARED).set_values({A: "2"}, for_all_users=True) == START + SHARED.replace('"1"', '"2"')


def test_one_user_of_a_variable_gets_its_own_value(editor):
    assert editor(SHARED).set_values({B: "2"}) == START + SHARED.replace("'B', local_v", "'B', '2'")


def test_a_computed_value_is_refused_with_what_to_type(editor):
    with pytest.raises(CannotEditError, match=r"demo-1.0.eb:\d+: .* is computed") as caught:
        editor("dependencies = [('A', '.'.join('12'))]\n").set_values({A: "2"})
    assert caught.value.hint == "set `dependencies[0][1]` to '2'"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("body", "path", "item", "key"),
    [
        ("dependencies = [\n    ('A', '1'),  # a\n]\n", ("dependencies",), "('B', '2', '', SYSTEM)", 1),
        ("deps = [('A', '1')]\nif ARCH == 'other':\n    deps += [('C', '1')]\n", ("dependencies",), "('B', '2')", 1),
        ("exts_list = [('a', '1', {'x': 1})]\n", ("exts_list", 0, 2), "'y': True", "y"),
        ("exts_list = [\n    ('a', '1'),\n]\n", ("exts_list",), "('b', '2', {\n    'x': 1,\n})", 1),
    ],
)
def test_an_item_goes_in_and_comes_out_again(editor, newline, body, path, item, key):
    first = editor(body, newline)
    text = first.insert(path, ListItem([item]))
    assert item.split("\n")[0] in text
    assert RecipeEditor(first.reading(text), first.vocabulary).remove((*path, key)) == first.document.text.text


def test_a_list_that_two_parameters_share_is_not_edited(editor):
    with pytest.raises(CannotEditError):
        editor("dependencies = builddependencies = [('A', '1')]\n").insert(("dependencies",), ListItem(["('B', '2')"]))


def test_a_parameter_is_added_replaced_and_removed(editor):
    assert editor("a = 1\nb = 2\n").set_parameter("c", "3", after=["a"]) == START + "a = 1\nc = 3\nb = 2\n"
    assert editor("a = 1  # why\n").set_parameter("a", "SYSTEM") == START + "a = SYSTEM  # why\n"
    assert editor("a = 1\nb = 2\n").remove(("a",)) == START + "b = 2\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("comma", [",", ""])
def test_an_item_moves_up_with_its_comments(editor, newline, comma):
    first, second = "    # about a\n    'a',  # beside a\n", "    'b',\n"
    last = "    # about c\n    ('c', '1', {{\n        'x': 1,  # inside\n    }}){}  # beside c\n"
    text = editor(f"exts_list = [\n{first}{second}{last.format(comma)}]\n", newline).move_up("exts_list", 2, 0)
    assert text == f"{START}exts_list = [\n{last.format(',')}{first}{second}]\n".replace("\n", newline)


def test_an_item_that_shares_its_line_or_is_in_another_statement_moves_too(editor):
    assert editor("exts_list = ['a', 'b', 'c']\n").move_up("exts_list", 2, 1) == START + "exts_list = ['a', 'c', 'b']\n"
    text = editor("exts_list = [\n    'a',\n]\nexts_list += [\n    'b',\n    'c',\n]\n").move_up("exts_list", 2, 0)
    assert text == START + "exts_list = [\n    'c',\n    'a',\n]\nexts_list += [\n    'b',\n]\n"


def test_an_item_keeps_its_comments_when_it_moves_above_one_that_shares_its_line(editor):
    text = editor("exts_list = ['a',\n    # about b\n    'b',  # beside b\n]\n").move_up("exts_list", 1, 0)
    assert text == START + "exts_list = [\n    # about b\n    'b',  # beside b\n    'a',\n]\n"


@pytest.mark.parametrize(
    "text",
    [
        "exts_list = []\nif ARCH == HERE:\n    exts_list += [\n        'a',\n    ]\nexts_list += [\n    'b',\n]\n",
        "exts_list = ['a']\nif ARCH == HERE:\n    exts_list += ['b']\n",
    ],
)
def test_a_move_neither_adds_nor_drops_an_item_on_another_architecture(editor, eb_info, text):
    with pytest.raises(CannotEditError):
        editor(text.replace("HERE", repr(eb_info.vocabulary.constants["ARCH"]))).move_up("exts_list", 1, 0)
