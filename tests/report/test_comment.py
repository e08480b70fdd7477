"""A report as a comment, and as the files of a gist."""

import json
import re

import pytest

from ebmend.github.comments import LONGEST_COMMENT, marked
from ebmend.github.gists import LARGEST_FILE
from ebmend.masking import Masker
from ebmend.publish.comment import comment_marker, read_stamp, render_comment
from ebmend.publish.gist import MARKDOWN_NAME, gist_files
from ebmend.report.model import PullRequestRecord
from support.builds import validator
from support.runs import long_running_report, sample_report, typed

PULL = PullRequestRecord(repo="owner/recipes", number=1, head_sha="a" * 40, base_sha="b" * 40, tree="merge")


@pytest.fixture
def report():
    return sample_report()


def comment(report):
    return marked(render_comment(typed(report), PULL, "maintainer", "GIST"), comment_marker(typed(report), PULL))


def prose(text):
    """What is left for GitHub to read as markup."""
    text = re.sub(r"^(```+)text\n.*?\n\1`*$", "", text, flags=re.S | re.M)
    return re.sub(r"(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)", "", text)


def test_comment_opens_with_the_lines_that_eb_posts(report):
    assert comment(report).splitlines()[:7] == [
        "Test report by @maintainer",
        "**FAILED**",
        "Build succeeded for 1 out of 3 (total: 12 mins 34 secs) (3 easyconfigs in total)",
        "node17.cluster.example - Linux Example Linux 9.4, x86_64, Example 64-Core Processor (zen3), "
        "2 x Example GPU 80GB, 550.54, Python 3.9.18",
        "See GIST for a full test report.",
        "",
        f"Tested commit {'a' * 40} (`head aaaaaaaaaaaa merged into its target at bbbbbbbbbbbb`)",
    ]


def test_cause_and_deltas_follow_with_new_failures_first(report):
    report["builds"][1]["comparison"] |= {"still_failing": ["old"], "counts": {}}
    text = comment(report)
    order = ["Cause: `AssertionError", "41 tests (+1): 38 passed (-1), 1 failed (+1)", "Newly failing (1):"]
    places = [text.index(part) for part in (*order, "<summary>Still failing (1)")]
    assert places == sorted(places)
    assert read_stamp(text)[:4] == ("a" * 40, report["started"], "failed", "AssertionError: 0.31 is not below 0.3")


def test_ignored_failures_are_no_plain_success(report):
    report["status"] = report["builds"][1]["status"] = "tests-ignored"
    text = comment(report)
    assert "**TEST FAILURES IGNORED**\nBuild succeeded (with --ignore-test-failure) for 2 out of 3" in text


def test_installed_recipe_is_not_counted_as_built(report):
    report["builds"][2]["status"] = "nothing-built"
    text = comment(report)
    assert "for 1 out of 2 " in text and "Not built, so not tested (1):\n- `viewer-1.3.eb`" in text


@pytest.mark.parametrize(
    "text", ["@reviewer #1", "x\n```\n@reviewer\n````", "` @reviewer ``", "--> </details>\r@reviewer"]
)
def test_text_from_a_build_mentions_nobody_and_stays_in_its_fence(report, text):
    build = report["builds"][1]
    build["causes"][0] |= {"headline": text, "excerpt": text, "kind": text}
    build |= {"recipe": text, "failed_step": text, "failed_tests": [text], "dead_suites": [text]}
    build["comparison"]["base"]["host"] = text
    report["host"] |= {"name": text, "cpu": text, "gpus": [text]}
    left = prose(comment(report))
    assert re.findall(r"[@#]\w+", left) == ["@maintainer"]
    assert (left.count("-->"), left.count("</details>")) == (2, left.count("<details>"))


def make_huge(report):
    build, tests = report["builds"][1], [f"test_{number}[{'é`' * 60}]" for number in range(4000)]
    build["causes"] = [build["causes"][0] | {"excerpt": ("x" * 200 + "\n") * 40, "tests": tests[:20]}] * 10
    build["comparison"] |= {"new_failures": tests, "counts": {"new_failures": len(tests)}}
    report["builds"] += [build] * 11


def test_long_lists_are_folded_and_cut_to_fit(report):
    make_huge(report)
    text = comment(report)
    assert len(text) <= LONGEST_COMMENT and read_stamp(text)
    assert "Newly failing (4,000):" in text and "<summary>3,995 more</summary>" in text
    assert text.count("<details>") == text.count("</details>")


@pytest.mark.slow
def test_large_report_is_cut_to_files_that_are_still_valid(report, tmp_path):
    make_huge(report)
    files = gist_files(typed(report), tmp_path, Masker({}))
    assert all(len(text.encode()) <= LARGEST_FILE for text in files.values())
    validator().validate(cut := json.loads(files["report.json"]))
    assert cut["cut"] and cut["builds"][1]["comparison"]["counts"]["new_failures"] == 4000
    assert "```" not in prose(files[MARKDOWN_NAME]) and "Cut to fit" in prose(files[MARKDOWN_NAME])


def test_recipes_that_simply_built_are_named(report):
    assert "Built (1):\n- `libgrid-2.1.eb`" in comment(report)


def test_comment_tells_of_lost_shards_and_of_retests_without_a_patch():
    text = comment(long_running_report())
    assert "**FAILED**" in text and "Its tests ran in 2 shards, of which 1 was lost." in text
    assert "passed 2 of 5 runs" in text and "passed 3 of 3 runs" not in text
    assert 'File ".../solver-4.0/test/test_x.py", line 9' in text
