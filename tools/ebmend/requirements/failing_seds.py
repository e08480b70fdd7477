"""Find the `sed` commands of a recipe that stop its build whatever the sources hold."""

import functools
import re
import shlex
from collections.abc import Iterable, Iterator

from ebmend.recipe.model import Part, Recipe
from ebmend.requirements.commands import (
    AFTER_INSTALL,
    LITERAL_WORDS,
    QUOTED,
    STEP_OF_OPTION,
    ShellLine,
    ends_with_ebs_command,
    sed_call,
)
from ebmend.requirements.model import Need, UnmetNeed
from ebmend.requirements.sed import SedRunner

_FILE_WORD = re.compile(r"(?!-)(?=.*[/.])(?:[\w./*?+-]|\$\w+|\$\{\w+\}|%\(\w+\)s)+")
"""A path that the shell or eb expands, but not into a flag or a script."""
_NO_SEPARATOR = "no `&&` follows it, so it takes eb's own command for its arguments"


def failing_seds(lines: Iterable[tuple[Part, ShellLine]], recipe: Recipe) -> Iterator[UnmetNeed]:
    """Each such command once, for the first of the parts that runs it."""
    complaint_about, seen = functools.cache(SedRunner().complaint_about), set[str]()
    for part, (option, line, surely_runs) in lines:
        options, step = {**recipe.main.options, **part.options}, STEP_OF_OPTION[option]
        is_usual_command = (surely_runs or step.name == "install") and not any(map(options.get, step.command_options))
        for command, is_last in _fatal_seds(line) if ends_with_ebs_command(option, options) else ():
            takes_ebs_command = is_last and option != AFTER_INSTALL
            if command in seen or (takes_ebs_command and not is_usual_command):
                continue
            arguments = _literal_arguments(command)
            if arguments and (why := _NO_SEPARATOR if takes_ebs_command else complaint_about(arguments)):
                seen.add(command)
                doubt = None if surely_runs else f"eb may not run `{option}` as it is written"
                yield UnmetNeed(part, Need(command[:200], "", "command", option), "broken", why, doubt)


def _fatal_seds(line: str) -> Iterator[tuple[str, bool]]:
    """The `sed` commands whose failure is that of the whole shell line, and whether each ends the line."""
    bare = re.sub(rf"{QUOTED}|%\(\w+\)s", lambda quoted: "_" * len(quoted[0]), line)
    if re.search(r"""['"`#\\]|<<|\b(exit|exec|trap|alias|function)\b|\(\)""", bare):
        return
    for found in re.finditer(r"(?:\A|&&|;|(?<=[^\s|])\n)\s*(sed [^&;|<>()\n]*)(?=&&|\Z)", bare):
        before, after = bare[: found.start()], re.sub(r"&&\s*|[<>]&|&>", "", bare[found.end() :])
        if before.count("(") == before.count(")") and not re.search(r"[;&\n]|\|\|", after):
            yield line[found.start(1) : found.end(1)].strip(), found.end() == len(line)


def _literal_arguments(command: str) -> tuple[str, ...] | None:
    """The flags and scripts of a `sed`. None if the shell or eb would change them."""
    words = re.findall(rf"(?:{QUOTED}|\S)+", command)
    is_literal = [bool(re.fullmatch(LITERAL_WORDS, word)) and "%(" not in word for word in words]
    last = max(at for at, literal in enumerate(is_literal) if literal)
    if not all(is_literal[:last]) or not all(map(_FILE_WORD.fullmatch, words[last + 1 :])):
        return None
    call = sed_call(shlex.split(" ".join(words[1 : last + 1])))
    return call.arguments if call else None
