"""A real one-node Slurm: unprivileged, on loopback. Whatever submits a job does so as `ebslurm`.

from support.slurm import slurm, slurm_python  # in conftest.py

def test_it(slurm):
    folder = slurm.folder()  # write the inputs here
    done = slurm.ebmend("build", "a.eb", "--runner", "slurm", cwd=folder, env={"GITHUB_TOKEN": "..."})
"""

import configparser
import contextlib
import importlib.metadata
import os
import pwd
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from support.shared import ROOT, require, shared

USER = "ebslurm"
UNPACKED = Path(os.environ.get("EBMEND_TEST_SLURM_ROOT", "/opt/ebmend-slurm"))
SYSTEM_PYTHON = "/usr/bin/python3"
LMOD = "/usr/share/lmod/lmod/libexec/lmod"


class Slurm:
    def __init__(self, top, python):
        self.top, self.python = top, python
        exports = shlex.split(self.sandbox("env"))[1:]
        self._as_user = shlex.split(dict(item.split("=", 1) for item in exports)["SLURM_SANDBOX_RUN"])
        self.env = {
            "PATH": f"{python.parent}:{top}/bin:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "LMOD_CMD": LMOD,
            "EBMEND_CACHE_DIR": top / "work/cache",
            "EBMEND_DATA_DIR": top / "work/data",
            "EBMEND_OFFLINE": "1",
            "EBMEND_DEBUG": "1",
            "EASYBUILD_PREFIX": top / "work/prefix",
            "EASYBUILD_EXTRA_SOURCE_URLS": "file:///nonexistent",
            "GITHUB_API_URL": os.environ["GITHUB_API_URL"],  # a closed port, from conftest
        }

    def sandbox(self, action):
        return _sandbox(action, self.top)

    def folder(self):
        """A new folder. What the test writes there is handed to the user before each command that runs in it."""
        return self.give(Path(tempfile.mkdtemp(dir=self.top / "work")))

    def give(self, folder):
        """Make a folder the user's, such as a git remote that it must fetch from."""
        user = pwd.getpwnam(USER)
        for path in [folder, *(Path(at, name) for at, folders, files in os.walk(folder) for name in folders + files)]:
            with contextlib.suppress(FileNotFoundError):  # a job is at work there
                os.lchown(path, user.pw_uid, user.pw_gid)
        return folder

    def command(self, *args, env=None):
        """The argument list that runs a program as the user, in an environment of its own. `env` adds variables."""
        variables = [f"{name}={value}" for name, value in {**self.env, **(env or {})}.items()]
        return [*self._as_user, *variables, *map(str, args)]

    def run(self, *args, cwd=None, env=None, input=""):
        folder = self.give(cwd) if cwd else self.top / "work"
        command = self.command(*args, env=env)
        return subprocess.run(command, cwd=folder, input=input, capture_output=True, text=True, timeout=300)

    def ebmend(self, *args, cwd=None, env=None):
        done = self.run(self.python, "-P", "-m", "ebmend", *args, cwd=cwd, env=env)
        assert "Traceback (most recent call last)" not in done.stderr or "ebmend/" not in done.stderr, done.stderr
        return done

    def jobs(self, name=None):
        """The id, name and state of each job that Slurm remembers."""
        done = self.run("squeue", "-h", "-t", "all", "-o", "%i %j %T", *(["-n", name] if name else []))
        assert done.returncode == 0, done.stderr
        return [tuple(line.split()) for line in done.stdout.splitlines()]

    def run_out_of_time(self, name):
        """Move the end of a running job to now. Slurm's least limit is a minute, and it looks only every 30 seconds."""
        ((job_id, _, _),) = until(lambda: [job for job in self.jobs(name) if job[2] == "RUNNING"])
        assert self.run("squeue", "-h", "-j", job_id, "-o", "%l").stdout.strip() == "1:00"
        done = self.run("scontrol", "update", f"JobId={job_id}", "EndTime=now+2")
        assert done.returncode == 0, done.stderr


def until(probe, seconds=180):
    """The first true answer. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (answer := probe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.3)
    return answer


def _sandbox(action, top):
    env = {**os.environ, "SLURM_SANDBOX_ROOT": str(UNPACKED), "SLURM_SANDBOX_USER": USER}
    done = subprocess.run([shared("bin/slurm-sandbox"), action, top], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextlib.contextmanager
def _readable_folder():
    """pytest's own are closed to other users, and too long for a socket."""
    with tempfile.TemporaryDirectory(prefix="ebslurm-", dir="/tmp", ignore_cleanup_errors=True) as name:
        os.chmod(name, 0o755)
        yield Path(name)


def _dependencies(requirements, found):
    for needed in map(Requirement, requirements):
        if needed.name not in found and (not needed.marker or needed.marker.evaluate({"extra": ""})):
            found[needed.name] = importlib.metadata.distribution(needed.name)
            _dependencies(found[needed.name].requires or (), found)
    return found


@pytest.fixture(scope="session")
def slurm_python():
    """A venv of the system's Python that the user can read, with a copy of this ebmend and of what it needs."""
    shared("bin/slurm-sandbox")
    require(os.geteuid() == 0, f"needs root, to become {USER}")
    has_user = any(user.pw_name == USER for user in pwd.getpwall())
    require(has_user and (UNPACKED / "usr/bin/sbatch").exists(), "needs the Slurm that .ci/run sets up")
    require(os.path.exists(LMOD), "needs Lmod")
    version = "python{}.{}".format(*sys.version_info)
    require(Path(SYSTEM_PYTHON).resolve().name == version, f"needs {SYSTEM_PYTHON} to be {version}")
    with _readable_folder() as venv:
        subprocess.run([SYSTEM_PYTHON, "-m", "venv", "--without-pip", venv], check=True)
        setup = configparser.ConfigParser()  # the metadata of an editable install may be older
        setup.read(ROOT / "setup.cfg")
        for package in _dependencies(setup["options"]["install_requires"].strip().splitlines(), {}).values():
            for source in (Path(os.path.normpath(package.locate_file(file))) for file in package.files):
                if source.is_file() and source.is_relative_to(sys.prefix):
                    target = venv / source.relative_to(sys.prefix)
                    target.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(source, target)
        shutil.copytree(ROOT / "tools/ebmend", venv / "lib" / version / "site-packages/ebmend")
        subprocess.run(["chmod", "-R", "a+rX", venv], check=True)
        yield venv / "bin/python"


@contextlib.contextmanager
def running_slurm(python):
    with _readable_folder() as parent:
        _sandbox("start", parent / "slurm")
        try:
            yield Slurm(parent / "slurm", python)
        finally:
            _sandbox("stop", parent / "slurm")


@pytest.fixture(scope="module")
def slurm(slurm_python):
    with running_slurm(slurm_python) as cluster:
        yield cluster
