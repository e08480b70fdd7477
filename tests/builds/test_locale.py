"""eb writes its environment and its folder down as text, and stops at what its locale cannot spell."""

import os

import pytest

from support.recipes import write_recipe

ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
UTF_8 = {"LC_ALL": "C.UTF-8"}
ACCENTED, LATIN_1 = os.fsdecode("caf\u00e9".encode()), os.fsdecode(b"caf\xe9")


def test_cache_that_the_locale_cannot_spell_does_not_stop_a_build(workshop):
    env = ASCII | {"EBMEND_CACHE_DIR": workshop.root / ACCENTED, "OLDPWD": ACCENTED}
    assert workshop.build(workshop.recipe("a"), env=env).statuses == [("a", "success")]


def test_variable_that_stops_eb_is_named(workshop):
    result = workshop.build(workshop.recipe("a"), env=ASCII | {"FULL_NAME": ACCENTED})
    assert result.code == 2 and "the variable FULL_NAME, which is not ASCII" in result.err
    assert "LC_ALL=C.UTF-8" in result.err


def test_current_folder_that_stops_eb_is_named(new_workshop):
    workshop = new_workshop(LATIN_1)
    result = workshop.build(workshop.recipe("a"), env=UTF_8 | {"PWD": workshop.root})
    assert result.code == 2 and "eb cannot work with the path" in result.err and "is not UTF-8" in result.err


def test_prefix_that_fails_a_build_is_named(workshop):
    workshop.prefix = workshop.root / LATIN_1
    (note,) = workshop.build(workshop.recipe("a"), env=UTF_8)["a"]["notes"]
    assert "eb cannot work with the path" in note and "is not UTF-8" in note


@pytest.mark.slow
def test_lint_is_stopped_by_neither(ebmend, tmp_path):
    recipe = write_recipe(tmp_path / LATIN_1, "")
    env = UTF_8 | {"EBMEND_CACHE_DIR": tmp_path / "cache", "FULL_NAME": LATIN_1}
    run = ebmend("lint", recipe.name, cwd=recipe.parent, env=env)
    assert run.code == 0 and "1 recipe" in run.out
