"""The files that `ebmend build` saved, read in the light of the verdict that it recorded."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from ebmend.errors import EbmendError
from ebmend.report.files import load_builds
from ebmend.report.model import BuildRecord
from ebmend.triage.collect import UNREADABLE, CollectedResults, Collector, is_explained
from ebmend.triage.eb_output import CRASHED, STEP_KINDS
from ebmend.triage.folders import result_files
from ebmend.triage.grouping import shortened
from ebmend.triage.rerun import retest_command
from ebmend.triage.results import Evidence, TestResults
from ebmend.triage.scan import CUT_SHORT, NO_TESTS, NO_TOTALS
from ebmend.wording import duration

_NOT_BUILT = ("nothing-built", "skipped")


def read_report(folder: Path, new_collector: Callable[[], Collector], within: str = "") -> list[CollectedResults]:
    """Read each build of a report separately, since a test that fails in one and passes in the next is not flaky.

    `within` selects the builds that have files in this folder of the report's.
    """
    path = folder / "report.json"
    try:
        if (builds := load_builds(path)) is None:
            return []
        builds = [build for build in builds if build.status not in _NOT_BUILT]
        if within:
            builds = [b for b in builds if any(Path(log).is_relative_to(within) for log in b.logs.values())]
        findings = [read_build(new_collector(), folder, build) for build in builds]
        return (
            findings
            if findings or within
            else [CollectedResults(doubts=[Evidence("unknown", "nothing was built", str(path))])]
        )
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OSError, EbmendError) as error:
        collector = new_collector()
        collector.read_files(result_files(folder))
        found = collector.findings()
        found.doubts.append(Evidence("unknown", shortened(f"{path} cannot be read as a report: {error}"), str(path)))
        return [found]


def _saved_files(folder: Path, build: BuildRecord) -> dict[str, Path]:
    """A report may come from a stranger, so it can name no file outside its folder."""
    top = os.path.realpath(folder)
    files = {name: folder / inner for name, inner in build.logs.items()}
    return {
        name: path for name, path in files.items() if Path(os.path.realpath(path)).is_relative_to(top) and path.exists()
    }


def _interruption(build: BuildRecord, results: TestResults, log: str | None) -> Evidence:
    """It becomes the cause of the test that was running, as well."""
    where = f" in the {build.failed_step} step" if build.failed_step else ""
    stall = next((stall for stall in build.stalls if stall.step == build.failed_step), None)
    running = [
        (prefix, name, trouble.evidence)
        for prefix, suite in results.suites.items()
        for name, trouble in suite.troubled.items()
        if trouble.evidence and trouble.evidence.headline == CUT_SHORT
    ]
    headline = f"the build was interrupted{where}" + (
        f" after a stall (no output for {duration(stall.seconds)})" if stall else ""
    )
    cause = Evidence("timeout" if stall else "unknown", headline, log)
    if running:
        prefix, name, last = max(running, key=lambda test: test[2].line or 0)
        headline = shortened(f"{headline}, while {prefix}{name} was running")
        cause = last._replace(kind=cause.kind, headline=headline)
        troubled = results.suites[prefix].troubled
        troubled[name] = troubled[name]._replace(evidence=cause)
    return cause


def read_build(collector: Collector, folder: Path, build: BuildRecord) -> CollectedResults:
    """Read the saved files of one build. eb's verdict decides which of them count."""
    status, step = build.status, build.failed_step
    if status in _NOT_BUILT:
        return CollectedResults(has_pass=True)
    files = _saved_files(folder, build)
    if "junit" in files:
        top = os.path.realpath(folder)
        collector.read_files(p for p in result_files(files["junit"]) if Path(os.path.realpath(p)).is_relative_to(top))
    if status in ("failed", "interrupted"):
        collector.read_saved_logs(files)
    else:
        collector.read_saved_logs(files, ["command.log"] if status == "tests-ignored" and "junit" not in files else [])
    if "unfinished.log" in files:
        collector.read_file(files["unfinished.log"], is_named=False, follow=False)
    findings = collector.findings()
    findings.results.is_partial = build.is_partial
    findings.retest = retest_command(folder, build)
    findings.has_pass = True  # eb's verdict is known, so files without one raise no doubt

    log = collector.shown(files["easybuild.log"]) if "easybuild.log" in files else None
    if status == "interrupted":
        findings.results.dead[""] = None
        findings.leading, findings.doubts = [_interruption(build, findings.results, log)], []
        return findings
    findings.leading = [evidence._replace(step=evidence.step or step) for evidence in findings.leading]
    if status != "failed":
        findings.leading = []
        lasting: tuple[str, ...] = (UNREADABLE, NO_TOTALS)
        if status == "success" and not (findings.results.suites or findings.results.unnamed.total()):
            lasting += (NO_TESTS,)  # one empty run among others is common
        findings.doubts = [doubt for doubt in findings.doubts if doubt.group.startswith(lasting)]
    if build.quit_suites:
        _add_quit_suites(findings, build.quit_suites, log)
    if status != "success" and not is_explained(findings.leading + findings.found, findings.doubts, findings.results):
        kind = "test" if status == "tests-ignored" else STEP_KINDS.get(step or "", "unknown")
        findings.doubts = [Evidence(kind, shortened(build.error or "eb failed and did not say why"), log)]
    elif build.error:
        findings.doubts = _with_crash_named(findings, build.error)
    return findings


def _add_quit_suites(findings: CollectedResults, suites: Sequence[str], log: str | None) -> None:
    """The build saw these end early. Under -v, its log also names the test that was running."""
    findings.results.dead |= dict.fromkeys(["", *suites])
    findings.doubts = [doubt for doubt in findings.doubts if doubt.group != NO_TOTALS]
    if not any(
        trouble.evidence and trouble.evidence.headline == CUT_SHORT for _, trouble in findings.results.troubles()
    ):
        remedy = "A test may have ended the process. With -v in the test command, the log names it."
        for suite in suites:
            headline = shortened(f"{suite} did not run to its end, though its command exited with 0")
            findings.doubts.append(Evidence("crash", headline, log, remedy=remedy, group=suite))


def _with_crash_named(findings: CollectedResults, error: str) -> list[Evidence]:
    """eb's log shows that it has crashed, and the record has the exception. The console may have given it already."""
    if any(evidence.headline[:200] == shortened(error)[:200] for evidence in findings.leading + findings.found):
        return [doubt for doubt in findings.doubts if doubt.group != CRASHED]
    return [
        doubt._replace(headline=shortened(f"{doubt.headline}: {error}")) if doubt.group == CRASHED else doubt
        for doubt in findings.doubts
    ]
