import random
import re
from dataclasses import replace
from pathlib import Path

import pytest

from ebmend.bot.admission import admit, job_environment, submission_for
from ebmend.bot.arguments import RequestRefusedError
from ebmend.bot.commands import BuildCommand, parse_comment
from ebmend.bot.configuration import Target
from ebmend.cli.commands import build
from ebmend.github.pulls import PullRef

TARGET = Target(
    "a",
    "slurm",
    Path("/sw"),
    eb_args=("--robot",),
    sbatch_args=("--account=x",),
    allowed_eb_args=("--force", "--robot", "--stop=*", "--include-easyblocks-from-pr=*"),
    allowed_sbatch_args=("--partition=gpu", "--gpus=*"),
    wrapper=("confine", "{job_dir}"),
    containers={"Rocky": ("run", "r.sif")},
    eb_branches={"dev": "/dev-eb/eb"},
    environment={"SITE": "1"},
)


def admitted(text, target=TARGET):
    [build] = parse_comment(f"@bot please test @ a {text}", "bot")
    return admit(build, target)


def ordered(text, target):
    [build] = parse_comment(f"@bot please test @ a {text}", "bot")
    return submission_for(build, target, PullRef("o/n", 12), "f" * 40, Path("/{prefix}"))


def test_a_plain_request_gets_the_defaults():
    found = admitted("", replace(TARGET, cores=4))
    assert (found.cores, found.seconds, found.eb_options) == (4, 86400, ("--robot", "--parallel=4"))


def test_options_become_one_word_each():
    found = admitted('CORE_CNT=8 EB_ARGS="-f --stop patch -r a-1.eb" SLURM_ARGS="-pgpu --gpus 2 -t 1:30:00"')
    assert found.eb_options == ("--robot", "--force", "--stop=patch", "--robot", "--parallel=8")
    assert found.sbatch_options == ("--account=x", "--partition=gpu", "--gpus=2")
    assert (found.recipes, found.cores, found.seconds) == (("a-1.eb",), 8, 5400)


@pytest.mark.parametrize(("text", "seconds"), [("5", 300), ("5:30", 330), ("1-0", 86400), ("0-2:30", 9000)])
def test_times_are_read_as_sbatch_does(text, seconds):
    assert admitted(f"SLURM_ARGS=--time={text}").seconds == seconds


@pytest.mark.parametrize(
    "text",
    [
        *(f"CORE_CNT={count}" for count in ("17", "0", "-1", "4;id", "\u0664", "9" * 5000, "")),
        *(f'EB_ARGS="{words}"' for words in ("--hooks=x", "--forc", "-fr", "-r/tmp", "--robot=/tmp", "--robot /tmp")),
        *(f'EB_ARGS="{words}"' for words in ("--stop --force", "--stop=-x", "--stop=$(id)", "--stop=a/b", "--", "-")),
        *(f'EB_ARGS="{words}"' for words in ("../a.eb", "a.eb;id", "'", "--parallel=17", "`@eve` <!-- x -->")),
        *(f'SLURM_ARGS="{words}"' for words in ("--wrap=id", "-p cpu", "--part=gpu", "job.sh", ":", "-c 17")),
        *(f'SLURM_ARGS="--time={time}"' for time in ("0", "1-1", "UNLIMITED")),
        "EB_ARGS=--include-easyblocks-from-pr=x",
        "CORE_CNT=2 EB_ARGS=--parallel=3",
        "CORE_CNT=2 SLURM_ARGS=-c3",
        "in container docker://x",
        "in container",
        "EB_BRANCH=@eve",
        "COMMIT=main",
        'EB_ARGS="--force',
    ],
    ids=lambda text: text[:40],
)
def test_refusals_ping_nobody(text):
    with pytest.raises(RequestRefusedError) as caught:
        admitted(text)
    assert not re.search(r"[@<\n]", caught.value.message) and len(caught.value.message) < 400


def test_the_job_understands_its_command():
    target = replace(TARGET, offline=True, robot_paths=(Path("/r"), Path("/s")), ebmend=("ebmend",))
    command = ordered('in container rocky EB_ARGS="a.eb --include-easyblocks-from-pr 7"', target).command
    assert command[:6] == ["confine", "/{prefix}", "run", "r.sif", "ebmend", "build"]
    values = build.command.make_context("build", command[6:]).params
    expected = {"from_pr": (f"12@{'f' * 40}",), "repo": "o/n", "prefix": "/sw", "robot_paths": "/r:/s", "offline": True}
    expected |= {"recipes": ("a.eb",), "eb_options": ["--robot"], "easyblocks_from_pr": ("7",)}
    assert {name: values[name] for name in expected} == expected


def test_jobs_get_no_secret():
    token = "t" * 30
    kept = {"PATH": "/bin", "EASYBUILD_OPTARCH": "GENERIC", "http_proxy": "http://proxy:80", "EXTRA": "1"}
    dropped = {"GITHUB_TOKEN": token, "EBMEND_COPY": token, "SSH_AUTH_SOCK": "s", "SBATCH_EXPORT": "ALL"}
    dropped |= {"https_proxy": "http://me:pw@proxy", "EASYBUILD_SECRET": "x"}
    target = replace(TARGET, pass_environment=("EXTRA", "GITHUB_TOKEN"))
    found = job_environment(ordered("EB_BRANCH=DEV", target), target, kept | dropped)
    assert found == {**kept, "SITE": "1", "EBMEND_EB": "/dev-eb/eb"}


@pytest.mark.slow
def test_no_comment_yields_an_argument_outside_the_list():
    good = {"EB_ARGS": ["--force", "-r", "--stop x", "a.eb", "--parallel=2"], "SLURM_ARGS": ["-p gpu", "-G1", "-t 5"]}
    noise = [*" =-'\"\\`;$/\n\0*@\u0664", "..", "--", "--hooks", "--wrap", "--stop", "-f", "9", "CORE_CNT=3"]
    rng, accepted, refused = random.Random(7), 0, 0
    for _ in range(2000):
        body = "@bot please test @ a"
        for key, words in good.items():
            value = " ".join(rng.choices(words, k=rng.randrange(4)))
            for _ in range(rng.randrange(3)):
                cut = rng.randint(0, len(value))
                value = value[:cut] + rng.choice(noise) + value[cut:]
            body += f' {key}="{value}"'
        build = parse_comment(body, "bot")[0]
        assert isinstance(build, BuildCommand)
        try:
            found = admit(build, TARGET)
        except RequestRefusedError as refusal:
            assert "@" not in refusal.message, body
            refused += 1
            continue
        accepted += 1
        plain = r"[A-Za-z0-9][A-Za-z0-9_.,:+-]*"
        for words, pattern in (
            (found.eb_options, rf"--force|--robot|--stop={plain}|--parallel=([1-9]|1[0-6])"),
            (found.sbatch_options, rf"--account=x|--partition=gpu|--gpus={plain}"),
            (found.recipes, rf"{plain}\.eb"),
        ):
            assert all(re.fullmatch(pattern, word) for word in words), body
        assert 0 < found.seconds <= TARGET.max_seconds and found.wrapper == TARGET.wrapper
    assert accepted > 200 and refused > 200
