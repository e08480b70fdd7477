"""Whether bytes are a report, and if not, why, in words that help whoever has the file."""

import functools
import json
import math
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

SCHEMA = Path(__file__).with_name("report.schema.json")
MOST_VALUES = 3_000_000
DEEPEST = 32

_TYPES = {"string": "text", "integer": "a whole number", "number": "a number", "array": "a list", "object": "an object"}
_TYPES |= {"boolean": "true or false", "null": "null"}
_TOO_DEEP = f"it is nested more than {DEEPEST} levels deep"


class NoReportError(ValueError):
    """The first argument ends the sentence "this is not a report: ". A second one is the remedy."""


def parse(data: bytes) -> Any:
    """JSON in any of its encodings, with or without a byte order mark."""
    # Counted beforehand, since a value of two bytes takes seventy in memory.
    if sum(map(data.count, (b",", b"[", b"{"))) > MOST_VALUES:
        raise NoReportError(f"it has more than {MOST_VALUES:,} values")
    try:
        document = json.loads(data, parse_constant=_finite, parse_float=_finite, parse_int=_whole)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise NoReportError(f"line {line} is not {error.encoding.upper()}", "save it as UTF-8") from error
    except json.JSONDecodeError as error:
        raise _not_json(error) from error
    except RecursionError as error:
        raise NoReportError(_TOO_DEEP) from error
    level = [document]
    for _ in range(DEEPEST + 1):
        inner = (
            value.values() if isinstance(value, dict) else value for value in level if isinstance(value, dict | list)
        )
        level = [item for items in inner for item in items]
    if level:
        raise NoReportError(_TOO_DEEP)
    return document


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise NoReportError(f"{text[:20]} is not a number that a report can have")
    return number


def _whole(text: str) -> int:
    return int(text) if len(text) <= 20 else int(_finite(text))


def _not_json(error: json.JSONDecodeError) -> NoReportError:
    again = "copy it again from where the build left it"
    start = error.doc.lstrip()[:1]
    if not start:
        return NoReportError("it is empty", again)
    if start == "<":
        return NoReportError("it is a web page or XML", "if it is from a gist, download the raw report.json")
    if start not in "{[":
        return NoReportError("it is not JSON")
    # What is left is at most one unfinished word, number or string.
    if (
        re.fullmatch(r'\s*+(?:[\w.+-]*+|"(?>(?:[^"\\\n]|\\.?)*))\s*+', error.doc[error.pos :])
        and error.msg != "Extra data"
    ):
        return NoReportError(f"it breaks off in line {error.lineno}", f"it was cut short, as by a full disk; {again}")
    return NoReportError(f"the JSON is damaged at line {error.lineno}, column {error.colno}", f"fix that, or {again}")


def validate(report: Any) -> None:
    """Raise NoReportError unless the document follows the schema."""
    for error in _validator().iter_errors(report):
        where = error.json_path.removeprefix("$").removeprefix(".")[:200] or "it"
        raise NoReportError(f"{where} {_fault(error.validator, error.validator_value, error.instance)}")
    try:
        datetime.fromisoformat(report["started"]).astimezone(UTC)
    except (ValueError, OverflowError) as error:
        raise NoReportError("started is not a date and time") from error


def _fault(keyword: str, wanted: Any, found: Any) -> str:
    """jsonschema's own message starts with the whole value, which may be the whole report."""
    if keyword == "required":
        return f"has no field {next(name for name in wanted if name not in found)}"
    if keyword == "type":
        return f"is not {' or '.join(_TYPES[name] for name in ([wanted] if isinstance(wanted, str) else wanted))}"
    if keyword in ("enum", "const"):
        return f"is not {' or '.join(map(str, wanted if keyword == 'enum' else [wanted]))}"
    return "is out of range" if keyword in ("minimum", "maximum") else "has the wrong form"


@functools.cache
def _validator() -> Any:
    import jsonschema

    standard = jsonschema.Draft202012Validator

    def items(validator: Any, schema: Any, values: Any, parent: Any) -> Iterator[Any]:
        """Lists of tests are most of a large report, and jsonschema is slow for each item."""
        if schema != {"type": "string"} or not isinstance(values, list) or set(map(type, values)) - {str}:
            yield from standard.VALIDATORS["items"](validator, schema, values, parent)

    schema = json.loads(SCHEMA.read_bytes())
    del schema["$schema"]  # it would bring back the standard validator
    return jsonschema.validators.extend(standard, {"items": items})(schema)  # type: ignore[no-untyped-call]
