"""`ebmend patch add`"""

from collections.abc import Sequence
from pathlib import Path

import click

from ebmend import fs
from ebmend.cli import options
from ebmend.cli.render import edits
from ebmend.config import Settings
from ebmend.eb.info import load_eb_info
from ebmend.errors import EbmendError
from ebmend.patch.parse import MOST_BYTES
from ebmend.recipe.search import find_recipes
from ebmend.series.attempt import load_patch
from ebmend.series.changes import PendingChanges
from ebmend.series.membership import EditSession, PatchPosition


@click.command("add")
@click.argument("patch", type=click.Path(path_type=Path))
@click.argument("recipes", nargs=-1, required=True, metavar="RECIPE...", type=click.Path())
@edits.part
@click.option("-p", "--level", type=options.AtLeast(0), metavar="LEVEL", help="Write this level, so eb need not guess.")
@click.option("--subdir", default="", metavar="DIR", help="Apply it in this folder of the sources.")
@click.option("--before", metavar="NAME", help="Put it before this patch. [at the end]")
@click.option("--after", metavar="NAME", help="Put it after this patch.")
@options.dry_run
@options.with_settings()
@options.output_format()
def command(
    patch: Path,
    recipes: Sequence[str],
    part: str | None,
    level: int | None,
    subdir: str,
    before: str | None,
    after: str | None,
    dry_run: bool,
    settings: Settings,
    output_format: str,
) -> None:
    """Add a patch to recipes, with its checksum, and copy it to where their repository keeps patches.

    \b
    Example:
      ebmend patch add PyTorch-2.6.0_fix-test.patch PyTorch-2.6.0-foss-2024a*.eb
    """
    if before and after:
        raise click.UsageError("use --before or --after, not both")
    if patch.suffix == ".eb":
        raise EbmendError(f"{patch} is a recipe, not a patch", "name the patch first, then the recipes")
    parsed = load_patch(patch).patch
    if parsed.error or not parsed.data:
        reason, hint = (parsed.error.message, parsed.error.hint) if parsed.error else ("it is empty", None)
        raise EbmendError(f"{patch} is not a usable patch: {reason}", hint)
    data, eb_info = fs.read_bounded(patch, MOST_BYTES, "patch"), load_eb_info(settings)
    session, position = (
        EditSession(eb_info, settings, PendingChanges()),
        PatchPosition(part, level, subdir, before, after),
    )
    notes = [
        note
        for path in find_recipes(recipes, eb_info.site, to_edit=True)
        for note in session.add(path, patch.name, data, position)
    ]
    if level is None and parsed.only_creates_or_deletes:
        notes.append("eb cannot guess the level of a patch that only creates or deletes files; give it with --level")
    edits.finish(session.changes, notes, dry_run, output_format)
