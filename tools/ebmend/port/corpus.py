"""Search many files for one text after another, without holding them in memory."""

import bisect
import tempfile
import weakref
from collections.abc import Iterable, Iterator

from ebmend import fs

_BATCH = fs.MIB // 4
Batch = tuple[list[str], list[int]]
"""The paths of files that are read together, and the offsets between which their contents lie."""


class Corpus:
    """Files end to end in a temporary file. Reading that again is many times as fast as asking an archive for each."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self.batches: list[Batch] = []
        """What `fill` gave, which may have run in a forked process."""
        self._found: dict[bytes, list[str]] = {}

    def fill(self, files: Iterable[tuple[str, bytes]]) -> list[Batch]:
        """Write the files, each given by its path and its content."""
        batches: list[Batch] = [([], [0])]
        self._file.seek(0)
        for path, data in files:
            if batches[-1][1][-1] > _BATCH:
                batches.append(([], [0]))
            paths, offsets = batches[-1]
            paths.append(path)
            offsets.append(offsets[-1] + self._file.write(data))
        self._file.flush()
        return batches

    def containing(self, needle: bytes, next_needles: Iterable[bytes] = ()) -> list[str]:
        """The paths of the files that hold this text, in the order in which they were given.

        `next_needles` are sought in the same pass, for a caller that is likely to ask for them next.
        """
        if needle not in self._found:
            found = {text: list[str]() for text in (needle, *next_needles) if text not in self._found}
            buffer = bytearray(max(offsets[-1] for _, offsets in self.batches))
            self._file.seek(0)
            for paths, offsets in self.batches:
                self._file.readinto(memoryview(buffer)[: offsets[-1]])
                for text, holders in found.items():
                    holders += _matches(buffer, text, paths, offsets)
            self._found |= found
        return self._found[needle]


def _matches(data: bytearray, needle: bytes, paths: list[str], offsets: list[int]) -> Iterator[str]:
    at = data.find(needle, 0, end := offsets[-1])
    while 0 <= at < end:
        number = bisect.bisect_right(offsets, at) - 1
        if at + len(needle) <= offsets[number + 1]:
            yield paths[number]
        at = data.find(needle, offsets[number + 1], end)
