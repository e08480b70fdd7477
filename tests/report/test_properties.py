"""Seeded random reports and logs."""

import base64
import json
import random
from pathlib import Path
from urllib.parse import quote, quote_plus

import pytest

from ebmend.cli.render.reports import print_report
from ebmend.errors import EbmendError
from ebmend.github.client import GitHub
from ebmend.github.comments import LONGEST_COMMENT
from ebmend.github.gists import LARGEST_FILE
from ebmend.masking import Masker
from ebmend.masking import masker as masking
from ebmend.publish.comment import read_stamp
from ebmend.publish.upload import plan_upload
from ebmend.report.files import load_report
from ebmend.workflows import rerender
from support.hostile import SECRET, assert_harmless, hostile_text
from support.runs import sample_report

PULL = {"repo": "a/b", "number": 1, "url": "u", "head_sha": "a" * 40, "base_sha": "b" * 40, "tree": "merge"}
PULL |= {"base_ref": "develop", "reason": "none", "state": "open", "files": ["solver-4.0.eb"]}
ODD_VALUES = [
    None,
    True,
    0,
    -1,
    1.0,
    0.5,
    10**12,
    10**30,
    1e308,
    "",
    [],
    {},
    [[]],
    [{}],
    "failed",
    "interrupted",
    "success",
]


def places(value):
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        yield value, key
        yield from places(value[key])


def mutated_report(chance):
    report = sample_report() | {"pull_requests": json.loads(json.dumps([PULL, PULL | {"number": 2}]))}
    for _ in range(chance.randint(1, 5)):
        parent, key = chance.choice(list(places(report)))
        old, roll = parent[key], chance.random()
        if roll < 0.08:
            del parent[key]
        elif roll < 0.2 or not isinstance(old, str | list | dict | None):
            parent[key] = json.loads(json.dumps(chance.choice(ODD_VALUES)))
        elif isinstance(old, list):
            parent[key] = old * chance.choice([0, 2, 7])
        elif isinstance(old, dict):
            old[hostile_text(chance)] = chance.choice([*old.values(), "text"])
        else:
            parent[key] = hostile_text(chance)
    return report


def saturated_report(chance):
    """Valid, with every free text long and hostile, and every list long."""
    report = sample_report() | {"pull_requests": [PULL | {"number": number} for number in range(1, 13)]}
    filler = chance.choice(["😀", "`", "|", "é ` ", "\n"]) * chance.choice([1, 400])
    fixed = {"status", "verdict", "severity", "effect", "tree", "state", "sha256", "started", "repo"}
    for parent, key in reversed(list(places(report))):
        if isinstance(parent[key], str) and key not in fixed:
            parent[key] = hostile_text(chance)[:1000] + filler
        elif isinstance(parent[key], list) and key != "pull_requests":
            parent[key] = parent[key] * chance.choice([1, 3, 8])
    return report


def check_report(chance, folder, harmless=assert_harmless, make=mutated_report):
    """Whether it was taken for a report. If so, every view of it is safe, and what is written opens again."""
    masker = Masker({"DB_PASS": SECRET})
    (folder / "report.json").write_text(json.dumps(make(chance)))
    try:
        rendered = rerender.run(folder, folder / "no-history", masker)
        plan = plan_upload(folder, GitHub("https://api.example.org"), repo="a/b")
    except EbmendError as error:
        assert error.hint
        return False
    print_report(rendered.report, Path("report"))
    harmless(rendered.files["report.md"])
    page = rendered.files.get("report.html", "")
    assert "<intruder" not in page and page.count("</script>") <= 1 and SECRET not in page
    for target in plan.targets:
        comment = plan.comment(target, "maintainer", "GIST")
        assert len(comment.encode()) <= LONGEST_COMMENT and read_stamp(comment).status == plan.report.status
        harmless(comment)
    for text in plan.gist.files.values() if plan.gist else ():
        assert len(text.encode()) <= LARGEST_FILE and SECRET not in text
    (folder / "report.json").write_text(rendered.files["report.json"])
    assert load_report(folder, masker).report.status == rendered.report.status
    return True


@pytest.mark.slow
def test_mutated_report_is_refused_or_shown_safely(tmp_path, monkeypatch):
    monkeypatch.setenv("DB_PASS", SECRET)
    chance = random.Random(1)
    assert 20 < sum(check_report(chance, tmp_path) for _ in range(80)) < 80


def test_report_that_is_hostile_throughout_is_shown_safely(tmp_path, monkeypatch):
    monkeypatch.setenv("DB_PASS", SECRET)
    assert check_report(random.Random(3), tmp_path, make=saturated_report)


def check_secret(chance):
    secret = "".join(chance.choices("abcXYZ019 +/=&%\"'\\<é$-_!", k=chance.randint(10, 70))).strip()
    masker, raw = Masker({"DB_PASS": secret}), secret.encode()
    before, after = (chance.randbytes(chance.randint(0, 7)) for _ in "ab")
    for spell in (quote, quote_plus, json.dumps, repr, lambda text: text.encode().hex()):
        assert masker.text(f"<{spell(secret)}>").strip("<>\"'") == "***"
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        left = masker.data(encode(before + raw + after))
        assert b"***" in left and len(left.rstrip(b"=")) <= len(before + after) * 4 // 3 + 6


def test_secret_is_masked_in_each_spelling():
    chance = random.Random(2)
    for _ in range(200):
        check_secret(chance)


def check_masking(chance):
    """A second masking changes nothing, and a list is masked as its items are."""
    masker, texts = Masker({"DB_PASS": SECRET}), [hostile_text(chance) for _ in range(5)]
    once = [masker.text(text) for text in texts]
    assert SECRET not in "".join(once) and masker.document(texts) == once == masker.document(once)


def test_masking_is_the_same_in_bulk_and_when_repeated():
    chance = random.Random(3)
    for _ in range(300):
        check_masking(chance)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_file_is_masked_in_chunks_as_it_would_be_whole(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(masking, "_CHUNK", 140_000)
    chance, masker = random.Random(seed), Masker({"DB_PASS": SECRET})
    pieces = [SECRET, "TOKEN=" + "t" * 300 + " ", "Authorization: Bearer abcdefghi ", "filler " * 20]
    data = "".join(chance.choices(pieces, k=6000)).encode()
    (tmp_path / "log").write_bytes(data)
    masker.copy(tmp_path / "log", tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == masker.data(data)
