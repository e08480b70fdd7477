"""Changes to a repository's files, collected so that they can be shown, and then written all or not at all."""

import os
from pathlib import Path
from typing import NamedTuple

from ebmend import fs
from ebmend.collection.users import as_typed
from ebmend.patch.parse import MOST_BYTES
from ebmend.patch.write import diff_copy, diff_file


class FileChange(NamedTuple):
    """None stands for a file that is absent."""

    old: bytes | None
    new: bytes | None


class PendingChanges:
    """New contents for files, which reach the disk only with `commit`."""

    def __init__(self) -> None:
        self._files: dict[Path, tuple[bytes | None, bytes | None]] = {}
        self._modes: dict[Path, int] = {}
        self.journal: Path | None = None
        """Where to note the renames, so that `fs.finish_interrupted` can finish them after a kill."""
        self._originals: dict[Path, Path] = {}
        self._parent: PendingChanges | None = None

    def __bool__(self) -> bool:
        return bool(self.paths)

    @property
    def paths(self) -> list[Path]:
        return [as_typed(path) for path, (old, new) in self._files.items() if old != new]

    @property
    def files(self) -> dict[Path, FileChange]:
        """Each file that changes, by its real path."""
        return {path: FileChange(old, new) for path, (old, new) in self._files.items() if old != new}

    def fork(self) -> "PendingChanges":
        """Further changes on top of these, which count only if they are given to `take`."""
        fork = PendingChanges()
        fork._parent = self
        return fork

    def take(self, fork: "PendingChanges") -> None:
        """Add the changes of a fork to these."""
        for path, change in fork.files.items():
            self.write(path, change.new, fork._modes.get(path))

    def read(self, path: Path) -> bytes | None:
        """The file as it will be. None if it is absent."""
        real = Path(os.path.realpath(path))
        if real not in self._files:
            data = _on_disk(real) if self._parent is None else self._parent.read(real)
            self._files[real] = data, data
        return self._files[real][1]

    def write(self, path: Path, data: bytes | None, mode: int | None = None) -> None:
        """None deletes the file. A link is written through."""
        self.read(path)
        real = Path(os.path.realpath(path))
        self._files[real] = self._files[real][0], data
        if mode is not None:
            self._modes[real] = mode

    def discard(self, path: Path) -> None:
        """Leave a file as it is after all."""
        self._files.pop(Path(os.path.realpath(path)), None)

    def show_as_copy(self, path: Path, original: Path) -> None:
        """In the diff, show only how this new file differs from the one that it was made from."""
        self._originals[Path(os.path.realpath(path))] = original

    def verb(self, path: Path) -> str:
        """What happens to a file: `created`, `deleted` or `changed`."""
        old, new = self._files[Path(os.path.realpath(path))]
        return "created" if old is None else "deleted" if new is None else "changed"

    def diff(self) -> str:
        """All changes as a unified diff."""
        diffs = (self._diff_of(path, old, new) for path, (old, new) in self._files.items())
        return b"".join(diffs).decode(errors="replace")

    def _diff_of(self, path: Path, old: bytes | None, new: bytes | None) -> bytes:
        name = str(as_typed(path)).lstrip("/")
        if old is None and new is not None and (original := self._originals.get(path)):
            return diff_copy(
                str(as_typed(Path(os.path.abspath(original)))).lstrip("/"), name, _on_disk(original) or b"", new
            )
        return diff_file(name, old, new)

    def commit(self) -> None:
        """Write all changes, or none."""
        with fs.transaction(self.journal) as transaction:
            for path, (old, new) in self._files.items():
                if old == new:
                    continue
                transaction.expect(path, old)
                if new is None:
                    transaction.remove(path)
                else:
                    transaction.write(path, new, self._modes.get(path))


def _on_disk(path: Path) -> bytes | None:
    return fs.read_bounded(path, MOST_BYTES, "recipe or patch") if path.exists() else None
