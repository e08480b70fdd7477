"""Mutations of logs and JUnit files, and what must hold for any of them."""

import contextlib
import json
import re
from unittest import mock
from xml.etree import ElementTree

from ebmend.triage import log, readers, streams
from ebmend.triage.model import KINDS
from ebmend.triage.run import triage

_BEFORE = (b"[rank0]: ", b"2025-01-02T03:04:05.1Z ", b"      ", b"\r", b"50%\r", b"\x1b[1m", b"1: ", b"\t", b"\0" * 9)
_AFTER = (b"\r", b"\r\r", b"  ", b"\x1b[0m", b"\xe9", b" " + b"x" * 2100)
_NUMBERS = (b"", b"0", b"1.2.3", b".", b"9" * 400, b"-1", "\u0663".encode(), "\u00b2".encode())


def mutated_log(chance, logs):
    lines = list(chance.choice(logs))
    for _ in range(chance.randint(1, 10)):
        at, other = chance.randrange(len(lines) + 1), chance.choice(logs)
        start = chance.randrange(len(other))
        line = b"".join(lines[at : at + 1])
        pieces = chance.choice(
            [
                other[start : start + 25],
                [other[start][: chance.randrange(60)]],
                [line + other[start]],
                [chance.choice(_BEFORE) + line],
                [line + chance.choice(_AFTER)],
                [re.sub(rb"[\d.]+", lambda found: chance.choice([found[0], chance.choice(_NUMBERS)]), line)],
                [b"gcc -c a.c"] * 30 + [line],
                [chance.randbytes(20)],
                [],
            ]
        )
        lines[at : at + chance.choice([0, 1, 1, 8])] = pieces
    return b"\n" + b"\n".join(lines)


def consistent(path, knowledge):
    result = triage(path, knowledge)
    assert json.dumps(result.to_json(), allow_nan=False)
    assert min(result.totals) >= 0 and result.totals.tests == sum(result.totals[1:6]) <= result.totals.runs
    assert all(cause.kind in KINDS and cause.headline for cause in result.causes)
    assert sorted(test for cause in result.causes for test in cause.tests) == sorted(result.failed_tests)
    assert result.causes or not result.totals.failed + result.totals.errors
    return result


@contextlib.contextmanager
def _without_shortcuts(knowledge):
    """Every reader gets every line, and every signature is tried on it."""
    needs = {text for signature in knowledge.signatures.values() for text in signature.needs}
    with (
        mock.patch.object(log, "_SIEVED_FROM", 10**9),
        mock.patch.object(readers, "RUNNER_START", re.compile("")),
        mock.patch.object(knowledge, "_texts_in", lambda line: [*filter(f"\n{line}".__contains__, needs)]),
    ):
        yield


def check_log(path, knowledge, chunk):
    with mock.patch.object(log, "_SIEVED_FROM", 0):
        whole = consistent(path, knowledge).to_json()
    with mock.patch.object(streams, "CHUNK", chunk), _without_shortcuts(knowledge):
        assert triage(path, knowledge).to_json() == whole


def random_junit(chance):
    inner = ['<failure message="OSError: boom"/>', "<failure/>", "<error>E  x<b/></error>", "<rerun/>", "<skipped/>"]
    inner += ["<system-out>x</system-out>", "<properties><property/></properties>", "<!-- <failure/> -->", *[""] * 20]
    names = ('name="a"', 'name="b" time="nan"', 'name="c" status="notrun"', "", 'name="caf\xe9&#10;" time="1e999"')

    def element(depth):
        if depth and chance.random() < 0.7:
            owner = chance.choice(("test_a.T", "a", "", "x&#10;y.z"))
            return (
                f'<testcase classname="{owner}" {chance.choice(names)}>{"".join(chance.choices(inner, k=2))}</testcase>'
            )
        if depth > 2:
            return chance.choice(inner)
        children = "\n".join(element(depth + 1) for _ in range(chance.randrange(6)))
        return f'<testsuite name="{chance.choice(("pytest", "s"))}">{children}</testsuite>'

    return element(0).encode()


def mutated_junit(chance, data):
    at = chance.randrange(len(data))
    end = at + chance.randrange(30)
    return chance.choice(
        [
            data,
            data[:at],
            data[:at] + chance.randbytes(chance.randrange(3)) + data[end:],
            data[:at] + data[chance.randrange(len(data)) :],
            data[:at] + bytes(70) + data[at + 70 :],
        ]
    )


def check_junit(path, knowledge, chunk):
    """ElementTree is the second opinion on whether the file is whole, and on whether it has a failure."""
    result, data = consistent(path, knowledge), path.read_bytes()
    with mock.patch.object(streams, "CHUNK", chunk):
        assert triage(path, knowledge).to_json() == result.to_json()
    if not result.causes:
        assert bytes(64) not in data
        text = re.sub(r"[\0-\x08\x0b\x0c\x0e-\x1f\ufeff]", "", "".join(streams.decoded(iter([data])))).lstrip()
        root = ElementTree.fromstring(
            re.sub(r"<\?xml.*?\?>|\sxmlns(:\w+)?=\S+\"", "", text, flags=re.S).replace(":", "_")
        )
        for rerun in root.iterfind(".//rerun"):
            rerun.clear()
        assert root.find(".//failure") is None and root.find(".//error") is None
        assert result.totals.tests
