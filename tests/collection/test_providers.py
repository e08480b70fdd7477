"""Who provides a header, a library, a program or a package."""

import pytest

from ebmend.collection.artifacts import Artifact, ProviderTable
from ebmend.collection.provider_search import ProviderSearch
from ebmend.errors import EbmendError
from ebmend.recipe.model import Toolchain
from support.collections import add_recipe
from support.recipes import write

CORE, OLD_CORE = "GCCcore/14.2.0", "GCCcore/13.3.0"
FOSS = Toolchain("foss", "2025a")


def checking(*paths):
    return f"sanity_check_paths = {{'files': [{', '.join(paths)}], 'dirs': ['include/%(namelower)s/']}}"


@pytest.fixture
def entries(root, collection):
    add_recipe(root, "Grue", "1", OLD_CORE, body=checking("'include/old.h'"))
    paths = "'include/zork.h'", "('lib/libzork.%s' % SHLIB_EXT, 'lib64/libzork.a')", "'bin/%(namelower)s-config'"
    for version in ("2", "3"):
        add_recipe(root, "Grue", version, CORE, body=checking(*paths))
    add_recipe(root, "user", "1", CORE, [("Grue", "2")])
    add_recipe(root, "Bison", "3.8", CORE)
    add_recipe(root, "Bison", "3.9")
    add_recipe(root, "Java", "21")
    python = "exts_defaultclass = 'PythonPackage'\nexts_list = "
    add_recipe(root, "Python-bundle", "1", CORE, body=python + "[('Py_Thing', '1', {'modulename': 'thing'})]")
    add_recipe(root, "app", "1", CORE, body=python + "[('py-thing', '1'), ('rare', '1')]")
    add_recipe(root, "R-bundle", "1", CORE, body="exts_defaultclass = 'RPackage'\nexts_list = [('DT', '1')]")

    def ask(name, kind="any", toolchain=FOSS):
        found = ProviderSearch(collection, ProviderTable([]), toolchain).providers(Artifact.named(name, kind))
        return [provider.entry + "?" * provider.is_incidental for provider in found]

    return ask


@pytest.mark.parametrize(
    "question", ["zork.h", "grue/any.hpp", "libzork.so.2", "-lzork", "grue-config", "zork.pc", "Zork cmake"]
)
def test_sanity_paths_tell_it_and_the_most_used_release_is_taken(entries, question):
    assert entries(*question.split()) == ["('Grue', '2')"]


def test_only_what_the_toolchain_can_use_counts(entries):
    assert (entries("old.h"), entries("old.h", toolchain=None)) == ([], ["Grue"])
    assert entries("yacc") == ["('Bison', '3.8')"]
    assert entries("javac") == ["('Java', '21', '', SYSTEM)"]


def test_a_bundle_comes_before_an_application_that_has_the_package_for_itself(entries):
    assert entries("thing.sub", "python") == entries("py-thing", "python") == ["('Python-bundle', '1')"]
    assert entries("rare", "python") == ["('app', '1')?"]
    assert (entries("DT", "r"), entries("DT", "python")) == (["('R-bundle', '1')"], [])


def test_all_that_are_equally_fit_are_given(root, entries):
    add_recipe(root, "zork", "1", "GCC/14.2.0", body=checking("'include/zork.h'"))
    assert entries("zork.h") == ["('Grue', '2')", "('zork', '1')"]


def test_an_installation_shows_what_its_recipe_does_not_say(root, tmp_path, ebmend):
    add_recipe(root, "Quiet", "1")
    for folder in ("Quiet/1", "Orphan/1"):
        write(tmp_path / "prefix/software" / folder / "bin/hush", "")
    done = ebmend("provides", "hush", "--toolchain=system", "--robot-paths", root, "--prefix=prefix", "--format=json")
    [found] = done.json["providers"]
    assert (found["entry"], found["evidence"]) == ("('Quiet', '1')", "bin/hush in its installation")


@pytest.mark.slow
def test_the_command_takes_a_generation_and_a_sites_table(root, tmp_path, entries, ebmend):
    table = write(tmp_path / "our table.toml", "\ufeffbuild_only = ['Grue']\r\n[program]\r\nGrue = ['yacc']\r\n")
    asked = "provides", "yacc", "--toolchain", "2025a", "--robot-paths", root
    assert ebmend(*asked).out.split()[:4] == ["('Bison',", "'3.8')", "for", "builddependencies"]
    assert ebmend(*asked, env={"EBMEND_PROVIDERS": table}).out.startswith("('Grue', '2')  for builddependencies")
    nobody = ebmend("provides", "plugh.h", "--robot-paths", root)
    assert (nobody.code, nobody.out) == (1, "no recipe is known to provide the header plugh.h\n")


@pytest.mark.parametrize("text", ["[programs]", "[program]\nGrue = 'yacc'", "build_only = 1", "= ="])
def test_a_faulty_table_is_named(tmp_path, text):
    with pytest.raises(EbmendError, match=r"site\.toml"):
        ProviderTable([write(tmp_path / "site.toml", text)])


@pytest.mark.parametrize("text", ["../../etc/x.h", "/etc/x.h", "a b", "$(x)", "x'", "./configure", ""])
def test_what_is_no_name_is_no_artifact(text):
    assert Artifact.named(text) is None
