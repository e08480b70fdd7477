"""Stop checking where a TorchScript error puts its `~~~`, which fails for some build paths."""

import ast
import fnmatch
import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, NamedTuple

from ebmend.patchgen import logs
from ebmend.patchgen.brackets import remove_items
from ebmend.patchgen.locate import TestLocator
from ebmend.patchgen.module import PythonFile, SourceEdit, UnparsableError, argument, literal, parse, string_of
from ebmend.patchgen.rule import HeaderRecord, NoMatchError, PatchRule, Rewrite, RuleInput, RuleOption, listed
from ebmend.series.source_tree import SourceTree
from ebmend.test_ids import TestId, parse_id

OLD, NEW = "assertRaisesRegexWithHighlight", "assertRaisesRegex"
_KEYWORDS = {"exception": "expected_exception", "regex": "expected_regex"}


class HighlightOptions(NamedTuple):
    """The options of `highlight-to-regex`."""

    test: Annotated[list[str], RuleOption("texts", "Only in this test or class. [everywhere]", "ID")]
    file: Annotated[list[str], RuleOption("texts", "Only in this file, folder or glob.", "PATH")]
    log: Annotated[
        str | None, RuleOption("log", "Append the token to a pattern where this log shows it right after.", "FILE")
    ]
    stricter: Annotated[
        list[HeaderRecord],
        RuleOption("records", fields={"test": str, "pattern": str, "token": str, "index": int, "append": str}),
    ]


class _Call(NamedTuple):
    module: PythonFile
    node: ast.Call

    @property
    def pattern(self) -> ast.expr | None:
        return argument(self.node, "regex", 1)

    @property
    def token(self) -> ast.expr | None:
        return argument(self.node, "highlight", 2)

    @property
    def test(self) -> str:
        return "::".join(filter(None, (self.module.path, self.module.owner(self.node.lineno))))


def _calls(module: PythonFile, within: ast.AST | None = None) -> list[_Call]:
    return [_Call(module, call) for call in module.calls(within) if getattr(call.func, "attr", "") == OLD]


def _select(request: RuleInput[HighlightOptions], tests: Sequence[TestId], notes: list[str]) -> list[_Call]:
    sources = request.sources
    paths = everywhere = sources.containing(OLD)
    if patterns := request.options.file:
        paths = []
        for pattern in patterns:
            named = sources.ending_like(pattern)
            if not (found := [path for path in everywhere if path in named or _covers(pattern, path)]):
                raise _no_call(pattern, everywhere)
            paths += found
    calls = []
    if tests:
        locator = TestLocator(sources)
        for test in map(locator.locate, tests):
            inside = _calls(test.module, test.function or (test.cls and test.cls.node))
            if not inside or test.module.path not in paths:
                raise _no_call(str(test.id), [call.test for call in _calls(test.module)] or everywhere)
            calls += inside
    for path in [] if tests else paths:
        try:
            calls += _calls(sources.parsed(path, PythonFile))
        except UnparsableError as error:
            notes.append(f"{error.message}, so it is left as it is")
    return list(dict.fromkeys(calls))


def _covers(pattern: str, path: str) -> bool:
    pattern = pattern.removeprefix("./").rstrip("/")
    return any(fnmatch.fnmatchcase(path, start + pattern + end) for start in ("", "*/") for end in ("", "/*"))


def _no_call(where: str, close: Sequence[str]) -> NoMatchError:
    hint = f"it occurs in {listed(close, 5)}" if close else "the sources may have the fix already"
    return NoMatchError(f"there is no call of {OLD} in {where}", hint)


def _shown(call: _Call, text: str) -> str | None:
    """What to append to the pattern, if a message has the token right after it."""
    pattern, token = string_of(call.pattern), string_of(call.token)
    if not pattern or not token or "|" in pattern:
        return None
    escaped = re.sub(r"[\\.^$*+?{}\[\]|()]", r"\\\g<0>", token)
    ending = r"(?!\w)" if re.search(r"\w$", token) else ""
    lines = [line for line in text.split("\n") if token in line and OLD not in line and "Expected to find" not in line]
    for suffix in (f" {escaped}", escaped)[: 1 if re.fullmatch(r"\w\w", pattern[-1] + token[0]) else 2]:
        try:
            if any(re.search(pattern + suffix + ending, line) for line in lines):
                return suffix
        except (re.error, OverflowError, RecursionError):
            return None
    return None


def _from_failures(
    calls: Sequence[_Call], failures: Sequence[logs.FailedTest], sources: SourceTree
) -> dict[_Call, str]:
    """A traceback vouches only for the call that it went through. A bare message does for any that fits it."""
    found = {}
    for failure in failures:
        frames = list(logs.frames(failure.text))
        places = list(filter(None, (logs.find_frame(frame, sources) for frame in frames)))
        for call in calls:
            lines = range(call.node.lineno - 1, (call.node.end_lineno or 0) + 1)
            is_meant = any(path == call.module.path and line in lines[_alone(call) :] for path, line in places)
            if not frames:
                is_meant = not failure.test or failure.test.name.startswith(call.test.rpartition("::")[2])
            if is_meant and (suffix := _shown(call, failure.text)):
                found[call] = suffix
    return found


def _alone(call: _Call) -> int:
    """0 if the `with` opens a bracket on the line above, to which a traceback then points."""
    return 0 if call.module.line(call.node.lineno - 1).strip() == "with (" else 1


def _key(call: _Call, calls: Sequence[_Call]) -> dict[str, Any]:
    """What finds the call again in another version."""

    def basis(one: _Call) -> dict[str, Any]:
        return {"test": one.test, "pattern": string_of(one.pattern), "token": string_of(one.token)}

    own = basis(call)
    return own | {
        "index": [other for other in calls if other.module is call.module and basis(other) == own].index(call)
    }


def _appended(module: PythonFile, node: ast.expr, suffix: str) -> SourceEdit:
    """Keep the literal's prefix and quotes where they can hold the suffix."""
    text, value = module.text(node), f"{string_of(node)}{suffix}"
    quote = 3 if text.endswith(('"""', "'''")) else 1
    for addition in (literal(suffix)[1:-1], suffix):
        candidate = text[:-quote] + addition + text[-quote:]
        try:
            if addition.isascii() and string_of(getattr(parse(f"({candidate})", "eval"), "body", None)) == value:
                return module.replace(node, candidate)
        except SyntaxError:
            continue
    return module.replace(node, literal(value))


def _edits(call: _Call, suffix: str | None) -> Iterator[SourceEdit]:
    module, node = call
    yield SourceEdit(module.path, module.end(node.func) - len(OLD), module.end(node.func), NEW)
    yield from remove_items(module, node, [call.token] if call.token else [])
    for keyword in node.keywords:
        if keyword.arg in _KEYWORDS:
            yield SourceEdit(
                module.path, module.start(keyword), module.start(keyword) + len(keyword.arg), _KEYWORDS[keyword.arg]
            )
    if suffix and call.pattern:
        yield _appended(module, call.pattern, suffix)


def _rewrite(request: RuleInput[HighlightOptions]) -> Rewrite:
    options, notes = request.options, list[str]()
    tests = [parse_id(text) for text in options.test]
    calls = []
    for call in _select(request, tests, notes):
        if call.pattern and call.token and not any(isinstance(item, ast.Starred) for item in call.node.args):
            calls.append(call)
        else:
            notes.append(f"{call.module.path}:{call.node.lineno} is left as it is: its arguments are not spelt out")
    if not calls:
        error = _no_call(request.sources.label, request.sources.containing(OLD))
        raise NoMatchError(error.message, "; ".join(notes) or error.hint)
    suffixes = _from_failures(calls, logs.failures_of(tests, request.failures or ()), request.sources)
    for record in options.stricter:
        for call in calls:
            if string_of(call.token) == record["token"] and _key(call, calls) | {"append": record["append"]} == record:
                suffixes[call] = record["append"]
                notes.append("the stricter patterns rest on the log of another run; run the tests to confirm them")
    names = [call.test for call in calls]
    return Rewrite(
        [edit for call in calls for edit in _edits(call, suffixes.get(call))],
        f"Use {NEW} in place of {OLD}, whose search for the highlighted token also hits the build path.",
        "-".join(["avoid-highlight-check", *(["in", tests[0].name or tests[0].cls] if len(tests) == 1 else [])]),
        names,
        {"stricter": [_key(call, calls) | {"append": suffix} for call, suffix in suffixes.items()]},
        notes,
    )


RULE = PatchRule(
    summary=f"Turn {OLD} into {NEW}.",
    example="--test TestBuiltins.test_del --log test.log --recipe PyTorch-2.6.0-foss-2024a.eb",
    options_type=HighlightOptions,
    rewrite=_rewrite,
    effect="loosened",
)
