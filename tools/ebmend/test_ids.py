"""Test ids, in the forms that runners print and people paste."""

import re
from functools import lru_cache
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


class _Parts(NamedTuple):
    file: str
    cls: str
    name: str


class TestId(str):
    """The name of a test, as a runner printed it. It compares and is stored as that text.

    Any text will do. One in no Python runner's form, such as a CTest name, is all `name`.
    """

    __slots__ = ()

    @classmethod
    def of(cls, file: str, class_name: str, name: str) -> "TestId":
        """Join parts in pytest's form, `file::Class::name`. They are kept, so that no odd name is misread."""
        joined = _JoinedId("::".join(filter(None, (file, class_name, name))))
        joined.parts = _Parts(file, class_name, name)
        return joined

    @property
    def _parts(self) -> _Parts:
        return getattr(self, "parts", None) or _split(self) or _Parts("", "", str(self))

    @property
    def file(self) -> str:
        """A path or its ending, or nothing. It may be the file that runs the test, and not the one that defines it."""
        return self._parts.file

    @property
    def cls(self) -> str:
        return self._parts.cls

    @property
    def name(self) -> str:
        """The test's name, with pytest's `[parameters]`. Empty if the id names a whole class."""
        return self._parts.name

    @property
    def short(self) -> str:
        """`Class.name`, as unittest takes it."""
        return ".".join(filter(None, self._parts[1:]))

    def in_file(self, file: str) -> "TestId":
        """The id of the same class and test in another file."""
        return TestId.of(file, self.cls, self.name)

    def is_same_test(self, other: "TestId") -> bool:
        """Whether the names agree, and the classes where both ids have one. Files do not count: tests get imported."""
        has_one_class = bool(self.name and not (self.cls and other.cls))
        return self.name == other.name and (self.cls == other.cls or has_one_class)


class _JoinedId(TestId):
    parts: _Parts


def _file_of(module: str) -> str:
    module = module.rstrip(".").removesuffix(".py")
    return "" if module in ("", "__main__", "__mp_main__") else module.replace(".", "/") + ".py"


@lru_cache(4096)
def _split(text: str) -> _Parts | None:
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
            return _Parts(file, name, "")
        return _Parts(file, classes.removesuffix("::").rpartition("::")[2], name)
    if found := _UNITTEST.fullmatch(text):
        return _Parts(_file_of(found[2]), found[3], found[1])
    if (found := _COMMAND.fullmatch(text)) and (inner := _split(found[2])):
        return inner._replace(file=found[1])
    if found := _CLASS.fullmatch(text):
        return _Parts(_file_of(found[1]), found[2], "")
    if found := re.fullmatch(r"((?:[\w/-]+\.)*?)(_*[A-Z]\w*)\.(test.*)", text) or _DOTTED.fullmatch(text):
        return None if found[3] == "py" else _Parts(_file_of(found[1]), found[2] or "", found[3])
    return None


def try_id(text: str) -> TestId | None:
    """Like `parse_id`, but return None for other text."""
    parts = _split(text)
    return TestId.of(*parts) if parts else None


def parse_id(text: str) -> TestId:
    """Read a pytest node id, `[module.]Class.test`, `test (module.Class)` or `python file.py Class.test`.

    What runners and bots put around these is dropped: `FAILED`, `dist-gloo:`, a message.
    """
    if found := try_id(text):
        return found
    hint = "write Class.test_name, path/test_x.py::Class::test_name or `test_name (module.Class)`"
    raise EbmendError(f"{text[:200]!r} is not the id of a test", hint)
