"""Find, without running anything, the patches whose changes can have no effect."""

import ast
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from ebmend.patch.align import Alignment
from ebmend.patchgen.header import read_header
from ebmend.patchgen.locate import TestClass, TestLocator, methods
from ebmend.patchgen.module import Definition, Function, PythonFile, UnparsableError, argument, last_name, string_of
from ebmend.patchgen.rule import NoMatchError
from ebmend.series.editing.files import difference, file_at
from ebmend.series.source_tree import SeriesStep, SourceTree
from ebmend.test_ids import try_id

_MOST_SHIFTS = 10


class _DeadLines(NamedTuple):
    first: int
    last: int
    why: str


class DeadPatchFinder:
    """Judges patches by `sources`, which have the whole series. `excluded` names the suites that never run."""

    def __init__(self, sources: SourceTree, excluded: Collection[str] = ()) -> None:
        self._sources = sources
        self._excluded = {f"test/{name}.py": name for name in excluded}
        self._locator = TestLocator(sources)

    def evidence(self, step: SeriesStep) -> str | None:
        """Say why none of a patch's changes can have an effect. Return None if any of them might."""
        changes = difference(step.before, step.after)
        if not changes or not step.patch:
            return None if changes else "it changes nothing"
        if gone := self._skips_nothing(step.patch.data):
            return gone
        reasons = []
        for full, entry in changes.items():
            path, old = full.removeprefix(self._sources.folder).lstrip("/"), file_at(step.before, full)
            if not (path.endswith(".py") and old and entry and old[:2] == entry[:2]):
                return None
            try:
                found = self._never_run(path) or self._in_file(path, old.data or b"", entry.data or b"")
            except (UnparsableError, RecursionError):
                return None
            if not found:
                return None
            reasons += found
        return "; ".join(dict.fromkeys(reasons))

    def _skips_nothing(self, data: bytes) -> str | None:
        """A generated skip that goes by id stays applicable when its tests are gone."""
        header = read_header(data)
        if not header or header.rule != "skip-test" or header.options.get("unlocated"):
            return None
        errors = []
        for test in map(try_id, header.tests):
            if not test or self._locator.may_be_made_at_run_time(test):
                return None
            try:
                self._locator.locate(test)
                return None
            except NoMatchError as error:
                errors.append(error.message)
        # A decorator that now stands on another test is wrong, but it has an effect.
        return "; ".join(errors) if errors and not re.search(rb"^\+\s*@", data, re.M) else None

    def _never_run(self, path: str) -> list[str]:
        if path not in self._excluded:
            return []
        stem = path.rpartition("/")[2].removesuffix(".py")
        use = re.compile(rb"(?:import|from|load\w*\()[^\n]*\b%b\b|^\s+%b,?$" % ((re.escape(stem.encode()),) * 2), re.M)
        others = (other for other in self._sources.containing(stem) if other != path)
        if any(use.search(self._sources.searched(other)) for other in others):
            return []
        return [f"{self._excluded[path]} is in `excluded_tests`, and no other file imports it"]

    def _in_file(self, path: str, old: bytes, new: bytes) -> list[str]:
        """The reasons for which each changed line is dead, or none if one is not."""
        before, after = old.splitlines(), new.splitlines()
        reasons: list[str] = []
        for verb, start, end, new_start, new_end in Alignment(before, after).get_opcodes():
            for is_new, lines, first, last in ((True, after, new_start, new_end), (False, before, start, end)):
                if verb == "equal" or first == last:
                    continue
                module, other = self._sources.parsed(path, PythonFile, new if is_new else old), old if is_new else new
                runs = [range(first, last)] if verb == "replace" else _equivalent_runs(lines, first, last)
                tried = (self._why_dead(module, run, is_new=is_new, other=other) for run in runs)
                if (found := next((whys for whys in tried if whys is not None), None)) is None:
                    return []
                reasons += found
        return reasons

    def _why_dead(self, module: PythonFile, run: range, *, is_new: bool, other: bytes) -> list[str] | None:
        """The reasons for a run of lines. None if one of them may have an effect."""
        reasons = []
        for line in (at + 1 for at in run if module.line(at + 1).strip()):
            dead = self._dead_lines(module, line, is_new=is_new, other=other)
            if why := next((lines.why for lines in dead if lines.first <= line <= lines.last), None):
                reasons.append(why)
            elif not _is_comment_or_new_import(module, line, is_new=is_new, other=other):
                return None
        return reasons

    def _dead_lines(self, module: PythonFile, line: int, *, is_new: bool, other: bytes) -> Iterator[_DeadLines]:
        for node in module.definitions:
            if module.first_line(node) <= line <= (node.end_lineno or 0):
                yield from _replaced_definition(module, node)
                yield from _second_skip(module, node, line, other) if is_new else ()
        for call in module.calls() if b"DecorateInfo(" in module.data else ():
            if call.lineno <= line <= (call.end_lineno or 0):
                if why := self._missing_target(call):
                    yield from _own_lines(module, call, why)
                for keyword in call.keywords:  # a list that holds nothing else may have come with it
                    if keyword.arg in ("skips", "decorators") and keyword.lineno <= line <= (keyword.end_lineno or 0):
                        whys = [self._missing_target(item) for item in getattr(keyword.value, "elts", ())]
                        yield from _own_lines(module, keyword, whys[0] or "") if whys and all(whys) else ()

    def _missing_target(self, call: ast.expr) -> str | None:
        """Say so if a `DecorateInfo` names a test that its class does not have."""
        if not isinstance(call, ast.Call) or last_name(call) != "DecorateInfo":
            return None
        cls, name = string_of(argument(call, "cls_name", 1)), string_of(argument(call, "test_name", 2))
        if not cls or not name:
            return None
        locator = self._locator
        classes = [found for module in locator.defining("class", cls) if (found := locator.lookup(module, cls))]
        if locator.has_unparsable_files or any(self._may_have(found, name) for found in classes):
            return None
        if not classes and any(
            re.search(rb"\b%b *=[^=]" % re.escape(cls.encode()), self._sources.searched(path))
            for path in self._sources.containing(cls)
        ):
            return None
        homes = [
            f"{module.path}::{module.owner(node.lineno)}"
            for module in locator.defining("def", name)
            for node in module.definitions
            if node.name == name
        ]
        lacks = f"{cls} has no such test" if classes else f"the sources have no class {cls}"
        return f"its DecorateInfo is for {cls}.{name}, but {lacks}" + (f" (see {homes[0]})" if homes else "")

    def _may_have(self, cls: TestClass, name: str) -> bool:
        return any(name in methods(up.node) for up in self._locator.ancestry(cls)) or self._locator.is_passed_on(cls)


def _equivalent_runs(lines: list[bytes], first: int, last: int) -> Iterator[range]:
    """Where lines repeat, as in a list of like entries, a diff may name any of several runs for the same change."""
    for _ in range(_MOST_SHIFTS):
        if not first or lines[first - 1] != lines[last - 1]:
            break
        first, last = first - 1, last - 1
    for _ in range(2 * _MOST_SHIFTS):
        yield range(first, last)
        if last == len(lines) or lines[first] != lines[last]:
            break
        first, last = first + 1, last + 1


def _own_lines(module: PythonFile, node: ast.expr | ast.keyword, why: str) -> Iterator[_DeadLines]:
    """The lines of a node, unless it shares one with other code."""
    last = node.end_lineno or 0
    before = module.data[module.line_start(node.lineno) : module.start(node)]
    after = module.data[module.end(node) : module.line_start(last + 1)]
    if not before.strip() and re.fullmatch(rb"\s*,?\s*(#.*)?\s*", after):
        yield _DeadLines(node.lineno, last, why)


def _replaced_definition(module: PythonFile, node: Definition) -> Iterator[_DeadLines]:
    """A test that its class defines again further down never runs."""
    around = module.definitions[node][:-1]
    if not (isinstance(node, Function) and node.name.startswith("test") and around and node in around[-1].body):
        return
    later = [other for other in around[-1].body if isinstance(other, Function) and other.lineno > node.lineno]
    if again := next((other for other in later if other.name == node.name), None):
        why = f"{module.path} defines {module.owner(node.lineno)} again at line {again.lineno}, which replaces it"
        yield _DeadLines(module.first_line(node), node.end_lineno or 0, why)


def _second_skip(module: PythonFile, node: Definition, line: int, old: bytes) -> Iterator[_DeadLines]:
    """A skip that the patch adds to a test which the sources skip anyway."""
    skips = [item for item in node.decorator_list if last_name(item).lower().startswith("skip")]
    always = [item for item in skips if isinstance(item, ast.Call) and module.text(item.func) == "unittest.skip"]
    for added in (item for item in skips if item.lineno <= line <= (item.end_lineno or 0)):
        if any(item is not added and module.text(item).encode() in old for item in always):
            yield _DeadLines(*module.decorator_lines(added), f"the sources skip {module.owner(node.lineno)} already")


def _is_comment_or_new_import(module: PythonFile, line: int, *, is_new: bool, other: bytes) -> bool:
    """Whether a line only serves the others: a comment between statements, or an import of names that are new."""
    text = module.line(line).strip()
    if text.startswith("#"):
        strings = (node for node in ast.walk(module.tree) if isinstance(node, ast.Constant | ast.JoinedStr))
        return not any(node.lineno < line <= (node.end_lineno or 0) for node in strings)
    imports = (node for node in module.tree.body if isinstance(node, ast.Import | ast.ImportFrom))
    names = [alias.asname or alias.name for node in imports for alias in node.names if alias.lineno == line]
    # A name that the file used before is one that the patch supplies, and that has an effect.
    return is_new and bool(names) and not any(re.search(rb"\b%b\b" % re.escape(n.encode()), other) for n in names)
