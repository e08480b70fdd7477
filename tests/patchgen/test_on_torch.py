"""Each rule, proved by running the patched tests on PyTorch's own test classes."""

import tarfile

import pytest

from ebmend.patchgen.engine import generate
from ebmend.patchgen.header import PatchMetadata
from ebmend.patchgen.rule import NoMatchError
from ebmend.series.source_tree import open_source
from support.shared import public_input

pytestmark = pytest.mark.usefixtures("torch")

HEAD = """
import copy
import unittest

import torch
from torch.testing._internal.common_device_type import dtypes, expectedFailureCPU, instantiate_device_type_tests, ops
from torch.testing._internal.common_dtype import floating_types
from torch.testing._internal.common_utils import TestCase, instantiate_parametrized_tests, parametrize
from torch.testing._internal.opinfo.core import DecorateInfo, OpInfo
"""
OPS = """
def info(name, **more):
    return OpInfo(name, dtypes=floating_types(), sample_inputs_func=lambda *args, **kwargs: [], **more)

op_db = [info("add"), info("div", variant_test_name="floor_rounding"), info("linalg.det")]
"""


def changed(before, after):
    assert before.keys() == after.keys()
    return {test: after[test] for test in before if before[test] != after[test]}


def stack(project, rule, *choices):
    with open_source(project.root, project.settings) as sources:
        for options in choices:
            patch = generate(rule, options, sources, PatchMetadata(reason="why"))
            sources = patch.sources
            yield patch


@pytest.mark.slow
def test_skip_reaches_the_named_variant_and_no_other(project):
    project.write(
        HEAD
        + OPS
        + """
class TestFoo(TestCase):
    @dtypes(torch.float32, torch.float64)
    def test_bar(self, device, dtype):
        pass

    @dtypes(torch.float32, torch.float64)
    def test_bar_more(self, device, dtype):
        pass

    @ops(op_db)
    def test_out(self, device, dtype, op):
        '''It has a docstring.'''

    @parametrize("n", [1, 2])
    @dtypes((torch.int8, torch.bool), (torch.int8, torch.int8))
    def test_pairs(self, device, dtypes, n):
        pass

    @dtypes(torch.float32, torch.float64)
    def test_whole(self, device, dtype):
        pass

    @dtypes(torch.float32, torch.float64)
    def test_device(self, device, dtype):
        pass

instantiate_device_type_tests(TestFoo, globals())

@instantiate_parametrized_tests
class TestPlain(TestCase):
    @parametrize("x", [1, 10, 0.5])
    def test_x(self, x):
        pass

    @parametrize("x", [1, 2])
    def test_all(self, x):
        pass

class Base(TestCase):
    def test_one(self):
        pass

    def test_two(self):
        pass

class Derived(Base):
    pass

class Template:
    def test_copied(self):
        pass

def copy_tests(source, target, suffix):
    setattr(target, f"test_copied_{suffix}", copy.deepcopy(source.test_copied))

class CpuTests(TestCase):
    pass

class GpuTests(TestCase):
    pass

copy_tests(Template, CpuTests, "cpu")
copy_tests(Template, GpuTests, "cuda")

from torch._dynamo.testing import make_test_cls_with_patches
Copy = make_test_cls_with_patches(Base, "DynamicShapes", "_dynamic_shapes")
""",
        "test/test_torch.py",
    )
    single = [
        "TestFooCPU.test_bar_cpu_float32",
        "TestFooCPU.test_bar_more_cpu_float64",
        "TestFooCPU.test_out_div_floor_rounding_cpu_float64",
        "TestFooCPU.test_out_linalg_det_cpu_float32",
        "TestFooCPU.test_pairs_n_2_cpu_int8_bool",
        "TestPlain.test_x_x_1",
        "Derived.test_one",
        "Base.test_two",
        "DynamicShapesBase.test_one_dynamic_shapes",
        "CpuTests.test_copied_cpu",
    ]
    whole = ["TestFooCPU.test_whole_cpu_float32", "TestFooCPU.test_whole_cpu_float64"]
    whole += ["TestPlain.test_all_x_1", "TestPlain.test_all_x_2"]
    whole += ["TestFooCPU.test_device_cpu_float32", "TestFooCPU.test_device_cpu_float64"]
    before = project.run("test_torch")
    assert set(before.values()) == {"passed"}
    templates = {"test": ["TestFoo.test_whole", "TestPlain.test_all", "TestFooCPU.test_device"]}
    gpu = {"test": "TestPlain.test_x_x_10", "without_gpu": True, "when": "IS_LINUX or IS_MACOS"}
    gpu["imports"] = "from torch.testing._internal.common_utils import IS_LINUX, IS_MACOS"
    project.apply(*list(stack(project, "skip-test", {"test": single}, templates, gpu)))
    expected = dict.fromkeys([*single, *whole, gpu["test"]], "skipped: why")
    assert changed(before, project.run("test_torch")) == expected


DRIFT = """
def check(actual, expected, atol=None, rtol=None):
    torch.testing.assert_close(actual, expected, atol=atol, rtol=rtol)

class TestFoo(TestCase):
    @dtypes(torch.float16, torch.float32, torch.float64)
    def test_sum(self, device, dtype):
        one = torch.ones(3, dtype=dtype)
        self.assertEqual(one, one)
        self.assertEqual(one + (9e-4 if dtype == torch.float16 else 3.3e-5), one)

    @ops(op_db, allowed_dtypes=[torch.float32])
    def test_op(self, device, dtype, op):
        self.assertEqual(
            torch.ones(2) + 2.5e-4,
            torch.ones(2),
            atol=1e-4,
            rtol=0,
        )

    @dtypes(torch.float32, torch.float64)
    def test_indirect(self, device, dtype):
        compare(self.assertEqual, torch.ones(2, dtype=dtype))

def compare(function, value):
    function(value + 3.3e-5, value)

instantiate_device_type_tests(TestFoo, globals())

class TestPlain(TestCase):
    def test_scalar(self):
        self.assertEqual(1.00042, 1.0)

    def test_helper(self):
        check(torch.ones(2) + 1.5e-4, torch.ones(2))

    def test_near_zero(self):
        torch.testing.assert_close(torch.full((2,), 4.4e-5), torch.zeros(2))

    def test_wrong(self):
        self.assertEqual(torch.ones(2), torch.zeros(2))
"""


@pytest.mark.slow
@pytest.mark.parametrize("runner", ["unittest", "--tb=long"])
def test_tolerance_from_a_log_passes_the_named_tests_and_leaves_the_others(project, runner):
    project.write(HEAD + OPS + DRIFT, "test/test_torch.py")

    def run():
        if runner == "unittest":
            return project.run("test_torch")
        return {test.replace("::", "."): state.lower() for test, state in project.pytest(runner).items()}

    before = run()
    tests = ["TestFooCPU.test_sum_cpu_float32", "TestFooCPU.test_op_add_cpu_float32"]
    tests += ["TestPlain.test_scalar", "TestPlain.test_helper", "TestPlain.test_near_zero"]
    choices = [{"log": project.log, "test": test} for test in tests]
    tests.append("TestFooCPU.test_indirect_cpu_float32")
    choices.append({"log": project.log, "test": tests[-1], "whole_test": True})
    project.apply(*list(stack(project, "tolerance", *choices)))
    assert changed(before, run()) == dict.fromkeys(tests, "passed")
    text = project.read("test/test_torch.py")
    assert "self.assertEqual(1.00042, 1.0, atol=5e-4, rtol=5e-4)" in text
    assert "check(torch.ones(2) + 1.5e-4, torch.ones(2), atol=2e-4, rtol=2e-4)" in text
    assert "torch.zeros(2), atol=5e-5, rtol=1.3e-6)" in text


@pytest.mark.slow
def test_unmark_reaches_the_named_variant_and_no_other(project):
    project.write(
        HEAD
        + """
def samples(*args, **kwargs):
    return []

op_db = [
    OpInfo("add", dtypes=floating_types(), sample_inputs_func=samples, skips=(
        DecorateInfo(unittest.expectedFailure, "TestFoo", "test_op", device_type="cpu", dtypes=[torch.float]),
        DecorateInfo(unittest.expectedFailure, "TestFoo", "test_op", device_type="cpu", dtypes=[torch.double]),
    )),
    OpInfo("mul", dtypes=floating_types(), sample_inputs_func=samples, skips=(
        DecorateInfo(unittest.expectedFailure, "TestFoo", "test_op"),
    )),
]

class TestFoo(TestCase):
    @ops(op_db)
    def test_op(self, device, dtype, op):
        self.assertEqual(dtype, torch.float32)

    @unittest.expectedFailure
    @dtypes(torch.float32, torch.float64)
    def test_bar(self, device, dtype):
        self.assertEqual(dtype, torch.float32)

    @expectedFailureCPU
    def test_device(self, device):
        pass

instantiate_device_type_tests(TestFoo, globals())

class Base(TestCase):
    works = False

    @unittest.expectedFailure
    def test_it(self):
        self.assertTrue(self.works)

class Derived(Base):
    works = True

if __name__ == "__main__":
    unittest.main()
""",
        "test/test_torch.py",
    )
    before = project.run("test_torch")
    tests = [test for test, state in before.items() if state != "xfailed"]
    assert len(tests) == 5
    project.mend("unmark-xfail", test=tests)
    assert changed(before, project.run("test_torch")) == dict.fromkeys(tests, "passed")
    assert "dtypes=[torch.float])" not in project.read("test/test_torch.py")


@pytest.mark.slow
def test_highlight_mends_pytorchs_own_test_under_a_long_path(project):
    with tarfile.open(public_input("pytorch-2.6.0.gz"), "r|gz") as archive:
        member = next(member for member in archive if member.name.endswith("/test/jit/test_builtins.py"))
        data = archive.extractfile(member).read()
    # The check goes wrong when the token's first place in the path lies far to the right.
    folder = "test/" + "x" * 150 + "/a"
    project.write(data, f"{folder}/test_builtins.py")
    project.write(
        f"""
        import importlib.machinery
        loader = importlib.machinery.SourceFileLoader("test_builtins", "{folder}/test_builtins.py")
        TestBuiltins = loader.load_module().TestBuiltins
        """,
        "test/test_torch.py",
    )
    before = project.run("test_torch")
    assert before["TestBuiltins.test_del"] == "failed"
    project.mend("highlight-to-regex", test="test_del (__main__.TestBuiltins)", log=project.log)
    assert changed(before, project.run("test_torch")) == {"TestBuiltins.test_del": "passed"}
    assert project.read(f"{folder}/test_builtins.py").count('Regex(RuntimeError, "undefined value a")') == 1


OPERATORS = """
def samples(*args, **kwargs):
    return []

shared = (DecorateInfo(unittest.skip("upstream"), "TestFoo", "test_other"),)
op_db = [
    OpInfo("add", dtypes=floating_types(), sample_inputs_func=samples),
    OpInfo("div",
           variant_test_name="floor_rounding",
           dtypes=floating_types(),
           sample_inputs_func=samples,
           skips=(
               DecorateInfo(unittest.skip("upstream"), "TestFoo", "test_other"),  # a comment
           )),
    OpInfo(
        "linalg.det",
        dtypes=floating_types(),
        sample_inputs_func=samples,
        decorators=[],
        skips=shared,
    ),
    OpInfo("mul", dtypes=floating_types(), sample_inputs_func=samples, skips=shared),
]

class TestFoo(TestCase):
    @ops(op_db)
    def test_out(self, device, dtype, op):
        self.assertEqual(torch.ones(2, dtype=dtype) + 3.3e-5, torch.ones(2, dtype=dtype))

instantiate_device_type_tests(TestFoo, globals())
"""


@pytest.mark.slow
def test_one_test_of_an_operator_gets_an_entry_in_its_opinfo(project):
    project.write(HEAD + OPERATORS, "test/test_torch.py")
    before = project.run("test_torch")
    names = ("add", "div_floor_rounding", "linalg_det")
    skipped, loosened = ([f"TestFooCPU.test_out_{name}_cpu_float{bits}" for name in names] for bits in (64, 32))
    project.mend("tolerance", log=project.log, test=loosened)
    project.mend("skip-test", test=skipped, on_platform="linux")
    expected = dict.fromkeys(skipped, "skipped: it is broken") | dict.fromkeys(loosened, "passed")
    assert changed(before, project.run("test_torch")) == expected
    text = project.read("test/test_torch.py")
    assert text.count("toleranceOverride({torch.float32: tol(atol=4e-5, rtol=4e-5)})") == 3
    assert text.count('active_if=sys.platform == "linux"') == 3
    assert ".id()" not in text and max(map(len, text.splitlines())) <= 120
    with pytest.raises(NoMatchError, match="skipped already"):
        project.generate("skip-test", test=skipped, on_platform="linux")
    again = project.generate("tolerance", test=loosened[0], atol=1e-3, whole_test=True)
    assert b"tol(atol=1e-3, rtol=4e-5)" in again.data
