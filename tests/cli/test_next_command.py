"""Each command ends by naming the next one, in a line that can be pasted."""

import json
import shlex

import click
import pytest

from ebmend.cli.groups import ebmend as root
from ebmend.cli.next_command import CARRIED_FLAGS, suggest
from ebmend.report.codec import to_json
from ebmend.report.model import PullRequestRecord
from support.archives import tar_bytes
from support.next_command import next_command
from support.recipes import PATCH, sha256, write, write_recipe
from support.runs import sample_report

ARCHIVE = tar_bytes({"demo-1.0/f.txt": "one\n"}, compression="gz")
RECIPE = "my recipes/demo-1.0.eb"


@pytest.fixture
def recipe(tmp_path):
    def write_with(patch=PATCH, entry="demo-1.0_fix.patch"):
        folder = tmp_path / "my recipes"
        write(tmp_path / "my sources/demo.tar.gz", ARCHIVE)
        file = write(folder / "demo-1.0_fix.patch", patch)
        sums = [sha256(ARCHIVE), sha256(file)]
        return write_recipe(folder, f"sources = ['demo.tar.gz']\npatches = [{entry!r}]\nchecksums = {sums}\n")

    return write_with


@pytest.mark.parametrize("name", CARRIED_FLAGS)
def test_command_has_the_flags_that_are_carried_to_it(name):
    command = root
    for word in name.split():
        command = command.get_command(click.Context(command), word)
    assert set(CARRIED_FLAGS[name]) <= {flag for option in command.params for flag in option.opts}


def test_path_is_neither_an_option_nor_a_second_line(capsys, tmp_path):
    suggest("mend", type(tmp_path)("-it's"))
    suggest("mend", "a\nrm b")
    assert shlex.split(capsys.readouterr().out) == ["next:", "ebmend", "mend", "./-it's"]


@pytest.mark.slow
def test_lint_leads_through_its_fixes_and_a_check_to_a_build_with_the_same_settings(ebmend, recipe):
    recipe(entry="demo-1.0_fix.patch ")
    settings = ["--sourcepath", "my sources"]
    fix = next_command(ebmend("lint", "my recipes", *settings, "--arch=aarch64").out)
    assert fix == ["lint", "my recipes", *settings, "--arch=aarch64", "--fix"]
    check = next_command(ebmend(*fix).out)
    assert check[:2] == ["check", "my recipes"] and "aarch64" in check
    assert next_command(ebmend(*check).out) == ["build", "my recipes", *settings]


@pytest.mark.slow
def test_patch_that_is_applied_already_is_removed_and_the_recipe_checked_again(ebmend, recipe):
    recipe("Whisper.\n--- a/f.txt\n+++ b/f.txt\n@@ -1 +1 @@\n-ONE\n+one\n")
    remove = next_command(ebmend("check", RECIPE, "--sourcepath=my sources").out)
    assert remove[:4] == ["patch", "remove", "demo-1.0_fix.patch", RECIPE]
    preview = ebmend(*remove, "--dry-run")
    assert next_command(preview.err) == remove and "next:" not in preview.out
    assert ebmend(*next_command(ebmend(*remove).out)).code == 0


def test_patch_that_fails_leads_to_a_checkout_in_a_new_folder(ebmend, recipe, tmp_path):
    recipe(PATCH.replace("-one", "-two"))
    (tmp_path / "work").mkdir()
    run = ebmend("check", RECIPE, "--sourcepath", "my sources")
    assert next_command(run.out) == ["series", "checkout", RECIPE, "work-2", "--sourcepath", "my sources"]


@pytest.mark.parametrize(
    ("repo", "is_uploaded", "expected"),
    [
        (None, False, ["mend", "report"]),
        ("owner/name", False, ["report", "upload", "report"]),
        ("owner/name", True, ["pr", "status", "owner/name#7"]),
        ("--comment/x", True, None),
    ],
)
def test_triage_of_a_report_names_what_follows_it(ebmend, tmp_path, repo, is_uploaded, expected):
    pull = PullRequestRecord(repo=repo, number=7, head_sha="a" * 40, base_sha="b" * 40, tree="merge")
    pulls = [to_json(pull)] if repo else []
    write(tmp_path / "report/report.json", json.dumps(sample_report() | {"pull_requests": pulls}))
    if is_uploaded:
        write(tmp_path / "report/upload.json", "{}")
    assert next_command(ebmend("triage", "report").out) == expected


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (
            "== processing EasyBuild easyconfig r/demo-1.0.eb\n{compile}"
            "== FAILED: Installation ended unsuccessfully: shell command failed\n",
            ["build", "r/demo-1.0.eb"],
        ),
        (
            "ERROR: Installation of demo-1.0.eb failed: Couldn't apply patch file a.patch.\n",
            ["check", "{r}/demo-1.0.eb"],
        ),
        ("{compile}ERROR: Installation of other-1.0.eb failed: make\n", None),
        ("{compile}", None),
    ],
)
@pytest.mark.slow
def test_triage_of_a_log_names_a_command_if_its_recipe_is_here(ebmend, tmp_path, lines, expected):
    write_recipe(tmp_path / "r")
    write(tmp_path / "eb.log", lines.format(compile="a.c:1:1: error: unknown type name 'zork'\n"))
    robot = ["--robot-paths", str(tmp_path / "r")]
    run = ebmend("triage", "eb.log", *robot)
    assert next_command(run.out) == (expected and [word.format(r=robot[1]) for word in expected] + robot), run.out


def test_dry_run_leads_to_the_real_one(ebmend, tmp_path):
    file = write(tmp_path / "tree/f.txt", "one\n")
    preview = ebmend("patch", "apply", write(tmp_path / "a.patch", PATCH), "--dry-run", "--directory", "tree")
    assert ebmend(*next_command(preview.err)).code == 0 and file.read_text() != "one\n"
