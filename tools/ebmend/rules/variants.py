"""Tell one test from the others that are made of the same function."""

import ast
import re
from collections.abc import Sequence

from ebmend.rules.imports import Imports
from ebmend.rules.locate import Located, Locator, parameters_of
from ebmend.rules.module import last_name, literal
from ebmend.rules.rule import Option

ALL_VARIANTS = Option(
    "all_variants", "flag", "Change every test that is made of the same method: all devices, dtypes and subclasses."
)


def is_template(test: Located, locator: Locator) -> bool:
    """Whether no test runs under this id, so that it can only mean all that are made of it."""
    if test.is_generated:
        return False
    if not test.function or not test.cls:
        return True
    name = test.cls.node.name
    if not locator.is_test_case(test.cls):
        return not name.startswith("Test") or _is_parametrized(test)
    calls = test.cls.module.calls()
    return _is_parametrized(test) or any(
        last_name(call) == "instantiate_device_type_tests" and call.args and last_name(call.args[0]) == name
        for call in calls
    )


def _is_parametrized(test: Located) -> bool:
    assert test.function
    names = [last_name(item) for item in test.function.decorator_list if isinstance(item, ast.Call)]
    return any("parametrize" in name for name in names)


def has_siblings(test: Located, locator: Locator) -> bool:
    """Whether a change to the function would reach tests that the id does not mean."""
    if test.is_generated or test.owner != test.cls:
        return True
    return bool(test.cls and not is_template(test, locator) and locator.has_heirs(test.cls, test.id.name))


def instance_name(test: Located, locator: Locator) -> str | None:
    """What the method calls its `unittest.TestCase`. None for a test that only pytest runs."""
    if test.function and test.cls and (test.device or locator.is_test_case(test.cls)):
        return next(iter(parameters_of(test.function)), None)
    return None


def is_stem(test: Located) -> bool:
    """Whether the id lacks its generated part, and so stands for all that are made of the method in that class."""
    if not test.function or test.function.name != test.id.name:
        return False
    return _is_parametrized(test) or bool(test.device and test.owner == test.cls)


def is_running(tests: Sequence[Located], instance: str | None, imports: Imports, step: str = "") -> str:
    """An expression that holds while one of these tests runs. With `step`, it may have several lines."""
    if instance:
        endings = [literal(f".{test.id.short}") for test in tests if not is_stem(test)]
        terms = [f"{literal(f'.{test.id.short}_')} in {instance}.id()" for test in tests if is_stem(test)]
        if endings:
            terms.append(f"{instance}.id().endswith({endings[0] if len(endings) == 1 else _tuple(endings, step)})")
    else:
        current = f'{imports.module("os")}.environ.get("PYTEST_CURRENT_TEST", "")'
        marks = [f"::{test.id._replace(file='')}" + ("[" if is_stem(test) else " (") for test in tests]
        terms = [f"{literal(mark)} in {current}" for mark in marks]
    return terms[0] if len(terms) == 1 else f"({' or '.join(terms)})"


def _tuple(items: Sequence[str], step: str) -> str:
    return "(\n" + "".join(f"{step}{item},\n" for item in items) + ")" if step else f"({', '.join(items)})"


def doubts(tests: Sequence[Located], locator: Locator) -> list[str]:
    """A generated name is compared only when the test runs, so a mistyped or removed operator would go unnoticed."""
    tests = [test for test in tests if test.function and "ops" in map(last_name, test.function.decorator_list)]
    paths = locator.sources.containing("Info(") if any(test.parameters for test in tests) else []
    words = {word for path in paths for word in re.findall(rb"""["']([\w.]+)["']""", locator.sources.read(path))}
    names = {word.decode().replace(".", "_") for word in words}

    def is_known(parameters: str) -> bool:
        parts = parameters.removeprefix("_foreach_").split("_")
        return any("_".join(parts[:length]) in names for length in range(1, len(parts) + 1))

    return [
        f"no operator seems to be named {test.parameters}; check that {test.id.short} exists"
        for test in tests
        if test.parameters and not is_known(test.parameters)
    ]
