"""Change a recipe's patches and checksums.

Each change is tried in the places where it could go, and the result is read back. It stands only if the recipe then
says exactly what was intended, on every architecture. Otherwise it is refused, with the text to type.
"""

import ast
import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from ebmend.eb.info import RecipeVocabulary
from ebmend.errors import EbmendError, RecipeError
from ebmend.recipe import checksums
from ebmend.recipe.evaluate import Display
from ebmend.recipe.model import Part, PatchEntry, Recipe
from ebmend.recipe.read import on_other_architectures, reread
from ebmend.recipe.spans import WIDTH, Brackets, ListItem, SpanEdit, Spans

_MOST_TRIES = 200

EntrySummary = tuple[Any, ...]
"""A patch as the recipe means it: parameter, name, level, sourcepath, copy, opts, alt_location, checksum."""


class CannotEditError(EbmendError):
    pass


class NewPatch(NamedTuple):
    name: str
    sha256: str
    level: int | None = None
    sourcepath: str = ""


def row_of(entry: PatchEntry) -> EntrySummary:
    details = entry.level, entry.sourcepath, entry.copy, entry.opts, entry.alt_location
    return entry.parameter, entry.name, *details, entry.checksum


def _all_else(recipe: Recipe, number: int) -> object:
    """What an edit to the patches of one part must leave alone."""

    def without(values: Any, *names: str) -> dict[str, Any]:
        kept = (key for key in values if key not in names and not str(key).startswith(("local_", "_")))
        return {key: values[key] for key in kept}

    lists = ("patches", "postinstallpatches", "checksums")
    parts = [
        (part.name, part.version, [(source.name, source.checksum) for source in part.sources])
        + ((without(part.options, *lists, "exts_list", "components"),))
        + (() if index == number else ([row_of(entry) for entry in part.patches], part.options.get("checksums")))
        for index, part in enumerate(recipe.parts)
    ]
    return parts, [len(recipe.main.listed(name)) for name in ("exts_list", "components")]


class RecipeEditor:
    """Edits one part of a recipe. Each method returns the recipe's new text."""

    def __init__(self, recipe: Recipe, part: Part, vocabulary: RecipeVocabulary) -> None:
        self.recipe = recipe
        self.part = part
        self.vocabulary = vocabulary
        self.document = recipe.document
        self.spans = Spans(recipe.document.text.text)
        self.number = next(index for index, other in enumerate(recipe.parts) if other is part)
        self.sums = part.listed("checksums")

    # Reading back

    def verified(
        self,
        attempts: Iterable[list[SpanEdit]],
        intend: Callable[[list[EntrySummary]], list[EntrySummary]],
        by_hand: str,
    ) -> str:
        before = [self.recipe, *on_other_architectures(self.recipe, self.vocabulary)]
        for edits in itertools.islice(attempts, self.document.most_rereads(_MOST_TRIES)):
            text = self.spans.edited(edits)
            with contextlib.suppress(RecipeError):
                first = reread(self.recipe, text, self.vocabulary)
                after = [first, *on_other_architectures(first, self.vocabulary)]
                if len(before) == len(after) and all(
                    self._is_as_intended(*pair, intend) for pair in zip(before, after, strict=True)
                ):
                    return text
        where = f" of {self.part.name}" if self.part.name else ""
        reason = f"the patches or checksums{where} are computed or shared, so they cannot be edited with certainty"
        raise CannotEditError(f"{self.recipe.path}: {reason}", by_hand)

    def _is_as_intended(
        self, old: Recipe, new: Recipe, intend: Callable[[list[EntrySummary]], list[EntrySummary]]
    ) -> bool:
        numbers = [n for n, part in enumerate(old.parts) if (part.kind, part.name) == (self.part.kind, self.part.name)]
        number = self.number if self.number in numbers else numbers[0] if numbers else -1
        if _all_else(old, number) != _all_else(new, number):
            return False
        rows = [[row_of(entry) for entry in recipe.parts[number].patches] for recipe in (old, new)]
        return number < 0 or intend(rows[0]) == rows[1]

    # Finding the brackets

    def _own_options(self) -> ast.Dict | None:
        written = self.part.written
        node = self.document.evaluation.display_of(written[2]) if written and len(written) > 2 else None
        return node if isinstance(node, ast.Dict) else None

    def _expressions(self, parameter: str) -> list[ast.expr]:
        """What the part's parameter is set to, or extended by, in order."""
        if self.part.kind == "main":
            statements = self.document.evaluation.assignments.get(self.document.spelled.get(parameter, parameter), [])
            return [statement.value for statement in statements if statement.value]
        options = self._own_options()
        aliases = self.vocabulary.parameter_aliases
        pairs = zip(options.keys, options.values, strict=True) if options else ()
        return [value for key, value in pairs if aliases.get(name := getattr(key, "value", ""), name) == parameter]

    def lists(self, parameter: str) -> list[Brackets]:
        """The written lists that may make up a parameter, the last first."""
        nodes: list[Display] = []

        def collect(node: ast.expr) -> None:
            if isinstance(node, ast.List):
                nodes.append(node)
            elif isinstance(node, ast.BinOp):
                collect(node.left)
                collect(node.right)

        for expression in self._expressions(parameter):
            collect(expression)
        display = self.document.evaluation.display_of(self.part.options.get(parameter))
        if isinstance(display, ast.List) and display not in nodes:
            nodes.insert(0, display)
        return [Brackets(self.spans, node) for node in reversed(nodes)]

    def places(self, parameter: str, index: int, *, to_insert: bool) -> list[tuple[Brackets, int]]:
        """Where item `index` may be written: counting from the front of a list, or from its back."""
        total = len(self.part.listed(parameter))
        lists = self.lists(parameter)
        earlier, found = sum(map(len, lists)), []
        for brackets in lists:
            earlier -= len(brackets)
            guesses = dict.fromkeys([index - earlier, index - total + len(brackets), index])
            found += [(brackets, at) for at in guesses if 0 <= at < len(brackets) + to_insert]
        return found[:_MOST_TRIES]

    # Styles

    def quoted(self, text: str) -> str:
        samples = [b.source(len(b) - 1) for name in ("patches", "checksums") for b in self.lists(name) if len(b)]
        uses_double = bool(samples) and samples[0].lstrip("({").startswith('"')
        return f'"{text}"' if uses_double and repr(text) == f"'{text}'" and '"' not in text else repr(text)

    def checksum_item(self, name: str, sha256: str) -> tuple[ListItem, Any]:
        """How this recipe writes a checksum, and the value that gives."""
        last = next((item for item in reversed(self.sums) if item is not None), None)
        # Dicts with several names choose a source by architecture, and say nothing of the style.
        if last is None or (isinstance(last, dict) and len(last) == 1):
            key, value = self.quoted(name), self.quoted(sha256)
            return ListItem([f"{{{key}: {value}}}", f"{{{key}:\n {value}}}"]), {name: sha256}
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

        index = position([row_of(entry) for entry in self.part.patches])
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

        return self.verified((a + b for a in for_list for b in for_sums), intend, by_hand)

    def _new_list(self, entry: str) -> Iterator[list[SpanEdit]]:
        if self.part.kind == "main":
            text = f"patches = [{entry}]"
            body = self.document.module.body
            for name in ("sources", "toolchain"):
                for statement in reversed(self.document.evaluation.assignments.get(name, [])):
                    top = next(node for node in reversed(body) if node.lineno <= statement.lineno)
                    yield [self.spans.add_statement(top, text if len(text) <= WIDTH else f"patches = [\n    {entry}]")]
            return
        item = ListItem([f"'patches': [{entry}]", f"'patches': [\n    {entry}]"])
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

        return self.verified((a + b for a in for_list for b in for_sums), intend, by_hand)

    def _without(self, brackets: Brackets, at: int, parameter: str) -> list[SpanEdit]:
        """Remove an item, and with the last one the whole parameter, unless that was laid out to stay."""
        spans, expressions = self.spans, self._expressions(parameter)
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
        intend = self.replacing(entry, (*row_of(entry)[:-1], value))
        return self.verified(attempts, intend, f"make {item.forms[0]} item {entry.slot + 1} of `checksums`")

    def replacing(self, entry: PatchEntry, new: EntrySummary) -> Callable[[list[EntrySummary]], list[EntrySummary]]:
        """The intention to put a row in an entry's place, which may be another place on another architecture."""
        at = self.part.patches.index(entry)

        def intend(rows: list[EntrySummary]) -> list[EntrySummary]:
            numbers = [n for n, row in enumerate(rows) if row == row_of(entry)]
            chosen = at if at in numbers else numbers[0] if numbers else None
            return [new if n == chosen else row for n, row in enumerate(rows)]

        return intend

    def _new_digits(self, node: ast.Constant, old: str, new: str) -> SpanEdit:
        written = self.spans.text(*self.spans.of(node))
        return self.spans.replace(node, written.replace(old, new) if old in written else repr(new))


def _replaced(checksum: Any, old: str, new: str) -> Any:
    if isinstance(checksum, dict):
        return {name: _replaced(item, old, new) for name, item in checksum.items()}
    if isinstance(checksum, list | tuple):
        return type(checksum)(_replaced(item, old, new) for item in checksum)
    return new if checksum == old else checksum
