"""The flags with which `lint` and `check` choose their files and their rules."""

import contextlib
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from ebmend.cli import terminal
from ebmend.cli.options import CommandFunction
from ebmend.config import Settings
from ebmend.lint.registry import PROFILES, all_rules
from ebmend.lint.selection import RuleChoice, RuleSelection, rule_names

if TYPE_CHECKING:
    from ebmend.pulls.choosing import PullRequestFiles

changed = click.option(
    "--changed",
    metavar="REF",
    help="Take the files changed since this branch left REF, and the recipes that use them.",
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
    """Stage the pull requests of `--from-pr` until the command ends. Printed paths then start at their top."""
    if not from_pr:
        return None
    if changed:
        raise click.UsageError("use --changed or --from-pr, not both")
    from ebmend.workflows.pull_requests import PullRequestSelection, fetch_pull_requests

    stack = click.get_current_context().with_resource(contextlib.ExitStack())
    with terminal.progress() as progress:
        pulls = fetch_pull_requests(PullRequestSelection(from_pr, repo), settings, stack, progress)
    terminal.mask_with(pulls.shortener())
    return pulls
