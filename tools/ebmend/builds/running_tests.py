"""Which test is running, going by the end of the output.

Under `--pipe-logs`, PyTorch's run_test.py prints nothing of a test file until that has ended. Until then the output is
in `test/test-reports/*_toprint.log`.
"""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path

from ebmend import texts

_STARTED = re.compile(
    r"(?P<pytest>[^\s:]+\.py::[^\s\[]+(?:\[.*?\](?= |$))?)(?: <- \S+)?(?: |$)"
    r"|(?P<name>test\w*) \((?P<unittest>[\w.]+)\)(?: \.\.\.|$)"
    r"|\s*Start +\d+: (?P<ctest>\S+)$"
)
_ENDED = re.compile(
    r"\b(PASSED|FAILED|SKIPPED|XFAIL|XPASS|ERROR)\b|(^|\.\.\. )(ok|FAIL|skipped .*|expected failure)$|Test +#\d+:"
)
_PIPED_NAME = re.compile(r"(.+?)(?:_\d+\.\d+)?_\w{8}_toprint\.log")


def piped_logs(start_dir: str | None) -> list[Path]:
    """The logs of the PyTorch test files that are running. `start_dir` is None for other software."""
    return sorted(Path(start_dir, "test/test-reports").glob("*_toprint.log")) if start_dir else []


def running_tests(logs: Iterable[Path]) -> list[str]:
    """For each log, the test that it shows to have started and not ended."""
    found = []
    for log in logs:
        with contextlib.suppress(OSError):
            for line in reversed(texts.without_colours(texts.tail(log, 64 * 1024)[0]).splitlines()):
                if _ENDED.search(line):
                    break
                if started := _STARTED.match(line):
                    found.append(
                        started["pytest"] or started["ctest"] or _unittest_id(started["unittest"], started["name"])
                    )
                    break
    return found


def _unittest_id(place: str, name: str) -> str:
    return place if place.endswith(f".{name}") else f"{place}.{name}"


def append_piped_logs(output: Path, logs: Iterable[Path]) -> None:
    """Add them to the output of a test command that was stopped, each under run_test.py's usual heading."""
    for log in logs:
        with contextlib.suppress(OSError), open(output, "a", encoding="utf-8", errors="replace") as file:
            text, is_whole = texts.tail(log, 1 << 20)
            name = found[1].replace(".", "/") if (found := _PIPED_NAME.fullmatch(log.name)) else log.stem
            text = text if is_whole else text.partition("\n")[2]  # half a line could hold half a secret
            file.write(f"\nPRINTING LOG FILE of {name} (unfinished; added by ebmend from {log.name})\n{text}\n")
