"""How a command that edits files ends."""

from collections.abc import Sequence
from typing import Any

import click

from ebmend.cli import terminal
from ebmend.cli.next_command import MOST_NAMED, suggest, suggest_again
from ebmend.series.changes import PendingChanges

part = click.option(
    "--part", "--extension", "part", metavar="NAME", help="The extension or component whose patch it is."
)


def finish(changes: PendingChanges, notes: Sequence[str], dry_run: bool, output_format: str, **more: Any) -> None:
    """Write the changes, unless it is a dry run, show them, and name the next command."""
    if not dry_run:
        changes.commit()
    show(changes, notes, dry_run, output_format, **more)
    recipes = [path for path in changes.paths if path.suffix == ".eb"]
    if output_format == "text" and dry_run and changes:
        suggest_again(error=True)  # standard output is a diff
    elif output_format == "text" and 0 < len(recipes) <= MOST_NAMED:
        suggest("check", *recipes)


def show(changes: PendingChanges, notes: Sequence[str], dry_run: bool, output_format: str, **more: Any) -> None:
    """Print the files that were written, or after a dry run the diff. `more` are further JSON fields."""
    diff = changes.diff()
    if output_format == "json":
        terminal.print_json({"changed": [str(path) for path in changes.paths], "diff": diff, "notes": notes, **more})
        return
    if dry_run:
        terminal.print_diff(diff)
    else:
        for path in changes.paths:
            terminal.say((f"{changes.verb(path):<8}", "good"), str(path))
    for note in notes:
        terminal.say((f"note: {note}", "dim"), error=dry_run)
