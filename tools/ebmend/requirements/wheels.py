"""Tell from a wheel's name whether the recipe's Python can install it."""

import re
from collections.abc import Iterator

from ebmend.recipe.model import Part, Recipe
from ebmend.requirements.model import Need, compared

_TAGS = re.compile(r"-cp3(\d{1,2})-(\w{1,20})-[\w.]{1,200}\.whl\Z")


def wheel_needs(part: Part, recipe: Recipe, python: str) -> Iterator[Need]:
    """A need if the part's only source is a wheel for another Python. `python` is empty if that is not known."""
    tags = _TAGS.search(part.sources[0].name) if len(part.sources) == 1 else None
    if tags and python and not recipe.main.options.get("multi_deps"):
        own = ".".join(python.split(".")[:2])
        if compared(own, f"3.{tags[1]}") not in ("=>" if tags[2] == "abi3" else "="):
            yield Need(f"a wheel for Python {own}", "", "wheel", part.sources[0].name)
