"""Give a recipe what it lacks: a dependency that has the package, an extension from pip's index, or a patch."""

import contextlib
import functools
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import NamedTuple

from ebmend.collection.artifacts import package_key
from ebmend.collection.entry import IndexedRecipe
from ebmend.collection.robot import Collection
from ebmend.config import Settings
from ebmend.eb.info import RecipeVocabulary
from ebmend.errors import EbmendError, RecipeError
from ebmend.progress import Progress
from ebmend.recipe.dependency_editor import DependencyEditor
from ebmend.recipe.editor import CannotEditError, RecipeEditor
from ebmend.recipe.extension_list import move_extension
from ebmend.recipe.model import Recipe
from ebmend.recipe.read import reread
from ebmend.recipe.search import FileFinder
from ebmend.recipe.spans import ListItem
from ebmend.requirements.backend_patches import backend_patch
from ebmend.requirements.crates import crate_notes, require_unpatched_crates, with_cargo_easyblock, with_locked_crates
from ebmend.requirements.fitting import ReleaseChooser
from ebmend.requirements.model import LICENSE_FORM, Need, UnmetNeed
from ebmend.requirements.provided import ProvidedPackages
from ebmend.requirements.r_extensions import with_r_extension
from ebmend.requirements.release_edits import DraftedRelease, with_extension, with_its_crates
from ebmend.requirements.releases import IndexRelease, ReleaseIndex
from ebmend.requirements.replacing import replaced, replaced_together, replacements
from ebmend.requirements.unmet import RequirementChecker
from ebmend.series.changes import PendingChanges
from ebmend.series.membership import EditSession, PatchPosition
from ebmend.series.patch_store import PatchStore, numbered
from ebmend.series.scope import CheckScope
from ebmend.sources.obtain import Fetcher
from ebmend.wording import counted

_MOST_ADDED = 100


class RequirementFixes(NamedTuple):
    """The edits that meet a recipe's requirements, and why some could not be made."""

    changes: PendingChanges
    added: list[str]
    """A sentence for each package."""
    refused: list[EbmendError]
    by_need: dict[tuple[Path, str], EbmendError]
    """Those of `refused` that are about one need, as `Refusals`."""


class _Fixed(NamedTuple):
    recipe: Recipe
    what: str
    remark: str = ""


class RequirementFixer:
    """Collects its edits in the session. `is_ignored` says whether a recipe's text turns the finding off on a line.

    With `as_of`, it takes no release that was published after that day.
    """

    def __init__(
        self,
        session: EditSession,
        scope: CheckScope,
        is_ignored: Callable[[str, int], bool],
        progress: Progress,
        as_of: date | None = None,
    ) -> None:
        self._chooser = ReleaseChooser(ReleaseIndex(session.settings, as_of), adds_crates=True)
        self._session, self._scope, self._is_ignored, self._progress = session, scope, is_ignored, progress
        self.fixes = RequirementFixes(session.changes, [], [], {})
        self._unfit: set[str] = set()
        """The keys of the backends among the recipe's extensions for which no newer release fits."""

    def _checker(self, path: Path, collection: Collection, settings: Settings) -> RequirementChecker:
        finder = FileFinder(self._session.read(path), self._session.eb_info.site, settings)
        return RequirementChecker(Fetcher(finder, settings, self._progress), collection, self._scope.source)

    def fix(self, path: Path) -> None:
        """Add packages and look again, since an extension has requirements of its own."""
        session, tried, self._unfit = self._session, set[tuple[str, str]](), set()
        # A recipe that cannot be read is a finding of the check that follows.
        with (
            contextlib.suppress(RecipeError),
            Collection.around([path], session.eb_info, session.settings) as collection,
            contextlib.ExitStack() as stack,
        ):
            # The recipes that were fixed before this one may be its dependencies.
            edited = [other for other in session.changes.paths if other.suffix == ".eb"]
            collection.prefer(collection.entry_for(session.read(other)) for other in edited)
            settings = session.settings
            self._checker(path, collection, settings).download_sources()
            moves = 0  # those that were made, which may be needed again when the user has been moved too
            while len(tried) + moves < _MOST_ADDED:
                checker = self._checker(path, collection, settings)
                found, text = (*checker.compare().unmet, *checker.lacking_crates()), checker.recipe.document.text.text
                wanted = [unmet for unmet in found if not self._is_ignored(text, checker.line_of(unmet))]
                attempt = functools.partial(self._attempt, checker)
                if early := next((one for one in wanted if checker.misplaced(one) and attempt(one) not in tried), None):
                    if self._move_up(checker, early):
                        moves += 1
                    else:
                        tried.add(attempt(early))
                    continue
                lacking = [one for one in wanted if _can_add(checker, one) and attempt(one) not in tried]
                if not lacking:
                    # The crates come last, since they are those of all the extensions.
                    if for_crates := next((one for one in wanted if one.need.kind == "crates"), None):
                        self._list_crates(checker, for_crates)
                    return
                # Patches wait for the packages, which may bring a newer backend or replace the patched release.
                to_patch = [one for one in lacking if self._needs_patch(checker, one)]
                patched = {(checker.name_of(one.part), one.need.form) for one in to_patch}
                lacking = [one for one in lacking if (checker.name_of(one.part), one.need.form) not in patched]
                if not lacking:
                    if self._patch(checker, to_patch[0]):
                        settings = stack.enter_context(session.with_pending_patches())
                    tried.add(attempt(to_patch[0]))
                    continue
                # What is needed to run comes first, as it may bring along what the build needs.
                lacking.sort(key=lambda unmet: unmet.need.parameter != "dependencies")
                recipe = checker.recipe
                for unmet in _independent(checker, lacking)[: _MOST_ADDED - len(tried)]:
                    part, need = unmet[:2]
                    tried.add(attempt(unmet))
                    try:
                        if fixed := self._meet(checker, unmet, recipe):
                            recipe, reason = fixed.recipe, f"as {checker.name_of(part)} needs {need}"
                            self.fixes.added.append(f"{path}: {fixed.what}, {reason}{fixed.remark}")
                    except EbmendError as error:
                        self._refuse(checker, unmet, error)
                if recipe is not checker.recipe:
                    session.save(checker.recipe, recipe.document.text.text)
            message = f"{path}: stopped after {_MOST_ADDED} requirements"
            self.fixes.refused.append(EbmendError(message, "run it again for the rest"))

    def _refuse(self, checker: RequirementChecker, unmet: UnmetNeed, error: EbmendError) -> None:
        self.fixes.refused.append(error)
        self.fixes.by_need[checker.recipe.path, unmet.need.key] = error

    def _needs_patch(self, checker: RequirementChecker, unmet: UnmetNeed) -> bool:
        return checker.needs_patch(unmet) or bool(unmet.need.form and unmet.need.key in self._unfit)

    def _attempt(self, checker: RequirementChecker, unmet: UnmetNeed) -> tuple[str, str]:
        """What is tried only once: a package for the whole recipe, or a patch or a move for one part."""
        need = unmet.need
        if unmet.fault == "order":
            return need.key, f"above {checker.name_of(unmet.part)}"
        if self._needs_patch(checker, unmet):
            return checker.name_of(unmet.part), "license patch" if need.form == LICENSE_FORM else "classifier patch"
        return need.key, need.kind + (need.limits if need.kind in ("backend", "rust") else "")

    def _move_up(self, checker: RequirementChecker, unmet: UnmetNeed) -> bool:
        """Put the extension above the one that needs it, and return whether that was possible."""
        recipe, late = checker.recipe, checker.misplaced(unmet)
        assert late
        try:
            if checker.needs_of(late) is None:
                why = "what it needs itself is not known without its source"
                raise EbmendError(f"cannot move {late.name}: {why}", f"move it above {unmet.part.name} by hand")
            self._session.save(recipe, move_extension(recipe, late, unmet.part, self._session.eb_info.vocabulary))
        except EbmendError as error:
            self._refuse(checker, unmet, error)
            return False
        self.fixes.added.append(f"{recipe.path}: moved {late.name} above {unmet.part.name}, which needs it")
        return True

    def _list_crates(self, checker: RequirementChecker, unmet: UnmetNeed) -> None:
        old, vocabulary = checker.recipe, self._session.eb_info.vocabulary
        first = next(number for number, part in enumerate(old.parts) if part.has_own_sources)
        try:
            require_unpatched_crates(checker.fetcher)
            draft = with_cargo_easyblock(old, vocabulary)
            at_hand = {first: checker.source} if checker.source else {}
            text = with_locked_crates(draft, checker.for_draft(draft).fetcher, vocabulary, at_hand)
            new = reread(draft, text, vocabulary)
            if left := checker.for_draft(new).lacking_crates():
                raise EbmendError(f"the topmost Cargo.lock of {checker.name_of(left[0].part)} lacks {left[0].found}")
        except EbmendError as error:
            hint = error.hint or "list them in `crates` by hand"
            self._refuse(checker, unmet, EbmendError(f"{old.path}: cannot list the crates: {error.message}", hint))
            return
        self._session.save(old, text)
        what = f"listed {counted(len(new.main.listed('crates')), 'crate')}"
        if draft is not old:
            what += f" and took the easyblock {draft.main.easyblock.name}"
        reason = f"as {checker.name_of(unmet.part)} is built from Rust"
        self.fixes.added.append("; ".join([f"{old.path}: {what}, {reason}", *crate_notes(new)]))

    def _patch(self, checker: RequirementChecker, unmet: UnmetNeed) -> bool:
        """Add a patch that takes the need away, and return whether that was possible."""
        part, path, session = unmet.part, checker.recipe.path, self._session
        try:
            patch, fork = backend_patch(checker, unmet), session.changes.fork()
            store = PatchStore(FileFinder(checker.recipe, session.eb_info.site, session.settings), fork, part)
            name = next(name for name in numbered(patch.stem) if store.is_free(name, patch.data))
            warnings = session._replace(changes=fork).add(path, name, patch.data, PatchPosition(part.name))
        except EbmendError as error:
            self._refuse(checker, unmet, error)
            return False
        session.changes.take(fork)
        reason = f"as {unmet.need.origin} needs {unmet.need}, and the recipe has {unmet.found}"
        self.fixes.added.append("; ".join([f"{path}: added the patch {name}, {reason}", *warnings]))
        return True

    def _meet(self, checker: RequirementChecker, unmet: UnmetNeed, recipe: Recipe) -> _Fixed | None:
        """`recipe` is that of `checker`, with the dependencies that were added since."""
        need, outdated = unmet.need, checker.replaceable(unmet)
        if provider := _dependency_for(checker, unmet):
            return _add_provider(recipe, need, provider, self._session.eb_info.vocabulary)
        if unmet.wants_bundle:
            if isinstance(bundle := checker.as_bundle, EbmendError):
                message = f"{recipe.path}: cannot make it a bundle, to add {need.name}: {bundle.message}"
                raise EbmendError(message, "make it a bundle by hand")
            fixed = self._meet(checker.for_draft(bundle), unmet._replace(part=bundle.parts[1]), bundle)
            return fixed and fixed._replace(what=f"took the easyblock {bundle.main.easyblock.name} and {fixed.what}")
        if not (outdated or unmet.can_be_extension) or (not outdated and checker.has_part(need.key)):
            return None
        if need.kind == "r":
            copied = with_r_extension(checker, unmet)
            return _Fixed(copied.recipe, f"added the extension {need.name} {copied.version} from {copied.origin}")
        needs, index = checker.limits_on(need.key), self._chooser.index
        try:
            files = index.allowed(need.name, needs, checker.python, recipe)
            if outdated:
                files = replacements(index, checker, outdated, needs)
        except EbmendError as error:
            raise EbmendError(f"cannot add {need.name}: {error.message}", error.hint) from error
        if outdated and not files and (steps := replaced_together(index, checker, unmet)):
            taken = (f"{old.name} from {old.version} to {new.release.version}" for old, new in steps)
            return _Fixed(steps[-1][1].recipe, f"took {' and '.join(taken)}")
        if not files:
            limits, when = " and ".join(dict.fromkeys(map(str, needs))), f" up to {index.as_of}" * bool(index.as_of)
            why = f"it has no release{when} for Python {checker.python} that fits"
            raise EbmendError(f"cannot add {limits} from pip's index: {why}", "add the extension by hand")

        def draft(release: IndexRelease) -> DraftedRelease:
            if outdated:
                return replaced(checker, outdated, release)
            return with_its_crates(checker, with_extension(checker, unmet.part, release))

        choice = self._chooser.choose(checker, files, draft)
        if need.form and not choice.fitting:
            self._unfit.add(need.key)
            return None
        release, drafted, _ = chosen = choice.fitting or choice.patchable or choice.newest
        remark = f"; {choice.obstacle}" if chosen is not choice.newest else ""
        if not (choice.fitting or choice.patchable):
            remark = f"; no release fits: {choice.obstacle}"
        remark += "".join(f"; {note}" for note in crate_notes(drafted) if note not in crate_notes(recipe))
        if outdated:
            return _Fixed(drafted, f"took {outdated.name} from {outdated.version} to {release.version}", remark)
        return _Fixed(drafted, f"added the extension {release.name} {release.version}", remark)


def _can_add(checker: RequirementChecker, unmet: UnmetNeed) -> bool:
    if unmet.fault == "version":
        can_be_added = unmet.need.kind in ("backend", "rust", "r")
        return can_be_added or bool(checker.replaceable(unmet) or checker.other_version_for(unmet))
    return unmet.fault not in ("broken", "order") and unmet.need.kind != "crates"


def _dependency_for(checker: RequirementChecker, unmet: UnmetNeed) -> IndexedRecipe | None:
    """None where an extension is the way to meet it, even if a recipe has the package."""
    is_superseded = (unmet.need.kind, unmet.fault) == ("r", "version")  # R takes the recipe's own copy first
    return None if is_superseded or checker.replaceable(unmet) else checker.provider_for(unmet)


def _independent(checker: RequirementChecker, lacking: list[UnmetNeed]) -> list[UnmetNeed]:
    """The needs to meet before the next look: the first, and other dependencies that are unrelated to it."""
    chosen, brought, packages = list[UnmetNeed](), dict[str, IndexedRecipe](), set[str]()
    for unmet in lacking:
        provider = _dependency_for(checker, unmet)
        if not provider and not chosen:
            return [unmet]
        loaded = checker.collection.closure([provider], for_build=False) if provider else []
        if (
            loaded
            and package_key(unmet.need.name) not in packages
            and all(brought.get(one.name, one) is one for one in loaded)
        ):
            chosen.append(unmet)
            packages |= ProvidedPackages(one for one in loaded if one.name not in brought).keys
            brought |= {one.name: one for one in loaded}
    return chosen


def _add_provider(recipe: Recipe, need: Need, provider: IndexedRecipe, vocabulary: RecipeVocabulary) -> _Fixed:
    """A dependency that is listed in another version gets this one."""
    fields = provider.name, provider.version, provider.suffix
    entry = repr(fields if provider.suffix else fields[:2])
    for at, listed in enumerate(recipe.dependencies):
        if (listed.name, listed.suffix) == (provider.name, provider.suffix) and listed.version != provider.version:
            changer = DependencyEditor(recipe, vocabulary)
            changer.set_version(at, provider.version)
            for line, by_hand in changer.by_hand:
                raise CannotEditError(f"{recipe.path}:{line}: the version of {listed.name} is computed", by_hand)
            return _Fixed(changer.recipe, f"took {listed.name} from {listed.version} to {provider.version}")
    editor = RecipeEditor(recipe, vocabulary)
    text = editor.add_or_move_dependency(need.parameter, provider.name, ListItem([entry]))
    return _Fixed(editor.reading(text), f"added {entry} to `{need.parameter}`")
