"""Read a report that may be a stranger's."""

import json
import os
from pathlib import Path
from typing import Any

from ebmend import fs
from ebmend.errors import EbmendError
from ebmend.masking import Masker
from ebmend.report import validity
from ebmend.report.analysis import Entry, add_triage, stated_results, untriaged
from ebmend.triage.results import TestResults

FORMAT_VERSION = 1
MOST_BYTES = 128 * fs.MIB

Report = dict[str, Any]
"""As report.schema.json describes it."""


def report_json(report: Report) -> str:
    return json.dumps(report, indent=1) + "\n"


def load_report(path: Path, masker: Masker) -> tuple[Path, Report]:
    """The folder of a report, given that or its report.json, and the report: checked and masked."""
    file = path / "report.json" if path.is_dir() else path
    hint = "name a folder that `ebmend build` wrote; `ebmend triage` reads other logs and results"
    if not file.exists():
        raise EbmendError(f"{path} has no report.json" if path.is_dir() else f"{path} does not exist", hint)
    try:
        report = validity.parse(fs.read_bounded(file, MOST_BYTES, "report"))
        version = report.get("format_version") if isinstance(report, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            message = f"{file} has format {version}, and this ebmend knows only format {FORMAT_VERSION}"
            raise EbmendError(message, "upgrade ebmend")
        # Masked first, so that what is checked is what is used.
        validity.validate(report := masker.document(report, trusted=False))
    except validity.NoReportError as error:
        reason, remedy, *_ = *error.args, hint
        raise EbmendError(f"{file} is not a report: {reason}", remedy) from error
    seen: set[str] = set()
    for entry in report["builds"]:
        entry.update(untriaged() | entry)
        entry["logs"] = {name: log for name, log in entry["logs"].items() if _may_be_read(file.parent, log, seen)}
    return file.parent, report


def _may_be_read(folder: Path, name: str, seen: set[str]) -> bool:
    """A report must not get the reader's own files into a page that may then be published, nor one file many times."""
    try:
        if not fs.stays_inside(name) or len(os.fsencode(name)) > 255:
            return False
        root, log = os.path.realpath(folder), os.path.realpath(folder / name)
        if log in seen or not Path(log).is_relative_to(root):
            return False
        seen.add(log)
        below = (os.path.join(parent, item) for parent, folders, files in os.walk(log) for item in (*folders, *files))
        return all(Path(os.path.realpath(link)).is_relative_to(root) for link in below if os.path.islink(link))
    except (UnicodeEncodeError, RecursionError):  # a name that the locale cannot spell, or folders without end
        return False


def has_files(folder: Path, entry: Entry) -> bool:
    return bool(entry["logs"]) and all(os.path.exists(folder / log) for log in entry["logs"].values())


def knows_better(folder: Path, entry: Entry) -> bool:
    """Whether the entry was triaged from files of which some are gone."""
    return bool(entry["causes"] or entry["totals"]) and not has_files(folder, entry)


def triage_again(folder: Path, entry: Entry, masker: Masker) -> TestResults:
    return stated_results(entry) if knows_better(folder, entry) else add_triage(folder, entry, masker)
