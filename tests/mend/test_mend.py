"""`ebmend mend`, on real builds of a small package whose tests fail in several ways."""

import json
import shutil
import tarfile

import pytest

from support.recipes import write

TESTS = """\
import unittest


class TestNumbers(unittest.TestCase):
    def test_right(self):
        self.assertEqual(1 + 1, 2)

    def test_wrong(self):
        self.assertEqual(1 + 1, 3)

    @unittest.expectedFailure
    def test_long_since_fixed(self):
        self.assertEqual(2 * 2, 4)
"""
WRONG = "TestNumbers.test_wrong"


@pytest.fixture(scope="module")
def failed_build(new_workshop):
    workshop = new_workshop()
    write(workshop.root / "tree/test_numbers.py", TESTS)
    with tarfile.open(workshop.sources / "tree.tar.gz", "w:gz") as archive:
        archive.add(workshop.root / "tree", "tree")
    recipe = workshop.recipe("numbers", runtest="python3 -B -m unittest -v test_numbers")
    built = workshop.build(recipe)
    assert built["numbers"]["failed_step"] == "test"
    return workshop, recipe, built.folder


@pytest.fixture
def recipe(failed_build, tmp_path):
    shutil.copy(failed_build[1], tmp_path)
    return tmp_path / failed_build[1].name


@pytest.fixture
def mend(failed_build, recipe, ebmend):
    workshop, _, folder = failed_build
    return lambda *words: ebmend("mend", folder, "--recipe", recipe, *words, env=workshop.env)


def proposals(run):
    (entry,) = run.json["recipes"]
    return [(proposal["rule"], proposal["applied"]) for proposal in entry["proposals"]]


@pytest.mark.parametrize("words", [(), ("--apply", "--dry-run")])
def test_it_shows_each_patch_with_its_evidence_and_changes_nothing(mend, recipe, words):
    before = recipe.read_bytes()
    run = mend(*words)
    assert run.code == 1
    assert "2 != 3" in run.out
    assert "-    @unittest.expectedFailure" in run.out
    assert "+    @unittest.skip(" in run.out
    assert (recipe.read_bytes(), list(recipe.parent.glob("*.patch"))) == (before, [])


def test_a_skip_is_not_applied_unasked(mend, recipe):
    run = mend("--apply", "--format", "json")
    assert (run.code, proposals(run)) == (1, [("unmark-xfail", True), ("skip-test", False)])
    (patch,) = recipe.parent.glob("*.patch")
    assert patch.name in recipe.read_text()
    assert "unittest.skip" not in patch.read_text()


def test_a_named_skip_is_applied_and_the_new_report_lists_it(mend, tmp_path):
    run = mend("--apply", "--skip", WRONG, "--rebuild", "--report-dir", "again", "--format", "json")
    assert (run.code, proposals(run)) == (0, [("unmark-xfail", True), ("skip-test", True)]), run.err
    comparison = run.json["recipes"][0]["comparison"]
    assert [test.rpartition(".")[2] for test in comparison["fixed"]] == ["test_long_since_fixed"]
    assert [test.rpartition(".")[2] for test in comparison["now_skipped"]] == ["test_wrong"]
    report = json.loads((tmp_path / "again/report.json").read_text())
    weakened = [test for patch in report["builds"][0]["patches"] for test in patch["weakened_tests"]]
    assert weakened == [{"test": "test_numbers.py::TestNumbers::test_wrong", "effect": "skipped"}]
    for view in ("report.md", "report.html"):
        assert "Patches skip 1 test" in (tmp_path / "again" / view).read_text()


def test_mending_twice_adds_nothing_more(mend, recipe):
    mend("--apply", "--skip", WRONG)
    before = {path: path.read_bytes() for path in recipe.parent.iterdir()}
    run = mend("--apply", "--skip", WRONG)
    assert "has changed since it was built" in run.out
    assert {path: path.read_bytes() for path in recipe.parent.iterdir()} == before


def test_without_a_proof_a_test_that_has_got_its_patch_is_not_skipped_as_well(mend):
    mend("--apply", "--no-proof")
    (entry,) = mend("--apply", "--no-proof", "--rule=skip-test", "--format=json").json["recipes"]
    assert entry["patched_earlier"] == ["test_numbers.TestNumbers.test_long_since_fixed"]
    assert [one["tests"] for one in entry["proposals"]] == [[f"test_numbers.{WRONG}"]]


def test_a_cause_that_no_chosen_rule_mends_is_listed(mend):
    run = mend("--rule", "unmark-xfail", "--format", "json")
    (left,) = run.json["recipes"][0]["unmatched"]
    assert (run.code, left["reason"]) == (1, "no rule that was chosen mends it")
    assert "2 != 3" in left["cause"]["headline"]


def test_only_a_test_that_failed_can_be_skipped(mend):
    run = mend("--apply", "--skip", "TestNumbers.test_right")
    assert run.code == 2
    assert "did not fail in this report" in run.err


def test_a_failure_outside_the_tests_has_no_rule(workshop, ebmend):
    built = workshop.build(workshop.recipe("lost", sanity_check_paths={"files": ["absent.txt"], "dirs": []}))
    run = ebmend("mend", built.folder, "--apply")
    assert run.code == 1
    assert "absent.txt" in run.out
    assert "no rule mends a failed sanity check" in run.out


@pytest.mark.slow
def test_a_folder_without_a_report_is_an_error(ebmend, tmp_path):
    run = ebmend("mend", tmp_path)
    assert run.code == 2
    assert "report.json" in run.err


def test_the_cached_tree_of_a_pull_request_is_not_edited(failed_build, ebmend, tmp_path):
    workshop, recipe, folder = failed_build
    before = recipe.read_bytes()
    copy = shutil.copytree(folder, tmp_path / "report") / "report.json"
    pull = {"repo": "a/b", "number": 7, "url": "", "head_sha": "1" * 40, "base_sha": "2" * 40, "tree": "merge"}
    copy.write_text(
        json.dumps(json.loads(copy.read_text()) | {"pull_requests": [pull | {"folder": str(workshop.root)}]})
    )
    run = ebmend("mend", copy.parent, "--apply", env=workshop.env)
    assert (run.code, recipe.read_bytes()) == (2, before)
    assert "built from pull request 7" in run.err
