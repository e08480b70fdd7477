"""The bot's log: a line for each event, in a file that is rotated."""

import contextlib
import logging
import time
from collections.abc import Callable
from logging.handlers import RotatingFileHandler
from pathlib import Path

from ebmend import fs
from ebmend.progress import Progress


class _File(RotatingFileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """On a full disk the line is still shown, and logging's own traceback would add nothing."""


class BotLog(Progress):
    """Masks each notice, shows it, and writes it to the log file."""

    def __init__(self, path: Path | None, shown: Progress, mask: Callable[[str], str]) -> None:
        self._file = path and _File(path, maxBytes=10 * fs.MIB, backupCount=3, encoding="utf-8")
        self._shown = shown
        self._mask = mask

    def notice(self, text: str) -> None:
        """Log an event, and show it."""
        self._shown.notice(self._written(text, ""))

    def warning(self, text: str) -> None:
        """Log a warning, and show it."""
        self._shown.warning(self._written(text, "warning: "))

    def close(self) -> None:
        """Close the log file."""
        if self._file:
            with contextlib.suppress(OSError):
                self._file.close()

    def _written(self, text: str, level: str) -> str:
        line = "".join(letter if letter.isprintable() else " " for letter in self._mask(text))
        if self._file:
            now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
            self._file.emit(logging.makeLogRecord({"msg": f"{now} {level}{line}"}))
        return line
