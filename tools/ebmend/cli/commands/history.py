"""`ebmend history`, and what its commands share."""

import contextlib
import os
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

from ebmend.cli import terminal
from ebmend.cli.groups import LazyGroup
from ebmend.config import Settings
from ebmend.errors import EbmendError

if TYPE_CHECKING:
    from ebmend.history.store import History, StoredRun

_VERBS = {
    "add": ("history_add", "Record reports, logs or JUnit files."),
    "list": ("history_list", "List the recorded runs."),
    "flaky": ("history_flaky", "List tests that both pass and fail."),
    "hosts": ("history_hosts", "Show what fails on which host, and what sets those hosts apart."),
    "prune": ("history_prune", "Delete old runs."),
}

recipe = click.argument("recipe", required=False)
host = click.option("--host", metavar="GLOB", help="Only runs on these hosts.")


@click.group("history", cls=LazyGroup, verbs=_VERBS)
def command() -> None:
    """Keep results, and find what is flaky or depends on the host. `ebmend build` records by itself.

    \b
    Example:
      ebmend history flaky PyTorch-2.6
    """


def time_of(ctx: click.Context, parameter: click.Parameter, text: str | None) -> datetime | None:
    """Parse the value of an option that names a time."""
    try:
        return None if text is None else datetime.fromisoformat(text).astimezone(UTC)
    except (ValueError, OverflowError):
        raise click.BadParameter("write it as 2026-03-02 or 2026-03-02T09:15+01:00") from None


@contextlib.contextmanager
def selected(recipe: str | None, host: str | None) -> Iterator[tuple["History", list[list["StoredRun"]]]]:
    """The history, and the runs of each recipe that was asked for."""
    from ebmend.history import store
    from ebmend.history.database import history_file
    from ebmend.masking import Masker

    terminal.mask_with(Masker(os.environ).text)
    path = history_file(Settings.load().data_dir)
    with store.reading(path) as history:
        chosen = [runs for name in history.recipes(recipe) if (runs := history.runs(name, host))]
        if not chosen and (recipe or host):
            asked = " ".join(filter(None, (recipe and f"of {recipe}", host and f"on {host}")))
            raise EbmendError(f"{path} has no run {asked}", "`ebmend history list` shows what it has")
        if not chosen:
            terminal.say("the history is empty; `ebmend build` and `ebmend history add` fill it", error=True)
        yield history, chosen
