"""The files that `ebmend build` saved, read in the light of the verdict that it recorded."""

import json
import os
import re
from pathlib import Path
from typing import Any

from ebmend import fs
from ebmend.triage.collect import Collector
from ebmend.triage.grouping import shortened
from ebmend.triage.log import STEP_KINDS
from ebmend.triage.results import FAILING, Evidence, Results
from ebmend.triage.scan import CUT_SHORT

_NOT_BUILT = ("nothing-built", "skipped")
_STALL = re.compile(r"(no output for .+?)( in the \S+ step|)")


def read_report(collector: Collector, folder: Path) -> None:
    path = folder / "report.json"
    try:
        builds = json.loads(fs.read_bounded(path, 256 * fs.MIB, "report"))["builds"]
        for build in builds:
            read_build(collector, folder, build)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        collector.doubts.append(Evidence("unknown", f"{path} cannot be read as a report: {error}", str(path)))
        collector.read_folder(folder)
        return
    if all(build["status"] in _NOT_BUILT for build in builds):
        collector.doubts.append(Evidence("unknown", "nothing was built", str(path)))


def _saved_files(folder: Path, build: dict[str, Any]) -> dict[str, Path]:
    """A report may come from a stranger, so it can name no file outside its folder."""
    top = os.path.realpath(folder)
    files = {name: folder / inner for name, inner in build.get("logs", {}).items()}
    return {
        name: path for name, path in files.items() if Path(os.path.realpath(path)).is_relative_to(top) and path.exists()
    }


def _interruption(build: dict[str, Any], results: Results, log: str | None, paths: set[str]) -> Evidence:
    """It becomes the cause of the test that was running, as well."""
    where = f" in the {build['failed_step']} step" if build.get("failed_step") else ""
    stalls = (found[1] for note in build.get("notes", ()) if (found := _STALL.fullmatch(note)) and found[2] == where)
    stall = next(stalls, None)
    running = [
        (prefix, name, trouble.evidence)
        for prefix, suite in results.suites.items()
        for name, trouble in suite.troubled.items()
        if trouble.evidence and trouble.evidence.headline == CUT_SHORT and trouble.evidence.path in paths
    ]
    headline = f"the build was interrupted{where}" + (f" after a stall ({stall})" if stall else "")
    cause = Evidence("timeout" if stall else "unknown", headline, log)
    if running:
        prefix, name, last = max(running, key=lambda test: test[2].line or 0)
        headline = shortened(f"{headline}, while {prefix}{name} was running")
        cause = last._replace(kind=cause.kind, headline=headline)
        troubled = results.suites[prefix].troubled
        troubled[name] = troubled[name]._replace(evidence=cause)
    return cause


def read_build(collector: Collector, folder: Path, build: dict[str, Any]) -> None:
    status, step = build["status"], build.get("failed_step")
    collector.has_pass = True  # eb's verdict is known, so files without one raise no doubt
    if status in _NOT_BUILT:
        return
    files = _saved_files(folder, build)
    leading, found, doubts = len(collector.leading), len(collector.found), len(collector.doubts)
    explanations = collector.explanations()

    def read(name: str) -> None:
        if name in files:
            collector.read_file(files[name], is_named=False, follow=False)

    if "junit" in files:
        collector.read_folder(files["junit"])
    # eb's log has the output of every command that ended. The others add the one that did not, and eb's last words.
    read("easybuild.log")
    for name in ("command.log", "console.log"):
        if status in ("failed", "interrupted") and collector.explanations() == explanations:
            read(name)
    if status == "tests-ignored" and not collector.logs.suites and not collector.xml.suites:
        read("command.log")

    log = collector.shown(files["easybuild.log"]) if "easybuild.log" in files else None
    if status == "interrupted":
        collector.logs.dead[""] = None
        shown = set(map(collector.shown, files.values()))
        collector.leading[leading:] = [_interruption(build, collector.logs, log, shown)]
        del collector.doubts[doubts:]
        return
    if status != "failed":
        del collector.leading[leading:]
        collector.doubts[doubts:] = [d for d in collector.doubts[doubts:] if d.group.startswith("unreadable")]
    is_told = (
        collector.leading[leading:]
        or collector.found[found:]
        or any(results.ids(*FAILING) for results in (collector.logs, collector.xml))
        or any(doubt.signature for doubt in collector.doubts[doubts:])
    )
    if status != "success" and not is_told:
        kind = "test" if status == "tests-ignored" else STEP_KINDS.get(step or "", "unknown")
        collector.doubts[doubts:] = [
            Evidence(kind, shortened(build.get("error") or "eb failed and did not say why"), log)
        ]
