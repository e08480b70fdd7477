"""Make the recipe for a new release out of the old one. Changes are collected, and nothing is written."""

import itertools
import os
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ebmend.collection.artifacts import package_key
from ebmend.collection.robot import Collection
from ebmend.collection.users import as_typed
from ebmend.errors import EbmendError
from ebmend.patch.parse import parse_patch
from ebmend.port.model import OriginalPatch, PortResult, Versions
from ebmend.port.series import port_series, ported_name
from ebmend.progress import SILENT, Progress
from ebmend.recipe.editor import CannotEditError
from ebmend.recipe.model import Part, PatchEntry, Recipe, Source
from ebmend.recipe.part_editor import PartEditor
from ebmend.recipe.read import on_other_architectures, read_recipe, reread
from ebmend.recipe.release import require_version, set_source_checksum, set_source_name, set_version
from ebmend.recipe.search import FileFinder
from ebmend.requirements import crates
from ebmend.requirements.commands import COMMAND_OPTIONS
from ebmend.requirements.files import FILES
from ebmend.requirements.unmet import RequirementChecker, index_name
from ebmend.series.editing.listed import LoadedPatch, load_series, sha256_of
from ebmend.series.membership import EditSession, find_part, set_json_checksum
from ebmend.series.patch_store import PatchStore, numbered, safe_name
from ebmend.series.read_ahead import files_named_by
from ebmend.sources.build_dir import join_overlapping
from ebmend.sources.obtain import Fetcher
from ebmend.upgrade import excluded_tests, sources
from ebmend.upgrade.idle_seds import without_idle_seds
from ebmend.upgrade.model import NewSource, PortedPatch, UpgradedRecipe, UpgradeOptions
from ebmend.wording import some_of

_MOST_BESIDE = 1000
_Done = dict[tuple[tuple[OriginalPatch, ...], Path, Path, Versions], list[PortResult]]


def port_recipes(
    session: EditSession,
    paths: Sequence[Path],
    request: UpgradeOptions,
    progress: Progress = SILENT,
    *,
    dry_run: bool = False,
    keeps_dependencies: bool = True,
    destinations: Callable[[list[Recipe], list[Path]], list[Path]] = lambda recipes, beside: beside,
) -> list[UpgradedRecipe]:
    """Collect the new recipes and patches in the session. A dry run also answers if a new file exists already.

    `destinations` gets the recipes with their new version and their paths beside the old ones, and may give others.
    """
    require_version(request.version, "--to")
    if request.recipe_version is not None:
        require_version(request.recipe_version, "--recipe-version")
    if request.trust_source and not (request.new_source and request.new_source.is_file()):
        raise EbmendError("--trust-source needs an archive to take the checksum of", "give it with --new-source")
    upgrades = [_Upgrade(session, path, request, progress, keeps_dependencies) for path in paths]
    beside = [upgrade.result.new for upgrade in upgrades]
    for upgrade, path in zip(upgrades, destinations([upgrade.bumped for upgrade in upgrades], beside), strict=True):
        upgrade.result.new = path
    first = upgrades[0].result
    seen: dict[str, Path] = {}
    for result in (upgrade.result for upgrade in upgrades):
        if result.software != first.software or (request.old_source and result.old_version != first.old_version):
            message = f"{result.old} is for {result.software} {result.old_version}"
            raise EbmendError(f"{message}, and {first.old} for {first.software} {first.old_version}", "port them apart")
        if (other := seen.setdefault(os.path.realpath(result.new), result.old)) != result.old:
            raise EbmendError(f"{other} and {result.old} would both become {result.new}", "name only one of them")
        if os.path.lexists(result.new) and dry_run:
            result.notes.append(f"{result.new.name} exists already, so only a dry run is possible")
        elif os.path.lexists(result.new):
            raise EbmendError(f"{result.new} exists already", "move it away, or compare with it by --dry-run")
    done: _Done = {}
    return [upgrade.run(done) for upgrade in upgrades]


def _recipe_path(old: Recipe, new: Recipe, part: Part) -> Path:
    """eb's name for the new recipe. A bundle that keeps its version gets the part's name and version as well."""
    stem = f"{new.name}-{new.full_version}"
    if new.full_version == old.full_version:
        stem += f"-{part.name}-{part.version}"
    return old.path.with_name(safe_name(stem).lstrip(".-") + ".eb")


def _origins(part: Part) -> list[object]:
    return [(source.name, source.urls, source.git_config) for source in part.sources]


def _name_left_behind(old: Part, new: Part) -> str | None:
    """The new name for a package's file from pip's index, if the recipe has the old version written out in it."""
    if old.version == new.version or len(new.sources) != 1 or not index_name(new):
        return None
    name, was = new.sources[0].name, f"-{old.version}"
    pattern = rf"{re.escape(was)}(?=\.tar\.|\.zip|-)"
    return (
        re.sub(pattern, f"-{new.version}", name) if name == old.sources[0].name and re.search(pattern, name) else None
    )


def _original(part: Part, item: LoadedPatch) -> OriginalPatch | None:
    """None for a file that is copied, or that eb applies outside the top folder of the part's first source."""
    entry = item.entry
    # A component's patches are applied in its `start_dir`, which begins in the build folder.
    start = posixpath.normpath(part.text("start_dir")) if part.kind == "component" else "<top>"
    top = start.partition("/")[0]
    first, _, folder = posixpath.normpath(join_overlapping(start, entry.sourcepath)).partition("/")
    if not item.patch or first != top or top in ("", ".", "..") or "%(" in start + folder:
        return None
    return OriginalPatch(entry.filename, item.patch.data, entry.level, folder, entry.opts)


def _patches_beside(series: Sequence[LoadedPatch]) -> Iterator[Path]:
    """The siblings' patches, which are tried after porting, are mostly among these."""
    for folder in {item.path.parent for item in series}:
        yield from itertools.islice(folder.glob("*.patch"), _MOST_BESIDE)


def _untried(item: LoadedPatch) -> PortResult:
    note = "it was not tried, as eb applies it outside the sources' top folder; try the new recipe with `ebmend check`"
    return PortResult(item.entry.filename, "kept", review=(note,) if item.patch else ())


class _Upgrade:
    """Parts are named by their number, which is the same in every draft."""

    def __init__(
        self, session: EditSession, path: Path, request: UpgradeOptions, progress: Progress, keeps_dependencies: bool
    ) -> None:
        self.session = session
        self.vocabulary = session.eb_info.vocabulary
        self.request = request
        self.progress = progress
        self.old = self.draft = read_recipe(path, self.vocabulary)
        asked = find_part(self.old, request.part)
        if request.part and not asked.has_own_sources:  # a bundle's extension often has the bundle's name
            asked = next((part for part in self.old.parts if part.name == request.part), asked)
        self.asked = next(number for number, part in enumerate(self.old.parts) if part is asked)
        if asked.version == request.version:
            raise EbmendError(f"{path} has {asked.name or self.old.name} {asked.version} already", "give another --to")
        if request.recipe_version and not self.asked:
            raise EbmendError("--recipe-version is for the bundle around a part", "name the part with --part")
        self.bumped = self._with_version(self.old)
        """The old recipe with nothing but the new version."""
        self.moving = self._moving_parts()
        self.lead = self._lead()
        """The part that --old-source and --new-source are for."""
        lead = self.bumped.parts[self.lead]
        new_path = _recipe_path(self.old, self.bumped, lead)
        old_version = self.old.parts[self.lead].version
        self.result = UpgradedRecipe(path, new_path, lead.name or self.old.name, old_version, lead.version)
        self.finder = FileFinder(self.old, session.eb_info.site, session.settings)
        self.fetcher = Fetcher(self.finder, session.settings, progress)
        self._keeps_dependencies = keeps_dependencies
        self._asked_versions = False
        self._misnamed: dict[str, str] = {}

    def _with_version(self, recipe: Recipe) -> Recipe:
        for number, version in ((0, self.request.recipe_version), (self.asked, self.request.version)):
            if version:
                text = set_version(PartEditor(recipe, recipe.parts[number], self.vocabulary), version)
                recipe = reread(recipe, text, self.vocabulary)
        for number in self._written_out_namesakes(recipe):
            text = set_version(PartEditor(recipe, recipe.parts[number], self.vocabulary), recipe.version)
            recipe = reread(recipe, text, self.vocabulary)
        for number, (old, part) in enumerate(zip(self.old.parts, recipe.parts, strict=True)):
            if name := _name_left_behind(old, part):
                editor = PartEditor(recipe, recipe.parts[number], self.vocabulary)
                recipe = editor.reading(set_source_name(editor, editor.part.sources[0], name))
        if self.request.recipe_version not in (None, recipe.version):
            message = f"{recipe.path} takes the version of {self.request.part} from its own"
            raise EbmendError(message, "leave out --recipe-version")
        return recipe

    def _written_out_namesakes(self, bumped: Recipe) -> list[int]:
        """The extensions that have the bundle's name and old version, but do not take it from a variable."""
        own = package_key(self.old.name), self.old.version
        found = [n for n, part in enumerate(bumped.parts) if (package_key(part.name or ""), part.version) == own]
        return [] if self.asked or bumped.main.has_own_sources else found

    def _moving_parts(self) -> list[int]:
        """Those whose sources change. Several may take their version from one variable."""
        return [
            number
            for number, (old, new) in enumerate(zip(self.old.parts, self.bumped.parts, strict=True))
            if old.sources and (number == self.asked or old.version != new.version or _origins(old) != _origins(new))
            if old.has_own_sources or len(self.old.parts) == 1 or _origins(old) != _origins(new)
            if number == self.asked or not all(sources.is_unchanged(source, old) for source in new.sources)
        ]

    def _lead(self) -> int:
        if not self.moving:
            names = [part.name for part in self.old.parts if part.name and part.sources]
            hint = f"name one with --part: {some_of(names)}" if names else "there is nothing to port; edit a copy"
            raise EbmendError(f"{self.old.path} has no sources that follow this version", hint)
        if self.asked in self.moving:
            return self.asked
        namesakes = [n for n in self.moving if (self.old.parts[n].name or "").lower() == self.old.name.lower()]
        return (namesakes or self.moving)[0]

    def _editor(self, number: int) -> PartEditor:
        return PartEditor(self.draft, self.draft.parts[number], self.vocabulary)

    def _keep(self, text: str) -> None:
        self.draft = reread(self.draft, text, self.vocabulary)

    def run(self, done: _Done) -> UpgradedRecipe:
        renamed = self._follow_renamed_archives()
        trusted = self.request.new_source if self.request.trust_source else None
        is_restamped = trusted and self._follow_trusted_name(trusted)
        for number in self.moving:
            self._port_part(number, done)
        self._set_version()
        for number, name in renamed.items():
            editor = self._editor(number)
            self._keep(set_source_name(editor, editor.part.sources[0], name))
        if trusted and is_restamped:
            self.draft = sources.with_stamp_of(self._editor(self.lead), trusted) or self.draft
        for number in self.moving:
            self._set_source_checksums(number)
        if crates.has_crates(self.draft):
            self._set_crates()
        if 0 in self.moving and self.draft.document.parameters.get("excluded_tests"):
            self._flag_tests()
        self._drop_idle_seds()
        self._add_notes()
        text = self.draft.document.text
        self.session.changes.write(self.result.new, text.encode(text.text, self.result.new))
        return self.result

    def _follow_renamed_archives(self) -> dict[int, str]:
        """Give `bumped` the names under which the new archives are published, and return them by part."""
        renamed = {}
        for number in self.moving:
            editor = PartEditor(self.bumped, self.bumped.parts[number], self.vocabulary)
            source, given = editor.part.sources[0], self.request.new_source if number == self.lead else None
            if not (name := sources.published_name(self.fetcher, source, given)):
                continue
            try:
                self.bumped, renamed[number] = editor.reading(set_source_name(editor, source, name)), name
                self.result.notes.append(f"the new release is published as {name}, so the recipe now names that")
            except CannotEditError as error:
                self._misnamed[source.name] = f"it is published as {name}; {error.hint}, and add its checksum"
        return renamed

    def _follow_trusted_name(self, given: Path) -> bool:
        """Give `bumped` the date or number in the archive's name, or else say that the names differ."""
        editor = PartEditor(self.bumped, self.bumped.parts[self.lead], self.vocabulary)
        source, name = editor.part.sources[0], self.result.new.name
        if sources.is_named_like(source, given):
            return False
        if restamped := sources.with_stamp_of(editor, given):
            self.bumped = restamped
            note = f"{name} asks for {given.name}, as --new-source is named, and not {source.filename}; check its URL"
        else:
            note = f"{name} asks for {source.filename}, but --new-source is {given.name}"
            note += "; correct the name in the recipe, unless they are the same file"
        self.result.notes.append(note)
        return bool(restamped)

    def _new_release(self, number: int) -> Path:
        given = self.request.new_source if number == self.lead else None
        return given or sources.new_release(self.fetcher, self.old.parts[number], self.bumped.parts[number])

    def _version_of(self, name: str) -> str | None:
        """The version of a Python package that the new recipe provides, if that is known."""
        self._asked_versions, eb_info, settings = True, self.session.eb_info, self.session.settings
        if not self._keeps_dependencies:
            return None
        fetcher = Fetcher(FileFinder(self.bumped, eb_info.site, settings), settings, self.progress)
        with Collection.around([self.old.path], eb_info, settings, self.progress) as collection:
            return RequirementChecker(fetcher, collection).version_of(name)

    def _port_part(self, number: int, done: _Done) -> None:
        part = self.old.parts[number]
        versions = Versions(part.version, self.bumped.parts[number].version)
        series = load_series(self.fetcher, part)
        listed = [_original(part, item) for item in series]
        originals = tuple(filter(None, listed))
        new_source = self._new_release(number) if originals or number == self.lead else None
        verdicts: list[PortResult] = []
        if originals and new_source:
            given = self.request.old_source if number == self.lead else None
            key = originals, given or sources.old_release(self.fetcher, part), new_source, versions
            settings = self.session.settings
            keep = {*FILES, *files_named_by(_patches_beside(series))}
            verdicts = done.get(key) or port_series(*key, settings, self.progress, self._version_of, keep)
            if not self._asked_versions:  # else they hold for this recipe's dependencies alone
                done[key] = verdicts
        remaining = iter(verdicts)
        ported_patches = [
            next(remaining) if original else _untried(item) for item, original in zip(series, listed, strict=True)
        ]
        if sum(not source.is_crate for source in part.sources) > 1:
            doubt = f"only {part.sources[0].name} was looked at, and the patch may be for another source"
            ported_patches = [
                one if one.carried else replace(one, review=(*one.review, doubt)) for one in ported_patches
            ]
        at = 0
        for item, ported in zip(series, ported_patches, strict=True):
            self.result.patches.append(PortedPatch(ported, part.name, self._relist(number, at, item, ported, versions)))
            at += ported.carried or ported.verdict == "conflict"
        for entry in (entry for entry in part.patches if entry.parameter != "patches"):
            untried = PortResult(entry.filename, "kept", review=(f"it was not tried, as it is in `{entry.parameter}`",))
            self.result.patches.append(PortedPatch(untried, part.name, self.finder.find(part, entry)))

    def _relist(self, number: int, at: int, item: LoadedPatch, ported: PortResult, versions: Versions) -> Path | None:
        """Give the draft's entry `at` its outcome. One in conflict stays, for `series checkout` to stop at."""
        editor = self._editor(number)
        entry = editor.part.patches[at]
        if ported.verdict == "conflict":
            return None
        if not ported.carried:
            self._keep(editor.remove_patch(entry))
            return None
        if ported.verdict == "kept":
            if item.patch and ported.level is not None and ported.level != entry.level:
                self._keep(editor.replace_patch(entry, replace(entry, level=ported.level), item.sha256))
            return as_typed(item.path)
        assert ported.data is not None
        data, sha256 = ported.data, sha256_of(ported.data)
        store = PatchStore(self.finder, self.session.changes, editor.part, entry.alt_location)
        stem = safe_name(ported_name(ported, versions)).lstrip(".-").removesuffix(".diff").removesuffix(".patch")
        path = as_typed(store.put(next(name for name in numbered(stem) if store.is_free(name, data)), data))
        self._keep(editor.replace_patch(entry, replace(entry, name=path.name, level=ported.level), sha256))
        self._set_json_checksum(entry.name, path.name, sha256)
        return path

    def _set_json_checksum(self, old_name: str, name: str, sha256: str) -> bool:
        """Return whether the old file had its checksum in `checksums.json`. Entries there are never changed."""
        known = self.finder.json_checksums
        if not self.finder.checksums_json or old_name not in known:
            return False
        if name not in known:
            set_json_checksum(self.finder.checksums_json, name, sha256, self.session.changes)
        return True

    def _set_version(self) -> None:
        def entries(recipe: Recipe) -> list[tuple[int, PatchEntry]]:
            return [(number, entry) for number, part in enumerate(recipe.parts) for entry in part.patches]

        def meant(recipe: Recipe) -> list[object]:
            return [(entry.name, entry.checksum) for _, entry in entries(recipe)]

        pairs = zip(meant(self.draft), meant(self._with_version(self.draft)), strict=False)
        for index in [index for index, (before, after) in enumerate(pairs) if before != after]:
            number, entry = entries(self.draft)[index]
            self._keep(self._editor(number).spell_out(entry))
        bumped = self._with_version(self.draft)
        if meant(bumped) != meant(self.draft):
            message = (
                f"{self.old.path}: its patches depend on the version in a way that cannot be edited with certainty"
            )
            raise CannotEditError(message, "port a copy that lists them by their plain names")
        self.draft = bumped

    def _set_source_checksums(self, number: int) -> None:
        old = self.old.parts[number]
        for before, source in zip(old.sources, self.bumped.parts[number].sources, strict=False):
            is_lead = number == self.lead and source.slot == 0
            if not is_lead and sources.is_unchanged(source, old):
                continue
            if not is_lead and source.name == before.name:
                self.result.notes.append(f"{source.name} keeps its name and checksum, although its URL has changed")
                continue
            given, trust = (self.request.new_source, self.request.trust_source) if is_lead else (None, False)
            files = sources.files_by_architecture(self.old, self.bumped, number, source.slot, self.vocabulary)
            found = [self._checksum(number, file, given, trust and not at) for at, file in enumerate(files)]
            first, editor = found[0], self._editor(number)
            in_json = bool(first.sha256 and self._set_json_checksum(before.name, source.name, first.sha256))
            if before.checksum is not None:
                # A checksum under the old name does not count as that of the new file.
                listed = replace(editor.part.sources[source.slot], checksum=before.checksum)
                sums = {file.name.rpartition("/")[2]: file.sha256 for file in found}
                self._keep(set_source_checksum(editor, listed, sums, before.name))
                found = sources.as_written(found, self.draft, number, source.slot, self.vocabulary)
            elif not in_json:
                found = [
                    first._replace(sha256=None, origin="the old recipe has none for it either")
                    if first.sha256
                    else first
                ]
            if is_lead and first.sha256 and not sources.has_own_name(source, old):
                self.result.notes.append(f"{source.name} does not follow the version; correct its name or commit")
            self.result.sources += found

    def _checksum(self, number: int, source: Source, given: Path | None, trust: bool) -> NewSource:
        if why := self._misnamed.get(source.name):
            return NewSource(source.name, None, why)
        trust = trust and "%(" not in self.bumped.parts[number].sources[source.slot].name
        return sources.checksum_of(
            self.fetcher, self.old.parts[number], self.bumped.parts[number], source, given, trust
        )

    def _set_crates(self) -> None:
        name = self.result.new.name
        try:
            crates.require_unpatched_crates(self.fetcher)
            at_hand = {number: self._new_release(number) for number in self.moving}
            self._keep(crates.with_locked_crates(self.draft, self.fetcher, self.vocabulary, at_hand))
            self.result.notes.append(f"the `crates` of {name} and their checksums are from the new Cargo.lock")
            self.result.notes += crates.crate_notes(self.draft)
        except EbmendError as error:
            self.result.notes.append(f"{name} still lists the old release's `crates`: {error.message}")

    def _drop_idle_seds(self) -> None:
        for number in self.moving:
            if not any(self.draft.parts[number].options.get(option) for option in COMMAND_OPTIONS):
                continue
            given = self.request.new_source if number == self.lead else None
            with self.session.with_pending_patches() as settings:
                fetcher = Fetcher(FileFinder(self.draft, self.session.eb_info.site, settings), settings, self.progress)
                self.draft, notes = without_idle_seds(fetcher, number, self.vocabulary, given)
            self.result.notes += notes

    def _flag_tests(self) -> None:
        labels = [
            section.label
            for patch in self.result.patches
            if patch.ported.data
            for section in parse_patch(patch.ported.data).sections
        ]
        patched = {"/".join(label.split("/")[level:]) for label in labels for level in range(3)}
        gone = excluded_tests.gone_tests(self.draft, self._new_release(0), patched, self.session.settings)
        self.draft, gone = excluded_tests.flag(self.draft, gone, self.vocabulary)
        self.result.gone_tests = [finding._replace(path=str(self.result.new)) for finding in gone]

    def _add_notes(self) -> None:
        notes, name = self.result.notes, self.result.new.name
        if self.draft.full_version == self.old.full_version:
            notes.append(f"{name} makes the same module as the old recipe; --recipe-version gives it its own version")
        for number in self.moving:
            part = self.draft.parts[number]
            if number != self.lead:
                notes.append(f"{part.name or self.old.name} takes the same version, and is ported too")
        here = {entry.name for _, entry in self.draft.patches()}
        variants = on_other_architectures(self.draft, self.vocabulary)
        if others := sorted({entry.name for variant in variants for _, entry in variant.patches()} - here):
            notes.append(f"not ported, as only other architectures use them: {some_of(others)}")
