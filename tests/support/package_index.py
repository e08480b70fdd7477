"""A Python package index on loopback, and a collection whose bundles take their extensions from it."""

import hashlib
import json

import pytest

from support.archives import tar_bytes
from support.collections import add_recipe, add_toolchains
from support.recipes import write
from support.server import serving

OLD, NEW = "GCCcore/13.3.0", "GCCcore/14.2.0"
PYTHON = {OLD: ("Python", "3.12.3"), NEW: ("Python", "3.13.1")}


def project(*requirements, backend=None, more=""):
    """The files of a release. `backend` is a module and its package."""
    text = f"[build-system]\nbuild-backend = {backend[0]!r}\nrequires = {list(backend[1:])}\n" if backend else ""
    return {"pyproject.toml": f"{text}[project]\ndependencies = {list(requirements)}\n{more}"}


class IndexSite:
    """Two generations, with numpy 1.26 in the old one and 2.2 in the new."""

    def __init__(self, folder, server):
        self.root, self.server = add_toolchains(folder / "easyconfigs"), server
        self._sources = folder / "sources"
        self._pages, self._sums, self.archives = {}, {}, {}
        for toolchain, numpy in ((OLD, "1.26"), (NEW, "2.2")):
            add_recipe(self.root, *PYTHON[toolchain], toolchain, body="exts_list = [('setuptools', '70.0')]")
            self.provider("SciPy-bundle", "1", toolchain, {"numpy": numpy})

    def run(self, ebmend, *words, output="json"):
        """Run a command online, through the fixture `ebmend`."""
        return ebmend(*words, f"--sourcepath={self._sources}", f"--format={output}", env={"EBMEND_OFFLINE": ""})

    def publish(self, name, version, files=None, day="2025-01-01", **fields):
        stem = f"{name}-{version}"
        data = tar_bytes({f"{stem}/{path}": text for path, text in (files or project()).items()}, compression="gz")
        self.archives[name, version] = data
        self._sums[name, version] = sha256 = hashlib.sha256(data).hexdigest()
        file = {"url": self.server.answer(f"/files/{stem}.tar.gz", data), "hashes": {"sha256": sha256}}
        key = name.lower().replace("_", "-")
        self._pages.setdefault(key, []).append(file | {"upload-time": day and f"{day}T23:59:00Z"} | fields)
        self.server.answer(f"/simple/{key}/", json.dumps({"files": self._pages[key]}).encode())

    def provider(self, name, version, toolchain, packages):
        """A recipe that has packages, and no sources."""
        body = f"exts_list = {list(packages.items())}"
        return self._as_bundle(add_recipe(self.root, name, version, toolchain, [PYTHON[toolchain]], body=body))

    def bundle(self, name, version, extensions=(), dependencies=(), build=(), more="", toolchain=OLD):
        """Each extension is a published name and version, and perhaps options. The software itself comes last."""
        lines = []
        for one, release, *options in (*extensions, (name, version)):
            written = dict(*options, checksums=[self._sums[one, release]])
            lines.append(f"    ({one!r}, {'version' if one == name else repr(release)}, {written}),\n")
        body = f"exts_list = [\n{''.join(lines)}]\n{more}"
        listed = [PYTHON[toolchain], *dependencies]
        return self._as_bundle(add_recipe(self.root, name, version, toolchain, listed, build, body=body))

    def _as_bundle(self, path):
        return write(path, path.read_text().replace("'Bundle'", "'PythonBundle'"))


@pytest.fixture
def site(tmp_path, monkeypatch):
    with serving(monkeypatch) as server:
        yield IndexSite(tmp_path, server)
