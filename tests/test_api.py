import dataclasses
import doctest
import re
import subprocess
import sys

import pytest

from ebmend import api
from support.manual import blocks
from support.recipes import write
from support.shared import ROOT

PAGE = ROOT / "docs/reference/api.md"
# Programs rely on these. Add to them, and never take one away.
PROMISED = {
    "Options": "offline arch prefix sourcepath robot_paths",
    "Recipe": "path name version versionsuffix toolchain cuda dependencies sources patches",
    "File": "name part sha256 path",
    "Check": "path patches findings",
    "PatchResult": "name part verdict applied level fuzz problems",
    "Finding": "rule severity path line message hint",
    "BuildReport": "status folder builds",
    "Build": "recipe status failed_step causes failed_tests totals seconds resumed_from tests_run",
    "Retested": "id verdict runs passed skipped output",
    "Triage": "causes failed_tests flaky_tests dead_suites totals warnings",
    "Cause": "kind headline path line tests excerpt remedy rerun",
    "Totals": "tests passed failed errors skipped flaky runs",
}


@pytest.fixture
def sample(tmp_path, monkeypatch):
    subprocess.run([sys.executable, ROOT / "docs/sample/set_up.py", tmp_path / "sample"], check=True)
    monkeypatch.chdir(tmp_path / "sample")
    return tmp_path / "sample"


def test_the_examples_in_the_manual_hold_and_nothing_is_printed(sample, capfd):
    test = doctest.DocTestParser().get_doctest("\n".join(blocks(PAGE, "pycon")), {}, PAGE.name, str(PAGE), 0)
    said = []
    failed, tried = doctest.DocTestRunner(verbose=False).run(test, out=said.append)
    assert tried and not failed, "".join(said)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", PROMISED)
def test_types_keep_their_fields_and_the_manual_lists_them(name):
    fields = {field.name for field in dataclasses.fields(getattr(api, name))}
    (row,) = re.findall(rf"^\| `{name}` \|(.*)", PAGE.read_text(), re.M)
    assert name in api.__all__
    assert set(PROMISED[name].split()) <= fields <= set(re.findall(r"`(\w+)`", row))


def test_a_patch_that_fails_says_which_hunk(sample):
    recipe = sample / "easyconfigs/g/greet/greet-1.0.eb"
    recipe.write_text(recipe.read_text().replace(".patch '", ".patch'"))
    write(sample / "other/greet.py", "something else\n")
    result = api.check(recipe, source=sample / "other")
    assert not result.ok
    assert [(patch.verdict, patch.problems) for patch in result.patches] == [
        ("failed", ("greet.py: hunk 1 does not fit",))
    ]


def test_a_recipe_that_cannot_be_read_is_an_error_to_read_and_a_finding_to_check(tmp_path):
    recipe = write(tmp_path / "bad-1.eb", "name = 'bad'\nimport os\n")
    with pytest.raises(api.RecipeError) as raised:
        api.read_recipe(recipe)
    result = api.check(recipe)
    assert (raised.value.line, result.ok, [finding.line for finding in result.findings]) == (2, False, [2])


def test_triage_counts_tests(tmp_path):
    cases = '<testcase classname="C" name="a"/><testcase classname="C" name="b"><failure message="no"/></testcase>'
    result = api.triage(write(tmp_path / "results.xml", f"<testsuite>{cases}</testsuite>"))
    assert (result.ok, result.failed_tests, result.totals.passed) == (False, ("C.b",), 1)


@pytest.mark.parametrize(
    "call",
    [api.triage, lambda: api.triage("absent"), lambda: api.check("."), lambda: api.check("greet-1.0.eb", source="no")],
)
def test_bad_arguments_raise_the_one_error_with_a_hint(call, sample):
    with pytest.raises(api.EbmendError) as raised:
        call()
    assert raised.value.hint
