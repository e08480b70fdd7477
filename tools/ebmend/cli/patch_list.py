"""`ebmend patch list`"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from ebmend.cli import options, terminal
from ebmend.cli.terminal import say
from ebmend.config import Settings
from ebmend.eb.facts import Facts, load_facts
from ebmend.errors import EbmendError
from ebmend.patch.model import Section
from ebmend.recipe.model import PATCH_ENDINGS
from ebmend.recipe.read import read_recipe
from ebmend.recipe.search import files_under, find_recipes
from ebmend.recipe.users import Use, as_typed, find_users, uses_in
from ebmend.series.attempt import load_patch


@click.command("list")
@click.argument("paths", nargs=-1, metavar="[PATCH|RECIPE|DIR]...", type=click.Path())
@click.option("--touching", metavar="FILE", help="Only patches that change a file whose path ends like this.")
@options.with_settings()
@options.output_format()
def command(paths: Sequence[str], touching: str | None, settings: Settings, output_format: str) -> None:
    """Say which recipes use each patch, and which files it touches.

    It takes patches, the patches of recipes, or all in a folder, by default the current one.

    \b
    Example:
      ebmend patch list easybuild/easyconfigs/p/PyTorch --touching test/test_ops.py
    """
    facts = load_facts(settings)
    named: dict[str, list[Use]] = {}
    for argument in paths or ["."]:
        for path, uses in _patches(argument, facts, settings):
            named.setdefault(os.path.realpath(path), []).extend(uses)
    listed = []
    for path, uses in find_users(map(Path, named), facts, settings).items():
        users = {(os.path.realpath(use.recipe), use.part): use for use in [*uses, *named[str(path)]]}
        patch = _describe(as_typed(path), list(users.values()))
        if not touching or any(f"/{file}".endswith("/" + touching.lstrip("/")) for file in patch["files"]):
            listed.append(patch)
    if output_format == "json":
        terminal.print_json({"patches": listed})
        return
    for patch in listed:
        say((patch["name"], "bold"), (f"  +{patch['added']} -{patch['removed']}", "dim"))
        recipes = [
            Path(user["path"]).name + (f" ({user['part']})" if user["part"] else "") for user in patch["recipes"]
        ]
        rows = {
            "": [patch["description"] or "(no description)"],
            "used by": recipes or ["no recipe"],
            "touches": patch["files"],
        }
        for label, items in rows.items():
            for number, item in enumerate(items):
                say((f"  {'' if number else label:<{8 * bool(label)}}", "dim"), item)
    if not listed:
        say("no patches")


def _patches(argument: str, facts: Facts, settings: Settings) -> list[tuple[Path, list[Use]]]:
    path = Path(argument)
    if path.is_dir():
        own = [(patch, list[Use]()) for patch in files_under(path, PATCH_ENDINGS)]
        # A folder of recipes whose patches are kept elsewhere stands for those.
        return own or [pair for file in files_under(path, (".eb",)) for pair in _patches(str(file), facts, settings)]
    if argument.endswith((*PATCH_ENDINGS, ".diff")):
        found = [path] if path.exists() else list(files_under(Path(), (path.name,)))
        if not (found := [file for file in found if file.name == path.name]):
            raise EbmendError(f"there is no patch {argument} in or below this folder", "give its path")
        return [(file, []) for file in found]
    uses = uses_in(read_recipe(find_recipes([argument], facts.site)[0], facts.language), facts, settings)
    return [(Path(use.path), [use]) for use in uses if use.path and use.name.endswith((*PATCH_ENDINGS, ".diff"))]


def _file_of(section: Section) -> str:
    """Without the sources the level is not known, so only a first folder that differs between the names is dropped."""
    old, new = section.old.path(0), section.new.path(0)
    tops = {name.partition("/")[0] for name in (old, new) if name and "/" in name}
    return (
        (section.new.path(1) or section.old.path(1) or section.label)
        if len(tops) == 2 or tops & {"a", "b"}
        else section.label
    )


def _describe(path: Path, uses: list[Use]) -> dict[str, Any]:
    file = load_patch(path)
    tags = [line[:1] for section in file.patch.sections for hunk in section.raw_hunks for line in hunk.body]
    return {
        "name": path.name,
        "path": str(path),
        "sha256": file.sha256,
        "description": file.patch.summary,
        "recipes": [{"path": use.recipe, "part": use.part} for use in uses],
        "files": list(dict.fromkeys(map(_file_of, file.patch.sections))),
        "added": tags.count(b"+"),
        "removed": tags.count(b"-"),
    }
