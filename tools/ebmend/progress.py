"""How long work tells what it is doing, without knowing who listens."""

import contextlib
from collections.abc import Iterator

from ebmend.errors import reason_for


class Progress:
    """Says nothing. The command line has a version that writes to the terminal."""

    def notice(self, text: str) -> None:
        """Something that should stay on the screen."""

    def warning(self, text: str) -> None:
        """Something that the user may have to act on."""

    def step(self, text: str) -> None:
        """A milestone, for where no live status can be shown."""

    def status(self, text: str | None, done: int | None = None, total: int | None = None) -> None:
        """What is going on now; it replaces the last status. None ends it."""


SILENT = Progress()


@contextlib.contextmanager
def optional(loss: str, progress: Progress) -> Iterator[None]:
    """Turn any fault in the block into a warning that starts with `loss`. No view is worth a build's results."""
    try:
        yield
    except Exception as error:
        progress.warning(f"{loss}: {reason_for(error)}")
