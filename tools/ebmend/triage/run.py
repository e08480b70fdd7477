"""Triage files, folders and reports."""

import contextlib
import itertools
import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ebmend import fs
from ebmend.errors import EbmendError
from ebmend.triage import streams
from ebmend.triage.grouping import causes_of, shortened
from ebmend.triage.junit import JunitFile, NotJunit, pytorch_suite
from ebmend.triage.knowledge import Knowledge, site_files
from ebmend.triage.log import STEP_KINDS, LogReader, LogReading
from ebmend.triage.merge import merged
from ebmend.triage.model import Triage
from ebmend.triage.results import Evidence, Results, suite_key
from ebmend.triage.streams import STDIN, Unreadable

_RESULT_FILE = re.compile(r".*\.(xml|log|out|err|txt|[oe]\d+)(\.\d+)?(\.(gz|bz2|xz))?", re.I)
_NOT_A_RESULT = re.compile(r"CMake.*\.(txt|log)|config\.log|requirements.*\.txt|(README|LICENSE).*")
# A log comes from a stranger, so of the paths in it only those that eb gives its own files are followed.
_EB_OWN_FILE = re.compile(r".*/(easybuild-[^/]*\.log(\.\d+)?(\.(gz|bz2))?|run-shell-cmd-output/[^/]+/out\.txt)")


def triage(paths: Sequence[Path], knowledge: Knowledge | None = None) -> Triage:
    """`-` is standard input."""
    collector = _Collector(knowledge)
    for path in paths:
        if path != STDIN and not path.exists():
            raise EbmendError(
                f"there is no file {path}", "name a log, a JUnit file, a report folder, or - for standard input"
            )
    for path in paths:
        folder = path.parent if path.name == "report.json" else path
        if path != STDIN and (folder / "report.json").is_file():
            collector.read_report(folder)
        elif path != STDIN and path.is_dir():
            collector.read_folder(path)
        else:
            collector.read_file(path, is_named=True)
    return collector.conclude()


def triage_build(folder: Path, build: dict[str, Any], knowledge: Knowledge | None = None) -> Triage:
    """One entry of a report's `builds`, from the files in the report's folder. Paths are relative to that."""
    collector = _Collector(knowledge, root=folder)
    collector.read_build(folder, build)
    return collector.conclude()


class _Collector:
    def __init__(self, knowledge: Knowledge | None, root: Path | None = None) -> None:
        self._knowledge = knowledge or Knowledge(site_files())
        self._root = root
        self._xml, self._logs = Results(), Results()
        self._pytorch_suites: set[str] = set()
        self._collected: Counter[str] = Counter()
        self._leading: list[Evidence] = []
        self._found: list[Evidence] = []
        self._doubts: list[Evidence] = []
        self._silent: list[Evidence] = []  # files that show neither a result nor a failure
        self._warnings: list[str] = []
        self._has_pass = False
        self._read: set[str] = set()

    def _shown(self, path: Path) -> str:
        return str(path.relative_to(self._root) if self._root and path.is_relative_to(self._root) else path)

    def read_folder(self, folder: Path) -> None:
        count = len(self._read)
        for path in _files_in(folder):
            self.read_file(path, is_named=False)
        if len(self._read) == count and not self._root:
            self._doubts.append(Evidence("unknown", f"{folder} holds no log and no JUnit file", str(folder)))

    def read_file(self, path: Path, *, is_named: bool, follow: bool = True) -> None:
        key = os.path.realpath(path) if path != STDIN else ""
        if key in self._read:
            return
        self._read.add(key)
        chunks = streams.read_chunks(path)
        try:
            first = next(chunks, b"")
            start = first[:400].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
            if ".xml" in path.suffixes[-2:] or start.startswith((b"<?xml", b"<testsuite")):
                self._read_junit(path, itertools.chain([first], chunks), is_named, is_empty=not start)
            else:
                self._read_log(path, itertools.chain([first], chunks), is_named, follow)
        except Unreadable as error:
            headline = f"{self._shown(path)} cannot be read: {error}"
            self._doubts.append(Evidence("unknown", headline, self._shown(path), group="unreadable " + str(error)[:12]))
            self._xml.dead[_dead_key(path)] = None

    def _read_junit(self, path: Path, chunks: Iterator[bytes], is_named: bool, *, is_empty: bool) -> None:
        file = JunitFile(path, self._shown(path), self._knowledge)
        try:
            file.read(chunks)
        except NotJunit:
            if is_named:
                raise
            return
        except Unreadable as error:
            # PyTorch leaves files with only a comment, for runs that had nothing to do.
            if not (file.pytorch and not file.has_root and not is_empty and "no element found" in error.message):
                raise
        finally:
            file.add_to(self._xml)
            self._xml.files += file.has_root
            self._found += file.stray
            if file.pytorch:
                self._pytorch_suites.add(file.pytorch)
        if not file.cases and not file.stray:
            evidence = Evidence(
                "unknown", f"{self._shown(path)} holds no test results", self._shown(path), group="empty"
            )
            is_doubt = not file.pytorch and (is_named or file.claimed_failures)
            (self._doubts if is_doubt else self._silent).append(evidence)

    def _read_log(self, path: Path, chunks: Iterator[bytes], is_named: bool, follow: bool) -> None:
        reader = LogReader(self._knowledge, self._shown(path))
        try:
            reader.read(streams.clean_blocks(streams.decoded(chunks), self._knowledge.prefixes))
        finally:
            self._take_log(reader.finish(), is_named, follow)

    def _take_log(self, reading: LogReading, is_named: bool, follow: bool) -> None:
        scan = reading.scan
        has_failed = bool(scan.leading or scan.found or scan.doubts)
        if has_failed and follow and self._follow(reading):
            # The console's own account is only a wrapper around the real log's, unless the job was killed.
            self._leading[:0] = [evidence for evidence in scan.leading if self._is_final(evidence)]
            return
        self._logs.absorb(scan.results)
        self._logs.files += 1
        self._collected.update(scan.collected)
        self._leading += scan.leading
        self._found += scan.found
        self._doubts += scan.doubts
        self._warnings += scan.warnings
        self._has_pass |= reading.is_pass
        if not (has_failed or reading.is_pass or scan.results.suites or scan.results.unnamed.total()):
            what = "shows neither a result nor an error" if scan.number else "is empty"
            evidence = Evidence("unknown", f"{scan.path} {what}", scan.path, group=what)
            (self._doubts if is_named else self._silent).append(evidence)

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
        before = len(self._leading), len(self._found), len(self._logs.ids("failed", "error"))
        for path in chosen:
            if os.path.realpath(path) in self._read:
                return True
            self.read_file(path, is_named=False, follow=False)
        if absent := [path for path in named[1:] if path not in present] if not chosen else []:
            self._warnings.append(f"the cause may be in {absent[-1]}, which is not on this machine")
        return before != (len(self._leading), len(self._found), len(self._logs.ids("failed", "error")))

    def read_report(self, folder: Path) -> None:
        path = folder / "report.json"
        try:
            builds = json.loads(fs.read_bounded(path, 256 * fs.MIB, "report"))["builds"]
            for build in builds:
                self.read_build(folder, build)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            self._doubts.append(Evidence("unknown", f"{path} cannot be read as a report: {error}", str(path)))
            self.read_folder(folder)
            return
        if all(build["status"] in ("nothing-built", "skipped") for build in builds):
            self._doubts.append(Evidence("unknown", "nothing was built", str(path)))

    def read_build(self, folder: Path, build: dict[str, Any]) -> None:
        status, step = build["status"], build.get("failed_step")
        self._has_pass = True  # eb's verdict is known, so files without one raise no doubt
        if status in ("nothing-built", "skipped"):
            return
        top = os.path.realpath(folder)
        files = {name: folder / inner for name, inner in build.get("logs", {}).items()}
        files = {
            name: path
            for name, path in files.items()
            if Path(os.path.realpath(path)).is_relative_to(top) and path.exists()
        }
        leading, found, doubts = len(self._leading), len(self._found), len(self._doubts)
        failures = len(self._logs.ids("failed", "error"))
        if "junit" in files:
            self.read_folder(files["junit"])
        # eb's log has the output of every command that ended. The others add the one that did not, and eb's last words.
        for name in ("easybuild.log", "command.log", "console.log"):
            is_explained = (leading, found, failures) != (
                len(self._leading),
                len(self._found),
                len(self._logs.ids("failed", "error")),
            )
            if name in files and (
                name == "easybuild.log" or (status in ("failed", "interrupted") and not is_explained)
            ):
                self.read_file(files[name], is_named=False, follow=False)
        log = self._shown(files["easybuild.log"]) if "easybuild.log" in files else None
        if status in ("success", "tests-ignored"):
            del self._leading[leading:]
            self._doubts[doubts:] = [doubt for doubt in self._doubts[doubts:] if doubt.group.startswith("unreadable")]
        if status == "interrupted":
            self._doubts[doubts:] = []
            self._logs.dead[""] = None
            where = f" in the {step} step" if step else ""
            self._leading[leading:] = [Evidence("unknown", f"the build was interrupted{where}", log)]
        elif status == "tests-ignored" and "command.log" in files and not self._logs.suites and not self._xml.suites:
            self.read_file(files["command.log"], is_named=False, follow=False)
        is_told = (leading, found) != (len(self._leading), len(self._found)) or any(
            r.ids("failed", "error") for r in (self._logs, self._xml)
        )
        if (
            status in ("failed", "tests-ignored")
            and not is_told
            and not any(d.signature for d in self._doubts[doubts:])
        ):
            kind = "test" if status == "tests-ignored" else STEP_KINDS.get(step or "", "unknown")
            self._doubts[doubts:] = [
                Evidence(kind, shortened(build.get("error") or "eb failed and did not say why"), log)
            ]

    def conclude(self) -> Triage:
        for prefix in self._pytorch_suites & self._xml.suites.keys():  # there, the order of a test's files is not known
            suite = self._xml.suites[prefix]
            if suite.troubled:
                suite.recover(suite.names("passed"))
        results, warnings = merged(self._xml, self._logs, self._collected)
        totals = results.totals()
        doubts = self._doubts or (
            self._silent if not (self._has_pass or totals.tests or self._leading or self._found) else []
        )
        causes = causes_of(self._leading, self._found, results, doubts)
        return Triage(causes, results, totals, (*self._warnings, *warnings))


def _dead_key(path: Path) -> str:
    return suite_key(pytorch_suite(path) or "")


def _files_in(folder: Path) -> Iterator[Path]:
    """In the order in which they were written, so that a retry comes after the attempt that it repeats."""
    for parent, folders, names in os.walk(folder):
        # `-c` holds the results of the scripts that PyTorch's tests run to test their own failure handling.
        folders[:] = sorted(
            n for n in folders if n[0] != "." and not (n == "-c" and parent.endswith("python-unittest"))
        )
        paths = [Path(parent, n) for n in names if _RESULT_FILE.fullmatch(n) and not _NOT_A_RESULT.fullmatch(n)]
        yield from sorted((path for path in paths if path.is_file()), key=_age)


def _age(path: Path) -> tuple[int, list[str]]:
    with contextlib.suppress(OSError):
        return int(path.stat().st_mtime), [part.zfill(20) for part in re.split(r"(\d+)", path.name)]
    return 0, []
