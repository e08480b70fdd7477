"""Options after `--`, and eb's own settings."""

import os

import pytest

from support.builds import JUNIT
from support.recipes import PATCH, sha256, write

HOOKS = """\
def parse_hook(config):
    config['description'] = 'changed by the site'

def pre_run_shell_cmd_hook(command, **kwargs):
    return command.replace('exit 1', 'true') if isinstance(command, str) else None

def module_write_hook(app, path, text):
    return text.replace('changed by', 'rewritten by')

def post_install_hook(app):
    if app.name == 'vetoed':
        raise ValueError('the site objects')
"""


@pytest.fixture(scope="module")
def robot(new_workshop):
    shop = new_workshop()
    shop.recipe("base")
    shop.recipe("rotten", runtest=f"echo tried >> {shop.root}/tries; exit 1")
    needs = {"top": "base", "first": "rotten", "second": "rotten"}
    recipes = [shop.recipe(name, dependencies=[(needed, "1.0")]) for name, needed in needs.items()]
    return shop, shop.build(*recipes, eb=["--robot"])


def test_dependency_that_the_robot_builds_has_its_own_entry(robot):
    shop, built = robot
    assert built.statuses[:2] == [("base", "success"), ("top", "success")]
    assert built["base"]["sha256"] == sha256(shop.root / "base-1.0.eb")
    assert "easybuild.log" in built["base"]["logs"]


def test_dependency_that_failed_is_not_tried_again(robot):
    shop, built = robot
    assert built.statuses[2:] == [("rotten", "failed"), ("first", "skipped"), ("second", "skipped")]
    assert built["first"]["notes"] == built["second"]["notes"] == ["it needs rotten-1.0.eb, which was not built"]
    assert (shop.root / "tries").read_text() == "tried\n"


def test_ignored_test_failure_is_not_a_plain_success(workshop):
    recipe = workshop.recipe("demo", runtest=f"echo '{JUNIT}' > results.xml; echo 2 failed; exit 1")
    built = workshop.build(recipe, eb=["--ignore-test-failure"])
    assert (built.code, built.report["status"], built["demo"]["failed_step"]) == (0, "tests-ignored", None)
    assert built.out.startswith("TEST FAILURES IGNORED") and "| 2 failed\n" in built.out
    assert list(built.junit("demo")) == ["results.xml"]
    assert workshop.installed("demo").exists()


def test_skipped_checks_are_noted(workshop):
    built = workshop.build(workshop.recipe("demo", runtest="false"), eb=["--skip-test-step", "--skip-sanity-check"])
    assert (built.report["status"], built["demo"]["skipped_steps"]) == ("success", ["test", "sanitycheck"])
    assert built.markdown.startswith("# INCOMPLETE: the test step was skipped, and the sanity check was skipped")


@pytest.mark.parametrize(
    ("option", "note"),
    [
        ("--stop=patch", "eb ran with --stop=patch"),
        ("-x", "eb ran with --extended-dry-run"),
        ("-D", "eb was asked not to build"),
    ],
)
def test_run_that_installs_nothing_is_nothing_built(workshop, option, note):
    built = workshop.build(workshop.recipe("demo"), eb=[option])
    assert (built.code, built.report["status"], built["demo"]["notes"]) == (0, "nothing-built", [note])
    assert f"log: {built.folder / built['demo']['logs']['console.log']}" in built.out
    assert not workshop.installed("demo").exists()


@pytest.mark.parametrize("way", ["environment", "file", "option"])
def test_site_hooks_run_and_their_return_values_count(workshop, way):
    hooks = write(workshop.root / "site_hooks.py", HOOKS)
    config = write(workshop.root / "site.cfg", f"[config]\nhooks = {hooks}\n")
    options = {
        "environment": {"env": {"EASYBUILD_HOOKS": hooks}},
        "file": {"env": {"EASYBUILD_CONFIGFILES": config}},
        "option": {"eb": ["--hooks", "site_hooks.py"]},
    }
    built = workshop.build(workshop.recipe("demo", runtest="exit 1"), **options[way])
    assert built.statuses == [("demo", "success")]
    (module,) = (workshop.prefix / "modules/all/demo").glob("1.0*")
    assert "rewritten by the site" in module.read_text()
    assert os.listdir(workshop.installed("demo", "easybuild/reprod/hooks")) == ["site_hooks.py"]


def test_failure_in_a_site_hook_counts_towards_its_step(workshop):
    built = workshop.build(workshop.recipe("vetoed"), eb=["--hooks", write(workshop.root / "site_hooks.py", HOOKS)])
    assert (built["vetoed"]["failed_step"], built["vetoed"]["error"]) == ("install", "ValueError: the site objects")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"eb": ["--job"]}, "--job cannot be passed"),
        ({"eb": ["--show-config"]}, "only prints something"),
        ({"eb": ["--easystack=all.yml"]}, "--easystack cannot be passed"),
        ({"eb": ["--jo", "--no-such-option"]}, "eb does not start"),
        ({"eb": ["--hooks=absent.py"]}, "absent.py"),
        ({"env": {"EASYBUILD_JOB": "1"}}, "--job cannot be passed"),
    ],
)
def test_option_that_cannot_work_is_a_usage_error_and_leaves_no_report(workshop, options, message):
    built = workshop.build(workshop.recipe("demo"), **options)
    assert built.code == 2 and message in built.err
    assert not built.folder.exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be refused")
def test_root_is_refused_as_eb_refuses_it(workshop):
    variable = "EASYBUILD_ALLOW_USE_AS_ROOT_AND_ACCEPT_CONSEQUENCES"
    built = workshop.build(workshop.recipe("demo"), env={variable: None})
    assert built.code == 2 and f"hint: build as another user, or set {variable}=1" in built.err
    assert not built.folder.exists()


def test_folders_may_have_spaces(new_workshop):
    shop = new_workshop("my work (2)")
    shop.prefix = shop.root.parent / "prefix"  # eb itself cannot install into such a folder
    write(shop.root / "patches/d/demo/shout.patch", PATCH)
    base = shop.recipe("base", folder="easyconfigs/b/base")
    recipe = shop.recipe("demo", folder="easyconfigs/d/demo", patches=["shout.patch"], dependencies=[("base", "1.0")])
    built = shop.build(recipe, eb=["--robot", f"--buildpath={shop.root / 'build here'}"])
    assert [(build["path"], build["status"]) for build in built.report["builds"]] == [
        (str(base), "success"),
        (str(recipe), "success"),
    ]
    assert shop.installed("demo").read_text() == "ONE\n"
