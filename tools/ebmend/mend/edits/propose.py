"""Choose an edit for each cause of a build that failed before its tests."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path

from ebmend.collection.artifacts import Artifact, ProviderTable
from ebmend.collection.provider_search import ProviderSearch
from ebmend.collection.robot import Collection
from ebmend.errors import EbmendError
from ebmend.mend.edits.borrowing import PatchBorrower
from ebmend.mend.edits.flags import flag_edits, parallelism_edits
from ebmend.mend.edits.includes import include_edits
from ebmend.mend.edits.missing import MissingArtifacts
from ebmend.mend.edits.model import Failure, NoEditError, RecipeEdit
from ebmend.mend.edits.requirements import requirement_edits
from ebmend.mend.propose import MendOptions, UnmendedCause, without_rule
from ebmend.progress import Progress
from ebmend.recipe.search import FileFinder
from ebmend.report.model import Cause
from ebmend.series.membership import EditSession, find_part
from ebmend.series.source_tree import SourceTree, open_recipe
from ebmend.triage.knowledge import Knowledge, site_files

_PATCHABLE = ("compile", "link", "configure")
_COMPILING = ("configure", "build", "install", "extensions")


def failures_in(causes: Sequence[Cause]) -> list[Failure]:
    """The causes that failed no test, each with its diagnosis."""
    knowledge = Knowledge(site_files())
    return [Failure(cause, knowledge.diagnose(cause)) for cause in causes if not cause.tests]


def may_have_edit(failure: Failure) -> bool:
    """Whether it is worth looking at the recipe."""
    cause, diagnosis = failure
    is_lacking = bool(diagnosis and (diagnosis.missing or diagnosis.is_unmet_requirement))
    return cause.kind in _PATCHABLE or _is_compiler_killed(cause) or is_lacking


def _is_compiler_killed(cause: Cause) -> bool:
    return cause.kind == "out-of-memory" and cause.step in _COMPILING


class EditProposer:
    """Makes the wanted edits in the session. `cpus` are those of the host that built the recipe."""

    def __init__(
        self, session: EditSession, path: Path, options: MendOptions, source: Path | None, cpus: int, progress: Progress
    ) -> None:
        self._session, self._path, self._options = session, path, options
        self._source, self._cpus, self._progress = source, cpus, progress
        self._stack = contextlib.ExitStack()
        self._opened: dict[str | None, SourceTree] = {}
        self.edits: list[RecipeEdit] = []
        self.leftovers: list[UnmendedCause] = []

    def run(self, failures: Sequence[Failure]) -> None:
        """Choose for each failure the first edit that can be made, and that no earlier round has tried."""
        with self._stack:
            for failure in failures:
                refusals: list[str] = []
                missing = failure.diagnosis.missing if failure.diagnosis else ()
                # The log names only what the next package lacks, where the sources tell of all.
                if failure.diagnosis and failure.diagnosis.is_unmet_requirement and not self._covers(failure.symptoms):
                    from_sources = partial(requirement_edits, self._path, failure, self._progress)
                    self._choose(from_sources, [] if missing else refusals)
                for artifact in missing:
                    if not self._covers({str(artifact)}):
                        self._choose(self._for_artifact(failure, artifact), refusals)
                for candidates in self._for_whole(failure, failures):
                    if not self._covers(failure.symptoms):
                        self._choose(candidates, refusals)
                if not all(self._covers({symptom}) for symptom in failure.symptoms):
                    leftover = without_rule(failure.cause)
                    self.leftovers.append(leftover._replace(reason="; ".join(refusals) or leftover.reason))

    def _covers(self, symptoms: Iterable[str]) -> bool:
        return any(edit.symptoms.intersection(symptoms) for edit in self.edits)

    @cached_property
    def _collection(self) -> Collection:
        session = self._session
        around = Collection.around([self._path], session.eb_info, session.settings, self._progress)
        return self._stack.enter_context(around)

    @cached_property
    def _missing(self) -> MissingArtifacts:
        search = ProviderSearch(self._collection, ProviderTable(), self._session.read(self._path).toolchain)
        return MissingArtifacts(self._session, self._path, self._collection, search, self._progress)

    def _for_artifact(self, failure: Failure, artifact: Artifact) -> Callable[[], Iterator[RecipeEdit]]:
        return lambda: self._missing.edits(failure, artifact)

    def _for_whole(self, failure: Failure, failures: Sequence[Failure]) -> Iterator[Callable[[], Iterator[RecipeEdit]]]:
        """A patch that maintainers have written is better than one made here, and any patch is better than a flag."""
        session, path, (cause, diagnosis) = self._session, self._path, failure
        if cause.kind in _PATCHABLE:
            borrower = PatchBorrower(session, path, self._collection, self._sources_of, self._progress)
            yield lambda: borrower.edits(failure)
        if diagnosis and (include := diagnosis.include):
            alike = [
                other
                for other in failures
                if other.diagnosis and other.diagnosis.include and other.diagnosis.include.header == include.header
                if other.cause.part == cause.part and not self._covers(other.symptoms)
            ]
            yield lambda: include_edits(path, self._sources_of(cause.part), alike)
        if diagnosis and (flag := diagnosis.flag):
            yield lambda: flag_edits(session.read(path), failure, flag)
        if _is_compiler_killed(cause):
            yield lambda: parallelism_edits(session.read(path), failure, self._cpus)

    def _sources_of(self, part: str | None) -> SourceTree:
        """With the patches that this round has added, though these are not on disk yet."""
        if part not in self._opened:
            session, pending = self._session, self._stack.enter_context(self._session.with_pending_patches())
            finder = FileFinder(session.read(self._path), session.eb_info.site, pending)
            own = find_part(finder.recipe, part)
            opening = open_recipe(finder, pending, self._source, self._progress, own)
            self._opened[part] = self._stack.enter_context(opening)
        return self._opened[part]

    def _choose(self, candidates: Callable[[], Iterator[RecipeEdit]], refusals: list[str]) -> None:
        options = self._options
        try:
            for edit in candidates():
                if (self._path.name, edit.action) in options.tried or (
                    options.rules and edit.rule not in options.rules
                ):
                    continue
                if self._make(edit, refusals):
                    return
        except (NoEditError, EbmendError) as error:
            refusals.append(_said(error))

    def _make(self, edit: RecipeEdit, refusals: list[str]) -> bool:
        trial = self._session._replace(changes=self._session.changes.fork())
        try:
            edit.make(trial)
        except (NoEditError, EbmendError) as error:
            refusals.append(_said(error))
            return False
        is_wanted = edit.hides is None or edit.hides in self._options.allowed
        self.edits.append(edit._replace(is_wanted=is_wanted, diff=trial.changes.diff()))
        if is_wanted:
            self._session.changes.take(trial.changes)
            self._opened.clear()  # the next patch goes on top of this one
        return True


def _said(error: Exception) -> str:
    return "; ".join(filter(None, (error.message, error.hint))) if isinstance(error, EbmendError) else str(error)
