"""Comment, lint, a real Slurm job, the real eb, gist and report. The four requests share one run of the bot."""

import json
from types import SimpleNamespace

import pytest

from support.bot import ASK, REPO, acknowledgements_on, reports_on, write_configuration
from support.github import serving_github
from support.recipes import HEAD
from support.slurm import slurm, slurm_python, until  # noqa: F401

# The one that must wait for its time limit goes first.
COMMANDS = {
    "slow": "touch {folder}/waiting && sleep 900",
    "stopped": "touch {folder}/building && sleep 900",
    "good": "true",
    "bad": "echo 'f.c:3:1: error: no such thing'; exit 1",
}


def recipe(name, command):
    text = HEAD.format(name=name, version="1.0", easyblock="Bundle") + f"postinstallcmds = [{command!r}]\n"
    return {f"easybuild/easyconfigs/{name[0]}/{name}/{name}-1.0.eb": text}


@pytest.fixture(scope="module")
def run(slurm, tmp_path_factory):  # noqa: F811
    folder = slurm.folder()
    with pytest.MonkeyPatch.context() as patch, serving_github(tmp_path_factory.mktemp("github"), patch) as github:
        github.git_over_http = True
        repo = github.add_repo(REPO, {"easybuild/easyconfigs/README.md": "Recipes\n"})
        repo.private = True
        pulls = {name: repo.add_pull(recipe(name, text.format(folder=folder))) for name, text in COMMANDS.items()}
        config = write_configuration(folder, github, runner="slurm", eb_args=["--disable-rpath"], offline=True)
        env = {"GITHUB_API_URL": github.url, "GITHUB_TOKEN": github.token()}

        def once():
            done = slurm.ebmend("bot", "run", "--config", config, "--once", "--format=json", cwd=folder, env=env)
            assert done.returncode == 0, done.stderr
            return json.loads(done.stdout)["requests"]

        def has_ended(request):
            return slurm.jobs(request["name"])[0][2] not in ("PENDING", "RUNNING", "COMPLETING")

        once()
        for name, pull in pulls.items():
            pull.add_comment("reviewer", ASK + ' SLURM_ARGS="--time=1"' * (name == "slow"))
        requests = dict(zip(pulls, once(), strict=True))
        until(lambda: (folder / "waiting").exists() or has_ended(requests["slow"]))
        slurm.run_out_of_time(requests["slow"]["name"])
        until(lambda: (folder / "building").exists() or has_ended(requests["stopped"]))
        pulls["stopped"].add_comment("reviewer", "@maintainer cancel")
        once()
        until(lambda: all(map(has_ended, requests.values())), 400)
        requests = dict(zip(pulls, once(), strict=True))
        once()
    return SimpleNamespace(github=github, pulls=pulls, requests=requests, jobs=slurm.jobs(), folder=folder)


@pytest.mark.parametrize(
    ("name", "state", "outcome", "said"),
    [
        ("good", "COMPLETED", "success", "**SUCCESS**\nBuild succeeded for 1 out of 1"),
        ("bad", "FAILED", "failed", "no such thing"),
        ("stopped", "CANCELLED", "cancelled", "it was cancelled by `reviewer`"),
        ("slow", "TIMEOUT", "time-limit", "it reached its time limit"),
    ],
)
def test_request_ends_in_one_job_and_one_report(run, name, state, outcome, said):
    request, pull = run.requests[name], run.pulls[name]
    (report,), (acknowledgement,) = reports_on(pull), acknowledgements_on(pull)
    assert said in report and pull.head_sha in report and request["outcome"] == outcome
    assert [job for job in run.jobs if job[1] == request["name"]] == [(request["job_id"], request["name"], state)]
    assert "Status: finished" in acknowledgement and "lint could not run" not in acknowledgement
    (gist,) = [gist for gist in run.github.gists if request["name"] in gist.description]
    assert gist.url in report and run.github.token() not in str(gist.files)
    assert ("report.json" if outcome in ("success", "failed") else "job.log") in gist.files


def test_jobs_build_from_a_private_repository_and_ask_github_nothing(run):
    assert all(request.user for request in run.github.requests)
    assert list((run.folder / "state/jobs").glob("*/pulls.tar.gz")) == []


def test_success_is_installed(run):
    assert (run.folder / "software/software/good/1.0").is_dir()
