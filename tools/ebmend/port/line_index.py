"""Which files hold some lines. One pass over the sources seeks all the lines that are likely to be asked for."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Set

from ebmend import parallel
from ebmend.port.tokens import SHORTEST_DISTINCTIVE, line_keys

Holders = dict[str, list[str]]
"""For each line's key, the paths of the files that have such a line."""


class LineIndex:
    """For the files of one language. Lines are compared by `line_key`, so spacing and quotes make no difference."""

    def __init__(self, files: Callable[[], Iterable[tuple[str, bytes]]]) -> None:
        """`files` gives the path and the content of each, anew for each pass."""
        self._files = files
        self._expected: Callable[[], Iterable[str]] = tuple
        self._searched_meanwhile: Callable[[], tuple[set[str], Holders] | None] = lambda: None
        self._sought: set[str] = set()
        self._holders: Holders = {}
        self._in_patched: dict[str, tuple[bytes, set[str]]] = {}

    def expect(self, keys: Callable[[], Iterable[str]]) -> None:
        """Have the first pass seek these too."""
        self._expected = keys

    def prepare(self, stack: contextlib.ExitStack) -> None:
        """Have another process make the first pass, until `stack` is closed."""
        work = parallel.meanwhile(lambda: self._search(self._expected()), finish=False)
        self._searched_meanwhile = stack.enter_context(work)

    def holders(self, keys: Set[str], likely_next: Iterable[str], patched: Mapping[str, bytes]) -> Holders:
        """The files that have these distinctive lines. `patched` has the content of those that have changed.

        If that takes a pass, it seeks `likely_next` too.
        """
        if not self._sought:
            self._add(*self._searched_meanwhile() or self._search([*self._expected(), *keys, *likely_next]))
        if not keys <= self._sought:
            self._add(*self._search([*keys, *likely_next]))
        found = {key: [path for path in self._holders.get(key, ()) if path not in patched] for key in keys}
        for path, data in patched.items():
            if path not in self._in_patched or self._in_patched[path][0] is not data:
                self._in_patched[path] = data, self._sought.intersection(line_keys(data))
            for key in self._in_patched[path][1] & keys:
                found[key].append(path)
        return found

    def _search(self, keys: Iterable[str]) -> tuple[set[str], Holders]:
        sought = {key for key in keys if len(key) >= SHORTEST_DISTINCTIVE} - self._sought
        holders = defaultdict(list)
        for path, data in self._files() if sought else ():
            for key in sought.intersection(line_keys(data)):
                holders[key].append(path)
        return sought, dict(holders)

    def _add(self, sought: set[str], holders: Holders) -> None:
        self._sought |= sought
        self._holders |= holders
        self._in_patched.clear()
