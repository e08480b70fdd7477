"""`ebmend build`"""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from ebmend.builds.session import BuildRequest
from ebmend.cli import options, terminal
from ebmend.cli.boundary import INTERRUPTED
from ebmend.cli.render import verdicts
from ebmend.cli.render.reports import print_report
from ebmend.config import Settings, seconds_in
from ebmend.eb.info import load_eb_info
from ebmend.errors import EbmendError
from ebmend.lint.check import CheckResult
from ebmend.masking import Masker
from ebmend.recipe.search import find_recipes
from ebmend.report.building import build_and_report
from ebmend.report.saved import Report
from ebmend.wording import closest


class WithEbOptions(click.Command):
    """Keeps what follows `--` apart from the recipes."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        cut = args.index("--") if "--" in args else len(args)
        try:
            rest = super().parse_args(ctx, args[:cut])
        except click.NoSuchOption as error:
            name, own = error.option_name, [flag for parameter in self.params for flag in parameter.opts]
            guess = f"did you mean {close}? " if (close := closest(name, own, cutoff=85)) else ""
            raise EbmendError(f"no such option '{name}'", f"{guess}eb's options go last, as in `-- {name}`") from error
        ctx.params["eb_options"] = args[cut + 1 :]
        return rest


def _seconds(ctx: click.Context, parameter: click.Parameter, text: str) -> float:
    if (seconds := seconds_in(text)) is None:
        raise click.BadParameter("write it as 90s, 30m, 1h30m or 2d")
    return seconds


def _limit(ctx: click.Context, parameter: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    if not 1 <= (seconds := _seconds(ctx, parameter, text)) < 1e9:
        raise click.BadParameter("write a time above 0, as 90m or 12h")
    return round(seconds)


@click.command("build", cls=WithEbOptions)
@click.argument("recipes", nargs=-1, metavar="[RECIPE...] [-- EB_OPTION...]", type=click.Path())
@options.from_pr
@click.option(
    "--include-easyblocks-from-pr",
    "easyblocks_from_pr",
    multiple=True,
    metavar="N,...",
    help="Use the easyblocks that these pull requests change. A number is one of easybuild-easyblocks.",
)
@options.repo
@click.option("--upload-test-report", is_flag=True, help="Put the report in a gist, and comment on the pull requests.")
@options.public_gist
@click.option("--dry-run", is_flag=True, help="With --upload-test-report: build, then print what would be sent.")
@click.option("--runner", type=click.Choice(["local", "slurm"]), default="local", help="Where eb runs. [local]")
@click.option("--cores", type=options.AtLeast(1), metavar="N", help="On Slurm: the cores of each job.")
@click.option("--time-limit", callback=_limit, metavar="TIME", help="On Slurm: the limit of each job, as 90m or 12h.")
@click.option("--sbatch-arg", multiple=True, metavar="ARG", help="On Slurm: one argument for sbatch. Repeat for more.")
@click.option("--detach", is_flag=True, help="On Slurm: submit and return. `ebmend report collect` gets the report.")
@click.option(
    "--report-dir",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Where the report and the logs go. [a new folder under EBMEND_DATA_DIR]",
)
@click.option(
    "--stall-after",
    default="30m",
    callback=_seconds,
    metavar="TIME",
    help="Warn when a build prints nothing for this long; 0 never. [30m]",
)
# The bot's jobs get their pull requests as a file, so that they need no token.
@click.option("--fetched", type=click.Path(readable=False, path_type=Path), hidden=True)
@options.with_settings(without=("arch",))
@options.output_format()
def command(
    recipes: Sequence[str],
    eb_options: Sequence[str],
    from_pr: Sequence[str],
    easyblocks_from_pr: Sequence[str],
    repo: str,
    upload_test_report: bool,
    public_gist: bool,
    dry_run: bool,
    runner: str,
    cores: int | None,
    time_limit: int | None,
    sbatch_arg: Sequence[str],
    detach: bool,
    report_dir: Path | None,
    stall_after: float,
    fetched: Path | None,
    settings: Settings,
    output_format: str,
) -> int:
    """Install recipes with the real eb, and write a test report.

    Patches are tried first and problems shown, but eb has the last word. Options after -- go to eb.

    \b
    Examples:
      ebmend build --from-pr 15073 --upload-test-report -- --robot
      ebmend build PyTorch-2.6.0-foss-2024a.eb --report-dir report -- --robot --parallel 16
    """
    if not recipes and not from_pr:
        raise click.UsageError("name recipes, or use --from-pr")
    if public_gist and not upload_test_report:
        raise click.UsageError("--public-gist needs --upload-test-report")
    if dry_run and not upload_test_report:
        raise click.UsageError("--dry-run needs --upload-test-report, and still builds; eb's own is `-- --dry-run`")
    if runner == "slurm":
        from ebmend.cli import build_slurm

        resources = build_slurm.checked_resources(cores, time_limit, sbatch_arg)
    elif cores or time_limit or sbatch_arg or detach:
        raise click.UsageError("--cores, --time-limit, --sbatch-arg and --detach need --runner slurm")
    if detach and dry_run:
        raise click.UsageError("--dry-run cannot be detached; `ebmend report upload --dry-run` previews an upload")
    terminal.mask_with(Masker(os.environ).text)
    if upload_test_report:
        from ebmend.cli.commands import report_upload

        github = report_upload.before_build(to_comment=bool(from_pr or easyblocks_from_pr), dry_run=dry_run)
    eb_info = load_eb_info(settings)
    if from_pr or easyblocks_from_pr:
        from ebmend.cli.pulls import open_packed, open_pulls

        pulls = (fetched and open_packed(fetched, settings)) or open_pulls(from_pr, repo, settings, easyblocks_from_pr)
        settings, entries = pulls.settings, [item.to_json() for item in pulls.staged]
        request = BuildRequest(pulls.to_build(recipes, eb_info), eb_options, stall_after, entries, pulls.easyblocks())
    else:
        request = BuildRequest(find_recipes(recipes, eb_info.site), eb_options, stall_after)
    if runner == "slurm":
        finished = build_slurm.build_on_slurm(
            request,
            eb_info,
            settings,
            resources,
            folder=report_dir,
            detach=detach,
            upload_repo=repo if upload_test_report and not dry_run else None,
            public_gist=public_gist,
            output_format=output_format,
        )
        if not finished:
            return 0
        report, folder = finished
    else:
        with terminal.progress() as progress:
            report, folder = build_and_report(
                request,
                eb_info,
                settings,
                command=["ebmend", *sys.argv[1:]],
                folder=report_dir,
                progress=progress,
                on_checked=_print_problems,
            )
    if output_format == "json":
        terminal.print_json(report)
        terminal.say(f"report: {folder / 'report.md'}", error=True)
    else:
        print_report(report, folder)
    if upload_test_report:
        stopped, quiet = report["status"] == "interrupted", output_format == "json"
        report_upload.after_build(
            folder, github, repo=repo, public=public_gist, interrupted=stopped, dry_run=dry_run, quiet=quiet
        )
    return exit_code(report)


def exit_code(report: Report) -> int:
    return {"failed": 1, "interrupted": INTERRUPTED}.get(report["status"], 0)


def _print_problems(checked: CheckResult) -> None:
    patches = checked.series.patches
    if patches:
        terminal.say((checked.path.name, "bold"), ": ", verdicts.summary(patches), error=True)
    verdicts.print_results(
        [patch for patch in patches if not patch.applied or patch.warnings], everything=False, error=True
    )
    verdicts.print_findings(checked.findings, error=True)
