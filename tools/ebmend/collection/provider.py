"""Software that provides an artifact."""

from typing import NamedTuple

from ebmend.collection.artifacts import Artifact, ProviderTable


class Provider(NamedTuple):
    """One answer to the question who provides an artifact."""

    software: str
    evidence: str
    """How that is known, such as `bin/yacc in sanity_check_paths`."""
    is_for_build: bool = False
    """Whether recipes list it among their build dependencies, as a rule."""
    is_incidental: bool = False
    """Whether it brings the artifact along for its own use, so that nobody should depend on it for that."""
    path: str | None = None
    """The recipe to depend on. This and the next three are known only for a given toolchain."""
    version: str = ""
    suffix: str = ""
    is_system: bool = False
    """Whether the entry must name the system toolchain."""
    listed_in: str | None = None
    """The parameter through which the asking recipe loads it already."""

    @property
    def parameter(self) -> str:
        """The list in which recipes have it, as a rule."""
        return "builddependencies" if self.is_for_build else "dependencies"

    @property
    def entry(self) -> str:
        """As a list of dependencies has it. Only the name, if no recipe was chosen."""
        fields = (self.software, self.version, self.suffix)
        if self.is_system:
            return f"{fields!r}"[:-1] + ", SYSTEM)"
        return repr(fields if self.suffix else fields[:2]) if self.path else self.software


def table_providers(artifact: Artifact, table: ProviderTable) -> list[Provider]:
    """The answer that needs no collection."""
    return [Provider(name, "the table of providers", name in table.build_only) for name in table.software_for(artifact)]
