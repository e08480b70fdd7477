"""Clean up when ebmend is killed, which leaves ebmend no time to do so itself."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Callable, Iterator

from ebmend import proc


def guarded(process: subprocess.Popen[bytes]) -> contextlib.AbstractContextManager[None]:
    """If this process dies in the block, a forked one stops the session that `process` leads."""
    return on_death(lambda: proc.stop_session(process, hurry=lambda: False))


@contextlib.contextmanager
def on_death(action: Callable[[], None]) -> Iterator[None]:
    """If this process dies in the block, a forked one runs `action`. In nested blocks, the inner one's comes first."""
    watched, held = os.pipe()
    guard = os.fork()
    if guard == 0:
        try:
            os.close(held)
            os.setsid()  # out of reach of a kill that is sent to ebmend's process group
            nowhere = os.open(os.devnull, os.O_RDWR)
            for stream in (0, 1, 2):  # whoever reads ebmend's output must see it end
                os.dup2(nowhere, stream)
            os.read(watched, 1)  # returns when the kernel closes the other end
            action()
        finally:
            os._exit(0)
    os.close(watched)
    try:
        yield
    finally:
        os.kill(guard, signal.SIGKILL)
        os.waitpid(guard, 0)
        os.close(held)
