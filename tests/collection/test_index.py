import pytest

from ebmend import cache
from ebmend.collection.abridge import abridge
from ebmend.collection.robot import Collection
from ebmend.recipe.model import Dependency, Toolchain
from ebmend.recipe.read import read_recipe
from support.collections import add_recipe


@pytest.fixture
def reads(root, eb_info, settings, monkeypatch):
    """Ask a new collection, and return how many files it had to read."""
    monkeypatch.setattr(cache, "TOO_RECENT_NS", 0)

    def count(question=Collection.recipes):
        with Collection([str(root)], eb_info, settings) as collection:
            assert question(collection)
        return collection.index.files_read

    return count


def test_only_a_changed_recipe_is_read_again(root, reads):
    assert reads() == len(list(root.rglob("*.eb")))
    assert reads() == 0
    add_recipe(root, "OpenMPI", "5", "GCC/13.3.0", [("UCX", "1")])
    assert reads() == 1
    assert reads(lambda collection: collection.find("OpenMPI", "5-GCC-13.3.0").dependencies) == 0


def test_resolving_reads_only_the_toolchain_and_the_dependency(reads):
    wanted = Dependency("binutils", "2.42", "", None)
    assert reads(lambda collection: collection.resolve(wanted, Toolchain("GCC", "13.3.0"))) == 3


def test_a_damaged_index_is_made_anew(reads, settings):
    total = reads()
    [file] = (settings.cache_dir / "collection").glob("*.index")
    file.write_bytes(file.read_bytes()[:-9])
    assert (reads(), reads()) == (total, 0)


def test_an_entry_has_the_recipes_lists(root, collection):
    body = (
        "exts_list = [('PyYAML', '6', {'modulename': 'yaml', 'patches': ['y.patch']})]\n"
        "components = [('part', '%(version)s')]\n"
        "if ARCH == 'riscv64':\n    patches = ['rare.patch']"
    )
    entry = collection.at(add_recipe(root, "app", "2", "foss/2024a", [("zlib", "1")], suffix="-x", body=body))
    assert entry.module_name == "app/2-foss-2024a-x"
    assert [(found.name, found.span) for found in entry.dependencies] == [("zlib", (9, 4, 9, 17))]
    assert [(part.name, part.module) for part in entry.extensions] == [("PyYAML", "yaml")]
    assert [(part.name, part.version) for part in entry.components] == [("part", "2")]
    assert {(patch.name, patch.part) for patch in entry.patches} == {("y.patch", "PyYAML"), ("rare.patch", None)}


def test_recipes_are_found_by_software_and_by_toolchain(root, collection):
    for version in ("1.10", "1.9"):
        add_recipe(root, "app", version, "gompi/2024a")
    add_recipe(root, "app-extra", "1", "gompi/2025a")
    assert [recipe.version for recipe in collection.of_software("app")] == ["1.9", "1.10"]
    assert [recipe.name for recipe in collection.built_with([Toolchain("gompi", "2025a")])] == ["app-extra"]


def bundle_body(after=""):
    extensions = "".join(f"    ('ext{number}', '1', {{'patches': ['{number}.patch']}}),\n" for number in range(200))
    return f"exts_list = [\n{extensions}]\n{after}"


def test_a_bundles_extensions_are_read_when_they_are_first_used(root, eb_info, settings, monkeypatch):
    monkeypatch.setattr(cache, "TOO_RECENT_NS", 0)
    path = add_recipe(root, "bundle", "1", "gompi/2024a", body=bundle_body("builddependencies = [('zlib', '1')]"))
    whole = Collection([], eb_info, settings).entry_for(read_recipe(path, eb_info.vocabulary))
    with Collection([str(root)], eb_info, settings) as collection:
        entry = collection.at(path)
        assert entry.row != whole.row
        assert entry.dependencies == whole.dependencies
    with Collection([str(root)], eb_info, settings) as collection:
        entry = collection.at(path)
        assert (entry.extensions, entry.patches) == (whole.extensions, whole.patches)
    assert Collection([str(root)], eb_info, settings).at(path).row == whole.row


@pytest.mark.parametrize(
    "body",
    [
        bundle_body("builddependencies = [('zlib', exts_list[0][1])]"),
        "patches = ['1']\nbuilddependencies = [('zlib', patches[0])]",
        "configopts = 'x'; builddependencies = [('zlib', '1')]",
        "configopts = local_v = '1'\nbuilddependencies = [('zlib', local_v)]",
        "builddependencies = [('zlib', '1'), ('gone', '1')]\nconfigopts = str(builddependencies.pop())",
        "builddependencies = [('zlib', '1')]\nciting = '''\nbuilddependencies = []\n'''",
        "local_a = '''\nciting = '''\nbuilddependencies = [('zlib', '1')]\nlocal_b = '''\n#'''",
        "citing = 'x' # \rbuilddependencies = [('zlib', '1')]",
        "patches = [\n'a.patch',\n# it's needed\n]\nbuilddependencies = [('zlib', '1')]",
    ],
    ids=range(9),
)
def test_leaving_out_details_changes_no_dependency(root, collection, eb_info, body):
    path = add_recipe(root, "app", "1", "gompi/2024a", body=body)
    whole = collection.entry_for(read_recipe(path, eb_info.vocabulary))
    assert [str(found) for found in whole.dependencies] == ["zlib 1"]
    assert collection.at(path).dependencies == whole.dependencies


def test_details_are_read_when_they_are_first_used(root, collection):
    body = "patches = ['a.patch']\nsanity_check_paths = {'files': ['bin/app'], 'dirs': []}"
    entry = collection.at(add_recipe(root, "app", "1", "gompi/2024a", body=body))
    assert None in entry.row
    assert entry.checks_path("bin/app")
    assert [patch.name for patch in entry.patches] == ["a.patch"]


@pytest.mark.parametrize("line", [b'aopts = \\"""\n', b'aopts = #"""\n """\n', b'aopts = \\"\\\n'])
def test_a_text_whose_strings_never_end_is_not_searched_from_each_line(line):
    assert abridge(b"\n" + line * 100_000 + b"=", with_parts=True) is None
