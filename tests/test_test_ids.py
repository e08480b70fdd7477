import json
import pickle

import pytest

from ebmend.errors import EbmendError
from ebmend.test_ids import TestId, parse_id


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("dir/test_x.py::TestA::test_b", "dir/test_x.py::TestA::test_b"),
        ("FAILED [0.01s] dir/test_x.py::TestA::test_b - AssertionError: a::b", "dir/test_x.py::TestA::test_b"),
        ("dist-gloo:dir/test_x.py::TestA::test_b", "dir/test_x.py::TestA::test_b"),
        ("test_x.py::test_b[a b-1.5] FAILED", "test_x.py::test_b[a b-1.5]"),
        ("test_x.py::TestA", "test_x.py::TestA"),
        ("TestA::test_b", "TestA::test_b"),
        ("TestA.test_b", "TestA::test_b"),
        ("TestA.test_b_p_0.5", "TestA::test_b_p_0.5"),
        ("__main__.TestA.test_b", "TestA::test_b"),
        ("dist-gloo:pkg.test_x.TestA.test_b", "pkg/test_x.py::TestA::test_b"),
        ("test_x.test_b", "test_x.py::test_b"),
        ("test_b (__main__.TestA)", "TestA::test_b"),
        ("test_b (jit.test_x.TestA.test_b) ... FAIL", "jit/test_x.py::TestA::test_b"),
        ("DISABLED test_b (__main__.TestA)", "TestA::test_b"),
        ("UNEXPECTED SUCCESS: test_b (__main__.TestA.test_b)", "TestA::test_b"),
        ("PYTORCH_OPINFO_SAMPLE_INPUT_INDEX=1 python test/test_x.py TestA.test_b", "test/test_x.py::TestA::test_b"),
        (" `test_b` ", "test_b"),
    ],
)
def test_ids_are_read_as_people_paste_them(text, expected):
    assert str(parse_id(text)) == expected


@pytest.mark.parametrize("text", ["", "two words", "test_x.py", "TestA.test_b\n--- a/x", "TestA.test_\udc80"])
def test_other_text_is_refused(text):
    with pytest.raises(EbmendError, match="not the id of a test"):
        parse_id(text)


def test_ids_compare_across_forms():
    assert TestId("test/jit/test_x.py::TestA::test_b").is_same_test(TestId("test_jit.TestA.test_b"))
    assert not TestId("TestA.test_b").is_same_test(TestId("TestB.test_b"))


def test_an_id_stays_the_text_that_was_printed():
    printed = "dist-gloo:x.py::A::test_b"
    test = pickle.loads(pickle.dumps(TestId(printed)))
    assert (test, json.dumps(test), test.file, test.short) == (printed, f'"{printed}"', "x.py", "A.test_b")
    assert (TestId("Suite/Case 1").name, TestId("Suite/Case 1").cls) == ("Suite/Case 1", "")
