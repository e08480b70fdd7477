"""Compare what each part of a recipe requires with what is there when it is installed."""

import importlib
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ebmend.collection.artifacts import package_key
from ebmend.collection.entry import IndexedRecipe
from ebmend.collection.robot import Collection
from ebmend.errors import EbmendError
from ebmend.recipe.model import Part, Recipe
from ebmend.recipe.search import FileFinder
from ebmend.requirements.commands import (
    GENERIC_EASYBLOCKS,
    easyblock_of,
    lines_with_sed,
    may_make_files,
    may_remove,
    plain_seds,
    setup_commands_that_run,
)
from ebmend.requirements.easyblocks import REPLACED_BY_EASYBLOCK, needs_of_tests
from ebmend.requirements.messages import describe
from ebmend.requirements.model import LICENSE_FORM, Need, NeedKind, Refusals, UnmetNeed
from ebmend.requirements.own_patches import backend_patches_of
from ebmend.requirements.provided import ProvidedPackages, ProviderFinder, loaded_by
from ebmend.requirements.reading import NeedReader, language_of
from ebmend.requirements.wheels import wheel_needs
from ebmend.sources.obtain import Fetcher
from ebmend.wording import some_of

_VERSIONED = ("run", "r", "backend")
"""eb has pip build with what is there, so a backend has a limit only where an older one is known to fail."""
_IGNORES_PYTHON = r"(?i)ignore.requires.python"
_GENERATORS = ("cython", "pybind11", "nanobind", "pythran", "cffi", "setuptools-rust", "cmake")


class RequirementResult(NamedTuple):
    """What comparing a recipe's requirements with its packages gave."""

    unmet: list[UnmetNeed]
    """Those that will fail the build."""
    notes: list[str]
    """What could not be known."""


class RequirementChecker:
    """For the recipe of `fetcher`. `source` stands in for its first source. `refusals` only change the hints."""

    def __init__(
        self, fetcher: Fetcher, collection: Collection, source: Path | None = None, refusals: Refusals | None = None
    ) -> None:
        self.fetcher, self.collection, self.source, self.refusals = fetcher, collection, source, refusals or {}
        self.recipe = fetcher.finder.recipe
        self.indexed = collection.entry_for(self.recipe)
        # eb installs components first, and extensions last.
        self._order = sorted(self.recipe.parts, key=lambda part: ("component", "main", "extension").index(part.kind))
        self._needs: dict[int, list[Need] | None] = {}
        self._own: dict[str, list[int]] = {}
        for at, part in enumerate(self._order):
            self._own.setdefault(package_key(self.name_of(part)), []).append(at)

    def for_draft(self, draft: Recipe) -> "RequirementChecker":
        """A checker for an edited form of the recipe. It keeps what is known of the dependencies, if they stayed."""
        settings = self.fetcher.settings
        fetcher = Fetcher(FileFinder(draft, self.fetcher.finder.site, settings), settings, self.fetcher.progress)
        other = RequirementChecker(fetcher, self.collection, self.source)
        if [found[:5] for found in draft.dependencies] == [found[:5] for found in self.recipe.dependencies]:
            other.at_run_time, other.at_build_time = self.at_run_time, self.at_build_time
            other.providers = self.providers
        return other

    @cached_property
    def python(self) -> str:
        """The version of the recipe's Python. Empty if it loads none."""
        return next((one.version for one in (self.indexed, *self.at_build_time.recipes) if one.name == "Python"), "")

    @cached_property
    def reader(self) -> NeedReader:
        arch = self.collection.eb_info.vocabulary.constants["ARCH"]
        return NeedReader(self.fetcher, self.source, self.python or "3", arch)

    @cached_property
    def packages(self) -> list[Part]:
        """The parts that are installed as packages of a language that the recipe loads, in the order of that."""
        parts = [part for part in self._order if part.sources and language_of(part, self.recipe)]
        languages = {recipe.name for recipe in (self.indexed, *self.at_build_time.recipes)} if parts else ()
        return [part for part in parts if language_of(part, self.recipe) in languages]

    def prepare(self) -> None:
        """Do all that `compare` needs and that reads no source, for a caller that would only wait meanwhile."""
        if self.packages:
            importlib.import_module("ebmend.requirements.broken_files")  # and with it, all that reads setup files
            _ = self.at_run_time

    def read_needs(self) -> None:
        """Take what the sources require into the cache, for another process to compare."""
        for part in self.packages:
            self.needs_of(part)

    def needs_of(self, part: Part) -> list[Need] | None:
        """None if the part has no source, or that is not on this machine or cannot be read."""
        if id(part) not in self._needs:
            needs = self.reader.needs(part) if part.sources else None
            self._needs[id(part)] = needs and list(dict.fromkeys(needs))
        return self._needs[id(part)]

    def limits_on(self, key: str, *, of_builds_too: bool = False) -> list[Need]:
        """What the parts ask of a package. eb has pip ignore the limits of ordinary build requirements."""
        needs = (need for part in self.packages for need in self.needs_of(part) or ())
        return [need for need in needs if need.key == key and (of_builds_too or need.kind != "build")]

    def has_part(self, key: str) -> bool:
        """Whether the recipe installs this package itself."""
        return key in self._own

    @cached_property
    def at_run_time(self) -> ProvidedPackages:
        return ProvidedPackages(loaded_by(self.indexed, self.collection, for_build=False))

    @cached_property
    def at_build_time(self) -> ProvidedPackages:
        return ProvidedPackages(loaded_by(self.indexed, self.collection, for_build=True))

    @cached_property
    def providers(self) -> ProviderFinder:
        return ProviderFinder(self.indexed, self.collection)

    def name_of(self, part: Part) -> str:
        """The name of an extension or component, or else the recipe's."""
        return part.name or self.recipe.name

    def line_of(self, unmet: UnmetNeed) -> int:
        """The line of the extension or component that needs it, or else of the recipe's dependencies or its `sed`."""
        parameter = unmet.need.origin if unmet.need.kind == "command" else "dependencies"
        return unmet.part.line if unmet.part.name else self.recipe.document.line_of_parameter(parameter)

    def version_of(self, name: str) -> str | None:
        """The version of a package in the finished installation, if that is known."""
        own = self._own.get(package_key(name))
        return self._order[own[-1]].version if own else self.at_run_time.version_of(name)

    def replaceable(self, unmet: UnmetNeed) -> Part | None:
        """The extension of the wrong version, if another release from pip's index could simply take its place."""
        own = self._own.get(unmet.need.key) if unmet.fault == "version" and unmet.need.kind != "r" else None
        part = self._order[own[0]] if own and len(own) == 1 else None
        return part if part and self.can_replace(part) else None

    def misplaced(self, unmet: UnmetNeed) -> Part | None:
        """The next extension to move above the part: what the late one needs to run, and then that one itself.

        None if no move would meet the need.
        """
        if unmet.fault != "order" or unmet.part.kind != "extension":
            return None
        here = self._place_of(unmet.part)
        if here in self._with_needs(unmet.need.key, ("run", "r", "backend", "test")):
            return None
        return self._order[[at for at in self._with_needs(unmet.need.key, ("run",)) if at > here][-1]]

    def _place_of(self, part: Part) -> int:
        return next(at for at in self._own[package_key(self.name_of(part))] if self._order[at] is part)

    def _with_needs(self, key: str, kinds: Sequence[NeedKind]) -> list[int]:
        """The place of an extension, and then the places of those that it needs, directly or not."""
        keys, seen, places = [key], {key}, []
        for one in keys:
            for at in [at for at in self._own.get(one, ()) if self._order[at].kind == "extension"][:1]:
                places.append(at)
                needed = {need.key for need in self.needs_of(self._order[at]) or () if need.kind in kinds} - seen
                keys += sorted(needed)
                seen |= needed
        return places

    def can_replace(self, part: Part) -> bool:
        """Whether it is an extension from pip's index, with a version of its own and no patch that a person wrote."""
        if part.kind != "extension" or part.version == self.recipe.version or not index_name(part):
            return False
        return len(part.files) - len(backend_patches_of(part, self.fetcher.finder)) == 1

    def other_version_for(self, unmet: UnmetNeed) -> IndexedRecipe | None:
        """The recipe that could take the place of a dependency whose version is outside a limit."""
        provider = self.providers.find(unmet.need) if unmet.fault == "version" and unmet.need.kind == "run" else None
        if not provider or self.has_part(unmet.need.key):
            return None
        version = ProvidedPackages([provider]).version_of(unmet.need.name)
        is_listed = any(one.name == provider.name and not one.is_for_build for one in self.recipe.dependencies)
        suits_all = version and all(need.allows(version) for need in self.limits_on(unmet.need.key))
        return provider if is_listed and suits_all else None

    def provider_for(self, unmet: UnmetNeed) -> IndexedRecipe | None:
        """The recipe to depend on for it."""
        if unmet.need.kind != "backend":
            return self.providers.find(unmet.need)
        tools = [need for need in self.needs_of(unmet.part) or () if need.kind == "backend"]
        return self.providers.find_tool(unmet.need, tools)

    @cached_property
    def as_bundle(self) -> Recipe | EbmendError:
        """The recipe with its main software as an extension, or the reason why that is left to the user."""
        from ebmend.requirements.bundling import as_bundle

        if self.source:
            return EbmendError("--source stands in for its source")
        try:
            return as_bundle(self.recipe, self.collection.eb_info.vocabulary)
        except EbmendError as error:
            return error

    def needs_patch(self, unmet: UnmetNeed) -> bool:
        """Whether a patch is the way to meet it: for a classifier always, for a license unless a recipe has a backend.

        A backend as a new extension would bring its own requirements, and hide the toolchain's from all users.
        """
        if unmet.fault != "version" or not unmet.need.form:
            return False
        return unmet.need.form != LICENSE_FORM or not (self.replaceable(unmet) or self.provider_for(unmet))

    def download_sources(self) -> None:
        """Get the sources of the Python and R parts, as far as they can be had."""
        parts = [part for part in self.recipe.parts if part.sources]
        for part in parts[1:] if self.source else parts:
            if language_of(part, self.recipe):
                self.fetcher.obtain(part, part.sources[0])

    def compare(self) -> RequirementResult:
        """Check each Python or R part whose source is on this machine, and the `sed` commands of any part."""
        unmet, downloads, doubtful = list[UnmetNeed](), list[UnmetNeed](), dict[tuple[str, str], list[str]]()
        for part in self.packages:
            wheel, for_tests = wheel_needs(part, self.recipe, self.python), needs_of_tests(part, self.recipe)
            by_key: dict[str, UnmetNeed] = {}
            for need in (*wheel, *(self.needs_of(part) or ()), *for_tests):
                if not (found := self.unmet_need(part, need)):
                    continue
                if doubt := found.doubt or self._doubt(found):
                    doubtful.setdefault((self.name_of(part), doubt), []).append(str(need))
                elif found.fault == "download":
                    downloads.append(found)
                else:
                    by_key.setdefault(need.key, found)
            unmet += by_key.values()
        notes = [f"{name} may lack {some_of(needs)}, but {doubt}" for (name, doubt), needs in doubtful.items()]
        notes += ["; ".join(describe(self, found)[:2]) for found in downloads]
        for sed in self._failing_seds():
            if sed.doubt:
                notes.append(f"{describe(self, sed).message}; but {sed.doubt}")
            else:
                unmet.append(sed)
        return RequirementResult(unmet, notes)

    def lacking_crates(self) -> list[UnmetNeed]:
        """The parts whose crates the recipe does not list, whether Cargo would then stop or download them."""
        needs = ((part, need) for part in self.packages for need in self.needs_of(part) or () if need.kind == "crates")
        return [found for part, need in needs if (found := self.unmet_need(part, need)) and not self._doubt(found)]

    def _failing_seds(self) -> Iterator[UnmetNeed]:
        lines = ((part, line) for part in self._order for line in lines_with_sed(part, self.recipe))
        if with_sed := [(part, line) for part, line in lines if line.surely_runs or part in self.packages]:
            from ebmend.requirements.failing_seds import failing_seds

            yield from failing_seds(with_sed, self.recipe)

    def unmet_need(self, part: Part, need: Need) -> UnmetNeed | None:
        """How the recipe fails to meet one need of a part, whatever its commands may do about that."""
        if need.kind in ("encoding", "syntax", "file", "wheel"):
            return UnmetNeed(part, need, "broken")
        if need.kind == "language":
            return self._unmet_language(part, need)
        if need.kind in ("rust", "crates"):
            from ebmend.requirements import cargo

            if need.kind == "crates":
                return cargo.unmet_crates(part, need, self.recipe)
            return cargo.unmet_rust(part, need, (self.indexed, *self.at_build_time.recipes))
        if need.key in REPLACED_BY_EASYBLOCK.get(easyblock_of(part, self.recipe), ()):
            return None
        if need.kind == "backend" and need.tolerated_by and self._tolerance_of(need) == {True}:
            return None
        here = self._place_of(part)
        own = [at for at in self._own.get(need.key, ()) if self._order[at].kind != "main" or self._order[at].sources]
        # pip looks at what is needed to run once all is installed. All else must be there already.
        usable = own if need.kind == "run" else [at for at in own if at <= here]
        if usable:
            other = self._order[usable[-1]]
            is_fine = need.kind not in _VERSIONED or need.allows(other.version)
            return None if is_fine else UnmetNeed(part, need, "version", f"{self.name_of(other)} {other.version}")
        available = (self.at_run_time if need.kind == "run" else self.at_build_time).of(need.name)
        if available:
            if need.kind not in _VERSIONED or any(need.allows(found.version) for found in available):
                return None
            if own and need.allows(self._order[own[0]].version):
                return UnmetNeed(part, need, "order", self.name_of(self._order[own[0]]))
            version, recipe, _ = max(available, key=lambda found: found.is_exact)
            doubt = None if any(found.is_exact for found in available) else f"{recipe.name} may number it otherwise"
            return UnmetNeed(part, need, "version", f"{need.name} {version} from {recipe.module_name}", doubt)
        if need.is_optional:
            return None
        if own:
            doubt = "it may build without what is installed after it" if need.kind == "build" else None
            return UnmetNeed(part, need, "order", self.name_of(self._order[own[0]]), doubt)
        if for_build := self.at_build_time.of(need.name):
            return UnmetNeed(part, need, "build-only", for_build[0].recipe.name)
        # Of the other build requirements many are programs, or are not needed for a release.
        if need.kind == "build":
            doubt = "its sources may build without that"
            return UnmetNeed(part, need, "missing", doubt=doubt) if need.key in _GENERATORS else None
        return UnmetNeed(part, need, "missing")

    def _unmet_language(self, part: Part, need: Need) -> UnmetNeed | None:
        version = next(one.version for one in (self.indexed, *self.at_build_time.recipes) if one.name == need.name)
        if need.allows(version) or re.search(_IGNORES_PYTHON, self.recipe.document.text.text):
            return None
        return UnmetNeed(part, need, "version", f"{need.name} {version}")

    def _doubt(self, unmet: UnmetNeed) -> str | None:
        return next(self._doubts(unmet), None)

    def _doubts(self, unmet: UnmetNeed) -> Iterator[str]:
        """The reasons for which the build might pass all the same."""
        part, need, main = unmet.part, unmet.need, self.recipe.main
        options = {**main.options, **part.options}
        if need.doubt:
            yield need.doubt
        if need.kind == "wheel":
            if easyblock_of(part, self.recipe) not in GENERIC_EASYBLOCKS or options.get("install_cmd"):
                yield "pip may not be what installs it"
            return
        if need.kind in ("rust", "crates"):
            from ebmend.requirements.cargo import cargo_doubts

            yield from cargo_doubts(unmet, self.recipe)
        if need.kind == "file":
            is_generic = easyblock_of(part, self.recipe) in ("PythonPackage", "CargoPythonPackage")
            if not is_generic or may_make_files(part, self.recipe) or options.get("unpack_sources") is False:
                yield "the build may make that before the recipe's `sed` edits it"
            return
        for name in setup_commands_that_run(part, self.recipe) if need.kind != "test" else ():
            if name not in plain_seds(part, self.recipe) and may_remove(str(options[name]), need):
                yield f"`{name}` may change its requirements"
        if (need.kind == "run" or need.is_for_version) and options.get("sanity_pip_check") is False:
            yield "`sanity_pip_check` is off"
        if need.is_for_version and options.get("unversioned_packages"):
            yield "`unversioned_packages` may allow the version 0.0.0"
        for name in ("use_pip_for_deps", "install_src", "install_cmd"):
            if options.get(name) and need.kind != "test":
                yield f"`{name}` changes what pip installs"
        if need.kind in ("backend", "encoding", "syntax", "language") and options.get("use_pip") is False:
            yield "`use_pip` is off"
        if need.tolerated_by and self._tolerance_of(need) != {False}:
            yield f"{need.tolerated_by} accepts that"
        if unmet.fault in ("version", "broken") or need.kind == "crates":
            return
        if "EXTERNAL_MODULE" in self.recipe.document.text.text:
            yield "an external module may have that"
        for recipe in (self.indexed, *self.at_build_time.recipes):
            for dependency, provider in self.collection.requirements(recipe):
                if not provider and (recipe is self.indexed or not dependency.is_for_build):
                    yield f"{dependency} has no recipe on the robot path, and may have that"
        provided = self.at_run_time if need.kind == "run" else self.at_build_time
        if need.kind not in ("r", "rust") and (other := provided.may_have(need)):
            yield f"{other.name} may install that"
        if need.kind == "run" and main.sources and part is not main:  # the main software may install it by any name
            yield from (
                [f"{self.recipe.name} may install that"] if ProvidedPackages([self.indexed]).of(need.name) else ()
            )

    def _tolerance_of(self, need: Need) -> set[bool]:
        """For each known version of the tool in `need.tolerated_by`, whether it is among those."""
        tool, sign, limit = re.split("([<>])", need.tolerated_by)
        versions = [self._order[at].version for at in self._own.get(tool, ())]
        versions += [found.version for found in self.at_build_time.of(tool) if found.is_exact]
        return set(map(Need(tool, sign + limit, "backend", "").allows, versions))


def index_name(part: Part) -> str | None:
    """The project on pip's index from which a part gets its first source, if it does."""
    from ebmend.sources.pypi import PackageFile

    found = (PackageFile.at(url) for source in part.sources[:1] for url in source.urls)
    return next((package.project for package in found if package), None)
