"""Writing an archive's listing."""

import random
import sqlite3

import pytest

from ebmend.sources import listing

PARTS = [b"a", b"b", b"a.", b".", b"..", b"...", b"", b"x" * 200]


def rows_of(members, *, quickly):
    db = sqlite3.connect(":memory:")
    db.execute("CREATE TABLE listings (folder, members, crc)")
    writer = listing.ListingWriter(db)
    for path, kind, mode in members:
        if quickly and kind == "file":
            writer.add_file(path, mode)
        else:
            writer.add(path, kind, mode, b"")
    writer.finish()
    last = {}
    for folder, records in db.execute("SELECT folder, members FROM listings"):
        last |= {(folder, name): rest for name, _, rest in (one.partition(b"\0") for one in records.split(b"\0/")[1:])}
    db.close()
    return last, writer.starts_with_dot, writer.fault


@pytest.mark.parametrize("seed", range(5))
def test_the_quick_way_lists_a_file_like_any_other_member(seed):
    chance = random.Random(seed)
    paths = [b"/".join(chance.choices(PARTS, k=chance.randint(1, 4))) for _ in range(500)]
    members = [(path, chance.choice(["file", "file", "folder"]), chance.choice([0o644, 0o555])) for path in paths]
    assert rows_of(members, quickly=True) == rows_of(members, quickly=False)
