"""The things that a build may lack, and the table of who provides those that recipes do not mention."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from ebmend import fs, toml
from ebmend.config import site_data_files
from ebmend.errors import EbmendError

KINDS = {
    "program": "program",
    "header": "header",
    "library": "library",
    "pkg-config": "pkg-config package",
    "cmake": "CMake package",
    "python": "Python package",
    "r": "R package",
    "perl": "Perl module",
}
"""Each kind of artifact, and what it is called in a sentence."""
ANY_KIND = "any"
LANGUAGES = {"python": "Python", "r": "R", "perl": "Perl"}

_BUILT_IN = Path(__file__).with_name("providers.toml")
_NAME = re.compile(r"\w[\w.+:/-]{0,119}")
_LIBRARY_FILE = re.compile(r"-l(.+)|lib(.+?)\.(?:a|so(?:\.[\d.]+)?)")
_ENDINGS = {"header": r"\.(h|hh|hpp|hxx|cuh|mod)$", "pkg-config": r"\.pc$", "perl": r"\.pm$|::"}


def package_key(name: str) -> str:
    """The form in which pip compares names."""
    return re.sub(r"[-_.]+", "-", name).lower()


class Artifact(NamedTuple):
    """Something that software installs and that a build of other software needs, such as a header."""

    kind: str
    """A key of `KINDS`, or `ANY_KIND` if only the name is known."""
    name: str
    """A library's is bare, as `z` for `libz.so.1`."""

    @classmethod
    def named(cls, text: str, kind: str = ANY_KIND) -> "Artifact | None":
        """From a name as a tool or a person writes it. None if it cannot be one, as a name from a log may be."""
        if kind in (ANY_KIND, "library") and (library := _LIBRARY_FILE.fullmatch(text.rpartition("/")[2])):
            kind, text = "library", library[1] or library[2]
        if kind == ANY_KIND:
            kind = next((found for found, ending in _ENDINGS.items() if re.search(ending, text)), kind)
        if kind == "perl":
            text = text.removesuffix(".pm").replace("/", "::")
        elif kind == "pkg-config":
            text = text.removesuffix(".pc")
        elif kind == "program":
            text = text.rpartition("/")[2] if text.startswith(("/usr/bin/", "/bin/")) else text
        is_name = _NAME.fullmatch(text) and ".." not in text and (kind == "header" or "/" not in text)
        return cls(kind, text) if is_name else None

    def __str__(self) -> str:
        name = f"lib{self.name}" if self.kind == "library" else self.name
        return f"the {KINDS[self.kind]} {name}" if self.kind in KINDS else name


class ProviderTable:
    """Names the software for an artifact without a look at any recipe. A site's entries come first."""

    def __init__(self, site_files: Iterable[Path] | None = None) -> None:
        import tomllib

        files = site_data_files("providers") if site_files is None else site_files
        tables = [tomllib.loads(_BUILT_IN.read_text(encoding="utf-8")), *map(_read_site_file, [*files][::-1])]
        self.build_only = {name for table in tables for name in table.get("build_only", ())}
        """The software that a build may need, and what it installs does not."""
        self._software: dict[Artifact, list[str]] = {}
        for table in tables:
            found: dict[Artifact, list[str]] = {}
            for kind in KINDS:
                for software, names in table.get(kind, {}).items():
                    for name in names:
                        found.setdefault(_key(kind, name), []).append(software)
            self._software |= found

    def software_for(self, artifact: Artifact) -> list[str]:
        """A header may be listed by its top folder, as `boost/`, and a Python module by its package."""
        kinds = list(KINDS) if artifact.kind == ANY_KIND else [artifact.kind]
        names = [artifact.name]
        if artifact.kind == "header" and "/" in artifact.name:
            names.append(artifact.name.partition("/")[0] + "/")
        elif artifact.kind == "python":
            names.append(artifact.name.partition(".")[0])
        keys = (_key(kind, name) for name in names for kind in kinds)
        return next((self._software[key] for key in keys if key in self._software), [])


def _key(kind: str, name: str) -> Artifact:
    return Artifact(kind, name.lower() if kind == "cmake" else name)


def _read_site_file(path: Path) -> dict[str, Any]:
    hint = "see the manual's page on `provides` for the format"
    try:
        table = toml.parse(fs.read_bounded(path, fs.MIB, "table of providers").decode("utf-8-sig", "replace"), path)
    except (ValueError, RecursionError) as error:
        raise EbmendError(f"{path}: {error}", hint) from error
    for key, value in table.items():
        if key != "build_only" and not (key in KINDS and isinstance(value, dict)):
            raise EbmendError(f"{path}: `{key}` is not a table of one of {', '.join(KINDS)}", hint)
        for names in [value] if key == "build_only" else value.values():
            if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
                raise EbmendError(f"{path}: `{key}` has {names!r} where a list of names belongs", hint)
    return table
