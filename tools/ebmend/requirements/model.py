"""A requirement of a package, and the ways in which a recipe can fail to meet it."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from ebmend.collection.artifacts import package_key
from ebmend.errors import EbmendError
from ebmend.recipe.model import Part

NeedKind = Literal[
    "run", "backend", "build", "test", "r", "language", "rust", "crates",
    "encoding", "syntax", "file", "command", "wheel",
]  # fmt: skip
"""What it is needed for. `backend` is what no build can do without, and `build` is any other build requirement.
`r` is any need of an R package for another, and `language` is for the version of Python or R itself.
`rust` is for the compiler, and `crates` for all that Cargo needs beside it.
The last five are for no package: `encoding` is for a pyproject.toml that pip cannot decode, `syntax` for a setup file
that cannot be parsed, `file` for a file that the `sed` edits and the sources lack, `command` for a `sed`
that cannot run, and `wheel` for a wheel that is for another Python.
"""
LICENSE_FORM = "license"
BUNDLE_FOR = {"PythonPackage": "PythonBundle", "CargoPythonPackage": "CargoPythonBundle"}
CRATES = "its crates"
"""The name of a need for crates."""
_PLAIN_CLAUSE = re.compile(r"([<>]=?|==)([\d.-]+)")


def compared(one: str, other: str) -> str:
    """`<`, `=` or `>`, for versions that are only numbers."""
    first, second = ([int(number) for number in re.findall(r"\d{1,20}", text)] for text in (one, other))
    first, second = first + [0] * (len(second) - len(first)), second + [0] * (len(first) - len(second))
    return "=" if first == second else ">" if first > second else "<"


class Need(NamedTuple):
    """One package that the sources of a part require."""

    name: str
    limits: str
    """Such as `>=1.2,<2`, or empty."""
    kind: NeedKind
    origin: str
    """The file that says so."""
    doubt: str | None = None
    """Why the package may not require this after all."""
    is_optional: bool = False
    """Whether it may be absent, so that only a version outside the limits is a fault."""
    preferred: str = ""
    """The limits that a package states for its build. eb has pip ignore them, so they only guide a choice."""
    form: str = ""
    """What asks for it in pyproject.toml, if a patch could do without that: `LICENSE_FORM`, or a classifier."""
    is_for_version: bool = False
    """Whether the package builds without it, but as version 0.0.0, which eb's sanity check refuses."""
    tolerated_by: str = ""
    """The versions of a tool with which the build passes anyway, such as `pip<24.1`."""
    is_broken_by_patch: bool = False
    """For a `syntax` need, whether the file is invalid already before the recipe's `sed`."""
    crates: str = ""
    """For a `crates` need, words such as `libc/0.2.1`, `libc/0.2.1@COMMIT`, or only a start, as in `libc/0.2.`"""

    @property
    def key(self) -> str:
        """As `package_key` spells the name. That of a language differs from that of any package."""
        return self.name if self.kind in ("rust", "language") else package_key(self.name)

    @property
    def parameter(self) -> str:
        """The list in which a recipe that meets it belongs."""
        return "dependencies" if self.kind in ("run", "r") else "builddependencies"

    def __str__(self) -> str:
        return self.name + self.limits

    def allows(self, version: str) -> bool:
        """Whether a version is within the limits. One that cannot be compared is taken to be."""
        clauses = [_PLAIN_CLAUSE.fullmatch(clause) for clause in self.limits.split(",") if clause]
        plain = [clause.groups() for clause in clauses if clause]
        # R knows nothing but numbers, and for Python they save importing `packaging`, which is slow.
        if len(plain) == len(clauses) and re.fullmatch(r"[\d.-]+" if self.kind == "r" else r"[\d.]+", version):
            return all(compared(version, limit) in signs for signs, limit in plain)
        if self.kind == "r" or not clauses:
            return True
        from packaging.specifiers import InvalidSpecifier, SpecifierSet
        from packaging.version import InvalidVersion, Version

        try:
            return SpecifierSet(self.limits).contains(Version(version), prereleases=True)
        except (InvalidVersion, InvalidSpecifier):
            return True


Refusals = Mapping[tuple[Path, str], EbmendError]
"""Why `check --fix` could not meet a need, by the recipe's path and the need's key."""


class PackageOutline(NamedTuple):
    """What is compared between two releases of a Python package, beyond its requirements."""

    scripts: Mapping[str, str]
    """The programs that it declares, each with the function that it calls."""
    words: frozenset[str]
    """As `package_key` spells them, all words of its setup files and of its requirements, the optional ones too."""
    backend: str
    """The module that builds it. Empty for a wheel."""
    lists_requirements: bool
    """False if setup.py may get them from where they cannot be read."""
    files: frozenset[str]
    rust_version: str
    """The oldest Rust that its Cargo.toml allows. Empty if it names none."""


class UnmetNeed(NamedTuple):
    """A requirement that the recipe does not meet, or may not meet."""

    part: Part
    need: Need
    fault: Literal["missing", "version", "order", "build-only", "broken", "download"]
    found: str = ""
    """What the recipe has in its place, such as `numpy 1.26.4 from SciPy-bundle`."""
    doubt: str | None = None
    """Why the build may pass all the same. With a doubt it is a note, and no finding."""

    @property
    def can_be_extension(self) -> bool:
        """Whether the package can be put above the part that needs it."""
        return self.part.kind == "extension" and self.need.kind not in ("language", "rust", "crates")

    @property
    def wants_bundle(self) -> bool:
        """Whether an extension could meet it, if the main software were an extension too."""
        is_lacking = self.fault == "missing" or (self.need.kind, self.fault) == ("backend", "version")
        is_package = self.part.kind == "main" and self.part.easyblock.name in BUNDLE_FOR
        return is_package and is_lacking and self.need.kind in ("run", "backend")
