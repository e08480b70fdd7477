"""Turn Ctrl-C and SIGTERM into a request to stop, so that no signal can cut off the writing of a report."""

import contextlib
import signal
import threading
from collections.abc import Iterator


class Interrupts:
    """Counts the signals that have asked ebmend to stop."""

    def __init__(self) -> None:
        self.count = 0
        self._raises = False

    def _handle(self, number: int, frame: object) -> None:
        self.count += 1
        if self._raises:
            self._raises = False
            raise KeyboardInterrupt

    @contextlib.contextmanager
    def abandoning(self) -> Iterator[None]:
        """A block that is simply left when a signal comes."""
        with contextlib.suppress(KeyboardInterrupt):
            self._raises = True
            try:
                yield
            finally:
                self._raises = False


@contextlib.contextmanager
def caught() -> Iterator[Interrupts]:
    """Count the signals that come during the block, in place of acting on them."""
    interrupts = Interrupts()
    # Under nohup, a hang-up is meant to be ignored.
    hang_up = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
    numbers = [signal.SIGINT, signal.SIGTERM, signal.SIGQUIT, *hang_up]
    if threading.current_thread() is not threading.main_thread():  # signals go to that one alone
        numbers = []
    previous = {number: signal.signal(number, interrupts._handle) for number in numbers}
    try:
        yield interrupts
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def as_keyboard_interrupt() -> Iterator[None]:
    """Let SIGTERM and its like end the block as Ctrl-C does. Later signals do nothing, so clean-up can finish."""
    with caught() as interrupts:
        interrupts._raises = True
        yield
