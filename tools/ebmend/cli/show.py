"""`ebmend show`"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from ebmend import parallel
from ebmend.cli import options, terminal
from ebmend.cli.terminal import say
from ebmend.config import Settings
from ebmend.eb.facts import Facts, load_facts
from ebmend.errors import EbmendError
from ebmend.recipe.checksums import sha256_of
from ebmend.recipe.model import Part, PatchEntry
from ebmend.recipe.read import read_recipe
from ebmend.recipe.search import Finder, find_recipes
from ebmend.series.attempt import load_patch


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
    facts = load_facts(settings)

    def work(path: Path) -> dict[str, Any] | EbmendError:
        try:
            return _describe(path, facts, settings)
        except EbmendError as error:
            return error

    shown, failed = [], False
    for result in parallel.map_in_order(work, find_recipes(recipes, facts.site), jobs, chunk=50):
        if isinstance(result, EbmendError):
            terminal.print_error(result.message, result.hint)
            failed = True
            continue
        shown.append(result)
        if output_format == "text":
            _print(result, first=len(shown) == 1)
    if output_format == "json":
        terminal.print_json({"recipes": shown})
    return EbmendError.exit_code if failed else 0


def _describe(path: Path, facts: Facts, settings: Settings) -> dict[str, Any]:
    recipe = read_recipe(path, facts.language)
    finder = Finder(recipe, facts.site, settings)
    return {
        "path": str(path),
        "name": recipe.name,
        "version": recipe.version,
        "versionsuffix": recipe.version_suffix,
        "toolchain": {"name": recipe.toolchain.name, "version": recipe.toolchain.version},
        "cuda": recipe.cuda,
        "sources": [
            {"name": source.name, "part": part.name, "sha256": sha256_of(finder.checksum(source), source.filename)}
            for part in recipe.parts
            for source in part.sources
        ],
        "patches": [_describe_patch(finder, part, entry) for part, entry in recipe.patches()],
    }


def _describe_patch(finder: Finder, part: Part, entry: PatchEntry) -> dict[str, Any]:
    path = finder.find(part, entry)
    file = load_patch(path) if path and entry.copy is None else None
    return {
        "name": entry.name,
        "part": part.name,
        "path": path and str(path),
        "sha256": sha256_of(finder.checksum(entry), entry.filename),
        "description": file.patch.summary if file and file.patch.sections else None,
        "level": entry.level,
        "sourcepath": entry.sourcepath or None,
        "copy": entry.copy,
        "post_install": entry.is_post_install,
    }


def _print(recipe: dict[str, Any], *, first: bool) -> None:
    if not first:
        say()
    toolchain = recipe["toolchain"]
    sources = [source["name"] for source in recipe["sources"]]
    say((f"{recipe['name']} {recipe['version']}{recipe['versionsuffix']}", "bold"))
    rows = {
        "file": recipe["path"],
        "toolchain": "system" if toolchain["name"] == "system" else f"{toolchain['name']} {toolchain['version']}",
        "CUDA": recipe["cuda"] or "none",
        "sources": ", ".join(sources[:3]) + f" and {len(sources) - 3} more" * (len(sources) > 3) or "none",
        "patches": str(len(recipe["patches"]) or "none"),
    }
    for label, value in rows.items():
        say((f"  {label:<10} ", "dim"), value)
    for number, patch in enumerate(recipe["patches"], 1):
        remarks = [patch["part"], "after installing" * patch["post_install"]]
        say(f"  {number:>3}  {patch['name']}", *(f" ({remark})" for remark in remarks if remark))
        if not patch["path"]:
            say(("       not found", "warn"))
        elif patch["copy"] is not None:
            say((f"       copied to {patch['copy'] or '.'}", "dim"))
        else:
            say((f"       {(patch['description'] or '(no description)')[:200]}", "dim"))
