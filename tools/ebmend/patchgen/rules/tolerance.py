"""Raise the tolerance of the assertion that failed."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, NamedTuple

from ebmend.errors import EbmendError
from ebmend.patchgen import assertions, logs
from ebmend.patchgen.assertions import NAMES, signature, tolerance_of, value_of
from ebmend.patchgen.decorate_info import NewDecorateInfo, add_entries, entry_for, operator_of
from ebmend.patchgen.differences import Differences, number, read_differences
from ebmend.patchgen.expansion import dtype_of
from ebmend.patchgen.imports import Imports
from ebmend.patchgen.locate import LocatedTest, TestLocator
from ebmend.patchgen.module import Function, PythonFile, SourceEdit, argument, last_name, parameters_of
from ebmend.patchgen.opinfo import decorate_infos
from ebmend.patchgen.rule import HeaderRecord, NoMatchError, PatchRule, Rewrite, RuleInput, RuleOption, listed
from ebmend.patchgen.variants import ALL_VARIANTS, doubts, has_siblings, instance_name, is_running, is_stem, is_template
from ebmend.series.source_tree import SourceTree
from ebmend.test_ids import TestId, parse_id

CAP = 1e-2
_TEXTS = dict.fromkeys(("test", "file", "function", "call", *NAMES), str)
_ATTRIBUTES = {"atol": "precision", "rtol": "rel_tol"}


class ToleranceOptions(NamedTuple):
    """The options of `tolerance`."""

    log: Annotated[
        str | None, RuleOption("log", "Take the assertion and the differences from this log or traceback.", "FILE")
    ]
    test: Annotated[list[str], RuleOption("texts", "The test that failed. [all in the log]", "ID")]
    line: Annotated[
        str | None, RuleOption("text", "The assertion, if no log shows it and the test has several.", "FILE:NUMBER")
    ]
    atol: Annotated[float | None, RuleOption("number", "The absolute tolerance. [from the log]", "X")]
    rtol: Annotated[float | None, RuleOption("number", "The relative tolerance. [from the log]", "X")]
    cap: Annotated[
        float | None, RuleOption("number", f"The highest tolerance to take from a log. [{number(CAP)}]", "X")
    ]
    whole_test: Annotated[
        bool, RuleOption("flag", "Loosen every assertEqual that the test reaches, as toleranceOverride does.")
    ]
    all_variants: Annotated[bool, ALL_VARIANTS]
    assertions: Annotated[list[HeaderRecord], RuleOption("records", fields={**_TEXTS, "index": int, "of": int})]


class _Target(NamedTuple):
    module: PythonFile
    call: ast.Call
    test: TestId | None
    values: dict[str, float]

    @property
    def place(self) -> str:
        return f"{self.module.path}:{self.call.lineno}"


def _given(options: ToleranceOptions) -> dict[str, float]:
    return {name: float(value) for name in NAMES if (value := getattr(options, name)) is not None}


def _values(differences: Differences, options: ToleranceOptions, what: str, notes: list[str]) -> dict[str, float]:
    """Either tolerance alone covers every element, so one that would pass the cap can stay as it is."""
    cap, given = CAP if options.cap is None else options.cap, _given(options)
    gaps = dict(zip(NAMES, differences, strict=True))
    if given:
        return {name: gap.allowed for name, gap in gaps.items()} | given
    raised = {name: value for name, gap in gaps.items() if (value := gap.within(cap)) and value > gap.allowed}
    said = f"differs by {differences.atol.found:.3g} (absolute) and {differences.rtol.found:.3g} (relative)"
    if not raised:
        hint = "that is more than rounding; if it is harmless, raise --cap or give --atol and --rtol"
        raise NoMatchError(f"{what} {said}, beyond the cap of {number(cap)}", hint)
    if len(raised) == 1:
        notes.append(f"{what} {said}, so only {next(iter(raised))} is raised")
    return {name: gap.allowed for name, gap in gaps.items()} | raised


def _listing(module: PythonFile, calls: Sequence[ast.Call]) -> str:
    return listed([f"{module.path}:{call.lineno}" for call in calls], 5)


def _at_line(text: str, sources: SourceTree, tests: Sequence[LocatedTest]) -> tuple[PythonFile, ast.Call]:
    found = re.fullmatch(r"(?:(.+):)?(\d{1,9})", text.strip())
    if not found or not (found[1] or tests):
        raise EbmendError(f"{text!r} is not a place in a file", "write --line FILE:NUMBER")
    paths = sources.ending_like(found[1]) if found[1] else [tests[0].module.path]
    paths = [found[1]] if found[1] in paths else [p for p in paths if p in (t.module.path for t in tests)] or paths
    if len(paths) != 1:
        hint = f"name one of {listed(paths, 5)}" if paths else "give its path from the top of the sources"
        raise NoMatchError(f"{found[1]} is {'not one file' if paths else 'not a Python file'} in {sources.label}", hint)
    module, line = sources.parsed(paths[0], PythonFile), sources.line_now(paths[0], int(found[2]))
    if call := assertions.assertion_at(module, line):
        return module, call
    close = sorted(assertions.assertions(module), key=lambda call: abs(call.lineno - line))[:3]
    hint = f"close: {_listing(module, close)}" if close else "unittest's own assertEqual has none"
    raise NoMatchError(f"{module.path}:{line} has no assertion that takes atol and rtol", hint)


def _only_assertion(test: LocatedTest) -> tuple[PythonFile, ast.Call]:
    body = test.function.body if test.function else []
    calls = [call for node in body for call in assertions.assertions(test.module, node)]
    if len(calls) != 1:
        hint = f"choose with --line from {_listing(test.module, calls)}" if calls else "name the helper's with --line"
        hint += ", or use --whole-test"
        raise NoMatchError(f"{test.id} has {len(calls) or 'no'} assertions that take atol and rtol", hint)
    return test.module, calls[0]


def _from_options(
    request: RuleInput[ToleranceOptions], tests: Sequence[TestId], locator: TestLocator
) -> Iterator[_Target]:
    options = request.options
    if not _given(options) or not (tests or options.line):
        hint = "give --log, or else --atol and --rtol with --test or --line"
        raise EbmendError("tolerance needs to know which assertion to loosen, and how far", hint)
    located = [locator.locate(test) for test in tests]
    place = _at_line(options.line, request.sources, located) if options.line else None
    if place and not located:
        yield _Target(*place, None, _given(options))
    for test in located:
        yield _Target(*(place or _only_assertion(test)), test.id, _given(options))


def _from_log(
    request: RuleInput[ToleranceOptions], tests: Sequence[TestId], locator: TestLocator, notes: list[str]
) -> list[_Target]:
    failures, found, errors = request.failures or (), [], []
    for failure in logs.failures_of(tests, failures):
        try:
            found += _from_failure(failure, request, [failure.test] if failure.test else tests, locator, notes)
        except NoMatchError as error:
            errors.append(error)
    if not found and errors:
        raise errors[0]
    if not found:
        failed = [failure.test.short for failure in failures if failure.test]
        whose = f" for {listed([test.short for test in tests])}" if tests else ""
        hint = f"it has failures of {listed(failed, 5)}" if failed else "give --atol and --rtol with --line"
        raise NoMatchError(f"the log reports no differences between results{whose}", hint)
    notes += [f"left out: {error.message}" for error in errors]
    shown = [target.test for target in found if target.test]
    notes += [
        f"left out: the log has no differences for {t.short}" for t in tests if t.name and not logs.is_among(t, shown)
    ]
    return found


def _from_failure(
    failure: logs.FailedTest,
    request: RuleInput[ToleranceOptions],
    tests: Sequence[TestId],
    locator: TestLocator,
    notes: list[str],
) -> list[_Target]:
    options, sources = request.options, request.sources
    parts = [(text, read_differences(text)) for text in failure.exceptions]
    parts = [part for part in parts if part[1]] or (parts if _given(options) else [])
    if not parts:
        return []
    places = [(assertions.failing_assertion(list(logs.frames(text)), sources), gaps) for text, gaps in parts]
    place, differences = next((pair for pair in places if pair[0]), places[0])
    if options.line:
        place = _at_line(options.line, sources, [locator.locate(test) for test in tests])
    frames = list(logs.frames(failure.text))
    if not place and not frames and len(tests) == 1:
        place = _only_assertion(locator.locate(tests[0]))
    what = listed([test.short for test in tests]) or "the test"
    if not place:
        inside = [f"{path}:{line}" for path, line in filter(None, (logs.find_frame(f, sources) for f in frames))]
        hint = f"it passes through {listed(inside, 5)}" if inside else "is the log of these sources?"
        raise NoMatchError(
            f"the traceback of {what} shows no assertion that takes atol and rtol",
            f"{hint} (see --line and --whole-test)",
        )
    values = _values(differences, options, what, notes) if differences else _given(options)
    # unittest prints no file, but the traceback has it.
    here = next((frame.path for frame in frames if frame.function.startswith("test")), place[0].path)
    targets = [_Target(*place, test.in_file(test.file or here), values) for test in tests]
    return targets or [_Target(*place, None, values)]


def _peers(module: PythonFile, owner: str, text: str) -> list[ast.Call]:
    scopes = [node for node in module.definitions if node.name == owner.rpartition("::")[2]]
    calls = dict.fromkeys(call for scope in scopes for call in module.calls(scope)) or module.calls()
    return [call for call in calls if module.owner(call.lineno) == owner and signature(call) == text]


def _record(target: _Target) -> dict[str, Any]:
    owner, text = target.module.owner(target.call.lineno), signature(target.call)
    peers = _peers(target.module, owner, text)
    return {
        "test": target.test.short if target.test else "",
        "file": target.module.path,
        "function": owner,
        "call": text,
        "index": peers.index(target.call),
        "of": len(peers),
    } | {name: number(target.values[name]) if name in target.values else "" for name in NAMES}


def _from_record(record: HeaderRecord, sources: SourceTree) -> _Target:
    texts = {name: record[name] for name in NAMES if record[name]}
    if not all(re.fullmatch(r"\d{1,20}(\.\d+)?(e[-+]?\d\d?)?", text) for text in texts.values()):
        raise EbmendError("the patch's header holds a tolerance that is not a number", "make the patch from a log")
    close = []
    for path in sources.ending_like(record["file"]):
        module = sources.parsed(path, PythonFile)
        peers = _peers(module, record["function"], record["call"])
        if len(peers) == record["of"] and 0 <= record["index"] < len(peers):
            test = parse_id(record["test"]).in_file(path) if record["test"] else None
            return _Target(module, peers[record["index"]], test, {name: float(text) for name, text in texts.items()})
        inside = [call for call in assertions.assertions(module) if module.owner(call.lineno) == record["function"]]
        close += [_listing(module, peers or inside)] if peers or inside else []
    hint = f"close: {close[0]}" if close else "run the test, and make the patch from its log"
    raise NoMatchError(f"{record['file']}::{record['function']} no longer has the same `{record['call']}`", hint)


def _merged(targets: Sequence[_Target]) -> dict[str, float]:
    """No tolerance that is written out gets lower."""
    call, values = targets[0].call, {}
    for name in NAMES:
        old = tolerance_of(call, name)
        if wanted := [target.values[name] for target in targets if name in target.values]:
            values[name] = max(*wanted, value_of(old) or 0)
        elif last_name(call) in assertions.NEED_BOTH and (old is None or ast.unparse(old) == "None"):
            message = f"the assertion at {targets[0].place} takes atol and rtol only together"
            raise EbmendError(message, f"give --{name} too, or --log")
    return values


def _loosen(
    targets: Sequence[_Target], request: RuleInput[ToleranceOptions], locator: TestLocator, notes: list[str]
) -> tuple[list[SourceEdit], list[str]]:
    """The edits of one assertion, and the tests that they reach."""
    options = request.options
    module, call, place = targets[0].module, targets[0].call, targets[0].place
    around = [node for node in module.around(call.lineno) if isinstance(node, Function)]
    imports, condition, names = Imports(module, call.lineno), "", [f"{module.path}::{module.owner(call.lineno)}"]
    try:
        tests = list(dict.fromkeys(locator.locate(target.test) for target in targets if target.test))
    except NoMatchError as error:
        if not options.all_variants:
            hint = f"{error.hint}; --all-variants loosens the assertion for every test that reaches it"
            raise NoMatchError(error.message, hint) from error
        tests = []
    is_shared = all(test.function and (has_siblings(test, locator) or test.function not in around) for test in tests)
    if tests and is_shared and not options.all_variants and all(target.test for target in targets):
        instance = instance_name(tests[0], locator)
        receiver = getattr(getattr(call.func, "value", None), "id", None) if last_name(call) == "assertEqual" else None
        instance = instance and (receiver or instance)
        if instance and not receiver and not any(instance in parameters_of(node) for node in around):
            message = f"the assertion at {place} cannot tell which test is running"
            if any(test.is_generated for test in tests):  # what suits one dtype may be too strict for another
                raise NoMatchError(message, "use --whole-test, or set it for every test with --all-variants")
            notes.append(f"{message}, so it is loosened for all that reach it")
        elif any(is_template(test, locator) and not is_stem(test) for test in tests):
            notes.append(f"{place} is in a helper, so it is loosened for all tests that reach it")
        else:
            condition, names = is_running(tests, instance, imports), []
        names += [str(test.id) for test in tests]
        notes += doubts(tests, locator) if condition and request.failures is None else ()
    edits = list(assertions.set_tolerances(module, call, _merged(targets), condition))
    if (
        condition
        and condition in module.text(call)
        and all(number(v) in module.text(call) for v in _merged(targets).values())
    ):
        edits = []
    return ([*imports.edits, *edits], names) if edits else ([], [])


def _override(test: LocatedTest, values: Mapping[str, float], locator: TestLocator) -> NewDecorateInfo | None:
    """The `toleranceOverride` for one test of one operator, if it can have one. It acts on `assertEqual` alone."""
    if not test.dtypes or not (operator := operator_of(test, locator)):
        return None
    # It replaces the overrides that the test has, so it must not be stricter than they are.
    others = [entry.call for entry in decorate_infos(test, locator)]
    limits = [
        limit
        for other in [*others, *(test.function.decorator_list if test.function else ())]
        for node in ast.walk(other)
        if isinstance(node, ast.Dict)
        for dtype, limit in zip(node.keys, node.values, strict=True)
        if dtype and dtype_of(dtype) == test.dtypes and isinstance(limit, ast.Call) and last_name(limit) == "tol"
    ]
    floors = {name: [value_of(argument(limit, name, at)) or 0 for limit in limits] for at, name in enumerate(NAMES)}
    tolerances = ", ".join(f"{name}={number(max([values.get(name, 0), *floors[name]]))}" for name in NAMES)
    # Of two overrides the later one counts, and `skips` comes after `decorators`.
    skips = argument(operator.call, "skips")
    keyword = "skips" if skips and "Override" in operator.module.text(skips) else "decorators"
    return entry_for(test, operator, f"toleranceOverride({{torch.{test.dtypes}: tol({tolerances})}})", keyword)


def _operator_test(target: _Target, locator: TestLocator) -> tuple[TestId, NewDecorateInfo] | None:
    if not target.test or last_name(target.call) != "assertEqual":
        return None
    try:
        test = locator.locate(target.test)
    except NoMatchError:
        return None
    return (test.id, entry) if (entry := _override(test, target.values, locator)) else None


def _whole_tests(request: RuleInput[ToleranceOptions], ids: Sequence[TestId], locator: TestLocator) -> Rewrite:
    """PyTorch's `assertEqual` takes the higher of its own tolerances and the test's, as `toleranceOverride` sets."""
    options, notes, values = request.options, list[str](), _given(request.options)
    failures = logs.failures_of(ids, request.failures or ())
    differences = read_differences("\n".join(failure.text for failure in failures))
    if not ids or not (values or differences):
        raise EbmendError("--whole-test needs a test and its tolerances", "give --test, and --log or --atol")
    values = _values(differences, options, listed([test.short for test in ids]), notes) if differences else values
    groups: dict[Function, list[LocatedTest]] = {}
    overrides: dict[TestId, NewDecorateInfo] = {}
    for test in dict.fromkeys(map(locator.locate, ids)):
        if not test.function or not assertions.is_pytorchs(test.module, test.function.lineno):
            raise NoMatchError(f"{test.id} is not a method of PyTorch's TestCase", "name its assertion with --line")
        if not options.all_variants and (entry := _override(test, values, locator)):
            overrides[test.id] = entry
        else:
            groups.setdefault(test.function, []).append(test)
    edits, reached = list(add_entries([e for e in overrides.values() if not e.is_present], locator)), list(overrides)
    for function, tests in groups.items():
        module, instance = tests[0].module, next(iter(parameters_of(function)), "self")
        own = {f"{instance}.{_ATTRIBUTES[name]}": number(value) for name, value in values.items()}
        lines, step = [f"{name} = max({name}, {text})" for name, text in own.items()], module.step(function)
        if is_narrow := not options.all_variants and all(has_siblings(test, locator) for test in tests):
            condition = is_running(tests, instance, Imports(module, function.lineno), step)
            notes += () if failures else doubts(tests, locator)
            lines = [*f"if {condition}:".split("\n"), *(step + line for line in lines)]
        edit = module.prepend(function, lines)
        edits += [edit] * (edit.text not in module.text(function))
        reached += [test.id if is_narrow else test.template for test in tests]
    said = ", ".join(f"{name}={number(value)}" for name, value in values.items())
    description = f"Raise the tolerance of {listed([test.short for test in reached])} to {said}."
    topic = f"increase-tolerance-{reached[0].name}" + "-and-others" * (len(reached) > 1)
    return Rewrite(edits, description, topic, [str(test) for test in reached], {"cap": None, **values}, notes)


def _rewrite(request: RuleInput[ToleranceOptions]) -> Rewrite:
    options, locator, notes = request.options, TestLocator(request.sources), list[str]()
    tests = [parse_id(text) for text in options.test]
    if options.whole_test:
        return _whole_tests(request, tests, locator)
    if options.assertions:
        targets = [_from_record(record, request.sources) for record in options.assertions]
    elif request.failures is not None:
        targets = _from_log(request, tests, locator, notes)
    else:
        targets = list(_from_options(request, tests, locator))
    groups: dict[ast.Call, list[_Target]] = {}
    overrides: dict[TestId, NewDecorateInfo] = {}
    for target in targets:
        if not options.all_variants and (found := _operator_test(target, locator)):
            overrides |= {} if found[1].is_present else dict([found])
        else:
            groups.setdefault(target.call, []).append(target)
    results = [_loosen(group, request, locator, notes) for group in groups.values()]
    results.append((list(add_entries(list(overrides.values()), locator)), list(map(str, overrides))))
    names = list(dict.fromkeys(name for _, reached in results for name in reached))
    if not names:
        raise NoMatchError(f"the assertion at {targets[0].place} allows that much already", "leave it as it is")
    first, places = next(map(_merged, groups.values()), targets[0].values), len(groups) + len(overrides)
    values = ", ".join(f"{name}={number(value)}" for name, value in first.items())
    short = [".".join(filter(None, name.split("::")[1:])) or name for name in names]
    records = [_record(target) for target in targets]
    return Rewrite(
        [edit for edits, _ in results for edit in edits],
        f"Raise the tolerance of {listed(short)}{f' to {values}' * (places == 1)}.",
        f"increase-tolerance-{short[-1].rpartition('.')[2]}" + "-and-others" * (places > 1),
        names,
        dict.fromkeys(["test", "line", "cap", *NAMES])
        | {"assertions": [r for i, r in enumerate(records) if r not in records[:i]]},
        notes,
    )


RULE = PatchRule(
    summary="Raise atol and rtol of the assertion that failed.",
    example="--log test_nn.log --test TestNN.test_conv --recipe PyTorch-2.6.0-foss-2024a.eb",
    options_type=ToleranceOptions,
    rewrite=_rewrite,
    effect="loosened",
)
