"""Which of a recipe's commands are understood, and what GNU sed makes of them."""

import pytest

from ebmend.config import Settings
from ebmend.eb.info import load_eb_info
from ebmend.recipe.read import read_recipe
from ebmend.requirements.commands import plain_seds
from ebmend.requirements.sed import run_seds
from support.recipes import write_recipe

FILES = {"setup.py": "numpy<2\nscipy\n", "a/b.txt": "one\n"}


@pytest.fixture
def seds(tmp_path):
    vocabulary = load_eb_info(Settings.load()).vocabulary

    def read(command):
        recipe = read_recipe(write_recipe(tmp_path, f"preinstallopts = {command!r}\n"), vocabulary)
        return plain_seds(recipe.main, recipe).get("preinstallopts")

    return read


def run(seds):
    return run_seds(seds, lambda path: FILES.get(path, ""))


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("sed -i '/numpy/d' setup.py && ", "scipy\n"),
        (
            """export A=1 && sed -i.bak -e "s/<2$//" -e 's/scipy/%(version)s;&/' ./setup.py; env B="1 2" """,
            "numpy\n1.0;scipy\n",
        ),
        ("sed -Ei s'/(num|sci)py/x/' setup.py a/b.txt && sed -i 1d setup.py &&", "x\n"),
    ],
)
def test_plain_seds_are_run_in_order(seds, command, expected):
    outcome = run(seds(command))
    assert (outcome.texts, outcome.idle, outcome.failed) == ({"setup.py": expected}, [], [])


@pytest.mark.parametrize(
    "command",
    [
        'sed -i "/$NAME/d" setup.py && ',
        "sed -i '/a/d' *.py && ",
        "sed -i '/a/d' ../setup.py && ",
        "sed -i '/a/d' /etc/passwd && ",
        "sed -i -f script setup.py && ",
        "sed '/a/d' setup.py > new && ",
        "sed -i '/a/d' setup.py || true && ",
        "sed -i '/a/d setup.py && ",
        "cd a && sed -i '/a/d' setup.py && ",
        "A=$(./make) && ",
        "A=1 ./make && ",
    ],
)
def test_any_other_command_is_not_understood(seds, command):
    assert seds(command) is None


def test_a_sed_is_idle_if_it_surely_changes_nothing(seds):
    found = seds("sed -i /torch/d setup.py && sed -i 1d gone.cfg && sed -i 's,%(installdir)s,,' setup.py && ")
    outcome = run(found)
    assert (outcome.idle, outcome.failed) == (found[:2], found[1:2])


@pytest.mark.parametrize("script", ["w {}", "e touch {}", "s,.*,touch {},e", ":a;s/.*/&&/;ba"])
def test_a_script_can_neither_run_a_command_nor_write_a_file_nor_grow_for_ever(seds, tmp_path, script):
    outcome = run(seds(f"sed -i '{script.format(tmp_path / 'made')}' setup.py && "))
    assert outcome.failed and not (outcome.texts or outcome.idle or (tmp_path / "made").exists())
