"""The job builds from what the bot has packed, with the real eb and no way to GitHub."""

import json

import pytest

from ebmend.bot.subprocesses import BotSubprocesses
from ebmend.workflows.pull_requests import PullRequestSelection
from support.bot import RECIPE, REPO, SOUND
from support.recipes import HEAD


@pytest.mark.slow
def test_job_finds_the_pull_requests_other_recipes_without_github(github, ebmend, tmp_path):
    library = HEAD.format(name="lib", version="1.0", easyblock="Bundle")
    repo = github.add_repo(REPO, {"easybuild/easyconfigs/l/lib/lib-1.0.eb": library})
    pull = repo.add_pull({RECIPE: SOUND + "dependencies = [('lib', '1.0')]\n"})
    naming = ["--from-pr", f"{pull.number}@{pull.head_sha}", "--repo", REPO]
    BotSubprocesses().pack(PullRequestSelection([naming[1]], REPO), tmp_path / "pulls.tar.gz", ())
    github.requests.clear()
    (tmp_path / "scratch").mkdir()
    folders = "--fetched", "pulls.tar.gz", "--report-dir", "report", "--prefix", "software"
    done = ebmend("build", *naming, *folders, "--", "--robot", "--disable-rpath", env={"TMPDIR": tmp_path / "scratch"})
    assert (done.code, github.requests) == (0, []), done.err
    report = json.loads((tmp_path / "report/report.json").read_text())
    assert [build["recipe"] for build in report["builds"]] == ["lib-1.0.eb", "demo-1.0.eb"]
    assert report["pull_request"]["head_sha"] == pull.head_sha
    assert list(tmp_path.glob("scratch/ebmend-*")) == []
