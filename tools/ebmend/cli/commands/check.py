"""`ebmend check`"""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

import click

from ebmend.cli import options, targets, terminal
from ebmend.cli.render.findings import PRINTERS
from ebmend.config import Settings
from ebmend.lint.result import EXIT_CODES, CheckResult
from ebmend.lint.selection import RuleSelection
from ebmend.series.scope import CheckScope
from ebmend.workflows import check


@click.command("check")
@click.argument("recipes", nargs=-1, metavar="RECIPE|DIR...", type=click.Path())
@options.source
@click.option("--strict", is_flag=True, help="Fail on fuzz and warnings too.")
@click.option("--all-sources", is_flag=True, help="Also download and check the sources that no patch needs.")
@click.option("--no-post-install", is_flag=True, help="Leave out postinstallpatches, which cannot be tried.")
@click.option("--fix", is_flag=True, help="Add the Python and R packages, Rust and crates that the recipe lacks.")
@options.as_of
@click.option("-v", "--verbose", is_flag=True, help="List the patches that apply too.")
@targets.changed
@options.from_pr
@options.repo
@click.option("--comment", is_flag=True, help="Keep the verdicts on the pull request, as one comment.")
@click.option("--dry-run", is_flag=True, help="Print that comment, or the diff of --fix, and change nothing.")
@targets.with_selection
@options.jobs
@options.with_settings()
@options.output_format(*PRINTERS)
def command(
    recipes: Sequence[str],
    source: Path | None,
    strict: bool,
    all_sources: bool,
    no_post_install: bool,
    fix: bool,
    as_of: date | None,
    verbose: bool,
    changed: str | None,
    from_pr: Sequence[str],
    repo: str,
    comment: bool,
    dry_run: bool,
    selection: RuleSelection,
    jobs: int,
    settings: Settings,
    output_format: str,
) -> int:
    """Try every patch of a recipe on its sources, as eb would, without building anything.

    It also lints the recipe, and looks for Python and R packages that the sources need and the recipe lacks, a sed
    that fails, a missing build file, and an option that configure does not know.

    \b
    Examples:
      ebmend check PyTorch-2.6.0-foss-2024a.eb
      ebmend check PyTorch-2.6.0-foss-2024a.eb --source ~/pytorch-v2.7.0.tar.gz
      ebmend check --from-pr 15073 --comment
    """
    if not recipes and not changed and not from_pr:
        raise click.UsageError("name recipes or folders, or use --changed or --from-pr")
    if (comment and not from_pr) or (dry_run and not (comment or fix)):
        raise click.UsageError("--comment needs --from-pr" if comment else "--dry-run goes with --comment or --fix")
    if as_of and not fix:
        raise click.UsageError("--as-of goes with --fix")
    if fix and from_pr:
        raise click.UsageError("--fix would edit a copy in the cache; check the pull request out, and run it there")
    pulls = targets.staged(from_pr, repo, changed, settings)
    if pulls and comment and not dry_run:
        _ = pulls.github.user  # a bad token should not show only after the sources are downloaded

    def show(result: CheckResult, left: int) -> None:
        if output_format == "text":
            from ebmend.cli.render.checks import print_result

            print_result(result, verbose, gap=left > 0)

    scope = CheckScope(source, all_sources, post_install=not no_post_install)
    request = check.CheckRequest(recipes, changed, pulls, scope, selection, strict, comment, dry_run, jobs, fix, as_of)
    with terminal.progress() as progress:
        checked = check.run(request, settings, progress, show)
    from ebmend.cli.render.checks import print_outcome  # only now, so that the archive is opened sooner

    print_outcome(request, checked, settings, output_format)
    return EXIT_CODES[checked.verdict]
