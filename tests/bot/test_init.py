import re

from jsonschema import Draft202012Validator

from ebmend.bot.configuration import load_configuration


def test_the_written_file_loads_and_trusts_nobody(ebmend, tmp_path):
    run = ebmend("bot", "init", "new/bot.toml", "--format", "json")
    assert (run.code, run.json) == (0, {"path": "new/bot.toml"})
    assert load_configuration(tmp_path / "new/bot.toml").allowed_users == {}


def test_every_commented_setting_is_valid(ebmend, tmp_path):
    ebmend("bot", "init", "bot.toml")
    path = tmp_path / "bot.toml"
    path.write_text(re.sub(r"(?m)^#(?=\w)", "", path.read_text()).replace('"local"', '"slurm"'))
    assert load_configuration(path).targets["cluster"].wrapper[0] == str(tmp_path / "confine")


def test_nothing_is_replaced(ebmend, tmp_path):
    (tmp_path / "bot.toml").write_text("mine")
    (tmp_path / "link.toml").symlink_to("elsewhere")
    for name in ("bot.toml", "link.toml"):
        run = ebmend("bot", "init", name)
        assert run.code == 2 and f"{name} exists already" in run.err
    assert (tmp_path / "bot.toml").read_text() == "mine"
    assert not (tmp_path / "elsewhere").exists()


def test_the_schema_is_printed(ebmend):
    schema = ebmend("schema", "bot").json
    Draft202012Validator.check_schema(schema)
    assert "targets" in schema["required"]
