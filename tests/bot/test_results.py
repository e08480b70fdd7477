"""What a job wrote is untrusted."""

import json
import os

import pytest

from ebmend.bot.results import ResultReporter
from ebmend.bot.state import BotRequest
from ebmend.masking import Masker
from ebmend.publish.comment import read_stamp
from ebmend.runners.model import JobStatus
from support.bot import report_for
from support.recipes import write

REPO, HEAD = "owner/recipes", "a" * 40
REQUEST = BotRequest("job-1", 7, 1, "reviewer", "cluster", HEAD, "local", {}, 0, job_id="42")
LOG = "builds/1-solver/command.log"


@pytest.fixture
def folder(tmp_path):
    report = report_for(REPO, 7, HEAD)
    report["builds"][1]["logs"] = {"command.log": LOG}
    write(tmp_path / "job/report/report.json", json.dumps(report))
    write(tmp_path / "job/report" / LOG, "the compiler said no\n")
    write(tmp_path / "job/job.log", "token sesame-open-up\n```\n@everyone last words\n")
    return tmp_path / "job"


def result(folder, ending="exited", code=1):
    reporter = ResultReporter(REPO, "bot", Masker({"MY_TOKEN": "sesame-open-up"}))
    return reporter.of_job(REQUEST, folder, JobStatus("ended", "42", ending, code))


def test_sound_report_is_posted_with_its_logs(folder):
    outcome, _, comment = result(folder)
    assert (outcome, read_stamp(f"{comment.body}\n\n{comment.mark}").commit) == ("failed", HEAD)
    assert "the compiler said no\n" in comment.gist.files.values()


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("time-limit", "time limit"),
        ("out-of-memory", "out of memory"),
        ("cancelled", "was cancelled"),
        ("node-failure", "node failed"),
        ("never-starts", "never start"),
        ("lost", "vanished"),
        ("exited", "exited with code 137"),
    ],
)
def test_abnormal_ending_has_its_cause_and_its_masked_log(folder, ending, cause):
    outcome, _, comment = result(folder, ending, 137)
    assert outcome == ("no-report" if ending == "exited" else ending)
    assert "**NO RESULT**" in comment.body and cause in comment.body
    assert "\n@everyone last words\n````" in comment.body and "last words" in comment.gist.files["job.log"]
    assert "sesame" not in str(comment)


@pytest.mark.parametrize("about", [("other/repo", 7, HEAD), (REPO, 8, HEAD), (REPO, 7, "b" * 40)])
def test_report_about_something_else_is_not_believed(folder, about):
    write(folder / "report/report.json", json.dumps(report_for(*about)))
    outcome, _, comment = result(folder)
    assert (outcome, comment.pull) == ("no-report", 7) and "about another" in comment.body


@pytest.mark.parametrize("link", [os.symlink, os.link, lambda _, path: os.mkfifo(path)])
@pytest.mark.parametrize("name", ["job.log", f"report/{LOG}", "report/report.json"])
def test_links_and_pipes_are_not_read(folder, tmp_path, name, link):
    (folder / name).unlink()
    link(write(tmp_path / "own-file", "private words\n"), folder / name)
    comment = result(folder, "cancelled").comment
    assert "cancelled" in comment.body and "private words" not in str(comment)


def test_linked_folder_is_not_read(folder, tmp_path):
    (folder / "report").rename(tmp_path / "elsewhere")
    (folder / "report").symlink_to(tmp_path / "elsewhere")
    assert "it left no report" in result(folder).comment.body


def test_huge_files_are_not_read_whole(folder):
    for name in ("job.log", "report/report.json"):
        os.truncate(folder / name, 1 << 36)
    with open(folder / "job.log", "a") as log:
        log.write("\nthe end\n")
    comment = result(folder).comment
    assert "larger than 32 MiB" in comment.body and comment.gist.files == {"job.log": "the end\n"}


@pytest.mark.parametrize("text", ["", "[]", "{}", "[" * 100_000, '{"format_version": 99}'], ids=range(5))
def test_damaged_report_still_gets_an_answer(folder, text):
    write(folder / "report/report.json", text)
    assert "its report is not valid" in result(folder).comment.body


def test_report_that_the_exit_code_confirms_counts_though_slurm_says_out_of_memory(folder):
    outcome, _, comment = result(folder, "out-of-memory", 1)
    assert outcome == "failed" and "**FAILED**" in comment.body and "for lack of memory" in comment.body
    assert result(folder, "out-of-memory", None).outcome == "out-of-memory"
