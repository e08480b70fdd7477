import re
from pathlib import Path

import jsonschema
import pytest

from support.git import commit_all, git
from support.recipes import PATCH, sha256, write, write_recipe
from support.shared import ROOT

pytestmark = pytest.mark.slow

BODY = f"sources = ['s.tar']\npatches = ['a.patch']\nchecksums = [None, '{sha256(PATCH)}']\n"


def names(run):
    return [(Path(finding["path"]).name, finding["rule"]) for finding in run.json["findings"]]


def test_errors_fail_and_warnings_fail_only_when_strict(tmp_path, ebmend):
    write_recipe(tmp_path, "dependencies = {('a', '1')}")
    run = ebmend("lint", ".")
    assert run.code == 0
    assert run.out.startswith("demo-1.0.eb:7: warning: `dependencies` is written as a set")
    assert "1 recipe: 1 warning; --fix can mend 1\nnext: ebmend lint " in run.out
    assert ebmend("lint", ".", "--strict").code == 1
    write_recipe(tmp_path, "start_dir = 'a '")
    assert ebmend("lint", ".").code == 1
    assert ebmend("lint", ".", "--ignore", "stray-whitespace,schema").code == 0


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["absent.eb"], "no recipe absent.eb"),
        ([".", "--select", "missing-coma"], "did you mean missing-comma?"),
        ([], "--changed"),
    ],
)
def test_a_job_that_cannot_be_done_exits_with_2(ebmend, args, said):
    run = ebmend("lint", *args)
    assert (run.code, said in run.err) == (2, True)


def test_fix_shows_what_it_did_and_a_second_run_does_nothing(tmp_path, ebmend):
    paths = [write_recipe(tmp_path, BODY, version=version) for version in "12"]
    patch = write(tmp_path / "a.patch", "Edited.\n" + PATCH)
    preview = ebmend("lint", "demo-1.eb", "--fix", "--dry-run")
    assert (preview.code, preview.out.count(f"+checksums = [None, '{sha256(patch)}']")) == (1, 2)
    assert all(sha256(PATCH) in path.read_text() for path in paths)
    run = ebmend("lint", "demo-1.eb", "--fix")
    assert (run.code, re.findall(r"(demo-\d.eb):9: fixed", run.out)) == (0, ["demo-1.eb", "demo-2.eb"])
    assert ebmend("lint", ".", "--fix", "--format", "json").json == {"findings": [], "fixed": [], "diff": ""}


@pytest.fixture
def branch(tmp_path):
    """A branch that has edited a patch, while main has moved on."""
    write(tmp_path / "patches/d/demo/a.patch", PATCH + "-- \n2.39.0\n")
    body = BODY.replace(sha256(PATCH), sha256(PATCH + "-- \n2.39.0\n"))
    for version in "12":
        write_recipe(tmp_path / "easyconfigs/d/demo", body, version=version)
    other = write_recipe(tmp_path / "easyconfigs/o/other", "start_dir = 'a '", name="other")
    commit_all(tmp_path)
    git(tmp_path, "branch", "work")
    other.write_text(other.read_text() + "\n# moved on\n")
    commit_all(tmp_path)
    git(tmp_path, "checkout", "--quiet", "work")
    write(tmp_path / "patches/d/demo/a.patch", PATCH + "-- \n2.43.0\n")
    return tmp_path


def test_changed_takes_every_user_of_a_changed_patch_and_nothing_else(branch, ebmend):
    write_recipe(branch / "easyconfigs/n/new", "dependencies = {('a', '1')}", name="new")
    run = ebmend("lint", "--changed", "main", "--format", "json")
    assert names(run) == [
        ("demo-1.eb", "wrong-checksum"),
        ("demo-2.eb", "wrong-checksum"),
        ("new-1.0.eb", "unordered-dependencies"),
    ]
    assert "same hunks, other bytes" in run.json["findings"][0]["message"]
    commit_all(branch)
    checked = ebmend("check", "--changed", "main", "--format", "json").json["recipes"]
    assert sorted(Path(recipe["path"]).name for recipe in checked) == ["demo-1.eb", "demo-2.eb", "new-1.0.eb"]


def test_changed_finds_the_users_of_a_deleted_patch(branch, ebmend):
    git(branch, "rm", "--quiet", "--force", "patches/d/demo/a.patch")
    run = ebmend("lint", "--changed", "main", "--format", "json")
    assert names(run) == [("demo-1.eb", "missing-patch"), ("demo-2.eb", "missing-patch")]


def test_changed_takes_the_path_of_a_deleted_file_but_not_a_mistyped_one(branch, ebmend):
    (branch / "patches/d/demo/a.patch").unlink()
    assert ebmend("lint", "--changed", "main", "patches/d/demo/a.patch").code == 1
    for verb in ("lint", "check"):
        run = ebmend(verb, "--changed", "main", "easyconfig")
        assert (run.code, "there is no file or folder easyconfig" in run.err) == (2, True)


def test_changed_with_no_changes_passes_and_with_a_wrong_ref_says_so(branch, ebmend):
    commit_all(branch)
    assert [ebmend(verb, "--changed", "HEAD").code for verb in ("lint", "check")] == [0, 0]
    run = ebmend("lint", "--changed", "--output=x")
    assert (run.code, "cannot find where this branch left" in run.err) == (2, True)


def test_annotations_and_sarif_name_files_from_the_top_of_the_repository(tmp_path, ebmend):
    folder = tmp_path / "my, recipes"
    write_recipe(folder, "patches = ['100%\\n::error::x.patch']\nchecksums = [None]")
    commit_all(tmp_path)
    [line] = ebmend("lint", ".", "--format", "github", "--ignore=unquoted-name", cwd=folder).out.splitlines()
    assert line.startswith("::error file=my%2C recipes/demo-1.0.eb,line=7,title=missing-patch::")
    assert "::my, recipes/demo-1.0.eb:7: 100%25%0A::error::x" in line
    [run] = ebmend("lint", ".", "--format", "sarif", "--ignore=unquoted-name", cwd=folder).json["runs"]
    [result] = run["results"]
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "my%2C%20recipes/demo-1.0.eb"},
        "region": {"startLine": 7},
    }
    assert result["ruleId"] in [rule["id"] for rule in run["tool"]["driver"]["rules"]]
    assert all(rule["fullDescription"]["text"] and rule["help"]["text"] for rule in run["tool"]["driver"]["rules"])


def test_check_finds_an_excluded_test_that_the_sources_lack_and_annotates_a_failed_patch(tmp_path, ebmend):
    for name in ("f.txt", "test/test_here.py", "test/moved/test_old.py"):
        write(tmp_path / "src" / name, "other\n")
    write(tmp_path / "a.patch", PATCH)
    write_recipe(
        tmp_path, BODY + "excluded_tests = {'': ['test_here', 'doctests',\n 'test_old']}", easyblock="EB_PyTorch"
    )
    lines = ebmend("check", "demo-1.0.eb", "--source", "src", "--format", "github").out.splitlines()
    assert lines == [
        "::warning file=demo-1.0.eb,line=11,title=excluded-test-missing::demo-1.0.eb:11: "
        "test/test_old.py is not in the sources%0Ahint: did you mean moved/test_old?",
        "::error file=a.patch,line=4,title=patch-failed::a.patch:4: a.patch in demo-1.0.eb: f.txt: hunk 1 does not fit",
    ]


def test_the_pre_commit_hooks_run_on_the_files_that_they_select(tmp_path, ebmend):
    hooks = (ROOT / ".pre-commit-hooks.yaml").read_text()
    write_recipe(tmp_path, BODY)
    write(tmp_path / "a.patch", "Edited.\n" + PATCH)
    assert all(re.search(pattern, "a.patch") for pattern in re.findall(r"files: '(.*)'", hooks))
    assert [ebmend(*entry.split(), "a.patch").code for entry in re.findall(r"entry: ebmend (.*)", hooks)] == [1, 0]


@pytest.mark.parametrize("kind", ["recipe", "report"])
def test_the_printed_schemas_are_valid(ebmend, kind):
    schema = ebmend("schema", kind).json
    jsonschema.Draft202012Validator.check_schema(schema)
    assert schema["required"]


def test_the_shell_completes_commands_and_rule_names(ebmend):
    def completions(words):
        env = {"_EBMEND_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": len(words.split()) - 1}
        return [line.partition(",")[2] for line in ebmend(env=env).out.splitlines()]

    assert "_EBMEND_COMPLETE=bash_complete" in ebmend("completion", "bash").out
    assert completions("ebmend patch rem") == ["remove"]
    assert completions("ebmend lint --ignore schema,stray") == ["schema,stray-whitespace"]


def test_the_projects_own_recipes_are_clean(ebmend):
    assert ebmend("lint", "easyconfigs", "patches", "--strict", cwd=ROOT).code == 0


def test_in_a_c_locale_odd_folders_work_and_a_name_that_it_cannot_spell_is_explained(tmp_path, ebmend):
    folder = tmp_path / "-a 'b' [*] caf\udce9"
    write(folder / "é.patch", PATCH)
    path = write_recipe(folder, "sources = ['s']\npatches = ['é.patch']\nchecksums = [None, None]\nstart_dir = 'é '")
    run = ebmend("lint", ".", "--fix", env={"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"})
    assert "cannot be spelled in this locale" in run.out and path.read_text().endswith("start_dir = 'é'")
    assert ebmend("lint", ".", "--strict").code == 0
