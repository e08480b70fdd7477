"""`ebmend build`"""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from ebmend.builds.run import ALREADY_INSTALLED
from ebmend.builds.shards import MOST_SHARDS
from ebmend.cli import options, terminal
from ebmend.cli.next_command import suggest, suggest_again_with_eb_option
from ebmend.cli.render import verdicts
from ebmend.cli.render.after_report import suggest_after
from ebmend.cli.render.reports import print_report
from ebmend.config import Settings
from ebmend.errors import EbmendError
from ebmend.lint.result import CheckResult
from ebmend.masking import Masker
from ebmend.report.files import SavedReport
from ebmend.report.model import BuildRequest
from ebmend.wording import closest
from ebmend.workflows import build

_NOT_INSTALLED = ("eb-dependencies", "eb-toolchain")
"""The signatures of the failures that `--robot` removes."""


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
@options.slurm("eb runs")
@click.option("--detach", is_flag=True, help="On Slurm: submit and return. `ebmend report collect` gets the report.")
@click.option(
    "--test-shards", type=options.AtLeast(1), metavar="N", help="On Slurm: spread PyTorch's tests over N jobs."
)
@click.option("--keep-build", is_flag=True, help="Keep the build for `retest` and --resume, also if it succeeds.")
@click.option(
    "--resume",
    type=click.Path(),
    metavar="REPORT_DIR",
    help="Go on in the kept build of this report, with today's patches.",
)
@click.option(
    "--tests", type=click.Choice(["affected", "all"]), help="With --resume: which test files run again. [affected]"
)
@click.option(
    "--report-dir",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Where the report and the logs go. [a new folder under EBMEND_DATA_DIR]",
)
@click.option(
    "--stall-after",
    default="30m",
    callback=options.seconds_of,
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
    test_shards: int | None,
    keep_build: bool,
    resume: str | None,
    tests: str | None,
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
    if runner != "slurm" and (cores or time_limit or sbatch_arg or detach):
        raise click.UsageError("--cores, --time-limit, --sbatch-arg and --detach need --runner slurm")
    if test_shards and (runner != "slurm" or test_shards > MOST_SHARDS):
        raise click.UsageError(f"--test-shards needs --runner slurm, and a number up to {MOST_SHARDS}")
    if tests and not resume:
        raise click.UsageError("--tests needs --resume")
    if detach and dry_run:
        raise click.UsageError("--dry-run cannot be detached; `ebmend report upload --dry-run` previews an upload")
    terminal.make_output_optional()
    terminal.mask_with(Masker(os.environ).text)
    if upload_test_report:
        from ebmend.cli.commands import report_upload
        from ebmend.workflows.pull_requests import PullRequestSelection

        github = report_upload.before_build(PullRequestSelection(from_pr, repo, easyblocks_from_pr), dry_run=dry_run)
    request = BuildRequest(
        recipes=tuple(recipes),
        eb_options=tuple(eb_options),
        from_pr=tuple(from_pr),
        easyblocks_from_pr=tuple(easyblocks_from_pr),
        repo=repo,
        offline=settings.offline,
        prefix=settings.prefix,
        sourcepath=settings.sourcepath,
        robot_paths=settings.robot_paths,
        stall_after=stall_after,
        runner=runner,
        cores=cores,
        time_limit=time_limit,
        sbatch_args=tuple(sbatch_arg),
        test_shards=test_shards,
        keep_build=keep_build,
        resume=resume,
        tests=tests or "affected",
    )
    output = build.BuildOutput(
        report_dir=report_dir,
        command=["ebmend", *sys.argv[1:]],
        detach=detach,
        upload_repo=repo if upload_test_report and not dry_run else None,
        public_gist=public_gist,
    )
    with terminal.progress() as progress:
        result = build.run(request, output, progress, _print_problems, packed=fetched)
    if isinstance(result, build.SubmittedJobs):
        _print_submitted(result, output_format)
        return 0
    report, folder = result
    if output_format == "json":
        terminal.print_json(report.to_json())
        terminal.say(f"report: {folder / 'report.md'}", error=True)
    else:
        print_report(report, folder)
    if upload_test_report:
        stopped, quiet = report.status == "interrupted", output_format == "json"
        report_upload.after_build(
            folder, github, repo=repo, public=public_gist, interrupted=stopped, dry_run=dry_run, quiet=quiet
        )
    if output_format == "text":
        _suggest_next(result, eb_options)
    return report.exit_code


def _suggest_next(saved: SavedReport, eb_options: Sequence[str]) -> None:
    """If eb did not start on the recipes for want of an option, that is the same command with the option."""
    unstarted = [record for record in saved.report.builds if record.failed_step in (None, "prepare")]
    lacks_dependency = any(cause.signature in _NOT_INSTALLED for record in unstarted for cause in record.causes)
    if lacks_dependency and not any(option.partition("=")[0] in ("--robot", "-r") for option in eb_options):
        suggest_again_with_eb_option("--robot")
    elif all(ALREADY_INSTALLED in record.notes for record in saved.report.builds):
        suggest_again_with_eb_option("--rebuild")
    else:
        suggest_after(saved)


def _print_submitted(jobs: build.SubmittedJobs, output_format: str) -> None:
    if output_format == "json":
        listed = [{"recipe": recipe, "name": name} for name, recipe in jobs.recipes.items()]
        terminal.print_json({"report_dir": str(jobs.folder), "jobs": listed})
    suggest("report", "collect", jobs.folder, "--wait", error=output_format == "json")


def _print_problems(checked: CheckResult) -> None:
    patches = checked.series.patches
    if patches:
        terminal.say((checked.path.name, "bold"), ": ", verdicts.summary(patches), error=True)
    verdicts.print_results(
        [patch for patch in patches if not patch.applied or patch.warnings], everything=False, error=True
    )
    verdicts.print_findings(checked.findings, error=True)
