import random
import textwrap

import pytest

from ebmend.recipe.editor import CannotEditError
from ebmend.recipe.part_editor import NewPatch, PartEditor
from ebmend.recipe.read import read_recipe, reread
from support.recipes import HEAD, write_recipe
from support.shared import public_input

A, B, NEW = "a" * 64, "b" * 64, "f" * 64
PATCH = NewPatch("new.patch", NEW)
START = len(HEAD.format(name="demo", version="1.0", easyblock="Tarball"))


def there_and_back(recipe, vocabulary, number=0, patch=PATCH, **options):
    """The text with the patch added, having checked that removing it restores the text."""
    text = PartEditor(recipe, recipe.parts[number], vocabulary).add_patch(patch, **options)
    added = reread(recipe, text, vocabulary)
    entry = next(entry for entry in added.parts[number].patches if entry.name == patch.name)
    assert PartEditor(added, added.parts[number], vocabulary).remove_patch(entry) == recipe.document.text.text
    assert all(len(line) <= 120 for line in set(text.splitlines()) - set(recipe.document.text.text.splitlines()))
    return text


@pytest.fixture
def added(tmp_path, eb_info):
    def add(body, number=0, **options):
        recipe = read_recipe(write_recipe(tmp_path, body), eb_info.vocabulary)
        return there_and_back(recipe, eb_info.vocabulary, number, **options)[START:]

    return add


def block(text):
    return textwrap.dedent(text).lstrip("\n")


def test_dict_checksums_get_a_dict_and_comments_stay_where_they_are(added):
    body = f"""
        sources = ['s.tar']  # größe
        patches = [
            'a.patch',  # why
            # 'old.patch',
        ]
        checksums = [
            {{'s.tar': '{A}'}},
            {{'a.patch': '{B}'}},
        ]
        """
    expected = block(body).replace("# why\n", "# why\n    'new.patch',\n")
    assert added(body) == expected.replace(f"{B}'}},\n", f"{B}'}},\n    {{'new.patch': '{NEW}'}},\n")


def test_bare_checksums_get_a_comment_and_a_recipe_without_patches_gets_the_list(added):
    assert added(f"sources = ['s.tar']\nchecksums = [\n    \"{A}\"  # s.tar\n]\n") == block(f"""
        sources = ['s.tar']
        patches = ["new.patch"]
        checksums = [
            "{A}",  # s.tar
            "{NEW}"  # new.patch
        ]
        """)


def test_a_long_name_is_wrapped_within_the_width(added):
    patch = NewPatch("n" * 60 + ".patch", NEW)
    assert f"    {{'{patch.name}':\n     '{NEW}'}},\n" in added(
        f"sources = ['s.tar']\nchecksums = [\n    {{'s.tar': '{A}'}},\n]", patch=patch
    )
    assert f"    # {patch.name}\n    '{NEW}',\n" in added(
        f"sources = ['s.tar']\nchecksums = [\n    '{A}',\n]", patch=patch
    )


@pytest.mark.parametrize("closing", ["]", ",]", " ]"])
def test_a_comment_after_a_list_on_one_line_stays_with_its_patch(added, closing):
    patch, comment = NewPatch("n" * 60 + ".patch", NEW), "  # " + "why " * 20 + "größe"
    text = added(f"sources = ['s.tar']\npatches = ['a.patch'{closing}{comment}\n", patch=patch)
    assert text.endswith(f"patches = ['a.patch',{comment}\n           '{patch.name}'{closing}\n")


def test_a_comment_after_checksums_on_one_line_stays_with_its_checksum(added):
    text = added(f"sources = ['s.tar']\nchecksums = ['{A}']  # s.tar\n")
    assert text.endswith(f"checksums = ['{A}',  # s.tar\n             # new.patch\n             '{NEW}']\n")


def test_the_checksum_goes_before_that_of_a_post_install_patch(added):
    text = added(
        f"sources = ['s.tar']\npostinstallpatches = ['late.patch']\nchecksums = [\n    '{A}',\n    '{B}',\n]\n"
    )
    assert text.index(A) < text.index(NEW) < text.index(B)


def test_a_patch_can_go_before_another(added):
    text = added(f"sources = ['s.tar']\npatches = ['a.patch']\nchecksums = ['{A}',\n    '{B}']\n", before="a.patch")
    assert "['new.patch', 'a.patch']" in text
    assert text.index(A) < text.index(NEW) < text.index(B)


@pytest.mark.parametrize(
    "extension",
    [
        "('e', '1')",
        f"('e', '1', {{'sources': ['e.tar'], 'checksums': ['{A}'],}})",
        f"('e', '1', {{'checksums': ['{A}']}})",
        f"('e', '1', {{\n        'checksums': ['{A}'],\n    }})",
        f"('e', '1', {{\n        'patches': ['a.patch'],\n        'checksums': ['{A}',\n            '{B}']}})",
    ],
)
def test_extensions_are_edited_however_they_are_laid_out(tmp_path, eb_info, extension):
    recipe = read_recipe(
        write_recipe(tmp_path, f"exts_list = [\n    {extension},\n    ('z', '2'),\n]\n"), eb_info.vocabulary
    )
    after = reread(recipe, there_and_back(recipe, eb_info.vocabulary, 1), eb_info.vocabulary)
    assert (after.parts[1].patches[-1].name, after.parts[2].patches) == ("new.patch", ())
    assert after.parts[1].patches[-1].checksum == (NEW if A in extension else None)


def test_lists_that_are_added_up_are_edited_where_that_is_certain(added):
    text = added(
        f"sources = ['s.tar']\nlocal_p = ['a.patch']\npatches = local_p + []\n"
        f"checksums = ['{A}']\nchecksums += ['{B}']\n"
    )
    assert "local_p = ['a.patch']\n" in text
    assert text.index(B) < text.index(NEW)


@pytest.mark.parametrize(
    ("body", "number"),
    [
        ("sources = ['s.tar']\npatches = ['%s.patch' % x for x in 'ab']", 0),
        ("local_p = ['a.patch']\nexts_list = [('e', '1', {'patches': local_p}), ('z', '1', {'patches': local_p})]", 1),
        (f"sources = ['s.tar']\nchecksums = {{'x86_64': ['{A}'], 'aarch64': ['{B}'], 'ppc64le': ['{B}']}}[ARCH]", 0),
    ],
)
def test_a_list_that_is_computed_or_shared_is_refused_with_what_to_type(added, body, number):
    with pytest.raises(CannotEditError, match="cannot be edited with certainty") as caught:
        added(body, number)
    assert "add 'new.patch' to `patches`" in caught.value.hint


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("latin-1", "\n"), ("utf-16", "\r\n")])
def test_line_endings_and_encoding_are_kept(tmp_path, eb_info, encoding, newline):
    path = write_recipe(tmp_path, f"sources = ['é.tar']; local_x = 1\nchecksums = [\n    '{A}',\n]")
    path.write_bytes(path.read_text().replace("\n", newline).encode(encoding))
    recipe = read_recipe(path, eb_info.vocabulary)
    text = there_and_back(recipe, eb_info.vocabulary)
    assert text.count(newline) == text.count("\n")
    assert recipe.document.text.encode(text, path) == text.encode(encoding)


@pytest.mark.slow
def test_any_layout_of_a_list_comes_back_byte_for_byte(tmp_path, eb_info):
    def laid_out(rng, items):
        gaps = ["", " ", "\n    ", "  # note, (with) 'signs'\n    ", "\n\n  # aside\n  "]
        items = [f"({item})" if rng.random() < 0.1 else item for item in items]
        body = "".join(rng.choice(gaps) + item + "," for item in items)
        return f"[{body[:-1] if rng.random() < 0.5 else body}{rng.choice(gaps)}]"

    for seed in range(300):
        rng = random.Random(seed)
        names = [f"p{number}.patch" for number in range(rng.randrange(1, 4))]
        sums = [rng.choice([f"{{'{name}': 'x'}}", "'x'", "None"]) for name in ["s.tar", *names]]
        body = f"sources = ['s.tar']\npatches = {laid_out(rng, map(repr, names))}\nchecksums = {laid_out(rng, sums)}\n"
        recipe = read_recipe(write_recipe(tmp_path, body), eb_info.vocabulary)
        text = there_and_back(recipe, eb_info.vocabulary, before=rng.choice([None, *names[1:]]))
        assert NEW in text, body
        for entry in recipe.main.patches:
            without = PartEditor(recipe, recipe.main, eb_info.vocabulary).remove_patch(entry)
            assert [e.name for e in reread(recipe, without, eb_info.vocabulary).main.patches] == [
                n for n in names if n != entry.name
            ]


@pytest.mark.slow
def test_public_recipes_come_back_byte_for_byte(eb_info):
    root = public_input("recipes")
    paths = [*sorted(root.glob("*/*/*.eb"))[::60], *root.glob("p/PyTorch/*2.6.0*.eb")]
    recipes = [recipe for path in paths if (recipe := read_recipe(path, eb_info.vocabulary)).main.sources]
    edited = 0
    for recipe in recipes:
        try:
            edited += PATCH.name in there_and_back(recipe, eb_info.vocabulary)
        except CannotEditError:
            continue
    assert edited > 0.95 * len(recipes)
