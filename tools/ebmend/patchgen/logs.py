"""The failures in a log of unittest or pytest: which test, which frames, which message."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from ebmend.patchgen.module import PythonFile
from ebmend.series.source_tree import SourceTree
from ebmend.test_ids import TestId, try_id

LONGEST_LINE = 2000  # the rest of a line is not read
_NOISE = re.compile(
    r"\x1b\[[0-9;?]*[A-Za-z]|\r(?=\n)"
    r"|^(?:\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+)?|[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d) ?|^\[rank\d+\]: ?",
    re.M,
)
_TOO_LONG = re.compile(rf"^(.{{{LONGEST_LINE}}}).+", re.M)
_HEADING = re.compile(r"^(?:(?:FAIL|ERROR)(?: \[[\d.]+s\])?: (\w.*? \(.*)|_+ (?:ERROR at \w+ of )?(\S.*?) _+)$", re.M)
_ENDING = re.compile(r"^(?:Ran \d+ tests? in |=+ (?:short test summary info|warnings summary) =+$)", re.M)
_REPRO = re.compile(r"To execute this test, run the following.*\n(?:E)? *(.*)")
_CHAIN = re.compile(
    r"^.*(?:Traceback \(most recent call last\):|During handling of the above|The above exception)", re.M
)
_FRAME = re.compile(r' *File "(.+\.py)", line (\d{1,9}), in (\S+)')
_PYTEST_FRAME = re.compile(r"(\S[^:]*\.py):(\d{1,9}):(?: in (\S+)| \w*)? *")


class Frame(NamedTuple):
    """One step of a traceback."""

    path: str
    line: int
    function: str
    """Empty where the log leaves it out. So is `code`."""
    code: str


class FailedTest(NamedTuple):
    """A test that failed, with what it printed."""

    test: TestId | None
    """None for a bare traceback, which may be any test's."""
    text: str = ""
    """Its traceback and message."""

    @property
    def exceptions(self) -> list[str]:
        """The text, cut between chained exceptions."""
        return _CHAIN.split(self.text)


def without_noise(text: str) -> str:
    """Drop colour codes, time stamps and the ends of very long lines."""
    return _NOISE.sub("", _TOO_LONG.sub(r"\1", text))


def read_failures(log: str) -> list[FailedTest]:
    """Cut a log into its failures. Text without a test's heading is one failure, of no test in particular."""
    log = without_noise(log)
    headings = [(found, test) for found in _HEADING.finditer(log) if (test := try_id(found[1] or found[2]))]
    if not headings:
        ends = [(found.end(), try_id(found[1])) for found in _REPRO.finditer(log)]
        starts = [0, *(end for end, _ in ends)]
        result = [FailedTest(test, log[start:end]) for start, (end, test) in zip(starts, ends, strict=False)]
        result = result if len(result) > 1 else [FailedTest(ends[0][1] if ends else None, log)]
    else:
        result = []
        for (found, test), end in zip(headings, [*(h.start() for h, _ in headings[1:]), len(log)], strict=True):
            ending = _ENDING.search(log, found.end(), end)
            result.append(FailedTest(test, log[found.end() : ending.start() if ending else end]))
    return result


def failures_of(tests: Sequence[TestId], failures: Sequence[FailedTest]) -> list[FailedTest]:
    """Choose the failures that may be of these tests, or all if no test is named."""
    return [failure for failure in failures if not tests or not failure.test or is_among(failure.test, tests)]


def is_among(test: TestId, tests: Sequence[TestId]) -> bool:
    """Whether a test, or its class, is one of these."""
    return any(test.is_same_test(other) or (not other.name and test.cls == other.cls) for other in tests)


def frames(text: str) -> Iterator[Frame]:
    """Yield the frames of a traceback, the outermost first."""
    lines, marked = text.split("\n"), ""
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        code = following.strip() if following.startswith("    ") else ""
        if line.startswith(">"):  # pytest's long form shows the code first, and its place afterwards
            marked = line[1:].strip()
        elif ".py" in line and (found := _FRAME.fullmatch(line.rstrip()) or _PYTEST_FRAME.fullmatch(line)):
            yield Frame(found[1], int(found[2]), found[3] or "", code if found[3] else marked)
            marked = ""


def find_frame(frame: Frame, sources: SourceTree) -> tuple[str, int] | None:
    """The file and line in the sources. The logged code decides where the numbers have drifted."""
    for path in sources.ending_like(frame.path):
        guess, code = sources.line_now(path, frame.line), _ascii(frame.code.encode(errors="replace"))
        found = _numbers(sources.read(path)).get(code, []) if code else [guess]
        if found and frame.function.isidentifier():
            module = sources.parsed(path, PythonFile)
            found = [number for number in found if frame.function in [node.name for node in module.around(number)]]
        if guess in found or len(found) == 1:
            return path, guess if guess in found else found[0]
    return None


@lru_cache(16)
def _numbers(data: bytes) -> dict[bytes, list[int]]:
    found: dict[bytes, list[int]] = {}
    for number, line in enumerate(data.splitlines(), 1):
        found.setdefault(_ascii(line), []).append(number)
    return found


def _ascii(line: bytes) -> bytes:
    """A log and a file may differ in their encodings."""
    return re.sub(rb"[^!-~]|\?", b"", line)
