"""`--profile upstream`"""

import re

import pytest

from ebmend import api
from ebmend.lint.registry import all_rules
from ebmend.lint.run import Linter
from ebmend.lint.selection import RuleChoice, RuleSelection
from support.collections import add_recipe, add_toolchains
from support.git import git
from support.recipes import PATCH, sha256, write
from support.shared import ROOT

SOUND = f"""\
easyblock = 'ConfigureMake'
name = 'app'
version = '1'
homepage = 'https://example.org'
description = 'A recipe for a test'
toolchain = {{'name': 'GCC', 'version': '13.3.0'}}
source_urls = ['https://example.org']
sources = [SOURCE_TAR_GZ]
checksums = ['{"a" * 64}']
sanity_check_paths = {{'files': ['x'], 'dirs': []}}
moduleclass = 'tools'
"""
PYTHON = {"ConfigureMake": "PythonPackage"}
CORE = "GCCcore/13.3.0"


@pytest.fixture
def root(tmp_path, eb_info):
    root = add_toolchains(tmp_path / "easybuild/easyconfigs")
    for name, version in (("zlib", "1.2"), ("zlib", "1.3"), ("Rust", "1"), ("HDF5", "1.13.1"), ("Python", "3.12.3")):
        add_recipe(root, name, version, CORE)
    add_recipe(root, "tool", "1")
    for name in ("png", "tiff"):
        add_recipe(root, name, "1", CORE, [("zlib", "1.3")])
    return root


def app(root, more="", replaced=(), name="app-1-GCC-13.3.0.eb"):
    text = SOUND + more + "\n" * bool(more)
    for old, new in dict(replaced).items():
        text = text.replace(old, new)
    return write(root / "a/app" / name, text)


def errors(*paths, profile="upstream", **more):
    return [found.rule for found in api.lint(*paths, profile=profile, **more).findings if found.severity == "error"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rule", "more", "replaced"),
    [
        ("style", "# " + "long " * 25 + "line", {}),
        ("style", "configopts = ['a',\n    'b']", {}),
        ("pyflakes", "modextravars = {'A': '1', 'A': '2'}", {}),
        ("redefined-parameter", "configopts = 'a'\nconfigopts = configopts + 'b'", {}),
        ("unknown-parameter", "myvar = 1", {}),
        ("default-moduleclass", "", {"moduleclass = 'tools'\n": ""}),
        ("module-variable", "modextravars = {'A': '$root/x'}", {}),
        ("module-variable", "modextrapaths = {'PYTHONPATH': 'lib/python3.12/site-packages'}", {}),
        ("build-option", "configopts = '-DCMAKE_BUILD_TYPE=Debug'", {}),
        ("build-option", "configopts = '--buildtype=debug'", {"ConfigureMake": "MesonNinja"}),
        ("python-convention", "sanity_pip_check = False", PYTHON),
        ("python-convention", "pip_no_build_isolation = False", PYTHON),
        ("python-convention", "builddependencies = [('Rust', '1')]", PYTHON),
        ("weak-checksum", "", {"a" * 64: "a" * 32}),
        ("weak-checksum", "skipsteps = ['fetch']", {}),
        ("missing-checksum", "", {"checksums": "# checksums"}),
        ("no-download", "", {"source_urls": "# source_urls"}),
        ("missing-sanity-paths", "", {"sanity_check_paths": "# sanity_check_paths"}),
        ("duplicate-extension", "exts_list = ['x', 'x']", {}),
        ("banned-software", "dependencies = [('HDF5', '1.13.1')]", {}),
        ("banned-software", "osdependencies = [OS_PKG_OPENSSL_DEV]", {}),
        ("missing-dependency", "dependencies = [('absent', '1')]", {}),
        ("file-name", "", {"version = '1'": "version = '2'"}),
        ("file-location", "", {"'app'": "'a' + 'pp'"}),
    ],
)
def test_a_fault_is_an_error_only_with_the_profile(root, rule, more, replaced):
    path = app(root, more, replaced)
    assert (set(errors(path)), errors(path, profile=None)) == ({rule}, [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "after", "replaced"),
    [
        ("", "", {}),
        ("maxparallel = 1  \n\n\n\n#no space\n", "maxparallel = 1\n\n# no space", {}),
        ("skipsteps = [ 'test','build' ] # why", "skipsteps = ['test', 'build']  # why", {}),
        ("configopts='a'+'b'", "configopts = 'a' + 'b'", {}),
        (r"configopts = 'a\.b'", r"configopts = 'a\\.b'", {}),
        ("configopts = f'abc'", "configopts = 'abc'", {}),
        ("use_pip = True\nmaxparallel = 1", "maxparallel = 1", PYTHON),
        ("exts_default_options = {'use_pip': True, 'runtest': 'x'}", "exts_default_options = {'runtest': 'x'}", {}),
        ("parallel = 1", "maxparallel = 1", {}),
        ("dependencies = [('tool', '1', '', True)]", "dependencies = [('tool', '1', '', SYSTEM)]", {}),
        ("modextrapaths = {'CPATH': 'x'}", "modextrapaths = {MODULE_LOAD_ENV_HEADERS: 'x'}", {}),
        ("sanity_check_commands = ['python -c 1']", "sanity_check_commands = ['python -s -c 1']", {}),
        ("dependencies = [('Rust', '0.9')]", "dependencies = [('Rust', '1')]", {}),
        ("dependencies = [('zlib', '1.2')]", "dependencies = [('zlib', '1.3')]", {}),
    ],
)
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_what_is_mechanical_is_fixed(root, before, after, replaced, newline):
    expected = app(root, after, replaced).read_bytes().replace(b"\n", newline)
    path = app(root, before, replaced)
    path.write_bytes(path.read_bytes().replace(b"\n", newline))
    assert bool(errors(path)) == bool(before)
    assert errors(path, fix=True) == [] and path.read_bytes() == expected


@pytest.mark.parametrize("more", ["", "builddependencies = [\n    ('Rust', '1'),\n]"])
def test_binutils_is_added_at_the_generations_version(root, more):
    path = app(root, more, {"'GCC'": "'GCCcore'"}, "app-1-GCCcore-13.3.0.eb")
    assert errors(path) == ["missing-binutils"] and errors(path, fix=True) == []
    assert "('binutils', '2.42')" in path.read_text()


def test_a_version_is_not_fixed_where_the_generation_has_two(root):
    assert errors(app(root, "builddependencies = [('zlib', '0.9')]"), fix=True) == ["missing-dependency"]


def test_where_a_file_is_and_its_mode(root):
    path = app(root)
    path.chmod(0o755)
    (root / "a/App").mkdir()
    assert sorted(errors(path)) == ["file-mode", "name-clash"]
    assert "file-location" in errors(write(root / "a/other" / path.name, SOUND))


@pytest.mark.parametrize(
    "more",
    ["builddependencies = [('zlib', '1.2')]", "versionsuffix = '-zlib-1.2'\ndependencies = [('zlib', '1.2')]"],
)
def test_a_build_tool_or_a_version_in_the_suffix_is_no_second_version(root, more):
    assert "dependency-variant" not in errors(app(root, more))


@pytest.fixture
def branch(root, tmp_path, ebmend):
    """Commit what is there, and return a function that gives the errors of the changes since."""

    def commit():
        for words in (["init", "-q"], ["add", "easybuild"], ["commit", "-qm", "Start"]):
            git(tmp_path, *words)
        words = "lint", "--changed=HEAD", "--profile=upstream", "--format=json"
        return lambda: [found["rule"] for found in ebmend(*words).json["findings"] if found["severity"] == "error"]

    return commit


@pytest.mark.slow
def test_a_second_version_that_the_target_branch_has_is_accepted(root, branch):
    path = app(root, "dependencies = [('zlib', '1.2')]")
    changed = branch()
    assert errors(path) == ["dependency-variant"]
    app(root, "dependencies = [('zlib', '1.2')]\nmaxparallel = 1")
    assert changed() == []


@pytest.mark.slow
def test_a_new_version_is_a_second_one_however_many_new_recipes_use_it(root, branch):
    changed = branch()
    for name in "abc":
        add_recipe(root, name, "1", CORE, [("zlib", "1.2")])
    assert changed().count("dependency-variant") == 3


@pytest.mark.slow
def test_the_profile_spares_the_files_that_a_change_leaves_alone(root, branch):
    bare = PATCH.partition("\n")[2]
    patch = write(root / "a/app/a.patch", bare)
    path = app(root, "patches = ['a.patch']\nparallel = 1\nchecksums += [None]")
    changed = branch()
    assert errors(path) == ["deprecated-form"]
    patch.write_text(bare.replace("ONE", "UNO"))
    assert changed() == ["undescribed-patch"] and "undescribed-patch" in errors(path)
    assert sha256(patch) not in path.read_text()


@pytest.mark.slow
def test_a_repository_can_set_the_profile_and_a_flag_goes_before_it(root, tmp_path, ebmend):
    path = app(root, "parallel = 1")
    write(tmp_path / ".ebmend.toml", "[lint]\nprofile = 'upstream'\n")
    assert (errors(path, profile=None), errors(path, profile="default")) == (["deprecated-form"], [])
    write(tmp_path / ".ebmend.toml", "[lint]\nprofile = ['upstream']\n")
    assert "there is no profile" in ebmend("lint", path).err


def test_the_manual_maps_every_upstream_rule_to_a_test():
    named = set(re.findall(r"`([a-z-]+)`", (ROOT / "docs/reference/upstream-profile.md").read_text()))
    assert {name for name, rule in all_rules().items() if rule.upstream} <= named


ODD_VALUES = ["None", "True", "7", "''", "'x'", "[]", "[7]", "[[]]", "[None]", "(1, 2)", "{1: 2}", "{'x': None}", "{3}"]
ODD_VALUES += [
    "[('x',)]",
    "[('x', '1', {1: 2})]",
    "[('x', '1', {'easyblock': 7, 'checksums': 3})]",
    "{'files': 1, 'dirs': 0}",
]


@pytest.mark.slow
@pytest.mark.parametrize(
    "parameter",
    [
        "easyblock",
        "moduleclass",
        "exts_list",
        "components",
        "exts_defaultclass",
        "exts_default_options",
        "modextrapaths",
        "configopts",
        "sources",
        "sanity_check_paths",
        "skipsteps",
        "osdependencies",
        "multi_deps",
        "dependencies",
        "checksums",
        "versionsuffix",
        "parallel",
    ],
)
def test_a_value_of_any_type_gives_findings_and_no_crash(root, eb_info, settings, parameter):
    linter = Linter(eb_info, settings, RuleSelection(RuleChoice(profile="upstream", ignore=("style",))), jobs=1)
    path = app(root)
    for value in ODD_VALUES:
        examined = linter.examine(path, f"{SOUND}{parameter} = {value}\n".encode())
        assert all(problem.found_in(path).line >= 1 for problem in examined.problems)
        assert examined.finder or examined.problems
