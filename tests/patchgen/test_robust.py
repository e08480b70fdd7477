"""Limits, files as people save them, and seeded damage to what the rules read."""

import gzip
import random

import pytest

from ebmend.errors import EbmendError
from ebmend.patchgen.effects import effects
from ebmend.patchgen.engine import again
from ebmend.series.source_tree import open_source
from ebmend.test_ids import try_id

SOURCE = "import torch\nclass TestA(Case):\n    def test_it(self):\n        self.assertEqual(one, other)\n"
LOG = """FAIL: test_it (__main__.TestA.test_it)
Traceback (most recent call last):
  File "/caf\u00e9/test/test_it.py", line 4, in test_it
    self.assertEqual(one, other)
Greatest absolute difference: 1.2e-04 at index (0,) (up to 1e-05 allowed)
Greatest relative difference: 2.5e-04 at index (0,) (up to 1.3e-06 allowed)
"""
TOLERANCE = "patch", "generate", "tolerance", "--source=demo-1.0", "--dry-run", "--log=log"


def damaged(text, rng):
    for _ in range(rng.randint(1, 3)):
        at, other = rng.randrange(len(text)), rng.randrange(len(text))
        piece = rng.choice([text[other : other + 20], "", "9" * 400, "e999", "nan", "[", '"', "\0", "\n", "null"])
        text = text[:at] + piece + text[at + rng.randrange(6) :]
    return text


@pytest.mark.parametrize(
    "data",
    [LOG.encode("utf-8-sig"), LOG.replace("\n", "\r\n").encode("utf-16"), gzip.compress(LOG.encode("latin-1"))],
    ids=["bom", "utf-16", "gzip-latin-1"],
)
def test_a_log_as_people_save_it(tmp_path, project, ebmend, data):
    project.write(SOURCE)
    (tmp_path / "log").write_bytes(data)
    run = ebmend(*TOLERANCE)
    assert "atol=2e-4, rtol=3e-4" in run.out
    assert "TestA::test_it" in run.out


@pytest.mark.slow
def test_a_log_past_the_limit(tmp_path, project, ebmend):
    (tmp_path / "log").write_bytes(gzip.compress(b"x" * (1 << 20)) * 257)
    run = ebmend(*TOLERANCE, capped=True)
    assert (run.code, "larger than 256 MiB" in run.err) == (2, True)


@pytest.mark.slow
def test_a_python_file_past_the_limit(project, ebmend):
    project.write(SOURCE + "a = [1]\n" * 600_000)
    args = "--test=TestA.test_it", "--reason=why", "--source=demo-1.0", "--dry-run"
    assert "larger than 4 MiB" in ebmend("patch", "generate", "skip-test", *args, capped=True).err


def test_a_file_in_utf_16_is_named(project):
    project.write(SOURCE.encode("utf-16"))
    with pytest.raises(EbmendError, match="UTF-16"):
        project.generate("skip-test", test="test_it.py::TestA::test_it")


def test_many_bases_and_imports_in_a_circle(project):
    for name in "abcdefgh":
        project.write("".join(f"from {other} import *  # Case\n" for other in "abcdefgh"), f"test/{name}.py")
    bases = (", ".join(f"C{other}" for other in range(max(number - 8, 0), number)) for number in range(20))
    classes = "".join(f"class C{number}({names}): pass\n" for number, names in enumerate(bases))
    project.write("from a import *\n" + classes + SOURCE.replace("Case", "C19, Case"))
    assert project.generate("skip-test", test="TestA.test_it").files == ("test/test_it.py",)


def test_an_expression_that_is_too_deep_is_refused(project):
    project.write(SOURCE.replace("one", "+".join("1" * 900)))
    with pytest.raises(EbmendError, match="nested too deeply"):
        project.generate("tolerance", log=LOG.replace("    self.assertEqual(one, other)\n", ""))


@pytest.mark.slow
def test_a_damaged_log_gives_a_patch_within_the_cap_or_a_message(project):
    project.write(SOURCE)
    rng, made = random.Random(1), 0
    for _ in range(300):
        try:
            patch = project.generate("tolerance", log=damaged(LOG, rng))
        except EbmendError:
            continue
        made += 1
        assert b"inf" not in patch.data.partition(b"\n+ ")[2]
    assert made > 30


@pytest.mark.slow
def test_a_damaged_header_gives_a_patch_or_a_message(project):
    project.write(SOURCE)
    text, rng, made = project.generate("tolerance", log=LOG).data.decode(), random.Random(2), 0
    with open_source(project.root, project.settings) as sources:
        for _ in range(300):
            data = damaged(text, rng).encode()
            assert all(effect == "loosened" for _, effect in effects(data))
            try:
                made += again(data, sources).files == ("test/test_it.py",)
            except EbmendError:
                continue
    assert made > 30


def test_an_id_is_read_back_as_it_is_written():
    rng = random.Random(3)
    forms = ["test/a.py::TestA::test_b[1-x]", "test_b (a.b.TestA)", "python a.py TestA.test_b", "a.TestA.test_b"]
    found = [test for _ in range(1000) if (test := try_id(damaged(rng.choice(forms), rng)))]
    plain = [test for test in found if test.file and test.cls.startswith("Test") and test.name.startswith("test_b")]
    plain = [test for test in plain if (test.cls + test.name).isidentifier()]
    assert len(plain) > 20
    assert all(try_id(str(test)).short == test.short for test in plain)
