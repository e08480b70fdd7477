"""Test ids, in the forms that runners print and people paste."""

import re
from typing import NamedTuple

from ebmend.errors import EbmendError

_LEAD = re.compile(
    r"(?:(?:DISABLED|FAILED(?: CONSISTENTLY:)?|FAIL|ERROR|XPASS|XFAIL|PASSED|RERUN|UNEXPECTED SUCCESS)"
    r"(?: \[[\d.]+s\])?:? +|\[gw\d+\] +|\[ *\d+%\] +|dist-[\w-]+:(?!:))*"
)
_COMMAND = re.compile(r"(?:\w+=\S* +)*(?:\S*python[\d.]* +(?:-\w+ +)*)?(\S+\.py) +(?:-[kv] +)*(\w+\.\S+|test\S+)")
_UNITTEST = re.compile(r"(\w.*?) \(((?:\w+\.)*?)(\w+)(?:\.\1)?\)(?: .*)?")
_NODE = re.compile(r"(.*?)::((?:\w+::)*)(\w+?\[.*?\](?= |$)|\S+)(?: .*)?")
_DOTTED = re.compile(r"((?:[\w/-]+\.)*?)(?:(_*[A-Z]\w*)\.)?([a-z_][^\s.]*)")
_CLASS = re.compile(r"((?:[\w/-]+\.)*)(_*[A-Z]\w*)")


class TestId(NamedTuple):
    file: str
    """A path or its ending. It may be the file that runs the test, and not the one that defines it. May be empty."""
    cls: str
    name: str
    """Empty for a whole class. It includes pytest's `[parameters]`."""

    def __str__(self) -> str:
        return "::".join(filter(None, self))

    @property
    def short(self) -> str:
        return ".".join(filter(None, self[1:]))


def _file_of(module: str) -> str:
    module = module.rstrip(".").removesuffix(".py")
    return "" if module in ("", "__main__", "__mp_main__") else module.replace(".", "/") + ".py"


def try_id(text: str) -> TestId | None:
    text = text.strip().strip("`'\"")
    if len(text) > 2000 or not text.isprintable():
        return None
    text = _LEAD.sub("", text, 1)
    if "::" in text and (found := _NODE.fullmatch(text)):
        file, classes, name = found[1].rpartition(" ")[2] if " -m " in found[1] else found[1], found[2], found[3]
        if re.fullmatch(r"_*[A-Z]\w*", file):
            file, classes = "", f"{file}::{classes}"
        file = file if file.endswith(".py") else _file_of(file)
        if re.fullmatch(r"_*[A-Z]\w*", name):
            return TestId(file, name, "")
        return TestId(file, classes.removesuffix("::").rpartition("::")[2], name)
    if found := _UNITTEST.fullmatch(text):
        return TestId(_file_of(found[2]), found[3], found[1])
    if (found := _COMMAND.fullmatch(text)) and (inner := try_id(found[2])):
        return inner._replace(file=found[1])
    if found := _CLASS.fullmatch(text):
        return TestId(_file_of(found[1]), found[2], "")
    if found := re.fullmatch(r"((?:[\w/-]+\.)*?)(_*[A-Z]\w*)\.(test.*)", text) or _DOTTED.fullmatch(text):
        return None if found[3] == "py" else TestId(_file_of(found[1]), found[2] or "", found[3])
    return None


def parse_id(text: str) -> TestId:
    """Read a pytest node id, `[module.]Class.test`, `test (module.Class)` or `python file.py Class.test`.

    What runners and bots put around these is dropped: `FAILED`, `DISABLED`, `dist-gloo:`, a message.
    """
    if found := try_id(text):
        return found
    hint = "write Class.test_name, path/test_x.py::Class::test_name or `test_name (module.Class)`"
    raise EbmendError(f"{text[:200]!r} is not the id of a test", hint)


def same_test(one: str, other: str) -> bool:
    """Whether two ids agree in name, and in class where both have one. Files do not count: tests get imported."""
    first, second = try_id(one), try_id(other)
    return bool(first and second and agree(first, second))


def agree(one: TestId, other: TestId) -> bool:
    return one.name == other.name and (one.cls == other.cls or bool(one.name and not (one.cls and other.cls)))
