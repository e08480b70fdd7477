"""`port` takes `crates` from the new release's Cargo.lock."""

import pytest

from ebmend import api
from support.archives import write_archive
from support.checking import change
from support.recipes import sha256, write, write_recipe

LONG = "a-crate-with-a-name-that-needs-a-line-of-its-own"


def locked(name, source="registry+https://example.org/crates.io-index"):
    return f'[[package]]\nname = "{name}"\nversion = "2.0"\nsource = "{source}"\nchecksum = "{sha256(name)}"\n'


def port(folder, ebmend, files, patched="f.txt"):
    old = write_archive(folder / "demo-1.0.tar.gz", {f"demo/{patched}": "one\n"})
    write_archive(folder / "demo-2.0.tar.gz", {f"demo/{n}": text for n, text in {patched: "one\n", **files}.items()})
    sums = [sha256(old), "a" * 64, "b" * 64, sha256(write(folder / "a.patch", change(patched)))]
    body = "sources = [SOURCE_TAR_GZ]\ncrates = [\n    ('a', '1.0'),\n    ('gone', '1.0'),\n]\npatches = ['a.patch']\n"
    body += "checksums = [\n" + "".join(f"    {value!r},\n" for value in sums) + "]\n"
    notes = ebmend("port", write_recipe(folder, body, easyblock="Cargo"), "--to=2.0", "--format=json").json["notes"]
    return folder / "demo-2.0.eb", " ".join(notes)


def test_crates_and_their_checksums_are_replaced_and_the_patch_keeps_its_own(tmp_path, ebmend):
    lock = '[[package]]\nname = "demo"\nversion = "2.0"\n' + locked("z") + locked("a") + locked(LONG)
    new, notes = port(tmp_path, ebmend, {"src/Cargo.lock": lock, "src/test/Cargo.lock": locked("other")})
    crates = [(source.name, source.sha256) for source in api.read_recipe(new).sources[1:]]
    assert crates == [(f"{name}-2.0.tar.gz", sha256(name)) for name in ("a", LONG, "z")]
    assert "from the new Cargo.lock" in notes
    assert max(map(len, new.read_text().splitlines())) <= 120
    assert f"'{sha256(tmp_path / 'a.patch')}',\n]" in new.read_text()


def test_a_crate_with_the_softwares_old_version_number_is_no_leftover(tmp_path, ebmend):
    new, notes = port(tmp_path, ebmend, {"Cargo.lock": locked("a").replace("2.0", "1.0")})
    assert "('a', '1.0')" in new.read_text() and "still says" not in notes


def test_a_crate_from_git_gets_its_commit_and_keeps_a_checksum_that_the_recipe_has(tmp_path, ebmend):
    url, commit = "https://example.org/some/repository.git", "0123456789" * 4
    lock = locked("a", f"git+{url}?rev={commit[:7]}#{commit}") + locked(LONG, f"git+{url}?branch=x#{commit}")
    new, notes = port(tmp_path, ebmend, {"Cargo.lock": lock})
    crates = [(source.name, source.sha256) for source in api.read_recipe(new).sources[1:]]
    assert crates == [("a-2.0-0123456.tar.xz", None), (f"{LONG}-2.0-01234567.tar.xz", None)]
    assert "--inject-checksums" in notes and max(map(len, new.read_text().splitlines())) <= 120
    write(new, new.read_text().replace("None", repr("d" * 64)))
    write_archive(tmp_path / "demo-3.0.tar.gz", {"demo/f.txt": "one\n", "demo/Cargo.lock": lock})
    assert "--inject-checksums" not in ebmend("port", new, "--to=3.0").out
    assert [source.sha256 for source in api.read_recipe(tmp_path / "demo-3.0.eb").sources[1:]] == ["d" * 64] * 2


@pytest.mark.parametrize(
    ("files", "patched", "why"),
    [
        ({}, "f.txt", "have no Cargo.lock"),
        ({"a/Cargo.lock": locked("a"), "b/Cargo.lock": locked("b")}, "f.txt", "more than one"),
        ({"Cargo.lock": locked("a", "git+https://example.org/a#1")}, "f.txt", "neither from Cargo's own registry"),
        ({"Cargo.lock": locked("../a")}, "f.txt", "cannot be read"),
        ({"Cargo.lock": "package = 1"}, "f.txt", "cannot be read"),
        ({"Cargo.lock": locked("a")}, "Cargo.toml", "a patch may change"),
    ],
)
def test_crates_stay_with_a_note_where_the_lock_file_may_not_tell_all(tmp_path, ebmend, files, patched, why):
    new, notes = port(tmp_path, ebmend, files, patched)
    assert "('gone', '1.0')" in new.read_text()
    assert "still lists the old release's `crates`" in notes and why in notes
