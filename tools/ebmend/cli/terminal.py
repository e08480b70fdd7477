"""Printing. Results go to standard output; progress, notices and errors go to standard error."""

import contextlib
import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TextIO

import click

from ebmend.progress import Progress

if TYPE_CHECKING:
    import rich.progress

_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"  # slow to compile
_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_STYLES: dict[str, dict[str, Any]] = {
    "good": {"fg": "green"},
    "warn": {"fg": "yellow"},
    "bad": {"fg": "red", "bold": True},
    "red": {"fg": "red"},
    "bold": {"bold": True},
    "dim": {"dim": True},
}

StyledText = str | tuple[str, str]
"""Text, or text and the name of its style."""


def _is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


_masks: list[Callable[[str], str]] = []


def mask_with(mask: Callable[[str], str]) -> None:
    """Pass all text through `mask` from now on, the error that may end the command included."""
    _masks.append(mask)


def plain(text: str) -> str:
    """Text from a stranger must not steer the terminal."""
    for mask in _masks:
        text = mask(text)
    return text if text.isprintable() else re.sub(_CONTROL, lambda found: ascii(found[0])[1:-1], text)


_is_output_optional = False


def make_output_optional() -> None:
    """From now on a closed terminal, a closed pipe or a full disk stops nothing. For work that saves its results."""
    global _is_output_optional
    _is_output_optional = True


def _write(stream: TextIO, text: str, *, flush: bool = False) -> None:
    try:
        stream.write(text)
        if flush or _is_output_optional:
            stream.flush()
    except OSError:
        if stream is sys.stdout and not _is_output_optional:
            raise
        discard(stream)


def discard(stream: TextIO) -> None:
    """Send all further output nowhere, and with it what is buffered, which Python would try to write at its exit."""
    with contextlib.suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def say(*pieces: StyledText, error: bool = False) -> None:
    """Print one line: masked, with no control characters, and in colour on a terminal."""
    stream = sys.stderr if error else sys.stdout
    colour = _is_terminal(stream)
    pairs = [(piece, "") if isinstance(piece, str) else piece for piece in pieces]
    texts = [click.style(plain(text), **_STYLES[style]) if colour and style else plain(text) for text, style in pairs]
    if error:
        _write(sys.stdout, "", flush=True)
    _write(stream, "".join(texts) + "\n")


def indented(text: str, width: int) -> str:
    """Indent every line of the text."""
    return " " * width + text.replace("\n", "\n" + " " * width)


def print_table(rows: Sequence[Sequence[StyledText]], indent: int = 0) -> None:
    """In columns, with one line a row."""
    pairs = [[(cell, "") if isinstance(cell, str) else cell for cell in row] for row in rows]
    cells = [[(plain(" ".join(text.split())), style) for text, style in row] for row in pairs]
    widths = [max(len(text) for text, _ in column) + 2 for column in zip(*cells, strict=True)]
    for row in cells:
        while len(row) > 1 and not row[-1][0]:
            row.pop()
        padded = [(text.ljust(width), style) for (text, style), width in zip(row[:-1], widths, strict=False)]
        say(" " * indent, *padded, row[-1])


def print_json(document: object) -> None:
    """Print the one JSON document of a command."""
    _write(sys.stdout, json.dumps(document, indent=2 if sys.stdout.isatty() else None) + "\n")


def print_diff(diff: str) -> None:
    """Print a unified diff, in colour on a terminal."""
    for line in diff.removesuffix("\n").split("\n") if diff else ():
        style = "bold" if line.startswith(("--- ", "+++ ", "diff ")) else {"+": "good", "-": "red"}.get(line[:1], "")
        say((line.removesuffix("\r"), style))


def print_error(message: str, hint: str | None = None) -> None:
    """Print an error and its hint to standard error."""
    say(("error: ", "bad"), message, error=True)
    if hint:
        say(("hint: ", "dim"), hint, error=True)


class TerminalProgress(Progress):
    """Notices as lines, and on a terminal a live status below them."""

    def __init__(self) -> None:
        self._live: rich.progress.Progress | None = None
        self._owner = os.getpid()
        self._shown = 0.0

    def _line(self, *pieces: StyledText) -> None:
        self._end()
        say(*pieces, error=True)

    def notice(self, text: str) -> None:
        self._line(text)

    def warning(self, text: str) -> None:
        self._line(("warning: ", "warn"), text)

    def step(self, text: str) -> None:
        if not _is_terminal(sys.stderr):
            self._line(f"[{time.strftime('%H:%M:%S')}] {text}")

    def _end(self) -> None:
        if self._live and os.getpid() == self._owner:
            try:
                self._live.stop()
            except OSError:
                discard(sys.stderr)
        self._live = None

    def status(self, text: str | None, done: int | None = None, total: int | None = None) -> None:
        if text is None or os.getpid() != self._owner or not _is_terminal(sys.stderr):
            self._end()
            return
        try:
            self._draw(text, done, total)
        except OSError:
            discard(sys.stderr)

    def _draw(self, text: str, done: int | None, total: int | None) -> None:
        from rich import console, progress, table

        if self._live and (self._live.tasks[0].total is None) != (total is None):
            self._end()
        if self._live is None:
            label = progress.TextColumn("{task.description}", markup=False, table_column=table.Column(no_wrap=True))
            bar = (progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeRemainingColumn()) if total else ()
            self._live = progress.Progress(
                progress.SpinnerColumn(), label, *bar, console=console.Console(stderr=True), transient=True,
                redirect_stdout=False, redirect_stderr=False, auto_refresh=False,
            )  # fmt: skip
            self._live.add_task("", total=total)
            self._live.start()
            self._shown = 0.0
        width = max(20, self._live.console.width - (60 if total else 4))
        label_text = plain(_ESCAPE.sub("", text).replace("\t", " "))[:width]
        self._live.update(self._live.task_ids[0], description=label_text, completed=done or 0, total=total)
        # Drawn from here and not by a thread, since workers are forked while it shows.
        if time.monotonic() - self._shown > 0.1:
            self._shown = time.monotonic()
            self._live.refresh()


@contextlib.contextmanager
def progress() -> Iterator[Progress]:
    """Show progress until the end of the block."""
    shown = TerminalProgress()
    try:
        yield shown
    finally:
        shown.status(None)
