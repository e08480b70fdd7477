"""Hold a recipe's parameters to the schema, and their names to what EasyBuild and the easyblock know."""

import itertools
import re
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ebmend.eb.info import RecipeVocabulary
from ebmend.lint.finding import MOST_PROBLEMS, Problem, Subject, shown
from ebmend.lint.quick_schema import QuickValidator
from ebmend.lint.registry import rule
from ebmend.lint.scopes import DOCUMENT, LintedRecipe
from ebmend.recipe.schema import LOCAL_NAMES, REQUIRED, standard_names, value_schema
from ebmend.wording import closest, did_you_mean

if TYPE_CHECKING:
    from jsonschema.exceptions import ValidationError
    from jsonschema.protocols import Validator

_LOCAL = re.compile(LOCAL_NAMES)
_MOST_ERRORS = 20
_MOST_VALUES = 20_000
"""In a parameter that jsonschema is asked about, which may keep ten kilobytes of errors for each."""


@rule("schema", scope=DOCUMENT, error="A parameter is missing, or its value has the wrong form.")
def values(linted: LintedRecipe) -> Iterator[Problem]:
    return _Parameters.of(linted.vocabulary).values(linted)


@rule(
    "unknown-parameter",
    scope=DOCUMENT,
    warning="A name is no parameter of EasyBuild or of the easyblock.",
    upstream=True,
)
def names(linted: LintedRecipe) -> Iterator[Problem]:
    return _Parameters.of(linted.vocabulary).names(linted)


def is_misspelled_option(linted: LintedRecipe, name: object) -> bool:
    """Whether `unknown-parameter` reports this option of an extension, with the name that was likely meant."""
    known = _Parameters.of(linted.vocabulary).of_any_easyblock
    return name not in known and bool(closest(str(name), known, 85))


class _Parameters:
    """The schema and the known names, which are made once and used for every recipe."""

    _last: "_Parameters | None" = None

    @classmethod
    def of(cls, vocabulary: RecipeVocabulary) -> "_Parameters":
        if cls._last is None or cls._last._vocabulary is not vocabulary:
            cls._last = cls(vocabulary)
        return cls._last

    def __init__(self, vocabulary: RecipeVocabulary) -> None:
        self._vocabulary = vocabulary
        self._schema = value_schema(vocabulary)
        self._quick = QuickValidator(self._schema)
        self._standard = standard_names(vocabulary)

    @cached_property
    def _validator(self) -> "Validator":
        import jsonschema

        return jsonschema.Draft202012Validator(self._schema)

    @cached_property
    def of_any_easyblock(self) -> set[str]:
        own = {name for easyblock in self._vocabulary.easyblocks.values() for name in easyblock["parameters"] or ()}
        return own | self._standard | set(self._vocabulary.undeclared_options)

    def values(self, linted: LintedRecipe) -> Iterator[Problem]:
        document, properties = linted.document, self._schema["properties"]
        for name in REQUIRED:
            if name not in document.parameters:
                yield Problem(
                    "schema", 1, f"`{name}` is not set, and every recipe needs it", subject=Subject("parameter", name)
                )
        for name, value in document.parameters.items():
            if name in properties and not self._quick.passes(properties[name], value):
                yield from (p._replace(subject=Subject("parameter", name)) for p in self._faults(linted, name, value))

    def _faults(self, linted: LintedRecipe, name: str, value: Any) -> Iterator[Problem]:
        if _count(value) > _MOST_VALUES:
            message = f"`{name}` has the wrong form somewhere among its more than {_MOST_VALUES:,} values"
            yield Problem("schema", linted.document.line_of_parameter(name), message)
            return
        errors = self._validator.evolve(schema=self._schema | {"required": []}).iter_errors({name: as_json(value)})
        for error in itertools.islice(errors, _MOST_ERRORS):
            yield _explained(linted, _most_specific(error))

    def names(self, linted: LintedRecipe) -> Iterator[Problem]:
        document, parameters = linted.document, linted.document.parameters
        easyblock = self._vocabulary.easyblock(parameters.get("easyblock"), str(parameters.get("name")))
        own = easyblock.parameters or ()
        unknown = [name for name in parameters if not (name in self._standard or name in own or _LOCAL.match(name))]
        for name in unknown[: MOST_PROBLEMS + 1]:
            line, subject = document.line_of_parameter(name), Subject("parameter", name)
            known = self._standard.union(own)
            # eb stops at a name that is this close to a parameter, and only warns of others.
            close = self._vocabulary.replaced_parameters.get(name) or closest(name, known, 85)
            if easyblock.parameters is None:
                if close and name not in self.of_any_easyblock:
                    message = (
                        f"`{name}` is not a standard parameter, and the easyblock {easyblock.name} is not installed"
                    )
                    yield Problem("unknown-parameter", line, message, f"did you mean {close}?", subject=subject)
                continue
            message = f"`{name}` is not a parameter of EasyBuild or of the {easyblock.name} easyblock"
            if close:
                yield Problem(
                    "unknown-parameter", line, f"{message}; did you mean `{close}`?", severity="error", subject=subject
                )
            else:
                hint = did_you_mean(name, known) or f"if it is a variable, call it local_{name}"
                yield Problem("unknown-parameter", line, f"{message}, so it has no effect", hint, subject=subject)
        yield from self._options(linted)

    def _options(self, linted: LintedRecipe) -> Iterator[Problem]:
        """eb passes over an extension's unknown options in silence. Easyblocks read some that they never declare."""
        document = linted.document
        known = self.of_any_easyblock
        likely: dict[object, str | None] = {}
        for parameter in ("exts_list", "components"):
            items = document.parameters.get(parameter)
            for item in items if isinstance(items, list | tuple) else ():
                if not (isinstance(item, list | tuple) and len(item) > 2 and isinstance(options := item[2], dict)):
                    continue
                for name in (name for name in options if name not in known):
                    if name not in likely and len(likely) < MOST_PROBLEMS:
                        likely[name] = closest(str(name), known, 85)
                    if close := likely.get(name):
                        line = document.line_of(options, name, document.line_of_parameter(parameter))
                        message = f"{shown(name)} is no option of {item[0]}; did you mean {close!r}?"
                        yield Problem("unknown-parameter", line, message, upstream=False)


def _count(value: Any) -> int:
    if isinstance(value, dict):
        value = list(value.values())
    return 1 + sum(map(_count, value)) if isinstance(value, list | tuple | set | frozenset) else 1


def as_json(value: Any) -> Any:
    """A value with only the types that jsonschema knows."""
    if isinstance(value, dict):
        return {str(key): as_json(item) for key, item in value.items()}
    return [as_json(item) for item in value] if isinstance(value, list | tuple | set | frozenset) else value


def _most_specific(error: "ValidationError") -> "ValidationError":
    """Of the alternatives, follow the one that the value was evidently meant to be."""
    inner = _of_fitting_alternatives(error)
    return _most_specific(inner[0]) if inner else error


def _of_fitting_alternatives(error: "ValidationError") -> list["ValidationError"]:
    """The errors of those alternatives that the value has at least the type and the length of."""
    misfits = {
        other.relative_schema_path[0]
        for other in error.context or ()
        if not other.relative_path
        if other.validator in ("type", "const", "minItems", "maxItems")
        or (other.validator == "anyOf" and not _of_fitting_alternatives(other))
    }
    return [other for other in error.context or () if other.relative_schema_path[0] not in misfits]


def _explained(linted: LintedRecipe, error: "ValidationError") -> Problem:
    document = linted.document
    parameter, *steps = error.absolute_path
    value, line = document.parameters[str(parameter)], document.line_of_parameter(str(parameter))
    where = f"`{parameter}`"
    for step in steps:
        if not isinstance(value, list | tuple) and not (isinstance(value, dict) and step in value):
            break
        line, value = document.line_of(value, step, line), value[step]  # type: ignore[index]
        where = f"{step!r} in `{parameter}`" if isinstance(step, str) else where
    schema: Any = error.schema
    if error.validator == "additionalProperties":
        instance: Any = error.instance
        key = next(key for key in instance if key not in schema["properties"])
        hint = did_you_mean(key, schema["properties"]) or "the keys are " + ", ".join(schema["properties"])
        line = document.line_of(value, key, line) if isinstance(value, dict) and key in value else line
        return Problem("schema", line, f"{where} has the unknown key {shown(key)}", hint)
    if error.validator == "required":
        return Problem("schema", line, f"{where} has a dict without {error.message.partition(' is ')[0]}")
    verb = "has" if steps and not isinstance(steps[-1], str) else "is"
    return Problem("schema", line, f"{where} {verb} {shown(value)}; expected {schema.get('title', 'another form')}")
