"""Real builds: a folder with recipes and a prefix, in which `ebmend build` runs the real eb."""

import functools
import json
import os
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path

import jsonschema
import pytest

from ebmend.config import Settings
from ebmend.eb.modules import find_modules_tool
from ebmend.errors import EbmendError
from ebmend.progress import SILENT
from ebmend.report.validity import SCHEMA
from support.recipes import write, write_recipe
from support.shared import require

EBMEND = (sys.executable, "-P", "-m", "ebmend")
JUNIT = '<testsuite name="s"><testcase classname="C" name="t"/></testsuite>'


@pytest.fixture(scope="session")
def modules_cache(tmp_path_factory):
    """A cache that all workers of one run share."""
    base = tmp_path_factory.getbasetemp()
    return (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "modules-cache"


@pytest.fixture(scope="session")
def modules_tool(eb_info, modules_cache):
    """The machine's modules tool, or else one that ebmend installs. That is the only download these tests allow."""
    try:
        return find_modules_tool(eb_info.site, Settings(cache_dir=modules_cache), SILENT)
    except EbmendError as error:
        require(False, f"needs a modules tool: {error}")


@pytest.fixture(scope="session")
def new_workshop(modules_tool, tmp_path_factory):
    return lambda name="workshop": Workshop(tmp_path_factory.mktemp("build") / name, modules_tool.env)


@pytest.fixture
def workshop(new_workshop):
    return new_workshop()


def other_eb(workshop, version):
    """The variable that makes ebmend use an older EasyBuild."""
    folder = Path(sys.prefix, "other-eb", version)
    require(folder.is_dir(), f"needs EasyBuild {version} in {folder}, where .ci/run puts it")
    script = f'#!/bin/sh\nPYTHONPATH="{folder}" exec "{sys.executable}" -P -m easybuild.main "$@"\n'
    write(eb := workshop.root / "bin/eb", script).chmod(0o755)
    return {"EBMEND_EB": str(eb)}


@functools.cache
def validator():
    return jsonschema.Draft202012Validator(json.loads(SCHEMA.read_text()))


@dataclass
class Built:
    code: int
    out: str
    err: str
    folder: Path

    def __post_init__(self):
        assert self.code in (0, 1, 2, 130) and "Traceback (most recent call last)" not in self.err, self.err
        self.report, self.markdown = None, None
        if self.code != 2:
            self.report = json.loads((self.folder / "report.json").read_text())
            self.markdown = (self.folder / "report.md").read_text()
            validator().validate(self.report)

    def __getitem__(self, name):
        """The entry of the recipe with this name."""
        (build,) = [build for build in self.report["builds"] if build["recipe"].rpartition("-")[0] == name]
        return build

    @property
    def statuses(self):
        return [(build["recipe"].rpartition("-")[0], build["status"]) for build in self.report["builds"]]

    def log(self, name, log):
        return (self.folder / self[name]["logs"][log]).read_text()

    def junit(self, name):
        folder = self.folder / self[name]["logs"]["junit"]
        return {path.name: path.read_text() for path in folder.rglob("*.xml")}


class Workshop:
    def __init__(self, root, env):
        self.root = root
        self.prefix = root / "prefix"
        self.runs = 0
        scratch = root.parent / "tmp"
        scratch.mkdir(parents=True)
        self.env = {**env, "TMPDIR": str(scratch)}
        write(root / "tree/f.txt", "one\n")
        shipped = write(root / "tree/shipped.xml", JUNIT)
        os.utime(shipped, (1e9, 1e9))
        self.sources = root / "sources"
        self.sources.mkdir()
        with tarfile.open(self.sources / "tree.tar.gz", "w:gz") as archive:
            archive.add(root / "tree", "tree")

    def recipe(self, name, *, folder=".", version="1.0", easyblock="Tarball", extra="", **parameters):
        """A recipe that installs `f.txt`. A parameter that is None is left out."""
        defaults = {"sources": ["tree.tar.gz"], "sanity_check_paths": {"files": ["f.txt"], "dirs": []}}
        lines = [f"{key} = {value!r}\n" for key, value in (defaults | parameters).items() if value is not None]
        return write_recipe(self.root / folder, "".join(lines) + extra, name=name, version=version, easyblock=easyblock)

    def start(self, *recipes, eb=(), env=None, report_dir=None, program=EBMEND, **streams):
        self.runs += 1
        folder = report_dir or self.root / f"report-{self.runs}"
        paths = ("--prefix", self.prefix, "--sourcepath", self.sources, "--report-dir", folder)
        variables = {**os.environ, **self.env, **(env or {})}
        process = subprocess.Popen(
            list(map(str, [*program, "build", *recipes, *paths, "--", "--disable-rpath", *eb])),
            cwd=self.root,
            env={name: str(value) for name, value in variables.items() if value is not None},
            encoding="utf-8",
            errors="replace",
            **{"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams},
        )
        process.folder = folder
        return process

    def finish(self, process):
        try:
            out, err = process.communicate(timeout=600)
        finally:
            process.terminate()
        return Built(process.returncode, out or "", err or "", process.folder)

    def build(self, *recipes, **options):
        """`eb` has eb's options. In `env`, None unsets a variable."""
        return self.finish(self.start(*recipes, **options))

    def installed(self, name, file="f.txt", version="1.0"):
        return self.prefix / "software" / name / version / file
