"""What the bot remembers, in SQLite. Each step is written down before the step is taken."""

import contextlib
import fcntl
import json
import os
import sqlite3
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

from ebmend.bot.commands import BuildCommand
from ebmend.errors import EbmendError, describe, require_known_format

FORMAT_VERSION = 2
NAME = "bot.sqlite"

_TABLES = """
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE inbox (
    id INTEGER PRIMARY KEY, pull INTEGER NOT NULL, user_id INTEGER NOT NULL, login TEXT NOT NULL, body TEXT NOT NULL,
    written TEXT NOT NULL, handled INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE requests (
    name TEXT PRIMARY KEY, pull INTEGER NOT NULL, user_id INTEGER NOT NULL, login TEXT NOT NULL, target TEXT NOT NULL,
    head TEXT NOT NULL, runner TEXT NOT NULL, job TEXT NOT NULL, accepted REAL NOT NULL, state TEXT NOT NULL,
    job_id TEXT, note TEXT NOT NULL, cancelled_by TEXT, outcome TEXT, ended REAL
);
CREATE INDEX requests_by_state ON requests (state);
CREATE TABLE outbox (
    mark TEXT PRIMARY KEY, pull INTEGER NOT NULL, body TEXT NOT NULL, request TEXT, gist TEXT, created REAL NOT NULL,
    state TEXT NOT NULL DEFAULT 'due', comment_id INTEGER, attempts INTEGER NOT NULL DEFAULT 0,
    next_try REAL NOT NULL DEFAULT 0, error TEXT
);
CREATE INDEX outbox_by_state ON outbox (state);
"""
_STEPS = (_TABLES, "ALTER TABLE inbox ADD COLUMN edited INTEGER NOT NULL DEFAULT 0;")
"""What makes each format from the one before."""


@dataclass(frozen=True, slots=True)
class InboxComment:
    """A comment that may hold bot commands."""

    id: int
    pull: int
    user_id: int
    login: str
    body: str
    written: str
    edited: bool = False


@dataclass(frozen=True, slots=True)
class JobSubmission:
    """What is submitted for a request."""

    command: list[str]
    cores: int | None
    seconds: int
    options: list[str]
    """For sbatch."""
    environment: dict[str, str]
    """What it adds to the inherited one, which is not stored."""
    lint: str = ""
    scratch: str | None = None
    """Its install path, if that is not the target's prefix."""
    asked: BuildCommand | None = None
    """What the rest was made from, so that it can be made again. Early states lack it."""


@dataclass(frozen=True, slots=True)
class BotRequest:
    """A build that the bot has accepted, and how far it has got."""

    name: str
    """Also that of its job, and of the job's folder."""
    pull: int
    user_id: int
    login: str
    target: str
    head: str
    runner: str
    job: JobSubmission
    accepted: float
    state: Literal["waiting", "submitting", "queued", "running", "finished"] = "waiting"
    """`submitting` is the intent: the job may or may not exist."""
    job_id: str | None = None
    note: str = ""
    cancelled_by: str | None = None
    outcome: str | None = None
    ended: float | None = None


class BotState:
    """The open database. Its tables are the inbox, the requests, the outbox and a few named values."""

    def __init__(self, connection: sqlite3.Connection, folder: Path) -> None:
        self._db = connection
        self.folder = folder

    def run(self, sql: str, *values: object) -> list[sqlite3.Row]:
        """Run one SQL statement, and return its rows."""
        return self._db.execute(sql, values).fetchall()

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """Keep all of the block's changes, or none."""
        self.run("BEGIN IMMEDIATE")
        with self._db:
            yield

    def get(self, name: str) -> str | None:
        """Return a named value, such as the time of the last poll."""
        return next((str(row[0]) for row in self.run("SELECT value FROM facts WHERE name = ?", name)), None)

    def set(self, **values: object) -> None:
        """Store named values."""
        for name, value in values.items():
            self.run("INSERT OR REPLACE INTO facts VALUES (?, ?)", name, str(value))

    def receive(self, comment: InboxComment) -> None:
        """Put a comment in the inbox, unless it is there."""
        self.run("INSERT OR IGNORE INTO inbox VALUES (?, ?, ?, ?, ?, ?, 0, ?)", *asdict(comment).values())

    def unhandled(self) -> Iterator[InboxComment]:
        """Yield the waiting comments one at a time, as a flood of long ones would fill the memory."""
        for (number,) in self.run("SELECT id FROM inbox WHERE NOT handled ORDER BY id"):
            (row,) = self.run("SELECT * FROM inbox WHERE id = ?", number)
            yield replace(InboxComment(*row[:6]), edited=bool(row["edited"]))

    def handled(self, comment: InboxComment) -> None:
        """Mark a comment as handled, and drop its text."""
        self.run("UPDATE inbox SET handled = 1, body = '' WHERE id = ?", comment.id)

    def save(self, request: BotRequest) -> None:
        """Store a request, in place of any of its name."""
        values = asdict(request) | {"job": json.dumps(asdict(request.job))}
        names, marks = ", ".join(values), ", ".join("?" * len(values))
        self.run(f"INSERT OR REPLACE INTO requests ({names}) VALUES ({marks})", *values.values())

    def requests(self, condition: str = "1", *values: object) -> list[BotRequest]:
        """Return the requests that meet an SQL condition, oldest first."""
        rows = self.run(f"SELECT * FROM requests WHERE {condition} ORDER BY accepted, name", *values)
        return [replace(BotRequest(**dict(row)), job=_submission(row["job"])) for row in rows]

    def unfinished(self) -> list[BotRequest]:
        """Return the requests that have no result yet."""
        return self.requests("state != 'finished'")

    def folder_of(self, name: str) -> Path:
        """Return the folder of a request's job."""
        return self.folder / "jobs" / name


def _submission(text: str) -> JobSubmission:
    try:
        fields = json.loads(text)
        fields.pop("pulls", None)  # format 1 stored it beside `asked`, from which it follows
        return JobSubmission(**fields | {"asked": fields.get("asked") and BuildCommand(**fields["asked"])})
    except (ValueError, TypeError, AttributeError) as error:
        raise sqlite3.DatabaseError("a request in it is damaged") from error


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


@contextlib.contextmanager
def open_state(folder: Path, repo: str, *, copy: bool = False) -> Iterator[BotState]:
    """Open or create the state. With `copy`, it is read into memory, and nothing is written to the disk."""
    path = folder / NAME
    try:
        place = ":memory:" if copy else path
        with contextlib.closing(sqlite3.connect(place, timeout=30, isolation_level=None)) as connection:
            if copy and path.exists():
                uri = f"{path.absolute().as_uri()}?mode=rw"
                with contextlib.closing(sqlite3.connect(uri, timeout=30, uri=True)) as saved:
                    saved.backup(connection)
            connection.row_factory = sqlite3.Row
            version = connection.execute("PRAGMA user_version").fetchone()[0]
            require_known_format(path, version, FORMAT_VERSION)
            if steps := " ".join(_STEPS[max(version, 0) :]):
                connection.executescript(f"BEGIN; {steps} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;")
            state = BotState(connection, folder.absolute())
            if (known := state.get("repo")) is None:
                state.set(repo=repo)
            elif known.lower() != repo.lower():
                raise EbmendError(f"{path} is the state of a bot for {known}", f"give {repo} its own state_dir")
            yield state
    except sqlite3.Error as error:
        hint = "check the permissions and the free space; if the file is damaged, move it away to start afresh"
        raise EbmendError(f"cannot use {path}: {error}", hint) from error
