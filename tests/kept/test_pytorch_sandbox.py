"""From failed tests to an installation with one compile, under the real easyblock and the real run_test.py."""

import os
import shutil
import subprocess
import sys

import pytest

from support.shared import require, shared
from support.slurm import LMOD

pytestmark = [pytest.mark.eb, pytest.mark.torch]

CRASH = "test_complex.py::TestComplexTensorCPU::test_conj_copy_cpu_complex128"
NOT_CLOSE = "test_type_info.py::TestDTypeInfo::test_to_real"


def test_loop(ebmend, tmp_path):
    sandbox, site = shared("bin/pytorch-sandbox"), tmp_path / "site"
    require(shutil.which("micromamba") and os.path.exists(LMOD), "needs micromamba and Lmod")
    subprocess.run([sys.executable, sandbox, site], check=True, capture_output=True)
    recipe = site / "repo/easyconfigs/p/PyTorch/PyTorch-2.6.0.eb"
    recipe.write_text(recipe.read_text().replace(" test_jit'", "'"))  # it takes as long as all others together
    (tmp_path / "tmp").mkdir()
    env = {
        "EASYBUILD_PREFIX": site / "eb",
        "LMOD_CMD": LMOD,
        "TMPDIR": tmp_path / "tmp",
        "EBMEND_DATA_DIR": site / "data",
    }

    def run(*words):
        return ebmend(*words, "--format=json", env=env).json

    (build,) = run("build", recipe, "--report-dir=report")["builds"]
    assert (sorted(build["failed_tests"]), build["totals"]["tests"], build["warnings"]) == ([CRASH, NOT_CLOSE], 27, [])
    tests = run("retest", "report", CRASH, "TestDTypeInfo.test_iinfo")["tests"]
    assert [test["verdict"] for test in tests] == ["fails", "passes"] and "Segmentation fault" in tests[0]["output"]

    trace = (site / "trace").read_text()
    mended = run("mend", "report", "--apply", "--skip", CRASH, "--rebuild", "--resume")
    assert [proposal["proof"]["verdict"] for proposal in mended["recipes"][0]["proposals"]] == ["proved"] * 2
    (again,) = mended["rebuild"]["report"]["builds"]
    assert (again["status"], again["left_out_tests"]) == ("success", ["test_comparison_utils.py"])
    assert (site / "trace").read_text() == trace, "nothing is compiled twice, and no sound test file runs again"
    assert list((site / "eb/modules/all").glob("PyTorch/2.6.0*"))
