"""`ebmend history list`"""

import click

from ebmend.cli import options, terminal
from ebmend.cli.commands import history
from ebmend.history.model import Run

_STYLE = {"success": "good", "failed": "bad", "interrupted": "bad"}


@click.command("list")
@history.recipe
@history.host
@click.option("-n", "--limit", type=options.AtLeast(0), default=0, metavar="N", help="Runs to print; 0 for all. [0]")
@options.output_format()
def command(recipe: str | None, host: str | None, limit: int, output_format: str) -> None:
    """List the recorded runs, the latest first. RECIPE is a name, the start of one, or a glob.

    \b
    Example:
      ebmend history list PyTorch --host 'gpu*' -n 10
    """
    with history.selected(recipe, host) as (_, chosen):
        every = [stored for runs in chosen for stored in runs]
    runs = [stored.run for stored in sorted(every, key=lambda s: (s.run.started, s.id), reverse=True)[: limit or None]]
    if output_format == "json":
        terminal.print_json({"runs": [run.to_json() for run in runs]})
    elif runs:
        head = ("started (UTC)", "recipe", "content", "host", "status", "tests", "failed", "flaky", "cause")
        terminal.print_table([[(name, "dim") for name in head], *map(_row, runs)])


def _row(run: Run) -> list[terminal.StyledText]:
    totals = run.totals
    counts = (totals.tests, totals.failed + totals.errors, totals.flaky)
    return [
        run.started[:16].replace("T", " "),
        run.recipe,
        (run.content[:7] or "-", "dim"),
        run.host,
        (run.outcome, _STYLE.get(run.outcome, "warn")),
        *(f"{count:,}" if totals.tests else "-" for count in counts),
        run.causes[0].headline[:100] if run.causes else "",
    ]
