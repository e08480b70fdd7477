import codecs
import hashlib
import zlib

import pytest

from ebmend.errors import EbmendError, RecipeError
from ebmend.recipe import checksums
from ebmend.recipe.read import read_recipe
from support.recipes import write, write_recipe

A, B, C, D = (letter * 64 for letter in "abcd")


@pytest.fixture
def read(tmp_path, eb_info):
    return lambda body, **head: read_recipe(write_recipe(tmp_path, body, **head), eb_info.vocabulary)


def test_templates_come_from_the_recipe_and_its_dependencies(read):
    recipe = read(
        """
        versionsuffix = '-CUDA-%(cudaver)s'
        deps = [('CUDA', '12.6.0', '', SYSTEM), ('Python', '3.12.3'), ('NCCL', '2.1', versionsuffix)]
        source_urls = [GITHUB_SOURCE]
        sources = [SOURCELOWER_TAR_GZ, '%(version_major_minor)s-py%(py_short_ver)s%(versionsuffix)s-%%(name)s-5%.zip']
        """,
        name="Demo",
        version="2.6.0",
    )
    assert (recipe.cuda, recipe.full_version) == ("12.6.0", "2.6.0-CUDA-12.6.0")
    assert [source.name for source in recipe.main.sources] == [
        "demo-2.6.0.tar.gz",
        "2.6-py3.12-CUDA-12.6.0-%(name)s-5%.zip",
    ]
    assert recipe.main.sources[0].urls[0].endswith("/demo/Demo/archive/demo-2.6.0.tar.gz")
    assert recipe.dependencies[2].suffix == "-CUDA-12.6.0"


def test_templates_that_hold_each_other_are_bounded(read):
    body = "versionprefix = '%(versionsuffix)s' * 999\nversionsuffix = '%(github_account)s' * 999\n"
    body += "github_account = 'x' * 999"
    with pytest.raises(RecipeError, match="templates expand past the limit"):
        read(body)


def test_every_form_of_patch_entry_is_read(read):
    recipe = read("""
        sources = ['s.tar.gz']
        patches = [
            'a.patch',
            ('b.patch', 2),
            ('c.patch', 'sub'),
            ('Makefile', 'src'),
            {'name': 'd.patch.gz', 'level': 0, 'sourcepath': 'x', 'opts': '-l', 'alt_location': 'Other'},
            {'name': 'e.txt', 'copy': '.'},
        ]
        post_install_patches = ['f.patch']
        """)
    entries = recipe.main.patches
    assert [(e.name, e.level, e.sourcepath, e.copy, e.line) for e in entries] == [
        ("a.patch", None, "", None, 9),
        ("b.patch", 2, "", None, 10),
        ("c.patch", None, "sub", None, 11),
        ("Makefile", None, "", "src", 12),
        ("d.patch.gz", 0, "x", None, 13),
        ("e.txt", None, "", ".", 14),
        ("f.patch", None, "", None, 16),
    ]
    assert (entries[4].opts, entries[4].alt_location, entries[6].is_post_install) == ("-l", "Other", True)


def test_checksums_run_through_sources_crates_patches_and_post_install_patches(read):
    recipe = read(
        f"""
        sources = ['s.tar.gz']
        crates = [('libc', '0.2.1')]
        postinstallpatches = ['late.patch']
        patches = ['a.patch']
        checksums = ['{A}', '{B}', '{C}', '{D}']
        """,
        easyblock="Cargo",
    )
    expected = {"s.tar.gz": A, "libc-0.2.1.tar.gz": B, "a.patch": C, "late.patch": D}
    assert {file.name: file.checksum for file in recipe.main.files} == expected


def test_extensions_and_components_have_their_own_names_defaults_and_checksums(read):
    recipe = read(
        f"""
        default_component_specs = {{'sources': [SOURCE_TAR_XZ], 'start_dir': '%(name)s-%(version)s'}}
        components = [('lib', '3', {{'patches': ['%(name)s.patch'], 'checksums': ['{A}', '{B}']}})]
        exts_list = [
            'builtin',
            ('my-ext', '2.0', {{'patches': ['%(name)s-%(version)s.patch'], 'checksums': ['{C}', '{D}']}}),
            (name, version, {{'source_tmpl': '%(name)s.zip'}}),
        ]
        """,
        easyblock="PythonBundle",
    )
    assert [(part.kind, part.name, [(f.name, f.checksum) for f in part.files]) for part in recipe.parts[1:]] == [
        ("component", "lib", [("lib-3.tar.xz", A), ("lib.patch", B)]),
        ("extension", "my-ext", [("my-ext-2.0.tar.gz", C), ("my-ext-2.0.patch", D)]),
        ("extension", "demo", [("demo.zip", None)]),
    ]
    assert recipe.parts[1].text("start_dir") == "lib-3"
    assert any(url.endswith("/m/my-ext/my_ext-2.0.tar.gz") for url in recipe.parts[2].sources[0].urls)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("version = 1.0", "`version` is 1.0"),
        ("toolchain = 'foss'", "`toolchain` is 'foss'"),
        ("patches = 'a.patch'", "not a list"),
        ("patches = [('a.patch', 1, 2)]", "not a patch entry"),
        ("patches = [{'name': 'a', 'copy': '.', 'level': 1}]", "not a patch entry"),
        ("sources = [{'file': 'a'}]", "not a source"),
        ("exts_list = [('a', 1)]", "does not belong"),
        ("patches = [", "not valid Python"),
        ("\0", "not a text file"),
    ],
)
def test_a_value_of_the_wrong_form_is_an_error_that_names_the_file(read, body, reason):
    with pytest.raises(RecipeError, match=rf"demo-1.0.eb:\d+: .*{reason}"):
        read(body)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.encode("latin-1"),
        lambda text: text.encode("utf-16"),
    ],
)
def test_a_recipe_reads_the_same_however_it_was_saved(tmp_path, eb_info, save):
    text = write_recipe(tmp_path, "# Zoë\npatches = ['café.patch']\n").read_text()
    recipe = read_recipe(write(tmp_path / "my recipes" / "demo-1.0.eb", save(text)), eb_info.vocabulary)
    assert [(entry.name, entry.line) for entry in recipe.main.patches] == [("café.patch", 8)]


def test_a_file_past_the_size_limit_is_refused(tmp_path, eb_info):
    with pytest.raises(EbmendError, match="larger than 2 MiB"):
        read_recipe(write(tmp_path / "big.eb", b"#" * (5 << 20)), eb_info.vocabulary)


SHA, MD5 = hashlib.sha256(b"data").hexdigest(), hashlib.md5(b"data").hexdigest()


@pytest.mark.parametrize(
    ("checksum", "holds"),
    [
        (None, True),
        (SHA, True),
        (MD5, True),
        (A, False),
        (("size", 4), True),
        (("crc32", f"0x{zlib.crc32(b'data')}"), True),
        (("sha512", A), False),
        ((A, SHA), True),
        ([A, SHA], False),
        ([SHA, ("md5", MD5)], True),
        ({"f": (A, SHA), "g": B}, True),
        ({"f": None}, True),
    ],
)
def test_every_form_of_checksum_is_verified(tmp_path, checksum, holds):
    assert checksums.holds(checksum, "f", checksums.sums_of(write(tmp_path / "f", "data"))) is holds


@pytest.mark.parametrize("checksum", ["abc", {"other": SHA}, 5])
def test_a_checksum_that_no_file_could_match_is_told_apart(checksum):
    with pytest.raises(checksums.BadChecksum):
        checksums.holds(checksum, "f", lambda algorithm: SHA)
