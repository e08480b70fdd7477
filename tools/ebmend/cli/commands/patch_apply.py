"""`ebmend patch apply`"""

from collections.abc import Sequence
from pathlib import Path

import click

from ebmend.cli import options, terminal
from ebmend.cli.next_command import suggest_again
from ebmend.cli.render import verdicts
from ebmend.errors import EbmendError
from ebmend.patch.apply import ApplyOptions
from ebmend.patch.tree import Tree
from ebmend.series.attempt import attempt, load_patch
from ebmend.series.result import PatchResult
from ebmend.sources.folder import EditedFolder, write_changes


@click.command("apply")
@click.argument("patches", nargs=-1, required=True, metavar="PATCH...", type=click.Path(path_type=Path))
@click.option(
    "-d",
    "--directory",
    required=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="The top folder of the sources.",
)
@options.level
@click.option("--opts", default="", help="Further options for GNU patch, as a recipe's `opts`.")
@options.dry_run
@options.output_format()
def command(
    patches: Sequence[Path], directory: Path, level: int | None, opts: str, dry_run: bool, output_format: str
) -> int:
    """Apply patches in order, with the result that eb would give.

    A patch that does not apply is left out whole, and the rest are still tried. No .orig or .rej file is left.

    \b
    Example:
      ebmend patch apply fix-build.patch skip-test.patch --directory pytorch-v2.6.0
    """
    files = [load_patch(path) for path in patches]
    original = tree = Tree(EditedFolder(directory))
    how = ApplyOptions(level=level, level_hint="it applies with -p {level}; in a recipe, write (name, {level})")
    results = []
    with terminal.progress() as progress:
        for done, file in enumerate(files):
            progress.status("applying" if len(files) > 1 else None, done, len(files))
            outcome = attempt(file.patch, tree, how, opts)
            tree = outcome.tree
            results.append(PatchResult.of(file.path.name, None, file.path, file.sha256, outcome))

    diff = None
    if dry_run:
        from ebmend.patch.write import diff_trees

        diff = diff_trees(original, tree).decode(errors="replace")
    else:
        write_changes(tree, directory)
    if output_format == "json":
        terminal.print_json({"patches": [result.to_json() for result in results], "diff": diff})
    else:
        terminal.print_diff(diff or "")
        verdicts.print_results(results, everything=True)
        if diff:
            suggest_again(error=True)
    left_out = {result.verdict for result in results if not result.applied}
    return EbmendError.exit_code if left_out == {"unchecked"} else int(bool(left_out))
