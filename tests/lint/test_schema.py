import random

import jsonschema
import pytest

from ebmend.lint.quick_schema import QuickValidator
from ebmend.lint.rules.parameters import as_json
from ebmend.recipe.schema import recipe_schema, value_schema

RECIPE = {
    "name": "PyTorch",
    "version": "1",
    "homepage": "h",
    "description": "d",
    "toolchain": {"name": "a", "version": "1"},
}
KEYS = ["name", "version", "filename", "level", "files", "patches", "checksums", "sources", "git_config", "url", "x"]


def some_value(rng, depth=0):
    kind = rng.choice(["plain"] * (1 + 2 * depth) + ["list", "tuple", "dict"])
    if kind == "plain":
        return rng.choice(["text", "text", "text", "", 1, 1.5, True, False, None])
    if kind == "dict":
        return {key: some_value(rng, depth + 1) for key in rng.sample(KEYS, rng.randrange(3))}
    return (list if kind == "list" else tuple)(some_value(rng, depth + 1) for _ in range(rng.randrange(4)))


def test_the_sieve_agrees_with_jsonschema(eb_info):
    schema = value_schema(eb_info.vocabulary) | {"required": []}
    sieve, validator, rng = QuickValidator(schema), jsonschema.Draft202012Validator(schema), random.Random(1)
    names = ["dependencies", "builddependencies", "patches", "sources", "checksums", "exts_list", "sanity_check_paths"]
    answers = []
    for _ in range(3000):
        name, value = rng.choice([*names, "toolchain", "configopts", "hidden"]), some_value(rng)
        answers.append(validator.is_valid({name: as_json(value)}))
        assert sieve.passes(schema["properties"][name], value) == answers[-1], (name, value)
    assert 300 < sum(answers) < 2700


@pytest.mark.parametrize(
    ("more", "is_valid"),
    [
        ({"max_failed_tests": 2, "local_x": 1, "deps": [["a", "1"]]}, True),
        ({"max_failed_tests": 2, "easyblock": "Tarball"}, False),
        ({"max_failed_test": 2}, False),
        ({"deps": ["a"]}, False),
    ],
)
def test_the_whole_schema_knows_each_easyblocks_parameters(eb_info, more, is_valid):
    assert jsonschema.Draft202012Validator(recipe_schema(eb_info.vocabulary)).is_valid(RECIPE | more) is is_valid
