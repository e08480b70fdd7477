"""Point a part of a recipe at another release: its version, and the checksums of its sources."""

import ast
import re
from dataclasses import replace

from ebmend.errors import EbmendError
from ebmend.recipe.model import Recipe, Source
from ebmend.recipe.part_editor import PartEditor, summary_of
from ebmend.recipe.read import on_other_architectures
from ebmend.recipe.spans import ListItem


def require_version(version: str, option: str) -> None:
    """Refuse a version that would not do in file names, URLs and the recipe's text."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._+-]{0,79}", version) or ".." in version:
        hint = "start with a letter or digit, and keep to letters, digits and ._-+, as in 2.6.0"
        raise EbmendError(f"{option} {version!r:.100} is not a version", hint)


def set_version(editor: PartEditor, version: str) -> str:
    """Set the part's version. A variable that holds it is changed for all its users."""
    part, recipe = editor.part, editor.recipe
    written = editor.node_at(("version",)) if part.kind == "main" else editor.document.node_of(part.written, 1)
    nodes = editor.origins(written)
    if nodes and getattr(nodes[-1], "value", None) == "%(version)s":
        nodes += editor.origins(editor.node_at(("version",)))

    def expected(old: Recipe, new: Recipe) -> bool:
        return _names(old) == _names(new) and (old is not recipe or new.parts[editor.number].version == version)

    attempts = ([editor.rewritten(node, version)] for node in reversed(nodes) if isinstance(node, ast.Constant))
    reason = f"the version of {part.name or recipe.name} is computed, so it cannot be set with certainty"
    line = written.lineno if written else part.line
    return editor.verified(attempts, expected, reason, "port a copy in which it is a plain string", line)


def set_source_checksum(editor: PartEditor, source: Source, sha256: str | None, old_name: str) -> str:
    """Replace the old release's checksum, or with None take it away. `old_name` is replaced in the comments."""
    digits, number = editor.quoted(sha256) if sha256 else "None", editor.number
    item = ListItem([digits])
    if isinstance(source.checksum, dict):
        elsewhere = [
            other.filename
            for variant in on_other_architectures(editor.recipe, editor.vocabulary)
            for part in variant.parts[number : number + 1]
            for other in part.sources[source.slot : source.slot + 1]
        ]
        pairs = dict.fromkeys(elsewhere, "None") | {source.filename: digits}
        forms = ((f"{editor.quoted(name)}:{gap}{value}" for name, value in pairs.items()) for gap in (" ", "\n "))
        item = ListItem(["{" + ",\n ".join(form) + "}" for form in forms])
    names = old_name.rpartition("/")[2], source.filename
    attempts = [at.replaced(editor.spans, item, *names) for at in editor.written("checksums", source.slot)]
    if isinstance(editor.part.options.get("checksums"), str):
        attempts += [[editor.spans.replace(node, f"[{digits}]")] for node in editor.own_expressions("checksums")]

    def other_files(recipe: Recipe) -> list[object]:
        listed: list[object] = [_names(recipe), *(summary_of(entry) for _, entry in recipe.patches())]
        for index, part in enumerate(recipe.parts):
            listed += [replace(other, line=0) for other in part.sources if (index, other.slot) != (number, source.slot)]
        return listed

    def expected(old: Recipe, new: Recipe) -> bool:
        if old is not editor.recipe:  # another architecture may have other sources
            return True
        if other_files(old) != other_files(new):
            return False
        found = new.parts[number].sources[source.slot].checksum
        return bool((found.get(source.filename, "") if isinstance(found, dict) else found) == sha256)

    reason = f"the checksum of {old_name} is computed or shared, so it cannot be edited with certainty"
    return editor.verified(attempts, expected, reason, "port a copy in which `checksums` is a list", source.line)


def _names(recipe: Recipe) -> list[str | None]:
    return [part.name for part in recipe.parts]
