"""`ebmend report show`"""

import os
from pathlib import Path

import click

from ebmend.cli import options, terminal
from ebmend.cli.next_command import suggest_again
from ebmend.cli.render.after_report import suggest_after
from ebmend.cli.render.reports import print_report
from ebmend.config import Settings
from ebmend.errors import EbmendError
from ebmend.history.database import history_file
from ebmend.masking import Masker
from ebmend.report.files import SavedReport
from ebmend.workflows import rerender


@click.command("show")
@click.argument("report_dir", type=click.Path(path_type=Path))
@click.option("--dry-run", is_flag=True, help="Print how report.md would change, and write nothing.")
@options.output_format("markdown")
def command(report_dir: Path, dry_run: bool, output_format: str) -> int:
    """Triage the saved logs of a report again, print it, and rewrite report.json, report.md and report.html.

    Nothing is built. The exit code is 1 if the report is of a failed or interrupted build.

    \b
    Example:
      ebmend report show report
    """
    masker = Masker(os.environ)
    terminal.mask_with(masker.text)
    with terminal.progress() as progress:
        rendered = rerender.run(report_dir, history_file(Settings.load().data_dir), masker, progress)
        # A file under another name is a copy, and the report.json beside it may be another build's.
        if not dry_run and (report_dir.is_dir() or report_dir.name == "report.json"):
            try:
                rendered.save()
            except EbmendError as error:
                progress.warning(f"the report's files stay as they were: {error}")
    if output_format == "json":
        terminal.print_json(rendered.report.to_json())
    elif output_format == "markdown":
        terminal.say(rendered.files["report.md"].removesuffix("\n"))
    elif dry_run:
        terminal.print_diff(diff := rendered.diff())
        if diff:
            suggest_again(error=True)
    else:
        print_report(rendered.report, rendered.folder)
        suggest_after(SavedReport(rendered.report, rendered.folder))
    return int(rendered.report.status in ("failed", "interrupted"))
