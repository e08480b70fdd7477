"""A JSON Schema for a recipe's parameters, made from what the installed EasyBuild knows.

Tuples and sets count as arrays. Each `title` completes the sentence "expected ...".
"""

from typing import Any

from ebmend.eb.info import RecipeVocabulary

Schema = dict[str, Any]

LOCAL_NAMES = "^(local_|_|[a-zA-Z]$)"
REQUIRED = ("name", "version", "homepage", "description", "toolchain")


def _ref(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def _list(item: Schema, title: str = "a list") -> Schema:
    return {"title": title, "type": "array", "items": item}


def _tuple(least: int, *items: Schema) -> Schema:
    return {"type": "array", "prefixItems": list(items), "minItems": least, "maxItems": len(items)}


def _dict(properties: Schema, *required: str) -> Schema:
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def _either(title: str, *choices: Schema) -> Schema:
    return {"title": title, "anyOf": list(choices)}


_TEXT: Schema = {"title": "text in quotes", "type": "string"}
_TEXT_OR_NONE: Schema = {"title": "text in quotes", "type": ["string", "null"]}
_NAME: Schema = {"title": "a name in quotes", "type": "string", "minLength": 1}
_VERSION: Schema = {"title": "a version in quotes", "type": "string", "minLength": 1}
_FLAG: Schema = {"title": "True or False", "type": ["boolean", "integer", "string", "null"]}
_TEXTS = _list(_TEXT, "a list of texts")
_MAPPING: Schema = {"title": "a dict", "type": "object"}
_PER_ITERATION = _either("text, or a list with one text for each iteration", _TEXT_OR_NONE, _TEXTS)
_TOOLCHAIN = {
    "title": "SYSTEM or {'name': ..., 'version': ...}",
    **_dict({"name": _NAME, "version": _TEXT, "hidden": _FLAG}, "name", "version"),
}
_PATHS = _list(_either("a path, or a tuple of alternatives", _TEXT, _TEXTS, _MAPPING), "a list of paths")

# The parameters that extensions and components share with the main software.
_OF_A_PART: Schema = {
    "source_urls": _list(_either("a URL", _TEXT, _tuple(2, _TEXT, _TEXT)), "a list of URLs"),
    "patches": _list(_ref("patch"), "a list of patches"),
    "postinstallpatches": _list(_ref("patch"), "a list of patches"),
    "checksums": _list(_ref("checksum"), "a list of checksums"),
    "easyblock": _TEXT_OR_NONE,
    "start_dir": _TEXT_OR_NONE,
}
_SOURCES = _list(_ref("source"), "a list of sources")
_OPTIONS = {**_MAPPING, "properties": {**_OF_A_PART, "sources": _either("a source", _SOURCES, _ref("source"))}}
_DEPENDENCIES = _list(_ref("dependency"), "a list of dependencies")

_DEFINITIONS: Schema = {
    "dependency": _either(
        "(name, version), with a version suffix and a toolchain after them if needed",
        _tuple(
            2,
            _NAME,
            _either("a version in quotes", _VERSION, _MAPPING, {"const": False}),
            {"title": "a version suffix in quotes, such as ''", "type": ["string", "null"]},
            _either("SYSTEM or (name, version)", _TOOLCHAIN, _tuple(2, _NAME, _TEXT), {"type": ["boolean", "null"]}),
        ),
        {"type": "object", "required": ["name", "version"]},
    ),
    "source": _either(
        "a file name, or a dict with 'filename'",
        _NAME,
        _dict(
            {
                "filename": _NAME,
                **dict.fromkeys(("download_filename", "extract_cmd", "alt_location"), _TEXT_OR_NONE),
                "source_urls": _OF_A_PART["source_urls"],
                "git_config": _dict(
                    {
                        **dict.fromkeys(("url", "repo_name"), _NAME),
                        **dict.fromkeys(("tag", "commit", "clone_into"), _TEXT_OR_NONE),
                        **dict.fromkeys(("recursive", "keep_git_dir"), _FLAG),
                        **dict.fromkeys(("extra_config_params", "recurse_submodules"), _TEXTS),
                    },
                    "url",
                    "repo_name",
                ),
            },
            "filename",
        ),
    ),
    "patch": _either(
        "a file name, (name, level), (name, path), or a dict with 'name'",
        _NAME,
        _tuple(2, _NAME, {"title": "a level or a path", "type": ["integer", "string"]}),
        _dict(
            {
                "name": _NAME,
                "level": {"title": "a number", "type": ["integer", "string", "null"]},
                **dict.fromkeys(("sourcepath", "copy", "alt_location", "opts"), _TEXT_OR_NONE),
            },
            "name",
        ),
    ),
    "checksum": _either(
        "a checksum in quotes, {file name: checksum}, a tuple of alternatives, or None",
        _TEXT_OR_NONE,
        _list(_either("a checksum", {"type": "integer"}, _ref("checksum"))),
        {"type": "object", "additionalProperties": _ref("checksum")},
    ),
    "part": _either("(name, version) or (name, version, {...})", _NAME, _tuple(1, _NAME, _VERSION, _OPTIONS)),
}

_KNOWN: Schema = {
    **_OF_A_PART,
    "name": _NAME,
    "version": _VERSION,
    **dict.fromkeys(("description", "versionsuffix", "versionprefix", "moduleclass"), _TEXT),
    "homepage": _either("a URL in quotes", _TEXT_OR_NONE, _TEXTS),
    "toolchain": _TOOLCHAIN,
    "toolchainopts": {"title": "a dict", "type": ["object", "null"]},
    "sources": _either("a list of sources", _SOURCES, {"type": "object"}),
    "dependencies": _DEPENDENCIES,
    "hiddendependencies": _DEPENDENCIES,
    "builddependencies": _either("a list of dependencies", _DEPENDENCIES, _list(_DEPENDENCIES)),
    "exts_list": _list(_ref("part"), "a list of extensions"),
    "exts_default_options": _OPTIONS,
    "components": _list(_ref("part"), "a list of components"),
    "default_component_specs": _OPTIONS,
    "sanity_check_paths": {"title": "{'files': [...], 'dirs': [...]}", **_dict({"files": _PATHS, "dirs": _PATHS})},
    "sanity_check_commands": {"title": "a list of commands", "type": "array"},
    "postinstallcmds": _list(_TEXT, "a list of commands"),
    "skipsteps": _list(_TEXT, "a list of steps"),
    **dict.fromkeys(("modextrapaths", "modextravars", "multi_deps"), _MAPPING),
    **{f"{pre}{step}opts": _PER_ITERATION for pre in ("", "pre") for step in ("config", "build", "install")},
    "excluded_tests": {
        "title": "a dict of lists by architecture, with '' for all",
        "type": "object",
        "additionalProperties": _list(_TEXT, "a list of test files"),
    },
}


def value_schema(vocabulary: RecipeVocabulary) -> Schema:
    """The form of each parameter's value. It leaves open which further names an easyblock allows."""
    properties = {
        name: {"description": description, **(_FLAG if isinstance(default, bool) else {})}
        for name, (default, description) in vocabulary.parameters.items()
    }
    for name, schema in _KNOWN.items():
        properties[name] = {**schema, **({"description": vocabulary.parameters[name][1]} if name in properties else {})}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "an EasyBuild recipe",
        "type": "object",
        "required": list(REQUIRED),
        "properties": properties,
        "$defs": _DEFINITIONS,
    }


def standard_names(vocabulary: RecipeVocabulary) -> set[str]:
    """The parameters that every easyblock has, in all their spellings."""
    return {*vocabulary.parameters, *vocabulary.parameter_aliases, *vocabulary.deprecated_parameters, "parallel"}


def recipe_schema(vocabulary: RecipeVocabulary) -> Schema:
    """The whole schema: it also holds a recipe to the parameters that its easyblock has."""
    schema = value_schema(vocabulary)
    aliases = {
        alias: {"$ref": f"#/properties/{name}"}
        for alias, name in vocabulary.parameter_aliases.items()
        if name in schema["properties"]
    }
    standard = {"anyOf": [{"enum": sorted(standard_names(vocabulary))}, {"pattern": LOCAL_NAMES}]}
    conditions = []
    for name, eb_info in sorted(vocabulary.easyblocks.items()):
        if eb_info["parameters"] is None:
            continue
        chosen: list[Schema] = [{"properties": {"easyblock": {"const": name}}, "required": ["easyblock"]}]
        if name.startswith("EB_"):
            software = name[3:]
            for letter, spelling in vocabulary.class_name_letters.items():
                software = software.replace(spelling, letter)
            chosen.append({"properties": {"name": {"const": software}, "easyblock": {"type": "null"}}})
        names = {"anyOf": [_ref("standard_name"), {"enum": eb_info["parameters"]}]}
        conditions.append({"if": {"anyOf": chosen}, "then": {"propertyNames": names}})
    definitions = {**_DEFINITIONS, "standard_name": standard}
    return schema | {"properties": schema["properties"] | aliases, "allOf": conditions, "$defs": definitions}
