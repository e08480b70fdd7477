"""The flags with which `lint` and `check` choose their files and their rules."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ebmend.cli.options import Command
from ebmend.config import Settings
from ebmend.errors import EbmendError
from ebmend.lint.rules import RULES
from ebmend.lint.selection import Choice, Selection, rule_names

if TYPE_CHECKING:
    from ebmend.cli.pulls import Pulls
    from ebmend.eb.facts import Facts
    from ebmend.lint.run import Targets

changed = click.option(
    "--changed", metavar="REF", help="Take what differs from where this branch left REF, and all users of such patches."
)

_RULE_FLAGS = {
    "--select": "Use only these rules.",
    "--extend-select": "Use these rules too, such as missing-dependency.",
    "--ignore": "Leave out these rules.",
}


def with_selection(function: Command) -> Command:
    def complete(ctx: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
        done, comma, last = typed.rpartition(",")
        return [done + comma + name for name in RULES if name.startswith(last)]

    @functools.wraps(function)
    def wrapper(**values: Any) -> Any:
        names = [rule_names(values.pop(flag[2:].replace("-", "_")), flag) for flag in _RULE_FLAGS]
        return function(selection=Selection(Choice(*names)), **values)

    for flag, text in reversed(_RULE_FLAGS.items()):
        click.option(flag, multiple=True, metavar="RULE,...", help=text, shell_complete=complete)(wrapper)
    return wrapper


def staged(from_pr: Sequence[str], repo: str, changed: str | None, settings: Settings) -> "Pulls | None":
    if not from_pr:
        return None
    if changed:
        raise click.UsageError("use --changed or --from-pr, not both")
    from ebmend.cli.pulls import open_pulls

    return open_pulls(from_pr, repo, settings)


def changed_since(ref: str, within: Sequence[str], facts: "Facts", settings: Settings) -> "Targets":
    """Paths on the command line limit the changes that count, and say which repository is meant."""
    from ebmend import vcs
    from ebmend.lint.run import changed_targets

    limits = [Path(os.path.realpath(path)) for path in within]
    start = next((path if path.is_dir() else path.parent for path in limits), Path.cwd())
    files = [path for path in vcs.changed_files(start, ref) if not limits or any(map(path.is_relative_to, limits))]
    for typed, limit in zip(within, limits, strict=True):
        if not limit.exists() and not any(path.is_relative_to(limit) for path in files):
            raise EbmendError(f"there is no file or folder {typed}", "with --changed, give paths in the repository")
    return changed_targets(files, facts, settings)
