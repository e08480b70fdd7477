"""`check --from-pr --comment`"""

from pathlib import Path

import pytest

from ebmend.github.comments import LONGEST_COMMENT
from ebmend.lint.result import CheckResult
from ebmend.pulls.verdicts import verdicts_comment
from ebmend.series.check import SeriesResult
from ebmend.series.result import PatchResult
from support.pulls import DEMO, FIX, recipe
from support.recipes import PATCH, write, write_recipe

pytestmark = pytest.mark.slow


def test_the_verdicts_are_one_comment_that_follows_the_head(ebmend, github, tmp_path):
    stale = PATCH.replace("-one", "-two")
    pull = github.add_repo().add_pull({DEMO: recipe(patch=stale), FIX: stale})
    command = ["check", "--from-pr", 1, "--source", write(tmp_path / "source/f.txt", "one\n").parent, "--comment"]

    assert "**Patch check**" in ebmend(*command, "--dry-run").err and not github.writes
    assert ebmend(*command).code == 1
    [body] = pull.bodies
    assert "| `fix.patch` | failed | `f.txt: hunk 1 does not fit` |" in body and pull.head_sha[:12] in body
    assert "source stands in for the first source" in body and str(tmp_path) not in body

    head = pull.push({DEMO: recipe(patch=PATCH), FIX: PATCH})
    run = ebmend(*command, "--format", "json")
    [body] = pull.bodies
    assert (run.code, run.json["comments"][0]["action"]) == (0, "updated")
    assert "all is in order" in body and head[:12] in body


def test_the_comment_says_how_a_new_recipe_differs_from_the_nearest(ebmend, github, tmp_path):
    old = write_recipe(tmp_path / "site", "maxparallel = 2")
    new = old.read_text().replace("1.0", "2.0").replace("= 2", "= 4")
    github.add_repo().add_pull({DEMO.replace("1.0", "2.0"): new})
    body = ebmend("check", "--from-pr", 1, "--robot-paths", old.parent, "--comment", "--dry-run").err
    assert "Against `demo-1.0.eb`" in body and "| option | `~ maxparallel 2 -> 4` |" in body


def test_the_comment_compares_an_edited_recipe_with_what_it_was(ebmend, github):
    github.add_repo(files={DEMO: recipe()}).add_pull({DEMO: recipe(extra="maxparallel = 4\n")})
    body = ebmend("check", "--from-pr", 1, "--comment", "--dry-run").err
    assert "Against what it was" in body and "| option | `+ maxparallel 4` |" in body


@pytest.mark.parametrize("flags", [["--comment"], ["--dry-run"]])
def test_a_comment_needs_a_pull_request(ebmend, flags):
    run = ebmend("check", "a.eb", *flags)
    assert run.code == 2 and "--comment" in run.err


def test_many_verdicts_are_cut_to_fit_with_the_failure_kept():
    def checked(name, *last):
        patches = [PatchResult(f"{'p' * 80}{number}.patch", None, "fuzz") for number in range(60)]
        return CheckResult(Path(name), SeriesResult((), (), ())._replace(patches=(*patches, *last)), ())

    results = [checked(f"{number}.eb") for number in range(100)]
    results.append(checked("bad.eb", PatchResult("@reviewer|secret`.patch", None, "failed")))
    body = verdicts_comment(results, 1, ["head"], lambda text: text.replace("secret", "***"))
    assert len(body) < LONGEST_COMMENT and "more recipes" in body
    assert "| `` @reviewer\\|***`.patch `` | failed |" in body
