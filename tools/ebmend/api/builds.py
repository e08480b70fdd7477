"""The jobs on builds and their results."""

import os
from collections.abc import Iterable
from pathlib import Path

from ebmend.api.conversion import as_our_errors, copied, settings_of
from ebmend.api.results import AnyPath, Build, BuildReport, Cause, Edit, Mend, Options, Retested, Totals, Triage
from ebmend.errors import EbmendError
from ebmend.report.files import SavedReport
from ebmend.report.model import BuildRecord, BuildRequest
from ebmend.triage.knowledge import Knowledge, site_files
from ebmend.workflows import triage as triage_workflow


def triage(*paths: AnyPath, knowledge: Iterable[AnyPath] = ()) -> Triage:
    """Why a build or a test run failed, from logs, JUnit files, folders of them or report folders.

    `knowledge` names files with further signatures.
    """
    with as_our_errors():
        found = triage_workflow.run([*map(Path, paths)], Knowledge(site_files([Path(path) for path in knowledge])))
    return Triage(
        causes=tuple(copied(Cause, cause, path=Path(cause.path) if cause.path else None) for cause in found.causes),
        failed_tests=tuple(found.failed_tests),
        flaky_tests=tuple(found.flaky_tests),
        dead_suites=tuple(found.dead_suites),
        totals=copied(Totals, found.totals),
        warnings=found.warnings,
    )


def build(
    *recipes: AnyPath,
    options: Options | None = None,
    eb_options: Iterable[str] = (),
    report_dir: AnyPath | None = None,
    keep_build: bool = False,
    resume: AnyPath | None = None,
    all_tests: bool = False,
) -> BuildReport:
    """Install recipes with the real eb on this machine, as `ebmend build` does. A failed build raises nothing.

    In the main thread, Ctrl-C or SIGTERM stops eb and gives a report that is `interrupted`.
    """
    from ebmend.workflows import build as build_workflow

    if not recipes:
        raise EbmendError("there is nothing to build", "name a recipe")
    settings = settings_of(options)
    request = BuildRequest(
        recipes=tuple(os.fspath(recipe) for recipe in recipes),
        eb_options=tuple(eb_options),
        offline=settings.offline,
        prefix=settings.prefix,
        sourcepath=settings.sourcepath,
        robot_paths=settings.robot_paths,
        keep_build=keep_build,
        resume=None if resume is None else os.fspath(resume),
        tests="all" if all_tests else "affected",
    )
    with as_our_errors():
        saved = build_workflow.run(
            request, build_workflow.BuildOutput(report_dir=Path(report_dir) if report_dir else None)
        )
    assert isinstance(saved, SavedReport)  # it is not detached
    return _build_report(saved)


def retest(
    report_dir: AnyPath, *tests: str, repeat: int = 1, patches: Iterable[AnyPath] = (), recipe: str | None = None
) -> tuple[Retested, ...]:
    """Run the failed tests of a kept build again, or the named ones, as `ebmend retest` does."""
    from ebmend.workflows import retest as workflow

    request = workflow.RetestRequest(
        report_dir=Path(report_dir), tests=tests, repeat=repeat, patches=[*map(Path, patches)], recipe=recipe
    )
    with as_our_errors():
        return tuple(copied(Retested, test) for test in workflow.run(request).tests)


def mend(report_dir: AnyPath, options: Options | None = None, *, apply: bool = False, rounds: int = 0) -> Mend:
    """Propose patches and edits for a report, as `ebmend mend` does. With `apply`, build again up to `rounds` times."""
    from ebmend.mend.propose import MendOptions
    from ebmend.patchgen.header import PatchMetadata
    from ebmend.workflows import mend as workflow

    request = workflow.MendRequest(
        report_dir=Path(report_dir),
        settings=settings_of(options),
        options=MendOptions(PatchMetadata()),
        apply=apply,
        rebuild=rounds > 0,
        rounds=rounds,
    )
    with as_our_errors():
        done = workflow.run(request)
    results, edits = [*done.earlier_rounds, done], list[Edit]()
    undone = {(one.recipe, one.edit.action) for one in done.judged if one.outcome == "taken back"}
    for plan in (plan for result in results for plan in result.plans):
        for edit in plan.edits:
            is_applied = apply and edit.is_wanted and (plan.name, edit.action) not in undone
            edits.append(copied(Edit, edit, recipe=plan.name, is_applied=is_applied))
        for proposal in plan.proposals:
            patch, is_applied = proposal.patch, apply and proposal.is_wanted
            action = f"add the patch {patch.name}"
            edits.append(
                Edit(recipe=plan.name, rule=patch.rule, action=action, reason=patch.description, is_applied=is_applied)
            )
    last = next((result.rebuild for result in reversed(results) if result.rebuild), None)
    return Mend(edits=tuple(edits), rebuild=last and _build_report(last), ok=done.exit_code == 0)


def _build_report(saved: SavedReport) -> BuildReport:
    def public(record: BuildRecord) -> Build:
        causes = (copied(Cause, c, path=saved.folder / c.path if c.path else None) for c in record.causes)
        return copied(Build, record, causes=tuple(causes), totals=record.totals and copied(Totals, record.totals))

    return BuildReport(status=saved.report.status, folder=saved.folder, builds=tuple(map(public, saved.report.builds)))
