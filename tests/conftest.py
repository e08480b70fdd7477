"""Every test runs offline, with its own folders and none of the machine's EasyBuild settings."""

import json
import os
import resource
import shutil
import socket
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass

import pytest

from ebmend import cache
from ebmend.config import Settings
from ebmend.eb.info import load_eb_info

SCRUBBED = ("EASYBUILD_", "EBMEND_", "GIT_", "GITHUB_", "GH_", "PYTHONUNBUFFERED")

MARKS_BY_FIXTURE = {"modules_tool": "eb", "slurm_python": "slurm", "torch": "torch"}
WEIGHTS = {"slurm": 20, "torch": 10, "eb": 5, "browser": 2, "slow": 1}
"""About how many seconds a test with each mark takes."""


def pytest_configure(config):
    config.option.loadscopereorder = False  # xdist would start with the files that have the most tests


def pytest_collection_modifyitems(items):
    """Mark tests by their fixtures, and start the slowest files first, so that the workers end together."""
    weights = Counter()
    for item in items:
        for fixture in MARKS_BY_FIXTURE.keys() & item.fixturenames:
            item.add_marker(MARKS_BY_FIXTURE[fixture])
        weights[item.path] += max((WEIGHTS.get(mark.name, 0) for mark in item.iter_markers()), default=0)
    items.sort(key=lambda item: (-weights[item.path], item.path))


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # held but not listening, so no test can reach any GitHub by accident
        for name in list(os.environ):
            if name.startswith(SCRUBBED) and not name.startswith("EBMEND_TEST_"):
                patch.delenv(name)
        patch.delenv("CI", raising=False)  # PyTorch's tests would want the tools of its own CI
        settings = {
            "PATH": os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"],
            "XDG_CONFIG_HOME": home / "config",
            "EBMEND_CACHE_DIR": home / "cache",
            "EBMEND_DATA_DIR": home / "data",
            "EBMEND_OFFLINE": "1",
            "EBMEND_DEBUG": "1",
            "EBMEND_GITHUB_PAUSE": "0",
            "EASYBUILD_PREFIX": home / "prefix",
            "EASYBUILD_ALLOW_USE_AS_ROOT_AND_ACCEPT_CONSEQUENCES": "1",
            # A test that goes online has a server on loopback, and must not fall back to EasyBuild's mirror.
            "EASYBUILD_EXTRA_SOURCE_URLS": "file:///nonexistent",
            "GITHUB_API_URL": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        for name, value in settings.items():
            patch.setenv(name, str(value))
        yield home


@pytest.fixture(scope="session")
def eb_info(isolated):
    return load_eb_info(Settings.load())


@pytest.fixture
def settings(tmp_path, eb_info):
    """With a cache of its own, which holds only what eb has answered so far. To ask again would take a second."""
    shutil.copytree(Settings.load().cache_dir / cache.FACTS.name, tmp_path / "cache" / cache.FACTS.name)
    return Settings(cache_dir=tmp_path / "cache", offline=True)


@dataclass
class Run:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def ebmend(tmp_path):
    """Run the real command in the test's folder. `env` adds variables.

    `capped` holds each process to 1 GiB and a minute of CPU, which only runaway work reaches. `largest_file` makes a
    write past that many bytes fail, as on a full disk.
    """

    def run(*args, env=None, cwd=None, input="", capped=False, largest_file=None):
        def set_limits():
            if capped:
                resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
                resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
            if largest_file is not None:
                resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))

        done = subprocess.run(
            [sys.executable, "-P", "-m", "ebmend", *map(str, args)],
            cwd=cwd or tmp_path,
            env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
            input=input,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=300,
            preexec_fn=set_limits if capped or largest_file is not None else None,
        )
        assert not capped or (done.returncode >= 0 and "error: out of memory" not in done.stderr), "past the cap"
        assert "Traceback (most recent call last)" not in done.stderr or "ebmend/" not in done.stderr, done.stderr
        return Run(done.returncode, done.stdout, done.stderr)

    return run
