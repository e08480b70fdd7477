"""`ebmend history prune`"""

import functools
from collections import Counter
from datetime import datetime

import click

from ebmend.cli import options, terminal
from ebmend.cli.commands import history
from ebmend.cli.next_command import suggest_again
from ebmend.history import store
from ebmend.wording import counted


@click.command("prune")
@history.recipe
@history.host
@click.option("--before", callback=history.time_of, metavar="TIME", help="Delete only runs that started before this.")
@click.option("--keep", type=options.AtLeast(0), metavar="N", help="Keep the latest N of each recipe on each host.")
@click.option("--dry-run", is_flag=True, help="Only say what would be deleted.")
@options.output_format()
def command(
    recipe: str | None, host: str | None, before: datetime | None, keep: int | None, dry_run: bool, output_format: str
) -> None:
    """Delete old runs, and shrink the file. Give --before, --keep or both.

    RECIPE is a name, the start of one, or a glob.

    \b
    Examples:
      ebmend history prune --before 2026-01-01 --keep 3 --dry-run
      ebmend history prune PyTorch-2.1 --keep 0
    """
    if before is None and keep is None:
        raise click.UsageError("say which runs go: --before TIME, --keep N, or both")
    choose = functools.partial(store.expired, recipe=recipe, host=host, before=before, keep=keep or 0)
    with history.selected(recipe, host) as (past, _):
        path, pruned = past.path, store.PruneResult([stored.run for stored in choose(past)], 0)
    if not dry_run:
        with terminal.progress() as progress:
            progress.status("pruning")
            pruned = store.prune(path, choose)
    if output_format == "json":
        runs = [run.to_json() for run in pruned.runs]
        terminal.print_json({"runs": runs, "dry_run": dry_run, "freed_bytes": pruned.freed})
        return
    counts = Counter(run.recipe for run in pruned.runs)
    terminal.print_table([(name, counted(number, "run")) for name, number in sorted(counts.items())])
    total = counted(len(pruned.runs), "run")
    freed = f", which freed {pruned.freed / 1e6:,.1f} MB" if pruned.freed >= 1e5 else ""
    terminal.say((f"would delete {total}" if dry_run else f"deleted {total}{freed}", "bold"))
    if dry_run and pruned.runs:
        suggest_again()
