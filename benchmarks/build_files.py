"""Count the false errors of `missing-build-file` and `unknown-configure-option` on merged recipes.

usage: build_files.py RECIPES [--half tuned|held-out] [--download FOLDER]

It reads the sources on eb's source path. --download first puts there those that Debian has with the same SHA-256,
and keeps its own copies in FOLDER. The software is split in halves by a hash of its name.
"""

import argparse
import collections
import hashlib
import re
import shutil
from dataclasses import replace
from pathlib import Path

import port_sources
from ebmend.config import Settings
from ebmend.eb.info import load_eb_info
from ebmend.progress import SILENT
from ebmend.recipe.read import read_recipe
from ebmend.recipe.search import FileFinder
from ebmend.requirements import build_files
from ebmend.requirements.build_plan import build_plans
from ebmend.requirements.commands import MAKE_EASYBLOCKS, compiled_parts
from ebmend.series.check import SeriesChecker
from ebmend.series.scope import CheckScope
from ebmend.sources.obtain import Fetcher


def download(finder, part, store):
    for source in part.sources:
        for sha256 in store.debian.keys() & re.findall("[0-9a-f]{64}", str(finder.checksum(source))):
            release = {"sha256": sha256, "file": source.filename, "project": None}
            if not finder.find(part, source) and (path := store.get(release)):
                (target := finder.download_target(part, source)).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, target)


def judged(checker, part):
    """What the rules could have found wrong in a part."""
    with build_files._patched(checker, part, ["configure"]) as sources:
        for folder, seds, entry, features in build_plans(part, checker.recipe) if sources else ():
            if entry and sources.locate(entry.folder) is not None:
                yield from ("entry point", f"entry point for {entry.tool}")
            if features and any(build_files._unknown_features(["--with-?"], sources.read(entry.folder, "configure"))):
                yield "configure options"
            if any(sed.is_fatal and sources.locate(folder, sed.files[0]) for sed in seds):
                yield "file of a sed"
            if part.kind == "main" and part.text("start_dir"):
                yield "start_dir"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", type=Path)
    parser.add_argument("--half", choices=["tuned", "held-out"], default="tuned")
    parser.add_argument("--download", type=Path)
    arguments, settings = parser.parse_args(), replace(Settings.load(), offline=True)
    eb_info, counts, names = load_eb_info(settings), collections.Counter(), set()
    if store := arguments.download and port_sources.Store(arguments.download):
        port_sources.SUITES, port_sources.LARGEST = ("bookworm", "trixie"), 5_000_000
        store.list_debian()
    for path in sorted(arguments.recipes.glob("?/*/*.eb")):
        is_held_out = hashlib.sha256(path.parent.name.encode()).digest()[0] % 2
        if is_held_out != (arguments.half == "held-out") or not re.search("|".join(MAKE_EASYBLOCKS), path.read_text()):
            continue
        finder = FileFinder(read_recipe(path, eb_info.vocabulary), eb_info.site, settings)
        checker = SeriesChecker(Fetcher(finder, settings, SILENT), CheckScope())
        for part in compiled_parts(finder.recipe) if store else ():
            download(finder, part, store)
        if parts := [part for part in compiled_parts(finder.recipe) if build_files._archives(checker, part)]:
            names.add(finder.recipe.name)
            counts.update({"with sources", *(f"judged: {what}" for part in parts for what in judged(checker, part))})
            if faults := [fault for part in parts for fault in build_files.build_faults(checker, part)]:
                counts["with an error"] += 1
                print(path.name, *faults)
    print(f"recipes of {len(names)} pieces of software, {counts.pop('with an error', 0)} with an error")
    print(*(f"{count:5} {what}" for what, count in sorted(counts.items())), sep="\n")


if __name__ == "__main__":
    main()
