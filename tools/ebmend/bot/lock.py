"""One bot to a state folder."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from ebmend.errors import EbmendError, describe


@contextlib.contextmanager
def only_instance(folder: Path) -> Iterator[None]:
    """The kernel drops the lock with the process, and jobs do not inherit it."""
    with contextlib.ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            lock = stack.enter_context(open(folder / "lock", "a+"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.seek(0)
            message = f"another bot is using {folder} ({lock.read(200).strip() or 'it is starting'})"
            raise EbmendError(message, "stop it, or give this one its own state_dir") from None
        except OSError as error:
            hint = "set state_dir to a writable folder on a file system with locks"
            raise EbmendError(f"cannot lock the bot's state: {describe(error)}", hint) from error
        lock.truncate(0)
        print(f"process {os.getpid()} on {os.uname().nodename}", file=lock, flush=True)
        yield
