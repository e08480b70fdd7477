"""One bot to a state folder."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from ebmend.errors import EbmendError, describe


@contextlib.contextmanager
def only_instance(folder: Path) -> Iterator[None]:
    """Refuse to run beside another bot. The kernel drops the lock with the process, and jobs do not inherit it."""
    with contextlib.ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            lock = stack.enter_context(open(folder / "lock", "ab+", buffering=0))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.seek(0)
            holder = lock.read(200).decode(errors="replace").strip() or "it is starting"
            hint = "stop it, or give this one its own state_dir"
            raise EbmendError(f"another bot is using {folder} ({holder})", hint) from None
        except OSError as error:
            hint = "set state_dir to a writable folder on a file system with locks"
            raise EbmendError(f"cannot lock the bot's state: {describe(error)}", hint) from error
        with contextlib.suppress(OSError):  # the lock holds on a full disk too
            lock.truncate(0)
            lock.write(os.fsencode(f"process {os.getpid()} on {os.uname().nodename}\n"))
        yield
