"""From a build that fails before its tests to an installed one, with the real eb."""

import shutil

import pytest

from ebmend import api
from support.archives import write_archive
from support.recipes import write

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="needs gcc and g++")
INSTALL = "install:\n\tinstall -D {0} $(PREFIX)/{1}\n"


def package(workshop, name, files, installs, **parameters):
    write_archive(workshop.sources / f"{name}.tar.gz", {f"{name}/{file}": text for file, text in files.items()})
    return workshop.recipe(
        name,
        folder=f"easyconfigs/{name[0]}/{name}",
        easyblock="ConfigureMake",
        sources=[f"{name}.tar.gz"],
        skipsteps=["configure"],
        installopts="PREFIX=%(installdir)s",
        sanity_check_paths={"files": [installs], "dirs": []},
        **parameters,
    )


def mend(workshop, ebmend, recipe, *flags):
    failed = workshop.build(recipe)
    assert failed.code == 1
    done = ebmend("mend", failed.folder, "--apply", "--rebuild", *flags, env=workshop.env, cwd=workshop.root)
    return failed, done


def test_rounds_add_a_program_and_then_a_flag(workshop, ebmend):
    generator = {"gen": "#!/bin/sh\necho 'int shared;'\n", "Makefile": "all:\n" + INSTALL.format("gen", "bin/zorkgen")}
    package(workshop, "frobozz", generator, "bin/zorkgen")
    make = "all:\n\tzorkgen > b.c\n\t$(CC) -fno-builtin -o demo a.c b.c\n" + INSTALL.format("demo", "bin/demo")
    recipe = package(
        workshop, "demo", {"a.c": "int shared;\nint main(void) { return 0; }\n", "Makefile": make}, "bin/demo"
    )

    failed, done = mend(workshop, ebmend, recipe, "--rounds=4", "--resume")

    assert failed["demo"]["causes"][0]["remedy"].startswith("Add ('frobozz', '1.0') to `builddependencies`")
    assert done.code == 0 and workshop.installed("demo", "bin/demo").exists(), done.out + done.err
    summary = done.out[done.out.index("after 2 rounds, the build passes") :]
    assert "add ('frobozz', '1.0') to builddependencies" in summary and "add -fcommon to buildopts" in summary


def test_an_edit_that_does_not_remove_its_cause_is_taken_back_and_the_others_stay(workshop, ebmend):
    files = {"a.cc": "uint8_t a;\n", "b.c": "int answer = OLD_ZERO;\n", "Makefile": "all:\n\tgcc -c a.cc b.c\n"}
    recipe = package(workshop, "demo", files, "bin/demo")
    useless = "--- a/b.c\n+++ b/b.c\n@@ -1 +1 @@\n-int answer = OLD_ZERO;\n+int answer = (OLD_ZERO);\n"
    write(recipe.with_name("demo-0.9_useless.patch"), useless)
    write(
        recipe.with_name("demo-0.9.eb"),
        recipe.read_text().replace("'1.0'", "'0.9'") + "patches = ['demo-0.9_useless.patch']\n",
    )

    failed, refused = mend(workshop, ebmend, recipe, "--resume", "--", "--optarch=GENERIC")
    assert refused.code == 2 and "cannot be resumed" in refused.err and "patches" not in recipe.read_text()

    flags = ("--apply", "--rebuild", "--rounds=3", "--format=json")
    done = ebmend("mend", failed.folder, *flags, env=workshop.env, cwd=workshop.root)

    judged = {edit["rule"]: edit["outcome"] for edit in done.json["judged"]}
    assert (done.code, judged) == (1, {"add-include": "kept", "borrow-patch": "taken back"})
    assert "include-stdint.patch" in recipe.read_text() and "useless" not in recipe.read_text()
    assert recipe.with_name("demo-1.0_include-stdint.patch").exists()
    again = api.mend(done.json["earlier_rounds"][0]["rebuild"]["folder"])
    assert [(edit.rule, edit.is_applied) for edit in again.edits] == [("borrow-patch", False)] and not again.rebuild
