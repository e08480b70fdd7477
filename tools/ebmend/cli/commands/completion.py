"""`ebmend completion`"""

import click
from click.shell_completion import get_completion_class

from ebmend.cli import options, terminal


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@options.output_format()
@click.pass_context
def command(ctx: click.Context, shell: str, output_format: str) -> None:
    """Print a script that completes ebmend's commands, options and rule names.

    \b
    Example, for ~/.bashrc:
      eval "$(ebmend completion bash)"
    """
    completer = get_completion_class(shell)
    assert completer
    script = completer(ctx.find_root().command, {}, "ebmend", "_EBMEND_COMPLETE").source()
    if output_format == "json":
        terminal.print_json({"script": script})
    else:
        terminal.say(script)
