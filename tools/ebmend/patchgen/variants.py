"""Tell one test from the others that are made of the same function."""

import ast
from collections.abc import Iterator, Sequence
from functools import lru_cache

from ebmend.patchgen.expansion import parameter_names
from ebmend.patchgen.imports import Imports
from ebmend.patchgen.locate import LocatedTest, TestLocator
from ebmend.patchgen.module import PythonFile, last_name, literal, parameters_of
from ebmend.patchgen.rule import RuleOption, listed

ALL_VARIANTS = RuleOption(
    "flag", "Change every test that is made of the same method: all devices, dtypes and subclasses."
)


def is_template(test: LocatedTest, locator: TestLocator) -> bool:
    """Whether no test runs under this id, so that it can only mean all that are made of it."""
    if test.is_generated:
        return False
    if not test.function or not test.cls:
        return True
    name = test.cls.node.name
    if not locator.is_test_case(test.cls):
        return not name.startswith("Test") or _is_parametrized(test)
    return _is_parametrized(test) or name in _instantiated(test.cls.module)


@lru_cache(8)
def _instantiated(module: PythonFile) -> set[str]:
    calls = (call for call in module.calls() if last_name(call) == "instantiate_device_type_tests")
    return {last_name(call.args[0]) for call in calls if call.args}


def _is_parametrized(test: LocatedTest) -> bool:
    assert test.function
    names = [last_name(item) for item in test.function.decorator_list if isinstance(item, ast.Call)]
    return any("parametrize" in name for name in names)


def has_siblings(test: LocatedTest, locator: TestLocator) -> bool:
    """Whether a change to the function would reach tests that the id does not mean."""
    if test.is_generated or test.owner != test.cls:
        return True
    return bool(test.cls and not is_template(test, locator) and locator.is_inherited(test.cls, test.id.name))


def instance_name(test: LocatedTest, locator: TestLocator) -> str | None:
    """What the method calls its `unittest.TestCase`. None if it does not get one."""
    if test.function and test.cls and (test.device or locator.is_test_case(test.cls)):
        first = next(iter(parameters_of(test.function)), None)
        # A decorator such as PyTorch's `make_test` makes a method of a function that takes other things.
        return first if first == "self" or not test.function.decorator_list else None
    return None


def is_stem(test: LocatedTest) -> bool:
    """Whether the id lacks its generated part, and so stands for all that are made of the method in that class."""
    if not test.function or test.function.name != test.id.name:
        return False
    return _is_parametrized(test) or bool(test.device and test.owner == test.cls)


def is_running(tests: Sequence[LocatedTest], instance: str | None, imports: Imports, step: str = "") -> str:
    """An expression that holds while one of these tests runs. With `step`, it may have several lines."""
    if instance:
        endings = [literal(f".{test.id.short}") for test in tests if not is_stem(test)]
        terms = [f"{literal(f'.{test.id.short}_')} in {instance}.id()" for test in tests if is_stem(test)]
        if endings:
            terms.append(f"{instance}.id().endswith({endings[0] if len(endings) == 1 else _tuple(endings, step)})")
    else:
        current = f'{imports.module("os")}.environ.get("PYTEST_CURRENT_TEST", "")'
        marks = [f"::{test.id.in_file('')}" + ("[" if is_stem(test) else " (") for test in tests]
        terms = [f"{literal(mark)} in {current}" for mark in marks]
    return terms[0] if len(terms) == 1 else f"({' or '.join(terms)})"


def _tuple(items: Sequence[str], step: str) -> str:
    return "(\n" + "".join(f"{step}{item},\n" for item in items) + ")" if step else f"({', '.join(items)})"


def doubts(tests: Sequence[LocatedTest], locator: TestLocator) -> Iterator[str]:
    """A generated name is compared only when the test runs, so a mistyped or removed parameter would go unnoticed."""
    for test in tests:
        if not test.function or not (parameters := test.parameters or "".join(test.id.name.partition("[")[1:])):
            continue
        decorators = set(map(last_name, test.function.decorator_list))
        if "ops" in decorators and not _is_operator(parameters, locator, has_more="parametrize" in decorators):
            yield f"no operator seems to be named {parameters}; check that {test.id.short} exists"
        elif "ops" not in decorators or "parametrize" in decorators:
            names = parameter_names(test.function, pytest=parameters.startswith("["))
            if parameters not in (names or ()):
                known = f" (its decorators give {listed(names, 8)})" if names else ""
                yield f"the sources do not show that {test.id.short} exists{known}; compare it with a log"


def _is_operator(parameters: str, locator: TestLocator, *, has_more: bool) -> bool:
    """An operator's name may be followed by that of its variant."""
    names = locator.operator_words
    parts = parameters.removeprefix("_foreach_").split("_")
    splits = (("_".join(parts[:length]), "_".join(parts[length:])) for length in range(1, len(parts) + 1))
    return any(name in names and (has_more or not rest or rest in names) for name, rest in splits)
