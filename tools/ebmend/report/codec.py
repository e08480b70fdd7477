"""Convert typed records to JSON values and back, guided by their annotations."""

import dataclasses
import functools
import types
import typing
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from ebmend.masking import Masker

_Record = TypeVar("_Record")

OMIT_NONE = {"omit_none": True}
"""The metadata of a field that is left out of the JSON while it is None."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class JsonRecord:
    """A frozen record that keeps the JSON fields that it has no attribute for, such as those of a later release."""

    other_fields: Mapping[str, Any] = dataclasses.field(default_factory=dict, repr=False)


def to_json(value: Any) -> Any:
    """A record, or a collection of records, as dicts and lists."""
    if dataclasses.is_dataclass(value):
        pairs = ((field, getattr(value, field.name)) for field in dataclasses.fields(value))
        known = {field.name: to_json(item) for field, item in pairs if item is not None or field.metadata != OMIT_NONE}
        others = known.pop("other_fields", {})
        return known | others
    if hasattr(value, "_asdict"):
        return to_json(value._asdict())
    if isinstance(value, Mapping):
        return {key: to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [item if isinstance(item, str) else to_json(item) for item in value]
    return value


def from_json(kind: type[_Record], value: Any) -> _Record:
    """Make a dataclass or a named tuple from its JSON form.

    Numbers and strings are not checked. A wrong shape or a missing field raises TypeError or AttributeError.
    """
    record: _Record = _reader(kind)(value)  # type: ignore[arg-type]
    return record


def masked(record: _Record, masker: Masker) -> _Record:
    """The record with the secrets in its texts masked."""
    return from_json(type(record), masker.document(to_json(record)))


@functools.cache
def _reader(kind: Any) -> Callable[[Any], Any]:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):  # only `X | None` is supported
        read = _reader(arguments[0])
        return lambda value: None if value is None else read(value)
    if origin is tuple:
        read = _reader(arguments[0])
        return tuple if arguments[0] is str else lambda values: tuple(map(read, values))
    if not dataclasses.is_dataclass(kind) and not hasattr(kind, "_fields"):
        return lambda value: value
    readers = {name: _reader(hint) for name, hint in typing.get_type_hints(kind).items()}
    keeps_others = bool(readers.pop("other_fields", None))

    def read_record(value: Any) -> Any:
        fields = {name: readers[name](item) for name, item in value.items() if name in readers}
        if keeps_others:
            fields["other_fields"] = {name: item for name, item in value.items() if name not in readers}
        return kind(**fields)

    return read_record
