"""How long work tells what it is doing, without knowing who listens."""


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
