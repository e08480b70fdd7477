"""Build recipes on this machine, and keep their report up to date as they go."""

import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from ebmend.builds import interrupts as signals
from ebmend.builds.host import describe_host
from ebmend.builds.kept import store as kept
from ebmend.builds.kept.hooks import Keeping, Resumption
from ebmend.builds.session import BuildInputs, BuildSession
from ebmend.config import Settings
from ebmend.eb.info import EasyBuildInfo
from ebmend.errors import EbmendError
from ebmend.history.database import history_file
from ebmend.lint.result import CheckResult
from ebmend.masking import Masker
from ebmend.progress import SILENT, Progress, optional
from ebmend.report.codec import masked
from ebmend.report.files import SavedReport
from ebmend.report.model import ReportHeader
from ebmend.workflows.report_writer import ReportWriter


def build_here(
    inputs: BuildInputs,
    eb_info: EasyBuildInfo,
    settings: Settings,
    command: Sequence[str],
    folder: Path,
    progress: Progress = SILENT,
    on_checked: Callable[[CheckResult], None] = lambda checked: None,
) -> SavedReport:
    """Check, build, triage and record the recipes. `command` is what the report says was run.

    In the main thread it takes over the signals: one of them gives a report that is `interrupted`.
    It raises EbmendError if eb cannot start, and no report is left unless something had been built by then.
    """
    session = BuildSession(inputs, eb_info, settings, progress)
    header = report_header(session, command)
    with signals.caught() as interrupts:
        writer = ReportWriter(folder, header, history_file(settings.data_dir), progress, inputs.recipes, settings)
        with interrupts.abandoning():
            for checked in session.check():
                with optional("the check's findings could not be shown", progress):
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
    if inputs.keeping:
        inputs.keeping.prune(report.builds, progress)
    return SavedReport(report, folder if writer.json_folder == writer.folder else writer.json_folder)


def with_keeping(
    inputs: BuildInputs, folder: Path, settings: Settings, resumptions: Mapping[Path, Resumption], *, keep_all: bool
) -> BuildInputs:
    """Add how the builds are kept and resumed, unless none of that is wanted."""
    if not (kept.limit() or keep_all or resumptions or inputs.sharding):
        return inputs
    store = kept.KeptStore(settings.data_dir)
    return replace(inputs, keeping=Keeping(store=store, report_dir=folder, keep_all=keep_all, resumptions=resumptions))


def report_header(session: BuildSession, command: Sequence[str]) -> ReportHeader:
    """What the report of a build that starts now says of its request and of this machine."""
    masker = Masker(os.environ)
    return ReportHeader(
        command=masker.text(shlex.join(command)),
        directory=masker.text(os.getcwd()),
        request=session.inputs.stored_request,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        host=masked(describe_host(session.eb_info.site, session.modules.name), masker),
        pull_requests=tuple(masked(pull, masker) for pull in session.inputs.pull_requests),
        environment=masker.environment(),
    )
