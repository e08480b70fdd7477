import dataclasses
import json
from pathlib import Path

import pytest

from ebmend.bot import arguments
from ebmend.bot.configuration import SCHEMA, Target, load_configuration
from ebmend.errors import EbmendError

LEAST = """\
repo = "owner/name"
state_dir = "state"
allowed_users = { alice = 1001 }

[targets.cluster-a]
runner = "slurm"
prefix = "software"
"""


@pytest.fixture
def load(tmp_path):
    def run(text):
        (tmp_path / "bot.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_configuration(tmp_path / "bot.toml")

    return run


@pytest.mark.parametrize("text", [LEAST, "\ufeff" + LEAST.replace("\n", "\r\n"), LEAST.replace("\n", "\r")])
def test_the_least_configuration(load, tmp_path, text):
    found = load(text)
    assert (found.repo, found.state_dir, found.account) == ("owner/name", tmp_path / "state", None)
    assert found.allowed_users == {"alice": 1001}
    assert found.targets == {"cluster-a": Target("cluster-a", "slurm", tmp_path / "software")}
    with pytest.raises(dataclasses.FrozenInstanceError):
        found.repo = "other/name"


def test_paths_are_relative_to_the_file(load, tmp_path):
    text = 'sourcepath = "s"\nrobot_paths = ["r", "/x"]\nwrapper = ["./w", "a/b"]\ncontainers = { c = ["run"] }\n'
    target = load(LEAST + text + 'eb_branches = { dev = "dev/eb" }').targets["cluster-a"]
    assert (target.sourcepath, target.robot_paths) == ((tmp_path / "s",), (tmp_path / "r", Path("/x")))
    assert (target.wrapper, target.containers) == ((str(tmp_path / "w"), "a/b"), {"c": ("run",)})
    assert target.eb_branches == {"dev": str(tmp_path / "dev/eb")}


@pytest.mark.parametrize(
    ("text", "limits"),
    [
        ('time_limit = "1h30m"', (5400, 5400)),
        ('max_time_limit = "2h"', (7200, 7200)),
        ('max_time_limit = "2d"', (86400, 172800)),
    ],
)
def test_time_limits_follow_each_other(load, text, limits):
    target = load(LEAST + text).targets["cluster-a"]
    assert (target.seconds, target.max_seconds) == limits


@pytest.mark.parametrize("key", ["repo", "state_dir", "allowed_users", "prefix"])
def test_a_missing_key_is_refused_at_the_start(load, key):
    with pytest.raises(EbmendError, match=rf"bot\.toml: \S*{key} is missing: \w"):
        load("\n".join(line for line in LEAST.splitlines() if not line.startswith(key)))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (LEAST.replace("1001", '"1001"'), "allowed_users.alice must be the numeric id"),
        (LEAST.replace("slurm", "pbs"), 'runner must be "local" or "slurm", not "pbs"'),
        (LEAST.replace("owner/name", "owner/name\\n"), 'repo must be "OWNER/NAME"'),
        (LEAST.replace("cluster-a", '"../a"'), '"../a" must be letters'),
        ("poll_seconds = nan\n" + LEAST, "poll_seconds must be a number"),
        (LEAST + "max_job = 2", "did you mean max_jobs?"),
        (LEAST + "keep_days = 2", "move it above the first"),
        (LEAST + "cores = 2.0", "cores must be a whole number"),
        (LEAST + "cores = 2024-01-01", "cores must be a whole number"),
        (LEAST + "cores = 8\nmax_cores = 4", "cores is above max_cores"),
        (LEAST + "time_limit = 5", 'time_limit must be a time such as "90m"'),
        (LEAST + 'wrapper = "sudo -u x"', "wrapper must be a list"),
        (LEAST + "containers = { a = [] }", "containers.a must be a program"),
        (LEAST + "environment = { A = 1 }", "environment.A must be text"),
        (LEAST + 'pass_environment = ["GH_TOKEN"]', "would hand a GitHub token"),
        (LEAST + 'sbatch_args = ["-p", "x"]', "must be one word"),
        (LEAST + 'sbatch_args = ["--job-name=x"]', "the bot's to set"),
        (LEAST + 'allowed_sbatch_args = ["--wra=*"]', "cannot be left to a comment"),
        (LEAST + 'allowed_sbatch_args = ["--partition"]', "takes a value"),
        (LEAST + 'allowed_eb_args = ["--hooks=*"]', "cannot be left to a comment"),
        (LEAST.replace("slurm", "local") + 'sbatch_args = ["--qos=a"]', 'needs runner = "slurm"'),
        (LEAST + '[targets.Cluster-A]\nprefix = "x"', "cluster-a twice"),
        (LEAST + 'sourcepath = "a:b"', "a:b has a colon"),
        (LEAST + "cores =", "is not valid TOML"),
        (b"\xff\xfe", "is not UTF-8"),
    ],
)
def test_faults_are_named(load, text, words):
    with pytest.raises(EbmendError) as caught:
        load(text)
    assert "bot.toml" in caught.value.message and words in caught.value.message and caught.value.hint


def test_a_no_break_space_is_named(load):
    with pytest.raises(EbmendError) as caught:
        load(LEAST.replace("repo =", "repo\xa0="))
    assert "line 1" in caught.value.message and "U+00A0" in caught.value.hint


def test_paths_name_the_same_folder_in_the_c_locale(load, tmp_path, ebmend):
    load(LEAST.replace('"state"', '"\xe9tat"'))
    (tmp_path / "\xe9tat").mkdir()
    (tmp_path / "\xe9tat/bot.sqlite").write_text("not a database" * 100)
    env = {"LC_ALL": "C", "PYTHONUTF8": 0, "PYTHONCOERCECLOCALE": 0}
    assert "not a database" in ebmend("bot", "status", "--config", "bot.toml", env=env).err


def test_an_absent_file_points_to_init(tmp_path):
    with pytest.raises(EbmendError) as caught:
        load_configuration(tmp_path / "bot.toml")
    assert "bot init" in caught.value.hint


def test_the_default_list_could_be_written_out(load):
    text = LEAST + f"allowed_eb_args = {json.dumps(arguments.SAFE_FOR_EB)}"
    assert load(text) == load(LEAST)


def test_the_manual_has_every_setting():
    schema = json.loads(SCHEMA.read_bytes())
    manual = (Path(__file__).parents[2] / "docs/how-to/set-up-the-bot.md").read_text()
    keys = [*schema["properties"], *schema["$defs"]["target"]["properties"]]
    assert [key for key in keys if f"`{key}`" not in manual] == []
