"""Triage files, folders and reports."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ebmend.errors import EbmendError
from ebmend.triage.collect import Collector
from ebmend.triage.knowledge import Knowledge
from ebmend.triage.model import Triage
from ebmend.triage.report_folder import read_build, read_report
from ebmend.triage.streams import STDIN


def triage(paths: Sequence[Path], knowledge: Knowledge | None = None) -> Triage:
    """`-` is standard input."""
    collector = Collector(knowledge)
    for path in paths:
        if path != STDIN and not path.exists():
            raise EbmendError(
                f"there is no file {path}", "name a log, a JUnit file, a report folder, or - for standard input"
            )
    for path in paths:
        folder = path.parent if path.name == "report.json" else path
        if path != STDIN and (folder / "report.json").is_file():
            read_report(collector, folder)
        elif path != STDIN and path.is_dir():
            collector.read_folder(path)
        else:
            collector.read_file(path, is_named=True)
    return collector.conclude()


def triage_build(folder: Path, build: dict[str, Any], knowledge: Knowledge | None = None) -> Triage:
    """One entry of a report's `builds`, from the files in the report's folder. Paths are relative to that."""
    collector = Collector(knowledge, root=folder)
    read_build(collector, folder, build)
    return collector.conclude()
