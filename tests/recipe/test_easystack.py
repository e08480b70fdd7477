import pytest

from ebmend.errors import EbmendError
from ebmend.recipe.easystack import read_easystack
from support.recipes import write, write_recipe


def test_options_are_read_as_on_the_command_line(tmp_path):
    text = (
        "easyconfigs:\r\n- a-1\r\n- b-1.10.eb:\r\n    options: {debug: yes, trace: false, f: true, x-y: [1.10, z]}\r\n"
    )
    entries = read_easystack(write(tmp_path / "s.yml", "\ufeff" + text)).entries
    assert [entry[:3] for entry in entries] == [
        ("a-1.eb", (), 2),
        ("b-1.10.eb", ("--debug", "--disable-trace", "-f", "--x-y=1.10,z"), 3),
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "lists no recipe"),
        ("easyconfigs: a.eb", "lists no recipe"),
        ("easyconfigs:\n - [", "s.yml:2: not valid YAML"),
        ("easyconfigs:\n - a.eb:\n   options: {}", "s.yml:2: this entry is not one recipe"),
        ("easyconfigs:\n - a.eb:\n     debug: true", "unknown key debug"),
        ("easyconfigs: &a [*a]", "not one recipe"),
        ("easyconfigs: " + "[" * 5000, "not valid YAML"),
    ],
    ids=range(7),
)
def test_a_file_that_eb_would_refuse_is_explained(tmp_path, text, message):
    with pytest.raises(EbmendError, match=message):
        read_easystack(write(tmp_path / "s.yml", text))


@pytest.mark.slow
@pytest.mark.parametrize("command", ["lint", "check"])
def test_commands_take_the_recipes_of_an_easystack_file(tmp_path, ebmend, command):
    write_recipe(tmp_path / "easyconfigs/d/demo", "patches = ['gone.patch']")
    write(tmp_path / "s.yaml", "easyconfigs:\n  - demo-1.0\n")
    assert "missing-patch" in [found["rule"] for found in ebmend(command, "s.yaml", "--format=json").json["findings"]]
    write(tmp_path / "s.yaml", "easyconfigs:\n  - demo-1.0\n  - demo-1.1\n")
    assert "s.yaml:3: there is no recipe demo-1.1.eb" in ebmend(command, "s.yaml").err
