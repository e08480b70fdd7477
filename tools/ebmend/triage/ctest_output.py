"""What CTest prints, with `--output-on-failure`, `-V` or neither."""

import re

from ebmend.triage.rerun import ctest_command
from ebmend.triage.scan import FailureText, Scan

_START = re.compile(r" +Start +(\d+): (.+)")
_RESULT = re.compile(r" *+(?:\d+/\d+ +)?Test +#(\d+): (.+?)(?<! ) \.*+ *+(?:Passed\b|([A-Za-z ]{0,30}\*\*\*.*))")
_SECONDS = re.compile(r" (\d++(?:\.\d++)?) sec$")
_TOTALS = re.compile(r"\d+% tests passed(?:, (\d+) tests? failed)? out of \d+")
_LISTED = re.compile(
    r"\s+\d+ - (.+?) "
    r"\((Failed|SEGFAULT|Timeout|Not Run|ILLEGAL|NUMERICAL|OTHER_FAULT|BAD_COMMAND|\w+ aborted|\w+ killed)\)"
)
_NUMBERED = re.compile(r"(\d+): ?(.*)")


class CtestOutput:
    """The `OutputReader` for CTest."""

    STARTS = r" *+(?:Start |Test |\d++[/%])|The following tests|No tests were"

    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self._running: dict[str, FailureText] = {}
        self._failure: tuple[FailureText, str] | None = None
        self._is_listing = False
        self._folder: str | None = None

    @property
    def is_idle(self) -> bool:
        return not (self._failure or self._running or self._is_listing)

    @property
    def in_section(self) -> bool:
        return self._failure is not None

    def read(self, line: str) -> bool:
        scan = self._scan
        if "Start " in line and (started := _START.match(line)):
            self._close()
            self._running[started[1]] = FailureText(started[2], scan.number + 1)
            scan.start(("", started[2]))
        elif " #" in line and (result := _RESULT.match(line)):
            self._close()
            seconds = _SECONDS.search(line)
            scan.results.seconds += float(seconds[1]) if seconds else 0
            self._result(self._running.pop(result[1], None), result[2], result[3] and _SECONDS.sub("", result[3]))
        elif "% tests passed" in line and (totals := _TOTALS.match(line)):
            self.end()
            scan.summary(passed=not int(totals[1] or 0))
        elif line.startswith("Test project ") and not self._failure:
            self._folder = line.removeprefix("Test project ")
        elif line.startswith("The following tests FAILED"):
            self._is_listing = True
        elif line.startswith("No tests were found!!!"):
            scan.ran_no_tests("test", "CTest found no tests")
        elif line.startswith("Unable to find executable: ") and self._running and not self._failure:
            section = next(reversed(self._running.values()))
            section.first_line, section.lines = scan.number, [line]
        elif self._is_listing and (listed := _LISTED.match(line)):
            if listed[1] not in scan.results.suite("").troubled:
                self._failure = FailureText(listed[1], scan.number), listed[2]
                self._close()
                scan.is_testing = False
        elif self._failure and "slurmstepd" not in line:
            self._failure[0].add(line)
        elif self._running and (numbered := _NUMBERED.match(line)) and numbered[1] in self._running:
            if not numbered[2].startswith(("Test command: ", "Test timeout computed", "Working Directory: ")):
                self._running[numbered[1]].add(numbered[2])
        else:
            self._is_listing = False
            return False
        return True

    def _result(self, printed: FailureText | None, name: str, status: str | None) -> None:
        scan = self._scan
        if status is None or "Skipped" in status or "Disabled" in status:
            scan.quiet("", "skipped" if status else "passed", name)
        else:
            section = printed if printed and printed.lines else FailureText(name, scan.number + 1)
            self._failure = section, " ".join(status.replace("***", " ").split()).strip(":")
        self._resume()

    def _resume(self) -> None:
        """With -j, other tests are still running."""
        self._scan.running = next((("", section.title) for section in self._running.values()), None)

    def end(self) -> None:
        self._close()
        self._running, self._is_listing = {}, False

    def _close(self) -> None:
        if self._failure is None:
            return
        (section, status), scan = self._failure, self._scan
        self._failure = None
        kind = (
            "timeout" if "Timeout" in status else "test" if status.startswith(("Failed", "Not Run", "BAD")) else "crash"
        )
        evidence = scan.explain(section, kind)
        own = scan.evidence(kind, f"{section.title}: {status}")._replace(line=max(section.first_line - 1, 1))
        if evidence is None:
            evidence = own._replace(
                remedy="Run ctest with --output-on-failure to see why." if status == "Failed" else None
            )
        elif status != "Failed" and not (evidence.signature or status == "Not Run"):  # its last words are not why
            evidence = own._replace(excerpt=evidence.excerpt)
        evidence = evidence._replace(rerun=ctest_command(section.title, self._folder))
        scan.fail(("", section.title), "failed" if kind == "test" else "error", evidence)
        self._resume()
