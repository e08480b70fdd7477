import random
from dataclasses import replace
from pathlib import Path

import pytest

from ebmend.bot.commands import (
    LONGEST_COMMENT,
    BuildCommand,
    CancelCommand,
    HelpCommand,
    MistypedCommand,
    StatusCommand,
    commands_for,
    help_text,
    parse_comment,
)
from ebmend.bot.comment_text import GAP
from ebmend.bot.configuration import BotConfiguration, Target

ASK = "@bot please test @ a"
ONE = BotConfiguration("o/n", Path("s"), {}, {"Zen": Target("Zen", "local", Path("p"))})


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
        f"\\` {ASK} `",
        f"an open <!-- in a line\n\n{ASK}",
        f"* ~~~\n\n{ASK}",
        "bot: build target:a",
        "Bot: Build @ a",
        "bot: build a",
        "text\r\nbot: build instance:a\r\n",
    ],
)
def test_as_people_type_it(body):
    assert parse(body) == [BuildCommand("a")]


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
        f"*     {ASK}",
        f"---\n    {ASK}",
        f'[note]: # "{ASK}"',
        f'[link](url "{ASK}") ![{ASK}](url) <a title="> {ASK}">',
        f"`a\n\f\n{ASK}`",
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
    assert parse(body + " COMMIT=ABCDEF1") == [BuildCommand("a", "r9", "16", "-f x.eb", "-t 5", "dev", "abcdef1")]


def test_settings_go_to_their_own_request():
    found = parse(f"CORE_CNT=2\n{ASK} EB_ARGS=-f @bot please test @ b\nCORE_CNT=4 COMMIT=abcdef1\n> EB_BRANCH=x")
    assert found == [
        BuildCommand("a", cores="2", eb_args="-f", commit="abcdef1"),
        BuildCommand("b", cores="4", commit="abcdef1"),
    ]


def test_a_value_is_not_searched_for_commands():
    assert parse(f'{ASK} EB_ARGS="`id` @bot cancel"') == [BuildCommand("a", eb_args=f"{GAP} @bot cancel")]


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
    assert parse(body) == [StatusCommand(), CancelCommand("a"), HelpCommand(), StatusCommand("b"), CancelCommand()]


@pytest.mark.parametrize("text", ["plese test @ a", "please tset @ a", "please test", "stauts", "cancel a @eve"])
def test_a_typo_gets_one_hint(text):
    [build, typo] = parse(f"@bot {text}\nCORE_CNT=3\n@bot {text}\n{ASK}")
    assert build == BuildCommand("a") and isinstance(typo, MistypedCommand)
    assert "@eve" not in typo.hint and parse(typo.hint) == []


def test_bots_that_share_an_account():
    commands = parse("@bot please test @ ZEN\n@bot please test @ zen2\n@bot plese test @ zen2\n@bot status")
    assert commands_for(commands, ONE) == [BuildCommand("Zen"), StatusCommand()]
    assert commands_for(commands, replace(ONE, other_targets=("zen2",))) == [BuildCommand("Zen"), StatusCommand()]
    *_, typo = commands_for(commands, replace(ONE, other_targets=()))
    assert "no target `zen2`" in typo.hint


def test_a_bare_build_needs_a_lone_target():
    assert commands_for(parse("bot: build"), ONE) == [BuildCommand("Zen")]
    [typo] = commands_for(parse("bot: build"), replace(ONE, targets={**ONE.targets, "b": ONE.targets["Zen"]}))
    assert "Name a target" in typo.hint


def test_help_is_no_request():
    text = help_text("bot", ONE)
    assert "| `Zen` | 16 | 24 |" in text and parse(text) == []


def test_stars_in_a_value_are_no_emphasis():
    assert parse(f'{ASK} SLURM_ARGS="-C a*2&b*2"') == [BuildCommand("a", slurm_args="-C a*2&b*2")]


@pytest.mark.parametrize("body", [f"> quoted\r\n{ASK}", f"{ASK}\n> quoted\nCORE_CNT=2"])
def test_line_that_github_shows_as_part_of_a_quote_starts_nothing_and_gets_a_hint(body):
    [typo] = parse(body)
    assert "blank line after the quote" in typo.hint and typo.target == "a"


def test_comment_that_the_parser_fails_on_gets_a_hint():
    [typo] = parse(f"{ASK}\n\n<div>&#{'9' * 5000};")
    assert "could not be read" in typo.hint


def test_comment_is_read_whole_or_not_at_all():
    longest = f"{ASK}\n".ljust(LONGEST_COMMENT - 11, "x") + " CORE_CNT=2"
    assert parse(longest) == [BuildCommand("a", cores="2")]
    [typo] = parse(longest + " ")
    assert "65,536 characters" in typo.hint
    assert parse("x" * (LONGEST_COMMENT + 1)) == []


def test_request_that_is_quoted_fenced_or_hidden_never_counts():
    """Whatever stands in the same wrapping, and however many more lie around it."""
    rng = random.Random(3)
    noise = [*"`~>-*|[]()\\\"' \t\n", "\n\n", "```", "1. ", "    ", "<pre>", "<a b='", "text", "\f", "\xa0"]
    wrappings = [
        lambda text: "\n".join(f"> {line}" for line in text.split("\n")),
        lambda text: "\n".join(f"    {line}" for line in text.split("\n")),
        lambda text: f"{'`' * 99}\n{text}\n{'`' * 99}",
        lambda text: f"{'~' * 99} sh\n{text}",
        lambda text: f"<!--\n{text.replace('>', '')}\n-->",
    ]
    for _ in range(600):
        body = "".join([*rng.choices(noise, k=rng.randrange(5)), f" {ASK} ", *rng.choices(noise, k=rng.randrange(5))])
        body = rng.choice(wrappings)(body)
        body = rng.choice([body, wrappings[0](body), "- " + body.lstrip("\n").replace("\n", "\n  ")])
        assert parse(f"@bot status\n\n{body}") == [StatusCommand()], body


def test_too_many_commands():
    *builds, typo = parse(f"{ASK}\n" * 60)
    assert len(builds) == 50 and "first 50" in typo.hint
