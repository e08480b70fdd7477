"""Seeded random comments."""

import json
import random
from datetime import UTC, datetime

from ebmend.github.comments import LONGEST_COMMENT, IssueComment, marker
from ebmend.pulls.reports import read_no_result, read_report
from ebmend.pulls.status import HeadCommit, status_comment, status_of
from support.hostile import SECRET, assert_harmless, hostile_text

HEAD = "a" * 40
BY_EB = (
    "Test report by @reviewer\n**FAILED**\nBuild succeeded for 1 out of 2 (total: 2 mins) (2 easyconfigs in total)\n"
    "node1 - Linux Rocky Linux 9.4, x86_64, AMD EPYC (zen2), 4 x NVIDIA NVIDIA A2, 550.54, "
    "1 x AMD MI210 (model: 1, driver: 6.3), Python 3.9.18\nSee https://gist.invalid/abcdef0 for a full test report."
)
STAMP = f"\n\n{marker('run', status='failed', cause='wrong', unbuilt='1,2')}\n\n{marker('report', commit=HEAD)}"
NO_RESULT = f"Test report by @bot\n**NO RESULT**\nJob `4` on `cluster` for commit {HEAD} gave no result: it was lost."
SAMPLES = [BY_EB, BY_EB.replace("FAILED", "SUCCESS"), BY_EB + STAMP, NO_RESULT]


def mutated_comment(chance, number):
    body = chance.choice(SAMPLES)
    for _ in range(chance.randint(0, 3)):
        at, text = chance.randrange(len(body) + 1), hostile_text(chance).replace(SECRET, "")
        text = chance.choice([text, "".join(text.split()), marker("x", a=text)[16:-4], "9" * 30, body[:at][-40:]])
        body = body[:at] + text + body[at + chance.choice([0, 0, 1, 9]) :]
    time, user = (
        f"2026-03-0{chance.randint(1, 9)}T09:00:00Z",
        chance.choice([None, {"login": "a"}, {"login": "b[bot]"}]),
    )
    return {"id": number, "body": body[:LONGEST_COMMENT], "user": user, "created_at": time, "updated_at": time}


def check_comments(chance, harmless=assert_harmless):
    """How many were taken for reports."""
    comments = [IssueComment.of(mutated_comment(chance, number)) for number in range(10)]
    reports, jobs = ([*filter(None, map(read, comments))] for read in (read_report, read_no_result))
    status = status_of(reports, HeadCommit(HEAD, datetime(2026, 3, 3, tzinfo=UTC), None), jobs)
    assert sum(host["reports"] for host in json.loads(json.dumps(status.to_json()))["hosts"]) == len(reports)
    comment = status_comment(status)
    assert len(comment.encode()) < LONGEST_COMMENT
    harmless(comment)
    return len(reports)


def test_mutated_comments_give_a_harmless_table():
    chance = random.Random(1)
    assert 300 < sum(check_comments(chance) for _ in range(150)) < 1500
