"""A report as text."""

from pathlib import Path

from ebmend.builds.result import duration
from ebmend.cli.terminal import indented, say
from ebmend.report import words
from ebmend.report.folder import Report

_STYLE = {"success": "good", "failed": "bad", "interrupted": "bad"}
_EXCERPT_LINES = 12


def print_report(report: Report, folder: Path) -> None:
    say((words.STATUS[report["status"]], _STYLE.get(report["status"], "warn")), f": {words.tally(report)}")
    for build in report["builds"]:
        time = f" ({duration(build['seconds'])})" if build["steps"] else ""
        say(f"  {build['recipe']}: ", (words.outcome(build), _STYLE.get(build["status"], "warn")), (time, "dim"))
        for note in build["notes"]:
            say(indented(note, 4))
        if build["error"]:
            say(indented(build["error"][:1000].strip(), 4))
        if "command.log" in build["logs"] and build["excerpt"]:
            for line in build["excerpt"].split("\n")[-_EXCERPT_LINES:]:
                say((f"    | {line}", "dim"))
        # What eb prints is the whole point of options such as -x.
        shown = "console.log" if build["status"] == "nothing-built" else "easybuild.log"
        if build["status"] != "success" and (log := build["logs"].get(shown) or build["logs"].get("console.log")):
            say((f"    log: {folder / log}", "dim"))
    say(f"report: {folder / 'report.md'}")
