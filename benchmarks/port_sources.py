"""Releases from the package index and the Debian mirror that pip and apt are set up for, known by their SHA-256."""

import hashlib
import re
import subprocess
import tempfile
from pathlib import Path

SUITES = ("bullseye", "bookworm", "trixie")
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
LARGEST = 70_000_000


def _output(*command, cwd=None):
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False).stdout


class Store:
    def __init__(self, folder):
        self.folder = folder.resolve()
        self.debian = {}
        self._listed = {}
        state = self.folder / "apt"
        places = {"Etc::SourceList": state / "sources.list", "Etc::SourceParts": "-", "State::Lists": state / "lists"}
        self._apt = ["apt-get", "-qq", f"-oDir::Cache={state}", *(f"-oDir::{k}={v}" for k, v in places.items())]

    def list_debian(self):
        """The system's own apt state is left alone."""
        state = self.folder / "apt"
        (state / "lists/partial").mkdir(parents=True, exist_ok=True)
        mirrors = _output("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)").split()
        mirror = next(uri for uri in mirrors if uri.rstrip("/").endswith("/debian"))
        lines = (f"deb-src [signed-by={KEYRING}] {mirror} {suite} main\n" for suite in SUITES)
        (state / "sources.list").write_text("".join(lines))
        subprocess.run([*self._apt, "update"], check=True)
        for index in sorted(state.glob("lists/*_Sources*")):
            for entry in _output("/usr/lib/apt/apt-helper", "cat-file", index).split("\n\n"):
                for sha256, size in re.findall(r"^ ([0-9a-f]{64}) (\d+) \S+\.orig\.tar\.\w+$", entry, re.M):
                    if int(size) <= LARGEST:
                        self.debian[sha256] = "=".join(re.findall(r"^(?:Package|Version): (.*)", entry, re.M))

    def get(self, release):
        """None if it cannot be had."""
        path = self.folder / release["sha256"][:16] / release["file"]
        if not path.exists():
            data = self._from_index(release) if release["project"] else self._from_debian(release)
            if hashlib.sha256(data).hexdigest() != release["sha256"]:
                return None
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        return path

    def _from_index(self, release):
        """With pip's own finder, as `pip download` would run the package's setup.py."""
        from pip._internal.commands import create_command

        command = create_command("download")
        options, _ = command.parse_args(["--no-binary", ":all:", "--no-cache-dir"])
        session, project = command._build_session(options), release["project"]
        if project not in self._listed:
            finder = command._build_package_finder(options, session, ignore_requires_python=True)
            self._listed[project] = {found.link.hash: found.link for found in finder.find_all_candidates(project)}
        link = self._listed[project].get(release["sha256"])
        return session.get(link.url_without_fragment, headers={"Accept-Encoding": "identity"}).content if link else b""

    def _from_debian(self, release):
        with tempfile.TemporaryDirectory() as folder:
            _output(
                *self._apt, "source", "--download-only", "--only-source", self.debian[release["sha256"]], cwd=folder
            )
            files = (path.read_bytes() for path in Path(folder).glob("*.orig.tar.*"))
            return next((data for data in files if hashlib.sha256(data).hexdigest() == release["sha256"]), b"")
