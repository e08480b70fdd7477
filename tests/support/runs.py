"""Made-up runs and saved reports."""

import itertools
import json
from xml.sax.saxutils import escape, quoteattr

from ebmend.history import store
from ebmend.history.model import HostFacts, Run
from ebmend.report.codec import from_json
from ebmend.report.model import Report
from ebmend.triage.results import Evidence, TestResults
from support.recipes import write
from support.shared import ROOT

SUITE = "test_x.py::"
_STATES = {"P": "passed", "S": "skipped", "F": "failed", "E": "error", "R": "flaky"}


def results_of(**tests):
    """Each test is P, S, F, E, R for a pass on a rerun, or - for absent."""
    results = TestResults()
    for name, letter in tests.items():
        if letter in "PS":
            results.suite(SUITE).add(_STATES[letter], [name])
        elif letter != "-":
            results.fail(SUITE, name, _STATES[letter], Evidence("test", f"{name} is wrong", excerpt=f"trace of {name}"))
    return results


class Past:
    """A history in which each run is a minute after the one before."""

    def __init__(self, path):
        self.path = path
        self._minutes = itertools.count()

    def run(self, results, facts=(), **fields):
        minute = next(self._minutes)
        started = f"2026-03-02T{minute // 60:02}:{minute % 60:02}:00+00:00"
        status = "failed" if results.ids("failed", "error") else "success"
        facts = HostFacts(**dict(facts))
        run = Run(f"key{minute}", "demo-1.0.eb", "content", "node1", started, status, facts, results.totals(), ())
        return run._replace(**fields)

    def add(self, results, **fields):
        run = self.run(results, **fields)
        assert store.record(self.path, run, results)
        return run

    def series(self, letters, **fields):
        """One run for each result of the test `t`."""
        for letter in letters:
            self.add(results_of(other="P", t=letter), **fields)

    def ask(self, question, **options):
        with store.reading(self.path) as history:
            return question(history, history.runs("demo-1.0.eb"), **options)


def sample_report():
    return json.loads((ROOT / "tests/report/samples/format-1.json").read_text())


def long_running_report():
    """The sample, with a failed build that was resumed, sharded and retested, and whose excerpt has a long path."""
    report = sample_report()
    report["host"]["build_path"] = "/scratch/" + "x" * 100
    build = report["builds"][1]
    build |= json.loads((ROOT / "tests/report/samples/format-1-kept-build-fields.json").read_text())
    file = f"{report['host']['build_path']}/solver/4.0/system-system/solver-4.0/test/test_x.py"
    build["causes"][0] |= {"tests": [build["retests"][0]["test"]], "excerpt": f'  File "{file}", line 9, in test_y'}
    return report


def junit(**tests):
    """Each test is None for a pass, or the message of its failure."""
    cases = "".join(
        f'<testcase classname="test_x.TestX" file="test_x.py" name={quoteattr(name)}>'
        + (f"<failure message={quoteattr(text)}>E   {escape(text)}</failure>" if text else "")
        + "</testcase>"
        for name, text in tests.items()
    )
    return f'<testsuite name="pytest">{cases}</testsuite>'


def saved_report(folder, tests, *, day=2, host=None, **entry):
    """A folder with one build that has not been triaged."""
    report = sample_report()
    failed = any(tests.values())
    build = {name: value for name, value in report["builds"][1].items() if name not in _TRIAGED}
    build |= {"causes": [], "logs": {"junit": "builds/1-solver/junit"}}
    if not failed:
        build |= {"status": "success", "failed_step": None, "error": None, "excerpt": None}
    build |= entry
    report |= {"builds": [build], "status": build["status"], "started": f"2026-03-{day:02}T09:15:00+00:00"}
    report["host"] |= host or {}
    write(folder / "builds/1-solver/junit/results.xml", junit(**tests))
    write(folder / "report.json", json.dumps(report))
    return folder


_TRIAGED = ("totals", "failed_tests", "flaky_tests", "known_flaky", "dead_suites", "warnings", "comparison")


def typed(document):
    """A report's JSON as a Report, without the checks of the loader."""
    return from_json(Report, document)
