"""Read what a job left behind. It may be a link, a pipe or endless, and may change while it is read."""

import contextlib
import os
import stat
from pathlib import Path

from ebmend import fs
from ebmend.errors import EbmendError
from ebmend.masking import Masker
from ebmend.report.files import load_report
from ebmend.report.model import Report
from ebmend.views import words

REPORT_DIR = "report"
_LARGEST_REPORT = 32 * fs.MIB
_TAIL = 256 * 1024
_MOST_BUILDS = 20


def read_end(folder: Path, name: str, most: int = _TAIL) -> tuple[bytes, bool] | None:
    """The last bytes of a plain file, and whether they are all of it. No link is followed, hard or symbolic."""
    if not fs.stays_inside(name):
        return None
    with contextlib.suppress(OSError, ValueError), contextlib.ExitStack() as stack:
        opened = None
        for part in (str(folder), *name.split("/")):
            opened = os.open(part, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY, dir_fd=opened)
            stack.callback(os.close, opened)
        if opened is not None and stat.S_ISREG((status := os.fstat(opened)).st_mode) and status.st_nlink == 1:
            return os.pread(opened, most, max(0, status.st_size - most)), status.st_size <= most
    return None


def whole_lines(folder: Path, name: str) -> bytes:
    """The end of a log. A line that is cut is left out, as half a secret would not be masked."""
    data, is_whole = read_end(folder, name) or (b"", True)
    return data if is_whole else data.partition(b"\n")[2]


def copy_report(folder: Path, copy: Path, masker: Masker) -> Report:
    """Put the job's report and the ends of its logs in `copy`, out of the job's reach. It is checked and masked."""
    if not (found := read_end(folder, f"{REPORT_DIR}/report.json", _LARGEST_REPORT)):
        raise EbmendError("it left no report")
    if not found[1]:
        raise EbmendError(f"its report is larger than {_LARGEST_REPORT // fs.MIB} MiB")
    (copy / "report.json").write_bytes(found[0])
    try:
        report = load_report(copy, masker).report
    except EbmendError as error:
        raise EbmendError("its report is not valid: " + error.message.replace(f"{copy}/", "")) from error
    for _, build in list(words.telling_first(report))[:_MOST_BUILDS]:
        for name in (build.logs.get(log, "") for log in ("command.log", "easybuild.log", "console.log")):
            if name.startswith("builds/") and (data := whole_lines(folder, f"{REPORT_DIR}/{name}")):
                with contextlib.suppress(OSError):
                    fs.write_atomic(copy / name, data)
    return report
