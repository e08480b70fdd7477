"""What to do about a report: for each recipe that failed, the patches and edits, and the causes that remain."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from ebmend import fs
from ebmend.builds import interrupts
from ebmend.builds.kept.runner import KeptTests
from ebmend.builds.kept.store import KeptStore
from ebmend.errors import EbmendError
from ebmend.masking import Masker
from ebmend.mend.edits.model import Failure, RecipeEdit
from ebmend.mend.edits.propose import EditProposer, failures_in, may_have_edit
from ebmend.mend.outlook import Outlook, dead_suites, exclude, outlook_for
from ebmend.mend.proof import Prover
from ebmend.mend.propose import MendOptions, PatchProposer, Proposal, UnmendedCause, could_be_mended, without_rule
from ebmend.mend.since_build import SinceBuild, look_back, without_tests
from ebmend.patchgen.engine import git_author
from ebmend.patchgen.recipes import named_freely
from ebmend.progress import Progress
from ebmend.recipe.search import FileFinder, find_recipes
from ebmend.report.files import SavedReport
from ebmend.report.model import BuildRecord, Cause, Report
from ebmend.series.changes import FileChange
from ebmend.series.membership import EditSession, PatchPosition
from ebmend.series.source_tree import open_recipe
from ebmend.test_ids import TestId
from ebmend.triage.build_records import masked_triage
from ebmend.triage.compare import Comparison, compare
from ebmend.triage.model import Triage
from ebmend.triage.rerun import suite_command
from ebmend.triage.run import triage_build
from ebmend.wording import did_you_mean


class MendPlan(NamedTuple):
    """The patches for one recipe, and the causes that they leave."""

    name: str
    recipe: Path | None
    """None if there is no dead suite and nothing that a patch could mend, so that it was not looked for."""
    found: Triage
    proposals: list[Proposal]
    leftovers: list[UnmendedCause]
    notes: list[str]
    excluded: Sequence[str] = ()
    """The test files that are added to `excluded_tests`."""
    outlook: Outlook | None = None
    edits: Sequence[RecipeEdit] = ()
    """For the causes that failed no test."""
    edited: Mapping[Path, FileChange] = MappingProxyType({})
    """What the wanted edits change."""
    failed_step: str | None = None
    since_build: SinceBuild = SinceBuild()

    @property
    def wanted(self) -> list[Proposal]:
        """The proposals that `--apply` adds."""
        return [proposal for proposal in self.proposals if proposal.is_wanted]

    @property
    def wanted_edits(self) -> list[RecipeEdit]:
        """The edits that `--apply` makes."""
        return [edit for edit in self.edits if edit.is_wanted]

    @property
    def has_changes(self) -> bool:
        """Whether `--apply` changes the recipe."""
        return bool(self.wanted or self.excluded or self.wanted_edits)

    @property
    def is_worth_rebuilding(self) -> bool:
        """Whether the recipe has a change, from now or from before, that mends a failure of the report."""
        return self.has_changes or bool(self.since_build.tests)

    @property
    def is_complete(self) -> bool:
        """Whether the wanted patches cover every cause."""
        return not self.leftovers and len(self.wanted + self.wanted_edits) == len(self.proposals) + len(self.edits)

    def to_json(self, *, applied: bool) -> dict[str, Any]:
        return {
            "recipe": self.name,
            "path": self.recipe and str(self.recipe),
            "proposals": [one.to_json() | {"applied": applied and one.is_wanted} for one in self.proposals],
            "edits": [one.to_json() | {"applied": applied and one.is_wanted} for one in self.edits],
            "unmatched": [leftover.to_json() for leftover in self.leftovers],
            "notes": self.notes,
            "excluded_tests": list(self.excluded),
            "mended_earlier": list(self.since_build.mended),
            "patched_earlier": list(self.since_build.patched),
            "outlook": self.outlook and self.outlook.to_json(),
        }


class MendPlanner(NamedTuple):
    """Makes the plans for a report."""

    session: EditSession
    """Collects the changes that the wanted proposals make. The caller decides whether they are written."""
    options: MendOptions
    recipes: Sequence[Path]
    """Where the report's recipes are on this machine."""
    source: Path | None
    masker: Masker
    progress: Progress

    def plans(self, folder: Path, report: Report) -> list[MendPlan]:
        """A plan for each build that has a cause."""
        triaged = [
            (build, masked_triage(triage_build(folder, build), self.masker))
            for build in report.builds
            if build.was_attempted
        ]
        failed = [(build, found) for build, found in triaged if found.causes]
        self.options.require_failed([test for _, found in failed for test in found.failed_tests])
        dead = [suite for _, found in failed for suite in _excludable(found)]
        for name in self.options.excludes:
            if _suite(name) not in dead:
                hint = (
                    did_you_mean(name, dead) or "name a test file that has failed, as in test_jit or dynamo/test_misc"
                )
                raise EbmendError(f"the test file {name} did not fail in this report", hint)
        return [self._plan(report, build, found, is_only=len(failed) == 1) for build, found in failed]

    def locate(self, report: Report, build: BuildRecord, *, is_only: bool) -> Path:
        """Find the recipe of a build on this machine. `is_only` if no other build of the report has failed."""
        named = [path for path in self.recipes if path.name == build.recipe]
        if named or (is_only and len(self.recipes) == 1):
            return (named or self.recipes)[0]
        path = Path(build.path)
        for pull in report.pull_requests:
            if pull.folder and path.is_relative_to(pull.folder):
                raise EbmendError(
                    f"{path.name} was built from pull request {pull.number}, in a cache where changes would be lost",
                    "check out that pull request, and name the recipe there with --recipe",
                )
        if path.suffix == ".eb" and path.is_file():
            return path
        try:
            return find_recipes([path.name], self.session.eb_info.site, to_edit=True)[0]
        except EbmendError as error:
            raise EbmendError(f"the report's recipe {path} is not on this machine", "name it with --recipe") from error

    def _plan(self, report: Report, build: BuildRecord, found: Triage, *, is_only: bool) -> MendPlan:
        excludes = [suite for suite in dict.fromkeys(map(_suite, self.options.excludes)) if suite in _excludable(found)]
        if not could_be_mended(found) and not excludes:
            failures = failures_in(found.causes) if build.status == "failed" and build.failed_step != "test" else []
            if any(map(may_have_edit, failures)):
                return self._plan_edits(report, build, found, failures, is_only=is_only)
            leftovers = [_with_advice(found, without_rule(cause)) for cause in found.causes]
            located, outlook = None, None
            if dead_suites(found):
                with contextlib.suppress(EbmendError):  # the causes are of use without the recipe
                    recipe = self.session.read(located := self.locate(report, build, is_only=is_only))
                    outlook = outlook_for(recipe, build, found, found.failed_tests, None, will_rebuild=False)
            return MendPlan(build.recipe, located, found, [], leftovers, [], outlook=outlook)
        session, path = self.session, self.locate(report, build, is_only=is_only)
        finder = FileFinder(session.read(path), session.eb_info.site, session.settings)
        notes = _changed_since(path, build)
        for suite in excludes:
            exclude(session, session.read(path), suite, self.options.metadata.reason or _reason(found, suite))
        rest = _without_suites(found, excludes)
        with self._prover(build, notes) as prover:
            since = look_back(finder, build, rest, self.options, prover)
            rest = without_tests(rest, since.tests)
            if prover and since.has_lost_patches:
                notes.append("the kept build has patches that were changed or dropped since, so a proof may not hold")
            proposed, leftovers = self._propose(finder, rest, prover, notes)
            proposals = []
            for proposal in proposed:
                patch = named_freely(proposal.patch, finder, session.changes)
                proposals.append(proposal._replace(patch=patch))
                if proposal.is_wanted:
                    notes += session.add(path, patch.name, patch.data, PatchPosition(level=patch.level))
            mended = {test for proposal in proposals if proposal.is_wanted for test in proposal.tests} | since.tests
            # What is left must fail a rebuild only if it failed this build, and fails with all of today's patches.
            is_telling = build.status == "failed" and since.is_known and (not prover or prover.has_all_patches)
            will_rebuild = self.options.will_rebuild and is_telling and bool(mended or excludes)
            left = [test for test in found.failed_tests if test not in mended]
            outlook = outlook_for(session.read(path), build, found, left, prover, will_rebuild=will_rebuild)
        self.progress.status(None)
        leftovers = [_with_advice(rest, leftover) for leftover in leftovers]
        return MendPlan(path.name, path, found, proposals, leftovers, notes, excludes, outlook, since_build=since)

    def _plan_edits(
        self, report: Report, build: BuildRecord, found: Triage, failures: Sequence[Failure], *, is_only: bool
    ) -> MendPlan:
        session = self.session
        try:
            path = self.locate(report, build, is_only=is_only)
            if any(map(path.is_relative_to, session.eb_info.site.installed_recipes)) and path not in self.recipes:
                raise EbmendError(f"{path.name} is part of EasyBuild's installation", "name your copy with --recipe")
        except EbmendError as error:
            leftovers = [UnmendedCause(cause, (), f"{error.message}; {error.hint}") for cause in found.causes]
            return MendPlan(build.recipe, None, found, [], leftovers, [])
        own = session._replace(changes=session.changes.fork())
        proposer = EditProposer(own, path, self.options, self.source, report.host.cpus, self.progress)
        proposer.run(failures)
        self.progress.status(None)
        session.changes.take(own.changes)
        notes = [] if self.options.tried else _changed_since(path, build)
        plan = MendPlan(path.name, path, found, [], proposer.leftovers, notes, edits=proposer.edits)
        return plan._replace(edited=own.changes.files, failed_step=build.failed_step)

    def _propose(
        self, finder: FileFinder, found: Triage, prover: Prover | None, notes: list[str]
    ) -> tuple[list[Proposal], list[UnmendedCause]]:
        if not could_be_mended(found):
            return [], [*map(without_rule, found.causes)]
        author = git_author(finder.recipe.path.absolute().parent)
        options = self.options._replace(metadata=replace(self.options.metadata, author=author))
        with open_recipe(finder, self.session.settings, self.source, self.progress) as sources:
            proposer = PatchProposer(found, sources, options, self.progress, prover)
            proposer.run()
            notes += sources.notes
        return proposer.proposals, proposer.leftovers

    @contextlib.contextmanager
    def _prover(self, build: BuildRecord, notes: list[str]) -> Iterator[Prover | None]:
        """None if the patches cannot be tried. A note then says why, unless the build was never kept."""
        store, prover = KeptStore(self.session.settings.data_dir), None
        with contextlib.ExitStack() as stack:
            if self.options.prove and build.kept_build:
                try:
                    kept = store.of_build(build)
                    stack.enter_context(interrupts.as_keyboard_interrupt())
                    stack.enter_context(store.using(kept, self.progress))
                    store.require_writable(kept)
                    prover = Prover(KeptTests(kept, self.progress), store.folder(kept.id))
                except EbmendError as error:
                    notes.append(f"the patches were not tried, since {error.message}")
            yield prover


def _changed_since(path: Path, build: BuildRecord) -> list[str]:
    is_same = build.sha256 in (None, fs.digest(path, "sha256"))
    return [] if is_same else [f"{path.name} has changed since it was built, so some of this may be mended already"]


def _suite(name: str) -> str:
    return name.removeprefix("test/").removesuffix(".py")


def _suite_of(test: str) -> str:
    return _suite(TestId(test).file)


def _excludable(found: Triage) -> list[str]:
    return [*found.dead_suites, *filter(None, map(_suite_of, found.failed_tests))]


def _causes_of(found: Triage, suite: str) -> list[Cause]:
    """A dead suite has no test by which its cause could be found, but the command that runs it again names it."""
    return [
        cause
        for cause in found.causes
        if cause.rerun == suite_command(suite) or any(_suite_of(test) == suite for test in cause.tests)
    ]


def _reason(found: Triage, suite: str) -> str:
    headlines = (cause.headline.removeprefix(f"{suite} ") for cause in _causes_of(found, suite))
    return next((headline[:1].upper() + headline[1:] for headline in headlines), "It does not run to its end")


def _without_suites(found: Triage, suites: Sequence[str]) -> Triage:
    """With only the causes that are left once these test files are excluded."""
    gone = [cause for suite in suites for cause in _causes_of(found, suite)]
    causes = (c._replace(tests=tuple(test for test in c.tests if _suite_of(test) not in suites)) for c in found.causes)
    return found._replace(
        causes=tuple(new for old, new in zip(found.causes, causes, strict=True) if new.tests or old not in gone)
    )


def _with_advice(found: Triage, leftover: UnmendedCause) -> UnmendedCause:
    suite = next((suite for suite in dead_suites(found) if leftover.cause.rerun == suite_command(suite)), None)
    return (
        leftover._replace(reason=f"{leftover.reason}; --exclude {suite} adds the file to excluded_tests")
        if suite
        else leftover
    )


def compare_rebuild(plans: Sequence[MendPlan], rebuilt: SavedReport) -> dict[str, Comparison]:
    """For each recipe in the report of a rebuild, its tests against those of the build that was mended."""
    report, folder = rebuilt
    before = {plan.name: plan.found.results for plan in plans}
    return {
        build.recipe: compare(triage_build(folder, build).results, before[build.recipe])
        for build in report.builds
        if build.recipe in before
    }
