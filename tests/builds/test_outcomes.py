"""One run over recipes that each end in another way."""

import json

import pytest

from support.builds import JUNIT
from support.next_command import next_command
from support.recipes import PATCH, sha256, write

WRITE_JUNIT = f"echo '{JUNIT}' > results.xml"


@pytest.fixture(scope="module")
def shop(new_workshop):
    return new_workshop()


@pytest.fixture(scope="module")
def built(shop):
    write(shop.root / "repo/patches/g/good/shout.patch", PATCH)
    write(shop.root / "stale.patch", PATCH.replace("-one", "-absent"))
    extension = ("inner", "2.0", {"sources": ["tree.tar.gz"], "preinstall_cmd": "echo inner says no; exit 4"})
    recipes = [
        shop.recipe("child", dependencies=[("good", "1.0")]),
        shop.recipe("grandchild", dependencies=[("orphan", "1.0")]),
        shop.recipe("orphan", builddependencies=[("fetch", "1.0")]),
        shop.recipe("good", folder="repo/easyconfigs/g/good", patches=["shout.patch"], runtest=WRITE_JUNIT),
        shop.recipe("vandal", runtest=f"rm {shop.root}/gone-1.0.eb"),
        shop.recipe("gone"),
        shop.recipe("patch", patches=["stale.patch"]),
        shop.recipe("build", easyblock="MakeCp", files_to_copy=["f.txt"], prebuildopts="echo no $((6*7)); false && "),
        shop.recipe("test", runtest=f"{WRITE_JUNIT}; echo 1 test failed; exit 1"),
        shop.recipe("sanitycheck", sanity_check_paths={"files": ["absent.txt"], "dirs": []}),
        shop.recipe("extensions", exts_defaultclass="Tarball", exts_list=[extension]),
        shop.recipe("syntax", extra="x = (\n"),
        shop.recipe("lonely", dependencies=[("absent", "1.0")]),
        shop.recipe("killed", runtest=f"{WRITE_JUNIT}; echo last words; kill -9 $PPID"),
        shop.recipe("fetch", sources=["absent.tar.gz"]),
        shop.recipe("clever", extra="import os\nmoduleclass = os.path.basename('a/tools')\ndel os\n"),
    ]
    return shop.build(*recipes, "--format", "json")


def test_one_failure_fails_the_run_and_the_rest_are_still_built(built):
    assert (built.code, built.report["status"]) == (1, "failed")
    assert built.statuses[-1] == ("clever", "success")


def test_json_output_is_the_report(built):
    assert json.loads(built.out) == built.report


def test_patch_is_found_in_the_patches_folder_beside_easyconfigs(built, shop):
    assert shop.installed("good").read_text() == "ONE\n"
    (patch,) = built["good"]["patches"]
    assert (patch["name"], patch["verdict"], patch["sha256"]) == ("shout.patch", "clean", sha256(PATCH))


def test_success_names_its_module_recipe_and_steps(built, shop):
    good = built["good"]
    assert (good["status"], good["module"], good["failed_step"], good["error"]) == ("success", "good/1.0", None, None)
    assert good["sha256"] == sha256(shop.root / "repo/easyconfigs/g/good/good-1.0.eb")
    steps = [step["name"] for step in good["steps"]]
    assert steps[:4] == ["fetch", "ready", "extract", "patch"]
    assert {"test", "sanitycheck", "module"} <= set(steps)


def test_steps_are_listed_on_standard_error_when_it_is_no_terminal(built):
    assert "] good/1.0: test\n" in built.err
    assert "\x1b" not in built.err


@pytest.mark.parametrize("step", ["fetch", "patch", "build", "test", "sanitycheck", "extensions"])
def test_failure_names_its_step_and_keeps_the_log(built, step):
    assert (built[step]["status"], built[step]["failed_step"]) == ("failed", step)
    assert f"Starting {step} step" in built.log(step, "easybuild.log")
    assert f"| `{step}-1.0.eb` | failed in the {step} step |" in built.markdown


@pytest.mark.parametrize(
    ("name", "line"), [("build", "no 42"), ("test", "1 test failed"), ("extensions", "inner says no")]
)
def test_excerpt_is_the_output_of_the_command_that_failed(built, name, line):
    assert built[name]["excerpt"].endswith(f"\n{line}")
    assert built.log(name, "command.log").startswith("$ ")


@pytest.mark.parametrize(
    ("name", "words"), [("fetch", "absent.tar.gz"), ("sanitycheck", "absent.txt"), ("lonely", "absent/1.0")]
)
def test_error_is_in_the_words_of_eb(built, name, words):
    assert words in built[name]["error"]


def test_patch_problem_is_shown_before_anything_is_built(built):
    assert built.err.index("failed  stale.patch") < built.err.index(": fetch\n")
    assert built["patch"]["patches"][0]["verdict"] == "failed"


def test_syntax_error_fails_before_any_step(built):
    syntax = built["syntax"]
    assert (syntax["status"], syntax["failed_step"], syntax["steps"]) == ("failed", None, [])
    assert "syntax-1.0.eb" in syntax["error"]
    assert "ERROR" in built.log("syntax", "console.log")


def test_recipe_that_is_gone_when_its_turn_comes_fails_alone(built):
    assert (built["gone"]["status"], built["gone"]["sha256"]) == ("failed", None)


def test_recipe_that_only_eb_can_read_is_built(built, shop):
    assert "unreadable" in [finding["rule"] for finding in built["clever"]["findings"]]
    assert shop.installed("clever").exists()


def test_dependency_is_built_first(built):
    assert built.statuses[:2] == [("good", "success"), ("child", "success")]


def test_all_that_needs_a_failed_recipe_is_skipped(built):
    assert built.statuses[2:5] == [("fetch", "failed"), ("orphan", "skipped"), ("grandchild", "skipped")]
    assert built["orphan"]["notes"] == ["it needs fetch-1.0.eb, which was not built"]


@pytest.mark.parametrize("name", ["good", "test", "killed"])
def test_junit_files_are_kept_but_not_those_that_came_with_the_sources(built, name):
    assert built.junit(name) == {"results.xml": JUNIT + "\n"}


def test_log_of_a_success_is_kept_though_the_build_folder_is_gone(built, shop):
    assert not list((shop.prefix / "build").glob("good/**/results.xml"))
    assert "Starting module step" in built.log("good", "easybuild.log")


def test_eb_that_is_killed_is_a_failure_of_the_step_it_was_in(built):
    killed = built["killed"]
    assert (killed["status"], killed["failed_step"]) == ("failed", "test")
    assert "killed by signal 9" in killed["error"]
    assert "Starting test step" in built.log("killed", "easybuild.log")


def test_unmasked_logs_are_removed(built):
    assert not (built.folder / ".work").exists()


def test_hooks_of_ebmend_are_not_archived_with_the_installation(built, shop):
    assert shop.installed("good", "easybuild/reprod").is_dir()
    assert not shop.installed("good", "easybuild/reprod/hooks").exists()


def test_host_is_described(built, shop, eb_info):
    host = built.report["host"]
    assert (host["easybuild"], host["build_path"]) == (eb_info.site.version, str(shop.prefix / "build"))


def test_a_failed_rebuild_says_that_the_module_is_gone(shop):
    shop.recipe("twice")
    assert shop.build("twice-1.0.eb").code == 0
    shop.recipe("twice", postinstallcmds=["false"])
    said = [shop.build("twice-1.0.eb", eb=["--rebuild"]).out for _ in range(2)]
    assert ["eb removed the module twice/1.0" in text for text in said] == [True, False]


def test_installed_recipe_is_nothing_built_and_the_earlier_report_is_kept(built, shop):
    folder = shop.root / "reused"
    write(folder / "report.json", json.dumps(built.report))
    write(folder / "builds/1-other-1.0/console.log", "old")
    again = shop.build("child-1.0.eb", report_dir=folder)
    assert (again.code, again.report["status"]) == (0, "nothing-built")
    assert again.out.startswith("NOTHING BUILT") and "already installed" in again.out
    assert next_command(again.out)[-1] == "--rebuild"
    (earlier,) = (folder / "earlier").iterdir()
    assert json.loads((earlier / "report.json").read_text()) == built.report
    assert (earlier / "builds/1-other-1.0/console.log").read_text() == "old"
    assert [path.name for path in (folder / "builds").iterdir()] == ["1-child-1.0"]


def test_recipe_that_eb_builds_from_a_copy_is_reported_under_its_own_name(workshop):
    built = workshop.build(workshop.recipe("demo", extra='usage = """\n  [options]\n"""\n'))
    assert built.statuses == [("demo", "success")]


def test_dependency_that_is_not_installed_leads_to_the_same_command_with_robot(workshop):
    workshop.recipe("base")
    built = workshop.build(workshop.recipe("top", dependencies=[("base", "1.0")]))
    assert (built.code, next_command(built.out)[0], next_command(built.out)[-1]) == (1, "build", "--robot")


@pytest.mark.parametrize(
    ("runs", "start"),
    [((0,), "SUCCESS, but not a clean one: unittest ran no tests"), ((0, 2), "SUCCESS: ")],
)
def test_build_whose_runners_had_no_test_at_all_is_not_clean(workshop, runs, start):
    command = " && ".join(f"printf 'Ran {count} tests in 0.000s\\n\\nOK\\n'" for count in runs)
    assert workshop.build(workshop.recipe("empty", runtest=command)).out.startswith(start)
