"""EasyBuild's `%(name)s` templates, as far as they are known before a build."""

import functools
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ebmend.eb.info import RecipeVocabulary
from ebmend.errors import RecipeError
from ebmend.recipe.limits import ITEM, LONGEST_TEXT, Budget

# A bundle fills the same few texts for each of its extensions.
_split = functools.lru_cache(64)(re.compile(r"(%(?<!%%)%*+)\((\w++)\)s").split)
_SHORT = 200


@functools.lru_cache(256)
def _plain_names(text: str) -> frozenset[str] | None:
    """The templates of a text, or None if it has any other `%`."""
    names = re.findall(r"%\((\w+)\)s", text)
    return frozenset(names) if len(names) == text.count("%") else None


class Templates(NamedTuple):
    """The values of the templates for one part."""

    values: dict[str, str]
    aliases: Mapping[str, str]
    path: Path
    """The recipe's, for messages."""

    @classmethod
    def of(
        cls,
        path: Path,
        parameters: Mapping[str, Any],
        versions: Iterable[tuple[str, str]],
        vocabulary: RecipeVocabulary,
    ) -> "Templates":
        """The templates of a recipe, given the name and version of each of its dependencies."""
        toolchain = parameters["toolchain"]
        values = {
            "arch": vocabulary.constants["ARCH"],
            "sysroot": "",
            "software_commit": "",
            "toolchain_name": toolchain["name"],
            "toolchain_version": toolchain["version"],
        }
        for name in ("versionprefix", "versionsuffix", "github_account", "bitbucket_account"):
            value = parameters.get(name, vocabulary.parameters[name][0])
            if isinstance(value, str):
                values[name] = value
        prefixes = {name.lower(): prefix for name, prefix in vocabulary.version_templates.items()}
        for name, version in versions:
            if prefix := prefixes.get(name.lower()):
                parts = version.split(".")
                values |= {f"{prefix}ver": version, f"{prefix}majver": parts[0]}
                values[f"{prefix}shortver"] = ".".join(parts[:2])
                if len(parts) > 1:
                    values[f"{prefix}minver"] = parts[1]
        return cls(values, vocabulary.template_aliases, path).named(parameters["name"], parameters["version"])

    def named(self, name: str, version: str) -> "Templates":
        """These templates for other software, such as an extension."""
        name, version = self.text(name), self.text(version)
        lower = name.lower()
        values = self.values | {
            "name": name, "namelower": lower, "nameletter": name[:1], "nameletterlower": lower[:1], "version": version
        }  # fmt: skip
        values |= _version_parts(version)
        return Templates(values, self.aliases, self.path)

    def settled(self) -> "Templates":
        """Resolve the templates that hold templates now, so that an extension's name no longer changes them."""
        return self._replace(values=self.values | {name: self.text(v) for name, v in self.values.items() if "%(" in v})

    def text(self, text: str) -> str:
        """Fill in the templates that are known, and leave the others as they are."""
        return self._filled(text, (), 0)[0] if "%(" in text else text

    def _filled(self, text: str, within: tuple[str, ...], size: int) -> tuple[str, int]:
        """`size` counts all text that is gone through, so templates that come to nothing count too."""
        names = _plain_names(text) if len(text) < _SHORT else None
        if names is not None and names <= self.values.keys():  # as most are, so Python can fill them in
            filled = text % self.values
            if "%" not in filled and (total := size + len(text) + len(filled)) < LONGEST_TEXT:
                return filled, total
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
            filled, size = self._filled(value, (), ITEM) if "%(" in value else (value, len(value) + ITEM)
            budget.spend(size)
            return filled
        if kind is dict:
            return dict(zip(self._each(value, budget), self._each(value.values(), budget), strict=True))
        return kind(self._each(value, budget)) if kind is list or kind is tuple else value

    def _each(self, values: Iterable[Any], budget: Budget) -> list[Any]:
        items, size = [], ITEM
        for item in values:
            if type(item) is str and "%(" not in item:
                size += len(item) + ITEM
                items.append(item)
            else:
                size += ITEM
                items.append(self.resolve(item, budget))
        budget.spend(size)
        return items


def _version_parts(version: str) -> dict[str, str]:
    parts = version.split(".", 3)
    values = {"version_major": parts[0]}
    if len(parts) > 1:
        values["version_minor"] = parts[1]
        values["version_major_minor"] = both = f"{parts[0]}.{parts[1]}"
    if len(parts) > 2:
        values["version_patch"] = parts[2]
        values["version_minor_patch"] = f"{parts[1]}.{parts[2]}"
        values["version_major_minor_patch"] = f"{both}.{parts[2]}"
    return values
