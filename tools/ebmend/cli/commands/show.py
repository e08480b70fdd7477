"""`ebmend show`"""

from collections.abc import Sequence
from pathlib import Path

import click

from ebmend import parallel
from ebmend.cli import options, terminal
from ebmend.cli.terminal import say
from ebmend.config import Settings
from ebmend.eb.info import load_eb_info
from ebmend.errors import EbmendError
from ebmend.recipe.search import find_recipes
from ebmend.series.summary import RecipeSummary, summarize
from ebmend.wording import some_of


@click.command("show")
@click.argument("recipes", nargs=-1, required=True, metavar="RECIPE|DIR...", type=click.Path())
@options.jobs
@options.with_settings()
@options.output_format()
def command(recipes: Sequence[str], jobs: int, settings: Settings, output_format: str) -> int:
    """Print what recipes say, with their templates resolved. They are read, never run.

    \b
    Example:
      ebmend show PyTorch-2.6.0-foss-2024a.eb --arch aarch64
    """
    eb_info = load_eb_info(settings)

    def work(path: Path) -> RecipeSummary | EbmendError:
        try:
            return summarize(path, eb_info, settings)
        except EbmendError as error:
            return error

    paths = find_recipes(recipes, eb_info.site)
    results = []
    with terminal.progress() as progress:
        for result in parallel.map_in_order(work, paths, jobs, chunk=50):
            results.append(result)
            if len(paths) > 200 and len(results) % 50 == 0:
                progress.status("reading recipes", len(results), len(paths))
    shown = [result for result in results if isinstance(result, RecipeSummary)]
    if output_format == "json":
        terminal.print_json({"recipes": [recipe.to_json() for recipe in shown]})
    else:
        for recipe in shown:
            _print(recipe, first=recipe is shown[0])
    for result in results:
        if isinstance(result, EbmendError):
            terminal.print_error(result.message, result.hint)
        else:
            for note in result.notes:
                progress.warning(note)
    return EbmendError.exit_code if len(shown) < len(results) else 0


def _print(recipe: RecipeSummary, *, first: bool) -> None:
    if not first:
        say()
    say((f"{recipe.name} {recipe.version}{recipe.versionsuffix}", "bold"))
    rows = {
        "file": recipe.path,
        "toolchain": "system" if recipe.toolchain.name == "system" else " ".join(recipe.toolchain),
        "CUDA": recipe.cuda or "none",
        "sources": some_of([source.name for source in recipe.sources], 3) or "none",
        "patches": str(len(recipe.patches) or "none"),
    }
    for label, value in rows.items():
        say((f"  {label:<10} ", "dim"), value)
    for number, patch in enumerate(recipe.patches, 1):
        remarks = [patch.part, "after installing" * patch.post_install]
        say(f"  {number:>3}  {patch.name}", *(f" ({remark})" for remark in remarks if remark))
        if not patch.path:
            say(("       not found", "warn"))
        elif patch.copy is not None:
            say((f"       copied to {patch.copy or '.'}", "dim"))
        else:
            say((f"       {(patch.description or '(no description)')[:200]}", "dim"))
