"""Easystack files: a site's list of recipes, in YAML, each perhaps with options for eb."""

from pathlib import Path
from typing import Any, NamedTuple

from ebmend import fs, texts
from ebmend.errors import EbmendError

ENDINGS = (".yml", ".yaml")
_FORM = "write `easyconfigs:`, and below it a line `- NAME.eb` for each recipe"


class StackEntry(NamedTuple):
    """One recipe of an easystack file."""

    name: str
    """A file name or a path, which ends in `.eb`."""
    options: tuple[str, ...]
    """As on eb's command line."""
    line: int
    span: tuple[int, int]
    """Where the name is written, in characters, with any quotes."""


class Easystack(NamedTuple):
    """An easystack file, read."""

    path: Path
    text: str
    entries: list[StackEntry]

    def renamed(self, names: dict[StackEntry, str]) -> str:
        """The text with other names for these entries. Comments and layout stay."""
        text = self.text
        for entry in sorted(names, key=lambda entry: entry.span, reverse=True):
            start, end = entry.span
            old, new = (name.removesuffix(".eb") for name in (entry.name, names[entry]))
            text = text[:start] + text[start:end].replace(old, new) + text[end:]
        return text


def read_easystack(path: Path) -> Easystack:
    """Read the file as eb does. Nothing in it is run."""
    import yaml

    text = texts.decode(fs.read_bounded(path, fs.MIB, "easystack file"))[0]
    try:
        top = yaml.compose(text, yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        reason = getattr(error, "problem", None) or "it cannot be parsed"
        raise EbmendError(f"{path}:{mark.line + 1 if mark else 1}: not valid YAML: {reason}", "correct it") from error
    listed = _pairs(top).get("easyconfigs")
    if listed is None or listed.id != "sequence" or not listed.value:
        raise EbmendError(f"{path} lists no recipe", _FORM)
    return Easystack(path, text, [_entry(path, node) for node in listed.value])


def _pairs(node: Any) -> dict[str, Any]:
    is_mapping = node is not None and node.id == "mapping"
    return {key.value: value for key, value in node.value if key.id == "scalar"} if is_mapping else {}


def _entry(path: Path, node: Any) -> StackEntry:
    place, name, details = f"{path}:{node.start_mark.line + 1}", node, None
    if node.id == "mapping" and len(node.value) == 1:
        name, details = node.value[0]
    if name.id != "scalar" or not name.value:
        raise EbmendError(
            f"{place}: this entry is not one recipe", "give each its own `-`, and indent its `options:` further"
        )
    if stray := _pairs(details).keys() - {"options"}:
        raise EbmendError(f"{place}: {name.value} has the unknown key {min(stray)}", "put it below `options:`")
    options = []
    for key, value in _pairs(_pairs(details).get("options")).items():
        items = value.value if value.id == "sequence" else [value]
        if any(item.id != "scalar" for item in items):
            raise EbmendError(f"{place}: the option {key} has a nested value", "write a value, or a list of values")
        flag = f"-{key}" if len(key) == 1 else f"--{key}"
        if value.tag.endswith(":bool"):
            options.append(flag if value.value.lower() in ("true", "yes", "on") else f"--disable-{key}")
        else:
            options.append(flag if value.tag.endswith(":null") else f"{flag}={','.join(item.value for item in items)}")
    span = name.start_mark.index, name.end_mark.index
    return StackEntry(name.value.removesuffix(".eb") + ".eb", tuple(options), name.start_mark.line + 1, span)
