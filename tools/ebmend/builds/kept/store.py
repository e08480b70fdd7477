"""The records of kept builds, in `kept/` of the data folder: making, finding, locking and removing them."""

import contextlib
import errno
import fcntl
import json
import os
import re
import shlex
import shutil
import stat
import time
from collections.abc import Collection, Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from ebmend import fs
from ebmend.builds.kept import overlay
from ebmend.builds.kept.glance import RECORD_NAME
from ebmend.builds.kept.model import FORMAT_VERSION, KeptBuild
from ebmend.config import kept_root
from ebmend.errors import EbmendError, reason_for
from ebmend.masking import Masker
from ebmend.progress import SILENT, Progress
from ebmend.report.codec import from_json, to_json
from ebmend.report.model import BuildRecord

DEFAULT_LIMIT = 10

_ID = re.compile(r"[0-9a-f]{12}")
_ABANDONED_AFTER = 30 * 86400
_BUILD_AGAIN = "build it again; a failed build is kept, and --keep-build keeps any"
_RESUMED = ".resumed"


class NotKeptError(EbmendError):
    """A report's build cannot be used."""


class BuildGoneError(NotKeptError):
    """It cannot be used because it is not there, so only a new build helps. Callers that know how improve the hint."""

    def __init__(self, message: str, recipe: str) -> None:
        command = shlex.join(["ebmend", "build", recipe, "--keep-build", "--", "--rebuild"])
        super().__init__(message, f"build it again, with the options that it had: {command}")
        self.args = (message, recipe)
        self.recipe = recipe


class Successor(NamedTuple):
    """The build that has resumed a kept build, and so taken its place."""

    kept_id: str
    """The id that it has if it was kept."""
    report_dir: str


def limit() -> int:
    """How many builds are kept. 0 keeps none."""
    text = os.environ.get("EBMEND_MAX_KEPT_BUILDS") or str(DEFAULT_LIMIT)
    if not re.fullmatch(r"[0-9]{1,6}", text):
        raise EbmendError(f"EBMEND_MAX_KEPT_BUILDS is {text[:40]!r}", "set it to a whole number, or unset it")
    return int(text)


class KeptStore:
    """The builds that one user has kept."""

    def __init__(self, data_dir: Path) -> None:
        self.root = kept_root(data_dir)

    def folder(self, kept_id: str) -> Path:
        """The private folder with the record."""
        return self.root / kept_id

    def adopt(self, kept_id: str, recipe: str, report_dir: Path, links: Mapping[str, str], *, wanted: bool) -> bool:
        """Make a kept build of the notes that eb's hooks took, if it is `wanted` or they have spared its folders."""
        if not _ID.fullmatch(kept_id):
            return False
        folder = self.folder(kept_id)
        try:
            state = json.loads((folder / "state.json").read_bytes())
            if not (wanted or "spared" in state) or not os.path.isdir(state["build_dir"]):
                return False
            now = datetime.now(UTC).isoformat(timespec="microseconds")
            host = os.uname().nodename
            node = os.environ.get("SLURMD_NODENAME") or host.partition(".")[0]
            facts = {"id": kept_id, "host": host, "node": node, "created": now, "recipe": recipe, "links": links}
            kept = _record(state, facts | {"report_dir": os.path.abspath(report_dir)})
            for path in filter(os.path.isdir, (kept.build_dir, *kept.temp_dirs)):
                Path(path, kept.marker).touch()
            with fs.transaction() as changes:
                changes.write(folder / RECORD_NAME, json.dumps(to_json(kept), indent=1).encode(), mode=0o600)
            (folder / "state.json").unlink()
            return True
        finally:
            if not (folder / RECORD_NAME).exists():
                shutil.rmtree(folder, ignore_errors=True)

    def has(self, kept_id: str) -> bool:
        """Whether there is a record with this id. Any text may be asked for."""
        return bool(_ID.fullmatch(kept_id)) and os.path.isfile(self.folder(kept_id) / RECORD_NAME)

    def load(self, kept_id: str) -> KeptBuild | None:
        """Read a kept build's record, or return None if there is none."""
        file = self.folder(kept_id) / RECORD_NAME
        if not self.has(kept_id):
            return None
        hint = f"`ebmend kept remove {kept_id}` deletes the record"
        status = file.stat()
        if status.st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
            raise NotKeptError(f"{file} says what to run, and somebody else could have written it", hint)
        try:
            document = json.loads(fs.read_bounded(file, 64 * fs.MIB, "record of a kept build"))
            if document["format_version"] > FORMAT_VERSION:
                message = f"{file} has format {document['format_version']}, and this ebmend knows only {FORMAT_VERSION}"
                raise NotKeptError(message, "upgrade ebmend")
            return from_json(KeptBuild, document | {"id": kept_id})
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
            raise NotKeptError(f"{file} is damaged: {error}", hint) from error

    def all(self, progress: Progress = SILENT) -> list[KeptBuild]:
        """Read every kept build, the oldest first. Warn of those that cannot be read."""
        found = []
        for file in self.root.glob(f"*/{RECORD_NAME}"):
            try:
                found.append(self.load(file.parent.name))
            except EbmendError as error:
                progress.warning(reason_for(error))
        return sorted(filter(None, found), key=lambda kept: kept.created)

    def latest_of(self, recipe: str) -> KeptBuild | None:
        """The last build of the recipe with this file name whose folder and report are still there, on this host."""
        for kept in reversed(self.all()):
            is_usable = kept.recipe == recipe and kept.host == os.uname().nodename and is_present(kept)
            if is_usable and os.path.isfile(os.path.join(kept.report_dir, "report.json")):
                return kept
        return None

    def of_build(self, build: BuildRecord, *, on_any_host: bool = False) -> KeptBuild:
        """The kept build that a report names. Raises NotKeptError unless it is this user's, and can be used here."""
        if not build.kept_build:
            raise BuildGoneError(f"the build of {build.recipe} in this report was not kept", build.recipe)
        return self.find(build.kept_build, build.recipe, on_any_host=on_any_host)

    def find(self, kept_id: str, recipe: str, *, on_any_host: bool = False) -> KeptBuild:
        """Find a kept build by its id and its recipe's file name, and raise if it cannot be used."""
        kept = self.load(kept_id)
        if not kept or kept.recipe != recipe:
            raise self._not_found(kept_id, recipe)
        if kept.host != os.uname().nodename and not on_any_host:
            hint = f"run this on {kept.host}, or add --runner slurm"
            raise NotKeptError(f"the build of {recipe} is kept on {kept.host}", hint)
        if kept.host == os.uname().nodename and not is_present(kept):
            raise _gone(kept)
        return kept

    def note_successor(self, kept_id: str, successor: Successor) -> None:
        """Remember where a resumed build went on, for whoever comes with its old report."""
        document = {"format_version": FORMAT_VERSION, **successor._asdict()}
        with contextlib.suppress(OSError):
            fs.write_atomic(self.root / f"{kept_id}{_RESUMED}", json.dumps(document).encode())

    def _last_successor(self, kept_id: str) -> Successor | None:
        last, seen = None, set()
        with contextlib.suppress(OSError, ValueError, TypeError, AttributeError):
            while _ID.fullmatch(kept_id) and kept_id not in seen:
                seen.add(kept_id)
                last = from_json(Successor, json.loads((self.root / f"{kept_id}{_RESUMED}").read_bytes()))
                kept_id = last.kept_id
        return last

    def _not_found(self, kept_id: str, recipe: str) -> NotKeptError:
        if not (successor := self._last_successor(kept_id)):
            message = f"the build of {recipe} is not among your kept builds"
            return BuildGoneError(f"{message}: it is somebody else's, or was removed", recipe)
        message = f"the build of {recipe} has been resumed since"
        if self.has(successor.kept_id):
            return NotKeptError(message, f"use the newer report, {shlex.quote(successor.report_dir)}")
        return BuildGoneError(f"{message}, and the newer build, in {successor.report_dir}, is not kept", recipe)

    @contextlib.contextmanager
    def using(self, kept: KeptBuild, progress: Progress = SILENT) -> Iterator[None]:
        """Have the build to oneself, with whatever a killed ebmend had changed in it put back."""
        with self._locked(kept.id, wait=True, progress=progress):
            if not (self.folder(kept.id) / RECORD_NAME).exists() or not is_present(kept):
                raise _gone(kept)
            _require_own_folders(kept)
            made = _make_links(kept)
            try:
                move_back(kept)
                overlay.restore(self.folder(kept.id))
                yield
            finally:
                for folder in made:
                    shutil.rmtree(folder, ignore_errors=True)

    def require_writable(self, kept: KeptBuild) -> None:
        """Raise unless a patch can be tried in a build that is being used. Its journal goes beside the record."""
        for folder in (self.folder(kept.id), kept.build_dir, kept.source_dir):
            if os.path.isdir(folder) and not os.access(folder, os.W_OK):
                raise _read_only(folder)

    def remove(self, kept_id: str, kept: KeptBuild | None) -> None:
        """Delete the record, and those of its folders that are still its own. Raises if the build is in use."""
        with self._locked(kept_id, wait=False):
            if kept:
                for path in (_real(kept, kept.build_dir), _real(kept, kept.aside)):
                    if os.path.exists(os.path.join(path, kept.marker)):
                        fs.delete_tree(path)
            self.forget(kept_id, kept)

    def forget(self, kept_id: str, kept: KeptBuild | None) -> None:
        """Delete the record and its temporary folders, but not its build folder."""
        for marker in [Path(path, kept.marker) for path in kept.temp_dirs] if kept else []:
            with contextlib.suppress(OSError):
                marker.unlink()
                if not any(marker.parent.glob(".ebmend-kept-*")):  # one eb can have built several recipes
                    fs.delete_tree(marker.parent)
        shutil.rmtree(self.folder(kept_id), ignore_errors=True)

    def prune(self, spared: Collection[str], progress: Progress) -> None:
        """Drop the records whose folders are gone, and remove the oldest builds that are past the limit."""
        present = []
        for kept in self.all():
            if kept.host == os.uname().nodename and not is_present(kept):
                with contextlib.suppress(EbmendError), self._locked(kept.id, wait=False):
                    self.forget(kept.id, kept)
            else:
                present.append(kept)
        for kept in present[: max(len(present) - limit(), 0)]:
            if kept.id not in spared:
                with contextlib.suppress(EbmendError):
                    self.remove(kept.id, kept)
                    progress.notice(f"removed the kept build of {kept.recipe}, as only the last {limit()} are kept")
        for notes in self.root.glob("*/state.json"):  # of an ebmend that was killed
            with contextlib.suppress(OSError):
                if time.time() - notes.stat().st_mtime > _ABANDONED_AFTER:
                    shutil.rmtree(notes.parent)
        for note in self.root.glob(f"*{_RESUMED}"):
            with contextlib.suppress(OSError):
                if time.time() - note.stat().st_mtime > _ABANDONED_AFTER:
                    note.unlink()

    @contextlib.contextmanager
    def _locked(self, kept_id: str, *, wait: bool, progress: Progress = SILENT) -> Iterator[None]:
        try:
            lock = os.open(self.folder(kept_id) / "lock", os.O_CREAT | os.O_RDWR, 0o600)
        except FileNotFoundError as error:
            raise NotKeptError(f"the kept build {kept_id} has been removed", _BUILD_AGAIN) from error
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EROFS):
                raise
            raise _read_only(self.folder(kept_id)) from error
        try:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                if not wait:
                    raise EbmendError(f"the kept build {kept_id} is in use", "try again when that has ended") from error
                progress.notice("waiting for another ebmend that uses this build")
                fcntl.flock(lock, fcntl.LOCK_EX)
            except OSError:  # a file system without locks
                pass
            yield
        finally:
            os.close(lock)


def is_present(kept: KeptBuild) -> bool:
    """Whether the build folder can be seen from here, and is still this build's."""
    return any(os.path.exists(os.path.join(_real(kept, path), kept.marker)) for path in (kept.build_dir, kept.aside))


def move_back(kept: KeptBuild) -> None:
    """Put the build folder in its place again, after a resumed build that stopped before it had taken it over."""
    if os.path.exists(os.path.join(kept.aside, kept.marker)):
        fs.delete_tree(kept.build_dir)
        os.rename(kept.aside, kept.build_dir)
    fs.delete_tree(kept.build_dir + ".ebmend-new")


def size_of(kept: KeptBuild) -> int | None:
    """The bytes that its folders take. None if they cannot be seen from here."""
    if not is_present(kept):
        return None
    seen, total = set(), 0
    for top in (_real(kept, kept.build_dir), *kept.temp_dirs):
        for parent, folders, names in os.walk(top):
            for name in (*folders, *names):
                with contextlib.suppress(OSError):
                    status = os.lstat(os.path.join(parent, name))
                    if (status.st_dev, status.st_ino) not in seen:
                        seen.add((status.st_dev, status.st_ino))
                        total += status.st_blocks * 512
    return total


def _gone(kept: KeptBuild) -> NotKeptError:
    message = f"the build of {kept.recipe} is gone: {kept.build_dir} was deleted, or a later build has taken it"
    return BuildGoneError(message, kept.recipe)


def _read_only(folder: Path | str) -> NotKeptError:
    return NotKeptError(f"the kept build's folder {folder} is read-only", "make it writable, or build from the start")


def _record(state: dict[str, Any], facts: Mapping[str, object]) -> KeptBuild:
    commands = state.pop("test_commands")
    with_runner = [command for command in commands if command["runner"]]
    failed = [command for command in commands if command.pop("has_quit", False) or command.get("exit_code") != 0]
    if commands:
        command = with_runner[0] if len(with_runner) == 1 else (failed or commands)[-1] | {"runner": None}
        masker = Masker(os.environ)
        # Only what the user's own environment has can be had again from there.
        own = [name for name, value in command["environment"].items() if os.environ.get(name) == value]
        secret = [name for name in own if masker.text(pair := f"{name}={os.environ[name]}") != pair]
        environment = {name: value for name, value in command["environment"].items() if name not in secret}
        state["test_command"] = command | {"environment": environment, "secret_names": secret}
        state["test_files"] = sorted({*state.get("test_files", ()), *command.get("test_files", ())})
    for name in ("spared", "is_iterated"):
        state.pop(name, None)
    return from_json(KeptBuild, state | dict(facts))


def _real(kept: KeptBuild, path: str) -> str:
    for link, target in kept.links.items():
        if Path(path).is_relative_to(link):
            return str(Path(target, Path(path).relative_to(link)))
    return path


def _require_own_folders(kept: KeptBuild) -> None:
    """Programs are run from these. Once one has been cleaned from /tmp, anybody can make a folder of that name."""
    for folder in (kept.build_dir, *kept.temp_dirs, *map(os.path.dirname, kept.links)):
        if os.path.lexists(folder) and os.lstat(folder).st_uid != os.geteuid():
            raise NotKeptError(f"the build needs the folder {folder}, which is somebody else's now", _BUILD_AGAIN)


def _make_links(kept: KeptBuild) -> list[Path]:
    """The build has the names of its links in its files. Returns the folders that had to be made for them."""
    made = []
    for link, target in kept.links.items():
        folder = Path(link).parent
        if not os.path.lexists(folder):
            folder.mkdir(mode=0o700, parents=True)
            made.append(folder)
        if not os.path.lexists(link):
            os.symlink(target, link)
    return made
