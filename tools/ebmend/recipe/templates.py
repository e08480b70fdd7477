"""EasyBuild's `%(name)s` templates, as far as they are known before a build."""

import functools
import re
from collections.abc import Iterable, Mapping
from typing import Any

from ebmend.eb.facts import Language

LONGEST = 100_000
# A bundle fills the same few texts for each of its extensions.
_split = functools.lru_cache(64)(re.compile(r"(%+)\((\w+)\)s").split)


class TooLong(Exception):
    """Templates that hold each other have grown past `LONGEST`."""


class Templates:
    def __init__(self, values: Mapping[str, str], aliases: Mapping[str, str]) -> None:
        self._values = values
        self._aliases = aliases

    @classmethod
    def of(cls, parameters: Mapping[str, Any], versions: Iterable[tuple[str, str]], language: Language) -> "Templates":
        """The templates of a recipe, given the name and version of each of its dependencies."""
        toolchain = parameters["toolchain"]
        values = {
            "arch": language.constants["ARCH"],
            "sysroot": "",
            "software_commit": "",
            "toolchain_name": toolchain["name"],
            "toolchain_version": toolchain["version"],
        }
        for name in ("versionprefix", "versionsuffix", "github_account", "bitbucket_account"):
            value = parameters.get(name, language.parameters[name][0])
            if isinstance(value, str):
                values[name] = value
        prefixes = {name.lower(): prefix for name, prefix in language.version_templates.items()}
        for name, version in versions:
            if prefix := prefixes.get(name.lower()):
                parts = version.split(".")
                values |= {f"{prefix}ver": version, f"{prefix}majver": parts[0]}
                values[f"{prefix}shortver"] = ".".join(parts[:2])
                if len(parts) > 1:
                    values[f"{prefix}minver"] = parts[1]
        return cls(values, language.template_aliases).named(parameters["name"], parameters["version"])

    def named(self, name: str, version: str) -> "Templates":
        """These templates for other software, such as an extension."""
        name, version = self.text(name), self.text(version)
        values = {**self._values, "name": name, "namelower": name.lower(), "version": version}
        values |= {"nameletter": name[:1], "nameletterlower": name[:1].lower()}
        parts = version.split(".")
        for label, start, end in _VERSION_PARTS:
            if end <= len(parts):
                values[label] = ".".join(parts[start:end])
        return Templates(values, self._aliases)

    def settled(self) -> "Templates":
        """Resolve the templates that hold templates now, so that an extension's name no longer changes them."""
        return Templates({name: self.text(value) for name, value in self._values.items()}, self._aliases)

    def text(self, text: str, _within: tuple[str, ...] = ()) -> str:
        """Fill in the templates that are known, and leave the others as they are."""
        if "%(" not in text:
            return text
        size, (filled, *pieces) = len(text), _split(text)
        for at in range(0, len(pieces), 3):
            signs, written, after = pieces[at : at + 3]
            name = self._aliases.get(written, written)
            half = signs[: len(signs) // 2]
            if len(signs) % 2 == 0:
                filled += f"{half}({written})s{after}"
            elif name not in self._values or name in _within:
                filled += f"{signs}({written})s{after}"
            else:
                value = self._values[name]
                if "%(" in value:
                    value = self.text(value, (*_within, name))
                size += len(value)
                if size > LONGEST:
                    raise TooLong
                filled += f"{half}{value}{after}"
        return filled

    def resolve(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value) if "%(" in value else value
        if isinstance(value, dict):
            return {self.resolve(key): self.resolve(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self.resolve, value))
        return value


_VERSION_PARTS = (
    ("version_major", 0, 1),
    ("version_minor", 1, 2),
    ("version_patch", 2, 3),
    ("version_major_minor", 0, 2),
    ("version_minor_patch", 1, 3),
    ("version_major_minor_patch", 0, 3),
)
