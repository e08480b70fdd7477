"""`ebmend bot job`"""

import os
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from ebmend.bot.handover import unpack
from ebmend.builds.session import Request
from ebmend.cli import build, options, terminal
from ebmend.cli.pulls import Pulls, open_pulls
from ebmend.cli.reports import print_report
from ebmend.config import Settings
from ebmend.eb.facts import load_facts
from ebmend.errors import EbmendError
from ebmend.github.client import GitHub
from ebmend.github.token import api_url
from ebmend.report.building import build_and_report
from ebmend.report.redact import Redactor


@click.command("job", cls=build.WithEbOptions)
@click.argument("recipes", nargs=-1, metavar="[RECIPE...] [-- EB_OPTION...]")
@options.from_pr
@click.option("--include-easyblocks-from-pr", "easyblocks", multiple=True, metavar="N,...", help="As for `build`.")
@options.repo
@click.option(
    "--fetched",
    required=True,
    type=click.Path(readable=False, path_type=Path),
    metavar="FILE",
    help="The pull requests, as the bot has packed them. If it cannot be read, they are fetched.",
)
@click.option(
    "--report-dir",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Where the report and the logs go.",
)
@options.with_settings(without=("arch",))
@options.output_format()
def command(
    recipes: Sequence[str],
    eb_options: Sequence[str],
    from_pr: Sequence[str],
    easyblocks: Sequence[str],
    repo: str,
    fetched: Path,
    report_dir: Path,
    settings: Settings,
    output_format: str,
) -> int:
    """Do what `ebmend build --from-pr` does, from files that the bot has fetched. The bot's jobs run this.

    \b
    Example:
      ebmend bot job --from-pr 15073 --fetched pulls.tar.gz --report-dir report -- --robot
    """
    if not from_pr:
        raise click.UsageError("name the pull request with --from-pr")
    terminal.mask_with(Redactor(os.environ).text)
    facts = load_facts(settings)
    with tempfile.TemporaryDirectory(prefix="ebmend-pulls-", ignore_cleanup_errors=True) as scratch:
        try:
            staged, roots = unpack(fetched, Path(os.path.realpath(scratch)))
            pulls = Pulls(GitHub(api_url()), staged, replace(settings, staged=tuple(roots)))
        except EbmendError as error:
            terminal.say(f"{error}; fetching from GitHub instead", error=True)
            pulls = open_pulls(from_pr, repo, settings, easyblocks)
        request = Request(
            pulls.to_build(recipes, facts),
            eb_options,
            pull_requests=[item.to_json() for item in pulls.staged],
            easyblocks=pulls.easyblocks(),
        )
        with terminal.progress() as progress:
            report, folder = build_and_report(
                request, facts, pulls.settings, command=["ebmend", *sys.argv[1:]], folder=report_dir, progress=progress
            )
    if output_format == "json":
        terminal.print_json(report)
    else:
        print_report(report, folder)
    return build.exit_code(report)
