"""Options that mean the same on every command."""

import functools
import re
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Any

import click

from ebmend.config import Settings, cpu_count, seconds_in

CommandFunction = Callable[..., Any]


def output_format(*more: str) -> Callable[[CommandFunction], CommandFunction]:
    """The option `--format`, with these choices besides text and JSON."""
    choices = click.Choice(["text", "json", *more])
    return click.option("--format", "output_format", type=choices, default="text", help="What to print. [text]")


class AtLeast(click.types.IntParamType):
    """Like `click.IntRange`, but in words, and with no formula in `--help`."""

    def __init__(self, least: int) -> None:
        self.least = least

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        if not re.fullmatch(r"\d{1,18}", str(value).strip(), re.ASCII) or int(value) < self.least:
            self.fail(f"{value} is not a whole number of {self.least} or more", param, ctx)
        return int(value)


source = click.option(
    "--source",
    type=click.Path(exists=True, path_type=Path),
    metavar="ARCHIVE|DIR",
    help="Use this in place of the first source, whatever its checksum.",
)
level = click.option("-p", "--level", type=AtLeast(0), metavar="LEVEL", help="Folders to strip. [guessed, as eb does]")
jobs = click.option(
    "-j", "--jobs", type=AtLeast(1), default=cpu_count, metavar="N", help="Processes to use. [one for each CPU]"
)
dry_run = click.option("--dry-run", is_flag=True, help="Print the changes as a diff, and write nothing.")


def _day(ctx: click.Context, parameter: click.Parameter, text: str | None) -> date | None:
    try:
        return None if text is None else date.fromisoformat(text)
    except ValueError:
        raise click.BadParameter("write a day as YYYY-MM-DD") from None


as_of = click.option(
    "--as-of", callback=_day, metavar="DATE", help="Take no release from pip's index that is later than this day."
)


def _owner_and_name(ctx: click.Context, parameter: click.Parameter, text: str | None) -> str | None:
    if text is not None and not re.fullmatch(r"[A-Za-z0-9][\w-]*/(?!\.\.?\Z)[\w.-]+", text, re.ASCII):
        raise click.BadParameter("write it as OWNER/NAME")
    return text


repo = click.option(
    "--repo",
    default="easybuilders/easybuild-easyconfigs",
    envvar="EBMEND_REPO",
    callback=_owner_and_name,
    metavar="OWNER/NAME",
    help="The repository on GitHub. [EBMEND_REPO, else easybuilders/easybuild-easyconfigs]",
)
required_repo = click.option(
    "--repo", callback=_owner_and_name, metavar="OWNER/NAME", help="The repository on GitHub. It has no default."
)
fork = click.option(
    "--fork", callback=_owner_and_name, metavar="OWNER/NAME", help="Where to push. [your fork, made if you have none]"
)

from_pr = click.option(
    "--from-pr",
    multiple=True,
    metavar="N,...",
    help="Take the recipes that these pull requests change, by number or URL. Named recipes replace that list.",
)
public_gist = click.option("--public-gist", is_flag=True, help="Make the gist public. [secret]")


def seconds_of(ctx: click.Context, parameter: click.Parameter, text: str) -> float:
    """Parse the value of an option that is a duration."""
    if (seconds := seconds_in(text)) is None:
        raise click.BadParameter("write it as 90s, 30m, 1h30m or 2d")
    return seconds


def _time_limit(ctx: click.Context, parameter: click.Parameter, text: str | None) -> int | None:
    """Parse the value of --time-limit."""
    if text is None:
        return None
    if not 1 <= (seconds := seconds_of(ctx, parameter, text)) < 1e9:
        raise click.BadParameter("write a time above 0, as 90m or 12h")
    return round(seconds)


def slurm(what: str) -> Callable[[CommandFunction], CommandFunction]:
    """Add --runner, whose help says where `what`, and the resources of a job."""
    flags = (
        click.option("--runner", type=click.Choice(["local", "slurm"]), default="local", help=f"Where {what}. [local]"),
        click.option("--cores", type=AtLeast(1), metavar="N", help="On Slurm: the cores of each job."),
        click.option(
            "--time-limit", callback=_time_limit, metavar="TIME", help="On Slurm: the limit of each job, as 90m or 12h."
        ),
        click.option(
            "--sbatch-arg", multiple=True, metavar="ARG", help="On Slurm: one argument for sbatch. Repeat for more."
        ),
    )

    def decorate(function: CommandFunction) -> CommandFunction:
        for flag in reversed(flags):
            function = flag(function)
        return function

    return decorate


_SETTINGS = {
    "offline": click.option(
        "--offline", is_flag=True, help="Download no source, patch or tool. Also EBMEND_OFFLINE=1."
    ),
    "arch": click.option(
        "--arch", metavar="ARCH", help="Read recipes as on x86_64, aarch64, ppc64le or riscv64. [this host's]"
    ),
    "prefix": click.option("--prefix", metavar="DIR", help="As for eb: where sources, builds and software go."),
    "sourcepath": click.option("--sourcepath", metavar="DIRS", help="As for eb: where sources are kept."),
    "robot_paths": click.option(
        "--robot-paths", metavar="DIRS", help="As for eb: where recipes and patches are looked for."
    ),
}


def with_settings(*, without: tuple[str, ...] = ()) -> Callable[[CommandFunction], CommandFunction]:
    """Add the flags that make up `Settings`, and hand the command that one value."""
    names = [name for name in _SETTINGS if name not in without]

    def decorate(function: CommandFunction) -> CommandFunction:
        @functools.wraps(function)
        def wrapper(**values: Any) -> Any:
            settings = Settings.load(**{name: values.pop(name) for name in names})
            return function(settings=settings, **values)

        for name in reversed(names):
            _SETTINGS[name](wrapper)
        return wrapper

    return decorate
