"""A quick yes for values that satisfy a JSON Schema.

Importing jsonschema takes as long as a third of a whole `check`, and validating with it many times longer than
evaluating. So the schema is also compiled to plain functions, and jsonschema gets only the values that these doubt.
A keyword that is not known here makes them doubt every value.
"""

import operator
from collections.abc import Callable
from typing import Any

Schema = dict[str, Any]
ValueTest = Callable[[Any], bool]

_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "boolean": (bool,),
    "null": (type(None),),
    "array": (list, tuple, set),
    "object": (dict,),
}
_KNOWN = {"title", "description", "type", "const", "anyOf", "$ref", "minLength", "items", "prefixItems", "minItems"}
_KNOWN |= {"maxItems", "properties", "required", "additionalProperties"}


class QuickValidator:
    """Passes values that plainly satisfy a schema."""

    def __init__(self, root: Schema) -> None:
        self._root = root
        self._tests: dict[int, ValueTest] = {}
        self._begun: set[int] = set()

    def passes(self, schema: Schema, value: Any) -> bool:
        """Whether the value surely satisfies `schema`, which is a part of the root."""
        return (self._tests.get(id(schema)) or self._test(schema))(value)

    def _test(self, schema: Schema) -> ValueTest:
        if id(schema) not in self._tests:
            self._begun.add(id(schema))
            self._tests[id(schema)] = self._compile(schema)
        return self._tests[id(schema)]

    def _compile(self, schema: Schema) -> ValueTest:
        keywords = schema.keys() - {"title", "description"}
        if not keywords:
            return lambda value: True
        if keywords == {"$ref"}:
            target = self._root["$defs"][schema["$ref"].rpartition("/")[2]]
            if id(target) in self._begun and id(target) not in self._tests:  # it refers to itself
                return lambda value: self._tests[id(target)](value)
            return self._test(target)
        if keywords == {"const"}:
            return lambda value: value is schema["const"]
        if keywords == {"anyOf"}:
            return self._any_of(schema["anyOf"])
        if "type" not in keywords or not keywords <= _KNOWN - {"$ref", "const", "anyOf"}:
            return _never
        if schema["type"] == "array":
            return self._array(schema)
        if schema["type"] == "object":
            return self._object(schema)
        if keywords == {"type", "minLength"} and schema["type"] == "string":
            least = schema["minLength"]
            return lambda value: type(value) is str and len(value) >= least
        names = [schema["type"]] if isinstance(schema["type"], str) else schema["type"]
        types = {kind for name in names for kind in _TYPES[name]} if keywords == {"type"} else set()
        return lambda value: type(value) in types

    def _any_of(self, choices: list[Schema]) -> ValueTest:
        """A value is shown only to the choices that can take its type."""
        by_type: dict[type, ValueTest] = {}
        for choice in choices:
            test, names = self._test(choice), choice.get("type", _TYPES)
            for kind in (kind for name in ([names] if isinstance(names, str) else names) for kind in _TYPES[name]):
                by_type[kind] = _either(by_type[kind], test) if kind in by_type else test
        return lambda value: by_type.get(type(value), _never)(value)

    def _array(self, schema: Schema) -> ValueTest:
        first = [self._test(item) for item in schema.get("prefixItems", ())]
        each = self._test(schema["items"]) if "items" in schema else None
        least, most = schema.get("minItems", 0), schema.get("maxItems", float("inf"))

        def test(value: Any) -> bool:
            if type(value) not in _TYPES["array"] or not least <= len(value) <= most or (first and type(value) is set):
                return False
            return (not first or all(map(operator.call, first, value))) and (each is None or all(map(each, value)))

        return test

    def _object(self, schema: Schema) -> ValueTest:
        tests = {name: self._test(item) for name, item in schema.get("properties", {}).items()}
        required, others = set(schema.get("required", ())), schema.get("additionalProperties", True)
        other: ValueTest = self._test(others) if isinstance(others, dict) else lambda value: bool(others)

        def test(value: Any) -> bool:
            if type(value) is not dict or not required <= value.keys():
                return False
            for key, item in value.items():  # noqa: SIM110 (a generator costs more than most dicts here)
                if type(key) is not str or not tests.get(key, other)(item):
                    return False
            return True

        return test


def _either(first: ValueTest, second: ValueTest) -> ValueTest:
    return lambda value: first(value) or second(value)


def _never(value: Any) -> bool:
    return False
