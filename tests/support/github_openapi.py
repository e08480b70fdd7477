"""Holds the fake GitHub to the OpenAPI description of the real one, where that is at hand."""

import functools
import json
import re

from support.shared import SHARED

DESCRIPTION = SHARED / "data/github-openapi.json"


def _rewrite_nullable(node):
    """OpenAPI 3.0 has `nullable`, where JSON Schema has a type."""
    if node.get("nullable") is not True:
        return node
    return {"anyOf": [{"type": "null"}, {key: value for key, value in node.items() if key != "nullable"}]}


@functools.cache
def _description():
    if not DESCRIPTION.exists():
        return {"paths": {}}
    description = json.loads(DESCRIPTION.read_text(), object_hook=_rewrite_nullable)
    # The description forgets that a fork can be deleted.
    for name in ("pull-request", "pull-request-simple"):
        head = description["components"]["schemas"][name]["properties"]["head"]["properties"]
        head["repo"] = {"anyOf": [{"type": "null"}, head["repo"]]}
    # Its prose says that null deletes a gist's file, and its schema forgets that too.
    edit = description["paths"]["/gists/{gist_id}"]["patch"]["requestBody"]["content"]["application/json"]["schema"]
    edit["anyOf"][1]["properties"]["files"]["additionalProperties"]["type"] = ["object", "null"]
    return description


def _errors(part, data):
    import jsonschema

    if not (schema := part.get("content", {}).get("application/json", {}).get("schema")):
        return []
    validator = jsonschema.Draft4Validator({"allOf": [schema], "components": _description()["components"]})
    return [f"{error.json_path}: {error.message[-200:]}" for error in validator.iter_errors(data)]


def mismatches(request, status, data):
    """What is wrong with a request that succeeded, or with its reply."""
    for template, operations in _description()["paths"].items():
        operation = operations.get(request.method.lower())
        if operation and status < 300 and re.fullmatch(re.sub(r"{\w+}", "[^/]+", template), request.path):
            if str(status) not in operation["responses"]:
                return [f"{request}: GitHub never answers {status}"]
            found = _errors(operation.get("requestBody", {}), request.body)
            found += _errors(operation["responses"][str(status)], data[:3] if isinstance(data, list) else data)
            return [f"{request}: {error}" for error in found]
    return []
