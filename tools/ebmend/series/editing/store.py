"""Write a series back: choose the names of its patches, and edit the recipes."""

import os
import posixpath
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ebmend.collection.users import PatchUse, as_typed, find_users
from ebmend.errors import EbmendError
from ebmend.recipe.model import PATCH_ENDINGS, Part, PatchEntry
from ebmend.recipe.part_editor import PartEditor
from ebmend.recipe.search import FileFinder, RepositoryLayout
from ebmend.series.editing.listed import LoadedPatch, series_of, sha256_of
from ebmend.series.membership import EditSession, PatchPosition, find_part, set_json_checksum
from ebmend.series.patch_store import PatchStore, numbered, safe_name
from ebmend.wording import some_of

_LONGEST_TOPIC = 50


@dataclass(slots=True)
class PlannedPatch:
    """One entry of the series as it is to be."""

    item: LoadedPatch | None
    """What it was. None for a new one."""
    data: bytes | None = None
    """Its new content, not compressed. None keeps the bytes."""
    level: int | None = None
    action: str = "kept"
    name: str = ""
    """One that the user has chosen. Storing fills it in."""
    topic: str = ""
    """What a new one is about."""
    sourcepath: str = ""
    copies_into_folder: bool = False
    sha256: str = ""


class StorePolicy(NamedTuple):
    """What may happen to the patch files that exist already."""

    in_place: bool = False
    """Change a shared patch for all its users."""
    delete: bool = False
    """Delete the files that no recipe uses any more."""


def compressed(data: bytes, name: str) -> bytes:
    """Compressed as the name says. The same content always gives the same bytes."""
    if name.endswith(".patch.gz"):
        import gzip

        return gzip.compress(data, mtime=0)
    if name.endswith(".patch.bz2"):
        import bz2

        return bz2.compress(data)
    if name.endswith(".patch.xz"):
        import lzma

        return lzma.compress(data)
    return data


def topic_of(subject: str) -> str:
    """Make the `what` of `Name-version_what.patch` from a commit's subject."""
    plain = unicodedata.normalize("NFKD", subject).encode("ascii", "ignore").decode().lower().replace("'", "")
    topic = "-".join(re.findall(r"\w+(?:\.\w+)*", plain))
    if len(topic) > _LONGEST_TOPIC:
        topic = topic[: _LONGEST_TOPIC + 1].rpartition("-")[0] or topic[:_LONGEST_TOPIC]
    return topic or "change"


class SeriesWriter:
    """Names and stores the patches of a planned series, and edits the recipe. The session collects the changes."""

    def __init__(self, session: EditSession, finder: FileFinder, part: Part, policy: StorePolicy) -> None:
        self.session = session
        self.changes = session.changes
        self.finder = finder
        self.recipe = finder.recipe
        self.part = part
        self.policy = policy
        self.layout = RepositoryLayout.around(self.recipe.path)
        self.notes: list[str] = []
        self._users: dict[Path, list[PatchUse]] = {}
        self._taken = {entry.filename for _, entry in self.recipe.patches()}

    def run(self, series: Sequence[LoadedPatch], plan: Sequence[PlannedPatch]) -> list[str]:
        """Make the series what the plan says, and return any warnings."""
        surviving = [planned.item for planned in plan if planned.item]
        dropped = [item for item in series if item not in surviving]
        touched = [planned for planned in plan if planned.item and (planned.data is not None or planned.name)]
        paths = [item.path for item in (*dropped, *(planned.item for planned in touched)) if item and self._owns(item)]
        self._users = find_users(paths, self.session.eb_info, self.session.settings) if paths else {}
        self._taken |= {planned.name for planned in plan}

        for planned in plan:
            if planned.item and any(planned is other for other in touched):
                self._change(planned, planned.item, series)
            elif planned.item:
                planned.name, planned.sha256 = planned.item.entry.name, planned.item.sha256
        for item in reversed(dropped):
            editor, entries = self._editor()
            self.session.save(editor.recipe, editor.remove_patch(entries[series.index(item)]))
        if (left := [item for item in series if item in surviving]) != surviving:
            editor, entries = self._editor()
            self.session.save(editor.recipe, editor.reorder([entries[left.index(item)] for item in surviving]))
        for index, planned in enumerate(plan):
            if not planned.item:
                self._add(planned, next((other.name for other in plan[index:] if other.item), None))

        if [entry.name for entry in self._editor()[1]] != [planned.name for planned in plan]:
            hint = f"make `patches` read: {', '.join(planned.name for planned in plan)}"
            raise EbmendError(f"{self.recipe.path} lists a patch twice, so its order cannot be edited safely", hint)
        names = {planned.name for planned in plan}
        for item in {item.path: item for item in series if item.entry.name not in names}.values():
            self._retire(item)
        return self.notes

    def _editor(self) -> tuple[PartEditor, list[PatchEntry]]:
        recipe = self.session.read(self.recipe.path)
        part = find_part(recipe, self.part.name)
        return PartEditor(recipe, part, self.session.eb_info.vocabulary), series_of(part)

    def _owns(self, item: LoadedPatch) -> bool:
        """Whether the file is in the recipe's repository, and not a download or another collection's."""
        real = Path(os.path.realpath(item.path))
        is_inside = any(real.is_relative_to(os.path.realpath(root)) for root in self.layout.roots)
        return is_inside and not item.entry.is_url and not self.finder.is_download(item.path)

    def _others(self, item: LoadedPatch) -> list[PatchUse]:
        here = os.path.realpath(self.recipe.path), self.part.name
        return [use for use in self._users.get(item.path, []) if (os.path.realpath(use.recipe), use.part) != here]

    def _change(self, planned: PlannedPatch, item: LoadedPatch, series: Sequence[LoadedPatch]) -> None:
        entry, others = item.entry, self._others(item)
        sharers = some_of(sorted({Path(use.recipe).name + f" ({use.part})" * bool(use.part) for use in others}))
        why = None
        if not self._owns(item):
            why = "it lies outside the recipe's repository"
        elif sum(other.path == item.path for other in series) > 1:
            why = "the recipe lists it twice"
        elif others and not self.policy.in_place:
            why = f"it is shared with {sharers}; --in-place changes it for all"

        if planned.name or why:
            was_chosen = bool(planned.name)
            data = planned.data if planned.data is not None else item.patch.data if item.patch else None
            content = self._place(planned, item.path.read_bytes() if data is None else data, item)
            if not was_chosen:
                self.notes.append(f"{entry.filename} stays as it is, as {why}")
        else:
            content = compressed(planned.data or b"", entry.name if item.patch else "")
            self.changes.write(item.path, content)
            planned.name = entry.name
        planned.sha256 = sha256_of(content)

        editor, entries = self._editor()
        old = entries[series.index(item)]
        new = replace(old, name=planned.name, level=planned.level if item.patch else old.level)
        if planned.copies_into_folder and new.name != old.name:  # the copy must keep the name that it had
            new = replace(new, copy=posixpath.join(old.copy or "", old.filename))
        self._relist(editor, old, new, planned.sha256)
        if planned.name == entry.name and others:
            for use in others:
                self._update_user(use, planned, needs_level=new.level != old.level)
            self.notes.append(f"{entry.filename} has also changed for {sharers}; try it there with `ebmend check`")

    def _relist(self, editor: PartEditor, old: PatchEntry, new: PatchEntry, sha256: str) -> None:
        self.session.save(editor.recipe, editor.replace_patch(old, new, sha256))
        finder = FileFinder(editor.recipe, self.finder.site, self.session.settings)
        if finder.checksums_json and old.name in finder.json_checksums:
            set_json_checksum(finder.checksums_json, new.name, sha256, self.changes)

    def _update_user(self, use: PatchUse, planned: PlannedPatch, *, needs_level: bool) -> None:
        def entries() -> list[tuple[PartEditor, PatchEntry]]:
            recipe = self.session.read(Path(use.recipe))
            found = [(part, entry) for part, entry in recipe.patches() if (part.name, entry.filename) == use[1:3]]
            return [(PartEditor(recipe, part, self.session.eb_info.vocabulary), entry) for part, entry in found]

        if not (count := len(entries())):
            message = f"{use.recipe} uses {use.name} only on another architecture, so its checksum cannot be set"
            raise EbmendError(message, "leave out --in-place, or give that architecture with --arch")
        for index in range(count):
            editor, old = entries()[index]
            new = replace(old, level=planned.level) if needs_level and old.level is None else old
            self._relist(editor, old, new, planned.sha256)

    def _names(self, planned: PlannedPatch, item: LoadedPatch | None) -> Iterator[str]:
        """`<Name>-<version>_<what>.patch`, and then the same with a number."""
        prefix = safe_name(f"{self.part.name or self.recipe.name}-{self.part.version}") + "_"
        topic, ending = topic_of(planned.topic), ".patch"
        if item:
            old = item.entry.filename
            ending = next((end for end in PATCH_ENDINGS if old.endswith(end)), posixpath.splitext(old)[1])
            topic = old.removesuffix(ending)
            topic = topic[len(prefix) :] if topic.startswith(prefix) else re.sub(r"^.*?-v?\d[^_]*_(?=.)", "", topic)
            topic = safe_name(topic)
            if (counted := re.fullmatch(r"(.+)-[2-9]", topic)) and item.path.with_name(
                f"{prefix}{counted[1]}{ending}"
            ).exists():
                topic = counted[1]
        return numbered(prefix + topic, ending)

    def _place(self, planned: PlannedPatch, data: bytes, item: LoadedPatch | None) -> bytes:
        """Put the content under a name that eb finds nothing else by, and return the file's bytes."""
        location, is_copy = item.entry.alt_location if item else None, bool(item and not item.patch)
        if planned.name and (
            safe_name(planned.name) != planned.name or not (is_copy or planned.name.endswith(PATCH_ENDINGS))
        ):
            hint = "in the commit's trailer, end it in .patch and keep to letters, digits and ._-+"
            raise EbmendError(f"eb cannot use a patch named {planned.name}", hint)
        store = PatchStore(self.finder, self.changes, self.part, location)
        for name in [planned.name] if planned.name else self._names(planned, item):
            content = compressed(data, "" if is_copy else name)
            is_listed = name in (self._taken if not planned.name else {e.filename for e in self._editor()[1]})
            if not is_listed and store.is_free(name, content):
                store.put(name, content, item.path.stat().st_mode & 0o777 | 0o200 if item and is_copy else None)
                planned.name = name
                self._taken.add(name)
                return content
        raise EbmendError(f"there is another patch named {planned.name}", "choose another name in the commit's trailer")

    def _add(self, planned: PlannedPatch, before: str | None) -> None:
        content = self._place(planned, planned.data or b"", None)
        planned.sha256 = sha256_of(content)
        position = PatchPosition(self.part.name, planned.level, planned.sourcepath, before)
        self.notes += self.session.add(self.recipe.path, planned.name, content, position)

    def _retire(self, item: LoadedPatch) -> None:
        name, finder = item.entry.name, self.finder
        is_listed = any(entry.name == name for _, entry in self.session.read(self.recipe.path).patches())
        if is_listed or self._others(item) or not self._owns(item):
            return
        if finder.checksums_json and name in finder.json_checksums:
            set_json_checksum(finder.checksums_json, name, None, self.changes)
        if self.policy.delete and not item.path.is_symlink():
            self.changes.write(item.path, None)
        else:
            self.notes.append(f"no recipe uses {as_typed(item.path)} now, so it can be deleted")
