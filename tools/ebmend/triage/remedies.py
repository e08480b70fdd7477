"""Give causes the remedies of their diagnoses. For what is missing, name a provider and its list."""

from collections.abc import Callable, Sequence
from functools import cached_property

from ebmend.collection.artifacts import KINDS, LANGUAGES, Artifact, ProviderTable
from ebmend.collection.provider import Provider, table_providers
from ebmend.report.model import Cause
from ebmend.triage.grouping import shortened
from ebmend.triage.knowledge import Knowledge
from ebmend.wording import some_of

_MOST_CAUSES = 100

FindProviders = Callable[[Artifact], Sequence[Provider]]


def list_for(artifact: Artifact, provider: Provider | None, step: str | None) -> str:
    """The parameter in which a provider belongs. The sanity check runs without the build dependencies."""
    is_for_build = artifact.kind == "program" or bool(provider and provider.is_for_build)
    return "builddependencies" if is_for_build and step != "sanitycheck" else "dependencies"


def _how_to_add(artifact: Artifact, providers: Sequence[Provider], step: str | None) -> str:
    if listed := next((provider for provider in providers if provider.listed_in), None):
        if listed.listed_in == "builddependencies" and step == "sanitycheck":
            return f"Put {listed.software} in `dependencies`: it provides {artifact}, which is needed at run time."
        return f"{listed.software} provides {artifact} and is loaded already, so check how the build looks for it."
    parameter = list_for(artifact, providers[0], step)
    if len(providers) == 1:
        return f"Add {providers[0].entry} to `{parameter}`: it provides {artifact}."
    return f"Add one of {some_of([one.entry for one in providers])} to `{parameter}`: each provides {artifact}."


def _without_provider(artifacts: Sequence[Artifact], step: str | None) -> str:
    first, parameter = artifacts[0], list_for(artifacts[0], None, step)
    named = (
        f"the {KINDS.get(first.kind, 'name')}s {some_of([one.name for one in artifacts])}" if artifacts[1:] else first
    )
    if first.kind in LANGUAGES:
        return f"Add {named} to `exts_list`, before what needs it, or a recipe that has it to `{parameter}`."
    return f"If other software provides {named}, add that to `{parameter}`."


class Remedies:
    """Gives causes their remedies. Without `find_providers`, only the table says who provides what."""

    def __init__(self, knowledge: Knowledge, find_providers: FindProviders | None = None) -> None:
        self._knowledge = knowledge
        self._find_providers = find_providers or (lambda artifact: table_providers(artifact, self._table))

    @cached_property
    def _table(self) -> ProviderTable:
        return ProviderTable()

    def need_providers(self, causes: Sequence[Cause]) -> bool:
        """Whether any of the causes is that something is missing."""
        return any(found and found.missing for found in map(self._knowledge.diagnose, causes[:_MOST_CAUSES]))

    def given_to(self, causes: Sequence[Cause]) -> tuple[Cause, ...]:
        """The causes with their remedies. Giving them again, with more providers, replaces the first ones."""
        return (*map(self._with_remedy, causes[:_MOST_CAUSES]), *causes[_MOST_CAUSES:])

    def _with_remedy(self, cause: Cause) -> Cause:
        if not (diagnosis := self._knowledge.diagnose(cause)):
            return cause
        found = {one: [p for p in self._find_providers(one) if not p.is_incidental] for one in diagnosis.missing}
        sentences = [_how_to_add(artifact, providers, cause.step) for artifact, providers in found.items() if providers]
        if unknown := [artifact for artifact, providers in found.items() if not providers]:
            sentences.append(_without_provider(unknown, cause.step))
        elif cause.step == "extensions" and any(artifact.kind in LANGUAGES for artifact in found):
            sentences.append("A bundle can also have a package in its own `exts_list`, before what needs it.")
        detail = " ".join(diagnosis.detail.split())
        headline = cause.headline if detail[:40] in cause.headline else shortened(f"{cause.headline} ({detail})")
        return cause._replace(headline=headline, remedy=" ".join([*sentences, diagnosis.remedy]).strip() or None)
