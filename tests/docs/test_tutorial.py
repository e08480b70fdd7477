"""The tutorial and the README's examples, on PyTorch's own sources."""

import importlib.util
import json
import shutil

import pytest

from support.manual import Shell, blocks
from support.shared import ROOT, public_input, require


@pytest.mark.slow
def test_the_readme_shows_real_output(tmp_path):
    clone = tmp_path / "clone"
    clone.mkdir()
    for name in ("easyconfigs", "patches", "tests"):
        (clone / name).symlink_to(ROOT / name)
    (clone / "pytorch-v2.6.0.tar.gz").symlink_to(public_input("pytorch-2.6.0.gz"))
    _upgrade, block = blocks(ROOT / "README.md", "console")  # the upgrade needs downloads and a toolchain
    Shell(clone, {}).run(block)


def test_a_long_build_path_fails_and_mend_makes_it_pass(tmp_path, modules_tool):
    require(importlib.util.find_spec("torch"), "needs `pip install torch==2.13.0 expecttest numpy`")
    folder = tmp_path / "tutorial"
    (folder / "sources").mkdir(parents=True)
    (folder / "sources/pytorch-v2.6.0.tar.gz").symlink_to(public_input("pytorch-2.6.0.gz"))
    shutil.copy(ROOT / "docs/tutorial/torch-builtins-2.6.0.eb", folder)
    shell = Shell(folder, modules_tool.env)

    for block in blocks(ROOT / "docs/tutorial.md", "console"):
        shell.run(block)

    failed, mended = (json.loads((folder / name / "report.json").read_text()) for name in ("report", "again"))
    (build,), (again,), (patch,) = failed["builds"], mended["builds"], folder.glob("*.patch")
    assert (failed["status"], build["failed_step"]) == ("failed", "test")
    assert [test.rpartition(".")[2] for test in build["failed_tests"]] == ["test_del"]
    assert "+        with self.assertRaisesRegex(" in patch.read_text()
    assert (mended["status"], mended["host"]["build_path"]) == ("success", failed["host"]["build_path"])
    assert (again["totals"]["passed"], again["failed_tests"]) == (build["totals"]["tests"], [])
    assert [(entry["name"], entry["verdict"]) for entry in again["patches"]] == [(patch.name, "clean")]
