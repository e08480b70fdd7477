"""Skip or loosen one test of one operator as PyTorch's maintainers do: with a `DecorateInfo` in its `OpInfo`."""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ebmend.patchgen.brackets import append_on_own_lines
from ebmend.patchgen.imports import Imports, parse_import
from ebmend.patchgen.locate import LocatedTest, TestClass, TestLocator, methods
from ebmend.patchgen.module import PythonFile, SourceEdit, argument, last_name, literal, parse
from ebmend.patchgen.opinfo import name_in_tests

_WIDTH = 120
_STEP = "    "
_KINDS = {"ops": re.compile(r"\w*(?:Op|[Ff]unc|Ref)Info"), "modules": re.compile("ModuleInfo")}
_HOMES = {
    "DecorateInfo": "torch.testing._internal.opinfo.core",
    "toleranceOverride": "torch.testing._internal.common_device_type",
    "tol": "torch.testing._internal.common_device_type",
}


class Operator(NamedTuple):
    """The `OpInfo` or `ModuleInfo` that a test is made from."""

    module: PythonFile
    call: ast.Call


class NewDecorateInfo(NamedTuple):
    """A `DecorateInfo` to add to an operator."""

    operator: Operator
    keyword: str
    """`skips` or `decorators`."""
    arguments: list[str]

    @property
    def is_present(self) -> bool:
        """Whether the operator has this very entry already."""
        wanted = ast.dump(parse(f"DecorateInfo({', '.join(self.arguments)})", "eval").body)  # type: ignore[attr-defined]
        return any(ast.dump(call) == wanted for call in self.operator.module.calls(self.operator.call))

    def lines(self, indent: str) -> list[str]:
        """Its source text, on one line if that fits after the indent."""
        line = f"DecorateInfo({', '.join(self.arguments)}),"
        if len(indent + line) <= _WIDTH:
            return [line]
        return ["DecorateInfo(", *(f"{_STEP}{item}," for item in self.arguments), "),"]


def operator_of(test: LocatedTest, locator: TestLocator) -> Operator | None:
    """Find the test's operator, if an entry there can name this test and no other."""
    if not (test.function and test.cls and test.device and test.parameters) or test.is_in_copy or "_" in test.dtypes:
        return None
    made_by = [last_name(item) for item in test.function.decorator_list]
    kinds = [_KINDS[name] for name in made_by if name in _KINDS]
    if len(kinds) != 1 or any("parametrize" in name or name.startswith("dtypes") for name in made_by):
        return None
    if _has_namesake(test.cls, test.function.name, locator):
        return None
    sources, word = locator.sources, test.parameters.strip("_").rpartition("_")[2]
    found = [
        Operator(module, call)
        for path in sources.containing("Info(")
        if word.encode() in sources.searched(path) and _is_in_reach(path, test.module)
        for module in locator.module(path)
        for call in module.calls()
        if kinds[0].fullmatch(last_name(call)) and name_in_tests(call) == test.parameters
    ]
    # Keywords that are spread in may hold the lists already.
    return found[0] if len(found) == 1 and all(keyword.arg for keyword in found[0].call.keywords) else None


def _has_namesake(cls: TestClass, method: str, locator: TestLocator) -> bool:
    """An entry names no file, so it also reaches a class of the same name in another one."""
    others = (locator.lookup(module, cls.node.name) for module in locator.defining("class", cls.node.name))
    return any(other and other != cls and method in methods(other.node) for other in others)


def _is_in_reach(path: str, test_file: PythonFile) -> bool:
    stem = path.rpartition("/")[2].removesuffix(".py")
    return path == test_file.path or path.startswith("torch/testing/") or f"{stem} import".encode() in test_file.data


def entry_for(test: LocatedTest, operator: Operator, decorator: str, keyword: str, *more: str) -> NewDecorateInfo:
    """An entry that puts a decorator on this test alone. `more` are further arguments, such as `active_if=...`."""
    assert test.cls and test.function
    arguments = [decorator, literal(test.cls.node.name), literal(test.function.name)]
    arguments.append(f"device_type={literal(test.device)}")
    if test.dtypes:
        arguments.append(f"dtypes=(torch.{test.dtypes},)")
    return NewDecorateInfo(operator, keyword, [*arguments, *more])


def add_entries(entries: Sequence[NewDecorateInfo], locator: TestLocator) -> Iterator[SourceEdit]:
    """Put the entries at the ends of their operators' lists, with the imports that they need."""
    groups: dict[tuple[Operator, str], list[NewDecorateInfo]] = {}
    for entry in entries:
        groups.setdefault((entry.operator, entry.keyword), []).append(entry)
    for ((module, call), keyword), group in groups.items():
        imports, text = Imports(module, call.lineno), " ".join(item for entry in group for item in entry.arguments)
        wanted = [name for name in _HOMES if f"{name}(" in f"DecorateInfo( {text}" and not imports.has(name)]
        wanted = [f"from {_HOMES[name]} import {name}" for name in wanted]
        wanted += [name for name in ("torch", "unittest") if f"{name}." in text and not imports.has(name)]
        imports.provide(ast.Constant(0), list(map(parse_import, wanted)), locator)
        yield from imports.edits
        yield _added(module, call, keyword, group)


def _added(module: PythonFile, call: ast.Call, keyword: str, entries: Sequence[NewDecorateInfo]) -> SourceEdit:
    def lines(indent: str) -> list[str]:
        return [line for entry in entries for line in entry.lines(indent)]

    def new_list(indent: str, *first: str) -> list[str]:
        return [f"{keyword}=(", *(_STEP + line for line in (*first, *lines(indent + _STEP))), "),"]

    listed = argument(call, keyword)
    if listed is None:
        return append_on_own_lines(module, call, new_list)
    if isinstance(listed, ast.Tuple | ast.List) and listed.elts:
        return append_on_own_lines(module, listed, lines)
    node = next(item for item in call.keywords if item.arg == keyword)
    is_empty = isinstance(listed, ast.Tuple | ast.List | ast.Constant)
    first = (
        []
        if is_empty
        else [f"*{module.text(listed)}," if isinstance(listed, ast.Name) else f"*({module.text(listed)}),"]
    )
    indent = module.indent(node.lineno)
    return module.replace(node, (module.newline(node.lineno) + indent).join(new_list(indent, *first)).removesuffix(","))
