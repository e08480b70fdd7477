"""Reading a line of requirements without `packaging` gives what `packaging` does."""

import random

from ebmend.requirements import lines

PIECES = [
    ["numpy", "typing-extensions", "a.b_c", "x", "9", "a-", "_a", "é", "a[b]", ""],
    ["", " "],
    ["", "", ">=1.2", "== 1.13.1", "<2", "!=0", "~=1.2", "=1", ">=1,<2", ">01.0", "==1.*", ">=1.", "(>=1)"],
    [
        "",
        "",
        *(f"{gap};{gap}python_version{gap}{sign}{gap}" for gap in ("", " ") for sign in ("<", "<=", ">", ">=", "==")),
    ],
]


def test_plain_lines_are_read_as_packaging_reads_them():
    chance, plain = random.Random(1), 0
    for _ in range(1500):
        *start, marker = map(chance.choice, PIECES)
        version = chance.choice(['"3.9"', "'3.12'", '"3.10"', '"3"', '"3.12.1"', "'3.9\"", '"2.7"', '"3.09"'])
        line = "".join(start) + (marker and marker + version)
        environment = {"python_version": chance.choice(["3.9", "3.12", "2.7", "3"])}
        assert lines.read_requirement(line, environment) == lines._read_with_packaging(line, environment), line
        plain += bool(lines._PLAIN.fullmatch(line))
    assert plain > 150
