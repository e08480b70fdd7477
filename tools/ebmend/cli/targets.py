"""The flags with which `lint` and `check` choose their files and their rules."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from ebmend.cli.options import CommandFunction
from ebmend.config import Settings
from ebmend.lint.registry import PROFILES, all_rules
from ebmend.lint.selection import RuleChoice, RuleSelection, rule_names

if TYPE_CHECKING:
    from ebmend.pulls.choosing import PullRequestFiles

changed = click.option(
    "--changed", metavar="REF", help="Take what differs from where this branch left REF, and all users of such patches."
)

_RULE_FLAGS = {
    "--select": "Use only these rules.",
    "--extend-select": "Use these rules too, such as missing-dependency.",
    "--ignore": "Leave out these rules.",
}


def with_selection(function: CommandFunction) -> CommandFunction:
    """Give a command the flags that choose rules, as one argument `selection`."""

    def complete(ctx: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
        done, comma, last = typed.rpartition(",")
        return [done + comma + name for name in all_rules() if name.startswith(last)]

    @functools.wraps(function)
    def wrapper(**values: Any) -> Any:
        select, extend, ignore = [rule_names(values.pop(flag[2:].replace("-", "_")), flag) for flag in _RULE_FLAGS]
        return function(selection=RuleSelection(RuleChoice(select, extend, ignore, values.pop("profile"))), **values)

    for flag, text in reversed(_RULE_FLAGS.items()):
        click.option(flag, multiple=True, metavar="RULE,...", help=text, shell_complete=complete)(wrapper)
    text = "upstream adds the rules of upstream's tests. [upstream for its pull requests, else default]"
    return click.option("--profile", type=click.Choice(PROFILES), help=text)(wrapper)


def staged(from_pr: Sequence[str], repo: str, changed: str | None, settings: Settings) -> "PullRequestFiles | None":
    """The pull requests of `--from-pr`. From here on, what is printed gives paths from the top of their repository."""
    if not from_pr:
        return None
    if changed:
        raise click.UsageError("use --changed or --from-pr, not both")
    from ebmend.cli.pulls import open_pulls

    return open_pulls(from_pr, repo, settings)
