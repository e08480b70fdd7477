"""Derive toolchain moves from a collection, and score `port --toolchain` on them.

A move is a recipe and its successor of the same version, at the same level, in the next generation that has one. Each
is planned with that software's recipes of the new generation hidden. Software is split by a hash of its
name into a set to study and one that is held out, whose misses are never printed.

usage: move_cases.py RECIPES [study|held-out]
"""

import os
import sys
import zlib
from collections import Counter

from ebmend.collection.generations import Generations
from ebmend.collection.robot import Collection
from ebmend.collection.versions import suffix_form
from ebmend.config import Settings
from ebmend.eb.info import load_eb_info
from ebmend.errors import EbmendError
from ebmend.upgrade.planning import MovePlanner

TARGETS = ("2023b", "2024a", "2025a", "2025b", "2026.1")


def moves_of(collection):
    """Each old recipe, with its successor and that one's generation."""
    generations = [found for found in Generations(collection).all() if "/" not in found.name]
    for at, target in enumerate(generations):
        for name, successors in target.recipes.items() if target.name in TARGETS else ():
            for new in successors:
                for earlier in generations[at - 1 : max(at - 4, 0) : -1]:
                    alike = (new.version, new.toolchain.name, suffix_form(new.suffix))
                    olds = [
                        r
                        for r in earlier.recipes.get(name, ())
                        if (r.version, r.toolchain.name, suffix_form(r.suffix)) == alike
                    ]
                    if olds:
                        yield olds[-1], new, target.name
                        break


def without(collection, planner, software, settings):
    """A planner for the same generation that does not see the software's recipes in it. It shares what is read."""
    hiding = Collection(collection.roots, collection.eb_info, settings)
    hiding.index, hiding._paths, hiding._hierarchies = collection.index, collection.paths(), collection._hierarchies
    hidden = planner.target.recipes.get(software, ())
    hiding._found = collection._found | {(software, recipe.full_version): None for recipe in hidden}
    hiding.of_software = lambda name: [r for r in collection.of_software(name) if r not in hidden]
    fresh = MovePlanner.__new__(MovePlanner)
    generations = Generations(hiding)
    generations._by_gcccore = dict(planner.generations._by_gcccore)
    target = type(planner.target)(hiding, planner.target.gcccore, planner.target.toolchains)
    target.recipes = {name: recipes for name, recipes in planner.target.recipes.items() if name != software}
    users = dict(planner.target._users)
    for name in {dependency.name for recipe in hidden for dependency in recipe.dependencies}:
        users[name] = [use for use in users[name] if use[0].name != software]
    target._users = users
    generations._by_gcccore[target.gcccore] = target
    fresh.__init__(generations, target.name)
    return fresh


def main(root, part="study"):
    settings = Settings.load()
    with Collection([os.path.abspath(root)], load_eb_info(settings), settings) as collection:
        generations = Generations(collection)
        planners = {name: MovePlanner(generations, name) for name in TARGETS}
        count, misses = Counter(), Counter()
        for old, new, generation in moves_of(collection):
            if (zlib.crc32(old.name.encode()) % 2 == 0) != (part == "study"):
                continue
            planner = without(collection, planners[generation], old.name, settings)
            try:
                planner.plan([old])
                ours = {d.name: d.version for d in planner.moves[old].new.dependencies}
            except EbmendError as error:
                ours = {"refused": str(error)}
            theirs = {d.name: d.version for d in new.dependencies}
            before = {d.name: d.version for d in old.dependencies}
            shared = theirs.keys() & before.keys()
            count.update(moves=1, whole=ours == theirs, versions=len(shared), same_names=theirs.keys() == before.keys())
            count["same"] += sum(ours.get(name) == theirs[name] for name in shared)
            count["replaced"] += len(ours.keys() - before.keys())
            count["rightly"] += len((ours.keys() - before.keys()) & theirs.keys())
            for name in ours.keys() | theirs.keys():
                if ours.get(name) != theirs.get(name):
                    misses[name, generation, before.get(name), ours.get(name), theirs.get(name)] += 1
    for (name, generation, was, got, want), times in misses.most_common(90) if part == "study" else ():
        print(f"{times:3} {name} to {generation}: was {was}, got {got}, theirs {want}")
    print(
        f"{part}: {count['same']:,} of {count['versions']:,} versions as the maintainers chose; {count['whole']:,} of "
        f"{count['moves']:,} recipes with all dependencies equal ({count['same_names']:,} kept all names); "
        f"{count['rightly']} of {count['replaced']} replacements were theirs"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
