"""What a rebuild takes over from a report."""

import os
from dataclasses import replace

import pytest

from ebmend.builds.seal import sealed
from ebmend.masking import Masker
from ebmend.mend.repeat import repeat_request
from ebmend.report.codec import from_json, to_json
from ebmend.report.model import BuildRequest
from ebmend.workflows.build import command_line
from support.runs import sample_report, typed

ON_SLURM = BuildRequest(
    recipes=("a.eb",),
    eb_options=("--hooks", "h.py", "--try-amend=x=y"),
    easyblocks_from_pr=("a/b#7@" + "c" * 40,),
    offline=True,
    prefix="work",
    runner="slurm",
    cores=4,
    sbatch_args=("--gpus=1",),
)


def report(command="", host=None, request=None):
    sample = typed(sample_report())
    host = replace(sample.host, name=host or os.uname().nodename, build_path="/b")
    request = request and from_json(BuildRequest, to_json(request))
    return replace(sample, command=command, directory="/home/u", host=host, request=request)


@pytest.fixture
def seal(settings):
    return lambda request, **environment: sealed(request, "/home/u", Masker(environment), settings.data_dir)


def test_own_request_is_repeated_in_full_though_it_ran_on_another_node(settings, seal):
    repeated = repeat_request(report(host="node7", request=seal(ON_SLURM)), settings, [])
    options = ("--hooks=/home/u/h.py", "--try-amend=x=y", "--rebuild")
    assert repeated == (replace(ON_SLURM, recipes=(), eb_options=options, prefix="/home/u/work"), [], [])
    assert (settings.data_dir / "seal.key").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("change", [{"seal": None}, {"seal": "0" * 64}, {"cores": 5}])
def test_request_without_its_seal_runs_no_code_and_says_what_is_left_out(settings, seal, change):
    request, options, flags = repeat_request(report(request=replace(seal(ON_SLURM), **change)), settings, [])
    assert request == BuildRequest(eb_options=("--buildpath=/b", "--rebuild"), offline=True, prefix="/home/u/work")
    assert options == ["--hooks=h.py", "--try-amend=x=y"]
    assert flags == [f"--include-easyblocks-from-pr={ON_SLURM.easyblocks_from_pr[0]}", "--runner=slurm"]


def test_secret_is_not_stored_and_its_option_is_left_out(settings, seal):
    stored = seal(BuildRequest(eb_options=("--try-amend=key=open-sesame", "--trace")), MY_TOKEN="open-sesame")
    assert "open-sesame" not in str(stored)
    repeated = repeat_request(report(host="node7", request=stored), settings, [])
    assert (repeated.request.eb_options, repeated.left_out_options) == (
        ("--trace", "--rebuild"),
        ["--try-amend=key=***"],
    )


def test_old_report_gives_its_command_line_with_paths_from_where_it_was_run(settings):
    command = "ebmend build a.eb --prefix work --offline --runner=slurm -- --buildpath 'a b' --parallel=2 -r"
    request, _, flags = repeat_request(report(command), settings, [])
    assert (request.prefix, request.offline, flags) == ("/home/u/work", True, ["--runner=slurm"])
    assert request.eb_options == ("--buildpath=/b", "--buildpath=/home/u/a b", "--parallel=2", "-r", "--rebuild")


def test_options_that_could_run_code_are_left_out(settings):
    words = "--hooks=h.py --include-easyblocks=b.py '--optarch=$(id)' '--buildpath=/a;b'"
    request, left_out, _ = repeat_request(report(f"ebmend build a.eb -- {words}"), settings, [])
    assert request.eb_options == ("--buildpath=/b", "--rebuild")
    assert left_out == ["--hooks=h.py", "--include-easyblocks=b.py", "--optarch=$(id)", "--buildpath=/a;b"]


def test_nothing_is_taken_from_another_host(settings):
    old = report("ebmend build a.eb --prefix /p -- --parallel=2", "elsewhere")
    request, left_out, _ = repeat_request(old, settings, ["--debug"])
    assert (request.prefix, request.eb_options, left_out) == (
        settings.prefix,
        ("--debug", "--rebuild"),
        ["--parallel=2"],
    )


def test_the_users_own_settings_win(settings):
    old = report("ebmend build a.eb --prefix /p -- --parallel=2")
    request = repeat_request(old, replace(settings, prefix="/q"), ["--parallel=8"]).request
    assert (request.prefix, request.eb_options) == ("/q", ("--parallel=2", "--parallel=8", "--rebuild"))


def test_request_is_shown_as_the_command_that_makes_it():
    assert " ".join(command_line(replace(ON_SLURM, easyblocks_from_pr=(), time_limit=90))) == (
        "ebmend build a.eb --sbatch-arg=--gpus=1 --time-limit=90s --prefix=work --runner=slurm --cores=4 --offline"
        " -- --hooks h.py --try-amend=x=y"
    )
