import pytest

from ebmend.errors import EbmendError
from support.recipes import PATCH, write, write_recipe

FAULTY = "start_dir = 'a '{}\ndependencies = {{('a', '1')}}\n"
BOTH = ["stray-whitespace", "unordered-dependencies"]


def rules(findings):
    return [finding.rule for finding in findings]


@pytest.mark.parametrize(
    ("comment", "left"),
    [
        ("  # ebmend: ignore[stray-whitespace]", BOTH[1:]),
        ("  # ebmend: ignore", BOTH[1:]),
        ("  # ebmend: ignore[missing-comma, unordered-dependencies]", BOTH),
        ("  # ebmend: ignore-file[unordered-dependencies]", BOTH[:1]),
    ],
)
def test_a_comment_turns_a_rule_off_for_its_line_or_file(tmp_path, lint, comment, left):
    write_recipe(tmp_path, FAULTY.format(comment))
    assert rules(lint()) == left


def test_what_is_ignored_is_not_fixed(tmp_path, lint):
    path = write_recipe(tmp_path, FAULTY.format("  # ebmend: ignore"))
    lint(fix=True)
    assert "'a '" in path.read_text()


def test_a_patch_turns_a_rule_off_in_its_description(tmp_path, lint):
    write_recipe(tmp_path)
    write(tmp_path / "a.patch", "ebmend: ignore-file[unused-patch]\n" + PATCH)
    assert lint() == []


@pytest.mark.parametrize(
    ("configuration", "left"),
    [
        ('ignore = ["stray-whitespace"]', BOTH[1:]),
        ('select = ["stray-whitespace"]', BOTH[:1]),
        ('exclude = ["d/demo"]', []),
        ('per-file-ignores = {"demo-*.eb" = ["stray-whitespace"], "other/*" = ["unordered-dependencies"]}', BOTH[1:]),
    ],
)
def test_the_repository_configures_its_rules(tmp_path, lint, configuration, left):
    write(tmp_path / ".ebmend.toml", f"\ufeff[lint]\r\n{configuration}\r\n")
    assert rules(lint(write_recipe(tmp_path / "d/demo", FAULTY.format("")))) == left


def test_flags_go_before_the_configuration(tmp_path, lint):
    write(tmp_path / ".ebmend.toml", '[lint]\nignore = ["stray-whitespace"]')
    write_recipe(tmp_path, FAULTY.format(""))
    assert rules(lint(only=("stray-whitespace",))) == BOTH[:1]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[lint", "not valid TOML"),
        ('ignore = ["schema"]', "outside the \\[lint\\] table"),
        ('[lint]\nignores = ["schema"]', "no key ignores"),
        ('[lint]\nignore = "schema"', "not a list"),
        ('[lint]\nignore = ["shema"]', "no rule shema"),
    ],
)
def test_a_wrong_configuration_names_its_file_and_fault(tmp_path, lint, text, said):
    write(tmp_path / ".ebmend.toml", text)
    write_recipe(tmp_path)
    with pytest.raises(EbmendError, match=f".ebmend.toml.*{said}"):
        lint()
