"""`ebmend series continue`"""

from pathlib import Path

import click

from ebmend.cli import options
from ebmend.cli.render import series_output
from ebmend.config import Settings
from ebmend.series.editing.opened import open_checkout
from ebmend.series.editing.replay import ReplayResult, resume, unresolved


@click.command("continue")
@series_output.folder
@options.with_settings()
@options.output_format()
def command(folder: Path, settings: Settings, output_format: str) -> int:
    """Commit the files as the patch that was in conflict, and apply the patches after it.

    \b
    Example:
      ebmend series continue work
    """
    checkout = open_checkout(folder, settings)
    left = unresolved(checkout)
    result = ReplayResult(checkout.state, [], []) if left else resume(checkout)
    return series_output.report_replay(checkout.repository.folder, result, output_format, left)
