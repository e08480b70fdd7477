"""The default rules for what eb itself would reject, or silently ignore."""

import pytest

from ebmend import cache
from ebmend.lint import run
from ebmend.lint.examine import examine_recipe
from ebmend.lint.registry import default_rules
from support.collections import add_recipe, add_toolchains
from support.recipes import write, write_recipe

PYTHON = "dependencies = [('Python', '3.12.3')]\n"


def extension(options, default="PythonPackage"):
    return f"exts_defaultclass = {default!r}\nexts_list = [('e', '1.2', {{'nosource': True, {options}}})]"


@pytest.mark.parametrize(
    ("body", "rule", "words"),
    [
        ("moduleclass = 'toolz'", "unknown-moduleclass", "did you mean tools?"),
        ("exts_defaultclass = 'PythonPackge'", "unknown-easyblock", "did you mean PythonPackage?"),
        (extension("'easyblock': 'Nope'"), "unknown-easyblock", "no easyblock Nope"),
        ("start_dir = 'x-%(verison)s'", "unresolved-template", "did you mean version?"),
        ("modextrapaths = {'A': 'python%(pyshortver)s'}", "unresolved-template", "Python is not a dependency"),
        ("start_dir = '%(version_patch)s'", "unresolved-template", "1.0 has no such part"),
        ("sanity_check_paths = {'files': ['x']}", "malformed-sanity-paths", "no 'dirs'"),
        ("sanity_check_paths = {'files': [], 'dirs': []}", "malformed-sanity-paths", "no file and no folder"),
        ("start_dir = 'lib.{SHLIB_EXT}'", "missing-f-prefix", "{SHLIB_EXT}"),
        (extension("'dependencies': [('a', '1')]"), "ignored-option", "only for the whole recipe"),
        (extension("'use_pip': False", "RPackage"), "ignored-option", "RPackage easyblock has no such option"),
    ],
)
def test_a_fault_is_found_with_its_remedy(tmp_path, lint, body, rule, words):
    write_recipe(tmp_path, body)
    [finding] = lint()
    assert finding.rule == rule and words in f"{finding.message} {finding.hint}" and finding.line >= 7


@pytest.mark.parametrize(
    "body",
    [
        PYTHON + "modextrapaths = {'A': 'python%(pyshortver)s'}",
        "postinstallcmds = ['cp %(builddir)s/x %(installdir)s', 'echo %%(mine)s %(cuda_cc_cmake)s']",
        "local_x = '%(mine)s' % {'mine': 1}\nstart_dir = local_x",
        "sources = ['x-%(mapped_arch)s.tar.gz']\nchecksums = [None]",
        "exts_filter = ('load %(ext_name)s', '')",
        "enhance_sanity_check = True\nsanity_check_paths = {'files': ['x'], 'dirs': []}",
        "postinstallcmds = ['echo ${name} ${HOME}', 'awk {print}', '{name}'.format(name=1), f'{name}']",
        extension("'modulename': 'x', 'use_pip': False, 'preinstallopts': 'x'"),
    ],
)
def test_what_eb_accepts_is_no_finding(tmp_path, lint, body):
    write_recipe(tmp_path, body)
    assert lint() == []


def test_an_unknown_easyblock_or_toolchain_is_an_error(tmp_path, lint):
    path = write_recipe(tmp_path, easyblock="ConfigMake")
    assert [(found.rule, found.hint) for found in lint()] == [("unknown-easyblock", "did you mean ConfigureMake?")]
    path.write_text(path.read_text().partition("\n")[2])
    assert "has no EB_demo" in lint()[0].message
    assert [found.rule for found in lint(add_recipe(tmp_path, "a", "1", "fosss/2024a"))] == ["unknown-toolchain"]
    assert lint(write(tmp_path / "R-1.0.eb", path.read_text().replace("demo", "R"))) == []


@pytest.mark.eb
def test_a_sites_own_names_count_as_known(tmp_path, ebmend):
    block = "from easybuild.framework.easyblock import EasyBlock\nclass Ours(EasyBlock):\n    pass\n"
    chain = "from easybuild.toolchains.gcc import GccToolchain\nclass Mine(GccToolchain):\n    NAME = 'mine'\n"
    env = {
        "EASYBUILD_INCLUDE_EASYBLOCKS": write(tmp_path / "blocks/ours.py", block),
        "EASYBUILD_INCLUDE_TOOLCHAINS": write(tmp_path / "chains/mine.py", chain),
        "EASYBUILD_MODULECLASSES": "inhouse",
    }
    path = add_recipe(tmp_path, "app", "1", "mine/1")
    path.write_text(path.read_text().replace("Bundle", "Ours").replace("tools", "inhouse"))
    assert len(ebmend("lint", path, "--format=json").json["findings"]) == 3
    assert ebmend("lint", path, env=env).code == 0


def test_an_easyblock_that_only_this_build_includes_is_known(tmp_path, eb_info, settings):
    site = eb_info.site._replace(included_easyblocks=[str(write(tmp_path / "ours.py", "class Ours: ..."))])
    path = write_recipe(tmp_path, easyblock="Ours")
    assert examine_recipe(path, eb_info._replace(site=site), settings, default_rules()).problems == []


def test_the_missing_f_is_put_in(tmp_path, lint):
    path = write_recipe(tmp_path, "start_dir = 'lib.{SHLIB_EXT}'")
    assert lint(fix=True) == [] and "start_dir = f'lib.{SHLIB_EXT}'" in path.read_text()


def test_a_checksum_of_another_version_is_a_warning_unless_the_file_is_shared(tmp_path, lint):
    body = f"sources = [SOURCE_TAR_GZ, 'data-1.tar']\nchecksums = ['{'a' * 64}', '{'b' * 64}']"
    _, new = (write_recipe(tmp_path, body, version=version) for version in ("1.0", "2.0"))
    [finding] = lint(new)
    assert finding.message == "the checksum of demo-2.0.tar.gz is that of demo-1.0.tar.gz in demo-1.0.eb"


@pytest.fixture
def root(tmp_path):
    root = add_toolchains(tmp_path / "easyconfigs")
    for version in "12":
        add_recipe(root, "lib", version, "GCCcore/13.3.0")
    add_recipe(root, "mid", "1", "GCC/13.3.0", [("lib", "1")])
    return root


@pytest.mark.parametrize("parameter", ["dependencies", "build"])
def test_a_conflict_names_the_way_to_the_other_version(root, lint, parameter):
    listed = {"dependencies": [("lib", "2")]}
    listed[parameter] = [*listed.get(parameter, ()), ("mid", "1")]
    [finding] = lint(add_recipe(root, "app", "1", "foss/2024a", **listed))
    assert finding.message == "lib/2-GCCcore-13.3.0 conflicts with lib/1-GCCcore-13.3.0 (through mid)"


def test_what_eb_allows_is_no_conflict(root, lint):
    add_recipe(root, "tool", "1", "GCC/13.3.0", build=[("lib", "1")])
    add_recipe(root, "Java", "21.0.5")
    wrapper = add_recipe(root, "Java", "21", dependencies=[("Java", "21.0.5")])
    wrapper.write_text(wrapper.read_text().replace("Bundle", "ModuleRC"))
    add_recipe(root, "app", "1", "foss/2024a", [("lib", "2"), ("tool", "1"), ("Java", "21", "", True)])
    add_recipe(root, "lib", "3", "GCCcore/13.3.0", build=[("lib", "2")])
    add_recipe(
        root,
        "elsewhere",
        "1",
        "foss/1999",
        [("lib", "2", "", ("GCCcore", "13.3.0")), ("mid", "1", "", ("GCC", "13.3.0"))],
    )
    assert lint(root) == []


def test_a_cycle_is_spelled_out_for_all_that_need_it(root, lint):
    add_recipe(root, "egg", "1", dependencies=[("hen", "1")])
    add_recipe(root, "hen", "1", build=[("egg", "1")])
    add_recipe(root, "cake", "1", dependencies=[("egg", "1")])
    messages = [finding.message.partition(": ")[2] for finding in lint(root)]
    assert messages == ["cake/1 -> egg/1 -> hen/1 -> egg/1", "egg/1 -> hen/1 -> egg/1", "hen/1 -> egg/1 -> hen/1"]


def test_a_hidden_recipe_must_be_listed_as_hidden(root, lint):
    add_recipe(root, "helper", "1", body="hidden = True")
    add_recipe(root, "knows", "1", dependencies=[("helper", "1")], body="hiddendependencies = [('helper', '1')]")
    app = add_recipe(root, "app", "1", dependencies=[("helper", "1")])
    assert [(finding.path, finding.rule) for finding in lint(root)] == [(str(app), "hidden-dependency")]


def test_cached_findings_follow_a_recipe_that_was_not_named(root, lint, monkeypatch):
    monkeypatch.setattr(cache, "TOO_RECENT_NS", 0)
    monkeypatch.setattr(run, "_MANY", 0)
    app = add_recipe(root, "app", "1", "foss/2024a", [("lib", "2"), ("mid", "1")])
    assert len(lint(app)) == len(lint(app)) == 1
    nearer = add_recipe(root, "mid", "1", "gompi/2024a")
    assert lint(app) == []
    nearer.write_text(nearer.read_text() + "dependencies = [('lib', '1')]\n")
    assert len(lint(app)) == 1
