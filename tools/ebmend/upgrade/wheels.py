"""Give a recipe that has moved to another Python the wheels for that one."""

import re
from dataclasses import replace

from ebmend.config import Settings
from ebmend.eb.info import RecipeVocabulary
from ebmend.errors import EbmendError
from ebmend.net import HttpClient
from ebmend.recipe.model import Recipe, Source
from ebmend.recipe.part_editor import PartEditor
from ebmend.recipe.release import set_source_checksum
from ebmend.recipe.spans import SpanEdit
from ebmend.requirements.wheels import wheel_needs
from ebmend.sources.pypi import PackageFile, PackageIndex
from ebmend.upgrade.sources import files_by_architecture
from ebmend.wording import some_of

_TAGS = re.compile(r"-cp3\d+-(?:cp3\d+m?|(none))-")


def with_wheels_for(
    python: str, recipe: Recipe, vocabulary: RecipeVocabulary, settings: Settings
) -> tuple[Recipe, list[str]]:
    """The recipe with the new names, and a review note for each wheel. No wheel is downloaded."""
    tag, notes = "cp" + "".join(python.split(".")[:2]), []
    for number, part in enumerate(recipe.parts):
        if any(wheel_needs(part, recipe, python)) and (old := _TAGS.search(name := part.sources[0].name)):
            editor = PartEditor(recipe, recipe.parts[number], vocabulary)
            try:
                recipe, note = _with_tags(editor, old[0], f"-{tag}-{old[1] or tag}-", settings)
            except EbmendError as error:
                note = f"{name} is not for Python {python}, and stays: {error.message}"
            notes.append(note)
    return recipe, notes


def _with_tags(editor: PartEditor, old: str, new: str, settings: Settings) -> tuple[Recipe, str]:
    recipe, number, source = editor.recipe, editor.number, editor.part.sources[0]
    name, listed = source.filename.replace(old, new), _listed(source, settings)
    if listed and name not in listed:
        others = [other for other in listed if other.startswith(name.partition(new)[0] + new) and "linux" in other]
        raise EbmendError(f"pip's index has no {name}" + (f", but it has {some_of(others)}" if others else ""))

    def names(one: Recipe) -> list[list[str]]:
        return [[file.name for file in part.files] for part in one.parts]

    def expected(before: Recipe, after: Recipe) -> bool:
        wanted = names(before)
        if before.parts[number:] and before.parts[number].sources:  # another architecture may lack the part
            wanted[number][0] = wanted[number][0].replace(old, new)
        # With `download_filename`, eb would save the old wheel under the new name.
        is_fetched_anew = before is not recipe or not any(old in url for url in after.parts[number].sources[0].urls)
        return names(after) == wanted and is_fetched_anew

    places = [SpanEdit(*found.span(), new) for found in re.finditer(old.encode(), editor.spans.data)]
    text = editor.verified(([place] for place in places), expected, "its name is computed or shared", "", source.line)
    draft = editor.reading(text)
    if source.checksum is not None:
        files = files_by_architecture(recipe, draft, number, 0, editor.vocabulary)
        sums = {file: listed.get(file) for file in (one.filename.replace(old, new) for one in files)}
        editor = PartEditor(draft, draft.parts[number], editor.vocabulary)
        written = replace(editor.part.sources[0], checksum=source.checksum)
        draft = editor.reading(set_source_checksum(editor, written, sums, source.name))
        if all(sums.values()):
            return draft, f"{source.name} becomes {name}, with the checksum that pip's index lists"
    return draft, f"{source.name} becomes {name}; add its checksum with `eb --inject-checksums --force`"


def _listed(source: Source, settings: Settings) -> dict[str, str | None]:
    """The checksum of each file of the source's project. Empty unless pip's index has that, and answers."""
    package = next(filter(None, map(PackageFile.at, source.urls)), None)
    links = PackageIndex(HttpClient()).links(package, []) if package and not settings.offline else []
    return {link.filename: link.sha256 for link in links}
