"""The files that `ebmend build` saved, read in the light of the verdict that it recorded."""

import json
import os
from pathlib import Path
from typing import Any

from ebmend import fs
from ebmend.triage.collect import Collector
from ebmend.triage.grouping import shortened
from ebmend.triage.log import STEP_KINDS
from ebmend.triage.results import FAILING, Evidence

_NOT_BUILT = ("nothing-built", "skipped")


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
        where = f" in the {step} step" if step else ""
        collector.leading[leading:] = [Evidence("unknown", f"the build was interrupted{where}", log)]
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
