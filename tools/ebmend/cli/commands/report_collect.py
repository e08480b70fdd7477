"""`ebmend report collect`"""

import os
from pathlib import Path

import click

from ebmend.cli import options, terminal
from ebmend.cli.commands import report_upload
from ebmend.cli.render.after_report import suggest_after
from ebmend.cli.render.reports import print_report
from ebmend.masking import Masker
from ebmend.report.files import SavedReport
from ebmend.workflows.cluster.gather import collect
from ebmend.workflows.cluster.plan import load_plan


@click.command("collect")
@click.argument("report_dir", type=click.Path(file_okay=False, path_type=Path))
@click.option("--wait", is_flag=True, help="Wait for jobs that have not ended. Ctrl-C leaves them running.")
@click.option("--cancel", is_flag=True, help="Cancel jobs that have not ended, and report what there is.")
@options.output_format()
def command(report_dir: Path, wait: bool, cancel: bool, output_format: str) -> int:
    """Gather the jobs of `ebmend build --runner slurm` into one report, and upload it if the build asked for that.

    It is safe to repeat. The exit code is that of the build, or 2 while jobs have not ended.

    \b
    Example:
      ebmend report collect report --wait
    """
    terminal.make_output_optional()
    terminal.mask_with(Masker(os.environ).text)
    folder, quiet = report_dir.absolute(), output_format == "json"
    plan = load_plan(folder)
    with terminal.progress() as progress:
        report = collect(folder, plan, progress, wait=wait, cancel=cancel)
    if quiet:
        terminal.print_json(report.to_json())
    else:
        print_report(report, folder)
    if plan.upload_repo:
        stopped = report.status == "interrupted"
        report_upload.after_build(
            folder,
            None,
            repo=plan.upload_repo,
            public=plan.public_gist,
            interrupted=stopped,
            dry_run=False,
            quiet=quiet,
        )
    if not quiet:
        suggest_after(SavedReport(report, folder))
    return report.exit_code
