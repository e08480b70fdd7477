"""Point a part of a recipe at another release: its version, and the checksums of its sources."""

import ast
import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ebmend.errors import EbmendError
from ebmend.recipe.model import Recipe, Source
from ebmend.recipe.part_editor import PartEditor, summary_of
from ebmend.recipe.spans import WIDTH, ListItem, SpanEdit


class Crate(NamedTuple):
    """A release of a Rust package, as `crates` lists it."""

    name: str
    version: str
    sha256: str | None
    """None if it is not known, as Cargo.lock has none for a crate from git."""
    repository: str = ""
    commit: str = ""

    @property
    def filename(self) -> str:
        """As the Cargo easyblock names it."""
        return f"{self.name}-{self.version}" + (f"-{self.commit[:8]}.tar.xz" if self.commit else ".tar.gz")

    @property
    def pieces(self) -> list[str]:
        """Its entry in `crates`, cut where a line may break."""
        if not self.commit:
            return [repr(self[:2])]
        return [f"({self.name!r}, {self.version!r},", f"{self.repository!r},", f"{self.commit!r})"]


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


def set_source_name(editor: PartEditor, source: Source, name: str) -> str:
    """Give a source another file name. The part's version goes into it as a template."""
    part, number = editor.part, editor.number
    text = editor.quoted(name.replace("%", "%%").replace(part.version, "%(version)s"))
    listed = (at.item for at in editor.written("sources", source.slot))
    attempts = [[SpanEdit(*span, text)] for span in listed if not editor.spans.text(*span).startswith("{")]
    written = [*editor.own_expressions("source_tmpl"), *editor.own_expressions("sources")]
    attempts += [[editor.spans.replace(node, text)] for node in written if isinstance(node, ast.Constant | ast.Name)]
    if part.kind == "extension":
        attempts += editor.new_option(ListItem([f"'source_tmpl': {text}"]))

    def expected(old: Recipe, new: Recipe) -> bool:
        names = [[other.name for other in one.files] for one in old.parts]
        if old is editor.recipe:
            names[number][source.slot] = name
        return old is not editor.recipe or names == [[other.name for other in one.files] for one in new.parts]

    reason = f"the name of {source.name} is computed, so it cannot be edited with certainty"
    return editor.verified(attempts, expected, reason, f"make it {text}", source.line)


def set_source_checksum(editor: PartEditor, source: Source, sums: Mapping[str, str | None], old_name: str) -> str:
    """Replace the old release's checksum. `sums` has one for each architecture's file, or None where it is unknown.

    `old_name` is replaced in the comments.
    """
    number, written = (
        editor.number,
        {name: editor.quoted(sha256) if sha256 else "None" for name, sha256 in sums.items()},
    )
    is_by_name = isinstance(source.checksum, dict) or len(sums) > 1
    item = ListItem([*written.values()][:1])
    if is_by_name:
        forms = ((f"{editor.quoted(name)}:{gap}{value}" for name, value in written.items()) for gap in (" ", "\n "))
        item = ListItem(["{" + ",\n ".join(form) + "}" for form in forms])
    names = old_name.rpartition("/")[2], source.filename
    attempts = [at.replaced(editor.spans, item, *names) for at in editor.written("checksums", source.slot)]
    if isinstance(editor.part.options.get("checksums"), str):
        attempts += [[editor.spans.replace(node, f"[{item.forms[0]}]")] for node in editor.own_expressions("checksums")]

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
        return bool(found == (dict(sums) if is_by_name else next(iter(sums.values()))))

    reason = f"the checksum of {old_name} is computed or shared, so it cannot be edited with certainty"
    return editor.verified(attempts, expected, reason, "port a copy in which `checksums` is a list", source.line)


def set_crates(editor: PartEditor, crates: Sequence[Crate]) -> str:
    """Set all `crates` of the main software, and their checksums, which stand between the sources' and patches'."""
    if not any(source.is_crate for source in editor.part.sources):
        editor = _with_first_crate(editor, crates[0])
    slots = [source.slot for source in editor.part.sources if source.is_crate]

    def replacing(parameter: str, first: int, last: int, items: list[list[str]]) -> list[SpanEdit]:
        """Each item is given as the pieces between which a line may break."""
        edits = []
        for start, end in zip(editor.written(parameter, first), editor.written(parameter, last), strict=False):
            indent = editor.spans.indent(start.item[0])
            lines = ((" " if len(indent + " ".join(item)) < WIDTH else f"\n{indent} ").join(item) for item in items)
            edits.append(SpanEdit(start.item[0], end.item[1], f",\n{indent}".join(lines)))
        return edits

    listed = replacing("crates", 0, len(slots) - 1, [crate.pieces for crate in crates])
    sums = replacing("checksums", slots[0], slots[-1], [[f"{{{c.filename!r}:", f"{c.sha256!r}}}"] for c in crates])

    def files(recipe: Recipe, *, are_crates: bool) -> list[tuple[str, object]]:
        entries = (entry for part in recipe.parts for entry in part.files)
        return [(e.name, e.checksum) for e in entries if (isinstance(e, Source) and e.is_crate) == are_crates]

    def expected(old: Recipe, new: Recipe) -> bool:
        are_set = files(new, are_crates=True) == [(crate.filename, {crate.filename: crate.sha256}) for crate in crates]
        return are_set and files(old, are_crates=False) == files(new, are_crates=False)

    attempts = ([one, other] for one in listed for other in sums)
    return editor.verified(attempts, expected, "they or their checksums are computed", "write them out as lists")


def _with_first_crate(editor: PartEditor, crate: Crate) -> PartEditor:
    """Give a recipe one crate and its checksum, each on a line of its own, for `set_crates` to replace."""
    old, vocabulary = editor.part, editor.vocabulary
    sums, node = old.listed("checksums"), editor.node_at(("checksums",))
    if len(sums) < len(old.sources):
        raise EbmendError("a source has no checksum, and those of the crates must follow it", "add that first")

    def edited(text: str) -> PartEditor:
        draft = editor.reading(text)
        return PartEditor(draft, draft.main, vocabulary)

    def with_list(name: str, items: Sequence[str], after: Sequence[str]) -> str:
        written = "[\n" + "".join(textwrap.indent(f"{item},\n", "    ") for item in items) + "]"
        if editor.expressions(name):
            return editor.set_parameter(name, written)
        attempts = editor.new_statements(f"\n{name} = {written}", [*after, "toolchain"])
        return editor.verified(attempts, lambda _, new: bool(new.main.listed(name)), f"`{name}` has no place", "add it")

    checksum = repr({crate.filename: crate.sha256})
    is_laid_out = not isinstance(node, ast.List) or (node.elts and node.elts[0].lineno > node.lineno)
    if node and (is_laid_out or "#" in editor.spans.text(*editor.spans.of(node))):
        editor = edited(editor.insert(("checksums",), ListItem([checksum]), len(old.sources)))
    else:
        items = [editor.source_of(("checksums", at)) for at in range(len(sums))]
        items.insert(len(old.sources), checksum)
        editor = edited(with_list("checksums", items, ["exts_list", "dependencies"]))
    after = ["dependencies", "builddependencies"] if old.sources else ["exts_list"]
    editor = edited(with_list("crates", [" ".join(crate.pieces)], after))
    kept = [(entry.name, entry.checksum) for entry in editor.part.files if not getattr(entry, "is_crate", False)]
    if kept != [(entry.name, entry.checksum) for entry in old.files] or len(editor.part.files) != len(kept) + 1:
        raise EbmendError("`checksums` cannot be edited with certainty", "write it out as a list")
    return editor


def _names(recipe: Recipe) -> list[str | None]:
    return [part.name for part in recipe.parts]
