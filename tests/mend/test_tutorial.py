"""The manual's tutorial, on PyTorch's own tests."""

import importlib.util
import json
import shutil

from support.shared import ROOT, public_input, require

LONG = "a-long-build-path/as-some-sites-have/under-a-scratch-area/of-a-large-and-shared-parallel-file-system"


def test_a_long_build_path_fails_and_mend_makes_it_pass(workshop, ebmend, tmp_path):
    require(importlib.util.find_spec("torch"), "needs `pip install torch==2.13.0 expecttest numpy`")
    (workshop.sources / "pytorch-v2.6.0.tar.gz").symlink_to(public_input("pytorch-2.6.0.gz"))
    recipe = shutil.copy(ROOT / "docs/tutorial/torch-builtins-2.6.0.eb", workshop.root)
    failed = workshop.build(recipe, eb=["--buildpath", workshop.root / LONG])
    (build,) = failed.report["builds"]
    assert (failed.code, build["failed_step"]) == (1, "test")
    assert [test.rpartition(".")[2] for test in build["failed_tests"]] == ["test_del"]

    run = ebmend("mend", failed.folder, "--apply", "--rebuild", "--report-dir", "again", env=workshop.env)

    assert run.code == 0, run.out + run.err
    assert "highlighted but it is not" in run.out
    (patch,) = workshop.root.glob("*.patch")
    assert "+        with self.assertRaisesRegex(" in patch.read_text()
    report = json.loads((tmp_path / "again/report.json").read_text())
    (again,) = report["builds"]
    assert (report["status"], report["host"]["build_path"]) == ("success", str(workshop.root / LONG))
    assert (again["totals"]["passed"], again["failed_tests"]) == (build["totals"]["tests"], [])
    assert [(entry["name"], entry["verdict"]) for entry in again["patches"]] == [(patch.name, "clean")]
