"""The manual and `--help` agree with the commands as they are."""

import re

import click
import pytest

from ebmend.cli.groups import ebmend
from ebmend.cli.overview import OVERVIEW
from support.manual import PAGES, blocks, ebmend_lines
from support.shared import ROOT


def walk(command=ebmend, words=()):
    yield " ".join(words), command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            if not (child := command.get_command(context, name)).hidden:
                yield from walk(child, (*words, name))


COMMANDS = dict(walk())
LEAVES = {name: command for name, command in COMMANDS.items() if not isinstance(command, click.Group)}


def parse(words):
    """Raise unless the command and its options exist. The files that an example names need not."""
    command = ebmend
    while words and isinstance(command, click.Group) and re.match("[a-z]", words[0]):
        command, words = command.get_command(click.Context(command), words[0]), words[1:]
        assert command, "no such command"
    if not isinstance(command, click.Group):
        command.make_parser(click.Context(command)).parse_args(list(words))


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example_that_parses(name):
    text = (COMMANDS[name].help if name else OVERVIEW).partition("Example")[2]
    assert f"ebmend {name}" in text
    for words in ebmend_lines(text):
        parse(words)


@pytest.mark.parametrize("name", LEAVES)
def test_every_command_prints_json_explains_its_options_and_is_listed(name):
    options = [parameter for parameter in LEAVES[name].params if isinstance(parameter, click.Option)]
    assert any("--format" in option.opts and "json" in option.type.choices for option in options)
    assert all(option.help or option.hidden for option in options)
    assert f"`{' '.join(name.split()[:2])}`" in (ROOT / "docs/reference/commands.md").read_text()


def test_a_short_flag_means_one_thing():
    meanings = {}
    for option in (parameter for command in LEAVES.values() for parameter in command.params):
        for short in (flag for flag in option.opts if re.fullmatch(r"-\w", flag)):
            meanings.setdefault(short, set()).add(max(option.opts, key=len))
    assert meanings and all(len(flags) == 1 for flags in meanings.values()), meanings


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_command_lines_parse_and_links_lead_somewhere(page):
    for block in blocks(page, "", "sh", "console"):
        for words in ebmend_lines(block):
            parse(words)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], target


def test_the_readme_leads_to_every_page():
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in PAGES[0].read_text()] == []
