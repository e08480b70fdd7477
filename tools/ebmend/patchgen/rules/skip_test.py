"""Skip a test, always or on a condition."""

import ast
from collections.abc import Iterator, Sequence

from ebmend.errors import EbmendError
from ebmend.patchgen.imports import Imports, parse_import
from ebmend.patchgen.locate import LocatedTest, TestLocator
from ebmend.patchgen.module import Definition, Function, PythonFile, SourceEdit, last_name, literal, parse
from ebmend.patchgen.rule import NoMatchError, PatchRule, Rewrite, RuleInput, RuleOption, RuleOptions, listed
from ebmend.patchgen.variants import ALL_VARIANTS, doubts, has_siblings, instance_name, is_running, is_stem, is_template
from ebmend.test_ids import parse_id

_PLATFORMS = ("linux", "darwin", "win32")
_MACHINES = {"x86_64": ("x86_64",), "aarch64": ("aarch64", "arm64"), "ppc64le": ("ppc64le",)}
_MACHINES |= {"riscv64": ("riscv64",), "s390x": ("s390x",)}
_WIDTH = 120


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


def _conditions(options: RuleOptions, imports: Imports, locator: TestLocator) -> Iterator[str]:
    if options["on_platform"]:
        yield _one_of(f"{imports.module('sys')}.platform", options["on_platform"])
    if options["on_arch"]:
        machines = [machine for arch in options["on_arch"] for machine in _MACHINES[arch]]
        yield _one_of(f"{imports.module('platform')}.machine()", machines)
    if options["without_gpu"]:
        yield f"not {imports.module('torch')}.cuda.is_available()"
    if options["when"] is not None:
        tree = _expression(options["when"])
        imports.provide(tree, [parse_import(text) for text in options["imports"]], locator)
        yield ast.unparse(ast.BoolOp(ast.And(), [tree, ast.Constant(0)])).removesuffix(" and 0")


def _call(start: str, arguments: Sequence[str], indent: str, step: str) -> list[str]:
    line = f"{start}({', '.join(arguments)})"
    return [line] if len(indent + line) <= _WIDTH else [f"{start}(", *(f"{step}{item}," for item in arguments), ")"]


def _decorate(
    module: PythonFile, node: Definition, request: RuleInput, locator: TestLocator, *, pytest: bool
) -> list[SourceEdit]:
    line, reason = module.first_line(node), literal(request.reason)
    imports, indent = Imports(module, line), module.indent(line)
    condition = " and ".join(_conditions(request.options, imports, locator))
    if pytest:
        start, reason = f"@{imports.module('pytest')}.mark.skip{'if' * bool(condition)}", f"reason={reason}"
        condition = f"bool({condition})" if request.options["when"] else condition  # pytest would evaluate a string
    else:
        start = f"@{imports.module('unittest')}.skip{'If' * bool(condition)}"
    for decorator in node.decorator_list:
        tested = decorator.args[0] if isinstance(decorator, ast.Call) and decorator.args else None
        is_same = condition and tested and ast.dump(tested) == ast.dump(_expression(condition))
        if last_name(decorator) == "skip" or (is_same and last_name(decorator).lower() == "skipif"):
            return []
    lines = _call(start, [*filter(None, [condition]), reason], indent, module.step(node))
    return [*imports.edits, module.insert_lines(line, lines, indent)]


def _guard(
    function: Function, tests: Sequence[LocatedTest], request: RuleInput, locator: TestLocator
) -> list[SourceEdit]:
    """A decorator would reach every test that is made of the function, so the function asks which one is running."""
    module, instance = tests[0].module, instance_name(tests[0], locator)
    for test in tests:
        if is_template(test, locator) and not is_stem(test):
            hint = f"name the class as the log does, or skip {test.template.short} everywhere with --all-variants"
            raise NoMatchError(f"no test runs as {test.id.short}", hint)
    imports, step = Imports(module, function.body[0].lineno, inside=function), module.step(function)
    conditions = list(_conditions(request.options, imports, locator))
    condition = " and ".join([is_running(tests, instance, imports, step), *conditions])
    present = [ast.dump(node.test) for node in function.body if isinstance(node, ast.If)]
    if ast.dump(_expression(condition)) in present:
        return []
    skip = f"{instance}.skipTest" if instance else f"{imports.module('pytest')}.skip"
    call = _call(skip, [literal(request.reason)], module.indent(function.lineno) + step * 2, step)
    lines = [*f"if {condition}:".split("\n"), *(step + line for line in call)]
    return [*imports.edits, module.prepend(function, lines)]


def _circumstances(options: RuleOptions) -> str:
    words = [f"on {' or '.join(options[name])}" for name in ("on_platform", "on_arch") if options[name]]
    words += ["without a GPU"] * options["without_gpu"]
    words += [f"if {ast.unparse(_expression(options['when']))}"] if options["when"] is not None else []
    return "".join(f" {word}" for word in words)


def _rewrite(request: RuleInput) -> Rewrite:
    options, locator = request.options, TestLocator(request.sources)
    if options["imports"] and options["when"] is None:
        raise EbmendError("--import serves only the expression of --when", "give --when, or leave --import out")
    groups: dict[Definition, list[LocatedTest]] = {}
    for test in dict.fromkeys(locator.locate(parse_id(text)) for text in options["test"]):
        if not test.function and test.device and not options["all_variants"]:
            hint = f"name its tests, or skip {test.template.cls} for every device with --all-variants"
            raise NoMatchError(f"{test.id.cls} is made from {test.template.cls} when the tests are loaded", hint)
        node = test.function or (test.cls and test.cls.node)
        assert node
        groups.setdefault(node, []).append(test)
    edits, done, notes = [], [], list[str]()
    for node, tests in groups.items():
        first = tests[0]
        if isinstance(node, Function) and not options["all_variants"] and all(has_siblings(t, locator) for t in tests):
            new, ids = _guard(node, tests, request, locator), [test.id for test in tests]
            notes += () if request.ran else doubts(tests, locator)
        else:
            is_pytests = not (first.cls and locator.is_test_case(first.cls)) and b"import pytest" in first.module.data
            new, ids = _decorate(first.module, node, request, locator, pytest=is_pytests), [first.template]
        edits += new
        done += ids if new else []
        notes += [] if new else [f"{listed([str(item) for item in ids])} is skipped already"]
    if not edits:
        raise NoMatchError("; ".join(notes), "leave it out")
    return Rewrite(
        edits,
        f"Skip {listed([test.short for test in done])}{_circumstances(options)}.",
        f"skip-{done[0].name or done[0].cls}" + "-and-others" * (len(done) > 1),
        [str(test) for test in done],
        notes=notes,
    )


RULE = PatchRule(
    summary="Skip tests, always or where all the given conditions hold.",
    example="--test TestNNCPU.test_conv_cpu_float32 --on-arch aarch64 --reason 'Needs MKL' --recipe PyTorch-*.eb",
    options=(
        RuleOption("test", "texts", "The test or class to skip, as any runner prints it.", "ID", required=True),
        RuleOption("on_platform", "texts", "Only on this operating system.", choices=_PLATFORMS),
        RuleOption("on_arch", "texts", "Only on this architecture.", choices=tuple(_MACHINES)),
        RuleOption("without_gpu", "flag", "Only where PyTorch finds no GPU."),
        RuleOption("when", "text", "Only where this Python expression holds.", "EXPRESSION"),
        RuleOption("imports", "texts", "An import that the expression needs.", "STATEMENT", spelling="--import"),
        ALL_VARIANTS,
    ),
    rewrite=_rewrite,
    effect="skipped",
    needs_reason=True,
)
