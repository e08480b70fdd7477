"""The rules. Each is `RULE` in a module of this package, and is named after the module."""

import importlib
import pkgutil
from typing import Any

from ebmend.errors import EbmendError
from ebmend.patchgen.rule import PatchRule
from ebmend.wording import did_you_mean


def rule_names() -> list[str]:
    """The names of all patch rules, without importing them."""
    return sorted(module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__))


def load_rule(name: str) -> PatchRule[Any]:
    """Import a patch rule by its name."""
    names = rule_names()
    if name not in names:
        raise EbmendError(f"there is no rule {name}", did_you_mean(name, names) or f"choose from {', '.join(names)}")
    rule: PatchRule[Any] = importlib.import_module(f"{__name__}.{name.replace('-', '_')}").RULE
    return rule
