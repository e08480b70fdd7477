"""EasyBuild's `%(name)s` templates, as far as they are known before a build."""

import functools
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ebmend.eb.facts import Language
from ebmend.errors import RecipeError
from ebmend.recipe.limits import ITEM, LONGEST_TEXT, Budget

# A bundle fills the same few texts for each of its extensions.
_split = functools.lru_cache(64)(re.compile(r"(%(?<!%%)%*+)\((\w++)\)s").split)


class Templates(NamedTuple):
    values: Mapping[str, str]
    aliases: Mapping[str, str]
    path: Path
    """The recipe's, for messages."""

    @classmethod
    def of(
        cls, path: Path, parameters: Mapping[str, Any], versions: Iterable[tuple[str, str]], language: Language
    ) -> "Templates":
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
        return cls(values, language.template_aliases, path).named(parameters["name"], parameters["version"])

    def named(self, name: str, version: str) -> "Templates":
        """These templates for other software, such as an extension."""
        name, version = self.text(name), self.text(version)
        values = {**self.values, "name": name, "namelower": name.lower(), "version": version}
        values |= {"nameletter": name[:1], "nameletterlower": name[:1].lower()}
        parts = version.split(".")
        for label, start, end in _VERSION_PARTS:
            if end <= len(parts):
                values[label] = ".".join(parts[start:end])
        return Templates(values, self.aliases, self.path)

    def settled(self) -> "Templates":
        """Resolve the templates that hold templates now, so that an extension's name no longer changes them."""
        return self._replace(values={name: self.text(value) for name, value in self.values.items()})

    def text(self, text: str) -> str:
        """Fill in the templates that are known, and leave the others as they are."""
        return self._filled(text, (), 0)[0] if "%(" in text else text

    def _filled(self, text: str, within: tuple[str, ...], size: int) -> tuple[str, int]:
        """`size` counts all text that is gone through, so templates that come to nothing count too."""
        pieces = _split(text)
        filled = pieces[0]
        size += len(text)
        for at in range(1, len(pieces), 3):
            signs, written, after = pieces[at : at + 3]
            name = self.aliases.get(written, written)
            half = signs[: len(signs) // 2]
            if len(signs) % 2 == 0:
                filled += f"{half}({written})s{after}"
            elif (value := self.values.get(name)) is None or name in within:
                filled += f"{signs}({written})s{after}"
            else:
                value, size = (
                    self._filled(value, (*within, name), size) if "%(" in value else (value, size + len(value))
                )
                if size > LONGEST_TEXT:
                    reason = f"its templates expand past the limit of {LONGEST_TEXT:,} characters"
                    raise RecipeError(self.path, 1, reason, "look for templates that hold each other")
                filled += f"{half}{value}{after}"
        return filled, size

    def resolve(self, value: Any, budget: Budget) -> Any:
        """A copy with each text filled in. Values can be shared, so the work is paid for."""
        kind = type(value)
        if kind is str:
            if "%(" not in value:
                budget.spend(len(value) + ITEM)
                return value
            filled, size = self._filled(value, (), ITEM)
            budget.spend(size)
            return filled
        budget.spend(ITEM)
        if kind is dict:
            return {self.resolve(key, budget): self.resolve(item, budget) for key, item in value.items()}
        return kind([self.resolve(item, budget) for item in value]) if kind is list or kind is tuple else value


_VERSION_PARTS = (
    ("version_major", 0, 1),
    ("version_minor", 1, 2),
    ("version_patch", 2, 3),
    ("version_major_minor", 0, 2),
    ("version_minor_patch", 1, 3),
    ("version_major_minor_patch", 0, 3),
)
