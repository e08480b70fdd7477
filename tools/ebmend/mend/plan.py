"""What to do about a report: for each recipe whose build failed, the patches to add and the causes that remain."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ebmend import fs
from ebmend.errors import EbmendError
from ebmend.masking import Masker
from ebmend.mend.propose import MendOptions, PatchProposer, Proposal, UnmendedCause, could_be_mended, without_rule
from ebmend.patchgen import git_author, open_recipe
from ebmend.patchgen.recipes import named_freely
from ebmend.progress import Progress
from ebmend.recipe.search import FileFinder, find_recipes
from ebmend.report.files import SavedReport
from ebmend.report.model import BuildRecord, Report
from ebmend.series.membership import EditSession, PatchPosition
from ebmend.triage.build_records import masked_triage
from ebmend.triage.compare import Comparison, compare
from ebmend.triage.model import Triage
from ebmend.triage.run import triage_build


class MendPlan(NamedTuple):
    """The patches for one recipe, and the causes that they leave."""

    name: str
    recipe: Path | None
    """None if there is nothing that a patch could mend, so that it was not looked for."""
    found: Triage
    proposals: list[Proposal]
    leftovers: list[UnmendedCause]
    notes: list[str]

    @property
    def wanted(self) -> list[Proposal]:
        """The proposals that `--apply` adds."""
        return [proposal for proposal in self.proposals if proposal.is_wanted]

    @property
    def is_complete(self) -> bool:
        """Whether the wanted patches cover every cause."""
        return not self.leftovers and all(proposal.is_wanted for proposal in self.proposals)

    def to_json(self, *, applied: bool) -> dict[str, Any]:
        return {
            "recipe": self.name,
            "path": self.recipe and str(self.recipe),
            "proposals": [one.to_json() | {"applied": applied and one.is_wanted} for one in self.proposals],
            "unmatched": [leftover.to_json() for leftover in self.leftovers],
            "notes": self.notes,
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
        return [self._plan(report, build, found, is_only=len(failed) == 1) for build, found in failed]

    def _locate(self, report: Report, build: BuildRecord, *, is_only: bool) -> Path:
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
        if not could_be_mended(found):
            return MendPlan(build.recipe, None, found, [], [*map(without_rule, found.causes)], [])
        session, path = self.session, self._locate(report, build, is_only=is_only)
        finder = FileFinder(session.read(path), session.eb_info.site, session.settings)
        notes = []
        if build.sha256 not in (None, fs.digest(path, "sha256")):
            notes.append(f"{path.name} has changed since it was built, so some of this may be mended already")
        options = self.options._replace(
            metadata=replace(self.options.metadata, author=git_author(path.absolute().parent))
        )
        with open_recipe(finder, session.settings, self.source, self.progress) as sources:
            proposer = PatchProposer(found, sources, options, self.progress)
            proposer.run()
            notes += sources.notes
        self.progress.status(None)
        proposals = []
        for proposal in proposer.proposals:
            patch = named_freely(proposal.patch, finder, session.changes)
            proposals.append(proposal._replace(patch=patch))
            if proposal.is_wanted:
                notes += session.add(path, patch.name, patch.data, PatchPosition(level=patch.level))
        return MendPlan(path.name, path, found, proposals, proposer.leftovers, notes)


def compare_rebuild(plans: Sequence[MendPlan], rebuilt: SavedReport) -> dict[str, Comparison]:
    """For each recipe in the report of a rebuild, its tests against those of the build that was mended."""
    report, folder = rebuilt
    before = {plan.name: plan.found.results for plan in plans}
    return {
        build.recipe: compare(triage_build(folder, build).results, before[build.recipe])
        for build in report.builds
        if build.recipe in before
    }
