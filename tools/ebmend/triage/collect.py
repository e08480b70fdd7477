"""Gather what many files say about one run."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ebmend.triage import streams
from ebmend.triage.folders import result_files
from ebmend.triage.grouping import causes_of
from ebmend.triage.junit import JunitFile, NotJunit, pytorch_suite
from ebmend.triage.knowledge import Knowledge, site_files
from ebmend.triage.log import UNFINISHED, LogReader, LogReading
from ebmend.triage.merge import merged
from ebmend.triage.model import Triage
from ebmend.triage.results import FAILING, Evidence, Results, suite_key
from ebmend.triage.streams import STDIN, Unreadable

# A log comes from a stranger, so of the paths in it only those that eb gives its own files are followed.
_EB_OWN_FILE = re.compile(r".*/(easybuild-[^/]*\.log(\.\d+)?(\.(gz|bz2))?|run-shell-cmd-output/[^/]+/out\.txt)")


class Collector:
    def __init__(self, knowledge: Knowledge | None, root: Path | None = None) -> None:
        self._knowledge = knowledge or Knowledge(site_files())
        self._root = root
        self.xml, self.logs = Results(), Results()
        self._pytorch_suites: set[str] = set()
        self._collected: Counter[str] = Counter()
        self.leading: list[Evidence] = []
        self.found: list[Evidence] = []
        self.doubts: list[Evidence] = []
        self._silent: list[Evidence] = []  # files that show neither a result nor a failure
        self._warnings: list[str] = []
        self.has_pass = False
        self._read: set[str] = set()

    def shown(self, path: Path) -> str:
        return str(path.relative_to(self._root) if self._root and path.is_relative_to(self._root) else path)

    def explanations(self) -> int:
        """How many failures the files have told of so far, if only by naming the command that failed."""
        wrappers = sum(bool(doubt.signature) for doubt in self.doubts)
        return len(self.leading) + len(self.found) + wrappers + len(self.logs.ids(*FAILING))

    def read_folder(self, folder: Path) -> None:
        count = len(self._read)
        for path in result_files(folder):
            self.read_file(path, is_named=False)
        if len(self._read) == count and not self._root:
            self.doubts.append(Evidence("unknown", f"{folder} holds no log and no JUnit file", str(folder)))

    def read_file(self, path: Path, *, is_named: bool, follow: bool = True) -> None:
        key = os.path.realpath(path) if path != STDIN else ""
        if key in self._read:
            return
        self._read.add(key)
        chunks = streams.read_chunks(path)
        try:
            first = next(chunks, b"")
            if first.startswith(b"PK\3\4") or first.startswith((b"ustar\0", b"ustar  \0"), 257):
                raise Unreadable("it is an archive", "Unpack it, and name the folder.")
            start = first[:400].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
            if ".xml" in path.suffixes[-2:] or start.startswith((b"<?xml", b"<testsuite")):
                self._read_junit(path, itertools.chain([first], chunks), is_named, is_empty=not start)
            else:
                self._read_log(path, itertools.chain([first], chunks), is_named, follow)
        except Unreadable as error:
            headline = f"{self.shown(path)} cannot be read: {error.message}"
            group = "unreadable " + error.message[:12]
            self.doubts.append(Evidence("unknown", headline, self.shown(path), remedy=error.hint, group=group))
            self.xml.dead[_dead_key(path)] = None

    def _read_junit(self, path: Path, chunks: Iterator[bytes], is_named: bool, *, is_empty: bool) -> None:
        file = JunitFile(path, self.shown(path), self._knowledge)
        try:
            file.read(chunks)
        except NotJunit as error:
            if is_named:
                raise
            self._silent.append(Evidence("unknown", f"{self.shown(path)}: {error}", self.shown(path), group="other"))
            return
        except Unreadable as error:
            # PyTorch leaves files with only a comment, for runs that had nothing to do.
            if not (file.pytorch and not file.has_root and not is_empty and "no element found" in error.message):
                raise
        finally:
            file.add_to(self.xml)
            self.xml.files += file.has_root
            self.found += file.stray
            if file.pytorch:
                self._pytorch_suites.add(file.pytorch)
        if not file.cases and not file.stray:
            evidence = Evidence("unknown", f"{self.shown(path)} holds no test results", self.shown(path), group="empty")
            is_doubt = not file.pytorch and (is_named or file.claimed_failures)
            (self.doubts if is_doubt else self._silent).append(evidence)

    def _read_log(self, path: Path, chunks: Iterator[bytes], is_named: bool, follow: bool) -> None:
        reader = LogReader(self._knowledge, self.shown(path))
        try:
            reader.read(streams.clean_blocks(streams.decoded(chunks), self._knowledge.prefixes))
        finally:
            self._take_log(reader.finish(), is_named, follow)

    def _take_log(self, reading: LogReading, is_named: bool, follow: bool) -> None:
        scan = reading.scan
        has_failed = bool(scan.leading or scan.found or scan.doubts)
        if has_failed and follow and self._follow(reading):
            # The console's own account is only a wrapper around the real log's, unless the job was killed.
            self.leading[:0] = [evidence for evidence in scan.leading if self._is_final(evidence)]
            return
        self.logs.absorb(scan.results)
        self.logs.files += 1
        self._collected.update(scan.collected)
        self.leading += scan.leading
        self.found += scan.found
        self.doubts += scan.doubts
        self._warnings += scan.warnings
        self.has_pass |= reading.is_pass
        if not (has_failed or reading.is_pass or scan.results.suites or scan.results.unnamed.total()):
            what = "shows neither a result nor an error" if scan.number else "is empty"
            evidence = Evidence("unknown", f"{scan.path} {what}", scan.path, group=what)
            (self.doubts if is_named else self._silent).append(evidence)

    def _is_final(self, evidence: Evidence) -> bool:
        return any(s.name == evidence.signature and s.role == "final" for s in self._knowledge.signatures)

    def _follow(self, reading: LogReading) -> bool:
        """Read the logs that console output names. True if they tell of a failure."""
        named = [Path(name) for name in dict.fromkeys(reading.named_logs) if _EB_OWN_FILE.fullmatch(name)]
        present = [path for path in named if os.path.isfile(path) and not path.is_symlink()]
        # The first is the temporary log, with only what came before the build. The others have each command's output.
        logs = [path for path in present if path.suffix != ".txt"]
        chosen = (
            [path for path in logs if path != named[0]] or [path for path in present if path.suffix == ".txt"] or logs
        )
        before = self.explanations()
        for path in chosen:
            if os.path.realpath(path) in self._read:
                return True
            self.read_file(path, is_named=False, follow=False)
        if named and not chosen:
            self._warnings.append(f"the cause may be in {named[-1]}, which is not on this machine")
        return before != self.explanations()

    def conclude(self) -> Triage:
        for prefix in self._pytorch_suites & self.xml.suites.keys():  # there, the order of a test's files is not known
            suite = self.xml.suites[prefix]
            if suite.troubled:
                suite.recover(suite.names("passed"))
        results, warnings = merged(self.xml, self.logs, self._collected)
        totals = results.totals()
        doubts = self.doubts or (
            self._silent if not (self.has_pass or totals.tests or self.leading or self.found) else []
        )
        if any(map(self._is_final, self.leading)):  # that is why the log ends
            doubts = [doubt for doubt in doubts if not doubt.group.startswith(UNFINISHED)]
        causes = causes_of(self.leading, self.found, results, doubts)
        return Triage(causes, results, totals, (*self._warnings, *warnings))


def _dead_key(path: Path) -> str:
    return suite_key(pytorch_suite(path) or "")
