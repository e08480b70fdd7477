"""Gather what many files say about one run."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ebmend.progress import SILENT, Progress
from ebmend.triage import streams
from ebmend.triage.eb_output import UNFINISHED
from ebmend.triage.junit import JunitFile, NotJunit, pytorch_suite
from ebmend.triage.knowledge import Knowledge
from ebmend.triage.log import LogReader, LogReading
from ebmend.triage.merge import merged
from ebmend.triage.rerun import suite_command
from ebmend.triage.results import FAILING, Evidence, TestResults, suite_key
from ebmend.triage.scan import MAYBE_MIXED
from ebmend.triage.streams import STDIN, UnreadableError

# A log comes from a stranger, so of the paths in it only those that eb gives its own files are followed.
_EB_OWN_FILE = re.compile(r".*/(easybuild-[^/]*\.log(\.\d+)?(\.(gz|bz2))?|run-shell-cmd-output/[^/]+/out\.txt)")


# eb's log has the output of every command that ended. These add the one that did not, and eb's last words.
_MAIN_LOG, _FALLBACK_LOGS = "easybuild.log", ("command.log", "console.log")
UNREADABLE = "unreadable "
"""Starts the group of a file that could not be read to its end."""


@dataclass
class CollectedResults:
    """What the files of one build or test run show, before it is grouped into causes."""

    leading: list[Evidence] = field(default_factory=list)
    """Why the build or the job failed."""
    found: list[Evidence] = field(default_factory=list)
    """Causes among the tests that belong to no one of them."""
    doubts: list[Evidence] = field(default_factory=list)
    """Reasons why it is no pass, which explain nothing."""
    silent: list[Evidence] = field(default_factory=list)
    """Files that show neither a result nor a failure. They are doubts if no other file shows any."""
    results: TestResults = field(default_factory=TestResults)
    warnings: list[str] = field(default_factory=list)
    has_pass: bool = False
    retest: list[str] | None = None
    """If they are those of a kept build: the command that runs a test again, without the test."""


class Collector:
    """Reads logs and JUnit files as one run."""

    def __init__(self, knowledge: Knowledge, root: Path | None = None, progress: Progress = SILENT) -> None:
        """Paths are shown relative to `root`."""
        self._knowledge = knowledge
        self._root = root
        self._progress = progress
        self._findings = CollectedResults()
        self._xml, self._logs = TestResults(), TestResults()
        self._pytorch_suites: set[str] = set()
        self._collected: Counter[str] = Counter()
        self._passed_items: Counter[str] = Counter()
        self._listed_items: Counter[str] = Counter()
        self._maybe_dead: set[str] = set()
        self._cases: Counter[str] = Counter()  # in PyTorch's JUnit files, by test file
        self._read: set[str] = set()
        self._explaining: set[str] = set()  # the logs that tell of a failure

    def shown(self, path: Path) -> str:
        """Return the path as a cause gives it."""
        return str(path.relative_to(self._root) if self._root and path.is_relative_to(self._root) else path)

    def read_files(self, paths: Iterable[Path]) -> None:
        """Files that were come upon, and not named. The logs of a saved build tell of the same things."""
        for _, group in itertools.groupby(paths, os.path.dirname):
            siblings = {path.name: path for path in group}
            names = (_MAIN_LOG, *_FALLBACK_LOGS) if _MAIN_LOG in siblings else ()
            saved = {name: siblings.pop(name) for name in names if name in siblings}
            for path in siblings.values():
                self.read_file(path, is_named=False)
            self.read_saved_logs(saved)

    def read_saved_logs(self, logs: dict[str, Path], fallbacks: Iterable[str] = _FALLBACK_LOGS) -> None:
        """Read the logs that `ebmend build` saved, by name, until one shows a failure."""
        before = len(self._explaining)
        for name in (_MAIN_LOG, *fallbacks):
            if name in logs and len(self._explaining) == before:
                self.read_file(logs[name], is_named=False, follow=False)

    def read_file(self, path: Path, *, is_named: bool, follow: bool = True) -> None:
        """Read one log or JUnit file. With `follow`, also read the logs of eb's that it names."""
        key = os.path.realpath(path) if path != STDIN else ""
        if key in self._read:
            return
        self._read.add(key)
        chunks = streams.read_chunks(path, self._progress)
        try:
            first = next(chunks, b"")
            streams.require_text(first)
            start = first[:400].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
            if ".xml" in path.suffixes[-2:] or start.startswith((b"<?xml", b"<testsuite")):
                self._read_junit(path, itertools.chain([first], chunks), is_named, is_empty=not start)
            else:
                self._read_log(path, itertools.chain([first], chunks), is_named, follow)
        except UnreadableError as error:
            headline = f"{self.shown(path)} cannot be read: {error.message}"
            group = UNREADABLE + error.message[:12]
            doubt = Evidence("unknown", headline, self.shown(path), remedy=error.hint, group=group)
            self._findings.doubts.append(doubt)
            self._xml.dead[suite_key(pytorch_suite(path) or "")] = None

    def _read_junit(self, path: Path, chunks: Iterator[bytes], is_named: bool, *, is_empty: bool) -> None:
        findings, shown = self._findings, self.shown(path)
        file = JunitFile(path, shown, self._knowledge)
        try:
            file.read(chunks)
        except NotJunit as error:
            if is_named:
                raise
            findings.silent.append(Evidence("unknown", f"{shown}: {error}", shown, group="other"))
            return
        except UnreadableError as error:
            # PyTorch leaves files with only a comment, for runs that had nothing to do.
            if not (file.pytorch and not file.has_root and not is_empty and "no element found" in error.message):
                raise
        finally:
            file.add_to(self._xml)
            self._xml.files += file.has_root
            findings.found += file.stray
            if file.pytorch:
                self._pytorch_suites.add(file.pytorch)
                self._cases[suite_key(file.pytorch)] += file.cases
        if file.lacks_failure:
            findings.doubts.append(Evidence("test", f"{shown} counts a failure, and names none", shown, group="count"))
        elif not file.cases and not file.stray:
            evidence = Evidence("unknown", f"{shown} holds no test results", shown, group="empty")
            (findings.doubts if is_named and not file.pytorch else findings.silent).append(evidence)

    def _read_log(self, path: Path, chunks: Iterator[bytes], is_named: bool, follow: bool) -> None:
        reader = LogReader(self._knowledge, self.shown(path))
        try:
            reader.read(streams.decoded(chunks))
        finally:
            self._take_log(path, reader.finish(), is_named, follow)

    def _take_log(self, path: Path, reading: LogReading, is_named: bool, follow: bool) -> None:
        findings, scan = self._findings, reading.scan
        has_failed = bool(scan.leading or scan.found or scan.doubts)
        if has_failed and follow and self._follow(reading):
            # The console's own account is only a wrapper around the real log's, unless the job was killed.
            findings.leading[:0] = filter(self._is_final, scan.leading)
            return
        self._logs.absorb(scan.results)
        self._logs.files += 1
        self._collected.update(scan.collected)
        self._passed_items |= scan.passed_items
        self._listed_items += scan.listed_items
        self._maybe_dead |= scan.maybe_dead
        findings.leading += scan.leading
        findings.found += scan.found
        findings.doubts += scan.doubts
        findings.warnings += scan.warnings
        findings.has_pass |= reading.is_pass
        if is_explained(scan.leading + scan.found, scan.doubts, scan.results):
            self._explaining.add(os.path.realpath(path))
        if not (has_failed or reading.is_pass or scan.results.suites or scan.results.unnamed.total()):
            what = "shows neither a result nor an error" if scan.number else "is empty"
            remedy = "If the command exited with 0, all is well. Else check that its standard error was saved too."
            evidence = Evidence("unknown", f"{scan.path} {what}", scan.path, remedy=remedy, group=what)
            (findings.doubts if is_named else findings.silent).append(evidence)

    def _is_final(self, evidence: Evidence) -> bool:
        return bool(evidence.signature and self._knowledge.signatures[evidence.signature].role == "final")

    def _follow(self, reading: LogReading) -> bool:
        """Read the logs that console output names. True if they tell of a failure."""
        named = [Path(name) for name in dict.fromkeys(reading.named_logs) if _EB_OWN_FILE.fullmatch(name)]
        present = [path for path in named if os.path.isfile(path) and not path.is_symlink()]
        # The first is the temporary log, with only what came before the build. The others have each command's output.
        logs = [path for path in present if path.suffix != ".txt"]
        chosen = (
            [path for path in logs if path != named[0]] or [path for path in present if path.suffix == ".txt"] or logs
        )
        if named and not chosen:
            self._findings.warnings.append(f"the cause may be in {named[-1]}, which is not on this machine")
        for path in chosen:
            self.read_file(path, is_named=False, follow=False)
        return any(os.path.realpath(path) in self._explaining for path in chosen)

    def _settle_mixed_output(self) -> None:
        """Without --pipe-logs, one file's start cuts into another's output. None has died if all results are there."""
        if self._listed_items and self._listed_items <= self._cases:
            self._logs.dead = {file: None for file in self._logs.dead if file not in self._maybe_dead}
            self._findings.doubts = [doubt for doubt in self._findings.doubts if doubt.group != MAYBE_MIXED]

    def _unfinished_files(self) -> list[Evidence]:
        """A process that exits with 0 in the middle of its tests writes no XML, and run_test.py calls it successful.

        A file of which there is no XML at all may never write any, so nothing follows from that.
        """
        found = []
        for file, items in self._passed_items.items():
            if file in self._cases and self._cases[file] < items and file not in self._logs.dead | self._xml.dead:
                self._logs.dead[file] = None
                headline = f"{file} did not run to its end: {self._cases[file]:,} of its {items:,} tests have a result"
                remedy = "A test may have ended the process with exit code 0, or a JUnit file was lost. Run it again."
                found.append(Evidence("crash", headline, remedy=remedy, rerun=suite_command(file), group=file))
        return found

    def findings(self) -> CollectedResults:
        """Combine all that was read. Call it once, at the end."""
        findings = self._findings
        for prefix in self._pytorch_suites & self._xml.suites.keys():  # there, the order of a test's files is not known
            suite = self._xml.suites[prefix]
            if suite.troubled:
                suite.recover(suite.names("passed"))
        self._settle_mixed_output()
        findings.found += self._unfinished_files()
        findings.results, warnings = merged(self._xml, self._logs, self._collected)
        findings.warnings += warnings
        if any(map(self._is_final, findings.leading)):  # that is why the log ends
            findings.doubts = [doubt for doubt in findings.doubts if not doubt.group.startswith(UNFINISHED)]
        return findings


def is_explained(causes: list[Evidence], doubts: list[Evidence], results: TestResults) -> bool:
    """Whether these tell of a failure, if only by naming the command that failed."""
    return bool(causes or any(doubt.signature for doubt in doubts) or results.ids(*FAILING))
