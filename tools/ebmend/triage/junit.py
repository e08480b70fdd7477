"""JUnit XML as a stream, with the rules of PyTorch's `test-reports` folder where a file lies in one."""

import codecs
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.parsers import expat

from ebmend import fs
from ebmend.triage.explain import explain
from ebmend.triage.grouping import shortened
from ebmend.triage.knowledge import Knowledge
from ebmend.triage.rerun import ctest_command
from ebmend.triage.results import FAILING, Evidence, TestResults, TestState
from ebmend.triage.streams import UnreadableError, decoded

MOST_DEPTH = 200
LONGEST_TAG = 16 * fs.MIB
_KEPT_TEXT = 100_000  # characters at each end of a failure
_HOLE = bytes(64)
_FORBIDDEN = bytes(set(range(32)) - {9, 10, 13})  # tools copy colour codes into XML, where they are not allowed
_ANSI_LEFT = re.compile(r"(?:#x1B)?\[[0-9;]+m")
_PYTORCH_FOLDER = re.compile(r"python-(pytest|unittest)|dist-[\w-]+")
_OTHER_ENCODING = re.compile(rb"""(?i)\s*<\?xml[^>]*encoding=["'](?!utf|(?:us-)?ascii)([\w-]+)""")
_RERUNS = {"rerun", "flakyFailure", "flakyError", "rerunFailure", "rerunError"}
# CTest writes these as skips, but counts them as failures.
_CTEST_NOT_RUN = re.compile(
    r"Unable to find|Fixture dependency failed|Required Files Missing|Failed to |Missing Config"
)
_GRAVITY: dict[TestState, int] = {"passed": 0, "skipped": 1, "failed": 2, "error": 3}


class NotJunit(UnreadableError):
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


def _legal(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Without the bytes that XML forbids. A crash can leave a hole of zeros, in which a failure may have been."""
    last = b""
    for chunk in chunks:
        hole = (last + chunk).find(_HOLE) if b"\0" in chunk else -1
        if hole >= 0:
            yield chunk[: max(hole - len(last), 0)].translate(None, _FORBIDDEN)
            raise UnreadableError("it is damaged: a part of it is only zero bytes")
        yield chunk.translate(None, _FORBIDDEN)
        last = (last + chunk[-len(_HOLE) :])[-len(_HOLE) :]


def _too_deep() -> UnreadableError:
    return UnreadableError(f"it is nested more than the limit of {MOST_DEPTH} deep")


class _Text:
    """The start and the end of an element's text, however long it is."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._size = 0

    def add(self, text: str) -> None:
        self._pieces.append(text)
        self._size += len(text)
        if self._size > 4 * _KEPT_TEXT:
            self._pieces, self._size = [str(self)], 2 * _KEPT_TEXT

    def __str__(self) -> str:
        text = "".join(self._pieces)
        return text[:_KEPT_TEXT] + text[-_KEPT_TEXT:] if len(text) > 2 * _KEPT_TEXT else text


class JunitFile:
    """The test cases of one JUnit file."""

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
        self._troubled: dict[tuple[str, str], tuple[TestState, Evidence | None]] = {}
        self._case: tuple[str, str, list[str]] | None = None
        self._name = ""
        self._state: TestState = "passed"
        self._silent: tuple[str, str] | None = None  # the last failure with no text; CTest has it in the output
        # Ends are only counted, by a handler in C, since one in Python would double the time.
        self._starts = 0
        self._ends: list[str] = []
        parser.EndElementHandler = self._ends.append
        self._case_depth = 0
        self._is_ctest = False
        self.cases = self.reruns = 0
        self.seconds = 0.0
        self.stray: list[Evidence] = []
        """Failures of a whole suite or file."""
        self.has_root = False
        self._claims_failure = self._shows_failure = False

    @property
    def lacks_failure(self) -> bool:
        """Whether a suite's totals count a failure, and no element tells of one."""
        return self._claims_failure and not self._shows_failure

    def read(self, chunks: Iterator[bytes]) -> None:
        """Parse the file. If that fails, the cases before the fault are kept."""
        parser, size = self._parser, 0
        try:
            for chunk in _legal(_as_utf8(chunks)):
                chunk = chunk if size else chunk.lstrip()
                parser.Parse(chunk, False)
                size += len(chunk)
                self._starts -= len(self._ends)
                self._ends.clear()
                if size - parser.CurrentByteIndex > LONGEST_TAG:
                    raise UnreadableError(f"a tag or comment is longer than the limit of {LONGEST_TAG // fs.MIB} MiB")
            parser.Parse(b"", True)
        except expat.ExpatError as error:
            is_cut = error.code in (3, 5, 6, 20)
            reason = "it is cut off" if is_cut and self.has_root else expat.ErrorString(error.code)
            raise UnreadableError(f"{reason} (line {error.lineno})") from error
        except (LookupError, ValueError) as error:  # an unknown encoding
            raise UnreadableError(str(error)) from error
        finally:
            self._drop_unfinished_case()
            del self._parser  # its handlers refer back to this, which would keep every file's names in memory

    def _drop_unfinished_case(self) -> None:
        """Its failure may have been the next thing in the file."""
        if self._case and self._state == "passed" and self._starts - len(self._ends) >= self._case_depth:
            self._case[2].pop()
            self.cases -= 1

    def _doctype(self, *details: object) -> None:
        raise UnreadableError("it has a DOCTYPE, which is refused")

    def _root(self, tag: str, attributes: dict[str, str]) -> None:
        if tag not in ("testsuites", "testsuite"):
            raise NotJunit(f"it is not JUnit XML: its root is <{tag}>")
        self.has_root = True
        self._parser.StartElementHandler = self._start
        self._start(tag, attributes)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._starts += 1
        depth = self._starts - len(self._ends)
        if depth > MOST_DEPTH:
            raise _too_deep()
        if depth <= self._case_depth:
            self._case = None
        if tag == "testcase":
            self._case_depth = depth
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
        elif tag == "skipped" and self._is_ctest and _CTEST_NOT_RUN.match(attributes.get("message", "")):
            self._begin_failure("failure", attributes)
        elif tag == "skipped":
            # PyTorch's easyblock counts an expected failure as a pass.
            if self._case and not (self.pytorch and attributes.get("type") == "pytest.xfail"):
                self._skip()
        elif tag in ("failure", "error") or tag in _RERUNS:
            self._begin_failure(tag, attributes)
        elif tag == "system-out":
            if self._case and self._silent == (self._case[0], self._name) and self._state in FAILING:
                self._begin_failure(tag, attributes)
        elif tag == "testsuite":
            self._case = None
            self._is_pytest |= attributes.get("name") == "pytest" and not self.pytorch
            self._claims_failure |= any(
                attributes.get(key, "").strip("0 ").isdecimal() for key in ("failures", "errors")
            )

    def _new_class(self, class_name: str, name: str | None) -> tuple[str, str, list[str]]:
        """The suite of its tests, what goes before their names, and the suite's list of passes."""
        if class_name == name and not self.pytorch:  # CTest
            self._is_ctest = True
            return "", "", self._passed.setdefault("", [])
        plain = class_name.replace("\n", " ")
        module, _, last = plain.rpartition(".")
        if not last[:1].isupper() and (self._is_pytest or not module):
            module, last = plain, ""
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

    def _become(self, state: TestState) -> bool:
        """Within one element, error beats failure beats skipped."""
        assert self._case
        if _GRAVITY[state] <= _GRAVITY[self._state]:
            return False
        if self._state in ("passed", "skipped"):
            (self._case[2] if self._state == "passed" else self._skipped[self._case[0]]).pop()
        self._state = state
        return True

    def _begin_failure(self, tag: str, attributes: dict[str, str]) -> None:
        parser, line, text = self._parser, self._parser.CurrentLineNumber, _Text()
        own = depth = self._starts - len(self._ends)
        self._shows_failure |= tag != "system-out"

        def start(name: str, inner: dict[str, str]) -> None:
            nonlocal depth
            depth += 1
            if depth > MOST_DEPTH:
                raise _too_deep()

        def end(name: str) -> None:
            nonlocal depth
            depth -= 1
            if depth < own:
                self._ends.append(name)
                parser.StartElementHandler, parser.EndElementHandler = self._start, self._ends.append
                parser.CharacterDataHandler = None
                self._end_failure(tag, attributes, line, _ANSI_LEFT.sub("", str(text)))

        parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = start, end, text.add

    def _end_failure(self, tag: str, attributes: dict[str, str], line: int, text: str) -> None:
        message = attributes.get("message", "")[:_KEPT_TEXT]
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
        is_silent = not evidence or evidence.headline in ("Failed", "Unable to find executable")
        evidence = evidence or Evidence(
            kind, shortened(attributes.get("type", "")) or f"<{tag}> with no text", self._shown, line
        )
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

    def add_to(self, results: TestResults) -> None:
        """Add this file's tests to the results.

        Within one file, a failure outranks a pass. A test is flaky if it passes in a later file, or in any other file
        of PyTorch's folder.
        """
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
                if evidence and self._is_ctest and not prefix:
                    evidence = evidence._replace(rerun=ctest_command(name))
                results.fail(prefix, name, state, evidence)
