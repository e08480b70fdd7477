"""`ebmend bot init`"""

from importlib import resources
from pathlib import Path

import click

from ebmend import fs
from ebmend.cli import options, terminal
from ebmend.cli.next_command import suggest
from ebmend.errors import EbmendError, describe


@click.command("init")
@click.argument("file", type=click.Path(path_type=Path))
@options.output_format()
def command(file: Path, output_format: str) -> None:
    """Write a commented configuration for the bot. An existing file is never replaced.

    \b
    Example:
      ebmend bot init bot.toml
    """
    example = resources.files("ebmend.bot").joinpath("example.toml").read_bytes()
    if file.is_symlink() or file.exists():
        raise EbmendError(f"{file} exists already", "edit it, or name another file")
    try:
        fs.write_atomic(file, example)
    except OSError as error:
        raise EbmendError(f"cannot write {describe(error)}", "check the permissions and the free space") from error
    if output_format == "json":
        terminal.print_json({"path": str(file)})
    else:
        terminal.say(f"wrote {file}; set repo, allowed_users and a target in it")
        suggest("bot", "run", "--config", file, "--dry-run")
