import pytest

from ebmend.errors import EbmendError
from ebmend.patchgen.differences import number, rounded_up
from ebmend.patchgen.engine import again
from ebmend.patchgen.rule import NoMatchError
from ebmend.series.source_tree import open_source

HEAD = "import torch\nclass TestA(Case):\n    def test_it(self):\n"
CALL = "self.assertEqual(a, b)"


def log(absolute="1.2e-05", relative="3e-06", line=4, code=CALL):
    return f"""\
FAIL: test_it (__main__.TestA)
Traceback (most recent call last):
  File "/build/x/test/test_it.py", line {line}, in test_it
    {code}
AssertionError: Tensor-likes are not close!

Greatest absolute difference: {absolute} at index (0,) (up to 1e-05 allowed)
Greatest relative difference: {relative} at index (1,) (up to 1.3e-06 allowed)
"""


def body(*lines):
    return HEAD + "".join(f"        {line}\n" for line in lines)


@pytest.mark.parametrize(("value", "text"), [(1.2e-5, "2e-5"), (2e-5, "3e-5"), (9.7e-4, "1e-3"), (0.25, "0.3")])
def test_differences_are_rounded_up_to_one_digit(value, text):
    assert number(rounded_up(value)) == text


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (CALL, "self.assertEqual(a, b, atol=2e-5, rtol=4e-6)"),
        ("self.assertEqual(a, b, rtol=0.5, atol=0)", "self.assertEqual(a, b, rtol=0.5, atol=2e-5)"),
        ("self.assertEqual(a, b, atol=t, rtol=0)", "self.assertEqual(a, b, atol=max(2e-5, t or 0), rtol=4e-6)"),
        ("self.assertEqual(a, b, **kw)", 'self.assertEqual(a, b, **{**kw, "atol": 2e-5, "rtol": 4e-6})'),
        ("self.assertTrue(torch.allclose(a, b, 0))", "self.assertTrue(torch.allclose(a, b, 4e-6, atol=2e-5))"),
    ],
)
def test_tolerances_are_set_and_never_lowered(project, before, after):
    project.write(body(before))
    project.mend("tolerance", log=log(code=before))
    assert project.read() == body(after)


def test_a_difference_beyond_the_cap_is_refused_unless_asked_for(project):
    project.write(body(CALL))
    with pytest.raises(NoMatchError, match="beyond the cap of 1e-2"):
        project.generate("tolerance", log=log("0.25", "inf"))
    assert b"atol=0.3, rtol=1.3e-6" in project.generate("tolerance", log=log("0.25", "inf"), cap=1).data
    assert b"atol=5, rtol=1.3e-6" in project.generate("tolerance", log=log("0.25", "nan"), atol=5).data


def test_a_log_with_timestamps_colour_and_other_line_numbers_finds_the_assertion(project):
    project.write(body("self.assertEqual(c, d)", CALL))
    project.mend("tolerance", log="".join(f"2026-01-02T03:04:05.6Z \x1b[31m{x}\r\n" for x in log(line=90).splitlines()))
    assert project.read() == body("self.assertEqual(c, d)", "self.assertEqual(a, b, atol=2e-5, rtol=4e-6)")


def test_the_patch_is_made_again_for_the_same_assertion_without_the_log(project):
    project.write(body(CALL, CALL))
    first = project.generate("tolerance", log=log(line=5))
    project.write(body("x = 1", CALL, "self.assertEqual(", "    a,", "    b,", ")"))
    with open_source(project.root, project.settings) as sources:
        project.apply(again(first.data, sources))
    assert project.read().endswith("b,\n            atol=2e-5,\n            rtol=4e-6,\n        )\n")
    project.write(body("self.assertEqual(c, d)"))
    with open_source(project.root, project.settings) as sources, pytest.raises(NoMatchError, match="no longer has"):
        again(first.data, sources)


@pytest.mark.slow
@pytest.mark.usefixtures("torch")
@pytest.mark.parametrize("style", ["short", "long", "native"])
def test_numpys_assertion_passes_afterwards(project, style):
    project.write("import numpy as np\n\ndef test_it():\n    np.testing.assert_allclose([1.00031], [1.0])\n")
    assert project.pytest(f"--tb={style}") == {"test_it": "FAILED"}
    project.mend("tolerance", log=project.log)
    assert project.pytest() == {"test_it": "PASSED"}
    assert "atol=4e-4, rtol=4e-4" in project.read()


@pytest.mark.parametrize(
    ("options", "message", "hint"),
    [
        ({"test": "TestA.test_it", "atol": 1, "rtol": 1}, "has 2 assertions", "test/test_it.py:5"),
        ({"line": "test_it.py:2", "atol": 1}, "has no assertion", "test/test_it.py:4"),
        ({"line": "test_it.py:4", "atol": 1}, "only together", "--rtol"),
        ({"line": "test_it.py:4", "atol": float("nan")}, "not a value", "number"),
        ({"test": "TestA.test_other", "log": log()}, "no differences", "TestA.test_it"),
        ({}, "needs to know", "--log"),
    ],
)
def test_a_request_that_falls_short_says_what_is_missing(project, options, message, hint):
    project.write(body(CALL, CALL))
    with pytest.raises(EbmendError, match=message) as error:
        project.generate("tolerance", **options)
    assert hint in error.value.hint


def test_unittests_own_assertion_is_left_alone(project):
    project.write(body(CALL).replace("Case", "unittest.TestCase"))
    with pytest.raises(NoMatchError, match="no assertion"):
        project.generate("tolerance", log=log())
