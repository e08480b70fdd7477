"""Tell from a command and its output whether pytest or unittest ended in the middle of its tests.

A test can end its process with exit code 0, which eb takes for a pass. A missing summary alone proves nothing:
`pytest -qq` prints none, and a pipe or a file may have taken it. Used inside eb, and by ebmend.
"""

import contextlib
import os
import re
from typing import Any, List, Optional

_TAIL = 4 << 20
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_MAKE_LEAVES = re.compile(r"(?:g?make(?:\[\d{1,3}\])?: Leaving directory [^\n]*\n)+\Z")
_DOTS = r"[.sxXFEuR]+"

_SESSION = "= test session starts ="
# The second is pytest-pretty's.
_TOTALS = re.compile(r"(?:\b\d{1,9}[ /]|no tests )[^\n=]{1,200} in [\d.]+ ?s|^Results \([\d.]+s\):", re.M)
_ALL_DONE = re.compile(r" \[(?:100%|(\d+)/\1)\]")
_PART_DONE = re.compile(r"^%s +\[ +\d+%%\]$" % _DOTS, re.M)
_PYTEST_PROGRESS = re.compile(r"(?:\S+\.py )?%s|\S+\.py(?:::.*)? " % _DOTS)
_EXIT = re.compile(r"^!{3,} _pytest\.outcomes\.Exit.*\n(?:.*\n)?\Z", re.M)
_CRASH = re.compile(r"Fatal Python error: .*\n(?:\n|(?:  |Thread |Current thread|Extension modules).*\n)+\Z")
_QUIET = re.compile(r"\s(?:-q+|--quiet)(?!\S)")

_RAN = re.compile(r"Ran \d+ tests? in ")
_UNITTEST_STARTED = re.compile(r"test\w* \(\w+\.[\w.]+\) \.\.\. ")
_STDERR_TO_FILE = re.compile(r"\s2>(?!&)")
_HELP = re.compile(r"\s(?:-h|--help)(?!\S)")


def runner_that_quit(line: str, work_dir: str, output: str, shell_line: Any) -> Optional[str]:
    """`pytest` or `unittest`, if the output of this command proves it. `shell_line` is the module of that name."""
    line = line.replace("-m %s " % shell_line.PLUGIN, "")
    found = shell_line.invocations(line, ran_unittest=True)
    commands = {
        runner: [line[one.target : one.end] for one in found if one.runner == runner]
        for runner in ("pytest", "unittest")
    }
    is_plain = shell_line.is_plain(line)
    text = _COLOUR.sub("", output if found else output[-_TAIL:])
    text = text[:-4000] + _MAKE_LEAVES.sub("", text[-4000:])
    if _pytest_quit(commands["pytest"], is_plain, text):
        return "pytest"
    hides_stderr = bool(_STDERR_TO_FILE.search(line))
    return "unittest" if _unittest_quit(commands["unittest"], is_plain, hides_stderr, work_dir, text) else None


def _open_line(text: str) -> str:
    """The last line, if it has no newline. Neither a runner that gets to its end nor grep or head leaves one."""
    return text.rpartition("\n")[2][:2000]


def _pytest_quit(commands: List[str], is_plain: bool, text: str) -> bool:
    last = _open_line(text)
    if not commands and not _PYTEST_PROGRESS.fullmatch(last):
        return False
    ends = [[found.end() for found in pattern.finditer(text)] for pattern in (_TOTALS, _ALL_DONE)]
    ended, rest = max(map(len, ends)), text[max([0, *ends[0], *ends[1]]) :]
    has_begun = _SESSION in rest or bool(_PART_DONE.search(rest))
    lacks_end = ended < len(commands)  # sessions are not counted, as a test may start one and kill it
    if (has_begun or lacks_end) and _PYTEST_PROGRESS.fullmatch(last):
        return True
    if lacks_end and _CRASH.search(rest[-100000:]):  # `| tee` hides the exit code
        return True
    if not (commands and is_plain):
        return False
    is_silent = not text.strip() and any(map(_QUIET.search, commands))
    return is_silent or bool(_EXIT.search(text[-4000:])) or (lacks_end and (has_begun or text.count(_SESSION) > ended))


def _unittest_quit(commands: List[str], is_plain: bool, hides_stderr: bool, work_dir: str, text: str) -> bool:
    last = _open_line(text)
    if _UNITTEST_STARTED.fullmatch(last):
        return True
    modules = [command for command in commands if command.startswith("-m") and not _HELP.search(command)]
    if is_plain and modules and len(_RAN.findall(text)) < len(modules):
        return True
    if not re.fullmatch(_DOTS, last) or hides_stderr:  # the dots would be a test's own
        return False
    scripts = [command for command in commands if _calls_unittest(os.path.join(work_dir, command.split()[0]))]
    return len(_RAN.findall(text)) < len(modules + scripts)


def _calls_unittest(script: str) -> bool:
    with contextlib.suppress(OSError), open(script, "rb") as file:
        return b"unittest.main(" in file.read()
    return False
