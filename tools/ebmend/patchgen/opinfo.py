"""The entries in PyTorch's tables of operators and modules that decorate one generated test."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from ebmend.patchgen.expansion import dtype_of
from ebmend.patchgen.locate import LocatedTest, TestLocator
from ebmend.patchgen.module import PythonFile, argument, last_name, string_of

OpInfoList = ast.List | ast.Tuple | ast.Set


class OpInfoEntry(NamedTuple):
    """A call in a table that decorates a generated test."""

    module: PythonFile
    call: ast.Call
    parent: ast.AST
    is_exact: bool
    """Whether it names the class, the test, the device and the dtype, and so covers nothing else."""


def _children(node: ast.AST) -> Iterator[tuple[ast.AST, ast.Call]]:
    for parent in ast.walk(node):
        yield from ((parent, child) for child in ast.iter_child_nodes(parent) if isinstance(child, ast.Call))


def _formatted(name: str | None, variant: str | None) -> str:
    return "_".join(filter(None, (name, variant))).replace(".", "_")


def name_in_tests(info: ast.Call) -> str:
    """The part of a generated test's name that stands for this operator or module."""
    first = argument(info, "name", 0)
    if last_name(info) == "ModuleInfo" and first:
        return ast.unparse(first).removeprefix("torch.").replace(".", "_")
    variant = argument(info, "variant_test_name") or argument(info, "torch_opinfo_variant_name")
    prefix = "_foreach_" if last_name(info) == "ForeachFuncInfo" else ""
    return prefix + _formatted(string_of(first), string_of(variant))


def _fits(call: ast.Call, test: LocatedTest) -> bool | None:
    """None if the entry is for another device or dtype, else whether it is for the test's alone."""
    device, dtypes = argument(call, "device_type"), argument(call, "dtypes")
    if string_of(device) not in (None, test.device):
        return None
    known = [dtype_of(item) for item in getattr(dtypes, "elts", ())]
    if known and all(known) and test.dtypes not in known:
        return None
    return string_of(device) == test.device and (known == [test.dtypes] or not test.dtypes)


def decorate_infos(test: LocatedTest, locator: TestLocator) -> Iterator[OpInfoEntry]:
    """`DecorateInfo(decorator, class, test, ...)` under the test's operator."""
    wanted = test.template.cls, test.template.name
    for path in locator.sources.containing("DecorateInfo(") if test.parameters else ():
        for module in locator.module(path):
            for info in module.calls():
                name = name_in_tests(info) if last_name(info).endswith("Info") else ""
                if not name or not f"{test.parameters}_".startswith(f"{name}_"):
                    continue
                if name != test.parameters and not _has_more_parameters(test):
                    continue
                for parent, call in _children(info):
                    named = string_of(argument(call, "cls_name", 1)), string_of(argument(call, "test_name", 2))
                    is_for_it = all(one in (None, other) for one, other in zip(named, wanted, strict=True))
                    if last_name(call) == "DecorateInfo" and is_for_it and (exact := _fits(call, test)) is not None:
                        yield OpInfoEntry(module, call, parent, exact and named == wanted and name == test.parameters)


def _has_more_parameters(test: LocatedTest) -> bool:
    decorators = [last_name(item) for item in test.function.decorator_list] if test.function else []
    return "parametrize" in decorators or "modules" in decorators


def xfail_entries(test: LocatedTest) -> Iterator[OpInfoEntry]:
    """`xfail("operator")` in the test's decorators, or in a table of its file that they name."""
    decorators = test.function.decorator_list if test.function else []
    used = {node.id for item in decorators for node in ast.walk(item) if isinstance(node, ast.Name)}
    tables = [
        node for node in test.module.tree.body if isinstance(node, ast.Assign) and last_name(node.targets[0]) in used
    ]
    for scope in [*decorators, *tables]:
        for parent, call in _children(scope):
            name = _formatted(string_of(argument(call, "op_name", 0)), string_of(argument(call, "variant_name", 1)))
            if last_name(call) == "xfail" and name == test.parameters and (exact := _fits(call, test)) is not None:
                yield OpInfoEntry(test.module, call, parent, exact and scope in decorators)
