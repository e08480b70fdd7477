"""`ebmend retest`"""

import os
from collections.abc import Sequence
from pathlib import Path

import click

from ebmend.cli import options, terminal
from ebmend.cli.render import retesting
from ebmend.masking import Masker
from ebmend.report.codec import to_json
from ebmend.report.model import BuildRequest
from ebmend.workflows import retest


@click.command("retest")
@click.argument("report_dir", type=click.Path(path_type=Path))
@click.argument("tests", nargs=-1, metavar="[TEST...]")
@click.option("--repeat", type=options.AtLeast(1), default=1, metavar="N", help="Run each test N times. [1]")
@click.option(
    "--patch",
    "patches",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Try this patch, and take it out again. Repeat for more.",
)
@click.option("--shell", is_flag=True, help="Open a shell in the tests' folder and environment, and run no test.")
@click.option("--recipe", metavar="RECIPE", help="Which of the report's builds, if it has several.")
@click.option(
    "--timeout",
    default="30m",
    callback=options.seconds_of,
    metavar="TIME",
    help="Fail a test that shows no progress for this long; 0 never. [30m]",
)
@options.slurm("the tests run")
@options.output_format()
def command(
    report_dir: Path,
    tests: Sequence[str],
    repeat: int,
    patches: Sequence[Path],
    shell: bool,
    recipe: str | None,
    timeout: float,
    runner: str,
    cores: int | None,
    time_limit: int | None,
    sbatch_arg: Sequence[str],
    output_format: str,
) -> int:
    """Run a kept build's failed tests again, or the named ones, with no eb run.

    TEST is an id as the report has it, Class.test, or a test file. The exit code is 1 unless all of them pass.

    \b
    Examples:
      ebmend retest report --repeat 5
      ebmend retest report TestNN.test_conv --patch fix.patch
    """
    if runner != "slurm" and (cores or time_limit or sbatch_arg):
        raise click.UsageError("--cores, --time-limit and --sbatch-arg need --runner slurm")
    if shell and (tests or runner == "slurm" or repeat > 1):
        raise click.UsageError("--shell runs no test, and only on this host; for a node, start it with `srun --pty`")
    terminal.mask_with(Masker(os.environ).text)
    request = retest.RetestRequest(
        report_dir=report_dir, tests=tests, repeat=repeat, patches=patches, recipe=recipe, timeout=timeout
    )
    with terminal.progress() as progress, retesting.naming_the_build_command(report_dir):
        if shell:
            return retest.open_shell(request, progress)
        if runner == "slurm":
            from ebmend.workflows.cluster import retest as retest_on_slurm

            resources = BuildRequest(cores=cores, time_limit=time_limit, sbatch_args=tuple(sbatch_arg))
            result = retest_on_slurm.run(request, resources, progress)
        else:
            result = retest.run(request, progress)
    if output_format == "json":
        terminal.print_json(to_json(result))
    else:
        retesting.print_result(result, request)
    return result.exit_code
