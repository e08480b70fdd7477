"""`ebmend history flaky`"""

from collections.abc import Sequence

import click

from ebmend.cli import options, terminal
from ebmend.cli.commands import history
from ebmend.cli.terminal import indented, say
from ebmend.history.flaky import STREAK, FlakinessReport, RunCounts, UnreliableTest, find_flaky
from ebmend.wording import counted

_TRACE_LINES = 8


@click.command("flaky")
@history.recipe
@history.host
@click.option(
    "--clear-after",
    type=options.AtLeast(1),
    default=STREAK,
    metavar="N",
    help=f"Passes in a row after which a test is no longer flaky, or failures until it is broken. [{STREAK}]",
)
@click.option("-n", "--limit", type=options.AtLeast(0), default=20, metavar="N", help="Tests to print; 0 for all. [20]")
@click.option("--issues", is_flag=True, help="Show what it would take to have one issue in --repo for each flaky test.")
@options.required_repo
@click.option("--yes", is_flag=True, help="Open, update and close those issues; --limit new ones at most.")
@options.output_format()
def command(
    recipe: str | None,
    host: str | None,
    clear_after: int,
    limit: int,
    issues: bool,
    repo: str | None,
    yes: bool,
    output_format: str,
) -> None:
    """List tests that both passed and failed with the same recipe and patches, on the same host.

    RECIPE is a name, the start of one, or a glob.

    \b
    Examples:
      ebmend history flaky PyTorch-2.6
      ebmend history flaky --issues --repo our-site/easyconfigs --yes
    """
    if issues and not repo:
        raise click.UsageError("--issues needs --repo OWNER/NAME, the repository to file them in")
    if issues and host:
        raise click.UsageError("--issues cannot go with --host: a test that cleared there may be flaky elsewhere")
    if not issues and (repo or yes):
        raise click.UsageError("--repo and --yes go with --issues")
    found = FlakinessReport([], [], [])
    with history.selected(recipe, host) as (past, chosen):
        for runs in chosen:
            for every, more in zip(found, find_flaky(past, runs, clear_after), strict=True):
                every += more
    total = sum(map(len, chosen))
    filed = {}
    if repo:
        from ebmend.cli.history_issues import keep_issues

        filed = keep_issues(found, repo, confirmed=yes, limit=limit, as_text=output_format == "text")
    if output_format == "json":
        lists = {name: [suspect.to_json() for suspect in suspects] for name, suspects in found._asdict().items()}
        terminal.print_json({"runs": total, **lists, **filed})
    if output_format == "json" or issues:
        return
    summary = f"{counted(len(found.flaky), 'flaky test')} in {counted(total, 'run')}"
    say((summary, "warn" if found.flaky else "good"), f"; {len(found.broken):,} broken, {len(found.cleared):,} cleared")
    for suspect in found.flaky[: limit or None]:
        _print_flaky(suspect)
    _print_rest(found.flaky, limit)
    if found.broken:
        say()
        say(("Broken, not flaky:", "bold"))
        rows = [(s.test, f"{_tally(s.runs)} on {_hosts(s)}", (s.recipe, "dim")) for s in found.broken[: limit or None]]
        terminal.print_table(rows, 2)
        _print_rest(found.broken, limit)


def _tally(count: RunCounts) -> str:
    labels = ("passed", "failed", "passed only on a rerun")
    return ", ".join(f"{label} in {counted(n, 'run')}" for n, label in zip(count, labels, strict=True) if n)


def _hosts(suspect: UnreliableTest) -> str:
    names = [on.host for on in suspect.platforms]
    return ", ".join(names) if len(names) <= 3 else counted(len(names), "host")


def _print_flaky(suspect: UnreliableTest) -> None:
    say()
    say((suspect.test, "bold"), (f"  {suspect.recipe}", "dim"))
    for on in suspect.platforms:
        say(f"  {on.host}", (f" ({on.platform})" if on.platform else "", "dim"), f": {_tally(on.runs)}")
    say(f"  last failure, {suspect.last_failed[:10]}: ", (suspect.headline or "no message", "red"))
    for line in suspect.trace.splitlines()[-_TRACE_LINES:]:
        say((f"    | {line}", "dim"))
    for note in suspect.notes:
        say(indented(f"note: {note}", 2))
    if suspect.rerun:
        say(f"  rerun: {suspect.rerun}")


def _print_rest(suspects: Sequence[UnreliableTest], limit: int) -> None:
    if limit and len(suspects) > limit:
        say((f"and {len(suspects) - limit:,} more; --limit 0 prints all", "dim"))
