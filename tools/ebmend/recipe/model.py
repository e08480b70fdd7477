"""What a recipe says, with its templates resolved."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ebmend.eb.info import Easyblock
from ebmend.recipe.document import RecipeDocument
from ebmend.recipe.templates import Templates

PATCH_ENDINGS = (".patch", ".patch.bz2", ".patch.gz", ".patch.xz")
_ARCHIVE_ENDINGS = (".tar", ".tgz", ".gz", ".bz2", ".xz", ".zip")
URL_SCHEMES = ("http://", "https://", "ftp://")


@dataclass(frozen=True, slots=True, kw_only=True)
class FileEntry:
    """A file that a recipe asks for."""

    name: str
    line: int
    slot: int
    """Its position among the part's checksums."""
    checksum: Any = None
    """As the recipe gives it; see `ebmend.recipe.checksums`."""
    alt_location: str | None = None
    urls: tuple[str, ...] = ()
    """Where it can be downloaded."""

    @property
    def is_url(self) -> bool:
        return self.name.startswith(URL_SCHEMES)

    @property
    def filename(self) -> str:
        return self.name.rpartition("/")[2]


@dataclass(frozen=True, slots=True, kw_only=True)
class Source(FileEntry):
    """A file that a part is built from."""

    git_config: Mapping[str, Any] | None = None
    extract_cmd: str | None = None
    is_crate: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class PatchEntry(FileEntry):
    """A patch, or a file to copy, as a recipe lists it."""

    level: int | None = None
    sourcepath: str = ""
    copy: str | None = None
    """Where the file is copied to, if it is copied and not applied."""
    opts: str = ""
    parameter: str = "patches"
    """The parameter that lists it."""

    @property
    def is_post_install(self) -> bool:
        return self.parameter == "postinstallpatches"

    @property
    def is_downloaded(self) -> bool:
        """Whether it is plainly meant to come from the network: a URL, or an archive to copy."""
        return self.is_url or bool(self.copy is not None and self.urls and self.name.endswith(_ARCHIVE_ENDINGS))


class Part(NamedTuple):
    """The main software, an extension or a component: sources, and the patches that go on them."""

    kind: Literal["main", "extension", "component"]
    name: str | None
    """None for the main software."""
    version: str
    line: int
    easyblock: Easyblock
    sources: tuple[Source, ...]
    patches: tuple[PatchEntry, ...]
    options: Mapping[str, Any]
    """Its parameters as they are written, with the defaults for extensions or components."""
    written: Any
    """The tuple that lists it in the recipe. None for the main software."""
    templates: Templates

    @property
    def files(self) -> tuple[FileEntry, ...]:
        return (*self.sources, *self.patches)

    @property
    def has_own_sources(self) -> bool:
        """False for a bundle, also if it lists the crates of its extensions."""
        return any(not source.is_crate for source in self.sources)

    def listed(self, option: str) -> list[Any]:
        """The items of an option as they are written. It has none unless it is a list or a tuple."""
        value = self.options.get(option)
        return list(value) if isinstance(value, list | tuple) else []

    def text(self, option: str) -> str:
        """An option with its templates resolved. It is empty unless it is a string."""
        value = self.options.get(option)
        return self.templates.text(value) if isinstance(value, str) else ""


class Toolchain(NamedTuple):
    """The compilers and libraries that a recipe is built with."""

    name: str
    version: str

    def __str__(self) -> str:
        return "system" if self.name == "system" else f"{self.name}/{self.version}"


SYSTEM = Toolchain("system", "system")


class Dependency(NamedTuple):
    """Software that a recipe needs, as the recipe lists it."""

    name: str
    version: str
    suffix: str
    toolchain: Toolchain | None
    """None if it follows the recipe's."""
    parameter: str = "dependencies"
    iteration: int = 0
    """Which of the lists it is in, for build dependencies that differ between iterations."""
    line: int = 1
    span: tuple[int, int, int, int] | None = None
    """The line and column at which its entry starts, and those at which it ends. None if it is computed."""
    follows_version: bool = False
    """Whether its version is written as the recipe's own."""

    @property
    def is_for_build(self) -> bool:
        """Whether only the build needs it, so that the recipe's module does not load it."""
        return self.parameter in ("builddependencies", "multi_deps")

    @property
    def is_system(self) -> bool:
        """Whether it names the system toolchain for itself."""
        return self.toolchain is not None and self.toolchain.name == "system"

    @property
    def is_resolved(self) -> bool:
        """False if it holds a template that only an easyblock can fill in."""
        return "%(" not in self.name + self.version + self.suffix

    def __str__(self) -> str:
        return f"{self.name} {self.version}{self.suffix}"


class Recipe(NamedTuple):
    """An easyconfig, read."""

    document: RecipeDocument
    name: str
    version: str
    version_prefix: str
    version_suffix: str
    toolchain: Toolchain
    dependencies: tuple[Dependency, ...]
    parts: tuple[Part, ...]
    """The main software first."""

    @property
    def path(self) -> Path:
        return self.document.path

    @property
    def main(self) -> Part:
        return self.parts[0]

    @property
    def cuda(self) -> str | None:
        return next((found.version for found in self.dependencies if found.name in ("CUDA", "CUDAcore")), None)

    @property
    def full_version(self) -> str:
        """The version as it stands in the module's name and the file's."""
        return full_version(self.version_prefix + self.version, self.toolchain, self.version_suffix)

    def patches(self) -> Iterator[tuple[Part, PatchEntry]]:
        """The patches of all parts, in order."""
        return ((part, entry) for part in self.parts for entry in part.patches)


def full_version(version: str, toolchain: Toolchain, suffix: str) -> str:
    """A version as it stands in the name of a module or a recipe, such as `1.3-GCC-13.2.0-CUDA-12.4.0`."""
    middle = "" if toolchain.name == "system" else f"-{toolchain.name}-{toolchain.version}"
    return f"{version}{middle}{suffix}"
