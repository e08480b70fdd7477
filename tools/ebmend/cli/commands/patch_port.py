"""`ebmend patch port`"""

from collections.abc import Sequence
from pathlib import Path

import click

from ebmend.cli import options, terminal
from ebmend.cli.next_command import suggest_again
from ebmend.cli.render.ported import print_ported, print_tally
from ebmend.config import Settings
from ebmend.port.model import Versions
from ebmend.workflows.port_patches import PortPatchesRequest, run

_SOURCE = click.Path(exists=True, path_type=Path)


@click.command("port")
@click.argument("patches", nargs=-1, required=True, metavar="PATCH...", type=click.Path(path_type=Path))
@click.option("--old-source", required=True, type=_SOURCE, metavar="ARCHIVE|DIR", help="What the patches apply to.")
@click.option("--new-source", required=True, type=_SOURCE, metavar="ARCHIVE|DIR", help="What to port them to.")
@click.option(
    "-o", "--output", type=click.Path(file_okay=False, path_type=Path), metavar="DIR", help="Where patches go."
)
@click.option("--old-version", default="", metavar="VERSION", help="The old version, to flag patches that name it.")
@click.option("--new-version", default="", metavar="VERSION", help="The new version, to name the patches that change.")
@options.level
@click.option("--subdir", "subfolder", default="", metavar="DIR", help="Apply them in this folder of the sources.")
@click.option("--dry-run", is_flag=True, help="Give the verdicts, and write nothing.")
@options.output_format()
@options.with_settings(without=("arch", "prefix", "sourcepath", "robot_paths"))
def command(
    patches: Sequence[Path],
    old_source: Path,
    new_source: Path,
    output: Path | None,
    old_version: str,
    new_version: str,
    level: int | None,
    subfolder: str,
    dry_run: bool,
    output_format: str,
    settings: Settings,
) -> int:
    """Carry patches, in order, to a new version of the sources.

    Each is kept, refreshed, merged, upstream, obsolete or in conflict. A review note says where that is a guess.

    \b
    Example:
      ebmend patch port *.patch --old-source demo-1.0.tar.gz --new-source demo-2.0.tar.gz --output ported
    """
    if output is None and not dry_run:
        raise click.UsageError("give --output DIR, or --dry-run")
    versions, folder = Versions(old_version, new_version), None if dry_run else output
    request = PortPatchesRequest(patches, old_source, new_source, versions, level, subfolder, folder, settings)
    with terminal.progress() as progress:
        ported = run(request, progress)
    if output_format == "json":
        terminal.print_json({"patches": [result.to_json(path) for result, path in ported]})
    else:
        for result, path in ported:
            print_ported(result, path, "" if result.level is None else f"(level {result.level})", evidence=True)
        print_tally([result for result, _ in ported])
        if dry_run and output:
            suggest_again()
    return int(any(result.verdict == "conflict" for result, _ in ported))
