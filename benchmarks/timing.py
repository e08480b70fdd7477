"""Running a command for its time and its memory."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

BIN = Path(sys.executable).parent
# A child's peak memory starts at its parent's size, so the parent is as small a process as can be.
_MEASURE = """
import os, sys, time
start = time.perf_counter()
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 1, 2)])
_, status, used = os.wait4(child, 0)
figures = time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024
print(os.waitstatus_to_exitcode(status), *figures, file=sys.stderr)
"""


class Cost(NamedTuple):
    seconds: float
    cpu: float
    mib: float
    """The peak of the largest process."""
    output: str


def timed(*command, env=None, cwd=None, codes=(0,)):
    """A command that ends in another way than expected has not done the job, so it gets no figure."""
    variables = {name: str(value) for name, value in {**os.environ, **(env or {})}.items()}
    done = subprocess.run(
        [sys.executable, "-I", "-S", "-c", _MEASURE, *map(str, command)],
        env=variables,
        cwd=cwd,
        capture_output=True,
        errors="replace",
    )
    code, *figures = done.stderr.split()
    if done.returncode or int(code) not in codes:
        sys.exit(f"{' '.join(map(str, command[:6]))} failed:\n{done.stdout[-2000:]}{done.stderr}")
    return Cost(*map(float, figures), done.stdout)


class Ebmend:
    """The command, with a cache that knows only EasyBuild's facts, as those are asked for once on a machine."""

    def __init__(self, scratch):
        self.env = {"EBMEND_CACHE_DIR": tempfile.mkdtemp(dir=scratch), "EBMEND_OFFLINE": "1"}
        self("schema")

    def __call__(self, *words, codes=(0,)):
        return timed(BIN / "ebmend", *words, env=self.env, codes=codes)
