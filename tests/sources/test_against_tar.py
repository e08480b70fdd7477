"""Seeded random archives and `extract_cmd`s, which must give the files that GNU tar, unzip and a shell give."""

import contextlib
import io
import os
import random
import shutil
import subprocess
import tarfile

import pytest

from ebmend.errors import EbmendError
from ebmend.patch.tree import TreeEntry
from ebmend.progress import SILENT
from ebmend.sources.build_dir import BuildDir
from ebmend.sources.index import ArchiveFiles
from ebmend.sources.unpacking import PlaceStep, UnpackStep, read_command
from support.archives import tar_bytes, zip_bytes
from support.recipes import write
from support.trees import read_folder

ROUNDS = int(os.environ.get("EBMEND_TEST_ROUNDS", "60"))
NAMES = ["f", "g", "./f", "d/f", "d//g", "/d/h", "d/e/" + "n" * 120, "l" * 90 + "/" + "m" * 90, "caf\u00e9", "\udcff"]


def listed(files, folder=""):
    """In the form that `read_folder` gives."""
    entries = {}
    for name in files.children(folder, 1000):
        entry = files.entry(path := f"{folder}/{name}" if folder else name)
        if entry.kind == "folder":
            entries |= listed(files, path)
        elif entry.kind == "file":
            entries[path] = TreeEntry("file", 0o755 if entry.mode & 0o100 else 0o644, files.read(path))
        elif entry.kind == "link":
            entries[path] = entry
    return entries


def opened(path):
    return contextlib.closing(ArchiveFiles(path, NAMES, path.parent / "cache", SILENT))


def run_in_new_folder(command, root):
    """The files that it leaves, or None if it fails."""
    shutil.rmtree(root, ignore_errors=True)
    root.mkdir()
    done = subprocess.run(["sh", "-c", command], cwd=root, capture_output=True, stdin=subprocess.DEVNULL)
    return None if done.returncode else read_folder(root)


def random_tar(rng):
    buffer, written = io.BytesIO(), []
    form = rng.choice([tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
    with tarfile.open(fileobj=buffer, mode="w", format=form, pax_headers=rng.choice([{}, {"comment": "1"}])) as archive:
        for _ in range(rng.randrange(1, 7)):
            info, data = tarfile.TarInfo(rng.choice(NAMES)), b""
            info.type, info.mode = rng.choice(b"0 0 0 0 \0 7 Q V 1 1 2 6".split(b" ")), rng.choice([0o644, 0o755])
            if info.type in b"12":
                info.linkname = rng.choice(written or NAMES) if info.type == b"1" else rng.choice(["f", "t" * 150])
            elif info.type not in b"6V":
                data = rng.randbytes(rng.choice([0, 5, 512, 700]))
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
            written.append(info.name)
    return buffer.getvalue()


@pytest.mark.slow
def test_tar_gives_the_files_that_gnu_tar_unpacks(tmp_path):
    compared = 0
    for seed in range(ROUNDS):
        path = write(tmp_path / "a.tar", random_tar(random.Random(seed)))
        if (expected := run_in_new_folder("tar xf ../a.tar", tmp_path / "out")) is not None:
            try:
                with opened(path) as files:
                    assert listed(files) == expected, seed
                compared += 1
            except EbmendError as error:
                assert "has twice" in error.message, seed
    assert compared > ROUNDS / 2


def random_command(rng):
    def path():
        return rng.choice(["top", "top/d", "top/f", "t*/d", "top/d/*", "top/*", "new", "new/d", "link"])

    def folder():
        return rng.choice([".", ".", "top", "top/d", "t*", "new"])

    steps = [
        lambda: f"tar xzf %s -C {folder()} --strip-components={rng.randrange(3)}",
        lambda: f"zcat %s | tar -xf - --one-top-level={rng.choice(['top', 'new'])}",
        lambda: f"mkdir -p {rng.choice(['new', 'new/d', 'top/d'])}",
        lambda: f"rm -rf {path()}",
        lambda: f"cd {rng.choice(['top', 'new'])}",
        lambda: f"mv {path()} {rng.choice([folder(), 'new'])}",
        lambda: f"cp -a {path()} {rng.choice([folder(), 'new'])}",
        lambda: f"{rng.choice(['cp', 'ln -s'])} %s {rng.choice([folder(), 'copy'])}",
        lambda: r'find . -type f -print0 | xargs -0 sed -i "s/\r$//g"',
    ]
    return " && ".join(["tar xf %s", *(rng.choice(steps)() for _ in range(rng.randrange(1, 5)))])


@pytest.mark.slow
def test_extract_cmd_leaves_the_files_that_a_shell_leaves(tmp_path):
    members = {"top/f": "f\r\n", "top/.hidden": "", "top/d/g": "g\r", "top/d/e/h": "h\n"}
    path, compared = write(tmp_path / "a.tar.gz", tar_bytes(members, compression="gz")), 0
    with opened(path) as archive:
        for seed in range(ROUNDS):
            command, files = random_command(random.Random(seed)), BuildDir()
            if (expected := run_in_new_folder(command % ((path,) * command.count("%s")), tmp_path / "out")) is None:
                continue
            with contextlib.suppress(EbmendError):  # a wildcard for several targets
                for step in read_command(command):
                    if isinstance(step, UnpackStep):
                        files.unpack(archive, step)
                    elif isinstance(step, PlaceStep):
                        files.place(path, path.name, step)
                    else:
                        files.rearrange(step)
                assert listed(files) == expected, command
                compared += 1
    assert compared > ROUNDS / 5


@pytest.mark.parametrize("system", [0, 3, 11], ids=["dos", "unix", "ntfs"])
def test_zip_gives_the_files_that_unzip_unpacks(system, tmp_path):
    data = zip_bytes({"top/f": "one\n", "top/link": TreeEntry("link", None, b"f"), "top/back\\slash": ""})
    path = write(tmp_path / "a.zip", data.replace(b"PK\1\2\x14\3", b"PK\1\2\x14%c" % system))
    with opened(path) as files:
        assert listed(files) == run_in_new_folder("unzip -qq ../a.zip", tmp_path / "out")
