"""`ebmend kept list`"""

import os
from collections.abc import Sequence

import click

from ebmend.cli import options, terminal
from ebmend.report.codec import to_json
from ebmend.wording import counted
from ebmend.workflows.kept_builds import ListedBuild, list_builds


@click.command("list")
@options.output_format()
def command(output_format: str) -> int:
    """List the kept builds, the oldest first, with the space that they take.

    \b
    Example:
      ebmend kept list
    """
    with terminal.progress() as progress:
        builds = list_builds(progress)
    if output_format == "json":
        terminal.print_json({"builds": to_json(builds)})
    elif builds:
        terminal.say(f"{print_builds(builds)}; `ebmend kept remove ID` deletes one")
    else:
        terminal.say("no build is kept")
    return 0


def print_builds(builds: Sequence[ListedBuild]) -> str:
    """Print them as a table, and return their number and size in words."""
    rows = [
        (build.id, build.recipe, build.host, build.created[:16].replace("T", " "), _size_of(build), build.report_dir)
        for build in builds
    ]
    head = [(title, "bold") for title in ("Id", "Recipe", "Host", "Kept (UTC)", "Size", "Report")]
    terminal.print_table([head, *rows])
    return f"{counted(len(builds), 'build')}, {_size(sum(build.size or 0 for build in builds))}"


def _size_of(build: ListedBuild) -> str:
    if build.size is None:
        return "gone" if build.host == os.uname().nodename else "not here"
    return _size(build.size)


def _size(size: int) -> str:
    unit, name = next((pair for pair in ((1 << 30, "GiB"), (1 << 20, "MiB")) if size >= pair[0]), (1 << 10, "KiB"))
    return f"{size / unit:.1f} {name}"
