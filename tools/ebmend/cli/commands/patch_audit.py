"""`ebmend patch audit`"""

from collections import Counter
from pathlib import Path

import click

from ebmend.cli import options, terminal
from ebmend.cli.next_command import following, suggest_again, suggest_exactly
from ebmend.cli.render.after_report import build_command, suggest_after
from ebmend.cli.terminal import indented, say
from ebmend.collection.users import as_typed
from ebmend.config import Settings
from ebmend.report.files import load_report
from ebmend.workflows import audit

_STYLES: dict[audit.AuditVerdict, str] = {"needed": "good", "needless": "warn", "dead": "warn", "unknown": "dim"}


@click.command("audit")
@click.argument("recipe", type=click.Path(dir_okay=False))
@click.option(
    "--report",
    "report_dir",
    type=click.Path(path_type=Path),
    metavar="REPORT_DIR",
    help="Take each test patch out of this report's kept build, and run the tests that it touches.",
)
@click.option("--repeat", type=options.AtLeast(1), default=3, metavar="N", help="With --report: runs of each test. [3]")
@options.source
@options.with_settings()
@options.output_format()
def command(
    recipe: str, report_dir: Path | None, repeat: int, source: Path | None, settings: Settings, output_format: str
) -> None:
    """Say which patches a recipe can lose, such as a skip for a test that has moved.

    \b
    Examples:
      ebmend patch audit PyTorch-2.6.0-foss-2024a.eb
      ebmend patch audit PyTorch-2.6.0-foss-2024a.eb --report report
    """
    with terminal.progress() as progress:
        result = audit.run(audit.AuditRequest(recipe, source, report_dir, repeat), settings, progress)
    if output_format == "json":
        terminal.print_json({"recipe": str(result.recipe), "patches": [patch.to_json() for patch in result.patches]})
        return
    for patch in result.patches:
        say((f"{patch.verdict:<10}", _STYLES[patch.verdict]), patch.name)
        if patch.verdict != "unknown" or report_dir:
            say(indented(patch.evidence, 10))
    counts = Counter(patch.verdict for patch in result.patches)
    say((", ".join(f"{counts[verdict]} {verdict}" for verdict in _STYLES if counts[verdict]) or "no patches", "bold"))
    _suggest_next(result, report_dir)


def _suggest_next(result: audit.AuditResult, report_dir: Path | None) -> None:
    recipe = as_typed(result.recipe)
    spare = [patch for patch in result.patches if patch.verdict in ("dead", "needless")]
    if any(patch.verdict == "needless" for patch in spare):
        say(("a needless patch may be for another CPU or GPU, so read its description before you remove it", "dim"))
    needs_build = not report_dir and any(patch.verdict == "unknown" for patch in result.patches)
    if needs_build:
        remedy = "" if result.kept_report else ": build with --keep-build, and give its folder with --report"
        say((f"only a kept build can tell more{remedy}", "dim"))
    if spare:
        commands = [following("patch", "remove", Path(patch.name), recipe) for patch in spare]
        if report_dir:  # a plain build would compile everything again
            commands.append(build_command(load_report(report_dir), [result.recipe], resume=True))
        suggest_exactly(*commands)
    elif report_dir:
        suggest_after(load_report(report_dir), may_audit=False)
    elif needs_build and result.kept_report:
        suggest_again("--report", str(as_typed(result.kept_report)))
