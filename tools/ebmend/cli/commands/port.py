"""`ebmend port`"""

import os
from collections.abc import Sequence
from datetime import date
from pathlib import Path

import click

from ebmend.cli import options, terminal
from ebmend.cli.next_command import suggest, suggest_again
from ebmend.cli.render import edits
from ebmend.cli.render.moves import print_moves
from ebmend.cli.render.ported import print_follow_up, print_packages, print_ported, print_tally
from ebmend.collection.users import as_typed
from ebmend.config import Settings
from ebmend.recipe.search import RepositoryLayout
from ebmend.upgrade.model import SharedPatch, UpgradedRecipe, UpgradeOptions
from ebmend.workflows import upgrade

_MOST_NAMED = 10
_SOURCE = click.Path(exists=True, path_type=Path)


@click.command("port")
@click.argument("recipes", nargs=-1, required=True, metavar="RECIPE|DIR|EASYSTACK...", type=click.Path())
@click.option("--to", "version", metavar="VERSION", help="The new upstream version.")
@click.option("--toolchain", metavar="GENERATION|NAME/VERSION", help="The new toolchain, such as 2025b or foss/2025b.")
@click.option("--with-dependencies", is_flag=True, help="Also move the dependencies that the new generation lacks.")
@click.option(
    "--update-packages/--keep-packages",
    default=None,
    help="Take Python extensions and moved dependencies to the newest releases that fit, and drop what is no longer"
    " needed. [with both --to and --toolchain]",
)
@options.as_of
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Where the new files go. [beside the old]",
)
@click.option("--part", "--extension", "part", metavar="NAME", help="The extension or component that gets it.")
@click.option("--recipe-version", metavar="VERSION", help="With --part, the new version of the bundle.")
@click.option("--old-source", type=_SOURCE, metavar="ARCHIVE|DIR", help="Use this in place of the old first source.")
@click.option("--new-source", type=_SOURCE, metavar="ARCHIVE|DIR", help="Use this in place of the new first source.")
@click.option("--trust-source", is_flag=True, help="--new-source is the release itself, so write its checksum.")
@click.option(
    "--summary",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Where the Markdown summary goes. [with --to, beside the new recipe]",
)
@options.dry_run
@options.with_settings()
@options.output_format()
def command(
    recipes: Sequence[str],
    version: str | None,
    toolchain: str | None,
    with_dependencies: bool,
    update_packages: bool | None,
    as_of: date | None,
    output: Path | None,
    part: str | None,
    recipe_version: str | None,
    old_source: Path | None,
    new_source: Path | None,
    trust_source: bool,
    summary: Path | None,
    dry_run: bool,
    settings: Settings,
    output_format: str,
) -> int:
    """Write recipes for a new upstream version or toolchain beside the old ones.

    With --to they get the patches that are still needed, and with --toolchain the new generation's dependencies.
    Name the CPU and CUDA recipes together, and they share their ported patches. No recipe or patch is overwritten.
    If a patch conflicts, it stays listed for `ebmend series checkout` to stop at, and the exit code is 1.

    \b
    Examples:
      ebmend port PyTorch-2.6.0-foss-2024a*.eb --to 2.7.1 --dry-run
      ebmend port PyTorch-2.6.0-foss-2024a*.eb --toolchain 2025b --with-dependencies
      ebmend port SciPy-bundle-2024.05-gfbf-2024a.eb --part numpy --to 2.0.2 --recipe-version 2024.08
    """
    if version is None and toolchain is None:
        raise click.UsageError("give a version with --to, a generation with --toolchain, or both")
    if version is None and (part or recipe_version or old_source or new_source or trust_source):
        raise click.UsageError("--part, --recipe-version and the options for sources go with --to")
    if with_dependencies and not toolchain:
        raise click.UsageError("--with-dependencies goes with --toolchain")
    wanted = (
        None if version is None else UpgradeOptions(version, part, old_source, new_source, trust_source, recipe_version)
    )
    request = upgrade.UpgradeRequest(
        recipes, wanted, settings, summary, dry_run, toolchain, with_dependencies, output, update_packages, as_of
    )
    with terminal.progress() as progress:
        result = upgrade.run(request, progress)
    if output_format == "json":
        listed = {
            name: [item.to_json() for item in getattr(result, name)]
            for name in ("patches", "recipes", "moves", "packages")
        }
        listed["offered_patches"] = [patch.to_json() for patch in result.follow_up.offered]
        listed["findings"] = [finding.to_json() for finding in result.follow_up.findings]
        written = result.summary and str(result.summary)
        edits.show(result.changes, result.notes, dry_run, output_format, **listed, summary=written)
    else:
        edits.show(result.changes, (), dry_run, output_format)
        terminal.say()
        if wanted:
            _print(result.recipes, result.patches)
        if toolchain:
            print_moves(result.moves, result.generation)
        print_packages(result.packages)
        print_follow_up(result.follow_up)
        for note in result.notes:
            terminal.say((f"note: {note}", "dim"))
        if dry_run and result.changes:
            suggest_again(error=True)
        for step in () if dry_run else _next_steps(result.recipes, new_source) or _after_moving(result, request):
            suggest(*step)
    return 0 if result.ok else 1


def _print(results: list[UpgradedRecipe], patches: list[SharedPatch]) -> None:
    for (ported, _, output), recipes in patches:
        print_ported(ported, output, f"in {', '.join(path.name for path in recipes)}" * (len(recipes) < len(results)))
    print_tally([shared.patch.ported for shared in patches])
    for finding in (finding for result in results for finding in result.gone_tests):
        terminal.say(("warning: ", "warn"), f"{finding.path}:{finding.line}: {finding.message}; {finding.hint}")


def _after_moving(result: upgrade.UpgradeResult, request: upgrade.UpgradeRequest) -> list[list[object]]:
    """Move the dependencies that are lacking, or else check the new recipes and meet their requirements."""
    if lacking := [moved.old for moved in result.moves if not moved.is_written]:
        folder = request.output or as_typed(RepositoryLayout.around(result.new_paths[0]).recipes)
        return [["port", *lacking, "--toolchain", result.generation, "--output", folder]]
    paths = [*result.new_paths]
    paths = [Path(os.path.commonpath([*map(os.path.abspath, paths)]))] if len(paths) > _MOST_NAMED else paths
    fix = ["--fix", *[f"--as-of={request.as_of}"] * bool(request.as_of)] if result.follow_up.has_fix else []
    return [["check", *paths, *fix]] if paths else []


def _next_steps(results: list[UpgradedRecipe], new_source: Path | None) -> list[list[object]]:
    """A checkout for each series with a conflict."""
    steps: list[list[object]] = []
    for result in results:
        for part in dict.fromkeys(patch.part for patch in result.patches if patch.ported.verdict == "conflict"):
            words: list[object] = ["series", "checkout", result.new, f"work-{len(steps) + 1}"]
            words += ["--part", part] if part else []
            words += ["--source", new_source] if new_source and part in (None, result.software) else []
            steps.append(words)
    return steps
