"""From a request to a finished report."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from ebmend.builds import interrupts as signals
from ebmend.builds.session import BuildRequest, BuildSession
from ebmend.config import Settings
from ebmend.eb.info import EasyBuildInfo
from ebmend.errors import EbmendError
from ebmend.history.database import history_file
from ebmend.lint.check import CheckResult
from ebmend.progress import SILENT, Progress
from ebmend.report.folder import ReportWriter, default_folder
from ebmend.report.host import describe_host
from ebmend.report.saved import Report


class FinishedReport(NamedTuple):
    report: Report
    folder: Path


def build_and_report(
    request: BuildRequest,
    eb_info: EasyBuildInfo,
    settings: Settings,
    *,
    command: Sequence[str],
    folder: Path | None = None,
    progress: Progress = SILENT,
    on_checked: Callable[[CheckResult], None] = lambda checked: None,
) -> FinishedReport:
    """Check, build, triage and record the recipes. `command` is what the report says was run.

    It must run in the main thread, since it takes over the signals: one of them gives a report that is `interrupted`.
    It raises EbmendError if eb cannot start, and no report is left unless something had been built by then.
    """
    session = BuildSession(request, eb_info, settings, progress)
    host = describe_host(session.eb_info.site, session.modules.name)
    folder = folder or default_folder(settings.data_dir, request.recipes[0])
    with signals.caught() as interrupts:
        history = history_file(settings.data_dir)
        writer = ReportWriter(folder, host, command, history, progress, request.pull_requests, request.recipes)
        with interrupts.abandoning():
            for checked in session.check():
                on_checked(checked)
        has_built = False
        try:
            for builds in session.run(writer.work, interrupts):
                report = writer.write(builds)
                has_built = any(build.files for build in builds)
        except EbmendError:
            if has_built:
                writer.close()
            else:
                writer.discard()
            raise
        writer.close()
    return FinishedReport(report, folder)
