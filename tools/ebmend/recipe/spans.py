"""Edits that replace spans of a recipe's bytes and leave the rest as it was."""

import ast
import bisect
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ebmend.recipe.evaluate import Display

WIDTH = 120
_NEWLINE = re.compile(rb"\r\n|\r|\n")
_BETWEEN_ITEMS = re.compile(rb"#[^\r\n]*|[(),]")
_REST_OF_LINE = re.compile(rb"[ \t]*+,?[ \t]*+(#[^\r\n]*)?(?=[\r\n]|\Z)")
_BLANK = re.compile(rb"\s*+")
_CLOSING = re.compile(r"([ \t,)\]}]*[)\]}],?)([ \t]*#.*)?")


Span = tuple[int, int]


class SpanEdit(NamedTuple):
    """Puts `text` in place of some bytes."""

    start: int
    end: int
    text: str


class Spans:
    """A recipe's text as UTF-8, since that is what `ast` counts columns in."""

    def __init__(self, text: str) -> None:
        self.data = text.encode()
        self._starts = [0, *(found.end() for found in _NEWLINE.finditer(self.data))]
        self.newline = found[0].decode() if (found := _NEWLINE.search(self.data)) else "\n"

    def of(self, node: ast.expr | ast.stmt) -> tuple[int, int]:
        """The offsets at which a node starts and ends."""
        end_line, end_column = node.end_lineno or node.lineno, node.end_col_offset or 0
        return self._starts[node.lineno - 1] + node.col_offset, self._starts[end_line - 1] + end_column

    def text(self, start: int, end: int) -> str:
        """The text between two offsets."""
        return self.data[start:end].decode()

    def lines(self, span: Span) -> str:
        """A span's text with plain newlines, as an edit takes it."""
        return self.text(*span).replace(self.newline, "\n")

    def line_start(self, offset: int) -> int:
        """The offset at which the line of an offset starts."""
        return self._starts[bisect.bisect_right(self._starts, offset) - 1]

    def line_number(self, offset: int) -> int:
        """The line of an offset, counted from 1."""
        return bisect.bisect_right(self._starts, offset)

    def line_end(self, offset: int) -> int:
        """Where the line's newline starts."""
        found = _NEWLINE.search(self.data, offset)
        return found.start() if found else len(self.data)

    def previous_line_end(self, offset: int) -> int:
        """The offset at which the line above ends, before its line break."""
        start = self.line_start(offset)
        return max(start - (2 if self.data[start - 2 : start] == b"\r\n" else 1), 0)

    def before(self, offset: int) -> str:
        """What stands on the line up to here."""
        return self.text(self.line_start(offset), offset)

    def after(self, offset: int) -> str:
        """The rest of the line."""
        return self.text(offset, self.line_end(offset))

    def indent(self, offset: int) -> str:
        """The white space that the line of an offset starts with."""
        before = self.before(offset)
        return before[: len(before) - len(before.lstrip())]

    def starts_line(self, offset: int) -> bool:
        """Whether only white space comes before an offset in its line."""
        return bool(_BLANK.fullmatch(self.data, self.line_start(offset), offset))

    def ends_line(self, offset: int) -> bool:
        """Whether nothing but a comma and a comment follows."""
        return bool(_REST_OF_LINE.match(self.data, offset))

    def replace(self, node: ast.expr, text: str) -> SpanEdit:
        """An edit that puts text in the place of a node."""
        return SpanEdit(*self.of(node), text)

    def edited(self, edits: Iterable[SpanEdit]) -> str:
        """The whole text after these edits, whose line breaks become the file's own."""
        pieces, done = [], 0
        for start, end, text in sorted(edits, key=lambda edit: edit[:2]):
            pieces += [self.text(done, start), text.replace("\n", self.newline)]
            done = max(done, end)
        return "".join([*pieces, self.text(done, len(self.data))])

    def add_statement(self, after: ast.stmt, text: str) -> SpanEdit:
        """An edit that adds a line below a statement."""
        end = self.line_end(self.of(after)[1])
        return SpanEdit(end, end, "\n" + text)

    def remove_statement(self, statement: ast.stmt) -> SpanEdit:
        """An edit that takes out a statement's lines."""
        start, end = self.of(statement)
        return SpanEdit(self.previous_line_end(start), self.line_end(end), "")


class ListItem(NamedTuple):
    """Something to put in a list or a dict."""

    forms: Sequence[str]
    """Ways to write it, the best first. In one of several lines, the later ones are indented relative to the first."""
    comment: str | None = None


class WrittenItem(NamedTuple):
    """An item of a list, with the comments that belong to it."""

    above: Span | None
    item: Span
    beside: Span | None

    def replaced(self, spans: Spans, item: ListItem, old_name: str = "", new_name: str = "") -> list[SpanEdit]:
        """Write another item here, and rename a file in the comments. One that no longer fits beside it moves up."""
        before = spans.before(self.item[0])
        fits = len(before + item.forms[0]) + 1 <= WIDTH and "\n" not in spans.lines(self.item)
        text = item.forms[0 if fits else -1].replace("\n", "\n" + " " * len(before))
        above, beside = (spans.lines(at).replace(old_name, new_name) if at else "" for at in (self.above, self.beside))
        if self.above and beside.strip() and len(before + text + beside) + 1 > WIDTH and "\n" not in text:
            above, beside = f"{above}{before}{beside.strip()}\n", ""
        comments = ((self.above, above), (self.beside, beside))
        return [SpanEdit(*self.item, text), *(SpanEdit(*span, said) for span, said in comments if span)]


class Brackets:
    """A list, tuple or dict as it is written. Removing an item that `insert` added gives back the same bytes."""

    def __init__(self, spans: Spans, node: Display) -> None:
        self.spans = spans
        start, end = spans.of(node)
        self.open, self.close = start + 1, end - 1
        pairs = zip(node.keys, node.values, strict=True) if isinstance(node, ast.Dict) else ((e, e) for e in node.elts)
        self.items = [[spans.of(first or last)[0], spans.of(last)[1]] for first, last in pairs]
        self.commas: list[int | None] = [None] * len(self.items)
        # `ast` leaves the parentheses around an item out of its span.
        for index in range(len(self.items) + 1):
            gap = (
                self.items[index - 1][1] if index else self.open,
                self.items[index][0] if index < len(self) else end - 1,
            )
            for token in reversed(list(_BETWEEN_ITEMS.finditer(spans.data, *gap))):
                if token[0] == b",":
                    self.commas[index - 1] = token.start()
                elif token[0] == b"(":
                    self.items[index][0] = token.start()
                elif token[0] == b")":
                    self.items[index - 1][1] = max(self.items[index - 1][1], token.end())

    def __len__(self) -> int:
        return len(self.items)

    def source(self, index: int) -> str:
        """An item's text, in the form that `ListItem` takes."""
        start, end = self.items[index]
        first, *rest = re.split(r"\r\n|\r|\n", self.spans.text(start, end))
        return "\n".join([first, *(" " + line.lstrip() for line in rest)])

    def written(self, at: int) -> WrittenItem:
        """Where an item is, and the comments above and beside it."""
        spans, (start, end) = self.spans, self.items[at]
        above = beside = None
        if spans.starts_line(start):
            top = spans.line_start(start)
            while top > self.open and spans.before(spans.previous_line_end(top)).lstrip().startswith("#"):
                top = spans.line_start(spans.previous_line_end(top))
            above = top, spans.line_start(start)
        if spans.ends_line(end):
            comma = self.commas[at]
            beside = comma + 1 if comma is not None and comma < spans.line_end(end) else end, spans.line_end(end)
        return WrittenItem(above, (start, end), beside)

    def _starts_line(self, index: int) -> bool:
        return self.spans.starts_line(self.items[index][0])

    def _indents(self) -> list[str]:
        """For an item on a new line: as the others, or else lined up with the first, or else what leaves most room."""
        spans, hanging = self.spans, self.spans.indent(self.open) + "    "
        if own := [spans.before(self.items[index][0]) for index in range(len(self)) if self._starts_line(index)]:
            return [own[-1], hanging]
        return [" " * len(spans.before(self.items[0][0])), hanging] if self.items else [hanging]

    def _on_new_line(self, item: ListItem, tail: str, *, comment_fits_after: bool) -> str:
        """The item after a line break, within the width if it can be."""
        choices = []
        for indent in self._indents():
            for form in item.forms:
                body = "\n" + indent + form.replace("\n", "\n" + indent)
                if item.comment and comment_fits_after:
                    choices.append((body + tail + f"  # {item.comment}", ""))
                above = f"\n{indent}# {item.comment}" if item.comment else ""
                choices.append((above + body + tail, "") if comment_fits_after else (above + body, tail))
        fitting = (text for text, rest in choices if all(len(line) <= WIDTH for line in (text + rest).split("\n")))
        return next(fitting, choices[-1][0])

    def insert(self, index: int, item: ListItem) -> list[SpanEdit]:
        """The edits that add an item before the one at `index`, laid out like its neighbours."""
        spans = self.spans
        anchor = self.items[index - 1][1] if index else self.open
        if spans.ends_line(anchor):
            # The last item has a comma only if it had one before.
            lacks_comma = index > 0 and self.commas[index - 1] is None
            end = spans.line_end(anchor)
            text = self._on_new_line(item, "" if lacks_comma else ",", comment_fits_after=True)
            return [*[SpanEdit(anchor, anchor, ",")] * lacks_comma, SpanEdit(end, end, text)]
        if not self.items:
            text = self._on_new_line(item, ",", comment_fits_after=True)
            return [SpanEdit(anchor, anchor, f"{text}\n{spans.indent(self.open)}")]
        first, rest = item.forms[0], spans.after(anchor)
        fits = not item.comment and "\n" not in first and len(spans.before(anchor) + first + rest) + 2 <= WIDTH
        if not index:
            anchor = self.items[0][0]
            return [SpanEdit(anchor, anchor, first + (", " if fits else ",\n" + self._indents()[0]))]
        if fits:
            return [SpanEdit(anchor, anchor, ", " + first)]
        if (closing := _CLOSING.fullmatch(rest)) and closing[2]:
            # The comment stays with the item that it is about, and only the brackets move down.
            text = self._on_new_line(item, closing[1], comment_fits_after=False)
            return [SpanEdit(anchor, spans.line_end(anchor), f",{closing[2]}{text}{closing[1]}")]
        return [SpanEdit(anchor, anchor, "," + self._on_new_line(item, rest, comment_fits_after=False))]

    def move_up(self, index: int, other: WrittenItem) -> list[SpanEdit] | None:
        """Put an item's lines, with its comments, above an earlier item. None unless it has lines of its own."""
        item = self.written(index)
        if not (item.above and item.beside and other.item < item.item):
            return None
        spans, start, end = self.spans, item.above[0], item.item[1]
        lines = spans.lines((start, end)) + "," * (self.commas[index] is None) + spans.lines((end, item.beside[1]))
        cut, top = SpanEdit(spans.previous_line_end(start), item.beside[1], ""), other.item[0]
        if other.above:
            return [cut, SpanEdit(other.above[0], other.above[0], lines + "\n")]
        return [cut, SpanEdit(len(spans.data[:top].rstrip()), top, f"\n{lines}\n{spans.before(item.item[0])}")]

    def remove(self, index: int, label: str | None = None) -> list[SpanEdit]:
        """Take an item out, with a comment on its line, and one above it that says only `label`."""
        spans, (start, end) = self.spans, self.items[index]
        if self._starts_line(index):
            above = spans.previous_line_end(start)
            if label and spans.before(above).strip().removeprefix("#").strip() == label:
                start = spans.line_start(above)
            if spans.ends_line(end):
                cut = SpanEdit(spans.previous_line_end(start), spans.line_end(end), "")
                if (
                    len(self) == 1
                    and not spans.text(self.open, cut.start).strip() + spans.text(cut.end, self.close).strip()
                ):
                    return [SpanEdit(self.open, self.close, "")]
                comma = self.commas[index - 1] if index and self.commas[index] is None else None
                return [cut] if comma is None else [SpanEdit(comma, comma + 1, ""), cut]
            if index and (closing := _CLOSING.fullmatch(spans.after(end))) and not closing[2]:
                previous = self.items[index - 1][1]
                if comment := re.fullmatch(r",([ \t]*#.*)", spans.text(previous, spans.previous_line_end(start))):
                    return [SpanEdit(previous, spans.line_end(end), closing[1] + comment[1])]
        if index and "#" not in spans.text(self.items[index - 1][1], start):
            return [SpanEdit(self.items[index - 1][1], end, "")]
        comma = self.commas[index]
        following = self.items[index + 1][0] if index + 1 < len(self) else self.close
        if "#" not in spans.text(end, following):
            return [SpanEdit(start, following, "")]
        return [SpanEdit(start, end if comma is None else comma + 1, "")]
