"""Renames, modes, subfolders and the ways in which files are saved."""

import gzip
import os
import subprocess

import pytest

from ebmend.port.model import OriginalPatch
from ebmend.port.series import port_series
from support.porting import BASE, FIXED, VERSIONS, WRAPPED, diff, gnu, write

RENAME = b"diff --git a/t.py b/u.py\nsimilarity index 90%\nrename from t.py\nrename to u.py\n"
EDIT = diff(BASE, FIXED).partition(b"\n")[2].replace(b"b/t.py", b"b/u.py")
MODE = b"diff --git a/t.py b/t.py\nold mode 100644\nnew mode 100755\n"
PORT = "patch", "port", "--old-source=old", "--new-source=new", "--output=out"
PORTED = WRAPPED.replace("start=0", "start=1")


@pytest.fixture
def carry(tmp_path, settings):
    """The result, and the new sources as GNU patch leaves them."""

    def run(data, new):
        trees = write(tmp_path / "old", BASE), write(tmp_path / "new", new)
        (result,) = port_series([OriginalPatch("p", b"Why\n" + data, level=1)], *trees, VERSIONS, settings)
        if result.carried:
            gnu(result.data, trees[1])
        return result, {str(path.relative_to(trees[1])): path.read_text() for path in trees[1].rglob("*.py")}

    return run


def test_a_rename_keeps_upstreams_edits(carry):
    result, files = carry(RENAME + EDIT, WRAPPED)
    assert (result.verdict, result.review, result.level, files) == ("merged", (), 1, {"u.py": PORTED})
    assert result.data.startswith(b"Why\ndiff --git a/t.py b/u.py\nrename from t.py\nrename to u.py\n")


def test_a_plain_rename_is_kept(carry):
    result, files = carry(RENAME, WRAPPED)
    assert (result.verdict, result.review, files) == ("kept", (), {"u.py": WRAPPED})


def test_a_rename_follows_a_file_that_moved(carry):
    result, files = carry(RENAME, {"src/t.py": BASE})
    assert (result.verdict, bool(result.review), files) == ("merged", True, {"u.py": BASE})


@pytest.mark.parametrize(
    ("new", "verdict"),
    [({"u.py": FIXED}, "upstream"), ({"u.py": BASE}, "merged"), ({"other.py": "pass\n"}, "obsolete")],
)
def test_a_rename_that_is_not_needed(carry, new, verdict):
    result, files = carry(RENAME + EDIT, new)
    assert (result.verdict, files) == (verdict, {"u.py": FIXED} if "u.py" in new else new)


def test_a_rename_onto_a_file_of_upstreams_is_doubted(carry):
    result, _ = carry(RENAME, {"t.py": BASE, "u.py": "pass\n"})
    assert "which upstream has too" in result.review[0]


def test_a_change_of_mode_is_carried_with_a_merge(carry, tmp_path):
    result, files = carry(MODE + diff(BASE, FIXED).partition(b"\n")[2], WRAPPED)
    assert (result.verdict, files) == ("merged", {"t.py": PORTED})
    assert os.access(tmp_path / "new/t.py", os.X_OK)


def test_a_mode_that_upstream_has_set(carry, tmp_path):
    (write(tmp_path / "new", BASE) / "t.py").chmod(0o755)
    result, _ = carry(MODE, BASE)
    assert (result.verdict, result.review) == ("upstream", ())


@pytest.fixture
def trees(tmp_path):
    (tmp_path / "a.patch").write_bytes(diff(BASE, FIXED))
    return write(tmp_path / "old", BASE), write(tmp_path / "new", WRAPPED)


def test_a_subfolder(tmp_path, ebmend, trees):
    write(trees[0], {"lib/t.py": BASE, "t.py": "pass\n"}), write(trees[1], {"lib/t.py": WRAPPED})
    run = ebmend(*PORT, "a.patch", "--subdir=lib")
    assert run.out.splitlines()[-1] == "1 merged"
    gnu((tmp_path / "out/a.patch").read_bytes(), trees[1] / "lib")
    assert ((trees[1] / "lib/t.py").read_text(), (trees[1] / "t.py").read_text()) == (PORTED, WRAPPED)


def test_a_subfolder_that_the_sources_lack_is_named(ebmend, trees):
    run = ebmend(*PORT, "a.patch", "--subdir=lbi")
    assert (run.code, "no folder lbi" in run.out) == (1, True)


def test_kept_patches_of_one_name_are_numbered_and_stay_compressed(tmp_path, ebmend, trees):
    for folder in "xy":
        write(tmp_path / folder, {"a.patch.gz": gzip.compress(diff(None, "pass\n", folder)).decode("latin-1")})
    assert ebmend(*PORT, "x/a.patch.gz", "y/a.patch.gz").code == 0
    assert (tmp_path / "out/a-2.patch.gz").read_bytes() == (tmp_path / "y/a.patch.gz").read_bytes()


@pytest.mark.parametrize("folder", ["-a [b]* 'c'", os.fsdecode(b"caf\xe9"), "caf\u00e9"])
def test_odd_folders_in_a_c_locale(tmp_path, ebmend, folder):
    write(tmp_path / "old", BASE), write(tmp_path / "new", {f"{folder}/t.py": WRAPPED})
    (tmp_path / "a.patch").write_bytes(diff(BASE, FIXED))
    run = ebmend(*PORT, "a.patch", env={"LC_ALL": "C", "PYTHONUTF8": 0, "PYTHONCOERCECLOCALE": 0})
    assert run.code == 0, run.out + run.err
    subprocess.run(["patch", "-p1", "-i", tmp_path / "out/a.patch"], cwd=tmp_path / "new", check=True)
    assert (tmp_path / "new" / folder / "t.py").read_text() == PORTED


@pytest.mark.parametrize("start", ["\xef\xbb\xbf", ""])
def test_sources_that_upstream_saved_on_windows(port, start):
    result, text = port(FIXED, start + BASE.replace("\n", "\r\n"))
    assert (result.carried, text) == (True, start + FIXED.replace("\n", "\r\n"))


def test_sources_that_upstream_saved_in_utf_16_are_not_called_gone(port):
    result, _ = port(FIXED, BASE.encode("utf-16").decode("latin-1"))
    assert result.verdict == "conflict"
    assert "UTF-16" in result.review[0]


def test_a_full_disk_leaves_no_patch(tmp_path, ebmend, trees):
    (tmp_path / "b.patch").write_bytes(diff(None, "x = 1\n" * 2000, "n.py"))
    run = ebmend(*PORT, "a.patch", "b.patch", largest_file=4000)
    assert (run.code, "File too large" in run.err) == (2, True)
    assert not list(tmp_path.glob("out/*"))
