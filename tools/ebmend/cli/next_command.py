"""The last line of a command, which names the command that usually comes next, ready to be pasted."""

import os
import shlex
import sys
from collections.abc import Iterator, Sequence

import click

from ebmend.cli.terminal import say

_PLACES = ("--offline", "--prefix", "--sourcepath", "--robot-paths")
_RULES = ("--profile", "--select", "--extend-select", "--ignore")
CARRIED_FLAGS = {
    "lint": (*_PLACES, "--arch", "--repo", *_RULES),
    "check": (*_PLACES, "--arch", "--repo", "--source", *_RULES),
    "build": (*_PLACES, "--repo"),
    "port": (*_PLACES, "--arch"),
    "patch audit": (*_PLACES, "--arch", "--source"),
    "patch refresh": (*_PLACES, "--arch", "--source"),
    "patch remove": (*_PLACES, "--arch"),
    "pr new": (*_PLACES, "--repo", *_RULES),
    "series checkout": (*_PLACES, "--arch", "--source"),
    "series export": (*_PLACES, "--arch"),
}
"""For each command, the flags that it gets from the one before, if they were typed there."""

TEST_AND_UPLOAD = ("--upload-test-report", "--", "--robot", "--rebuild")
"""How `build` tests a pull request. Without `--rebuild`, its author would find it installed and build nothing."""

MOST_NAMED = 20
"""A line with more recipes or tests than this is too long to read before one runs it."""


def suggest(*words: object, error: bool = False) -> None:
    """Name `ebmend WORDS` as the next command, with the flags of this one that hold for it too."""
    suggest_exactly(following(*words), error=error)


def following(*words: object) -> list[str]:
    """The words of `ebmend WORDS`, with the flags of the running command that hold for it too."""
    texts = [_argument(word) for word in words]
    flags = CARRIED_FLAGS.get(" ".join(texts[:2])) or CARRIED_FLAGS.get(texts[0], ())
    own, rest = _split(texts)
    return ["ebmend", *own, *typed_flags([flag for flag in flags if flag not in own]), *rest]


def suggest_again(*added: str, error: bool = False) -> None:
    """Name the running command as the next one, with more flags, and without `--dry-run`."""
    own, rest = _split(sys.argv[1:])
    own = [word for word in own if word != "--dry-run"]
    suggest_exactly(["ebmend", *own, *added, *rest], error=error)


def suggest_again_with_eb_option(option: str) -> None:
    """Name the running command as the next one, with one more option for eb."""
    own, rest = _split(sys.argv[1:])
    suggest_exactly(["ebmend", *own, *(rest or ["--"]), option])


def suggest_exactly(*commands: Sequence[str], error: bool = False) -> None:
    """Print whole commands as one line. Nothing is printed if a word cannot stand on one line as it is."""
    line = " && ".join(map(shlex.join, commands))
    if line.isprintable():
        say(("next: ", "dim"), line, error=error)


def _split(words: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """The words before `--`, and the rest."""
    end = words.index("--") if "--" in words else len(words)
    return words[:end], words[end:]


def _argument(word: object) -> str:
    """A path must not be taken for an option."""
    return f"./{word}" if isinstance(word, os.PathLike) and str(word).startswith("-") else str(word)


def typed_flags(flags: Sequence[str]) -> Iterator[str]:
    """Those of the flags that the user typed, with their values. A variable holds for the next command anyway."""
    if not (context := click.get_current_context(silent=True)):
        return
    for option in context.command.params:
        name, flag = option.name or "", option.opts[-1]
        if flag not in flags or context.get_parameter_source(name) != click.core.ParameterSource.COMMANDLINE:
            continue
        value = context.params[name]
        for item in value if isinstance(value, tuple) else [value]:
            yield from [flag] if item is True else [flag, str(item)]
