"""Seeded fuzzing, and what longer runs of it found."""

import random
from pathlib import Path

import pytest

from ebmend.triage.sieve import LineSieve, WordIndex
from support.log_fuzzing import check_junit, check_log, consistent, mutated_junit, mutated_log, random_junit
from support.runner_output import SAMPLES

LOGS = [path.read_bytes().split(b"\n")[-150:] for path in sorted(Path(__file__).with_name("logs").glob("*.log"))]
LOGS += [text.encode().split(b"\n") for text in SAMPLES] * 3


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_neither_the_sieve_nor_the_chunks_change_the_result_of_a_mangled_log(seed, tmp_path, knowledge):
    chance, path = random.Random(seed), tmp_path / "a.log"
    for _ in range(60):
        path.write_bytes(mutated_log(chance, LOGS))
        check_log(path, knowledge, chance.randrange(420, 3000))


@pytest.mark.slow
def test_mangled_xml_passes_only_if_it_is_whole_and_has_no_failure(tmp_path, knowledge):
    chance, path = random.Random(1), tmp_path / "a.xml"
    for _ in range(500):
        path.write_bytes(mutated_junit(chance, random_junit(chance)))
        check_junit(path, knowledge, 97)


@pytest.mark.slow
def test_the_sieve_and_the_index_agree_with_a_plain_search():
    chance = random.Random(1)

    def word(most):
        return "".join(chance.choices("ab :-.(", k=chance.randint(1, most)))

    for _ in range(200):
        texts = {chance.choice(("", "\n")) + chance.choice("ab") + word(5) for _ in range(6)}
        lines = [word(30) for _ in range(30)]
        block = "".join(f"\n{line}" for line in lines)
        expected = [{text for text in texts if text in f"\n{line}"} for line in lines]
        assert [set(WordIndex(texts).texts_in(line)) for line in lines] == expected
        found = [block.count("\n", 0, start) for start in LineSieve(texts).lines(block)]
        assert found == [number for number, inside in enumerate(expected) if inside]


@pytest.mark.parametrize("number", ["1.2.3", ".", "9" * 400])
@pytest.mark.parametrize("line", ["=== 1 passed in {}s ===", "Ran 1 test in {}s", "1/1 Test #1: t .. Passed {} sec"])
def test_an_odd_duration_is_survived(line, number, tmp_path, knowledge):
    (tmp_path / "a.log").write_text(line.format(number))
    assert consistent(tmp_path / "a.log", knowledge).totals.failed == 0


def test_the_output_of_a_later_case_does_not_undo_a_silent_failure(read):
    cases = '<testcase name="t"><failure/></testcase><testcase name="t"><system-out>x</system-out></testcase>'
    assert read(f"<testsuite>{cases}</testsuite>").failed_tests == ["t"]


@pytest.mark.parametrize("line", ["[rank0]: {}", "{}\r\r", "\0\0\0\0{}", "{}   "])
def test_one_odd_line_in_the_middle_of_a_long_log_is_cleaned(line, read):
    filler = "copying a file\n" * 1000
    assert read((filler + line.format("Killed") + "\n" + filler).encode()).causes[0][:4:3] == ("out-of-memory", 1001)
