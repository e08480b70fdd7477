import gzip
import io
import os
import random
import subprocess
import tarfile
import tracemalloc
import zipfile

import pytest

from ebmend.errors import EbmendError
from ebmend.patch.tree import FOLDER, TreeEntry
from ebmend.progress import Progress
from ebmend.sources import archive, digests, index, inflate, listing
from ebmend.sources.index import ArchiveFiles
from support.archives import settled, tar_bytes, write_archive, zip_bytes
from support.recipes import sha256, write
from support.trees import as_entries, write_folder

NOISE = random.Random(1).randbytes(3000)
FILES = {
    "top/f.txt": "one\n",
    "top/empty": "",
    "top/block": b"x" * 512,
    "top/noise": NOISE,
    "top/caf\u00e9 menu": "tea\n",
    "top/run.sh": TreeEntry("file", 0o755, b"true\n"),
    "top/link": TreeEntry("link", None, b"f.txt"),
    "top/hollow": FOLDER,
    "top/" + "deep/" * 25 + "file": "far\n",
}


class Scans(Progress):
    count = 0

    def status(self, text, done=None, total=None):
        self.count += text is not None


@pytest.fixture
def scans():
    return Scans()


@pytest.fixture
def opened(tmp_path, scans):
    all_files = []

    def open_archive(path, names=("b/f.txt",), cache=tmp_path / "cache"):
        all_files.append(ArchiveFiles(path, names, cache, scans))
        return all_files[-1]

    yield open_archive
    for files in all_files:
        files.close()


def everything(path):
    return list(archive.members(path, lambda name, size: True))


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz", "a.tar.bz2", "a.tar.xz", "a.zip"])
def test_archive_gives_its_files_links_and_folders(name, tmp_path, opened):
    files = opened(write_archive(tmp_path / name, FILES), FILES)
    for path, entry in as_entries(FILES).items():
        found = files.entry(path)
        assert found.kind == entry.kind
        if entry.kind == "file":
            assert (found.mode, files.read(path)) == (entry.mode, entry.data)
    assert files.entry("top/link").data == b"f.txt"
    assert files.entry("top/deep/deep").kind == "folder"
    assert files.entry("top/absent") is None
    assert (files.children("", 9), files.named("f.txt")) == (["top"], ["top/f.txt"])


def assert_as_tarfile_reads_it(path):
    with tarfile.open(path) as reference:
        expected = [
            (info.name, info.mode & 0o777, info.linkname, reference.extractfile(info).read() if info.isreg() else None)
            for info in reference
        ]
    members = everything(path)
    assert [(os.fsdecode(m[0]).rstrip("/"), m[2], os.fsdecode(m[3]), m[4]) for m in members] == expected


@pytest.mark.parametrize("format", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT, tarfile.USTAR_FORMAT])
@pytest.mark.parametrize("chunk", [1024, 1500, 1 << 20])
def test_tar_is_read_as_tarfile_reads_it(format, chunk, tmp_path, monkeypatch):
    monkeypatch.setattr(inflate, "_CHUNK", chunk)
    long = {"top/" + "n" * 200: "long\n", "top/far": TreeEntry("link", None, b"t" * 200), "top/\udcff": "not UTF-8\n"}
    files = FILES if format == tarfile.USTAR_FORMAT else FILES | long
    assert_as_tarfile_reads_it(write_archive(tmp_path / "a.tar", files, format=format, hard_links={"h": "top/f.txt"}))


@pytest.mark.parametrize("format", ["gnu", "oldgnu", "posix", "ustar"])
def test_archive_from_the_real_tar_is_read_as_tarfile_reads_it(format, tmp_path):
    root = write_folder(tmp_path / "tree", {name: file for name, file in FILES.items() if file is not FOLDER})
    os.link(root / "top/f.txt", root / "top/twin")
    subprocess.run(["tar", f"--format={format}", "-cf", tmp_path / "a.tar", "-C", root, "."], check=True)
    assert_as_tarfile_reads_it(tmp_path / "a.tar")


def test_content_counts_and_not_the_name(tmp_path, opened):
    assert opened(write(tmp_path / "a.tar.gz", zip_bytes(FILES))).read("top/f.txt") == b"one\n"


def test_single_compressed_file_is_its_own_member(tmp_path, opened):
    assert opened(write(tmp_path / "f.txt.gz", gzip.compress(b"one\n"))).read("f.txt") == b"one\n"


def test_gzip_in_several_members_with_padding_is_read_whole(tmp_path):
    data = tar_bytes(FILES)
    path = write(tmp_path / "a.tar.gz", gzip.compress(data[:700]) + gzip.compress(data[700:]) + bytes(100))
    assert len(everything(path)) == len(FILES)


def test_hard_link_has_the_content_of_its_target(tmp_path, opened):
    links = {"./top/f.txt": "./top/first", "./top/orphan": "./top/absent"}
    files = opened(write_archive(tmp_path / "a.tar", {"./top/first": "one\n"}, hard_links=links))
    assert (files.starts_with_dot, files.read("top/f.txt")) == (True, b"one\n")
    with pytest.raises(EbmendError, match="hard link"):
        files.read("top/orphan")


def test_names_are_taken_as_tar_takes_them(tmp_path, opened):
    members = {"top/f.txt": "old\n", "./top//f.txt": "new\n", "/top/abs": "", "../out": "", "top/../../out": ""}
    files = opened(write_archive(tmp_path / "a.tar", members))
    assert (files.children("", 9), sorted(files.children("top", 9))) == (["top"], ["abs", "f.txt"])
    assert files.read("top/f.txt") == b"new\n"


@pytest.mark.parametrize("batch", [1, 3, 9])
def test_folder_that_spans_several_batches_is_whole(batch, tmp_path, opened, monkeypatch):
    monkeypatch.setattr(listing, "_BATCH", batch)
    members = {f"top/{number}": "" for number in range(20)} | {"./top/0": TreeEntry("link", None, b"1")}
    files = opened(write_archive(tmp_path / "a.tar", members))
    assert (len(files.children("top", 99)), files.entry("top/0").kind) == (20, "link")


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz", "a.tar.bz2", "a.tar.xz", "a.zip"])
@pytest.mark.parametrize("keep", [0, 0.3, 0.6])
def test_cut_off_archive_is_refused(name, keep, tmp_path):
    path = write_archive(tmp_path / name, {"top/noise": NOISE * 4})
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * keep)])
    with pytest.raises(EbmendError) as caught:
        everything(path)
    assert "download it again" in caught.value.hint


@pytest.mark.parametrize(
    "data",
    [tar_bytes(FILES, compression=kind) for kind in ("gz", "bz2", "xz")]
    + [zip_bytes(FILES, kind) for kind in (zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)],
    ids=["gz", "bz2", "xz", "zip", "zip-bz2", "zip-lzma"],
)
def test_damaged_archive_never_gives_wrong_content(data, tmp_path):
    chance = random.Random(2)
    for _ in range(100):
        damaged = bytearray(data)
        damaged[chance.randrange(len(data))] ^= chance.randrange(1, 256)
        try:
            members = everything(write(tmp_path / "a.tar.gz", bytes(damaged)))
        except EbmendError as error:
            assert "download it again" in error.hint or "is not read" in error.message
        else:
            assert all(member[4] in (NOISE, None) for member in members if member[0] == b"top/noise")


def test_damaged_tar_header_is_refused(tmp_path):
    with pytest.raises(EbmendError, match="header is not valid"):
        everything(write(tmp_path / "a.tar", tar_bytes(FILES).replace(b"top/empty", b"top/EMPTY")))


def test_web_page_in_place_of_an_archive_is_named(tmp_path):
    with pytest.raises(EbmendError, match="but a web page"):
        everything(write(tmp_path / "a.tar.gz", "<html>Sign in</html>"))


def test_pipe_in_place_of_an_archive_is_refused(tmp_path, opened):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(EbmendError, match="not a regular file"):
        opened(tmp_path / "pipe")


def test_file_over_the_limit_is_refused_by_name(tmp_path, opened, monkeypatch):
    monkeypatch.setattr(index, "LARGEST_FILE", 100)
    with pytest.raises(EbmendError, match=r"top/noise .* the limit"):
        opened(write_archive(tmp_path / "a.tar", FILES)).read("top/noise")


def peak_memory(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_does_not_grow_with_the_size_of_the_members(tmp_path, opened):
    header = tarfile.TarInfo("top/huge")
    header.size = 300 << 20
    parts = [gzip.compress(header.tobuf()), gzip.compress(bytes(1 << 20)) * 300, tar_bytes(FILES, compression="gz")]
    files = opened(write(tmp_path / "a.tar.gz", b"".join(parts)))
    assert peak_memory(lambda: files.read("top/f.txt")) < 30 << 20


@pytest.mark.slow
def test_memory_does_not_grow_with_the_number_of_members_in_a_zip(tmp_path):
    path = write_archive(tmp_path / "a.zip", {f"top/{n}": "" for n in range(10_000)}, compression=zipfile.ZIP_STORED)
    assert peak_memory(lambda: sum(1 for _ in archive.members(path, lambda name, size: False))) < 1 << 20


def test_zip_with_64_bit_fields_and_a_comment_is_read(tmp_path, opened, monkeypatch):
    buffer = io.BytesIO()
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 2)
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as writer:
            writer.comment = b"Made for a test"
            writer.writestr("top/noise", NOISE)
            writer.writestr("top/f.txt", "one\n")
    assert opened(write(tmp_path / "a.zip", buffer.getvalue())).read("top/f.txt") == b"one\n"


class TestCache:
    @pytest.fixture
    def path(self, tmp_path):
        return settled(write_archive(tmp_path / "a.tar", FILES))

    def test_second_run_skips_the_archive(self, path, opened, scans):
        assert opened(path).read("top/f.txt") == opened(path).read("top/f.txt") == b"one\n"
        assert scans.count == 1

    def test_files_for_another_series_are_added_to_those_kept(self, path, opened, scans):
        for _ in range(2):
            assert opened(path).read("top/f.txt") == b"one\n"
            assert opened(path, ["b/noise"]).read("top/noise") == NOISE
        assert scans.count == 2

    @pytest.mark.parametrize("wait", [settled, str], ids=["later", "at-once"])
    def test_archive_changed_in_place_gets_no_stale_answer(self, path, opened, tmp_path, wait):
        status = path.stat()
        for word in (b"one\n", b"two\n", b"six\n"):
            path.write_bytes(tar_bytes(FILES | {"top/f.txt": word}))
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
            wait(path)
            assert opened(path).read("top/f.txt") == word
            assert digests.sha256(path, tmp_path / "cache") == sha256(path)

    def test_archive_that_changes_during_a_run_is_refused(self, path, opened):
        files = opened(path)
        files.read("top/f.txt")
        write_archive(path, FILES | {"top/noise": "other"})
        with pytest.raises(EbmendError, match="changed while"):
            files.read("top/noise")

    @pytest.mark.parametrize(
        "damage",
        [
            lambda data: b"",
            lambda data: b"rubbish" * 1000,
            lambda data: data[: len(data) // 2],
            lambda data: data[:140_000] + bytes(len(data) - 140_000),
            lambda data: data.replace(b"one\n", b"two\n"),
            lambda data: data.replace(b"\0/f.txt\0", bytes(8)),
        ],
        ids=["empty", "rubbish", "cut", "zeroed", "content", "listing"],
    )
    def test_damaged_cache_is_made_again(self, path, opened, tmp_path, scans, damage):
        opened(path).read("top/f.txt")
        (store,) = (tmp_path / "cache/archives").glob("*.sqlite")
        store.write_bytes(damage(store.read_bytes()))
        for _ in range(2):
            files = opened(path)
            assert (files.entry("top/f.txt").kind, files.read("top/f.txt")) == ("file", b"one\n")
        assert scans.count == 2

    @pytest.mark.parametrize("record", ["", "[1]", "null", '[[1, 2, 3, 4], "ab"]'])
    def test_damaged_digest_is_made_again(self, path, tmp_path, record):
        digests.sha256(path, tmp_path / "cache")
        next((tmp_path / "cache/digests").glob("*.json")).write_text(record)
        assert digests.sha256(path, tmp_path / "cache") == sha256(path)

    def test_cache_that_cannot_be_written_is_done_without(self, path, opened, tmp_path):
        cache = write(tmp_path / "file", "") / "cache"  # permissions would not stop root
        assert opened(path, cache=cache).read("top/f.txt") == b"one\n"
        assert digests.sha256(path, cache) == sha256(path)

    def test_cache_may_be_deleted_during_a_run(self, path, opened, tmp_path):
        opened(path).read("top/f.txt")
        files = opened(path)
        next((tmp_path / "cache/archives").glob("*.sqlite")).unlink()
        assert (files.read("top/f.txt"), files.read("top/noise")) == (b"one\n", NOISE)


def test_many_hard_links_cost_one_more_scan(tmp_path, opened, scans):
    links = {f"top/link{number}": f"top/file{number}" for number in range(5)}
    path = write_archive(tmp_path / "a.tar", {name: name for name in links.values()}, hard_links=links)
    files = opened(path, links)
    assert ([files.read(name).decode() for name in links], scans.count) == (list(links.values()), 2)
