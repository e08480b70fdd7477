"""Give a recipe what its build lacks: a dependency, an extension, or its extensions in another order."""

import functools
from collections.abc import Iterator
from pathlib import Path

from ebmend.collection.artifacts import LANGUAGES, Artifact, package_key
from ebmend.collection.provider import Provider
from ebmend.collection.provider_search import ProviderSearch
from ebmend.collection.robot import Collection
from ebmend.mend.edits.model import Failure, NoEditError, RecipeEdit
from ebmend.mend.edits.requirements import meet_requirements
from ebmend.progress import Progress
from ebmend.recipe.editor import RecipeEditor
from ebmend.recipe.extension_list import copy_extension, is_portable, move_extension
from ebmend.recipe.model import Part, Recipe
from ebmend.recipe.read import read_recipe
from ebmend.recipe.spans import ListItem
from ebmend.requirements.model import BUNDLE_FOR
from ebmend.series.membership import EditSession
from ebmend.triage.remedies import list_for
from ebmend.wording import some_of


class MissingArtifacts:
    """Finds edits that give one recipe a missing artifact.

    The log only names the artifact; what is added comes from the collection or the sources.
    """

    def __init__(
        self, session: EditSession, path: Path, collection: Collection, search: ProviderSearch, progress: Progress
    ) -> None:
        self._session, self._path, self._collection = session, path, collection
        self._search, self._progress = search, progress

    def edits(self, failure: Failure, artifact: Artifact) -> Iterator[RecipeEdit]:
        """Yield the edits that may provide the artifact, the best first.

        After the last, raise `NoEditError` to say why there is no other.
        """
        recipe, cause = self._session.read(self._path), failure.cause
        indexed = self._collection.entry_for(recipe)
        edit = functools.partial(RecipeEdit, causes=(cause,), symptoms=frozenset([str(artifact)]))
        extensions = [part for part in recipe.parts if part.kind == "extension"]
        takes_extensions = bool(extensions) and LANGUAGES.get(artifact.kind) == indexed.language
        failed = next((part for part in extensions if part.name == cause.part), None)
        if takes_extensions and (own := next((part for part in extensions if _is_for(part, artifact)), None)):
            if failed and extensions.index(own) > extensions.index(failed):
                move = functools.partial(_move_extension, self._path, str(own.name), str(failed.name))
                yield edit(
                    "add-extension", f"move {own.name} before {failed.name}", f"{failed.name} needs it", make=move
                )
            raise NoEditError(f"the recipe has the extension {own.name} already")

        found = self._search.providers_for(indexed, artifact)
        providers = [provider for provider in found if not provider.is_incidental]
        if len(providers) > 1 and not any(provider.listed_in for provider in providers):
            raise NoEditError(f"{some_of([one.entry for one in providers])} each provide {artifact}; add the right one")
        for provider in sorted(providers, key=lambda one: not one.listed_in)[:1]:
            parameter = list_for(artifact, provider, cause.step)
            if provider.listed_in and (provider.listed_in, cause.step) != ("builddependencies", "sanitycheck"):
                raise NoEditError(f"{provider.software} provides {artifact}, and the recipe loads it already")
            if self._would_be_cycle(provider, recipe):
                raise NoEditError(f"{provider.software} provides {artifact}, but needs {recipe.name} itself")
            add = functools.partial(_add_dependency, self._path, parameter, provider, f"for {artifact}")
            reason = f"it provides {artifact}, which is known from {provider.evidence}"
            yield edit("add-dependency", f"add {provider.entry} to {parameter}", reason, make=add)

        if takes_extensions:
            for donor, part in self._donors(found, artifact):
                copy = functools.partial(_copy_extension, self._path, part, cause.part)
                reason = f"{cause.part or recipe.name} needs it, and {donor} has it in this version"
                yield edit("add-extension", f"add the extension {part.name} {part.version}", reason, make=copy)
        if artifact.kind == "python" and (takes_extensions or recipe.main.easyblock.name in BUNDLE_FOR):
            declared = functools.partial(meet_requirements, self._path, f"require {artifact}", self._progress)
            reason = f"the sources require {artifact}"
            yield edit("add-extension", "add what the sources require", reason, make=declared)
        if not providers:
            raise NoEditError(f"no recipe for {recipe.toolchain} is known to provide {artifact}")

    def _would_be_cycle(self, provider: Provider, recipe: Recipe) -> bool:
        theirs = self._collection.at(provider.path or "")
        needed = self._collection.closure([theirs] if theirs else [])
        return any((other.name, other.toolchain) == (recipe.name, recipe.toolchain) for other in needed)

    def _donors(self, providers: list[Provider], artifact: Artifact) -> Iterator[tuple[str, Part]]:
        """The first other recipe whose entry for the extension can stand in this one as it is."""
        for path in (Path(provider.path) for provider in providers if provider.is_incidental and provider.path):
            for part in read_recipe(path, self._session.eb_info.vocabulary).parts:
                if part.kind == "extension" and _is_for(part, artifact) and is_portable(part):
                    yield path.name, part
                    return


def _is_for(part: Part, artifact: Artifact) -> bool:
    key = package_key if artifact.kind == "python" else str
    return key(artifact.name) in (key(part.name or ""), key(part.text("modulename")))


def _add_dependency(path: Path, parameter: str, provider: Provider, comment: str, session: EditSession) -> None:
    recipe = session.read(path)
    editor = RecipeEditor(recipe, session.eb_info.vocabulary)
    session.save(
        recipe, editor.add_or_move_dependency(parameter, provider.software, ListItem([provider.entry], comment))
    )


def _extension(recipe: Recipe, name: str | None) -> Part | None:
    return next((part for part in recipe.parts if part.kind == "extension" and part.name == name), None)


def _move_extension(path: Path, name: str, before: str, session: EditSession) -> None:
    recipe = session.read(path)
    moved, user = _extension(recipe, name), _extension(recipe, before)
    assert moved and user
    session.save(recipe, move_extension(recipe, moved, user, session.eb_info.vocabulary))


def _copy_extension(path: Path, part: Part, before: str | None, session: EditSession) -> None:
    recipe = session.read(path)
    user = _extension(recipe, before)
    comment = f"{user.name if user else recipe.name} needs it"
    session.save(recipe, copy_extension(recipe, part, user, session.eb_info.vocabulary, comment))
