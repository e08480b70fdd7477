"""Which tests a patch skips or loosens."""

import re
from bisect import bisect
from collections.abc import Iterator

from ebmend.patch.model import Hunk, Patch
from ebmend.patch.parse import parse_patch
from ebmend.patchgen.header import read_header
from ebmend.patchgen.rule import Effect
from ebmend.patchgen.rules import load_rule, rule_names

_LONGEST_LINE = 300
_FARTHEST = 100  # lines from a change to the statement that it is in, and definitions to its class
_SKIP_DECORATOR = re.compile(r"\s*@(?:[\w.]+\.)?(?:\w*[sS]kip|requires?_?[A-Za-z]|only[A-Z])")
_SKIP_CALL = re.compile(r"\.skipTest\(|\braise (?:\w+\.)*SkipTest\b|\bpytest\.(?:importor)?skip\(")
_SKIP_ENTRY = re.compile(r"""\s*skip\(\s*["']([\w.]+)["']""")
_SKIP_VALUE = re.compile(r"(?<![@\w.])(?:unittest\.skip\w*|pytest\.mark\.skip\w*|skipIf|skipUnless)\(")
_TOLERANCE = re.compile(
    r"""\b(?:\w*[ar_]tol|tol|prec|precision|delta|places)["']?\s*(?:=(?!=)|:\s*\d|,\s*rtol\s*=)"""
    r"|\b(?:tolerance|precision)Override\(|\btol[12]?\("
)
_DEFINITION = re.compile(r"(\s*)(?:async +)?(def|class) +(\w+)")
_OPERATOR = re.compile(r"""Info\(\s*(?:name=)?["']([\w.]+)["']""")
_NAMED_TEST = re.compile(r"""["'](Test\w+|test_\w+)["']""")


def effects(patch: bytes | Patch) -> list[tuple[str, Effect]]:
    """Exact for a generated patch. For others it is read from the added lines, and names a test as far as the hunk
    shows it: `path::Class::test`, `path::test`, `Class::test[operator]`, or only `path:line`.
    """
    header = read_header(patch if isinstance(patch, bytes) else patch.data)
    if header and header.rule in rule_names():
        effect = load_rule(header.rule).effect
        return [(test, effect) for test in header.tests] if effect else []
    parsed = parse_patch(patch) if isinstance(patch, bytes) else patch
    raw = parsed.data.split(b"\n")
    found: list[tuple[str, Effect]] = []
    for section in parsed.sections:
        path = section.label.partition("/")[2] or section.label
        path = section.label if section.label.startswith(("test/", "tests/", "torch/")) else path
        if path.endswith(".py") and "test" in path.lower():
            for hunk in section.hunks:
                titles = (line for line in raw[max(0, hunk.line - 1) : hunk.line + 1] if line.startswith(b"@@"))
                found += _EffectReader(path, hunk, next(titles, b"").rpartition(b"@@ ")[2].decode("latin-1")).effects()
    return list(dict.fromkeys(found))


def _may_matter(line: str) -> bool:
    return "skip" in line.lower() or bool(_SKIP_DECORATOR.match(line) or _TOLERANCE.search(line))


class _EffectReader:
    def __init__(self, path: str, hunk: Hunk, title: str) -> None:
        self.path, self.first, self.title = path, hunk.new_start, title
        self.lines = [text[:_LONGEST_LINE].decode("latin-1") for tag, text in hunk.lines if tag != "-"]
        tags = [tag for tag, _ in hunk.lines if tag != "-"]
        removed = {text[:_LONGEST_LINE].decode("latin-1").strip() for tag, text in hunk.lines if tag == "-"}
        self.added = [at for at, tag in enumerate(tags) if tag == "+" and self.lines[at].strip() not in removed]
        self.entries = [at for at, line in enumerate(self.lines) if "DecorateInfo(" in line]
        self.decorators = [at for at, line in enumerate(self.lines) if line.lstrip().startswith("@")]
        self.definitions = [at for at, line in enumerate(self.lines) if _DEFINITION.match(line)]

    def effects(self) -> Iterator[tuple[str, Effect]]:
        for at in self.added:
            line = self.lines[at]
            if line.lstrip().startswith(("#", "import ", "from ", "def ")) or not _may_matter(line):
                continue
            entry = self.entry(at)
            if entry is not None:
                if re.search(r"\bskip\w*", line) and re.search(r"DecorateInfo\(\s*\(?[\w.]*skip", entry):
                    yield self.entry_test(at, entry), "skipped"
                elif _TOLERANCE.search(line):
                    yield self.entry_test(at, entry), "loosened"
            elif _SKIP_DECORATOR.match(line):
                yield self.below(at), "skipped"
            elif _SKIP_CALL.search(line):
                yield self.above(at), "skipped"
            elif found := _SKIP_ENTRY.match(line):
                yield f"{self.path}[{found[1]}]", "skipped"
            elif _SKIP_VALUE.search(line):
                yield f"{self.path}:{self.first + at}", "skipped"
            elif _TOLERANCE.search(line):
                yield self.below(at) if self.in_decorator(at) else self.above(at), "loosened"

    def statement(self, start: int) -> list[str]:
        """The lines from this one until its brackets close."""
        depth = 0
        for end, line in enumerate(self.lines[start : start + _FARTHEST], start + 1):
            depth += line.count("(") - line.count(")")
            if depth <= 0:
                return self.lines[start:end]
        return self.lines[start : start + _FARTHEST]

    def opening(self, at: int, starts: list[int]) -> list[str] | None:
        """The statement that a line is part of, if it begins at one of these lines."""
        start = next(reversed(starts[bisect(starts, at - _FARTHEST) : bisect(starts, at)]), None)
        lines = [] if start is None else self.statement(start)
        return lines if start is not None and at < start + len(lines) else None

    def entry(self, at: int) -> str | None:
        lines = self.opening(at, self.entries)
        return None if lines is None else "".join(lines)

    def in_decorator(self, at: int) -> bool:
        return self.opening(at, self.decorators) is not None

    def entry_test(self, at: int, entry: str) -> str:
        operators = _OPERATOR.findall("".join(self.lines[max(at - _FARTHEST, 0) : at]))
        names = "::".join(_NAMED_TEST.findall(entry)[:2]) or f"{self.path}:{self.first + at}"
        return f"{names}[{operators[-1]}]" if operators else names

    def below(self, at: int) -> str:
        found = bisect(self.definitions, at - 1)
        return (
            self.above(self.definitions[found]) if found < len(self.definitions) else f"{self.path}:{self.first + at}"
        )

    def above(self, at: int) -> str:
        names: list[str] = []
        depth = len(self.lines[at]) - len(self.lines[at].lstrip()) + 1
        last = bisect(self.definitions, at)
        nearest = self.definitions[max(last - _FARTHEST, 0) : last][::-1]
        for line in [*(self.lines[index] for index in nearest), *[self.title] * (last <= _FARTHEST)]:
            found = _DEFINITION.match(line)
            if found and len(found[1]) < depth:
                names, depth = [found[3], *names] if found[2] == "class" else [found[3]], len(found[1])
                if found[2] == "class" and line is self.title and len(names) == 1:
                    return f"{self.path}:{self.first + at}"
        return "::".join([self.path, *names]) if names else f"{self.path}:{self.first + at}"
