"""The manual's examples: finding them, and running them as a reader would."""

import os
import re
import shlex
import subprocess
from typing import NamedTuple

from support.shared import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
_FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
_PROMPTED = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.M)
_CLOCK = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d(:\d\d)?|\[\d\d:\d\d:\d\d\]|\b\d+\.\d s\b")


class Example(NamedTuple):
    command: str
    output: str


def blocks(page, *languages):
    return [text for vocabulary, text in _FENCED.findall(page.read_text()) if vocabulary in languages]


def examples(block):
    """The commands of a `console` block."""
    return [Example(*found) for found in _PROMPTED.findall(block)]


def ebmend_lines(text):
    """The words of each line that starts with `ebmend`, up to where the shell takes over."""
    for line in re.findall(r"^[ \t]*(?:\$ )?(ebmend .*)", text.replace("\\\n", " "), re.M):
        words = shlex.split(line, comments=True)[1:]
        yield words[: next((at for at, word in enumerate(words) if word in ("|", ">", ">>", "&&", "<")), None)]


class Shell:
    """Runs examples one after the other, keeping the folder and the exported variables.

    In the output that the manual shows, `...` stands for any text. Times may differ, and so may white space.
    """

    def __init__(self, folder, env):
        self.state = folder.parent / "shell-state"
        self.env = {**os.environ, **{name: str(value) for name, value in env.items()}, "PWD": str(folder)}

    def run(self, block):
        for example in examples(block):
            script = f"{example.command}\ncode=$?; env -0 > {shlex.quote(str(self.state))}; exit $code"
            done = subprocess.run(
                ["bash", "-c", script],
                cwd=self.env["PWD"],
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                timeout=600,
            )
            self.env = dict(item.split("=", 1) for item in self.state.read_text().split("\0") if item)
            said = f"$ {example.command}\n{done.stdout}"
            assert done.returncode in ((0, 1) if example.output else (0,)), said
            assert "ebmend/cli/main.py" not in done.stdout and _matches(example.output, done.stdout), said


def _matches(shown, printed):
    def plain(text):
        return " ".join(_CLOCK.sub("TIME", text).split())

    return re.fullmatch(".*".join(re.escape(plain(part)) for part in shown.split("...")), plain(printed))
