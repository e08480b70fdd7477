"""Where every patch fits and eb fails all the same, `check --strict` fails too."""

import hashlib
import io
import os
import shutil
import tarfile

import pytest

from support.builds import EBMEND, modules_cache, modules_tool, new_workshop, workshop  # noqa: F401
from support.recipes import write

PATCH = "Says two\n--- a/sub/f.txt\n+++ b/sub/f.txt\n@@ -1 +1 @@\n-one\n+two\n"
CASES = {
    "sound": {},
    **{f"patch with {letter}": {"patch": f"fix{letter}1.patch"} for letter in " (&'"},
    **{f"source with {letter}": {"source": f"x{letter}1.tar"} for letter in " ("},
    "read-only folder": {"mode": 0o555},
    "member that leads out": {"member": ("x/../../g", tarfile.REGTYPE, "")},
    "hard link to nothing": {"member": ("x/g", tarfile.LNKTYPE, "x/absent")},
    "copy under a file": {"copy": "sub/f.txt/g"},
    "no extract step": {"skipsteps": ["extract"]},
}


def make(shop, patch="fix.patch", source="x.tar", mode=0o755, member=None, copy=None, skipsteps=None):
    with tarfile.open(shop.sources / source, "w") as archive:
        members = [("x/sub", tarfile.DIRTYPE, ""), ("x/sub/f.txt", tarfile.REGTYPE, ""), ("x/top", tarfile.REGTYPE, "")]
        for name, kind, target in [*members, *filter(None, [member])]:
            info = tarfile.TarInfo(name)
            info.type, info.linkname, info.size = kind, target, 4 * (kind == tarfile.REGTYPE)
            info.mode, info.uid = mode if kind == tarfile.DIRTYPE else 0o644, os.getuid()
            archive.addfile(info, io.BytesIO(b"one\n"))
    files = [shop.sources / source, write(shop.root / patch, PATCH), *([write(shop.root / "g", "")] if copy else [])]
    checksums = [hashlib.sha256(file.read_bytes()).hexdigest() for file in files]
    patches = [patch, *([("g", copy)] if copy else [])]
    return shop.recipe("x", sources=[source], patches=patches, checksums=checksums, skipsteps=skipsteps)


@pytest.mark.eb
@pytest.mark.parametrize("case", CASES)
def test_check_fails_where_eb_does(case, workshop, ebmend):  # noqa: F811
    recipe, program = make(workshop, **CASES[case]), EBMEND
    if "mode" in CASES[case] and os.geteuid() == 0:
        if not shutil.which("setpriv"):
            pytest.skip("needs setpriv, to take from root its right to write anywhere")
        program = ("setpriv", "--bounding-set=-dac_override", *EBMEND)
    checked = ebmend("check", "--strict", recipe, "--sourcepath", workshop.sources)
    built = workshop.build(recipe, eb=["--stop=patch"], program=program)
    assert (checked.code, built.code) == ((0, 0) if case == "sound" else (1, 1)), checked.out + built.out
