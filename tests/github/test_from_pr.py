"""`lint` and `check` with --from-pr."""

import json
from pathlib import Path

import pytest

from support.pulls import DEMO, FIX, HOME, recipe
from support.recipes import PATCH, write

pytestmark = pytest.mark.slow


@pytest.fixture
def repo(github):
    return github.add_repo(files={DEMO: recipe(patch=PATCH), FIX: PATCH})


def examined(run):
    return sorted(Path(path).name for paths in run.json["examined"].values() for path in paths)


def rules(run):
    return sorted({finding["rule"] for finding in run.json["findings"]})


def test_patch_that_is_in_the_target_branch_is_found(ebmend, repo, tmp_path):
    pull = repo.add_pull({f"{HOME}/demo-2.0.eb": recipe(version="2.0", patch=PATCH)})
    source = write(tmp_path / "source/f.txt", "one\n").parent
    run = ebmend("check", "--from-pr", pull.number, "--source", source, "--format", "json")
    (checked,) = run.json["recipes"]
    assert (run.code, Path(checked["path"]).name) == (0, "demo-2.0.eb")
    assert [patch["verdict"] for patch in checked["patches"]] == ["clean"]
    assert run.json["pull_request"] == {"number": pull.number, "head_sha": pull.head_sha, "base_sha": repo.sha()}


def test_changed_patch_brings_its_users_and_not_the_files_that_it_names(ebmend, repo):
    pull = repo.add_pull({FIX: PATCH.replace("f.txt", "bashrc")})
    run = ebmend("lint", "--from-pr", pull.url + "/files", "--format", "json")
    assert run.json["pull_requests"][0]["files"] == [FIX]
    assert examined(run) == ["demo-1.0.eb", "fix.patch"]
    assert run.code == 1 and any("checksum" in rule for rule in rules(run))


def test_deleted_patch_brings_the_recipes_that_still_need_it(ebmend, repo):
    run = ebmend("lint", "--from-pr", repo.add_pull({FIX: None}).number, "--format", "json")
    assert (run.code, examined(run)) == (1, ["demo-1.0.eb"])


def test_paths_are_given_from_the_top_of_the_repository(ebmend, repo):
    number = repo.add_pull({DEMO: recipe(patch="other")}).number
    assert ebmend("lint", "--from-pr", number).out.startswith(f"{DEMO}:")
    assert f"::error file={DEMO},line=" in ebmend("lint", "--from-pr", number, "--format", "github").out
    results = ebmend("lint", "--from-pr", number, "--format", "sarif").json["runs"][0]["results"]
    assert results[0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == DEMO


def test_names_replace_the_list_and_mean_the_pull_requests_files(ebmend, repo, tmp_path):
    write(tmp_path / "demo-1.0.eb", "not a recipe")
    pull = repo.add_pull({f"{HOME}/demo-2.0.eb": "not a recipe"})
    run = ebmend("lint", "--from-pr", pull.number, "demo-1.0.eb", "--format", "json")
    assert (run.code, examined(run)) == (0, ["demo-1.0.eb"])
    assert "which does not change it" in run.err


def test_pull_request_cannot_switch_off_its_findings(ebmend, repo):
    files = {DEMO: recipe(patch="other"), f"{HOME}/.ebmend.toml": '[lint]\nexclude = ["*"]\n'}
    run = ebmend("lint", "--from-pr", repo.add_pull(files).number)
    assert run.code == 1 and ".ebmend.toml is not used" in run.err


def test_lint_settings_of_the_target_branch_count(ebmend, repo):
    repo.commit({".ebmend.toml": '[lint]\nexclude = ["*"]\n'})
    assert ebmend("lint", "--from-pr", repo.add_pull({DEMO: recipe(patch="other")}).number).code == 0


def test_recipe_is_not_run(ebmend, repo, tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')\n"
    number = repo.add_pull({DEMO: recipe() + code, "easybuild/__init__.py": code, "sitecustomize.py": code}).number
    assert [ebmend(verb, "--from-pr", number).code for verb in ("lint", "check")] == [1, 1]
    assert not (tmp_path / "ran").exists()


def test_fixes_are_shown_but_not_made(ebmend, repo):
    number = repo.add_pull({DEMO: recipe(patch=PATCH).replace(".org'", ".org '")}).number
    assert ebmend("lint", "--from-pr", number, "--fix").code == 2
    out = ebmend("lint", "--from-pr", number, "--dry-run").out
    assert "+homepage = 'https://example.org'\n" in out and f"+++ b/{DEMO}\n" in out


def test_enterprise_and_another_repository_with_the_patches_apart(ebmend, github):
    files = {"easyconfigs/d/demo/demo-1.0.eb": recipe(patch=PATCH), "patches/d/demo/fix.patch": PATCH}
    pull = github.add_repo("site/recipes", branch="main").add_pull(files)
    env = {"GITHUB_API_URL": f"{github.url}/api/v3"}
    run = ebmend("lint", "--from-pr", pull.number, "--repo", "site/recipes", "--format", "json", env=env)
    assert (run.code, examined(run)) == (0, ["demo-1.0.eb", "fix.patch"])


def test_pull_request_with_no_recipe_passes_and_says_so(ebmend, repo):
    run = ebmend("check", "--from-pr", repo.add_pull({"README.md": "New\n"}).number, "--format", "json")
    assert (run.code, json.loads(run.out)["recipes"]) == (0, [])
    assert "no recipe is changed" in run.err


@pytest.mark.parametrize(
    ("words", "said"),
    [(["99"], "has no pull request 99"), (["x"], "not a pull request"), ([""], "not a pull request"),
     (["1", "--changed", "main"], "not both")],
)  # fmt: skip
def test_bad_request_is_explained(ebmend, repo, words, said):
    run = ebmend("lint", "--from-pr", *words)
    assert run.code == 2 and said in run.err


@pytest.mark.parametrize(("given", "shown"), [("1@zz", "1@zz"), (",", "(empty)")])
def test_what_is_no_pull_request_is_shown_as_given(ebmend, github, given, shown):
    done = ebmend("lint", "--from-pr", given)
    assert done.code == 2 and f"not a pull request: {shown}\n" in done.err


@pytest.mark.parametrize(("name", "code"), [("easybuilders/easybuild-easyconfigs", 1), ("site/recipes", 0)])
def test_only_upstreams_repository_gets_its_profile(ebmend, github, name, code):
    github.add_repo(name, {DEMO: recipe()}).add_pull({DEMO: recipe(extra="parallel = 1\n")})
    assert ebmend("lint", "--from-pr", 1, "--repo", name).code == code
