"""Find the PyTorch test files that ended in the middle of their tests, but with exit code 0.

run_test.py calls such a file successful and prints none of its output, so only the file's own log shows what happened.
"""

import contextlib
import os
import re
from typing import Iterator, Tuple

_SUCCESSFUL = re.compile(r"^([\w/.-]+)(?: \d+/\d+)? was successful, full logs can be found in .* (\S+\.log)\s*$", re.M)
_SESSION = b"= test session starts ="
_TOTALS = re.compile(rb"(?:^|= )(?:\d+[ /]|no tests )[^\n=]{1,200} in [\d.]+ ?s", re.M)
_STOPPED = re.compile(rb"^!{3,} .*(?:Exit|Interrupt)", re.M)
_COLOUR = re.compile(rb"\x1b\[[\d;]*m")


def unfinished_logs(output: str, start_dir: str) -> Iterator[Tuple[str, bytes]]:
    """The name and the log of each such file, given what run_test.py has printed."""
    for name, path in _SUCCESSFUL.findall(output):
        with contextlib.suppress(OSError):
            with open(os.path.join(start_dir, "test/test-reports", os.path.basename(path)), "rb") as file:
                log = file.read()
            if _is_unfinished(log):
                yield name, log


def _is_unfinished(log: bytes) -> bool:
    """A file that skips all of its tests by exiting at import has started no session."""
    _, started, session = log.rpartition(_SESSION)
    if not started:
        return False
    session = _COLOUR.sub(b"", session)
    return not _TOTALS.search(session) or bool(_STOPPED.search(session))


def save_unfinished_logs(output: str, start_dir: str, target: str) -> None:
    """Add those logs to the file `target`, each under run_test.py's usual heading."""
    for name, log in unfinished_logs(output, start_dir):
        with open(target, "ab") as file:
            file.write(b"PRINTING LOG FILE of %s (unfinished; added by ebmend)\n%s\n" % (name.encode(), log))
