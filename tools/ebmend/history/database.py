"""The SQLite file: its schema, its version, and transactions on it."""

import contextlib
import sqlite3
import zlib
from collections.abc import Iterator
from pathlib import Path

from ebmend.errors import EbmendError, describe, require_known_format

FORMAT_VERSION = 1
PATIENCE = 120.0
"""Seconds to wait for another process."""

_APPLICATION_ID = int.from_bytes(b"ebmd")
_SCHEMA = (
    """CREATE TABLE runs (
        id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, recipe TEXT NOT NULL, content TEXT NOT NULL,
        host TEXT NOT NULL, started TEXT NOT NULL, status TEXT NOT NULL, details TEXT NOT NULL)""",
    "CREATE TABLE blobs (id INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, data BLOB NOT NULL)",
    """CREATE TABLE suites (
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, prefix TEXT NOT NULL,
        names INTEGER NOT NULL REFERENCES blobs, skips INTEGER NOT NULL REFERENCES blobs,
        PRIMARY KEY (run, prefix)) WITHOUT ROWID""",
    """CREATE TABLE troubles (
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, prefix TEXT NOT NULL, name TEXT NOT NULL,
        state TEXT NOT NULL, kind TEXT, headline TEXT, rerun TEXT, trace INTEGER REFERENCES blobs,
        PRIMARY KEY (run, prefix, name)) WITHOUT ROWID""",
)


def history_file(data_dir: Path) -> Path:
    """Where the history is."""
    return data_dir / "history.sqlite"


@contextlib.contextmanager
def transaction(path: Path, *, write: bool = False, patience: float = PATIENCE) -> Iterator[sqlite3.Connection]:
    """Open the history for one transaction.

    All of the block's changes are kept, or none. To a reader, an absent history is an empty one.
    """
    try:
        if write:
            path.parent.mkdir(parents=True, exist_ok=True)
            with contextlib.suppress(FileExistsError):  # SQLite would make it 0644, whatever the umask allows
                path.touch(exist_ok=False)
        # The default rollback journal stays: WAL needs shared memory, which NFS and GPFS do not give.
        with contextlib.ExitStack() as stack:
            db = stack.enter_context(_connect(path if write or path.exists() else ":memory:", patience))
            # A writer that began as a reader could not wait for another, since each would block the other.
            db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            if _is_empty(db, path):
                db = db if write else stack.enter_context(_connect(":memory:", patience))
                _create(db)
            yield db
            db.commit()
    except (sqlite3.Error, zlib.error, UnicodeDecodeError) as error:
        raise _explained(path, error) from error
    except OSError as error:
        raise EbmendError(f"cannot use the history: {describe(error)}", _ELSEWHERE) from error


def compact(path: Path) -> None:
    """Drop the blobs that no run uses, and give their space back. Each step is whole or not done."""
    try:
        with _connect(path, PATIENCE) as db:
            db.execute("PRAGMA foreign_keys = OFF")  # without an index, the check reads every row for each blob
            db.execute(
                """DELETE FROM blobs WHERE id NOT IN (SELECT names FROM suites UNION SELECT skips FROM suites
                UNION SELECT trace FROM troubles WHERE trace IS NOT NULL)"""
            )
            if db.execute("PRAGMA freelist_count").fetchone()[0]:
                db.execute("VACUUM")
    except sqlite3.Error as error:
        message = f"the runs are deleted, but {path} could not be made smaller: {error}"
        raise EbmendError(message, "that needs free space of twice its size; run the same command again") from error


_ELSEWHERE = "check the permissions and the free space, or set EBMEND_DATA_DIR to another folder"


def damaged(path: Path, reason: object) -> EbmendError:
    """The error for a file that cannot be used as a history."""
    hint = "move it aside; `ebmend history add` fills a new one from saved reports"
    return EbmendError(f"{path} is damaged, or is no history: {reason}", hint)


def _connect(path: Path | str, patience: float) -> contextlib.closing[sqlite3.Connection]:
    db = sqlite3.connect(path, timeout=patience, isolation_level=None)
    db.execute("PRAGMA foreign_keys = ON")
    return contextlib.closing(db)


def _is_empty(db: sqlite3.Connection, path: Path) -> bool:
    if not db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
        return True
    if db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
        raise damaged(path, "it is another program's database")
    version = db.execute("PRAGMA user_version").fetchone()[0]
    require_known_format(path, version, FORMAT_VERSION, "upgrade ebmend, or set EBMEND_DATA_DIR to another folder")
    return False


def _create(db: sqlite3.Connection) -> None:
    for statement in _SCHEMA:
        db.execute(statement)
    db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _explained(path: Path, error: Exception) -> EbmendError:
    name = getattr(error, "sqlite_errorname", "")
    if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
        return EbmendError(f"{path} is locked by another process", "try again when that has ended")
    if name.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_PERM")):
        return EbmendError(f"cannot use {path}: {error}", _ELSEWHERE)
    return damaged(path, error)
