"""What differs from site to site: the eb, the modules tool, the recipes."""

import os
import shutil
import sys

import pytest

from ebmend.config import Settings
from ebmend.eb.modules import find_modules_tool
from ebmend.errors import EbmendError
from ebmend.progress import SILENT
from support.builds import other_eb
from support.recipes import write
from support.shared import public_input, require


def test_eb_of_the_site_is_the_one_that_builds(workshop):
    script = f'#!/bin/sh\nexport WHOSE=site\nexec "{sys.executable}" -P -m easybuild.main "$@"\n'
    eb = write(workshop.root / "bin/eb", script)
    eb.chmod(0o755)
    recipe = workshop.recipe("demo", runtest='test "$WHOSE" = site')
    built = workshop.build(recipe, env={"PATH": f"{eb.parent}{os.pathsep}{os.environ['PATH']}"})
    assert built.statuses == [("demo", "success")]


def test_oldest_supported_eb_gives_true_results(workshop):
    recipes = workshop.recipe("good"), workshop.recipe("bad", runtest="python3 -c 'import absent_module'")
    built = workshop.build(*recipes, env=other_eb(workshop, "5.0.0"))
    assert built.report["host"]["easybuild"] == "5.0.0"
    assert built.statuses == [("good", "success"), ("bad", "failed")]
    assert built["bad"]["failed_step"] == "test" and "absent_module" in built["bad"]["causes"][0]["headline"]


def test_eb_that_is_too_old_is_named_with_a_way_out(workshop):
    built = workshop.build(workshop.recipe("demo"), env=other_eb(workshop, "4.9.4"))
    assert built.code == 2 and "is EasyBuild 4.9.4, and ebmend needs 5.0" in built.err and "EBMEND_EB=" in built.err


def test_install_path_that_eb_would_split_gets_a_warning(workshop):
    built = workshop.build(workshop.recipe("demo"), eb=["--installpath", workshop.root / "a b", "--stop=fetch"])
    assert "warning: eb does not quote the install path" in built.err


def test_failed_sanity_check_in_such_a_path_names_it_as_a_possible_cause(workshop):
    recipe = workshop.recipe("demo", sanity_check_paths={"files": ["absent"], "dirs": []})
    build = workshop.build(recipe, eb=["--installpath", workshop.root / "a b"])["demo"]
    assert (
        "may be why it failed" in build["notes"][0] and "The install path has a space" in build["causes"][0]["remedy"]
    )


@pytest.mark.parametrize(
    ("tool", "syntax", "module"), [("Lmod", "Lua", "1.0.lua"), ("EnvironmentModules", "Tcl", "1.0")]
)
def test_dependency_is_loaded_with_either_modules_tool(workshop, eb_info, modules_cache, tool, syntax, module):
    try:
        find_modules_tool(eb_info.site._replace(modules_tool=tool), Settings(cache_dir=modules_cache), SILENT)
    except EbmendError as error:
        require(False, f"needs {tool}: {error}")
    recipes = (
        workshop.recipe("base"),
        workshop.recipe("top", dependencies=[("base", "1.0")], runtest="ls $EBROOTBASE/f*"),
    )
    built = workshop.build(
        *recipes, eb=[f"--modules-tool={tool}", f"--module-syntax={syntax}"], env={"EBMEND_CACHE_DIR": modules_cache}
    )
    assert built.statuses == [("base", "success"), ("top", "success")]
    assert built.report["host"]["modules_tool"] == tool
    assert (workshop.prefix / "modules/all/top" / module).exists()


def test_broken_modules_tool_is_not_the_fault_of_a_recipe(workshop):
    tool = write(workshop.root / "bin/lmod", "#!/bin/sh\nexit 1\n")
    tool.chmod(0o755)
    env = {"LMOD_CMD": tool, "PATH": f"{tool.parent}{os.pathsep}{os.environ['PATH']}"}
    built = workshop.build(workshop.recipe("demo"), eb=["--modules-tool=Lmod"], env=env)
    assert built.code == 2 and "eb does not start" in built.err and "module --version" in built.err


def test_public_recipes_for_bzip2_and_unzip_are_installed(workshop):
    public = public_input("recipes")
    shutil.copy(public_input("bzip2"), workshop.sources / "bzip2-1.0.8.tar.gz")
    shutil.copy(public_input("unzip"), workshop.sources / "unzip60.tar.gz")
    recipes = public / "b/bzip2/bzip2-1.0.8.eb", public / "u/UnZip/UnZip-6.0.eb"
    built = workshop.build(*recipes, eb=["--filter-deps=binutils"])
    assert (built.code, built.statuses) == (0, [("bzip2", "success"), ("UnZip", "success")])
    assert {patch["verdict"] for patch in built["UnZip"]["patches"]} <= {"clean", "offset", "fuzz"}
    assert workshop.installed("UnZip", "bin/unzip", "6.0").exists()
