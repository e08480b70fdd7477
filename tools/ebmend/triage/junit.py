"""JUnit XML as a stream, with the rules of PyTorch's `test-reports` folder where a file lies in one."""

import codecs
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.parsers import expat

from ebmend.triage.explain import explain
from ebmend.triage.knowledge import Knowledge
from ebmend.triage.results import Evidence, Results, State
from ebmend.triage.streams import Unreadable, decoded

_MOST_TEXT = 200_000
_MOST_DEPTH = 200
_FORBIDDEN = bytes(set(range(32)) - {9, 10, 13})  # tools copy colour codes into XML, where they are not allowed
_ANSI_LEFT = re.compile(r"(?:#x1B)?\[[0-9;]+m")
_PYTORCH_FOLDER = re.compile(r"python-(pytest|unittest)|dist-[\w-]+")
_OTHER_ENCODING = re.compile(rb"""(?i)\s*<\?xml[^>]*encoding=["'](?!utf|(?:us-)?ascii)([\w-]+)""")
_CASE_START = re.compile(rb"""<testcase(?:\s+[^\s=<>]+\s*=\s*(?:"[^"<]*"|'[^'<]*'))*\s*(/?)>""")
_RERUNS = {"rerun", "flakyFailure", "flakyError", "rerunFailure", "rerunError"}
_GRAVITY: dict[State, int] = {"passed": 0, "skipped": 1, "failed": 2, "error": 3}


class NotJunit(Unreadable):
    """Well-formed XML of another kind."""


def pytorch_suite(path: Path) -> str | None:
    """The start of the ids in this file if it lies in PyTorch's folder, where the folder names the test file."""
    folder = path.absolute().parent
    if not _PYTORCH_FOLDER.fullmatch(variant := folder.parent.name):
        return None
    if variant == "python-unittest":
        return f"{folder.name}."
    return (f"{variant}:" if variant.startswith("dist-") else "") + folder.name.replace(".", "/") + ".py::"


def _as_utf8(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Tools copy any bytes into XML, and PowerShell saves it as UTF-16, while its declaration goes on saying UTF-8."""
    first = next(chunks, b"")
    chunks = itertools.chain([first], chunks)
    declared = _OTHER_ENCODING.match(first)
    if declared:
        b"<".decode(declared[1].decode(), "replace")  # refuses codecs that are no text encodings, such as zlib
    texts = codecs.iterdecode(chunks, declared[1].decode(), "replace") if declared else decoded(chunks)
    return (text.encode(errors="replace") for text in texts)


def _ends_in_case(tail: bytes) -> bool:
    rest = tail.rpartition(b"</testcase>")[2]
    closings = _CASE_START.findall(rest)
    return bool(closings) and not closings[-1]


class JunitFile:
    def __init__(self, path: Path, shown: str, knowledge: Knowledge) -> None:
        self._shown = shown
        self._knowledge = knowledge
        self.pytorch = pytorch_suite(path)
        self._parser = parser = expat.ParserCreate("utf-8", intern=None)
        parser.buffer_text = True
        parser.StartElementHandler = self._root
        parser.StartDoctypeDeclHandler = self._doctype
        self._is_pytest = bool(self.pytorch and self.pytorch.endswith("::"))
        self._classes: dict[str, tuple[str, str, list[str]]] = {}
        self._passed: dict[str, list[str]] = {}
        self._skipped: defaultdict[str, list[str]] = defaultdict(list)
        self._troubled: dict[tuple[str, str], tuple[State, Evidence | None]] = {}
        self._case: tuple[str, str, list[str]] | None = None
        self._name = ""
        self._state: State = "passed"
        self._text: list[str] = []
        self._silent: tuple[str, str] | None = None  # the last failure with no text; CTest has it in the output
        self._depth = 0
        self.cases = self.reruns = 0
        self.seconds = 0.0
        self.stray: list[Evidence] = []
        """Failures of a whole suite or file."""
        self.has_root = False
        self.claimed_failures = 0

    def read(self, chunks: Iterator[bytes]) -> None:
        previous = chunk = b""
        try:
            for following in _as_utf8(chunks):
                previous, chunk = chunk, following.translate(None, _FORBIDDEN)
                self._parser.Parse(chunk if previous else chunk.lstrip(), False)
            self._parser.Parse(b"", True)
        except expat.ExpatError as error:
            is_cut = error.code in (3, 5, 6, 20)
            if is_cut and _ends_in_case(previous + chunk):
                self._drop_unfinished_case()
            reason = "it is cut off" if is_cut and self.has_root else expat.ErrorString(error.code)
            raise Unreadable(f"{reason} (line {error.lineno})") from error
        except (LookupError, ValueError) as error:  # an unknown encoding
            raise Unreadable(str(error)) from error
        finally:
            del self._parser  # its handlers refer back to this, which would keep every file's names in memory

    def _drop_unfinished_case(self) -> None:
        """Its failure may have been the next thing in the file."""
        if self._case and self._state == "passed" and self._case[2][-1:] == [self._name]:
            self._case[2].pop()
            self.cases -= 1

    def _doctype(self, *details: object) -> None:
        raise Unreadable("it has a DOCTYPE, which is refused")

    def _root(self, tag: str, attributes: dict[str, str]) -> None:
        if tag not in ("testsuites", "testsuite"):
            raise NotJunit(f"it is not JUnit XML: its root is <{tag}>")
        self.has_root = True
        self._parser.StartElementHandler = self._start
        self._start(tag, attributes)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        # There is no handler for ends, which would double the time: a result belongs to the last case that started.
        if tag == "testcase":
            class_name, name = attributes.get("classname", ""), attributes.get("name")
            case = self._case = self._classes.get(class_name) or self._new_class(class_name, name)
            if not name:
                if self.pytorch:
                    self._case = None
                    return
                name = f"(case {self.cases + 1} of {self._shown})"
            self._name, self._state = case[1] + name.replace("\n", " "), "passed"
            case[2].append(self._name)
            self.cases += 1
            try:  # noqa: SIM105 (`suppress` would cost as much as all the rest of a case)
                self.seconds += float(attributes["time"])
            except (KeyError, ValueError):
                pass
            if "status" in attributes and attributes["status"] in ("disabled", "notrun", "skipped"):
                self._skip()
        elif tag == "skipped":
            # PyTorch's easyblock counts an expected failure as a pass.
            if self._case and not (self.pytorch and attributes.get("type") == "pytest.xfail"):
                self._skip()
        elif tag in ("failure", "error") or tag in _RERUNS:
            self._begin_failure(tag, attributes)
        elif tag == "system-out":
            if self._case and self._silent == (self._case[0], self._name):
                self._begin_failure(tag, attributes)
        elif tag == "testsuite":
            self._case = None
            self._is_pytest |= attributes.get("name") == "pytest" and not self.pytorch
            self.claimed_failures += any(attributes.get(key, "").strip("0") for key in ("failures", "errors"))

    def _new_class(self, class_name: str, name: str | None) -> tuple[str, str, list[str]]:
        """The suite of its tests, what goes before their names, and the suite's list of passes."""
        if class_name == name and not self.pytorch:  # CTest
            return "", "", self._passed.setdefault("", [])
        module, _, last = class_name.replace("\n", " ").rpartition(".")
        if not last[:1].isupper() and (self._is_pytest or not module):
            module, last = class_name, ""
        if self.pytorch:  # a rerun may carry a longer prefix
            prefix = self.pytorch
        elif self._is_pytest and module:
            prefix = module.replace(".", "/") + ".py::"
        else:
            prefix = f"{module}." if module else ""
        start = last + ("::" if prefix.endswith("::") else ".") if last else ""
        self._classes[class_name] = prefix, start, self._passed.setdefault(prefix, [])
        return self._classes[class_name]

    def _skip(self) -> None:
        if self._case and self._state == "passed":
            self._skipped[self._case[0]].append(self._case[2].pop())
            self._state = "skipped"

    def _become(self, state: State) -> bool:
        """Within one element, error beats failure beats skipped."""
        assert self._case
        if _GRAVITY[state] <= _GRAVITY[self._state]:
            return False
        if self._state in ("passed", "skipped"):
            (self._case[2] if self._state == "passed" else self._skipped[self._case[0]]).pop()
        self._state = state
        return True

    def _begin_failure(self, tag: str, attributes: dict[str, str]) -> None:
        parser, line, size = self._parser, self._parser.CurrentLineNumber, 0
        self._text, self._depth = [], 1

        def characters(text: str) -> None:
            nonlocal size
            size += len(text)
            if size > _MOST_TEXT:
                del self._text[1:-1]
            self._text.append(text[:_MOST_TEXT])

        def start(name: str, inner: dict[str, str]) -> None:
            self._depth += 1
            if self._depth > _MOST_DEPTH:
                raise Unreadable(f"it is nested more than the limit of {_MOST_DEPTH} deep")

        def end(name: str) -> None:
            self._depth -= 1
            if not self._depth:
                parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = (
                    self._start,
                    None,
                    None,
                )
                self._end_failure(tag, attributes, line)

        parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = start, end, characters

    def _end_failure(self, tag: str, attributes: dict[str, str], line: int) -> None:
        text, message = _ANSI_LEFT.sub("", "".join(self._text)), attributes.get("message", "")
        is_collection = message == "collection failure"
        is_python = "Traceback" in text or "\nE  " in text
        lines = (text if is_python or not message.strip() else f"{message}\n{text}").split("\n")
        has_message = not is_python and tag != "system-out"
        kind = "import" if is_collection else "test"
        evidence = explain(lines, self._knowledge, self._shown, line, kind, first_is_message=has_message)
        if tag == "system-out":
            if evidence and self._silent:
                self._troubled[self._silent] = self._state, evidence
            return
        is_silent = not evidence or evidence.headline == "Failed"
        evidence = evidence or Evidence(kind, attributes.get("type") or f"<{tag}> with no text", self._shown, line)
        if self._case is None:
            self.stray += [evidence] * (not self.pytorch and tag not in _RERUNS)
            return
        key = self._case[0], self._name
        earlier = self._troubled.get(key)
        if tag in _RERUNS:
            self.reruns += 1
            self._troubled.setdefault(key, ("flaky", evidence))
            return
        is_first_result = _GRAVITY[self._state] < _GRAVITY["failed"]
        if self._become("error" if tag == "error" else "failed"):
            # A failure beats the separate record of the error in its teardown.
            keeps = earlier and earlier[0] == "failed" and is_first_result
            self._troubled[key] = earlier if earlier and keeps else (self._state, evidence)
            self._silent = key if is_silent and not keeps else None

    def add_to(self, results: Results) -> None:
        """In one file a failure beats a pass. Across files a later pass, or in PyTorch's folder any, makes it flaky."""
        results.runs += self.cases + self.reruns
        results.seconds += self.seconds if 0 <= self.seconds < 1e12 else 0
        for prefix, names in self._passed.items():
            if names or prefix in self._skipped:
                results.suite(prefix).add("passed", names)
                results.suite(prefix).add("skipped", self._skipped.get(prefix, ()))
        retried = {prefix for (prefix, _), (state, _) in self._troubled.items() if state == "flaky"}
        passed = {prefix: set(self._passed[prefix]) for prefix in retried}
        for (prefix, name), (state, evidence) in self._troubled.items():
            if state != "flaky" or name in passed[prefix]:
                results.fail(prefix, name, state, evidence)
