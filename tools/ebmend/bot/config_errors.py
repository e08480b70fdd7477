"""Faults against a JSON Schema, in the words of someone who edits a TOML file.

A schema's `title` says what a value must be.
"""

import difflib
import json
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jsonschema import ValidationError


def schema_errors(document: Mapping[str, Any], schema: Mapping[str, Any]) -> list[str]:
    """Return a sentence for each way in which the document breaks the schema."""
    from jsonschema import Draft202012Validator, validators

    # TOML tells 2 from 2.0, which JSON does not, and has nan, which passes every bound.
    types = Draft202012Validator.TYPE_CHECKER.redefine_many(
        {
            "integer": lambda _, value: type(value) is int,
            "number": lambda _, value: type(value) in (int, float) and value == value,
        }
    )
    validator = validators.extend(Draft202012Validator, type_checker=types)(schema)  # type: ignore[no-untyped-call]
    return sorted({text for error in validator.iter_errors(document) for text in _explain(error, schema)})


def _explain(error: "ValidationError", whole: Mapping[str, Any]) -> Iterator[str]:
    schema: Any = error.schema
    value: Any = error.instance
    where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error.absolute_path)[1:]
    inside = f"{where}." if where else ""
    if error.validator == "required":
        for key in schema["required"]:
            if key not in value:
                yield f"{inside}{key} is missing: {schema['properties'][key]['description']}"
    elif error.validator == "additionalProperties":
        for key in value.keys() - schema["properties"].keys():
            if where and key in whole["properties"]:
                yield f"{inside}{key} is not a setting of this table; move it above the first [table]"
            else:
                close = difflib.get_close_matches(key, schema["properties"], 1)
                yield f"{inside}{key} is not a setting" + (f"; did you mean {close[0]}?" if close else "")
    elif "propertyNames" in error.schema_path:
        yield f"{where}: {json.dumps(value)} must be {schema['title']}"
    elif "environment" in error.absolute_path:  # the value may be a secret
        yield f"{where} must be {schema['title']}"
    else:
        yield f"{where} must be {schema['title']}, not {json.dumps(value, default=str)[:60]}"
