"""usage: round_trip.py FOLDER

Add a patch to every recipe in a folder and remove it again, in memory, and count those whose bytes come back. In a
recipe with extensions or components, its last one with a source is tried too.
"""

import sys
from collections import Counter
from pathlib import Path

from ebmend import parallel
from ebmend.config import Settings, cpu_count
from ebmend.eb.info import load_eb_info
from ebmend.recipe.editor import CannotEditError
from ebmend.recipe.part_editor import NewPatch, PartEditor
from ebmend.recipe.read import read_recipe, reread
from ebmend.recipe.search import files_under
from ebmend.recipe.spans import WIDTH

PATCH = NewPatch("Example-1.0.0_a-patch-with-a-name-of-the-usual-length.patch", "0123456789abcdef" * 4)


def round_trip(recipe, number, vocabulary):
    original = recipe.document.text.text
    try:
        text = PartEditor(recipe, recipe.parts[number], vocabulary).add_patch(PATCH)
    except CannotEditError:
        return "refused"
    added = reread(recipe, text, vocabulary)
    entry = next(entry for entry in added.parts[number].patches if entry.name == PATCH.name)
    try:
        restored = PartEditor(added, added.parts[number], vocabulary).remove_patch(entry)
    except CannotEditError:
        return "added, but removal refused"
    if any(len(line) > WIDTH for line in set(text.splitlines()) - set(original.splitlines())):
        return "too wide"
    return "restored" if restored == original else "not restored"


def outcomes(path, vocabulary):
    recipe = read_recipe(path, vocabulary)
    with_sources = [number for number, part in enumerate(recipe.parts) if part.sources]
    numbers = {0, *with_sources[-1:]} & set(with_sources)
    results = [(recipe.parts[number].kind, round_trip(recipe, number, vocabulary)) for number in sorted(numbers)]
    return results or [("main", "no sources")]


def main():
    vocabulary = load_eb_info(Settings.load()).vocabulary
    paths = list(files_under(Path(sys.argv[1]), (".eb",)))
    count = Counter()
    results = parallel.map_in_order(lambda path: outcomes(path, vocabulary), paths, cpu_count(), chunk=40)
    for path, found in zip(paths, results, strict=True):
        count.update(found)
        for kind, outcome in found:
            if outcome not in ("restored", "no sources"):
                print(f"{path.name} ({kind}): {outcome}")
    for (kind, outcome), number in sorted(count.items()):
        print(f"{number:>6} {kind}: {outcome}")
    return int(any(outcome not in ("restored", "refused", "no sources") for _, outcome in count))


if __name__ == "__main__":
    sys.exit(main())
