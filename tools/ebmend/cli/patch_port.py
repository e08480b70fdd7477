"""`ebmend patch port`"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click

from ebmend import fs
from ebmend.cli import options, terminal
from ebmend.config import Settings
from ebmend.errors import EbmendError
from ebmend.patch.parse import MOST_BYTES
from ebmend.port.model import Original, Ported, Versions
from ebmend.port.series import port_series, ported_name
from ebmend.series.attempt import load_patch

_SOURCE = click.Path(exists=True, path_type=Path)


@click.command("port")
@click.argument("patches", nargs=-1, required=True, metavar="PATCH...", type=click.Path(path_type=Path))
@click.option("--old-source", required=True, type=_SOURCE, metavar="ARCHIVE|DIR", help="What the patches apply to.")
@click.option("--new-source", required=True, type=_SOURCE, metavar="ARCHIVE|DIR", help="What to port them to.")
@click.option("--output", type=click.Path(file_okay=False, path_type=Path), metavar="DIR", help="Where patches go.")
@click.option("--old-version", default="", metavar="VERSION", help="To notice a patch that writes it.")
@click.option("--new-version", default="", metavar="VERSION", help="For the names of the patches that change.")
@click.option("-p", "--level", type=click.IntRange(0), metavar="LEVEL", help="Folders to strip. [guessed, as eb does]")
@click.option("--subfolder", default="", metavar="DIR", help="Where in the sources the patches are applied. [the top]")
@click.option("--dry-run", is_flag=True, help="Give the verdicts, and write nothing.")
@options.output_format()
@options.with_settings(without=("arch", "prefix", "sourcepath", "robot_paths"))
def command(
    patches: Sequence[Path],
    old_source: Path,
    new_source: Path,
    output: Path | None,
    old_version: str,
    new_version: str,
    level: int | None,
    subfolder: str,
    dry_run: bool,
    output_format: str,
    settings: Settings,
) -> int:
    """Carry patches, in order, to a new version of the sources.

    Each is kept, refreshed, merged, upstream, obsolete or in conflict. A review note says where that is a guess.

    \b
    Example:
      ebmend patch port *.patch --old-source demo-1.0.tar.gz --new-source demo-2.0.tar.gz --output ported
    """
    if output is None and not dry_run:
        raise click.UsageError("give --output DIR, or --dry-run")
    versions = Versions(old_version, new_version)
    originals = [Original(path.name, load_patch(path).patch.data, level, subfolder) for path in patches]
    with terminal.progress() as progress:
        results = port_series(originals, old_source, new_source, versions, settings, progress)
    paths = _write(patches, results, versions, output) if output and not dry_run else [None] * len(results)
    if output_format == "json":
        terminal.print_json({"patches": [result.to_json(path) for result, path in zip(results, paths, strict=True)]})
    else:
        for result, path in zip(results, paths, strict=True):
            _print(result, path)
        counts = [f"{count} {verdict}" for verdict, count in Counter(result.verdict for result in results).items()]
        terminal.say(f"{', '.join(counts)}; {sum(bool(result.review) for result in results)} to review")
    return int(any(result.verdict == "conflict" for result in results))


def _write(patches: Sequence[Path], results: Sequence[Ported], versions: Versions, folder: Path) -> list[Path | None]:
    files: dict[Path, bytes] = {}
    paths: list[Path | None] = []
    for source, result in zip(patches, results, strict=True):
        if result.data is None:
            paths.append(None)
            continue
        data = fs.read_bounded(source, MOST_BYTES, "patch") if result.verdict == "kept" else result.data
        path = first = folder / ported_name(result, versions)
        number = 1
        while path in files:
            number += 1
            path = first.with_stem(f"{first.stem}-{number}")
        if path.exists() and fs.read_bounded(path, MOST_BYTES, "patch") != data:
            raise EbmendError(f"{path} exists with other content", "remove it, or give another folder with --output")
        files[path] = data
        paths.append(path)
    with fs.transaction() as changes:
        for path, data in files.items():
            if not path.exists():
                changes.write(path, data)
    return paths


def _print(result: Ported, path: Path | None) -> None:
    style = "bad" if result.verdict == "conflict" else "warn" if result.review else "good"
    renamed = f" -> {path.name}" if path and path.name != result.name else ""
    level = f" (level {result.level})" * (result.level is not None)
    terminal.say((f"{result.verdict:<10}", style), result.name, renamed, level)
    for hunk in result.hunks if result.verdict != "kept" else ():
        if not any(note.startswith(f"{hunk.file}:{hunk.line}: {hunk.detail}") for note in result.review):
            terminal.say((f"  {hunk.file}:{hunk.line}: {hunk.verdict}: {hunk.detail}", "dim"))
    for note in result.review:
        terminal.say(("  review: ", "warn"), note)
    if result.conflict:
        terminal.say(terminal.indented(result.conflict, 4))
