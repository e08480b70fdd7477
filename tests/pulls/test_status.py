"""Test reports in comments, and `pr status`."""

import json
import re
from dataclasses import replace

import pytest

from ebmend.bot.acknowledgement import acknowledgement
from ebmend.bot.results import ResultReporter
from ebmend.bot.state import BotRequest, JobSubmission
from ebmend.github.comments import LONGEST_COMMENT, IssueComment, marked
from ebmend.github.pulls import PullRef, read_pull
from ebmend.masking import Masker
from ebmend.publish.comment import comment_marker, render_comment
from ebmend.pulls.host_line import read_host
from ebmend.pulls.reports import read_report
from ebmend.pulls.status import status_comment
from ebmend.report.files import load_report
from ebmend.report.model import BuildRecord, Cause, PullRequestRecord, worst_status
from ebmend.runners.model import JobStatus
from ebmend.workflows.pr_status import gather_status
from support.bot import report_for
from support.recipes import write
from support.runs import sample_report, saved_report, typed

pytestmark = pytest.mark.slow

ZEN = "Linux Rocky Linux 9.4, x86_64, AMD EPYC 7532 32-Core Processor (zen2)"
ARM = "Linux Rocky Linux 9.4, AArch64, ARM UNKNOWN (neoverse_v1)"
COUNTS = "Build succeeded for 1 out of 1 (1 easyconfigs in total)"
LONG_AGO, LATER = "2020-01-01T00:00:00Z", "2090-01-01T00:00:00Z"


def by_eb(host="node1", verdict="**SUCCESS**", platform=ZEN, counts=COUNTS, gist="https://example.org/abc"):
    lines = ["Test report by @reviewer", verdict, counts, f"{host} - {platform}, Python 3.9.18"]
    return "\n".join([*filter(None, lines), f"See {gist} for a full test report."])


def read(body):
    comment = {"id": 1, "body": body, "user": None, "created_at": LONG_AGO, "updated_at": LATER}
    return read_report(IssueComment.of(comment))


@pytest.fixture
def pull(github):
    return github.add_repo().add_pull({"a.eb": ""})


@pytest.fixture
def status(github, pull):
    client = github.client()
    return lambda: gather_status(client, read_pull(client, PullRef(pull.repo.name, pull.number)))


@pytest.fixture
def by_ebmend(tmp_path):
    def body(commit, failure=None, **host):
        report = load_report(saved_report(tmp_path, {"test_a": failure}, host=host), Masker({})).report
        causes = (Cause("test", failure, None, None),) * bool(failure)
        report = replace(report, builds=(replace(report.builds[0], causes=causes),))
        about = PullRequestRecord(number=1, head_sha=commit, base_sha=commit)
        return marked(
            render_comment(report, about, "reviewer", "https://example.org/abc"), comment_marker(report, about)
        )

    return body


@pytest.mark.parametrize(
    ("platform", "facts"),
    [
        (ZEN, {"os": "Rocky Linux 9.4", "arch": "x86_64", "microarchitecture": "zen2", "gpu": "none"}),
        (ARM, {"arch": "aarch64", "microarchitecture": "neoverse_v1"}),
        ("Linux centos linux 7.7, Intel(R) Xeon(R) CPU @ 2.40GHz", {"os": "CentOS Linux 7.7", "gpu": None}),
        ("Linux RHEL 8.8 (Ootpa), POWER, 8335-GTX", {"os": "RHEL 8.8", "arch": "ppc64le", "microarchitecture": None}),
        ("Linux Red Hat Enterprise Linux 8.8, ppc64le, POWER9, altivec (power9le)", {"os": "RHEL 8.8"}),
        (f"{ZEN}, 4 x NVIDIA NVIDIA A100-SXM4-40GB, 550.54", {"gpu": "NVIDIA A100-SXM4-40GB", "gpu_driver": "550.54"}),
        (f"{ZEN}, 1 x NVIDIA Tesla T4, 535.1, 2 x NVIDIA NVIDIA A2, 535.1", {"gpu": "NVIDIA A2 + Tesla T4"}),
        (
            f"{ZEN}, 8 x AMD Instinct MI250 (model: 0x0b0c, driver: 6.3)",
            {"gpu": "AMD Instinct MI250", "gpu_driver": "6.3"},
        ),
        (
            f"{ZEN}, 1 x AMD AMD MI210 (device id: 0x740f, gfx: gfx90a, driver: UNKNOWN)",
            {"gpu": "AMD MI210", "gpu_driver": None},
        ),
    ],
)
def test_the_host_line_is_read_in_every_form(platform, facts):
    found = read_host(f"node1 - {platform}, Python 3.9.18").facts
    assert {name: getattr(found, name) for name in facts} == facts


@pytest.mark.parametrize(
    ("verdict", "counts", "expected"),
    [
        ("**SUCCESS**", "Build succeeded for 2 out of 2 (2 easyconfigs in this PR)", ("success", 0)),
        (
            "**FAILED**",
            "Build succeeded for 0 out of 1 (total: 1 hour 2 mins 3 secs) (1 easyconfigs in total)",
            ("failed", 3723),
        ),
        ("**SUCCESS**", "Build succeeded (with --ignore-test-failure) for 1 out of 1", ("success", 0)),
        ("**SUCCESS**", "Build succeeded for 0 out of 0 (1 easyconfigs in total)", ("nothing-built", 0)),
        ("**FAILED**", "Failed during parsing of the easyconfigs, so no ecs were built", ("failed", 0)),
        ("Using easyblocks from PR(s) https://example.org/1\n**SUCCESS**", COUNTS, ("success", 0)),
        ("#### Overview of tested easyconfigs\n * **FAIL** _a.eb_\n", "Build succeeded for 1 out of 2", ("failed", 0)),
    ],
)
def test_each_of_ebs_verdicts_is_understood(verdict, counts, expected):
    report = read(by_eb(verdict=verdict, counts=counts).replace("\n", "\r\n"))
    assert (report.status, report.seconds, report.author, report.time.year) == (*expected, "ghost", 2020)


@pytest.mark.parametrize(
    "body", [None, "", "Test report by @reviewer", "> " + by_eb().replace("\n", "\n> "), f"As seen:\n{by_eb()}"]
)
def test_other_comments_are_no_reports(body):
    assert read(body) is None


def test_our_own_comment_is_read_back(by_ebmend):
    report = read(by_ebmend("a" * 40, "x --> **SUCCESS**", name="gpu1", gpus=["NVIDIA A2"] * 2, gpu_driver="550.54"))
    assert (report.tool, report.status, report.commit, report.time.year) == ("ebmend", "failed", "a" * 40, 2090)
    assert (report.cause, report.host.name) == ("x --> **SUCCESS**", "gpu1")
    assert (report.host.facts.gpu, report.host.facts.gpu_driver) == ("NVIDIA A2", "550.54")


def test_status_shows_the_latest_of_each_host_and_what_separates_them(ebmend, github, pull):
    github.page_size = 2
    pull.add_comment("reviewer", by_eb("zen1", "**FAILED**"))
    pull.add_comment("reviewer", by_eb("gone", "**FAILED**"), at=LONG_AGO)
    for body in ("Thanks!", by_eb("zen1"), by_eb("zen2"), by_eb("arm1", "**FAILED**", ARM)):
        pull.add_comment("reviewer", body)
    run = ebmend("pr", "status", pull.number, "--format", "json")
    assert run.code == 1 and not github.writes
    assert [(row["host"], row["status"], row["predates_head"], row["reports"]) for row in run.json["hosts"]] == [
        ("arm1", "failed", False, 1),
        ("zen1", "success", False, 2),
        ("zen2", "success", False, 1),
        ("gone", "failed", True, 1),
    ]
    assert [found["fact"] for found in run.json["separators"]] == ["microarchitecture", "arch"]
    text = ebmend("pr", "status", pull.url).out
    assert "4 hosts: 1 failed, 2 succeeded, 1 tested an older commit" in text
    assert "architecture: aarch64 where it fails, x86_64 where it passes (thin evidence)" in text


def test_a_push_outdates_our_report_and_a_late_one_hides_nothing(status, pull, by_ebmend):
    old = pull.head_sha
    pull.add_comment("reviewer", by_ebmend(old, "wrong"))
    assert status().has_failure
    new = pull.push({"a.eb": "#"})
    assert [row.predates_head for row in status().rows] == [True] and not status().has_failure
    pull.add_comment("reviewer", by_ebmend(new))
    pull.add_comment("reviewer", by_ebmend(old, "wrong"), at=LATER)
    assert [(row.result, row.tested) for row in status().rows] == [("SUCCESS", "the head")]


def test_a_report_without_a_commit_is_dated_by_the_start_of_its_build(status, pull):
    pull.add_comment("reviewer", by_eb("long", counts="Build succeeded for 1 out of 1 (total: 30 hours 0 mins 0 secs)"))
    pull.add_comment("reviewer", by_eb("quick"))
    pull.fork.pushed_at = LATER
    assert [(row.report.host.name, row.predates_head) for row in status().rows] == [("quick", None), ("long", True)]


def test_bots_jobs_on_the_head_that_gave_no_result_are_listed(ebmend, pull, tmp_path):
    for target, head, cause in [
        ("a", "1" * 40, "old"),
        ("b", pull.head_sha, "first"),
        ("b", pull.head_sha, "it was lost"),
    ]:
        request = BotRequest("job-1", pull.number, 1, "reviewer", target, head, "local", {}, 0, job_id="42")
        comment = ResultReporter(pull.repo.name, "bot", Masker({})).of_failure(request, tmp_path, "lost", cause).comment
        pull.add_comment("bot", marked(comment.body, comment.mark), at=LONG_AGO)
    run = ebmend("pr", "status", pull.number, "--comment")
    assert run.code == 0 and "no test reports; 1 job gave no result" in run.out
    assert "NO RESULT on b from bot, 2020-01-01 00:00 UTC: it was lost" in run.out
    assert "on `b` from `bot`: `it was lost`" in pull.bodies[-1]


@pytest.mark.parametrize(
    ("author", "target", "head", "is_later", "left"),
    [
        ("bot", "gpu", None, True, 0),
        ("bot", "gpu", None, False, 1),
        ("bot", "cpu", None, True, 1),
        ("bot", "gpu", "1" * 40, True, 1),
        ("stranger", "gpu", None, True, 1),
    ],
)
def test_later_result_on_the_target_clears_a_no_result(status, pull, tmp_path, author, target, head, is_later, left):
    reporter, head = ResultReporter(pull.repo.name, "bot", Masker({})), head or pull.head_sha
    lost = BotRequest("job-1", pull.number, 1, "reviewer", "gpu", pull.head_sha, "local", {}, 0, job_id="42")
    again = BotRequest("job-2", pull.number, 2, "reviewer", target, head, "local", {}, 0, job_id="43")
    write(tmp_path / "report/report.json", json.dumps(report_for(pull.repo.name, pull.number, head)))
    result = reporter.of_job(again, tmp_path, JobStatus("ended", "43", "exited", 1))
    assert result.outcome == "failed"
    comments = [("bot", reporter.of_failure(lost, tmp_path, "lost", "it was lost").comment), (author, result.comment)]
    for login, comment in comments if is_later else reversed(comments):
        pull.add_comment(login, marked(comment.body, comment.mark))
    assert len(status().no_results) == left


def about_recipes(commit, **statuses):
    builds = [BuildRecord(recipe=f"{name}.eb", status=status, requested=True) for name, status in statuses.items()]
    report = replace(typed(sample_report()), builds=tuple(builds), status=worst_status(statuses.values()))
    about = PullRequestRecord(number=1, head_sha=commit, base_sha=commit)
    return marked(render_comment(report, about, "reviewer", "https://example.org/abc"), comment_marker(report, about))


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ([{"a": "failed"}, {"a": "tests-ignored"}], "failed"),
        ([{"a": "failed"}, {"a": "tests-ignored"}, {"a": "nothing-built", "b": "success"}], "failed"),
        ([{"a": "failed"}, {"a": "tests-ignored", "b": "failed"}, {"b": "success"}], "failed"),
        ([{"a": "failed"}, {"a": "tests-ignored"}, {"a": "success"}], "success"),
        ([{"a": "failed"}, {"a": "success"}, {"a": "tests-ignored"}], "tests-ignored"),
        ([{"a": "tests-ignored"}, {"b": "success"}], "tests-ignored"),
    ],
)
def test_only_a_build_that_passes_replaces_a_failure_or_an_ignored_one(status, pull, runs, expected):
    for statuses in runs:
        pull.add_comment("reviewer", about_recipes(pull.head_sha, **statuses))
    found = status()
    assert [row.report.status for row in found.rows] == [expected] == [found.head_status]


def test_ignored_failures_do_not_replace_a_failure_that_eb_reported(ebmend, pull):
    ignored = about_recipes(pull.head_sha, a="tests-ignored")
    pull.add_comment("reviewer", "\n".join([*by_eb(verdict="**FAILED**").split("\n")[:3], ignored.split("\n")[3]]))
    pull.add_comment("reviewer", ignored)
    run = ebmend("pr", "status", pull.number, "--format=json")
    assert (run.code, [row["tool"] for row in run.json["hosts"]]) == (1, ["eb"])


def test_json_tells_an_untested_head_from_one_that_passed(ebmend, pull):
    def after(commit, outcome):
        pull.add_comment("reviewer", about_recipes(commit, a=outcome))
        run = ebmend("pr", "status", pull.number, "--format=json")
        return run.code, run.json["head_status"]

    assert after("1" * 40, "failed") == (0, "untested")
    assert after(pull.head_sha, "nothing-built") == (0, "inconclusive")
    assert after(pull.head_sha, "success") == (0, "success")


def test_build_that_the_bot_has_not_ended_is_shown_and_waited_for(ebmend, pull):
    job = JobSubmission(["ebmend", "build"], None, 60, [], {})
    for head, state in [("1" * 40, "running"), (pull.head_sha, "finished"), (pull.head_sha, "waiting")]:
        request = BotRequest("job-1", pull.number, 1, "reviewer", "gpu", head, "local", job, 0, state, note="a note")
        comment = acknowledgement(request, Masker({}))
        pull.add_comment("bot", marked(comment.body, comment.mark), at=LONG_AGO)
    run = ebmend("pr", "status", pull.number)
    assert "no test reports; 1 bot request has not ended" in run.out
    assert "NOT ENDED on gpu from bot, 2020-01-01 00:00 UTC: waiting for a free slot" in run.out
    assert "next: ebmend pr status" in run.err


def test_nobody_replaces_the_result_of_another(status, pull):
    pull.add_comment("reviewer", by_eb(verdict="**FAILED**"))
    pull.add_comment("stranger", by_eb())
    assert [(row.report.author, row.result) for row in status().rows] == [
        ("reviewer", "FAILED"),
        ("stranger", "SUCCESS"),
    ]


def test_the_cause_of_ebs_failure_comes_from_its_gists(status, github, pull):
    def gist(text):
        return github.client().request("POST", "/gists", {"files": {"f": {"content": text}}}).data["html_url"]

    log = gist("main.c:3:10: fatal error: zlib.h: No such file or directory\nmake: *** [all] Error 1\n")
    pull.add_comment("reviewer", by_eb(verdict="**FAILED**", gist=gist(f"(partial log available at {log})")))
    pull.add_comment("reviewer", by_eb("node2", "**FAILED**", gist=f"{github.url}/gist/{'0' * 32}"))
    first, second = status().rows
    assert "zlib.h" in first.report.cause and second.report.cause is None
    github.fail("GET /gists", "500", times=None)
    assert [row.report.cause for row in status().rows] == [None, None]


def test_the_table_is_one_comment_that_is_updated_in_place(ebmend, github, pull):
    assert "no test reports" in ebmend("pr", "status", 1, "--comment", "--dry-run").out and not github.writes
    github.fail("POST .*/comments", "drop-after")
    assert ebmend("pr", "status", 1, "--comment").code == 0
    pull.add_comment("reviewer", by_eb())
    assert ebmend("pr", "status", 1, "--comment", "--format", "json").json["comment"]["action"] == "updated"
    assert len(pull.bodies) == 2 and "| `node1` | `reviewer` |" in pull.bodies[0]


def test_a_strangers_text_stays_text(ebmend, status, pull, by_ebmend):
    pull.add_comment("stranger", by_eb("@maintainer|\x1b[2J", "**FAILED** @maintainer", "Linux <img> @maintainer, CPU"))
    pull.add_comment("stranger", by_eb("other", platform="Linux [a](b) #1, CPU"))
    pull.add_comment("stranger", by_ebmend("@maintainer", "@maintainer | <b>\n# loud"))
    comment = status_comment(status())
    assert not re.search("[@<\x1b]|# loud|#1", re.sub("`[^`\n]*`", "", comment))
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in comment.splitlines() if line.startswith("|")} == {7}
    assert "\x1b" not in ebmend("pr", "status", 1).out


def test_many_hosts_are_cut_to_fit_with_the_failures_kept(status, pull):
    for number in range(200):
        pull.add_comment("reviewer", by_eb(f"{'n' * 190}{number}", platform=f"Linux {'x' * 200}, CPU"))
    pull.add_comment("reviewer", by_eb("zzz", "**FAILED**"))
    comment = status_comment(status())
    assert len(comment) < LONGEST_COMMENT and "`zzz`" in comment and "more hosts" in comment
