"""Find the test runner in a recipe's shell command, so that it can be told which tests to run.

What comes before the runner, such as `cd test && export A=1`, is left as it is. Used inside eb, and by ebmend.
"""

import os
import re
import shlex
from typing import Dict, Iterator, List, NamedTuple, Optional, Sequence

PLUGIN_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "plugin")
PLUGIN = "ebmend_select"

_TOKEN = re.compile(
    r"""(?P<redirect>\d*(?:&>>?|[<>]&|>>|[<>])\s*[^\s;&|()]+)|(?P<end>&&|\|\||[;&|()\n])|(?P<comment>\#.*)"""
    r"""|(?P<word>(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|\$\([^()]*\)|`[^`]*`|[^\s;&|()<>'"\\`])+)"""
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_PYTHON = re.compile(r"(python|pypy)[\d.]*$")
_WRAPPERS = ("env", "nice", "timeout", "stdbuf", "taskset", "xvfb-run", "mpirun", "mpiexec", "srun")
_KEYWORDS = ("{", "!", "time", "if", "then", "else")
_NOT_PLAIN = ("if", "case", "for", "while", "until", "{", "exit", "exec", "mpirun", "mpiexec", "srun")


class Word(NamedTuple):
    """A word of a shell command, and where it is in the line."""

    text: str
    start: int
    end: int


class Invocation(NamedTuple):
    """Where a command line starts a test runner. The numbers are places in the line."""

    line: str
    runner: str
    """`pytorch`, `pytest`, `unittest` or `ctest`."""
    start: int
    """Of the program, after any `NAME=value`."""
    target: int
    """Of the script or the `-m` that Python is given. For other programs, as `start`."""
    end: int
    """Of the last argument."""

    def rewritten(self, variables: str = "", before_target: str = "", arguments: Sequence[str] = ()) -> str:
        """The line with more variables for the runner, more words before its target, and more arguments."""
        line = self.line
        pieces = [line[: self.start], variables, line[self.start : self.target], before_target]
        return "".join([*pieces, line[self.target : self.end], quoted(arguments), line[self.end :]])

    def replaced(self, arguments: Sequence[str], *, whole: bool = False) -> "Invocation":
        """Return a copy with these words in place of the target and its arguments.

        With `whole`, they replace the program too.
        """
        cut = self.start if whole else self.target
        head = self.line[:cut] + quoted(arguments).lstrip()
        return self._replace(line=head + self.line[self.end :], target=cut, end=len(head))

    def alone(self) -> "Invocation":
        """Drop what follows the runner, such as a pipe or a clean-up, unless that is needed to close a block."""
        before = [word.text for words in _commands(self.line[: self.start]) for word in words]
        is_nested = any(word in before for word in ("{", "if", "for", "while"))
        ends = [token.group("end") for token in _TOKEN.finditer(self.line[: self.start])]
        closing = ")" * (ends.count("(") - ends.count(")"))
        return self if is_nested else self._replace(line=self.line[: self.end] + closing)

    def with_selection(self, selection_file: str, variables: str = "") -> str:
        """The line with which a Python runner runs only the tests that the file selects."""
        variables += "PYTHONPATH=%s${PYTHONPATH:+:$PYTHONPATH} " % shlex.quote(PLUGIN_FOLDER)
        variables += assignments({"EBMEND_SELECTION": selection_file})
        if self.runner == "unittest":
            return self.rewritten(variables, before_target="-m %s " % PLUGIN)
        return self.rewritten(variables + 'PYTEST_ADDOPTS="$PYTEST_ADDOPTS -p %s" ' % PLUGIN)


def quoted(arguments: Sequence[str]) -> str:
    """Words for a shell, each with a space before it."""
    return "".join(" " + shlex.quote(word) for word in arguments)


def assignments(variables: Dict[str, str]) -> str:
    """Variables as they go before a program's name."""
    return "".join("%s=%s " % (name, shlex.quote(value)) for name, value in variables.items())


def find_invocation(line: str, *, is_pytorch: bool = False, ran_unittest: bool = False) -> Optional[Invocation]:
    """The one test runner that the line starts. None if it starts none that is known, or several.

    `ran_unittest` says that the line printed unittest's summary, so a Python script in it is taken for the runner.
    """
    runners = invocations(line, is_pytorch=is_pytorch, ran_unittest=ran_unittest)
    in_loop = any(words[0].text in ("for", "while") for words in _commands(line))
    return runners[0] if len(runners) == 1 and not in_loop else None


def invocations(line: str, *, is_pytorch: bool = False, ran_unittest: bool = False) -> List[Invocation]:
    """Each known test runner that the line starts."""
    found = [_invocation(line, words, is_pytorch, ran_unittest) for words in _commands(line)]
    return [invocation for invocation in found if invocation]


def is_plain(line: str) -> bool:
    """Whether each command of the line is sure to have run if the line succeeds, with none of its output diverted."""
    for token in _TOKEN.finditer(line):
        if token.group("end") in ("||", "|", "&") or token.group("redirect") not in (None, "2>&1"):
            return False
        if os.path.basename(token.group("word") or "") in _NOT_PLAIN or line.startswith("$(", token.end() - 1):
            return False
    # In `a && b; c`, the line succeeds though b has not run.
    ends = "".join(token.group("end") or "" for token in _TOKEN.finditer(line.strip().rstrip(";")))
    return not re.search(r"&&[()]*[;\n]", ends)


def _commands(line: str) -> Iterator[List[Word]]:
    words: List[Word] = []
    for token in _TOKEN.finditer(line):
        if token.group("word"):
            words.append(Word(token.group("word"), token.start(), token.end()))
        elif token.group("end") and words:
            yield words
            words = []
    if words:
        yield words


def _invocation(line: str, words: List[Word], is_pytorch: bool, ran_unittest: bool) -> Optional[Invocation]:
    while words and (_ASSIGNMENT.match(words[0].text) or words[0].text in _KEYWORDS):
        words = words[1:]
    names = [os.path.basename(word.text.strip("'\"")) for word in words]
    for at, name in enumerate(names if names and names[0] in _WRAPPERS else names[:1]):
        runner, target = {"pytest": "pytest", "py.test": "pytest", "ctest": "ctest"}.get(name), at
        if _PYTHON.match(name):
            target = at + 1
            while target < len(names) and names[target].startswith("-") and names[target] not in ("-m", "-c"):
                target += 2 if names[target] in ("-W", "-X") else 1
            first, second, *_ = [*names[target:], "", ""]
            if first == "-m" and second in ("pytest", "unittest"):
                runner = second
            elif first == "run_test.py" and is_pytorch:
                runner = "pytorch"
            elif ran_unittest and first.endswith(".py") and "test" in first:
                runner = "unittest"
        # `env` can set variables of its own, which would replace those that select the tests.
        if runner and not any(word.text.startswith(("PYTHONPATH=", "PYTEST_ADDOPTS=")) for word in words[:at]):
            return Invocation(line, runner, words[0].start, words[target].start, words[-1].end)
    return None
