"""Edit the patches and checksums of one part of a recipe. `checksums` goes by position, so the two move together."""

import ast
import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ebmend.eb.info import RecipeVocabulary
from ebmend.recipe import checksums
from ebmend.recipe.editor import CannotEditError, RecipeEditor, item_places, parameters_in
from ebmend.recipe.model import Part, PatchEntry, Recipe
from ebmend.recipe.spans import WIDTH, Brackets, ListItem, Span, SpanEdit, WrittenItem

EntrySummary = tuple[Any, ...]
"""A patch as the recipe means it: parameter, name, level, sourcepath, copy, opts, alt_location, checksum."""
_Intention = Callable[[list[EntrySummary]], list[EntrySummary]]
"""From the patches of the part before an edit, gives those that it must have afterwards."""


class NewPatch(NamedTuple):
    """An entry to add to `patches`."""

    name: str
    sha256: str
    level: int | None = None
    sourcepath: str = ""


def summary_of(entry: PatchEntry) -> EntrySummary:
    """What an entry means, without its line and position, so that it can be compared across an edit."""
    details = entry.level, entry.sourcepath, entry.copy, entry.opts, entry.alt_location
    return entry.parameter, entry.name, *details, entry.checksum


def _all_else(recipe: Recipe, number: int) -> object:
    """What an edit to the patches of one part must leave alone."""

    lists = ("patches", "postinstallpatches", "checksums")
    parts = [
        (part.name, part.version, [(source.name, source.checksum) for source in part.sources])
        + ((parameters_in(part.options, *lists, "exts_list", "components"),))
        + (() if index == number else ([summary_of(entry) for entry in part.patches], part.options.get("checksums")))
        for index, part in enumerate(recipe.parts)
    ]
    return parts, [len(recipe.main.listed(name)) for name in ("exts_list", "components")]


class PartEditor(RecipeEditor):
    """The recipe editor, with operations on the main software, an extension or a component."""

    def __init__(self, recipe: Recipe, part: Part, vocabulary: RecipeVocabulary) -> None:
        super().__init__(recipe, vocabulary)
        self.part = part
        self.number = next(index for index, other in enumerate(recipe.parts) if other is part)
        self.sums = part.listed("checksums")

    # Reading back

    def _verified_patches(self, attempts: Iterable[list[SpanEdit]], intend: _Intention, by_hand: str) -> str:
        where = f" of {self.part.name}" if self.part.name else ""
        reason = f"the patches or checksums{where} are computed or shared, so they cannot be edited with certainty"
        return self.verified(attempts, lambda old, new: self._is_as_intended(old, new, intend), reason, by_hand)

    def _is_as_intended(self, old: Recipe, new: Recipe, intend: _Intention) -> bool:
        numbers = [n for n, part in enumerate(old.parts) if (part.kind, part.name) == (self.part.kind, self.part.name)]
        number = self.number if self.number in numbers else numbers[0] if numbers else -1
        if _all_else(old, number) != _all_else(new, number):
            return False
        rows = [[summary_of(entry) for entry in recipe.parts[number].patches] for recipe in (old, new)]
        return number < 0 or intend(rows[0]) == rows[1]

    # Finding the brackets

    def _own_options(self) -> ast.Dict | None:
        written = self.part.written
        node = self.document.evaluation.display_of(written[2]) if written and len(written) > 2 else None
        return node if isinstance(node, ast.Dict) else None

    def own_expressions(self, parameter: str) -> list[ast.expr]:
        """What the part's parameter is set to, or extended by, in order."""
        if self.part.kind == "main":
            return self.expressions(parameter)
        options = self._own_options()
        aliases = self.vocabulary.parameter_aliases
        pairs = zip(options.keys, options.values, strict=True) if options else ()
        return [value for key, value in pairs if aliases.get(name := getattr(key, "value", ""), name) == parameter]

    def lists(self, parameter: str) -> list[Brackets]:
        """The written lists that may make up a parameter of the part, the last first."""
        value = self.part.options.get(parameter)
        return self.brackets_of(self.own_expressions(parameter), value if isinstance(value, list) else None)

    def places(self, parameter: str, index: int, *, to_insert: bool) -> list[tuple[Brackets, int]]:
        """The brackets, and the position in them, at which an item of a list is written or would go."""
        return item_places(self.lists(parameter), len(self.part.listed(parameter)), index, to_insert=to_insert)

    def written(self, parameter: str, index: int) -> list[WrittenItem]:
        """Where an item of a parameter may be written, with its comments."""
        return [brackets.written(at) for brackets, at in self.places(parameter, index, to_insert=False)]

    # Styles

    def quoted(self, text: str) -> str:
        """A string literal in the quotes that the part's lists use."""
        samples = [b.source(len(b) - 1) for name in ("patches", "checksums") for b in self.lists(name) if len(b)]
        uses_double = bool(samples) and samples[0].lstrip("({").startswith('"')
        return f'"{text}"' if uses_double and repr(text) == f"'{text}'" and '"' not in text else repr(text)

    def checksum_item(self, name: str, sha256: str) -> tuple[ListItem, Any]:
        """How this recipe writes a checksum, and the value that gives."""
        last = next((item for item in reversed(self.sums) if item is not None), None)
        # Dicts with several names choose a source by architecture, and say nothing of the style.
        if last is None or (isinstance(last, dict) and len(last) == 1):
            return _by_name(self.quoted(name), self.quoted(sha256)), {name: sha256}
        return ListItem([self.quoted(sha256)], comment=name), sha256

    def _entry_text(self, patch: NewPatch) -> str:
        name = self.quoted(patch.name)
        if patch.sourcepath and (patch.level is not None or not patch.name.endswith(".patch")):
            level = "" if patch.level is None else f", 'level': {patch.level}"
            return f"{{'name': {name}, 'sourcepath': {self.quoted(patch.sourcepath)}{level}}}"
        detail = self.quoted(patch.sourcepath) if patch.sourcepath else patch.level
        return name if detail is None else f"({name}, {detail})"

    # Changes

    def index_of(self, entry: PatchEntry) -> int:
        """Its position in the parameter that lists it."""
        return [other for other in self.part.patches if other.parameter == entry.parameter].index(entry)

    def slot_for(self, index: int) -> int:
        """The position among the checksums of the patch with this index."""
        return (1 if self.part.kind == "extension" else len(self.part.sources)) + index

    def add_patch(self, patch: NewPatch, before: str | None = None) -> str:
        """Add a patch at the end of the series, or before another. It gets a checksum if those before it have one."""

        def position(rows: list[EntrySummary]) -> int:
            names = [row[1] for row in rows if row[0] == "patches"]
            return names.index(before) if before in names else len(names)

        index = position([summary_of(entry) for entry in self.part.patches])
        slot, entry = self.slot_for(index), self._entry_text(patch)
        item, checksum = self.checksum_item(patch.name, patch.sha256)
        by_hand = f"add {entry} to `patches`"
        for_sums: list[list[SpanEdit]] = [[]]
        if len(self.sums) >= slot:
            for_sums = [brackets.insert(at, item) for brackets, at in self.places("checksums", slot, to_insert=True)]
            by_hand += f", and {item.forms[0]} to `checksums` as item {slot + 1}"
        else:
            checksum = None
        if "patches" in self.part.options:
            for_list = [b.insert(at, ListItem([entry])) for b, at in self.places("patches", index, to_insert=True)]
        else:
            for_list = list(self._new_list(entry))
        row = ("patches", patch.name, patch.level, patch.sourcepath, None, "", None, checksum)

        def intend(rows: list[EntrySummary]) -> list[EntrySummary]:
            return [*rows[: position(rows)], row, *rows[position(rows) :]]

        return self._verified_patches((a + b for a in for_list for b in for_sums), intend, by_hand)

    def _new_list(self, entry: str) -> Iterator[list[SpanEdit]]:
        if self.part.kind == "main":
            text = f"patches = [{entry}]"
            text = text if len(text) <= WIDTH else f"patches = [\n    {entry}]"
            yield from self.new_statements(text, ("sources", "toolchain"))
            return
        yield from self.new_option(ListItem([f"'patches': [{entry}]", f"'patches': [\n    {entry}]"]))

    def new_option(self, item: ListItem) -> Iterator[list[SpanEdit]]:
        """The ways to give an extension or component an option, above its checksums if that can be."""
        if options := self._own_options():
            keys = [getattr(key, "value", None) for key in options.keys]
            brackets = Brackets(self.spans, options)
            wanted = keys.index("checksums") if "checksums" in keys else len(keys)
            yield brackets.insert(wanted if wanted or self.spans.ends_line(brackets.open) else len(keys), item)
            yield brackets.insert(0, item)  # away from the checksums, if both edits would fall on one spot
        elif isinstance(node := self.document.evaluation.display_of(self.part.written), ast.Tuple | ast.List):
            end, indent = self.spans.of(node.elts[-1])[1], self.spans.indent(self.spans.of(node)[0])
            yield [SpanEdit(end, end, f", {{\n{indent}    {item.forms[0]},\n{indent}}}")]

    def remove_patch(self, entry: PatchEntry) -> str:
        """Take a patch out, with its checksum."""
        places = self.places(entry.parameter, self.index_of(entry), to_insert=False)
        for_list = [self._without(b, at, entry.parameter) for b, at in places] + [b.remove(at) for b, at in places]
        for_sums: list[list[SpanEdit]] = [[]]
        by_hand = f"remove {entry.name} from `{entry.parameter}`"
        if len(self.sums) > entry.slot:
            for_sums = [b.remove(at, entry.name) for b, at in self.places("checksums", entry.slot, to_insert=False)]
            by_hand += f", and item {entry.slot + 1} from `checksums`"
        is_last = all(other.name != entry.name for other in self.part.patches[self.part.patches.index(entry) + 1 :])

        def intend(rows: list[EntrySummary]) -> list[EntrySummary]:
            found = [at for at, row in enumerate(rows) if row[:2] == (entry.parameter, entry.name)]
            return [row for at, row in enumerate(rows) if not found or at != found[-1 if is_last else 0]]

        return self._verified_patches((a + b for a in for_list for b in for_sums), intend, by_hand)

    def _without(self, brackets: Brackets, at: int, parameter: str) -> list[SpanEdit]:
        """Remove an item, and with the last one the whole parameter, unless that was laid out to stay."""
        spans, expressions = self.spans, self.own_expressions(parameter)
        is_whole = len(expressions) == 1 and spans.of(expressions[0]) == (brackets.open - 1, brackets.close + 1)
        if len(brackets) > 1 or not is_whole or not spans.before(brackets.close).strip():
            return brackets.remove(at)
        if self.part.kind == "main":
            return [spans.remove_statement(self.document.evaluation.assignments[self.document.spelled[parameter]][0])]
        options, node = self._own_options(), self.document.evaluation.display_of(self.part.written)
        assert options
        has_comment = "#" in spans.text(*spans.of(options)).replace(spans.text(*spans.of(expressions[0])), "")
        if len(options.keys) == 1 and isinstance(node, ast.Tuple | ast.List) and not has_comment:
            return Brackets(spans, node).remove(2)
        return Brackets(spans, options).remove(options.values.index(expressions[0]))

    def set_checksum(self, entry: PatchEntry, sha256: str) -> str:
        """Replace the one SHA-256 that a patch has, or give it one where the list ends just before it."""
        item, value = self.checksum_item(entry.filename, sha256)
        attempts: list[list[SpanEdit]] = []
        if entry.slot == len(self.sums):
            attempts = [b.insert(at, item) for b, at in self.places("checksums", entry.slot, to_insert=True)]
        elif len(old := checksums.values(entry.checksum, entry.filename)) == 1 and old[0][0] == "sha256":
            value, stale = _replaced(entry.checksum, old[0][1], sha256), str(old[0][1])
            nodes = [node for node in ast.walk(self.document.module) if getattr(node, "value", None) == stale]
            attempts = [[self._new_digits(node, stale, sha256)] for node in nodes if isinstance(node, ast.Constant)]
        intend = self._replacing(entry, (*summary_of(entry)[:-1], value))
        return self._verified_patches(attempts, intend, f"make {item.forms[0]} item {entry.slot + 1} of `checksums`")

    def _replacing(self, entry: PatchEntry, new: EntrySummary) -> _Intention:
        """The intention to put a row in an entry's place, which may be another place on another architecture."""
        at = self.part.patches.index(entry)

        def intend(rows: list[EntrySummary]) -> list[EntrySummary]:
            numbers = [n for n, row in enumerate(rows) if row == summary_of(entry)]
            chosen = at if at in numbers else numbers[0] if numbers else None
            return [new if n == chosen else row for n, row in enumerate(rows)]

        return intend

    def _new_digits(self, node: ast.Constant, old: str, new: str) -> SpanEdit:
        written = self.spans.text(*self.spans.of(node))
        return self.spans.replace(node, written.replace(old, new) if old in written else repr(new))

    def reorder(self, entries: Sequence[PatchEntry]) -> str:
        """Put all that `patches` lists in the order of `entries`. Checksums and comments move with them."""
        listed = [entry for entry in self.part.patches if entry.parameter == "patches"]
        moves = {to: listed.index(entry) for to, entry in enumerate(entries) if listed[to] != entry}
        by_hand = f"put `patches` and their `checksums` in this order: {', '.join(entry.name for entry in entries)}"
        slots = {listed[to].slot: listed[origin].slot for to, origin in moves.items()}
        for_sums = list(self._moved("checksums", slots)) if any(slot < len(self.sums) for slot in slots) else [[]]
        order = [summary_of(entries[to])[:-1] for to in sorted(moves)]

        def intend(rows: list[EntrySummary]) -> list[EntrySummary]:
            if [row[:-1] for row in rows[: len(listed)]] == [summary_of(entry)[:-1] for entry in listed]:
                return [rows[moves.get(at, at)] for at in range(len(rows))]
            # Another architecture has other patches, among which these must come in the same order.
            moved = iter(sorted((row for row in rows if row[:-1] in order), key=lambda row: order.index(row[:-1])))
            return [next(moved) if row[:-1] in order else row for row in rows]

        return self._verified_patches((a + b for a in self._moved("patches", moves) for b in for_sums), intend, by_hand)

    def _moved(self, parameter: str, moves: dict[int, int]) -> Iterator[list[SpanEdit]]:
        choices = itertools.product(*(self.written(parameter, index) for index in moves))
        for choice in itertools.islice(choices, 12):
            written = dict(zip(moves, choice, strict=True))
            if len(set(choice)) < len(choice):
                continue
            edits = []
            for kind in range(len(WrittenItem._fields)):
                pairs = [(written[to][kind], written[origin][kind]) for to, origin in moves.items()]
                found = [SpanEdit(*to, self.spans.lines(origin)) for to, origin in pairs if to and origin]
                edits += found if len(found) == len(pairs) else []  # comments move only if each has somewhere to go
            yield edits

    def replace_patch(self, entry: PatchEntry, new: PatchEntry, sha256: str) -> str:
        """Give an entry the name, level or target of `new`. It has a checksum if the old one had."""
        index = self.index_of(entry)
        text = self._entry_source(new, self.quoted(new.name))
        by_hand = f"write {text} in place of {entry.name} in `{entry.parameter}`"
        for_list: list[list[SpanEdit]] = [[]]
        if new != entry:
            for_list = [self._relisted(written, entry, new) for written in self.written(entry.parameter, index)]
        elif entry.checksum is None:
            return self.document.text.text
        else:
            with contextlib.suppress(CannotEditError):
                return self.set_checksum(entry, sha256)

        value: Any = None
        for_sums: list[list[SpanEdit]] = [[]]
        if entry.checksum is not None:
            key, digits = self.quoted(new.filename), self.quoted(sha256)
            item, value = ListItem([digits]), sha256
            if isinstance(entry.checksum, dict):
                item, value = _by_name(key, digits), {new.filename: sha256}
            by_hand += f", and {item.forms[0]} as item {entry.slot + 1} of `checksums`"
            for_sums = [
                at.replaced(self.spans, item, entry.filename, new.filename)
                for at in self.written("checksums", entry.slot)
            ]
            if not checksums.values(entry.checksum, entry.filename) and isinstance(entry.checksum, dict):
                for_sums = []  # it belongs to another file
        intend = self._replacing(entry, summary_of(replace(new, checksum=value)))
        return self._verified_patches((a + b for a in for_list for b in for_sums), intend, by_hand)

    def _entry_source(self, entry: PatchEntry, name: str) -> str:
        fields = {key: getattr(entry, key) for key in ("level", "sourcepath", "copy", "alt_location", "opts")}
        given = {key: value for key, value in fields.items() if value is not None and (value != "" or key == "copy")}
        if not given:
            return name
        if list(given) == ["level"]:
            return f"({name}, {entry.level})"
        return "{" + ", ".join([f"'name': {name}", *(f"{key!r}: {value!r}" for key, value in given.items())]) + "}"

    def _name_span(self, item: Span) -> Span:
        """Where an entry has its name, or the whole entry if it is not written out."""
        nodes = [node for node in ast.walk(self.document.module) if isinstance(node, ast.Tuple | ast.List | ast.Dict)]
        node = next((node for node in nodes if self.spans.of(node) == item), None)
        if isinstance(node, ast.Dict):
            names = [
                value for key, value in zip(node.keys, node.values, strict=True) if getattr(key, "value", 0) == "name"
            ]
            return self.spans.of(names[0]) if names else item
        return self.spans.of(node.elts[0]) if node and node.elts else item

    def _relisted(self, written: WrittenItem, old: PatchEntry, new: PatchEntry) -> list[SpanEdit]:
        span = self._name_span(written.item)
        is_plain = self._entry_source(old, "") == ""
        keeps_name = new.name == old.name and (is_plain or span != written.item)
        name = self.spans.lines(span) if keeps_name else self.quoted(new.name)
        if replace(old, name=new.name) == new and (is_plain or span != written.item):
            return [SpanEdit(*span, name)]
        return [SpanEdit(*written.item, self._entry_source(new, name))]

    def spell_out(self, entry: PatchEntry) -> str:
        """Write a patch's name without templates, so that it stays when the version changes."""
        index = self.index_of(entry)
        for_list = [
            [SpanEdit(*self._name_span(written.item), self.quoted(entry.name))]
            for written in self.written(entry.parameter, index)
        ]
        for_sums: list[list[SpanEdit]] = []
        if isinstance(entry.checksum, dict):
            item = _by_name(self.quoted(entry.filename), repr(entry.checksum.get(entry.filename)))
            for_sums = [at.replaced(self.spans, item) for at in self.written("checksums", entry.slot)]
        attempts = (a + b for a in for_list for b in [*for_sums, []])
        return self._verified_patches(
            attempts, lambda rows: rows, f"write {entry.name!r} in `{entry.parameter}` as it is"
        )


def _by_name(key: str, value: str) -> ListItem:
    return ListItem([f"{{{key}: {value}}}", f"{{{key}:\n {value}}}"])


def _replaced(checksum: Any, old: str, new: str) -> Any:
    if isinstance(checksum, dict):
        return {name: _replaced(item, old, new) for name, item in checksum.items()}
    if isinstance(checksum, list | tuple):
        return type(checksum)(_replaced(item, old, new) for item in checksum)
    return new if checksum == old else checksum
