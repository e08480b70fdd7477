"""Small projects with real tests and compilers, whose builds are kept, retested and resumed."""

import difflib
import json
import os
import subprocess
import sys
import tarfile
import textwrap
from pathlib import Path
from types import SimpleNamespace

from support.builds import EBMEND
from support.recipes import write

PYTEST = f"{sys.executable} -m pytest"
UNPRIVILEGED = EBMEND if os.geteuid() else ("setpriv", "--bounding-set=-dac_override", *EBMEND)
"""An ebmend that cannot write to a read-only folder, even if the tests run as root."""


def diff(old, new):
    """A patch between two versions of a project's files. None stands for an absent file."""
    text = ""
    for name in sorted({*old, *new}):
        before, after = old.get(name), new.get(name)
        labels = ["/dev/null" if body is None else f"{side}/{name}" for side, body in (("a", before), ("b", after))]
        text += "".join(difflib.unified_diff((before or "").splitlines(True), (after or "").splitlines(True), *labels))
    return text


def snapshot(folder):
    """Each file below a folder, with its content and its time."""
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


class Project:
    """A recipe for an archive of these files, in a workshop, with a data folder of its own."""

    def __init__(self, workshop, files, name="demo", version="1.0", **parameters):
        self.workshop, self.name, self.root = workshop, name, workshop.root
        self.files = {path: textwrap.dedent(text) for path, text in files.items()}
        self.parameters = parameters | {"version": version}
        self.patches = []
        workshop.env |= {"EBMEND_DATA_DIR": str(self.root / "data"), "TRACE": str(self.root / "trace")}
        for path, text in {"f.txt": "one\n", **self.files}.items():
            file = write(self.root / "archive" / path, text)
            file.chmod(0o755 if text.startswith("#!") else 0o644)
            os.utime(file, (1.6e9, 1.6e9))
        with tarfile.open(workshop.sources / "tree.tar.gz", "w:gz") as archive:
            archive.add(self.root / "archive", "tree")
        self.write_recipe()

    def write_recipe(self, **changes):
        self.parameters |= changes
        self.recipe = self.workshop.recipe(self.name, patches=self.patches or None, **self.parameters)

    def patch_file(self, name, edits):
        """Write a patch beside the recipe. `edits` has for each file a new text, None, or (old, new) to replace."""
        new = {
            path: self.files[path].replace(*edit) if isinstance(edit, tuple) else edit and textwrap.dedent(edit)
            for path, edit in edits.items()
        }
        return write(self.root / name, diff({path: self.files.get(path) for path in edits}, new))

    def set_patches(self, **patches):
        """Give the recipe these patches, each made for the files as they are in the archive."""
        self.patches = [self.patch_file(f"{name}.patch", edits).name for name, edits in patches.items()]
        self.write_recipe()

    def fake_module(self, name, version, root=sys.prefix, more=()):
        lines = [f"setenv EBROOT{name.upper()} {root}", f"setenv EBVERSION{name.upper()} {version}", *more]
        text = "\n".join(["#%Module", f"prepend-path PATH {root}/bin", *lines, ""])
        write(self.workshop.prefix / "modules/all" / name / version, text)

    def build(self, *flags, **options):
        return self.workshop.build(self.recipe, *flags, **options)

    def start(self, *words, env=None, program=EBMEND, **streams):
        variables = {**os.environ, **self.workshop.env, **(env or {})}
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        return subprocess.Popen([*program, *map(str, words)], cwd=self.root, env=variables, text=True, **streams)

    def ebmend(self, *words, input="", env=None, program=EBMEND):
        process = self.start(*words, env=env, program=program)
        out, err = process.communicate(input, timeout=600)
        assert "ebmend/" not in err.partition("Traceback (most recent call last)")[2], err
        return SimpleNamespace(code=process.returncode, out=out, err=err, json=out.startswith("{") and json.loads(out))

    def retest(self, built, *words):
        """The verdict on each test, by the last part of its id."""
        run = self.ebmend("retest", built.folder, *words, "--format=json")
        assert run.code in (0, 1), run.err
        verdicts = {test["id"].replace("::", ".").rpartition(".")[2]: test["verdict"] for test in run.json["tests"]}
        assert run.code == any(verdict != "passes" for verdict in verdicts.values())
        return verdicts

    def traced(self):
        """The lines that were added to $TRACE since the last call."""
        trace = self.root / "trace"
        lines = trace.read_text().split() if trace.exists() else []
        trace.unlink(missing_ok=True)
        return sorted(lines)

    @property
    def build_dir(self):
        return self.workshop.prefix / "build"
