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
from ebmend.report.analysis import Entry, masked, was_attempted
from ebmend.report.saved import Report
from ebmend.series.membership import EditSession, PatchPosition
from ebmend.triage.compare import compare
from ebmend.triage.model import Triage
from ebmend.triage.run import triage_build


class MendPlan(NamedTuple):
    """For one recipe."""

    name: str
    recipe: Path | None
    """None if there is nothing that a patch could mend, so that it was not looked for."""
    found: Triage
    proposals: list[Proposal]
    leftovers: list[UnmendedCause]
    notes: list[str]

    @property
    def wanted(self) -> list[Proposal]:
        return [proposal for proposal in self.proposals if proposal.is_wanted]

    @property
    def is_complete(self) -> bool:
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
    membership: EditSession
    """Collects the changes that the wanted proposals make. The caller decides whether they are written."""
    wishes: MendOptions
    recipes: Sequence[Path]
    """Where the report's recipes are on this machine."""
    source: Path | None
    masker: Masker
    progress: Progress

    def plans(self, folder: Path, report: Report) -> list[MendPlan]:
        triaged = [
            (entry, masked(triage_build(folder, entry), self.masker))
            for entry in report["builds"]
            if was_attempted(entry)
        ]
        failed = [(entry, found) for entry, found in triaged if found.causes]
        self.wishes.require_failed([test for _, found in failed for test in found.failed_tests])
        return [self._plan(report, entry, found, is_only=len(failed) == 1) for entry, found in failed]

    def _locate(self, report: Report, entry: Entry, *, is_only: bool) -> Path:
        named = [path for path in self.recipes if path.name == entry["recipe"]]
        if named or (is_only and len(self.recipes) == 1):
            return (named or self.recipes)[0]
        path = Path(entry["path"])
        for pull in report.get("pull_requests", ()):
            if pull.get("folder") and path.is_relative_to(pull["folder"]):
                raise EbmendError(
                    f"{path.name} was built from pull request {pull['number']}, in a cache where changes would be lost",
                    "check out that pull request, and name the recipe there with --recipe",
                )
        if path.suffix == ".eb" and path.is_file():
            return path
        try:
            return find_recipes([path.name], self.membership.eb_info.site, to_edit=True)[0]
        except EbmendError as error:
            raise EbmendError(f"the report's recipe {path} is not on this machine", "name it with --recipe") from error

    def _plan(self, report: Report, entry: Entry, found: Triage, *, is_only: bool) -> MendPlan:
        if not could_be_mended(found):
            return MendPlan(entry["recipe"], None, found, [], [*map(without_rule, found.causes)], [])
        membership, path = self.membership, self._locate(report, entry, is_only=is_only)
        finder = FileFinder(membership.read(path), membership.eb_info.site, membership.settings)
        notes = []
        if entry["sha256"] not in (None, fs.digest(path, "sha256")):
            notes.append(f"{path.name} has changed since it was built, so some of this may be mended already")
        wishes = self.wishes._replace(metadata=replace(self.wishes.metadata, author=git_author(path.absolute().parent)))
        with open_recipe(finder, membership.settings, self.source, self.progress) as sources:
            proposer = PatchProposer(found, sources, wishes, self.progress)
            proposer.run()
            notes += sources.notes
        self.progress.status(None)
        proposals = []
        for proposal in proposer.proposals:
            patch = named_freely(proposal.patch, finder, membership.changes)
            proposals.append(proposal._replace(patch=patch))
            if proposal.is_wanted:
                notes += membership.add(path, patch.name, patch.data, PatchPosition(level=patch.level))
        return MendPlan(path.name, path, found, proposals, proposer.leftovers, notes)


def compared(plans: Sequence[MendPlan], folder: Path, report: Report) -> dict[str, dict[str, Any]]:
    """For each recipe in the report of a rebuild, its tests against those of the build that was mended."""
    before = {plan.name: plan.found.results for plan in plans}
    return {
        entry["recipe"]: compare(triage_build(folder, entry).results, before[entry["recipe"]]).to_json()
        for entry in report["builds"]
        if entry["recipe"] in before
    }
