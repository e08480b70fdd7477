"""usage: r_bundles.py RECIPE SOURCES [CASES]

Break a public bundle of R packages, one extension at a time, and count how often `check` finds that and `check --fix`
mends it. Each case takes out an extension that another imports, or moves it to the end. SOURCES is a folder with some
of the bundle's archives, and the cases are drawn from those by a fixed seed. Nothing is downloaded.
"""

import json
import random
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections import Counter
from pathlib import Path

_ENTRY = re.compile(r"^    \('([\w.]+)', '([^']+)', \{\n.*?^    \}\),\n", re.M | re.S)


def imports_of(archive, name):
    with tarfile.open(archive) as tar:
        text = tar.extractfile(f"{name}/DESCRIPTION").read().decode("latin-1")
    fields = re.findall(r"^(?:Depends|Imports|LinkingTo):(.*(?:\n\s.*)*)", text, re.M)
    return set(re.findall(r"[A-Za-z][\w.]*", " ".join(fields)))


def check(recipe, sources, *flags):
    words = [sys.executable, "-m", "ebmend", "check", recipe, f"--sourcepath={sources}", "--offline", "--format=json"]
    document = json.loads(subprocess.run([*words, *flags], capture_output=True, check=False).stdout)
    return [finding["subject"]["name"] for finding in document["findings"] if finding["rule"] == "unmet-requirement"]


def outcome(recipe, text, name, sources):
    recipe.write_text(text)
    if name not in check(recipe, sources):
        return "not found"
    return "found, not mended" if check(recipe, sources, "--fix") else "found and mended"


def main(public, sources, cases="20"):
    public, sources, counts = Path(public).absolute(), Path(sources).absolute(), Counter()
    text = public.read_text()
    entries = {found[1]: found for found in _ENTRY.finditer(text)}
    archives = {name: sources / f"{name}_{found[2]}.tar.gz" for name, found in entries.items()}
    at_hand = {name: archive for name, archive in archives.items() if archive.exists()}
    imported = set().union(*(imports_of(archive, name) for name, archive in at_hand.items()))
    end = max(found.end() for found in entries.values())
    with tempfile.TemporaryDirectory() as scratch:
        recipe = shutil.copytree(public.parents[2], Path(scratch, "easyconfigs")) / public.relative_to(
            public.parents[2]
        )
        print(f"{len(at_hand)} of {len(entries)} sources; false errors: {check(recipe, sources)}")
        for name in random.Random(1).sample(sorted(imported & at_hand.keys()), int(cases)):
            entry = entries[name]
            before, after = text[: entry.start()] + text[entry.end() : end], text[end:]
            for change, broken in (("taken out", before + after), ("moved to the end", before + entry[0] + after)):
                counts[change, (result := outcome(recipe, broken, name, sources))] += 1
                if result != "found and mended":
                    print(f"{name}, {change}: {result}")
    for (change, result), count in sorted(counts.items()):
        print(f"{change}: {count} {result}")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 2 else sys.exit(__doc__)
