"""The lint rules, each registered by `@rule` above the function that finds its faults.

The modules of `lint/rules` are imported on first use. `docs/reference/lint-rules.md` has an example of each rule.
"""

import functools
import importlib
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Generic, Literal, NamedTuple, TypeVar

if TYPE_CHECKING:
    from ebmend.lint.finding import Problem

Severity = Literal["error", "warning"]
Profile = Literal["default", "upstream"]
PROFILES: tuple[Profile, ...] = ("default", "upstream")
Examined = TypeVar("Examined")
RuleFunction = Callable[[Examined], Iterable["Problem"]]


class LintRule(NamedTuple):
    """One kind of fault that lint looks for."""

    severity: Severity
    summary: str
    fixes: bool = False
    """Whether `--fix` can mend some of its findings."""
    on_by_default: bool = True
    upstream: bool = False
    """Whether upstream's CI fails on it. Then `--profile upstream` turns it on, and makes it an error."""


_RULES = {"unreadable": LintRule("error", "The file cannot be read or evaluated.")}


class RuleScope(Generic[Examined]):
    """What a group of rules is given to look at. `lint/scopes.py` has them all."""

    def __init__(self) -> None:
        self.functions: dict[RuleFunction[Examined], set[str]] = {}
        """Each function, with the rules whose faults it finds."""
        self._chosen: dict[frozenset[str], list[RuleFunction[Examined]]] = {}

    def _functions_of(self, rules: Collection[str]) -> list[RuleFunction[Examined]]:
        if (key := frozenset(rules)) not in self._chosen:
            all_rules()
            self._chosen[key] = [function for function, names in self.functions.items() if not names.isdisjoint(key)]
        return self._chosen[key]

    def add(self, function: RuleFunction[Examined], name: str) -> None:
        """Have a function run for the rule of this name."""
        self.functions.setdefault(function, set()).add(name)
        # The order of findings must not depend on which module was imported first.
        self.functions = dict(sorted(self.functions.items(), key=lambda item: item[0].__module__))
        self._chosen.clear()

    def is_needed_for(self, rules: Collection[str]) -> bool:
        """Whether one of these rules looks at this scope."""
        return bool(self._functions_of(rules))

    def problems(self, examined: Examined, rules: Collection[str]) -> Iterator["Problem"]:
        """Run the functions of these rules. One that serves several rules yields the faults of all."""
        for function in self._functions_of(rules):
            yield from function(examined)


def rule(
    name: str,
    *,
    scope: RuleScope[Examined],
    error: str | None = None,
    warning: str | None = None,
    fixes: bool = False,
    on_by_default: bool = True,
    upstream: bool = False,
) -> Callable[[RuleFunction[Examined]], RuleFunction[Examined]]:
    """Register a function as finding the faults of a rule. Stack the decorator if it serves several rules.

    `error` or `warning` gives the rule's severity and its summary. Leave both out to add to a rule declared elsewhere.
    """

    def register(function: RuleFunction[Examined]) -> RuleFunction[Examined]:
        if summary := error or warning:
            _RULES[name] = LintRule("error" if error else "warning", summary, fixes, on_by_default, upstream)
        scope.add(function, name)
        return function

    return register


def upstream_rule(
    name: str, *, scope: RuleScope[Examined], error: str, fixes: bool = False
) -> Callable[[RuleFunction[Examined]], RuleFunction[Examined]]:
    """Like `rule`, for one that counts only with `--profile upstream`."""
    return rule(name, scope=scope, error=error, fixes=fixes, on_by_default=False, upstream=True)


@functools.cache
def all_rules() -> Mapping[str, LintRule]:
    """Every rule, in order of name."""
    for file in os.listdir(os.path.join(os.path.dirname(__file__), "rules")):
        if file.endswith(".py") and file[0].isalpha():
            importlib.import_module(f"ebmend.lint.rules.{file[:-3]}")
    return dict(sorted(_RULES.items()))


@functools.cache
def default_rules(profile: Profile = "default") -> frozenset[str]:
    """The rules that count unless the user chooses others."""
    return frozenset(
        name for name, found in all_rules().items() if found.on_by_default or (found.upstream and profile == "upstream")
    )
