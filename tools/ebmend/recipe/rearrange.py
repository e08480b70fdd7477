"""Put another file in a patch's place, or the patches in another order. Both are read back as all edits are."""

import ast
import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ebmend.recipe import checksums
from ebmend.recipe.edit import CannotEditError, EntrySummary, RecipeEditor, row_of
from ebmend.recipe.model import PatchEntry
from ebmend.recipe.spans import WIDTH, Brackets, ListItem, SpanEdit

Span = tuple[int, int]


class _Written(NamedTuple):
    """An item of a list, with the comments that belong to it."""

    above: Span | None
    item: Span
    beside: Span | None


class Rearranger(RecipeEditor):
    def _written(self, brackets: Brackets, at: int) -> _Written:
        spans, (start, end) = self.spans, brackets.items[at]
        above = beside = None
        if spans.starts_line(start):
            top = spans.line_start(start)
            while top > brackets.open and spans.before(spans.previous_line_end(top)).lstrip().startswith("#"):
                top = spans.line_start(spans.previous_line_end(top))
            above = top, spans.line_start(start)
        if spans.ends_line(end):
            comma = brackets.commas[at]
            beside = comma + 1 if comma is not None and comma < spans.line_end(end) else end, spans.line_end(end)
        return _Written(above, (start, end), beside)

    def _candidates(self, parameter: str, index: int) -> list[_Written]:
        return [self._written(brackets, at) for brackets, at in self.places(parameter, index, to_insert=False)]

    def _text(self, span: Span) -> str:
        return self.spans.text(*span).replace(self.spans.newline, "\n")

    def reorder(self, entries: Sequence[PatchEntry]) -> str:
        """`entries` are all that `patches` lists, in their new order. Checksums and comments move with them."""
        listed = [entry for entry in self.part.patches if entry.parameter == "patches"]
        moves = {to: listed.index(entry) for to, entry in enumerate(entries) if listed[to] != entry}
        by_hand = f"put `patches` and their `checksums` in this order: {', '.join(entry.name for entry in entries)}"
        slots = {listed[to].slot: listed[origin].slot for to, origin in moves.items()}
        for_sums = list(self._moved("checksums", slots)) if any(slot < len(self.sums) for slot in slots) else [[]]
        order = [row_of(entries[to])[:-1] for to in sorted(moves)]

        def intend(rows: list[EntrySummary]) -> list[EntrySummary]:
            if [row[:-1] for row in rows[: len(listed)]] == [row_of(entry)[:-1] for entry in listed]:
                return [rows[moves.get(at, at)] for at in range(len(rows))]
            # Another architecture has other patches, among which these must come in the same order.
            moved = iter(sorted((row for row in rows if row[:-1] in order), key=lambda row: order.index(row[:-1])))
            return [next(moved) if row[:-1] in order else row for row in rows]

        return self.verified((a + b for a in self._moved("patches", moves) for b in for_sums), intend, by_hand)

    def _moved(self, parameter: str, moves: dict[int, int]) -> Iterator[list[SpanEdit]]:
        choices = itertools.product(*(self._candidates(parameter, index) for index in moves))
        for choice in itertools.islice(choices, 12):
            written = dict(zip(moves, choice, strict=True))
            if len(set(choice)) < len(choice):
                continue
            edits = []
            for kind in range(len(_Written._fields)):
                pairs = [(written[to][kind], written[origin][kind]) for to, origin in moves.items()]
                found = [SpanEdit(*to, self._text(origin)) for to, origin in pairs if to and origin]
                edits += found if len(found) == len(pairs) else []  # comments move only if each has somewhere to go
            yield edits

    def replace_patch(self, entry: PatchEntry, new: PatchEntry, sha256: str) -> str:
        """`new` is the entry with another name, level or target. It has a checksum if the old one had."""
        index = self.index_of(entry)
        text = self._entry_source(new, self.quoted(new.name))
        by_hand = f"write {text} in place of {entry.name} in `{entry.parameter}`"
        for_list: list[list[SpanEdit]] = [[]]
        if new != entry:
            for_list = [self._relisted(written, entry, new) for written in self._candidates(entry.parameter, index)]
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
                item, value = ListItem([f"{{{key}: {digits}}}", f"{{{key}:\n {digits}}}"]), {new.filename: sha256}
            by_hand += f", and {item.forms[0]} as item {entry.slot + 1} of `checksums`"
            for_sums = [self._resummed(at, item, entry, new) for at in self._candidates("checksums", entry.slot)]
            if not checksums.values(entry.checksum, entry.filename) and isinstance(entry.checksum, dict):
                for_sums = []  # it belongs to another file
        intend = self.replacing(entry, row_of(replace(new, checksum=value)))
        return self.verified((a + b for a in for_list for b in for_sums), intend, by_hand)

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

    def _relisted(self, written: _Written, old: PatchEntry, new: PatchEntry) -> list[SpanEdit]:
        span = self._name_span(written.item)
        is_plain = self._entry_source(old, "") == ""
        keeps_name = new.name == old.name and (is_plain or span != written.item)
        name = self._text(span) if keeps_name else self.quoted(new.name)
        if replace(old, name=new.name) == new and (is_plain or span != written.item):
            return [SpanEdit(*span, name)]
        return [SpanEdit(*written.item, self._entry_source(new, name))]

    def _resummed(self, written: _Written, item: ListItem, old: PatchEntry, new: PatchEntry) -> list[SpanEdit]:
        start, end = written.item
        before = self.spans.before(start)
        fits = len(before + item.forms[0]) + 1 <= WIDTH and "\n" not in self._text(written.item)
        text = item.forms[0 if fits else -1].replace("\n", "\n" + " " * len(before))
        above, beside = (
            self._text(span).replace(old.filename, new.filename) if span else ""
            for span in (written.above, written.beside)
        )
        if written.above and beside.strip() and len(before + text + beside) + 1 > WIDTH and "\n" not in text:
            above, beside = f"{above}{before}{beside.strip()}\n", ""
        comments = ((written.above, above), (written.beside, beside))
        return [SpanEdit(start, end, text), *(SpanEdit(*span, said) for span, said in comments if span)]
