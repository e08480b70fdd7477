"""Ask the collection who provides something: for `ebmend provides`, and for the remedies of causes."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from ebmend.collection.artifacts import Artifact, ProviderTable
from ebmend.collection.generations import Generations
from ebmend.collection.provider import Provider
from ebmend.collection.provider_search import ProviderSearch
from ebmend.collection.robot import Collection
from ebmend.config import Settings
from ebmend.eb.info import load_eb_info
from ebmend.errors import EbmendError
from ebmend.progress import SILENT, Progress
from ebmend.recipe.model import SYSTEM, Toolchain
from ebmend.recipe.search import recipes_here
from ebmend.report.model import Cause
from ebmend.triage.knowledge import Knowledge
from ebmend.triage.remedies import Remedies


def find(artifact: Artifact, toolchain: str | None, settings: Settings, progress: Progress = SILENT) -> list[Provider]:
    """Find the providers of an artifact.

    `toolchain` is `system`, NAME/VERSION, or a generation, which means its largest toolchain.
    """
    here = [Path(root, "any.eb") for root in recipes_here()]
    with Collection.around(here, load_eb_info(settings), settings, progress) as collection:
        wanted = _toolchain(toolchain, Generations(collection)) if toolchain else None
        return ProviderSearch(collection, ProviderTable(), wanted).providers(artifact)


def _toolchain(name: str, generations: Generations) -> Toolchain:
    if name.lower() == "system":
        return SYSTEM
    toolchains, hierarchy = generations.named(name).toolchains, generations.collection.hierarchy
    return max(toolchains, key=lambda one: (str(one) == name, one.name == "foss", len(hierarchy(one))))


def with_providers(
    causes: Sequence[Cause], knowledge: Knowledge, recipe: Path | None, settings: Settings, progress: Progress = SILENT
) -> tuple[Cause, ...]:
    """The causes, with remedies that name the recipes to add. Without a collection, they stay as they are."""
    remedies = Remedies(knowledge)
    if not remedies.need_providers(causes):
        return tuple(causes)
    with contextlib.suppress(EbmendError):
        near = [recipe] if recipe else [Path(root, "any.eb") for root in recipes_here()]
        with Collection.around(near, load_eb_info(settings), settings, progress) as collection:
            asking = collection.at(recipe) if recipe else None
            search = ProviderSearch(collection, ProviderTable(), asking.toolchain if asking else None)
            anywhere = ProviderSearch(collection, ProviderTable())

            def providers(artifact: Artifact) -> list[Provider]:
                return (search.providers_for(asking, artifact) if asking else []) or anywhere.providers(artifact)

            return Remedies(knowledge, providers).given_to(causes)
    return tuple(causes)
