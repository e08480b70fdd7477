"""What a rule is: its options, and a function from sources to edits."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, NamedTuple, TypeVar, get_type_hints

from ebmend.errors import EbmendError
from ebmend.patchgen.logs import FailedTest
from ebmend.patchgen.module import SourceEdit
from ebmend.series.source_tree import SourceTree
from ebmend.wording import did_you_mean, some_of

Effect = Literal["skipped", "loosened"]
GivenOptions = Mapping[str, Any]
"""Options by name, as they come from the command line or a patch's header. `PatchRule.complete` gives them types."""
HeaderRecord = Mapping[str, Any]
"""What a rule has learnt from a log about one place, as JSON in the patch's header."""
_Options = TypeVar("_Options")


class NoMatchError(EbmendError):
    """The rule finds nothing to change. The hint says what was close."""

    exit_code = 1


class RuleOption(NamedTuple):
    """One option of a rule, which becomes a flag of its command."""

    kind: Literal["text", "texts", "flag", "number", "log", "records"]
    """`log` is a file on the command line. `records` keep in the header what a rule learnt from a log."""
    help: str = ""
    metavar: str | None = None
    required: bool = False
    choices: tuple[str, ...] = ()
    fields: Mapping[str, type] = {}
    """Of each record."""
    spelling: str | None = None
    name: str = ""
    """That of its field, which `PatchRule.options` fills in."""

    @property
    def flag(self) -> str:
        return self.spelling or "--" + self.name.replace("_", "-")

    def accepts(self, value: Any) -> bool:
        """Whether a value has the right type for this option."""
        match self.kind:
            case "flag":
                return isinstance(value, bool)
            case "number":
                return _is_a(value, float)
            case "texts":
                return isinstance(value, list) and all(isinstance(item, str) for item in value)
            case "records":
                return isinstance(value, list) and all(
                    isinstance(item, dict)
                    and item.keys() == self.fields.keys()
                    and all(_is_a(item[name], kind) for name, kind in self.fields.items())
                    for item in value
                )
        return isinstance(value, str)


def _is_a(value: Any, kind: type) -> bool:
    if kind is float:
        return type(value) in (int, float) and 0 <= value < 1e300 and math.isfinite(value)
    return isinstance(value, kind)


class RuleInput(NamedTuple, Generic[_Options]):
    """What a rule works on."""

    options: _Options
    """Every option of the rule. One that was not given is None, False or an empty list."""
    sources: SourceTree
    reason: str
    failures: Sequence[FailedTest] | None = None
    """From the `log` option, or from a run. None if there is neither."""
    ran: bool = False
    """Whether the tests' ids come from a run of these sources, so that none can be mistyped."""
    is_again: bool = False
    """Whether the options come from the header of a patch that was made for other sources."""


@dataclass(frozen=True, slots=True)
class Rewrite:
    """What a rule would change, and how the patch describes it."""

    edits: Sequence[SourceEdit]
    description: str
    topic: str
    """The `what` in `Name-version_what.patch`."""
    tests: Sequence[str]
    record: GivenOptions = field(default_factory=dict)
    """Options to record in place of the given ones, so that no log or line number is needed to make it again."""
    notes: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class PatchRule(Generic[_Options]):
    """A way to write one kind of patch."""

    summary: str
    example: str
    options_type: type[_Options]
    """A named tuple, each of whose fields is annotated with a `RuleOption`."""
    rewrite: Callable[[RuleInput[_Options]], Rewrite]
    effect: Effect | None
    needs_reason: bool = False

    @property
    def options(self) -> list[RuleOption]:
        hints = get_type_hints(self.options_type, include_extras=True)
        return [hint.__metadata__[0]._replace(name=name) for name, hint in hints.items()]

    def complete(self, given: GivenOptions) -> _Options:
        """Check options, which may come from a stranger's patch, and fill in those that are absent."""
        names = [option.name for option in self.options]
        if unknown := [name for name in given if name not in names]:
            hint = did_you_mean(unknown[0], names) or f"its options are {', '.join(names)}"
            raise EbmendError(f"the rule has no option {unknown[0]}", hint)
        return self.options_type(*(_checked(option, given.get(option.name)) for option in self.options))


def _checked(option: RuleOption, value: Any) -> Any:
    is_list = option.kind in ("texts", "records")
    if value is None:
        value = [] if is_list else False if option.kind == "flag" else None
    elif is_list and isinstance(value, str | tuple):
        value = [value] if isinstance(value, str) else list(value)
    if value is not None and not option.accepts(value):
        hint = "give a number that is not negative" if option.kind == "number" else "see the rule's --help"
        raise EbmendError(f"{repr(value)[:100]} is not a value for {option.flag}", hint)
    if option.required and not value:
        raise EbmendError(f"the rule needs {option.flag}", option.help)
    if option.choices and (odd := [item for item in value if item not in option.choices]):
        raise EbmendError(f"{odd[0]} is not a value for {option.flag}", f"choose from {', '.join(option.choices)}")
    return value


def listed(names: Sequence[str], most: int = 3) -> str:
    """`a`, `a and b`, or `a, b, c and 4 more`."""
    names = list(dict.fromkeys(names))
    if len(names) > most:
        return some_of(names, most)
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
