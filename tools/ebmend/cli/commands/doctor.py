"""`ebmend doctor`"""

import click

from ebmend.cli import options, terminal
from ebmend.cli.terminal import say
from ebmend.config import Settings
from ebmend.doctor import examine

_STYLES = {"ok": "good", "note": "warn", "error": "bad"}


@click.command("doctor")
@click.option("--github", "ask_github", is_flag=True, help="Also try the token on GitHub.")
@options.with_settings(without=("arch",))
@options.output_format()
def command(ask_github: bool, settings: Settings, output_format: str) -> int:
    """Say what was found on this machine, and how to get what was not. Nothing is installed.

    A note is about what only some commands need. An error would stop a check or a build, and makes the exit code 1.

    \b
    Example:
      ebmend doctor --github
    """
    items = []
    with terminal.progress() as progress:
        for item in examine(settings, ask_github=ask_github, progress=progress):
            items.append(item)
            if output_format == "text":
                say((f"{item.state:<7}", _STYLES[item.state]), (f"{item.name:<10}", "bold"), item.found)
                if item.hint:
                    say((terminal.indented(f"hint: {item.hint}", 17), "dim"))
    if output_format == "json":
        terminal.print_json({"items": [item._asdict() for item in items]})
    return int(any(item.state == "error" for item in items))
