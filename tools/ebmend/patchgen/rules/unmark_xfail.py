"""Stop expecting a test to fail, after an unexpected success."""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import Annotated, NamedTuple

from ebmend.patchgen import opinfo
from ebmend.patchgen.brackets import Container, remove_items
from ebmend.patchgen.locate import DEVICES, LocatedTest, TestLocator
from ebmend.patchgen.module import PythonFile, SourceEdit, last_name, literal
from ebmend.patchgen.rule import NoMatchError, PatchRule, Rewrite, RuleInput, RuleOption, listed
from ebmend.patchgen.variants import ALL_VARIANTS, doubts, has_siblings, is_stem
from ebmend.test_ids import parse_id

_MARK = re.compile(r"expected_?failure|xfail", re.I)
_FLAG = "__unittest_expecting_failure__"


class _Mark(NamedTuple):
    module: PythonFile
    node: ast.expr
    parent: ast.AST | None
    """What it is an item of. None for a decorator."""
    is_exact: bool
    """Whether it covers only the test that is meant."""

    @property
    def is_removable(self) -> bool:
        return self.parent is None or isinstance(self.parent, opinfo.OpInfoList)

    @property
    def place(self) -> str:
        return f"{self.module.path}:{self.node.lineno}"


def _device_of(node: ast.expr) -> str:
    return next((device for device in DEVICES if last_name(node).lower() == f"expectedfailure{device}"), "")


def _marks(test: LocatedTest, locator: TestLocator) -> Iterator[_Mark]:
    holder = test.function or (test.cls and test.cls.node)
    assert holder
    is_alone = not test.function or not has_siblings(test, locator)
    for decorator in holder.decorator_list:
        device = _device_of(decorator)
        if _MARK.search(last_name(decorator)):
            if not (device and test.device and device != test.device):
                yield _Mark(
                    test.module, decorator, None, is_alone or bool(device and not test.parameters + test.dtypes)
                )
        elif test.is_generated and any(last_name(node) == "expectedFailure" for node in ast.walk(decorator)):
            yield _Mark(test.module, decorator, decorator, False)  # such as decorateIf, or a subtest's
    for entry in [*opinfo.decorate_infos(test, locator), *opinfo.xfail_entries(test)]:
        first = entry.call.args[0] if entry.call.args else entry.call
        if last_name(entry.call) == "xfail" or last_name(first) == "expectedFailure":
            yield _Mark(*entry)


def _is_a_flag(mark: _Mark) -> bool:
    """unittest's mark only sets an attribute. Others wrap the test, or are pytest's."""
    name = last_name(mark.node)
    return mark.parent is not None or name == "expectedFailure" or name.startswith("xfailIf")


def _exempt(test: LocatedTest, marks: Sequence[_Mark]) -> SourceEdit:
    """Leave the marks for the other tests, and take this one out."""
    is_plain = test.cls and test.cls.node in test.cls.module.tree.body and "[" not in test.id.name and not is_stem(test)
    if not (test.cls and test.function and is_plain and all(map(_is_a_flag, marks))):
        hint = "--all-variants removes it for all of them; skip-test can skip this one alone"
        raise NoMatchError(f"the mark at {marks[0].place} also covers other tests than {test.id.short}", hint)
    module, cls = test.cls
    step = module.step(cls)
    if not test.is_generated and test.owner != test.cls and len(test.function.args.args) == 1:
        wait = "await " * isinstance(test.function, ast.AsyncFunctionDef)
        lines = ["", f"{'async ' * bool(wait)}def {test.id.name}(self):", f"{step}{wait}super().{test.id.name}()"]
        return module.insert_lines((cls.end_lineno or 0) + 1, lines, step)
    found = f"getattr(globals().get({literal(test.id.cls)}), {literal(test.id.name)}, None)"
    if found.encode() in module.data:
        raise NoMatchError(f"{test.id} is exempt from its mark already", "leave it out")
    lines = [f"if _passing := {found}:", f"{step}_passing.{_FLAG} = False", ""]
    body = module.tree.body
    main = next((node for node in body if isinstance(node, ast.If) and "__name__" in module.text(node.test)), None)
    if main and main.lineno > cls.lineno:
        if any(
            last_name(call).startswith("instantiate_") and cls.name in module.text(call) for call in module.calls(main)
        ):
            raise NoMatchError(f"{test.id} is made only when its file runs", "use --all-variants, or edit it by hand")
        return module.insert_lines(main.lineno, lines)
    return module.insert_lines((body[-1].end_lineno or 0) + 1, ["", *lines[:-1]])


def _removals(marks: Sequence[_Mark]) -> Iterator[SourceEdit]:
    for mark in marks:
        if mark.parent is None:
            yield mark.module.remove_lines(*mark.module.decorator_lines(mark.node))
        elif isinstance(mark.parent, Container):
            nodes = [other.node for other in marks if other.parent is mark.parent]
            if isinstance(mark.parent, ast.Set) and len(nodes) == len(mark.parent.elts):
                yield mark.module.replace(mark.parent, "set()")
            else:
                yield from remove_items(mark.module, mark.parent, nodes)


def _no_mark(test: LocatedTest) -> NoMatchError:
    marked = [
        f"{test.module.owner(node.lineno)}"
        for node in sorted(test.module.definitions, key=lambda n: abs(n.lineno - (test.function or n).lineno))
        if any(_MARK.search(last_name(item)) for item in node.decorator_list)
    ]
    hint = f"marked in {test.module.path}: {listed(marked, 5)}" if marked else "a table of failures may list it"
    return NoMatchError(f"{test.id} has no mark that expects it to fail", hint)


class UnmarkOptions(NamedTuple):
    """The options of `unmark-xfail`."""

    test: Annotated[list[str], RuleOption("texts", "The test that passed unexpectedly.", "ID", required=True)]
    all_variants: Annotated[bool, ALL_VARIANTS]


def _rewrite(request: RuleInput[UnmarkOptions]) -> Rewrite:
    locator, everywhere = TestLocator(request.sources), request.options.all_variants
    edits, removed, done, notes = [], [], [], []
    for test in dict.fromkeys(locator.locate(parse_id(text)) for text in request.options.test):
        if not (marks := list(_marks(test, locator))):
            raise _no_mark(test)
        is_base = not test.is_generated and test.owner == test.cls  # its heirs cannot keep a mark that it loses
        if all(mark.is_removable and (mark.is_exact or everywhere or is_base) for mark in marks):
            removed += marks
            notes += [f"the mark at {mark.place} covered other tests too" for mark in marks if not mark.is_exact]
        else:
            edits.append(_exempt(test, marks))
            notes += () if request.ran else doubts([test], locator)
        done.append(test.id)
    return Rewrite(
        [*edits, *_removals(removed)],
        f"Expect {listed([test.short for test in done])} to pass.",
        f"unmark-xfail-{done[0].name or done[0].cls}" + "-and-others" * (len(done) > 1),
        [str(test) for test in done],
        notes=notes,
    )


RULE = PatchRule(
    summary="Stop expecting tests to fail.",
    example="--test 'test_conv (__main__.TestNN)' --reason 'Passes with OpenBLAS' --recipe PyTorch-2.6.0-foss-2024a.eb",
    options_type=UnmarkOptions,
    rewrite=_rewrite,
    effect=None,
)
