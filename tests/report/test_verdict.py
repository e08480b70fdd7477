"""A success says what was tested, and nothing else reads as one: to a person, to `pr status` or to eb."""

import json
import subprocess
import sys

import pytest

from ebmend.publish.upload import plan_upload, upload
from ebmend.pulls.status import status_comment
from ebmend.workflows import pr_status
from support.github import github  # noqa: F401
from support.recipes import write
from support.runs import sample_report

REPO = "easybuilders/easybuild-easyconfigs"
RECIPE = "s/solver/solver-4.0.eb"
MERGE_CHECK = """
import json, sys
from easybuild.tools.options import set_up_configuration
set_up_configuration(args=[], silent=True)
from easybuild.tools.github import check_pr_eligible_to_merge
repo = {"name": "easybuild-easyconfigs", "owner": {"login": "easybuilders"}}
pull = {"number": 1, "base": {"ref": "develop", "repo": repo}, "status_last_commit": "success", "merged": False,
        "reviews": [{"state": "APPROVED", "user": {"login": "a"}}], "milestone": {"title": "next"},
        "mergeable_state": "clean"}
answers = [check_pr_eligible_to_merge(pull | {"issue_comments": [{"body": body} for body in bodies]})
           for bodies in json.load(sys.stdin)]
print(json.dumps(answers))
"""


class Tester:
    """Uploads one run after another to a pull request."""

    __test__ = False

    def __init__(self, fake, folder):
        self.github, self.folder, self.runs = fake, folder, 0
        self.pull = fake.add_repo(REPO).add_pull({RECIPE: "text"})

    def post(self, status, *, host="node1", files=(RECIPE,), **fields):
        self.runs += 1
        report = sample_report() | {"status": status, "started": f"2026-03-02T{self.runs:02}:00:00+00:00"}
        report["host"] = report["host"] | {"name": host}
        clean = {"causes": [], "failed_tests": [], "totals": None, "comparison": None, "logs": {}, "notes": []}
        report["builds"] = [report["builds"][1] | clean | {"status": status, "path": f"/tree/{RECIPE}"} | fields]
        commits = {"number": self.pull.number, "head_sha": self.pull.head_sha, "base_sha": self.pull.base_sha}
        where = {"repo": REPO, "url": self.pull.url, "tree": "merge", "folder": "/tree", "files": list(files)}
        report["pull_requests"] = [commits | where]
        folder = write(self.folder / str(self.runs) / "report.json", json.dumps(report)).parent
        client = self.github.client()
        for _ in range(2):
            upload(plan_upload(folder, client, repo=REPO), client, self.folder / "cache")
        return self.verdicts[-1]

    @property
    def verdicts(self):
        return [body.split("\n")[1].strip("*") for body in self.pull.bodies]

    @property
    def status(self):
        return pr_status.run(str(self.pull.number), REPO).status


@pytest.fixture
def tester(github, tmp_path):  # noqa: F811
    return Tester(github, tmp_path)


@pytest.mark.eb
def test_eb_merges_only_after_a_last_report_that_is_a_success(tester):
    quoting = {"kind": "test", "headline": "MPI_SUCCESS expected", "path": None, "line": None, "tests": []}
    moments = []
    for status, fields in [
        ("success", {}),
        ("failed", {"causes": [quoting | {"excerpt": "rc != MPI_SUCCESS"}]}),
        ("success", {"skipped_steps": ["test"]}),
        ("success", {"resumed_from": "earlier", "tests_run": "some"}),
        ("success", {"host": "node2"}),
        ("failed", {}),
    ]:
        tester.post(status, **fields)
        moments.append(tester.pull.bodies)
    done = subprocess.run(
        [sys.executable, "-c", MERGE_CHECK], input=json.dumps(moments), capture_output=True, text=True
    )
    assert json.loads(done.stdout.splitlines()[-1]) == [True, False, False, False, True, False], done.stderr
    assert "SUCCESS" not in tester.pull.bodies[1] and "MPI_SUCC\u2060ESS" in tester.pull.bodies[1]


@pytest.mark.slow
def test_changed_verdict_is_a_new_comment_and_the_same_one_an_edit(tester):
    for status in ("failed", "failed", "success", "success", "failed"):
        tester.post(status)
    assert tester.verdicts == ["FAILED", "SUCCESS", "FAILED"]


@pytest.mark.slow
def test_skipped_step_shows_everywhere_and_erases_no_failure(tester):
    assert tester.post("success", skipped_steps=["test"]) == "INCOMPLETE: the test step was skipped"
    assert tester.status.summary == "1 host: 1 left something out"
    assert "INCOMPLETE: the test step was skipped" in status_comment(tester.status)
    tester.post("failed")
    tester.post("success", skipped_steps=["test"])
    assert tester.status.has_failure
    tester.post("success")
    assert tester.status.summary == "1 host: 1 succeeded"


def test_old_report_that_only_notes_a_skipped_step_is_incomplete(tester):
    assert tester.post("success", notes=["the test step was skipped"]).startswith("INCOMPLETE")


@pytest.mark.parametrize(
    ("files", "fields", "is_tested"),
    [
        ([RECIPE], {"path": "/site/solver-4.0.eb"}, False),
        (["o/other/other-1.0.eb"], {}, False),
        (["s/solver/checksums.json"], {}, True),
        (["easybuild/easyblocks/s/solver.py"], {"easyblocks": []}, False),
        (["easybuild/easyblocks/s/solver.py"], {"easyblocks": ["/tree/easybuild/easyblocks/s/solver.py"]}, True),
    ],
)
def test_build_is_a_pull_requests_success_only_if_it_used_one_of_its_files(tester, files, fields, is_tested):
    expected = "SUCCESS" if is_tested else "NOT TESTED: the build used no file of this pull request"
    assert tester.post("success", files=files, **fields) == expected


def test_success_names_the_recipes_that_it_did_not_build(tester):
    assert tester.post("success", files=[RECIPE, "o/other/other-1.0.eb", "README.md"]) == "SUCCESS"
    assert "No build used `other-1.0.eb`\n" in tester.pull.bodies[0]


def test_ebs_success_with_ignored_failures_is_neither_a_failure_nor_erases_one(tester):
    def by_eb(verdict, counts):
        host = "node9 - Linux Example 9.4, x86_64, Example CPU, Python 3.9.18"
        tester.pull.add_comment(
            "reviewer", f"Test report by @reviewer\n**{verdict}**\nBuild succeeded {counts}\n{host}"
        )

    by_eb("SUCCESS", "(with --ignore-test-failure) for 1 out of 1")
    assert [row.result for row in tester.status.rows] == ["SUCCESS, but with --ignore-test-failure"]
    by_eb("FAILED", "for 0 out of 1")
    by_eb("SUCCESS", "(with --ignore-test-failure) for 1 out of 1")
    assert tester.status.has_failure
