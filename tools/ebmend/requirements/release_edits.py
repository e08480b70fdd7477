"""Write a release from pip's index into a recipe, with its file name and checksum."""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ebmend.collection.artifacts import package_key
from ebmend.config import Settings
from ebmend.errors import EbmendError
from ebmend.recipe.editor import RecipeEditor
from ebmend.recipe.extension_list import index_of
from ebmend.recipe.model import Part, Recipe
from ebmend.recipe.part_editor import PartEditor
from ebmend.recipe.read import reread
from ebmend.recipe.release import set_source_checksum, set_source_name, set_version
from ebmend.recipe.spans import ListItem
from ebmend.requirements.crates import RUST_BUILDERS, has_crates, require_unpatched_crates, with_locked_crates
from ebmend.requirements.own_patches import backend_patches_of
from ebmend.requirements.releases import IndexRelease
from ebmend.requirements.unmet import RequirementChecker
from ebmend.series.source_tree import open_source
from ebmend.sources.obtain import FetchResult

_NO_PACKAGES = ("test", "tests", "testing", "doc", "docs", "examples", "benchmarks", "tools", "scripts")
_NO_MODULES = ("setup", "conftest", "noxfile", "versioneer", "hatch_build", "pdm_build")


class DraftedRelease(NamedTuple):
    """A recipe as it would be with a release, and the part that has it."""

    release: IndexRelease
    recipe: Recipe
    part: Part


def with_release(checker: RequirementChecker, part: Part, release: IndexRelease) -> DraftedRelease:
    """Give a part another release. A recipe that has the part's version gets the new one too.

    The patches that suited the old release to its backend go.
    """
    vocabulary, old = checker.collection.eb_info.vocabulary, part.sources[0]
    editor = PartEditor(checker.recipe, part, vocabulary)

    def edited(text: str) -> PartEditor:
        draft = editor.reading(text)
        return PartEditor(draft, draft.parts[editor.number], vocabulary)

    for name in backend_patches_of(part, checker.fetcher.finder):
        editor = edited(editor.remove_patch(next(entry for entry in editor.part.patches if entry.name == name)))
    editor = edited(set_version(editor, release.version))
    pairs = zip(checker.recipe.parts, editor.recipe.parts, strict=True)
    if any(was is not part and was.has_own_sources and was.version != now.version for was, now in pairs):
        message = f"{checker.recipe.path}:{part.line}: {checker.name_of(part)} shares its version with another part"
        raise EbmendError(message, f"see whether {release.version} suits them all")
    if all(not url.endswith(f"/{release.filename}") for url in editor.part.sources[0].urls):
        editor = edited(set_source_name(editor, editor.part.sources[0], release.filename))
    source, sha256 = editor.part.sources[0], _downloaded(checker, editor.recipe, editor.part, release).sha256
    if old.checksum is not None:
        listed = replace(source, checksum=old.checksum)
        editor = edited(set_source_checksum(editor, listed, {source.filename: sha256}, old.name))
    return DraftedRelease(release, editor.recipe, editor.part)


def with_extension(checker: RequirementChecker, below: Part, release: IndexRelease) -> DraftedRelease:
    """Put a release into `exts_list`, above the extension `below`."""
    editor = RecipeEditor(checker.recipe, checker.collection.eb_info.vocabulary)
    index = index_of(below, checker.recipe)

    def inserted(item: ListItem) -> tuple[Recipe, Part]:
        draft = editor.reading(editor.insert(("exts_list",), item, index))
        return draft, next(part for part in draft.parts if part.written is draft.main.listed("exts_list")[index])

    found = _downloaded(checker, *inserted(_extension(release, release.sha256)), release)
    assert found.path
    module = _import_name(found.path, release.name, checker.fetcher.settings)
    return DraftedRelease(release, *inserted(_extension(release, found.sha256, module)))


def with_its_crates(checker: RequirementChecker, drafted: DraftedRelease, old: Part | None = None) -> DraftedRelease:
    """Bring a recipe's `crates` up to date, if the release or the part `old` that it replaces is built from Rust."""
    if not has_crates(drafted.recipe):
        return drafted
    new, vocabulary = checker.for_draft(drafted.recipe), checker.collection.eb_info.vocabulary
    needs = (*((old and checker.needs_of(old)) or ()), *(new.needs_of(drafted.part) or ()))
    if not any(need.key in RUST_BUILDERS for need in needs):
        return drafted
    require_unpatched_crates(new.fetcher)
    recipe = reread(drafted.recipe, with_locked_crates(drafted.recipe, new.fetcher, vocabulary, {}), vocabulary)
    number = next(at for at, part in enumerate(drafted.recipe.parts) if part is drafted.part)
    return DraftedRelease(drafted.release, recipe, recipe.parts[number])


def _downloaded(checker: RequirementChecker, draft: Recipe, part: Part, release: IndexRelease) -> FetchResult:
    """The download goes to where eb will look for it, and the index's own checksum is held against it."""
    fetcher = checker.for_draft(draft).fetcher
    found = fetcher.obtain(part, replace(part.sources[0], checksum=release.sha256)) if part.sources else None
    if not found or not found.path or found.mismatch:
        why = (found and found.failure) or "the file here is not the one that the index lists"
        raise EbmendError(f"cannot add {release.filename}: {why}", found.hint if found else None)
    return found


def _import_name(archive: Path, name: str, settings: Settings) -> str | None:
    """The name by which a package is imported, where its files show just one. eb's sanity check imports it."""
    with open_source(archive, settings) as sources:
        paths = [re.sub(r"^(?:src/)?(?:lib/|python/)?", "", path) for path in sources.python_files]
    usual = package_key(name).replace("-", "_")
    packages = {path.removesuffix("/__init__.py") for path in paths if path.endswith("/__init__.py")}
    tops = {path for path in packages if "/" not in path} - {*_NO_PACKAGES}
    tops = tops or {path[:-3] for path in paths if "/" not in path} - {*_NO_MODULES}
    if usual in tops:
        return usual
    # Packages such as zope.event share a folder that has no `__init__.py`.
    shared = [path for path in packages if path.count("/") == 1 and path.partition("/")[0] not in _NO_PACKAGES]
    named = [path for path in shared if path.replace("/", "_") == usual]
    if len(inner := named or ([] if tops else shared)) == 1 and all(map(str.isidentifier, inner[0].split("/"))):
        return inner[0].replace("/", ".")
    return min(tops) if len(tops) == 1 and min(tops).isidentifier() else None


def _extension(release: IndexRelease, sha256: str | None, module: str | None = None) -> ListItem:
    options: dict[str, object] = {}
    if module and module != package_key(release.name).replace("-", "_"):
        options["modulename"] = module
    if release.filename != f"{release.name}-{release.version}.tar.gz":
        options["source_tmpl"] = release.filename.replace(f"{release.name}-{release.version}", "%(name)s-%(version)s")
    if sha256:
        options["checksums"] = [sha256]
    lines = "".join(f"    {key!r}: {value!r},\n" for key, value in options.items())
    return ListItem([f"({release.name!r}, {release.version!r}, {{\n{lines}}})"])
