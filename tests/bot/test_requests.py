from dataclasses import replace
from pathlib import Path

import pytest

from ebmend.bot.configuration import Configuration, Target
from ebmend.bot.requests import Build, Cancel, Help, Status, Typo, commands_for, help_text, is_for_bot, parse_comment

ASK = "@bot please test @ a"
ONE = Configuration("o/n", Path("s"), {}, {"Zen": Target("Zen", "local", Path("p"))})


def parse(body):
    return parse_comment(body, "bot")


@pytest.mark.parametrize(
    "body",
    [
        ASK,
        "\ufeff@BOT Please  Test @a.\r\n",
        "It's fixed, I hope. @bot: please test @ a, and let's see",
        "**@bot** please\xa0test @ a",
        f"> quoted\n\n- {ASK}",
        f"```\ncode\n```\n{ASK}",
        f"a stray ` here\n\n{ASK} and ` there",
        f"<!-- note\n\n    -->\n{ASK}",
        f"`<!--` {ASK}",
        "bot: build target:a",
        "Bot: Build @ a",
        "bot: build a",
        "text\r\nbot: build instance:a\r\n",
    ],
)
def test_as_people_type_it(body):
    assert parse(body) == [Build("a")]


@pytest.mark.parametrize(
    "body",
    [
        f"> {ASK}",
        f"- > {ASK}",
        f"```sh\n{ASK}\n```",
        f"````\n```\n{ASK}\n````",
        f"~~~\n{ASK}",
        f"1. ```\n   {ASK}\n   ```",
        f"like so:\n\n    {ASK}",
        f"write `{ASK}` or ``{ASK}``",
        f"<!--\n{ASK}\n-->",
        f"<blockquote><blockquote>x</blockquote>{ASK}</blockquote>",
        f"ok\n-----Original Message-----\n{ASK}",
        "@bot2 please test @ a",
        "@bot-x please test @ a",
        "me@bot please test @ a",
        "thanks @bot, that's great",
        "the bot: build failed",
    ],
)
def test_what_does_not_count(body):
    assert parse(body) == []


def test_every_setting():
    body = f"{ASK} in container r9.\r\ncore_cnt=16, EB_ARGS=\u201c-f x.eb\u201d it's\r\nSLURM_ARGS='-t 5' EB_BRANCH=dev"
    assert parse(body + " COMMIT=ABCDEF1") == [Build("a", "r9", "16", "-f x.eb", "-t 5", "dev", "abcdef1")]


def test_settings_go_to_their_own_request():
    found = parse(f"CORE_CNT=2\n{ASK} EB_ARGS=-f @bot please test @ b\nCORE_CNT=4 COMMIT=abcdef1\n> EB_BRANCH=x")
    assert found == [Build("a", cores="2", eb_args="-f", commit="abcdef1"), Build("b", cores="4", commit="abcdef1")]


def test_a_value_is_not_searched_for_commands():
    assert parse(f'{ASK} EB_ARGS="`id` @bot cancel"') == [Build("a", eb_args="`id` @bot cancel")]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('EB_ARGS="--force', "double quotes"),
        ("EB_ARGS=--force --debug", "double quotes"),
        ("CORE_COUNT=4", "Did you mean `CORE_CNT`"),
        ("CORE_CNT=4 CORE_CNT=5", "twice"),
        ("in contianer x", "`in container NAME`"),
    ],
)
def test_a_garbled_setting_is_not_dropped(text, words):
    [build] = parse(f"{ASK} {text}")
    assert words in build.problem


def test_the_other_verbs():
    body = "@bot status\n@bot please cancel @ a\nbot: help\nbot: status target:b\n@bot Cancel, thanks"
    assert parse(body) == [Status(), Cancel("a"), Help(), Status("b"), Cancel()]


@pytest.mark.parametrize("text", ["plese test @ a", "please tset @ a", "please test", "stauts", "cancel a @eve"])
def test_a_typo_gets_one_hint(text):
    [build, typo] = parse(f"@bot {text}\nCORE_CNT=3\n@bot {text}\n{ASK}")
    assert build == Build("a") and isinstance(typo, Typo)
    assert "@eve" not in typo.hint and parse(typo.hint) == []


def test_bots_that_share_an_account():
    commands = parse("@bot please test @ ZEN\n@bot please test @ zen2\n@bot plese test @ zen2\n@bot status")
    assert [is_for_bot(command, ONE.targets) for command in commands] == [True, False, True, False]
    assert commands_for(commands, ONE) == [Build("Zen"), Status()]
    assert commands_for(commands, replace(ONE, other_targets=("zen2",))) == [Build("Zen"), Status()]
    *_, typo = commands_for(commands, replace(ONE, other_targets=()))
    assert "no target `zen2`" in typo.hint


def test_a_bare_build_needs_a_lone_target():
    assert commands_for(parse("bot: build"), ONE) == [Build("Zen")]
    [typo] = commands_for(parse("bot: build"), replace(ONE, targets={**ONE.targets, "b": ONE.targets["Zen"]}))
    assert "Name a target" in typo.hint


def test_help_is_no_request():
    text = help_text("bot", ONE)
    assert "| `Zen` | 16 | 24 |" in text and parse(text) == []


@pytest.mark.parametrize("unit", ["`", "` `` ", " ", "<!--", "<pre>", "@bot ", 'EB_ARGS="', "EB_ARG=1 ", "a", "\n"])
def test_a_huge_comment(unit):
    assert parse(f"{ASK}\n{unit * (60000 // len(unit))}\n{unit * 100000}")[0].target == "a"


def test_too_many_commands():
    *builds, typo = parse(f"{ASK}\n" * 60)
    assert len(builds) == 50 and "first 50" in typo.hint
