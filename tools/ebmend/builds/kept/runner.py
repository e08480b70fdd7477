"""Run chosen tests of a kept build, with the command, the folder and the environment of its test step."""

import contextlib
import json
import os
import re
import shlex
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

from ebmend import fs, proc, texts
from ebmend.builds.guard import guarded
from ebmend.builds.kept import pytorch
from ebmend.builds.kept.model import KeptBuild, TestCommand
from ebmend.eb.inside import shell_line
from ebmend.eb.inside.early_exit import runner_that_quit
from ebmend.eb.inside.shell_line import Invocation, find_invocation
from ebmend.errors import EbmendError
from ebmend.progress import SILENT, Progress
from ebmend.test_ids import TestId
from ebmend.triage.run import triage
from ebmend.wording import duration

WHOLE_COMMAND = TestId("(the test command)")
"""Stands for the tests of a command that names none."""
DEFAULT_TIMEOUT = 1800

# These describe the node and the job, so they are today's and not the build's.
_OF_THE_JOB = re.compile(r"SLURM\w*|HOSTNAME|(CUDA|ROCR|HIP)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|DISPLAY|TERM|SSH_\w+")
_CTEST_TARGET = re.compile(r"(?<![\w/.-])(?:make|ninja)(?: +-j ?\d+)? +test\s*$")
_CTEST_RESULT = re.compile(
    r"^\s*\d+/\d+ Test +#\d+: (.+?) \.*\s*(Passed|\*\*\*Skipped|\*\*\*Not Run \(Disabled\)|\*\*\*)", re.M
)
_ERROR_LINE = re.compile(r"[\w.]*(Error|Exception)(: |$)|Fatal Python error|assert |Failed: ")
_NO_BYTECODE = "PYTHONDONTWRITEBYTECODE=1 "

AttemptState = Literal["passed", "failed", "skipped", "not-run"]
NotRunReason = Literal["no-such-test", "expected-failure"]


class TestAttempt(NamedTuple):
    """What one test did in one run."""

    test: TestId
    state: AttemptState
    output: str = ""
    """Why it failed, or was not run."""
    asked: tuple[int, ...] = ()
    """The places, among the ids that were asked for, of those that stand for this test."""
    reason: NotRunReason | None = None
    """What `not-run` or `skipped` stands for, where that is known."""

    @property
    def headline(self) -> str:
        """The line of the output that tells most."""
        lines = [line.removeprefix("E ").strip() for line in self.output.splitlines() if line.strip()]
        errors = [line for line in lines if _ERROR_LINE.match(line)]
        return next(iter(errors[-1:] or lines[-1:]), "it failed")


class TestChoice(NamedTuple):
    """How ids are turned into the tests to run. By default each stands for itself."""

    variants: bool = False
    """An id stands also for the tests that are generated from it."""
    nearby: int = 0
    """In place of the tests, run this many twins and as many neighbours of each."""
    also_in: Sequence[str] = ()
    """Further test files in which to look for twins."""
    most: int | None = None
    """The most tests to run in one process."""


class KeptTests:
    """Runs the tests of a kept build. The caller must be using it: see `KeptStore.using`."""

    def __init__(self, kept: KeptBuild, progress: Progress = SILENT, timeout: float = DEFAULT_TIMEOUT) -> None:
        """A run that shows no progress for `timeout` seconds is stopped, and its test has failed."""
        if not kept.test_command:
            hint = "if it failed before its tests, mend that and use `ebmend build --resume`"
            raise EbmendError(f"the build of {kept.recipe} ran no test command", hint)
        for folder in (kept.test_command.folder, kept.test_install_dir):
            if folder and not os.path.isdir(folder):
                hint = "`ebmend build --resume` makes it again; to keep it, give eb a --tmpdir that is not cleaned"
                raise EbmendError(f"the tests of {kept.recipe} need {folder}, which is gone", hint)
        self.kept, self._progress, self._timeout = kept, progress, timeout
        self._command: TestCommand = kept.test_command
        self._invocation = _invocation(self._command)

    @property
    def command_line(self) -> str:
        """The test command, as eb ran it."""
        return self._command.line.strip()

    @property
    def can_choose(self) -> bool:
        """Whether single Python tests can be run."""
        return bool(self._invocation and self._invocation.runner != "ctest")

    def run(self, tests: Sequence[TestId], choice: TestChoice | None = None) -> list[TestAttempt]:
        """Run each test once. An id that stands for no test gives an attempt that is `not-run`."""
        choice, invocation = choice or TestChoice(), self._invocation
        with tempfile.TemporaryDirectory(prefix="ebmend-retest-") as scratch:
            if not invocation or WHOLE_COMMAND in tests:
                return self._run_whole_command(tests, Path(scratch))
            if invocation.runner == "ctest":
                return self._run_ctest(invocation, tests, Path(scratch))
            groups = (
                {None: dict(enumerate(tests))}
                if invocation.runner != "pytorch"
                else pytorch.by_suite(self.kept, tests, choice.also_in)
            )
            attempts: list[TestAttempt] = []
            for suite, group in groups.items():
                own = pytorch.invocation_for(self.kept, invocation, suite) if suite else invocation
                attempts += self._run_python(own.alone(), group, choice, Path(scratch))
        answered = {place for attempt in attempts for place in attempt.asked}
        missing = (place for place in range(len(tests)) if place not in answered and not choice.nearby)
        output = "the build has no such test"
        return attempts + [TestAttempt(tests[n], "not-run", output, (n,), "no-such-test") for n in missing]

    def open_shell(self) -> int:
        """Give the user a shell in the folder and the environment of the test runner. Returns its exit code."""
        prompt = f"({self.kept.module}) \\W\\$ "
        words = ["env", f"PS1={prompt}", "bash", "--norc"]
        line = self._invocation.replaced(words, whole=True).alone().line if self._invocation else shlex.join(words)
        return proc.run_in_foreground(["bash", "-c", line], self._command.folder, self._environment())

    def _environment(self) -> dict[str, str]:
        command = self._command
        recorded = {name: value for name, value in command.environment.items() if not _OF_THE_JOB.fullmatch(name)}
        if not os.path.isdir(recorded.get("TMPDIR", "/")):
            recorded |= dict.fromkeys(("TMPDIR", "TEMP", "TMP"), tempfile.gettempdir())
        current = {n: value for n, value in os.environ.items() if n in command.secret_names or _OF_THE_JOB.fullmatch(n)}
        return recorded | current

    def _execute(self, line: str, log: Path, results: Path | None = None) -> int | None:
        """The exit code, or None if it was stopped for showing no progress."""
        with open(log, "wb") as output:
            process = subprocess.Popen(
                ["bash", "-c", line],
                cwd=self._command.folder,
                env=self._environment(),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        activity, quiet_since = None, time.monotonic()
        with guarded(process):
            try:
                while process.poll() is None:
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        process.wait(0.5)
                    if (now := [fs.stamp(log), results and fs.stamp(results)]) != activity:
                        activity, quiet_since = now, time.monotonic()
                    elif self._timeout and time.monotonic() - quiet_since > self._timeout:
                        return None
            finally:
                if process.poll() != 0:
                    proc.stop_session(process, hurry=lambda: False, grace=3)
        return process.returncode

    def _run_python(
        self, invocation: Invocation, tests: Mapping[int, TestId], choice: TestChoice, scratch: Path
    ) -> Iterator[TestAttempt]:
        """After a crash or a hang, the tests that are left get a new process."""
        selection, results, log = scratch / "selection.json", scratch / "results.jsonl", scratch / "output.log"
        places, done = list(tests), list[str]()
        wanted = [[test.file, test.cls, test.name] for test in tests.values()]
        line = invocation.with_selection(str(selection), _NO_BYTECODE)
        self._progress.status(f"running {next(iter(tests.values()))}" + (" and others" if len(tests) > 1 else ""))
        while True:
            settings = {"tests": wanted, "done": done, "results": str(results), "also": list(choice.also_in)}
            selection.write_text(json.dumps(settings | choice._asdict()))
            results.write_bytes(b"")
            code = self._execute(line, log, results)
            selected, states, has_ended = _read_results(results)
            ending = self._ending(code, log)
            for test_id, (file, cls, name, numbers) in selected.items():
                if test_id in states:
                    state, output = states[test_id]
                    test = TestId.of(self._shown_file(test_id, file), cls, name) if "::" in test_id else TestId(test_id)
                    asked = tuple(places[number] for number in numbers)
                    if state == "expected-failure":
                        yield TestAttempt(test, "skipped", "", asked, state)
                    else:
                        yield TestAttempt(test, *((state, output) if state != "started" else ("failed", ending)), asked)
            done += states
            left = [test_id for test_id in selected if test_id not in done]
            if not left or not states.keys() & selected.keys():
                break
        self._progress.status(None)
        # Its file could not be imported, or its class could not be set up.
        for test_id in left:
            asked = tuple(places[number] for number in selected[test_id][3])
            yield TestAttempt(TestId(test_id), "skipped" if has_ended and not code else "failed", ending, asked)
        if not selected and not choice.nearby and _is_broken(code, ending):
            for place, test in tests.items():
                yield TestAttempt(test, "not-run" if test.name or test.cls else "failed", ending, (place,))

    def _shown_file(self, node_id: str, file: str) -> str:
        """As the build's log has it: pytest prints paths from the folder that it runs in."""
        return (
            pytorch.relative_to_tests(self.kept, file) if self.kept.runner == "pytorch" else node_id.partition("::")[0]
        )

    def _ending(self, code: int | None, log: Path) -> str:
        """The end of the output, which is all that a crash leaves."""
        text = texts.last_lines(log, 200)
        if (crash := text.rfind("Fatal Python error")) >= 0:
            return "\n".join(text[crash:].split("\n")[:12])
        lines = text.split("\n")[-30:]
        if code is None:
            lines.append(f"TimeoutError: it was stopped after {duration(self._timeout)} without progress")
        return "\n".join(lines)

    def _run_ctest(self, invocation: Invocation, tests: Sequence[TestId], scratch: Path) -> list[TestAttempt]:
        pattern = "|".join(re.sub(r"[\^$.\[\]()|?+*\\]", r"\\\g<0>", test) for test in tests)
        line = invocation.alone().rewritten(arguments=["--output-on-failure", "-R", f"^({pattern})$"])
        code = self._execute(line, log := scratch / "output.log")
        text = log.read_text(errors="replace")
        words: dict[str, AttemptState] = {"Passed": "passed", "***": "failed"}
        states = {name: words.get(word, "skipped") for name, word in _CTEST_RESULT.findall(text)}
        hung = re.findall(r"^\s*Start +\d+: (.+)$", text, re.M) if code is None else []
        evidence = {test: failure.evidence for test, failure in triage(log).results.troubles()}

        def output(test: str) -> str:
            found = evidence.get(test)
            return (found.excerpt or found.headline) if found and test in states else self._ending(code, log)

        attempts = []
        for place, test in enumerate(tests):
            state = states.get(test, "failed" if test in hung else "not-run")
            attempts.append(TestAttempt(test, state, "" if state in ("passed", "skipped") else output(test), (place,)))
        return attempts

    def _run_whole_command(self, tests: Sequence[TestId], scratch: Path) -> list[TestAttempt]:
        self._progress.status("running the whole test command")
        code = self._execute(self._command.line, log := scratch / "output.log")
        self._progress.status(None)
        found = triage(log)
        states = {
            p + name: state for p, suite in found.results.suites.items() for name, state in suite.states().items()
        }
        evidence = {test: failure.evidence for test, failure in found.results.troubles()}
        ending, command = self._ending(code, log), self._command
        quitter = code == 0 and runner_that_quit(
            command.line, command.folder, log.read_text(errors="replace"), shell_line
        )
        if quitter:
            ending += f"\n{quitter} did not run to its end, though its command exited with 0"
        is_clean, attempts = code == 0 and not quitter and not found.failed_tests, []
        for place, test in enumerate(tests):
            if test == WHOLE_COMMAND:
                attempts.append(
                    TestAttempt(test, "passed" if is_clean else "failed", "" if is_clean else ending, (place,))
                )
            elif states.get(test) in ("failed", "error"):
                why = evidence[test]
                attempts.append(TestAttempt(test, "failed", (why.excerpt or why.headline) if why else "", (place,)))
            elif test in states:
                attempts.append(TestAttempt(test, "skipped" if states[test] == "skipped" else "passed", "", (place,)))
            else:
                attempts.append(
                    TestAttempt(test, "not-run", "the output of the test command does not name it", (place,))
                )
        return attempts


def _invocation(command: TestCommand) -> Invocation | None:
    line = command.line
    if not command.runner and os.path.exists(os.path.join(command.folder, "CTestTestfile.cmake")):
        return find_invocation(_CTEST_TARGET.sub("ctest", line))
    if not command.runner:
        return None
    return find_invocation(line, is_pytorch=command.runner == "pytorch", ran_unittest=command.runner == "unittest")


def _is_broken(code: int | None, ending: str) -> bool:
    """Whether a run that selected no test ended with an error. With 5, the runners say that there was no test."""
    return code not in (0, 5) and bool(ending)


_Selected = tuple[str, str, str, list[int]]
_WrittenState = Literal["started", "passed", "failed", "skipped", "expected-failure"]


def _read_results(file: Path) -> tuple[dict[str, _Selected], dict[str, tuple[_WrittenState, str]], bool]:
    """The file, class, name and askers of each selected test, and the state and output of each that has started.

    Last is whether the runner got to its end.
    """
    has_ended = False
    selected: dict[str, _Selected] = {}
    states: dict[str, tuple[_WrittenState, str]] = {}
    for line in file.read_bytes().splitlines():
        with contextlib.suppress(ValueError):  # a crash can cut one off
            entry = json.loads(line)
            has_ended |= "ended" in entry
            for test_id, path, cls, name, numbers in entry.get("selected", ()):
                selected[test_id] = path, cls, name, numbers
            if "id" in entry and states.get(entry["id"], ("",))[0] != "failed":  # a pass can follow a failed subtest
                state: Any = entry["state"] if entry["state"] in get_args(_WrittenState) else "failed"
                states[entry["id"]] = state, entry.get("text", "") if state == "failed" else ""
    return selected, states, has_ended
