"""`ebmend kept remove`"""

from collections.abc import Sequence

import click

from ebmend.cli import options, terminal
from ebmend.cli.commands.kept_list import print_builds
from ebmend.cli.next_command import suggest_again
from ebmend.report.codec import to_json
from ebmend.workflows.kept_builds import remove_builds


@click.command("remove")
@click.argument("names", nargs=-1, metavar="ID|REPORT_DIR...")
@click.option("--all", "everything", is_flag=True, help="Delete every kept build.")
@click.option("--dry-run", is_flag=True, help="Say what would be deleted, and delete nothing.")
@options.output_format()
def command(names: Sequence[str], everything: bool, dry_run: bool, output_format: str) -> int:
    """Delete kept builds: their build folders and eb's temporary folders. Reports and installations stay.

    \b
    Example:
      ebmend kept remove report
    """
    if bool(names) == everything:
        raise click.UsageError("name builds by their ids or their reports, or use --all")
    with terminal.progress() as progress:
        builds = remove_builds(None if everything else names, progress, dry_run=dry_run)
    if output_format == "json":
        terminal.print_json({"builds": to_json(builds)})
    elif builds:
        terminal.say(f"{'would remove' if dry_run else 'removed'} {print_builds(builds)}")
        if dry_run:
            suggest_again()
    else:
        terminal.say("no build is kept" if everything else "the record was removed")
    return 0
