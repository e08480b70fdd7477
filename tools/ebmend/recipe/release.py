"""Point a part of a recipe at another release: its version, and the checksums of its sources."""

import ast
import contextlib
import re
from collections.abc import Iterator
from dataclasses import replace

from ebmend.errors import EbmendError, RecipeError
from ebmend.recipe.edit import CannotEditError, row_of
from ebmend.recipe.model import PatchEntry, Recipe, Source
from ebmend.recipe.read import on_other_architectures, reread
from ebmend.recipe.rearrange import Rearranger
from ebmend.recipe.spans import ListItem, SpanEdit


def require_version(version: str, option: str) -> None:
    """A version becomes part of file names, URLs and the recipe's text."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._+-]{0,79}", version) or ".." in version:
        hint = "start with a letter or digit, and keep to letters, digits and ._-+, as in 2.6.0"
        raise EbmendError(f"{option} {version!r:.100} is not a version", hint)


class ReleaseEditor(Rearranger):
    def _readings(self, attempts: list[list[SpanEdit]]) -> Iterator[tuple[str, Recipe]]:
        for edits in attempts:
            text = self.spans.edited(edits)
            with contextlib.suppress(RecipeError):
                new = reread(self.recipe, text, self.vocabulary)
                if [part.name for part in new.parts] == [part.name for part in self.recipe.parts]:
                    yield text, new

    def _version_nodes(self) -> list[ast.expr]:
        """What gives the version, and then each variable's value that it is taken from."""
        evaluation = self.document.evaluation
        if self.part.kind == "main":
            nodes = self._expressions("version")[-1:]
        else:
            nodes = list(filter(None, [self.document.node_of(self.part.written, 1)]))
        while nodes:
            name = getattr(nodes[-1], "id", None)
            if getattr(nodes[-1], "value", None) == "%(version)s":
                name = "version"
            statements = evaluation.assignments.get(name or "")
            if not statements or (value := statements[-1].value) is None or value in nodes:
                break
            nodes.append(value)
        return nodes

    def set_version(self, version: str) -> str:
        """A variable that holds the version is changed for all its users."""
        nodes, attempts = self._version_nodes(), []
        for node in reversed(nodes):
            is_double = self.spans.text(*self.spans.of(node)).startswith('"')
            if isinstance(node, ast.Constant):
                attempts.append([self.spans.replace(node, f'"{version}"' if is_double else repr(version))])
        for text, new in self._readings(attempts):
            if new.parts[self.number].version == version:
                return text
        line = nodes[0].lineno if nodes else self.part.line
        reason = f"the version of {self.part.name or self.recipe.name} is computed, so it cannot be set with certainty"
        raise CannotEditError(f"{self.recipe.path}:{line}: {reason}", "port a copy in which it is a plain string")

    def spell_out(self, entry: PatchEntry) -> str:
        """Write a patch's name without templates, so that it stays when the version changes."""
        index = self.index_of(entry)
        for_list = [
            [SpanEdit(*self._name_span(written.item), self.quoted(entry.name))]
            for written in self._candidates(entry.parameter, index)
        ]
        for_sums: list[list[SpanEdit]] = []
        if isinstance(entry.checksum, dict):
            value = entry.checksum.get(entry.filename)
            key = self.quoted(entry.filename)
            item = ListItem([f"{{{key}: {value!r}}}", f"{{{key}:\n {value!r}}}"])
            for_sums = [self._resummed(at, item, entry, entry) for at in self._candidates("checksums", entry.slot)]
        attempts = (a + b for a in for_list for b in [*for_sums, []])
        return self.verified(attempts, lambda rows: rows, f"write {entry.name!r} in `{entry.parameter}` as it is")

    def set_source_checksum(self, source: Source, sha256: str | None, old_name: str) -> str:
        """None takes the old release's checksum away. `old_name` is replaced in the comments."""
        digits = self.quoted(sha256) if sha256 else "None"
        item = ListItem([digits])
        if isinstance(source.checksum, dict):
            elsewhere = [
                other.filename
                for variant in on_other_architectures(self.recipe, self.vocabulary)
                for part in variant.parts[self.number : self.number + 1]
                for other in part.sources[source.slot : source.slot + 1]
            ]
            pairs = dict.fromkeys(elsewhere, "None") | {source.filename: digits}
            forms = ((f"{self.quoted(name)}:{gap}{value}" for name, value in pairs.items()) for gap in (" ", "\n "))
            item = ListItem(["{" + ",\n ".join(form) + "}" for form in forms])
        old, new = PatchEntry(name=old_name, line=0, slot=0), PatchEntry(name=source.name, line=0, slot=0)
        attempts = [self._resummed(at, item, old, new) for at in self._candidates("checksums", source.slot)]
        if isinstance(self.part.options.get("checksums"), str):
            attempts += [[self.spans.replace(node, f"[{digits}]")] for node in self._expressions("checksums")]

        def files(recipe: Recipe) -> list[object]:
            listed: list[object] = [row_of(entry) for _, entry in recipe.patches()]
            for number, part in enumerate(recipe.parts):
                own = source.slot if number == self.number else None
                listed += [replace(other, line=0) for other in part.sources if other.slot != own]
            return listed

        for text, recipe in self._readings(attempts):
            found = recipe.parts[self.number].sources[source.slot].checksum
            if isinstance(found, dict):
                found = found.get(source.filename, "")
            if found == sha256 and files(recipe) == files(self.recipe):
                return text
        reason = f"the checksum of {old_name} is computed or shared, so it cannot be edited with certainty"
        raise CannotEditError(
            f"{self.recipe.path}:{source.line}: {reason}", "port a copy in which `checksums` is a list"
        )
