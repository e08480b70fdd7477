"""`ebmend history hosts`"""

import click

from ebmend.cli import options, terminal
from ebmend.cli.commands import history
from ebmend.cli.terminal import say
from ebmend.history.hosts import HostMatrix, MatrixRow, against_hosts
from ebmend.wording import counted

_CELLS = {"fails": ("FAIL", "bad"), "passes": ("pass", "good"), "varies": ("both", "warn"), "not-run": ("-", "dim")}
_MOST_TESTS = 5


@click.command("hosts")
@history.recipe
@history.host
@click.option("--test", metavar="TEXT", help="Only tests whose ids have this text, or match it as a glob.")
@click.option("--any-content", is_flag=True, help="Also compare runs whose recipes or patches differ.")
@click.option(
    "-n", "--limit", type=options.AtLeast(0), default=10, metavar="N", help="Groups to print; 0 for all. [10]"
)
@options.output_format()
def command(
    recipe: str | None, host: str | None, test: str | None, any_content: bool, limit: int, output_format: str
) -> None:
    """Show which builds and tests fail on which hosts, and how the failing hosts differ from the passing ones.

    RECIPE is a name, the start of one, or a glob. Tests that fail on the same hosts form one group.

    \b
    Example:
      ebmend history hosts PyTorch-2.6.0-foss-2024a.eb --test test_jit
    """
    with history.selected(recipe, host) as (past, chosen):
        matrices = [against_hosts(past, runs, test=test, any_content=any_content) for runs in chosen]
    if output_format == "json":
        terminal.print_json({"recipes": [matrix.to_json() for matrix in matrices]})
        return
    for matrix in matrices:
        if matrix is not matrices[0]:
            say()
        _print_matrix(matrix, limit)
        if test and not matrix.tests:
            say(f"\nno test that matches {test} has failed")


def _print_matrix(matrix: HostMatrix, limit: int) -> None:
    runs = sum(len(host.indexes) for host in matrix.hosts)
    say((matrix.recipe, "bold"), f": {counted(runs, 'run')} on {counted(len(matrix.hosts), 'host')}")
    if matrix.other_runs:
        say((f"left out: {counted(matrix.other_runs, 'run')} of another content; --any-content takes all", "dim"))
    rows = {"build": matrix.build} | {f"#{n}": row for n, row in enumerate(matrix.tests[: limit or None], 1)}
    table: list[list[terminal.StyledText]] = [[(name, "dim") for name in ("host", "runs", *rows, "platform")]]
    for number, host in enumerate(matrix.hosts):
        cells = (_CELLS[row.cells[number]] for row in rows.values())
        table.append([host.label, str(len(host.indexes)), *cells, (host.latest.facts.platform(), "dim")])
    say()
    terminal.print_table(table, 2)
    for label, row in rows.items():
        if row.tests or {"fails", "varies"} & set(row.cells):
            _print_row(label, row)
    if limit and len(matrix.tests) > limit:
        say((f"\nand {counted(len(matrix.tests) - limit, 'more group')}; --limit 0 prints all", "dim"))


def _print_row(label: str, row: MatrixRow) -> None:
    say()
    say((f"{label}, {counted(len(row.tests), 'test')}" if row.tests else label, "bold"), f": {row.conclusion}")
    for found in row.separators:
        odds = "any split of these hosts would fit" if found.chance >= 1 else f"1 in {1 / found.chance:,.0f} by chance"
        say(f"  {found.sentence} ", (f"({found.evidence} evidence: {odds})", "dim"))
    if row.headline:
        say("  latest: " if not row.tests else "  first test: ", (row.headline, "red"))
    for test in row.tests[:_MOST_TESTS]:
        say(f"    {test}")
    if len(row.tests) > _MOST_TESTS:
        say((f"    and {len(row.tests) - _MOST_TESTS:,} more", "dim"))
