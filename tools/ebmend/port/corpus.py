"""Search many files for one text after another, without holding them in memory."""

import bisect
import itertools
import tempfile
import weakref
from collections.abc import Iterable, Iterator

from ebmend import fs

_BATCH = fs.MIB


class Corpus:
    """Files end to end in a temporary file. Reading that again is many times as fast as asking an archive for each."""

    def __init__(self, files: Iterable[tuple[str, bytes]]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._batches: list[tuple[list[str], list[int]]] = [([], [0])]
        """The paths in each batch, and the offsets between which their contents lie."""
        for path, data in files:
            if self._batches[-1][1][-1] > _BATCH:
                self._batches.append(([], [0]))
            paths, offsets = self._batches[-1]
            paths.append(path)
            offsets.append(offsets[-1] + self._file.write(data))

    def containing(self, needle: bytes) -> list[str]:
        """The paths of the files that hold this text, in the order in which they were given."""
        self._file.seek(0)
        found = (_matches(self._file.read(offsets[-1]), needle, paths, offsets) for paths, offsets in self._batches)
        return list(itertools.chain.from_iterable(found))


def _matches(data: bytes, needle: bytes, paths: list[str], offsets: list[int]) -> Iterator[str]:
    at = data.find(needle)
    while 0 <= at < len(data):
        number = bisect.bisect_right(offsets, at) - 1
        if at + len(needle) <= offsets[number + 1]:
            yield paths[number]
        at = data.find(needle, offsets[number + 1])
