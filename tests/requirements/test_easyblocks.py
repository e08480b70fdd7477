"""What a part's test step needs, whether or not its sources are here."""

import pytest

from support.collections import add_recipe
from support.package_index import OLD, PYTHON
from support.recipes import write

pytestmark = pytest.mark.slow


def recipe(site, name="app", version="1.0", easyblock="PythonPackage", more=""):
    path = add_recipe(site.root, name, version, OLD, [PYTHON[OLD]], body=f"sources = [SOURCE_TAR_GZ]\n{more}")
    return write(path, path.read_text().replace("'Bundle'", repr(easyblock)))


def lacking(done):
    return [one["message"].split()[2] for one in done.json["findings"] if one["rule"] == "unmet-requirement"]


@pytest.mark.parametrize(
    ("more", "is_needed"),
    [
        ("runtest = 'pytest'", True),
        ("runtest = 'cd tests && A=1 %(python)s -s -m pytest -v'", True),
        ("pretestopts = 'export A=1; '\nruntest = 'pytest tests'", True),
        ("runtest = 'python run_pytest.py'", False),
        ("runtest = 'echo pytest'", False),
        ("runtest = 'pytest'\ntestopts = '|| true'", False),
        ("runtest = 'pytest; true'", False),
        ("runtest = 'pytest'\npretestopts = 'pip install pytest && '", False),
        ("runtest = 'pytest'\nskipsteps = ['test']", False),
    ],
)
def test_a_test_command_that_surely_starts_pytest_needs_it(site, ebmend, more, is_needed):
    assert lacking(ebmend("check", recipe(site, more=more), "--format=json")) == ["pytest"] * is_needed


def test_what_an_easyblocks_own_tests_need_becomes_a_build_dependency(site, ebmend):
    for name in ("pytest", "hypothesis"):
        site.provider(name, "1", OLD, {name: "1"})
    assert not lacking(ebmend("check", recipe(site, "sympy", "1.12", "EB_sympy"), "--format=json"))
    path = recipe(site, "sympy", "1.13.3", "EB_sympy")
    assert lacking(ebmend("check", path, "--format=json")) == ["pytest", "hypothesis"]
    done = ebmend("check", path, "--fix", "--format=json")
    assert not lacking(done) and ["to `builddependencies`" in said for said in done.json["fixed"]] == [True, True]
