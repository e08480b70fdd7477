"""The jobs on recipes and patches."""

import os
from collections.abc import Iterable, Iterator
from datetime import date
from pathlib import Path
from typing import Literal

from ebmend.api.conversion import as_our_errors, copied, located, public_findings, settings_of, source_path
from ebmend.api.results import (
    AnyPath,
    Audited,
    Change,
    Check,
    Diff,
    File,
    Lint,
    Move,
    Options,
    PatchResult,
    Port,
    PortedFile,
    Provided,
    Recipe,
    Updated,
)
from ebmend.collection.artifacts import ANY_KIND, KINDS, Artifact
from ebmend.errors import EbmendError
from ebmend.lint.registry import PROFILES
from ebmend.lint.selection import RuleChoice, RuleSelection, rule_names
from ebmend.recipe import read
from ebmend.recipe.checksums import sha256_of
from ebmend.recipe.model import FileEntry, Part
from ebmend.recipe.search import FileFinder
from ebmend.series import result
from ebmend.series.scope import CheckScope
from ebmend.workflows import check as check_workflow
from ebmend.workflows import lint as lint_workflow


def read_recipe(recipe: AnyPath, options: Options | None = None) -> Recipe:
    """What a recipe says. It is a file, or a file name to search for. None of its code is run."""
    with as_our_errors():
        path, eb_info, settings = located(recipe, options)
        found = read.read_recipe(path, eb_info.vocabulary)
        finder = FileFinder(found, eb_info.site, settings)

        def file(part: Part, entry: FileEntry) -> File:
            sha256 = sha256_of(finder.checksum(entry), entry.filename)
            return File(name=entry.name, part=part.name, sha256=sha256, path=finder.find(part, entry))

        return Recipe(
            path=path,
            name=found.name,
            version=found.version,
            versionsuffix=found.version_suffix,
            toolchain=(found.toolchain.name, found.toolchain.version),
            cuda=found.cuda,
            dependencies=tuple((needed.name, needed.version) for needed in found.dependencies),
            sources=tuple(file(part, source) for part in found.parts for source in part.sources),
            patches=tuple(file(part, entry) for part, entry in found.patches()),
        )


def diff(recipe: AnyPath, other: AnyPath | None = None, options: Options | None = None) -> Diff:
    """What a recipe changes in meaning against another, by default the nearest, as `ebmend diff` says it."""
    from ebmend.workflows import diff as workflow

    request = workflow.DiffRequest(os.fspath(recipe), None if other is None else os.fspath(other))
    with as_our_errors():
        compared = workflow.run(request, settings_of(options))
    return copied(Diff, compared, differences=tuple(copied(Change, found) for found in compared.differences))


def provides(
    name: str, options: Options | None = None, *, toolchain: str | None = None, kind: str = ANY_KIND
) -> tuple[Provided, ...]:
    """The software that has a program, header, library, package or module, as `ebmend provides` finds it."""
    from ebmend.workflows import providers

    if kind not in (*KINDS, ANY_KIND) or not (artifact := Artifact.named(name, kind)):
        raise EbmendError(
            f"{name!r} is not the name of something of the kind {kind}", f"the kinds are {', '.join(KINDS)}"
        )
    with as_our_errors():
        found = providers.find(artifact, toolchain, settings_of(options))
    return tuple(copied(Provided, one, path=Path(one.path) if one.path else None) for one in found)


def lint(
    *paths: AnyPath,
    options: Options | None = None,
    select: Iterable[str] = (),
    ignore: Iterable[str] = (),
    profile: Literal["default", "upstream"] | None = None,
    fix: bool = False,
) -> Lint:
    """Find faults in recipes, patches or folders, as `ebmend lint` does. `fix` writes the fixes that are safe."""
    if profile not in (None, *PROFILES):
        raise EbmendError(f"there is no profile {profile}", "choose one of " + ", ".join(PROFILES))
    rules = RuleSelection(
        RuleChoice(select=rule_names(select, "select"), ignore=rule_names(ignore, "ignore"), profile=profile)
    )
    request = lint_workflow.LintRequest([os.fspath(path) for path in paths], rules=rules, fix=fix)
    with as_our_errors():
        linted = lint_workflow.run(request, settings_of(options))
    return Lint(findings=public_findings(linted.findings), fixed=public_findings(linted.fixed), ok=linted.passed)


def check(recipe: AnyPath, options: Options | None = None, *, source: AnyPath | None = None) -> Check:
    """Lint a recipe and try each of its patches, as `ebmend check` does.

    `source` is an archive or a folder that stands in for the first source. A recipe that cannot be read is a finding.
    """
    with as_our_errors():
        path, _, settings = located(recipe, options)
        scope = CheckScope(source_path(source))
        [checked] = check_workflow.run(check_workflow.CheckRequest([str(path)], scope=scope), settings).results
    patches = (copied(PatchResult, patch, problems=tuple(_problems(patch))) for patch in checked.series.patches)
    ok = checked.verdict() == "passed"
    return Check(path=path, patches=tuple(patches), findings=public_findings(checked.findings), ok=ok)


def audit(
    recipe: AnyPath, options: Options | None = None, *, source: AnyPath | None = None, report: AnyPath | None = None
) -> tuple[Audited, ...]:
    """Say which patches a recipe can lose, as `ebmend patch audit` does. `report` is that of a kept build."""
    from ebmend.workflows import audit as workflow

    with as_our_errors():
        path, _, settings = located(recipe, options)
        done = workflow.run(
            workflow.AuditRequest(str(path), source_path(source), Path(report) if report else None), settings
        )
    return tuple(copied(Audited, patch) for patch in done.patches)


def port(
    *recipes: AnyPath,
    to: str | None = None,
    toolchain: str | None = None,
    with_dependencies: bool = False,
    output: AnyPath | None = None,
    options: Options | None = None,
    part: str | None = None,
    old_source: AnyPath | None = None,
    new_source: AnyPath | None = None,
    dry_run: bool = False,
    update_packages: bool | None = None,
    as_of: date | None = None,
) -> Port:
    """Write recipes for a new version or toolchain, with their patches, as `ebmend port` does."""
    from ebmend.upgrade.model import UpgradeOptions
    from ebmend.workflows import upgrade

    if not recipes:
        raise EbmendError("there is nothing to port", "name at least one recipe")
    with as_our_errors():
        wanted = None if to is None else UpgradeOptions(to, part, source_path(old_source), source_path(new_source))
        names = [os.fspath(recipe) for recipe in recipes]
        folder = None if output is None else Path(output)
        request = upgrade.UpgradeRequest(
            names,
            wanted,
            settings_of(options),
            None,
            dry_run,
            toolchain,
            with_dependencies,
            folder,
            update_packages,
            as_of,
        )
        done = upgrade.run(request)
    moves = (
        copied(
            Move,
            moved,
            toolchain=tuple(moved.toolchain),
            dependencies=tuple((move.new.name, move.new.version) for move in moved.dependencies if move.new),
            problems=(*moved.gaps, *moved.conflicts, *moved.by_hand),
            review=tuple(moved.review),
        )
        for moved in done.moves
    )
    listed = (shared.patch for shared in done.patches)
    return Port(
        recipes=tuple(done.new_paths),
        moves=tuple(moves),
        patches=tuple(copied(PortedFile, patch.ported, part=patch.part, output=patch.output) for patch in listed),
        offered_patches=tuple(dict.fromkeys(patch.path for patch in done.follow_up.offered)),
        findings=public_findings(done.follow_up.findings),
        notes=tuple(done.notes),
        diff=done.changes.diff(),
        summary=done.summary,
        ok=done.ok,
        packages=tuple(copied(Updated, change) for change in done.packages),
    )


def _problems(patch: result.PatchResult) -> Iterator[str]:
    yield from (problem.message for problem in patch.problems)
    yield from (hunk.remark for hunk in patch.hunks if hunk.status != "applied")
