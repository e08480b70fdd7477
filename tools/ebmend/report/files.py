"""`report.json`: its one writer and its one loader. A report that is read may be a stranger's."""

import contextlib
import fcntl
import json
import os
import re
import time
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ebmend import fs
from ebmend.errors import EbmendError, require_known_format
from ebmend.masking import Masker
from ebmend.report import validity
from ebmend.report.codec import from_json
from ebmend.report.model import FORMAT_VERSION, BuildRecord, Report, Stall

MOST_BYTES = 128 * fs.MIB

_OLD_STALL_NOTE = re.compile(
    r"no output for (?:(\d{1,9}) h ?)?(?:(\d{1,2}) min ?)?(?:(\d{1,2}(?:\.\d)?) s)?(?: ?in the (\S+) step)?"
)


class SavedReport(NamedTuple):
    """A report, and the folder that holds it and its logs."""

    report: Report
    folder: Path


def report_json(report: Report) -> str:
    """The text of `report.json`."""
    builds = ",\n".join(build.json_text for build in report.builds)
    rest = json.dumps(replace(report, builds=()).to_json(), indent=1)
    return rest.replace('\n "builds": []', f'\n "builds": [\n{builds}\n ]', 1) + "\n"


def load_report(path: Path, masker: Masker | None = None) -> SavedReport:
    """Read, mask and validate a report, given its folder or its `report.json`.

    By default, the secrets of this process's environment are masked.
    """
    masker = masker or Masker(os.environ)
    file = path / "report.json" if path.is_dir() else path
    hint = "name a folder that `ebmend build` wrote; `ebmend triage` reads other logs and results"
    if not file.exists():
        raise EbmendError(f"{path} has no report.json" if path.is_dir() else f"{path} does not exist", hint)
    try:
        document = validity.parse(fs.read_bounded(file, MOST_BYTES, "report"))
        version = document.get("format_version") if isinstance(document, dict) else None
        if isinstance(version, int):
            require_known_format(file, version, FORMAT_VERSION)
        # Masked first, so that what is checked is what is used.
        validity.validate(document := masker.document(document, trusted=False))
    except validity.NoReportError as error:
        reason, remedy, *_ = *error.args, hint
        raise EbmendError(f"{file} is not a report: {reason}", remedy) from error
    seen: set[str] = set()
    builds = tuple(
        replace(build, logs={name: log for name, log in build.logs.items() if _may_be_read(file.parent, log, seen)})
        for build in map(_build_record, document["builds"])
    )
    return SavedReport(replace(from_json(Report, document | {"builds": []}), builds=builds), file.parent)


def load_builds(file: Path) -> list[BuildRecord] | None:
    """Read only the build records of a `report.json`, without masking or validating. None for another program's file.

    This is for triage, which makes what it can of a damaged report. A wrong shape raises Python's usual errors.
    """
    document = validity.parse(fs.read_bounded(file, MOST_BYTES, "report"))
    if isinstance(document, dict) and not document.keys() & {"builds", "format_version"}:
        return None
    return [*map(_build_record, document["builds"])]


def _build_record(document: Any) -> BuildRecord:
    build = from_json(BuildRecord, document)
    if "skipped_steps" not in document:  # the first release told of them only in notes
        steps = (step for step in ("test", "sanitycheck") if f"the {step} step was skipped" in build.notes)
        build = replace(build, skipped_steps=tuple(steps))
    if "stalls" in document:
        return build
    # The first release told of a stall only in a note.
    notes = filter(None, map(_OLD_STALL_NOTE.fullmatch, build.notes))
    stalls = (Stall(note[4], 3600 * int(note[1] or 0) + 60 * int(note[2] or 0) + float(note[3] or 0)) for note in notes)
    return replace(build, stalls=tuple(stalls))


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


def has_logs(folder: Path, build: BuildRecord) -> bool:
    """Whether the build has logs, and all of them are still in the report folder."""
    return bool(build.logs) and all(os.path.exists(folder / log) for log in build.logs.values())


def file_name_for(recipe: str) -> str:
    """A recipe's name as part of a file's name, in any locale."""
    return re.sub(r"[^\w.+-]", "_", recipe.removesuffix(".eb"), flags=re.ASCII)[:100]


def default_folder(data_dir: Path, recipe: Path) -> Path:
    """A new name for a report folder, for when the user gives none."""
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{file_name_for(recipe.name)}-{os.urandom(2).hex()}"
    return data_dir / "reports" / name


def is_being_written(folder: Path) -> bool:
    """Whether a running build holds the lock of this report folder."""
    with contextlib.suppress(OSError), open(folder / ".work/lock", "rb+") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)  # shared, so that two who ask do not see each other
        except BlockingIOError:
            return True
    return False
