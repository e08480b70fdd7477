"""Compare ebmend's resolving with eb's robot on a seeded sample of recipes, and time the index.

usage: resolve.py RECIPES [--sample 200] [--seed 1]
"""

import argparse
import gc
import os
import random
import re
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from ebmend.collection.robot import Collection
from ebmend.config import Settings
from ebmend.eb.info import load_eb_info

# eb's dry run gives one list for all recipes. This hook adds what it chose for each dependency of each.
HOOKS = """
import easybuild.tools.robot as robot

exec(open(%r).read())
resolve = robot.resolve_dependencies


def telling(*arguments, **options):
    ordered = resolve(*arguments, **options)
    for item in ordered:
        print("CHOSE", item["full_mod_name"], *(d["full_mod_name"] for d in item["ec"].all_dependencies))
    return ordered


robot.resolve_dependencies = telling
"""


def ask_eb(paths, root, eb_info, settings, scratch):
    """The files that eb's dry run lists, and the modules that it chose for each module."""
    hooks = scratch / "hooks.py"
    hooks.write_text(HOOKS % str(Path(__file__).with_name("no_downloads.py").absolute()))
    command = [
        *eb_info.program.command,
        "--dry-run",
        "--robot",
        "--output-style=no_color",
        f"--robot-paths={root}",
        f"--prefix={scratch}",
    ]
    command += [f"--hooks={hooks}", "--allow-use-as-root-and-accept-consequences", "--ignore-osdeps", *paths]
    done = subprocess.run(command, env=os.environ | eb_info.program.env, capture_output=True, text=True, cwd=scratch)
    if done.returncode:
        sys.exit(f"eb failed: {done.stderr[-2000:]}")
    files = set(re.findall(r"^ \* \[.\] .*/(\S+\.eb) \(module", done.stdout, re.M))
    rows = [line.split()[1:] for line in done.stdout.splitlines() if line.startswith("CHOSE ")]
    return files, {module: set(needed) for module, *needed in rows}


def timed(label, root, eb_info, settings, question):
    start = sum(os.times()[:4])
    with Collection([root], eb_info, settings) as collection:
        question(collection)
    print(f"{label}: {sum(os.times()[:4]) - start:.2f} CPU seconds, {collection.index.files_read:,} files read")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", type=os.path.abspath)
    parser.add_argument("--sample", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    gc.set_threshold(100_000)  # as the command does
    with tempfile.TemporaryDirectory() as folder:
        root, scratch = arguments.recipes, Path(folder)
        eb_info = load_eb_info(Settings.load())
        settings = replace(Settings.load(), cache_dir=scratch / "cache")
        paths = sorted(Collection([root], eb_info, settings).paths().values())
        sample = random.Random(arguments.seed).sample(paths, arguments.sample)
        timed("all that one recipe needs, cold", root, eb_info, settings, lambda c: c.closure([c.at(sample[0])]))
        timed("every recipe, cold", root, eb_info, settings, Collection.recipes)
        timed("every recipe, warm", root, eb_info, settings, Collection.recipes)
        timed("all that the sample needs, warm", root, eb_info, settings, lambda c: c.closure([*map(c.at, sample)]))

        start = sum(os.times()[:4])
        files, chosen = ask_eb(sample, root, eb_info, settings, scratch)
        print(f"eb --dry-run on the sample: {sum(os.times()[:4]) - start:.0f} CPU seconds")
        collection = Collection([root], eb_info, settings)
        closure = collection.closure([collection.at(path) for path in sample])
        ours = {recipe.module_name: {p.module_name for p in collection.providers(recipe)} for recipe in closure}
        differing = sorted(name for name in ours.keys() | chosen.keys() if ours.get(name) != chosen.get(name))
        for name in differing[:20]:
            print(f"{name}: only one of the two has {sorted(ours.get(name, set()) ^ chosen.get(name, set()))}")
        listed = files ^ {recipe.file_name for recipe in closure}
        print(f"{len(listed)} of eb's {len(files):,} files differ", *sorted(listed)[:20])
        total = sum(map(len, chosen.values()))
        print(f"{len(differing)} of {len(chosen):,} recipes resolve differently ({total:,} dependencies)")
        return bool(differing or listed)


if __name__ == "__main__":
    sys.exit(main())
