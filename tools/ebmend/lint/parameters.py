"""Hold a recipe's parameters to the schema, and their names to what EasyBuild and the easyblock know."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ebmend.eb.facts import Language
from ebmend.lint.finding import Problem, shown
from ebmend.lint.sieve import Sieve
from ebmend.lint.subject import Subject
from ebmend.recipe.schema import LOCAL_NAMES, REQUIRED, standard_names, value_schema
from ebmend.wording import closest, did_you_mean

if TYPE_CHECKING:
    from jsonschema.exceptions import ValidationError
    from jsonschema.protocols import Validator

_LOCAL = re.compile(LOCAL_NAMES)
_EXTENSION_OPTIONS = {"source_tmpl", "modulename", "nosource", "extension_name"}
_MOST_ERRORS = 20


class ParameterRules:
    """Made once, and used for every recipe."""

    def __init__(self, language: Language) -> None:
        self._language = language
        self._schema = value_schema(language)
        self._sieve = Sieve(self._schema)
        self._standard = standard_names(language)

    @cached_property
    def _validator(self) -> "Validator":
        import jsonschema

        return jsonschema.Draft202012Validator(self._schema)

    @cached_property
    def _of_any_easyblock(self) -> set[str]:
        own = {name for facts in self._language.easyblocks.values() for name in facts["parameters"] or ()}
        return own | self._standard | _EXTENSION_OPTIONS

    def values(self, subject: Subject) -> Iterator[Problem]:
        document, properties = subject.document, self._schema["properties"]
        for name in REQUIRED:
            if name not in document.parameters:
                yield Problem("schema", 1, f"`{name}` is not set, and every recipe needs it")
        for name, value in document.parameters.items():
            if name in properties and not self._sieve.passes(properties[name], value):
                errors = self._validator.evolve(schema=self._schema | {"required": []}).iter_errors(
                    {name: as_json(value)}
                )
                for _, error in zip(range(_MOST_ERRORS), errors, strict=False):
                    yield _explained(subject, _most_specific(error))

    def names(self, subject: Subject) -> Iterator[Problem]:
        document, parameters = subject.document, subject.document.parameters
        easyblock = self._language.easyblock(parameters.get("easyblock"), str(parameters.get("name")))
        for name in parameters:
            if name in self._standard or name in (easyblock.parameters or ()) or _LOCAL.match(name):
                continue
            line = document.line_of_parameter(name)
            known = self._standard.union(easyblock.parameters or ())
            # eb stops at a name that is this close to a parameter, and only warns of others.
            close = self._language.replaced_parameters.get(name) or closest(name, known, 85)
            if easyblock.parameters is None:
                if close and name not in self._of_any_easyblock:
                    message = (
                        f"`{name}` is not a standard parameter, and the easyblock {easyblock.name} is not installed"
                    )
                    yield Problem("unknown-parameter", line, message, f"did you mean {close}?")
                continue
            message = f"`{name}` is not a parameter of EasyBuild or of the {easyblock.name} easyblock"
            if close:
                yield Problem("unknown-parameter", line, f"{message}; did you mean `{close}`?", severity="error")
            else:
                hint = did_you_mean(name, known) or f"if it is a variable, call it local_{name}"
                yield Problem("unknown-parameter", line, f"{message}, so it has no effect", hint)
        yield from self._options(subject)

    def _options(self, subject: Subject) -> Iterator[Problem]:
        """eb passes over an extension's unknown options in silence. Easyblocks read some that they never declare."""
        document = subject.document
        for parameter in ("exts_list", "components"):
            items = document.parameters.get(parameter)
            for item in items if isinstance(items, list | tuple) else ():
                if isinstance(item, list | tuple) and len(item) > 2 and isinstance(options := item[2], dict):
                    for name in options:
                        if name not in self._of_any_easyblock and (
                            close := closest(str(name), self._of_any_easyblock, 85)
                        ):
                            line = document.line_of(options, name, document.line_of_parameter(parameter))
                            message = f"{shown(name)} is no option of {item[0]}; did you mean {close!r}?"
                            yield Problem("unknown-parameter", line, message)


def as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): as_json(item) for key, item in value.items()}
    return [as_json(item) for item in value] if isinstance(value, list | tuple | set | frozenset) else value


def _most_specific(error: "ValidationError") -> "ValidationError":
    """Of the alternatives, follow the one that the value was evidently meant to be."""
    misfits = {e.relative_schema_path[0] for e in error.context or () if not e.relative_path and _is_misfit(e)}
    inner = [e for e in error.context or () if e.relative_schema_path[0] not in misfits]
    return _most_specific(inner[0]) if inner else error


def _is_misfit(error: "ValidationError") -> bool:
    return error.validator in ("type", "const", "minItems", "maxItems") or (
        error.validator == "anyOf" and _most_specific(error) is error
    )


def _explained(subject: Subject, error: "ValidationError") -> Problem:
    document = subject.document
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
