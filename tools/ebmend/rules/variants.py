"""Tell one test from the others that are made of the same function."""

import ast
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


def is_running(tests: Sequence[Located], instance: str | None, imports: Imports) -> str:
    """An expression that holds while one of these tests runs."""
    if instance:
        # An id without a generated part stands for all that are made of the method in that class.
        stems = [test for test in tests if test.function and not test.is_generated and _is_parametrized(test)]
        endings = [literal(f".{test.id.short}") for test in tests if test not in stems]
        terms = [f"{literal(f'.{test.id.short}_')} in {instance}.id()" for test in stems]
        if endings:
            terms.append(f"{instance}.id().endswith({endings[0] if len(endings) == 1 else _tuple(endings)})")
    else:
        current = f'{imports.module("os")}.environ.get("PYTEST_CURRENT_TEST", "")'
        marks = [
            f"::{test.id._replace(file='')}" + ("[" if _is_parametrized(test) and not test.is_generated else " (")
            for test in tests
        ]
        terms = [f"{literal(mark)} in {current}" for mark in marks]
    return terms[0] if len(terms) == 1 else f"({' or '.join(terms)})"


def _tuple(items: Sequence[str]) -> str:
    return f"({', '.join(items)})"
