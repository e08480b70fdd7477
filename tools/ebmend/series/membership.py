"""Add a patch to a recipe or take one out, with its checksum and its file."""

import contextlib
import hashlib
import json
import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ebmend.collection.users import as_typed, find_users
from ebmend.config import Settings
from ebmend.eb.info import EasyBuildInfo
from ebmend.errors import EbmendError
from ebmend.recipe.model import PATCH_ENDINGS, Part, Recipe
from ebmend.recipe.part_editor import NewPatch, PartEditor
from ebmend.recipe.read import read_recipe
from ebmend.recipe.search import FileFinder, RepositoryLayout
from ebmend.series.changes import PendingChanges
from ebmend.series.patch_store import PatchStore
from ebmend.wording import did_you_mean, some_of

_UNSAFE = re.compile(r"[\s%'\"\\;&|<>()$`*?#]")


class PatchPosition(NamedTuple):
    """How a patch goes into a series."""

    part: str | None = None
    level: int | None = None
    sourcepath: str = ""
    before: str | None = None
    after: str | None = None


class EditSession(NamedTuple):
    """Edits recipes and their patch files. Nothing is written until its `changes` are committed."""

    eb_info: EasyBuildInfo
    settings: Settings
    changes: PendingChanges

    def read(self, path: Path) -> Recipe:
        """The recipe with the changes so far."""
        return read_recipe(path, self.eb_info.vocabulary, self.changes.read(path))

    def save(self, recipe: Recipe, text: str) -> None:
        """Give a recipe new text, in its own encoding. It is written when the changes are committed."""
        self.changes.write(recipe.path, recipe.document.text.encode(text, recipe.path))

    @contextlib.contextmanager
    def with_pending_patches(self) -> Iterator[Settings]:
        """Settings under which the new patches are found, though they are not yet in the repository."""
        with tempfile.TemporaryDirectory(prefix="ebmend-") as folder:
            for path, change in self.changes.files.items():
                if path.suffix != ".eb" and change.new is not None:
                    Path(folder, path.name).write_bytes(change.new)
            yield replace(self.settings, robot_paths=f"{folder}:{self.settings.robot_paths or ''}")

    def add(self, path: Path, name: str, data: bytes, position: PatchPosition) -> list[str]:
        """Add a patch to the recipe, with its file and checksum, and return any warnings."""
        if not name.endswith(PATCH_ENDINGS) or _UNSAFE.search(name) or not name.isprintable():
            raise EbmendError(
                f"eb cannot use a patch named {name}", "end it in .patch, and keep to letters, digits and ._-+"
            )
        recipe, sha256 = self.read(path), hashlib.sha256(data).hexdigest()
        part = find_part(recipe, position.part)
        if not part.sources and part.kind != "extension":
            raise EbmendError(
                f"{path} has no sources of its own to patch", "name an extension or component with --part"
            )
        finder = FileFinder(recipe, self.eb_info.site, self.settings)
        PatchStore(finder, self.changes, part).adopt(name, data)
        names = [entry.name for entry in part.patches if entry.parameter == "patches"]
        if name in names:
            return [f"{path.name} already lists {name}"]
        before = None
        if neighbour := position.before or position.after:
            at = names.index(_neighbour(recipe, names, neighbour))
            before = [*names, None][at if position.before else at + 1]
        patch = NewPatch(name, sha256, position.level, position.sourcepath)
        self.save(recipe, PartEditor(recipe, part, self.eb_info.vocabulary).add_patch(patch, before))
        notes = recipe.document.notes
        if next(e for e in find_part(self.read(path), position.part).patches if e.name == name).checksum is not None:
            return notes
        if finder.checksums_json and any(file.name in finder.json_checksums for file in part.files):
            set_json_checksum(finder.checksums_json, name, sha256, self.changes)
            return notes
        lacking = f"{path.name} lacks checksums for the files before {name}, so it got none; see eb --inject-checksums"
        return [*notes, lacking]

    def remove(self, recipes: Sequence[Path], name: str, part: str | None, *, delete: bool) -> list[str]:
        """Take a patch out of the recipes, and return any warnings."""
        files = [pair for path in recipes for pair in self._unlist(path, name, part)]
        edited = {os.path.realpath(path): path for path in recipes}
        notes = [note for path in recipes for note in self.read(path).document.notes]
        for file, uses in find_users([file for file, _ in files], self.eb_info, self.settings).items():
            others = {Path(use.recipe).name for use in uses if os.path.realpath(use.recipe) not in edited}
            others |= {p.name for p in edited.values() if any(e.filename == name for _, e in self.read(p).patches())}
            finder = next(finder for found, finder in files if found == file)
            is_own = any(file.is_relative_to(root) for root in RepositoryLayout.around(finder.recipe.path).roots)
            if not others and finder.checksums_json and name in finder.json_checksums:
                set_json_checksum(finder.checksums_json, name, None, self.changes)
            if others and delete:
                notes.append(f"{name} is kept, as {', '.join(sorted(others))} still uses it")
            elif delete and (not is_own or file.is_symlink()):
                notes.append(f"{file} is kept, as it lies outside the recipe's repository")
            elif delete:
                self.changes.write(file, None)
            elif is_own and not others:
                notes.append(f"no recipe uses {as_typed(file)} now, so it can be deleted")
        return notes

    def _unlist(self, path: Path, name: str, part_name: str | None) -> list[tuple[Path, FileFinder]]:
        files: list[tuple[Path | None, FileFinder]] = []
        while True:
            recipe = self.read(path)
            parts = [find_part(recipe, part_name)] if part_name else recipe.parts
            found = [(part, entry) for part in parts for entry in part.patches if name in (entry.name, entry.filename)]
            if not found:
                break
            if len(owners := dict.fromkeys(part.name or recipe.name for part, _ in found)) > 1:
                raise EbmendError(f"{path} lists {name} for {' and '.join(owners)}", "choose one with --part")
            part, entry = found[-1]
            self.save(recipe, PartEditor(recipe, part, self.eb_info.vocabulary).remove_patch(entry))
            finder = FileFinder(recipe, self.eb_info.site, self.settings)
            files.append((finder.find(part, entry), finder))
        if not files:
            names = [entry.name for _, entry in recipe.patches()]
            raise EbmendError(
                f"{path} does not list {name}", did_you_mean(name, names) or "`ebmend show` lists its patches"
            )
        return [(file, finder) for file, finder in files if file]


def find_part(recipe: Recipe, name: str | None) -> Part:
    """The extension or component with this name. The recipe's own name stands for the main software."""
    found = [part for part in recipe.parts if part.name == name]
    if len(found) > 1:
        raise EbmendError(f"{recipe.path} lists {name} {len(found)} times", "edit the right one by hand")
    if found or name == recipe.name:
        return found[0] if found else recipe.main
    names = [part.name for part in recipe.parts if part.name]
    hint = did_you_mean(name or "", names) or (f"it has {some_of(names)}" if names else "leave out --part")
    raise EbmendError(f"{recipe.path} has no extension or component {name}", hint)


def _neighbour(recipe: Recipe, names: Sequence[str], typed: str) -> str:
    """The patch of a series that --before or --after means. It may be given by its path."""
    for name in (typed, os.path.basename(typed)):
        if name in names:
            return name
    elsewhere = [part for part, entry in recipe.patches() if entry.name == name and entry.parameter == "patches"]
    if elsewhere:
        owner = elsewhere[0].name or recipe.name
        hint = f"it is a patch of {owner}; add the new one there with --part {owner}"
    elif names:
        hint = did_you_mean(name, names) or f"name one of {some_of(names)}, or leave the option out to add it last"
    else:
        hint = "there is no patch yet, so leave out --before and --after"
    raise EbmendError(f"{recipe.path} does not list {typed}" + " in this series" * bool(elsewhere), hint)


def set_json_checksum(path: Path, name: str, sha256: str | None, changes: PendingChanges) -> None:
    """Set or, with None, remove an entry of `checksums.json`."""
    changes.write(path, with_json_checksums(changes.read(path), {name: sha256}))


def with_json_checksums(old: bytes | None, entries: Mapping[str, object]) -> bytes:
    """A `checksums.json` with these entries set, or removed if None. It keeps its indentation and order."""
    text = (old or b"{\n  }\n").decode("utf-8-sig")  # a new file is indented as by eb
    known = json.loads(text)
    updated = {name: value for name, value in (known | dict(entries)).items() if value or name not in entries}
    indent = re.search(r"\n([ \t]+)", text)
    body = json.dumps(updated, indent=indent and indent[1], sort_keys=list(known) == sorted(known), ensure_ascii=False)
    return (body.replace("\n", "\r\n" if "\r\n" in text else "\n") + text[len(text.rstrip()) :]).encode()
