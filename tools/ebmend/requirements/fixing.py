"""Give a recipe what it lacks: a dependency that has the package, or else an extension from pip's index."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ebmend.collection.artifacts import package_key
from ebmend.collection.entry import IndexedRecipe
from ebmend.collection.robot import Collection
from ebmend.errors import EbmendError, RecipeError
from ebmend.progress import Progress
from ebmend.recipe.editor import RecipeEditor
from ebmend.recipe.model import Part, Recipe
from ebmend.recipe.part_editor import PartEditor
from ebmend.recipe.release import set_source_checksum, set_source_name, set_version
from ebmend.recipe.search import FileFinder
from ebmend.recipe.spans import ListItem
from ebmend.requirements.model import Need, UnmetNeed
from ebmend.requirements.provided import ProvidedPackages
from ebmend.requirements.releases import IndexRelease, import_name, newest_fitting
from ebmend.requirements.unmet import RequirementChecker, can_be_extension
from ebmend.series.changes import PendingChanges
from ebmend.series.check import CheckScope
from ebmend.series.membership import EditSession
from ebmend.sources.obtain import Fetcher, FetchResult

_MOST_ADDED = 100


class RequirementFixes(NamedTuple):
    changes: PendingChanges
    added: list[str]
    """A sentence for each package."""
    refused: list[EbmendError]


class RequirementFixer:
    """Collects its edits in the session. `is_ignored` says whether a recipe's text turns the finding off on a line."""

    def __init__(
        self, session: EditSession, scope: CheckScope, is_ignored: Callable[[str, int], bool], progress: Progress
    ) -> None:
        self._session, self._scope, self._is_ignored, self._progress = session, scope, is_ignored, progress
        self.fixes = RequirementFixes(session.changes, [], [])

    def _checker(self, path: Path, collection: Collection) -> RequirementChecker:
        settings = self._session.settings
        finder = FileFinder(self._session.read(path), self._session.eb_info.site, settings)
        return RequirementChecker(Fetcher(finder, settings, self._progress), collection, self._scope.source)

    def fix(self, path: Path) -> None:
        """Add packages and look again, since an extension has requirements of its own."""
        session, tried = self._session, set[tuple[str, str]]()
        # A recipe that cannot be read is a finding of the check that follows.
        with (
            contextlib.suppress(RecipeError),
            Collection.around([path], session.eb_info, session.settings) as collection,
        ):
            self._checker(path, collection).download_sources()
            while len(tried) < _MOST_ADDED:
                checker = self._checker(path, collection)
                lacking = [
                    unmet
                    for unmet in checker.compare().unmet
                    if _can_fix(checker, unmet) and (unmet.need.key, unmet.need.kind) not in tried
                    if not self._is_ignored(checker.recipe.document.text.text, checker.line_of(unmet))
                ]
                if not lacking:
                    return
                recipe = checker.recipe
                for unmet in _independent(checker, lacking)[: _MOST_ADDED - len(tried)]:
                    part, need = unmet[:2]
                    tried.add((need.key, need.kind))
                    editor = RecipeEditor(recipe, session.eb_info.vocabulary)
                    try:
                        if fixed := _fix(checker, unmet, lacking, editor):
                            recipe = editor.reading(fixed[0])
                            self.fixes.added.append(f"{path}: {fixed[1]}, as {checker.name_of(part)} needs {need}")
                    except EbmendError as error:
                        self.fixes.refused.append(error)
                if recipe is not checker.recipe:
                    session.save(checker.recipe, recipe.document.text.text)
            message = f"{path}: stopped after {_MOST_ADDED} requirements"
            self.fixes.refused.append(EbmendError(message, "run it again for the rest"))


def _can_fix(checker: RequirementChecker, unmet: UnmetNeed) -> bool:
    if unmet.fault == "version":
        return unmet.need.kind == "backend" or checker.replaceable(unmet) is not None
    return unmet.fault != "order"


def _independent(checker: RequirementChecker, lacking: list[UnmetNeed]) -> list[UnmetNeed]:
    """The needs to meet before the next look: the first, and other dependencies that are unrelated to it."""
    chosen, brought, packages = list[UnmetNeed](), dict[str, IndexedRecipe](), set[str]()
    for unmet in lacking:
        provider = None if checker.replaceable(unmet) else checker.providers.find(unmet.need)
        if not provider and not chosen:
            return [unmet]
        loaded = checker.collection.closure([provider], for_build=False) if provider else []
        if loaded and unmet.need.key not in packages and all(brought.get(one.name, one) is one for one in loaded):
            chosen.append(unmet)
            packages |= ProvidedPackages(one for one in loaded if one.name not in brought).keys
            brought |= {one.name: one for one in loaded}
    return chosen


def _python_of(checker: RequirementChecker) -> str:
    python = checker.at_build_time.of("Python")
    return python[0].version if python else checker.recipe.version


def _downloaded(checker: RequirementChecker, draft: Recipe, part: Part, release: IndexRelease) -> FetchResult:
    """The download goes to where eb will look for it, and the index's own checksum is held against it."""
    settings = checker.fetcher.settings
    fetcher = Fetcher(FileFinder(draft, checker.fetcher.finder.site, settings), settings, checker.fetcher.progress)
    found = fetcher.obtain(part, replace(part.sources[0], checksum=release.sha256)) if part.sources else None
    if not found or not found.path or found.mismatch:
        why = (found and found.failure) or "the file here is not the one that the index lists"
        raise EbmendError(f"cannot add {release.filename}: {why}", found.hint if found else None)
    return found


def _replace(checker: RequirementChecker, part: Part, needs: list[Need]) -> tuple[str, str]:
    """Give an extension the newest release that all of its users allow."""
    vocabulary, old = checker.collection.eb_info.vocabulary, part.sources[0]
    release = newest_fitting(needs, _python_of(checker), checker.fetcher, wheel=old.name.endswith(".whl"))
    editor = PartEditor(checker.recipe, part, vocabulary)

    def edited(text: str) -> PartEditor:
        draft = editor.reading(text)
        return PartEditor(draft, draft.parts[editor.number], vocabulary)

    editor = edited(set_version(editor, release.version))
    if sum(was.version != now.version for was, now in zip(checker.recipe.parts, editor.recipe.parts, strict=True)) > 1:
        message = f"{checker.recipe.path}:{part.line}: {part.name} shares its version with another part"
        raise EbmendError(message, f"see whether {release.version} suits them all")
    if all(not url.endswith(f"/{release.filename}") for url in editor.part.sources[0].urls):
        editor = edited(set_source_name(editor, editor.part.sources[0], release.filename))
    source, sha256 = editor.part.sources[0], _downloaded(checker, editor.recipe, editor.part, release).sha256
    if old.checksum is not None:
        listed = replace(source, checksum=old.checksum)
        editor = edited(set_source_checksum(editor, listed, {source.filename: sha256}, old.name))
    return editor.document.text.text, f"took {part.name} from {part.version} to {release.version}"


def _fix(
    checker: RequirementChecker, unmet: UnmetNeed, lacking: list[UnmetNeed], editor: RecipeEditor
) -> tuple[str, str] | None:
    """Meet one of the lacking needs. Return the new text, and what was done."""
    if outdated := checker.replaceable(unmet):
        return _replace(checker, outdated, [need for need in checker.needs[unmet.need.key] if need.kind != "build"])
    if provider := checker.providers.find(unmet.need):
        parameter, fields = unmet.need.parameter, (provider.name, provider.version, provider.suffix)
        entry = repr(fields if provider.suffix else fields[:2])
        return editor.add_dependency(parameter, ListItem([entry])), f"added {entry} to `{parameter}`"
    if unmet.fault == "version" or not can_be_extension(unmet):
        return None
    needs = [one.need for one in lacking if one.need.key == unmet.need.key]
    release = newest_fitting(needs, _python_of(checker), checker.fetcher)
    index = next(at for at, item in enumerate(checker.recipe.main.listed("exts_list")) if item is unmet.part.written)
    draft = editor.reading(editor.insert(("exts_list",), _extension(release, release.sha256), index))
    part = next(part for part in draft.parts if part.written is draft.main.listed("exts_list")[index])
    found = _downloaded(checker, draft, part, release)
    assert found.path
    item = _extension(release, found.sha256, import_name(found.path, release.name, checker.fetcher))
    return editor.insert(("exts_list",), item, index), f"added the extension {release.name} {release.version}"


def _extension(release: IndexRelease, sha256: str | None, module: str | None = None) -> ListItem:
    options: dict[str, object] = {}
    if module and module != package_key(release.name).replace("-", "_"):
        options["modulename"] = module
    if release.filename != f"{release.name}-{release.version}.tar.gz":
        options["source_tmpl"] = release.filename.replace(f"{release.name}-{release.version}", "%(name)s-%(version)s")
    if sha256:
        options["checksums"] = [sha256]
    lines = "".join(f"    {key!r}: {value!r},\n" for key, value in options.items())
    return ListItem([f"({release.name!r}, {release.version!r}, {{\n{lines}}})"])
