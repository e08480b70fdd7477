"""Make a `Recipe` of an evaluated file."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ebmend.eb.info import ARCHITECTURES, Easyblock, RecipeVocabulary
from ebmend.errors import RecipeError
from ebmend.recipe import dependencies
from ebmend.recipe.document import RecipeDocument, evaluate_document, read_document
from ebmend.recipe.entries import EntryReader
from ebmend.recipe.limits import ITEM, Budget, EvaluationRefusedError
from ebmend.recipe.model import Part, Recipe, Toolchain
from ebmend.recipe.templates import Templates

_PATCH_LISTS = ("patches", "postinstallpatches")


def read_recipe(path: Path, vocabulary: RecipeVocabulary, data: bytes | None = None) -> Recipe:
    """The recipe at `path`, or `data` as if it were saved there."""
    return recipe_of(read_document(path, vocabulary, data), vocabulary)


def reread(recipe: Recipe, text: str, vocabulary: RecipeVocabulary) -> Recipe:
    """The recipe as it would be with this text."""
    return read_recipe(recipe.path, vocabulary, recipe.document.text.encode(text, recipe.path))


def on_other_architectures(recipe: Recipe, vocabulary: RecipeVocabulary, *, only_patched: bool = False) -> list[Recipe]:
    """The recipe on each other architecture that it supports, if it depends on that at all.

    `only_patched` leaves out the extensions and components without patches, of which a bundle has a thousand.
    """
    variants, document = [], recipe.document
    if "ARCH" in document.evaluation.constants:
        for arch in sorted(set(ARCHITECTURES) - {vocabulary.constants["ARCH"]}):
            with contextlib.suppress(RecipeError):
                elsewhere = vocabulary._replace(constants=vocabulary.constants | {"ARCH": arch})
                other = evaluate_document(recipe.path, document.text, document.module, elsewhere)
                variants.append(recipe_of(other, elsewhere, only_patched=only_patched))
    return variants


def recipe_of(document: RecipeDocument, vocabulary: RecipeVocabulary, *, only_patched: bool = False) -> Recipe:
    """Read the parts and dependencies of an evaluated file, and resolve their templates."""
    try:
        return _Reader(document, vocabulary, only_patched).recipe()
    except EvaluationRefusedError as error:
        raise RecipeError(document.path, 1, str(error), "split it into several recipes") from error


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else []


class _Reader:
    def __init__(self, document: RecipeDocument, vocabulary: RecipeVocabulary, only_patched: bool) -> None:
        self.only_patched = only_patched
        self.document = document
        self.vocabulary = vocabulary
        self.parameters = document.parameters
        self.budget = Budget()

    def require_identity(self) -> None:
        for name in ("name", "version"):
            if not (isinstance(self.parameters.get(name), str) and self.parameters[name]):
                raise self.lacking(name, f"write {name} = '...', with the quotes")
        match self.parameters.get("toolchain"):
            case {"name": str(), "version": str()}:
                return
        raise self.lacking("toolchain", "write toolchain = SYSTEM, or {'name': '...', 'version': '...'}")

    def lacking(self, name: str, hint: str) -> RecipeError:
        reason = f"`{name}` is " + (f"{self.parameters[name]!r:.100}" if name in self.parameters else "not set")
        return RecipeError(self.document.path, self.document.line_of_parameter(name), reason, hint)

    def recipe(self) -> Recipe:
        self.require_identity()
        listed = list(dependencies.read_dependencies(self.document, self.vocabulary.constants["ARCH"], self.budget))
        versions = [(found.name, found.version) for found in listed if found.iteration == 0]
        templates = Templates.of(self.document.path, self.parameters, versions, self.vocabulary).settled()
        main = self.main(templates)
        urls = templates.resolve(self.source_urls(main.easyblock), self.budget)
        return Recipe(
            document=self.document,
            name=templates.text("%(name)s"),
            version=main.version,
            version_prefix=main.text("versionprefix"),
            version_suffix=main.text("versionsuffix"),
            toolchain=Toolchain(templates.text("%(toolchain_name)s"), templates.text("%(toolchain_version)s")),
            dependencies=tuple(dependencies.resolved(found, templates, self.budget) for found in listed),
            parts=(main, *self.components(main, urls), *self.extensions(main, urls)),
        )

    def source_urls(self, easyblock: Easyblock) -> list[Any]:
        return _as_list(self.parameters.get("source_urls", easyblock.source_urls))

    def main(self, templates: Templates) -> Part:
        easyblock = self.vocabulary.easyblock(self.parameters.get("easyblock"), templates.text("%(name)s"))
        reader = EntryReader(self.document, self.parameters, templates, self.source_urls(easyblock), None, self.budget)
        sources = reader.sources()
        sources += reader.crates(len(sources), self.vocabulary.crates_url)
        # The Python easyblock puts its ctypes patch last, with a checksum in the same list.
        patches = reader.patches(len(sources), ("patches", "patch_ctypes_ld_library_path", "postinstallpatches"))
        version = templates.text("%(version)s")
        return Part("main", None, version, 1, easyblock, (*sources,), (*patches,), self.parameters, None, templates)

    def listed(self, main: Part, parameter: str, defaults: str) -> Iterator[tuple[Any, int, Templates, dict[str, Any]]]:
        """Each extension or component that has a version: its tuple, line, templates and options."""
        items, shared = self.parameters.get(parameter) or [], self.parameters.get(defaults) or {}
        for name, value, kind in ((parameter, items, list | tuple), (defaults, shared, dict)):
            if not isinstance(value, kind):
                raise self.lacking(name, "write a dict" if kind is dict else "write a list")
        aliases = self.vocabulary.parameter_aliases
        self.budget.entries(len(items))
        first_line = self.document.line_of_parameter(parameter)
        for item, line in zip(items, self.document.lines_of(items, first_line), strict=True):
            match item:
                case (str(name), str(version), dict(own)):
                    options = shared | own
                case (str(name), str(version)):
                    options = shared
                case str() | (str(),):
                    continue
                case _:
                    reason = f"{item!r:.100} does not belong in `{parameter}`"
                    raise RecipeError(
                        self.document.path, line, reason, "write (name, version) or (name, version, {...})"
                    )
            self.budget.spend(len(options) * ITEM)
            if not aliases.keys().isdisjoint(options):
                options = {aliases.get(key, key): value for key, value in options.items()}
            if self.only_patched and options.keys().isdisjoint(_PATCH_LISTS):
                continue
            templates = main.templates.named(name, version)
            self.budget.spend(len(templates.values["name"]) + len(templates.values["version"]))
            yield item, line, templates, options

    def components(self, main: Part, main_urls: list[Any]) -> Iterator[Part]:
        for item, line, templates, options in self.listed(main, "components", "default_component_specs"):
            name, version = templates.values["name"], templates.values["version"]
            easyblock = self.vocabulary.easyblock(options.get("easyblock"), name)
            if not easyblock.bases and not options.get("easyblock"):
                easyblock = self.vocabulary.easyblock(self.parameters.get("default_easyblock"), name)
            options = {"start_dir": self.parameters.get("start_dir")} | options
            urls = _as_list(options.get("source_urls")) + main_urls
            reader = EntryReader(self.document, options, templates, urls, line, self.budget)
            sources = reader.sources()
            patches = reader.patches(len(sources), _PATCH_LISTS)
            yield Part("component", name, version, line, easyblock, (*sources,), (*patches,), options, item, templates)

    def extension_defaults(self, main: Part) -> dict[str, Any]:
        """What the main software's easyblock adds to `exts_default_options`."""
        bases = main.easyblock.bases
        if "PythonBundle" in bases:
            return {"source_urls": self.source_urls(main.easyblock), "nosource": self.parameters.get("dummy_package")}
        if "EB_Python" in bases:
            return {"source_urls": [self.vocabulary.constants["PYPI_SOURCE"]]}
        if "JuliaBundle" in bases:
            return {
                "sources": [{"download_filename": "v%(version)s.tar.gz", "filename": "%(name)s-%(version)s.tar.gz"}]
            }
        return {"nosource": True} if "EB_OCaml" in bases else {}

    def extensions(self, main: Part, main_urls: list[Any]) -> Iterator[Part]:
        defaults = self.extension_defaults(main)
        for item, line, templates, options in self.listed(main, "exts_list", "exts_default_options"):
            name, version = templates.values["name"], templates.values["version"]
            easyblock = self.vocabulary.easyblock(options.get("easyblock"), name)
            options = defaults | options
            urls = _as_list(options.get("source_urls")) + main_urls
            reader = EntryReader(self.document, options, templates, urls, line, self.budget)
            # An extension's patches start at the second checksum even where it has no source.
            sources, patches = reader.extension_source(line), reader.patches(1, _PATCH_LISTS)
            yield Part("extension", name, version, line, easyblock, (*sources,), (*patches,), options, item, templates)
