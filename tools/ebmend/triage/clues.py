"""Lines outside any test's failure that may explain a failed run, and which of them to believe."""

import re
from collections import deque
from collections.abc import Iterable

from ebmend.triage.explain import CHAINED, MOST_LINES, TRACEBACK, clipped, continuation, explain
from ebmend.triage.grouping import group_of, shortened
from ebmend.triage.knowledge import CAUSE, FATAL, FINAL, WEAK, WRAPPER, Knowledge, Signature
from ebmend.triage.results import Evidence

RECENT = 8
"""How many of the last lines are kept."""
_BEFORE, _AFTER = 4, 10
_MOST_IGNORED = 500
_SURVIVABLE = ("missing-dependency", "import", "unknown")
_MOST_OF_A_RANK = 20
_IMPORTING = re.compile(r'(test[^"/\\]{0,200}|__init__)\.py", line \d+, in <module>')
_RUNNING = re.compile(r", in (main|run_tests|_callTestMethod|test\w*)$")
_CHATTER = re.compile(
    r"\s*$|.*(Entering|Leaving) directory|Output \(| *compilation terminated|\t| *\d* \||#\d+ +0x|FAILED: "
    r"|\s*(==|>>|\[|-{3}|\+ |##\[|note: |hint: |error: subprocess-|[\u00d7\u2502\u2570])"
    r"|ERROR: Shell command failed!|    [a-z ()+]{20,30}-> "
)
_FORTRAN_PLACE = re.compile(r" *\S+\.[fF]\w{0,2}:\d+:\d+:$")


class Clue:
    """One line that may explain the failure, with the lines around it."""

    def __init__(self, rank: int, evidence: Evidence, before: list[str], *, continues: bool = False) -> None:
        self.rank = rank
        self.kind = evidence.kind
        self._evidence = evidence
        self.lines = before
        self.after: list[str] = []
        self._continues = continues

    @property
    def evidence(self) -> Evidence:
        evidence = self._evidence._replace(kind=self.kind)
        if self._continues:
            evidence = evidence._replace(headline=shortened(" ".join([evidence.headline, *continuation(self.after)])))
        return evidence._replace(excerpt=evidence.excerpt or clipped([*self.lines, *self.after]))


class Clues:
    """The clues of one log so far. Work that goes well afterwards clears or weakens them."""

    def __init__(self, knowledge: Knowledge, path: str) -> None:
        self._knowledge = knowledge
        self._path = path
        self.found: list[Clue] = []
        self.has_success = False
        """Whether something has gone well since the last clue."""
        self._sealed = 0  # how many a wrapper has confirmed, so that no later success can clear them
        self._is_decided = False  # the run is bound to fail, so its going on clears nothing
        self._ignoring: tuple[str, int] | None = None  # up to this text or this line
        self._recent: deque[str] = deque(maxlen=RECENT)
        self._open: list[Clue] = []
        self._traceback: list[str] = []
        self._traceback_line = 0
        self._indent: int | None = None  # while in the frames of a traceback
        self._message_lines = 0

    @property
    def is_idle(self) -> bool:
        """Whether a line that fits no signature and starts no traceback would change nothing."""
        if self._ignoring or self._open or self._traceback:
            return False
        return self._is_decided or len(self.found) == self._sealed or not self._survivable()

    def pass_over(self, lines: Iterable[str]) -> None:
        """The last of the lines that were not read."""
        self._recent.extend(lines)

    def read(self, line: str, number: int, *, only_final: bool = False) -> None:
        """Match a line against the signatures. With `only_final`, only what ends a whole job counts."""
        if self._ignoring:
            if self._ignoring[0] in line or number > self._ignoring[1]:
                self._ignoring = None
            only_final = True
        if self._open:
            for clue in self._open:
                clue.after.append(line)
            self._open = [clue for clue in self._open if len(clue.after) < _AFTER]
        if (self._traceback or len(self.found) > self._sealed) and self._knowledge.progress.match(line):
            self._went_on()
        if not only_final and (self._traceback or TRACEBACK in line) and self._in_traceback(line, number):
            return
        if (known := self._knowledge.match(line)) and (not only_final or known[0].role == "final"):
            self.note(known[0], known[0].headline_of(known[1]), line, number)
            if known[0].role == "success":
                return
        self._recent.append(line)

    def _went_on(self) -> None:
        if self._indent is None and not self._is_decided:
            self.close_traceback()
            for clue in self._survivable():
                clue.rank = WEAK

    def _survivable(self) -> list[Clue]:
        return [clue for clue in self.found[self._sealed :] if clue.rank == CAUSE and clue.kind in _SURVIVABLE]

    def note(self, signature: Signature, headline: str, line: str, number: int) -> None:
        """Act on a signature that a line has matched."""
        if signature.until:
            self._ignoring = signature.until, number + _MOST_IGNORED
        if signature.role in ("reset", "success"):
            self.reset(succeeded=signature.role == "success", keep_crashes=False)
        self._is_decided |= signature.decisive
        if not signature.is_error:
            return
        if line.lstrip().startswith(("Error: ", "Fatal Error: ")):  # gfortran names the place some lines before
            places = (text for text in reversed(self._recent) if _FORTRAN_PLACE.match(text))
            headline = f"{next(places, '')} {headline}"
        group = signature.name if signature.one_group else ""
        evidence = Evidence(
            signature.kind, shortened(headline), self._path, number, "", signature.remedy, signature.name, None, group
        )
        self.add(signature.rank, evidence, line, continues=signature.continues)

    def add(self, rank: int, evidence: Evidence, line: str, *, continues: bool = False) -> None:
        """Keep a clue, unless there are many of its rank."""
        self.close_traceback()
        if rank == WRAPPER and not self.found and (last := self._last_words()):
            # No line is known to be the cause, and the last one is more likely to be than the wrapper.
            evidence = evidence._replace(headline=shortened(f"{shortened(last)[:200]} ({evidence.headline})"))
        if rank == FATAL and self.found and self.found[-1].kind == evidence.kind == "crash":
            self.found[-1].rank = min(self.found[-1].rank, FATAL)  # what a process says as it aborts is the reason
        if sum(clue.rank == rank for clue in self.found) < _MOST_OF_A_RANK:
            self.found.append(Clue(rank, evidence, [*list(self._recent)[-_BEFORE:], line], continues=continues))
            self._open.append(self.found[-1])
        self.has_success = False
        if rank == WRAPPER:
            self._sealed = len(self.found)

    def _last_words(self) -> str | None:
        return next((line for line in reversed(self._recent) if not _CHATTER.match(line)), None)

    def _in_traceback(self, line: str, number: int) -> bool:
        """Collect a chain of tracebacks. True for its headers and frames, which are no clues by themselves."""
        text = line.strip()
        if text.endswith(TRACEBACK):
            is_quoted = self._indent is not None and text != TRACEBACK  # as the message of an exception
            if not is_quoted and not any(earlier.lstrip().startswith(CHAINED) for earlier in self._traceback[-3:]):
                self.close_traceback()
                self._traceback_line = number
            self._indent = len(line) - len(line.lstrip()) if text == TRACEBACK else 0
        elif not self._traceback:
            return False
        elif self._indent is not None:
            if text and len(line) - len(line.lstrip()) <= self._indent:
                self._indent, self._message_lines = None, 0
        elif text.startswith(CHAINED):
            self._message_lines = 0
        else:
            self._message_lines += 1
            known = self._knowledge.match(line)
            if self._message_lines > 10 or (known and not known[0].in_tests and known[0].role != "ignore"):
                self.close_traceback()
                return False
        if len(self._traceback) > 10 * MOST_LINES:
            del self._traceback[MOST_LINES:-MOST_LINES]
        self._traceback.append(line)
        return True

    def close_traceback(self) -> None:
        """Turn the traceback that is being collected into a clue."""
        lines, self._traceback, self._indent = self._traceback, [], None
        if not lines:
            return
        while_importing = any(map(_IMPORTING.search, lines)) and not any(map(_RUNNING.search, lines))
        evidence = explain(
            lines, self._knowledge, self._path, self._traceback_line, "import" if while_importing else "unknown"
        )
        if evidence:
            known = self._knowledge.match(evidence.headline)
            if known and known[0].role in ("final", "fatal", "cause") and not evidence.signature:
                evidence = evidence._replace(kind=known[0].kind, remedy=known[0].remedy, signature=known[0].name)
            rank = WRAPPER if self._knowledge.wrapping.search(evidence.headline) else CAUSE
            self.add(min(rank, known[0].rank) if known and rank == CAUSE else rank, evidence, "")

    def reset(self, *, succeeded: bool = False, keep: int = FATAL, keep_crashes: bool = True) -> None:
        """What came before was harmless, unless a wrapper has confirmed it or its rank is `keep` or graver."""
        if succeeded:
            self.has_success, self._is_decided = True, False
            self._recent.clear()
        if (self._traceback or len(self.found) > self._sealed) and not self._is_decided:
            self._traceback, self._indent = [], None
            self.found[self._sealed :] = [
                clue
                for clue in self.found[self._sealed :]
                if clue.rank == FINAL or (clue.rank <= keep and (keep_crashes or clue.kind != "crash"))
            ]

    def clear(self) -> None:
        """Forget all but what ends a whole job."""
        self._sealed, self._is_decided = 0, False
        self._recent.clear()
        self.reset(keep=FINAL)

    def best(self, most: int = 1) -> list[Clue]:
        """The clues of the gravest rank, in order, and one for each cause and source file."""
        self.close_traceback()
        if not self.found:
            return []
        # What follows the first wrapper is clean-up, unless there was nothing before it or a limit was hit.
        wrapper = next((at for at, clue in enumerate(self.found) if clue.rank == WRAPPER), len(self.found))
        candidates = [clue for at, clue in enumerate(self.found) if at < wrapper or clue.rank <= FATAL or wrapper == 0]
        rank = min(clue.rank for clue in candidates)
        told = next((clue.kind for clue in self.found if clue.rank == WRAPPER and clue.kind != "unknown"), "unknown")
        chosen: dict[str, Clue] = {}
        for clue in candidates:
            if clue.rank == rank:
                if clue.kind == "unknown" and rank != FINAL:  # a wrapper may know what sort of tool failed
                    clue.kind = told
                evidence = clue.evidence
                key = evidence.headline.partition(":")[0] if evidence.kind == "compile" else evidence.kind
                chosen.setdefault(key, clue)
        distinct = {group_of(clue.evidence.headline): clue for clue in reversed(chosen.values())}
        ordered = [clue for clue in chosen.values() if clue in distinct.values()]
        return ordered[: most if rank == CAUSE and ordered[0].evidence.kind == "compile" else 1]

    def ending(self) -> bool | None:
        """Whether the lines since the last success end as a whole build does. None if they do not tell."""
        lines = list(self._recent)
        if self.found and (last := self.found[-1].lines[-1]) in lines:
            del lines[: lines.index(last) + 1]
        return self._knowledge.has_ended(lines)

    @property
    def has_grave_clue(self) -> bool:
        self.close_traceback()
        return any(clue.rank != WEAK for clue in self.found)

    @property
    def shows_failure(self) -> bool:
        """A weak or a harmless error alone does not, if something went well after it."""
        self.close_traceback()
        return any(clue.rank in (FINAL, WRAPPER) for clue in self.found) or (bool(self.found) and not self.has_success)
