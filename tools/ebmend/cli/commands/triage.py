"""`ebmend triage`"""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

import click

from ebmend.cli import options, terminal
from ebmend.cli.next_command import suggest
from ebmend.cli.render import causes
from ebmend.cli.terminal import say
from ebmend.errors import EbmendError
from ebmend.report.model import Cause
from ebmend.triage.knowledge import Knowledge, site_files
from ebmend.triage.run import triage
from ebmend.triage.streams import STDIN
from ebmend.workflows.triage import recipe_of_log, run

_PATH = click.Path(path_type=Path, allow_dash=True)
_MENDABLE = ("compile", "link", "configure", "import", "test", "crash", "out-of-memory", "sanity-check")


@click.command("triage")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...", type=_PATH)
@click.option("--base", multiple=True, metavar="PATH", type=_PATH, help="Compare with this earlier run.")
@click.option("--knowledge", multiple=True, metavar="FILE", type=_PATH, help="Also use the signatures in this file.")
@click.option("--robot-paths", metavar="DIRS", help="As for eb: where to look for what provides something missing.")
@options.output_format()
def command(
    paths: Sequence[Path], base: Sequence[Path], knowledge: Sequence[Path], robot_paths: str | None, output_format: str
) -> int:
    """Say why a build or a test run failed.

    It reads logs, JUnit files, folders of them and report folders, also compressed. A dash is standard input.

    \b
    Examples:
      ebmend triage slurm-884213.out
      ebmend triage new/test-reports --base old/test-reports
    """
    if STDIN in paths and STDIN in base:
        raise click.UsageError("standard input cannot be both the run and its --base; save one of them to a file")
    known = Knowledge(site_files(knowledge))
    with terminal.progress() as progress:
        result = run(paths, known, robot_paths, progress)
        earlier = triage(base, known, progress=progress) if base else None
    comparison = result.against(earlier) if earlier else None
    warnings = list(result.warnings)
    if earlier and not earlier.totals.tests:
        warnings.append(f"the base, {os.fspath(base[0])}, has no test results, so every failure counts as new")
    if output_format == "json":
        terminal.print_json(
            result.to_json() | {"warnings": warnings, "comparison": comparison and comparison.to_json()}
        )
        return int(bool(result.causes))

    causes.print_causes(result.causes)
    if not result.causes:
        say(("no failure", "good"))
    if result.causes and (result.totals.tests or comparison or warnings):
        say()
    causes.print_tests("flaky: failed, then passed", result.flaky_tests, "warn")
    causes.print_tests("suites that did not run to their end", result.dead_suites, "warn")
    if comparison:
        causes.print_comparison(comparison)
    for warning in warnings:
        say(("warning: ", "warn"), warning)
    if result.totals.tests or comparison:
        say((causes.totals_text(result.totals, comparison.deltas if comparison else None), "bold"))
    if result.causes and len(paths) == 1:
        _suggest_next(paths[0], result.causes[0], robot_paths)
    return int(bool(result.causes))


def _suggest_next(path: Path, cause: Cause, robot_paths: str | None) -> None:
    """Every command that could follow needs the recipe, so there is none after a log that does not name it."""
    if os.path.isfile(path / "report.json") or path.name == "report.json":
        _suggest_for_report(path)
    elif recipe := recipe_of_log(path, robot_paths):
        if cause.kind in ("patch", "checksum"):
            suggest("check", recipe)
        elif cause.kind in _MENDABLE:
            say(("`ebmend mend` needs a report; this builds again, and writes one", "dim"))
            suggest("build", recipe)


def _suggest_for_report(path: Path) -> None:
    from ebmend.cli.render.after_report import suggest_after
    from ebmend.report.files import load_report

    with contextlib.suppress(EbmendError):  # triage reads a report that the other commands refuse
        suggest_after(load_report(path))
