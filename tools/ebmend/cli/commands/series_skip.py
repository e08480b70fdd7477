"""`ebmend series skip`"""

from pathlib import Path

import click

from ebmend.cli import options
from ebmend.cli.render import series_output
from ebmend.config import Settings
from ebmend.series.editing.opened import open_checkout
from ebmend.series.editing.replay import skip


@click.command("skip")
@series_output.folder
@options.with_settings()
@options.output_format()
def command(folder: Path, settings: Settings, output_format: str) -> int:
    """Drop the patch that is in conflict, with all changes that are not committed, and apply the patches after it.

    \b
    Example:
      ebmend series skip work
    """
    checkout = open_checkout(folder, settings)
    return series_output.report_replay(checkout.repository.folder, skip(checkout), output_format)
