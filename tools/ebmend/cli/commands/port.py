"""`ebmend port`"""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

import click

from ebmend.cli import options, terminal
from ebmend.cli.render import edits
from ebmend.cli.render.ported import print_ported, print_tally
from ebmend.config import Settings
from ebmend.eb.info import load_eb_info
from ebmend.errors import EbmendError
from ebmend.recipe.search import find_recipes
from ebmend.series.changes import PendingChanges
from ebmend.series.membership import EditSession
from ebmend.series.patch_store import numbered
from ebmend.upgrade.model import SharedPatch, UpgradedRecipe, UpgradeRequest, shared_patches
from ebmend.upgrade.summary import render_summary
from ebmend.upgrade.version import port_recipes

_SOURCE = click.Path(exists=True, path_type=Path)


@click.command("port")
@click.argument("recipes", nargs=-1, required=True, metavar="RECIPE...", type=click.Path(dir_okay=False))
@click.option("--to", "version", required=True, metavar="VERSION", help="The new upstream version.")
@click.option("--part", "--extension", "part", metavar="NAME", help="The extension or component that gets it.")
@click.option("--recipe-version", metavar="VERSION", help="With --part, the new version of the bundle.")
@click.option("--old-source", type=_SOURCE, metavar="ARCHIVE|DIR", help="Use this in place of the old first source.")
@click.option("--new-source", type=_SOURCE, metavar="ARCHIVE|DIR", help="Use this in place of the new first source.")
@click.option("--trust-source", is_flag=True, help="--new-source is the release itself, so write its checksum.")
@click.option(
    "--summary",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Where the Markdown summary goes. [beside the new recipe]",
)
@options.dry_run
@options.with_settings()
@options.output_format()
def command(
    recipes: Sequence[str],
    version: str,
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
    """Write recipes for a new upstream version beside the old ones, with the patches that are still needed.

    Name the CPU and CUDA recipes together, and they share their ported patches. No recipe or patch is overwritten.
    If a patch conflicts, it stays listed for `ebmend series checkout` to stop at, and the exit code is 1.

    \b
    Examples:
      ebmend port PyTorch-2.6.0-foss-2024a*.eb --to 2.7.1 --dry-run
      ebmend port SciPy-bundle-2024.05-gfbf-2024a.eb --part numpy --to 2.0.2 --recipe-version 2024.08
    """
    eb_info, changes = load_eb_info(settings), PendingChanges()
    paths = find_recipes(recipes, eb_info.site, to_edit=not dry_run)
    if summary and os.path.lexists(summary) and not dry_run:
        raise EbmendError(f"{summary} exists already", "move it away, or give another --summary")
    request = UpgradeRequest(version, part, old_source, new_source, trust_source, recipe_version)
    with terminal.progress() as progress:
        results = port_recipes(EditSession(eb_info, settings, changes), paths, request, progress, dry_run=dry_run)
    summary = None if dry_run else _add_summary(summary, results, changes)

    patches = shared_patches(results)
    notes = list(dict.fromkeys(note for result in results for note in _notes(result)))
    if output_format == "json":
        listed = {"patches": [shared.to_json() for shared in patches], "recipes": [r.to_json() for r in results]}
        edits.finish(changes, notes, dry_run, output_format, **listed, summary=summary and str(summary))
    else:
        edits.finish(changes, (), dry_run, output_format)
        terminal.say()
        _print(results, patches, notes)
        for step in () if dry_run else _next_steps(results, new_source):
            terminal.say(("next: ", "bold"), step)
    return int(any(shared.patch.ported.verdict == "conflict" for shared in patches))


def _add_summary(path: Path | None, results: list[UpgradedRecipe], changes: PendingChanges) -> Path:
    beside = map(results[0].new.with_suffix, numbered(".port", ".md"))
    path = path or next(name for name in beside if not os.path.lexists(name))
    if changes.read(path) is not None:
        raise EbmendError(f"{path} is one of the files that porting writes", "give another --summary")
    changes.write(path, render_summary(results).encode(errors="replace"))
    return path


def _notes(result: UpgradedRecipe) -> list[str]:
    sums = [
        f"the checksum of {name} is {origin}" if sha256 else f"{name} has no checksum: {origin}"
        for name, sha256, origin in result.sources
    ]
    return sums + result.notes


def _print(results: list[UpgradedRecipe], patches: list[SharedPatch], notes: list[str]) -> None:
    for (ported, _, output), recipes in patches:
        print_ported(ported, output, f"in {', '.join(path.name for path in recipes)}" * (len(recipes) < len(results)))
    print_tally([shared.patch.ported for shared in patches])
    for finding in (finding for result in results for finding in result.gone_tests):
        terminal.say(("warning: ", "warn"), f"{finding.path}:{finding.line}: {finding.message}; {finding.hint}")
    for note in notes:
        terminal.say((f"note: {note}", "dim"))


def _next_steps(results: list[UpgradedRecipe], new_source: Path | None) -> list[str]:
    steps: list[str] = []
    for result in results:
        for part in dict.fromkeys(patch.part for patch in result.patches if patch.ported.verdict == "conflict"):
            words = ["ebmend", "series", "checkout", str(result.new), f"work-{len(steps) + 1}"]
            words += ["--part", part] if part else []
            words += ["--source", str(new_source)] if new_source and part in (None, result.software) else []
            steps.append(shlex.join(words))
    return steps
