import pytest

from ebmend.patchgen.engine import generate
from ebmend.patchgen.header import PatchMetadata
from ebmend.patchgen.logs import FailedTest
from ebmend.patchgen.rule import NoMatchError
from ebmend.series.source_tree import open_source

TESTS = """
import pytest, torch
DB = [OpInfo("div", variant_test_name="floor")]
class TestA(Case):
    @dtypesIfCUDA(torch.half)
    @dtypes(torch.float, torch.int8)
    def test_typed(self, device, dtype): pass

    @parametrize("n,word", [(1, "a"), (-0.5, "b")])
    @parametrize("flag", [True, False])
    def test_listed(self, device, n, word, flag): pass

    @parametrize("n", range(3))
    def test_computed(self, device, n): pass

    @ops(DB)
    def test_op(self, device, dtype, op): pass

@pytest.mark.parametrize("a", [1, None])
@pytest.mark.parametrize("b", ["x"])
def test_plain(a, b, tmp_path): pass
"""


@pytest.fixture
def skip(project):
    project.write(TESTS)
    return lambda test: project.generate("skip-test", test=test)


@pytest.mark.parametrize(
    "test",
    [
        "TestACPU.test_typed_cpu_float32",
        "TestACUDA.test_typed_cuda_float16",
        "TestACPU.test_typed",
        "TestACPU.test_listed_n_-0_5_word_b_flag_True_cpu",
        "TestACPU.test_op_div_floor_cpu_bfloat16",
        "test_it.py::test_plain[x-None]",
    ],
)
def test_a_variant_that_the_decorators_make_gets_no_note(skip, test):
    assert skip(test).notes == ()


@pytest.mark.parametrize(
    ("test", "hint"),
    [
        ("TestACPU.test_typed_cpu_float64", "float32 and int8"),
        ("TestACUDA.test_typed_cuda_float32", "float16"),
        ("TestACPU.test_typed_cpu", "float32 and int8"),
        ("TestACPU.test_listed_n_1_word_a_flag_true_cpu", "did you mean n_1_word_a_flag_True"),
        ("TestACPU.test_op_div_cpu_float33", "TestA.test_op"),
    ],
)
def test_a_variant_that_they_rule_out_is_refused(skip, test, hint):
    with pytest.raises(NoMatchError) as error:
        skip(test)
    assert hint in error.value.hint


@pytest.mark.parametrize(
    "test", ["TestACPU.test_computed_n_7_cpu", "TestACPU.test_op_div_flor_cpu_int8", "test_it.py::test_plain[1-x]"]
)
def test_one_that_cannot_be_confirmed_gets_a_note_unless_it_ran(project, skip, test):
    assert "exists" in skip(test).notes[0]
    with open_source(project.root, project.settings) as sources:
        assert not generate("skip-test", {}, sources, PatchMetadata("why"), failures=[FailedTest(test)]).notes
