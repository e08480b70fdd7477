"""Read a report that may be a stranger's."""

import json
import os
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn

from ebmend import fs
from ebmend.errors import EbmendError
from ebmend.history.model import moment
from ebmend.report.analysis import Entry, add_triage, stated_results, untriaged
from ebmend.report.redact import Redactor
from ebmend.triage.results import Results

FORMAT_VERSION = 1
SCHEMA = Path(__file__).with_name("report.schema.json")
_MOST_BYTES = 256 * fs.MIB

Report = dict[str, Any]


def load_report(path: Path, redactor: Redactor) -> tuple[Path, Report]:
    """The folder of a report, given that or its report.json, and the report: checked and masked."""
    file = path / "report.json" if path.is_dir() else path
    hint = "name a folder that `ebmend build` wrote; `ebmend triage` reads other logs and results"
    if not file.exists():
        raise EbmendError(f"{path} has no report.json" if path.is_dir() else f"{path} does not exist", hint)
    try:
        report = json.loads(fs.read_bounded(file, _MOST_BYTES, "report"), parse_constant=_refuse)
        version = report.get("format_version") if isinstance(report, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            message = f"{file} has format {version}, and this ebmend knows only format {FORMAT_VERSION}"
            raise EbmendError(message, "upgrade ebmend")
        _validate(report)
        moment(datetime.fromisoformat(report["started"]))
        report = redactor.document(report, trusted=False)
    except (ValueError, OverflowError, RecursionError) as error:
        raise EbmendError(f"{file} is not a report: {redactor.text(str(error))[:300]}", hint) from error
    for entry in report["builds"]:
        entry.update(untriaged() | entry)
        entry["logs"] = {name: log for name, log in entry["logs"].items() if _is_inside(file.parent, log)}
    return file.parent, report


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a number")


def _validate(report: object) -> None:
    import jsonschema

    for error in jsonschema.Draft202012Validator(json.loads(SCHEMA.read_bytes())).iter_errors(report):
        raise ValueError(f"at {error.json_path}, {error.message}")


def _is_inside(folder: Path, name: str) -> bool:
    """A report must not get the reader's own files into a page that may then be published."""
    if not fs.stays_inside(name):
        return False
    root, log = os.path.realpath(folder), folder / name
    below = (os.path.join(parent, item) for parent, folders, files in os.walk(log) for item in (*folders, *files))
    return Path(os.path.realpath(log)).is_relative_to(root) and all(
        Path(os.path.realpath(link)).is_relative_to(root) for link in below if os.path.islink(link)
    )


def has_files(folder: Path, entry: Entry) -> bool:
    return bool(entry["logs"]) and all(os.path.exists(folder / log) for log in entry["logs"].values())


def knows_better(folder: Path, entry: Entry) -> bool:
    """Whether the entry was triaged from files of which some are gone."""
    return bool(entry["causes"] or entry["totals"]) and not has_files(folder, entry)


def triage_again(folder: Path, entry: Entry, redactor: Redactor) -> Results:
    return stated_results(entry) if knows_better(folder, entry) else add_triage(folder, entry, redactor)
