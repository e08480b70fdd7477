"""Skip a test, always or on a condition."""

import ast
from collections.abc import Iterator, Sequence
from typing import Annotated, NamedTuple

from ebmend.errors import EbmendError
from ebmend.patchgen import by_id
from ebmend.patchgen.decorate_info import NewDecorateInfo, add_entries, entry_for, operator_of
from ebmend.patchgen.imports import Imports, parse_import
from ebmend.patchgen.locate import LocatedTest, NotFoundError, TestLocator
from ebmend.patchgen.module import Definition, Function, PythonFile, SourceEdit, call_lines, last_name, literal, parse
from ebmend.patchgen.rule import HeaderRecord, NoMatchError, PatchRule, Rewrite, RuleInput, RuleOption, listed
from ebmend.patchgen.variants import ALL_VARIANTS, doubts, has_siblings, instance_name, is_running, is_stem, is_template
from ebmend.test_ids import TestId, parse_id

_PLATFORMS = ("linux", "darwin", "win32")
_MACHINES = {"x86_64": ("x86_64",), "aarch64": ("aarch64", "arm64"), "ppc64le": ("ppc64le",)}
_MACHINES |= {"riscv64": ("riscv64",), "s390x": ("s390x",)}


class SkipOptions(NamedTuple):
    """The options of `skip-test`."""

    test: Annotated[
        list[str], RuleOption("texts", "The test or class to skip, as any runner prints it.", "ID", required=True)
    ]
    on_platform: Annotated[list[str], RuleOption("texts", "Only on this operating system.", choices=_PLATFORMS)]
    on_arch: Annotated[list[str], RuleOption("texts", "Only on this architecture.", choices=tuple(_MACHINES))]
    without_gpu: Annotated[bool, RuleOption("flag", "Only where PyTorch finds no GPU.")]
    when: Annotated[str | None, RuleOption("text", "Only where this Python expression holds.", "EXPRESSION")]
    imports: Annotated[
        list[str], RuleOption("texts", "An import that the expression needs.", "STATEMENT", spelling="--import")
    ]
    all_variants: Annotated[bool, ALL_VARIANTS]
    unlocated: Annotated[list[HeaderRecord], RuleOption("records", fields={"test": str})]


def _expression(text: str) -> ast.expr:
    """It is written out again from its tree, so it cannot end the line or the brackets that it goes into."""
    try:
        tree = parse(text.strip(), "eval")
        compile(ast.unparse(tree), "--when", "eval")
    except (SyntaxError, RecursionError) as error:
        raise EbmendError(f"{text[:200]!r} is not a Python expression", "give one such as `IS_ARM64`") from error
    assert isinstance(tree, ast.Expression)
    if any(isinstance(node, ast.NamedExpr) for node in ast.walk(tree)):
        raise EbmendError(f"{text!r} would change a variable of the test", "write it without :=")
    return tree.body


def _one_of(value: str, choices: Sequence[str]) -> str:
    texts = [literal(choice) for choice in dict.fromkeys(choices)]
    return f"{value} == {texts[0]}" if len(texts) == 1 else f"{value} in ({', '.join(texts)})"


def _conditions(options: SkipOptions, imports: Imports, locator: TestLocator) -> Iterator[str]:
    if options.on_platform:
        yield _one_of(f"{imports.module('sys')}.platform", options.on_platform)
    if options.on_arch:
        machines = [machine for arch in options.on_arch for machine in _MACHINES[arch]]
        yield _one_of(f"{imports.module('platform')}.machine()", machines)
    if options.without_gpu:
        yield f"not {imports.module('torch')}.cuda.is_available()"
    if options.when is not None:
        tree = _expression(options.when)
        imports.provide(tree, [parse_import(text) for text in options.imports], locator)
        yield ast.unparse(ast.BoolOp(ast.And(), [tree, ast.Constant(0)])).removesuffix(" and 0")


def _decorate(
    module: PythonFile, node: Definition, request: RuleInput[SkipOptions], locator: TestLocator, *, pytest: bool
) -> list[SourceEdit]:
    line, reason = module.first_line(node), literal(request.reason)
    imports, indent = Imports(module, line), module.indent(line)
    condition = " and ".join(_conditions(request.options, imports, locator))
    if pytest:
        start, reason = f"@{imports.module('pytest')}.mark.skip{'if' * bool(condition)}", f"reason={reason}"
        condition = f"bool({condition})" if request.options.when else condition  # pytest would evaluate a string
    else:
        start = f"@{imports.module('unittest')}.skip{'If' * bool(condition)}"
    for decorator in node.decorator_list:
        tested = decorator.args[0] if isinstance(decorator, ast.Call) and decorator.args else None
        is_same = condition and tested and ast.dump(tested) == ast.dump(_expression(condition))
        if last_name(decorator) == "skip" or (is_same and last_name(decorator).lower() == "skipif"):
            return []
    lines = call_lines(start, [*filter(None, [condition]), reason], indent, module.step(node))
    return [*imports.edits, module.insert_lines(line, lines, indent)]


def _guard(
    function: Function, tests: Sequence[LocatedTest], request: RuleInput[SkipOptions], locator: TestLocator
) -> list[SourceEdit]:
    """A decorator would reach every test that is made of the function, so the function asks which one is running."""
    module, instance = tests[0].module, instance_name(tests[0], locator)
    for test in tests:
        if is_template(test, locator) and not is_stem(test):
            hint = f"name the class as the log does, or skip {test.template.short} everywhere with --all-variants"
            raise NoMatchError(f"no test runs as {test.id.short}", hint)
    if not instance and tests[0].cls and locator.is_test_case(tests[0].cls):
        hint = "name the test with the file that runs it, as in test_x.py::Class::test_name"
        raise NoMatchError(f"{tests[0].template} cannot tell which test is running", hint)
    imports, step = Imports(module, function.body[0].lineno, inside=function), module.step(function)
    conditions = list(_conditions(request.options, imports, locator))
    condition = " and ".join([is_running(tests, instance, imports, step), *conditions])
    present = [ast.dump(node.test) for node in function.body if isinstance(node, ast.If)]
    if ast.dump(_expression(condition)) in present:
        return []
    skip = f"{instance}.skipTest" if instance else f"{imports.module('pytest')}.skip"
    call = call_lines(skip, [literal(request.reason)], module.indent(function.lineno) + step * 2, step)
    lines = [*f"if {condition}:".split("\n"), *(step + line for line in call)]
    return [*imports.edits, module.prepend(function, lines)]


def _circumstances(options: SkipOptions) -> str:
    words = [f"on {' or '.join(places)}" for places in (options.on_platform, options.on_arch) if places]
    words += ["without a GPU"] * options.without_gpu
    words += [f"if {ast.unparse(_expression(options.when))}"] if options.when is not None else []
    return "".join(f" {word}" for word in words)


class _Skips:
    """Chooses for each test the plainest way to skip it and no other, and collects the edits."""

    def __init__(self, request: RuleInput[SkipOptions]) -> None:
        self.request, self.locator = request, TestLocator(request.sources)
        self.edits: list[SourceEdit] = []
        self.done: list[TestId] = []
        self.notes: list[str] = []
        self.unlocated: list[TestId] = []
        self._in_source: dict[Definition, list[LocatedTest]] = {}
        self._by_id: dict[PythonFile, list[TestId]] = {}
        self._entries: list[NewDecorateInfo] = []

    def add(self, wanted: TestId) -> None:
        try:
            test = self.locator.locate(wanted)
        except NoMatchError as error:
            self._add_unlocated(wanted, error)
            return
        everywhere = self.request.options.all_variants
        if not test.function and test.is_generated and not everywhere:
            hint = f"name its tests, or skip {test.template.cls} and all that is made from it with --all-variants"
            raise NoMatchError(f"{test.id.cls} is made from {test.template.cls} when the tests are loaded", hint)
        if everywhere or not (self._add_entry(test) or self._add_by_id(wanted, test)):
            node = test.function or (test.cls and test.cls.node)
            assert node
            if test not in self._in_source.setdefault(node, []):
                self._in_source[node].append(test)

    def _add_unlocated(self, test: TestId, error: NoMatchError) -> None:
        """Unless a run has shown the test, the sources must show that its class gets tests as it is loaded."""
        request, locator = self.request, self.locator
        suite = by_id.suite_of(test, locator) if test.cls and test.name and isinstance(error, NotFoundError) else None
        if request.is_again:  # a test that was there before is gone, and not hidden
            is_likely = {"test": str(test)} in request.options.unlocated
        else:
            is_likely = request.ran or locator.may_be_made_at_run_time(test) or by_id.may_be_copy(test, locator)
        if not suite or not is_likely or by_id.is_made_only_as_main(suite):
            raise error
        self._by_id.setdefault(suite, []).append(test)
        self.unlocated.append(test)
        if not request.ran:
            doubt = f"the sources do not show {test.short}, so it is skipped by its id; compare that with a log"
            self.notes.append(f"{doubt} ({error.hint})" if (error.hint or "").startswith("close") else doubt)

    def _add_by_id(self, wanted: TestId, test: LocatedTest) -> bool:
        """Go by the id where a check inside the method might not know the test, or might be in the wrong method."""
        locator = self.locator
        if not (test.function and test.cls and locator.is_test_case(test.cls)) or is_stem(test):
            return False
        is_guess = bool(test.parameters) and locator.is_passed_on(test.cls)
        has_no_instance = not instance_name(test, locator) and self._is_shared(test)
        suite = by_id.suite_of(wanted, locator) if test.is_in_copy or is_guess or has_no_instance else None
        if not suite or by_id.is_made_only_as_main(suite):
            return False
        self._by_id.setdefault(suite, []).append(test.id)
        self.notes += () if self.request.ran else doubts([test], locator)
        return True

    def _add_entry(self, test: LocatedTest) -> bool:
        if not (operator := operator_of(test, self.locator)):
            return False
        imports = Imports(operator.module, operator.call.lineno)
        try:
            condition = " and ".join(_conditions(self.request.options, imports, self.locator))
        except EbmendError:  # the expression names something that only the test's own file has
            return False
        skip, more = f"unittest.skip({literal(self.request.reason)})", [f"active_if={condition}"] if condition else []
        entry = entry_for(test, operator, skip, "skips", *more)
        if entry not in self._entries and self._count([test.id], is_new=not entry.is_present):
            self._entries.append(entry)
            self.edits += imports.edits
        return True

    def _is_shared(self, test: LocatedTest) -> bool:
        """Whether a decorator on the method would reach tests that the id does not mean."""
        if has_siblings(test, self.locator):
            return True
        return bool(test.cls and not is_template(test, self.locator) and self.locator.may_be_copied(test.cls))

    def _count(self, tests: Sequence[TestId], *, is_new: bool) -> bool:
        if is_new:
            self.done += tests
        else:
            self.notes.append(f"{listed(tests)} is skipped already")
        return is_new

    def finish(self) -> None:
        request, locator = self.request, self.locator
        self.edits += add_entries(self._entries, locator)
        for node, tests in self._in_source.items():
            first = tests[0]
            if isinstance(node, Function) and not request.options.all_variants and all(map(self._is_shared, tests)):
                new, ids = _guard(node, tests, request, locator), [test.id for test in tests]
                self.notes += () if request.ran else doubts(tests, locator)
            else:
                is_unittests = first.cls and locator.is_test_case(first.cls)
                is_pytests = not is_unittests and b"import pytest" in first.module.data
                new, ids = _decorate(first.module, node, request, locator, pytest=is_pytests), [first.template]
            self.edits += new
            self._count(ids, is_new=bool(new))
        for suite, named in self._by_id.items():
            ids = list(dict.fromkeys(test.in_file(suite.path) for test in named))
            ids = [
                test for test in ids if self._count([test], is_new=not by_id.is_skipped(suite, test, request.reason))
            ]
            if ids:
                imports = Imports(suite, line := by_id.place_in(suite))
                condition = " and ".join(_conditions(request.options, imports, locator))
                lines = by_id.skipping_lines(suite, ids, request.reason, condition)
                self.edits += [*imports.edits, suite.insert_lines(line, lines)]


def _rewrite(request: RuleInput[SkipOptions]) -> Rewrite:
    options, skips = request.options, _Skips(request)
    if options.imports and options.when is None:
        raise EbmendError("--import is only for the expression of --when", "give --when, or leave --import out")
    for test in dict.fromkeys(map(parse_id, options.test)):
        skips.add(test)
    skips.finish()
    if not (done := skips.done):
        raise NoMatchError("; ".join(skips.notes), "leave it out")
    return Rewrite(
        skips.edits,
        f"Skip {listed([test.short for test in done])}{_circumstances(options)}.",
        f"skip-{done[0].name or done[0].cls}" + "-and-others" * (len(done) > 1),
        [str(test) for test in done],
        {"unlocated": [{"test": str(test)} for test in skips.unlocated]},
        skips.notes,
    )


RULE = PatchRule(
    summary="Skip tests, always or where all the given conditions hold.",
    example="--test TestNNCPU.test_conv_cpu_float32 --on-arch aarch64 --reason 'Needs MKL' --recipe PyTorch-*.eb",
    options_type=SkipOptions,
    rewrite=_rewrite,
    effect="skipped",
    needs_reason=True,
)
