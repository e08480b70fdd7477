"""`ebmend history add`"""

import os
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

import click

from ebmend.cli import options, terminal
from ebmend.cli.commands.history import time_of
from ebmend.cli.next_command import suggest
from ebmend.config import Settings
from ebmend.errors import EbmendError, describe
from ebmend.history import store
from ebmend.history.database import history_file
from ebmend.history.model import FACTS, NUMBERS, HostFacts
from ebmend.history.recording import AddedRun, RunLabels, add_report, add_results, is_report
from ebmend.masking import Masker
from ebmend.report.codec import from_json
from ebmend.wording import counted


def _facts(ctx: click.Context, parameter: click.Parameter, pairs: Sequence[str]) -> HostFacts:
    facts: dict[str, str | int] = {}
    for pair in pairs:
        name, _, value = pair.partition("=")
        if name not in FACTS or not value:
            raise click.BadParameter(f"write NAME=VALUE, with one of {', '.join(FACTS)}")
        if name in NUMBERS and not (value.isdecimal() and len(value) < 10):
            raise click.BadParameter(f"{name} is a number")
        facts[name] = int(value) if name in NUMBERS else value
    return from_json(HostFacts, facts)


@click.command("add")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...", type=click.Path(path_type=Path))
@click.option("--recipe", metavar="RECIPE", help="The recipe of logs or JUnit files: a file or a name. [unknown]")
@click.option("--host", metavar="NAME", help="The host that they are from. [unknown]")
@click.option("--fact", "facts", multiple=True, callback=_facts, metavar="NAME=VALUE", help="A fact about that host.")
@click.option("--started", callback=time_of, metavar="TIME", help="When they ran. [when their last file was written]")
@click.option("--replace", is_flag=True, help="Record a known run anew, with what triage finds today.")
@options.output_format()
def command(
    paths: Sequence[Path],
    recipe: str | None,
    host: str | None,
    facts: HostFacts,
    started: datetime | None,
    replace: bool,
    output_format: str,
) -> int:
    """Record reports, logs, JUnit files or folders of them. Adding one twice changes nothing.

    A report names its own recipes and host. Any other PATH is one run, which the options describe.

    \b
    Examples:
      ebmend history add reports/*
      ebmend history add test-reports --recipe PyTorch-2.6.0-foss-2024a.eb --host gpu07 --fact gpu=A100
    """
    masker = Masker(os.environ)
    terminal.mask_with(masker.text)
    history, labels = history_file(Settings.load().data_dir), RunLabels(recipe, host, started, facts)
    with store.reading(history):  # a history that cannot be used is one error, not one for each path
        pass

    def add(path: Path) -> Iterator[AddedRun]:
        if is_report(path):
            if labels != RunLabels():
                terminal.say(f"{path} is a report, so the options that describe a run do not apply", error=True)
            with terminal.progress() as progress:
                progress.status(f"reading {path}")
                for added in add_report(history, path, masker, replace=replace):
                    progress.status(None)
                    yield added
        elif inner := sorted(path.glob("*/report.json")):
            for file in inner:
                yield from add(file.parent)
        else:
            with terminal.progress() as progress:
                progress.status(f"reading {path}")
                added = add_results(history, path, labels, masker, replace=replace)
            yield added
            if not (recipe and host):
                terminal.say(f"{path}: without --recipe and --host, unrelated runs may pass for flaky", error=True)

    runs, refused, has_new_tests = [], [], False
    for path in paths:
        try:
            for run, is_new in add(path):
                runs.append(run.to_json() | {"added": is_new})
                has_new_tests |= is_new and bool(run.totals.tests)
                if output_format == "text":
                    verb = ("added  ", "good") if is_new else ("known  ", "dim")
                    tests = counted(run.totals.tests, "test")
                    terminal.say(verb, f"{run.recipe} on {run.host}, {run.started}: {run.status}, {tests}")
        except (EbmendError, OSError) as error:
            message, hint = (describe(error), None) if isinstance(error, OSError) else (error.message, error.hint)
            terminal.print_error(message, hint)
            refused.append(masker.document({"path": str(path), "error": message}))
    if not runs and not refused:
        terminal.say("nothing was built in these reports, so there is nothing to record", error=True)
    if output_format == "json":
        terminal.print_json({"runs": runs, "refused": refused})
    elif has_new_tests:
        suggest("history", "flaky")
    return 2 if refused else 0
