"""The stored record of a kept build, and the dealing out of shards."""

import json
import os
import random
from pathlib import Path

import pytest

from ebmend.builds.kept.store import KeptStore, NotKeptError, limit
from ebmend.builds.shards import balance, estimate
from ebmend.errors import EbmendError
from ebmend.report.codec import to_json
from support.recipes import write
from support.shared import require

SAMPLE = json.loads((Path(__file__).parent / "samples/format-1.json").read_text())


def stored(tmp_path, **changes):
    write(tmp_path / "kept" / SAMPLE["id"] / "kept.json", json.dumps(SAMPLE | changes)).chmod(0o600)
    return KeptStore(tmp_path)


def test_format_1_opens_whole(tmp_path):
    assert to_json(stored(tmp_path).load(SAMPLE["id"])) == SAMPLE


def test_format_1_of_the_note_on_a_resumed_build_leads_to_the_newer_report(tmp_path):
    write(tmp_path / "kept" / f"{SAMPLE['id']}.resumed", (Path(__file__).parent / "samples/resumed-1.json").read_text())
    with pytest.raises(NotKeptError, match="has been resumed since, and the newer build, in /home/user/resumed report"):
        KeptStore(tmp_path).find(SAMPLE["id"], SAMPLE["recipe"])


def test_record_that_others_can_write_is_refused(tmp_path):
    store = stored(tmp_path)
    (store.folder(SAMPLE["id"]) / "kept.json").chmod(0o666)
    with pytest.raises(NotKeptError, match="somebody else could have written it"):
        store.load(SAMPLE["id"])


def test_temporary_folder_that_is_somebody_elses_now_is_refused(tmp_path):
    require(os.geteuid() == 0, "needs root, to give a folder away")
    build, temp = write(tmp_path / f"build/.ebmend-kept-{SAMPLE['id']}", "").parent, tmp_path / "temp"
    temp.mkdir()
    os.chown(temp, 12345, 12345)
    store = stored(tmp_path, build_dir=str(build), temp_dirs=[str(temp)])
    with pytest.raises(NotKeptError, match="somebody else's now"), store.using(store.load(SAMPLE["id"])):
        pass


def test_removal_spares_a_folder_that_a_later_build_has_taken(tmp_path):
    later = write(tmp_path / "build/file", "of the later build")
    store = stored(tmp_path, build_dir=str(later.parent), temp_dirs=[str(later.parent)])
    store.remove(SAMPLE["id"], store.load(SAMPLE["id"]))
    assert later.exists() and store.all() == []


def test_limit_must_be_a_number(monkeypatch):
    monkeypatch.setenv("EBMEND_MAX_KEPT_BUILDS", "many")
    with pytest.raises(EbmendError, match="EBMEND_MAX_KEPT_BUILDS"):
        limit()


def test_each_file_is_in_one_shard_and_no_shard_is_longer_than_another_by_more_than_one_file():
    chance = random.Random(1)
    for _ in range(200):
        weights = {f"test_{n}": chance.choice([0, chance.paretovariate(1)]) for n in range(chance.randint(1, 40))}
        shards = balance(weights, count := chance.randint(1, 8))
        loads = [sum(weights[file] for file in shard) for shard in shards]
        assert sorted(file for shard in shards for file in shard) == sorted(weights)
        assert len(shards) == min(count, len(weights)) and max(loads) - min(loads) <= max(weights.values()) + 1e-9


def test_file_that_the_history_does_not_know_counts_as_a_middling_one(tmp_path):
    seconds = {"dynamo.test_a": 1, "test_b": 5, "test_c": 100}
    found = estimate(["dynamo/test_a", "test_b", "test_c", "test_new"], seconds, tmp_path)
    assert found == {"dynamo/test_a": 1, "test_b": 5, "test_c": 100, "test_new": 5}
