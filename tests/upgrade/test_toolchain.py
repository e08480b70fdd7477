"""`ebmend port --toolchain`"""

import codecs
import subprocess

import pytest

from ebmend import api
from ebmend.errors import EbmendError
from ebmend.workflows import upgrade
from support.archives import write_archive
from support.collections import add_recipe, add_toolchains
from support.recipes import PATCH, sha256, write
from support.trees import read_folder

pytestmark = pytest.mark.slow

OLD, NEW = "GCCcore/13.3.0", "GCCcore/14.2.0"


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    root = add_toolchains(tmp_path / "easyconfigs")
    add_recipe(root, "zlib", "1.2", OLD)
    add_recipe(root, "zlib", "1.3", NEW)
    return root


@pytest.fixture
def move(eb_info, settings):
    def run(*paths, toolchain="2025a", **more):
        request = upgrade.UpgradeRequest([*map(str, paths)], None, settings, toolchain=toolchain, **more)
        return upgrade.run(request)

    return run


def chosen(result):
    return {move.new.name: move.new.version + move.new.suffix for move in result.moves[-1].dependencies if move.new}


def add_users(root, toolchain, dependency, count):
    for number in range(count):
        add_recipe(root, f"uses-{dependency[0]}-{dependency[1]}-{number}", "1", toolchain, [dependency])


@pytest.mark.parametrize("saved", [lambda data: data, lambda data: codecs.BOM_UTF8 + data.replace(b"\n", b"\r\n")])
def test_only_the_toolchain_and_the_versions_change(root, move, saved):
    body = '# zlib 1.2 is fine\ndependencies = [ ("zlib",   "1.2"),  # why\n]'
    old = add_recipe(root, "app", "1.2", "gompi/2024a", body=body)
    old.write_bytes(saved(old.read_bytes()))
    result = move(old)
    assert result.ok and result.new_paths == [old.with_name("app-1.2-gompi-2025a.eb")]
    assert result.new_paths[0].read_bytes() == old.read_bytes().replace(b"2024a", b"2025a").replace(b'"1.2"', b'"1.3"')


def test_a_recipe_keeps_its_level_unless_a_toolchain_is_named(root, move):
    old = add_recipe(root, "app", "1", OLD, [("zlib", "1.2")])
    assert move(old).new_paths[0].name == "app-1-GCCcore-14.2.0.eb"
    assert move(old, toolchain="foss/2025a").new_paths[0].name == "app-1-foss-2025a.eb"


def test_of_several_versions_the_most_used_wins_with_the_reason(root, move):
    add_recipe(root, "zlib", "1.4", NEW)
    add_users(root, NEW, ("zlib", "1.3"), 2)
    [dependency] = move(add_recipe(root, "app", "1", OLD, [("zlib", "1.2")])).moves[0].dependencies
    assert (dependency.new.version, dependency.reason) == ("1.3", "used by 2 recipes of 2025a, and 1.4 by 0")


@pytest.mark.parametrize(("offered_before", "expected"), [(["3.1"], "4.2"), (["3.1", "4.0"], "3.9")])
def test_an_older_major_version_is_kept_only_if_it_was_a_choice(root, move, offered_before, expected):
    for version, toolchain in [*((version, OLD) for version in offered_before), ("3.9", NEW), ("4.2", NEW)]:
        add_recipe(root, "CMake", version, toolchain)
    add_users(root, NEW, ("CMake", "4.2"), 1)
    assert chosen(move(add_recipe(root, "app", "1", OLD, build=[("CMake", "3.1")]))) == {"CMake": expected}


def test_a_version_that_would_conflict_gives_way(root, move):
    add_recipe(root, "zlib", "1.4", NEW)
    add_users(root, NEW, ("zlib", "1.3"), 2)
    add_recipe(root, "png", "2", NEW, [("zlib", "1.4")])
    result = move(add_recipe(root, "app", "1", OLD, [("zlib", "1.2"), ("png", "1")]))
    assert result.ok and chosen(result) == {"zlib": "1.4", "png": "2"}


def test_a_conflict_that_no_choice_avoids_is_reported(root, move):
    add_recipe(root, "zlib", "1.4", NEW)
    add_recipe(root, "png", "2", NEW, [("zlib", "1.4")])
    add_recipe(root, "tiff", "2", NEW, [("zlib", "1.3")])
    result = move(add_recipe(root, "app", "1", OLD, [("tiff", "1"), ("png", "1")]))
    assert not result.ok and "(through tiff)" in result.moves[0].conflicts[0]


@pytest.mark.parametrize(
    "body",
    [
        "versionsuffix = '-CUDA-%(cudaver)s'\n"
        "dependencies = [('CUDA', '12.6', '', SYSTEM), ('NCCL', '2.1', versionsuffix)]",
        "versionsuffix = '-CUDA-12.6'\ndependencies = [('CUDA', '12.6', '', SYSTEM), ('NCCL', '2.1', '-CUDA-12.6')]",
        "local_cuda = '12.6'\nversionsuffix = '-CUDA-%s' % local_cuda\n"
        "dependencies = [('CUDA', local_cuda, '', SYSTEM), ('NCCL', '2.1', f'-CUDA-{local_cuda}')]",
    ],
)
def test_cuda_is_followed_into_suffixes_variables_and_the_file_name(root, move, body):
    for version in ("12.8", "13.0"):
        add_recipe(root, "CUDA", version)
    add_recipe(root, "NCCL", "2.2", NEW, [("CUDA", "12.8", "", True)], suffix="-CUDA-12.8")
    add_recipe(root, "NCCL", "2.3", NEW)
    old = add_recipe(root, "app", "1", OLD, body=body)
    result = move(old)
    assert result.ok and result.new_paths[0].name == "app-1-GCCcore-14.2.0-CUDA-12.8.eb"
    expected = old.read_text().replace("13.3.0", "14.2.0").replace("12.6", "12.8").replace("2.1", "2.2")
    assert result.new_paths[0].read_text() == expected


def test_a_suffix_follows_that_of_a_dependency_where_cuda_is_not_listed(root, move):
    add_recipe(root, "jax", "2", NEW, suffix="-CUDA-12.8")
    old = add_recipe(root, "app", "1", OLD, suffix="-CUDA-12.6", body="dependencies = [('jax', '1', versionsuffix)]")
    [new] = move(old).new_paths
    assert new.name == "app-1-GCCcore-14.2.0-CUDA-12.8.eb"
    assert "versionsuffix = '-CUDA-12.8'" in new.read_text()


@pytest.mark.parametrize(("rust", "expected"), [("1.85", "1.8"), ("1.80", "1.6-Rust-1.85")])
def test_a_suffix_goes_where_the_plain_recipe_is_built_with_what_it_names(root, move, rust, expected):
    add_recipe(root, "Rust", "1.83", OLD)
    add_recipe(root, "Rust", "1.85", NEW)
    add_recipe(root, "maturin", "1.6", OLD, [], [("Rust", "1.83")], suffix="-Rust-1.83")
    add_recipe(root, "maturin", "1.8", NEW, [], [("Rust", rust)])
    add_users(root, NEW, ("Rust", "1.85"), 1)
    body = "_rust = '1.83'\nbuilddependencies = [('Rust', _rust), ('maturin', '1.6', '-Rust-' + _rust)]"
    result = move(add_recipe(root, "app", "1", OLD, body=body))
    assert chosen(result)["maturin"] == expected and not result.moves[-1].by_hand
    assert ("('maturin', '1.8')]" in result.new_paths[-1].read_text()) == (expected == "1.8")


def test_cuda_is_the_one_for_which_the_dependencies_exist(root, move):
    for version in ("12.8", "13.0"):
        add_recipe(root, "CUDA", version)
    add_users(root, NEW, ("CUDA", "13.0", "", True), 2)
    add_recipe(root, "NCCL", "2", NEW, [("CUDA", "12.8", "", True)], suffix="-CUDA-12.8")
    listed = [("CUDA", "12.6", "", True), ("NCCL", "1", "-CUDA-12.6")]
    result = move(add_recipe(root, "app", "1", OLD, listed, suffix="-CUDA-12.6"))
    assert result.ok and chosen(result) == {"CUDA": "12.8", "NCCL": "2-CUDA-12.8"}


@pytest.mark.parametrize(("users", "expected"), [(0, "1.2"), (1, "1.3")])
def test_a_dependency_that_moves_along_is_taken_unless_the_generation_uses_another(root, move, users, expected):
    add_users(root, NEW, ("zlib", "1.3"), users)
    result = move(root / "z/zlib/zlib-1.2-GCCcore-13.3.0.eb", add_recipe(root, "app", "1", OLD, [("zlib", "1.2")]))
    assert chosen(result) == {"zlib": expected}


def test_a_version_that_is_a_template_stays_one(root, move):
    for name in ("Python", "Tkinter"):
        add_recipe(root, name, "3.13", NEW)
    result = move(add_recipe(root, "app", "1", OLD, [("Tkinter", "%(pyver)s"), ("Python", "3.12")]))
    assert result.ok and "('Tkinter', '%(pyver)s')" in result.new_paths[0].read_text()


def test_a_variable_that_also_names_a_source_is_left_alone(root, move):
    body = "local_v = '1.2'\nsources = ['data-%s.tar' % local_v]\ndependencies = [('zlib', local_v)]"
    text = move(add_recipe(root, "app", "1", OLD, body=body)).new_paths[0].read_text()
    assert "local_v = '1.2'" in text and "[('zlib', '1.3')]" in text


def test_a_computed_version_is_left_with_what_to_type(root, move):
    result = move(add_recipe(root, "app", "1", OLD, body="dependencies = [('zlib', '%d.%d' % (1, 2))]"))
    assert not result.ok and result.moves[0].by_hand == ["line 7: set the version of zlib to '1.3'"]


def test_dependencies_of_other_architectures_move_too(root, move):
    body = "dependencies = []\nif ARCH == 'riscv64':\n    dependencies += [('zlib', '1.2')]"
    assert "('zlib', '1.3')" in move(add_recipe(root, "app", "1", OLD, body=body)).new_paths[0].read_text()


def test_a_dependency_with_its_own_toolchain_moves_with_it(root, move):
    old = add_recipe(root, "app", "1", "foss/2024a", [("zlib", "1.2", "", ("GCCcore", "13.3.0"))])
    assert "('zlib', '1.3', '', ('GCCcore', '14.2.0'))" in move(old).new_paths[0].read_text()


def test_a_dependency_that_follows_the_recipes_version_is_not_cut_loose(root, move):
    result = move(add_recipe(root, "zlib-python", "1.2", OLD, body="dependencies = [('zlib', version)]"))
    assert "('zlib', version)" in result.new_paths[0].read_text()
    assert not result.ok and "has 1.3; give that with --to" in result.moves[0].gaps[0]


def test_a_replacement_is_learnt_from_other_moves(root, move):
    add_recipe(root, "Glow", "9", NEW)
    for name in ("viewer", "plotter"):
        add_recipe(root, name, "1", OLD, [("Dim", "1"), ("Dimmer", "1")])
        add_recipe(root, name, "2", NEW, [("Glow", "9")])
    result = move(add_recipe(root, "app", "1", OLD, [("Dim", "1"), ("zlib", "1.2"), ("Dimmer", "1")]))
    assert "[\n    ('Glow', '9'),\n    ('zlib', '1.3'),\n]" in result.new_paths[0].read_text()
    assert result.ok and result.moves[0].review[0].startswith("Glow replaces Dim, as in 2 of 2 recipes")


@pytest.fixture
def lacking(root):
    add_recipe(root, "base", "1", OLD, [("zlib", "1.2")])
    add_recipe(root, "middle", "1", "GCC/13.3.0", [("base", "1")])
    return add_recipe(root, "app", "1", "foss/2024a", [("middle", "1"), ("base", "1")])


def test_missing_dependencies_are_shown_as_a_tree_and_the_recipe_is_written(root, lacking, ebmend):
    done = ebmend("port", lacking, "--toolchain", "2025a")
    assert done.code == 1 and lacking.with_name("app-1-foss-2025a.eb").exists()
    assert not list(root.glob("b/base/*14.2.0*"))
    tree = "  1. base-1-GCCcore-14.2.0.eb  from base-1-GCCcore-13.3.0.eb\n  2. middle-1-GCC-14.2.0.eb  from middle"
    assert tree in done.out
    assert ebmend(*done.out.rpartition("next: ebmend ")[2].split()).code == 0
    assert (root / "m/middle/middle-1-GCC-14.2.0.eb").exists()


def test_with_dependencies_the_whole_set_resolves(lacking, move):
    result = move(lacking, with_dependencies=True)
    assert [path.name.partition("-")[0] for path in result.new_paths] == ["base", "middle", "app"]
    assert result.ok and api.lint(*result.new_paths, select=["missing-dependency"]).ok


def test_a_dependency_at_a_higher_level_is_said_to_be_there(root, move):
    add_recipe(root, "HDF5", "1", "GCC/13.3.0")
    add_recipe(root, "HDF5", "2", "gompi/2025a")
    result = move(add_recipe(root, "app", "1", "gfbf/2024a", [("HDF5", "1")]), with_dependencies=True)
    [gap] = result.moves[0].gaps
    assert not result.ok and "only at a higher level" in gap and gap.endswith("--toolchain foss/2025a")


def test_an_output_folder_gets_the_patches_that_eb_would_not_find(root, move, tmp_path):
    old = add_recipe(root, "app", "1", OLD, body="patches = ['a.patch']")
    write(old.with_name("a.patch"), PATCH)
    before = read_folder(root)
    move(old, output=tmp_path / "my out")
    assert sorted(read_folder(tmp_path / "my out")) == ["a.patch", "app-1-GCCcore-14.2.0.eb"]
    assert read_folder(root) == before


def test_the_diff_of_a_dry_run_makes_the_recipe(root, move, tmp_path):
    old = add_recipe(root, "app", "1", OLD, [("zlib", "1.2")])
    result = move(old, dry_run=True)
    assert not result.new_paths[0].exists() and "-    ('zlib', '1.2'),\n+    ('zlib', '1.3')," in result.changes.diff()
    subprocess.run(["patch", "-sp1"], input=result.changes.diff(), text=True, check=True, cwd=tmp_path)
    assert old.exists() and result.new_paths[0].read_bytes() == result.changes.read(result.new_paths[0])


def test_a_folder_moves_what_is_not_there_yet(root, lacking, move):
    add_recipe(root, "app", "0.9", "foss/2023a")
    result = move(root)
    assert [path.name.partition("-")[0] for path in result.new_paths] == ["base", "middle", "app"]
    assert result.ok and any("later generation moves instead: app-0.9" in note for note in result.notes)
    assert move(root).new_paths == []


def test_an_easystack_file_gets_a_successor_with_its_comments(lacking, move, tmp_path):
    text = "easyconfigs:\n  # ours\n  - app-1-foss-2024a:\n      options: {debug: true}\n"
    text += "  - 'zlib-1.2-GCCcore-13.3.0.eb'\n"
    assert move(write(tmp_path / "site-2024a.yml", text), with_dependencies=True).ok
    expected = text.replace("2024a", "2025a").replace("1.2-GCCcore-13.3.0", "1.3-GCCcore-14.2.0")
    assert (tmp_path / "site-2025a.yml").read_text() == expected


def test_version_and_toolchain_change_in_one_step_with_one_summary(root, tmp_path):
    for version in ("1", "2"):
        write_archive(tmp_path / f"sources/app-{version}.tar.gz", {f"app-{version}/f.txt": f"one\n{version}\n"})
    sums = [sha256(tmp_path / "sources/app-1.tar.gz"), sha256(PATCH)]
    body = f"sources = [SOURCE_TAR_GZ]\npatches = ['a.patch']\nchecksums = {sums}"
    old = add_recipe(root, "app", "1", OLD, [("zlib", "1.2")], body=body)
    write(old.with_name("a.patch"), PATCH)
    add_recipe(root, "app", "2", OLD)  # the step between need not be free
    options = api.Options(sourcepath=tmp_path / "sources")
    ported = api.port(old, to="2", toolchain="2025a", options=options)
    [new] = ported.recipes
    assert new.name == "app-2-GCCcore-14.2.0.eb" and api.check(new, options).ok
    assert ported.moves[0].dependencies == (("zlib", "1.3"),)
    assert "| `zlib 1.2` | `zlib 1.3` |" in ported.summary.read_text() and "`a.patch`" in ported.summary.read_text()


@pytest.mark.parametrize(
    ("toolchain", "wanted", "message"),
    [
        (OLD, "2031a", "there is no generation 2031a"),
        (OLD, "foss/2031a", "provides the toolchain foss/2031a"),
        ("intel/2024a", "2025a", "2025a has no recipe for the toolchain intel"),
        ("system", "2025a", "belongs to no generation"),
        (NEW, "2025a", "has the toolchain GCCcore/14.2.0 already"),
    ],
)
def test_bad_input_writes_nothing(root, move, toolchain, wanted, message):
    paths = add_recipe(root, "fine", "1", OLD), add_recipe(root, "app", "1", toolchain)
    before = read_folder(root)
    with pytest.raises(EbmendError, match=message):
        move(*paths, toolchain=wanted)
    assert read_folder(root) == before


def test_a_cycle_is_refused(root, move):
    add_recipe(root, "egg", "1", OLD, [("hen", "1")])
    with pytest.raises(EbmendError, match=r"cycle: hen/1-GCCcore-13.3.0 -> egg/\S+ -> hen/"):
        move(add_recipe(root, "hen", "1", OLD, [("egg", "1")]))


def test_an_existing_recipe_is_not_overwritten(root, move):
    with pytest.raises(EbmendError, match="exists already"):
        move(root / "b/binutils/binutils-2.42-GCCcore-13.3.0.eb")
