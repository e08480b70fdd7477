"""Small sources and patches for the tests of porting."""

import subprocess

from ebmend.patch.write import diff_file
from ebmend.port.model import Versions

VERSIONS = Versions("1.0", "2.0")
BASE = """import os


class TestMath:
    def test_sum(self):
        values = load_values('numbers', 3)
        total = compute_total(values, start=0)
        self.assertClose(total, 'six', atol=1e-7)
        release_values(values)

    def test_other(self):
        picture = render_picture(width=10)
        assert picture.is_complete()
"""
FIXED = BASE.replace("start=0", "start=1")
SKIPPED = BASE.replace("    def test_sum", "    @skip('broken on this machine')\n    def test_sum")
WRAPPED = BASE.replace("(values, start=0)", "(\n            values,\n            start=0,\n        )").replace("'", '"')


def write(folder, files):
    folder.mkdir(exist_ok=True)
    for name, text in ({"t.py": files} if isinstance(files, str) else files).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode("latin-1"))
    return folder


def diff(old, new, name="t.py"):
    return b"Why it is needed\n" + diff_file(name, old and old.encode("latin-1"), new and new.encode("latin-1"))


def gnu(data, folder):
    subprocess.run(["patch", "-p1", "-F0", "-s", "--no-backup-if-mismatch"], input=data, cwd=folder, check=True)
