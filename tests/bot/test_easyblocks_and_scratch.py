"""Pull requests on easyblocks, install paths of their own, and comments that were edited."""

import sqlite3
import tarfile
from pathlib import Path

import pytest

from ebmend.bot.admission import admit, job_environment, submission_for
from ebmend.bot.arguments import RequestRefusedError
from ebmend.bot.commands import BuildCommand
from ebmend.bot.configuration import Target
from ebmend.bot.state import InboxComment, open_state
from ebmend.bot.subprocesses import BotSubprocesses
from ebmend.github.pulls import PullRef
from ebmend.workflows.pull_requests import PullRequestSelection
from support.bot import ASK, RECIPE, REPO, SOUND, Site, replies_on, reports_on, write_configuration
from support.builds import modules_cache, modules_tool  # noqa: F401
from support.recipes import HEAD, write

EASYBLOCK = """from easybuild.easyblocks.generic.bundle import Bundle


class EB_demo(Bundle):
    def install_step(self):
        {}
"""


@pytest.mark.eb
def test_easyblock_of_the_pull_request_decides_the_verdict(github, modules_tool, tmp_path):  # noqa: F811
    repo = github.add_repo(REPO)
    broken, sound = (
        repo.add_pull({"easybuild/easyblocks/d/demo.py": EASYBLOCK.format(body)}) for body in ("1 / 0", "pass")
    )
    for name, easyblock in (("demo", "EB_demo"), ("other", "Bundle")):
        write(tmp_path / f"site/{name}-1.0.eb", HEAD.format(name=name, version="1.0", easyblock=easyblock))
    site = Site(github, tmp_path)
    site.subprocesses = BotSubprocesses()
    options = {"eb_args": ["--rebuild", "--disable-rpath"], "scratch_dir": "scratch", "robot_paths": "site"}
    site.config = write_configuration(tmp_path, github, **options)
    with site.config.open("a") as file:
        file.write("[targets.cluster.environment]\n" + "".join(f"{n} = '{v}'\n" for n, v in modules_tool.env.items()))
    site.round()
    broken.add_comment("reviewer", ASK)
    broken.add_comment("reviewer", f'{ASK} EB_ARGS="demo-1.0.eb"')
    broken.add_comment("reviewer", f'{ASK} EB_ARGS="other-1.0.eb"')
    sound.add_comment("reviewer", f'{ASK} EB_ARGS="demo-1.0.eb --installpath /tmp/$USER/pr2"')
    assert [request.outcome for request in site.settle()] == ["failed", "not-tested", "success"]
    assert "changes no recipe" in replies_on(broken)[0]
    assert not any("SUCCESS" in body for body in broken.bodies) and "**SUCCESS**" in reports_on(sound)[0]
    assert (tmp_path / "scratch/owner_recipes/cluster/pr2/software/demo/1.0").is_dir()


def test_install_path_of_a_request_is_never_the_one_that_it_names(tmp_path):
    asked, ref = BuildCommand("a", eb_args="--installpath=/home/bot"), PullRef("o/n", 12)
    with pytest.raises(RequestRefusedError, match="no scratch install paths"):
        admit(asked, Target("a", "local", Path("/prefix")))
    target = Target("a", "local", Path("/prefix"), scratch_dir=Path("/scratch"))
    submission = submission_for(asked, target, ref, "f" * 40, tmp_path)
    assert "--installpath=/scratch/o_n/a/pr12" in submission.command and "/home/bot" not in str(submission.command)
    assert job_environment(submission, target, {"MODULEPATH": "/m"})["MODULEPATH"] == "/prefix/modules/all:/m"


def test_easyblock_can_be_tested_with_a_pull_request_of_recipes_if_the_target_allows_it(tmp_path):
    asked, ref = BuildCommand("a", eb_args="--from-pr 7"), PullRef("o/easybuild-easyblocks", 12)
    with pytest.raises(RequestRefusedError, match="not allowed"):
        admit(asked, Target("a", "local", Path("/prefix")))
    target = Target("a", "local", Path("/prefix"), allowed_eb_args=("--from-pr=*",))
    assert f"12@{'f' * 40},o/easybuild-easyconfigs#7" in submission_for(asked, target, ref, "f" * 40, tmp_path).command


@pytest.mark.slow
def test_scratch_install_path_is_deleted_once_its_jobs_are_over(site, pull):
    site.configure(scratch_dir="scratch", always_scratch=True, scratch_days=0)
    home = site.folder / "scratch/owner_recipes/cluster"
    with site.holding():
        pull.add_comment("reviewer", ASK)
        site.round()
        installed, other = write(home / f"pr{pull.number}/software/a/file", ""), write(home / "precious/file", "")
        installed.parent.chmod(0o555)
        site.round()
        assert installed.exists()
    site.settle()
    assert sorted(home.iterdir()) == [other.parent]


@pytest.mark.slow
def test_comment_that_is_stamped_a_moment_late_is_one_request(github, site, pull):
    github.stamp_delay = 1
    pull.add_comment("reviewer", ASK)
    assert [request.outcome for request in site.settle()] == ["failed"]


def test_edited_request_is_logged_and_answered_once_and_not_run(github, site, pull):
    github.stamp_delay = 30
    pull.add_comment("reviewer", ASK)
    pull.add_comment("stranger", ASK)
    github.stamp_delay = 0
    assert site.round() == site.round() == []
    (reply,) = replies_on(pull)
    assert reply.startswith("@reviewer: your comment was edited")
    assert (site.folder / "state/bot.log").read_text().count("was edited") == 1


@pytest.mark.parametrize("version", [1, 2])
def test_state_of_each_format_opens_whole(tmp_path, version):
    with sqlite3.connect(tmp_path / "bot.sqlite") as database:
        database.executescript((Path(__file__).parent / f"samples/format-{version}.sql").read_text())
    edited = InboxComment(10**9, 1, 2, "reviewer", "text", "2026-01-01T00:00:00Z", edited=True)
    with open_state(tmp_path, REPO) as state:
        state.receive(edited)
        assert [*state.unhandled()][-1] == edited
        assert [request.state for request in state.requests()] == ["finished", "running"]
        assert state.run("PRAGMA user_version")[0][0] == 2


@pytest.mark.slow
@pytest.mark.parametrize("dependency", ["lib", "unknown"])
def test_job_gets_only_the_files_that_it_can_need_unless_that_cannot_be_told(github, tmp_path, dependency):
    def recipe(name, more=""):
        text = HEAD.format(name=name, version="1.0", easyblock="Bundle") + more
        return {f"easybuild/easyconfigs/{name[0]}/{name}/{name}-1.0.eb": text}

    files = recipe(
        "lib", "patches = ['lib.patch']\ndependencies = [('arm', {'arch=AArch64': '1.0', 'arch=*': False})]\n"
    )
    files |= recipe("arm") | recipe("unrelated") | {"easybuild/easyconfigs/l/lib/lib.patch": "text"}
    pull = github.add_repo(REPO, files).add_pull({RECIPE: SOUND + f"dependencies = [('{dependency}', '1.0')]\n"})
    BotSubprocesses().pack(PullRequestSelection([str(pull.number)], REPO), tmp_path / "packed", ())
    with tarfile.open(tmp_path / "packed") as archive:
        names = {Path(member.name).name for member in archive if member.isfile()}
    needed = {"pulls.json", "demo-1.0.eb", "lib-1.0.eb", "lib.patch", "arm-1.0.eb"}
    assert names == (needed if dependency == "lib" else needed | {"unrelated-1.0.eb"})
