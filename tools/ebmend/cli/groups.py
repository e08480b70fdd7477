"""The tree of commands."""

import importlib
from collections.abc import Mapping
from typing import Any

import click

from ebmend import __version__
from ebmend.cli.overview import OVERVIEW, VERBS
from ebmend.errors import EbmendError


class LazyGroup(click.Group):
    """A group whose commands are imported only when they run. Each is `command` in a module of `cli.commands`."""

    def __init__(self, *args: Any, verbs: Mapping[str, tuple[str, str]], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.verbs = verbs

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.verbs)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.verbs:
            return None
        command: click.Command = importlib.import_module(f"ebmend.cli.commands.{self.verbs[cmd_name][0]}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in self.verbs and not args[0].startswith("-") and not ctx.resilient_parsing:
            from ebmend.wording import did_you_mean

            hint = did_you_mean(args[0], self.verbs) or f"see `{ctx.command_path} --help`"
            raise EbmendError(f"`{ctx.command_path}` has no command {args[0]}", hint)
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in self.verbs.items()])


class _Root(LazyGroup):
    def get_help(self, ctx: click.Context) -> str:
        return OVERVIEW


@click.group(cls=_Root, verbs=VERBS, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="ebmend", message="%(prog)s %(version)s")
def ebmend() -> None:
    """A recipe and patch manager for EasyBuild."""
